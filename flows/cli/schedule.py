"""`fair-seldonian schedule`."""

import textwrap
import warnings
from contextlib import suppress
from typing import NamedTuple

import yaml

from fair_seldonian.errors import DAMAGE, InputError
from fair_seldonian.migrations.configs import continues_schedule

from ..config.cache_keys import digest
from ..config.composing import Request
from ..config.jobs import Job
from ..config.scheduled_jobs import ScheduledJobs
from ..config.schema import Config
from ..config.sweeps import is_basic
from ..driver.checking import without_unfit_jobs
from ..driver.services import services
from ..driver.studying import check_clusters_reach_prefect, check_studies
from ..driver.watching import check_monitor
from ..results.history_store import HISTORY_FILE, history_folder, read_record
from ..runtime.home import check_writable, scheduled_jobs
from ..runtime.password import how_to_sign_in
from ..runtime.prefect_server import prefect_home
from ..runtime.servers import USUAL_PREFECT_PORT, choose_port
from ..runtime.terminal import note
from ..runtime.timing import describe_timing

_LONGEST_DESCRIPTION = 1000


class _Deployment(NamedTuple):
    name: str
    description: str
    results: str  # where they go
    jobs: list[Job]
    notes: list[str]


def run(request: Request) -> int:
    first = request.configs[0].with_absolute_paths()
    if any(config.schedule != first.schedule for config in request.configs):
        raise InputError("A sweep has one schedule, and every scheduled run covers all of its jobs.")
    if request.is_sweep and not (is_basic(request.hydra.sweeper) and is_basic(request.hydra.launcher)):
        raise InputError(
            "A scheduled run works through a fixed grid of jobs, so it takes no other sweeper or launcher."
        )
    when = first.schedule
    with prefect_home(first.home), warnings.catch_warnings(action="ignore"):  # that home does not exist yet
        describe_timing(when.cron, when.interval, when.timezone)
    if first.out is not None:
        check_writable(first.out, "out")
    is_monitor = first.data.path is not None and first.data.path.is_dir()
    deployment = (_monitor if is_monitor else _study)(request, first)

    with services(
        first.home, lasting_port=choose_port(first.ui.prefect_port, USUAL_PREFECT_PORT, "ui.prefect_port")
    ) as api:
        check_clusters_reach_prefect(deployment.jobs)
        from prefect.schedules import Cron, Interval

        from ..runtime.serving import serve
        from ..schedule import scheduled_monitor, scheduled_study
        from ..tracking.store import open_store

        flow, name = scheduled_monitor if is_monitor else scheduled_study, deployment.name
        jobs_file = scheduled_jobs(first.home, name)  # Prefect limits the size of a flow's parameters
        ScheduledJobs(format_version=3, jobs=deployment.jobs, notes=deployment.notes).write(jobs_file)

        def announce() -> None:
            timing = describe_timing(when.cron, when.interval, when.timezone)  # dates may have passed since
            print(f"Serving the deployment {flow.name}/{name} {timing}.")
            print(f"Prefect: {api.ui_url}")
            if api.home:
                print(how_to_sign_in(api.home))
            print(deployment.results)
            print("Press Ctrl-C to stop.")

        serve(
            flow,
            name,
            textwrap.shorten(deployment.description, _LONGEST_DESCRIPTION),
            Cron(when.cron, timezone=when.timezone) if when.cron else Interval(when.interval or 0),
            {"jobs_file": str(jobs_file), "code_folders": list(map(str, request.code_folders)), "name": name},
            announce,
        )
        api.mark_crashed(open_store(first.home).close_abandoned_runs())  # a firing that was cut short
    return 0


def _study(request: Request, first: Config) -> _Deployment:
    request, notes = without_unfit_jobs(request)
    for remark in notes:
        note(f"Note: {remark}")
    check_studies(request.jobs)
    jobs = _for_firings(request)
    name = _study_name(jobs)
    folder = first.out or first.home / "runs"
    results = f"Results: a folder for each scheduled run in {folder}\n{_describe_history(first, name)}"
    labels = "; ".join(job.label for job in jobs)
    return _Deployment(name, f"{first.data_name}, {first.constraint.title}: {labels}", results, jobs, notes)


def _study_name(jobs: list[Job]) -> str:
    """By its settings, unless a schedule in this home has those under another name."""
    asked = [job.config.model_dump(mode="json", exclude_defaults=True) for job in jobs]
    own = scheduled_jobs(jobs[0].config.home, f"study-{digest(asked)[:8]}")
    for path in [] if own.exists() else sorted(own.parent.glob("study-*.yaml")):
        with suppress(*DAMAGE, yaml.YAMLError):
            stored = [
                job.config.model_dump(mode="json", exclude_defaults=True)
                for job in ScheduledJobs.read(path).jobs
            ]
            if continues_schedule(stored, asked):
                return path.stem
    return own.stem


def _monitor(request: Request, first: Config) -> _Deployment:
    if request.is_sweep:
        raise InputError("data.path is a folder, so this schedules a monitor, which takes one configuration.")
    inbox = check_monitor(first)
    jobs = _for_firings(request)
    jobs[0].config.model = first.model and first.model.absolute()
    name = f"monitor-{digest(inbox.name, str(inbox.path), str(inbox.folder))[:8]}"
    results = f"Each new file in {inbox.path} is a batch. Report: {inbox.folder / 'report.html'}"
    return _Deployment(name, f"A monitor of the files in {inbox.path}", results, jobs, [])


def _for_firings(request: Request) -> list[Job]:
    return [
        job.model_copy(
            update={
                "config": job.config.with_absolute_paths(),
                "folder": job.folder.relative_to(request.maker.folder),
            }
        )
        for job in request.jobs
    ]


def _describe_history(config: Config, name: str) -> str:
    """Refuses a record that cannot be read."""
    folder = history_folder(config.home, config.out, name)
    counted = len(read_record(folder).runs)
    lines = [
        f"History: {folder / HISTORY_FILE}" + f", continued after scheduled run {counted:,}" * bool(counted)
    ]
    if config.out is not None and folder != config.out:
        lines.append(
            f"Note: the history has a folder of its own, to leave other files in {config.out} alone."
        )
    if config.out is not None and not counted and any(config.out.glob("study-*/trials.parquet")):
        lines.append(
            f"Note: the scheduled runs already in {config.out} are not counted. `compare` can pool them."
        )
    return "\n".join(lines)
