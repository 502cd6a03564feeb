"""The results of safety tests: the files of one, and the table of a `train` sweep."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fair_seldonian.certificate import Certificate
from fair_seldonian.certificate.alternatives import alternatives, choose
from fair_seldonian.certificate.record import DecisionOutcomes
from fair_seldonian.certificate.wording import bound_kind, costs_text, verdict_text
from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text
from fair_seldonian.models.model import Model
from fair_seldonian.models.sql import to_sql
from fair_seldonian.report.certificate_page import write_certificate_page
from fair_seldonian.storage.attempts import record_training
from fair_seldonian.storage.model_folder import save_model
from fair_seldonian.study.configuration import Configuration
from fair_seldonian.study.series import swept_columns
from fair_seldonian.tables import write_csv

from ..jobs import Job
from ..runtime.home import attempt_ledger
from ..runtime.terminal import figure, warn_of_fonts
from .folder import ALTERNATIVES_FILE, SQL_FILE, SUMMARY_FILE, publishing

SEVERAL_ATTEMPTS = (
    "Warning: picking among several attempts on the same rows weakens the promise to the sum of their δ.\n"
    "Each certificate states the number of attempts."
)


@dataclass
class CertificateResult:
    """What a `train` or an `audit` hands back to its command."""

    job: Job
    certificate: Certificate
    model: Model | None = None
    cached_stages: Sequence[str] = ()
    run_id: str | None = None
    tracking_error: str | None = None

    @classmethod
    def of(
        cls, job: Job, certificate: Certificate, model: Model | None = None, **facts: Any
    ) -> "CertificateResult":
        """With what no stage depends on, so that changing it is neither a new attempt nor new work."""
        record = certificate.record
        subject = record.subject and record.subject.model_copy(update={"file": job.config.data_name})
        record = record.model_copy(update={"subject": subject, **facts})
        if model is not None and job.config.choose is not None:
            model, record = choose(model, record, job.config.choose)
        return cls(job, Certificate(record), model)

    @property
    def figures(self) -> dict[str, float]:
        """Of the returned model, on the safety rows. NaN if there is none, or if they have no labels."""
        record, found = self.certificate.record, self.certificate.record.outcomes
        figures = {"accuracy": record.accuracy.model, "mse": record.mse.model if record.mse else None}
        if isinstance(found, DecisionOutcomes):
            cost = found.labelled.cost.model if found.labelled and found.labelled.rows == "safety" else None
            rate = found.selection_rate.model if found.selection_rate else None
            figures = {
                "accuracy": record.accuracy.model,
                "cost": cost,
                "selection_rate": rate,
                "changed": found.changed,
            }
        return {
            name: each if record.passed and each is not None else math.nan for name, each in figures.items()
        }

    def write(self, command: str) -> list[Path]:
        """Returns the files beside the model."""
        certificate = self.certificate
        with publishing(self.job.folder, command) as draft:
            write_text(draft / "certificate.json", certificate.to_json())
            warn_of_fonts(write_certificate_page(certificate, draft / "report.html"))
            if certificate.record.is_audit:
                write_csv(certificate.groups, draft / "groups.csv")
                write_csv(certificate.comparisons, draft / "comparisons.csv")
            else:
                write_csv(alternatives(certificate.record).reset_index(), draft / ALTERNATIVES_FILE)
            if self.model is not None:
                save_model(self.model, certificate, draft / "model")
                with suppress(InputError):  # the command says why it has no SQL
                    write_text(draft / SQL_FILE, f"{to_sql(self.model)}\n")
            return [self.job.folder / each.name for each in draft.iterdir() if each.is_file()]


def count_attempt(job: Job) -> int:
    tested = job.options().tested_tables(job.dataset.sampling_frame)
    return record_training(job.dataset, job.attempt(), attempt_ledger(job.config.home), tested)


def train_summary(results: Sequence[CertificateResult]) -> pd.DataFrame:
    first = pd.DataFrame(
        {
            "algorithm": each.job.label,
            "solution_found": each.certificate.passed,
            "predicted_bound": each.certificate.predicted_bound,
            "actual_bound": each.certificate.actual_bound,
            "folder": each.job.folder.absolute(),
        }
        for each in results
    )
    swept = swept_columns(
        Configuration(each.job.label, each.job.algorithm, {}, "", "", swept=each.job.swept)
        for each in results
    )
    last = pd.DataFrame(
        {"verdict": verdict_text(each.certificate.record), **each.figures} for each in results
    )
    last["actual_bound_kind"] = [bound_kind(each.certificate.record) for each in results]
    return pd.concat([first, swept, last], axis=1)


def write_train_summary(folder: Path, results: Sequence[CertificateResult]) -> None:
    summary = train_summary(results)
    summary["folder"] = [each.relative_to(folder.absolute()).as_posix() for each in summary["folder"]]
    with publishing(folder, "train") as draft:
        write_csv(summary, draft / SUMMARY_FILE)


def train_rows(results: Sequence[CertificateResult]) -> list[dict[str, str]]:
    """As the terminal and MLflow show them."""
    loss, rows = loss_of(results), []
    for each in results:
        certificate, record = each.certificate, each.certificate.record
        rows.append(
            {
                "configuration": each.job.label,
                "verdict": verdict_text(record),
                "folder": each.job.folder.name,
                "predicted bound": figure(certificate.predicted_bound, ".4f"),
                "actual bound": f"{figure(certificate.actual_bound, '.4f')} ({bound_kind(record)})",
                **({} if loss == "mse" else {"accuracy": figure(each.figures["accuracy"], ".2%")}),
                **({loss: figure(each.figures.get(loss), ".4g")} if loss else {}),
            }
        )
    return rows


def loss_of(results: Sequence[CertificateResult]) -> str | None:
    """The figure to compare them by, where less is better. None for accuracy."""
    records = [each.certificate.record for each in results]
    if all(each.mse for each in records):
        return "mse"
    return "cost" if any(map(costs_text, records)) else None
