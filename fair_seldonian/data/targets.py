"""What the labels and a model's outputs are: one of two classes or of several, or a number in a declared range."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding
from ..guarantee.expression import Estimand, shared_ranges
from ..guarantee.means import CELL_NAMES, cell_of, class_counts, cohort_of, counts_of
from ..guarantee.measures import Scale
from ..guarantee.rows import PredictionRows
from ..guarantee.safety import Claim
from ..spelling import listing, value_text
from .features import Feature, as_pandas, count_distinct
from .independence import FEWEST_ROWS
from .labels import (
    ABOUT_LABELS,
    ABOUT_PREDICTIONS,
    SeveralClasses,
    label_name,
    numbers_within,
    position_of,
    read_labels,
)

_MOST_STATES = 10  # of a column of texts that could be a copy of the label
_STRAY = 0.01  # of the rarer label's rows


class ReadLabels(NamedTuple):
    values: np.ndarray  # of the rows that have one
    target: "Target"  # with the classes that they showed
    name: str
    notes: list[Finding]


class Target(ABC):
    estimator_kind: ClassVar[str]  # as scikit-learn calls what predicts it
    outputs_name: ClassVar[str]
    classes: tuple[Any, ...]  # negative, positive
    range: tuple[float, float]  # of an output

    @property
    def positive(self) -> Any:
        """The positive label, if there is one."""
        return self.classes[1] if self.classes else None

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

    def checked_outputs(self, given: Any, count: int, demand: str) -> np.ndarray:
        """A user's, for `count` rows. `demand` starts the message, as in "predict must give"."""
        values = np.array(given)
        if values.dtype == object or np.ma.is_masked(given):
            values = np.array(np.ma.asarray(given, dtype=object).tolist())  # a masked value becomes None
        if values.shape != (count,):
            raise InputError(f"{demand} one output for each of {count:,} rows, not the shape {values.shape}.")
        return self._checked(values, demand)

    @abstractmethod
    def _checked(self, values: np.ndarray, demand: str) -> np.ndarray:
        """A randomised decision is its chance of being 1."""

    def drawn(self, outputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """What the model would give these rows, each by a draw of its own."""
        return outputs

    def are_random(self, outputs: np.ndarray) -> bool:
        return False

    def scale_in(self, claim: Claim) -> Scale:
        """What sets the ranges of the measures that `expected_sums` serves."""
        return ()

    @abstractmethod
    def expected_sums(
        self, stratum: np.ndarray, labels: np.ndarray, outputs: np.ndarray, claim: Claim, weights: Any
    ) -> np.ndarray:
        """`[1, stratum, sum]`: one model's sufficient statistics, for every measure."""

    @abstractmethod
    def sum_slopes(self, labels: np.ndarray, outputs: np.ndarray, claim: Claim) -> np.ndarray:
        """`[row, sum]`: the slope of its stratum's sums in a row's output."""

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
    range = (0.0, 1.0)

    classes: tuple[Any, ...] = ()

    @property
    def lowest(self) -> Any:
        return np.int8(0)

    def read(self, y: Any, pos_label: Any, known: Sequence[Any] | None) -> ReadLabels:
        # A monitor's further kinds are of decisions.
        if known and not isinstance(known, SeveralClasses):
            known = known[:2]
        values, classes, name, notes = read_labels(y, pos_label, known)
        return ReadLabels(values, class_target(classes, pos_label), name, notes)

    def is_copy(self, feature: Feature, labels: np.ndarray) -> bool:
        """A flag or a status that fixes the label, but for a stray cell. A gap is a value, as in "1 or blank"."""
        n_classes = len(self.classes)
        most = n_classes if feature.levels is None else max(n_classes, _MOST_STATES)
        for each in (feature.take(slice(FEWEST_ROWS)), feature):
            if count_distinct(each.values[each.is_known]) > most:
                return False
        codes, n_codes = feature.coded
        table = np.bincount(cohort_of(codes, labels, n_classes), minlength=n_classes * n_codes)
        table = table.reshape(-1, n_classes)
        return bool(len(labels) - table.max(axis=1).sum() < _STRAY * table.sum(axis=0).min())

    def as_binary(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.int8)

    def class_codes(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def outputs(self, score: np.ndarray) -> np.ndarray:
        return score > 0

    def as_labels(self, outputs: np.ndarray) -> pd.Series:
        return pd.Series(list(self.classes)).take(outputs.astype(int)).reset_index(drop=True)

    def _checked(self, values: np.ndarray, demand: str) -> np.ndarray:
        is_valid = np.isin(values, (0, 1))
        if is_valid.all():
            return values.astype(bool)
        if values.dtype.kind == "f" and (is_valid := (values >= 0) & (values <= 1)).all():
            return values.astype(float)
        raise InputError(f"{demand} 0, 1 or the chance of 1, not {values[~is_valid].tolist()[0]!r}.")

    def drawn(self, outputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return random.random(len(outputs)) < outputs

    def are_random(self, outputs: np.ndarray) -> bool:
        return outputs.dtype != bool

    def expected_sums(
        self, stratum: np.ndarray, labels: np.ndarray, outputs: np.ndarray, claim: Claim, weights: Any
    ) -> np.ndarray:
        return counts_of(cohort_of(stratum, labels), int(stratum.max()) + 1, outputs, weights)

    def sum_slopes(self, labels: np.ndarray, outputs: np.ndarray, claim: Claim) -> np.ndarray:
        cells = np.eye(len(CELL_NAMES))
        return cells[cell_of(labels, 1)] - cells[cell_of(labels, 0)]

    def tolerance(self, tested: np.ndarray) -> dict[str, Any]:
        return {"rtol": 1e-3, "atol": 1e-3}

    def definition(self) -> dict[str, Any]:
        return {
            "classes": [each if isinstance(each, str | int | float) else str(each) for each in self.classes]
        }


@dataclass(frozen=True)
class Multiclass(Binary):
    """Labels and outputs are places among the classes, and a model has a score for each class."""

    covered: Any = None  # the one class that a measure with none is about. With None it is about each.

    @property
    def positive(self) -> Any:
        return self.covered

    def as_binary(self, values: np.ndarray) -> np.ndarray:
        return (values == np.bincount(values).argmax()).astype(np.int8)

    def outputs(self, score: np.ndarray) -> np.ndarray:
        """Labels stay as they are."""
        return (score.argmax(axis=1) if score.ndim == 2 else score).astype(np.int8)

    def _checked(self, values: np.ndarray, demand: str) -> np.ndarray:
        if not np.isin(values, range(len(self.classes))).all():
            raise InputError(f"{demand} a class for every row, as 0 to {len(self.classes) - 1} like y.")
        return values.astype(np.int8)

    def drawn(self, outputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return outputs

    def are_random(self, outputs: np.ndarray) -> bool:
        return False

    def expected_sums(
        self, stratum: np.ndarray, labels: np.ndarray, outputs: np.ndarray, claim: Claim, weights: Any
    ) -> np.ndarray:
        n_classes, n_strata = len(self.classes), int(stratum.max()) + 1
        return class_counts(cohort_of(stratum, labels, n_classes), n_strata, n_classes, outputs, weights)

    def definition(self) -> dict[str, Any]:
        return super().definition() | {"covered": None if self.covered is None else value_text(self.covered)}


def class_target(classes: tuple[Any, ...], pos_label: Any) -> Binary:
    if len(classes) == 2:
        return Binary(classes)
    if pos_label is None:
        return Multiclass(SeveralClasses(classes))
    if (at := position_of(pos_label, list(classes))) is None:
        raise InputError(f"The positive label {pos_label!r} is not one of the classes: {listing(classes)}.")
    return Multiclass(SeveralClasses(classes), classes[at])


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

    def _checked(self, values: np.ndarray, demand: str) -> np.ndarray:
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError(f"{demand} a finite number for every row.")
        return self.outputs(values.astype(float))

    def scale_in(self, claim: Claim) -> Scale:
        return claim.ranges

    def expected_sums(
        self, stratum: np.ndarray, labels: np.ndarray, outputs: np.ndarray, claim: Claim, weights: Any
    ) -> np.ndarray:
        every = list(chain.from_iterable(claim.catalogue.tables))
        rows = PredictionRows(stratum, labels, [outputs], claim.ranges, every, claim.catalogue)
        return rows.sums(int(stratum.max()) + 1, weights)

    def sum_slopes(self, labels: np.ndarray, outputs: np.ndarray, claim: Claim) -> np.ndarray:
        names = claim.prediction_measures
        return PredictionRows(labels, labels, [outputs], claim.ranges, names, claim.catalogue).sum_slopes()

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
    return class_target(tuple(definition["classes"]), definition.get("covered"))
