"""A scorer gives each row a base and a tilt, and can store itself. Those here are plain numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from ..data.encoder import Encoder, Quantity, numbers_in
from ..data.features import Feature, Features
from ..data.outputs import is_accepted
from ..errors import InputError
from ..findings import Finding, finding
from ..spelling import fold


class Stored(NamedTuple):
    encoder: Encoder
    definition: dict[str, Any]
    read: Callable[[str], bytes]  # one of its files, checked against its digest
    trusted: Iterable[str]
    allow_other_version: bool


class Scorer(ABC):
    marker: ClassVar[str]  # a key that only this scorer's definition has
    file_names: ClassVar[tuple[str, ...]] = ()  # of what it keeps beside model.json
    is_row_by_row: ClassVar[bool] = True  # known to give a row the same scores in any batch, every time

    @abstractmethod
    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Base and tilt for each row."""

    @property
    @abstractmethod
    def description(self) -> Finding: ...

    @abstractmethod
    def definition(self) -> dict[str, Any]:
        """Its part of model.json, which the certificate's digest covers. It holds the digests of its files."""

    @classmethod
    @abstractmethod
    def restore(cls, stored: Stored) -> Self: ...

    if TYPE_CHECKING:  # some have it as a field

        @property
        def encoder(self) -> Encoder: ...

    @property
    def columns(self) -> list[str] | None:
        """The columns that it reads; None for all."""
        return list(dict.fromkeys([*self.passed_on, *(part.name for part in self.encoder.parts)]))

    @property
    def passed_on(self) -> tuple[str, ...]:
        """Those of them that go to a model trained elsewhere, even if they are sensitive ones."""
        return ()

    @property
    def has_given_base(self) -> bool:
        """Whether it starts from a model or a score that was made elsewhere."""
        return bool(self.passed_on)

    @property
    def given_options(self) -> dict[str, Any]:
        """Those that gave it its base, as far as it knows them."""
        return {}

    @property
    def version_change(self) -> dict[str, str] | None:
        """If its library has changed, the version that it was `certified` under and the one `loaded`."""
        return None

    def reads_groups(self, sensitive: Iterable[str]) -> bool:
        """Whether a model that was trained elsewhere is given a sensitive column, under any name."""
        return not set(map(fold, sensitive)).isdisjoint(map(fold, self.passed_on))

    def probability(self, score: np.ndarray) -> np.ndarray:
        """Of the positive label, one half at score 0. A regressor's scorer has none."""
        raise NotImplementedError

    def sealed(self, features: Features) -> Self:
        """With its stored form fixed, for a certificate to bind. That form must score these rows alike."""
        return self

    def files(self) -> dict[str, bytes]:
        return {}


def tilted(base: np.ndarray, tilt: np.ndarray, multiplier: float, offset: float = 0.0) -> np.ndarray:
    """The one formula behind both the safety test's outputs and the deployed ones."""
    score = base - multiplier * tilt
    return score - offset if offset else score


def recentred(score: np.ndarray, cut_off: float) -> np.ndarray:
    """A chance minus its cut-off, as a chance whose cut-off is one half."""
    return np.clip(score / np.where(score > 0, 2 * (1 - cut_off), 2 * cut_off) + 0.5, 0, 1)


@dataclass(frozen=True)
class LinearScorer(Scorer):
    """A linear score of the encoded columns, stored as its weights."""

    method: ClassVar[str]

    encoder: Encoder
    weights: np.ndarray  # base, tilt

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        base, tilt = self.encoder.products(features, self.weights)
        return base, tilt

    @property
    def description(self) -> Finding:
        return finding(self.method, columns=self.columns)

    def definition(self) -> dict[str, Any]:
        return {self.marker: self.weights.tolist()}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        return cls(stored.encoder, np.array(stored.definition[cls.marker]))


class LogisticScorer(LinearScorer):
    marker, method = "weights", "logistic"

    def probability(self, score: np.ndarray) -> np.ndarray:
        return expit(score)


class LeastSquaresScorer(LinearScorer):
    marker, method = "coefficients", "least_squares"


_LEAST = 1e-9  # of a base's size, so that no row is undecided
_SCORE = Quantity("\0score", 0.0, 2.0, False)


