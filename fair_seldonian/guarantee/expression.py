"""The tree of a constraint function g. A constraint means g <= 0."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from .means import Group, Mean, hashed_once
from .measures import BUILT_IN, BaseMeasure, Catalogue, Ranges, Scale, scaled_mean


@dataclass(frozen=True)
class Constant:
    value: float


@hashed_once
@dataclass(frozen=True)
class Estimand:
    """A measure of one group in the population, such as TPR(Female)."""

    name: str
    group: Group = ()
    scale: Scale = ()
    catalogue: Catalogue = BUILT_IN  # the same for all of a claim

    @property
    def measure(self) -> BaseMeasure:
        return self.catalogue[self.name]

    @property
    def mean(self) -> Mean:
        """The estimand is low + (high - low) * this."""
        return scaled_mean(self.name, self.group, self.scale, self.catalogue).mean

    @property
    def low(self) -> Fraction:
        return scaled_mean(self.name, self.group, self.scale, self.catalogue).low

    @property
    def high(self) -> Fraction:
        return scaled_mean(self.name, self.group, self.scale, self.catalogue).high


@hashed_once
@dataclass(frozen=True)
class Operation:
    """`+ - * / ^` on two operands, `abs` and `neg` on one, `min` and `max` on two or more."""

    operator: str
    operands: tuple["Expression", ...]


Expression = Constant | Estimand | Operation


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


def leaves(expression: Expression) -> tuple[Estimand, ...]:
    """The estimands from left to right, repeats included."""
    if isinstance(expression, Estimand):
        return (expression,)
    if isinstance(expression, Constant):
        return ()
    known = vars(expression)  # a tree of many groups is asked thousands of times
    if "_leaves" not in known:
        known["_leaves"] = tuple(leaf for operand in expression.operands for leaf in leaves(operand))
    return known["_leaves"]


def with_estimands(expression: Expression, change: Callable[[Estimand], Estimand]) -> Expression:
    changed = cache(change)  # each group is in many pairs

    def rebuilt(tree: Expression) -> Expression:
        if isinstance(tree, Operation):
            return Operation(tree.operator, tuple(map(rebuilt, tree.operands)))
        return changed(tree) if isinstance(tree, Estimand) else tree

    return rebuilt(expression)


def estimands_in(expression: Expression) -> list[Estimand]:
    return list(dict.fromkeys(leaves(expression)))


def shared_ranges(estimands: Iterable[Estimand]) -> Ranges:
    """Measures of predictions that are tested together all have the same."""
    (scale,) = {each.scale for each in estimands}
    return Ranges(*scale)


def within(expression: Expression, conditions: Group) -> Expression:
    """With every measure confined to the rows that also meet these."""
    return with_estimands(expression, lambda each: replace(each, group=joined(each.group, conditions)))


def joined(group: Group, conditions: Group) -> Group:
    return tuple(sorted((*group, *conditions)))


def is_constant(expression: Expression) -> bool:
    return not leaves(expression)


def shape_of(expression: Expression) -> tuple[Expression, list[Group]]:
    """The tree with each group replaced by its place in the list. Many groups make many trees of one shape."""
    groups = list(dict.fromkeys(leaf.group for leaf in leaves(expression)))

    def numbered(tree: Expression) -> Any:
        if isinstance(tree, Operation):
            return (tree.operator, *map(numbered, tree.operands))
        if isinstance(tree, Estimand):
            return (None, tree.name, groups.index(tree.group), tree.scale, tree.catalogue)
        return tree.value

    return _shape(numbered(expression)), groups


@lru_cache(maxsize=1024)
def _shape(numbered: Any) -> Expression:
    if not isinstance(numbered, tuple):
        return Constant(numbered)
    if numbered[0] is None:
        _, name, place, *others = numbered
        return Estimand(name, ((None, str(place)),), *others)
    return Operation(numbered[0], tuple(map(_shape, numbered[1:])))


def place_in_shape(group: Group) -> int:
    return int(group[0][1])


# Constant subtrees are worked out in fractions, so that 0.1 + 0.2 - 0.3 is the 0 that its author wrote.
_MOST_BITS = 900  # within the range of a float
_RULES: dict[str, Callable[..., Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "abs": abs,
    "neg": operator.neg,
    "min": min,
    "max": max,
}


@lru_cache(maxsize=256)
def _as_written(value: float) -> Fraction:
    return Fraction(repr(value))


def exact_value(expression: Expression) -> Fraction | None:
    """None if it holds a measure, or is undefined, irrational or enormous."""
    if isinstance(expression, Estimand):
        return None
    if isinstance(expression, Constant):
        return _as_written(expression.value)
    operands = []
    for operand in map(exact_value, expression.operands):
        if operand is None:
            return None
        operands.append(operand)
    if expression.operator == "^" and (operands[1].denominator != 1 or abs(operands[1]) > _MOST_BITS):
        return None
    try:
        value = _RULES[expression.operator](*operands)
    except ZeroDivisionError:
        return None
    return value if max(value.numerator.bit_length(), value.denominator.bit_length()) <= _MOST_BITS else None
