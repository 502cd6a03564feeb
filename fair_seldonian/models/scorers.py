"""A scorer gives each row a base and a tilt, and can store itself. Those here are plain numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit

from ..data.encoder import Encoder, numbers_in
from ..data.features import Features
from ..data.outputs import is_accepted
from ..errors import InputError
from ..findings import Finding, finding
from ..spelling import fold
from .adjustments import Adjustment, KindShift, Shift, on_its_side


class Stored(NamedTuple):
    encoder: Encoder
    definition: dict[str, Any]
    read: Callable[[str], bytes]  # one of its files, checked against its digest
    trusted: Iterable[str]
    allow_other_version: bool


class Scorer(ABC):
    marker: ClassVar[str]  # a key that only this scorer's definition has
    file_names: ClassVar[tuple[str, ...]] = ()  # of what it keeps beside model.json
    low_is_positive = False  # among its own scores
    is_row_by_row: ClassVar[bool] = True  # known to give a row the same scores in any batch, every time

    @abstractmethod
    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Base and tilt for each row."""

    @abstractmethod
    def tilt(self, features: Features) -> np.ndarray:
        """Without asking a user's model."""

    @property
    @abstractmethod
    def tilt_columns(self) -> list[str]:
        """Those that the tilt reads."""

    def own_scores(self, features: Features) -> np.ndarray:
        """On the user's scale, if there is one, and otherwise the base."""
        return self.scores(features)[0]

    def own_at(self, base: np.ndarray) -> np.ndarray:
        """The own score that has this base."""
        return base

    def cut_at(self, features: Features, cut_offs: np.ndarray) -> np.ndarray:
        """Positive where a row's own score passes its cut-off. NaN stands for the scorer's usual one."""
        return self.own_scores(features) - np.nan_to_num(cut_offs)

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
        """Of the positive label, one half at score 0. Unless a scorer says otherwise, scores are log odds."""
        return expit(score)

    def sealed(self, features: Features) -> Self:
        """With its stored form fixed, for a certificate to bind. That form must score these rows alike."""
        return self

    def files(self) -> dict[str, bytes]:
        return {}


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

    def tilt(self, features: Features) -> np.ndarray:
        return self.encoder.products(features, self.weights[1:])[0]

    @property
    def tilt_columns(self) -> list[str]:
        return self.encoder.names_with(self.weights[1])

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


class LeastSquaresScorer(LinearScorer):
    marker, method = "coefficients", "least_squares"


class ShiftedScorer(Scorer):
    """Its tilt is that of its `shift`."""

    shift: Any

    @property
    def encoder(self) -> Encoder:
        return self.shift.encoder

    def tilt(self, features: Features) -> np.ndarray:
        return self.shift.tilt(features)

    @property
    def tilt_columns(self) -> list[str]:
        return self.shift.columns


@dataclass(frozen=True)
class MultinomialScorer(ShiftedScorer):
    """The built-in model where no linear tilt will do: within strata, or with a score for each of several classes."""

    marker = "class_weights"

    weights: np.ndarray  # [class, encoded column]. Of two classes it has the positive one's alone.
    shift: KindShift

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        base = self.encoder.products(features, self.weights)
        return self.shift.scores(features, base.T if len(base) > 1 else base[0])

    @property
    def description(self) -> Finding:
        return finding("logistic", columns=self.columns)

    def definition(self) -> dict[str, Any]:
        return {self.marker: self.weights.tolist(), "shift": self.shift.to_dict()}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        shift = KindShift.from_dict(stored.encoder, stored.definition["shift"])
        return cls(np.array(stored.definition[cls.marker]), shift)


class AdjustedScorer(Scorer):
    """A classifier's score that was made elsewhere, with a cut-off for each row."""

    cut_off: float | None
    adjustment: Adjustment

    @abstractmethod
    def own_rule(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The user's scores and decisions."""

    @property
    def encoder(self) -> Encoder:
        return self.adjustment.encoder

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        score, accepted = self.own_rule(features)
        return self.adjustment.scores(features, rising(score, self.low_is_positive), accepted)

    def tilt(self, features: Features) -> np.ndarray:
        return self.adjustment.tilt(features)

    @property
    def tilt_columns(self) -> list[str]:
        return [part.name for part in self.encoder.parts]

    def own_scores(self, features: Features) -> np.ndarray:
        return self.own_rule(features)[0]

    def own_at(self, base: np.ndarray) -> np.ndarray:
        place, score = self.adjustment.place, self.adjustment.score_at(base)
        # As a base is never on the wrong side of 0.
        is_past = np.sign(score - place) * base > 0
        return np.where(
            is_past, rising(score, self.low_is_positive), place if self.cut_off is None else self.cut_off
        )

    def cut_at(self, features: Features, cut_offs: np.ndarray) -> np.ndarray:
        (score, accepted), is_usual = self.own_rule(features), np.isnan(cut_offs)
        own, needed = (
            self.adjustment.chance(rising(each, self.low_is_positive)) for each in (score, cut_offs)
        )
        accepted = np.where(is_usual, accepted, is_accepted(score, cut_offs, self.low_is_positive))
        return on_its_side(own - np.where(is_usual, self.adjustment.centre, needed), accepted)

    def probability(self, score: np.ndarray) -> np.ndarray:
        return recentred(score, self.adjustment.centre)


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
class ScoreColumnScorer(ColumnScorer, AdjustedScorer):
    """Scores from any model, at the user's cut-off."""

    marker = "score_column"

    cut_off: float
    adjustment: Adjustment
    low_is_positive: bool = False

    def own_rule(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        score = read_scores(features, self.column)
        return score, is_accepted(score, self.cut_off, self.low_is_positive)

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
class PredictionColumnScorer(ColumnScorer, ShiftedScorer):
    marker = "prediction_column"

    shift: Shift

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
