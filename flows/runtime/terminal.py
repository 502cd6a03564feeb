"""Progress on standard error, and tables of results on standard output."""

import logging
import math
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from tqdm import tqdm

# All but the tab and the newline, with the codes that reverse the direction of text.
_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

is_shared = False  # with other jobs, so that nothing may be drawn and redrawn


class _Bar(tqdm):
    _lock = threading.RLock()  # tqdm's own is a semaphore, which a stopped process would leak


def escaped(text: str) -> str:
    """A cell, a column or a file's name must not steer the terminal."""
    return _CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], text)


class _Escaping:
    def __init__(self, stream: Any) -> None:
        self.unescaped = _unescaped(stream)

    def write(self, text: str) -> int:
        self.unescaped.write(escaped(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped, name)


def _unescaped(stream: Any) -> Any:
    """For what draws with control codes of its own."""
    return getattr(stream, "unescaped", stream)


@contextmanager
def escaping_output() -> Iterator[None]:
    """Whatever the block prints is escaped."""
    out: Any = _Escaping(sys.stdout)
    err: Any = _Escaping(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        yield


def note(message: str) -> None:
    print(escaped(message), file=sys.stderr, flush=True)


def hide_lost_logs() -> None:
    """For a process of our own. Prefect would print each batch of logs that a failing server refuses."""
    logging.raiseExceptions = False


def _is_live() -> bool:
    return sys.stderr.isatty() and not is_shared


@contextmanager
def waiting(activity: str) -> Iterator[Callable[[str], None]]:
    """A spinner that leaves no trace on a terminal; one line in a log. Yields a way to show its step."""
    if _is_live():
        with Console(file=_unescaped(sys.stderr)).status(Text(escaped(activity))) as status:
            yield lambda step: status.update(Text(escaped(f"{activity}: {step}")))
    else:
        note(f"{activity}...")
        yield lambda _: None


def trial_progress(label: str, total: int, reused: int) -> tqdm:
    bar = "{bar} " if _is_live() else ""
    return _Bar(
        desc=escaped(label),
        file=_unescaped(sys.stderr),
        total=total,
        initial=reused,
        unit=" trials",
        bar_format="{desc}: " + bar + "{n:,}/{total:,} trials, {rate_noinv_fmt}, {remaining} left",
        mininterval=0.5 if _is_live() else 10,
        smoothing=0,
    )


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    cells = [[escaped(cell) for cell in row] for row in rows]
    for at, header in enumerate(headers):
        word = max((len(word) for row in cells for word in row[at].split()), default=0)  # not to be broken
        justify: Any = "left" if at < text_columns else "right"
        table.add_column(Text(escaped(header)), justify=justify, overflow="fold", min_width=min(word, 16))
    for row in cells:
        table.add_row(*map(Text, row))
    Console(file=_unescaped(sys.stdout), width=None if sys.stdout.isatty() else 200).print(table)


def figure(value: float | None, pattern: str = ".3f") -> str:
    return "-" if value is None or math.isnan(value) else format(value, pattern)


def warn_of_fonts(
    lacking: str, consequence: str = "a browser here shows them in report.html as boxes"
) -> None:
    """Of the characters that a figure could not draw."""
    if lacking:
        named = ", ".join(f"{each} (U+{ord(each):04X})" for each in lacking[:5])
        if len(lacking) > 5:
            named += " and more"
        note(
            f"Warning: no installed font has {named}, so {consequence}. "
            "Install one that has, such as Noto Sans for that script."
        )
