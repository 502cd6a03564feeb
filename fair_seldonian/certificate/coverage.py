"""Each group's count, selection rate and impact ratio, and who the constraints leave out. It only describes.

An impact ratio is a rate over the highest among the covered groups of the same columns and stratum, so an uncovered
group's can exceed 1. Withheld rows are in neither `selected` nor `rate`. In a regression's audit, the predictions above
the median count as selected.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..constraints.formulas import group_name, group_text
from ..data.bands import band_place
from ..guarantee.expression import Expression, leaves
from ..guarantee.groups import (
    UNKNOWN,
    ExcludedGroups,
    Grouping,
    applicant_strata,
    grouping_of,
    without_source,
)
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
    within: str = ""  # its stratum, if groups are compared within strata
    decision: str | None = None  # the class that counts as selected, if there are several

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
    """By their sensitive columns. Decisions are counted on the unlabelled rows, if some were tested."""
    claim, stats, named = evidence.claim, evidence.stats, named_in(evidence.claim.comparisons)
    covered, selected = covered_by(claim.comparisons, claim.exclusions), evidence.selected(model)
    strata, counted = stats.strata, applicant_strata(stats.strata)
    small = {
        group: f"under {100 * excluded.min_share:.6g}% of the {'rows' if evidence.is_audit else 'candidate rows'}"
        + " of its stratum" * bool(strata.controls)
        for excluded in claim.exclusions
        for group in excluded.left_out
    }
    others, weighted = [*named, *small, *untested], evidence.population.rates if evidence.population else {}

    def row_of(name: str, members: np.ndarray, why_not: str | None, decision: str | None) -> GroupRow:
        rows, parts = int(stats.sizes[members & counted].sum()), stats.parts_of(members & counted)
        shown, counts = int(stats.part_sizes[parts].sum()), selected[decision]
        if counts is None or (rows and not shown):
            return GroupRow(name, rows, None, rows - shown, math.nan, math.nan, why_not, decision=decision)
        chosen = int(counts[parts].sum())
        rate = chosen / shown if shown else math.nan
        if name in weighted:
            rate = weighted[name][1 if decision is None else claim.catalogue.classes.index(decision)]
        return GroupRow(name, rows, chosen, rows - shown, rate, math.nan, why_not, decision=decision)

    def why_not(group: Group) -> str | None:
        if group in covered:
            return None
        return small.get(group, IN_PART if group in named else NOT_NAMED)

    values = {each for row in strata.values for each in zip(strata.columns, row, strict=True)}
    table = defaultdict[Grouping, list[GroupRow]](list)
    for grouping in claim.groupings(strata):
        groups = sorted(
            {*strata.groups(grouping), *(each for each in others if grouping_of(each) == grouping)},
            key=_order,
        )
        members = {group: strata.members(group) for group in groups}
        unknown = ~np.any([np.zeros_like(counted), *members.values()], axis=0)
        rows = table[tuple(column for column in grouping if column not in strata.controls)]
        for decision in selected:
            for stratum, alike in _by_stratum(groups, claim.comparisons, strata.controls).items():
                own = [row_of(group_name(each), members[each], why_not(each), decision) for each in alike]
                # A group that is left out as too small to judge must not be the reference for the others.
                rates = [row.rate for row in [row for row in own if row.covered] or own]
                highest = max((rate for rate in rates if rate > 0), default=math.nan)
                rows += (
                    replace(row, impact_ratio=row.rate / highest, within=group_text(stratum)) for row in own
                )
            if unknown.any():
                gapped = [each for each in grouping if (each, UNKNOWN) in values] or grouping
                rows.append(row_of(f"{' or '.join(gapped)} unknown", unknown, NOT_RECORDED, decision))
    return dict(table)


def _by_stratum(
    groups: list[Group], comparisons: list[Expression], controls: Iterable[str]
) -> dict[Group, list[Group]]:
    """Groups of one grouping. A column that no comparison of them crosses acts as a control, named as one or not."""
    known, fixed = set(groups), set(controls)
    compared = [own for each in comparisons if len(own := set(named_in([each]))) > 1 and own <= known]
    if compared and len(groups[0]) > 1:
        shared = [{str(column) for column, _ in set.intersection(*map(set, own))} for own in compared]
        fixed |= set.intersection(*shared)
    found = defaultdict(list)
    for group in groups:
        found[tuple(condition for condition in group if condition[0] in fixed)].append(group)
    return {each: found[each] for each in sorted(found, key=_order)}


def _order(group: Group) -> list[tuple[float, str]]:
    return [(band_place(value), value) for _, value in group]


GroupTable = Mapping[Grouping, list[GroupRow]]


def uncovered_people(table: GroupTable) -> list[str]:
    compared, found = _compared(table), list[str]()
    for grouping, rows in table.items():
        if grouping in compared:
            found += _left_out(grouping, [row for row in rows if row.decision == rows[0].decision])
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
    compared, whole = {row.within for row in rows if row.why_not in (None, IN_PART)}, Counter[str]()
    for row in rows:
        if row.within and row.within not in compared:
            whole[row.within] += row.rows
        else:
            by_reason[row.why_not].append(row)
    if whole:
        yield f"Nobody is compared {by_grouping(grouping)} within {_largest(whole.items(), '', 'strata')}."
    for reason, own in by_reason.items():
        if reason == NOT_RECORDED:
            share = own[0].rows / max(1, sum(row.rows for row in rows))
            columns = own[0].group.removesuffix(" unknown").replace(" or ", " or no ")
            yield (
                f"{count(own[0].rows, 'row')} ({share:.1%}) with no {columns} recorded: "
                f"in no comparison {by_grouping(grouping)}."
            )
        elif reason is not None:
            sizes = ((row.group, row.rows) for row in own)
            yield f"{reason.capitalize()}: {_largest(sizes, ' tested' * ('candidate' in reason), 'groups')}."


def _largest(sizes: Iterable[tuple[str, int]], which: str, noun: str) -> str:
    ranked = sorted(sizes, key=lambda each: -each[1])
    named = "; ".join(f"{name} ({count(rows, 'row')}{which})" for name, rows in ranked[:_MOST_NAMED])
    return f"{named}; and {len(ranked) - _MOST_NAMED} more {noun}" if len(ranked) > _MOST_NAMED else named
