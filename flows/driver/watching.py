"""The steps of a `monitor` command or firing that need no server."""

import io
from contextlib import nullcontext, redirect_stderr, suppress
from dataclasses import dataclass, field
from pathlib import Path

from fair_seldonian.errors import InputError
from fair_seldonian.monitor.account import Account
from fair_seldonian.monitor.counting import AlreadyCounted, with_batch
from fair_seldonian.monitor.state import STATE_FILE, State, locked
from fair_seldonian.tables.table import naming

from ..config.batches import Feed, file_digest
from ..config.cache_keys import digest
from ..config.schema import Config
from ..results.monitor_files import stored_state
from ..runtime.home import check_home


@dataclass
class Round:
    """What one look at the files came to."""

    state: State
    counted: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # why, by file
    undelivered: list[str] = field(default_factory=list)
    run_id: str | None = None


def check_monitor(config: Config) -> Feed:
    """Refuses what it can before any server starts, and writes nothing. The flow gives the notes."""
    check_home(config.home)
    with redirect_stderr(io.StringIO()):
        feed = Feed(config)
        with locked(feed.folder / STATE_FILE) if feed.folder.is_dir() else nullcontext():
            state = stored_state(feed.folder, feed.start)
        if not feed.path.is_dir() and not counted_as(state, source := file_digest(feed.path)):
            with suppress(AlreadyCounted):
                with_file(feed, state, feed.path, source)
    return feed


def counted_as(state: State, source: str | None) -> int | None:
    """The number of the batch whose file had this digest."""
    return next(
        (at for at, batch in enumerate(state.batches, start=1) if source and batch.source == source), None
    )


def with_file(feed: Feed, state: State, path: Path, source: str | None) -> State:
    arrival = feed.read(path, state, source)
    try:
        return with_batch(state, arrival)
    except AlreadyCounted:
        raise
    except InputError:
        with naming(path):
            raise


def identity_of(folder: Path, state: State) -> str:
    """It tells this monitor from one that is started later in the same folder."""
    return digest(str(folder.resolve()), state.batches[0].marks["counts"], state.batches[0].time)[:16]


def print_round(feed: Feed, found: Round) -> None:
    print(f"{Account(found.state).explain()}\n")
    first = len(found.state.batches) - len(found.counted) + 1
    if names := found.counted:
        listed = (
            ", ".join(names) if len(names) <= 3 else f"{len(names):,} files, from {names[0]} to {names[-1]}"
        )
        print(f"Counted:        {listed}" + ", which started a new monitor" * (first == 1))
    for number, batch in enumerate(found.state.batches[first - 1 : -1], start=first):
        for remark in batch.notes:
            print(f"Note on batch {number:,}: {remark}")
    for remark in found.repeated:
        print(f"Skipped:        {remark}")
    if not (found.counted or found.repeated):
        print("Counted:        no new file")
    if found.state.batches:
        print(f"Monitor:        {feed.folder / STATE_FILE}")
        print(f"Report:         {feed.folder / 'report.html'}")
    if found.run_id:
        print(f"MLflow run:     {found.run_id}")
