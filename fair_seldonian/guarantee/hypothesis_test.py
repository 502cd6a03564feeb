"""Tests one hypothesis at one share of delta: a hypothesis that is truly above 0 passes with at most that chance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .blocks import Blocks
from .expression import Estimand, Expression, Operation, estimands_in, is_constant
from .inequalities import Bound
from .intervals import Interval, enclose, possible_range
from .joint import ROUNDING_PER_ROW, JointTest
from .linear import PARTS_SHARE, LinearForm, Nest, Part, corners, linear_form, taken_apart
from .statistics import SufficientStatistics

UPPER, LOWER = +1, -1
_CLEAR_MARGIN = 0.04  # standard errors


@dataclass(frozen=True)
class HypothesisTest:
    """The test of `hypothesis <= level`. Only level 0 certifies; the others give the reported bound.

    Which test it gets follows from its form and the numbers of rows, never from their values.
    """

    hypothesis: Expression
    inequality: Bound
    share: float
    level: float = 0.0
    may_bet: bool = False
    error: float | None = None  # as foreseen
    parts: tuple[Part, ...] = ()  # at which its nests are taken apart
    loosened_to: float | None = None
    steps_back: bool = True  # from the end of models that fail together, which is quicker than halving them

    def loosened(self, share: float, stats: SufficientStatistics) -> "HypothesisTest":
        """The same test at a larger share, if that can only add to what passes, or else itself."""
        is_nested = not (self.nests or self.inequality.needs_order or stats.is_coarse)
        return replace(self, loosened_to=share) if is_nested else self

    @cached_property
    def form(self) -> LinearForm | None:
        form = linear_form(self.hypothesis, self.level)
        if form and self.parts:
            return taken_apart(form, self.nests, self.parts)
        return form

    @cached_property
    def nests(self) -> tuple[Nest, ...]:
        form = linear_form(self.hypothesis) if self.may_bet else None
        return form.nests if form else ()

    def cases(self, stats: SufficientStatistics) -> list["HypothesisTest"]:
        """The tests that must all pass, for models that share their numbers of rows."""
        if self.parts or not self.nests:
            return [self]
        share = self.share * (1 - PARTS_SHARE)
        return [replace(self, share=share, parts=each) for each in corners(self.nests, stats, self.share)]

    def is_joint(self, stats: SufficientStatistics) -> bool:
        """With millions of rows and a tiny share, the joint test's allowance for rounding would eat the share."""
        applies = self.inequality.is_binomial and self.form is not None and self.form.is_two_binomials
        return applies and ROUNDING_PER_ROW * stats.n_rows < self.share / 2

    @cached_property
    def blocks(self) -> Blocks | None:
        """If it could be bet on. One or two binomials have exact tests."""
        if not self.may_bet or self.form is None or self.level:
            return None
        form = self.form.merged
        if not form.terms or not form.has_disjoint_sets:
            return None
        if self.inequality.is_binomial and form.is_one_or_two_binomials:
            return None
        return Blocks(form)

    def is_hedged(self, stats: SufficientStatistics) -> bool:
        blocks = self.blocks
        if blocks is None or blocks.highest <= 0 or not blocks.count(stats):
            return False
        return blocks.beat_a_union_bound(stats, self.inequality, self.share)

    def leading_passes(self, stats: SufficientStatistics) -> int:
        """How many of the models pass, in order, before the first that does not."""
        count = _leading(self.is_defined(stats))
        if not count:
            return 0
        if self.blocks is None and not self.nests:
            return self._leading_passes(stats, count)
        sizes = np.array([stats.count(measure.mean)[1] for measure in estimands_in(self.hypothesis)])
        # Under PPV and NPV the sets differ by model, and so may the test.
        starts = [0, *(1 + np.flatnonzero(np.diff(sizes[:, :count]).any(axis=0))).tolist()]
        for start, stop in zip(starts, [*starts[1:], count], strict=True):
            passes = stop - start
            alike = stats if passes == len(stats.counts) else stats.only(slice(start, stop))
            for case in self.cases(alike):
                passes = passes and case._leading_passes(alike, passes)
            if start + passes < stop:
                return start + passes
        return count

    def _leading_passes(self, stats: SufficientStatistics, count: int) -> int:
        if self.is_joint(stats):
            return self._leading_joint_passes(stats, count)
        stats = stats if count == len(stats.counts) else stats.only(slice(count))
        if self.blocks is not None and self.is_hedged(stats):
            return self.blocks.leading_wins(stats, self.share, self.error)
        return _leading(self.upper(stats) <= 0)

    def is_defined(self, stats: SufficientStatistics) -> np.ndarray:
        """One row proves that a measure exists, and one positive value that a divisor is positive."""
        defined = np.ones(len(stats.counts), dtype=bool)
        for measure in estimands_in(self.hypothesis):
            defined &= stats.is_known(measure.mean)
        if self.form is not None and self.form.divisor is not None:
            defined &= stats.measured(self.form.divisor) > 0
        return defined

    def joint_test(self, stats: SufficientStatistics, models: slice = slice(None)) -> JointTest | None:
        """One test for these models, or None if their counts differ, as under PPV and NPV."""
        assert self.form is not None
        terms = []
        for rate, weight in self.form.terms:
            events, n = (each[models] for each in stats.count(rate))
            if len(n) > 1 and (n != n[0]).any():
                return None
            terms.append((weight, events, int(n[0])))
        return JointTest.of(terms, self.form.constant, self.share, self.loosened_to)

    def upper(self, stats: SufficientStatistics) -> np.ndarray:
        """The fallback: a union bound over the one-sided leaf bounds that the hypothesis needs."""
        share = self.loosened_to or self.share
        if self.form is not None:
            if self.blocks is not None and self.blocks.highest <= 0:  # merged, its values cannot be positive
                return np.minimum(self.form.union_bound(stats, self.inequality, share), self.blocks.highest)
            return self.form.union_bound(stats, self.inequality, share)
        sides = needed_sides(self.hypothesis)

        def interval(measure: Estimand) -> Interval:
            # A side that was not paid for is the trivial one, so a slip in needed_sides costs only power.
            low: Any = 0.0
            high: Any = 1.0
            if (measure, LOWER) in sides:
                low = stats.lower(measure.mean, self.inequality, share / len(sides))
            if (measure, UPPER) in sides:
                high = stats.upper(measure.mean, self.inequality, share / len(sides))
            return low, high

        intervals = {measure: interval(measure) for measure in estimands_in(self.hypothesis)}
        return enclose(self.hypothesis, intervals.__getitem__)[1] - np.full(len(stats.counts), self.level)

    def _leading_joint_passes(self, stats: SufficientStatistics, count: int) -> int:
        """No model is skipped: several pass at once only on a bound that covers each of them."""
        together = self.joint_test(stats, slice(count)) if count > 1 else None
        stops = list(range(1, count + 1))
        if together is not None:
            if together.is_clear_pass():
                return count
            # The normal approximation only chooses how many models to try together first.
            clear = int((np.minimum.accumulate(together.rough_margins()) > _CLEAR_MARGIN).sum())
            stops = stops[max(clear - 1, 0) :]
        start = 0
        step = 1 if self.steps_back else count  # a step past the middle halves
        while stops:
            test = self.joint_test(stats, slice(start, stops[0]))
            if test is not None and test.passes():
                start = stops.pop(0)
            elif stops[0] - start > 1:
                stops.insert(0, max(stops[0] - step, (start + stops[0]) // 2))
                step *= 2
            else:
                break
        return start


def _leading(holds: np.ndarray) -> int:
    return len(holds) if holds.all() else int(np.argmin(holds))


def needed_sides(expression: Expression, side: int = UPPER) -> set[tuple[Estimand, int]]:
    """The leaf bounds that this side of the expression depends on."""
    if not isinstance(expression, Operation):
        return {(expression, side)} if isinstance(expression, Estimand) else set()
    needed: set[tuple[Estimand, int]] = set()
    for operand, slope in zip(expression.operands, _slopes(expression), strict=True):
        if slope:
            needed |= needed_sides(operand, side * slope)
        else:
            needed |= {(measure, each) for measure in estimands_in(operand) for each in (UPPER, LOWER)}
    return needed


def _slopes(operation: Operation) -> list[int]:
    """For each operand: +1 if the result only rises with it, -1 if it only falls, else 0."""
    operator, operands = operation.operator, operation.operands
    if operator in ("+", "min", "max"):
        return [1] * len(operands)
    if operator in ("-", "neg"):
        return [1, -1][-len(operands) :]
    ranges = [possible_range(operand) for operand in operands]
    signs = [_sign_within(low, high) for low, high in ranges]
    if operator == "abs":
        return signs
    if operator == "*":
        return signs[::-1]
    if operator == "/":
        low, high = ranges[1]
        # A divisor that could be 0 needs both sides, to show that it is not.
        return [signs[1], 0 if low <= 0 <= high else -signs[0]]
    is_rising_power = signs[0] > 0 and is_constant(operands[1]) and ranges[1][0] > 0
    return [int(is_rising_power), 0]


def _sign_within(low: float, high: float) -> int:
    if low >= 0:
        return 1
    return -1 if high <= 0 else 0
