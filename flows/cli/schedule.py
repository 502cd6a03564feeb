"""`fair-seldonian schedule`: serves one flow as a Prefect deployment until Ctrl-C, and says when it will run."""

import asyncio
import multiprocessing
import signal
import sys
import textwrap
import threading
import warnings
from contextlib import suppress
from multiprocessing import resource_tracker
from typing import Any
from zoneinfo import ZoneInfo

import yaml
from pydantic import ValidationError

from fair_seldonian.errors import DAMAGE, InputError
from fair_seldonian.migrations.configs import continues_schedule

from ..batch_files import check_monitor
from ..checks import check_studies
from ..config.code import digest
from ..config.composition import is_basic
from ..jobs import Job, Request
from ..results.schedules import HISTORY_FILE, ScheduledJobs, history_folder, read_record
from ..runtime.home import check_writable, how_to_sign_in
from ..runtime.internals import cron_dates
from ..runtime.prefect_server import prefect_home
from ..runtime.servers import USUAL_PREFECT_PORT, choose_port
from ..runtime.terminal import note
from ..services import services

_LONGEST_DESCRIPTION = 1000
_POLL_SECONDS = 10
_DATES_SHOWN = 3


def run(request: Request) -> int:
    config, hydra = request.config.with_absolute_paths(), request.composition.whole.hydra
    when = config.schedule
    if any(job.config.schedule != when for job in request.jobs):
        raise InputError("A sweep has one schedule, and every scheduled run covers all of its jobs.")
    if request.sweep and not (is_basic(hydra.sweeper) and is_basic(hydra.launcher)):
        raise InputError(
            "A scheduled run works through a fixed grid of jobs, so it takes no other sweeper or launcher."
        )
    with prefect_home(config.home), warnings.catch_warnings(action="ignore"):  # that home does not exist yet
        describe_timing(when.cron, when.interval, when.timezone)
    if config.out is not None:
        check_writable(config.out, "out")
    for job in request.jobs:
        job.config, job.folder = job.config.with_absolute_paths(), job.folder.relative_to(request.folder)
    is_monitor = config.data.path is not None and config.data.path.is_dir()
    name, description, results = _monitor(request) if is_monitor else _study(request)

    port = choose_port(config.ui.prefect_port, USUAL_PREFECT_PORT, "ui.prefect_port")
    with services(request.jobs, lasting_port=port) as api:
        from ..schedule import scheduled_monitor, scheduled_study
        from ..tracking.store import open_store

        flow = scheduled_monitor if is_monitor else scheduled_study
        # Prefect limits the size of a flow's parameters.
        jobs_file = config.home / "schedules" / f"{name}.yaml"
        ScheduledJobs(format_version=3, jobs=request.jobs, notes=request.notes).write(jobs_file)
        code_folders = list(map(str, request.code_folders))
        parameters = {"jobs_file": str(jobs_file), "code_folders": code_folders, "name": name}
        runner = _runner(flow, name, when, description, parameters)

        timing = describe_timing(when.cron, when.interval, when.timezone)  # dates may have passed since
        print(f"Serving the deployment {flow.name}/{name} {timing}.\nPrefect: {api.ui_url}")
        if api.home:
            print(how_to_sign_in(config.home))
        print(*results, "Press Ctrl-C to stop.", sep="\n")
        with suppress(KeyboardInterrupt, asyncio.CancelledError):
            asyncio.run(_serve_until_ctrl_c(runner))
        api.mark_crashed(open_store(config.home).close_abandoned_runs())  # a scheduled run that was cut short
    return 0


def _study(request: Request) -> tuple[str, str, list[str]]:
    """The deployment's name and description, and lines on where the results go."""
    check_studies(request)
    for remark in request.notes:
        note(f"Note: {remark}")
    config, name, out = request.config, _study_name(request.jobs), request.config.out
    history = history_folder(config.home, out, name)
    counted = len(read_record(history).runs)  # which refuses a record that cannot be read
    lines = [
        f"Results: a folder for each scheduled run in {out or config.home / 'runs'}",
        f"History: {history / HISTORY_FILE}" + f", continued after scheduled run {counted:,}" * bool(counted),
    ]
    if out is not None and history != out:
        lines.append(f"Note: the history has a folder of its own, to leave other files in {out} alone.")
    if out is not None and not counted and any(out.glob("study-*/trials.parquet")):
        lines.append(f"Note: the scheduled runs already in {out} are not counted. `compare` can pool them.")
    return (
        name,
        f"{config.data_name}, {config.constraint_title}: {'; '.join(job.label for job in request.jobs)}",
        lines,
    )


