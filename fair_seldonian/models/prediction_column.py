"""A column of any model's predictions."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..data.encoder import Encoder
from ..data.features import Features
from .score_column import OfAColumn, read_scores
from .scorer import Stored
from .shift import Shift


@dataclass(frozen=True)
class PredictionColumnScorer(OfAColumn):
    marker: ClassVar[str] = "prediction_column"

    shift: Shift

    @property
    def encoder(self) -> Encoder:
        return self.shift.encoder

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        return self.shift.scores(features, read_scores(features, self.column))

    @property
    def description(self) -> str:
        return f"the predictions in {self.column!r}, with a shift that varies by row, on {', '.join(self.columns)}"

    def definition(self) -> dict[str, Any]:
        return {"prediction_column": self.column, "shift": self.shift.to_dict()}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        definition = stored.definition
        return cls(definition["prediction_column"], Shift.from_dict(stored.encoder, definition["shift"]))
