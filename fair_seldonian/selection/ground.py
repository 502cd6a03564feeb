"""The candidate rows as the search meets them: what a score does to the claim's means."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from scipy.special import expit

from ..guarantee.cells import cohort_sizes, counts_of
from .family import Family
from .forecast import Forecast, PieceModel
from .path import CentredLine, Line, Lined

_SMOOTHING = 0.25  # of the scores' standard deviation


class Ground(Protocol):
    @property
    def family(self) -> Any:
        """With a `base`, `tilts`, `scorer`, `notes` and `objective`."""

    @property
    def pieces(self) -> PieceModel: ...

    @property
    def score_scale(self) -> float: ...

    @property
    def has_fixed_slopes(self) -> bool: ...

    @property
    def path_models(self) -> int:
        """How many to look at closely."""

    @property
    def tilts(self) -> np.ndarray:
        """The family's, as they act once a model is re-centred."""

    def centred(self, score: np.ndarray) -> np.ndarray: ...

    def nearness(self, score: np.ndarray) -> np.ndarray:
        """How fast each row's output changes with its score."""

    def counts(self, score: np.ndarray) -> np.ndarray:
        """A tally's, for that one model."""

    def slopes(self, score: np.ndarray, tilts: np.ndarray, forecast: Forecast) -> np.ndarray:
        """`[mean, tilt]`, as a tilt is taken from the score."""

    def line(self, mix: np.ndarray) -> Lined: ...

    def narrowed(self, mix: np.ndarray, multipliers: np.ndarray) -> Self | None:
        """With a tighter range of outputs that holds these models', if that would help."""


@dataclass(frozen=True)
class Decided:
    """A classifier's. Values come from real decisions and slopes from smoothed ones, so blurring gains nothing."""

    family: Family
    pieces: PieceModel
    cohort: np.ndarray
    path_models = 160

    @property
    def n_strata(self) -> int:
        return len(self.pieces.strata.values)

    @cached_property
    def score_scale(self) -> float:
        return max(float(self.family.base.std()), 0.1 * float(np.abs(self.family.base).mean()), 1e-9)

    @property
    def has_fixed_slopes(self) -> bool:
        return not self.pieces.non_linear and not self.pieces.row_costs.any()

    @cached_property
    def _centred_family(self) -> Family:
        return self.family.centred(self.nearness(self.family.base))

    @property
    def tilts(self) -> np.ndarray:
        return self._centred_family.tilts

    def centred(self, score: np.ndarray) -> np.ndarray:
        return score - self.family.offset(score)

    def nearness(self, score: np.ndarray) -> np.ndarray:
        width = _SMOOTHING * self.score_scale
        smoothed = expit(np.clip(score / width, -30, 30))
        return smoothed * (1 - smoothed) / width

    def counts(self, score: np.ndarray) -> np.ndarray:
        return counts_of(self.cohort, self.n_strata, score > 0)

    def slopes(self, score: np.ndarray, tilts: np.ndarray, forecast: Forecast) -> np.ndarray:
        pieces, nearness = self.pieces, self.nearness(score)
        flips = np.array([cohort_sizes(self.cohort, self.n_strata, nearness * tilt) for tilt in tilts.T])
        rate_per_flip = (pieces.event_costs - forecast.rates[0] * pieces.row_costs) / forecast.n[0]
        return -(flips @ rate_per_flip).T

    def line(self, mix: np.ndarray) -> Line:
        if self.family.objective.selection_rate is None:
            return Line(self.family, mix, self.cohort, self.n_strata)
        return CentredLine(self.family, self._centred_family, mix, self.cohort, self.n_strata)

    def narrowed(self, mix: np.ndarray, multipliers: np.ndarray) -> None:
        return None
