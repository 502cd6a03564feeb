"""Turns what the user asked for into trees over the data's groups."""

from collections import defaultdict

from ..errors import InputError
from ..guarantee.expression import Expression, worst_of
from ..guarantee.measures import Group
from ..guarantee.pieces import MAX_PIECES
from ..guarantee.tally import Strata
from .builders import Definition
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
            trees.append(_bind_definition(request, table, known))
            if request.groups is None:
                complete += [tuple(known.groups(columns)) for columns in _column_sets(request, table)]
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


def _column_sets(definition: Definition, table: Strata) -> list[tuple[str, ...]]:
    return [table.columns] if definition.intersect else [(column,) for column in table.columns]


def _bind_definition(definition: Definition, table: Strata, known: Strata) -> Expression:
    reference = None if definition.reference is None else resolve_group(definition.reference, table)
    if definition.groups is None:
        # With one known group there is no pair to write down; the table's others then fail the test.
        groups = [
            group
            for columns in _column_sets(definition, table)
            for group in (known if len(known.groups(columns)) > 1 else table).groups(columns)
        ]
    else:
        groups = [resolve_group(group, table) for group in definition.groups]
        if definition.intersect:
            groups = _intersections(groups, table)
        groups += [] if reference is None else [reference]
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


def _intersections(chosen: list[Group], table: Strata) -> list[Group]:
    """Groups of all the columns stand; values of single columns select among the intersections."""
    whole = [group for group in chosen if len(group) == len(table.columns)]
    allowed: dict[str | None, set[str]] = defaultdict(set)
    for column, value in (condition for group in chosen if group not in whole for condition in group):
        allowed[column].add(value)
    selected = [
        group
        for group in (table.groups(table.columns) if allowed else [])
        if all(column not in allowed or value in allowed[column] for column, value in group)
    ]
    return whole + selected
