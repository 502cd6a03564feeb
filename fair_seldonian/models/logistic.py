"""A linear score of the encoded columns, which is a chance's log odds."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from .linear import LinearScorer


@dataclass(frozen=True)
class LogisticScorer(LinearScorer):
    marker: ClassVar[str] = "weights"
    method: ClassVar[str] = "logistic regression"

    def probability(self, score: np.ndarray) -> np.ndarray:
        return expit(score)
