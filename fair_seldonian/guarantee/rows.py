"""The safety rows in the order of the seeded shuffle: a stratum and a label each, and each model's outputs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

import numpy as np

from .expression import Estimand, shared_ranges
from .groups import Strata
from .means import Mean, cell_of, cohort_of, cohort_sizes, counts_from
from .measures import MEASURES, PREDICTION_MEASURES, PredictionMeasure, Ranges

_CELLS_AT_ONCE = 500_000


class Ordered(Protocol):
    """What a test that depends on the rows' order reads."""

    def only(self, models: Any) -> "Ordered": ...

    def values(self, strata: Strata, mean: Mean) -> Sequence[np.ndarray]:
        """For each model, the values of the mean's rows, in order."""


@dataclass(frozen=True)
class DecisionRows:
    """0/1 labels, and decisions by model."""

    stratum: np.ndarray
    labels: np.ndarray
    decisions: np.ndarray

    def __post_init__(self) -> None:
        if self.decisions.dtype != bool:
            raise TypeError("decisions must be booleans")

    def only(self, models: Any) -> "DecisionRows":
        return DecisionRows(self.stratum, self.labels, self.decisions[models])

    def values(self, strata: Strata, mean: Mean) -> Sequence[np.ndarray]:
        own = strata.members(mean.group, mean.without)[self.stratum]
        is_counted, value = mean.readings[0] > 0, mean.readings[1].astype(float)
        return [value[row[is_counted[row]]] for row in cell_of(self.labels[own], self.decisions[:, own])]

    def sums(self, n_strata: int) -> np.ndarray:
        """The counts `[model, stratum, cell]`."""
        cohort = cohort_of(self.stratum, self.labels)
        return counts_from(cohort_sizes(cohort, n_strata), totals_by(cohort, 2 * n_strata, self.decisions))


def totals_by(codes: np.ndarray, n_codes: int, events: np.ndarray) -> np.ndarray:
    """`[kind, code]`: how many rows have the event, from `events[kind, row]`."""
    sizes = np.bincount(codes, minlength=n_codes)
    order, present = (
        np.argsort(codes.astype(np.uint16), kind="stable"),
        sizes > 0,
    )  # a radix sort, at this width
    starts = (np.cumsum(sizes) - sizes)[present]
    totals = np.zeros((len(events), n_codes), dtype=np.int64)
    for kinds in batches(len(events), len(codes)):
        some = slice(kinds[0], kinds[-1] + 1)
        totals[some, present] = np.add.reduceat(
            events[some].take(order, axis=1), starts, axis=1, dtype=np.int32
        )
    return totals


@dataclass(frozen=True)
class ByModel(Sequence[np.ndarray]):
    """Outputs that are worked out when they are read. A path's would take a kilobyte for each row."""

    outputs_of: Callable[[int], np.ndarray]
    models: Sequence[int]

    def __len__(self) -> int:
        return len(self.models)

    def __getitem__(self, at: Any) -> Any:
        return self.outputs_of(self.models[at])


@dataclass(frozen=True)
class PredictionRows:
    """Labels, and predictions by model. Only the measures in `names` are summed."""

    stratum: np.ndarray
    labels: np.ndarray
    predictions: Sequence[np.ndarray]
    ranges: Ranges
    names: Collection[str] = PREDICTION_MEASURES

    def only(self, models: Any) -> "PredictionRows":
        chosen = np.arange(len(self.predictions))[models]
        return replace(self, predictions=ByModel(self.predictions.__getitem__, chosen.tolist()))

    def values(self, strata: Strata, mean: Mean) -> Sequence[np.ndarray]:
        own = np.flatnonzero(strata.members(mean.group, mean.without)[self.stratum])
        constant, *weights = map(float, mean.factors)
        labels, predictions = self.labels.take(own), np.array([each.take(own) for each in self.predictions])
        values = np.full(predictions.shape, constant)
        for name, weight in zip(PREDICTION_MEASURES, weights, strict=True):
            if weight:
                values += weight * self._unit_values(name, labels, predictions)
        return list(values.clip(0, 1, out=values))

    def sums(self, n_strata: int, weights: np.ndarray | None = None) -> np.ndarray:
        """`[model, stratum, pair]`: of the products of every two of 1 and the measures."""
        order = np.argsort(self.stratum.astype(np.uint16), kind="stable")  # a radix sort, at this width
        edges = np.searchsorted(self.stratum[order], np.arange(n_strata + 1))
        labels, names = self.labels[order], [name for name in PREDICTION_MEASURES if name in self.names]
        _require_within(labels, *self.ranges[:2])
        used = np.array([0, *(1 + PREDICTION_MEASURES.index(name) for name in names)])
        sums = np.zeros((len(self.predictions), n_strata, *(1 + len(PREDICTION_MEASURES),) * 2))
        for models in batches(len(sums), len(order)):
            predictions = np.array([self.predictions[model].take(order) for model in models])
            _require_within(predictions, *self.ranges[2:])
            numbers = np.ones((len(models), len(used), len(order)))
            for at, name in enumerate(names):
                numbers[:, 1 + at] = self._unit_values(name, labels, predictions)
            weighted = numbers if weights is None else numbers * weights[order]
            for stratum, own in enumerate(map(slice, edges, edges[1:])):
                products = np.einsum("mai,mbi->mab", weighted[..., own], numbers[..., own])
                sums[models[0] : models[-1] + 1, stratum, used[:, None], used] = products
        return sums.reshape(len(sums), n_strata, -1)

    def _unit_values(self, name: str, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return cast(PredictionMeasure, MEASURES[name]).unit_values(labels, predictions, self.ranges)


def rows_for(
    estimands: Sequence[Estimand], stratum: np.ndarray, labels: np.ndarray, outputs: Any
) -> DecisionRows | PredictionRows:
    """In the form that these estimands read, from `outputs[model][row]`."""
    names = frozenset(each.name for each in estimands if isinstance(each.measure, PredictionMeasure))
    if names:
        return PredictionRows(stratum, labels, outputs, shared_ranges(estimands), names)
    decisions = np.empty((len(outputs), len(labels)), dtype=outputs[0].dtype)
    for at, own in enumerate(outputs):
        decisions[at] = own
    return DecisionRows(stratum, labels, decisions)


def batches(n_models: int, n_rows: int) -> list[list[int]]:
    """Of models, few enough at a time for their values to fit the processor's cache."""
    step = max(1, _CELLS_AT_ONCE // max(1, n_rows))
    return [list(range(start, min(start + step, n_models))) for start in range(0, n_models, step)]


def _require_within(values: np.ndarray, low: float, high: float) -> None:
    if not (values.dtype == float and low <= values.min(initial=low) and values.max(initial=high) <= high):
        raise ValueError("a label or a prediction lies outside its declared range")
