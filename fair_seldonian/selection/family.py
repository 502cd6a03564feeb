"""A family of models: decide 1 where base(x) - multiplier * tilt(x) > 0.

The base is the unconstrained score. The tilt estimates how much deciding 1 for a row adds to a
constraint, so the multiplier is a Lagrange multiplier and the family is its path.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..data.encoding import Encoder
from ..data.features import Features


class Scorer(Protocol):
    @property
    def encoder(self) -> Encoder: ...

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Base and tilt for each row."""

    def probability(self, score: np.ndarray) -> np.ndarray:
        """Of the positive label, one half at score 0."""

    @property
    def columns(self) -> list[str] | None:
        """The columns that it reads; None for all."""

    @property
    def description(self) -> str: ...


@dataclass(frozen=True)
class Family:
    """On the candidate rows. Any weighted sum of the columns of `tilts` is a tilt."""

    base: np.ndarray
    tilts: np.ndarray
    confidence: np.ndarray  # |2 P(Y = 1 | x) - 1|: the accuracy lost by flipping a row's decision
    scorer: Callable[[np.ndarray], Scorer]
    notes: tuple[str, ...]


def tilted(base: np.ndarray, tilt: np.ndarray, multiplier: float) -> np.ndarray:
    """The one formula behind both the safety test's decisions and the deployed ones."""
    return base - multiplier * tilt
