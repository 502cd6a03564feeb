"""Clopper and Pearson's exact bound for a binomial.

Other values in [0, 1] fall short of their mean at most e times as often as a binomial does, once their total is
rounded up (Bentkus 2004, theorem 1.2). Which of the two applies must not depend on the values that were seen.
"""

from typing import Any

import numpy as np
from scipy import special

from .bound import Bound

_ROOT_SLACK = 1e-6  # how far under delta a Clopper-Pearson bound's tail may be


class ClopperPearson(Bound):
    name = "exact"
    is_binomial = bets_on_blocks = True

    def upper(self, values: np.ndarray, delta: float) -> float:
        return float(clopper_pearson_upper(values.sum(), np.int64(len(values)), delta))

    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        return clopper_pearson_upper(events, n, delta)

    def upper_at_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        return clopper_pearson_upper(np.ceil(mean * n), n, delta / np.e)

    def upper_of_any(self, values: np.ndarray, delta: float) -> float:
        return float(self.upper_at_moments(values.mean(), None, np.int64(len(values)), delta))


def clopper_pearson_upper(events: Any, n: Any, delta: float) -> Any:
    """SciPy's inverse only proposes a bound: at 999 events in 70,081 rows, 1.17 gives a fifth of the truth."""
    a, b = events + 1.0, np.maximum(n - events, 1.0)
    upper = special.betainccinv(a, b, delta * (1 - _ROOT_SLACK / 2))
    tail = special.betaincc(a, b, upper)
    is_wrong = ~((delta * (1 - _ROOT_SLACK) <= tail) & (tail <= delta)) & (events < n)
    if is_wrong.any():
        upper, (a, b) = np.array(upper), np.broadcast_arrays(a, b)
        upper[is_wrong] = _bisected_upper(a[is_wrong], b[is_wrong], delta)
    return np.where(events < n, upper, 1.0)


def _bisected_upper(a: np.ndarray, b: np.ndarray, delta: float) -> np.ndarray:
    standing, refuted = np.zeros(len(a)), np.ones(len(a))
    for _ in range(60):
        rate = (standing + refuted) / 2
        is_refuted = special.betaincc(a, b, rate) <= delta * (1 - _ROOT_SLACK / 2)
        standing, refuted = np.where(is_refuted, standing, rate), np.where(is_refuted, rate, refuted)
    return refuted
