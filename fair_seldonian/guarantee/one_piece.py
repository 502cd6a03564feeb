"""Tests one piece at one share of delta: a piece that is truly above 0 passes with at most that chance."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .blocks import Blocks
from .expression import Expression, Measure, Operation, is_constant, measures_in
from .inequalities import Bound
from .intervals import Interval, enclose, possible_range
from .joint import ROUNDING_PER_ROW, JointTest
from .linear import LinearForm, linear_form
from .nesting import PARTS_SHARE, Nest, Part, corners, nests_in, taken_apart
from .tally import Tally

UPPER, LOWER = +1, -1
_CLEAR_MARGIN = 0.04  # standard errors


@dataclass(frozen=True)
class PieceTest:
    """The test of `piece <= level`. Only level 0 certifies; the others give the reported bound.

    Which test it gets follows from its form and the numbers of rows, never from their values.
    """

    piece: Expression
    inequality: Bound
    share: float
    level: float = 0.0
    may_bet: bool = False
    error: float | None = None  # as foreseen
    parts: tuple[Part, ...] = ()  # at which its nests are taken apart
    loosened_to: float | None = None

    def loosened(self, share: float, tally: Tally) -> "PieceTest":
        """The same test at a larger share, if that can only add to what passes, or else itself."""
        is_nested = not (self.nests or self.inequality.needs_order or tally.is_coarse)
        return replace(self, loosened_to=share) if is_nested else self

    @cached_property
    def form(self) -> LinearForm | None:
        form = linear_form(self.piece, self.level)
        return taken_apart(form, self.nests, self.parts) if form and self.parts else form

    @cached_property
    def nests(self) -> tuple[Nest, ...]:
        form = linear_form(self.piece) if self.may_bet else None
        return nests_in(form) if form else ()

    def cases(self, tally: Tally) -> list["PieceTest"]:
        """The tests that must all pass, for models that share their numbers of rows."""
        found = corners(self.nests, tally, self.share) if self.nests and not self.parts else []
        return [replace(self, share=self.share * (1 - PARTS_SHARE), parts=each) for each in found] or [self]

    def is_joint(self, tally: Tally) -> bool:
        """With millions of rows and a tiny share, the joint test's allowance for rounding would eat the share."""
        applies = self.inequality.is_binomial and self.form is not None and self.form.is_two_binomials
        return applies and ROUNDING_PER_ROW * tally.n_rows < self.share / 2

    @cached_property
    def blocks(self) -> Blocks | None:
        """If it could be bet on. One or two binomials have exact tests."""
        form = self.form.merged if self.may_bet and self.form and not self.level else None
        if form is None or not form.terms or not form.has_disjoint_sets:
            return None
        is_exact = (
            self.inequality.is_binomial
            and len(form.terms) <= 2
            and all(mean.is_binomial for mean, _ in form.terms)
        )
        return None if is_exact else Blocks(form)

    def is_hedged(self, tally: Tally) -> bool:
        blocks = self.blocks
        if blocks is None or blocks.highest <= 0 or not blocks.count(tally):
            return False
        return blocks.beat_a_union_bound(tally, self.inequality, self.share)

    def leading_passes(self, tally: Tally) -> int:
        """How many of the tally's models pass, in order, before the first that does not."""
        count = _leading(self.is_defined(tally))
        if not count or (self.blocks is None and not self.nests):
            return count and self._leading_passes(tally, count)
        sizes = np.array([tally.count(measure.mean)[1] for measure in measures_in(self.piece)])
        # Under PPV and NPV the sets differ by model, and so may the test.
        starts = [0, *(1 + np.flatnonzero(np.diff(sizes[:, :count]).any(axis=0))).tolist()]
        for start, stop in zip(starts, [*starts[1:], count], strict=True):
            alike, passes = tally.only(slice(start, stop)), stop - start
            for case in self.cases(alike):
                passes = passes and case._leading_passes(alike, passes)
            if start + passes < stop:
                return start + passes
        return count

    def _leading_passes(self, tally: Tally, count: int) -> int:
        if self.is_joint(tally):
            return self._leading_joint_passes(tally, count)
        tally = tally if count == len(tally.counts) else tally.only(slice(count))
        if self.blocks is not None and self.is_hedged(tally):
            return self.blocks.leading_wins(tally, self.share, self.error)
        return _leading(self.upper(tally) <= 0)

    def is_defined(self, tally: Tally) -> np.ndarray:
        """One row proves that a measure exists, and one positive value that a divisor is positive."""
        defined = np.ones(len(tally.counts), dtype=bool)
        for measure in measures_in(self.piece):
            defined &= tally.is_known(measure.mean)
        if self.form is not None and self.form.divisor is not None:
            defined &= tally.measured(self.form.divisor) > 0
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
        return replace(JointTest.of(terms, self.form.constant, self.share), loosened_to=self.loosened_to)

    def upper(self, tally: Tally) -> np.ndarray:
        """The fallback: a union bound over the one-sided leaf bounds that the piece needs."""
        share = self.loosened_to or self.share
        if self.form is not None:
            if self.blocks is not None and self.blocks.highest <= 0:  # merged, its values cannot be positive
                return np.minimum(self.form.union_bound(tally, self.inequality, share), self.blocks.highest)
            return self.form.union_bound(tally, self.inequality, share)
        sides = needed_sides(self.piece)

        def interval(measure: Measure) -> Interval:
            # A side that was not paid for is the trivial one, so a slip in needed_sides costs only power.
            each = share / len(sides)
            return (
                tally.lower(measure.mean, self.inequality, each) if (measure, LOWER) in sides else 0.0,
                tally.upper(measure.mean, self.inequality, each) if (measure, UPPER) in sides else 1.0,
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


def _leading(holds: np.ndarray) -> int:
    return len(holds) if holds.all() else int(np.argmin(holds))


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
