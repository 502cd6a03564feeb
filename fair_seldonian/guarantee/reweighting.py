"""Turns rows into a plain sample of another population, after which every test applies unchanged.

Weights: a row is kept with chance min(w, W) / W, where W is fixed without the tested rows. A row and its coin are one
independent draw, so however many are kept, they are independent draws from the population weighted by min(w, W).

Target shares: m is fixed by the groups' counts, m groups are drawn by the shares, and each gets the next unused row of
its own. Were every group's rows endless, those would be independent draws from the shifted population. Where one runs
out nothing is tested, which only takes passes away. It assumes that the people within a group stay alike.

Either way the number of rows that are kept says nothing of their values, so selection may know it.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import bdtrc

MOST_CAPPED = 0.01  # of the weight behind a measure
_RUNNING_OUT = 1e-5  # the chance that some group does


@dataclass(frozen=True)
class Reweighting(ABC):
    column: str
    values: np.ndarray  # by row

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, values=self.values[rows])

    @abstractmethod
    def factors(self, weights: Any = None) -> np.ndarray:
        """On each row's weight, or on 1, that make these rows stand for the population."""

    @abstractmethod
    def kept(self, untested: np.ndarray, offered: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Places among the `offered` rows, which are shuffled."""

    def set_aside(self, n: int) -> int:
        """How many of an audit's rows it needs, untested."""
        return 0


@dataclass(frozen=True)
class Weights(Reweighting):
    max_weight: float | None

    def factors(self, weights: Any = None) -> np.ndarray:
        return self.values

    def cap(self, untested: np.ndarray) -> float:
        return self.max_weight or float(self.values[untested].max(initial=0))

    def kept(self, untested: np.ndarray, offered: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.flatnonzero(random.random(len(offered)) * self.cap(untested) < self.values[offered])

    def set_aside(self, n: int) -> int:
        """Enough that their largest weight seldom caps much of the others'."""
        return 0 if self.max_weight else min(max(n // 10, 300), n // 4, 3000)

    def capped(self, untested: np.ndarray) -> Self:
        return replace(self, values=np.minimum(self.values, self.cap(untested)))


@dataclass(frozen=True)
class Shift(Reweighting):
    """Its values are places among the `groups`."""

    groups: tuple[str, ...]
    shares: tuple[float, ...]

    def factors(self, weights: Any = None) -> np.ndarray:
        totals = np.bincount(self.values, weights, len(self.groups))
        return (np.array(self.shares) * totals.sum() / np.maximum(totals, 1e-300))[self.values]

    def kept(self, untested: np.ndarray, offered: np.ndarray, random: np.random.Generator) -> np.ndarray:
        group, shares = self.values[offered], np.array(self.shares)
        counts = np.bincount(group, minlength=len(shares))

        def may_run_out(m: int) -> bool:
            return bool(bdtrc(np.minimum(counts, m), m, shares).sum() > _RUNNING_OUT)

        m = bisect_left(range(len(offered) + 1), True, key=may_run_out) - 1
        drawn, kept = random.choice(len(shares), m, p=shares), np.empty(m, dtype=np.intp)
        for at, needed in enumerate(np.bincount(drawn)):
            if needed > counts[at]:
                return kept[:0]
            kept[drawn == at] = np.flatnonzero(group == at)[:needed]
        return kept
