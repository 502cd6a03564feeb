"""The files of one safety test."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from fair_seldonian.certificate import Certificate
from fair_seldonian.certificate.alternatives import alternatives
from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text
from fair_seldonian.models.model import Model
from fair_seldonian.models.sql import to_sql
from fair_seldonian.report.certificate_page import write_certificate_page
from fair_seldonian.storage.model_folder import save_model
from fair_seldonian.tables import write_csv

from .folder import ALTERNATIVES_FILE, SQL_FILE, publishing
from .font_warning import warn_of_fonts


def about_file(certificate: Certificate, name: str, **facts: Any) -> Certificate:
    """With the name of its rows' file, and any other facts that the test does not depend on."""
    record = certificate.record
    subject = record.subject and record.subject.model_copy(update={"file": name})
    return Certificate(record.model_copy(update={"subject": subject, **facts}))


def write_certificate(
    folder: Path, command: str, certificate: Certificate, model: Model | None = None
) -> list[str]:
    """Returns the names of the files beside the model."""
    tables = _tables(certificate)
    names = ["certificate.json", "report.html", *tables]
    with publishing(folder, command) as draft:
        write_text(draft / "certificate.json", certificate.to_json())
        lacking = write_certificate_page(certificate, draft / "report.html")
        warn_of_fonts(lacking, "a browser here shows them in report.html as boxes")
        for name, table in tables.items():
            write_csv(table, draft / name)
        if model is not None:
            save_model(model, certificate, draft / "model")
            with suppress(InputError):  # the command says why it has no SQL
                write_text(draft / SQL_FILE, f"{to_sql(model)}\n")
                names.append(SQL_FILE)
    return names


def _tables(certificate: Certificate) -> dict[str, pd.DataFrame]:
    if certificate.record.evidence.path is not None:
        return {ALTERNATIVES_FILE: alternatives(certificate.record).reset_index()}
    return {"groups.csv": certificate.groups, "comparisons.csv": certificate.comparisons}
