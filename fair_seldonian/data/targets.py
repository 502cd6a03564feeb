"""What the labels and a model's outputs are: one of two classes, or a number in a declared range."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding
from ..guarantee.expression import Estimand, shared_ranges
from .features import Feature, as_pandas, count_distinct
from .independence import FEWEST_ROWS
from .labels import ABOUT_LABELS, ABOUT_PREDICTIONS, label_name, numbers_within, read_labels

_MOST_STATES = 10  # of a column of texts that could be a copy of the label
_STRAY = 0.01  # of the rarer label's rows


class ReadLabels(NamedTuple):
    values: np.ndarray
    target: "Target"  # with the classes that they showed
    name: str
    notes: list[Finding]


class Target(ABC):
    estimator_kind: ClassVar[str]  # as scikit-learn calls what predicts it
    outputs_name: ClassVar[str]
    classes: tuple[Any, ...]  # negative, positive

    @property
    @abstractmethod
    def lowest(self) -> Any:
        """That a label can be, in the labels' dtype."""

    @abstractmethod
    def read(self, y: Any, pos_label: Any, known: Sequence[Any] | None) -> ReadLabels:
        """With `known` classes, one may be absent."""

    @abstractmethod
    def is_copy(self, feature: Feature, labels: np.ndarray) -> bool:
        """Whether the feature gives the labels away."""

    @abstractmethod
    def as_binary(self, values: np.ndarray) -> np.ndarray:
        """Labels or outputs in two parts, as 0 and 1."""

    @abstractmethod
    def class_codes(self, labels: np.ndarray) -> np.ndarray:
        """Rows with different codes may count in different measures."""

    @abstractmethod
    def outputs(self, score: np.ndarray) -> np.ndarray:
        """The one formula from a model's scores to what is tested and deployed."""

    @abstractmethod
    def as_labels(self, outputs: np.ndarray) -> pd.Series:
        """In the labels' own values."""

    @abstractmethod
    def checked_outputs(self, values: np.ndarray, *, may_be_random: bool) -> np.ndarray:
        """From what a user's `predict` gave in a study. A randomised decision is its chance of being 1."""

    @abstractmethod
    def tolerance(self, tested: np.ndarray) -> dict[str, Any]:
        """For `np.allclose`, within which an estimator that works in single precision repeats these scores."""

    @abstractmethod
    def definition(self) -> dict[str, Any]:
        """Its part of model.json."""

    def tested_by(self, estimands: Sequence[Estimand]) -> Self:
        """With the range in which these measures take the outputs to lie."""
        return self

    def require_within(self, outputs: np.ndarray) -> None:  # noqa: B027
        """Refuses outputs that lie outside its range."""


@dataclass(frozen=True)
class Binary(Target):
    """Labels are 0 and 1, and outputs are booleans. The classes are empty until they are read."""

    estimator_kind, outputs_name = "classifier", "decisions"

    classes: tuple[Any, ...] = ()

    @property
    def lowest(self) -> Any:
        return np.int8(0)

    def read(self, y: Any, pos_label: Any, known: Sequence[Any] | None) -> ReadLabels:
        # A monitor's further kinds are of decisions.
        values, classes, name, notes = read_labels(y, pos_label, known and known[:2])
        return ReadLabels(values, Binary(classes), name, notes)

    def is_copy(self, feature: Feature, labels: np.ndarray) -> bool:
        """A flag or a status that fixes the label, but for a stray cell. A gap is a value, as in "1 or blank"."""
        most = 2 if feature.levels is None else _MOST_STATES
        for each in (feature.take(slice(FEWEST_ROWS)), feature):
            if count_distinct(each.values[each.is_known]) > most:
                return False
        codes, n_codes = feature.coded
        table = np.bincount(2 * codes + labels, minlength=2 * n_codes).reshape(-1, 2)
        return bool(table.min(axis=1).sum() < _STRAY * table.sum(axis=0).min())

    def as_binary(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.int8)

    def class_codes(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def outputs(self, score: np.ndarray) -> np.ndarray:
        return score > 0

    def as_labels(self, outputs: np.ndarray) -> pd.Series:
        return pd.Series(list(self.classes)).take(outputs.astype(int)).reset_index(drop=True)

    def checked_outputs(self, values: np.ndarray, *, may_be_random: bool) -> np.ndarray:
        is_decision = np.isin(values, (0, 1))
        if is_decision.all():
            return values.astype(bool)
        if may_be_random and values.dtype.kind == "f" and ((values >= 0) & (values <= 1)).all():
            return values.astype(float)
        raise InputError(f"predict must give 0 or 1, not {values[~is_decision].tolist()[0]!r}.")

    def tolerance(self, tested: np.ndarray) -> dict[str, Any]:
        return {"rtol": 1e-3, "atol": 1e-3}

    def definition(self) -> dict[str, Any]:
        return {
            "classes": [each if isinstance(each, str | int | float) else str(each) for each in self.classes]
        }


@dataclass(frozen=True)
class Continuous(Target):
    """Labels lie in the range, and outputs are clipped to it."""

    estimator_kind, outputs_name = "regressor", "predictions"
    classes = ()

    range: tuple[float, float]

    @property
    def lowest(self) -> Any:
        return self.range[0]

    def read(self, y: Any, pos_label: Any, known: Sequence[Any] | None) -> ReadLabels:
        name = label_name(y := as_pandas(y))
        return ReadLabels(numbers_within(y, self.range, f"The label {name!r}", ABOUT_LABELS), self, name, [])

    def is_copy(self, feature: Feature, labels: np.ndarray) -> bool:
        """Perhaps in another unit."""
        values, labels = feature.values[feature.is_known], labels[feature.is_known]
        if len(values) < FEWEST_ROWS or values.min() == values.max() or labels.min() == labels.max():
            return False
        return bool(abs(np.corrcoef(values / np.abs(values).max(), labels)[0, 1]) > 1 - 1e-6)

    def as_binary(self, values: np.ndarray) -> np.ndarray:
        is_above = values > np.median(values)
        return (is_above if is_above.any() else values == values.max()).astype(np.int8)

    def class_codes(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros(len(labels), dtype=np.int8)

    def outputs(self, score: np.ndarray) -> np.ndarray:
        return np.clip(score, *self.range)

    def as_labels(self, outputs: np.ndarray) -> pd.Series:
        return pd.Series(outputs)

    def checked_outputs(self, values: np.ndarray, *, may_be_random: bool) -> np.ndarray:
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError("predict must give a finite number for every row.")
        return self.outputs(values.astype(float))

    def tolerance(self, tested: np.ndarray) -> dict[str, Any]:
        """Every part of the output counts."""
        low, high = self.range
        rounding = min(1e-6 * float(np.abs(tested).max()), 1e-5 * (high - low))
        return {"rtol": 0, "atol": rounding + 1e-4 * float(tested.std())}

    def definition(self) -> dict[str, Any]:
        return {"classes": [], "clip": list(self.range)}

    def tested_by(self, estimands: Sequence[Estimand]) -> Self:
        return type(self)(shared_ranges(estimands)[2:])

    def require_within(self, outputs: np.ndarray) -> None:
        numbers_within(outputs, self.range, "The model's prediction", ABOUT_PREDICTIONS)


def stored_target(definition: dict[str, Any]) -> Target:
    if "clip" in definition:
        return Continuous(tuple(definition["clip"]))
    return Binary(tuple(definition["classes"]))
