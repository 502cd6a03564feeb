"""Turns what the user asked for into trees over the data's groups."""

from collections import defaultdict
from collections.abc import Iterable

from ..errors import InputError
from ..guarantee.expression import Expression, leaves, worst_of
from ..guarantee.means import Group
from ..guarantee.measures import reads_labels
from ..guarantee.pieces import MAX_PIECES
from ..guarantee.rows import Strata
from ..guarantee.sources import LABELLED, UNLABELLED
from ..spelling import listing, spelling_key
from .builders import MEASURES_BY_BUILDER, Definition
from .names import resolve_expression, resolve_group
from .parsing import ParsedConstraint, parse_constraint
from .text import group_name

DEFAULT_CONSTRAINT = "TP(1) TP(0) - abs 0.25 TP(1) * -"

Request = Definition | ParsedConstraint


def requests_in(constraints: object) -> list[Request]:
    if constraints is None:
        return [parse_constraint(DEFAULT_CONSTRAINT)]
    if isinstance(constraints, str):
        return [parse_constraint(constraints)]
    if isinstance(constraints, Definition | ParsedConstraint):
        return [constraints]
    if isinstance(constraints, list | tuple) and constraints and all(c is not None for c in constraints):
        return [request for each in constraints for request in requests_in(each)]
    raise InputError(
        "constraints must be text, a builder's result such as demographic_parity(0.1), "
        f"or a non-empty list of those, not {constraints!r}."
    )


def tables_wanted(constraints: object) -> dict[str, list[str]]:
    """The measures of the constraints that need labelled rows, and of those that could use unlabelled ones."""
    wanted: dict[str, list[str]] = defaultdict(list)
    for request in requests_in(constraints):
        if isinstance(request, Definition):
            parts = [list(MEASURES_BY_BUILDER[request.name])]
        else:
            parts = [[each.name for each in leaves(part)] for part in request.parts]
        for measures in filter(None, parts):
            labelled = list(filter(reads_labels, measures))
            wanted[LABELLED if labelled else UNLABELLED] += labelled or measures
    return {table: list(dict.fromkeys(names)) for table, names in wanted.items()}


def refuse_merged_groups(constraints: object, merged: Iterable[frozenset[str]]) -> None:
    """A constraint that tells apart what was read as one group would compare it with itself, and pass."""
    groups: list[Group] = []
    for request in requests_in(constraints):
        if isinstance(request, Definition):
            groups += [*(request.groups or ()), request.reference or ()]
        else:
            groups += [measure.group for part in request.parts for measure in leaves(part)]
    named = {value for group in groups for _, value in group}
    for spellings in merged:
        key = spelling_key(min(spellings))
        if len(both := {name for name in named if spelling_key(name) == key}) > 1:
            raise InputError(
                f"The constraint names {listing(sorted(both))}, which are spellings of one group. If they are "
                "different groups, rename them so that they differ in more than case, spacing or a final period."
            )


def bind(
    constraints: object, table: Strata, known: Strata
) -> tuple[tuple[Expression, ...], tuple[tuple[Group, ...], ...]]:
    """The trees, and each list of groups that stood for "all groups".

    `table` settles spelling alone. A builder without `groups` covers those in `known`.
    """
    trees: list[Expression] = []
    complete: list[tuple[Group, ...]] = []
    for request in requests_in(constraints):
        if isinstance(request, Definition):
            reference = None if request.reference is None else resolve_group(request.reference, table)
            groups, foreseen = _groups_of(request, table, known)
            trees.append(_compare(request, groups, reference))
            complete += foreseen
            continue
        try:
            trees += [resolve_expression(part, table) for part in request.parts]
        except InputError as error:
            if constraints is not None:
                raise
            raise InputError(
                f"The default constraint compares groups 1 and 0. {error} Choose a constraint, such as "
                "constraint=demographic_parity (in Python, constraints=demographic_parity(0.1))."
            ) from None
    return tuple(trees), tuple(dict.fromkeys(complete))


def _groups_of(
    definition: Definition, table: Strata, known: Strata
) -> tuple[list[Group], list[tuple[Group, ...]]]:
    """The groups to cover, and the lists outside which a safety row fails the test."""
    if not table.columns:
        raise InputError(f"{definition.name} has no groups to cover.")
    named = [resolve_group(group, table) for group in definition.groups or ()]
    selectors = [group for group in named if definition.intersect and len(group) < len(table.columns)]
    if named and not selectors:
        return named, []
    # Values of single columns select among the intersections.
    allowed: dict[str | None, set[str]] = defaultdict(set)
    for column, value in (condition for group in selectors for condition in group):
        allowed[column].add(value)

    def is_wanted(group: Group) -> bool:
        return all(column not in allowed or value in allowed[column] for column, value in group)

    groups, foreseen = [group for group in named if group not in selectors], []
    for columns in [table.columns] if definition.intersect else [(column,) for column in table.columns]:
        seen, everywhere = (list(filter(is_wanted, each.groups(columns))) for each in (known, table))
        for selector in selectors:
            if not any(set(selector) <= set(group) for group in everywhere):
                raise InputError(
                    f"No row of {group_name(selector)} is in the intersections that {definition} selects."
                )
        # With one group seen there is no pair to write down; the table's others then fail the test.
        groups += seen if len(seen) > 1 else everywhere
        foreseen.append((*seen, *(group for group in table.groups(columns) if not is_wanted(group))))
    return groups, foreseen


def _compare(definition: Definition, groups: list[Group], reference: Group | None) -> Expression:
    if reference is not None and definition.groups is not None:
        groups = [*groups, reference]
    families: dict[tuple[str | None, ...], list[Group]] = defaultdict(list)
    for group in dict.fromkeys(groups):
        families[_columns(group)].append(group)
    if reference is not None and _columns(reference) not in families:
        raise InputError(
            f"The reference ({group_name(reference)}) is not of the same columns as the groups of {definition}."
        )
    comparisons: list[Expression] = []
    for columns, family in families.items():
        if definition.compares_groups and len(family) < 2:
            raise InputError(
                f"{definition.name} needs two groups to compare, and has only {group_name(family[0])}."
            )
        own_reference = reference if reference is not None and _columns(reference) == columns else None
        comparisons += definition.comparisons(family, own_reference)
    if len(comparisons) > MAX_PIECES // 2:
        raise InputError(
            f"{definition} makes {len(comparisons):,} comparisons; the limit is {MAX_PIECES // 2:,}. "
            "Choose some groups, or a reference group."
        )
    return worst_of(comparisons)


def _columns(group: Group) -> tuple[str | None, ...]:
    return tuple(column for column, _ in group)
