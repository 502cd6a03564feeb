"""The measures. Each is a value for every row, the rows that count, and a range that is never read from data.

To add one, add a line to `MEASURES`. Constraints can then name it, and it is tested, trained for, monitored and
described like any other.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..errors import InputError
from .means import Group, Mean, Rate, ValueMean, hashed_once

OF_EVERY_CLASS = ("ACC", "ERR")  # these need no class to be called positive

# The settings that a measure's range depends on: none for a rate, the costs of FP and FN, or `Ranges`.
Scale = tuple[float, ...]


class Ranges(NamedTuple):
    lowest_label: Any
    highest_label: Any
    lowest_prediction: Any
    highest_prediction: Any

    @property
    def farthest(self) -> Any:
        """The largest distance of a prediction from a label."""
        return max(self.highest_prediction - self.lowest_label, self.highest_label - self.lowest_prediction)


class ScaledMean(NamedTuple):
    """A measure is low + (high - low) * the mean of a value in [0, 1]."""

    mean: Mean
    low: Fraction
    high: Fraction


@dataclass(frozen=True)
class BaseMeasure(ABC):
    """The mean of `value(label, output)` over a group's rows."""

    outputs: ClassVar[str]  # what it reads of a model

    name: str  # in a constraint, and in stored files
    title: str  # as in "may differ in <title>"
    meaning: str  # as in "The <title> is, <meaning>."
    value: Callable[..., Any]

    @abstractmethod
    def as_mean(self, scale: Scale, catalogue: "Catalogue") -> ScaledMean:
        """Over everyone."""

    @property
    @abstractmethod
    def reads_labels(self) -> bool: ...

    @property
    def is_rate(self) -> bool:
        """Whether it is the share of its rows that have some event."""
        return False


@dataclass(frozen=True)
class DecisionMeasure(BaseMeasure):
    """Of a label and a decision that are each 0 or 1, or a class's place. Its range follows from the few cases."""

    outputs: ClassVar[str] = "decisions"

    where: Callable[[int, int], Any] = lambda y, d: True
    uses_costs: bool = False  # `value` then also takes those of a false positive and a false negative
    n_classes: int = 2
    needs_labels: bool = False  # even if no case shows it

    def as_mean(self, scale: Scale = (), catalogue: "Catalogue | None" = None) -> ScaledMean:
        if scale and not self.uses_costs:
            raise ValueError(f"{self.name} has no other range than its own")
        if any(cost <= 0 for cost in scale):
            raise ValueError("costs must be positive")
        costs, cells = (
            [Fraction(repr(cost)) for cost in scale],
            list(product(range(self.n_classes), repeat=2)),
        )
        values = tuple(Fraction(self.value(y, d, *costs)) for y, d in cells)
        rows = frozenset(cell for cell, (y, d) in enumerate(cells) if self.where(y, d))
        mean, width, low = Rate((), rows, frozenset(), n_classes=self.n_classes).combined(values)
        return ScaledMean(mean, low, low + width)

    @cached_property
    def reads_labels(self) -> bool:
        if self.uses_costs or self.needs_labels:
            return True
        by_label = self.as_mean().mean.readings[:2].reshape(2, self.n_classes, -1)
        return bool(np.ptp(by_label, axis=1).any())

    @cached_property
    def is_rate(self) -> bool:
        if self.uses_costs:
            return False
        mean, low, high = self.as_mean()
        return mean.is_binomial and (low, high) == (0, 1)

    def against_the_rest(self, classes: tuple[str, ...], positive: str) -> "DecisionMeasure":
        at = classes.index(positive)
        return replace(
            self,
            name=f"{self.name}[{positive}]",
            title=f"{self.title} for {positive!r}",
            meaning=f"{self.meaning}, taking {positive!r} as positive",
            value=lambda y, d, *costs: self.value(y == at, d == at, *costs),
            where=lambda y, d: self.where(y == at, d == at),
            n_classes=len(classes),
        )


