"""The models along one tilt, judged by their real decisions on the candidate rows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..guarantee.means import cohort_sizes, counts_from, counts_of
from ..models.scorers import tilted
from .family import DecisionFamily

_TREND_POINTS = 9
_FARTHEST = 0.99  # of the decisions that can flip; the last few need huge multipliers


@dataclass(frozen=True)
class Path:
    """Models in order of multiplier; one of them is the unconstrained model, at 0."""

    multipliers: np.ndarray
    counts: np.ndarray
    regret: np.ndarray  # the share lost of the unconstrained model's lead over a rule that reads nothing
    offsets: np.ndarray  # which keep a selection rate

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


def centred_steps(count: int) -> np.ndarray:
    """From -1 to 1, closest together in the middle, where the fair models most likely lie."""
    steps = np.linspace(-1, 1, count)
    return 0.55 * steps + 0.45 * steps**3


class Line(Protocol):
    """All the models along one tilt, for a line search. A `Path` is a finite choice of them."""

    def survey(self, count: int) -> Path: ...

    def between(self, first: float, last: float, count: int) -> np.ndarray:
        """Multipliers, from the first to the last."""

    def at(self, multipliers: np.ndarray) -> Path: ...


class DecisionLine:
    """Each row's decision flips at one multiplier, so any number of models cost about as much as one."""

    def __init__(self, family: DecisionFamily, mix: np.ndarray, cohort: np.ndarray, n_strata: int) -> None:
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
        self.lost = np.r_[0, np.cumsum(family.confidence[moves][order])] / len(cohort) / family.lead

    def survey(self, count: int) -> Path:
        """Over all that can flip on both sides, closest together near the unconstrained model."""
        steps = np.linspace(-1, 1, count)
        reach = np.where(steps < 0, -self.zero, len(self.crossings) - self.zero)
        return self.at(np.interp(self.zero + _FARTHEST * reach * steps**2, self.ranks, self.knots))

    def between(self, first: float, last: float, count: int) -> np.ndarray:
        """Spaced by the trend of the crossings, not by each one: the safety rows have crossings of their own."""
        ends = np.interp([first, last], self.knots, self.ranks)
        trend = np.interp(np.linspace(ends[0], ends[1], _TREND_POINTS), self.ranks, self.knots)
        trend[[0, -1]] = first, last
        return np.interp(centred_steps(count), np.linspace(-1, 1, _TREND_POINTS), trend)

    def at(self, multipliers: np.ndarray) -> Path:
        # A hair past the crossing, so that rows which tie there are decided alike by every formula,
        # and by an estimator that works in single precision.
        return self._counted(np.unique(np.r_[0.0, multipliers * (1 + 1e-5)]))

    def _counted(self, multipliers: np.ndarray) -> Path:
        passed = np.searchsorted(self.crossings, multipliers)
        span = np.repeat(np.arange(len(passed) + 1), np.diff(np.r_[0, passed, len(self.crossings)]))
        cohorts = len(self.sizes)
        changes = np.bincount(
            span * cohorts + self.cohort, np.where(self.turns_on, 1, -1), (len(passed) + 1) * cohorts
        )
        accepted = self.at_far_left + np.cumsum(changes.reshape(-1, cohorts), axis=0)[:-1].astype(np.int64)
        counts = counts_from(self.sizes, accepted)
        return Path(
            multipliers, counts, np.abs(self.lost[passed] - self.lost[self.zero]), np.zeros(len(multipliers))
        )


class CentredLine(DecisionLine):
    """Under a selection rate each model has an offset of its own, and is counted by itself."""

    def __init__(
        self,
        family: DecisionFamily,
        centred: DecisionFamily,
        mix: np.ndarray,
        cohort: np.ndarray,
        n_strata: int,
    ) -> None:
        super().__init__(centred, mix, cohort, n_strata)  # whose crossings space the models
        self.family, self.tilt = family, family.tilts @ mix
        self.every_cohort, self.n_strata = cohort, n_strata

    def _counted(self, multipliers: np.ndarray) -> Path:
        family, counts, lost, offsets = self.family, [], [], []
        for multiplier in multipliers:
            score = tilted(family.base, self.tilt, multiplier)
            offsets.append(family.offset(score) if multiplier else 0.0)
            decisions = score > offsets[-1]
            counts.append(counts_of(self.every_cohort, self.n_strata, decisions)[0])
            lost.append(family.confidence[decisions != (family.base > 0)].sum() / len(score))
        return Path(
            multipliers, np.array(counts, dtype=np.int64), np.array(lost) / family.lead, np.array(offsets)
        )
