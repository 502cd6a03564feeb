"""Rewrites g as the largest of several pieces, so that g <= 0 exactly when every piece is.

Every part of g survives in some piece, so where g is undefined a piece is too.
"""

from ..errors import InputError
from .constants import exact_value
from .expression import Constant, Expression, Measure, Operation, apply, is_constant
from .wordings import Rooted, ratios_in, under_a_square

MAX_PIECES = 2000


def pieces_of(expression: Expression, *, reworded: bool = False) -> list[Expression]:
    """`reworded` ones may be stricter than g, and have its sign but not its value."""
    pieces = _open(expression, +1, reworded)
    return list(dict.fromkeys(_joined(list(map(_unsquared, pieces))) if reworded else pieces))


def _unsquared(piece: Expression) -> list[Expression]:
    if (square := under_a_square(piece)) is None:
        return [piece]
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
    if isinstance(factor, Measure):
        return int(factor.low >= 0)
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
