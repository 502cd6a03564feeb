"""What moves a user's own score or prediction. None of it reads that score, so a higher one never loses."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, softmax

from ..data.encoder import Encoder, Quantity
from ..data.features import Feature, Features

LEAST = 1e-9  # of a score's size, so that no row is undecided


class Limits(NamedTuple):
    """On what is taken from a row's base."""

    low: float
    high: float


def shift_of(tilt: np.ndarray, multiplier: float, offset: float, limits: Limits | None) -> np.ndarray:
    shift = multiplier * tilt + offset
    return shift if limits is None else shift.clip(*limits, out=shift)


def tilted(
    base: np.ndarray, tilt: np.ndarray, multiplier: float, offset: float = 0.0, limits: Limits | None = None
) -> np.ndarray:
    """The one formula behind both the safety test's outputs and the deployed ones."""
    if limits is not None:
        return base - shift_of(tilt, multiplier, offset, limits)
    score = base - multiplier * tilt
    return score - offset if offset else score


def on_its_side(score: np.ndarray, accepted: np.ndarray) -> np.ndarray:
    """Positive exactly where `accepted`, whatever a calibration or rounding made of it."""
    return np.where(accepted, np.maximum(score, LEAST), np.minimum(score, -LEAST))


@dataclass(frozen=True)
class Adjustment:
    """Around a classifier's score that was made elsewhere. The base is its chance, less that at the cut-off.

    The tilt is a sum of terms: a row's chance of being in a group, times a weight."""

    encoder: Encoder
    knots: np.ndarray  # rising scores, and the chance of the positive label at each
    centre: float  # that chance at the cut-off
    place: float  # the cut-off, among those scores
    weights: np.ndarray  # [term, encoded column], of a logistic model of the group
    costs: np.ndarray  # [term, ...]

    @classmethod
    def plain(cls, knots: np.ndarray, centre: float, place: float) -> Self:
        """Its tilt is 1 for every row."""
        return cls(Encoder(()), knots, centre, place, np.zeros((1, 1)), np.array([2.0]))

    def chance(self, score: Any) -> np.ndarray:
        return np.interp(score, *self.knots)

    def score_at(self, shift: Any) -> np.ndarray:
        """Where the base has this value. It is infinite where no score's has."""
        return np.interp(self.centre + shift, self.knots[1], self.knots[0], left=-np.inf, right=np.inf)

    def tilt(self, features: Features) -> np.ndarray:
        tilt = np.zeros((features.n_rows, *self.costs.shape[1:]))
        for share, cost in zip(expit(self.encoder.products(features, self.weights)), self.costs, strict=True):
            tilt += np.multiply.outer(share, cost)
        return tilt

    def scores(
        self, features: Features, score: np.ndarray, accepted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return on_its_side(self.chance(score) - self.centre, accepted), self.tilt(features)

    def to_dict(self) -> dict[str, Any]:
        return {"centre": self.centre, "place": self.place} | {
            name: getattr(self, name).tolist() for name in ("knots", "weights", "costs")
        }

    @classmethod
    def from_dict(cls, encoder: Encoder, stored: dict[str, Any]) -> "Adjustment":
        kind, costs = (ScoreReadingAdjustment, "by_label") if "by_label" in stored else (cls, "costs")
        knots, weights = np.array(stored["knots"]), np.array(stored["weights"])
        return kind(
            encoder, knots, stored["centre"], stored.get("place", np.nan), weights, np.array(stored[costs])
        )


class ScoreReadingAdjustment(Adjustment):
    """Format 2's, which must go on deciding as it was certified. A term's last weight is the score's, and its costs
    are by label."""

    def scores(
        self, features: Features, score: np.ndarray, accepted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        chance = self.chance(score)
        as_read = Feature("", logit(np.clip(chance, 1e-3, 1 - 1e-3)))
        ((_, column),) = Quantity("", 0.0, 2.0, False).entries(as_read)
        log_odds = self.encoder.products(features, self.weights[:, :-1]) + self.weights[:, -1:] * column
        tilt = np.zeros(len(score))
        for share, (negative, positive) in zip(expit(log_odds), self.costs, strict=True):
            tilt += share * (1 - chance) * negative + share * chance * positive
        return on_its_side(chance - self.centre, accepted), tilt


@dataclass(frozen=True)
class Shift:
    """Around a regressor's predictions. The tilt is linear in the encoded columns."""

    encoder: Encoder
    y_range: tuple[float, float]
    weights: np.ndarray  # and last that of the prediction, which is 0 unless it was stored in format 2

    def inside(self, predictions: np.ndarray) -> np.ndarray:
        return np.clip(predictions, *self.y_range)

    def tilt(self, features: Features) -> np.ndarray:
        return self.encoder.products(features, self.weights[None, :-1])[0]

    @property
    def columns(self) -> list[str]:
        """Those that the tilt reads."""
        return self.encoder.names_with(self.weights)

    def scores(self, features: Features, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        base = self.inside(predictions)
        return base, self.tilt(features) + self.weights[-1] * base

    def to_dict(self) -> dict[str, Any]:
        return {"y_range": list(self.y_range), "weights": self.weights.tolist()}

    @classmethod
    def from_dict(cls, encoder: Encoder, stored: dict[str, Any]) -> Self:
        return cls(encoder, tuple(stored["y_range"]), np.array(stored["weights"]))


@dataclass(frozen=True)
class KindShift:
    """Around log odds. The tilt is a cost for each kind of row, such as a group in a stratum, times its chance."""

    encoder: Encoder
    weights: np.ndarray  # [kind of row, encoded column], of a multinomial model of the kind
    costs: np.ndarray  # by kind of row, and with several classes by class too

    def tilt(self, features: Features) -> np.ndarray:
        """Summed in one order, so that a row's does not depend on its batch."""
        shares = softmax(self.encoder.products(features, self.weights), axis=0)
        return sum(map(np.multiply.outer, shares, self.costs))

    @property
    def columns(self) -> list[str]:
        return self.encoder.names_with(np.abs(self.weights).sum(axis=0) * self.costs.any())

    def scores(self, features: Features, log_chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return log_chances, self.tilt(features)

    def to_dict(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), "costs": self.costs.tolist()}

    @classmethod
    def from_dict(cls, encoder: Encoder, stored: dict[str, Any]) -> Self:
        return cls(encoder, np.array(stored["weights"]), np.array(stored["costs"]))