def _study_name(jobs: list[Job]) -> str:
    """By its settings, unless a schedule in this home has those under another name."""

    def settings(jobs: list[Job]) -> list[dict[str, Any]]:
        return [job.config.model_dump(mode="json", exclude_defaults=True) for job in jobs]

    own = jobs[0].config.home / "schedules" / f"study-{digest(settings(jobs))[:8]}.yaml"
    for path in [] if own.exists() else sorted(own.parent.glob("study-*.yaml")):
        with suppress(*DAMAGE, yaml.YAMLError):
            if continues_schedule(settings(ScheduledJobs.read(path).jobs), settings(jobs)):
                return path.stem
    return own.stem


def _monitor(request: Request) -> tuple[str, str, list[str]]:
    if request.sweep:
        raise InputError("data.path is a folder, so this schedules a monitor, which takes one configuration.")
    batch_files = check_monitor(request.config)
    request.config.model = request.config.model and request.config.model.absolute()
    name = f"monitor-{digest(batch_files.name, str(batch_files.path), str(batch_files.folder))[:8]}"
    results = f"Each new file in {batch_files.path} is a batch. Report: {batch_files.folder / 'report.html'}"
    return name, f"A monitor of the files in {batch_files.path}", [results]


def describe_timing(cron: str | None, interval: float | None, timezone: str) -> str:
    if (cron is None) == (interval is None):
        raise InputError('Give either schedule.cron="0 2 * * *" or schedule.interval=SECONDS.')
    try:
        ZoneInfo(timezone)
    except (KeyError, ValueError, OSError) as error:
        raise InputError(f"schedule.timezone={timezone} is not a zone like Europe/Paris.") from error
    if cron is None:
        return f"every {interval:g} s"
    try:
        dates = ", ".join(f"{date:%Y-%m-%d %H:%M:%S %Z}" for date in cron_dates(cron, timezone, _DATES_SHOWN))
    except ValueError as error:
        reason = "It never fires, or soon stops"
        if isinstance(error, ValidationError):
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(
            f'schedule.cron={cron!r}: {reason}. Give the minute, hour, day, month and weekday, as in "0 2 * * *".'
        ) from error
    remark = " (Prefect reads the sixth field as the second)" if len(cron.split()) > 5 else ""
    return f'on "{cron}"{remark}, next at {dates}'


def _runner(flow: Any, name: str, when: Any, description: str, parameters: dict[str, Any]) -> Any:
    """With the flow as its one deployment. `when` is the `schedule` section of the settings."""
    from prefect.runner import Runner
    from prefect.schedules import Cron, Interval
    from prefect.types.entrypoint import EntrypointType

    # One scheduled run at a time, since each uses every core.
    runner = Runner(name=name, limit=1, query_seconds=min(_POLL_SECONDS, when.interval or _POLL_SECONDS))
    runner.add_flow(
        flow,
        name=name,
        schedule=Cron(when.cron, timezone=when.timezone) if when.cron else Interval(when.interval),
        paused=False,
        enforce_parameter_schema=False,  # pydantic checks them when the flow starts
        entrypoint_type=EntrypointType.MODULE_PATH,
        description=textwrap.shorten(description, _LONGEST_DESCRIPTION),
        parameters=parameters,
    )
    return runner


async def _serve_until_ctrl_c(runner: Any) -> None:
    """Ctrl-C would reach a scheduled run too, and print a traceback if it were still starting.

    A blocked signal stays blocked in child processes, so the run is stopped from here instead.
    """
    serving, loop, ended = asyncio.ensure_future(runner.start()), asyncio.get_running_loop(), set()

    def end_runs() -> None:
        """The runner would wait for one to finish, and may yet start one that it had already taken on."""
        for child in multiprocessing.active_children():
            if child.pid not in ended:
                child.terminate()
                ended.add(child.pid)
        loop.call_later(0.2, end_runs)

    def stop() -> None:
        serving.cancel()
        end_runs()

    if sys.platform == "win32":  # its loop takes no signal handler, but wakes for Python's own
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(stop))
    else:
        loop.add_signal_handler(signal.SIGINT, stop)
        resource_tracker.ensure_running()  # started later, it would unblock the signal
        threading.Thread(target=threading.Event().wait, daemon=True).start()  # this one still receives it
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    await serving
