"""A linear hypothesis over disjoint row sets, as one sequence of independent values that all have the hypothesis's mean.

Each set is cut, in its shuffled order, into as many runs as the smallest set has rows. A block is the hypothesis
worked out on one run of each. Which test applies, and the cut, follow from the counts alone.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from .hedged_bet import Hedge, usual_margin
from .inequalities import Bound
from .linear import LinearForm, rounded_up
from .rows import batches
from .statistics import SufficientStatistics, normal_bound, question

_ROUNDING = 1e-12  # added to every block: far more than floating point can take from one
# For choosing a test before any value is read. Costs and errors seldom fill their range as zeros and ones do.
_BINOMIAL_VARIANCE, _OTHER_VARIANCE = 1 / 4, 1 / 36


@dataclass(frozen=True)
class Blocks:
    """In units of `width`, so that the blocks lie between `top` - 1 and `top`."""

    form: LinearForm  # with one term for each set

    @cached_property
    def width(self) -> float:
        return math.fsum(abs(weight) for _, weight in self.form.terms)

    @cached_property
    def highest(self) -> float:
        """In the form's units."""
        rising = (Fraction(weight) for _, weight in self.form.terms if weight > 0)
        return rounded_up(sum(rising, Fraction(self.form.constant)))

    @property
    def top(self) -> float:
        return self.highest / self.width + _ROUNDING

    def sizes(self, stats: SufficientStatistics) -> np.ndarray:
        """`[set, model]`."""
        return np.array([stats.count(mean)[1] for mean, _ in self.form.terms])

    def count(self, stats: SufficientStatistics) -> int:
        return int(self.sizes(stats).min())

    def values(self, stats: SufficientStatistics) -> np.ndarray:
        """`[model, block]`, for models whose sets have the same sizes."""
        sets = (stats.row_values(mean) for mean, _ in self.form.terms)
        return self.cut(sets, (len(stats.counts), self.count(stats)))

    def cut(self, sets: Iterable[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
        """`sets[term][model, row]` into `[model, block]`. No set may have fewer values than there are blocks."""
        blocks, count = np.full(shape, self.top), shape[1]
        for values, (_, weight) in zip(sets, self.form.terms, strict=True):
            runs = values
            if values.shape[1] > count:
                edges = np.arange(count + 1) * values.shape[1] // count
                runs = np.add.reduceat(values, edges[:-1], axis=1) / np.diff(edges)
            blocks -= (1 - runs if weight > 0 else runs) * (abs(weight) / self.width)
        return blocks

    def estimate(self, stats: SufficientStatistics) -> Any:
        """In the form's units, as are the error and the bounds."""
        return self.form.constant + sum(weight * stats.estimate(mean) for mean, weight in self.form.terms)

    def error(self, stats: SufficientStatistics) -> np.ndarray:
        parts = (
            weight**2 * stats.variance(mean) / np.maximum(stats.count(mean)[1], 1)
            for mean, weight in self.form.terms
        )
        return np.sqrt(sum(parts))

    def leading_wins(self, stats: SufficientStatistics, share: float, foreseen_error: float | None) -> int:
        """A model whose estimate is above 0 fails too, even if its early blocks were lucky."""
        count, is_below = self.count(stats), np.r_[self.estimate(stats) <= 0, False]
        spread = None if foreseen_error is None else foreseen_error * math.sqrt(count) / self.width
        asked, wins = question(self.form.terms, self.form.constant, share, foreseen_error), 0
        for models in batches(int(np.argmin(is_below)), count // 3):
            some = stats if len(models) == len(stats.counts) else stats.only(models)
            wins += some.written.leading_wins(
                asked, Hedge(count, share, spread), self.top, partial(self.values, some)
            )
            if wins <= models[-1]:
                break
        return wins

    def usual_bound(self, stats: SufficientStatistics, share: float) -> np.ndarray:
        """About the least level at which the bet would win. It accepts nothing."""
        count, estimate = self.count(stats), self.estimate(stats)
        margin = usual_margin(self.error(stats) * math.sqrt(count), self.highest - estimate, count, share)
        return np.minimum(estimate + margin, self.highest)

    def beat_a_union_bound(self, stats: SufficientStatistics, inequality: Bound, share: float) -> bool:
        """Whether they would with middling values. A small set shortens every other, however little it weighs."""
        means, weights = zip(*self.form.terms, strict=True)
        if len(means) == 1:
            return True
        sizes, parts = self.sizes(stats)[:, 0], np.abs(weights) / self.width
        variances = np.array([_BINOMIAL_VARIANCE if mean.is_binomial else _OTHER_VARIANCE for mean in means])
        reaches = [
            _middling_upper(inequality, mean.is_binomial, n, share / len(means))
            for mean, n in zip(means, sizes.tolist(), strict=True)
        ]
        spread = math.sqrt(parts**2 @ (variances / (sizes // sizes.min())))
        return usual_margin(spread, 0.5, sizes.min(), share) < parts @ (np.array(reaches) - 0.5)

    def upper(self, stats: SufficientStatistics, inequality: Bound, delta: float) -> np.ndarray:
        """By an inequality that holds for independent values with one mean, whatever else differs among them."""
        bottom = self.highest - self.width

        def bound(model: int) -> float:
            values = np.clip(self.values(stats.only([model]))[0] - self.top + 1, 0, 1)
            return inequality.upper_of_any(values, delta)

        estimate, error = (self.estimate(stats) - bottom) / self.width, self.error(stats) / self.width
        least, one_row = normal_bound(estimate, error, delta), error / math.sqrt(self.count(stats))
        upper = stats.stated(
            question(self.form.terms, delta), bound, least, one_row, inequality.rounds_bounds
        )
        return self.highest - self.width * np.maximum(1 - upper - _ROUNDING, 0)


@lru_cache(maxsize=1024)
def _middling_upper(inequality: Bound, is_binomial: bool, n: float, share: float) -> float:
    if is_binomial:
        return float(inequality.upper_from_counts(np.float64(n / 2), np.float64(n), share))
    return float(inequality.upper_from_sums(0.5, _OTHER_VARIANCE, n, share))
