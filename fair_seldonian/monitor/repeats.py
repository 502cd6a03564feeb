"""Recognises rows that a monitor has counted: a batch again, or a log that has grown or slid since.

A batch leaves a few marks, each a hash of a stretch of rows that is too varied to recur by chance or to be worked out.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.logs import Log
from ..errors import InputError
from ..guarantee.tally import FEWEST_VALUES
from ..spelling import spelling_key

_SHORTEST_END = 64  # rows
_CHANGES = 24  # of the output along a stretch, from which it does not recur by chance. Groups may follow a fixed plan.
_DIFFERENT_ROWS = 16  # from which a batch's rows, in any order, do not
_BASE = 0x9E3779B97F4A7C15  # odd, so that it can be divided by modulo 2^64

Marks = dict[str, Any]
Mark = list[Any]  # a stretch's rows, and its hash


class _Keys:
    """A number for each row, in order, with a polynomial hash of any stretch of them."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self._by_width = keys, dict[int, np.ndarray]()

    @cached_property
    def _running(self) -> tuple[np.ndarray, np.ndarray]:
        bases = (_BASE, pow(_BASE, -1, 2**64))
        powers, inverses = (np.cumprod(np.full(len(self.keys), base, dtype=np.uint64)) for base in bases)
        return np.r_[np.zeros(1, np.uint64), np.cumsum(self.keys * powers)], inverses

    def _hashes(self, width: int) -> np.ndarray:
        totals, inverses = self._running
        hashes = self._by_width.get(width)
        if hashes is None:
            hashes = (totals[width:] - totals[:-width]) * inverses[: len(self.keys) - width + 1]
        if width <= 4 * _SHORTEST_END:  # many batches share these
            self._by_width[width] = hashes
        return hashes

    def mark(self, width: int, at: int) -> Mark | None:
        """None for a stretch that recurs here, which is a pattern."""
        mark = [width, f"{self._hashes(width)[at]:016x}"]
        return None if self.place_of(mark) is None else mark

    def place_of(self, mark: Mark | None) -> int | None:
        if mark is None or mark[0] > len(self.keys):
            return None
        places = np.flatnonzero(self._hashes(mark[0]) == np.uint64(int(mark[1], 16)))
        return int(places[0]) if len(places) == 1 else None


@dataclass(frozen=True)
class RowKeys:
    """`others` hash whatever else came with each row, and `places` its index, which a shuffle keeps."""

    log: Log
    with_labels: bool
    others: np.ndarray | None = None
    places: np.ndarray | None = None

    @cached_property
    def _core(self) -> _Keys:
        """From a row's groups, output and label, in single precision: two formats may differ in the last digits."""
        dataset = self.log.dataset
        names = (repr(list(map(spelling_key, values))).encode() for values in dataset.strata.values)
        keys = np.array([int(_digest(name), 16) for name in names], dtype=np.uint64)[dataset.stratum]
        for values in (self.log.outputs, *[dataset.labels] * self.with_labels):
            keys = _mixed(keys ^ (values.astype(np.float32) + np.float32(0)).view(np.uint32))
        return _Keys(keys)

    @cached_property
    def _rich(self) -> _Keys:
        return self._core if self.others is None else _Keys(_mixed(self._core.keys ^ self.others))

    @cached_property
    def marks(self) -> Marks:
        core, rich, outputs = self._core, self._rich, self.log.outputs
        if len(outputs) < FEWEST_VALUES:  # their values could be found by trying
            return {"rows": len(outputs), "whole": [], "counts": None, "all": None, "ends": [None, None]}
        changes = np.flatnonzero(outputs[1:] != outputs[:-1])
        is_varied = len(changes) >= _CHANGES
        indexed = [_mixed(core.keys ^ self.places)] if self.places is not None and is_varied else []
        unordered = [
            each for each in (core.keys, rich.keys, *indexed) if len(np.unique(each)) >= _DIFFERENT_ROWS
        ]
        wholes = [(core if is_varied else rich).keys, *map(np.sort, unordered)]
        ends: list[Mark | None] = [None, None]
        if is_varied:
            reaches = (changes[_CHANGES - 1] + 2, len(outputs) - changes[-_CHANGES])
            widths = (
                min(len(outputs), max(_SHORTEST_END, 1 << int(each - 1).bit_length())) for each in reaches
            )
            ends = [core.mark(width, at) for width, at in zip(widths, (0, -1), strict=True)]
        return {
            "rows": len(outputs),
            "whole": list(dict.fromkeys(_digest(each.tobytes()) for each in wholes)),
            "counts": _digest(np.sort(core.keys).tobytes()),
            # Where the outputs are sorted or rare, only the whole, with its other columns, tells it.
            "all": None
            if all(ends) or len(np.unique(rich.keys)) < _DIFFERENT_ROWS
            else rich.mark(len(outputs), 0),
            "ends": ends,
        }

    def counted_in(self, earlier: Sequence[Marks]) -> np.ndarray:
        """For each row, the number of the first batch that held it, or 0."""
        found = np.zeros(len(self.log.outputs), dtype=int)
        for number, marks in reversed(list(enumerate(earlier, start=1))):
            found[self._stretch_of(marks, number)] = number
        return found

    def _stretch_of(self, marks: Marks, number: int) -> slice:
        if set(marks["whole"]) & set(self.marks["whole"]):
            return slice(None)
        rows, (head, tail) = marks["rows"], map(self._core.place_of, marks["ends"])
        if head is None and tail is None:
            head = self._rich.place_of(marks["all"])
        if tail is None:
            return slice(0) if head is None else slice(head, head + rows)
        stop = tail + marks["ends"][1][0]
        if head is not None and not 0 < stop - head <= rows:
            raise InputError(
                f"These rows hold those of batch {number:,} mixed with others, so the new ones cannot be told apart. "
                "Give only the rows that are new."
            )
        return slice(max(0, stop - rows) if head is None else head, stop)


def _mixed(keys: np.ndarray) -> np.ndarray:
    """Our own, since stored marks must not change with a library's version."""
    for _ in range(2):
        keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(_BASE)
    return keys


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
