"""The models along one tilt, judged by their real decisions on the candidate rows."""

from dataclasses import dataclass

import numpy as np

from .family import Family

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

    def only(self, models: list[int]) -> "Path":
        return Path(self.multipliers[models], self.counts[models], self.regret[models])


class Line:
    """Each row's decision flips at one multiplier, so any number of models cost about as much as one."""

    def __init__(self, family: Family, mix: np.ndarray, kind: np.ndarray, kinds: int) -> None:
        self.kinds = kinds
        tilt = family.tilts @ mix
        moves = np.abs(tilt) > 1e-12 * np.abs(tilt).max()
        crossings = family.base[moves] / tilt[moves]
        order = np.argsort(crossings)
        self.crossings, self.turns_on = crossings[order], (tilt[moves] < 0)[order]
        self.kind = kind[moves][order]
        self.totals = np.bincount(kind, minlength=kinds)
        self.at_far_left = np.bincount(kind[np.where(moves, tilt > 0, family.base > 0)], minlength=kinds)
        self.zero = int(np.searchsorted(self.crossings, 0.0))
        majority_margin = abs(2 * (kind % 2).mean() - 1)
        lead = max((family.confidence.mean() - majority_margin) / 2, 0.005)
        self.lost = np.r_[0, np.cumsum(family.confidence[moves][order])] / len(kind) / lead

    def at(self, positions: np.ndarray) -> Path:
        """Positions run from -1 to 1; a position's square is the share flipped of what can flip on its side."""
        reach = np.where(positions < 0, -self.zero, len(self.crossings) - self.zero)
        knots = np.r_[self.crossings[: self.zero], 0.0, self.crossings[self.zero :]]
        multipliers = np.interp(self.zero + _FARTHEST * reach * positions**2, np.arange(len(knots)), knots)
        # A hair past the crossing, so that rows which tie there are decided alike by every formula.
        multipliers = np.unique(np.r_[0.0, multipliers * (1 + 1e-9)])
        passed = np.searchsorted(self.crossings, multipliers)
        stretch = np.repeat(np.arange(len(passed) + 1), np.diff(np.r_[0, passed, len(self.crossings)]))
        changes = np.bincount(
            stretch * self.kinds + self.kind, np.where(self.turns_on, 1, -1), (len(passed) + 1) * self.kinds
        )
        accepted = self.at_far_left + np.cumsum(changes.reshape(-1, self.kinds), axis=0)[:-1].astype(np.int64)
        counts = np.stack([self.totals - accepted, accepted], axis=-1).reshape(len(passed), -1, 4)
        return Path(multipliers, counts, np.abs(self.lost[passed] - self.lost[self.zero]))

    def position_of(self, multiplier: float) -> float:
        knots = np.r_[self.crossings[: self.zero], 0.0, self.crossings[self.zero :]]
        offset = float(np.interp(multiplier, knots, np.arange(len(knots)))) - self.zero
        reach = max(1, self.zero if offset < 0 else len(self.crossings) - self.zero)
        return (
            float(np.sign(offset) * np.sqrt(min(1.0, abs(offset) / reach / _FARTHEST))) if multiplier else 0.0
        )

    def between(self, first: float, last: float, count: int) -> Path:
        """Models between two multipliers, about the same number of flipped decisions apart."""
        start, stop = self.position_of(first), self.position_of(last)
        shares = np.linspace(start * abs(start), stop * abs(stop), count)
        return self.at(np.sign(shares) * np.sqrt(np.abs(shares)))
