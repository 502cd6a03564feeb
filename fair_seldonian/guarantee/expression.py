"""The tree of a constraint function g. A constraint means g <= 0."""

from collections.abc import Iterator
from dataclasses import dataclass

from .measures import ROWS_AND_EVENT, Group, Rate


@dataclass(frozen=True)
class Constant:
    value: float


@dataclass(frozen=True)
class Measure:
    name: str
    group: Group = ()

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(name=state.get("name") or state["kind"], group=state["group"])  # as first pickled

    @property
    def rate(self) -> Rate:
        return Rate(self.group, *ROWS_AND_EVENT[self.name])


@dataclass(frozen=True)
class Operation:
    """`+ - * / ^` on two operands, `abs` and `neg` on one, `min` and `max` on two or more."""

    operator: str
    operands: tuple["Expression", ...]


Expression = Constant | Measure | Operation


def apply(operator: str, *operands: Expression) -> Operation:
    return Operation(operator, operands)


def worst_of(expressions: list[Expression]) -> Expression:
    """The one constraint that holds when all of these do."""
    if not expressions:
        raise ValueError("an empty constraint would certify anything")
    return expressions[0] if len(expressions) == 1 else apply("max", *expressions)


def leaves(expression: Expression) -> Iterator[Measure]:
    """The measures from left to right, repeats included."""
    if isinstance(expression, Measure):
        yield expression
    elif isinstance(expression, Operation):
        for operand in expression.operands:
            yield from leaves(operand)


def measures_in(expression: Expression) -> list[Measure]:
    return list(dict.fromkeys(leaves(expression)))


def is_constant(expression: Expression) -> bool:
    return next(leaves(expression), None) is None
