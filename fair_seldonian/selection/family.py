"""A family of models, whose scores are base(x) - multiplier * tilt(x); and the built-in linear ones.

The base is the unconstrained score. The tilt estimates how much raising a row's output adds to a constraint, so the
multiplier is a Lagrange multiplier and the family is its path. For a linear model a tilt is the Newton direction of a
measure, with any decisions smoothed to sigmoid(z).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from scipy import linalg
from scipy.special import expit

from ..data.encoder import Encoder
from ..data.features import Features
from ..data.sample import Sample
from ..findings import Finding
from ..guarantee.measures import PredictionMeasure
from ..guarantee.safety import Claim
from ..models.scorers import LeastSquaresScorer, LogisticScorer, Scorer, Shift
from .linear_models import fit_least_squares, fit_logistic, ridge, weighted_gram, with_column
from .loss import Costs, Loss, SquaredError, cut_for_rate

_FOLDS = 5


@dataclass(frozen=True)
class ModelFamily:
    """On the candidate rows. Any weighted sum of the columns of `tilts` is a tilt."""

    base: np.ndarray
    tilts: np.ndarray
    scorer: Callable[[np.ndarray], Scorer]  # from the weights of that sum
    notes: tuple[Finding, ...]
    loss: Loss

    def noting(self, *notes: Finding) -> Self:
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class DecisionFamily(ModelFamily):
    """Its models decide 1 where the score is positive."""

    loss: Costs
    confidence: np.ndarray  # 2 |P(Y = 1 | x) - the cut-off|: what is lost by flipping a row's decision
    margin: float  # 2 |P(Y = 1) - the cut-off|: the same, for a rule that reads nothing
    applicants: np.ndarray | None = None  # the rows on which a selection rate is kept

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


def logistic_family(rows: Sample, features: Features, costs: np.ndarray, loss: Costs) -> DecisionFamily:
    """`costs[row]` is what deciding 1 for it adds to each of the counts to be steered."""
    encoder = Encoder.fit(features)
    matrix, labelled = encoder.matrix(features, may_be_sparse=True), rows.labelled_rows
    has_all_labels = len(labelled) == len(rows)
    weights, hessian_factor = fit_logistic(
        matrix if has_all_labels else matrix[labelled], rows.labels[labelled]
    )
    base = matrix @ weights
    # No safety row has a label, so these give the accuracy.
    if rows.sampling_frame.unlabelled and not costs[labelled].any():
        base[labelled] = _held_out(matrix[labelled], rows.labels[labelled])
    chance, shift = expit(base), loss.log_odds_cut_off(base[rows.applicant_rows])
    weights[0], base = weights[0] - shift, base - shift
    smoothed = expit(base) if shift else chance
    nearness = smoothed * (1 - smoothed)
    if shift or not has_all_labels:
        hessian_factor = linalg.cho_factor(weighted_gram(matrix, nearness) + np.diag(ridge(encoder.width)))
    directions = linalg.cho_solve(hessian_factor, matrix.T @ (costs * nearness[:, None]), check_finite=False)
    return DecisionFamily(
        base,
        matrix @ directions,
        lambda mix: LogisticScorer(encoder, np.stack([weights, directions @ mix])),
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


def least_squares_family(rows: Sample, features: Features, claim: Claim) -> ModelFamily:
    encoder = Encoder.fit(features)
    matrix, labelled = encoder.matrix(features, may_be_sparse=True), rows.labelled_rows
    weights = fit_least_squares(
        matrix if len(labelled) == len(rows) else matrix[labelled], rows.labels[labelled]
    )
    base = matrix @ weights
    directions = fit_least_squares(matrix, _steered(rows, base, claim))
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
    base: np.ndarray,
    scorer: Callable[[Shift], Scorer],
) -> ModelFamily:
    """Around predictions from elsewhere, which the tilt reads beside the features."""
    shift = Shift(encoder, claim.ranges[:2], np.zeros(0))
    own = shift.inside(base)
    # The ridge is meant for standardised columns.
    centre, spread = float(own.mean()), float(own.std()) or 1.0
    matrix = with_column(encoder.matrix(features, may_be_sparse=True), (own - centre) / spread)
    directions = fit_least_squares(matrix, _steered(rows, base, claim))
    tilts = matrix @ directions
    directions[-1] /= spread
    directions[0] -= centre * directions[-1]
    return ModelFamily(
        own,
        tilts,
        lambda mix: scorer(replace(shift, weights=directions @ mix)),
        encoder.notes,
        SquaredError(),
    )


def _steered(rows: Sample, base: np.ndarray, claim: Claim) -> np.ndarray:
    """For each group its members, and their slopes in the measures that turn on the error's size."""
    stratum, strata = rows.counted
    errors = np.clip(base, *claim.ranges[:2]) - rows.labels
    spread = errors.std() or 1.0
    columns = {}
    for each in claim.estimands:
        measure, members = cast(PredictionMeasure, each.measure), strata.members(each.group)[stratum]
        for slope, power in ((np.ones_like, 1), (measure.slope, measure.power)):
            columns[each.group, slope] = members * slope(errors) / spread ** (power - 1)  # with no unit
    return np.column_stack(list(columns.values()))
