"""Recognises a piece as a weighted sum of binomial rates. The algebra is in exact fractions."""

import math
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from .cells import Cells
from .constants import exact_value
from .expression import Constant, Expression, Measure, is_constant
from .measures import Group, Rate

# Weights by (measure, divisor); None stands for 1 in either place.
_Sum = dict[tuple[Measure | None, Measure | None], Fraction]
_ONE = (None, None)
_LARGEST_WEIGHT = 10**9  # beyond it floating point could not test the sum faithfully


@dataclass(frozen=True)
class LinearForm:
    """sum(weight * rate) + constant. It has the piece's sign provided that `divisor` is positive."""

    terms: tuple[tuple[Rate, float], ...]
    constant: float
    divisor: Rate | None

    @property
    def is_two_binomials(self) -> bool:
        return len(self.terms) == 2 and self.terms[0][0].is_disjoint_from(self.terms[1][0])


def linear_form(piece: Expression, level: float = 0.0) -> LinearForm | None:
    """The form of `piece - level`, or None if that is not linear."""
    form = _form_at(piece, 0.0)
    if form is None or level == 0:
        return form
    return _form_at(piece, level) if form.divisor else LinearForm(form.terms, form.constant - level, None)


@lru_cache(maxsize=4096)
def _form_at(piece: Expression, level: float) -> LinearForm | None:
    parts = _as_sum(piece)
    if parts is None:
        return None
    divisors = {divisor for _, divisor in parts if divisor is not None}
    if len(divisors) > 1 or (divisors and any(top is not None and under is None for top, under in parts)):
        return None
    divisor = next(iter(divisors), None)
    weights: dict[Measure | None, Fraction] = defaultdict(Fraction)
    for (top, under), weight in _added(parts, {_ONE: Fraction(level)}, -1).items():
        weights[divisor if under is None and top is None else top] += weight
    if any(
        weight and not 1 / _LARGEST_WEIGHT**2 < abs(weight) < _LARGEST_WEIGHT for weight in weights.values()
    ):
        return None
    constant = weights.pop(None, Fraction(0))
    by_rows: dict[tuple[Group, Cells], list[tuple[Rate, Fraction]]] = defaultdict(list)
    for measure, weight in weights.items():
        if measure is not None and weight:
            by_rows[measure.group, measure.rate.rows].append((measure.rate, weight))
    terms = []
    for same_rows in by_rows.values():
        merged, offset = _merge(same_rows)
        terms += [(rate, _rounded_up(weight)) for rate, weight in merged]
        constant += offset
    return LinearForm(tuple(terms), _rounded_up(constant), divisor.rate if divisor else None)


def _rounded_up(value: Fraction) -> float:
    """Rates are never negative, so this can only raise the piece."""
    nearest = float(value)
    return nearest if nearest >= value else math.nextafter(nearest, math.inf)


def _merge(terms: list[tuple[Rate, Fraction]]) -> tuple[list[tuple[Rate, Fraction]], Fraction]:
    """Terms over the same rows are one binomial only if their sum takes two values at most."""
    if len(terms) == 1:
        return terms, Fraction(0)
    group, rows = terms[0][0].group, terms[0][0].rows
    value = {cell: sum((w for rate, w in terms if cell in rate.event), Fraction(0)) for cell in rows}
    low, *higher = sorted(set(value.values()))
    if len(higher) > 1:
        return terms, Fraction(0)
    event = frozenset(cell for cell in rows if value[cell] != low)
    return [(Rate(group, rows, event), high - low) for high in higher], low


@lru_cache(maxsize=8192)
def _as_sum(expression: Expression) -> _Sum | None:
    """Entries whose weight cancels are kept, so that no divisor is forgotten."""
    if isinstance(expression, Measure):
        return {(expression, None): Fraction(1)}
    if isinstance(expression, Constant) or is_constant(expression):
        value = exact_value(expression)
        return None if value is None else {_ONE: value}
    operator = expression.operator
    operands = [parts for parts in map(_as_sum, expression.operands) if parts is not None]
    if len(operands) < len(expression.operands):
        return None
    if operator == "neg":
        return _added({}, operands[0], -1)
    if operator in ("+", "-"):
        return _added(operands[0], operands[1], 1 if operator == "+" else -1)
    if operator == "*":
        for factor, other in (operands, operands[::-1]):
            if list(factor) == [_ONE]:
                return _added({}, other, factor[_ONE])
    if operator == "/" and len(operands[1]) == 1:
        (((divisor, nested), scale),) = operands[1].items()
        if scale and divisor is None and nested is None:
            return _added({}, operands[0], 1 / scale)
        if scale and nested is None and all(under is None for _, under in operands[0]):
            return {(top, divisor): weight / scale for (top, _), weight in operands[0].items()}
    return None


def _added(left: _Sum, right: _Sum, factor: Fraction | int) -> _Sum:
    return {key: left.get(key, 0) + factor * right.get(key, Fraction(0)) for key in left | right}
