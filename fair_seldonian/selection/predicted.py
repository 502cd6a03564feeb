"""Predicted bounds: the candidate rows' rates, with the widths that the safety rows are expected to give."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..guarantee.budgets import PUBLISHED_VARIANTS, TIGHT, tree_upper_bound
from ..guarantee.expression import Measure
from ..guarantee.inequalities import Inequality, upper_from_counts
from ..guarantee.intervals import Interval
from ..guarantee.measures import Rate
from ..guarantee.reported_bound import least_passing_level
from ..guarantee.safety import Claim, Plan
from ..guarantee.tally import Tally


@dataclass(frozen=True)
class Sizes:
    """The candidate and safety rows as multiples of the rows that were counted."""

    candidate: float
    safety: float


def expected_upper(inequality: Inequality, rate: Any, n: Any, delta: float) -> Any:
    """The one-sided bound that n rows at this rate would give."""
    if inequality is not Inequality.BETTING:
        return upper_from_counts(inequality, rate * n, n, delta)
    # Counts have no order to bet on. This follows the bound's typical width, and only ever predicts.
    with np.errstate(all="ignore"):
        per_row = np.log(1 / delta) / n
        return np.where(
            n > 0, np.minimum(rate + 0.85 * np.sqrt(2 * rate * (1 - rate) * per_row) + per_row, 1), np.nan
        )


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

    def upper(self, rate: Rate, inequality: Inequality, delta: float) -> np.ndarray:
        return expected_upper(inequality, self.estimate(rate), self.count(rate)[1], delta)


def published_bounds(claim: Claim, candidate: Tally, scales: tuple[float, ...]) -> np.ndarray:
    """Each model's upper bound on g, when a leaf's half-width is the sum of those at these sizes."""

    def two_sided(measure: Measure, share: float) -> Interval:
        rate, n = candidate.estimate(measure.rate), candidate.count(measure.rate)[1]

        def reach(side: np.ndarray) -> Any:
            return sum(
                expected_upper(claim.inequality, side, n * scale, share / 2) - side for scale in scales
            )

        return np.maximum(rate - reach(1 - rate), 0), np.minimum(rate + reach(rate), 1)

    return tree_upper_bound(claim.expression, claim.delta, PUBLISHED_VARIANTS[claim.variant], two_sided)


def published_predictions(claim: Claim, candidate: Tally, sizes: Sizes) -> np.ndarray:
    first = sizes.candidate if PUBLISHED_VARIANTS[claim.variant].predicts_from_both_counts else sizes.safety
    return published_bounds(claim, candidate, (first, sizes.safety))


def predicted_bound(claim: Claim, plan: Plan, candidate: Tally, sizes: Sizes, model: int) -> float:
    if claim.variant == TIGHT:
        return least_passing_level(
            plan.piece_tests(claim), ExpectedTally(candidate.only([model]), sizes.safety)
        )
    return float(published_predictions(claim, candidate.only([model]), sizes)[0])
