"""Which rows a measure is about: strata, the two tables, and the small groups that are excluded.

Labelled and unlabelled rows are two independent samples. The table is one more column of the strata, and a constraint
keeps to one table, so one delta serves whether or not their populations are the same.

Under `min_share` an audit's own counts choose its comparisons. Given one grouping's counts, its comparisons are fixed
and their tests valid; but another grouping's counts say something of its events. So with F groupings, whether or not
they keep two groups, the test runs at delta / F. A false constraint that no count chose is one fixed hypothesis, passed
with at most that chance. Otherwise each grouping passes a false comparison with at most that chance. The published
variants' shares depend on the other groupings, which only widens an interval from counts. One that reads the order need
not widen, and is refused. Control columns are part of every grouping, so they add none.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from .expression import Estimand, Expression, joined, leaves, with_estimands, within
from .means import Group

UNKNOWN = ""  # a row's value in a sensitive column where none is recorded. It names no group.


@dataclass(frozen=True)
class Strata:
    """The combinations of values that occur in the sensitive and control columns. Every group is a union of them."""

    columns: tuple[str, ...]
    values: tuple[tuple[str, ...], ...]
    # The columns within whose combinations groups are compared. A sample's digest has them only if there are any.
    controls: tuple[str, ...] = field(default=(), repr=False)

    @property
    def sensitive(self) -> tuple[str, ...]:
        return tuple(name for name in self.columns if name != SOURCE and name not in self.controls)

    def merged(self, columns: Sequence[str]) -> tuple[np.ndarray, "Strata"]:
        """With only these columns: the new place of each stratum, and the strata."""
        places = list(map(self.columns.index, columns))
        rows = [tuple(row[at] for at in places) for row in self.values]
        values = {row: at for at, row in enumerate(sorted(set(rows)))}
        controls = tuple(name for name in self.controls if name in columns)
        return np.array([values[row] for row in rows]), Strata(tuple(columns), tuple(values), controls)

    def controlled(self, grouping: Iterable[str]) -> "Grouping":
        return tuple(sorted({*grouping, *self.controls}))

    def controls_in(self, group: Group) -> Group:
        return tuple(condition for condition in group if condition[0] in self.controls)

    def members(self, group: Group, without: Group | None = None) -> np.ndarray:
        """Which strata are in the group, and not in `without`."""
        found = np.ones(len(self.values), dtype=bool)
        for column, value in group:
            found &= self._table[:, self.columns.index(column)] == value
        if without is not None:
            found &= ~self.members(without)
        return found

    @cached_property
    def _table(self) -> np.ndarray:
        return np.array(self.values, dtype=object).reshape(len(self.values), len(self.columns))

    def groups(self, columns: tuple[str, ...]) -> list[Group]:
        """The groups that these columns form together."""
        positions = {column: self.columns.index(column) for column in sorted(columns)}
        recorded = (row for row in self.values if all(row[at] != UNKNOWN for at in positions.values()))
        return sorted({tuple((column, row[at]) for column, at in positions.items()) for row in recorded})

    def recorded(self, column: str) -> list[str]:
        return [value for ((_, value),) in self.groups((column,))]


# Labelled and unlabelled rows are two samples, perhaps of two populations.
#
# Where there are unlabelled rows, the strata get one more column that says which table a row is from, and
# every measure is confined to one table. An unlabelled row is given the lowest label, which no measure
# that is allowed to read it can tell from any other.
#
# One table with gaps in its labels is one sample. Having a label is then a trait of a row, as its group is: a measure
# that reads labels is about the rows that have one, and any other is about them all.

SOURCE = "(table)"
LABELLED, UNLABELLED = "labelled", "unlabelled"
LABEL_MISSING = "label missing"


def on_its_table(constraint: Expression) -> Expression:
    """On the labelled rows if any of its measures reads a label, and otherwise on the unlabelled ones."""
    needs_labels = any(each.measure.reads_labels for each in leaves(constraint))
    return within(constraint, ((SOURCE, LABELLED if needs_labels else UNLABELLED),))


def on_known_labels(constraint: Expression) -> Expression:
    """For one table with gaps in its labels."""

    def confined(estimand: Estimand) -> Estimand:
        if not estimand.measure.reads_labels:
            return estimand
        return replace(estimand, group=joined(estimand.group, ((SOURCE, LABELLED),)))

    return with_estimands(constraint, confined)


def check_sources(expression: Expression, strata: Strata) -> None:
    if SOURCE not in strata.columns:
        return
    is_one_table = not strata.members(((SOURCE, UNLABELLED),)).any()
    anywhere = (LABELLED, UNLABELLED, None) if is_one_table else (LABELLED, UNLABELLED)
    for measure in leaves(expression):
        if source_of(measure.group) not in ((LABELLED,) if measure.measure.reads_labels else anywhere):
            raise ValueError(
                f"{measure.name} must keep to one table, and to the labelled one if it reads labels"
            )


def source_of(group: Group) -> str | None:
    return dict(group).get(SOURCE)


def without_source(group: Group) -> Group:
    return tuple(condition for condition in group if condition[0] != SOURCE)


def labelled_strata(strata: Strata) -> np.ndarray:
    return strata.members(((SOURCE, LABELLED),) if SOURCE in strata.columns else ())


def applicant_strata(strata: Strata) -> np.ndarray:
    """Those whose decisions are reported: the unlabelled ones, if there are any."""
    unlabelled = strata.members(((SOURCE, UNLABELLED),) if SOURCE in strata.columns else ())
    return unlabelled if unlabelled.any() else ~unlabelled


# Leaving small groups out of the constraints.
#
# In training the candidate rows decide, so the constraints are fixed before the test. In an audit the tested rows do.
# A grouping is the groups that some columns form together. Given one grouping's counts, its excluded groups are fixed and
# its tests are valid. Another's counts say something about its events, so each grouping with exclusions gets its own
# part of delta.

Grouping = tuple[str, ...]  # its columns, sorted


def grouping_of(group: Group) -> Grouping:
    return tuple(str(column) for column, _ in group)


def only_grouping(measures: Iterable[Estimand]) -> Grouping | None:
    """None if their groups are of several."""
    groupings = {grouping_of(without_source(measure.group)) for measure in measures}
    return groupings.pop() if len(groupings) == 1 else None


class GroupCounts(NamedTuple):
    strata: Strata
    sizes: np.ndarray

    def rows_of(self, group: Group) -> int:
        return int(self.sizes[self.strata.members(group)].sum())

    def small(self, grouping: Grouping, groups: Iterable[Group], min_share: float) -> tuple[Group, ...]:
        """Those with less than this share of the rows whose group is recorded, among those with their controls."""
        totals, share = Counter[Group](), Fraction(repr(min_share))
        for group in self.strata.groups(grouping):
            totals[self.strata.controls_in(group)] += self.rows_of(group)
        return tuple(
            group
            for group in groups
            if self.rows_of(group) < max(share * totals[self.strata.controls_in(group)], Fraction(1))
        )

    def within(self, conditions: Group) -> "GroupCounts":
        """Of the rows that meet these, by the sensitive columns alone."""
        members = self.strata.members(conditions)
        own = replace(self.strata, values=tuple(compress(self.strata.values, members)))
        place, strata = own.merged(own.sensitive)
        return GroupCounts(strata, np.bincount(place.astype(int), self.sizes[members]).astype(int))


@dataclass(frozen=True)
class ExcludedGroups:
    grouping: Grouping
    min_share: float
    left_out: tuple[Group, ...]


def audited_delta(delta: float, exclusions: Iterable[ExcludedGroups]) -> float:
    """What the test of an audit runs at, so that the promise holds at `delta`."""
    return delta / max(1, len({excluded.grouping for excluded in exclusions}))
