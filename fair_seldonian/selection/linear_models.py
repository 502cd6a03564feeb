"""Ridge logistic regression and least squares, on dense or sparse matrices. Rows may have weights."""

from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.special import expit, log_softmax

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


def weighed(values: np.ndarray, row_weights: np.ndarray | None) -> np.ndarray:
    """The rows are along the first axis."""
    return values if row_weights is None else (values.T * row_weights).T


def of_rows(row_weights: np.ndarray | None, rows: Any) -> np.ndarray | None:
    return None if row_weights is None else row_weights[rows]


def fit_logistic(
    matrix: Any, labels: np.ndarray, row_weights: np.ndarray | None = None
) -> tuple[np.ndarray, Any]:
    """Ridge logistic regression by damped Newton steps: the weights and the Hessian's Cholesky factor."""
    n, width = matrix.shape
    penalty = ridge(width)
    weights = np.zeros(width)
    if n > 4 * _WARM_START_ROWS:
        weights = fit_logistic(matrix[: n // 8], labels[: n // 8], of_rows(row_weights, slice(n // 8)))[0]

    totals = weighed(labels, row_weights)

    def loss(candidate: np.ndarray) -> tuple[float, np.ndarray]:
        score = matrix @ candidate
        softplus = np.maximum(score, 0) + np.log1p(np.exp(-np.abs(score)))
        return float(
            weighed(softplus, row_weights).sum() - score @ totals + penalty @ candidate**2 / 2
        ), score

    current, score = loss(weights)
    for _ in range(100):
        probability = expit(score)
        gradient = matrix.T @ weighed(probability - labels, row_weights) + penalty * weights
        hessian = ridged_gram(matrix, weighed(probability * (1 - probability), row_weights))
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


def fit_multinomial(
    matrix: Any, codes: np.ndarray, n_codes: int, row_weights: np.ndarray | None = None
) -> np.ndarray:
    """`[code, column]`. Newton's steps would take the square of the codes, so this is L-BFGS on whitened columns."""
    width, wanted = matrix.shape[1], np.eye(n_codes)[codes]
    penalty = ridge(width)[:, None]
    curvature = ridged_gram(matrix, weighed(np.full(len(codes), 1 / n_codes), row_weights))
    whitening = linalg.solve_triangular(linalg.cholesky(curvature), np.eye(width))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = whitening @ point.reshape(width, n_codes)
        log_chances = log_softmax(matrix @ weights, axis=1)
        gradient = matrix.T @ weighed(np.exp(log_chances) - wanted, row_weights) + penalty * weights
        value = (penalty * weights**2).sum() / 2 - weighed(log_chances * wanted, row_weights).sum()
        return float(value), (whitening.T @ gradient).ravel()

    stops = {"maxiter": 60, "gtol": 0.03}  # in these units, a weight's standard error is about 1
    found = optimize.minimize(loss, np.zeros(width * n_codes), jac=True, method="L-BFGS-B", options=stops)
    return (whitening @ found.x.reshape(width, n_codes)).T


def ridged_gram(matrix: Any, row_weights: np.ndarray) -> np.ndarray:
    penalty = np.diag(ridge(matrix.shape[1]))
    if sparse.issparse(matrix):
        return (matrix.T @ (matrix * row_weights[:, None])).toarray() + penalty
    gram, roots = np.zeros((matrix.shape[1],) * 2), np.sqrt(row_weights)[:, None]
    for start in range(0, len(matrix), _BLOCK_ROWS):
        block = matrix[start : start + _BLOCK_ROWS] * roots[start : start + _BLOCK_ROWS]
        gram += block.T @ block
    return gram + penalty


def fit_least_squares(matrix: Any, targets: np.ndarray, row_weights: np.ndarray | None = None) -> np.ndarray:
    """With the logistic model's slight ridge, which keeps rare categories in hand. The first column is 1."""
    centre = np.average(targets, axis=0, weights=row_weights)
    gram = ridged_gram(matrix, weighed(np.ones(len(targets)), row_weights))
    weights = linalg.cho_solve(linalg.cho_factor(gram), matrix.T @ weighed(targets - centre, row_weights))
    weights[0] += centre
    return weights
