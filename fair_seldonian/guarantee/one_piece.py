"""Tests one piece at one share of delta: a piece that is truly above 0 passes with at most that chance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .expression import Expression, Measure, Operation, is_constant, measures_in
from .inequalities import Bound
from .intervals import Interval, enclose, possible_range, sum_upwards
from .joint import ROUNDING_PER_ROW, JointTest
from .linear import LinearForm, linear_form
from .tally import Tally

UPPER, LOWER = +1, -1
_CLEAR_MARGIN = 0.04  # standard errors


@dataclass(frozen=True)
class PieceTest:
    """The test of `piece <= level`. Only level 0 certifies; the others give the reported bound."""

    piece: Expression
    inequality: Bound
    share: float
    level: float = 0.0

    @cached_property
    def form(self) -> LinearForm | None:
        return linear_form(self.piece, self.level)

    def is_joint(self, tally: Tally) -> bool:
        """With millions of rows and a tiny share, the joint test's allowance for rounding would eat the share."""
        applies = self.inequality.is_binomial and self.form is not None and self.form.is_two_binomials
        return applies and ROUNDING_PER_ROW * tally.n_rows < self.share / 2

    def leading_passes(self, tally: Tally) -> int:
        """How many of the tally's models pass, in order, before the first that does not."""
        usable, is_joint = self.is_defined(tally), self.is_joint(tally)
        if not is_joint:
            usable &= self.upper(tally) <= 0
        count = len(usable) if usable.all() else int(np.argmin(usable))
        return self._leading_joint_passes(tally, count) if is_joint and count else count

    def is_defined(self, tally: Tally) -> np.ndarray:
        """One row proves that a measure exists, and one event that a divisor is positive."""
        defined = np.ones(len(tally.counts), dtype=bool)
        for measure in measures_in(self.piece):
            defined &= tally.count(measure.rate)[1] > 0
        if self.form is not None and self.form.divisor is not None:
            defined &= tally.count(self.form.divisor)[0] > 0
        return defined

    def joint_test(self, tally: Tally, models: slice = slice(None)) -> JointTest | None:
        """One test for these models, or None if their counts differ, as under PPV and NPV."""
        assert self.form is not None
        terms = []
        for rate, weight in self.form.terms:
            events, n = (each[models] for each in tally.count(rate))
            if (n != n[0]).any():
                return None
            terms.append((weight, events, int(n[0])))
        return JointTest.of(terms, self.form.constant, self.share)

    def upper(self, tally: Tally) -> np.ndarray:
        """The fallback: a union bound over the one-sided leaf bounds that the piece needs."""
        if self.form is not None:
            total = np.full(len(tally.counts), self.form.constant)
            for rate, weight in self.form.terms:
                bound = tally.upper if weight > 0 else tally.lower
                total = sum_upwards(
                    total, weight * bound(rate, self.inequality, self.share / len(self.form.terms))
                )
            return total
        sides = needed_sides(self.piece)

        def interval(measure: Measure) -> Interval:
            # A side that was not paid for is the trivial one, so a slip in needed_sides costs only power.
            each = self.share / len(sides)
            return (
                tally.lower(measure.rate, self.inequality, each) if (measure, LOWER) in sides else 0.0,
                tally.upper(measure.rate, self.inequality, each) if (measure, UPPER) in sides else 1.0,
            )

        intervals = {measure: interval(measure) for measure in measures_in(self.piece)}
        return enclose(self.piece, intervals.__getitem__)[1] - np.full(len(tally.counts), self.level)

    def _leading_joint_passes(self, tally: Tally, count: int) -> int:
        """No model is skipped: a stretch passes at once only on a bound that covers each model in it."""
        together = self.joint_test(tally, slice(count)) if count > 1 else None
        stops = list(range(1, count + 1))
        if together is not None:
            # The normal approximation only chooses how many models to try together first.
            clear = int((np.minimum.accumulate(together.rough_margins()) > _CLEAR_MARGIN).sum())
            stops = stops[max(clear - 1, 0) :]
        start = 0
        while stops:
            test = self.joint_test(tally, slice(start, stops[0]))
            if test is not None and test.passes():
                start = stops.pop(0)
            elif stops[0] - start > 1:
                stops.insert(0, (start + stops[0]) // 2)
            else:
                break
        return start


def needed_sides(expression: Expression, side: int = UPPER) -> set[tuple[Measure, int]]:
    """The leaf bounds that this side of the expression depends on."""
    if not isinstance(expression, Operation):
        return {(expression, side)} if isinstance(expression, Measure) else set()
    needed: set[tuple[Measure, int]] = set()
    for operand, slope in zip(expression.operands, _slopes(expression), strict=True):
        if slope:
            needed |= needed_sides(operand, side * slope)
        else:
            needed |= {(measure, each) for measure in measures_in(operand) for each in (UPPER, LOWER)}
    return needed


def _slopes(operation: Operation) -> list[int]:
    """For each operand: +1 if the result only rises with it, -1 if it only falls, else 0."""
    operator, operands = operation.operator, operation.operands
    if operator in ("+", "min", "max"):
        return [1] * len(operands)
    if operator in ("-", "neg"):
        return [1, -1][-len(operands) :]
    ranges = [possible_range(operand) for operand in operands]
    signs = [1 if low >= 0 else -1 if high <= 0 else 0 for low, high in ranges]
    if operator == "abs":
        return signs
    if operator == "*":
        return signs[::-1]
    if operator == "/":
        low, high = ranges[1]
        # A divisor that could be 0 needs both sides, to show that it is not.
        return [signs[1], 0 if low <= 0 <= high else -signs[0]]
    return [1 if signs[0] > 0 and is_constant(operands[1]) and ranges[1][0] > 0 else 0, 0]
