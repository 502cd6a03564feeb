"""The models along one tilt, judged by their real decisions on the candidate rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..guarantee.means import cohort_sizes, counts_from, counts_of
from .family import DecisionFamily
from .linear_models import of_rows, weighed

USEFUL_REGRET = 0.5
_TREND_POINTS = 9
_PLAIN_STEP = 1e-4
_FARTHEST = 0.99  # of the decisions that can flip; the last few need huge multipliers


@dataclass(frozen=True)
class Path:
    """Models in order of multiplier; one of them is the unconstrained model, at 0."""

    multipliers: np.ndarray
    counts: np.ndarray
    regret: np.ndarray  # the share lost of the unconstrained model's lead over a rule that reads nothing
    offsets: np.ndarray  # which keep a selection rate

    def only(self, is_kept: np.ndarray) -> "Path":
        """The unconstrained model always is."""
        is_kept = is_kept | (self.multipliers == 0)
        return Path(*(each[is_kept] for each in (self.multipliers, self.counts, self.regret, self.offsets)))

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
        return self.regret <= USEFUL_REGRET


class Line(ABC):
    """All the models along one tilt, for a line search. A `Path` is a finite choice of them."""

    @abstractmethod
    def survey(self, count: int) -> Path: ...

    @abstractmethod
    def at(self, multipliers: np.ndarray) -> Path: ...

    def between(self, first: float, last: float, count: int) -> np.ndarray:
        """Multipliers from the first to the last, closest together in the middle, where the fair models most likely lie."""
        steps, trend = np.linspace(-1, 1, count), self._trend(first, last)
        return np.interp(0.55 * steps + 0.45 * steps**3, np.linspace(-1, 1, len(trend)), trend)

    def _trend(self, first: float, last: float) -> np.ndarray:
        return np.array([first, last])


class DecisionLine(Line):
    """Each row's decision flips at one multiplier, so any number of models cost about as much as one."""

    def __init__(
        self, family: DecisionFamily, mix: np.ndarray, cohort: np.ndarray, n_strata: int, weights: Any = None
    ) -> None:
        tilt = family.tilts @ mix
        moves = np.abs(tilt) > 1e-12 * np.abs(tilt).max()
        moves &= family.may_flip
        crossings = family.base[moves] / tilt[moves]
        order = np.argsort(crossings)
        self.crossings, self.turns_on = crossings[order], (tilt[moves] < 0)[order]
        self.family, self.cohort, self.n_strata, self.weights = family, cohort, n_strata, weights
        self.flipping = np.flatnonzero(moves)[order]
        self.at_far_left = np.where(moves, tilt > 0, family.base > 0)
        self.zero = int(np.searchsorted(self.crossings, 0.0))
        self.knots = np.insert(self.crossings, self.zero, 0.0)
        self.ranks = np.arange(len(self.knots))
        self.lost = np.r_[0, np.cumsum(family.confidence[moves][order])] / len(cohort) / family.lead

    def survey(self, count: int) -> Path:
        """Over all that can flip on both sides, closest together near the unconstrained model."""
        steps = np.linspace(-1, 1, count)
        reach = np.where(steps < 0, -self.zero, len(self.crossings) - self.zero)
        return self.at(np.interp(self.zero + _FARTHEST * reach * steps**2, self.ranks, self.knots))

    def _trend(self, first: float, last: float) -> np.ndarray:
        """Spaced by the trend of the crossings, not by each one: the safety rows have crossings of their own."""
        ends = np.interp([first, last], self.knots, self.ranks)
        trend = np.interp(np.linspace(ends[0], ends[1], _TREND_POINTS), self.ranks, self.knots)
        trend[[0, -1]] = first, last
        return trend

    def at(self, multipliers: np.ndarray) -> Path:
        if self.family.tilts.shape[1] == 1 and not np.ptp(self.family.tilts):
            # Outwards, to few digits, or a cut-off for all might be one person's score.
            multipliers = np.sign(multipliers) * np.ceil(np.abs(multipliers) / _PLAIN_STEP) * _PLAIN_STEP
        # A hair past the crossing, so that rows which tie there are decided alike by every formula,
        # and by an estimator that works in single precision.
        return self._counted(np.unique(np.r_[0.0, multipliers * (1 + 1e-5)]))

    def _counted(self, multipliers: np.ndarray) -> Path:
        passed = np.searchsorted(self.crossings, multipliers)
        span = np.repeat(np.arange(len(passed) + 1), np.diff(np.r_[0, passed, len(self.crossings)]))

        def accepted(codes: np.ndarray, count: int, weights: Any = None) -> np.ndarray:
            """`[model, code]`"""
            places, signs = span * count + codes[self.flipping], np.where(self.turns_on, 1, -1)
            changes = np.bincount(
                places, weighed(signs, of_rows(weights, self.flipping)), (len(passed) + 1) * count
            )
            start = np.bincount(codes[self.at_far_left], of_rows(weights, self.at_far_left), count)
            return start + changes.reshape(-1, count).cumsum(axis=0)[:-1].astype(
                int if weights is None else float
            )

        sizes = cohort_sizes(self.cohort, self.n_strata, self.weights)
        counts = counts_from(sizes, accepted(self.cohort, 2 * self.n_strata, self.weights))
        if self.weights is not None:  # what rounding leaves of no rows would count as some
            counts = counts.round(6)
        regret = np.abs(self.lost[passed] - self.lost[self.zero])
        path = Path(multipliers, counts, regret, np.zeros(len(multipliers)))
        if (restrictions := self.family.restrictions) is None:
            return path
        by_band = accepted(restrictions.band, len(restrictions.band_sizes))
        return path.only(restrictions.keeps_rising(by_band, by_band))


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

    def _counted(self, multipliers: np.ndarray) -> Path:
        family, restrictions = self.family, self.family.restrictions
        counts, lost, offsets, by_band = [], [], [], []
        for multiplier in multipliers:
            score = family.moved(multiplier * self.tilt)
            offsets.append(family.offset(score) if multiplier else 0.0)
            decisions = score > offsets[-1]
            counts.append(counts_of(self.cohort, self.n_strata, decisions)[0])
            lost.append(family.confidence[decisions != (family.base > 0)].sum() / len(score))
            if restrictions:
                by_band.append(np.bincount(restrictions.band, decisions))
        path = Path(
            multipliers, np.array(counts, dtype=np.int64), np.array(lost) / family.lead, np.array(offsets)
        )
        if restrictions is None:
            return path
        return path.only(restrictions.keeps_rising(np.array(by_band), np.array(by_band)))
