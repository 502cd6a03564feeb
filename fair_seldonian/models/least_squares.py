"""A linear prediction from the encoded columns."""

from dataclasses import dataclass
from typing import ClassVar

from .linear import LinearScorer


@dataclass(frozen=True)
class LeastSquaresScorer(LinearScorer):
    marker: ClassVar[str] = "coefficients"
    method: ClassVar[str] = "least squares"
