"""Studies and monitors as Prefect deployments: each run of `fair-seldonian schedule`, and the flow of prefect.yaml."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from zoneinfo import ZoneInfo

from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run

from fair_seldonian.errors import InputError
from fair_seldonian.study.history import ScheduledRun
from fair_seldonian.study.results import StudyResults

from .api import run_study
from .checks import check_job
from .config.code import LIBRARIES
from .config.composition import fresh_name
from .config.schema import Config
from .jobs import cluster_addresses, fresh_inputs
from .launch import helper_process
from .monitor import monitor
from .results.folder import list_jobs
from .results.schedules import (
    Record,
    ScheduledJobs,
    add_run,
    history_folder,
    locked,
    print_history,
    reserve_trials,
    save,
    write_history,
)
from .results.studies import print_studies
from .runtime.failures import RunFailed, brief, naming_a_full_disk, revealing, withholding
from .runtime.prefect_server import PrefectApi
from .runtime.terminal import note, waiting
from .services import check_cluster
from .study import Conclusion, conclude, run_one_study
from .tasks import name_flow_run
from .tracking.histories import alert_tags, resumed_run, send_alert, track_schedule
from .tracking.runs import TrackedRun, link_from_prefect
from .tracking.store import OpenRunLock, prepare_store
from .tracking.sweeps import TrackingResult


@flow(name="scheduled-study", persist_result=False, log_prints=False)
@withholding
def scheduled_study(jobs_file: Path, code_folders: list[Path], name: str) -> None:
    """One scheduled run, in a new process, with trial numbers of its own."""
    with _scheduled(jobs_file, code_folders) as scheduled:
        jobs, config = scheduled.jobs, scheduled.jobs[0].config
        started = start_run(name, config, max(job.config.study.trials for job in jobs))
        name_flow_run(f"{started.history.name} | scheduled run {started.number}")
        note(
            f"\nScheduled run {started.number:,}, from trial {started.first_trial}, in {started.folder.name}"
        )

        tags = {"schedule": name, "scheduled_run": str(started.number)}
        if is_sweep := "sweep" in jobs[0].tags:
            tags["sweep"] = fresh_name("sweep")
        for job in jobs:
            job.config.study = job.config.study.model_copy(update={"first_trial": started.first_trial})
            job.folder, job.tags = started.folder / job.folder, job.tags | tags
            check_job(job)
        for address in cluster_addresses(jobs):  # its workers may have changed since the schedule began
            check_cluster(address, os.environ["PREFECT_API_URL"])
        if is_sweep:
            list_jobs(started.folder, "study", (job.folder for job in jobs))

        with resumed_run(config.home, "schedule", started.identity, started.history) as run:
            link_from_prefect(run, config)
            conclusion = conclude(started.folder, list(map(run_one_study, jobs)), scheduled.notes)
            print_studies(conclusion.folder, conclusion.studies, conclusion.findings)
            verdict = count_run(started, conclusion, run)
        create_markdown_artifact("\n".join(verdict), "pooled-verdict", "The period's scheduled runs, pooled.")
        try:
            conclusion.check()
        except RunFailed as error:  # the advice after its first line is for a command that can be repeated
            raise RunFailed(
                f"{str(error).splitlines()[0]}\nIts trials are in the history all the same."
            ) from error


@flow(name="scheduled-monitor", persist_result=False, log_prints=False)
@withholding
def scheduled_monitor(jobs_file: Path, code_folders: list[Path], name: str) -> None:
    """One look at the folder, in a new process. An alarm is an event, and no failure."""
    with _scheduled(jobs_file, code_folders) as scheduled:
        config = scheduled.jobs[0].config
        name_flow_run(f"{config.data_name} | {_now(config)}")
        note(f"\nScheduled run of {name}")
        found = revealing(monitor, config)
        if found.refused or found.undelivered:
            raise RunFailed("Some files were not counted, or a result was not delivered.")


@flow(name="deployed-study", persist_result=False, log_prints=False)
@withholding
def deployed_study(overrides: list[str], multirun: bool = False, config_dir: str | None = None) -> None:
    """`run_study` for a work pool. Each job is a subflow."""
    with _printing_failure("This run failed."):
        result = run_study(overrides, multirun=multirun, config_dir=config_dir)
    get_run_logger().info("The results are in %s", result.folder)


@contextmanager
def _scheduled(jobs_file: Path, code_folders: list[Path]) -> Iterator[ScheduledJobs]:
    with helper_process(), _printing_failure("This scheduled run failed; the schedule goes on."):
        scheduled = ScheduledJobs.read(jobs_file)
        home, out = scheduled.jobs[0].config.home, scheduled.jobs[0].config.out
        with (
            naming_a_full_disk([home, out or home]),
            fresh_inputs(code_folders),
            closing(OpenRunLock(home, flow_run.id)),
        ):
            try:
                PrefectApi(os.environ["PREFECT_API_URL"]).mark_crashed(
                    prepare_store(home).close_abandoned_runs()
                )
            except InputError as error:  # the history and its alerts do not need MLflow
                note(f"Warning: {error}")
            yield scheduled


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


@dataclass(frozen=True)
class Started:
    """A scheduled run that has its trial numbers, and is not counted yet."""

    schedule: str
    config: Config
    history: Path
    identity: str  # the history's
    folder: Path
    number: int
    time: str
    first_trial: int


def start_run(schedule: str, config: Config, trials: int) -> Started:
    """The history knows which trial numbers it has had, so they are fresh in a new `home` too."""
    history = history_folder(config.home, config.out, schedule)
    with locked(history) as record:
        first = reserve_trials(config.home, trials, at_least=record.next_trial)
        record.next_trial = first + trials
        save(history, record)
    folder = (config.out or config.home / "runs") / fresh_name("study")
    return Started(
        schedule, config, history, record.identity, folder, len(record.runs) + 1, _now(config), first
    )


def count_run(started: Started, conclusion: Conclusion, run: TrackedRun) -> list[str]:
    """Returns the pooled verdict, in Markdown.

    The record is saved first. After that, no failure keeps an alert from the places that still work.
    """
    findings, history = conclusion.findings, started.history
    # A configuration's `code` says that these changed, but not which; and it leaves Fairlearn out.
    baselines = {each.job.config.algorithm.name for each in conclusion.studies if each.job.config.is_baseline}
    versions = {"Python": "{}.{}".format(*sys.version_info)}
    versions |= {name: version(name) for name in (*LIBRARIES, *baselines & {"fairlearn"})}
    with locked(history) as record:
        pooled = add_run(
            history,
            record,
            findings.series,
            versions,
            time=started.time,
            name=started.folder.name,
            first_trial=started.first_trial,
        )
        so_far = StudyResults(pooled, [], started.config.report.rank_by)
        try:
            with waiting("Adding the scheduled run to the history"):
                write_history(history, record.runs, pooled, findings.notes, started.config.report.settings)
                pages, verdict = track_schedule(run, history, record.runs, so_far)
            print_history(history, record.runs, so_far)
            TrackingResult(pages, run.error).show(started.config)
        finally:
            _tag_alerts(run, conclusion, record.runs[-1])
            _announce(started, record)
    return verdict


def _tag_alerts(run: TrackedRun, conclusion: Conclusion, scheduled: ScheduledRun) -> None:
    """On the runs of the configurations that alerted, and on their sweep's."""
    run_ids = {each.configuration.label: each.run_id for each in conclusion.studies}
    alerts = {conclusion.tracking.run_id: scheduled.alerts}
    for series in conclusion.findings.series:
        own = [each.sentence for each in scheduled.counts if each.alerts and each.label == series.shown]
        alerts |= {run_ids[job.label]: own for job in series.jobs}
    others = TrackedRun(run.store)  # tried even if the schedule's own run has failed
    for run_id, sentences in alerts.items():
        if run_id and sentences:
            others.log(tags=alert_tags(sentences), to=run_id)
    if error := run.error or others.error:
        note(f"Warning: MLflow did not get the history or its alerts: {error}")


def _announce(started: Started, record: Record) -> None:
    """Also the alerts of earlier runs, which were killed or could not reach Prefect."""
    owed = [each for each in record.runs[record.announced :] if each.alerts]
    for each in owed:
        for sentence in each.alerts:
            print(f"ALERT at scheduled run {each.number:,}: {sentence}", flush=True)
    try:
        for each in owed:
            send_alert(started.schedule, started.history, each)
            record.announced = each.number
            save(started.history, record)
    except Exception as error:  # its client has errors of many kinds
        note(
            f"Warning: Prefect did not get the alert's event, so the next scheduled run will send it: {brief(error)}"
        )


def _now(config: Config) -> str:
    return datetime.now(ZoneInfo(config.schedule.timezone)).isoformat(timespec="seconds")
