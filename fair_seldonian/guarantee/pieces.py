"""Rewrites g as the largest of several pieces, so that g <= 0 exactly when every piece is.

Every part of g survives in some piece, so where g is undefined a piece is too.
"""

from ..errors import InputError
from .constants import exact_value
from .expression import Expression, Measure, Operation, apply, is_constant

MAX_PIECES = 2000


def pieces_of(expression: Expression) -> list[Expression]:
    return list(dict.fromkeys(_open(expression, +1)))


def _open(expression: Expression, sign: int) -> list[Expression]:
    """Expressions whose maximum (sign +1) or minimum (sign -1) is this one."""
    if not isinstance(expression, Operation) or is_constant(expression):
        return [expression]
    operator, operands = expression.operator, expression.operands
    if operator == ("max" if sign > 0 else "min"):
        return _joined([_open(operand, sign) for operand in operands])
    if operator == "abs" and sign > 0:
        return _joined([_open(operands[0], +1), _open(apply("neg", operands[0]), +1)])
    if operator == "neg":
        return [_negated(part) for part in _open(operands[0], -sign)]
    if operator in ("+", "-"):
        signs = (sign, sign if operator == "+" else -sign)
    elif operator in ("*", "/") and _fixed_sign(operands[1]):
        signs = (sign * _fixed_sign(operands[1]), 0)
    elif operator == "*" and _fixed_sign(operands[0]):
        signs = (0, sign * _fixed_sign(operands[0]))
    else:
        return [expression]
    left, right = (_open(each, way) if way else [each] for each, way in zip(operands, signs, strict=True))
    _check_count(len(left) * len(right))
    return [apply(operator, first, second) for first in left for second in right]


def _fixed_sign(factor: Expression) -> int:
    """+1 for a measure (never negative), a constant's sign, and 0 where it is not known."""
    if isinstance(factor, Measure):
        return 1
    value = exact_value(factor) or 0
    return (value > 0) - (value < 0)


def _negated(expression: Expression) -> Expression:
    if isinstance(expression, Operation) and expression.operator == "-":
        return apply("-", *reversed(expression.operands))
    return apply("neg", expression)


def _joined(parts: list[list[Expression]]) -> list[Expression]:
    _check_count(sum(map(len, parts)))
    return [piece for part in parts for piece in part]


def _check_count(count: int) -> None:
    if count > MAX_PIECES:
        raise InputError(
            f"The constraints open into more than {MAX_PIECES:,} one-sided comparisons, which is the limit. "
            "Name fewer groups, compare with a reference group, or sum fewer abs() terms."
        )
