"""Writes a study's files: for one job, for a sweep, or for pooled studies."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from fair_seldonian.files import write_text
from fair_seldonian.report.study_report import latex_tables, write_study_report
from fair_seldonian.study.configuration import Configuration, shared_settings
from fair_seldonian.study.results import StudyResults
from fair_seldonian.study.series import Series, summary_table, trials_table
from fair_seldonian.tables import write_csv

from .folder import publishing
from .font_warning import warn_of_fonts
from .outcomes import Studied

FORMAT_VERSION = 3
STORED_JOBS = TypeAdapter(list[Configuration])


def write_job(folder: Path, configuration: Configuration, tables: Iterable[pa.Table]) -> Series:
    """In its own folder a job is called by its algorithm alone, as it would be outside a sweep."""
    alone = replace(configuration, label=configuration.algorithm, swept={})
    series = Series.of_job(alone, pa.concat_tables(tables).to_pandas())
    with publishing(folder, "study") as draft:
        write_study_files(draft, StudyResults.of([series]), jobs=[series])
    return series


def series_of(studied: Studied) -> Series:
    return Series.of_job(studied.configuration, pd.read_parquet(studied.job.folder / "trials.parquet"))


def write_study_files(
    draft: Path,
    findings: StudyResults,
    *,
    jobs: Sequence[Series] | None = None,
    x: str | None = None,
    history: pd.DataFrame | None = None,
) -> None:
    """The trials and the summary are listed by job if `jobs` is given, and pooled otherwise."""
    _write_trials(draft / "trials.parquet", trials_table(jobs or findings.series, with_seed=jobs is None))
    write_csv(summary_table(jobs or findings.series), draft / "summary.csv")
    write_csv(findings.ranking, draft / "ranking.csv")
    write_csv(findings.pairs, draft / "pairs.csv")
    write_text(draft / "summary.tex", latex_tables(findings))
    listed = (
        [each.configuration for each in jobs]
        if jobs
        else [job for each in findings.series for job in _by_seed(each)]
    )
    record = {"format_version": FORMAT_VERSION, "jobs": STORED_JOBS.dump_python(listed, by_alias=True)}
    write_text(draft / "study.json", json.dumps(record, indent=1))
    warn_of_fonts(write_study_report(findings, draft, x=x, history=history), "the figure shows their codes")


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
