"""The combined table of a `train` sweep."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fair_seldonian.certificate.wording import bound_kind, costs_text, verdict_text
from fair_seldonian.study.configuration import Configuration
from fair_seldonian.study.series import swept_columns
from fair_seldonian.tables import write_csv

from ..runtime.terminal import figure
from .folder import publishing
from .outcomes import Trained, outcomes_of

SUMMARY_FILE = "summary.csv"
SEVERAL_ATTEMPTS = (
    "Warning: picking among several attempts on the same rows weakens the promise to the sum of their δ.\n"
    "Each certificate states the number of attempts."
)


def train_summary(results: Sequence[Trained]) -> pd.DataFrame:
    released = pd.DataFrame(
        {
            "algorithm": each.job.label,
            "solution_found": each.certificate.passed,
            "predicted_bound": each.certificate.predicted_bound,
            "actual_bound": each.certificate.actual_bound,
            "folder": each.job.folder.absolute(),
        }
        for each in results
    )
    jobs, records = (each.job for each in results), [each.certificate.record for each in results]
    swept = swept_columns(
        Configuration(job.label, job.algorithm, {}, "", "", swept=job.swept) for job in jobs
    )
    return (
        pd.concat([released, swept], axis=1)
        .assign(verdict=list(map(verdict_text, records)), accuracy=[each.accuracy for each in results])
        .assign(**pd.DataFrame(outcomes_of(each.certificate) for each in results))
        .assign(actual_bound_kind=list(map(bound_kind, records)))
    )


def train_row(result: Trained, loss: str | None) -> dict[str, str]:
    """As the terminal and MLflow show it."""
    record = result.certificate.record
    return {
        "configuration": result.job.label,
        "verdict": verdict_text(record),
        "folder": result.job.folder.name,
        "predicted bound": figure(result.certificate.predicted_bound, ".4f"),
        "actual bound": f"{figure(result.certificate.actual_bound, '.4f')} ({bound_kind(record)})",
        **({} if loss == "mse" else {"accuracy": figure(result.accuracy, ".2%")}),
        **({loss: figure(outcomes_of(result.certificate).get(loss, math.nan), ".4g")} if loss else {}),
    }


def loss_of(results: Sequence[Trained]) -> str | None:
    """The figure to compare them by, where less is better. None for accuracy."""
    records = [each.certificate.record for each in results]
    if all(each.mse for each in records):
        return "mse"
    return "cost" if any(map(costs_text, records)) else None


def write_train_summary(folder: Path, results: Sequence[Trained]) -> Path:
    summary = train_summary(results)
    summary["folder"] = [each.relative_to(folder.absolute()).as_posix() for each in summary["folder"]]
    with publishing(folder, "train") as draft:
        write_csv(summary, draft / SUMMARY_FILE)
    return folder / SUMMARY_FILE
