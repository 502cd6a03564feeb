"""A study's files, for one configuration or combined over a sweep."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fair_seldonian.data.writing import write_csv
from fair_seldonian.report.study_page import write_study_report
from fair_seldonian.study.summary import summarize

from .jobs import Job
from .out_folder import publishing


@dataclass(frozen=True)
class StudyResult:
    summary: pd.DataFrame
    majority_accuracy: float
    parameters: dict[str, object]
    reused: int
    first_error: str | None
    run_id: str | None
    tracking_error: str | None


def write_study(
    job: Job, tables: Iterable[pa.Table], majority_accuracy: float, parameters: dict[str, object]
) -> tuple[pd.DataFrame, str | None]:
    """Write one size's trials at a time. Returns the summary, and the first error that a trial raised."""
    summaries, first_error = [], None
    with publishing(job.folder, "study") as draft:
        for table in _written(draft / "trials.parquet", tables):
            trials = table.to_pandas()
            summaries.append(summarize(trials))
            first_error = first_error or next(filter(None, trials["error"]), None)
        summary = pd.concat(summaries, ignore_index=True)
        write_csv(summary, draft / "summary.csv")
        write_study_report(
            summary,
            draft,
            delta=job.config.delta,
            majority_accuracy=majority_accuracy,
            title=_title([job]),
            settings=parameters,
        )
    return summary, first_error


def write_sweep(folder: Path, jobs: list[Job], results: list[StudyResult]) -> pd.DataFrame:
    """The same files over all the jobs, with each job's label in the `algorithm` column."""
    summary = pd.concat(
        [result.summary.assign(algorithm=job.label) for job, result in zip(jobs, results, strict=True)],
        ignore_index=True,
    )
    majorities = {result.majority_accuracy for result in results}
    shared = {
        key: value
        for key, value in results[0].parameters.items()
        if all(result.parameters.get(key) == value for result in results)
    }
    with publishing(folder, "study") as draft:
        for _ in _written(draft / "trials.parquet", _labelled_trials(jobs)):
            pass
        write_csv(summary, draft / "summary.csv")
        write_study_report(
            summary,
            draft,
            delta=sorted({job.config.delta for job in jobs}),
            majority_accuracy=majorities.pop() if len(majorities) == 1 else None,
            title=_title(jobs),
            settings=shared,
        )
    return summary


def _labelled_trials(jobs: list[Job]) -> Iterator[pa.Table]:
    for job in jobs:
        with pq.ParquetFile(job.folder / "trials.parquet") as file:
            for batch in file.iter_batches():
                table = pa.Table.from_batches([batch])
                labels = pa.repeat(job.label, len(table))
                yield table.set_column(table.schema.get_field_index("algorithm"), "algorithm", labels)


def _written(path: Path, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Pass the tables on, appending each to one Parquet file."""
    with ExitStack() as stack:
        writer = None
        for table in tables:
            writer = writer or stack.enter_context(pq.ParquetWriter(path, table.schema))
            writer.write_table(table)
            yield table


def _title(jobs: list[Job]) -> str:
    """The data and the constraint, as far as the jobs agree on them."""
    tables = {job.config.data_name for job in jobs}
    constraints = {job.config.constraint.title for job in jobs}
    return ", ".join(each.pop() for each in (tables, constraints) if len(each) == 1) or "Study"
