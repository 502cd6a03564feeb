"""The logistic family. A tilt is the Newton direction of a rate with its decisions smoothed to sigmoid(z)."""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logit

from ..data.encoder import Encoder
from ..data.features import Features
from ..data.sample import Sample
from ..models.logistic import LogisticScorer
from .family import Family
from .objective import Objective, cut_for_rate

_INTERCEPT_RIDGE = 0.01  # keeps the fit finite when the rows hold one class; the other weights have 1
_CONVERGED = 1e-3  # the Newton decrement, in units of summed log loss
_WARM_START_ROWS = 4000
_BLOCK_ROWS = 4096
_FOLDS = 5


def logistic_family(rows: Sample, features: Features, costs: np.ndarray, objective: Objective) -> Family:
    """`costs[row]` is what deciding 1 for it adds to each of the counts to be steered."""
    encoder = Encoder.fit(features)
    matrix, labelled = encoder.matrix(features, may_be_sparse=True), rows.labelled_rows
    has_all_labels = len(labelled) == len(rows)
    weights, hessian_factor = fit_logistic(
        matrix if has_all_labels else matrix[labelled], rows.labels[labelled]
    )
    base = matrix @ weights
    # No safety row has a label, so these give the accuracy.
    if rows.roster.unlabelled and not costs[labelled].any():
        base[labelled] = _held_out(matrix[labelled], rows.labels[labelled])
    chance, rate = expit(base), objective.selection_rate
    shift = logit(objective.cut_off) if rate is None else cut_for_rate(base[rows.applicant_rows], rate)
    weights[0], base = weights[0] - shift, base - shift
    smoothed = expit(base) if shift else chance
    nearness = smoothed * (1 - smoothed)
    if shift or not has_all_labels:
        hessian_factor = linalg.cho_factor(weighted_gram(matrix, nearness) + np.diag(ridge(encoder.width)))
    directions = linalg.cho_solve(hessian_factor, matrix.T @ (costs * nearness[:, None]), check_finite=False)
    return Family(
        base,
        matrix @ directions,
        2 * np.abs(chance - expit(shift)),
        2 * abs(rows.labels[labelled].mean() - expit(shift)),
        lambda mix: LogisticScorer(encoder, np.stack([weights, directions @ mix])),
        encoder.notes,
        objective,
    )


def _held_out(matrix: Any, labels: np.ndarray) -> np.ndarray:
    """Each row's score by a model that was fitted on the other folds."""
    fold, scores = np.arange(len(labels)) % _FOLDS, np.empty(len(labels))
    for own in (fold == index for index in range(_FOLDS)):
        scores[own] = matrix[own] @ fit_logistic(matrix[~own], labels[~own])[0]
    return scores


def ridge(width: int) -> np.ndarray:
    return np.r_[_INTERCEPT_RIDGE, np.ones(width - 1)]


def fit_logistic(matrix: Any, labels: np.ndarray) -> tuple[np.ndarray, Any]:
    """Ridge logistic regression by damped Newton steps: the weights and the Hessian's Cholesky factor."""
    n, width = matrix.shape
    penalty = ridge(width)
    weights = np.zeros(width)
    if n > 4 * _WARM_START_ROWS:
        weights = fit_logistic(matrix[: n // 8], labels[: n // 8])[0]

    def loss(candidate: np.ndarray) -> tuple[float, np.ndarray]:
        score = matrix @ candidate
        softplus = np.maximum(score, 0) + np.log1p(np.exp(-np.abs(score)))
        return float(softplus.sum() - score @ labels + penalty @ candidate**2 / 2), score

    current, score = loss(weights)
    for _ in range(100):
        probability = expit(score)
        gradient = matrix.T @ (probability - labels) + penalty * weights
        hessian = weighted_gram(matrix, probability * (1 - probability)) + np.diag(penalty)
        factor = linalg.cho_factor(hessian, check_finite=False)
        step = linalg.cho_solve(factor, gradient, check_finite=False)
        if gradient @ step < _CONVERGED * width:
            return weights - step, factor
        for _ in range(30):
            reached, score = loss(weights - step)
            if reached < current:
                break
            step /= 2
        weights, current = weights - step, reached
    return weights, factor


def weighted_gram(matrix: Any, row_weights: np.ndarray) -> np.ndarray:
    if sparse.issparse(matrix):
        return (matrix.T @ (matrix * row_weights[:, None])).toarray()
    gram, roots = np.zeros((matrix.shape[1],) * 2), np.sqrt(row_weights)[:, None]
    for start in range(0, len(matrix), _BLOCK_ROWS):
        block = matrix[start : start + _BLOCK_ROWS] * roots[start : start + _BLOCK_ROWS]
        gram += block.T @ block
    return gram
