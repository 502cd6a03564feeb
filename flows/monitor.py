"""The `monitor` flow: count each new file as a batch, then say where things stand."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text
from fair_seldonian.monitor.account import Account
from fair_seldonian.monitor.counting import AlreadyCounted
from fair_seldonian.monitor.state import STATE_FILE, locked, read_state, write_state

from .config.batches import Feed, Source, source_of
from .config.schema import Config
from .driver.watching import Round, counted_as, identity_of, print_round, with_file
from .results.monitor_files import stored_state, write_views
from .runtime.terminal import note
from .runtime.withholding import revealing, withholding
from .tracking.alerting import send_alarm
from .tracking.monitor_run import track_monitor
from .tracking.store import brief

_ALARM_SENT = ".alarm-sent"


@flow(name="monitor", flow_run_name="monitor {config.data_name}", persist_result=False, log_prints=False)
@withholding
def monitor(config: Config) -> Round:
    """The state is written after each batch and before anything is told, and all else is made again from it."""
    feed = Feed(config)
    with locked(feed.folder / STATE_FILE):
        found = Round(stored_state(feed.folder, feed.start))
        for path in feed.files():
            if (number := counted_as(found.state, source := source_of(path))) is None:
                _count(feed, found, path, source)
            elif path == feed.path or path.name != found.state.batches[number - 1].name:
                found.repeated.append(f"{path.name} was already counted, as batch {number:,}.")
        if found.state.batches:
            write_views(feed.folder, found.state, list(found.refused))
            _tell(feed, found)
    print_round(feed, found)
    for error in (*found.refused.values(), *found.undelivered):
        note(f"Error: {error}")
    return found


@task(name="count-batch", task_run_name="{path.name}", cache_policy=NO_CACHE, persist_result=False)
@withholding
def count_batch(feed: Feed, path: Path, source: Source) -> str | None:
    """Returns why not, if its rows were counted before."""
    file = feed.folder / STATE_FILE
    try:
        write_state(with_file(feed, read_state(file) if file.exists() else feed.start, path, source), file)
    except AlreadyCounted as repeat:
        return str(repeat)
    return None


def _count(feed: Feed, found: Round, path: Path, source: Source) -> None:
    """A bad file is tried again next time, and does not hold up the others."""
    try:
        if repeat := revealing(count_batch, feed, path, source):
            found.repeated.append(f"{path.name}: {repeat}")
        else:
            found.state = read_state(feed.folder / STATE_FILE)
            found.counted.append(path.name)
    except InputError as error:
        found.refused[path.name] = f"{error}\n  That file was not counted."


def _tell(feed: Feed, found: Round) -> None:
    identity, sent, account = (
        identity_of(feed.folder, found.state),
        feed.folder / _ALARM_SENT,
        Account(found.state),
    )
    with _owing(found, "Prefect did not get the result or the alarm's event"):
        if found.state.breaches and not (sent.exists() and sent.read_text() == identity):
            send_alarm(identity, feed.folder, found.state)
            write_text(sent, identity)
        # Indented as code, so that users' text stays text.
        create_markdown_artifact(
            textwrap.indent(account.explain(), "    "),
            "monitor",
            "Alarm" if found.state.breaches else "No alarm",
        )
    with _owing(found, "MLflow did not get the batches"):
        found.run_id = track_monitor(feed.home, feed.folder, identity, found.state)


@contextmanager
def _owing(found: Round, loss: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each kind of store has errors of its own
        found.undelivered.append(
            f"{loss}: {brief(error)}\n  The batches are counted, and the next run sends it."
        )
