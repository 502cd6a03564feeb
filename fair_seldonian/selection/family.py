"""A family of models, whose scores are base(x) - multiplier * tilt(x); and the built-in linear ones.

The base is the unconstrained score. The tilt estimates how much raising a row's output adds to a constraint, so the
multiplier is a Lagrange multiplier and the family is its path. For a linear model a tilt is the Newton direction of a
measure, with any decisions smoothed to sigmoid(z).
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from scipy import linalg
from scipy.special import expit

from ..data.encoder import Encoder
from ..data.features import Features
from ..data.sample import Sample
from ..findings import Finding
from ..guarantee.means import cohort_of
from ..guarantee.measures import PredictionMeasure
from ..guarantee.safety import Claim
from ..models.adjustments import KindShift, Limits, Shift
from ..models.scorers import LeastSquaresScorer, LogisticScorer, MultinomialScorer, Scorer
from .kinds import KindModels
from .linear_models import fit_least_squares, fit_logistic, of_rows, ridged_gram, weighed
from .loss import Costs, Loss, SquaredError, cut_for_rate
from .restrictions import Permissions, Restrictions

_FOLDS = 5
_OUT_OF_REACH = 1e6
_INSIDE = 1 - 1e-9  # so that rounding passes no limit, and no score ties with one


@dataclass(frozen=True)
class ModelFamily:
    """On the candidate rows. Any weighted sum of the columns of `tilts` is a tilt."""

    base: np.ndarray
    tilts: np.ndarray
    scorer: Callable[[np.ndarray], Scorer]  # from the weights of that sum
    notes: tuple[Finding, ...]
    loss: Loss
    # Both are None for a built-in model, which is nobody's own.
    restrictions: Restrictions | None = field(default=None, kw_only=True)
    max_shift: float | None = field(default=None, kw_only=True)

    def noting(self, *notes: Finding) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    @cached_property
    def limits(self) -> Limits | None:
        if self.restrictions is None or self.max_shift is None:
            return None
        return self.restrictions.limits_at(math.log(self.max_shift) * _INSIDE)

    def moved(self, shift: np.ndarray) -> np.ndarray:
        """The scores, once as much of that is taken from them as may be."""
        return self.base - (shift if self.limits is None else np.clip(shift, *self.limits))

    def plain(self) -> Self:
        """The models that move every row alike."""
        restrictions = cast(Restrictions, self.restrictions)
        return replace(self, tilts=np.ones((len(self.base), 1)), scorer=lambda _: restrictions.plain)


@dataclass(frozen=True)
class DecisionFamily(ModelFamily):
    """Its models decide 1 where the score is positive."""

    loss: Costs
    confidence: np.ndarray  # 2 |P(Y = 1 | x) - the cut-off|: what is lost by flipping a row's decision
    margin: float  # 2 |P(Y = 1) - the cut-off|: the same, for a rule that reads nothing
    applicants: np.ndarray | None = None  # the rows on which a selection rate is kept

    def weighted(self, weights: np.ndarray | None) -> Self:
        """With each row's loss as it counts in the population."""
        if weights is None:
            return self
        confidence = self.confidence * weights / weights.mean()
        return replace(
            self, confidence=confidence, margin=abs(float(np.mean(np.sign(self.base) * confidence)))
        )

    @cached_property
    def may_flip(self) -> np.ndarray:
        low, high = self.limits or (-np.inf, np.inf)
        return (low < self.base) & (self.base <= high)

    def moved(self, shift: np.ndarray) -> np.ndarray:
        """Rows that cannot flip are put far off, so that any offset may still be taken from the scores."""
        if self.limits is None:
            return self.base - shift
        return np.where(self.may_flip, self.base - shift, np.sign(self.base) * _OUT_OF_REACH)

    def offset(self, score: np.ndarray) -> float:
        """What keeps the selection rate, if there is one."""
        rate = self.loss.selection_rate
        return 0.0 if rate is None else cut_for_rate(score[self.applicants], rate)

    def centred(self, nearness: np.ndarray) -> Self:
        """With tilts that, near the unconstrained model, leave the selection rate as it is."""
        if self.loss.selection_rate is None:
            return self
        tilts = self.tilts - np.average(
            self.tilts[self.applicants], axis=0, weights=nearness[self.applicants]
        )
        is_left = np.abs(tilts).max(axis=0) > 1e-6 * np.abs(self.tilts).max(axis=0)
        return replace(self, tilts=tilts * is_left)

    @property
    def lead(self) -> float:
        """The unconstrained model's, over the best rule that reads nothing."""
        rate = self.loss.selection_rate
        if rate is None:
            return max((self.confidence.mean() - self.margin) / 2, 0.005)
        return max(float((self.confidence * np.where(self.base > 0, 1 - rate, rate)).mean()), 0.005)


