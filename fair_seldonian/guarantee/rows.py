"""The safety rows in the order of the seeded shuffle: a stratum and a label each, and each model's outputs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .cells import cell_of, cohort_of, cohort_sizes, counts_from
from .means import STATISTICS, Group, Mean
from .measures import Ranges, statistic_ranges

_CELLS_AT_ONCE = 500_000
UNKNOWN = ""  # a row's value in a sensitive column where none is recorded. It names no group.


@dataclass(frozen=True)
class Strata:
    """The combinations of sensitive values that occur. Every group is a union of them."""

    columns: tuple[str, ...]
    values: tuple[tuple[str, ...], ...]

    def members(self, group: Group, without: Group | None = None) -> np.ndarray:
        wanted = [(self.columns.index(column), value) for column, value in group]
        found = np.array([all(row[at] == value for at, value in wanted) for row in self.values], dtype=bool)
        return found if without is None else found & ~self.members(without)

    def groups(self, columns: tuple[str, ...]) -> list[Group]:
        """The groups that these columns form together."""
        positions = {column: self.columns.index(column) for column in sorted(columns)}
        recorded = (row for row in self.values if all(row[at] != UNKNOWN for at in positions.values()))
        return sorted({tuple((column, row[at]) for column, at in positions.items()) for row in recorded})

    def recorded(self, column: str) -> list[str]:
        return [value for ((_, value),) in self.groups((column,))]


class Ordered(Protocol):
    """What a test that depends on the rows' order reads."""

    def only(self, models: Any) -> "Ordered": ...

    def values(self, strata: Strata, mean: Mean) -> Sequence[np.ndarray]:
        """For each model, the values of the mean's rows, in order."""


@dataclass(frozen=True)
class Rows:
    """A classifier's: 0/1 labels, and decisions by model."""

    stratum: np.ndarray
    labels: np.ndarray
    decisions: np.ndarray

    def __post_init__(self) -> None:
        if self.decisions.dtype != bool:
            raise TypeError("decisions must be booleans")

    def only(self, models: Any) -> "Rows":
        return Rows(self.stratum, self.labels, self.decisions[models])

    def values(self, strata: Strata, mean: Mean) -> Sequence[np.ndarray]:
        own = strata.members(mean.group, mean.without)[self.stratum]
        is_counted, value = mean.readings[0] > 0, mean.readings[1].astype(float)
        return [value[row[is_counted[row]]] for row in cell_of(self.labels[own], self.decisions[:, own])]

    def sums(self, n_strata: int) -> np.ndarray:
        """The counts `[model, stratum, cell]`."""
        cohort = cohort_of(self.stratum, self.labels)
        sizes = cohort_sizes(cohort, n_strata)
        by_cohort, present = np.argsort(cohort, kind="stable"), sizes > 0
        starts = (np.cumsum(sizes) - sizes)[present]
        accepted = np.zeros((len(self.decisions), len(sizes)), dtype=np.int64)
        for model, decisions in enumerate(self.decisions):
            accepted[model, present] = np.add.reduceat(decisions.take(by_cohort), starts, dtype=np.int64)
        return counts_from(sizes, accepted)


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
class ValueRows:
    """A regressor's: labels, and predictions by model. Only the statistics in `names` are summed."""

    stratum: np.ndarray
    labels: np.ndarray
    predictions: Sequence[np.ndarray]
    ranges: Ranges
    names: Collection[str] = STATISTICS

    def only(self, models: Any) -> "ValueRows":
        chosen = np.arange(len(self.predictions))[models]
        return replace(self, predictions=ByModel(self.predictions.__getitem__, chosen.tolist()))

    def values(self, strata: Strata, mean: Mean) -> Sequence[np.ndarray]:
        own = np.flatnonzero(strata.members(mean.group, mean.without)[self.stratum])
        labels, (constant, *weights) = self.labels.take(own), map(float, mean.factors)
        values = [np.full(len(own), constant) for _ in self.predictions]
        for total, predictions in zip(values, self.predictions, strict=True):
            for name, weight in zip(STATISTICS, weights, strict=True):
                if weight:
                    total += weight * self._statistic(name, predictions.take(own), labels)
            total.clip(0, 1, out=total)
        return values

    def sums(self, n_strata: int, weights: np.ndarray | None = None) -> np.ndarray:
        """`[model, stratum, pair]`: of the products of every two of 1 and the statistics."""
        order = np.argsort(self.stratum.astype(np.uint16), kind="stable")  # a radix sort, at this width
        edges = np.searchsorted(self.stratum[order], np.arange(n_strata + 1))
        labels, names = self.labels[order], [name for name in STATISTICS if name in self.names]
        _require_within(labels, *self.ranges[:2])
        used = np.array([0, *(1 + STATISTICS.index(name) for name in names)])
        sums = np.zeros((len(self.predictions), n_strata, *(1 + len(STATISTICS),) * 2))
        for models in batches(len(sums), len(order)):
            predictions = np.array([self.predictions[model].take(order) for model in models])
            _require_within(predictions, *self.ranges[2:])
            numbers = np.ones((len(models), len(used), len(order)))
            for at, name in enumerate(names):
                numbers[:, 1 + at] = self._statistic(name, predictions, labels)
            weighted = numbers if weights is None else numbers * weights[order]
            for stratum, own in enumerate(map(slice, edges, edges[1:])):
                products = np.einsum("mai,mbi->mab", weighted[..., own], numbers[..., own])
                sums[models[0] : models[-1] + 1, stratum, used[:, None], used] = products
        return sums.reshape(len(sums), n_strata, -1)

    def _statistic(self, name: str, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        low, high = statistic_ranges(self.ranges)[name]
        return (STATISTIC_VALUES[name](predictions, labels) - float(low)) / float(high - low)


STATISTIC_VALUES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "MEAN": lambda prediction, label: prediction,
    "ME": lambda prediction, label: prediction - label,
    "MAE": lambda prediction, label: np.abs(prediction - label),
    "MSE": lambda prediction, label: (prediction - label) ** 2,
}


def batches(n_models: int, n_rows: int) -> list[list[int]]:
    """Of models, few enough at a time for their values to fit the processor's cache."""
    step = max(1, _CELLS_AT_ONCE // max(1, n_rows))
    return [list(range(start, min(start + step, n_models))) for start in range(0, n_models, step)]


def _require_within(values: np.ndarray, low: float, high: float) -> None:
    if not (values.dtype == float and low <= values.min(initial=low) and values.max(initial=high) <= high):
        raise ValueError("a label or a prediction lies outside its declared range")
