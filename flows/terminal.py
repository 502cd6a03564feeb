"""Progress on standard error, and tables of results on standard output."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Table
from rich.text import Text

_SECONDS_BETWEEN_LINES = 10


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def waiting(activity: str | None, *, animate: bool = True) -> Iterator[None]:
    """A spinner that leaves no trace on a terminal; one line in a log."""
    console = Console(stderr=True)
    if activity is not None and animate and console.is_interactive:
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
            progress.add_task(activity)
            yield
    else:
        if activity is not None:
            note(f"{activity}...")
        yield


@contextmanager
def trial_progress(label: str, total: int, reused: int, *, animate: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished trials. A log gets a line now and then in place of the bar."""
    console = Console(stderr=True)
    done, start, last_line = reused, time.monotonic(), time.monotonic()

    def status() -> str:
        if done == reused:
            return f"{done:,}/{total:,} trials"
        rate = (done - reused) / max(time.monotonic() - start, 1e-9)
        left = timedelta(seconds=math.ceil((total - done) / rate))
        return f"{done:,}/{total:,} trials, {rate:,.1f} trials/s, {left} left"

    drawn = animate and console.is_interactive
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[status]}"),
    )
    bar = Progress(*columns, console=console, refresh_per_second=2, redirect_stdout=False)
    row = bar.add_task(label, total=total, completed=done, status=status())

    def advance(trials: int) -> None:
        nonlocal done, last_line
        done += trials
        bar.update(row, completed=done, status=status())
        if not drawn and (done == total or time.monotonic() - last_line > _SECONDS_BETWEEN_LINES):
            note(f"{label}: {status()}")
            last_line = time.monotonic()

    if drawn:
        with bar:
            yield advance
    else:
        note(f"{label}: {status()}")
        yield advance


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(header, justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def figure(value: float | None, pattern: str = ".3f") -> str:
    return "-" if value is None or math.isnan(value) else format(value, pattern)
