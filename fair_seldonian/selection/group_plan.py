"""Plans a cut-off for each group: the most accurate windows whose chances of a violation sum to at most delta.

It is tried under `use_sensitive`, for `tight` with its own inequality and no `selection_rate`, where each comparison is
of one rate (PR, TPR or FPR) in two groups that share nobody. It is taken if the candidate rows foresee a better result
than the path's. `max_shift` still holds, and ties that fill a window give No Solution Found.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize
from scipy.special import log_ndtr, logsumexp, ndtr

from ..data.sample import Sample
from ..guarantee.means import cell_of
from ..guarantee.order_statistics import RateComparisons
from ..guarantee.safety import Claim, Window
from .family import DecisionFamily
from .forecast import Sizes
from .loss import plain_number

_RATES = np.linspace(0, 1, 257)
_FEWEST_ROWS, _ROWS_OF_A_BIN, _MOST_BINS = 5, 8, 48
_NARROWEST, _ROWS_FOR_A_PLACE = 3, 250  # of a window
_NEARBY, _FEWEST_NEARBY = 0.05, 40  # on either side of a cut-off, as a share of the group and in rows
_CLEARANCE = 2.0  # standard errors, from a rate at which the limit on the shift would bind
_TRIES = 12


class Outlook(NamedTuple):
    rates: np.ndarray  # that each group is to accept
    widths: np.ndarray  # of the windows, in rows
    chance: float
    regret: float


@dataclass(frozen=True)
class GroupPlan:
    """What the candidate rows say of each group, by the share of it that is accepted. It holds nobody's score."""

    comparisons: RateComparisons
    delta: float
    counted: np.ndarray  # the candidate rows of each group's rate
    slopes: np.ndarray  # [group, rate], of the regret
    ties: np.ndarray  # [group, rate]: the share of the group that ties with a row near there
    reach: np.ndarray  # [end, group]: the rates at the limits on the shift. Infinite without them.

    @classmethod
    def of(cls, claim: Claim, rows: Sample, family: DecisionFamily) -> Self | None:
        """None where cut-offs by group do not apply."""
        comparisons = RateComparisons.of(claim)
        if comparisons is None or family.loss.selection_rate is not None:
            return None
        score = family.base if family.restrictions is None else family.restrictions.score
        gain = family.confidence * np.sign(family.base) / len(rows) / family.lead
        low, high = family.limits or (-np.inf, np.inf)
        found = []
        for members, counted in rows_of(comparisons, rows):
            if counted.sum() < _FEWEST_ROWS:
                return None
            reach = [(family.base[counted] > each).mean() if family.limits else -each for each in (high, low)]
            slopes = _slopes(_rates_above(score[members], score[counted]), gain[members], counted.sum())
            found.append((counted.sum(), slopes, _ties(score[counted]), reach))
        sizes, slopes, ties, ends = map(np.array, zip(*found, strict=True))
        return cls(comparisons, claim.delta, sizes, slopes, ties, ends.T)

    def outlook(self, sizes: Sizes, slack: float = 0.0) -> Outlook:
        """By a normal approximation."""
        return self._solved(self.counted * sizes.safety, self.delta, sizes.candidate, slack)

    def windows(self, sizes: np.ndarray) -> tuple[Window, ...]:
        """From the numbers of safety rows alone. If none keep the promise, the test refuses the last that were tried."""
        aim, most = self.delta, self.delta * (1 - 1e-6)
        for attempt in range(_TRIES):
            rates, widths, *_ = self._solved(np.maximum(sizes, 1), aim)
            windows = windows_around(rates * (sizes + 1), widths)
            total = self.comparisons.violation_chances(windows, sizes).sum()
            if total <= most or total > 10 * most:
                break
            aim *= most / total * 0.98**attempt
        return windows

    def _solved(self, n: np.ndarray, delta: float, growth: float = 1.0, slack: float = 0.0) -> Outlook:
        """A window must be wider than the ties in it, and those depend on where it is."""
        groups = np.arange(len(n))
        widths = usual_widths(n)
        shrunk = (self.reach.clip(0, 1) * self.counted + 0.5) / (self.counted + 1)
        error = np.sqrt(shrunk * (1 - shrunk) * (1 / n + 1 / (self.counted * growth)))
        for _ in range(3):
            ends = self.reach + _CLEARANCE * error * [[1], [-1]]
            ends[:, ends[0] > ends[1]] = self.reach[:, ends[0] > ends[1]].mean(axis=0)
            edge = np.minimum((1 + widths / 2) / (n + 1), 0.5)
            search = _RateSearch(self, n, widths, math.log(delta), slack)
            rates = search.best(*ends.clip(edge, 1 - edge))
            tied = self.ties[groups, np.searchsorted(_RATES, rates)] * n
            needed = np.ceil(1 + tied + 2 * np.sqrt(tied)).astype(int)
            if (needed <= widths).all():
                break
            widths = np.maximum(widths, needed)
        inside = ndtr((rates - self.reach) / error * [[1], [-1]]).prod()
        return Outlook(
            rates, widths, float(inside) * (search.room(rates)[0] > -1e-3), search.regret(rates)[0]
        )


