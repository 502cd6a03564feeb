"""The size of the exact test, by enumerating every pair of counts over a grid of the null."""

import numpy as np
from scipy.stats import binom

from fair_seldonian.guarantee.joint import JointTest

# (a, b, c): the hypothesis a*p1 + b*p0 + c
HYPOTHESES = {
    "difference": [(1, -1, -0.1), (1, -1, -0.3), (-1, 1, 0.0)],
    "sum": [(1, 1, -1.0), (1, 2, -0.9), (-1, -1, 0.7)],
    "ratio": [(0.8, -1, 0.0), (-1.25, 1, 0.0)],
    "near 0 and 1": [(1, 1, -0.15), (-1, -1, 1.85), (1, -1, -0.9), (1, -1, -0.02)],
}


def passing_counts(a: float, b: float, c: float, n1: int, n0: int, delta: float) -> np.ndarray:
    def passes(x1: int, x0: int) -> bool:
        return JointTest.of([(a, np.array([x1]), n1), (b, np.array([x0]), n0)], c, delta).passes()

    return np.array([[passes(x1, x0) for x0 in range(n0 + 1)] for x1 in range(n1 + 1)])


def size(passing: np.ndarray, a: float, b: float, c: float) -> float:
    """The largest chance of passing, over rates on the boundary and beyond it."""
    n1, n0 = passing.shape[0] - 1, passing.shape[1] - 1
    ends = np.geomspace(1e-6, 0.01, 30)
    grid = np.r_[np.linspace(0, 1, 401), ends, 1 - ends]
    first = np.r_[grid, np.clip((-c - b * grid) / a, 0, 1)]
    second = np.r_[grid, np.clip((-c - a * grid) / b, 0, 1)]
    chance = binom.pmf(np.arange(n1 + 1), n1, first[:, None]) @ passing
    chance = chance @ binom.pmf(np.arange(n0 + 1), n0, second[:, None]).T
    return float(chance[a * first[:, None] + b * second + c >= -1e-12].max())
