"""A whole `train` command or sweep, for the command line and for `run_train`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from fair_seldonian.certificate import Certificate
from fair_seldonian.certificate.alternatives import choose
from fair_seldonian.errors import InputError
from fair_seldonian.models.model import Model
from fair_seldonian.stages import Outcome, check_problem
from fair_seldonian.storage.attempts import record_training

from ..config.composing import Request
from ..config.jobs import Job
from ..config.memory import check_training_memory
from ..results.certificate_files import about_file
from ..results.folder import TRAIN_FILES, check_folder
from ..results.outcomes import Trained
from ..results.train_summary import SUMMARY_FILE, write_train_summary
from ..runtime.home import attempt_ledger
from ..runtime.terminal import note
from .checking import check_folders, check_jobs, without_unfit_jobs
from .concluding import track_and_show
from .launching import launch
from .services import services

Report = Callable[[list[Trained]], None]


def run_trainings(request: Request, report: Report | None = None) -> list[Trained]:
    if request.is_adaptive:
        raise InputError(
            "train takes only Hydra's basic sweeper. Another may choose each job from the results of earlier "
            "safety tests on the same rows, which voids the promise. Tune with `study` on other rows, then train once."
        )
    request = replace(
        request,
        maker=replace(request.maker, certifies=True),
        jobs=[job.model_copy(update={"certifies": True}) for job in request.jobs],
    )
    for config in request.configs:
        config.refuse(
            "train", "that is for studies. Give a file of such rows as data.unlabeled.", "data.unlabeled_rows"
        )
        config.refuse("train", "predict gives them.", "reasons", "cut_offs")
    request, skipped = without_unfit_jobs(request)
    for line in skipped:
        note(f"Note: {line}")
    check_folders(request, TRAIN_FILES)
    if request.is_sweep:
        check_folder(request.maker.folder, "train", [SUMMARY_FILE])
    check_jobs(request.jobs, check_problem, check_training_memory)
    with services(request.configs[0].home):
        for job in request.jobs if request.is_sweep else ():
            count_attempt(job)  # so that even the first certificate counts them all
        results = launch(request, _check_job)
        _conclude(request.maker.folder, results, request.is_sweep, report)
    return results


def _conclude(folder: Path, results: list[Trained], is_sweep: bool, report: Report | None) -> None:
    # This takes seconds to import, which a refused command should not wait for.
    from ..tracking.sweeps import train_comparison

    table = write_train_summary(folder, results) if is_sweep else None

    def show(report: Report) -> None:
        report(results)
        if table:
            print(f"Table: {table}")

    comparison = partial(train_comparison, results, [table] if table else [])
    track_and_show(folder, results, comparison if is_sweep else None, report and partial(show, report))


def count_attempt(job: Job) -> int:
    tested = job.options().tested_tables(job.dataset.sampling_frame)
    return record_training(job.dataset, job.attempt(), attempt_ledger(job.config.home), tested)


def as_asked(job: Job, outcome: Outcome, attempts: int) -> tuple[Certificate, Model | None]:
    """What no stage depends on, so that changing it is neither a new attempt nor new work."""
    certificate = about_file(outcome.certificate, job.config.data_name, attempts=attempts)
    if outcome.model is None or job.config.choose is None:
        return certificate, outcome.model
    model, record = choose(outcome.model, certificate.record, job.config.choose)
    return Certificate(record), model


def _check_job(job: Job) -> None:
    check_folder(job.folder, "train", TRAIN_FILES)
    check_jobs([job], check_problem, check_training_memory)
