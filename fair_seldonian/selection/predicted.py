"""Predicted bounds: the candidate rows' means, with the widths that the safety rows are expected to give."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..guarantee.inequalities import Bound
from ..guarantee.means import Mean
from ..guarantee.tally import Tally


@dataclass(frozen=True)
class Sizes:
    """The candidate and safety rows as multiples of the rows that were counted."""

    candidate: float
    safety: float


def expected_upper(inequality: Bound, mean: Any, n: Any, delta: float, variance: Any = None) -> Any:
    """The one-sided bound that n such rows would give. With no variance they are zeros and ones."""
    if variance is None:
        return inequality.upper_from_counts(mean * n, n, delta)
    return inequality.upper_from_sums(mean, variance, n, delta)


def expected_reach(inequality: Bound, counted: Tally, mean: Mean, scale: float, delta: float) -> Any:
    """How far above its estimate this multiple of the rows would bound a mean."""
    estimate, variance = counted.estimate(mean), None if mean.is_binomial else counted.variance(mean)
    return expected_upper(inequality, estimate, counted.count(mean)[1] * scale, delta, variance) - estimate


@dataclass(eq=False)
class ExpectedTally(Tally):
    """The candidate means at the expected safety counts."""

    scale: float = 1.0

    @property
    def n_rows(self) -> int:
        return round(super().n_rows * self.scale)

    def count(self, mean: Mean) -> tuple[np.ndarray, np.ndarray]:
        total, n = super().count(mean)
        expected = np.rint(n * self.scale).astype(int)
        total = total / np.maximum(n, 1) * expected
        return np.rint(total).astype(int) if mean.is_binomial else total, expected

    def is_known(self, mean: Mean) -> np.ndarray:
        return self.count(mean)[1] > 0

    def upper(self, mean: Mean, inequality: Bound, delta: float) -> np.ndarray:
        return self.estimate(mean) + expected_reach(inequality, self, mean, 1, delta)
