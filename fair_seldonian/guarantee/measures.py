"""Every measure is the mean of a 0/1 event over a set of rows, both named by confusion cells."""

from dataclasses import dataclass

from .cells import EVERY_CELL, FN, FP, TN, TP, Cells

# Conditions (column, value) that all hold; none means every row. A column is None only until
# the name has been matched to the data.
Group = tuple[tuple[str | None, str], ...]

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


@dataclass(frozen=True)
class Rate:
    """P(cell in `event` | in `group` and cell in `rows`). Its n is the number of such rows."""

    group: Group
    rows: Cells
    event: Cells

    def is_disjoint_from(self, other: "Rate") -> bool:
        """Whether no row can count in both. This follows from the definitions, never from data."""
        mine = dict(self.group)
        excluded = any(column in mine and mine[column] != value for column, value in other.group)
        return excluded or not self.rows & other.rows
