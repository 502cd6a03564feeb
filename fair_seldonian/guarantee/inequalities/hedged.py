"""The hedged bet of `hedging.py`, turned into a bound.

Winning at one level need not mean winning at a higher one, so no search can skip levels. They lie on a grid that
n alone fixes, and are refuted from the top down until one stands. That errs only if the highest level at or
below the true mean is refuted, which is a single test. A rough bound at a sliver of delta says where to start.
"""

import math
from typing import Any

import numpy as np

from ..hedging import Hedge, has_won, usual_margin
from .bernstein import EmpiricalBernstein
from .bound import Bound

_SLIVER = 1 / 100
_LEVELS = 200  # in [0, 1], times the root of n
_CELLS_AT_ONCE = 2_000_000


class Hedged(Bound):
    name = "hedged"
    needs_order = bets_on_blocks = True
    keeps_events = False

    def upper(self, values: np.ndarray, delta: float) -> float:
        refuted = EmpiricalBernstein().upper(values, delta * _SLIVER)
        hedge, steps = Hedge(len(values), delta * (1 - _SLIVER)), math.ceil(_LEVELS * math.sqrt(len(values)))
        levels = np.arange(min(math.floor(refuted * steps), steps - 1), values.mean() * steps, -1) / steps
        for some in np.array_split(levels, len(levels) * len(values) // _CELLS_AT_ONCE + 1):
            wins = has_won(hedge.play(values - some[:, None], 1 - some)) if len(some) else []
            for level, is_won in zip(some, wins, strict=True):
                if not is_won:
                    return refuted
                refuted = float(level)
        return refuted

    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        rate = events / n
        return self.upper_at_moments(rate, rate * (1 - rate), n, delta)

    def upper_at_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        return np.minimum(mean + usual_margin(np.sqrt(variance), 1 - mean, n, delta), 1)
