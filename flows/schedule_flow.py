"""A study as a Prefect deployment. Each firing is a new process with trial numbers of its own."""

import asyncio
import json
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import resource_tracker
from pathlib import Path

from filelock import FileLock
from prefect import flow
from prefect.runner import Runner
from prefect.schedules import Cron, Interval
from prefect.types.entrypoint import EntrypointType

from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text

from .cache_keys import digest
from .config import Config, fresh_name
from .failures import RunFailed
from .jobs import make_jobs
from .parent_watch import exit_with
from .studying import check_studies, run_studies
from .terminal import note
from .tracking_store import prepare_store

_FORMAT_VERSION = 1
# Beyond any study run by hand from trial 0, so that even the first firing adds evidence.
FIRST_SCHEDULED_TRIAL = 10_000_000
_POLL_SECONDS = 10


def serve_study(
    configs: list[Config], labels: list[str], is_sweep: bool, announce: Callable[[str], None]
) -> None:
    timing = configs[0].schedule
    values = [config.model_dump(mode="json") for config in configs]
    name = f"study-{digest(values)[:8]}"
    # One firing at a time, since each uses every core.
    runner = Runner(name=name, limit=1, query_seconds=min(_POLL_SECONDS, timing.interval or _POLL_SECONDS))
    runner.add_flow(
        scheduled_study,
        name=name,
        description=f"{configs[0].data_name}, {configs[0].constraint.title}: {'; '.join(labels)}",
        schedule=Cron(timing.cron, timezone=timing.timezone)
        if timing.cron
        else Interval(timing.interval or 0),
        paused=False,
        parameters={"configs": values, "labels": labels, "is_sweep": is_sweep, "name": name},
        enforce_parameter_schema=False,  # pydantic checks them when the flow starts
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    announce(f"{scheduled_study.name}/{name}")
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(_serve_until_ctrl_c(runner))


async def _serve_until_ctrl_c(runner: Runner) -> None:
    """Ctrl-C would reach a firing too, and print a traceback if it were still starting.

    A blocked signal stays blocked in child processes, so the firing is stopped from here instead.
    """
    serving = asyncio.ensure_future(runner.start())

    def stop() -> None:
        serving.cancel()
        for firing in multiprocessing.active_children():  # the runner would wait for it to finish
            firing.terminate()

    if sys.platform != "win32":
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop)
        resource_tracker.ensure_running()  # started later, it would unblock the signal
        threading.Thread(target=threading.Event().wait, daemon=True).start()  # this one still receives it
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    await serving


@flow(name="scheduled-study", persist_result=False)
def scheduled_study(configs: list[Config], labels: list[str], is_sweep: bool, name: str) -> None:
    exit_with(os.getppid())
    warnings.simplefilter("ignore")
    home, out = configs[0].home, configs[0].out
    try:
        first = reserve_trials(home, max(config.study.trials for config in configs))
        for config in configs:
            config.study = config.study.model_copy(update={"first_trial": first})
        folder = (out or home / "runs") / fresh_name("study")
        jobs = make_jobs(configs, labels, folder, is_sweep=is_sweep)
        for job in jobs:
            job.tags = job.tags | {"schedule": name}
        note(f"\nFiring {folder.name}, from trial {first}")
        check_studies(jobs)
        prepare_store(home).close_abandoned_runs()
        run_studies(jobs, folder, lambda each, run_job: [run_job(job) for job in each])
    except (InputError, RunFailed, OSError) as error:
        note(f"Error: {error}\nThis firing failed; the schedule goes on.")
        raise


def reserve_trials(home: Path, count: int) -> int:
    """The first of `count` trial numbers that no firing in this home has had. They decide the seeds."""
    path = home / "scheduled-trials.json"
    with FileLock(path.with_suffix(".lock")):
        first = FIRST_SCHEDULED_TRIAL
        if path.exists():
            try:
                stored = json.loads(path.read_text(encoding="utf-8"))
                first = int(stored["next_trial"]) if stored["format_version"] == _FORMAT_VERSION else -1
            except (ValueError, KeyError, TypeError):
                first = -1
            if first < 0:
                raise InputError(
                    f"{path} is damaged or from a newer release, so fresh seeds cannot be chosen."
                )
        write_text(path, json.dumps({"format_version": _FORMAT_VERSION, "next_trial": first + count}))
    return first
