"""Each group's count, selection rate and impact ratio, and who the constraints leave out. It only describes.

An impact ratio is a rate over the highest among the covered groups of the same columns, so an uncovered group's can
exceed 1. Withheld rows are in neither `selected` nor `rate`. In a regression's audit, the predictions above the median
count as selected.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..constraints.formulas import group_name
from ..guarantee.expression import Expression, leaves
from ..guarantee.groups import ExcludedGroups, Grouping, applicant_strata, grouping_of, without_source
from ..guarantee.means import Group
from ..spelling import count
from .evidence import Evidence
from .plain_words import FOUR_FIFTHS, by_grouping, by_rule

_MOST_NAMED = 6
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


def covered_by(comparisons: list[Expression], exclusions: Iterable[ExcludedGroups]) -> set[Group]:
    """A group that one rule leaves out of its grouping's pairs is not covered, whatever another says of it."""
    covered = set(named_in(comparisons)) - {group for excluded in exclusions for group in excluded.left_out}
    for alike in by_rule(comparisons):
        own = {without_source(each.group) for common in alike for each in common.estimands}
        groupings = set(map(grouping_of, own)) if alike[0].form.orders else ()
        covered -= {group for group in covered - own if grouping_of(group) in groupings}
    return covered


def group_rows(evidence: Evidence, model: int, untested: Iterable[Group]) -> dict[Grouping, list[GroupRow]]:
    """Decisions are counted on the unlabelled rows, if some were tested."""
    stats, named = evidence.stats, named_in(evidence.claim.comparisons)
    covered = covered_by(evidence.claim.comparisons, evidence.claim.exclusions)
    strata, counted = stats.strata, applicant_strata(stats.strata)
    selected = evidence.selected(model)
    small = {
        group: f"under {100 * excluded.min_share:.6g}% of the {'rows' if evidence.is_audit else 'candidate rows'}"
        for excluded in evidence.claim.exclusions
        for group in excluded.left_out
    }
    others = [*named, *small, *untested]

    def figures(members: np.ndarray) -> tuple[int, int | None, int, float]:
        rows, parts = int(stats.sizes[members & counted].sum()), stats.parts_of(members & counted)
        shown = int(stats.part_sizes[parts].sum())
        if selected is None or (rows and not shown):
            return rows, None, rows - shown, math.nan
        chosen = int(selected[parts].sum())
        return rows, chosen, rows - shown, chosen / shown if shown else math.nan

    def why_not(group: Group) -> str | None:
        if group in covered:
            return None
        return small.get(group, IN_PART if group in named else NOT_NAMED)

    table = {}
    for grouping in evidence.claim.groupings(strata):
        groups = sorted(
            {*strata.groups(grouping), *(each for each in others if grouping_of(each) == grouping)}
        )
        members = {group: strata.members(group) for group in groups}
        found = {group: figures(own) for group, own in members.items()}
        # A group that is left out as too small to judge must not be the reference for the others.
        rates = [found[group][-1] for group in [each for each in groups if each in covered] or groups]
        highest = max((rate for rate in rates if rate > 0), default=math.nan)
        table[grouping] = [
            GroupRow(group_name(group), *own, own[-1] / highest, why_not(group))
            for group, own in found.items()
        ]
        unknown = ~np.any([np.zeros_like(counted), *members.values()], axis=0)
        if unknown.any():
            table[grouping].append(
                GroupRow(f"{' or '.join(grouping)} unknown", *figures(unknown), math.nan, NOT_RECORDED)
            )
    return table


GroupTable = Mapping[Grouping, list[GroupRow]]


def uncovered_people(table: GroupTable) -> list[str]:
    compared, found = _compared(table), list[str]()
    for grouping, rows in table.items():
        if grouping in compared:
            found += _left_out(grouping, rows)
        elif not any(set(grouping) < set(other) for other in compared):
            found.append(f"Nobody is compared {by_grouping(grouping)}.")
    return found


def comparisons_not_made(table: GroupTable) -> list[str]:
    """Ways of comparing the covered people that were not asked for."""
    compared, columns = _compared(table), [grouping[0] for grouping in table if len(grouping) == 1]
    if len(columns) > 1 and all(len(grouping) == 1 for grouping in table):
        return [f"Combinations of {' and '.join(columns)} are not compared."]
    only_combined = [
        column
        for column in columns
        if (column,) not in compared and any(column in other for other in compared)
    ]
    if only_combined:
        return [f"Groups are not compared by {' or by '.join(only_combined)} alone."]
    return []


def _compared(table: GroupTable) -> list[Grouping]:
    return [
        grouping for grouping, rows in table.items() if any(row.why_not in (None, IN_PART) for row in rows)
    ]


def _left_out(grouping: Grouping, rows: list[GroupRow]) -> Iterator[str]:
    by_reason: dict[str | None, list[GroupRow]] = defaultdict(list)
    for row in rows:
        by_reason[row.why_not].append(row)
    for reason, own in by_reason.items():
        if reason == NOT_RECORDED:
            share = own[0].rows / max(1, sum(row.rows for row in rows))
            yield (
                f"{count(own[0].rows, 'row')} ({share:.1%}) with no {' or no '.join(grouping)} recorded: "
                f"in no comparison {by_grouping(grouping)}."
            )
        elif reason is not None:
            own, tested = sorted(own, key=lambda row: -row.rows), " tested" * ("candidate" in reason)
            named = "; ".join(f"{row.group} ({count(row.rows, 'row')}{tested})" for row in own[:_MOST_NAMED])
            more = f"; and {len(own) - _MOST_NAMED} more groups" if len(own) > _MOST_NAMED else ""
            yield f"{reason.capitalize()}: {named}{more}."
