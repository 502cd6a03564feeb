"""Turns what the user asked for into trees over the data's groups."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from textwrap import shorten

from ..errors import InputError
from ..guarantee.cuts import Census
from ..guarantee.expression import leaves
from ..guarantee.means import Group
from ..guarantee.measures import reads_labels
from ..guarantee.rows import Strata
from ..guarantee.sources import LABELLED, UNLABELLED
from ..spelling import listing, spelling_key
from .builders import MEASURES_BY_BUILDER, Definition
from .families import Binding, bind_definition
from .names import resolve_expression
from .parsing import ParsedConstraint, parse_constraint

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


def reads_every_row(constraints: object) -> bool:
    """Whether some measure reads no label, and so is about the rows that have none too."""
    names = [name for each in requests_in(constraints) for part in _measures_of(each) for name in part]
    return not all(map(reads_labels, names))


def _measures_of(request: Request) -> list[list[str]]:
    if isinstance(request, Definition):
        return [list(MEASURES_BY_BUILDER[request.name])]
    return [[each.name for each in leaves(part)] for part in request.parts]


def tables_wanted(constraints: object) -> dict[str, list[str]]:
    """The measures of the constraints that need labelled rows, and of those that could use unlabelled ones."""
    wanted: dict[str, list[str]] = defaultdict(list)
    for request in requests_in(constraints):
        for measures in filter(None, _measures_of(request)):
            labelled = list(filter(reads_labels, measures))
            wanted[LABELLED if labelled else UNLABELLED] += labelled or measures
    return {table: list(dict.fromkeys(names)) for table, names in wanted.items()}


def refuse_without_labels(constraints: object) -> None:
    if measures := tables_wanted(constraints).get(LABELLED):
        needy = "; ".join(str(each) for each in requests_in(constraints) if LABELLED in tables_wanted(each))
        raise InputError(
            f"The constraints need labels for {', '.join(measures)}, but y is None (data.label is not set). "
            f"They are read by {'the default constraint, ' * (constraints is None)}{shorten(needy, 300)}. "
            "Only PR and NR, as in demographic_parity and disparate_impact, need none, and in a regression MEAN."
        )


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


def bind(constraints: object, table: Strata, known: Census) -> Binding:
    """`table` settles spelling alone. A builder without `groups` covers those in `known`, by its counts."""
    parts = []
    for request in requests_in(constraints):
        if isinstance(request, Definition):
            parts.append(bind_definition(request, table, known))
            continue
        try:
            parts.append(Binding(tuple(resolve_expression(part, table) for part in request.parts), (), ()))
        except InputError as error:
            if constraints is not None:
                raise
            raise InputError(
                f"The default constraint compares groups 1 and 0. {error} Choose a constraint, such as "
                "constraint=demographic_parity (in Python, constraints=demographic_parity(0.1))."
            ) from None
    trees, complete, cuts = (tuple(chain.from_iterable(each)) for each in zip(*parts, strict=True))
    return Binding(trees, tuple(dict.fromkeys(complete)), tuple(dict.fromkeys(cuts)))
