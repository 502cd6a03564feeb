"""The safety rows in the order of the seeded shuffle: a stratum and a label each, and each model's outputs."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Protocol, cast

import numpy as np

from .expression import Estimand, shared_ranges
from .groups import Strata
from .means import Mean, ValueMean, cell_of, class_counts, cohort_of, cohort_sizes, counts_from
from .measures import BUILT_IN, PREDICTION_MEASURES, Catalogue, PredictionMeasure, Ranges

_CELLS_AT_ONCE = 500_000


class Ordered(Protocol):
    """What a test that depends on the rows' order reads."""

    def only(self, models: Any) -> "Ordered": ...

    def values(self, strata: Strata, mean: Mean) -> Sequence[np.ndarray]:
        """For each model, the values of the mean's rows, in order."""


@dataclass(frozen=True)
class DecisionRows:
    """Labels, and decisions by model: booleans, or with several classes their places."""

    stratum: np.ndarray
    labels: np.ndarray
    decisions: np.ndarray
    n_classes: int = 2

    def __post_init__(self) -> None:
        if self.decisions.dtype != (bool if self.n_classes == 2 else np.int8):
            raise TypeError("decisions must be booleans, or the places of several classes")

    def only(self, models: Any) -> "DecisionRows":
        return replace(self, decisions=self.decisions[models])

    def among(self, rows: np.ndarray) -> "DecisionRows":
        return DecisionRows(self.stratum[rows], self.labels[rows], self.decisions[:, rows], self.n_classes)

    def values(self, strata: Strata, mean: Mean) -> Sequence[np.ndarray]:
        own = strata.members(mean.group, mean.without)[self.stratum]
        is_counted, value = mean.readings[0] > 0, mean.readings[1].astype(float)
        cells = cell_of(self.labels[own], self.decisions[:, own], self.n_classes)
        return [value[row[is_counted[row]]] for row in cells]

    def sums(self, n_strata: int) -> np.ndarray:
        """The counts `[model, stratum, cell]`."""
        cohort = cohort_of(self.stratum, self.labels, self.n_classes)
        if self.n_classes > 2:
            return np.concatenate(
                [class_counts(cohort, n_strata, self.n_classes, each) for each in self.decisions]
            )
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
    catalogue: Catalogue = BUILT_IN

    @property
    def sides(self) -> tuple[int, ...]:
        return self.catalogue.sides

    def only(self, models: Any) -> "PredictionRows":
        chosen = np.arange(len(self.predictions))[models]
        return replace(self, predictions=ByModel(self.predictions.__getitem__, chosen.tolist()))

    def values(self, strata: Strata, mean: Mean) -> Sequence[np.ndarray]:
        own = np.flatnonzero(strata.members(mean.group, mean.without)[self.stratum])
        constant, *weights = map(float, mean.factors)
        labels, predictions = self.labels.take(own), np.array([each.take(own) for each in self.predictions])
        values = np.full(predictions.shape, constant)
        counted: Any = True
        for name, weight in zip(mean.numbers[1:], weights, strict=True):
            if weight or cast(ValueMean, mean).table:
                counted, unit_values = self._measure(name).numbers(labels, predictions, self.ranges)
                values += weight * unit_values
        values.clip(0, 1, out=values)
        return list(values if counted is True else map(np.compress, counted, values))

    def sums(self, n_strata: int, weights: np.ndarray | None = None) -> np.ndarray:
        """`[model, stratum, pair]`: for each table in turn, of the products of every two of 1 and its measures."""
        order = np.argsort(self.stratum.astype(np.uint16), kind="stable")  # a radix sort, at this width
        edges, labels = np.searchsorted(self.stratum[order], np.arange(n_strata + 1)), self.labels[order]
        _require_within(labels, *self.ranges[:2])
        sums = [np.zeros((len(self.predictions), n_strata, side, side)) for side in self.sides]
        for models in batches(len(self.predictions), len(order)):
            predictions = np.array([self.predictions[model].take(order) for model in models])
            _require_within(predictions, *self.ranges[2:])
            for table, names in zip(sums, self.catalogue.tables, strict=True):
                used, numbers = self.numbers(names, labels, predictions, PredictionMeasure.numbers)
                weighted = numbers if weights is None else numbers * weights[order]
                for stratum, own in enumerate(map(slice, edges, edges[1:])):
                    products = np.einsum("mai,mbi->mab", weighted[..., own], numbers[..., own])
                    table[models[0] : models[-1] + 1, stratum, used[:, None], used] = products
        return np.concatenate([each.reshape(len(each), n_strata, -1) for each in sums], axis=-1)

    def extremes(self, n_strata: int) -> np.ndarray:
        """`[model, stratum, end, number]`: the lowest and highest value of each of a user's measures, or else NaN."""
        names = [name for table in self.catalogue.tables for name in ("1", *table)]
        found = np.full((len(self.predictions), n_strata, 2, len(names)), np.nan)
        for own, (model, predictions) in product(self.catalogue.own, enumerate(self.predictions)):
            counted, values = self._measure(own.name).numbers(self.labels, predictions, self.ranges)
            for end, extreme in enumerate((np.fmin, np.fmax)):
                ends = found[model, :, end, names.index(own.name)]
                extreme.at(ends, self.stratum, np.where(counted, values, np.nan))
        return found

    def first_slopes(self) -> Iterator[tuple[int, np.ndarray]]:
        """Of the sums that hold a mean's n or its total: each one's place, and its slopes by row for the first model."""
        starts = np.cumsum([0, *np.square(self.sides)])
        for start, names in zip(starts, self.catalogue.tables, strict=False):
            used, (slopes,) = self.numbers(
                names, self.labels, self.predictions[0][None], PredictionMeasure.slopes, 0
            )
            yield from zip(start + used, slopes, strict=True)

    def sum_slopes(self) -> np.ndarray:
        """`[row, pair]`: the slopes of its stratum's sums in a row's prediction, for the first model."""
        by_table, predictions = [], self.predictions[0][None]
        for names in self.catalogue.tables:
            used, (numbers,) = self.numbers(names, self.labels, predictions, PredictionMeasure.numbers)
            _, (slopes,) = self.numbers(names, self.labels, predictions, PredictionMeasure.slopes, first=0)
            table = np.zeros((len(self.labels), 1 + len(names), 1 + len(names)))
            table[:, used[:, None], used] = np.einsum("ai,bi->iab", slopes, numbers)
            table += table.swapaxes(1, 2).copy()
            # Whether a row counts is its own square, and is a factor of its value already.
            table[:, 0, used] = table[:, used, 0] = slopes.T
            by_table.append(table.reshape(len(table), -1))
        return np.hstack(by_table)

    def numbers(
        self, table: Sequence[str], labels: np.ndarray, predictions: np.ndarray, of: Any, first: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Their places in the table, and `[model, number, row]`. The first says whether the row counts."""
        used = [at for at, name in enumerate(table) if name in self.names]
        numbers = np.full((len(predictions), 1 + len(used), len(labels)), float(first))
        for number, at in enumerate(used, start=1):
            numbers[:, 0], numbers[:, number] = of(self._measure(table[at]), labels, predictions, self.ranges)
        return np.array([-1, *used]) + 1, numbers

    def _measure(self, name: str) -> PredictionMeasure:
        return cast(PredictionMeasure, self.catalogue[name])


def rows_for(
    estimands: Sequence[Estimand], stratum: np.ndarray, labels: np.ndarray, outputs: Any
) -> DecisionRows | PredictionRows:
    """In the form that these estimands read, from `outputs[model][row]`."""
    names = frozenset(each.name for each in estimands if isinstance(each.measure, PredictionMeasure))
    catalogue = estimands[0].catalogue
    if names:
        return PredictionRows(stratum, labels, outputs, shared_ranges(estimands), names, catalogue)
    decisions = np.empty((len(outputs), len(labels)), dtype=outputs[0].dtype)
    for at, own in enumerate(outputs):
        decisions[at] = own
    return DecisionRows(stratum, labels, decisions, catalogue.n_classes)


def batches(n_models: int, n_rows: int) -> list[list[int]]:
    """Of models, few enough at a time for their values to fit the processor's cache."""
    step = max(1, _CELLS_AT_ONCE // max(1, n_rows))
    return [list(range(start, min(start + step, n_models))) for start in range(0, n_models, step)]


def _require_within(values: np.ndarray, low: float, high: float) -> None:
    if not (values.dtype == float and low <= values.min(initial=low) and values.max(initial=high) <= high):
        raise ValueError("a label or a prediction lies outside its declared range")
