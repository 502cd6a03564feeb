"""Every measure is low + (high - low) * a mean of values in [0, 1]. The range is declared, and never read from rows."""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from .cells import EVERY_CELL, FN, FP, NAMES, TN, TP, Cells
from .means import STATISTICS, Group, Mean, Rate, ValueMean

ROWS_AND_EVENT: dict[str, tuple[Cells, Cells]] = {
    "TP": (EVERY_CELL, frozenset({TP})),
    "FP": (EVERY_CELL, frozenset({FP})),
    "TN": (EVERY_CELL, frozenset({TN})),
    "FN": (EVERY_CELL, frozenset({FN})),
    "PR": (EVERY_CELL, frozenset({TP, FP})),
    "NR": (EVERY_CELL, frozenset({TN, FN})),
    "TPR": (frozenset({TP, FN}), frozenset({TP})),
    "FNR": (frozenset({TP, FN}), frozenset({FN})),
    "FPR": (frozenset({FP, TN}), frozenset({FP})),
    "TNR": (frozenset({FP, TN}), frozenset({TN})),
    "ACC": (EVERY_CELL, frozenset({TP, TN})),
    "ERR": (EVERY_CELL, frozenset({FP, FN})),
    "PPV": (frozenset({TP, FP}), frozenset({TP})),
    "NPV": (frozenset({TN, FN}), frozenset({TN})),
}
COST = "COST"
MEASURE_NAMES = (*ROWS_AND_EVENT, COST, *STATISTICS)

# What sets a measure's range: nothing for a rate, the costs of FP and FN for COST, and `Ranges` for a regressor's.
Scale = tuple[float, ...]


class Ranges(NamedTuple):
    lowest_label: float
    highest_label: float
    lowest_prediction: float
    highest_prediction: float


class Meaning(NamedTuple):
    mean: Mean
    low: Fraction
    high: Fraction


@lru_cache(maxsize=16384)
def meaning(name: str, group: Group, scale: Scale) -> Meaning:
    if name in STATISTICS:
        return Meaning(ValueMean.of(name, group), *statistic_ranges(scale)[name])
    if name == COST:
        return _cost(group, *scale)
    if scale:
        raise ValueError(f"{name} is a rate, and has no other range")
    return Meaning(Rate(group, *ROWS_AND_EVENT[name]), Fraction(0), Fraction(1))


def reads_labels(name: str) -> bool:
    if name in ROWS_AND_EVENT:
        return meaning(name, (), ()).mean.reads_labels
    return name == COST or ValueMean.of(name, ()).reads_labels


@lru_cache(maxsize=256)
def statistic_ranges(scale: Scale) -> dict[str, tuple[Fraction, Fraction]]:
    least, most, low, high = map(Fraction, scale)
    if not least <= low < high <= most:
        raise ValueError("the predictions' range must lie inside the labels'")
    farthest, zero = max(high - least, most - low), Fraction(0)
    ranges = ((low, high), (low - most, high - least), (zero, farthest), (zero, farthest**2))
    return dict(zip(STATISTICS, ranges, strict=True))


def _cost(group: Group, *costs: float) -> Meaning:
    if min(costs) <= 0:
        raise ValueError("costs must be positive")
    by_cell = dict(zip((FP, FN), (Fraction(repr(each)) for each in costs), strict=True))
    factors = tuple(by_cell.get(cell, Fraction(0)) for cell in range(len(NAMES)))
    mean, width, low = Rate(group, EVERY_CELL, frozenset()).combined(factors)
    return Meaning(mean, low, low + width)
