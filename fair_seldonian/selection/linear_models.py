"""Ridge logistic regression and least squares, on dense or sparse matrices."""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

_INTERCEPT_RIDGE = 0.01  # keeps the fit finite when the rows hold one class; the other weights have 1
_CONVERGED = 1e-3  # the Newton decrement, in units of summed log loss
_WARM_START_ROWS = 4000
_BLOCK_ROWS = 4096


def ridge(width: int) -> np.ndarray:
    return np.r_[_INTERCEPT_RIDGE, np.ones(width - 1)]


def with_column(matrix: Any, column: np.ndarray) -> Any:
    if sparse.issparse(matrix):
        return sparse.hstack([matrix, column[:, None]], "csr")
    return np.hstack([matrix, column[:, None]])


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


def fit_least_squares(matrix: Any, targets: np.ndarray) -> np.ndarray:
    """With the logistic model's slight ridge, which keeps rare categories in hand. The first column is 1."""
    centre = targets.mean(axis=0)
    gram = weighted_gram(matrix, np.ones(len(targets))) + np.diag(ridge(matrix.shape[1]))
    weights = linalg.cho_solve(linalg.cho_factor(gram), matrix.T @ (targets - centre))
    weights[0] += centre
    return weights
