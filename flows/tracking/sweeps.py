"""A sweep's own MLflow run, and the table and charts of its jobs.

It stands beside its jobs' runs, with none of their parameters, metrics or `sweep` tag, so that a search for jobs does
not find it.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fair_seldonian.declarations import REGRESSION
from fair_seldonian.report.study_chart import series_colours
from fair_seldonian.report.style import colours
from fair_seldonian.report.text import markdown_escaped, markdown_table
from fair_seldonian.report.verdict import contest_title, headline, ranking_rows, verdict
from fair_seldonian.study.results import StudyResults
from fair_seldonian.study.rows_needed import GOAL
from fair_seldonian.study.summary import with_ends

from ..config.schema import Config
from ..jobs import Job
from ..results.certificates import SEVERAL_ATTEMPTS, CertificateResult, loss_of, train_rows
from ..results.folder import SECOND_FIGURE, STUDY_FILES, SUMMARY_FILE
from ..results.studies import JobResult
from ..runtime.failures import RunFailed
from ..runtime.internals import saved_charts, saved_view
from .runs import AS_CHARTS, TrackedRun, points, tracked_run
from .store import COMPARISON_TAG, print_links, report_page

_MOST_ROWS, _MOST_COPIES = 12, 100
# As text, since a metric can say neither "over 16,000" nor "9 to 12".
_RANKING_TAGS = {
    "place": "rank",
    "needs_rows": "rows needed",
    "times_the_leader": "times the leader's",
    "rows_interval": "95% interval",
    "most_violations": "most violations",
}

_MEANING = (
    f"Rows needed: the sample size at which {GOAL:.0%} of trials return a model that is truly fair and usefully "
    "accurate. Fewer is better. NSF: No Solution Found. A baseline promises nothing, so it has no rank. "
    "Most violations: the highest rate of any size, with intervals that hold all together."
)


@dataclass(frozen=True)
class TrackingResult:
    """How a whole command's tracking ended."""

    pages: dict[str, str]  # of the UI, by what they show
    error: str | None
    run_id: str | None = None  # a sweep's own

    @classmethod
    def of(cls, results: Sequence[CertificateResult | JobResult]) -> "TrackingResult":
        error = next(filter(None, (each.tracking_error for each in results)), None)
        return cls({"verdict": report_page(str(results[0].run_id))}, error)

    def show(self, config: Config) -> None:
        if self.error is None:
            print_links(config, self.pages)

    def check(self, folder: Path) -> None:
        """Call once the results have been shown."""
        if self.error:
            raise RunFailed(
                f"MLflow failed during the run: {self.error}\n"
                f"The results are safe in {folder}. The same command logs them without computing them again."
            )


def track_studies(folder: Path, studies: Sequence[JobResult], findings: StudyResults) -> TrackingResult:
    jobs, files = [each.job for each in studies], [folder / name for name in STUDY_FILES]
    files += filter(Path.exists, (folder / name for name in SECOND_FIGURE))
    colour, quality = series_colours(findings, jobs[0].config.report.settings), _quality(jobs)
    placed = {
        job.label: (standing, row)
        for contest in findings.contests
        for standing, row in zip(contest, ranking_rows(contest), strict=True)
        for job in standing.series.jobs
    }
    with _sweep_run(folder, jobs, "studies") as run:
        for at, each in enumerate(studies):
            standing, row = placed[each.job.label]
            names = with_ends("times_leader", "max_violation_rate")
            figures = dict(zip(names, (*standing.times, *standing.violations), strict=True))
            del figures["max_violation_rate"]  # each job has its own
            if standing.rank is not None:  # a baseline has none, so it sorts last
                figures["rank"] = standing.rank
            tags = {tag: row[heading] for tag, heading in _RANKING_TAGS.items()}
            tags["place"] = standing.series.configuration.marked(tags["place"])  # MLflow cuts long names
            tags |= {"mlflow.runColor": colour[standing.series.label], "compared_in": str(run.id)}
            # The files grow with the sweep, and hundreds of copies would take gigabytes.
            shared = [
                path
                for path in files
                if path.name != "trials.parquet" and (not at or len(jobs) <= _MOST_COPIES)
            ]
            run.log(points(figures), tags=tags, files=shared, folder="sweep", to=each.run_id)
        run.log(files=files)
        columns = [
            *(f"tags.`{name}`" for name in _RANKING_TAGS),
            "metrics.`mean_nsf_rate`",
            f"metrics.`mean_{quality}`",
        ]
        bounds = ["actual_bound", "predicted_bound"]
        curves = [bounds, [f"favoured_{name}" for name in bounds], ["nsf_rate"], ["useful_rate"]]
        charts = saved_charts(
            "Against n, which is the step", [*curves, with_ends("violation_rate"), [quality]], "log"
        )
        pages = {"verdict": report_page(str(run.id))} | _pages(run, "rank", True, columns, charts)
        run.describe(study_lines(findings), pages)
    return TrackingResult(pages, run.error, run.id)


