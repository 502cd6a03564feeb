"""A linear piece over disjoint row sets, as one sequence of independent values that all have the piece's mean.

Each set is cut, in its shuffled order, into as many runs as the smallest set has rows. A block is the piece
worked out on one run of each. Which test applies, and the cut, follow from the counts alone.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np

from .hedging import Hedge, usual_margin
from .inequalities import Bound
from .linear import LinearForm, rounded_up
from .rows import batches
from .tally import Tally, normal_bound
from .transcript import question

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

    def sizes(self, tally: Tally) -> np.ndarray:
        """`[set, model]`."""
        return np.array([tally.count(mean)[1] for mean, _ in self.form.terms])

    def count(self, tally: Tally) -> int:
        return int(self.sizes(tally).min())

    def values(self, tally: Tally) -> np.ndarray:
        """`[model, block]`, for models whose sets have the same sizes."""
        sets = (tally.ordered.values(tally.strata, mean) for mean, _ in self.form.terms)
        return self.cut(sets, (len(tally.counts), self.count(tally)))

    def cut(self, sets: Iterable[Sequence[np.ndarray]], shape: tuple[int, int]) -> np.ndarray:
        """`sets[term][model]` into `[model, block]`. No set may have fewer values than there are blocks."""
        blocks, count = np.full(shape, self.top), shape[1]
        for by_model, (_, weight) in zip(sets, self.form.terms, strict=True):
            edges = np.arange(count + 1) * len(by_model[0]) // count
            lengths = np.diff(edges)
            for own, values in zip(blocks, by_model, strict=True):
                runs = values if len(values) == count else np.add.reduceat(values, edges[:-1]) / lengths
                own -= (1 - runs if weight > 0 else runs) * (abs(weight) / self.width)
        return blocks

    def estimate(self, tally: Tally) -> Any:
        """In the form's units, as are the error and the bounds."""
        return self.form.constant + sum(weight * tally.estimate(mean) for mean, weight in self.form.terms)

    def error(self, tally: Tally) -> np.ndarray:
        parts = (
            weight**2 * tally.variance(mean) / np.maximum(tally.count(mean)[1], 1)
            for mean, weight in self.form.terms
        )
        return np.sqrt(sum(parts))

    def leading_wins(self, tally: Tally, share: float, foreseen_error: float | None) -> int:
        """A model whose estimate is above 0 fails too, even if its early blocks were lucky."""
        count, is_below = self.count(tally), np.r_[self.estimate(tally) <= 0, False]
        spread = None if foreseen_error is None else foreseen_error * math.sqrt(count) / self.width
        asked, wins = question(self.form.terms, self.form.constant, share, foreseen_error), 0
        for models in batches(int(np.argmin(is_below)), count // 3):
            some = tally.only(models)
            wins += some.written.leading_wins(
                asked, Hedge(count, share, spread), self.top, partial(self.values, some)
            )
            if wins <= models[-1]:
                break
        return wins

    def usual_bound(self, tally: Tally, share: float) -> np.ndarray:
        """About the least level at which the bet would win. It accepts nothing."""
        count, estimate = self.count(tally), self.estimate(tally)
        margin = usual_margin(self.error(tally) * math.sqrt(count), self.highest - estimate, count, share)
        return np.minimum(estimate + margin, self.highest)

    def beat_a_union_bound(self, tally: Tally, inequality: Bound, share: float) -> bool:
        """Whether they would with middling values. A small set shortens every other, however little it weighs."""
        means, weights = zip(*self.form.terms, strict=True)
        sizes, parts = self.sizes(tally)[:, 0], np.abs(weights) / self.width
        variances = np.array([_BINOMIAL_VARIANCE if mean.is_binomial else _OTHER_VARIANCE for mean in means])
        each = share / len(means)
        reaches = [
            inequality.upper_from_counts(n / 2, n, each)
            if mean.is_binomial
            else inequality.upper_from_sums(0.5, variance, n, each)
            for mean, variance, n in zip(means, variances, sizes, strict=True)
        ]
        spread = math.sqrt(parts**2 @ (variances / (sizes // sizes.min())))
        union_margin = parts @ (np.array(reaches) - 0.5)
        return len(means) == 1 or usual_margin(spread, 0.5, sizes.min(), share) < union_margin

    def upper(self, tally: Tally, inequality: Bound, delta: float) -> np.ndarray:
        """By an inequality that holds for independent values with one mean, whatever else differs among them."""
        bottom = self.highest - self.width

        def bound(model: int) -> float:
            values = np.clip(self.values(tally.only([model]))[0] - self.top + 1, 0, 1)
            return inequality.upper_of_any(values, delta)

        estimate, error = (self.estimate(tally) - bottom) / self.width, self.error(tally) / self.width
        least, one_row = normal_bound(estimate, error, delta), error / math.sqrt(self.count(tally))
        upper = tally.stated(
            question(self.form.terms, delta), bound, least, one_row, inequality.rounds_bounds
        )
        return self.highest - self.width * np.maximum(1 - upper - _ROUNDING, 0)
