"""All that the safety test estimates is the mean of a value in [0, 1] over a set of rows.

A row's value is linear in a few numbers of that row. For a classifier they say which confusion cell it is in.
For a regressor they are 1 and its `STATISTICS`. A tally keeps their sums, and each mean says how to read those.
"""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from .cells import EVERY_CELL, NAMES, Cells, by_decision, indicator

# Conditions (column, value) that all hold; none means every row. A column is None only until
# the name has been matched to the data.
Group = tuple[tuple[str | None, str], ...]
Factors = tuple[Fraction, ...]


@dataclass(frozen=True)
class Mean:
    """Over the rows of `group` that fall in the cells `rows`, and are not in the smaller group `without`."""

    is_binomial: ClassVar[bool] = False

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
        """Three rows that turn a tally's sums into the number of rows, the values' total, and their squares'."""
        raise NotImplementedError

    @property
    def reads_labels(self) -> bool:
        raise NotImplementedError

    @cached_property
    def mirrored(self) -> "Mean":
        """Of one minus the value, where that spans all of [0, 1]."""
        return self.combined(tuple(-each for each in self.factors))[0]

    @property
    def row_set(self) -> tuple[Group, Cells, Group | None]:
        return self.group, self.rows, self.without

    def over(self, group: Group, without: Group | None = None) -> Self:
        return replace(self, group=group, without=without)

    def is_disjoint_from(self, other: "Mean") -> bool:
        """Whether no row can count in both. This follows from the definitions, never from data."""
        mine = dict(self.group)
        excluded = any(column in mine and mine[column] != value for column, value in other.group)
        is_left_out = self.without == other.group or other.without == self.group
        return excluded or is_left_out or not self.rows & other.rows


@dataclass(frozen=True)
class OfCells(Mean):
    """A row's value follows from its cell."""

    def combined(self, factors: Factors) -> tuple[Mean, Fraction, Fraction]:
        low, *higher = sorted({factors[cell] for cell in self.rows})
        width = max(higher, default=low) - low
        if len(higher) <= 1:
            event = frozenset(cell for cell in self.rows if factors[cell] != low)
            return Rate(self.group, self.rows, event, without=self.without), width, low
        values = tuple((each - low) / width * (cell in self.rows) for cell, each in enumerate(factors))
        return CellMean(self.group, self.rows, values, without=self.without), width, low

    @cached_property
    def readings(self) -> np.ndarray:
        values = np.array(self.factors, dtype=int if self.is_binomial else float)
        return np.array([indicator(self.rows), values, values**2])

    @property
    def reads_labels(self) -> bool:
        by_label = by_decision(self.readings[:2, None])
        return bool((by_label[:, 0] != by_label[:, 1]).any())


@dataclass(frozen=True)
class Rate(OfCells):
    """The chance that the cell is in `event`. Given the number of rows, the events are binomial."""

    is_binomial: ClassVar[bool] = True

    event: Cells

    @property
    def factors(self) -> Factors:
        return tuple(Fraction(cell in self.event) for cell in range(len(NAMES)))

    @property
    def mirrored(self) -> "Rate":
        return replace(self, event=self.rows - self.event)


@dataclass(frozen=True)
class CellMean(OfCells):
    values: Factors  # three different ones or more

    @property
    def factors(self) -> Factors:
        return self.values


STATISTICS = ("MEAN", "ME", "MAE", "MSE")  # each scaled to [0, 1]; only the first needs no label


@dataclass(frozen=True)
class ValueMean(Mean):
    weights: Factors  # of 1 and the statistics

    @classmethod
    def of(cls, name: str, group: Group) -> Self:
        return cls(group, EVERY_CELL, tuple(Fraction(each == name) for each in ("", *STATISTICS)))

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
        one = np.eye(len(weights))[0]
        return np.array(
            [np.outer(*pair).ravel() for pair in ((one, one), (one, weights), (weights, weights))]
        )

    @property
    def reads_labels(self) -> bool:
        return any(self.weights[2:])
