"""A linear score of the encoded columns, stored as its weights."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..data.encoder import Encoder
from ..data.features import Features
from .scorer import Stored


@dataclass(frozen=True)
class LinearScorer:
    marker: ClassVar[str]
    method: ClassVar[str]
    file_names: ClassVar[tuple[str, ...]] = ()
    is_row_by_row: ClassVar[bool] = True
    version_change: ClassVar[None] = None
    passed_on: ClassVar[tuple[str, ...]] = ()

    encoder: Encoder
    weights: np.ndarray  # base, tilt

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        base, tilt = self.encoder.products(features, self.weights)
        return base, tilt

    @property
    def columns(self) -> list[str]:
        return [part.name for part in self.encoder.parts]

    @property
    def description(self) -> str:
        return f"{self.method} on {len(self.columns)} column(s): {', '.join(self.columns)}"

    def sealed(self, features: Features) -> Self:
        return self

    def definition(self) -> dict[str, Any]:
        return {self.marker: self.weights.tolist()}

    def files(self) -> dict[str, bytes]:
        return {}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        return cls(stored.encoder, np.array(stored.definition[cls.marker]))
