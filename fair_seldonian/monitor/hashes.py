"""The hashes that a monitor stores, and how surprising a match is. They must not change with a library's version."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

_BASE = 0x9E3779B97F4A7C15  # odd, so that it can be divided by modulo 2^64
_SHORT = 6  # bytes
_LONGEST_PERIOD = 32  # rows
_SAMPLE = 5000  # rows in which a period is sought

Mark = list[Any]  # a window's rows, and its hash


class Keys:
    """A number for each row, in order, with a polynomial hash of any window of them."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self._by_width = keys, dict[int, np.ndarray]()

    @cached_property
    def _running(self) -> tuple[np.ndarray, np.ndarray]:
        bases = (_BASE, pow(_BASE, -1, 2**64))
        powers, inverses = (np.cumprod(np.full(len(self.keys), base, dtype=np.uint64)) for base in bases)
        return np.r_[np.zeros(1, np.uint64), np.cumsum(self.keys * powers)], inverses

    def _hashes(self, width: int) -> np.ndarray:
        totals, inverses = self._running
        return (totals[width:] - totals[:-width]) * inverses[: max(0, len(self.keys) - width + 1)]

    def sealed(self, width: int) -> np.ndarray:
        """Of the window that starts at each row."""
        if (hashes := self._by_width.get(width)) is None:
            hashes = seal(self._hashes(width))
        if len(self._by_width) < 16:  # many batches share a width
            self._by_width[width] = hashes
        return hashes

    def mark(self, width: int, at: int) -> Mark | None:
        """None for a window that recurs here, which is a pattern."""
        mark = [width, mark_text(self.sealed(width)[at])]
        return None if self.place_of(mark) is None else mark

    def place_of(self, mark: Mark | None) -> int | None:
        if mark is None:
            return None
        width, text = mark
        places = np.flatnonzero(self.sealed(width) == np.uint64(int(text, 16)))
        return int(places[0]) if len(places) == 1 else None


def seal(linear: np.ndarray) -> np.ndarray:
    """Left linear, the hashes of two windows that overlap would give the rows between them."""
    return shortened(mixed(linear) ^ mixed(mixed(~linear)))


def mark_text(sealed: int) -> str:
    return f"{sealed:012x}"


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
    return np.pad(numbers, ((0, 0), (0, 8 - size))).view("<u8").ravel()


def frequency_bits(keys: np.ndarray) -> np.ndarray:
    """For each row. A key that occurs once is the rarer, the fewer keys occur twice."""
    codes = pd.factorize(keys)[0]
    copies = np.bincount(codes)[codes]
    repeated = (np.count_nonzero(copies > 1) + 1) / (len(keys) + 1)
    return -np.log2(np.where(copies > 1, copies, repeated) / len(keys))


def beyond_pattern(keys: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """Where the keys are sorted or periodic, only the rows that break the pattern keep their bits."""
    some = keys[:_SAMPLE]
    periods = range(1, min(_LONGEST_PERIOD, len(some) // 3) + 1)
    breaks = {period: np.mean(some[period:] != some[:-period]) for period in periods}
    if not breaks:
        return bits
    period = min(breaks, key=breaks.__getitem__)
    if breaks[period] > np.mean(1 - 2 ** -frequency_bits(some)) / 2:
        return bits
    return bits * np.r_[np.zeros(period), keys[period:] != keys[:-period]]
