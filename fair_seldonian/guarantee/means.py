"""All that the safety test estimates is the mean of a value in [0, 1] over a set of rows.

A row's value is linear in a few numbers of that row. With a decision they say which confusion cell it is in. With a
prediction they are 1 and each measure's value. Their sums are sufficient statistics, which each mean knows how to read.

A cohort is the rows of one stratum that share a label. K classes make K * K cells. Counts are
`[model, stratum, cell]`, which is also `[model, cohort, decision]`.
"""

from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

CELL_NAMES = ("TN", "FP", "FN", "TP")
TN, FP, FN, TP = range(len(CELL_NAMES))
Cells = frozenset[int]
EVERY_CELL: Cells = frozenset({TN, FP, FN, TP})
RIGHT: Cells = frozenset({TN, TP})
DECIDED_POSITIVE: Cells = frozenset({FP, TP})
LABELLED_POSITIVE: Cells = frozenset({FN, TP})


def cell_names(n_classes: int) -> tuple[str, ...]:
    """With several classes, the places of the label and of the decision among them."""
    if n_classes == 2:
        return CELL_NAMES
    return tuple(f"{label} {decision}" for label in range(n_classes) for decision in range(n_classes))


def cell_of(labels: np.ndarray, decisions: Any, n_classes: int = 2) -> np.ndarray:
    return np.int16(n_classes) * labels + decisions


def cohort_of(stratum: np.ndarray, labels: np.ndarray, n_classes: int = 2) -> np.ndarray:
    return n_classes * stratum.astype(np.int64) + labels


def cohort_sizes(cohort: np.ndarray, n_strata: int, weights: Any = None) -> np.ndarray:
    return np.bincount(cohort, weights, minlength=2 * n_strata)


def by_label(by_cohort: np.ndarray) -> np.ndarray:
    """`[cohort, ...]` as `[stratum, label, ...]`."""
    return by_cohort.reshape(-1, 2, *by_cohort.shape[1:])


def by_decision(counts: np.ndarray) -> np.ndarray:
    """`[..., stratum, cell]` as `[..., cohort, decision]`."""
    return counts.reshape(*counts.shape[:-2], -1, 2)


def counts_from(sizes: np.ndarray, accepted: np.ndarray) -> np.ndarray:
    """From each cohort's size, and how many of it each model decided positive."""
    return np.stack([sizes - accepted, accepted], axis=-1).reshape(len(accepted), -1, len(CELL_NAMES))


def counts_of(cohort: np.ndarray, n_strata: int, decisions: np.ndarray, weights: Any = None) -> np.ndarray:
    """For one model. A fractional decision is a randomised one."""
    accepted = decisions if weights is None else decisions * weights
    return counts_from(
        cohort_sizes(cohort, n_strata, weights), cohort_sizes(cohort, n_strata, accepted)[None]
    )


def class_counts(
    cohort: np.ndarray, n_strata: int, n_classes: int, decisions: np.ndarray, weights: Any = None
) -> np.ndarray:
    """For one model, whose decisions are classes' places."""
    counts = np.bincount(cohort * n_classes + decisions, weights, n_strata * n_classes**2)
    return counts.reshape(1, n_strata, -1)


def indicator(cells: Cells, n_cells: int = len(CELL_NAMES)) -> np.ndarray:
    return np.array([cell in cells for cell in range(n_cells)])


def rows_in(cells: Cells, counts: np.ndarray) -> np.ndarray:
    """How many of all the rows fall in these cells, by model."""
    return counts[..., sorted(cells)].sum(axis=(1, 2))


# Conditions (column, value) that all hold; none means every row. A column is None only until
# the name has been matched to the data.
Group = tuple[tuple[str | None, str], ...]
Factors = tuple[Fraction, ...]
_ZERO_OR_ONE = (Fraction(0), Fraction(1))
_Class = TypeVar("_Class", bound=type)


def hashed_once(cls: _Class) -> _Class:
    """For a frozen dataclass that is the key of many caches. A pickle has its fields alone, as hashes vary by process."""
    compute, names = cls.__hash__, [each.name for each in fields(cls)]

    def cached_hash(self: Any) -> int:
        try:
            return self._hash
        except AttributeError:
            return vars(self).setdefault("_hash", compute(self))  # type: ignore[call-arg]

    def state(self: Any) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    cls.__hash__ = cached_hash  # type: ignore[assignment]
    cls.__getstate__ = state  # type: ignore[assignment]
    return cls


