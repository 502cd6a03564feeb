"""A whole study or sweep of studies, for the command line, `run_study` and each scheduled firing."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from fair_seldonian.errors import InputError
from fair_seldonian.study.configuration import check_axis
from fair_seldonian.study.results import StudyResults
from fair_seldonian.study.trial import check_study

from ..config.composing import Request
from ..config.jobs import Job
from ..config.memory import check_study_memory
from ..results.folder import OPTUNA_FILE, STUDY_FILES, check_folder, list_jobs, publishing
from ..results.outcomes import Concluded, Studied
from ..runtime.failures import RunFailed
from ..runtime.terminal import waiting
from ..trials.dask_cluster import check_cluster, check_workers_reach
from .checking import check_folders, check_jobs, without_unfit_jobs
from .concluding import track_and_show
from .launching import launch
from .services import services

Report = Callable[[Path, list[Studied], StudyResults], None]


def run_studies(request: Request, report: Report | None = None) -> Concluded:
    request, notes = without_unfit_jobs(request)
    check_folders(request, STUDY_FILES)
    check_studies(request.jobs, is_adaptive=request.is_adaptive)
    with services(request.configs[0].home):
        check_clusters_reach_prefect(request.jobs)
        try:
            return conclude(
                request.maker.folder, launch(request, _check_job), request.is_sweep, report, notes
            )
        finally:
            if request.is_adaptive and (request.maker.folder / OPTUNA_FILE).exists():
                list_jobs(request.maker.folder, "study", [], [OPTUNA_FILE])


def check_studies(jobs: list[Job], *, is_adaptive: bool = False) -> None:
    if is_adaptive and any(job.config.study.sizes == "auto" for job in jobs):
        raise InputError(
            "A sweeper's objective is a mean over the sizes, so it needs fixed ones, not study.sizes=auto."
        )
    for job in jobs:
        job.config.refuse(
            "study", "a trial is judged by the model that it returns.", "choose", "reasons", "cut_offs"
        )
    if len({job.config.report.x for job in jobs}) > 1:
        raise InputError("report.x cannot be swept: a sweep has one figure.")
    # An adaptive sweeper's jobs are only examples, in which a range has one value.
    if not (is_adaptive and jobs[0].config.report.x in jobs[0].swept):
        check_axis(jobs[0].config.report.x, [job.swept for job in jobs])
    check_jobs(jobs, check_study, check_study_memory)
    for address in _clusters(jobs):
        check_cluster(address)


def check_clusters_reach_prefect(jobs: list[Job]) -> None:
    for address in _clusters(jobs):
        check_workers_reach(address, os.environ["PREFECT_API_URL"])


def _clusters(jobs: list[Job]) -> set[str]:
    return {job.config.executor.address for job in jobs if job.config.executor.address}


def _check_job(job: Job) -> None:
    check_folder(job.folder, "study", STUDY_FILES)
    check_jobs([job], check_study, check_study_memory)


def conclude(
    folder: Path, tried: list[Studied], is_sweep: bool, report: Report | None, notes: Sequence[str] = ()
) -> Concluded:
    # These take seconds to import, which a refused command should not wait for.
    from ..results.study_files import series_of, write_study_files
    from ..tracking.sweeps import study_comparison

    # A sweeper may try one configuration twice, and its trials must not count twice.
    labels = [each.job.label for each in tried]
    studies = [tried[labels.index(label)] for label in dict.fromkeys(labels)]
    jobs = [series_of(each) for each in studies]
    findings, config = StudyResults.of(jobs, notes), studies[0].job.config
    if is_sweep:
        with waiting("Combining the results"), publishing(folder, "study") as draft:
            write_study_files(draft, findings, jobs=jobs, x=config.report.x)
    comparison = partial(study_comparison, folder, tried, findings) if is_sweep else None
    run_id = track_and_show(folder, tried, comparison, report and partial(report, folder, studies, findings))
    if findings.summary["violation_rate"].isna().all():
        raise RunFailed(
            f"Every trial raised an error, so the study measured nothing. The first: {studies[0].first_error}"
        )
    return Concluded(jobs, findings, run_id)
