"""A study's results, for one job, a sweep or pooled studies: its files, written and read back, and its printed tables."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import shorten
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text
from fair_seldonian.migrations.studies import jobs_without_a_record, lift_study
from fair_seldonian.report.latex import latex_tables
from fair_seldonian.report.settings import ReportSettings
from fair_seldonian.report.study_report import write_study_report
from fair_seldonian.report.verdict import bound_notes, contest_title, ranking_rows, verdict
from fair_seldonian.study.configuration import MSE, Configuration, shared_settings
from fair_seldonian.study.results import StudyResults, quality_of
from fair_seldonian.study.series import Series, summary_table, trials_table
from fair_seldonian.study.summary import ENDS, FAVOURED, OUTCOMES
from fair_seldonian.tables import write_csv

from ..jobs import Job
from ..runtime.terminal import figure, note, print_table, warn_of_fonts
from .folder import SECOND_FIGURE, publishing

FORMAT_VERSION = 3
_STORED_JOBS = TypeAdapter(list[Configuration])
_STORED_REPORT = TypeAdapter(ReportSettings)
_KINDS = {
    **dict.fromkeys(("n", "trial"), "i"),
    **dict.fromkeys(("solution_found", "violation", "useful"), "b"),
    **dict.fromkeys(("predicted_bound", "actual_bound", "true_g", "accuracy"), "f"),
    **dict.fromkeys(("algorithm", "error"), "O"),
}
_OPTIONAL = (*FAVOURED, "true_gap", "fit_seconds", *OUTCOMES, "held_out_rows")


@dataclass(frozen=True)
class JobResult:
    """What a job hands back to its command."""

    job: Job
    configuration: Configuration
    summary: pd.DataFrame
    reused: int
    first_error: str | None
    run_id: str | None
    tracking_error: str | None

    @property
    def objective(self) -> float:
        """`study.objective`, as a mean over the sizes. Where no model came back, a rule that reads nothing stands in."""
        name = self.job.config.study.objective
        measured = self.summary[self.summary["errors"] < self.summary["trials"]]
        majority = self.configuration.majority_accuracy or math.nan
        reference = self.configuration.reference_model
        blind_cost = reference["blind_cost"] if reference else 1 - majority
        return float(measured[name].fillna(blind_cost if name in ("cost", "mse") else majority).mean())


def write_job(job: Job, command: str, configuration: Configuration, trials: pd.DataFrame) -> Series:
    """In its own folder a job is called by its algorithm alone, as it would be outside a sweep."""
    series = Series.of_job(replace(configuration, label=configuration.algorithm, swept={}), trials)
    report = job.config.report.settings
    if job.swept or "sweep" in job.tags:  # the other settings are for the sweep's figure
        report = ReportSettings(rank_by=report.rank_by)
    write_study(job.folder, command, StudyResults.of([series], rank_by=report.rank_by), report, jobs=[series])
    return series


def write_study(
    folder: Path,
    command: str,
    findings: StudyResults,
    report: ReportSettings,
    *,
    jobs: Sequence[Series] = (),
    history: pd.DataFrame | None = None,
) -> None:
    """The trials and the summary are listed by job if `jobs` is given, and pooled otherwise."""
    listed = [each.configuration for each in jobs] or [
        job for each in findings.series for job in _by_seed(each)
    ]
    record = {"format_version": FORMAT_VERSION, "jobs": _STORED_JOBS.dump_python(listed, by_alias=True)}
    record["report"] = _STORED_REPORT.dump_python(report, mode="json", exclude_defaults=True)
    tables = {
        "summary": summary_table(jobs or findings.series),
        "ranking": findings.ranking,
        "pairs": findings.pairs,
    }
    with publishing(folder, command) as draft:
        _write_trials(draft / "trials.parquet", trials_table(jobs or findings.series, with_seed=not jobs))
        for name, table in (tables | ({} if history is None else {"history": history})).items():
            write_csv(table, draft / f"{name}.csv")
        write_text(draft / "summary.tex", latex_tables(findings, report))
        write_text(draft / "study.json", json.dumps(record, indent=1))
        lacking, remarks = write_study_report(findings, draft, report, history=history)
    warn_of_fonts(lacking, "the figure shows their codes")
    for remark in remarks:
        note(remark)


def _by_seed(series: Series) -> list[Configuration]:
    """A label and a seed pick out an entry's rows in trials.parquet."""
    seeds: dict[int, list[Configuration]] = {}
    for job in series.jobs:
        seeds.setdefault(job.seed, []).append(job)
    return [replace(series.configuration, settings=shared_settings(jobs)) for jobs in seeds.values()]