def usual_widths(sizes: np.ndarray) -> np.ndarray:
    return np.maximum(_NARROWEST, sizes // _ROWS_FOR_A_PLACE).astype(int)


def windows_around(accepted: np.ndarray, widths: np.ndarray) -> tuple[Window, ...]:
    least = np.maximum(np.rint(accepted - widths / 2), 1).astype(int)
    return tuple(map(Window, least.tolist(), widths.tolist()))


def rows_of(comparisons: RateComparisons, rows: Sample) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each rate: the rows of its group, and those of them that it counts."""
    stratum, strata = rows.counted
    cell, found = cell_of(rows.labels, np.zeros_like(rows.labels)), []
    for rate in comparisons.rates:
        members = strata.members(rate.group)[stratum]
        found.append((members, members & (rate.readings[0] > 0)[cell]))
    return found


def cut_off_in(window: Window, scores: np.ndarray) -> float:
    """A round number in the window's widest gap. If ties fill it, one that the test will refuse."""
    inside = np.sort(scores)[::-1][window.least - 1 : window.least + window.width]
    if len(inside) < 2:
        return 0.0
    at = int(np.argmin(np.diff(inside)))
    return plain_number(inside[at + 1], inside[at])


def _rates_above(scores: np.ndarray, counted: np.ndarray) -> np.ndarray:
    ordered = np.sort(counted)
    return 1 - (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / (
        2 * len(ordered)
    )


def _slopes(rates: np.ndarray, gains: np.ndarray, counted: int) -> np.ndarray:
    """Each row is accepted from its rate on, and then gains that much."""
    bins = int(np.clip(counted // _ROWS_OF_A_BIN, 1, _MOST_BINS))
    by_bin = np.bincount(np.minimum(rates * bins, bins - 1).astype(int), gains, bins)
    return np.interp(_RATES, (np.arange(bins) + 0.5) / bins, optimize.isotonic_regression(-by_bin * bins).x)


def _ties(scores: np.ndarray) -> np.ndarray:
    """For a row near each rate, the share of the others that have its score."""
    counts = np.unique(scores, return_counts=True)[1][::-1]
    ends, pairs = np.r_[0, np.cumsum(counts)], np.r_[0, np.cumsum(counts * (counts - 1))]
    nearby = max(_NEARBY * len(scores), _FEWEST_NEARBY)
    first = np.maximum(np.searchsorted(ends, _RATES * len(scores) - nearby) - 1, 0)
    last = np.minimum(np.searchsorted(ends, _RATES * len(scores) + nearby, "right"), len(counts))
    return (pairs[last] - pairs[first]) / (ends[last] - ends[first]) / (len(scores) - 1)


class _RateSearch:
    """Least regret, subject to the normal approximation of the chance of a violation. Each comes with its gradient."""

    def __init__(
        self, plan: GroupPlan, n: np.ndarray, widths: np.ndarray, log_delta: float, slack: float
    ) -> None:
        self.slopes, self.n, self.log_delta = plan.slopes, n, log_delta
        self.places, self.weights = plan.comparisons.places, plan.comparisons.weights
        halves = (widths / 2 / (n + 1))[self.places]
        self.constants = plan.comparisons.constants - slack + (np.abs(self.weights) * halves).sum(axis=1)
        curves = np.cumsum(np.c_[np.zeros(len(n)), (self.slopes[:, 1:] + self.slopes[:, :-1]) / 2], axis=1)
        self.curves = (curves - curves.min(axis=1, keepdims=True)) * _RATES[1]

    def regret(self, rates: np.ndarray) -> tuple[float, np.ndarray]:
        groups, at = np.arange(len(rates)), np.minimum(rates / _RATES[1], len(_RATES) - 2).astype(int)
        past, first = rates - _RATES[at], self.slopes[groups, at]
        slopes = first + (self.slopes[groups, at + 1] - first) * past / _RATES[1]
        return max(float((self.curves[groups, at] + past * (first + slopes) / 2).sum()), 0.0), slopes

    def room(self, rates: np.ndarray) -> tuple[float, np.ndarray]:
        """The logarithm of delta over that chance."""
        own, spread = rates[self.places], self.weights**2 / self.n[self.places]
        error = np.sqrt((spread * own * (1 - own)).sum(axis=1, keepdims=True))
        z = ((self.weights * own).sum(axis=1) + self.constants)[:, None] / error
        total = float(logsumexp(log_ndtr(z)))
        by_term = (self.weights - z * spread * (0.5 - own) / error) / error
        by_term *= np.exp(-(z**2) / 2 - total) / math.sqrt(2 * math.pi)
        return self.log_delta - total, -np.bincount(self.places.ravel(), by_term.ravel(), len(rates))

    def best(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """From the best rate for all alike. The problem is not convex, since extreme rates vary less."""
        alike = [np.clip(rate, low, high) for rate in _RATES[2::6]]
        start = min(alike, key=lambda each: (max(-self.room(each)[0], 0), self.regret(each)[0]))
        found = optimize.minimize(
            self.regret,
            start,
            jac=True,
            method="SLSQP",
            bounds=optimize.Bounds(low, high),
            constraints={"type": "ineq", "fun": lambda x: self.room(x)[0], "jac": lambda x: self.room(x)[1]},
        ).x.clip(low, high)
        return min((found, start), key=lambda each: (max(-self.room(each)[0], 1e-3), self.regret(each)[0]))
