"""Recognises a piece as a weighted sum of means of values in [0, 1]. The algebra is in exact fractions."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import combinations

import numpy as np

from .constants import exact_value
from .expression import Constant, Expression, Measure, is_constant, measures_in
from .inequalities import Bound
from .intervals import sum_upwards
from .means import Mean
from .tally import Tally

# Weights by (measure, divisor); None stands for 1 in either place.
_Sum = dict[tuple[Measure | None, Measure | None], Fraction]
_ONE = (None, None)
_LARGEST_WEIGHT = 10**9  # beyond it floating point could not test the sum faithfully
Term = tuple[Mean, Fraction]


@dataclass(frozen=True)
class LinearForm:
    """sum(weight * mean) + constant. It has the piece's sign provided that `divisor` is positive."""

    exact_terms: tuple[Term, ...]
    exact_constant: Fraction
    divisor: Measure | None

    @classmethod
    def of(
        cls, terms: Iterable[Term], constant: Fraction, divisor: Measure | None, *, always: bool = False
    ) -> "LinearForm":
        """Terms over the same rows become one if that is a binomial, or `always`."""
        by_rows: dict[object, list[Term]] = defaultdict(list)
        for mean, weight in terms:
            by_rows[mean.row_set] += [(mean, weight)] if weight else []
        kept: list[Term] = []
        for same_rows in by_rows.values():
            if len(same_rows) > 1:
                scaled = ([weight * each for each in mean.factors] for mean, weight in same_rows)
                mean, width, low = same_rows[0][0].combined(
                    tuple(sum(each, Fraction(0)) for each in zip(*scaled, strict=True))
                )
                if always or mean.is_binomial or len(dict(same_rows)) == 1:
                    same_rows, constant = [(mean, width)] if width else [], constant + low
            kept += same_rows
        return cls(tuple(kept), constant, divisor)

    @cached_property
    def terms(self) -> tuple[tuple[Mean, float], ...]:
        """Means are never negative, so rounding up can only raise the piece."""
        return tuple((mean, rounded_up(weight)) for mean, weight in self.exact_terms)

    @cached_property
    def constant(self) -> float:
        return rounded_up(self.exact_constant)

    @cached_property
    def merged(self) -> "LinearForm":
        """With one term for each row set."""
        return LinearForm.of(self.exact_terms, self.exact_constant, self.divisor, always=True)

    @cached_property
    def has_disjoint_sets(self) -> bool:
        return all(a.is_disjoint_from(b) for (a, _), (b, _) in combinations(self.terms, 2))

    @property
    def is_two_binomials(self) -> bool:
        return (
            len(self.terms) == 2
            and self.has_disjoint_sets
            and all(mean.is_binomial for mean, _ in self.terms)
        )

    def less(self, level: float) -> "LinearForm":
        """For the search of a reported bound, which makes many. What is known of the terms still holds."""
        shifted = replace(self, exact_constant=Fraction(constant := self.constant - level))
        vars(shifted).update(terms=self.terms, has_disjoint_sets=self.has_disjoint_sets, constant=constant)
        return shifted

    def union_bound(self, tally: Tally, inequality: Bound, share: float) -> np.ndarray:
        """By model, from a one-sided bound for each term."""
        total = np.full(len(tally.counts), self.constant)
        for mean, weight in self.terms:
            bound = tally.upper if weight > 0 else tally.lower
            total = sum_upwards(total, weight * bound(mean, inequality, share / len(self.terms)))
        return total


def linear_form(piece: Expression, level: float = 0.0) -> LinearForm | None:
    """The form of `piece - level`, or None if that is not linear."""
    form = _form_at(piece, 0.0)
    if form is None or level == 0:
        return form
    return _form_at(piece, level) if form.divisor else form.less(level)


@lru_cache(maxsize=4096)
def _form_at(piece: Expression, level: float) -> LinearForm | None:
    parts = _as_sum(piece)
    if parts is None:
        return None
    divisors = {divisor for _, divisor in parts if divisor is not None}
    if len(divisors) > 1 or (divisors and any(top is not None and under is None for top, under in parts)):
        return None
    divisor = next(iter(divisors), None)
    if divisor is not None and divisor.low < 0:  # multiplying by it could turn the comparison round
        return None
    weights: dict[Measure | None, Fraction] = defaultdict(Fraction)
    for (top, under), weight in _added(parts, {_ONE: Fraction(level)}, -1).items():
        weights[divisor if under is None and top is None else top] += weight
    largest = _LARGEST_WEIGHT * max(
        [Fraction(1), *(max(-each.low, each.high) for each in measures_in(piece))]
    )
    if any(
        weight and not Fraction(1, _LARGEST_WEIGHT**2) < abs(weight) < largest for weight in weights.values()
    ):
        return None
    constant = weights.pop(None, Fraction(0))
    measured = [(measure, weight) for measure, weight in weights.items() if measure is not None and weight]
    return LinearForm.of(
        ((measure.mean, weight * (measure.high - measure.low)) for measure, weight in measured),
        constant + sum(weight * measure.low for measure, weight in measured),
        divisor,
    )


def rounded_up(value: Fraction) -> float:
    nearest = float(value)
    return nearest if nearest >= value else math.nextafter(nearest, math.inf)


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