def _write_trials(path: Path, trials: pd.DataFrame) -> None:
    if "seed" in trials and trials["seed"].dtype == object:  # one is too long for a number
        trials = trials.astype({"seed": str})
    # Through NumPy, where Arrow would turn a NaN of pandas' into a null.
    columns = {
        name: pa.array(column.to_numpy() if column.dtype == float else column)
        for name, column in trials.items()
    }
    pq.write_table(pa.table(columns), path)


def studies_in(folder: Path, notes: list[str]) -> list[Path]:
    """A folder of studies stands for them all. Adds to `notes` what a reader should know."""
    if (folder / "trials.parquet").is_file():
        return [folder]
    inside = sorted(path.parent for path in folder.glob("[!.]*/trials.parquet"))
    if not inside and (folder / "certificate.json").exists():
        raise InputError(f"{folder} holds a certificate, not a study: it has no trials.parquet.")
    if not inside:
        raise InputError(f"{folder} holds no finished study: it has no trials.parquet.")
    notes.append(f"{folder} stands for the {len(inside):,} finished studies inside it.")
    return inside


def read_study(folder: Path, notes: list[str]) -> list[Series]:
    """Its jobs."""
    trials = read_trials(folder / "trials.parquet")
    if (folder / "study.json").exists():
        return list(_recorded_jobs(folder, trials))
    return jobs_without_a_record(folder, trials, notes, read_study)


def report_of(folder: Path) -> dict[str, Any]:
    """The `report.` settings of a study that has been read."""
    path = folder / "study.json"
    return json.loads(path.read_bytes()).get("report", {}) if path.exists() else {}


def read_trials(path: Path) -> pd.DataFrame:
    try:
        trials = pd.read_parquet(path)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged: {str(error).splitlines()[0]}") from error
    for name, kind in (_KINDS | {name: "f" for name in _OPTIONAL if name in trials}).items():
        if name not in trials or trials[name].dtype.kind != kind or (kind in "ib" and trials[name].hasnans):
            raise InputError(
                f"{path} does not hold a study's trials: its column {name} is missing or was changed."
            )
    if not trials["n"].min() > 0:
        raise InputError(f"{path} holds no trials, or some with no rows.")
    return trials


