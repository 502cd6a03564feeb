"""How each variant spends delta on the safety rows."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..errors import InputError
from .blocks import Blocks
from .expression import Estimand, Expression, Operation, estimands_in, is_constant
from .hypotheses import hypotheses_of
from .hypothesis_test import HypothesisTest
from .inequalities import Bound
from .intervals import Interval, enclose, sum_upwards
from .linear import LinearForm, linear_form
from .reported_bound import least_passing_level, on_side_of
from .safety import Claim, FixedSequence, Procedure, Verdict
from .statistics import SufficientStatistics, question


@dataclass(frozen=True)
class FixedSequenceRule:
    """`tight`'s: each sequence tests its hypotheses on the models in turn, and stops at its first failure.

    The first model in a sequence's order that truly breaks one of its hypotheses is fixed in advance, and no bad model
    is accepted unless that one is, which has chance at most the share. Every hypothesis is in a sequence and the shares
    sum to at most delta, so that bounds the chance that any model which all the sequences accepted is bad.
    """

    def for_one_model(self, claim: Claim) -> Procedure:
        return Procedure((FixedSequence(tuple(range(len(claim.hypotheses))), (0,), claim.delta),), (0,), 0)

    def check(self, claim: Claim, procedure: Procedure) -> None:
        shares = [sequence.share for sequence in procedure.sequences]
        if not (all(share > 0 for share in shares) and math.fsum(shares) <= claim.delta * (1 + 1e-12)):
            raise ValueError("the sequences' shares must be positive and sum to at most delta")
        if {index for sequence in procedure.sequences for index in sequence.hypotheses} != set(
            range(len(claim.hypotheses))
        ):
            raise ValueError("every hypothesis must be in a sequence")

    def run(self, claim: Claim, procedure: Procedure, stats: SufficientStatistics) -> Verdict:
        sequences = procedure.sequences
        accepted = tuple(_walk(claim, sequence, stats) for sequence in sequences)
        reached = [set(sequence.order[:count]) for sequence, count in zip(sequences, accepted, strict=True)]
        certified = [model for model in procedure.preference if all(model in each for each in reached)]
        if not certified:
            return Verdict(False, procedure.fallback, accepted)
        return Verdict(True, certified[0], accepted, tuple(sorted(certified)))

    def bound(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, verdict: Verdict
    ) -> float:
        tests, reported = hypothesis_tests(claim, *procedure.sequences), stats.only([verdict.model])
        return on_side_of(verdict.passed, least_passing_level(tests, reported), tests, reported)


def hypothesis_tests(claim: Claim, *sequences: FixedSequence) -> list[HypothesisTest]:
    return [
        HypothesisTest(
            claim.hypotheses[index],
            claim.inequality,
            sequence.share,
            may_bet=claim.bets_on_blocks,
            error=error,
            steps_back=claim.edition.steps_back,
        )
        for sequence in sequences
        for index, error in zip(
            sequence.hypotheses, sequence.errors or (None,) * len(sequence.hypotheses), strict=True
        )
    ]


def _walk(claim: Claim, sequence: FixedSequence, stats: SufficientStatistics) -> int:
    """The number of models accepted before the first that fails any of the sequence's hypotheses."""
    left = stats.only(list(sequence.order))
    count = len(sequence.order)
    for test in hypothesis_tests(claim, sequence):
        if not count:
            break
        if count < len(left.counts):
            left = left.only(slice(count))
        count = test.leading_passes(left)
    return count


class OneModelRule(ABC):
    """It passes one model, if its bound on g is at most 0."""

    @abstractmethod
    def upper(self, claim: Claim, stats: SufficientStatistics) -> float:
        """From the statistics of that model."""

    def for_one_model(self, claim: Claim) -> Procedure:
        return Procedure((), (0,), 0)

    def check(self, claim: Claim, procedure: Procedure) -> None:
        if len(procedure.preference) != 1:
            raise ValueError("a published variant tests exactly one model")

    def run(self, claim: Claim, procedure: Procedure, stats: SufficientStatistics) -> Verdict:
        (model,) = procedure.preference
        if self.upper(claim, stats.only([model])) <= 0:
            return Verdict(True, model, (), (model,))
        return Verdict(False, model, ())

    def bound(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, verdict: Verdict
    ) -> float:
        return self.upper(claim, stats.only([verdict.model]))


