"""A classifier that was trained elsewhere. It gets the user's columns as they are."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..data.encoder import Encoder
from ..data.features import Features
from ..data.frames import with_values
from ..errors import estimator_faults
from ..spelling import estimator_text
from .adjustment import Adjustment
from .holding import Holding
from .responses import decides_positive, positive_score
from .scorer import Stored, stretched


@dataclass(frozen=True)
class Wiring:
    """How the estimator is asked."""

    columns: Sequence[str]  # of X, in its order
    names: Sequence[str] | None  # by which it knows them, if those are spelled otherwise
    categorical: Sequence[str]  # those that it takes with the dtype `category`, which a file cannot hold
    positive: int  # the positive label's position in its `classes_`
    reads_texts: bool = False  # its one column, as a Series
    group_copies: Sequence[str] = ()  # those that are a sensitive column under another name
    constants: Mapping[str, Any] = field(default_factory=dict)  # that a model fitted here gets in their place

    def to_dict(self) -> dict[str, Any]:
        return {
            name: each
            for name, each in vars(self).items()
            if each or name not in ("group_copies", "constants")
        }

    def inputs(self, features: Features) -> Any:
        table = with_values(features.as_whole(), self.constants)
        if not isinstance(table, pd.DataFrame):
            return table
        labels = {str(label): label for label in table.columns}
        table = table[[labels[name] for name in self.columns]]
        table = table.astype({labels[name]: "category" for name in self.categorical})
        if self.reads_texts:
            return table.iloc[:, 0]
        return table if self.names is None else table.set_axis(list(self.names), axis=1)

    def read(self, features: Features) -> Features:
        """The columns that it is given, under X's names."""
        raw = Features.read(replace(self, names=None, reads_texts=False, constants={}).inputs(features))
        return raw.with_codes([column.name for column in features.columns if column.is_coded])


def with_own_copy(scorer: Any) -> Any:
    """The user may go on to train theirs again."""
    with estimator_faults("be copied"):
        return replace(scorer, estimator=copy.deepcopy(scorer.estimator))


@dataclass(frozen=True)
class TrainedScorer(Holding):
    marker: ClassVar[str] = "wiring"
    held: ClassVar[tuple[str, ...]] = ("estimator",)

    estimator: Any
    wiring: Wiring
    cut_off: float | None  # None leaves the decision to its `predict`
    adjustment: Adjustment

    @property
    def encoder(self) -> Encoder:
        return self.adjustment.encoder

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        question = self.estimator, self.wiring.inputs(features), features.n_rows, self.wiring.positive
        score = positive_score(*question)
        accepted = decides_positive(*question) if self.cut_off is None else score >= self.cut_off
        return self.adjustment.scores(features, score, accepted)

    def probability(self, score: np.ndarray) -> np.ndarray:
        return stretched(score, self.adjustment.centre)

    @property
    def passed_on(self) -> tuple[str, ...]:
        return tuple(self.wiring.columns)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.passed_on, *(part.name for part in self.encoder.parts)]))

    @property
    def description(self) -> str:
        around = "its own" if self.cut_off is None else f"{self.cut_off:.10g}"
        return (
            f"the trained {estimator_text(self.estimator)}, with a threshold that varies by row around {around}, "
            f"on {', '.join(self.columns)}"
        )

    def sealed(self, features: Features) -> Self:
        return with_own_copy(self).sealed_on(self.encoder, features, self.wiring.read(features))

    def definition(self) -> dict[str, Any]:
        wiring = {name: value for name, value in self.wiring.to_dict().items() if value is not False}
        own = {"wiring": wiring, "cut_off": self.cut_off, "adjustment": self.adjustment.to_dict()}
        return own | self.seal()

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        definition = stored.definition
        adjustment = Adjustment.from_dict(stored.encoder, definition["adjustment"])
        return cls(None, Wiring(**definition["wiring"]), definition["cut_off"], adjustment).refilled(stored)
