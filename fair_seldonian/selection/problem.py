"""The candidate rows as the search meets them: what a score does to the claim's means."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self, cast

import numpy as np
from scipy.special import expit

from ..data.sample import Sample
from ..guarantee.expression import with_estimands
from ..guarantee.means import cohort_of, cohort_sizes, counts_of
from ..guarantee.measures import PredictionMeasure
from ..guarantee.rows import PredictionRows, batches, rows_for
from .directions import DirectionSearch
from .family import DecisionFamily, ModelFamily
from .forecast import Forecast, NormalApproximation, Sizes
from .group_plan import GroupPlan
from .linear_models import weighed
from .path import CentredLine, DecisionLine, Line, Path

_SMOOTHING = 0.25  # of the scores' standard deviation
_FEWEST_TO_NARROW = 200  # candidate rows: a new row falls outside their span with a chance of 2 in as many
_NEAREST = 0.003  # of the labels' spread: the least move that is surveyed


@dataclass(frozen=True)
class SelectionProblem(ABC):
    family: ModelFamily
    approximation: NormalApproximation
    rows: Sample
    group_plan: GroupPlan | None = field(default=None, kw_only=True)  # if each group may have a cut-off

    path_models: ClassVar[int]  # how many to look at closely

    @abstractmethod
    def mixes(self, sizes: Sizes) -> list[np.ndarray]:
        """The directions that are worth a line search."""

    @abstractmethod
    def counts(self, score: np.ndarray) -> np.ndarray:
        """The sufficient statistics of that one model."""

    @abstractmethod
    def line(self, mix: np.ndarray) -> Line: ...

    @cached_property
    def cohort(self) -> np.ndarray:
        """Of a classifier's rows."""
        return cohort_of(self.rows.counted[0], self.rows.labels, len(self.rows.classes))

    @property
    def n_strata(self) -> int:
        return len(self.approximation.strata.values)

    @property
    def tilts(self) -> np.ndarray:
        """The family's, as they act once a model is re-centred."""
        return self.family.tilts

    @property
    @abstractmethod
    def lead(self) -> float:
        """The unconstrained model's, over the best rule that reads nothing. Regret is a share of it."""

    def widened(self, max_shift: float | None) -> Self:
        family, claim = replace(self.family, max_shift=max_shift), self.approximation.claim
        plan = self.group_plan and GroupPlan.of(claim, self.rows, cast(DecisionFamily, family))
        return replace(self, family=family, group_plan=plan)

    def narrowed(self, mix: np.ndarray, multipliers: np.ndarray) -> Self | None:
        """With a tighter range of outputs that holds these models', if that would help."""
        return None


class OneScoreProblem(SelectionProblem):
    """A row's output rises with its one score."""

    def mixes(self, sizes: Sizes) -> list[np.ndarray]:
        return DirectionSearch(self, sizes).mixes()

    @property
    @abstractmethod
    def score_scale(self) -> float: ...

    @property
    @abstractmethod
    def has_fixed_slopes(self) -> bool: ...

    @abstractmethod
    def nearness(self, score: np.ndarray) -> np.ndarray:
        """How fast each row's output changes with its score, times its weight."""

    @abstractmethod
    def slopes(self, score: np.ndarray, tilts: np.ndarray, forecast: Forecast) -> np.ndarray:
        """`[mean, tilt]`, as a tilt is taken from the score."""

    def moved(self, shift: np.ndarray) -> np.ndarray:
        """The scores of that model, re-centred."""
        return self.family.moved(shift)


@dataclass(frozen=True)
class ClassificationProblem(OneScoreProblem):
    """Values come from real decisions and slopes from smoothed ones, so blurring gains nothing."""

    family: DecisionFamily
    path_models = 160

    @cached_property
    def score_scale(self) -> float:
        return max(float(self.family.base.std()), 0.1 * float(np.abs(self.family.base).mean()), 1e-9)

    @property
    def has_fixed_slopes(self) -> bool:
        return not self.approximation.non_linear and not self.approximation.row_costs.any()

    @cached_property
    def _centred_family(self) -> DecisionFamily:
        return self.family.centred(self.nearness(self.family.base))

    @property
    def tilts(self) -> np.ndarray:
        return self._centred_family.tilts

    @property
    def lead(self) -> float:
        return self.family.lead

    def moved(self, shift: np.ndarray) -> np.ndarray:
        score = self.family.moved(shift)
        return score - self.family.offset(score)

    def nearness(self, score: np.ndarray) -> np.ndarray:
        width = _SMOOTHING * self.score_scale
        smoothed = expit(np.clip(score / width, -30, 30))
        return weighed(smoothed * (1 - smoothed) / width, self.rows.weights)

    def counts(self, score: np.ndarray) -> np.ndarray:
        return counts_of(self.cohort, self.n_strata, score > 0, self.rows.weights)

    def slopes(self, score: np.ndarray, tilts: np.ndarray, forecast: Forecast) -> np.ndarray:
        approximation, nearness = self.approximation, self.nearness(score)
        flips = np.array([cohort_sizes(self.cohort, self.n_strata, nearness * tilt) for tilt in tilts.T])
        rate_per_flip = (
            approximation.event_costs - forecast.rates[0] * approximation.row_costs
        ) / forecast.n[0]
        return -(flips @ rate_per_flip).T

    def line(self, mix: np.ndarray) -> Line:
        if self.family.loss.selection_rate is None:
            return DecisionLine(self.family, mix, self.cohort, self.n_strata, self.rows.weights)
        return CentredLine(self.family, self._centred_family, mix, self.cohort, self.n_strata)


