"""Interval arithmetic, on one interval or on an array of them (one for each model).

Inside the tree "may be undefined" is NaN, which no operator can absorb. Carried as (-inf, inf) it
would vanish in `0 * x`, `-abs(x)` or `min(x, -1)`, and an undefined constraint would pass.
Inexact results are rounded outwards, so that neither underflow nor a huge constant hides a measure.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from .expression import Constant, Estimand, Expression, exact_value, is_constant

Interval = tuple[Any, Any]
NUDGES = np.array([1 - 1e-12, 1 + 1e-12])  # times a mean, they enclose what rounding can have made of it


def enclose(expression: Expression, leaf_interval: Callable[[Estimand], Interval]) -> Interval:
    """Bounds on the expression over its leaves' intervals; (-inf, inf) if it may be undefined.

    `leaf_interval` bounds a measure's `mean`, which its range then scales. It is called once for each
    occurrence of a measure, from left to right.
    """
    with np.errstate(all="ignore"):
        low, high = _enclose(expression, leaf_interval)
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


def evaluate(expression: Expression, leaf_value: Callable[[Estimand], Any]) -> Any:
    """The expression's value, or +inf where it is undefined, since that breaks a constraint."""
    return enclose(expression, lambda measure: (leaf_value(measure),) * 2)[1]


def possible_range(expression: Expression) -> tuple[float, float]:
    """Bounds that hold whatever the measures are."""
    low, high = enclose(expression, lambda _: (0.0, 1.0))
    return float(low), float(high)


def _enclose(expression: Expression, leaf_interval: Callable[[Estimand], Interval]) -> Interval:
    if isinstance(expression, Constant):
        low = high = np.float64(expression.value)
    elif is_constant(expression) and (value := exact_value(expression)) is not None:
        low, high = _around(value)
    elif isinstance(expression, Estimand):
        low, high = (np.asarray(end, dtype=float) for end in leaf_interval(expression))  # type: ignore[assignment]
        if not expression.measure.is_rate:
            stretched = _corners(np.multiply, _around(expression.high - expression.low), (low, high))
            low, high = _sum(_around(expression.low), stretched)
    else:
        operands = [_enclose(operand, leaf_interval) for operand in expression.operands]
        low, high = _RULES[expression.operator](*operands)
    return _unless(~(np.isfinite(low) & np.isfinite(high)), (low, high))


def _around(value: Fraction) -> Interval:
    nearest = np.float64(value)
    is_exact = Fraction(float(nearest)) == value
    return _outwards(nearest, is_exact, -np.inf), _outwards(nearest, is_exact, np.inf)


def _unless(undefined: Any, interval: Interval) -> Interval:
    if not undefined.any():
        return interval
    return np.where(undefined, np.nan, interval[0]), np.where(undefined, np.nan, interval[1])


def _outwards(value: Any, is_exact: Any, direction: float) -> Any:
    return np.where(is_exact | np.isinf(value), value, np.nextafter(value, direction))


def sum_upwards(a: Any, b: Any) -> Any:
    total = a + b
    return _outwards(total, (total - a == b) & (total - b == a), np.inf)


def _sum(left: Interval, right: Interval) -> Interval:
    return 0.0 - sum_upwards(-left[0], -right[0]), sum_upwards(left[1], right[1])


def _corners(function: Callable[[Any, Any], Any], left: Interval, right: Interval) -> Interval:
    corners = [(function(a, b), (a == 0) | (b == 0) | (b == 1)) for a in left for b in right]
    return (
        reduce(np.minimum, [_outwards(*corner, -np.inf) for corner in corners]),
        reduce(np.maximum, [_outwards(*corner, np.inf) for corner in corners]),
    )


def _holds_zero(interval: Interval) -> Any:
    return (interval[0] <= 0) & (interval[1] >= 0)


def _absolute(operand: Interval) -> Interval:
    low, high = operand
    return np.maximum(0.0, np.maximum(low, -high)), np.maximum(-low, high)


def _power(base: Interval, exponent: Interval) -> Interval:
    whole = (exponent[0] == exponent[1]) & (exponent[0] == np.floor(exponent[0]))
    defined = np.where(
        whole,
        (exponent[0] >= 0) | ~_holds_zero(base),
        (base[0] > 0) | ((base[0] == 0) & (exponent[0] > 0)),
    )
    low, high = _corners(np.power, base, exponent)
    # An even power across 0 is least there, not at a corner.
    low = np.where(whole & (exponent[0] > 0) & _holds_zero(base), np.minimum(low, 0.0), low)
    # NaN ** 0 and 1 ** NaN are 1 in floating point.
    return _unless(~defined | np.isnan(base[0]) | np.isnan(exponent[0]), (low, high))


def _endwise(function: Callable[[Any, Any], Any]) -> Callable[..., Interval]:
    return lambda *operands: (
        reduce(function, [low for low, _ in operands]),
        reduce(function, [high for _, high in operands]),
    )


_RULES: dict[str, Callable[..., Interval]] = {
    "+": _sum,
    "-": lambda left, right: _sum(left, (-right[1], -right[0])),
    "*": lambda left, right: _corners(np.multiply, left, right),
    "/": lambda left, right: _unless(_holds_zero(right), _corners(np.divide, left, right)),
    "^": _power,
    "abs": _absolute,
    "neg": lambda operand: (-operand[1], -operand[0]),
    "min": _endwise(np.minimum),
    "max": _endwise(np.maximum),
}
