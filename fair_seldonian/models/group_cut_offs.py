"""A cut-off for each group, on a scorer's own scale."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..data.features import Features
from ..guarantee.means import Group


@dataclass(frozen=True)
class GroupCutOffs:
    groups: tuple[Group, ...]  # disjoint
    cut_offs: tuple[float, ...]

    def by_row(self, inputs: Features) -> np.ndarray:
        """NaN for a row in none of the groups, which keeps the scorer's own decision."""
        found, columns = np.full(inputs.n_rows, np.nan), {each.name: each for each in inputs.columns}
        for group, cut_off in zip(self.groups, self.cut_offs, strict=True):
            tests = [columns[str(name)].is_group(value) for name, value in group]
            found[np.all(tests, axis=0)] = cut_off
        return found

    def to_list(self) -> list[dict[str, Any]]:
        pairs = zip(self.groups, self.cut_offs, strict=True)
        return [{"group": dict(group), "cut_off": cut_off} for group, cut_off in pairs]

    @classmethod
    def from_list(cls, stored: list[dict[str, Any]]) -> Self:
        groups = tuple(tuple(sorted(each["group"].items())) for each in stored)
        return cls(groups, tuple(each["cut_off"] for each in stored))