@dataclass(frozen=True)
class Mean:
    """Over the rows of `group` that fall in the cells `rows`, and are not in the smaller group `without`."""

    is_binomial: ClassVar[bool] = False
    is_discrete: ClassVar[bool] = False  # its values are a few, so that counts say all about them

    group: Group
    rows: Cells
    without: Group | None = field(default=None, kw_only=True)

    @property
    def factors(self) -> Factors:
        """Of a row's numbers, in its value."""
        raise NotImplementedError

    def combined(self, factors: Factors) -> "tuple[Mean, Fraction, Fraction]":
        """Any such value over the same rows, as low + width * a value in [0, 1]: its mean, width and low."""
        raise NotImplementedError

    @property
    def readings(self) -> np.ndarray:
        """Three rows that turn the sufficient statistics into the number of rows, the values' total, and their squares'."""
        raise NotImplementedError

    @property
    def numbers(self) -> tuple[str, ...]:
        """The names of a row's numbers."""
        raise NotImplementedError

    @property
    def row_names(self) -> list[str]:
        """What stands for `rows` in a file."""
        raise NotImplementedError

    @cached_property
    def mirrored(self) -> "Mean":
        """Of one minus the value, where that spans all of [0, 1]."""
        return self.combined(tuple(-each for each in self.factors))[0]

    @property
    def row_set(self) -> tuple[Group, Cells, Group | None]:
        return self.group, self.rows, self.without

    @lru_cache(maxsize=16384)  # noqa: B019  (means are small, and shared)
    def over(self, group: Group, without: Group | None = None) -> "Mean":
        return _shared(replace(self, group=group, without=without))

    def is_disjoint_from(self, other: "Mean") -> bool:
        """Whether no row can count in both. This follows from the definitions, never from data."""
        mine = dict(self.group)
        excluded = any(column in mine and mine[column] != value for column, value in other.group)
        is_left_out = self.without == other.group or other.without == self.group
        return excluded or is_left_out or not self.rows & other.rows


@lru_cache(maxsize=16384)
def _shared(mean: Mean) -> Mean:
    """One object for equal means, since comparing their fractions would slow every cache that they key."""
    return mean


@dataclass(frozen=True)
class OfCells(Mean):
    """A row's value follows from its cell."""

    is_discrete: ClassVar[bool] = True

    n_classes: int = field(default=2, kw_only=True)

    def combined(self, factors: Factors) -> tuple[Mean, Fraction, Fraction]:
        low, *higher = sorted({factors[cell] for cell in self.rows})
        width = max(higher, default=low) - low
        alike: dict[str, Any] = {"without": self.without, "n_classes": self.n_classes}
        if len(higher) <= 1:
            event = frozenset(cell for cell in self.rows if factors[cell] != low)
            return Rate(self.group, self.rows, event, **alike), width, low
        values = tuple((each - low) / width * (cell in self.rows) for cell, each in enumerate(factors))
        return CellMean(self.group, self.rows, values, **alike), width, low

    @cached_property
    def readings(self) -> np.ndarray:
        values = np.array(self.factors, dtype=int if self.is_binomial else float)
        return np.array([indicator(self.rows, len(values)), values, values**2])

    @property
    def numbers(self) -> tuple[str, ...]:
        return cell_names(self.n_classes)

    @property
    def row_names(self) -> list[str]:
        return [name for cell, name in enumerate(self.numbers) if cell in self.rows]


@hashed_once
@dataclass(frozen=True)
class Rate(OfCells):
    """The chance that the cell is in `event`. Given the number of rows, the events are binomial."""

    is_binomial: ClassVar[bool] = True

    event: Cells

    @property
    def factors(self) -> Factors:
        return tuple(_ZERO_OR_ONE[cell in self.event] for cell in range(self.n_classes**2))

    @cached_property
    def mirrored(self) -> "Rate":
        return replace(self, event=self.rows - self.event)


@hashed_once
@dataclass(frozen=True)
class CellMean(OfCells):
    values: Factors  # three different ones or more

    @property
    def factors(self) -> Factors:
        return self.values


@hashed_once
@dataclass(frozen=True)
class ValueMean(Mean):
    """Its sums are one of several tables. The first is over all rows, and each other over those that a measure picks."""

    weights: Factors  # of 1, and of each of its table's measures, as a value in [0, 1]
    tables: tuple[tuple[str, ...], ...]  # the measures of each
    table: int

    @classmethod
    def of(cls, name: str, tables: tuple[tuple[str, ...], ...]) -> Self:
        (at,) = (at for at, names in enumerate(tables) if name in names)
        # Picked rows are no other mean's, and are disjoint from none.
        rows = EVERY_CELL | {-at} if at else EVERY_CELL
        return cls((), rows, tuple(Fraction(each == name) for each in ("1", *tables[at])), tables, at)

    @property
    def factors(self) -> Factors:
        return self.weights

    def combined(self, factors: Factors) -> tuple[Mean, Fraction, Fraction]:
        constant, *others = factors
        below, width = sum(min(each, Fraction(0)) for each in others), sum(map(abs, others), Fraction(0))
        weights = tuple(each / (width or Fraction(1)) for each in (-below, *others))
        return replace(self, weights=weights), width, constant + below

    @cached_property
    def readings(self) -> np.ndarray:
        """The sums are those of the products of every two of a row's numbers."""
        weights = np.array(self.weights, dtype=float)
        one, sizes = np.eye(len(weights))[0], [(1 + len(names)) ** 2 for names in self.tables]
        own = [np.outer(*pair).ravel() for pair in ((one, one), (one, weights), (weights, weights))]
        return np.pad(own, ((0, 0), (sum(sizes[: self.table]), sum(sizes[self.table + 1 :]))))

    @property
    def numbers(self) -> tuple[str, ...]:
        return ("1", *self.tables[self.table])

    @property
    def row_names(self) -> list[str]:
        return list(self.tables[self.table] if self.table else CELL_NAMES)
