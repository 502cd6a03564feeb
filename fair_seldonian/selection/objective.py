"""Where the user wants to decide, and what a model is then judged by. None of it is part of the promise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..errors import InputError
from ..guarantee.cells import FN, FP, TN, TP

RATE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Objective:
    """The cost of each kind of error. With 1 and 1, the cost is the error rate."""

    fp: float = 1.0
    fn: float = 1.0
    selection_rate: float | None = None

    @classmethod
    def at(cls, cut_off: float) -> "Objective":
        """The costs for which this cut-off on a chance is the best one."""
        return cls(2 * cut_off, 2 * (1 - cut_off))

    @property
    def cut_off(self) -> float:
        return self.fp / (self.fp + self.fn)

    @property
    def is_accuracy(self) -> bool:
        return self.fp == self.fn

    def cost(self, cells: np.ndarray) -> Any:
        """For a row, from confusion counts along the last axis."""
        return (self.fp * cells[..., FP] + self.fn * cells[..., FN]) / cells.sum(axis=-1)

    def blind_cost(self, cells: np.ndarray) -> float:
        """Of the best rule that reads nothing: one decision for all, or else a lottery at the selection rate."""
        accept_all, reject_all = self.fp * (cells[FP] + cells[TN]), self.fn * (cells[TP] + cells[FN])
        rate = float(accept_all < reject_all) if self.selection_rate is None else self.selection_rate
        return float((rate * accept_all + (1 - rate) * reject_all) / cells.sum())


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
            and 0 < self.objective.cut_off < 1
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
    def objective(self) -> Objective:
        """Where a threshold is on a chance."""
        if self.costs is not None:
            return Objective(float(self.costs["FP"]), float(self.costs["FN"]))
        if self.threshold is not None:
            return Objective.at(float(self.threshold))
        return Objective(selection_rate=self.selection_rate and float(self.selection_rate))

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
        return _plain_number(pivot, above.min())
    return _plain_number(below.max() if len(below) else pivot - 1, pivot)


def _plain_number(low: float, high: float) -> float:
    """With few digits, so that it does not give away the two people's scores that it lies between."""
    return round(float(low / 2 + high / 2), -math.floor(math.log10(max(high - low, 1e-300)) - 0.5))
