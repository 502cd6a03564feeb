"""Where the user wants to decide, and what a model is then judged by. None of it is part of the promise.

Costs put the cut-off where the chance of the positive label is FP / (FP + FN). A threshold at a chance t is judged by
the costs for which it is best: 2t and 2(1 - t). A selection rate is set on the candidate rows, so 2,500 of them keep it
within 2 points in 95% of samples.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit

from ..errors import InputError
from ..guarantee.means import FN, FP, TN, TP, counts_of

RATE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Costs:
    """A classifier's loss: the cost of each kind of error. With 1 and 1, it is the error rate."""

    fp: float = 1.0
    fn: float = 1.0
    selection_rate: float | None = None

    @classmethod
    def at(cls, cut_off: float) -> "Costs":
        """Those for which this cut-off on a chance is the best one."""
        return cls(2 * cut_off, 2 * (1 - cut_off))

    @property
    def cut_off(self) -> float:
        return self.fp / (self.fp + self.fn)

    def log_odds_cut_off(self, scores: np.ndarray) -> float:
        """For a logistic model. `scores` are those of the rows on which a selection rate is kept."""
        if self.selection_rate is None:
            return logit(self.cut_off)
        return cut_for_rate(scores, self.selection_rate)

    @property
    def is_accuracy(self) -> bool:
        return self.fp == self.fn

    @property
    def is_plain(self) -> bool:
        return (self.fp, self.fn, self.selection_rate) == (1, 1, None)

    @property
    def blind_rule(self) -> str:
        return "the majority class" if self.is_plain else "a rule that reads nothing"

    def mean(self, labels: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
        """A fractional decision is a randomised one."""
        return float(self.cost(counts_of(labels.astype(np.intp), 1, outputs, weights)[0, 0]))

    def blind(self, labels: np.ndarray, weights: np.ndarray) -> float:
        """Of the best rule that reads nothing."""
        return self.blind_cost(counts_of(labels.astype(np.intp), 1, labels, weights)[0, 0])

    def cost(self, cells: np.ndarray) -> Any:
        """For a row, from confusion counts along the last axis."""
        return (self.fp * cells[..., FP] + self.fn * cells[..., FN]) / cells.sum(axis=-1)

    def blind_cost(self, cells: np.ndarray) -> float:
        """One decision for all, or else a lottery at the selection rate."""
        accept_all, reject_all = self.fp * (cells[FP] + cells[TN]), self.fn * (cells[TP] + cells[FN])
        rate = self.selection_rate
        if rate is None:
            rate = float(accept_all < reject_all)
        return float((rate * accept_all + (1 - rate) * reject_all) / cells.sum())

    def describe(self) -> dict[str, Any]:
        return dict(vars(self))


class ErrorRate(Costs):
    """The loss with several classes."""

    def mean(self, labels: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(labels != outputs, weights=weights))

    def blind(self, labels: np.ndarray, weights: np.ndarray) -> float:
        return float(1 - np.bincount(labels, weights).max() / weights.sum())


@dataclass(frozen=True)
class SquaredError:
    """A regressor's loss."""

    blind_rule: ClassVar[str] = "a rule that reads nothing"

    def mean(self, labels: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average((outputs - labels) ** 2, weights=weights))

    def blind(self, labels: np.ndarray, weights: np.ndarray) -> float:
        return self.mean(labels, np.average(labels, weights=weights), weights)

    def describe(self) -> dict[str, Any]:
        return {"loss": "mse"}


Loss = Costs | SquaredError


@dataclass(frozen=True)
class OperatingPoint:
    threshold: Any = None
    costs: Any = None
    selection_rate: Any = None

    def __post_init__(self) -> None:
        if len(given := [name for name, value in vars(self).items() if value is not None]) > 1:
            raise InputError(f"{' and '.join(given)} each set the cut-off. Give only one of them.")
        if self.threshold is not None and not _is_between(self.threshold, -math.inf, math.inf):
            raise InputError(f"threshold must be a finite number, not {self.threshold!r}.")
        if self.selection_rate is not None and not _is_between(self.selection_rate, 0, 1):
            raise InputError(
                f"selection_rate must lie strictly between 0 and 1, not {self.selection_rate!r}."
            )
        if self.costs is not None and not (
            isinstance(self.costs, Mapping)
            and set(self.costs) == {"FP", "FN"}
            and all(_is_between(cost, 1e-100, 1e100) for cost in self.costs.values())
            and 0 < self.loss.cut_off < 1
        ):
            raise InputError(
                f"costs must give FP and FN each a positive cost, as in {{'FP': 5, 'FN': 1}}, not {self.costs!r}."
            )

    def describe(self) -> dict[str, Any]:
        """Empty if none was given."""
        if self.costs is not None:
            return {"costs": {name: float(self.costs[name]) for name in ("FP", "FN")}}
        return {name: float(value) for name, value in vars(self).items() if value is not None}

    @property
    def loss(self) -> Costs:
        """Where a threshold is on a chance."""
        if self.costs is not None:
            return Costs(float(self.costs["FP"]), float(self.costs["FN"]))
        if self.threshold is not None:
            return Costs.at(float(self.threshold))
        return Costs(selection_rate=self.selection_rate and float(self.selection_rate))

    def __str__(self) -> str:
        return "".join(f"{name}={value}" for name, value in vars(self).items() if value is not None)


def _is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low < float(value) < high


def cut_for_rate(scores: np.ndarray, rate: float) -> float:
    """A number between two scores, with the share above it as near to the rate as ties allow."""
    wanted = rate * len(scores)
    place = min(int(len(scores) - wanted), len(scores) - 1)
    pivot = np.partition(scores, place)[place]
    above, below = scores[scores > pivot], scores[scores < pivot]
    if len(above) and (not len(below) or abs(len(above) - wanted) < abs(len(scores) - len(below) - wanted)):
        return plain_number(pivot, above.min())
    return plain_number(below.max() if len(below) else pivot - 1, pivot)


def plain_number(low: float, high: float) -> float:
    """With few digits, so that it does not give away the two people's scores that it lies between."""
    return round(float(low / 2 + high / 2), -math.floor(math.log10(max(high - low, 1e-300)) - 0.5))
