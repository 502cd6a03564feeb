"""The groups that a builder covers, family by family, and the comparisons among them."""

from collections import defaultdict
from typing import NamedTuple

from ..errors import InputError
from ..guarantee.cuts import Census, Cut, Family, family_of
from ..guarantee.expression import Expression, worst_of
from ..guarantee.means import Group
from ..guarantee.rows import UNKNOWN, Strata
from ..spelling import listing
from .builders import Definition
from .names import resolve_group
from .text import group_name

Families = dict[Family, list[Group]]


class Binding(NamedTuple):
    trees: tuple[Expression, ...]
    complete: tuple[tuple[Group, ...], ...]  # each list of groups that stood for "all groups"
    cuts: tuple[Cut, ...]


def bind_definition(definition: Definition, table: Strata, known: Census) -> Binding:
    if not table.columns:
        raise InputError(f"{definition.name} has no groups to cover.")
    reference = None if definition.reference is None else resolve_group(definition.reference, table)
    families, complete = _families_of(definition, table, known.strata, reference)
    if reference is not None and family_of(reference) not in families:
        raise InputError(
            f"The reference ({group_name(reference)}) is not of the same columns as the groups of {definition}."
        )
    if not definition.min_share:
        return Binding((_compare(definition, families, reference),), complete, ())
    families, cuts = _without_small_groups(definition, families, reference, known)
    return Binding((_compare(definition, families, reference),), (), cuts)


def _families_of(
    definition: Definition, table: Strata, known: Strata, reference: Group | None
) -> tuple[Families, tuple[tuple[Group, ...], ...]]:
    """The groups to cover, and the lists outside which a safety row fails the test."""
    named = [resolve_group(group, table) for group in definition.groups or ()]
    # Values of single columns select among the intersections.
    selectors = [group for group in named if definition.intersect and len(group) < len(table.columns)]
    allowed: dict[str | None, set[str]] = defaultdict(set)
    for column, value in (condition for group in selectors for condition in group):
        allowed[column].add(value)

    def is_wanted(group: Group) -> bool:
        return all(column not in allowed or value in allowed[column] for column, value in group)

    intersections = list(filter(is_wanted, table.groups(table.columns))) if selectors else []
    for selector in selectors:
        if not any(set(selector) <= set(group) for group in intersections):
            raise InputError(
                f"No row of {group_name(selector)} is in the intersections that {definition} selects."
            )
    families: Families = defaultdict(list)
    for group in named:
        if group not in selectors:
            families[family_of(group)].append(group)
    complete = []
    for family in definition.families(table.columns) if selectors or not named else ():
        seen, everywhere = (list(filter(is_wanted, each.groups(family))) for each in (known, table))
        # With one group seen there is no pair to write down; the table's others then fail the test.
        families[family] += seen if len(seen) > 1 else everywhere
        foreseen = (*seen, *(group for group in table.groups(family) if not is_wanted(group)))
        # With none foreseen, any group must fail.
        complete.append(foreseen or (tuple((column, UNKNOWN) for column in family),))
    if named and reference is not None:
        families[family_of(reference)].append(reference)
    distinct = {family: list(dict.fromkeys(groups)) for family, groups in families.items()}
    return distinct, tuple(complete)


def _without_small_groups(
    definition: Definition, families: Families, reference: Group | None, known: Census
) -> tuple[Families, tuple[Cut, ...]]:
    """A family that is left with nothing to compare goes too. Its cut stays, since delta is divided by the cuts."""
    kept, cuts = {}, []
    for family, groups in families.items():
        others = (group for group in groups if group != reference)
        cuts.append(Cut(family, definition.min_share, known.small(family, others, definition.min_share)))
        large = [group for group in groups if group not in cuts[-1].left_out]
        if len(large) > definition.compares_groups:
            kept[family] = large
    if not kept:
        raise InputError(
            f"{definition} has too few groups left once the small ones are out. Lower min_share."
        )
    return kept, tuple(cuts)


def _compare(definition: Definition, families: Families, reference: Group | None) -> Expression:
    comparisons: list[Expression] = []
    for family, groups in families.items():
        if not groups:
            raise InputError(
                f"{definition.name} has no groups to cover: no row has {listing(family)} recorded."
            )
        if definition.compares_groups and len(groups) < 2:
            raise InputError(
                f"{definition.name} needs two groups to compare, and has only {group_name(groups[0])}."
            )
        own_reference = reference if reference is not None and family_of(reference) == family else None
        comparisons += definition.comparisons(groups, own_reference)
    if len(comparisons) > definition.most_comparisons:
        raise InputError(
            f"{definition} makes {len(comparisons):,} comparisons; the limit is {definition.most_comparisons:,}. "
            "Choose some groups or a reference group, or leave out the small ones with min_share."
        )
    return worst_of(comparisons)
