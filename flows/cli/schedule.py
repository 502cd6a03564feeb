"""`fair-seldonian schedule`."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from fair_seldonian.errors import InputError

from ..config.cache_keys import digest
from ..config.composing import Request
from ..config.schema import ScheduleConfig
from ..config.sweeps import is_basic
from ..driver.services import services
from ..driver.studying import check_clusters_reach_prefect, check_studies
from ..runtime.home import check_writable
from ..runtime.servers import USUAL_PREFECT_PORT, choose_port


def run(request: Request) -> int:
    first = request.configs[0].with_absolute_paths()
    if any(config.schedule != first.schedule for config in request.configs):
        raise InputError("A sweep has one schedule, and every firing runs all of its jobs.")
    if request.is_sweep and not (is_basic(request.hydra.sweeper) and is_basic(request.hydra.launcher)):
        raise InputError(
            "A firing runs a fixed grid of jobs in turn, so it takes no other sweeper or launcher."
        )
    timing = _describe(first.schedule)
    if first.out is not None:
        check_writable(first.out, "out")
    check_studies(request.jobs)

    with services(
        first.home, lasting_port=choose_port(first.ui.prefect_port, USUAL_PREFECT_PORT, "ui.prefect_port")
    ) as api:
        check_clusters_reach_prefect(request.jobs)
        from prefect.schedules import Cron, Interval

        from ..runtime.serving import serve
        from ..schedule import scheduled_study
        from ..tracking.store import open_store

        jobs = [
            job.model_copy(
                update={
                    "config": job.config.with_absolute_paths(),
                    "folder": job.folder.relative_to(request.maker.folder),
                }
            ).model_dump(mode="json", exclude_defaults=True)
            for job in request.jobs
        ]
        name, when = f"study-{digest([job['config'] for job in jobs])[:8]}", first.schedule

        def announce() -> None:
            print(f"Serving the deployment {scheduled_study.name}/{name} {timing}.")
            print(f"Prefect: {api.ui_url}")
            print(f"Results: a folder for each firing in {first.out or first.home / 'runs'}")
            print("Press Ctrl-C to stop.")

        serve(
            scheduled_study,
            name,
            f"{first.data_name}, {first.constraint.title}: {'; '.join(job.label for job in request.jobs)}",
            Cron(when.cron, timezone=when.timezone) if when.cron else Interval(when.interval or 0),
            {"jobs": jobs, "code_folders": list(map(str, request.code_folders)), "name": name},
            announce,
        )
        api.mark_crashed(open_store(first.home).close_abandoned_runs())  # a firing that was cut short
    return 0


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
