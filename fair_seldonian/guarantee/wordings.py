"""Other wordings of a linear comparison, so that they need no more rows than it does."""

import math
from dataclasses import dataclass
from fractions import Fraction

from .constants import exact_value
from .expression import Constant, Expression, Measure, Operation, apply, is_constant


@dataclass(frozen=True)
class Rooted(Operation):
    """`x - root`: one side of factor * (x^2 - root^2). Only a reported bound needs to know."""

    factor: float
    root: float

    def in_units_of_g(self, level: float) -> float:
        return self.factor * (max(level + self.root, 0) ** 2 - self.root**2)


def under_a_square(piece: Expression) -> tuple[Expression, float, float] | None:
    """x, a root and a factor such that abs(x) <= root implies piece <= 0, and only just."""
    found = _in_one_square(piece)
    base, factor, constant = found or (None, Fraction(0), Fraction(0))
    if base is None or factor <= 0 or not (constant == 0 or 1e-200 < -constant / factor < 1e200):
        return None
    root = math.nextafter(math.sqrt(-constant / factor), math.inf)
    while Fraction(repr(root)) ** 2 > -constant / factor:
        root = math.nextafter(root, 0)
    return base, root, float(factor)


def _in_one_square(expression: Expression) -> tuple[Expression | None, Fraction, Fraction] | None:
    """x, a and b, if it is a * x^2 + b."""
    if is_constant(expression):
        value = exact_value(expression)
        return None if value is None else (None, Fraction(0), value)
    if not isinstance(expression, Operation):
        return None
    operator, operands = expression.operator, expression.operands
    if (operator == "^" and exact_value(operands[1]) == 2) or (
        operator == "*" and operands[0] == operands[1]
    ):
        return operands[0], Fraction(1), Fraction(0)
    if operator == "neg":
        return _in_one_square(apply("-", Constant(0.0), *operands))
    if operator not in ("+", "-", "*", "/") or not any(map(is_constant, operands)):
        return None
    left, right = map(_in_one_square, operands)
    if left is None or right is None:
        return None
    (x, a, b), (y, c, d) = left, right
    if operator == "/":
        return (x, a / d, b / d) if y is None and d else None
    sign = -1 if operator == "-" else 1
    return (x or y, a * d + b * c, b * d) if operator == "*" else (x or y, a + sign * c, b + sign * d)


def ratios_in(ratio: Operation, sign: int) -> list[Expression] | None:
    """Plain ratios whose maximum (sign +1) or minimum (sign -1) is this one, as of min(a, b) / max(a, b).

    That holds where every divisor is positive. Elsewhere one of them is undefined, and so fails.
    """
    above, below = _measures_under(ratio.operands[0], sign), _measures_under(ratio.operands[1], -sign)
    if not above or not below or len(above) * len(below) == 1:
        return None
    # Of a / b and b / a, one is at least 1 and one at most, so a / a adds nothing.
    are_alike = set(above) == set(below) and len(set(above)) > 1
    return [apply("/", a, b) for a in above for b in below if not (are_alike and a == b)]


def _measures_under(expression: Expression, sign: int) -> tuple[Expression, ...]:
    """Itself, or the operands of its max (sign +1) or min, if all are measures that cannot be negative."""
    is_open = isinstance(expression, Operation) and expression.operator == ("max" if sign > 0 else "min")
    parts = expression.operands if isinstance(expression, Operation) and is_open else (expression,)
    return parts if all(isinstance(part, Measure) and part.low >= 0 for part in parts) else ()
