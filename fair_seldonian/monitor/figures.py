"""The figures that are stored of a batch. None shows the outcomes of fewer than five people, alone or by subtraction."""

import math
from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from ..data.logs import Log
from ..data.targets import ABOUT_PREDICTIONS, numbers_within
from ..guarantee.cells import NAMES
from ..guarantee.expression import Measure, measures_in, worst_of
from ..guarantee.means import Group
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
    shown = set(_shown(scope, tally, []))
    rates = [_rough(tally.measured(each)[0]) if each in shown else None for each in scope.measures]
    worst = worst_of(scope.comparisons)
    return rates, _rough(tally.value(worst)[0]) if shown >= set(measures_in(worst)) else None


def output_totals(scope: Scope, log: Log, rows: np.ndarray) -> list[float]:
    """Of each watched group and of all these rows, as far as they may be known beside the rates."""
    tally, groups = tally_of(scope, log, rows), [*dict.fromkeys(each.group for each in scope.measures), ()]
    totals = np.bincount(log.dataset.stratum[rows], log.outputs[rows].astype(np.float32), len(tally.sizes))
    shown = _shown(scope, tally, groups)
    return [float(np.float32(totals @ tally.strata.members(each))) for each in groups if each in shown]


def _shown(scope: Scope, tally: Tally, groups: list[Group]) -> list[Measure | Group]:
    """Those of the measures, and then of these whole groups, whose outcomes may be stored."""
    every_row = np.ones(len(NAMES)) if tally.has_cells else scope.measures[0].mean.readings[0]
    sets: dict[Measure | Group, np.ndarray] = {}
    for each in sorted(scope.measures, key=lambda each: len(each.group)):
        sets[each] = np.outer(tally.strata.members(each.group), each.mean.readings[0])
    for group in groups:
        sets[group] = np.outer(tally.strata.members(group), every_row)
    return list(compress(sets, _discreet(sets.values(), (tally.counts[0] * every_row).ravel())))


def _discreet(sets: Iterable[np.ndarray], people: np.ndarray) -> Iterator[bool]:
    """Gaussian elimination over the cells, largest first, finds the people whom each set adds to those before it."""
    is_safe, basis = not ((people > 0) & (people < FEWEST_PEOPLE)).any(), list[tuple[int, np.ndarray]]()
    for members in sets:
        left = members.ravel() * (people > 0).astype(float)
        for pivot, row in basis:
            left -= left[pivot] * row
        added = people * (np.abs(left) > 1e-9)
        if is_safe or not added.any():
            yield True
            continue
        pivot = int(np.argmax(added))
        left /= left[pivot]
        reduced = [*((at, row - row[pivot] * left) for at, row in basis), (pivot, left)]
        is_discreet = all(people @ (np.abs(row) > 1e-9) >= FEWEST_PEOPLE for _, row in reduced)
        basis = reduced if is_discreet else basis
        yield is_discreet


def _rough(value: float) -> float | None:
    return float(f"{value:.4g}") if math.isfinite(value) else None
