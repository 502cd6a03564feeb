"""The files of one safety test."""

from pathlib import Path

import pandas as pd

from fair_seldonian.certificate.alternatives import alternatives, has_alternatives
from fair_seldonian.certificate.record import Certificate
from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text
from fair_seldonian.models.model import Model
from fair_seldonian.report.certificate_page import write_certificate_page
from fair_seldonian.storage.model_folder import save_model
from fair_seldonian.tables.writing import write_csv

from ..runtime.terminal import note
from .folder import ALTERNATIVES_FILE, check_folder, publishing
from .font_warning import warn_of_fonts


def write_certificate(
    folder: Path, command: str, certificate: Certificate, model: Model | None = None
) -> list[str]:
    """Returns the names of the files beside the model."""
    tables = {name: table for name, table in _tables(certificate).items() if _is_free(folder, command, name)}
    with publishing(folder, command) as draft:
        write_text(draft / "certificate.json", certificate.to_json())
        lacking = write_certificate_page(certificate, draft / "report.html")
        warn_of_fonts(lacking, "a browser here shows them in report.html as boxes")
        for name, table in tables.items():
            write_csv(table, draft / name)
        if model is not None:
            save_model(model, certificate, draft / "model")
    return ["certificate.json", "report.html", *tables]


def _tables(certificate: Certificate) -> dict[str, pd.DataFrame]:
    if has_alternatives(certificate):
        return {ALTERNATIVES_FILE: alternatives(certificate).reset_index()}
    return {"groups.csv": certificate.groups, "comparisons.csv": certificate.comparisons}


def _is_free(folder: Path, command: str, name: str) -> bool:
    try:
        check_folder(folder, command, [name])
    except InputError as error:  # no refusal, since older scripts may keep such a table of their own
        note(f"Warning: the table of {Path(name).stem} was not written. {error}")
        return False
    return True
