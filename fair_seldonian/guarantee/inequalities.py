"""One-sided bounds on the mean of independent samples in [0, 1].

Each function gives an upper bound that is wrong with probability at most delta. A lower bound is
one minus the upper bound of the mirrored samples.
"""

from enum import StrEnum
from typing import Any

import numpy as np
from scipy import special

from ..errors import InputError


class Inequality(StrEnum):
    HOEFFDING = "hoeffding"
    EMPIRICAL_BERNSTEIN = "empirical_bernstein"
    BETTING = "betting"
    T_TEST = "t_test"
    EXACT = "exact"
    HOEFFDING_INEQUALITY = "hoeffding"  # the published framework's spelling

    @classmethod
    def named(cls, name: object) -> "Inequality":
        member = cls.__members__.get(name.upper()) if isinstance(name, str) else None
        if member is None:
            raise InputError(f"Unknown inequality {name!r}. Choose from: {', '.join(cls)}.")
        return member


def half_width(inequality: Inequality, variance: Any, n: Any, delta: float) -> Any:
    """For the three symmetric inequalities. `variance` is the sample variance, divided by n - 1."""
    with np.errstate(all="ignore"):
        if inequality is Inequality.HOEFFDING:
            return np.sqrt(np.log(1 / delta) / (2 * n))
        if inequality is Inequality.EMPIRICAL_BERNSTEIN:  # Maurer and Pontil 2009, theorem 4
            log_term = np.log(2 / delta)
            width = np.sqrt(2 * variance * log_term / n) + 7 * log_term / (3 * (n - 1))
        elif inequality is Inequality.T_TEST:
            width = np.maximum(0.0, -special.stdtrit(n - 1, delta)) * np.sqrt(variance / n)
        else:
            raise ValueError(f"{inequality} has no symmetric half-width")
    return np.where(n > 1, width, np.inf)


def upper_from_moments(inequality: Inequality, mean: Any, variance: Any, n: Any, delta: float) -> Any:
    upper = mean + half_width(inequality, variance, n, delta)
    if inequality is Inequality.T_TEST:
        # Equal samples would give zero width. By Markov's inequality they rule out only the means
        # above this one; for zeros it is the Clopper-Pearson bound.
        with np.errstate(all="ignore"):
            upper = np.where(variance > 0, upper, 1 - (1 - mean) * delta ** np.divide(1, n))
    return np.minimum(upper, 1.0)


_ROOT_SLACK = 1e-6  # how far under delta a Clopper-Pearson bound's tail may be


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


def upper_from_counts(inequality: Inequality, events: Any, n: Any, delta: float) -> Any:
    """For 0/1 samples and any inequality but betting, which needs their order. NaN where n is 0."""
    if inequality is Inequality.EXACT:
        upper = clopper_pearson_upper(events, n, delta)
    else:
        mean = events / np.maximum(n, 1)
        variance = mean * (1 - mean) * n / np.maximum(n - 1, 1)
        upper = upper_from_moments(inequality, mean, variance, n, delta)
    return np.where(n > 0, upper, np.nan)


_LARGEST_STAKE = 0.75  # the share of the capital that one round may lose
_BISECTIONS = 24


def betting_upper(samples: np.ndarray, delta: float) -> float:
    """Waudby-Smith and Ramdas (2024). The samples must be in an order that ignores their values.

    Against a mean m, each round multiplies the capital by 1 + bet * (m - x), with a bet fixed by
    earlier samples. At the true mean this is a non-negative martingale, so by Ville's inequality it
    ever reaches 1 / delta with probability at most delta. Each factor rises with m, so the refuted
    means form an interval, and bisection returns a point inside it.
    """
    n = len(samples)
    if n == 0:
        return float("nan")
    goal = np.log(1 / delta)
    rounds = np.arange(2, n + 2)
    running_mean = (0.5 + np.cumsum(samples)) / rounds
    running_variance = (0.25 + np.cumsum((samples - running_mean) ** 2)) / rounds
    bets = np.sqrt(2 * goal / (n * np.concatenate([[0.25], running_variance[:-1]])))
    standing, refuted = 0.0, 1.0
    for _ in range(_BISECTIONS):
        mean = (standing + refuted) / 2
        stakes = np.minimum(bets, _LARGEST_STAKE / (1 - mean))
        if np.cumsum(np.log1p(stakes * (mean - samples))).max() >= goal:
            refuted = mean
        else:
            standing = mean
    return refuted


def upper_from_samples(inequality: Inequality, samples: np.ndarray, delta: float) -> float:
    n = np.int64(len(samples))
    if inequality is Inequality.BETTING:
        return betting_upper(samples, delta)
    if inequality is Inequality.EXACT:
        return float(clopper_pearson_upper(samples.sum(), n, delta))
    variance = samples.var(ddof=1) if np.ptp(samples) > 0 else 0.0
    return float(upper_from_moments(inequality, samples.mean(), variance, n, delta))
