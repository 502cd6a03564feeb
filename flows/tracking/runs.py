"""Our MLflow runs. A store that fails midway never costs the work: it is reported after."""

import json
import math
import re
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException
from prefect.artifacts import create_link_artifact, create_markdown_artifact, create_table_artifact
from prefect.runtime import flow_run

from fair_seldonian.certificate.wording import headline, verdict_text
from fair_seldonian.report.text import markdown_escaped, within
from fair_seldonian.report.verdict import bound_notes, rows_text
from fair_seldonian.study.results import scoring_notes
from fair_seldonian.study.series import Series
from fair_seldonian.study.summary import with_ends

from ..config.code import code_digest
from ..config.schema import Config
from ..describing import parameters
from ..jobs import Job
from ..results.certificates import CertificateResult
from ..results.folder import STUDY_FILES, unstaged
from ..results.studies import summary_rows
from ..runtime.environment import exported
from ..runtime.failures import brief
from ..runtime.internals import save_view
from .models import log_model
from .record import RECORD_FILE, RunRecord
from .store import FLOW_RUN_TAG, OWNER_TAG, OpenRunLock, Store, open_store, ui_address

_LONGEST_NAME, _LONGEST_TEXT, _LONGEST_PARAM = 250, 5000, 6000  # MLflow's limits, or less
_METRICS_AT_ONCE, _MOST_MEASURES = 1000, 100
DESCRIPTION, AS_CHARTS = "mlflow.note.content", "&compareRunsMode=CHART"


