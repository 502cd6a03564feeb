"""A user's scikit-learn classifier, with a second model of the group that gives the tilt."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from ..data.encoder import Encoder
from ..data.features import Features
from ..errors import InputError
from ..spelling import estimator_text
from .probes import probe_scores
from .scorer import Stored

_FILE = "estimator.skops"


@dataclass(frozen=True)
class EstimatorScorer:
    marker: ClassVar[str] = "scikit_learn"
    file_names: ClassVar[tuple[str, ...]] = (_FILE,)
    is_row_by_row: ClassVar[bool] = False

    encoder: Encoder
    estimator: Any
    reads_raw_columns: bool
    group_model: Any
    costs: np.ndarray  # [group pattern, label, ...]
    probes: dict[str, Any] | None = None

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        matrix = self.encoder.matrix(features)
        positive = _positive_chance(
            self.estimator, features.as_given() if self.reads_raw_columns else matrix[:, 1:]
        )
        tilt = np.zeros((features.n_rows, *self.costs.shape[2:]))
        for label, chance in enumerate((1 - positive, positive)):
            matrix[:, 0] = label  # the constant column makes room for the label
            shares = self.group_model.predict_proba(matrix) * chance[:, None]
            for share, pattern in zip(shares.T, self.group_model.classes_, strict=True):
                tilt += np.multiply.outer(share, self.costs[pattern, label])
        return positive - 0.5, tilt

    def probability(self, score: np.ndarray) -> np.ndarray:
        return np.clip(score + 0.5, 0, 1)

    @property
    def columns(self) -> list[str] | None:
        return None if self.reads_raw_columns else [part.name for part in self.encoder.parts]

    @property
    def description(self) -> str:
        reads = "the columns as given" if self.columns is None else ", ".join(self.columns)
        return f"{estimator_text(self.estimator)}, with a threshold that varies by row, on {reads}"

    def definition(self) -> dict[str, Any]:
        return {
            "costs": self.costs.tolist(),
            "reads_raw_columns": self.reads_raw_columns,
            "scikit_learn": import_module("sklearn").__version__,
            "probes": self.probes,
        }

    def files(self) -> dict[str, bytes]:
        from .skops_file import dump_estimators  # slow to import

        return {_FILE: dump_estimators([self.estimator, self.group_model])}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        from .skops_file import load_estimators

        encoder, definition, read, trusted = stored
        estimator, group_model = load_estimators(read(_FILE), definition["scikit_learn"], trusted)
        costs, probes = np.array(definition["costs"]), definition["probes"]
        scorer = cls(encoder, estimator, definition["reads_raw_columns"], group_model, costs, probes)
        if probes is not None and not np.allclose(
            probe_scores(scorer, probes), probes["scores"], rtol=1e-6, atol=1e-9
        ):
            raise InputError("it no longer scores its probe rows as it did when it was certified.")
        return scorer


def _positive_chance(estimator: Any, inputs: Any) -> np.ndarray:
    if hasattr(estimator, "predict_proba"):
        chance = estimator.predict_proba(inputs)[:, 1]
    elif hasattr(estimator, "decision_function"):
        chance = expit(estimator.decision_function(inputs))
    else:
        chance = estimator.predict(inputs)
    chance = np.asarray(chance, dtype=float)
    if not np.isfinite(chance).all():
        raise InputError(f"The estimator gave {int((~np.isfinite(chance)).sum()):,} row(s) no finite score.")
    return chance
