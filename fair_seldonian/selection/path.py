"""The models along one tilt, judged by their real decisions on the candidate rows."""

from dataclasses import dataclass

import numpy as np

from ..guarantee.cells import cohort_sizes, counts_from, label_of
from .family import Family

_TREND_POINTS = 9
_FARTHEST = 0.99  # of the decisions that can flip; the last few need huge multipliers


@dataclass(frozen=True)
class Path:
    """Models in order of multiplier; one of them is the unconstrained model, at 0."""

    multipliers: np.ndarray
    counts: np.ndarray
    regret: np.ndarray  # the share lost of the unconstrained model's lead over the majority class

    @property
    def unconstrained(self) -> int:
        return int(np.argmin(np.abs(self.multipliers)))

    @property
    def preference(self) -> np.ndarray:
        """Best first: the loss is convex along the path and least at 0."""
        return np.argsort(np.abs(self.multipliers), kind="stable")

    @property
    def worth(self) -> np.ndarray:
        return np.maximum(1 - self.regret, 0.02)

    @property
    def is_useful(self) -> np.ndarray:
        return self.regret <= 0.5


class Line:
    """Each row's decision flips at one multiplier, so any number of models cost about as much as one."""

    def __init__(self, family: Family, mix: np.ndarray, cohort: np.ndarray, n_strata: int) -> None:
        tilt = family.tilts @ mix
        moves = np.abs(tilt) > 1e-12 * np.abs(tilt).max()
        crossings = family.base[moves] / tilt[moves]
        order = np.argsort(crossings)
        self.crossings, self.turns_on = crossings[order], (tilt[moves] < 0)[order]
        self.cohort = cohort[moves][order]
        self.sizes = cohort_sizes(cohort, n_strata)
        self.at_far_left = cohort_sizes(cohort[np.where(moves, tilt > 0, family.base > 0)], n_strata)
        self.zero = int(np.searchsorted(self.crossings, 0.0))
        self.knots = np.insert(self.crossings, self.zero, 0.0)
        self.ranks = np.arange(len(self.knots))
        majority_margin = abs(2 * label_of(cohort).mean() - 1)
        lead = max((family.confidence.mean() - majority_margin) / 2, 0.005)
        self.lost = np.r_[0, np.cumsum(family.confidence[moves][order])] / len(cohort) / lead

    def survey(self, count: int) -> Path:
        """Over all that can flip on both sides, closest together near the unconstrained model."""
        steps = np.linspace(-1, 1, count)
        reach = np.where(steps < 0, -self.zero, len(self.crossings) - self.zero)
        return self._at(np.interp(self.zero + _FARTHEST * reach * steps**2, self.ranks, self.knots))

    def between(self, first: float, last: float, count: int) -> Path:
        """Closest together in the middle, where the fair stretch most likely lies.

        The spacing follows the trend of the crossings, not each one: the safety rows have crossings
        of their own, also where the candidate rows happen to have none.
        """
        ends = np.interp([first, last], self.knots, self.ranks)
        trend = np.interp(np.linspace(ends[0], ends[1], _TREND_POINTS), self.ranks, self.knots)
        trend[[0, -1]] = first, last
        steps = np.linspace(-1, 1, count)
        return self._at(np.interp(0.55 * steps + 0.45 * steps**3, np.linspace(-1, 1, _TREND_POINTS), trend))

    def _at(self, multipliers: np.ndarray) -> Path:
        # A hair past the crossing, so that rows which tie there are decided alike by every formula.
        multipliers = np.unique(np.r_[0.0, multipliers * (1 + 1e-9)])
        passed = np.searchsorted(self.crossings, multipliers)
        stretch = np.repeat(np.arange(len(passed) + 1), np.diff(np.r_[0, passed, len(self.crossings)]))
        cohorts = len(self.sizes)
        changes = np.bincount(
            stretch * cohorts + self.cohort, np.where(self.turns_on, 1, -1), (len(passed) + 1) * cohorts
        )
        accepted = self.at_far_left + np.cumsum(changes.reshape(-1, cohorts), axis=0)[:-1].astype(np.int64)
        counts = counts_from(self.sizes, accepted)
        return Path(multipliers, counts, np.abs(self.lost[passed] - self.lost[self.zero]))
