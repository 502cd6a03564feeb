"""A whole study or sweep of studies, as the `study` command and each scheduled firing run it."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fair_seldonian.study.trial import check_study

from .checking import check_jobs
from .dask_cluster import check_cluster, check_workers_reach
from .failures import RunFailed
from .jobs import Job
from .local_workers import stop_workers
from .out_folder import STUDY_FILES, claim_for_sweep
from .terminal import figure, print_table, waiting

if TYPE_CHECKING:
    import pandas as pd

    from .study_files import StudyResult

Launch = Callable[[list[Job], Callable[[Job], "StudyResult"]], list["StudyResult"]]


def check_studies(jobs: list[Job]) -> None:
    check_jobs(jobs, check_study)
    for address in _clusters(jobs):
        check_cluster(address)


def check_clusters_reach_prefect(jobs: list[Job]) -> None:
    for address in _clusters(jobs):
        check_workers_reach(address, os.environ["PREFECT_API_URL"])


def _clusters(jobs: list[Job]) -> set[str]:
    return {job.config.executor.address for job in jobs if job.config.executor.address}


def run_studies(jobs: list[Job], folder: Path, launch: Launch) -> None:
    # Prefect and MLflow read their environment on import, so they come after it is set.
    from .study_files import write_sweep
    from .study_flow import run_study
    from .tracking import log_sweep_files, raise_if_untracked

    is_sweep = jobs[0].folder != folder
    if is_sweep:
        claim_for_sweep(folder, "study", [job.folder.name for job in jobs])
    try:
        results = launch(jobs, run_study)
    finally:
        stop_workers()

    summary, errors = results[0].summary, [result.tracking_error for result in results]
    if is_sweep:
        with waiting("Combining the results"):
            summary = write_sweep(folder, jobs, results)
            if not any(errors):
                files = [folder / name for name in STUDY_FILES if name != "trials.parquet"]
                errors.append(log_sweep_files(jobs[0].config.home, (each.run_id for each in results), files))
    _print_results(summary, results, folder)
    raise_if_untracked(errors, folder)
    if all(result.summary[["violation_rate"]].isna().all(axis=None) for result in results):
        raise RunFailed("Every trial raised an error, so the study measured nothing.")


def _with_interval(rate: float, low: float, high: float) -> str:
    """Over a few trials, a rate above δ is often chance."""
    return "-" if math.isnan(rate) else f"{rate:.1%} ({100 * low:.1f}-{100 * high:.1f})"


def _print_results(summary: "pd.DataFrame", results: list["StudyResult"], folder: Path) -> None:
    print_table(
        [
            "algorithm",
            "n",
            "NSF",
            "violation\n(95% interval)",
            "useful",
            "accuracy",
            "predicted\nbound",
            "actual\nbound",
        ],
        (
            [
                row["algorithm"],
                f"{row['n']:,}",
                figure(row["nsf_rate"], ".0%"),
                _with_interval(row["violation_rate"], row["violation_rate_low"], row["violation_rate_high"]),
                figure(row["useful_rate"], ".0%"),
                *(figure(row[name]) for name in ("accuracy", "predicted_bound", "actual_bound")),
            ]
            for row in summary.to_dict("records")
        ),
    )
    total, errors = int(summary["trials"].sum()), int(summary["errors"].sum())
    reused = sum(result.reused for result in results)
    print(f"\nTrials: {total - reused:,} computed, {reused:,} from the cache")
    if errors:
        first = next(result.first_error for result in results if result.first_error)
        print(f"Errors: {errors:,} trials raised and are left out of the rates. The first: {first}")
    print(f"Report: {folder / 'report.html'}")
    print(f"Figure: {folder / 'study.png'}")
    print(f"Tables: {folder / 'summary.csv'}, with intervals, and trials.parquet")
