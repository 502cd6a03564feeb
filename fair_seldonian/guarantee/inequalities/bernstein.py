"""Maurer and Pontil (2009), theorem 4."""

from typing import Any

import numpy as np

from .bound import MomentBound


class EmpiricalBernstein(MomentBound):
    name = "empirical_bernstein"

    def upper_from_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        log_term = np.log(2 / delta)
        width = np.sqrt(2 * variance * log_term / n) + 7 * log_term / (3 * (n - 1))
        return np.where(n > 1, mean + width, np.inf)
