"""Waudby-Smith and Ramdas (2024).

Against a mean m, each round multiplies the capital by 1 + bet * (m - x), with a bet fixed by
earlier values. At the true mean this is a non-negative martingale, so by Ville's inequality it
ever reaches 1 / delta with probability at most delta. Each factor rises with m, so the refuted
means form an interval, and bisection returns a point inside it.
"""

from typing import Any

import numpy as np

from .bound import Bound

_LARGEST_STAKE = 0.75  # the share of the capital that one round may lose
_BISECTIONS = 24


class Betting(Bound):
    name = "betting"
    needs_order = rounds_bounds = True
    keeps_events = False

    def upper(self, values: np.ndarray, delta: float) -> float:
        n = len(values)
        goal = np.log(1 / delta)
        rounds = np.arange(2, n + 2)
        running_mean = (0.5 + np.cumsum(values)) / rounds
        running_variance = (0.25 + np.cumsum((values - running_mean) ** 2)) / rounds
        bets = np.sqrt(2 * goal / (n * np.concatenate([[0.25], running_variance[:-1]])))
        standing, refuted = 0.0, 1.0
        for _ in range(_BISECTIONS):
            mean = (standing + refuted) / 2
            stakes = np.minimum(bets, _LARGEST_STAKE / (1 - mean))
            if np.cumsum(np.log1p(stakes * (mean - values))).max() >= goal:
                refuted = mean
            else:
                standing = mean
        return refuted

    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        """Counts have no order to bet on, so this follows the bound's typical width."""
        rate, per_row = events / n, np.log(1 / delta) / n
        return np.minimum(rate + 0.85 * np.sqrt(2 * rate * (1 - rate) * per_row) + per_row, 1)