@dataclass(frozen=True)
class TreeRule(OneModelRule):
    """The published variants': delta is divided down the tree, and a union bound joins the leaves."""

    constants_are_free: bool = False
    repeats_share_an_interval: bool = False

    def upper(self, claim: Claim, stats: SufficientStatistics) -> float:
        def two_sided(estimand: Estimand, share: float) -> Interval:
            arguments = (estimand.mean, claim.inequality, share / 2)
            return stats.lower(*arguments)[0], stats.upper(*arguments)[0]

        return float(self.upper_bound(claim.expression, claim.delta, two_sided))

    def leaf_shares(self, expression: Expression, delta: float) -> list[tuple[Estimand, float]]:
        """One entry for each two-sided interval that is computed. The shares sum to at most delta."""
        shares = self._occurrences(expression, delta)
        if not self.repeats_share_an_interval:
            return shares
        pooled: dict[Estimand, float] = defaultdict(float)
        for measure, share in shares:
            pooled[measure] += share
        return list(pooled.items())

    def upper_bound(
        self, expression: Expression, delta: float, two_sided: Callable[[Estimand, float], Interval]
    ) -> Any:
        """The upper end of g, given a leaf's two-sided interval at a share of delta."""
        shares = self.leaf_shares(expression, delta)
        interval = cache(two_sided)
        if self.repeats_share_an_interval:
            pooled = dict(shares)
            return enclose(expression, lambda measure: interval(measure, pooled[measure]))[1]
        in_order = iter(shares)
        return enclose(expression, lambda _: interval(*next(in_order)))[1]

    def _occurrences(self, expression: Expression, delta: float) -> list[tuple[Estimand, float]]:
        if not isinstance(expression, Operation):
            return [(expression, delta)] if isinstance(expression, Estimand) else []
        takers = [each for each in expression.operands if not (self.constants_are_free and is_constant(each))]
        return [entry for taker in takers for entry in self._occurrences(taker, delta / len(takers))]


@dataclass(frozen=True)
class AffineRule(OneModelRule):
    """`affine`'s: g is the largest of K linear forms, and each gets one bound at delta / K."""

    def upper(self, claim: Claim, stats: SufficientStatistics) -> float:
        return max(self.bounds(claim, stats))

    def bounds(self, claim: Claim, stats: SufficientStatistics) -> list[float]:
        """Of each hypothesis, from the statistics of one model."""
        forms = affine_forms(claim)
        bounds = [math.inf] * len(forms)
        for at, (hypothesis, form) in enumerate(zip(claim.hypotheses, forms, strict=True)):
            if all(stats.is_known(measure.mean)[0] for measure in estimands_in(hypothesis)):
                bounds[at] = _upper(form, stats, claim.inequality, claim.delta / len(forms))
        return bounds


def affine_forms(claim: Claim) -> list[LinearForm]:
    forms = []
    for hypothesis in hypotheses_of(claim.expression):
        form = linear_form(hypothesis)
        if form is None:
            raise _refusal(
                "it is not linear. Only +, -, abs, max and constant factors below a billion are taken"
            )
        if form.divisor is not None:
            raise _refusal("it has a division by a measure. Multiply that out, as disparate_impact does")
        if not form.merged.has_disjoint_sets:
            raise _refusal("the measures that it compares are over rows that overlap")
        if claim.inequality.is_supplied and len(form.merged.terms) > 1:
            raise _refusal(
                "its blocks of rows are not distributed alike, which your own inequality may assume"
            )
        forms.append(form.merged)
    return forms


def hoeffding_width(form: LinearForm, stats: SufficientStatistics, delta: float) -> np.ndarray:
    """Each row is an independent term of the estimate, whose range is its set's weight over its set's size."""
    squares = sum(weight**2 / np.maximum(stats.count(mean)[1], 1e-9) for mean, weight in form.terms)
    return np.sqrt(math.log(1 / delta) / 2 * squares)


def _upper(form: LinearForm, stats: SufficientStatistics, inequality: Bound, delta: float) -> float:
    if len(form.terms) <= 1:
        return float(form.union_bound(stats, inequality, delta)[0])
    blocks = Blocks(form)
    if not inequality.joins_rows:
        return float(blocks.upper(stats, inequality, delta)[0])
    width = hoeffding_width(form, stats, delta)
    upper = sum_upwards(blocks.estimate(stats), width)

    def from_the_rows(_: int) -> float:
        means = (weight * stats.ordered.values(stats.strata, mean)[0].mean() for mean, weight in form.terms)
        return float(sum_upwards(form.constant + sum(means), width)[0])

    if stats.is_coarse:
        one_row = blocks.error(stats) / math.sqrt(blocks.count(stats))
        upper = stats.stated(question(form.terms, form.constant, delta), from_the_rows, upper, one_row)
    return min(float(upper[0]), blocks.highest)


def _refusal(why: str) -> InputError:
    return InputError(f"affine cannot test this constraint: {why}. tight and opt can.")


def is_settled_by_counts(claim: Claim) -> bool:
    """Whether no test of it, or of its reverse, reads the rows themselves. If in doubt, it is not."""
    are_discrete = all(each.mean.is_discrete for each in claim.estimands)
    if not are_discrete or claim.inequality.needs_order or isinstance(claim.rule, AffineRule):
        return False
    forms = map(linear_form, claim.hypotheses)
    return all(form is None or form.is_one_or_two_binomials for form in forms)
