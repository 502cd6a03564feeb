"""Everything that can be refused about a command's jobs, before any server starts."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from fair_seldonian.data.sample import Sample
from fair_seldonian.errors import InputError
from fair_seldonian.options import Options
from fair_seldonian.study.trial import why_unfit

from ..config.cache_keys import code_digest
from ..config.composing import Request
from ..config.jobs import Job
from ..config.schema import Config
from ..results.folder import HYDRA_SWEEP_FILE, OPTUNA_FILE, check_folder
from ..runtime.home import check_home, check_writable


def without_unfit_jobs(request: Request) -> tuple[Request, list[str]]:
    """A sweep goes on without an algorithm that cannot take its constraint, or a second file that is not there."""
    if not request.is_sweep or request.is_adaptive:
        return request, []
    reasons = {job.label: _why_skipped(job) for job in request.jobs}
    fit = [job for job in request.jobs if not reasons[job.label]]
    if not fit:  # the checks give the reason
        return request, []
    return replace(request, jobs=fit), [f"Skipped {label}: {why}" for label, why in reasons.items() if why]


def _why_skipped(job: Job) -> str | None:
    data = job.config.data
    if data.sibling and data.path and not data.path.exists():
        return f"there is no {data.sibling} beside data.path."
    if not job.config.may_be_unfit or (job.certifies and job.config.is_baseline):
        return None
    try:
        return why_unfit(job.dataset, job.options())
    except InputError:  # no fault of the algorithm's; the checks name the job
        return None


def check_jobs(
    jobs: list[Job],
    check_problem: Callable[[Sample, Options], None],
    check_memory: Callable[[Sample, Config, Options, int], None],
) -> None:
    code_digest()  # taken now, while the source on disk is the source just imported
    check_home(jobs[0].config.home)
    for job in jobs:
        try:
            settings = job.options()
            check_problem(job.dataset, settings)
            check_memory(job.dataset, job.config, settings, job.side_by_side)
        except InputError as error:
            if "sweep" not in job.tags:
                raise
            raise InputError(f"In the job for {job.label}: {error}") from error


def check_folders(request: Request, names: Iterable[str]) -> None:
    for job in request.jobs:
        check_folder(job.folder, request.command, names)
    if request.is_sweep:
        check_folder(request.maker.folder, request.command, [*names, *[OPTUNA_FILE] * request.is_adaptive])
    check_writable(request.maker.hydra_folder, "hydra.sweep.dir" if request.is_sweep else "hydra.run.dir")
    if request.is_sweep:
        check_folder(request.maker.hydra_folder, request.command, [HYDRA_SWEEP_FILE])