@dataclass(frozen=True)
class PredictionMeasure(BaseMeasure):
    """Of a label and a prediction that are numbers. `value` works on arrays, and gives NaN for a row that does not count."""

    outputs: ClassVar[str] = "predictions"

    range: Callable[[Ranges], tuple[Any, Any]]  # of the value. A value outside it is an error.
    # In the prediction, given the error in the label's unit. It only steers the search. With None it is measured.
    slope: Callable[[np.ndarray], np.ndarray] | None
    power: int = 1  # its unit is the label's to this power: 2 for a squared error, and 0 for a share
    needs_labels: bool = True
    picks_rows: bool = False

    @property
    def reads_labels(self) -> bool:
        return self.needs_labels

    def as_mean(self, scale: Scale, catalogue: "Catalogue") -> ScaledMean:
        ranges = Ranges(*map(Fraction, scale))
        if not ranges[0] <= ranges[2] < ranges[3] <= ranges[1]:
            raise ValueError("the predictions' range must lie inside the labels'")
        low, high = map(Fraction, self.range(ranges))
        return ScaledMean(ValueMean.of(self.name, catalogue.tables), low, high)

    def numbers(self, labels: np.ndarray, predictions: np.ndarray, ranges: Ranges) -> tuple[Any, np.ndarray]:
        """Whether each row counts, and if so its value, moved into [0, 1]."""
        low, high = self.range(ranges)
        values = (self.value(labels, predictions) - low) / (high - low)
        counted: Any = True
        if self.picks_rows:
            counted, values = ~np.isnan(values), np.nan_to_num(values)
        if not (values.min(initial=0) >= -1e-6 and values.max(initial=1) <= 1 + 1e-6):
            raise ValueError(f"a value of {self.name} lies outside its declared range")
        return counted, values

    def slopes(self, labels: np.ndarray, predictions: np.ndarray, ranges: Ranges) -> tuple[Any, np.ndarray]:
        """Of those two, in the prediction. A step is spread over a part of the errors' width."""
        if self.slope is not None:
            low, high = self.range(ranges)
            return 0.0, self.slope(predictions - labels) / (high - low)
        step = 0.3 * (float((predictions - labels).std()) or ranges.farthest / 10)
        (more, above), (fewer, below) = (
            self.numbers(labels, np.clip(predictions + each, *ranges[:2]), ranges) for each in (step, -step)
        )
        return (1.0 * more - fewer) / (2 * step), (above - below) / (2 * step)


def _rate(
    name: str, title: str, rows: str, event: str, value: Callable[..., Any], **where: Any
) -> BaseMeasure:
    return DecisionMeasure(name, title, f"of a group's {rows}, the share {event}", value, **where)


_POSITIVE, _NEGATIVE = "rows with the positive label", "rows with the negative label"

# fmt: off
MEASURES: dict[str, BaseMeasure] = {each.name: each for each in (
    _rate("TP", "share of true positives", "rows", "positive and decided positive", lambda y, d: y and d),
    _rate("FP", "share of false positives", "rows", "negative but decided positive", lambda y, d: d and not y),
    _rate("TN", "share of true negatives", "rows", "negative and decided negative", lambda y, d: not (y or d)),
    _rate("FN", "share of false negatives", "rows", "positive but decided negative", lambda y, d: y and not d),
    _rate("PR", "selection rate", "rows", "decided positive", lambda y, d: d),
    _rate("NR", "rejection rate", "rows", "decided negative", lambda y, d: not d),
    _rate("TPR", "true positive rate", _POSITIVE, "decided positive", lambda y, d: d, where=lambda y, d: y),
    _rate("FNR", "false negative rate", _POSITIVE, "decided negative", lambda y, d: not d, where=lambda y, d: y),
    _rate("FPR", "false positive rate", _NEGATIVE, "decided positive", lambda y, d: d, where=lambda y, d: not y),
    _rate("TNR", "true negative rate", _NEGATIVE, "decided negative", lambda y, d: not d, where=lambda y, d: not y),
    _rate("ACC", "accuracy", "rows", "decided rightly", lambda y, d: y == d),
    _rate("ERR", "error rate", "rows", "decided wrongly", lambda y, d: y != d),
    _rate("PPV", "positive predictive value", "rows decided positive", "with the positive label",
          lambda y, d: y, where=lambda y, d: d),
    _rate("NPV", "negative predictive value", "rows decided negative", "with the negative label",
          lambda y, d: not y, where=lambda y, d: not d),
    DecisionMeasure(
        "COST", "cost for a row", "over a group's rows, the mean cost of the decision",
        value=lambda y, d, fp, fn: fp * (d > y) + fn * (d < y),
        uses_costs=True,
    ),
    PredictionMeasure(
        "MEAN", "mean prediction", "over a group's rows, the mean prediction",
        value=lambda y, p: p,
        range=lambda r: (r.lowest_prediction, r.highest_prediction),
        slope=np.ones_like,
        needs_labels=False,
    ),
    PredictionMeasure(
        "ME", "mean error", "over a group's rows, the mean prediction minus the label",
        value=lambda y, p: p - y,
        range=lambda r: (r.lowest_prediction - r.highest_label, r.highest_prediction - r.lowest_label),
        slope=np.ones_like,
    ),
    PredictionMeasure(
        "MAE", "mean absolute error", "over a group's rows, the mean distance of the prediction from the label",
        value=lambda y, p: np.abs(p - y),
        range=lambda r: (0, r.farthest),
        slope=np.sign,
    ),
    PredictionMeasure(
        "MSE", "mean squared error", "over a group's rows, the mean squared distance of the prediction from the label",
        value=lambda y, p: (p - y) ** 2,
        range=lambda r: (0, r.farthest**2),
        slope=lambda error: 2 * error,
        power=2,
    ),
)}
# fmt: on

