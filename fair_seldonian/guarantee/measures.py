"""The measures. Each is a value for every row, the rows that count, and a range that is never read from data.

To add one, add a line to `MEASURES`. Constraints can then name it, and it is tested, trained for, monitored and
described like any other.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .means import Group, Mean, Rate, ValueMean, by_decision

_CELLS = ((0, 0), (0, 1), (1, 0), (1, 1))  # label and decision, in the order of CELL_NAMES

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
class Measure(ABC):
    """The mean of `value(label, output)` over a group's rows."""

    outputs: ClassVar[str]  # what it reads of a model

    name: str  # in a constraint, and in stored files
    title: str  # as in "may differ in <title>"
    meaning: str  # as in "The <title> is, <meaning>."
    value: Callable[..., Any]

    @abstractmethod
    def as_mean(self, scale: Scale) -> ScaledMean:
        """Over everyone."""

    @property
    @abstractmethod
    def reads_labels(self) -> bool: ...

    @property
    def is_rate(self) -> bool:
        """Whether it is the share of its rows that have some event."""
        return False


@dataclass(frozen=True)
class DecisionMeasure(Measure):
    """Of a label and a decision that are each 0 or 1. Its range follows from the four cases."""

    outputs: ClassVar[str] = "decisions"

    where: Callable[[int, int], Any] = lambda y, d: True
    uses_costs: bool = False  # `value` then also takes those of a false positive and a false negative

    def as_mean(self, scale: Scale) -> ScaledMean:
        if scale and not self.uses_costs:
            raise ValueError(f"{self.name} has no other range than its own")
        if any(cost <= 0 for cost in scale):
            raise ValueError("costs must be positive")
        costs = [Fraction(repr(cost)) for cost in scale]
        values = tuple(Fraction(self.value(y, d, *costs)) for y, d in _CELLS)
        rows = frozenset(cell for cell, (y, d) in enumerate(_CELLS) if self.where(y, d))
        mean, width, low = Rate((), rows, frozenset()).combined(values)
        return ScaledMean(mean, low, low + width)

    @cached_property
    def reads_labels(self) -> bool:
        if self.uses_costs:
            return True
        by_label = by_decision(self.as_mean(()).mean.readings[:2, None])
        return bool((by_label[:, 0] != by_label[:, 1]).any())

    @cached_property
    def is_rate(self) -> bool:
        if self.uses_costs:
            return False
        mean, low, high = self.as_mean(())
        return mean.is_binomial and (low, high) == (0, 1)


@dataclass(frozen=True)
class PredictionMeasure(Measure):
    """Of a label and a prediction that are numbers. `value` and `slope` work on arrays."""

    outputs: ClassVar[str] = "predictions"

    range: Callable[[Ranges], tuple[Any, Any]]  # of the value. A value outside it is an error.
    # In the prediction, given the error in the label's unit. It only steers the search, so for a value that
    # steps, give a smooth stand-in's: 1 - tanh(error) ** 2 for a step at 0.
    slope: Callable[[np.ndarray], np.ndarray]
    power: int = 1  # its unit is the label's to this power: 2 for a squared error, and 0 for a share
    needs_labels: bool = True

    @property
    def reads_labels(self) -> bool:
        return self.needs_labels

    def as_mean(self, scale: Scale) -> ScaledMean:
        ranges = Ranges(*map(Fraction, scale))
        if not ranges[0] <= ranges[2] < ranges[3] <= ranges[1]:
            raise ValueError("the predictions' range must lie inside the labels'")
        low, high = map(Fraction, self.range(ranges))
        return ScaledMean(ValueMean.of(self.name, PREDICTION_MEASURES), low, high)

    def unit_values(self, labels: np.ndarray, predictions: np.ndarray, ranges: Scale) -> np.ndarray:
        """Each row's value, moved into [0, 1]."""
        _, low, high = scaled_mean(self.name, (), ranges)
        values = (self.value(labels, predictions) - float(low)) / float(high - low)
        if not (values.min(initial=0) >= -1e-6 and values.max(initial=1) <= 1 + 1e-6):
            raise ValueError(f"a value of {self.name} lies outside its declared range")
        return values


def _rate(name: str, title: str, rows: str, event: str, value: Callable[..., Any], **where: Any) -> Measure:
    return DecisionMeasure(name, title, f"of a group's {rows}, the share {event}", value, **where)


_POSITIVE, _NEGATIVE = "rows with the positive label", "rows with the negative label"

# fmt: off
MEASURES: dict[str, Measure] = {each.name: each for each in (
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


@lru_cache(maxsize=16384)
def scaled_mean(name: str, group: Group, scale: Scale) -> ScaledMean:
    mean, low, high = scaled_mean(name, (), scale) if group else MEASURES[name].as_mean(scale)
    return ScaledMean(mean.over(group), low, high)


def reads_labels(name: str) -> bool:
    return MEASURES[name].reads_labels


def uses_costs(name: str) -> bool:
    return getattr(MEASURES[name], "uses_costs", False)
