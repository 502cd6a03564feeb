"""A finished job's results: metrics and files for MLflow, and an artifact for Prefect's UI."""

import math
import textwrap
from collections.abc import Mapping

import mlflow
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from fair_seldonian.certificate import Certificate
from fair_seldonian.certificate.wording import headline
from fair_seldonian.models.model import Model
from fair_seldonian.report.verdict import bound_notes, rows_text
from fair_seldonian.study.results import scoring_notes
from fair_seldonian.study.series import Series

from ..config.jobs import Job
from ..config.own_code import named_packages
from ..results.folder import STUDY_FILES
from ..results.outcomes import accuracy_of, outcomes_of
from ..results.printing import summary_rows
from .model_logging import log_certified_model
from .run import TrackedRun
from .store import open_store

_SCORING = "Accuracy, cost and usefulness come from the rows that each trial did not draw."


def track_training(
    run: TrackedRun, job: Job, certificate: Certificate, model: Model | None, files: list[str]
) -> None:
    verdict = headline(certificate.record)
    # Indented as code, so that users' text stays text.
    create_markdown_artifact(textwrap.indent(certificate.explain(), "    "), "verdict", verdict)
    if run.error is not None:
        return
    predicted = math.nan if certificate.predicted_bound is None else certificate.predicted_bound
    metrics = {
        "predicted_bound": predicted,
        "actual_bound": certificate.actual_bound,
        "predicted_bound_infinite": float(math.isinf(predicted)),
        "actual_bound_infinite": float(math.isinf(certificate.actual_bound)),
        "nsf_rate": float(not certificate.passed),
        "solution_rate": float(certificate.passed),
        "attempts": certificate.record.attempts,
        **({"accuracy": accuracy_of(certificate), **outcomes_of(certificate)} if certificate.passed else {}),
    }
    with run.tolerating():
        _log_metrics(metrics, len(job.dataset))
        for name in files:
            mlflow.log_artifact(str(job.folder / name))
        if model is not None:
            log_certified_model(
                job.folder / "model", model, certificate, named_packages(job.config.estimator)
            )


def track_study(run: TrackedRun, job: Job, series: Series, reused: int) -> None:
    summary = series.summary
    total = int(summary["trials"].sum())
    # Cells are Markdown, where a lone hyphen starts a list.
    rows = [
        {key: "–" if cell == "-" else cell for key, cell in row.items()}
        for row in summary_rows(summary, series.configuration.quality)
    ]
    notes = bound_notes([series])
    cached = f"{total - reused:,} trials computed, {reused:,} from the cache"
    create_table_artifact(rows, "summary", ". ".join([cached, *notes]))
    if run.error is not None:
        return
    # The intervals stay in summary.csv: as metrics they would triple the charts in MLflow.
    names = [
        name for name in summary if name not in ("algorithm", "n") and not name.endswith(("_low", "_high"))
    ]
    by_size = summary.set_index("n")[names].assign(fit_seconds=series.fit_seconds)
    # MLflow's tables show a metric's last step, so these have only one. Its Compare opens on the first, and
    # would leave out the runs whose rows_needed is NaN.
    overall = {"mean_nsf_rate": series.overall["mean_nsf_rate"], **series.overall}
    with run.tolerating():
        mlflow.log_metrics(loggable(overall | {"mean_fit_seconds": series.fit_seconds.mean()}))
        mlflow.set_tag("rows_needed_text", rows_text(series.rows_needed))  # a metric cannot say "over"
        mlflow.set_tag("mlflow.note.content", " ".join([_SCORING, *notes, *scoring_notes([series])]))
        for name in STUDY_FILES:
            mlflow.log_artifact(str(job.folder / name))
        for n, metrics in by_size.to_dict("index").items():
            _log_metrics(metrics, n)
            with run.start(open_store(job.config.home).experiment_id, f"n={n} | {job.label}"):
                run.log_params(n=n)
                _log_metrics(metrics, n)


def loggable(values: Mapping[str, float]) -> dict[str, float]:
    # MLflow would store infinity as 1.8e308, which flattens every chart. NaN leaves a gap.
    return {key: float(value) if math.isfinite(value) else math.nan for key, value in values.items()}


def _log_metrics(values: Mapping[str, float], rows: int) -> None:
    """The number of rows is the step, so that MLflow draws each metric against n."""
    mlflow.log_metrics(loggable(values), step=int(rows))
