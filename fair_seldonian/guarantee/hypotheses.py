"""Rewrites g as the largest of several hypotheses, so that g <= 0 exactly when every hypothesis is.

Every part of g survives in some hypothesis, so where g is undefined a hypothesis is too.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from ..errors import InputError
from .expression import Constant, Estimand, Expression, Operation, apply, exact_value, is_constant
from .means import hashed_once

MAX_HYPOTHESES = 2000


def hypotheses_of(expression: Expression, *, reworded: bool = False) -> list[Expression]:
    """`reworded` ones may be stricter than g, and have its sign but not its value."""
    hypotheses = _open(expression, +1, reworded)
    return list(dict.fromkeys(_joined(list(map(_unsquared, hypotheses))) if reworded else hypotheses))


def _unsquared(hypothesis: Expression) -> list[Expression]:
    if (square := under_a_square(hypothesis)) is None:
        return [hypothesis]
    base, root, factor = square
    return [Rooted("-", (side, Constant(root)), factor, root) for side in _open(apply("abs", base), +1, True)]


def _open(expression: Expression, sign: int, reworded: bool) -> list[Expression]:
    """Expressions whose maximum (sign +1) or minimum (sign -1) is this one."""
    if not isinstance(expression, Operation) or is_constant(expression):
        return [expression]
    operator, operands = expression.operator, expression.operands
    if operator == ("max" if sign > 0 else "min"):
        return _joined([_open(operand, sign, reworded) for operand in operands])
    if operator == "abs" and sign > 0:
        return _joined([_open(side, +1, reworded) for side in (operands[0], apply("neg", operands[0]))])
    if operator == "neg":
        return [_negated(part) for part in _open(operands[0], -sign, reworded)]
    if operator == "/" and reworded and (ratios := ratios_in(expression, sign)):
        return _joined([ratios])
    if operator in ("+", "-"):
        signs = (sign, sign if operator == "+" else -sign)
    elif operator in ("*", "/") and _fixed_sign(operands[1]):
        signs = (sign * _fixed_sign(operands[1]), 0)
    elif operator == "*" and _fixed_sign(operands[0]):
        signs = (0, sign * _fixed_sign(operands[0]))
    else:
        return [expression]
    left, right = (
        _open(each, way, reworded) if way else [each] for each, way in zip(operands, signs, strict=True)
    )
    _check_count(len(left) * len(right))
    return [apply(operator, first, second) for first in left for second in right]


def _fixed_sign(factor: Expression) -> int:
    """+1 for a measure that is never negative, a constant's sign, and 0 where it is not known."""
    if isinstance(factor, Estimand):
        return int(factor.low >= 0)
    value = exact_value(factor) or 0
    return (value > 0) - (value < 0)


def _negated(expression: Expression) -> Expression:
    if isinstance(expression, Operation) and expression.operator == "-":
        return apply("-", *reversed(expression.operands))
    return apply("neg", expression)


def _joined(parts: list[list[Expression]]) -> list[Expression]:
    _check_count(sum(map(len, parts)))
    return [hypothesis for part in parts for hypothesis in part]


def _check_count(count: int) -> None:
    if count > MAX_HYPOTHESES:
        raise InputError(
            f"The constraints open into more than {MAX_HYPOTHESES:,} one-sided comparisons, which is the limit. "
            "Name fewer groups, compare with a reference group, or sum fewer abs() terms."
        )


@hashed_once
@dataclass(frozen=True)
class Rooted(Operation):
    """`x - root`: one side of factor * (x^2 - root^2). Only a reported bound needs to know."""

    factor: float
    root: float

    def in_units_of_g(self, level: float) -> float:
        return self.factor * (max(level + self.root, 0) ** 2 - self.root**2)


def under_a_square(hypothesis: Expression) -> tuple[Expression, float, float] | None:
    """x, a root and a factor such that abs(x) <= root implies hypothesis <= 0, and only just."""
    found = _in_one_square(hypothesis)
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
    if operator == "*":
        return x or y, a * d + b * c, b * d
    sign = -1 if operator == "-" else 1
    return x or y, a + sign * c, b + sign * d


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
    parts: tuple[Expression, ...] = (expression,)
    if isinstance(expression, Operation) and expression.operator == ("max" if sign > 0 else "min"):
        parts = expression.operands
    if all(isinstance(part, Estimand) and part.low >= 0 for part in parts):
        return parts
    return ()
