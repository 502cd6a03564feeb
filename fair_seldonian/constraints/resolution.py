"""Turns what the user asked for into trees over the data's groups."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from textwrap import shorten
from typing import NamedTuple

from ..errors import InputError
from ..guarantee.expression import Estimand, Expression, joined, leaves, with_estimands, within, worst_of
from ..guarantee.groups import (
    LABELLED,
    UNKNOWN,
    UNLABELLED,
    ExcludedGroups,
    GroupCounts,
    Grouping,
    Strata,
    grouping_of,
)
from ..guarantee.hypotheses import MAX_HYPOTHESES
from ..guarantee.means import Group
from ..guarantee.measures import MEASURES, OF_EVERY_CLASS, BaseMeasure, OwnMeasure, split_name
from ..spelling import listing, matching, spelling_key
from .builders import MEASURES_BY_BUILDER, Definition
from .formulas import ParsedConstraint, constraint_text, group_name, group_text, parsed

DEFAULT_CONSTRAINT = "TP(1) TP(0) - abs 0.25 TP(1) * -"

Request = Definition | ParsedConstraint
Groupings = dict[Grouping, list[Group]]


class Binding(NamedTuple):
    trees: tuple[Expression, ...]
    complete: tuple[tuple[Group, ...], ...]  # each list of groups that stood for "all groups"
    exclusions: tuple[ExcludedGroups, ...]


def requests_in(constraints: object, own: tuple[OwnMeasure, ...] = ()) -> list[Request]:
    if constraints is None:
        return [parsed(DEFAULT_CONSTRAINT, ())]
    if isinstance(constraints, str):
        return [parsed(constraints, own)]
    if isinstance(constraints, Definition | ParsedConstraint):
        return [constraints]
    if isinstance(constraints, list | tuple) and constraints and all(c is not None for c in constraints):
        return [request for each in constraints for request in requests_in(each, own)]
    raise InputError(
        "constraints must be text, a builder's result such as demographic_parity(0.1), "
        f"or a non-empty list of those, not {constraints!r}."
    )


def constraint_names(constraints: object) -> list[str]:
    """One for each tree that `bind` makes."""
    return [
        name
        for each in requests_in(constraints)
        for name in ([str(each)] if isinstance(each, Definition) else map(constraint_text, each.parts))
    ]


def reads_every_row(constraints: object) -> bool:
    """Whether some measure reads no label, and so is about the rows that have none too."""
    parts = chain.from_iterable(map(_measures_of, requests_in(constraints)))
    return not all(each.reads_labels for part in parts for each in part)


def _measures_of(request: Request) -> list[list[BaseMeasure]]:
    """Whatever their classes."""
    if isinstance(request, Definition):
        return [[MEASURES[name] for name in MEASURES_BY_BUILDER[request.name]]]
    return [[each.catalogue[split_name(each.name)[0]] for each in leaves(part)] for part in request.parts]


def formula_measures(constraints: object) -> list[Estimand]:
    formulas = (each for each in requests_in(constraints) if isinstance(each, ParsedConstraint))
    return [leaf for each in formulas for part in each.parts for leaf in leaves(part)]


def own_measures_in(constraints: object) -> tuple[OwnMeasure, ...]:
    found = {own for each in formula_measures(constraints) for own in each.catalogue.own}
    if len({each.name for each in found}) < len(found):
        raise InputError("The constraints have two different measures of the same name.")
    return tuple(sorted(found, key=lambda each: each.name))


def tables_wanted(constraints: object) -> dict[str, list[str]]:
    """The measures of the constraints that need labelled rows, and of those that could use unlabelled ones."""
    wanted: dict[str, list[str]] = defaultdict(list)
    for request in requests_in(constraints):
        for measures in filter(None, _measures_of(request)):
            labelled = [each for each in measures if each.reads_labels]
            wanted[LABELLED if labelled else UNLABELLED] += (each.name for each in labelled or measures)
    return {table: list(dict.fromkeys(names)) for table, names in wanted.items()}


def refuse_without_labels(constraints: object) -> None:
    if measures := tables_wanted(constraints).get(LABELLED):
        needy = "; ".join(str(each) for each in requests_in(constraints) if LABELLED in tables_wanted(each))
        named = shorten(needy, 300)
        if constraints is None:
            named = f"the default constraint, {named}"
        raise InputError(
            f"The constraints need labels for {', '.join(measures)}, but y is None (data.label is not set). "
            f"They are read by {named}. "
            f"Only {', '.join(name for name in MEASURES if not MEASURES[name].reads_labels)} need none, as in "
            "demographic_parity, disparate_impact and mean_prediction_parity."
        )


def refuse_merged_groups(constraints: object, merged: Iterable[frozenset[str]]) -> None:
    """A constraint that tells apart what was read as one group would compare it with itself, and pass."""
    groups = [each.group for each in formula_measures(constraints)]
    for request in requests_in(constraints):
        if isinstance(request, Definition):
            groups += [*(request.groups or ()), request.reference or ()]
    named = {value for group in groups for _, value in group}
    for spellings in merged:
        key = spelling_key(min(spellings))
        if len(both := {name for name in named if spelling_key(name) == key}) > 1:
            raise InputError(
                f"The constraint names {listing(sorted(both))}, which are spellings of one group. If they are "
                "different groups, rename them so that they differ in more than case, spacing or a final period."
            )


def bind(constraints: object, table: Strata, known: GroupCounts) -> Binding:
    """`table` settles spelling alone. A builder without `groups` covers those in `known`, by its counts."""
    parts = []
    for request in requests_in(constraints):
        if isinstance(request, Definition):
            parts.append(bind_definition(request, table, known))
            continue
        try:
            parts += [_bind_formula(part, table, known) for part in request.parts]
        except InputError as error:
            if constraints is not None:
                raise
            raise InputError(
                f"The default constraint compares groups 1 and 0. {error} Choose a constraint, such as "
                "constraint=demographic_parity (in Python, constraints=demographic_parity(0.1))."
            ) from None
    trees, complete, exclusions = (tuple(chain.from_iterable(each)) for each in zip(*parts, strict=True))
    for group in dict.fromkeys(each.group for tree in trees if table.controls for each in leaves(tree)):
        if not table.members(group).any():
            stratum = table.controls_in(group)
            rest = tuple(each for each in group if each not in stratum)
            raise InputError(
                f"The stratum {group_name(stratum)} has no row of {group_name(rest)}, so nothing can "
                "be shown there. Merge it with another, or take out its rows. With a builder, min_share "
                "(constraint.min_share) leaves it out and says so."
            )
    return Binding(trees, tuple(dict.fromkeys(complete)), tuple(dict.fromkeys(exclusions)))


def _strata_in(known: Strata) -> list[Group]:
    """The combinations of the control columns. With none there is one, of every row."""
    if not (strata := known.groups(known.controls)):
        raise InputError(
            f"No row has {listing(known.controls)} recorded, so there is no stratum to compare within."
        )
    return strata


def _bind_formula(formula: Expression, table: Strata, known: GroupCounts) -> Binding:
    """One about groups holds within each stratum, unless it names strata itself."""
    tree = with_estimands(formula, lambda each: replace(each, group=resolve_group(each.group, table)))
    named = {column for each in leaves(tree) for column, _ in each.group}
    for group in (each.group for each in leaves(tree)):
        if 0 < len(table.controls_in(group)) < len(table.controls):
            raise InputError(
                f"The group ({group_text(group)}) names part of a stratum. Name all of {listing(table.controls)}, or none."
            )
    if not table.controls or not named or named & set(table.controls):
        return Binding((tree,), (), ())
    strata = _strata_in(known.strata)
    return Binding((worst_of([within(tree, each) for each in strata]),), (tuple(strata),), ())


def by_class(tree: Expression, classes: tuple[str, ...], positive: str | None) -> Expression:
    """With each class as the labels spell it. Among several, a measure with none is about `positive`, or else each."""

    def about(usual: str | None) -> Expression:
        return with_estimands(tree, lambda each: replace(each, name=_with_class(each.name, classes, usual)))

    usual = [None] if len(classes) <= 2 else [positive] if positive else classes
    return worst_of(list(dict.fromkeys(map(about, usual))))


def _with_class(name: str, classes: tuple[str, ...], usual: str | None) -> str:
    base, written = split_name(name)
    if written is None:
        return f"{name}[{usual}]" if usual and name in MEASURES and name not in OF_EVERY_CLASS else name
    if len(found := matching(written, classes)) != 1:
        known = f"The classes are {listing(classes)}." if classes else "A regression has none."
        raise InputError(f"{name} names a class that is not in the data. {known}")
    return f"{base}[{found[0]}]"


def bind_definition(definition: Definition, table: Strata, known: GroupCounts) -> Binding:
    """Each stratum is bound as a table of its own, and its conditions are then added to every group."""
    if not table.sensitive:
        raise InputError(f"{definition.name} has no groups to cover.")
    sensitive, strata = table.merged(table.sensitive)[1], _strata_in(known.strata)
    reference = definition.reference and resolve_group(definition.reference, sensitive)
    comparisons, complete = list[Expression](), defaultdict[Grouping, list[Group]](list)
    left_out = defaultdict[Grouping, list[Group]](list)
    for stratum in strata:
        counts = known.within(stratum)
        groupings, foreseen = _groupings_of(definition, sensitive, counts.strata, reference)
        if reference is not None and grouping_of(reference) not in groupings:
            raise InputError(
                f"The reference ({group_name(reference)}) is not of the same columns as the groups of {definition}."
            )
        for own in () if definition.min_share else foreseen:
            complete[table.controlled(grouping_of(own[0]))] += (joined(each, stratum) for each in own)
        for grouping, groups in groupings.items():
            if definition.min_share:
                # Nothing can be compared without the reference, so only a stratum can do without it.
                others = [group for group in groups if group != reference]
                others += [reference] if stratum and reference and grouping_of(reference) == grouping else []
                small = counts.small(grouping, others, definition.min_share)
                # The exclusion stays even if nothing is left to compare, since delta is divided among them.
                left_out[table.controlled(grouping)] += (joined(each, stratum) for each in small)
                groups = [group for group in groups if group not in small]
                if len(groups) <= definition.compares_groups or reference in small:
                    continue
            found = _compare(definition, grouping, groups, reference)
            comparisons += (within(each, stratum) for each in found) if stratum else found
    if table.controls and not definition.min_share:
        complete[table.controls] = strata
    exclusions = (ExcludedGroups(key, definition.min_share, tuple(own)) for key, own in left_out.items())
    return Binding(
        (_within_the_limit(definition, comparisons),), tuple(map(tuple, complete.values())), tuple(exclusions)
    )


def _groupings_of(
    definition: Definition, table: Strata, known: Strata, reference: Group | None
) -> tuple[Groupings, tuple[tuple[Group, ...], ...]]:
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
    groupings: Groupings = defaultdict(list)
    for group in named:
        if group not in selectors:
            groupings[grouping_of(group)].append(group)
    complete = []
    for grouping in definition.groupings(table.columns) if selectors or not named else ():
        seen, everywhere = (list(filter(is_wanted, each.groups(grouping))) for each in (known, table))
        # With one group seen there is no pair to write down; the table's others then fail the test.
        groupings[grouping] += seen if len(seen) > 1 else everywhere
        foreseen = (*seen, *(group for group in table.groups(grouping) if not is_wanted(group)))
        # With none foreseen, any group must fail.
        complete.append(foreseen or (tuple((column, UNKNOWN) for column in grouping),))
    if named and reference is not None:
        groupings[grouping_of(reference)].append(reference)
    distinct = {grouping: list(dict.fromkeys(groups)) for grouping, groups in groupings.items()}
    return distinct, tuple(complete)


def _compare(
    definition: Definition, grouping: Grouping, groups: list[Group], reference: Group | None
) -> list[Expression]:
    if not groups:
        raise InputError(
            f"{definition.name} has no groups to cover: no row has {listing(grouping)} recorded."
        )
    if definition.compares_groups and len(groups) < 2:
        raise InputError(
            f"{definition.name} needs two groups to compare, and has only {group_name(groups[0])}."
        )
    has_reference = reference is not None and grouping_of(reference) == grouping
    return definition.comparisons(groups, reference if has_reference else None)


def _within_the_limit(definition: Definition, comparisons: list[Expression]) -> Expression:
    if not comparisons:
        raise InputError(
            f"{definition} has too few groups left once the small ones are out. Lower min_share."
        )
    # A ratio's comparisons have one side each, and the others' two.
    most = MAX_HYPOTHESES if definition.name == "disparate_impact" else MAX_HYPOTHESES // 2
    if len(comparisons) > most:
        raise InputError(
            f"{definition} makes {len(comparisons):,} comparisons; the limit is {most:,}. "
            "Merge them into fewer groups, cut a quantity into bands (data.bands), or compare each with a reference."
        )
    return worst_of(comparisons)


def resolve_group(group: Group, table: Strata) -> Group:
    """The same group in the data's own spelling, each value with its column, in one fixed order."""
    conditions = sorted({_resolve_condition(column, value, table) for column, value in group})
    if len({column for column, _ in conditions}) < len(conditions):
        raise InputError(
            f"The group ({group_text(group)}) asks for two values of one column, so no row is in it. "
            "Put a value that holds a comma in double quotes."
        )
    return tuple(conditions)


def _resolve_condition(column: str | None, value: str, table: Strata) -> tuple[str, str]:
    columns = list(table.columns)
    if column is not None:
        columns = matching(column, columns)
        if len(columns) != 1:
            raise InputError(f"{column!r} is not one of the sensitive columns: {listing(table.columns)}.")
    values = {name: table.recorded(name) for name in columns}
    matches = [(name, match) for name in columns for match in matching(value, values[name])]
    matches = [each for each in matches if each[0] not in table.controls] or matches
    if len(matches) == 1:
        return matches[0]
    if matches:
        choices = " or ".join(group_text((match,)) for match in matches)
        raise InputError(f"The group {value!r} is ambiguous: write {choices}.")
    present = "; ".join(f"{name} has {listing(found)}" for name, found in values.items())
    raise InputError(f"The constraint names the group {value!r}, which is not in the data: {present}.")
