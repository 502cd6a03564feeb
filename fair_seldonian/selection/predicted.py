"""Predicted bounds: the candidate rows' rates, with the widths that the safety rows are expected to give."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..guarantee.inequalities import Bound
from ..guarantee.measures import Rate
from ..guarantee.tally import Tally


@dataclass(frozen=True)
class Sizes:
    """The candidate and safety rows as multiples of the rows that were counted."""

    candidate: float
    safety: float


def expected_upper(inequality: Bound, rate: Any, n: Any, delta: float) -> Any:
    """The one-sided bound that n rows at this rate would give."""
    return inequality.upper_from_counts(rate * n, n, delta)


class ExpectedTally(Tally):
    """The candidate rates at the expected safety counts."""

    def __init__(self, candidate: Tally, scale: float) -> None:
        super().__init__(candidate.strata, candidate.counts)
        self.scale = scale

    @property
    def n_rows(self) -> int:
        return round(super().n_rows * self.scale)

    def count(self, rate: Rate) -> tuple[np.ndarray, np.ndarray]:
        events, n = super().count(rate)
        expected = np.rint(n * self.scale)
        return np.rint(events / np.maximum(n, 1) * expected).astype(int), expected.astype(int)

    def upper(self, rate: Rate, inequality: Bound, delta: float) -> np.ndarray:
        return expected_upper(inequality, self.estimate(rate), self.count(rate)[1], delta)
