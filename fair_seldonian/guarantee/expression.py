"""The tree of a constraint function g. A constraint means g <= 0."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

from .means import Group, Mean
from .measures import Scale, meaning


@dataclass(frozen=True)
class Constant:
    value: float


@dataclass(frozen=True)
class Measure:
    name: str
    group: Group = ()
    scale: Scale = ()

    def __setstate__(self, state: dict[str, object]) -> None:
        name = state.get("name") or state["kind"]  # as first pickled
        vars(self).update(name=name, group=state["group"], scale=state.get("scale", ()))

    @property
    def mean(self) -> Mean:
        """The measure is low + (high - low) * this."""
        return meaning(self.name, self.group, self.scale).mean

    @property
    def low(self) -> Fraction:
        return meaning(self.name, self.group, self.scale).low

    @property
    def high(self) -> Fraction:
        return meaning(self.name, self.group, self.scale).high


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


def conjuncts(tree: Expression) -> list[Expression]:
    if isinstance(tree, Operation) and tree.operator == "max":
        return [part for operand in tree.operands for part in conjuncts(operand)]
    return [tree]


def leaves(expression: Expression) -> Iterator[Measure]:
    """The measures from left to right, repeats included."""
    if isinstance(expression, Measure):
        yield expression
    elif isinstance(expression, Operation):
        for operand in expression.operands:
            yield from leaves(operand)


def with_measures(expression: Expression, change: Callable[[Measure], Measure]) -> Expression:
    if isinstance(expression, Operation):
        return Operation(
            expression.operator, tuple(with_measures(each, change) for each in expression.operands)
        )
    return change(expression) if isinstance(expression, Measure) else expression


def measures_in(expression: Expression) -> list[Measure]:
    return list(dict.fromkeys(leaves(expression)))


def is_constant(expression: Expression) -> bool:
    return next(leaves(expression), None) is None
