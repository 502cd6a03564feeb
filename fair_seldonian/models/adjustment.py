"""The base and tilt around a score that was made elsewhere. All of it is plain numbers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from ..data.encoder import Encoder, Quantity
from ..data.features import Feature, Features

_LEAST = 1e-9  # of a base's size, so that no row is undecided
_SCORE = Quantity("\0score", 0.0, 2.0, False)


@dataclass(frozen=True)
class Adjustment:
    """The tilt is a sum of terms: a row's chance of being in a group, times a weight that its label sets."""

    encoder: Encoder
    knots: np.ndarray  # rising scores, and the chance of the positive label at each
    centre: float  # that chance at the cut-off
    weights: np.ndarray  # [term, encoded column and then the score], of a logistic model of the group
    by_label: np.ndarray  # [term, label, ...]

    def chance(self, score: np.ndarray) -> np.ndarray:
        return np.interp(score, *self.knots)

    def with_score(self, features: Features, chance: np.ndarray) -> tuple[Encoder, Features]:
        """What the models of the groups read."""
        column = Feature(_SCORE.name, logit(np.clip(chance, 1e-3, 1 - 1e-3)))
        return Encoder((*self.encoder.parts, _SCORE)), replace(features, columns=(*features.columns, column))

    def scores(
        self, features: Features, score: np.ndarray, accepted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The base is positive exactly where the user's rule has `accepted`, whatever the calibration."""
        chance = self.chance(score)
        base = np.where(
            accepted, np.maximum(chance - self.centre, _LEAST), np.minimum(chance - self.centre, -_LEAST)
        )
        encoder, inputs = self.with_score(features, chance)
        tilt = np.zeros((len(score), *self.by_label.shape[2:]))
        for share, by_label in zip(expit(encoder.products(inputs, self.weights)), self.by_label, strict=True):
            tilt += np.multiply.outer(share * (1 - chance), by_label[0]) + np.multiply.outer(
                share * chance, by_label[1]
            )
        return base, tilt

    def to_dict(self) -> dict[str, Any]:
        return {"centre": self.centre} | {
            name: getattr(self, name).tolist() for name in ("knots", "weights", "by_label")
        }

    @classmethod
    def from_dict(cls, encoder: Encoder, stored: dict[str, Any]) -> Self:
        knots, weights, by_label = (np.array(stored[name]) for name in ("knots", "weights", "by_label"))
        return cls(encoder, knots, stored["centre"], weights, by_label)
