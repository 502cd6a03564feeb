"""Matches the groups that a constraint names to the groups in the data."""

from ..errors import InputError
from ..guarantee.expression import Expression, Measure, with_measures
from ..guarantee.means import Group
from ..guarantee.rows import Strata
from ..spelling import listing, matching
from .text import group_text


def resolve_expression(expression: Expression, table: Strata) -> Expression:
    return with_measures(
        expression, lambda measure: Measure(measure.name, resolve_group(measure.group, table))
    )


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
    columns = list(table.columns) if column is None else matching(column, table.columns)
    if column is not None and len(columns) != 1:
        raise InputError(f"{column!r} is not one of the sensitive columns: {listing(table.columns)}.")
    values = {name: table.recorded(name) for name in columns}
    matches = [(name, match) for name in columns for match in matching(value, values[name])]
    if len(matches) == 1:
        return matches[0]
    if matches:
        choices = " or ".join(group_text((match,)) for match in matches)
        raise InputError(f"The group {value!r} is ambiguous: write {choices}.")
    present = "; ".join(f"{name} has {listing(found)}" for name, found in values.items())
    raise InputError(f"The constraint names the group {value!r}, which is not in the data: {present}.")
