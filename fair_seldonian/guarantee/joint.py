"""The exact test of a*p1 + b*p0 + c >= 0 from two independent binomials (Berger and Boos 1994).

The statistic is a sum of two scores, each a weighted rate plus its part of the usual standard errors.
Without those errors its tail would swing with p0, and the worst p0 would cost a lot of power.

The ideal p-value is gamma plus the largest chance, over the null with p0 in its Clopper-Pearson
interval at level gamma, of a statistic no larger than the one seen. Everything computed here is an
upper bound on that chance, so a shortcut can cost power but never validity:

- The chance falls as either rate rises, so it is largest on the null's boundary, and on a cell of
  p0 it is at most its value at the worst corner.
- Along the boundary its logarithm cannot bend down faster than one outcome's can, so on a cell it is
  also at most a known factor times its larger value at the two ends.
- It rises with the statistic, so several samples are bounded by their largest statistic together
  with the hull of their intervals.
- The statistic is never below a*x1/n1 + b*x0/n0, whose mean on the null is at least -c. So Hoeffding's inequality
  bounds it at every point of the null at once.
- It is found as one minus a sum over likely counts, so what the sum leaves out counts against us.

That p-value is valid for any statistic that is fixed before the events are read and rises with both rates. Under the
null, either the interval misses p0, with chance at most gamma, or the largest chance is at least the true one, which is
at most delta - gamma with chance at most delta - gamma. Ties count, and an allowance for rounding is added.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from .inequalities import clopper_pearson_upper

NUISANCE_SHARE = 1 / 50  # gamma / delta
_FEWEST_CELLS, _MOST_CELLS = 12, 96  # at first; a cell in doubt is then cut up
_PARTS, _ROUNDS = 4, 3
_SMALL_BULGE, _LARGE_BULGE = 0.012, 0.1
_TIE_TOLERANCE = 1e-12  # relative
_ROUGH_POINTS = 7
_FEWEST_FOR_NORMAL = 30  # events, and rows without one
ROUNDING_PER_ROW = 1e-13  # log-factorials lose absolute precision in proportion to n


@dataclass(frozen=True)
class JointTest:
    """With a, b > 0. `x1` and `x0` hold one sample each or several that share the counts n1 and n0."""

    a: float
    b: float
    c: float
    n1: int
    n0: int
    x1: np.ndarray
    x0: np.ndarray
    delta: float
    loosened_to: float | None = None  # a larger delta, with the statistic and gamma kept as they are

    @classmethod
    def of(
        cls,
        terms: list[tuple[float, np.ndarray, int]],
        constant: float,
        delta: float,
        loosened_to: float | None = None,
    ) -> "JointTest":
        """From two (weight, events, n). The nuisance is the steadier term, judged without its events."""
        constant += sum(weight for weight, _, _ in terms if weight < 0)
        flipped = [(abs(weight), events if weight > 0 else n - events, n) for weight, events, n in terms]
        (b, x0, n0), (a, x1, n1) = sorted(flipped, key=lambda term: term[0] ** 2 / term[2])
        return cls(a, b, constant, n1, n0, x1, x0, delta, loosened_to)

    @property
    def allowed_chance(self) -> float:
        if self.loosened_to is None:
            return self.delta * (1 - NUISANCE_SHARE)
        return self.loosened_to - self.delta * NUISANCE_SHARE

    def passes(self) -> bool:
        """Whether the p-value is at most delta; for several samples, True only if all of theirs are."""
        if self.is_clear_pass():
            return True
        if self._is_clear_failure():
            return False
        edges = self._edges()[None]
        for _ in range(_ROUNDS):
            at_edges = self._chances(edges.ravel(), edges.ravel()).reshape(edges.shape)
            if not at_edges.max() <= self.allowed_chance:
                return False
            low, high = edges[:, :-1].ravel(), edges[:, 1:].ravel()
            at_ends = np.maximum(at_edges[:, :-1], at_edges[:, 1:]).ravel()
            bulge = self._bulge(low, high)
            cleared = np.isfinite(bulge) & (at_ends <= self.allowed_chance * np.exp(-bulge))
            by_corner = ~cleared & (bulge > _LARGE_BULGE)
            if by_corner.any():
                cleared[by_corner] = self._chances(low[by_corner], high[by_corner]) <= self.allowed_chance
            if cleared.all():
                return True
            edges = np.linspace(low[~cleared], high[~cleared], _PARTS + 1, axis=1)
        return False

    def is_clear_pass(self) -> bool:
        """Whether Hoeffding's inequality bounds the chance well enough, as it does for most pairs of many groups."""
        room = -self.c - self._seen * (1 + _TIE_TOLERANCE) - 1e-14 * (self.a + self.b + abs(self.c))
        if not room > 0:
            return False
        return math.exp(-2 * room**2 / (self.a**2 / self.n1 + self.b**2 / self.n0)) <= self.allowed_chance / 4

    def _is_clear_failure(self) -> bool:
        """Whether a normal test fails by more than skewness explains. Wrong, this could cost only power."""
        if len(self.x1) > 1:
            return False
        x1, x0 = int(self.x1[0]), int(self.x0[0])
        fewest = min(x1, self.n1 - x1, x0, self.n0 - x0)
        if fewest < _FEWEST_FOR_NORMAL:
            return False
        p1, p0 = x1 / self.n1, x0 / self.n0
        error = math.sqrt(self.a**2 * p1 * (1 - p1) / self.n1 + self.b**2 * p0 * (1 - p0) / self.n0)
        needed = -float(special.ndtri(self.allowed_chance))
        allowance = 0.1 + (1 + needed**2) / (2 * math.sqrt(fewest))
        return -(self.a * p1 + self.b * p0 + self.c) / error < needed - allowance

    def rough_margins(self) -> np.ndarray:
        """By how many standard errors each sample clears a normal test. It accepts nothing."""
        estimate = self.a * self.x1 / self.n1 + self.b * self.x0 / self.n0 + self.c
        return special.ndtri(self.delta) - estimate / self.rough_errors()

    def rough_errors(self) -> np.ndarray:
        p1, p0 = (self.x1 + 1) / (self.n1 + 2), (self.x0 + 1) / (self.n0 + 2)
        return np.sqrt(self.a**2 * p1 * (1 - p1) / self.n1 + self.b**2 * p0 * (1 - p0) / self.n0)

    def rough_chance(self) -> float:
        """About the largest chance. It guides the search for a bound and accepts nothing."""
        points = np.linspace(*self._nuisance_interval(), _ROUGH_POINTS)
        return float(self._chances(points, points).max() * np.exp(_SMALL_BULGE))

    def _score(self, weight: float, n: int, events: np.ndarray) -> np.ndarray:
        """One term of the statistic. The root's slope is at most 1 / (2 z), so it rises with the events."""
        z = self._z_per_error * weight / math.sqrt(n)
        rate = events / n
        return weight * (rate + z * np.sqrt(rate * (1 - rate) / n + (z / n) ** 2))

    @cached_property
    def _seen(self) -> float:
        return float((self._score(self.a, self.n1, self.x1) + self._score(self.b, self.n0, self.x0)).max())

    @cached_property
    def _z_per_error(self) -> float:
        """Divides the normal quantile so that, at equal rates, the two terms' parts add up to the usual margin."""
        error = math.hypot(self.a / math.sqrt(self.n1), self.b / math.sqrt(self.n0))
        return max(0.0, -float(special.ndtri(self.delta))) / error

    def _nuisance_interval(self) -> tuple[np.ndarray, np.ndarray]:
        side = self.delta * NUISANCE_SHARE / 2
        low = 1 - clopper_pearson_upper(self.n0 - self.x0.min(), self.n0, side)
        return low, clopper_pearson_upper(self.x0.max(), self.n0, side)

    def _edges(self) -> np.ndarray:
        low, high = self._nuisance_interval()
        # A clear case can afford a larger bulge, which falls with the square of a cell's width.
        affordable = min(max(abs(self.rough_margins().min()), _SMALL_BULGE), _LARGE_BULGE)
        cells = min(max(math.sqrt(self._bulge(low, high) / affordable), _FEWEST_CELLS), _MOST_CELLS)
        return np.linspace(low, high, math.ceil(cells) + 1)

    def _least_p1(self, p0: np.ndarray) -> np.ndarray:
        """The null's boundary, moved outwards by more than rounding can move it in."""
        return (-self.c - self.b * p0 - 1e-14 * (self.a + self.b + abs(self.c))) / self.a

    def _bulge(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """How far the log chance can rise inside a cell above its ends; infinite if a rate reaches 0 or 1.

        With the cell run through in unit time, an outcome's log probability has a second derivative of
        at least -K = -sum(n * (width / distance from 0 and 1) ** 2). Sums of log-convex functions are
        log-convex, so the same holds for any event, and such a curve stays within K / 8 of its chord.
        """
        ranges = ((self.n0, low, high), (self.n1, self._least_p1(high), self._least_p1(low)))
        bend = np.zeros(np.shape(low))
        for n, least, most in ranges:
            room = np.minimum(least, 1 - most)
            bend += np.where(room > 1e-12, n * ((most - least) / np.maximum(room, 1e-12)) ** 2, np.inf)
        return bend / 8

    def _chances(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """For each cell [low, high] of p0, the chance at its worst corner; for a point, on the boundary."""
        least_p1 = self._least_p1(high)
        counts0, mass0 = self._likely_counts(self.n0, low)
        counts1, mass1 = self._likely_counts(self.n1, least_p1)
        most_from_x1 = self._seen * (1 + _TIE_TOLERANCE) - self._score(self.b, self.n0, counts0)
        above = len(counts1) - np.searchsorted(self._score(self.a, self.n1, counts1), most_from_x1, "right")
        # mass_of_top[:, k] is the mass of the k highest likely values of x1.
        mass_of_top = np.zeros((len(low), len(counts1) + 1))
        np.cumsum(mass1[:, ::-1], axis=1, out=mass_of_top[:, 1:])
        larger = np.einsum("ij,ij->i", mass0, mass_of_top[:, above])
        return np.where(least_p1 > 1, 0.0, 1 - larger + ROUNDING_PER_ROW * (self.n1 + self.n0))

    def _likely_counts(self, n: int, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The counts that hold all but a sliver of each binomial, and their probabilities."""
        rates = np.minimum(np.maximum(rates, 1e-300), 1 - 1e-16)
        log_term, means = math.log(100 / self.delta), n * rates
        reach = np.sqrt(2 * log_term * means * (1 - rates)) + log_term / 2
        first, last = max(0, int((means - reach).min())), min(n, int((means + reach).max()) + 1)
        counts = np.arange(first, last + 1)
        log_mass = np.multiply.outer(special.logit(rates), counts)
        log_mass += (n * np.log1p(-rates))[:, None]
        log_mass += special.gammaln(n + 1) - special.gammaln(counts + 1) - special.gammaln(n - counts + 1)
        return counts, np.exp(log_mass, out=log_mass)