@dataclass(frozen=True)
class Adjustment:
    """Around a classifier's score that was made elsewhere.

    The tilt is a sum of terms: a row's chance of being in a group, times a weight that its label sets."""

    encoder: Encoder
    knots: np.ndarray  # rising scores, and the chance of the positive label at each
    centre: float  # that chance at the cut-off
    weights: np.ndarray  # [term, encoded column and then the score], of a logistic model of the group
    by_label: np.ndarray  # [term, label, ...]

    def chance(self, score: np.ndarray) -> np.ndarray:
        return np.interp(score, *self.knots)

    def with_score(self, features: Features, chance: np.ndarray) -> tuple[Encoder, Features]:
        """What the models of the groups read."""
        columns = (*features.columns, _as_feature(chance))
        return Encoder((*self.encoder.parts, _SCORE)), replace(features, columns=columns)

    def scores(
        self, features: Features, score: np.ndarray, accepted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The base is positive exactly where the user's rule has `accepted`, whatever the calibration."""
        chance = self.chance(score)
        base = np.where(
            accepted, np.maximum(chance - self.centre, _LEAST), np.minimum(chance - self.centre, -_LEAST)
        )
        ((_, score_column),) = _SCORE.entries(_as_feature(chance))
        log_odds = self.encoder.products(features, self.weights[:, :-1]) + self.weights[:, -1:] * score_column
        tilt = np.zeros((len(score), *self.by_label.shape[2:]))
        for share, by_label in zip(expit(log_odds), self.by_label, strict=True):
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


def _as_feature(chance: np.ndarray) -> Feature:
    return Feature(_SCORE.name, logit(np.clip(chance, 1e-3, 1 - 1e-3)))


@dataclass(frozen=True)
class Shift:
    """Around predictions that were made elsewhere. The tilt is linear in the encoded columns and the prediction."""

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


@dataclass(frozen=True)
class ColumnScorer(Scorer):
    """It starts from one of X's columns."""

    column: str

    @property
    def has_given_base(self) -> bool:
        return True

    @property
    def raw_kinds(self) -> dict[str, str]:
        return {self.column: "numbers"}

    @property
    def columns(self) -> list[str]:
        return [self.column, *(part.name for part in self.encoder.parts)]

    @property
    def given_options(self) -> dict[str, Any]:
        return {"score_column": self.column}


@dataclass(frozen=True)
class ScoreColumnScorer(ColumnScorer):
    """Scores from any model, at the user's cut-off."""

    marker = "score_column"

    cut_off: float
    adjustment: Adjustment
    low_is_positive: bool = False

    @property
    def encoder(self) -> Encoder:
        return self.adjustment.encoder

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        score = read_scores(features, self.column)
        accepted = is_accepted(score, self.cut_off, self.low_is_positive)
        return self.adjustment.scores(features, rising(score, self.low_is_positive), accepted)

    def probability(self, score: np.ndarray) -> np.ndarray:
        return recentred(score, self.adjustment.centre)

    @property
    def given_options(self) -> dict[str, Any]:
        return {"score_column": self.column, "low_is_positive": self.low_is_positive}

    @property
    def description(self) -> Finding:
        figures = {"low_is_positive": self.low_is_positive, "cut_off": self.cut_off, "columns": self.columns}
        return finding("score_column", column=self.column, **figures)

    def definition(self) -> dict[str, Any]:
        own = {"score_column": self.column, "cut_off": self.cut_off, "adjustment": self.adjustment.to_dict()}
        return own | {"low_is_positive": True} if self.low_is_positive else own

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        definition = stored.definition
        adjustment = Adjustment.from_dict(stored.encoder, definition["adjustment"])
        return cls(
            definition["score_column"], definition["cut_off"], adjustment, "low_is_positive" in definition
        )


def rising(score: Any, low_is_positive: bool) -> Any:
    """On a scale that rises with the positive label, or back from it. A risk's chance becomes that of the label."""
    return 1 - score if low_is_positive else score


def read_scores(features: Features, column: str) -> np.ndarray:
    feature = next(each for each in features.columns if each.name == column)
    try:
        score = numbers_in(feature)
    except InputError:
        raise InputError(f"The score column {column!r} must hold numbers, and nothing else.") from None
    if missing := int(np.isnan(score).sum()):
        raise InputError(
            f"The score column {column!r} is missing in {missing:,} of {len(score):,} rows. Every row needs a score."
        )
    return score


@dataclass(frozen=True)
class PredictionColumnScorer(ColumnScorer):
    marker = "prediction_column"

    shift: Shift

    @property
    def encoder(self) -> Encoder:
        return self.shift.encoder

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        return self.shift.scores(features, read_scores(features, self.column))

    @property
    def description(self) -> Finding:
        return finding("prediction_column", column=self.column, columns=self.columns)

    def definition(self) -> dict[str, Any]:
        return {"prediction_column": self.column, "shift": self.shift.to_dict()}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        definition = stored.definition
        return cls(definition["prediction_column"], Shift.from_dict(stored.encoder, definition["shift"]))
