"""What an inequality is: an upper bound on the mean of independent values in [0, 1].

It may be wrong with probability at most delta. A lower bound is one minus the upper bound of the
mirrored values.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np


class Bound(ABC):
    name: str
    needs_order = False  # it reads the values one by one, so counts will not do
    is_approximate = False  # it can be wrong more often than delta
    is_binomial = False  # `upper` takes only zeros and ones, and it brings the exact joint test
    keeps_events = True  # with `needs_order`: it reads 0/1 values afresh each time, and no transcript
    # A transcript has them to about one row, since all their digits would spell out the order.
    rounds_bounds = False
    bets_on_blocks = False  # under `tight`, it brings the hedged test of whole pieces
    joins_rows = False  # under `affine`, Hoeffding's width covers several row sets with no blocks
    is_supplied = False  # it is a user's, and nothing here vouches for it

    @abstractmethod
    def upper(self, values: np.ndarray, delta: float) -> float:
        """From at least one value, in an order that ignores the values."""

    @abstractmethod
    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        """From arrays of counts of 0/1 values, with n > 0. With `needs_order` it only ever predicts."""

    def upper_at_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        """For values that need not be 0 or 1. With `needs_order` it predicts, from a rate of that variance."""
        rate = 0.5 - np.sqrt(np.maximum(0.25 - variance, 0))
        return np.minimum(mean + self.upper_at_rate(rate * n, n, delta) - rate, 1)

    def upper_of_any(self, values: np.ndarray, delta: float) -> float:
        return self.upper(values, delta)

    def upper_from_sums(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        """NaN where the mean is."""
        with np.errstate(all="ignore"):
            upper = self.upper_at_moments(np.nan_to_num(mean), variance, np.maximum(n, 1e-9), delta)
        return np.where(np.isnan(mean), np.nan, upper)

    def upper_from_counts(self, events: Any, n: Any, delta: float) -> Any:
        """NaN where n is 0."""
        with np.errstate(all="ignore"):
            return np.where(n > 0, self.upper_at_rate(events, n, delta), np.nan)


class MomentBound(Bound):
    """One that reads only the mean, the sample variance (divided by n - 1) and n."""

    @abstractmethod
    def upper_from_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any: ...

    def upper(self, values: np.ndarray, delta: float) -> float:
        variance = values.var(ddof=1) if np.ptp(values) > 0 else 0.0
        with np.errstate(all="ignore"):
            upper = self.upper_from_moments(values.mean(), variance, np.int64(len(values)), delta)
        return float(np.minimum(upper, 1.0))

    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        mean = events / np.maximum(n, 1)
        variance = mean * (1 - mean) * n / np.maximum(n - 1, 1)
        return np.minimum(self.upper_from_moments(mean, variance, n, delta), 1.0)

    def upper_at_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        return np.minimum(self.upper_from_moments(mean, variance, n, delta), 1.0)
