"""The steps of a `monitor` command or firing that need no server."""

import io
from contextlib import nullcontext, redirect_stderr, suppress
from dataclasses import dataclass, field
from pathlib import Path

from fair_seldonian.errors import InputError
from fair_seldonian.migrations.monitors import first_counts
from fair_seldonian.monitor.batches import AlreadyCounted, with_batch
from fair_seldonian.monitor.state import STATE_FILE, State, locked
from fair_seldonian.monitor.summary import MonitorSummary
from fair_seldonian.tables import naming

from ..config.batches import Inbox, Source, source_of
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


def check_monitor(config: Config) -> Inbox:
    """Refuses what it can before any server starts, and writes nothing. The flow gives the notes."""
    check_home(config.home)
    with redirect_stderr(io.StringIO()):
        inbox = Inbox(config)
        with locked(inbox.folder / STATE_FILE) if inbox.folder.is_dir() else nullcontext():
            state = stored_state(inbox.folder, inbox.start)
        if not inbox.path.is_dir() and not counted_as(state, source := source_of(inbox.path)):
            with suppress(AlreadyCounted):
                with_file(inbox, state, inbox.path, source)
    return inbox


def counted_as(state: State, source: Source) -> int | None:
    """The number of the batch that this file surely was. Any other file is read, and its rows decide."""
    for number, batch in enumerate(state.batches, start=1):
        has_its_bytes = source.digest is not None and batch.source == source.digest
        if batch.name != source.name:
            # Two quiet days can have the same bytes, but not with outputs so varied that both ends are marked.
            if has_its_bytes and all(batch.marks["ends"]):
                return number
        elif has_its_bytes or (batch.source is None and source.stamp and batch.stamp == source.stamp):
            return number
    return None


def with_file(inbox: Inbox, state: State, path: Path, source: Source) -> State:
    arrival = inbox.read(path, state, source)
    try:
        return with_batch(state, arrival)
    except AlreadyCounted:
        raise
    except InputError:
        with naming(path):
            raise


def identity_of(folder: Path, state: State) -> str:
    """It tells this monitor from one that is started later in the same folder."""
    first = state.batches[0]
    return digest(str(folder.resolve()), first_counts(first.marks), first.time)[:16]


def print_round(inbox: Inbox, found: Round) -> None:
    print(f"{MonitorSummary(found.state).explain()}\n")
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
        print(f"Monitor:        {inbox.folder / STATE_FILE}")
        print(f"Report:         {inbox.folder / 'report.html'}")
    if found.run_id:
        print(f"MLflow run:     {found.run_id}")
