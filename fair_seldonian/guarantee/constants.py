"""Constant subtrees in exact fractions, so that 0.1 + 0.2 - 0.3 is the 0 that its author wrote."""

import operator
from collections.abc import Callable
from fractions import Fraction

from .expression import Constant, Expression, Measure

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


def exact_value(expression: Expression) -> Fraction | None:
    """None if it holds a measure, or is undefined, irrational or enormous."""
    if isinstance(expression, Measure):
        return None
    if isinstance(expression, Constant):
        return Fraction(repr(expression.value))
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
