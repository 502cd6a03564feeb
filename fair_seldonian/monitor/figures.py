"""The figures that are stored of a batch. None shows the outcomes of fewer than five people, alone or by subtraction."""

import math
from collections import defaultdict

import numpy as np

from ..guarantee.expression import Measure, measures_in, worst_of
from ..guarantee.pools import FEWEST_PEOPLE
from ..guarantee.tally import Tally
from .scope import Scope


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
