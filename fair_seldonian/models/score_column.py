"""A column of scores from any model, at the user's cut-off."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..data.cutoffs import accepted
from ..data.encoder import Encoder, numbers_in
from ..data.features import Features
from ..errors import InputError
from .adjustment import Adjustment
from .scorer import Stored, stretched


@dataclass(frozen=True)
class OfAColumn:
    """What scorers that start from one of X's columns share."""

    file_names: ClassVar[tuple[str, ...]] = ()
    is_row_by_row: ClassVar[bool] = True
    version_change: ClassVar[None] = None
    passed_on: ClassVar[tuple[str, ...]] = ()

    column: str

    @property
    def encoder(self) -> Encoder:
        raise NotImplementedError

    @property
    def raw_kinds(self) -> dict[str, str]:
        return {self.column: "numbers"}

    @property
    def columns(self) -> list[str]:
        return [self.column, *(part.name for part in self.encoder.parts)]

    def sealed(self, features: Features) -> Self:
        return self

    def files(self) -> dict[str, bytes]:
        return {}


@dataclass(frozen=True)
class ScoreColumnScorer(OfAColumn):
    marker: ClassVar[str] = "score_column"

    cut_off: float
    adjustment: Adjustment
    low_is_positive: bool = False

    @property
    def encoder(self) -> Encoder:
        return self.adjustment.encoder

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        score = read_scores(features, self.column)
        is_accepted = accepted(score, self.cut_off, self.low_is_positive)
        return self.adjustment.scores(features, rising(score, self.low_is_positive), is_accepted)

    def probability(self, score: np.ndarray) -> np.ndarray:
        return stretched(score, self.adjustment.centre)

    @property
    def description(self) -> str:
        low = ", of which a low one is positive" if self.low_is_positive else ""
        return (
            f"the scores in {self.column!r}{low}, with a threshold that varies by row around {self.cut_off:.10g}, "
            f"on {', '.join(self.columns)}"
        )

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
