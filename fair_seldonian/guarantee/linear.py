"""Recognises a hypothesis as a weighted sum of means of values in [0, 1]. The algebra is in exact fractions.

N / D + c, where D is one measure that cannot be negative, is tested as N + c * D. It passes only if D is positive on
the safety rows, which proves D > 0.

A mean over rows that hold a group is p * mean(group) + (1 - p) * mean(rest). The hypothesis is linear in p, so if it is
above 0 it stays so as p moves one fixed way. p gets a Clopper-Pearson bound on each side from a tenth of the share, and
every combination of ends is tested with the rest. Only the bound on that one side need hold, and it depends on counts
alone.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from .expression import (
    Constant,
    Estimand,
    Expression,
    estimands_in,
    exact_value,
    is_constant,
    place_in_shape,
    shape_of,
)
from .inequalities import Bound, clopper_pearson_upper
from .intervals import sum_upwards
from .means import Group, Mean, hashed_once
from .statistics import SufficientStatistics

# Weights by (measure, divisor); None stands for 1 in either place.
_Sum = dict[tuple[Estimand | None, Estimand | None], Fraction]
_ONE = (None, None)
_LARGEST_WEIGHT = 10**9  # beyond it floating point could not test the sum faithfully
Term = tuple[Mean, Fraction]


@hashed_once
@dataclass(frozen=True)
class LinearForm:
    """sum(weight * mean) + constant. It has the hypothesis's sign provided that `divisor` is positive."""

    exact_terms: tuple[Term, ...]
    exact_constant: Fraction
    divisor: Estimand | None

    @classmethod
    def of(
        cls, terms: Iterable[Term], constant: Fraction, divisor: Estimand | None, *, always: bool = False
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
        """Means are never negative, so rounding up can only raise the hypothesis."""
        return tuple((mean, rounded_up(weight)) for mean, weight in self.exact_terms)

    @cached_property
    def constant(self) -> float:
        return rounded_up(self.exact_constant)

    @cached_property
    def merged(self) -> "LinearForm":
        """With one term for each row set."""
        if len({mean.row_set for mean, _ in self.exact_terms}) == len(self.exact_terms):
            return self
        return LinearForm.of(self.exact_terms, self.exact_constant, self.divisor, always=True)

    @cached_property
    def has_disjoint_sets(self) -> bool:
        return all(a.is_disjoint_from(b) for (a, _), (b, _) in combinations(self.terms, 2))

    @property
    def is_one_or_two_binomials(self) -> bool:
        return self.is_two_binomials or (len(self.terms) == 1 and self.terms[0][0].is_binomial)

    @cached_property
    def is_two_binomials(self) -> bool:
        return (
            len(self.terms) == 2
            and self.has_disjoint_sets
            and all(mean.is_binomial for mean, _ in self.terms)
        )

    def over(self, groups: list[Group]) -> "LinearForm":
        """From the form of a shape, that of the tree with these groups."""

        def moved(mean: Mean) -> Mean:
            return mean.over(groups[place_in_shape(mean.group)])

        divisor = self.divisor and replace(self.divisor, group=groups[place_in_shape(self.divisor.group)])
        form = LinearForm(
            tuple((moved(mean), each) for mean, each in self.exact_terms), self.exact_constant, divisor
        )
        vars(form).update(
            terms=tuple((moved(mean), each) for mean, each in self.terms), constant=self.constant
        )
        return form

    @cached_property
    def nests(self) -> "tuple[Nest, ...]":
        """Empty unless taking these apart leaves only disjoint sets."""
        if self.merged.has_disjoint_sets:
            return ()
        pairs = list(permutations([mean for mean, _ in self.merged.terms], 2))
        nests = tuple((a, b) for a, b in pairs if a.rows == b.rows and set(a.group) > set(b.group))
        if len(nests) > _MOST_NESTS or len({mean for nest in nests for mean in nest}) < 2 * len(nests):
            return ()
        others = ((a, b) for a, b in pairs if (a, b) not in nests and (b, a) not in nests)
        return nests if all(a.is_disjoint_from(b) for a, b in others) else ()

    def less(self, level: float) -> "LinearForm":
        """For the search of a reported bound, which makes many. What is known of the terms still holds."""
        shifted = replace(self, exact_constant=Fraction(constant := self.constant - level))
        vars(shifted).update(terms=self.terms, has_disjoint_sets=self.has_disjoint_sets, constant=constant)
        return shifted

    def union_bound(self, stats: SufficientStatistics, inequality: Bound, share: float) -> np.ndarray:
        """By model, from a one-sided bound for each term."""
        total = np.full(len(stats.counts), self.constant)
        for mean, weight in self.terms:
            bound = stats.upper if weight > 0 else stats.lower
            total = sum_upwards(total, weight * bound(mean, inequality, share / len(self.terms)))
        return total


def linear_form(hypothesis: Expression, level: float = 0.0) -> LinearForm | None:
    """The form of `hypothesis - level`, or None if that is not linear."""
    form = _form_at(hypothesis, 0.0)
    if form is None or level == 0:
        return form
    return _form_at(hypothesis, level) if form.divisor else form.less(level)


@lru_cache(maxsize=4096)
def _form_at(hypothesis: Expression, level: float) -> LinearForm | None:
    shape, groups = shape_of(hypothesis)
    form = _form_of_shape(shape, level)
    return form and form.over(groups)


@lru_cache(maxsize=1024)
def _form_of_shape(hypothesis: Expression, level: float) -> LinearForm | None:
    parts = _as_sum(hypothesis)
    if parts is None:
        return None
    divisors = {divisor for _, divisor in parts if divisor is not None}
    if len(divisors) > 1 or (divisors and any(top is not None and under is None for top, under in parts)):
        return None
    divisor = next(iter(divisors), None)
    if divisor is not None and divisor.low < 0:  # multiplying by it could turn the comparison round
        return None
    weights: dict[Estimand | None, Fraction] = defaultdict(Fraction)
    for (top, under), weight in _added(parts, {_ONE: Fraction(level)}, -1).items():
        weights[divisor if under is None and top is None else top] += weight
    largest = _LARGEST_WEIGHT * max(
        [Fraction(1), *(max(-each.low, each.high) for each in estimands_in(hypothesis))]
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


def _as_sum(expression: Expression) -> _Sum | None:
    """Entries whose weight cancels are kept, so that no divisor is forgotten."""
    if isinstance(expression, Estimand):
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


# A group against rows that hold it, as in PR(g) - PR, as a comparison of disjoint sets.
#
# The larger set's mean is p * the group's + (1 - p) * the rest's, where p is the group's share of it. The hypothesis is
# linear in each p, so if it is above 0, it is also at one fixed corner of the p's ranges, unless a one-sided
# Clopper-Pearson bound is wrong. The corners depend on the counts alone, and all of them must pass.

PARTS_SHARE = 0.1  # of a hypothesis's share
_MOST_NESTS = 3
_GRID = 10**6  # the ends are rounded outwards, so that every machine finds the same

Nest = tuple[Mean, Mean]  # over the group, and over the rows that hold it


class Part(NamedTuple):
    """One nest's p."""

    share: Fraction
    has_rest: bool = True  # if the other rows are too few to know their mean, it is taken at its worst


def taken_apart(form: LinearForm, nests: tuple[Nest, ...], parts: tuple[Part, ...]) -> LinearForm:
    inner = {whole.row_set: (group.group, part) for (group, whole), part in zip(nests, parts, strict=True)}
    terms, constant = [], form.exact_constant
    for mean, weight in form.exact_terms:
        if mean.row_set not in inner:
            terms.append((mean, weight))
            continue
        group, (share, has_rest) = inner[mean.row_set]
        terms.append((mean.over(group), weight * share))
        if has_rest:
            terms.append((mean.over(mean.group, group), weight * (1 - share)))
        else:
            constant += max(weight * (1 - share), Fraction(0))
    return LinearForm.of(terms, constant, form.divisor)


def corners(nests: tuple[Nest, ...], stats: SufficientStatistics, share: float) -> list[tuple[Part, ...]]:
    """For the first model."""
    ends = []
    for group, whole in nests:
        inside, n = (int(stats.count(mean)[1][0]) for mean in (group, whole))
        uppers = clopper_pearson_upper(np.array([n - inside, inside]), n, share * PARTS_SHARE / len(nests))
        outside, high = (Fraction(math.ceil(each * _GRID), _GRID) for each in uppers)
        has_rest = bool(stats.is_known(whole.over(whole.group, group.group))[0])
        ends.append((Part(1 - outside, has_rest), Part(high, has_rest)))
    return list(product(*ends))
