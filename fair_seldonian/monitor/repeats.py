"""Recognises rows that a monitor has counted: a batch again, or a log that has grown or slid since."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.logs import Log
from ..spelling import spelling_key

_WINDOW = 128  # rows at each end of a batch, by which it is found inside another
_DISTINCTIVE = (
    16  # changes along a sequence, or different rows in a batch, from which it does not recur by chance
)
_BASE = 0x9E3779B97F4A7C15  # odd, so that it can be divided by modulo 2^64

Marks = dict[str, Any]


@dataclass(frozen=True)
class RowKeys:
    """A number for each row, from its groups, output and label; and one from all else that came with it."""

    core: np.ndarray
    others: np.ndarray | None = None
    places: np.ndarray | None = None  # its index, which a shuffle keeps

    @staticmethod
    def core_of(log: Log, *, with_labels: bool) -> np.ndarray:
        names = (repr(list(map(spelling_key, values))).encode() for values in log.dataset.strata.values)
        keys = np.array([int(_digest(name), 16) for name in names], dtype=np.uint64)[log.dataset.stratum]
        # In single precision, since files of two formats may differ in the last digits.
        for values in (log.outputs, *[log.dataset.labels] * with_labels):
            keys = _mixed(keys ^ (values.astype(np.float32) + np.float32(0)).view(np.uint32))
        return keys

    def marks(self) -> Marks:
        """Digests of the whole, and of each end. A short or sorted batch may recur by chance, unless more tells it apart."""
        is_distinctive = _is_distinctive(self.core)
        richer = [self.others, self.places if is_distinctive else None]
        wholes = [self.core, *(_mixed(self.core ^ each) for each in richer if each is not None)]
        in_order = self.core if is_distinctive else wholes[-1]
        in_any_order = [np.sort(each) for each in wholes if len(np.unique(each)) >= _DISTINCTIVE]
        width = min(_WINDOW, len(self.core))
        windows = self._windows(width)
        return {
            "whole": [_digest(each.tobytes()) for each in (in_order, *in_any_order)],
            "counts": _digest(np.sort(self.core).tobytes()),
            "rows": len(self.core),
            # One that recurs within its own batch is a pattern, and tells nothing.
            "ends": [
                f"{windows[at]:016x}"
                if _is_distinctive(rows) and (windows == windows[at]).sum() == 1
                else None
                for at, rows in ((0, self.core[:width]), (-1, self.core[-width:]))
            ],
        }

    def counted_in(self, own: Marks, earlier: Sequence[Marks]) -> np.ndarray:
        """For each row, the number of a batch that held it, or 0."""
        found = np.zeros(len(self.core), dtype=int)
        by_width: dict[int, np.ndarray] = {}
        for number, marks in reversed(list(enumerate(earlier, start=1))):
            if set(marks["whole"]) & set(own["whole"]):
                found[:] = number
            elif any(marks["ends"]) and (width := min(_WINDOW, marks["rows"])) <= len(self.core):
                if width not in by_width:
                    by_width[width] = self._windows(width)
                head, tail = (_place(by_width[width], each) for each in marks["ends"])
                if head is not None or tail is not None:
                    stop = (head or 0) + marks["rows"] if tail is None else tail + width
                    found[max(0, stop - marks["rows"]) if head is None else head : stop] = number
        return found

    @cached_property
    def _running(self) -> tuple[np.ndarray, np.ndarray]:
        powers, inverses = (
            np.cumprod(np.full(len(self.core), base, dtype=np.uint64))
            for base in (_BASE, pow(_BASE, -1, 2**64))
        )
        return np.r_[np.zeros(1, np.uint64), np.cumsum(self.core * powers)], inverses

    def _windows(self, width: int) -> np.ndarray:
        """A polynomial hash of each stretch of this many rows."""
        totals, inverses = self._running
        return (totals[width:] - totals[:-width]) * inverses[: len(self.core) - width + 1]


def _place(windows: np.ndarray, end: str | None) -> int | None:
    if end is None or not (is_there := windows == np.uint64(int(end, 16))).any():
        return None
    return int(np.argmax(is_there))


def _is_distinctive(keys: np.ndarray) -> bool:
    return bool(np.count_nonzero(keys[1:] != keys[:-1]) >= _DISTINCTIVE)


def _mixed(keys: np.ndarray) -> np.ndarray:
    """Our own, since stored marks must not change with a library's version."""
    for _ in range(2):
        keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(_BASE)
    return keys


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