# In the order of their sums in memory. Files know them by name.
PREDICTION_MEASURES = tuple(name for name, each in MEASURES.items() if isinstance(each, PredictionMeasure))


@dataclass(frozen=True)
class OwnMeasure:
    """A user's, as a certificate keeps it. That is enough to test its sums, and with `cells` to work them out."""

    name: str
    low: float
    high: float
    author: str  # where its code is defined
    reads_labels: bool
    picks_rows: bool
    # These two follow from the classes or the range, once those are known.
    fingerprint: str = ""
    cells: tuple[float | None, ...] = ()  # its value in each, or None if such rows do not count
    values: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = field(default=None, repr=False)

    def measure(self) -> BaseMeasure:
        words = (
            self.name,
            f"mean {self.name}",
            "over a group's rows, the mean of a value that the user defined",
        )
        if not self.cells:
            ends, flags = (self.low, self.high), (self.reads_labels, self.picks_rows)
            return PredictionMeasure(*words, self.values_of, lambda _: ends, None, 0, *flags)
        n_classes = math.isqrt(len(self.cells))
        cells = np.reshape(np.array(self.cells, dtype=object), (n_classes, n_classes))
        return DecisionMeasure(
            *words,
            value=lambda y, d: Fraction(repr(cells[y, d] or 0)),
            where=lambda y, d: cells[y, d] is not None,
            n_classes=n_classes,
            needs_labels=self.reads_labels,
        )

    @property
    def code(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        if self.values is None:
            raise InputError(
                f"The code of the measure {self.name} is not stored. Give it again, as in measures=[mine.over]."
            )
        return self.values

    def values_of(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return self.code(labels, predictions)


@hashed_once
@dataclass(frozen=True)
class Catalogue:
    """The measures that a claim may name: ours, each of those for one class as in PR[high], and the user's own."""

    classes: tuple[
        str, ...
    ] = ()  # in the order of their codes. Two need no names unless a measure gives one.
    own: tuple[OwnMeasure, ...] = ()

    @property
    def n_classes(self) -> int:
        return len(self.classes) or 2

    @cached_property
    def tables(self) -> tuple[tuple[str, ...], ...]:
        """The measures of predictions that are summed together, which are those over the same rows."""
        first = (*PREDICTION_MEASURES, *(each.name for each in self.own if not each.picks_rows))
        return (first, *((each.name,) for each in self.own if each.picks_rows))

    @property
    def sides(self) -> tuple[int, ...]:
        return tuple(1 + len(names) for names in self.tables)

    @lru_cache(maxsize=1024)  # noqa: B019  (catalogues are few)
    def __getitem__(self, name: str) -> BaseMeasure:
        for each in self.own:
            if each.name == name:
                return each.measure()
        base, positive = split_name(name)
        measure = MEASURES[base]
        if positive is None and self.n_classes == 2:
            return measure
        if not isinstance(measure, DecisionMeasure) or (positive is None and name not in OF_EVERY_CLASS):
            raise ValueError(f"{name} is no measure of these classes")
        if positive is None:
            return replace(measure, n_classes=self.n_classes)
        return measure.against_the_rest(self.classes, positive)


BUILT_IN = Catalogue()


def split_name(name: str) -> tuple[str, str | None]:
    """A measure's own name, and its class if it has one."""
    base, bracket, rest = name.partition("[")
    return base, rest[:-1] if bracket else None


@lru_cache(maxsize=16384)
def scaled_mean(name: str, group: Group, scale: Scale, catalogue: Catalogue = BUILT_IN) -> ScaledMean:
    if not group:
        return catalogue[name].as_mean(scale, catalogue)
    mean, low, high = scaled_mean(name, (), scale, catalogue)
    return ScaledMean(mean.over(group), low, high)


def uses_costs(name: str) -> bool:
    return getattr(MEASURES.get(split_name(name)[0]), "uses_costs", False)
