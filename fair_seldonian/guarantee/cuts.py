"""Leaving small groups out of the constraints.

In training the candidate rows decide, so the constraints are fixed before the test. In an audit the tested rows do.
A family is the groups that some columns form together. Given one family's counts its cut is fixed, and its tests are
valid. Another family's counts say something about its events, so each family that is cut gets its own part of delta.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .expression import Measure
from .means import Group
from .rows import Strata
from .sources import without_source

Family = tuple[str, ...]  # its columns, sorted


def family_of(group: Group) -> Family:
    return tuple(str(column) for column, _ in group)


def only_family(measures: Iterable[Measure]) -> Family | None:
    """None if their groups are of several."""
    families = {family_of(without_source(measure.group)) for measure in measures}
    return families.pop() if len(families) == 1 else None


class Census(NamedTuple):
    strata: Strata
    sizes: np.ndarray

    def rows_of(self, group: Group) -> int:
        return int(self.sizes[self.strata.members(group)].sum())

    def small(self, family: Family, groups: Iterable[Group], min_share: float) -> tuple[Group, ...]:
        """Those with less than this share of the rows whose group is recorded."""
        least = Fraction(repr(min_share)) * sum(map(self.rows_of, self.strata.groups(family)))
        return tuple(group for group in groups if self.rows_of(group) < max(least, Fraction(1)))


@dataclass(frozen=True)
class Cut:
    family: Family
    min_share: float
    left_out: tuple[Group, ...]


def audited_delta(delta: float, cuts: Iterable[Cut]) -> float:
    """What the test of an audit runs at, so that the promise holds at `delta`."""
    return delta / max(1, len({cut.family for cut in cuts}))
