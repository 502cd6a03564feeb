"""What an inequality is: an upper bound on the mean of independent values in [0, 1].

It may be wrong with probability at most delta. A lower bound is one minus the upper bound of the
mirrored values.
"""

import math
from abc import ABC, abstractmethod
from enum import StrEnum
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from ..errors import InputError, require_method
from .hedged_bet import Hedge, has_won, usual_margin


class Bound(ABC):
    name: str
    needs_order = False  # it reads the values one by one, so counts will not do
    is_approximate = False  # it can be wrong more often than delta
    is_binomial = False  # `upper` takes only zeros and ones, and it brings the exact joint test
    keeps_events = True  # with `needs_order`: it reads 0/1 values afresh each time, and no transcript
    # A transcript has them to about one row, since all their digits would spell out the order.
    rounds_bounds = False
    bets_on_blocks = False  # under `tight`, it brings the hedged test of whole hypotheses
    joins_rows = False  # under `affine`, Hoeffding's width covers several row sets with no blocks
    is_supplied = False  # it is a user's, and nothing here vouches for it

    @abstractmethod
    def upper(self, values: np.ndarray, delta: float) -> float:
        """From at least one value, in an order that ignores the values."""

    @abstractmethod
    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        """From arrays of counts of 0/1 values, with n > 0. With `needs_order` it only ever predicts."""

    def upper_at_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        """For values that need not be 0 or 1. With `needs_order` it predicts, from a rate of that variance."""
        rate = 0.5 - np.sqrt(np.maximum(0.25 - variance, 0))
        return np.minimum(mean + self.upper_at_rate(rate * n, n, delta) - rate, 1)

    def upper_of_any(self, values: np.ndarray, delta: float) -> float:
        return self.upper(values, delta)

    def upper_from_sums(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        """NaN where the mean is."""
        with np.errstate(all="ignore"):
            upper = self.upper_at_moments(np.nan_to_num(mean), variance, np.maximum(n, 1e-9), delta)
        return np.where(np.isnan(mean), np.nan, upper)

    def upper_from_counts(self, events: Any, n: Any, delta: float) -> Any:
        """NaN where n is 0."""
        with np.errstate(all="ignore"):
            return np.where(n > 0, self.upper_at_rate(events, n, delta), np.nan)


class MomentBound(Bound):
    """One that reads only the mean, the sample variance (divided by n - 1) and n."""

    @abstractmethod
    def upper_from_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any: ...

    def upper(self, values: np.ndarray, delta: float) -> float:
        variance = values.var(ddof=1) if np.ptp(values) > 0 else 0.0
        with np.errstate(all="ignore"):
            upper = self.upper_from_moments(values.mean(), variance, np.int64(len(values)), delta)
        return float(np.minimum(upper, 1.0))

    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        mean = events / np.maximum(n, 1)
        variance = mean * (1 - mean) * n / np.maximum(n - 1, 1)
        return np.minimum(self.upper_from_moments(mean, variance, n, delta), 1.0)

    def upper_at_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        return np.minimum(self.upper_from_moments(mean, variance, n, delta), 1.0)


class Hoeffding(MomentBound):
    name = "hoeffding"
    joins_rows = True

    def upper_from_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        return mean + np.sqrt(np.log(1 / delta) / (2 * n))


class EmpiricalBernstein(MomentBound):
    name = "empirical_bernstein"

    def upper_from_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        log_term = np.log(2 / delta)
        width = np.sqrt(2 * variance * log_term / n) + 7 * log_term / (3 * (n - 1))
        return np.where(n > 1, mean + width, np.inf)


class Student(MomentBound):
    name = "t_test"
    is_approximate = True

    def upper_from_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        width = np.maximum(0.0, -special.stdtrit(n - 1, delta)) * np.sqrt(variance / n)
        # Equal values would give zero width. By Markov's inequality they rule out only the means
        # above this one; for zeros it is the Clopper-Pearson bound.
        if_all_equal = 1 - (1 - mean) * delta ** np.divide(1, n)
        return np.where(variance > 0, np.where(n > 1, mean + width, np.inf), if_all_equal)


# Clopper and Pearson's exact bound for a binomial.
#
# Other values in [0, 1] fall short of their mean at most e times as often as a binomial does, once their total is
# rounded up (Bentkus 2004, theorem 1.2). Which of the two applies must not depend on the values that were seen.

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


# Waudby-Smith and Ramdas (2024).
#
# Against a mean m, each round multiplies the capital by 1 + bet * (m - x), with a bet fixed by
# earlier values. At the true mean this is a non-negative martingale, so by Ville's inequality it
# ever reaches 1 / delta with probability at most delta. Each factor rises with m, so the refuted
# means form an interval, and bisection returns a point inside it.

_LARGEST_STAKE = 0.75  # the share of the capital that one round may lose
_BISECTIONS = 24


class Betting(Bound):
    name = "betting"
    needs_order = rounds_bounds = True
    keeps_events = False

    def upper(self, values: np.ndarray, delta: float) -> float:
        n = len(values)
        goal = np.log(1 / delta)
        rounds = np.arange(2, n + 2)
        running_mean = (0.5 + np.cumsum(values)) / rounds
        running_variance = (0.25 + np.cumsum((values - running_mean) ** 2)) / rounds
        bets = np.sqrt(2 * goal / (n * np.concatenate([[0.25], running_variance[:-1]])))
        standing, refuted = 0.0, 1.0
        for _ in range(_BISECTIONS):
            mean = (standing + refuted) / 2
            stakes = np.minimum(bets, _LARGEST_STAKE / (1 - mean))
            if np.cumsum(np.log1p(stakes * (mean - values))).max() >= goal:
                refuted = mean
            else:
                standing = mean
        return refuted

    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        """Counts have no order to bet on, so this follows the bound's typical width."""
        rate, per_row = events / n, np.log(1 / delta) / n
        return np.minimum(rate + 0.85 * np.sqrt(2 * rate * (1 - rate) * per_row) + per_row, 1)


# The hedged bet of `hedged_bet.py`, turned into a bound.
#
# Winning at one level need not mean winning at a higher one, so no search can skip levels. They lie on a grid that
# n alone fixes, and are refuted from the top down until one stands. That errs only if the highest level at or
# below the true mean is refuted, which is a single test. A rough bound at a sliver of delta says where to start.

_SLIVER = 1 / 100
_LEVELS = 200  # in [0, 1], times the root of n
_CELLS_AT_ONCE = 2_000_000


class Hedged(Bound):
    name = "hedged"
    needs_order = bets_on_blocks = True
    keeps_events = False

    def upper(self, values: np.ndarray, delta: float) -> float:
        refuted = EmpiricalBernstein().upper(values, delta * _SLIVER)
        hedge, steps = Hedge(len(values), delta * (1 - _SLIVER)), math.ceil(_LEVELS * math.sqrt(len(values)))
        levels = np.arange(min(math.floor(refuted * steps), steps - 1), values.mean() * steps, -1) / steps
        for some in np.array_split(levels, len(levels) * len(values) // _CELLS_AT_ONCE + 1):
            wins = has_won(hedge.play(values - some[:, None], 1 - some)) if len(some) else []
            for level, is_won in zip(some, wins, strict=True):
                if not is_won:
                    return refuted
                refuted = float(level)
        return refuted

    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        rate = events / n
        return self.upper_at_moments(rate, rate * (1 - rate), n, delta)

    def upper_at_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        return np.minimum(mean + usual_margin(np.sqrt(variance), 1 - mean, n, delta), 1)


# For predictions it is tried on made-up values: at these rates, and at sizes that double up to a limit.
_RATES = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2
_MOST_DOUBLINGS = 14


class Supplied(Bound):
    needs_order = is_supplied = True

    def __init__(self, given: Any) -> None:
        require_method("inequality", given, "upper", "values", "delta")
        # With its dot, the name is never that of a built-in inequality.
        self.given, self.name = given, f"{type(given).__module__}.{type(given).__qualname__}"
        self._tried: dict[tuple[int, float], np.ndarray] = {}

    def upper(self, values: np.ndarray, delta: float) -> float:
        # Raising a bound keeps it valid, and keeps a wrong one from passing rows that plainly fail.
        return min(max(self._asked(values, delta), float(values.mean())), 1.0)

    def _asked(self, values: np.ndarray, delta: float) -> float:
        try:
            upper = self.given.upper(values.copy(), float(delta))
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(
                f"The inequality {self.name} raised {error!r} on {len(values):,} value(s)."
            ) from error
        upper = upper.item() if isinstance(upper, np.ndarray) and upper.ndim == 0 else upper
        if isinstance(upper, bool) or not isinstance(upper, Real):
            raise InputError(f"The inequality {self.name} must return one number, not {upper!r}.")
        return 1.0 if math.isnan(upper) else float(upper)

    def is_refuted(self, delta: float) -> bool:
        """No valid bound is below 1 on ones, or below Clopper-Pearson on zeros."""
        least = (1 - delta ** (1 / 100), 1)
        return any(self._asked(np.full(100, float(value)), delta) < least[value] - 1e-6 for value in (0, 1))

    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        """Interpolates width * sqrt(n), which changes slowly, between the sizes and rates tried."""
        n = np.maximum(n, 1e-9)
        rate, doublings = events / n, np.clip(np.log2(n), 1, _MOST_DOUBLINGS)
        width = sum(
            np.maximum(1 - np.abs(doublings - each), 0) * np.interp(rate, *self._widths(each, delta))
            for each in range(int(doublings.min()), math.ceil(doublings.max()) + 1)
        )
        return np.minimum(rate + width / np.sqrt(n), 1)

    def _widths(self, doublings: int, delta: float) -> np.ndarray:
        """Some rates, and width * sqrt(n) at each, from values with their ones evenly spread."""
        if (doublings, delta) not in self._tried:
            n = 2**doublings
            rates = np.unique(np.rint(_RATES * n)) / n
            uppers = np.array(
                [self.upper(np.diff(np.floor(np.arange(n + 1) * each)), delta) for each in rates]
            )
            # A bound cut off at 1 says nothing of the width.
            telling = (uppers < 1) | (rates == 0)
            self._tried[doublings, delta] = np.array([rates, (uppers - rates) * math.sqrt(n)])[:, telling]
        return self._tried[doublings, delta]


_BUILT_IN = {
    each.name: each
    for each in (Hoeffding(), EmpiricalBernstein(), Betting(), Student(), ClopperPearson(), Hedged())
}


class Inequality(StrEnum):
    """The built-in inequalities' names. Wherever one is taken, so is its text.

    Examples
    --------
    >>> fs.Inequality.HOEFFDING == "hoeffding"
    True
    """

    HOEFFDING = Hoeffding.name
    EMPIRICAL_BERNSTEIN = EmpiricalBernstein.name
    BETTING = Betting.name
    T_TEST = Student.name
    EXACT = ClopperPearson.name
    HEDGED = Hedged.name
    HOEFFDING_INEQUALITY = Hoeffding.name  # the published framework's spelling


def bound_for(inequality: object) -> Bound:
    """From a name, or from a user's object with `upper(values, delta)`."""
    if isinstance(inequality, str):
        if inequality.upper() not in Inequality.__members__:
            raise InputError(
                f"Unknown inequality {inequality!r}. Choose from: {', '.join(Inequality)}. Your own "
                f"is an object, or in a config {{_target_: mine.Bound}}."
            )
        return _BUILT_IN[Inequality[inequality.upper()]]
    # By exact type: a user's subclass of one of ours is still the user's.
    if isinstance(inequality, Bound) and type(inequality) in (Supplied, *map(type, _BUILT_IN.values())):
        return inequality
    return Supplied(inequality)
