"""Serves one flow as a Prefect deployment until Ctrl-C, and says when it will run."""

import asyncio
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import resource_tracker
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from fair_seldonian.errors import InputError

from .internals import cron_dates

_POLL_SECONDS = 10
_DATES_SHOWN = 3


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


def serve(flow: Any, name: str, when: Any, announce: Callable[[], None], **deployment: Any) -> None:
    """`when` is the `schedule` section of the settings."""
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
        **deployment,
    )
    announce()
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(_serve_until_ctrl_c(runner))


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
