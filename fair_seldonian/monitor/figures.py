"""The figures that are stored of a batch. None shows the outcomes of fewer than five people, alone or by subtraction."""

import math
from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from ..data.sample import Sample
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..guarantee.expression import Estimand, estimands_in, worst_of
from ..guarantee.means import Group
from ..guarantee.rows import rows_for
from ..guarantee.statistics import SufficientStatistics
from .terms import Scope


def statistics_of(scope: Scope, sample: Sample, order: np.ndarray) -> SufficientStatistics:
    # A model may clip to less than the label's range.
    sample.target.tested_by(scope.measures).require_within(sample.outputs)
    rows = rows_for(scope.measures, sample.stratum[order], sample.labels[order], [sample.outputs[order]])
    return SufficientStatistics.of(sample.strata, rows)


def figures(scope: Scope, stats: SufficientStatistics) -> tuple[list[float | None], float | None]:
    """Each of the scope's measures, and g if all are known."""
    shown = set(_shown(scope, stats, []))
    rates = [_rough(stats.measured(each)[0]) if each in shown else None for each in scope.measures]
    worst = worst_of(scope.comparisons)
    if not shown >= set(estimands_in(worst)):
        return rates, None
    return rates, _rough(stats.value(worst)[0])


def output_totals(scope: Scope, sample: Sample, rows: np.ndarray) -> list[float]:
    """Of each watched group and of all these rows, as far as they may be known beside the rates."""
    stats = statistics_of(scope, sample, rows)
    groups = [*dict.fromkeys(each.group for each in scope.measures), ()]
    totals = np.bincount(sample.stratum[rows], sample.outputs[rows].astype(np.float32), len(stats.sizes))
    shown = _shown(scope, stats, groups)
    return [float(np.float32(totals @ stats.strata.members(each))) for each in groups if each in shown]


def _shown(scope: Scope, stats: SufficientStatistics, groups: list[Group]) -> list[Estimand | Group]:
    """Those of the measures, and then of these whole groups, whose outcomes may be stored."""
    every_row = stats.row_reading
    sets: dict[Estimand | Group, np.ndarray] = {}
    for each in sorted(scope.measures, key=lambda each: len(each.group)):
        sets[each] = np.outer(stats.strata.members(each.group), each.mean.readings[0])
    for group in groups:
        sets[group] = np.outer(stats.strata.members(group), every_row)
    return list(compress(sets, _discreet(sets.values(), (stats.counts[0] * every_row).ravel())))


def _discreet(sets: Iterable[np.ndarray], people: np.ndarray) -> Iterator[bool]:
    """Gaussian elimination over the cells, largest first, finds the people whom each set adds to those before it."""
    is_safe = not ((people > 0) & (people < FEWEST_PEOPLE)).any()
    basis: list[tuple[int, np.ndarray]] = []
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
        if is_discreet:
            basis = reduced
        yield is_discreet


def _rough(value: float) -> float | None:
    return float(f"{value:.4g}") if math.isfinite(value) else None
