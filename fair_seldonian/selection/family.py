"""A family of models: decide 1 where base(x) - multiplier * tilt(x) > 0.

The base is the unconstrained score. The tilt estimates how much deciding 1 for a row adds to a
constraint, so the multiplier is a Lagrange multiplier and the family is its path.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..models.scorer import Scorer


@dataclass(frozen=True)
class Family:
    """On the candidate rows. Any weighted sum of the columns of `tilts` is a tilt."""

    base: np.ndarray
    tilts: np.ndarray
    confidence: np.ndarray  # |2 P(Y = 1 | x) - 1|: the accuracy lost by flipping a row's decision
    scorer: Callable[[np.ndarray], Scorer]
    notes: tuple[str, ...]
