"""The `monitor` flow: count each new file as a batch, then say where things stand."""

import math
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text
from fair_seldonian.monitor.batches import AlreadyCounted
from fair_seldonian.monitor.state import STATE_FILE, locked, write_state
from fair_seldonian.monitor.summary import MonitorSummary

from .config.batches import Inbox, Source, source_of
from .config.schema import Config
from .driver.watching import Round, counted_as, identity_of, print_round, with_file
from .results.monitor_files import stored_state, write_views
from .runtime.terminal import note
from .runtime.withholding import revealing, withholding
from .tracking.alerting import send_alarm
from .tracking.monitor_run import track_monitor
from .tracking.store import brief

_ALARM_SENT = ".alarm-sent"
_SECONDS_UNWRITTEN = 5


@flow(name="monitor", flow_run_name="monitor {config.data_name}", persist_result=False, log_prints=False)
@withholding
def monitor(config: Config) -> Round:
    """The state is written before anything is told, and all else is made again from it."""
    inbox = Inbox(config)
    with locked(inbox.folder / STATE_FILE):
        found = Round(stored_state(inbox.folder, inbox.start))
        _count_new_files(inbox, found)
        if found.state.batches:
            write_views(inbox.folder, found.state, list(found.refused))
            _tell(inbox, found)
    print_round(inbox, found)
    for error in (*found.refused.values(), *found.undelivered):
        note(f"Error: {error}")
    return found


def _count_new_files(inbox: Inbox, found: Round) -> None:
    """Writing takes longer with every batch, so a backlog is written every few seconds. A kill loses only time."""
    written, written_at = found.state, -math.inf
    try:
        for path in inbox.files():
            if (number := counted_as(found.state, source := source_of(path))) is None:
                _count(inbox, found, path, source)
            elif path == inbox.path or path.name != found.state.batches[number - 1].name:
                found.repeated.append(f"{path.name} was already counted, as batch {number:,}.")
            if found.state is not written and time.monotonic() > written_at + _SECONDS_UNWRITTEN:
                write_state(found.state, inbox.folder / STATE_FILE)
                written, written_at = found.state, time.monotonic()
    finally:
        if found.state is not written:
            write_state(found.state, inbox.folder / STATE_FILE)


@task(name="count-batch", task_run_name="{path.name}", cache_policy=NO_CACHE, persist_result=False)
@withholding
def count_batch(path: Path, count: Callable[[], None]) -> str | None:
    """Returns why not, if its rows were counted before. Prefect would walk through a state that it was given."""
    try:
        count()
    except AlreadyCounted as repeat:
        return str(repeat)
    return None


def _count(inbox: Inbox, found: Round, path: Path, source: Source) -> None:
    """A bad file is tried again next time, and does not hold up the others."""

    def count() -> None:
        found.state = with_file(inbox, found.state, path, source)
        found.counted.append(path.name)

    try:
        if repeat := revealing(count_batch, path, count):
            found.repeated.append(f"{path.name}: {repeat}")
    except InputError as error:
        found.refused[path.name] = f"{error}\n  That file was not counted."


def _tell(inbox: Inbox, found: Round) -> None:
    identity, sent, account = (
        identity_of(inbox.folder, found.state),
        inbox.folder / _ALARM_SENT,
        MonitorSummary(found.state),
    )
    with _owing(found, "Prefect did not get the result or the alarm's event"):
        if found.state.breaches and not (sent.exists() and sent.read_text() == identity):
            send_alarm(identity, inbox.folder, found.state)
            write_text(sent, identity)
        # Indented as code, so that users' text stays text.
        create_markdown_artifact(
            textwrap.indent(account.explain(), "    "),
            "monitor",
            "Alarm" if found.state.breaches else "No alarm",
        )
    with _owing(found, "MLflow did not get the batches"):
        found.run_id = track_monitor(inbox.home, inbox.folder, identity, found.state)


@contextmanager
def _owing(found: Round, loss: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each kind of store has errors of its own
        found.undelivered.append(
            f"{loss}: {brief(error)}\n  The batches are counted, and the next run sends it."
        )
