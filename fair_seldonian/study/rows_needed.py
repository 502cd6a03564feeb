"""The rows at which the useful rate reaches 80%, from the trials at a few sizes, and the search for those sizes.

The interval assumes only that the rate does not fall as n grows. Its ends are therefore sizes that were tried:
the rate can go from 0 to 95% within 15% more rows, which any curve drawn between two sizes would misread.
The estimate is interpolated in log n, after making the rates monotone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import optimize, special

from .summary import CONFIDENCE, finished

GOAL = 0.8
_FOR_ENOUGH = 0.8  # of the chance to miss: a rate can fall far below the goal, but not rise far above it

WITHIN, BELOW, ABOVE, UNKNOWN = "within the sizes", "below the sizes", "above the sizes", "unknown"

SMALLEST_SIZE = 125
FIRST_SCOUT = 2**62 + 2**32  # past every study's trials, and the same for every scheduled run
_STEPS = 16  # in a doubling. All searches share these sizes, and so their samples.
_SCOUTS = 40  # trials at a size
_GLANCE = 5  # if none of the first few is useful, the rest are spared
_OFFSETS = (1, 2, 3, 4, 6, 8, 12)


@dataclass(frozen=True)
class RowsNeeded:
    estimate: float  # NaN outside the sizes
    low: float  # more rows than this are needed; 0 if no size is shown to be too small
    high: float  # infinite if no size is shown to be enough
    within: tuple[float, float]  # where the estimate lies: itself twice, or a range outside the sizes
    position: str  # the same in words


@dataclass(frozen=True)
class UsefulCounts:
    """By rising size."""

    sizes: np.ndarray
    useful: np.ndarray
    trials: np.ndarray

    @classmethod
    def of(cls, trials: pd.DataFrame) -> "UsefulCounts":
        """A trial that raised gave no useful model, or a crash on every hard sample would win."""
        if finished(trials).empty:
            trials = trials[:0]
        counts = trials.groupby("n")["useful"].agg(["sum", "size"])
        return cls(counts.index.to_numpy(), counts["sum"].to_numpy(int), counts["size"].to_numpy(int))

    def rows_needed(self, miss: float = 1 - CONFIDENCE) -> RowsNeeded:
        """The interval misses the truth with chance at most `miss`."""
        if len(self.sizes) == 0:
            return RowsNeeded(math.nan, 0, math.inf, (0, math.inf), UNKNOWN)
        short = _shown_in_a_row(self.trials - self.useful, self.trials, 1 - GOAL, miss * (1 - _FOR_ENOUGH))
        enough = _shown_in_a_row(self.useful[::-1], self.trials[::-1], GOAL, miss * _FOR_ENOUGH)
        ends = [0.0, *self.sizes.astype(float).tolist(), math.inf]
        low, high = ends[short], ends[-1 - enough]
        if low >= high:  # the rate falls with n, or a rare miss
            low, high = 0.0, math.inf
        rates = optimize.isotonic_regression(self.useful / self.trials, weights=self.trials).x
        at = int(np.searchsorted(rates, GOAL - 1e-12))
        if at in (0, len(rates)):
            return RowsNeeded(math.nan, low, high, (ends[at], ends[at + 1]), ABOVE if at else BELOW)
        share = (GOAL - rates[at - 1]) / (rates[at] - rates[at - 1])
        estimate = float(np.clip(round(ends[at] * (ends[at + 1] / ends[at]) ** share), low, high))
        return RowsNeeded(estimate, low, high, (estimate, estimate), WITHIN)


def _shown_in_a_row(events: np.ndarray, trials: np.ndarray, rate: float, miss: float) -> int:
    """For how many leading sizes the events' chance is shown to exceed `rate`. It does not rise along them.

    The walk stops at its first failure, so it errs only if it passes the first size where that is false, and
    needs no allowance for the number of sizes. If it is false there it is false at all later ones, whose trials
    may be pooled with it: `miss` is shared out among the size alone, it and the next, and so on.
    """
    for at in range(len(events)):
        shares = 0.6 ** np.arange(len(events) - at)
        chances = special.bdtrc(np.cumsum(events[at:]) - 1, np.cumsum(trials[at:]), rate)
        if not (chances <= miss * shares / shares.sum()).any():
            return at
    return len(events)


def search_sizes(useful_rate: Callable[[int, range], float], trials: int, largest: int) -> list[int]:
    """`study.sizes=auto`: doublings up to the goal, which show the whole curve, and close sizes on both sides of it.

    The scouts only choose the sizes. They have trial numbers of their own and count in no result, since sizes picked
    for their luck would bias the rates and void the intervals.
    """
    top = max(0, math.floor(_STEPS * math.log2(largest / SMALLEST_SIZE) + 1e-9))

    def size(step: int) -> int:
        if step >= top:
            return largest
        return int(float(f"{SMALLEST_SIZE * 2 ** (step / _STEPS):.3g}"))

    @cache
    def rate(step: int) -> float:
        if useful_rate(size(step), range(FIRST_SCOUT, FIRST_SCOUT + _GLANCE)) == 0:
            return 0.0
        return useful_rate(size(step), range(FIRST_SCOUT, FIRST_SCOUT + _SCOUTS))

    doublings = [*range(0, top, _STEPS), top]
    enough = next((step for step in doublings if rate(step) >= GOAL), None)
    if enough is None:
        return [size(step) for step in doublings]
    short = max((step for step in doublings if step < enough), default=enough)
    while enough - short > 1:
        middle = (short + enough) // 2
        if rate(middle) >= GOAL:
            enough = middle
        else:
            short = middle

    # A rate this far from the goal is one that the study's trials are likely to tell from it.
    margin = 3.5 * math.sqrt(GOAL * (1 - GOAL) / trials)
    close = [
        *_outward(short, -1, top, lambda step: rate(step) <= GOAL - min(margin, 0.4)),
        *_outward(enough, +1, top, lambda step: rate(step) >= GOAL + min(margin, 0.125)),
    ]
    curve = [step for step in doublings if step <= max(close) + _STEPS]
    return sorted({size(step) for step in close + curve})


def _outward(start: int, direction: int, top: int, is_clear: Callable[[int], bool]) -> list[int]:
    """To one step past the first that is clear of the goal, since a scout's rate is rough."""
    steps = [start]
    for offset in _OFFSETS:
        was_clear = is_clear(steps[-1])
        steps.append(min(max(start + direction * offset, 0), top))
        if was_clear:
            break
    return steps