def logistic_family(
    rows: Sample, features: Features, costs: np.ndarray, loss: Costs, permissions: Permissions
) -> DecisionFamily:
    """`costs[cohort]` is what deciding 1 for a row adds to each of the counts to be steered."""
    encoder, cohort = Encoder.fit(features), cohort_of(rows.counted[0], rows.labels)
    matrix, labelled = encoder.matrix(features, may_be_sparse=True), rows.labelled_rows
    has_all_labels = len(labelled) == len(rows)
    weights, hessian_factor = fit_logistic(
        matrix if has_all_labels else matrix[labelled], rows.labels[labelled], of_rows(rows.weights, labelled)
    )
    base = matrix @ weights
    # No safety row has a label, so these give the accuracy.
    if rows.sampling_frame.unlabelled and not costs[cohort[labelled]].any():
        base[labelled] = _held_out(matrix[labelled], rows.labels[labelled])
    chance, shift = expit(base), loss.log_odds_cut_off(base[rows.applicant_rows])
    weights[0], base = weights[0] - shift, base - shift
    smoothed = expit(base) if shift else chance
    nearness = weighed(smoothed * (1 - smoothed), rows.weights)
    readable = permissions.readable(features)
    if rows.strata.controls:  # a linear tilt would have to lean the same way in every stratum
        kinds, of_kinds, shares = KindModels.of(rows, encoder, matrix, readable).of_costs(costs, cohort)
        tilts = shares @ costs[kinds]

        def scorer(mix: np.ndarray) -> Scorer:
            return MultinomialScorer(weights[None], KindShift(encoder, of_kinds, costs[kinds] @ mix))
    else:
        free = encoder.places(readable)
        if shift or not has_all_labels or len(free) < encoder.width:
            hessian_factor = linalg.cho_factor(ridged_gram(matrix, nearness)[np.ix_(free, free)])
        gradients = matrix.T @ (costs[cohort] * nearness[:, None])
        directions = np.zeros(gradients.shape)
        directions[free] = linalg.cho_solve(hessian_factor, gradients[free], check_finite=False)
        tilts = matrix @ directions

        def scorer(mix: np.ndarray) -> Scorer:
            return LogisticScorer(encoder, np.stack([weights, directions @ mix]))

    return DecisionFamily(
        base,
        tilts,
        scorer,
        encoder.notes,
        loss,
        confidence=2 * np.abs(chance - expit(shift)),
        margin=2 * abs(rows.labels[labelled].mean() - expit(shift)),
    )


def _held_out(matrix: Any, labels: np.ndarray) -> np.ndarray:
    """Each row's score by a model that was fitted on the other folds."""
    fold, scores = np.arange(len(labels)) % _FOLDS, np.empty(len(labels))
    for own in (fold == index for index in range(_FOLDS)):
        scores[own] = matrix[own] @ fit_logistic(matrix[~own], labels[~own])[0]
    return scores


def least_squares_family(
    rows: Sample, features: Features, claim: Claim, permissions: Permissions
) -> ModelFamily:
    encoder = Encoder.fit(features)
    matrix, labelled = encoder.matrix(features, may_be_sparse=True), rows.labelled_rows
    weights = fit_least_squares(
        matrix if len(labelled) == len(rows) else matrix[labelled],
        rows.labels[labelled],
        of_rows(rows.weights, labelled),
    )
    base = matrix @ weights
    directions = _directions(matrix, encoder.places(permissions.readable(features)), rows, base, claim)
    return ModelFamily(
        base,
        matrix @ directions,
        lambda mix: LeastSquaresScorer(encoder, np.stack([weights, directions @ mix])),
        encoder.notes,
        SquaredError(),
    )


def shifted_family(
    rows: Sample,
    features: Features,
    encoder: Encoder,
    claim: Claim,
    predictions: np.ndarray,
    scorer: Callable[[Shift], Scorer],
    readable: Collection[str],
    max_shift: float | None,
) -> ModelFamily:
    """Around predictions that a user's model made."""
    plain = Shift(encoder, claim.ranges[:2], np.eye(1, encoder.width + 1)[0])
    matrix, base = encoder.matrix(features, may_be_sparse=True), plain.inside(predictions)
    directions = _directions(matrix, encoder.places(readable), rows, base, claim)
    errors = (base - rows.labels)[rows.labelled_rows]
    return ModelFamily(
        base,
        matrix @ directions,
        lambda mix: scorer(replace(plain, weights=np.r_[directions @ mix, 0])),
        encoder.notes,
        SquaredError(),
        restrictions=Restrictions.of_predictions(base, errors, scorer(plain)),
        max_shift=max_shift,
    )


def _directions(matrix: Any, free: list[int], rows: Sample, base: np.ndarray, claim: Claim) -> np.ndarray:
    """Of which only the `free` weights are not 0."""
    steered = _steered(rows, base, claim)
    directions = np.zeros((matrix.shape[1], steered.shape[1]))
    directions[free] = fit_least_squares(
        matrix if len(free) == len(directions) else matrix[:, free], steered, rows.weights
    )
    return directions


def _steered(rows: Sample, base: np.ndarray, claim: Claim) -> np.ndarray:
    """For each group its members, and their slopes in the measures that turn on the error's size."""
    stratum, strata = rows.counted
    predictions, columns = np.clip(base, *claim.ranges[:2]), dict[Any, np.ndarray]()
    for each in claim.estimands:
        measure, members = cast(PredictionMeasure, each.measure), strata.members(each.group)[stratum]
        columns[each.group] = members
        if measure.slope is not np.ones_like:
            joining, rising = measure.slopes(rows.labels, predictions, claim.ranges)
            counted, values = measure.numbers(rows.labels, predictions, claim.ranges)
            slopes = rising - joining * values.sum() / max(1, np.sum(counted))
            columns[each.group, each.name] = members * slopes / (np.abs(slopes).max() or 1)  # with no unit
    return np.column_stack(list(columns.values())).astype(float)