@dataclass(frozen=True)
class RegressionProblem(OneScoreProblem):
    """Its models predict their score, clipped to a range."""

    is_given: bool  # the base is the user's own, and comes back unchanged if it can
    path_models = 80

    @cached_property
    def stratum(self) -> np.ndarray:
        return self.rows.counted[0].astype(np.uint16)

    @cached_property
    def score_scale(self) -> float:
        low, high = self.approximation.claim.ranges[:2]
        labels = self.rows.labels[self.rows.labelled_rows]
        label_spread = float(labels.std()) if len(labels) else 0.0
        return max(float(self.clipped(self.family.base).std()), label_spread, 1e-9 * (high - low))

    @property
    def has_fixed_slopes(self) -> bool:
        return not self.approximation.non_linear and all(
            each.slope is np.ones_like for each in self._measures
        )

    @cached_property
    def lead(self) -> float:
        return max(float(self.clipped(self.family.base).var()), 0.005 * self.score_scale**2)

    @property
    def _measures(self) -> list[PredictionMeasure]:
        return [cast(PredictionMeasure, each.measure) for each in self.approximation.claim.estimands]

    def clipped(self, score: np.ndarray) -> np.ndarray:
        return np.clip(score, *self.approximation.claim.ranges[2:])

    def nearness(self, score: np.ndarray) -> np.ndarray:
        """A clipped row counts a little, so that a model outside the range can find its way in."""
        return weighed(np.where(self.clipped(score) == score, 1, 0.01) / len(score), self.rows.weights)

    def counts(self, score: np.ndarray) -> np.ndarray:
        return self._rows_of(score).sums(self.n_strata, self.rows.weights)

    def _rows_of(self, score: np.ndarray) -> PredictionRows:
        estimands, predictions = self.approximation.claim.estimands, self.clipped(np.atleast_2d(score))
        return cast(PredictionRows, rows_for(estimands, self.stratum, self.rows.labels, list(predictions)))

    def slopes(self, score: np.ndarray, tilts: np.ndarray, forecast: Forecast) -> np.ndarray:
        approximation, rows = self.approximation, self._rows_of(score)
        moves = self.nearness(score) * len(score)
        by_sum = np.zeros((tilts.shape[1], self.n_strata, np.square(rows.sides).sum()))
        for place, slopes in rows.first_slopes():
            by_sum[..., place] = [
                np.bincount(self.stratum, moves * slopes * tilt, self.n_strata) for tilt in tilts.T
            ]
        masks = approximation.event_masks - forecast.rates[0] * approximation.row_masks
        return -(by_sum.reshape(len(by_sum), -1) @ masks / forecast.n[0]).T

    def line(self, mix: np.ndarray) -> Line:
        return _PredictionLine(self, self.family.tilts @ mix)

    def narrowed(self, mix: np.ndarray, multipliers: np.ndarray) -> Self | None:
        claim, family = self.approximation.claim, self.family
        if self.is_given or len(self.rows) < _FEWEST_TO_NARROW:
            return None
        least, most = claim.ranges[:2]
        reached = self.clipped(family.moved(np.multiply.outer(np.r_[0, multipliers], family.tilts @ mix)))
        # Round numbers, a little outside: an extreme prediction is one person's.
        digits = -math.floor(math.log10(max(float(np.ptp(reached)), (most - least) / 1000) / 15))
        step = 10.0**-digits
        low, high = round(float(reached.min()) - step, digits), round(float(reached.max()) + step, digits)
        ranges = (least, most, max(least, low), min(most, high))
        constraints = tuple(
            with_estimands(each, lambda m: replace(m, scale=ranges)) for each in claim.constraints
        )
        approximation = NormalApproximation(
            replace(claim, constraints=constraints), self.approximation.variant, self.approximation.counted
        )
        return replace(self, approximation=approximation)


@dataclass(frozen=True)
class _PredictionLine(Line):
    problem: RegressionProblem
    tilt: np.ndarray

    @cached_property
    def size(self) -> float:
        """How far a multiplier of 1 moves the predictions."""
        return float(np.sqrt(np.mean(self.tilt**2)))

    def survey(self, count: int) -> Path:
        """On both sides, from a slight move to one across the whole range."""
        low, high = self.problem.approximation.claim.ranges[:2]
        moves = np.geomspace(_NEAREST * self.problem.score_scale, high - low, count // 2)
        return self.at(np.r_[-moves, moves] / self.size if self.size else np.zeros(1))

    def at(self, multipliers: np.ndarray) -> Path:
        problem, family, restrictions = self.problem, self.problem.family, self.problem.family.restrictions
        multipliers = np.unique(np.r_[0.0, multipliers])
        counts, is_kept = [], np.ones(len(multipliers), dtype=bool)
        # The squared error that a move adds, as a share of what least squares gains on a constant.
        lost = (multipliers * self.size) ** 2 / problem.lead
        for some in batches(len(multipliers), len(family.base)):
            scores = family.moved(multipliers[some, None] * self.tilt)
            counts.append(problem.counts(scores))
            if restrictions:
                lost[some] = np.mean((scores - family.base) ** 2, axis=1) / problem.lead
                outputs = problem.clipped(scores) - family.base.mean()
                sums = ([np.bincount(restrictions.band, each) for each in outputs**power] for power in (1, 2))
                is_kept[some] = restrictions.keeps_rising(*map(np.array, sums))
        # Past a half it levels off, so that a model no better than a constant still beats No Solution Found.
        regret = np.where(lost <= 0.5, lost, 1 - 0.25 / np.maximum(lost, 0.5))
        return Path(multipliers, np.concatenate(counts), regret, np.zeros(len(multipliers))).only(is_kept)
