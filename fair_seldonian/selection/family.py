"""A family of models: decide 1 where base(x) - multiplier * tilt(x) > 0.

The base is the unconstrained score. The tilt estimates how much deciding 1 for a row adds to a
constraint, so the multiplier is a Lagrange multiplier and the family is its path.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..models.scorer import Scorer
from .objective import Objective, cut_for_rate


@dataclass(frozen=True)
class Family:
    """On the candidate rows. Any weighted sum of the columns of `tilts` is a tilt."""

    base: np.ndarray
    tilts: np.ndarray
    confidence: np.ndarray  # 2 |P(Y = 1 | x) - the cut-off|: what is lost by flipping a row's decision
    margin: float  # 2 |P(Y = 1) - the cut-off|: the same, for a rule that reads nothing
    scorer: Callable[[np.ndarray], Scorer]
    notes: tuple[str, ...]
    objective: Objective
    applicants: np.ndarray | None = None  # the rows on which a selection rate is kept

    def offset(self, score: np.ndarray) -> float:
        """What keeps the selection rate, if there is one."""
        rate = self.objective.selection_rate
        return 0.0 if rate is None else cut_for_rate(score[self.applicants], rate)

    def centred(self, nearness: np.ndarray) -> "Family":
        """With tilts that, near the unconstrained model, leave the selection rate as it is."""
        if self.objective.selection_rate is None:
            return self
        tilts = self.tilts - np.average(
            self.tilts[self.applicants], axis=0, weights=nearness[self.applicants]
        )
        is_left = np.abs(tilts).max(axis=0) > 1e-6 * np.abs(self.tilts).max(axis=0)
        return replace(self, tilts=tilts * is_left)

    @property
    def lead(self) -> float:
        """The unconstrained model's, over the best rule that reads nothing."""
        rate = self.objective.selection_rate
        if rate is None:
            return max((self.confidence.mean() - self.margin) / 2, 0.005)
        return max(float((self.confidence * np.where(self.base > 0, 1 - rate, rate)).mean()), 0.005)
