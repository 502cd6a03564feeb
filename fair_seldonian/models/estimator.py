"""A user's scikit-learn classifier, with a second model of the group that gives the tilt."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from ..data.encoder import Encoder
from ..data.features import Features
from ..data.frames import with_values
from ..spelling import estimator_text
from .holding import Holding
from .responses import gives_chances, positive_score
from .scorer import Stored, stretched

_WORD_BINS = 256


@dataclass(frozen=True)
class EstimatorScorer(Holding):
    marker: ClassVar[str] = "reads_raw_columns"
    held: ClassVar[tuple[str, ...]] = ("estimator", "group_model")
    passed_on: ClassVar[tuple[str, ...]] = ()

    encoder: Encoder
    estimator: Any
    reads_raw_columns: bool
    group_model: Any
    costs: np.ndarray  # [group pattern, label, ...]
    reads_texts: bool = False  # its one raw column, as a Series
    cut_off: float = 0.5
    positive: int = 1  # the positive label's position in the estimator's `classes_`
    constants: Mapping[str, Any] = field(default_factory=dict)  # that it gets in place of raw columns

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        matrix = self.encoder.matrix(features)
        positive = self.chance(features, matrix)
        matrix = self.group_inputs(features, matrix)
        tilt = np.zeros((features.n_rows, *self.costs.shape[2:]))
        for label, chance in enumerate((1 - positive, positive)):
            matrix[:, 0] = label  # the constant column makes room for the label
            shares = self.group_model.predict_proba(matrix) * chance[:, None]
            for share, pattern in zip(shares.T, self.group_model.classes_, strict=True):
                tilt += np.multiply.outer(share, self.costs[pattern, label])
        return positive - self.cut_off, tilt

    def chance(self, features: Features, matrix: np.ndarray) -> np.ndarray:
        score = positive_score(self.estimator, self.inputs(features, matrix), features.n_rows, self.positive)
        return score if gives_chances(self.estimator) else expit(score)

    def inputs(self, features: Features, matrix: np.ndarray) -> Any:
        """What the user's estimator is given."""
        if not self.reads_raw_columns:
            return matrix[:, 1:].copy()
        table = with_values(features.as_given(), self.constants)
        return table.iloc[:, 0] if self.reads_texts else table

    def group_inputs(self, features: Features, matrix: np.ndarray) -> np.ndarray:
        """The encoder leaves free text out, and the group model would then have nothing to go by."""
        if not self.reads_texts:
            return matrix
        from sklearn.feature_extraction.text import HashingVectorizer  # which keeps no word

        words = HashingVectorizer(n_features=_WORD_BINS, binary=True, norm=None)
        return np.hstack([matrix, words.transform(map(str, self.inputs(features, matrix))).toarray()])

    def probability(self, score: np.ndarray) -> np.ndarray:
        return stretched(score, self.cut_off)

    @property
    def columns(self) -> list[str] | None:
        return None if self.reads_raw_columns else [part.name for part in self.encoder.parts]

    @property
    def description(self) -> str:
        reads = "the columns as given" if self.columns is None else ", ".join(self.columns)
        return f"{estimator_text(self.estimator)}, with a threshold that varies by row, on {reads}"

    def sealed(self, features: Features) -> Self:
        return self.sealed_on(self.encoder, features, features if self.reads_raw_columns else None)

    def definition(self) -> dict[str, Any]:
        return {
            "costs": self.costs.tolist(),
            "reads_raw_columns": self.reads_raw_columns,
            **({"reads_texts": True} if self.reads_texts else {}),
            **({} if self.cut_off == 0.5 else {"cut_off": self.cut_off}),
            **({} if self.positive else {"positive": 0}),
            **({"constants": self.constants} if self.constants else {}),
            **self.seal(),
        }

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        definition = stored.definition
        return cls(
            stored.encoder,
            None,
            definition["reads_raw_columns"],
            None,
            np.array(definition["costs"]),
            definition.get("reads_texts", False),
            definition.get("cut_off", 0.5),
            definition.get("positive", 1),
            definition.get("constants", {}),
        ).refilled(stored)
