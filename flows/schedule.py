"""Studies and monitors as Prefect deployments: each firing of `fair-seldonian schedule`, and the flow of prefect.yaml."""

import os
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect import flow, get_run_logger

from fair_seldonian.errors import InputError

from .api import run_study
from .config.jobs import Job, fresh_inputs
from .config.scheduled_jobs import ScheduledJobs
from .config.schema import fresh_name
from .driver.accumulating import count_firing, start_firing
from .driver.launching import run_flow
from .driver.studying import check_studies, conclude
from .monitor import monitor
from .results.folder import list_jobs
from .results.history_store import history_folder
from .results.printing import print_studies
from .runtime.disk import naming_a_full_disk
from .runtime.failures import RunFailed
from .runtime.parent_watch import exit_with
from .runtime.terminal import escaping_output, hide_lost_logs, note
from .runtime.withholding import revealing, withholding
from .study import study
from .tracking.store import prepare_store
from .trials.local_workers import stop_workers


@flow(name="scheduled-study", persist_result=False, log_prints=False)
@withholding
def scheduled_study(jobs_file: Path, code_folders: list[Path], name: str) -> None:
    """One scheduled run, in a new process, with trial numbers of its own."""
    with _as_a_firing():
        scheduled = ScheduledJobs.read(jobs_file)
        home, out = scheduled.jobs[0].config.home, scheduled.jobs[0].config.out
        folder = (out or home / "runs") / fresh_name("study")
        with naming_a_full_disk([home, folder]), fresh_inputs(code_folders):
            _fire(scheduled.jobs, scheduled.notes, folder, name)


@flow(name="scheduled-monitor", persist_result=False, log_prints=False)
@withholding
def scheduled_monitor(jobs_file: Path, code_folders: list[Path], name: str) -> None:
    """One look at the folder, in a new process. An alarm is an event, and no failure."""
    with _as_a_firing():
        config = ScheduledJobs.read(jobs_file).jobs[0].config
        note(f"\nScheduled run of {name}")
        with naming_a_full_disk([config.home, config.out or config.home]), fresh_inputs(code_folders):
            found = revealing(monitor, config)
        if found.refused or found.undelivered:
            raise RunFailed("Some files were not counted, or a result was not delivered.")


@contextmanager
def _as_a_firing() -> Iterator[None]:
    exit_with(os.getppid())
    warnings.simplefilter("ignore")
    hide_lost_logs()
    try:
        with escaping_output(), _printing_failure("This scheduled run failed; the schedule goes on."):
            yield
    finally:
        stop_workers()


@contextmanager
def _printing_failure(consequence: str) -> Iterator[None]:
    """No command is there to print it, and Prefect is not told its text."""
    try:
        yield
    except (InputError, RunFailed, OSError) as error:
        note(f"Error: {error}\n{consequence}")
        raise
    except Exception:
        note(f"{traceback.format_exc()}{consequence}")
        raise


def _fire(jobs: list[Job], notes: list[str], folder: Path, name: str) -> None:
    config, is_sweep = jobs[0].config, "sweep" in jobs[0].tags
    history, trials = (
        history_folder(config.home, config.out, name),
        max(job.config.study.trials for job in jobs),
    )
    started = start_firing(name, config, history, folder, trials)
    tags = {"schedule": name} | ({"sweep": fresh_name("sweep")} if is_sweep else {})
    for job in jobs:
        job.config.study = job.config.study.model_copy(update={"first_trial": started.first_trial})
        job.folder, job.tags = folder / job.folder, job.tags | tags
    note(f"\nScheduled run {folder.name}, from trial {started.first_trial}")
    check_studies(jobs)
    try:
        prepare_store(config.home).close_abandoned_runs()
    except InputError as error:  # the history and its alerts do not need MLflow
        note(f"Warning: {error}")
    if is_sweep:
        list_jobs(folder, "study", (job.folder for job in jobs))
    studies = [run_flow(study, job) for job in jobs]
    try:
        concluded = conclude(folder, studies, is_sweep, print_studies, notes)
    except RunFailed as error:  # MLflow failed, or every trial raised
        count_firing(started, studies, None, notes)
        cause = str(error).splitlines()[0]  # the advice after it is for a command that can be repeated
        raise RunFailed(f"{cause}\nIts trials are in the history all the same.") from error
    count_firing(started, studies, concluded.run_id, notes)


@flow(name="deployed-study", persist_result=False, log_prints=False)
@withholding
def deployed_study(overrides: list[str], multirun: bool = False, config_dir: str | None = None) -> None:
    """`run_study` for a work pool. Each job is a subflow."""
    with _printing_failure("This run failed."):
        result = run_study(overrides, multirun=multirun, config_dir=config_dir)
    get_run_logger().info("The results are in %s", result.folder)
