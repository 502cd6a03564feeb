"""What makes an adjustment of a user's model defensible. Like all of selection, none of it can affect validity.

It reads neither the score nor a monotone column, moves each row only so far, and keeps outputs rising with the score.

Other columns may add up to the score, so a model is dropped if a tenth of the score has a lower share accepted than one
below it, by over two standard errors. A prediction moves by at most ln(max_shift) * sqrt(3) / pi times the model's root
mean squared error. With the built-in linear model only the weights of `adjust_on` and the intercept move, and there is
no `max_shift`.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..data.features import Features
from ..data.outputs import bands_of
from ..findings import Finding, finding
from ..models.adjustments import Limits
from ..models.scorers import Scorer

BANDS = 10
_BEYOND_CHANCE = 2.0  # standard errors
_LOGISTIC_SCALE = math.sqrt(3) / math.pi  # for a standard deviation of 1


@dataclass(frozen=True)
class Permissions:
    """What the user lets an adjustment do."""

    max_shift: float | None
    columns: frozenset[str] | None  # None leaves it to the model

    def readable(
        self, features: Features, never: Collection[str | None] = (), unless_named: Collection[str] = ()
    ) -> list[str]:
        names = [each.name for each in features.columns if each.name not in never]
        if self.columns is None:
            return [name for name in names if name not in unless_named]
        return [name for name in names if name in self.columns]


def about_monotone(columns: list[str]) -> list[Finding]:
    return [finding("monotone_columns_unread", columns=columns)] if columns else []


@dataclass(frozen=True)
class Restrictions:
    """On the candidate rows."""

    limits_at: Callable[[float], Limits]  # from the logarithm of a `max_shift`
    score: np.ndarray  # the user's, rising
    loss: float  # the user's model's, in the units of the family's lead
    plain: Scorer  # whose tilt is 1 for every row

    @classmethod
    def of_decisions(
        cls, base: np.ndarray, centre: float, at_cut_off: float, **others: Any
    ) -> "Restrictions":
        """The base is a chance less `centre`, which lies between the rows on the two sides of the cut-off."""

        def limits_at(reach: float) -> Limits:
            low, high = expit(logit(at_cut_off) + np.array([-reach, reach])) - centre
            return Limits(min(float(low), 0.0) * bool(reach), max(float(high), 0.0) * bool(reach))

        chance = base + centre
        loss = 2 * np.where(base > 0, centre * (1 - chance), (1 - centre) * chance).mean()
        return cls(limits_at, loss=float(loss), **others)

    @classmethod
    def of_predictions(cls, base: np.ndarray, errors: np.ndarray, plain: Scorer) -> "Restrictions":
        """Were the errors logistic, the limit would change the odds of a label above any value by the factor."""
        loss = float(np.mean(errors**2) if len(errors) else base.var())
        scale = _LOGISTIC_SCALE * float(f"{math.sqrt(loss):.2g}")
        return cls(lambda reach: Limits(-reach * scale, reach * scale), base, loss, plain)

    @cached_property
    def band(self) -> np.ndarray:
        """Each row's tenth of the score."""
        return bands_of(self.score, BANDS)

    @cached_property
    def band_sizes(self) -> np.ndarray:
        return np.bincount(self.band)

    def keeps_rising(self, totals: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """By model, from the sums of its outputs in each band: whether none is below a lower band's, beyond chance."""
        means = totals / self.band_sizes
        noise = np.maximum(squares / self.band_sizes - means**2, 0) / self.band_sizes
        lower, higher = np.triu_indices(len(self.band_sizes), 1)
        chance = _BEYOND_CHANCE * np.sqrt(noise[:, lower] + noise[:, higher]) + 1e-9 * np.abs(means[:, lower])
        return (means[:, lower] - means[:, higher] <= chance).all(axis=1)