def _recorded_jobs(folder: Path, trials: pd.DataFrame) -> Iterator[Series]:
    path = folder / "study.json"
    try:
        record = lift_study(json.loads(path.read_bytes()))
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is from a newer release. Upgrade to read it.")
        jobs = _STORED_JOBS.validate_python(record["jobs"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, so the study's settings are unknown.") from error
    if "seed" in trials:
        seeds = trials["seed"].astype(str)
        keys = [(job.label, str(job.seed)) for job in jobs]
    else:
        seeds = pd.Series("", trials.index)
        keys = [(job.label, "") for job in jobs]
    rows = dict(list(trials.groupby([trials["algorithm"], seeds])))
    if sorted(keys) != sorted(rows):
        raise InputError(f"{path} and trials.parquet beside it are not from the same study.")
    swept = {key for job in jobs for key in job.swept}
    for job, key in zip(jobs, keys, strict=True):
        yield Series.of_job(job, rows[key].drop(columns=["algorithm_name", *swept], errors="ignore"))


def summary_rows(series: Sequence[Series]) -> list[dict[str, str]]:
    qualities = [quality_of(series), *{each.configuration.quality for each in series} & {MSE}]
    figures = dict.fromkeys((*(each.column for each in qualities), "predicted_bound", "actual_bound"))
    return [
        {
            **_place(each, row),
            "NSF": figure(row["nsf_rate"], ".0%"),
            "violation (95% interval)": _with_interval(row, "violation_rate"),
            "useful": figure(row["useful_rate"], ".0%"),
            **{name.replace("_", " "): figure(row.get(name, math.nan)) for name in figures},
        }
        for each, row in _by_size(series)
    ]


def _constraint_rows(series: Sequence[Series]) -> list[dict[str, str]]:
    return [
        {
            **_place(each, row),
            "constraint": shorten(name, 50, placeholder="..."),
            "violation (95% interval)": _with_interval(row, f"violation_rate_{number}"),
            "true g": figure(row[f"true_g_{number}"]),
        }
        for each, row in _by_size(series)
        for number, name in enumerate(each.configuration.constraints, 1)
    ]


def _test_rows(series: Sequence[Series]) -> list[dict[str, str]]:
    quality = f"test_{quality_of(series).column}"
    return [
        {
            **_place(each, row),
            "test violation (95% interval)": _with_interval(row, "test_violation_rate"),
            **{name.replace("_", " "): figure(row.get(name, math.nan)) for name in (quality, "test_g")},
        }
        for each, row in _by_size(series)
        if each.configuration.test
    ]


def _by_size(series: Sequence[Series]) -> list[tuple[Series, dict[str, Any]]]:
    return [(each, row) for each in series for row in each.summary.to_dict("records")]


def _place(series: Series, row: dict[str, Any]) -> dict[str, str]:
    return {"algorithm": series.shown, "n": f"{row['n']:,}"}


def _with_interval(row: dict[str, Any], name: str) -> str:
    """Over a few trials, a rate above δ is often chance."""
    rate, low, high = (row[name + end] for end in ENDS)
    return "-" if math.isnan(rate) else f"{rate:.1%} ({100 * low:.1f}-{100 * high:.1f})"


def print_findings(findings: StudyResults) -> None:
    tables = (rows_of(findings.series) for rows_of in (summary_rows, _constraint_rows, _test_rows))
    for at, rows in enumerate(filter(None, tables)):
        print(end="\n" * bool(at))
        print_table(
            [heading.replace(" ", "\n", 1) for heading in rows[0]], (list(row.values()) for row in rows)
        )
    for remark in bound_notes(findings.series):
        print(remark)
    for contest, sentences in zip(findings.contests, verdict(findings), strict=True):
        print()
        if len(findings.contests) > 1:
            print(contest_title(contest))
        if len(contest) > 1:
            ranking = ranking_rows(contest, findings.rank_by)
            headings = ["\n".join(heading.rsplit(" ", 1)) for heading in ranking[0]]
            print_table(headings, (list(row.values()) for row in ranking), text_columns=2)
            print(
                "Most violations is the highest rate of any size. Its interval allows for picking the highest.\n"
            )
        print(*sentences, sep="\n")
    for remark in findings.notes:
        print(f"Note: {remark}")


def print_files(folder: Path) -> None:
    print(f"Report: {folder / 'report.html'}")
    print(
        f"Figure: {folder / 'study.png'}" + f" and {SECOND_FIGURE[0]}" * (folder / SECOND_FIGURE[0]).exists()
    )
    print(f"Tables: {folder / 'ranking.csv'}, pairs.csv, summary.csv, summary.tex and trials.parquet")


def print_studies(folder: Path, studies: list[JobResult], findings: StudyResults) -> None:
    print_findings(findings)
    total, errors = (int(sum(each.summary[name].sum() for each in studies)) for name in ("trials", "errors"))
    reused = sum(each.reused for each in studies)
    print(f"\nTrials: {total - reused:,} computed, {reused:,} from the cache")
    if errors:
        print(f"Errors: {errors:,} trials raised and are left out of the rates.")
        labels = {each.first_error: each.job.label for each in studies if each.first_error}
        for first, label in labels.items():
            print(f"The first of {label}: {first}")
    print_files(folder)