def track_trainings(folder: Path, results: Sequence[CertificateResult]) -> TrackingResult:
    jobs = [each.job for each in results]
    with _sweep_run(folder, jobs, "trainings") as run:
        for each, colour in zip(results, colours(len(results)), strict=True):
            run.log(tags={"mlflow.runColor": colour, "compared_in": run.id}, to=each.run_id)
        run.log(files=[folder / SUMMARY_FILE])
        shown = (_quality(jobs), "actual_bound", "predicted_bound", "attempts")
        pages = _pages(
            run, shown[0], shown[0] == "mse", ["tags.`verdict`", *(f"metrics.`{name}`" for name in shown)], {}
        )
        run.describe(train_lines(results), pages)
    return TrackingResult(pages, run.error, run.id)


def _sweep_run(folder: Path, jobs: list[Job], kind: str) -> AbstractContextManager[TrackedRun]:
    tags = dict(jobs[0].tags) | {"compares": kind, "folder": str(folder.absolute())}
    tags[COMPARISON_TAG] = tags.pop("sweep")
    agreed = (part for part in jobs[0].circumstances if all(part in job.circumstances for job in jobs))
    return tracked_run(
        jobs[0].config.home, " | ".join([f"comparison of {len(jobs):,} {kind}", *agreed]), tags
    )


def _quality(jobs: list[Job]) -> str:
    return "mse" if all(job.config.task == REGRESSION for job in jobs) else "accuracy"


def _pages(
    run: TrackedRun, order: str, is_ascending: bool, columns: list[str], charts: dict[str, Any]
) -> dict[str, str]:
    search = f"tags.compared_in = '{run.id}'"
    if "schedule" in run.tags:  # their saved views would pile up without end
        return {"runs": f"runs?searchFilter={quote(search)}"}
    page = run.save_view(saved_view(search, order, is_ascending, columns) | charts)
    return {"runs": page} | ({"charts": page + AS_CHARTS} if charts else {})


def study_lines(findings: StudyResults) -> list[str]:
    lines = [f"## {markdown_escaped(headline(findings))}"]
    for contest, sentences in zip(findings.contests, verdict(findings), strict=True):
        if len(findings.contests) > 1:
            lines += ["", f"### {markdown_escaped(contest_title(contest))}"]
        # Before the table, so that a warning is never what gets cut.
        lines += [
            "",
            *(f"- {markdown_escaped(each)}" for each in sentences),
            "",
            *_table(ranking_rows(contest, findings.rank_by)),
        ]
    for remark in (_MEANING, *findings.notes):
        lines += ["", markdown_escaped(remark)]
    return lines


def train_lines(results: Sequence[CertificateResult]) -> list[str]:
    loss = loss_of(results)
    certified = [each for each in results if each.certificate.passed]
    certified.sort(key=lambda each: each.figures.get(loss, 0.0) if loss else -each.figures["accuracy"])
    approximate = sum(each.certificate.record.approximate for each in certified)
    remark = f", {approximate:,} of them only approximately" if approximate else ""
    lines = [f"## {len(certified):,} of {len(results):,} certified{remark}", ""]
    if len(results) > 1:
        lines += [markdown_escaped(SEVERAL_ATTEMPTS), ""]
    if certified:
        best = "cheapest" if loss == "cost" else "most accurate"
        lines += [f"The {best} on its safety rows comes first. Small differences may be chance.", ""]
    return lines + _table(train_rows(certified + [each for each in results if not each.certificate.passed]))


def _table(rows: list[dict[str, str]]) -> list[str]:
    lines = markdown_table(list(rows[0]), (map(markdown_escaped, row.values()) for row in rows[:_MOST_ROWS]))
    more = len(rows) - _MOST_ROWS
    return [*lines, "", f"The sweep's files have the other {more:,}."] if more > 0 else lines