@dataclass
class TrackedRun:
    """After an error it logs no more."""

    store: Any = None
    id: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    error: str | None = None

    def attempt(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return None if self.error else action(*arguments)
        except Exception as error:  # each kind of store has errors of its own
            self.error = brief(error)
            return None

    def log(
        self,
        metrics: Sequence[Metric] = (),
        *,
        params: Mapping[str, object] = {},
        tags: Mapping[str, object] = {},
        files: Iterable[Path] = (),
        to: str | None = None,
        folder: str | None = None,
    ) -> None:
        """`to` is another run's id, and `folder` is among the run's files."""

        def send() -> None:
            client, run_id = self.store.client, to or self.id
            for start in range(0, len(metrics), _METRICS_AT_ONCE):
                client.log_batch(run_id, metrics[start : start + _METRICS_AT_ONCE])
            for path in files:
                client.log_artifact(run_id, str(path), folder)
            named = [Param(key, str(value)[:_LONGEST_PARAM]) for key, value in params.items()]
            client.log_batch(
                run_id, [], named, [RunTag(key, str(value)[:_LONGEST_TEXT]) for key, value in tags.items()]
            )

        self.attempt(send)

    def save_view(self, view: dict[str, Any]) -> str:
        """Returns its page."""
        return str(self.attempt(save_view, self.store, str(self.id)[:12], view))

    def describe(self, lines: list[str], pages: Mapping[str, str]) -> None:
        """In Markdown, the most important first. The links are relative, so they hold wherever the UI is served."""
        if self.error is None:
            ending = "\n\n" + " · ".join(
                f"[The {what}]({self.store.fragment(page)})" for what, page in pages.items()
            )
            self.log(tags={DESCRIPTION: within(lines, _LONGEST_TEXT - len(ending)) + ending})


def points(
    values: Mapping[str, float], step: int = 0, seconds: float | None = None, **more: Any
) -> list[Metric]:
    """MLflow would store infinity as 1.8e308, which flattens every chart. NaN leaves a gap."""
    at = int(1000 * (seconds or time.time()))
    finite = {
        key: float(value) if value is not None and math.isfinite(value) else math.nan
        for key, value in values.items()
    }
    return [Metric(key, value, at, int(step), **more) for key, value in finite.items()]


def metric_names(columns: Iterable[str]) -> dict[str, str]:
    """`PR(sex=Female)` becomes `PR/sex_Female`, which MLflow accepts and shows in a section for PR."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for column in columns:
        parts = (re.sub(r"[^\w-]+", "_", part).strip("_") for part in re.split("[(:]", column, maxsplit=1))
        name = "/".join(each or "all" for each in parts)[:200]
        names[column] = next(
            each for each in chain([name], (f"{name}_{n}" for n in count(2))) if each not in taken
        )
        taken.add(names[column])
    return names


@contextmanager
def tracked_run(
    home: Path, name: str, tags: Mapping[str, str], *, resume: str | None = None
) -> Iterator[TrackedRun]:
    """MLflow's active run for the block, inside any that is open: a schedule's, or a notebook's own.

    `resume` is a search for an earlier run to go on with.
    """
    run = TrackedRun()
    with ExitStack() as stack:

        def start() -> OpenRunLock:
            run.store, marker = open_store(home), OpenRunLock(home)
            stack.callback(marker.lock.release)
            stack.enter_context(exported({"MLFLOW_TRACKING_URI": run.store.uri, "MLFLOW_RUN_ID": ""}))
            run.tags = {**tags, OWNER_TAG: marker.path.name}
            if flow_run.id:
                run.tags[FLOW_RUN_TAG] = flow_run.id
            earlier = run.store.latest(resume) if resume else None
            run.id = mlflow.start_run(
                earlier and earlier.info.run_id,
                run.store.experiment_id,
                name[:_LONGEST_NAME],
                nested=True,
                tags=run.tags,
            ).info.run_id
            return marker

        marker, status = run.attempt(start), "KILLED"  # MLflow's own `with` would call Ctrl-C a failure
        try:
            yield run
            status = "FAILED" if run.error else "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            if marker is not None:
                ending = TrackedRun()
                ending.attempt(mlflow.end_run, status)
                run.error = run.error or ending.error
                if run.error is None:  # otherwise the next command closes whatever is open
                    marker.close()


@contextmanager
def job_run(job: Job) -> Iterator[TrackedRun]:
    """With the job's settings and record, and linked from its flow run."""
    record = RunRecord.of(job)
    tags = job.tags | {
        "command": job.command,
        "code_digest": code_digest(),
        "folder": str(unstaged(job.folder.absolute())),
    }
    tags |= {"git_commit": record.git.id, "git_dirty": str(record.git.dirty)} if record.git else {}
    path, name = job.config.data.path, job.config.data_name
    dataset = Dataset(
        name, job.dataset.digest[:12], "local", json.dumps({"uri": str(path.absolute()) if path else name})
    )
    with tracked_run(job.config.home, f"{job.command} {job.run_name}", tags) as run:
        run.log(params=parameters(job))
        run.attempt(mlflow.log_text, record.to_yaml(), RECORD_FILE)
        run.attempt(log_dataset, run.store, str(run.id), dataset)
        link_from_prefect(run, job.config)
        yield run


def link_from_prefect(run: TrackedRun, config: Config) -> None:
    if run.id is not None:
        address, command = ui_address(config)
        remark = f"MLflow run {run.id}." + " `fair-seldonian ui` serves it." * bool(command)
        create_link_artifact(
            run.store.link(f"runs/{run.id}", address), "Open the MLflow run", "mlflow-run", remark
        )


def log_dataset(store: Store, run_id: str, dataset: Dataset) -> None:
    inputs = [DatasetInput(dataset, tags=[])]
    try:
        store.client.log_inputs(run_id, inputs)
    except MlflowException:
        # MLflow looks for the dataset and then inserts it, so of two runs that bring a new one, one can lose.
        store.client.log_inputs(run_id, inputs)


def track_test(run: TrackedRun, result: CertificateResult, files: list[Path]) -> None:
    """For `train` and `audit`."""
    job, certificate, record = result.job, result.certificate, result.certificate.record
    # First, since a replay in another home counts by it, whatever fails next.
    run.log(points({"attempts": record.attempts}, len(job.dataset)))
    account = textwrap.indent(certificate.explain(), "    ")  # as code, so that users' text stays text
    create_markdown_artifact(account, "verdict", headline(record))
    bounds = {"predicted_bound": certificate.predicted_bound, "actual_bound": certificate.actual_bound}
    if record.is_audit:
        del bounds["predicted_bound"]  # it has no candidate rows
    rates = {each.name: each.rate for each in record.measures[:_MOST_MEASURES]}
    figures: dict[str, Any] = {
        **bounds,
        **{f"{name}_infinite": float(math.isinf(bound or 0)) for name, bound in bounds.items()},
        "nsf_rate": float(not certificate.passed),
        "solution_rate": float(certificate.passed),
        "attempts": record.attempts,
        **(result.figures if result.model else {}),
        **{metric: rates[name] for name, metric in metric_names(rates).items()},
    }
    description = within(
        [f"## {markdown_escaped(headline(record))}", "", *account.splitlines()], _LONGEST_TEXT
    )
    run.log(tags={"verdict": verdict_text(record), DESCRIPTION: description}, files=files)
    model_id = run.attempt(log_model, result, {DESCRIPTION: description}) if result.model else None
    # A model shows only the metrics that are logged with its id.
    run.log(points(figures, len(job.dataset), model_id=model_id))


def track_study(run: TrackedRun, job: Job, series: Series, reused: int) -> None:
    summary, notes = series.summary, bound_notes([series])
    rows = summary_rows([series])
    # In Markdown, - starts a list.
    cells = [{key: re.sub("^-$", "–", cell) for key, cell in row.items()} for row in rows]
    cached = f"{summary['trials'].sum() - reused:,} trials computed, {reused:,} from the cache"
    create_table_artifact(cells, "summary", ". ".join([cached, *notes]))

    # MLflow's tables show a metric's last step, so these have only one. Its Compare opens on the first, and would
    # leave out the runs whose rows_needed is NaN.
    overall = {"mean_nsf_rate": math.nan, **series.overall, "mean_fit_seconds": series.fit_seconds.mean()}
    scoring = "Accuracy, cost and usefulness come from the rows that each trial did not draw."
    tags = {
        "rows_needed_text": rows_text(series.rows_needed),
        DESCRIPTION: " ".join([scoring, *notes, *scoring_notes([series])]),
    }
    run.log(points(overall), tags=tags, files=[job.folder / name for name in STUDY_FILES])
    # The other intervals stay in summary.csv: as metrics they would triple the charts.
    names = [
        name
        for name in summary
        if name in with_ends("violation_rate") or not name.endswith(("_low", "_high", "algorithm"))
    ]
    by_size = summary[names].set_index("n").assign(fit_seconds=series.fit_seconds)

    def log_size(n: int, figures: dict[str, float]) -> None:
        run.log(points(figures, n))  # the rows are the step, so that MLflow draws each metric against n
        name = f"n={n} | {series.configuration.marked(job.label)}"[:_LONGEST_NAME]
        params = {**series.configuration.settings, "n": n}
        with mlflow.start_run(None, run.store.experiment_id, name, nested=True, tags=run.tags) as child:
            run.log(points(figures, n), params=params, to=child.info.run_id)

    for n, figures in by_size.to_dict("index").items():
        run.attempt(log_size, n, figures)
