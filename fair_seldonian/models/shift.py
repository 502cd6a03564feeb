"""The base and tilt around predictions that were made elsewhere. All of it is plain numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..data.encoder import Encoder
from ..data.features import Features


@dataclass(frozen=True)
class Shift:
    """The tilt is linear in the encoded columns and the prediction."""

    encoder: Encoder
    y_range: tuple[float, float]
    weights: np.ndarray  # the prediction's comes last

    def inside(self, predictions: np.ndarray) -> np.ndarray:
        return np.clip(predictions, *self.y_range)

    def scores(self, features: Features, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        base = self.inside(predictions)
        return base, self.encoder.products(features, self.weights[None, :-1])[0] + self.weights[-1] * base

    def to_dict(self) -> dict[str, Any]:
        return {"y_range": list(self.y_range), "weights": self.weights.tolist()}

    @classmethod
    def from_dict(cls, encoder: Encoder, stored: dict[str, Any]) -> Self:
        return cls(encoder, tuple(stored["y_range"]), np.array(stored["weights"]))
