"""Each group's count, selection rate and impact ratio, and whether the constraints cover it. It only describes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..constraints.text import group_name
from ..guarantee.cells import DECIDED_POSITIVE
from ..guarantee.cuts import Cut, Family, family_of
from ..guarantee.expression import Expression, leaves
from ..guarantee.means import Group
from ..guarantee.sources import applicant_strata, without_source
from .evidence import Evidence
from .readings import FOUR_FIFTHS, by_rule

NOT_RECORDED, NOT_NAMED, IN_PART = "not recorded", "in no constraint", "left out of some constraints"


@dataclass(frozen=True)
class GroupRow:
    group: str
    rows: int
    selected: int | None  # None if all are withheld, and for a trained regressor, which selects nobody
    withheld: int  # of its rows, which are in neither `selected` nor the rate
    rate: float
    impact_ratio: float
    why_not: str | None  # it is not covered

    @property
    def covered(self) -> bool:
        return self.why_not is None

    @property
    def is_low(self) -> bool:
        return self.impact_ratio < FOUR_FIFTHS - 1e-12

    @property
    def ratio_text(self) -> str:
        """Never rounded up to four fifths."""
        ratio = min(self.impact_ratio, FOUR_FIFTHS - 0.001) if self.is_low else self.impact_ratio
        return "-" if math.isnan(ratio) else f"{ratio:.3f}"


def named_in(comparisons: Iterable[Expression]) -> list[Group]:
    named = (without_source(each.group) for comparison in comparisons for each in leaves(comparison))
    return list(filter(None, dict.fromkeys(named)))


def covered_by(comparisons: list[Expression], cuts: Iterable[Cut]) -> set[Group]:
    """A group that one rule leaves out of its family's pairs is not covered, whatever another says of it."""
    covered = set(named_in(comparisons)) - {group for cut in cuts for group in cut.left_out}
    for readings in by_rule(comparisons):
        own = {without_source(each.group) for reading in readings for each in reading.measures}
        families = set(map(family_of, own)) if readings[0].form.orders else ()
        covered -= {group for group in covered - own if family_of(group) in families}
    return covered


def group_rows(evidence: Evidence, model: int, untested: Iterable[Group]) -> dict[Family, list[GroupRow]]:
    """Decisions are counted on the unlabelled rows, if some were tested."""
    tally, named = evidence.tally, named_in(evidence.claim.comparisons)
    covered = covered_by(evidence.claim.comparisons, evidence.claim.cuts)
    strata, counted = tally.strata, applicant_strata(tally.strata)
    selected = tally.parts[model][:, sorted(DECIDED_POSITIVE)].sum(axis=1) if tally.has_cells else None
    selected = selected if evidence.above_median is None else np.array(evidence.above_median)
    small = {
        group: f"under {100 * cut.min_share:.6g}% of the {'rows' if evidence.is_audit else 'candidate rows'}"
        for cut in evidence.claim.cuts
        for group in cut.left_out
    }
    others = [*named, *small, *untested]

    def figures(members: np.ndarray) -> tuple[int, int | None, int, float]:
        rows, parts = int(tally.sizes[members & counted].sum()), tally.parts_of(members & counted)
        shown = int(tally.part_sizes[parts].sum())
        if selected is None or (rows and not shown):
            return rows, None, rows - shown, math.nan
        chosen = int(selected[parts].sum())
        return rows, chosen, rows - shown, chosen / shown if shown else math.nan

    table = {}
    for family in evidence.claim.families(strata):
        groups = sorted({*strata.groups(family), *(each for each in others if family_of(each) == family)})
        members = {group: strata.members(group) for group in groups}
        found = {group: figures(own) for group, own in members.items()}
        # A group that is left out as too small to judge must not be the yardstick of the others.
        rates = [found[group][-1] for group in [each for each in groups if each in covered] or groups]
        highest = max((rate for rate in rates if rate > 0), default=math.nan)
        table[family] = [
            GroupRow(
                group_name(group),
                *own,
                own[-1] / highest,
                None if group in covered else small.get(group, IN_PART if group in named else NOT_NAMED),
            )
            for group, own in found.items()
        ]
        unknown = ~np.any([np.zeros_like(counted), *members.values()], axis=0)
        if unknown.any():
            table[family].append(
                GroupRow(f"{' or '.join(family)} unknown", *figures(unknown), math.nan, NOT_RECORDED)
            )
    return table
