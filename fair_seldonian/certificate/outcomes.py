"""What each model of a path costs, and whose decisions it changes. Nothing here affects a verdict."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..constraints.text import group_name
from ..guarantee.cells import DECIDED_POSITIVE, RIGHT
from ..guarantee.expression import measures_in
from ..guarantee.means import Group
from ..guarantee.sources import applicant_strata, labelled_strata, sensitive_strata, without_source
from ..spelling import listing
from .evidence import Evidence
from .trace import READING_GROUPS, Trace


@dataclass(frozen=True)
class Outcomes:
    """Arrays by model. Decisions are counted on the unlabelled safety rows, if there are any."""

    evidence: Evidence
    trace: Trace

    @property
    def start(self) -> int:
        return self.evidence.unconstrained or 0

    @cached_property
    def cells(self) -> np.ndarray | None:
        """Of the labelled rows."""
        tally = self.evidence.tally
        labelled = labelled_strata(tally.strata)
        cells = tally.cells_of(labelled)
        return cells if cells.any() else self.trace.candidate_cells

    @property
    def accuracy(self) -> np.ndarray:
        return (
            self._unknown
            if self.cells is None
            else self.cells[:, sorted(RIGHT)].sum(axis=1) / self.cells.sum(axis=1)
        )

    @property
    def cost(self) -> np.ndarray:
        return self._unknown if self.cells is None else self.trace.objective.cost(self.cells)

    @property
    def _unknown(self) -> np.ndarray:
        return np.full(len(self.trace.multipliers), np.nan)

    @cached_property
    def groups(self) -> list[Group]:
        """Those of each sensitive column, and then the intersections that a constraint names."""
        strata = sensitive_strata(self.evidence.tally.strata)
        named = (without_source(each.group) for each in measures_in(self.evidence.claim.expression))
        every = dict.fromkeys(
            [*(group for column in strata.columns for group in strata.groups((column,))), *named]
        )
        return [group for group in every if group and self.rows(group)]

    def _members(self, group: Group) -> np.ndarray:
        strata = self.evidence.tally.strata
        return strata.members(group) & applicant_strata(strata)

    def rows(self, group: Group = ()) -> int:
        """That are counted: none, if they are too few."""
        return int(self.evidence.tally.cells_of(self._members(group))[0].sum())

    def _share(self, counts: np.ndarray, group: Group = ()) -> np.ndarray:
        return counts / self.rows(group) if self.rows(group) else self._unknown

    def selection_rate(self, group: Group = ()) -> np.ndarray:
        cells = self.evidence.tally.cells_of(self._members(group))
        return self._share(cells[:, sorted(DECIDED_POSITIVE)].sum(axis=1), group)

    def changes(self, group: Group = ()) -> tuple[np.ndarray, np.ndarray]:
        """The decisions turned positive, and those turned negative."""
        parts = self.evidence.tally.parts_of(self._members(group))
        return self.trace.gained[:, parts].sum(axis=1), self._lost[:, parts].sum(axis=1)

    @cached_property
    def _lost(self) -> np.ndarray:
        return self.trace.lost(self.evidence.tally, self.start)

    @property
    def changed(self) -> np.ndarray:
        return self._share(np.add(*self.changes()))

    def findings(self, model: int) -> dict[str, Any]:
        def pair(values: np.ndarray) -> dict[str, float]:
            return {"model": float(values[model]), "unconstrained": float(values[self.start])}

        labelled = None
        if self.cells is not None:
            labelled = {
                "rows": "safety" if self.trace.candidate_cells is None else "candidate",
                "count": int(self.cells[0].sum()),
                "accuracy": pair(self.accuracy),
                "cost": pair(self.cost) | {"blind": self.trace.objective.blind_cost(self.cells[0])},
            }
        return {
            "outcomes": {
                "selection_rate": pair(self.selection_rate()) if self.rows() else None,
                "changed": float(self.changed[model]) if self.rows() else None,
                "labelled": labelled,
            },
            "changes": [
                {
                    "group": group_name(group),
                    "rows": self.rows(group),
                    **dict(
                        zip(
                            ("to_positive", "to_negative"),
                            (int(each[model]) for each in self.changes(group)),
                            strict=True,
                        )
                    ),
                }
                for group in [(), *self.groups]
            ],
            "disclosure": self._disclosure(model),
        }

    def _disclosure(self, model: int) -> list[str]:
        columns = sensitive_strata(self.evidence.tally.strata).columns
        whose = "the given rule" if self.trace.is_given else "the unconstrained model"
        learned = (
            f"is learned from the groups ({listing(columns)}). It moves each row's cut-off by the columns that it "
            "reads, and so may act through proxies for the groups."
            if columns
            else "moves each row's cut-off by the columns that it reads."
        )
        if self.trace.multipliers[model]:
            changed = sum(int(each[model]) for each in self.changes())
            said = [
                f"The adjustment {learned}",
                f"It changed {changed:,} of {self.rows():,} decisions of {whose}.",
            ]
        else:
            said = [
                f"No decision is changed: they are those of {whose}.",
                f"In its alternatives, the adjustment {learned}",
            ]
        return said + [READING_GROUPS] * self.trace.reads_groups
