"""`fair-seldonian schedule`."""

import os
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from fair_seldonian.errors import InputError

from ..composing import Request
from ..config import Config, ScheduleConfig
from ..home import check_writable
from ..jobs import make_jobs
from ..launching import services
from ..prefect_server import USUAL_PORT
from ..servers import choose_port
from ..studying import check_clusters_reach_prefect, check_studies


def run(request: Request) -> int:
    configs = [_with_absolute_paths(config) for config in request.configs]
    first = configs[0]
    if any(config.schedule != first.schedule for config in configs):
        raise InputError("A sweep has one schedule, and every firing runs all of its jobs.")
    timing = _describe(first.schedule)
    if first.out is not None:
        check_writable(first.out, "out")
    jobs = make_jobs(configs, request.labels, first.run_folder("study"), is_sweep=request.is_sweep)
    check_studies(jobs)

    port = choose_port(first.ui.prefect_port, USUAL_PORT, "ui.prefect_port")
    with services(first.home, lasting_port=port) as api:
        check_clusters_reach_prefect(jobs)
        from ..schedule_flow import serve_study
        from ..tracking_store import open_store

        def announce(deployment: str) -> None:
            print(f"Serving the deployment {deployment} {timing}.")
            print(f"Prefect: {api.ui_url}")
            print(f"Results: a folder for each firing in {first.out or first.home / 'runs'}")
            print("Press Ctrl-C to stop.")

        serve_study(configs, request.labels, request.is_sweep, announce)
        api.mark_crashed(open_store(first.home).close_abandoned_runs())  # a firing that was cut short
    return 0


def _with_absolute_paths(config: Config) -> Config:
    """A deployment's parameters should mean the same wherever they are read."""

    def absolute(path: Path | None) -> Path | None:
        return None if path is None else Path(os.path.abspath(path.expanduser()))

    data = config.data.model_copy(update={"path": absolute(config.data.path)})
    return config.model_copy(update={"data": data, "out": absolute(config.out)})


def _describe(schedule: ScheduleConfig) -> str:
    if (schedule.cron is None) == (schedule.interval is None):
        raise InputError('Give either schedule.cron="0 2 * * *" or schedule.interval=SECONDS.')
    try:
        zone = ZoneInfo(schedule.timezone)
    except (KeyError, ValueError, OSError) as error:
        raise InputError(f"schedule.timezone={schedule.timezone} is not a zone like Europe/Paris.") from error
    if schedule.cron is None:
        return f"every {schedule.interval:g} s"
    try:
        upcoming = next(CronSim(schedule.cron, datetime.now(UTC).astimezone(zone)))
    except (CronSimError, StopIteration) as error:
        raise InputError(
            f"schedule.cron={schedule.cron!r}: {str(error) or 'It never fires'}. "
            'Give the minute, hour, day, month and weekday, as in "0 2 * * *".'
        ) from error
    return f'on "{schedule.cron}", next at {upcoming:%Y-%m-%d %H:%M %Z}'
