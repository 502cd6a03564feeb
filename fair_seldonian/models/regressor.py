"""A user's scikit-learn regressor, fitted here or trained elsewhere."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..data.encoder import Encoder
from ..data.features import Features
from ..spelling import estimator_text
from .holding import Holding
from .responses import predictions_of
from .scorer import Stored
from .shift import Shift
from .trained import Wiring, with_own_copy


@dataclass(frozen=True)
class RegressorScorer(Holding):
    marker: ClassVar[str] = "regressor"
    held: ClassVar[tuple[str, ...]] = ("estimator",)

    estimator: Any
    wiring: Wiring | None  # None if it gets the encoded columns
    is_given: bool
    shift: Shift

    @property
    def encoder(self) -> Encoder:
        return self.shift.encoder

    @property
    def origin(self) -> float:
        return self.shift.y_range[0]

    def inputs(self, features: Features) -> Any:
        return self.wiring.inputs(features) if self.wiring else self.encoder.matrix(features)[:, 1:]

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        return self.shift.scores(
            features, predictions_of(self.estimator, self.inputs(features), features.n_rows)
        )

    @property
    def passed_on(self) -> tuple[str, ...]:
        return tuple(self.wiring.columns) if self.wiring and self.is_given else ()

    @property
    def columns(self) -> list[str] | None:
        if self.wiring and not self.is_given:
            return None
        return list(dict.fromkeys([*self.passed_on, *(part.name for part in self.encoder.parts)]))

    @property
    def description(self) -> str:
        reads = "the columns as given" if self.columns is None else ", ".join(self.columns)
        return (
            "the trained " * self.is_given
            + f"{estimator_text(self.estimator)}, with a shift that varies by row, on {reads}"
        )

    def sealed(self, features: Features) -> Self:
        return with_own_copy(self).sealed_on(
            self.encoder, features, self.wiring and self.wiring.read(features)
        )

    def definition(self) -> dict[str, Any]:
        own = {"wiring": self.wiring and self.wiring.to_dict(), "is_given": self.is_given}
        return {"regressor": own, "shift": self.shift.to_dict(), **self.seal()}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        own, shift = (
            stored.definition["regressor"],
            Shift.from_dict(stored.encoder, stored.definition["shift"]),
        )
        return cls(None, own["wiring"] and Wiring(**own["wiring"]), own["is_given"], shift).refilled(stored)
