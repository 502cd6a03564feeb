"""`fair-seldonian schedule`."""

import textwrap
import warnings
from contextlib import suppress
from typing import Any

import yaml

from fair_seldonian.errors import DAMAGE, InputError
from fair_seldonian.migrations.configs import continues_schedule

from ..batch_files import check_monitor
from ..checks import check_studies
from ..config.code import digest
from ..config.composition import is_basic
from ..jobs import Job, Request
from ..results.schedules import HISTORY_FILE, ScheduledJobs, history_folder, read_record
from ..runtime.deployment import describe_timing, serve
from ..runtime.home import check_writable, how_to_sign_in
from ..runtime.prefect_server import prefect_home
from ..runtime.servers import USUAL_PREFECT_PORT, choose_port
from ..runtime.terminal import note
from ..services import services

_LONGEST_DESCRIPTION = 1000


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

        def announce() -> None:
            timing = describe_timing(when.cron, when.interval, when.timezone)  # dates may have passed since
            print(f"Serving the deployment {flow.name}/{name} {timing}.\nPrefect: {api.ui_url}")
            print(
                *[how_to_sign_in(config.home)] * bool(api.home), *results, "Press Ctrl-C to stop.", sep="\n"
            )

        parameters = {
            "jobs_file": str(jobs_file),
            "code_folders": list(map(str, request.code_folders)),
            "name": name,
        }
        serve(
            flow,
            name,
            when,
            announce,
            description=textwrap.shorten(description, _LONGEST_DESCRIPTION),
            parameters=parameters,
        )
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
        f"{config.data_name}, {config.constraint.title}: {'; '.join(job.label for job in request.jobs)}",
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
