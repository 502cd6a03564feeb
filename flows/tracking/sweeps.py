"""What a sweep of studies, and one of `train`, show in their own MLflow runs."""

from collections.abc import Sequence
from pathlib import Path

from fair_seldonian.options import REGRESSION
from fair_seldonian.report.study_chart import series_colours
from fair_seldonian.report.style import colours
from fair_seldonian.report.text import markdown_escaped, markdown_table
from fair_seldonian.report.verdict import contest_title, headline, ranking_rows, verdict
from fair_seldonian.study.results import Standing, StudyResults
from fair_seldonian.study.rows_needed import GOAL

from ..config.jobs import Job
from ..results.folder import STUDY_FILES
from ..results.outcomes import Studied, Trained, outcomes_of
from ..results.train_summary import SEVERAL_ATTEMPTS, loss_of, train_row
from .comparison import Comparison, Member
from .views import View

_MOST_ROWS = 12
# As text, since a metric can say neither "over 16,000" nor "9 to 12".
_RANKING_TAGS = {
    "place": "rank",
    "needs_rows": "rows needed",
    "times_the_leader": "times the leader's",
    "rows_interval": "95% interval",
}
_STUDY_VIEW = View(
    order="rank",
    is_ascending=True,
    columns=(
        *(f"tags.`{name}`" for name in _RANKING_TAGS),
        *(f"metrics.`{name}`" for name in ("mean_nsf_rate", "mean_accuracy", "max_violation_rate")),
    ),
    curves=("useful_rate", "nsf_rate", "accuracy"),
)
_TRAIN_VIEW = View(
    order="accuracy",
    is_ascending=False,
    columns=(
        "tags.`verdict`",
        *(f"metrics.`{name}`" for name in ("accuracy", "actual_bound", "predicted_bound", "attempts")),
    ),
)
_MEANING = (
    f"Rows needed: the sample size at which {GOAL:.0%} of trials return a model that is truly fair and usefully "
    "accurate. Fewer is better. NSF: No Solution Found. A baseline promises nothing, so it has no rank."
)


def study_comparison(folder: Path, studies: Sequence[Studied], findings: StudyResults) -> Comparison:
    colour = series_colours(findings, studies[0].job.config.report.x)
    placed = {
        job.label: (standing, row)
        for contest in findings.contests
        for standing, row in zip(contest, ranking_rows(contest), strict=True)
        for job in standing.series.jobs
    }
    members = []
    for each in studies:
        standing, row = placed[each.job.label]
        tags = {tag: row[heading] for tag, heading in _RANKING_TAGS.items()}
        members.append(Member(str(each.run_id), colour[standing.series.label], tags, _metrics(standing)))
    files = [folder / name for name in STUDY_FILES]
    shared = [path for path in files if path.name != "trials.parquet"]
    jobs = [each.job for each in studies]
    return Comparison(
        "studies", jobs, members, study_lines(findings), _view(_STUDY_VIEW, jobs), files, shared
    )


def _view(view: View, jobs: list[Job]) -> View:
    """With the squared error in accuracy's place, if all the jobs are regressions."""
    if any(job.config.task != REGRESSION for job in jobs):
        return view
    columns, curves = (
        tuple(each.replace("accuracy", "mse") for each in names) for names in (view.columns, view.curves)
    )
    return View(view.order.replace("accuracy", "mse"), True, columns, curves)


def _metrics(standing: Standing) -> dict[str, float]:
    """A baseline has no rank, so it sorts last."""
    times = dict(zip(("times_leader", "times_leader_low", "times_leader_high"), standing.times, strict=True))
    return times | ({} if standing.rank is None else {"rank": standing.rank})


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
            *_table(ranking_rows(contest)),
        ]
    for remark in (_MEANING, *findings.notes):
        lines += ["", markdown_escaped(remark)]
    return lines


def train_comparison(results: Sequence[Trained], files: list[Path]) -> Comparison:
    members = [
        Member(str(each.run_id), colour, {"verdict": each.verdict})
        for each, colour in zip(results, colours(len(results)), strict=True)
    ]
    jobs = [each.job for each in results]
    return Comparison("trainings", jobs, members, train_lines(results), _view(_TRAIN_VIEW, jobs), files)


def train_lines(results: Sequence[Trained]) -> list[str]:
    loss = loss_of(results)
    certified = sorted(
        (each for each in results if each.certificate.passed),
        key=lambda each: outcomes_of(each.certificate).get(loss, 0.0) if loss else -each.accuracy,
    )
    ordered = certified + [each for each in results if not each.certificate.passed]
    approximate = sum(each.certificate.record.approximate for each in certified)
    remark = f", {approximate:,} of them only approximately" if approximate else ""
    lines = [f"## {len(certified):,} of {len(results):,} certified{remark}", ""]
    if len(results) > 1:
        lines += [markdown_escaped(SEVERAL_ATTEMPTS), ""]
    if certified:
        best = "cheapest" if loss == "cost" else "most accurate"
        lines += [
            f"The {best} on its safety rows comes first. Small differences may be chance.",
            "",
        ]
    return lines + _table([train_row(each, loss) for each in ordered])


def _table(rows: list[dict[str, str]]) -> list[str]:
    lines = markdown_table(list(rows[0]), (map(markdown_escaped, row.values()) for row in rows[:_MOST_ROWS]))
    more = len(rows) - _MOST_ROWS
    return [*lines, "", f"The sweep's files have the other {more:,}."] if more > 0 else lines
