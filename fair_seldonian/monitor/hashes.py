"""The hashes that a monitor stores. They are our own, since they must not change with a library's version."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

_BASE = 0x9E3779B97F4A7C15  # odd, so that it can be divided by modulo 2^64
_SHORT = 6  # bytes

Mark = list[Any]  # a stretch's rows, and its hash


class Keys:
    """A number for each row, in order, with a polynomial hash of any stretch of them."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self._by_width, self._sorted = keys, dict[int, np.ndarray](), dict[int, np.ndarray]()

    @cached_property
    def _running(self) -> tuple[np.ndarray, np.ndarray]:
        bases = (_BASE, pow(_BASE, -1, 2**64))
        powers, inverses = (np.cumprod(np.full(len(self.keys), base, dtype=np.uint64)) for base in bases)
        return np.r_[np.zeros(1, np.uint64), np.cumsum(self.keys * powers)], inverses

    def _hashes(self, width: int) -> np.ndarray:
        totals, inverses = self._running
        return (totals[width:] - totals[:-width]) * inverses[: max(0, len(self.keys) - width + 1)]

    def sealed(self, width: int) -> np.ndarray:
        """Of the stretch that starts at each row. Left linear, two that overlap would give the rows between them."""
        if (hashes := self._by_width.get(width)) is None:
            linear = self._hashes(width)
            hashes = shortened(mixed(linear) ^ mixed(mixed(~linear)))
        if len(self._by_width) < 16:  # many batches share a width
            self._by_width[width] = hashes
        return hashes

    def has_any(self, width: int, marks: np.ndarray) -> bool:
        """Quickly, since it is asked about every earlier batch and the answer is nearly always no."""
        if (hashes := self._sorted.get(width)) is None:
            hashes = np.sort(self.sealed(width))
        if width in self._by_width:
            self._sorted[width] = hashes
        return bool((np.searchsorted(hashes, marks) < np.searchsorted(hashes, marks, "right")).any())

    def mark(self, width: int, at: int) -> Mark | None:
        """None for a stretch that recurs here, which is a pattern."""
        mark = [width, f"{self.sealed(width)[at]:012x}"]
        return None if self.place_of(mark) is None else mark

    def place_of(self, mark: Mark | None) -> int | None:
        if mark is None:
            return None
        width, text = mark
        # Those of format 2 are longer, and linear.
        hashes = self.sealed(width) if len(text) == 2 * _SHORT else self._hashes(width)
        places = np.flatnonzero(hashes == np.uint64(int(text, 16)))
        return int(places[0]) if len(places) == 1 else None


def mixed(keys: np.ndarray) -> np.ndarray:
    for _ in range(2):
        keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(_BASE)
    return keys


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def text_hashes(texts: Iterable[str], salt: str = "") -> np.ndarray:
    digests = (digest((salt + text).encode(errors="surrogatepass")) for text in texts)
    return np.array([int(each, 16) for each in digests], dtype=np.uint64)


def shortened(hashes: np.ndarray) -> np.ndarray:
    return hashes >> np.uint64(64 - 8 * _SHORT)


def packed(numbers: np.ndarray, size: int = _SHORT) -> str:
    """Of `size` bytes each."""
    return base64.b64encode(numbers.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :size].tobytes()).decode()


def unpacked(text: str, size: int = _SHORT) -> np.ndarray:
    numbers = np.frombuffer(base64.b64decode(text), np.uint8).reshape(-1, size)
    widened = np.zeros((len(numbers), 8), np.uint8)
    widened[:, :size] = numbers
    return widened.view("<u8").ravel()
