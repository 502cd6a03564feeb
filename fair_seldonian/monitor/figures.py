"""The figures that are stored of a batch. None shows the outcomes of fewer than five people, alone or by subtraction."""

import math
from collections import defaultdict

import numpy as np

from ..data.logs import Log
from ..data.targets import ABOUT_PREDICTIONS, numbers_within
from ..guarantee.expression import Measure, measures_in, worst_of
from ..guarantee.measures import Ranges
from ..guarantee.pools import FEWEST_PEOPLE
from ..guarantee.rows import Rows, ValueRows
from ..guarantee.tally import Tally
from .scope import Scope


def tally_of(scope: Scope, log: Log, order: np.ndarray) -> Tally:
    dataset, outputs = log.dataset, log.outputs[None, order]
    if dataset.y_range is None:
        return Tally.of(dataset.strata, Rows(dataset.stratum[order], dataset.labels[order], outputs))
    ranges, names = Ranges(*scope.measures[0].scale), {each.name for each in scope.measures}
    # A model may clip to less than the label's range.
    numbers_within(log.outputs, ranges[2:], "The model's prediction", ABOUT_PREDICTIONS)
    return Tally.of(
        dataset.strata, ValueRows(dataset.stratum[order], dataset.labels[order], list(outputs), ranges, names)
    )


def figures(scope: Scope, tally: Tally) -> tuple[list[float | None], float | None]:
    """Each of the scope's measures, and g if all are known."""
    by_name = defaultdict(list)
    for measure in scope.measures:
        by_name[measure.name].append(measure)
    shown = {measure for alike in by_name.values() for measure in _discreet(alike, tally)}
    rates = [_rough(tally.measured(each)[0]) if each in shown else None for each in scope.measures]
    worst = worst_of(scope.comparisons)
    return rates, _rough(tally.value(worst)[0]) if shown >= set(measures_in(worst)) else None


def _discreet(measures: list[Measure], tally: Tally) -> list[Measure]:
    """Gaussian elimination over the strata, largest first, finds the people whom each adds to those before it."""
    people = tally.counts[0] @ measures[0].mean.readings[0]
    if not ((people > 0) & (people < FEWEST_PEOPLE)).any():
        return measures
    shown, basis = [], list[tuple[int, np.ndarray]]()
    for measure in sorted(measures, key=lambda each: len(each.group)):
        left = np.zeros(len(people))
        left[tally.strata.members(measure.group)] = 1
        left[people == 0] = 0
        for pivot, row in basis:
            left -= left[pivot] * row
        added = people * (np.abs(left) > 1e-9)
        if added.any():
            pivot = int(np.argmax(added))
            left /= left[pivot]
            reduced = [*((at, row - row[pivot] * left) for at, row in basis), (pivot, left)]
            if any(people @ (np.abs(row) > 1e-9) < FEWEST_PEOPLE for _, row in reduced):
                continue
            basis = reduced
        shown.append(measure)
    return shown


def _rough(value: float) -> float | None:
    return float(f"{value:.4g}") if math.isfinite(value) else None
