"""A sweep's own MLflow run.

It stands beside its jobs' runs, with none of their parameters, metrics or `sweep` tag, so that a search for
jobs does not find it.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlflow.entities import Metric, RunTag

from fair_seldonian.report.text import within

from ..config.jobs import Job
from .links import report_page
from .records import loggable
from .store import COMPARISON_TAG, OWNER_TAG, Store, brief, drop_marker, marker_of, open_store
from .views import View

_MOST_COPIES = 100
_LONGEST_DESCRIPTION = 5000  # a tag's limit on older servers


@dataclass(frozen=True)
class Member:
    """A job's run, and what it gets now that all have finished."""

    run_id: str
    colour: str
    tags: Mapping[str, str]
    metrics: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    kind: str  # what it compares, in the plural
    jobs: list[Job]
    members: list[Member]
    lines: list[str]  # of Markdown, the most important first
    view: View
    files: list[Path]
    shared_files: Sequence[Path] = ()  # also put in each member

    @property
    def name(self) -> str:
        constraints = {job.config.constraint.title for job in self.jobs}
        tables = {job.config.data_name for job in self.jobs}
        agreed = (each.pop() for each in (constraints, tables) if len(each) == 1)
        return " | ".join([f"comparison of {len(self.jobs):,} {self.kind}", *agreed])[:250]


@dataclass(frozen=True)
class Logged:
    run_id: str | None = None
    pages: dict[str, str] = field(default_factory=dict)  # of the UI, by what they show
    error: str | None = None


def track_comparison(folder: Path, comparison: Comparison) -> Logged:
    job = comparison.jobs[0]
    tags = {COMPARISON_TAG: job.tags["sweep"], "compares": comparison.kind, "folder": str(folder.absolute())}
    tags |= {key: value for key, value in job.tags.items() if key == "schedule"}
    try:
        store = open_store(job.config.home)
        marker = store.claim_marker()
        try:
            tags[OWNER_TAG] = marker_of(marker).name
            run_id = store.client.create_run(store.experiment_id, None, tags, comparison.name).info.run_id
            _log_members(store, run_id, comparison)
            pages = _log_results(store, run_id, comparison)
            store.client.set_terminated(run_id)
            drop_marker(marker)
        finally:
            marker.release()  # if the marker is left, the next start closes the run
    except Exception as error:  # each kind of store has errors of its own
        return Logged(error=brief(error))
    return Logged(run_id, pages)


def _log_members(store: Store, run_id: str, comparison: Comparison) -> None:
    members, now = comparison.members, int(time.time() * 1000)
    for member in members:
        metrics = [Metric(key, value, now, 0) for key, value in loggable(member.metrics).items()]
        tags = {**member.tags, "mlflow.runColor": member.colour, "compared_in": run_id}
        store.client.log_batch(member.run_id, metrics, tags=[RunTag(*tag) for tag in tags.items()])
    # The files grow with the sweep, and hundreds of copies would take gigabytes.
    for member in members if len(members) <= _MOST_COPIES else members[:1]:
        for path in comparison.shared_files:
            store.client.log_artifact(member.run_id, str(path), "sweep")


def _log_results(store: Store, run_id: str, comparison: Comparison) -> dict[str, str]:
    for path in comparison.files:
        store.client.log_artifact(run_id, str(path))
    has_report = any(path.name == "report.html" for path in comparison.files)
    pages = {"verdict": report_page(run_id)} if has_report else {}
    view, search = comparison.view, f"tags.compared_in = '{run_id}'"
    is_firing = "schedule" in comparison.jobs[0].tags  # their saved views would pile up without end
    pages["runs"] = view.page(search) if is_firing else view.saved_page(store, run_id[:12], search)

    # These addresses are relative, so they hold wherever the UI is served.
    links = (f"[The {what}](#/experiments/{store.experiment_id}/{page})" for what, page in pages.items())
    ending = f"\n\n{' · '.join(links)}"
    description = within(comparison.lines, _LONGEST_DESCRIPTION - len(ending)) + ending
    store.client.set_tag(run_id, "mlflow.note.content", description)
    return pages


def latest_sweep_of_studies(store: Store) -> str | None:
    search = "tags.compares = 'studies' and attributes.status = 'FINISHED'"
    runs = store.client.search_runs([store.experiment_id], search, max_results=1)
    return runs[0].info.run_id if runs else None
