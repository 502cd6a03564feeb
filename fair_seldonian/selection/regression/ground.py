"""A regressor's models predict base(x) - multiplier * tilt(x), clipped to a range."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...guarantee.expression import with_measures
from ...guarantee.means import STATISTICS
from ...guarantee.measures import statistic_ranges
from ...guarantee.rows import ValueRows, batches
from ...models.scorer import Scorer, tilted
from ..forecast import Forecast, PieceModel
from ..path import Path

_FEWEST_TO_NARROW = 200  # candidate rows: a new row falls outside their span with a chance of 2 in as many
_NEAREST = 0.003  # of the labels' spread: the least move that is surveyed
# How fast each statistic rises with the prediction, from the error.
SLOPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "MEAN": np.ones_like,
    "ME": np.ones_like,
    "MAE": np.sign,
    "MSE": lambda error: 2 * error,
}


@dataclass(frozen=True)
class ValueFamily:
    """On the candidate rows. Any weighted sum of the columns of `tilts` is a tilt."""

    base: np.ndarray
    tilts: np.ndarray
    scorer: Callable[[np.ndarray], Scorer]
    notes: tuple[str, ...]
    is_given: bool  # so it comes back unchanged if it can
    objective = None


@dataclass(frozen=True)
class Predicted:
    family: ValueFamily
    pieces: PieceModel
    stratum: np.ndarray
    labels: np.ndarray
    label_spread: float
    path_models = 80

    @cached_property
    def score_scale(self) -> float:
        low, high = self.pieces.claim.ranges[:2]
        return max(float(self.clipped(self.family.base).std()), self.label_spread, 1e-9 * (high - low))

    @property
    def has_fixed_slopes(self) -> bool:
        return not self.pieces.non_linear and self.pieces.claim.statistics <= {"MEAN", "ME"}

    @property
    def tilts(self) -> np.ndarray:
        return self.family.tilts

    def centred(self, score: np.ndarray) -> np.ndarray:
        return score

    def clipped(self, score: np.ndarray) -> np.ndarray:
        return np.clip(score, *self.pieces.claim.ranges[2:])

    def nearness(self, score: np.ndarray) -> np.ndarray:
        """A clipped row counts a little, so that a model outside the range can find its way in."""
        return np.where(self.clipped(score) == score, 1, 0.01) / len(score)

    def counts(self, score: np.ndarray) -> np.ndarray:
        claim, predictions = self.pieces.claim, self.clipped(np.atleast_2d(score))
        rows = ValueRows(self.stratum, self.labels, list(predictions), claim.ranges, claim.statistics)
        return rows.sums(len(self.pieces.strata.values))

    def slopes(self, score: np.ndarray, tilts: np.ndarray, forecast: Forecast) -> np.ndarray:
        pieces, errors, moves = (
            self.pieces,
            self.clipped(score) - self.labels,
            self.nearness(score) * len(score),
        )
        by_statistic = np.zeros((len(STATISTICS), len(pieces.strata.values), tilts.shape[1]))
        for name in pieces.claim.statistics:
            low, high = statistic_ranges(pieces.claim.ranges)[name]
            rises = moves * SLOPES[name](errors) / float(high - low)
            np.add.at(by_statistic[STATISTICS.index(name)], self.stratum, rises[:, None] * tilts)
        slopes = [
            np.array(mean.factors[1:], dtype=float)
            @ by_statistic[:, pieces.strata.members(mean.group, mean.without)].sum(axis=1)
            for mean in pieces.rates
        ]
        return -np.array(slopes) / forecast.n[0][:, None]

    def line(self, mix: np.ndarray) -> "ValueLine":
        return ValueLine(self, self.family.tilts @ mix)

    def narrowed(self, mix: np.ndarray, multipliers: np.ndarray) -> Self | None:
        claim, family = self.pieces.claim, self.family
        if family.is_given or len(self.labels) < _FEWEST_TO_NARROW:
            return None
        least, most = claim.ranges[:2]
        reached = self.clipped(
            np.array([tilted(family.base, family.tilts @ mix, each) for each in (0, *multipliers)])
        )
        # Round numbers, a little outside: an extreme prediction is one person's.
        digits = -math.floor(math.log10(max(float(np.ptp(reached)), (most - least) / 1000) / 15))
        step = 10.0**-digits
        low, high = (
            round(float(end) + way * step, digits) for end, way in ((reached.min(), -1), (reached.max(), 1))
        )
        ranges = (least, most, max(least, low), min(most, high))
        constraints = tuple(
            with_measures(each, lambda m: replace(m, scale=ranges)) for each in claim.constraints
        )
        pieces = PieceModel(replace(claim, constraints=constraints), self.pieces.variant, self.pieces.counted)
        return replace(self, pieces=pieces)


@dataclass(frozen=True)
class ValueLine:
    ground: Predicted
    tilt: np.ndarray

    @cached_property
    def size(self) -> float:
        """How far a multiplier of 1 moves the predictions."""
        return float(np.sqrt(np.mean(self.tilt**2)))

    def survey(self, count: int) -> Path:
        """On both sides, from a slight move to one across the whole range."""
        low, high = self.ground.pieces.claim.ranges[:2]
        moves = np.geomspace(_NEAREST * self.ground.score_scale, high - low, count // 2)
        return self.at(np.r_[-moves, moves] / self.size if self.size else np.zeros(1))

    def between(self, first: float, last: float, count: int) -> np.ndarray:
        """Closest together in the middle, where the fair stretch most likely lies."""
        steps = np.linspace(-1, 1, count)
        return np.interp(0.55 * steps + 0.45 * steps**3, [-1, 1], [first, last])

    def at(self, multipliers: np.ndarray) -> Path:
        ground, base, multipliers = self.ground, self.ground.family.base, np.unique(np.r_[0.0, multipliers])
        counts = [
            ground.counts(base - multipliers[some, None] * self.tilt)
            for some in batches(len(multipliers), len(base))
        ]
        # The squared error that a move adds, as a share of what least squares gains on a constant.
        lost = (multipliers * self.size) ** 2 / max(ground.clipped(base).var(), 0.005 * ground.score_scale**2)
        # Past a half it levels off, so that a model no better than a constant still beats No Solution Found.
        regret = np.where(lost <= 0.5, lost, 1 - 0.25 / np.maximum(lost, 0.5))
        return Path(multipliers, np.concatenate(counts), regret, np.zeros(len(multipliers)))
