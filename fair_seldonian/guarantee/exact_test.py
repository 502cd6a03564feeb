"""The exact test of a*p1 + b*p0 + c >= 0 from two independent binomials (Berger and Boos 1994).

The ideal p-value is gamma plus the largest chance, over the null with p0 in its Clopper-Pearson
interval at level gamma, of a statistic a*x1/n1 + b*x0/n0 no larger than the one seen. Everything
computed here is an upper bound on that chance, so a shortcut can cost power but never validity:

- The chance falls as either rate rises, so a cell of p0 is bounded by its worst corner.
- It rises with the statistic, so several samples are bounded by their largest statistic together
  with the hull of their intervals.
- It is found as one minus a sum over likely counts, so what the sum leaves out counts against us.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .inequalities import clopper_pearson_upper

NUISANCE_SHARE = 1 / 50  # gamma / delta
_COARSE_CELLS = 16
_FINE_CELLS_IN_EACH = 12
_TIE_TOLERANCE = 1e-6  # in events
_ROUNDING_PER_ROW = 1e-13  # log-factorials lose absolute precision in proportion to n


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

    @classmethod
    def of(cls, terms: list[tuple[float, np.ndarray, int]], constant: float, delta: float) -> "JointTest":
        """From two (weight, events, n). The nuisance is the steadier term, judged without its events."""
        constant += sum(weight for weight, _, _ in terms if weight < 0)
        flipped = [(abs(weight), events if weight > 0 else n - events, n) for weight, events, n in terms]
        (b, x0, n0), (a, x1, n1) = sorted(flipped, key=lambda term: term[0] ** 2 / term[2])
        return cls(a, b, constant, n1, n0, x1, x0, delta)

    @property
    def allowed_chance(self) -> float:
        return self.delta * (1 - NUISANCE_SHARE)

    def passes(self) -> bool:
        """Whether the p-value is at most delta; for several samples, True only if all of theirs are."""
        edges = self._edges()
        coarse = edges[::_FINE_CELLS_IN_EACH]
        chances = self._chances(coarse[:-1], coarse[1:])
        doubtful = np.flatnonzero(~(chances <= self.allowed_chance))
        # The worst coarse cell goes first, because it settles most failures.
        doubtful = doubtful[np.argsort(-chances[doubtful], kind="stable")]
        for batch in (doubtful[:1], doubtful[1:]):
            fine = (batch[:, None] * _FINE_CELLS_IN_EACH + np.arange(_FINE_CELLS_IN_EACH)).ravel()
            if len(fine) and not self._chances(edges[fine], edges[fine + 1]).max() <= self.allowed_chance:
                return False
        return True

    def rough_margins(self) -> np.ndarray:
        """By how many standard errors each sample clears a normal test. It accepts nothing."""
        p1, p0 = (self.x1 + 1) / (self.n1 + 2), (self.x0 + 1) / (self.n0 + 2)
        error = np.sqrt(self.a**2 * p1 * (1 - p1) / self.n1 + self.b**2 * p0 * (1 - p0) / self.n0)
        estimate = self.a * self.x1 / self.n1 + self.b * self.x0 / self.n0 + self.c
        return special.ndtri(self.delta) - estimate / error

    def rough_chance(self) -> float:
        """The largest chance in a sample of the fine cells. It guides searches and accepts nothing."""
        edges = self._edges()
        fine = np.linspace(0, len(edges) - 2, _COARSE_CELLS).astype(int)
        return float(self._chances(edges[fine], edges[fine + 1]).max())

    def _edges(self) -> np.ndarray:
        side = self.delta * NUISANCE_SHARE / 2
        low = 1 - clopper_pearson_upper(self.n0 - self.x0.min(), self.n0, side)
        high = clopper_pearson_upper(self.x0.max(), self.n0, side)
        return np.linspace(low, high, _COARSE_CELLS * _FINE_CELLS_IN_EACH + 1)

    def _chances(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """For each cell [low, high] of p0, the chance at its worst corner."""
        rounding = 1e-14 * (self.a + self.b + abs(self.c))
        least_p1 = (-self.c - self.b * high - rounding) / self.a
        counts0, mass0 = self._likely_counts(self.n0, low)
        counts1, mass1 = self._likely_counts(self.n1, least_p1)
        exchange = self.b * self.n1 / (self.a * self.n0)
        seen = np.argmax(self.x1 + exchange * self.x0)
        largest_x1 = np.floor(self.x1[seen] + exchange * (self.x0[seen] - counts0) + _TIE_TOLERANCE)
        # mass_of_top[:, k] is the mass of the k highest likely values of x1.
        mass_of_top = np.zeros((len(low), len(counts1) + 1))
        np.cumsum(mass1[:, ::-1], axis=1, out=mass_of_top[:, 1:])
        above = np.clip(counts1[-1] - largest_x1, 0, len(counts1)).astype(int)
        larger = np.einsum("ij,ij->i", mass0, mass_of_top[:, above])
        return np.where(least_p1 > 1, 0.0, 1 - larger + _ROUNDING_PER_ROW * (self.n1 + self.n0))

    def _likely_counts(self, n: int, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The counts that hold all but a sliver of each binomial, and their probabilities."""
        rates = np.clip(rates, 1e-300, 1 - 1e-16)
        log_term = np.log(100 / self.delta)
        reach = np.sqrt(2 * log_term * n * rates * (1 - rates)) + log_term / 2
        first, last = max(0, int((n * rates - reach).min())), min(n, int((n * rates + reach).max()) + 1)
        counts = np.arange(first, last + 1)
        log_mass = np.multiply.outer(special.logit(rates), counts)
        log_mass += (n * np.log1p(-rates))[:, None]
        log_mass += special.gammaln(n + 1) - special.gammaln(counts + 1) - special.gammaln(n - counts + 1)
        return counts, np.exp(log_mass, out=log_mass)
