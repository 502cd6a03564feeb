"""Where a regressor's base comes from: least squares, an estimator fitted here, or predictions that exist.

A tilt is the linear function of the features nearest to a measure's slope in each row's prediction. For least
squares that is the Newton direction, H⁻¹∇g.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ...data.encoder import Encoder, copy_notes
from ...data.features import Features
from ...data.sample import Sample
from ...guarantee.expression import measures_in
from ...guarantee.safety import Claim
from ...models.least_squares import LeastSquaresScorer
from ...models.regressor import RegressorScorer
from ...models.responses import predictions_of
from ...models.scorer import Scorer
from ...models.shift import Shift
from ...models.trained import Wiring
from ..feeds import Feed, fitted_on_any_feed, seeded
from ..logistic import ridge, weighted_gram
from .ground import SLOPES, ValueFamily


def fit_least_squares(matrix: Any, targets: np.ndarray) -> np.ndarray:
    """With the logistic model's slight ridge, which keeps rare categories in hand. The first column is 1."""
    centre = targets.mean(axis=0)
    gram = weighted_gram(matrix, np.ones(len(targets))) + np.diag(ridge(matrix.shape[1]))
    weights = linalg.cho_solve(linalg.cho_factor(gram), matrix.T @ (targets - centre))
    weights[0] += centre
    return weights


def least_squares_family(rows: Sample, features: Features, claim: Claim) -> ValueFamily:
    encoder = Encoder.fit(features)
    matrix, labelled = encoder.matrix(features, may_be_sparse=True), rows.labelled_rows
    weights = fit_least_squares(
        matrix if len(labelled) == len(rows) else matrix[labelled], rows.labels[labelled]
    )
    base = matrix @ weights
    directions = fit_least_squares(matrix, _steered(rows, base, claim))
    return ValueFamily(
        base,
        matrix @ directions,
        lambda mix: LeastSquaresScorer(encoder, np.stack([weights, directions @ mix])),
        encoder.notes,
        False,
    )


def shifted_family(
    rows: Sample,
    features: Features,
    encoder: Encoder,
    claim: Claim,
    base: np.ndarray,
    scorer: Callable[[Shift], Scorer],
) -> ValueFamily:
    """Around predictions from elsewhere, which the tilt reads beside the features."""
    shift = Shift(encoder, claim.ranges[:2], np.zeros(0))
    matrix, own = shift.encoder.matrix(features, may_be_sparse=True), shift.inside(base)[:, None]
    # The ridge is meant for standardised columns.
    centre, spread = float(own.mean()), float(own.std()) or 1.0
    own = (own - centre) / spread
    matrix = sparse.hstack([matrix, own], "csr") if sparse.issparse(matrix) else np.hstack([matrix, own])
    directions = fit_least_squares(matrix, _steered(rows, base, claim))
    tilts = matrix @ directions
    directions[-1] /= spread
    directions[0] -= centre * directions[-1]
    return ValueFamily(
        shift.inside(base),
        tilts,
        lambda mix: scorer(replace(shift, weights=directions @ mix)),
        shift.encoder.notes,
        True,
    )


def regressor_family(
    estimator: Any, rows: Sample, features: Features, claim: Claim, seed: int
) -> ValueFamily:
    from sklearn.base import clone  # scikit-learn is slow to import

    from ..one_offs import without_one_offs

    estimator, labelled = seeded(estimator, seed % 2**32), rows.labelled_rows

    def fit(source: Features, own: np.ndarray, feed: Feed) -> RegressorScorer:
        part = source.take(own)
        names = [str(name) for name in getattr(source.given, "columns", ())]
        wiring = Wiring(names, None, [], 0, feed.texts, constants=features.group_copies) if feed.raw else None
        scorer = RegressorScorer(None, wiring, False, Shift(Encoder.fit(part), claim.ranges[:2], np.zeros(0)))
        return replace(scorer, estimator=clone(estimator).fit(scorer.inputs(part), rows.labels[own]))

    def predict(scorer: RegressorScorer, own: np.ndarray) -> np.ndarray:
        return predictions_of(scorer.estimator, scorer.inputs(features.take(own)), len(own))

    def cross_fit(feed: Feed) -> ValueFamily:
        """In-sample errors flatter a flexible model, so the path is judged on held-out folds."""
        final = fit(features, labelled, feed)
        masked = without_one_offs(features, final.estimator) if feed.raw else None
        final = final if masked is None else fit(masked, labelled, feed)
        folds, base = 3 if len(labelled) > 5000 else 5, np.empty(len(rows))
        for fold in range(folds):
            held_out = labelled[fold::folds]
            base[held_out] = predict(
                fit(masked or features, np.setdiff1d(labelled, held_out), feed), held_out
            )
        if len(others := np.setdiff1d(np.arange(len(rows)), labelled)):
            base[others] = predict(final, others)
        family = shifted_family(
            rows, features, final.encoder, claim, base, lambda shift: replace(final, shift=shift)
        )
        return replace(family, is_given=False, notes=copy_notes(features) if feed.raw else family.notes)

    family, notes = fitted_on_any_feed(estimator, features, cross_fit)
    return replace(family, notes=(*family.notes, *notes))


def _steered(rows: Sample, base: np.ndarray, claim: Claim) -> np.ndarray:
    """For each group its members, and their slopes in the measures that turn on the error's size."""
    (stratum, strata), errors = rows.counted, np.clip(base, *claim.ranges[:2]) - rows.labels
    errors /= errors.std() or 1.0
    wanted = (
        (each.group, slope)
        for each in measures_in(claim.expression)
        for slope in (np.ones_like, SLOPES[each.name])
    )
    return np.column_stack(
        [strata.members(group)[stratum] * slope(errors) for group, slope in dict.fromkeys(wanted)]
    )
