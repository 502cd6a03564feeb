"""The rule of the published variants: delta is divided down the tree, and a union bound joins the leaves."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from .expression import Expression, Measure, Operation, is_constant
from .intervals import Interval, enclose
from .safety import Claim, Procedure, Verdict
from .tally import Tally


class OneModelRule:
    def for_one_model(self, claim: Claim) -> Procedure:
        return Procedure((), (0,), 0)

    def check(self, claim: Claim, procedure: Procedure) -> None:
        if len(procedure.preference) != 1:
            raise ValueError("a published variant tests exactly one model")


@dataclass(frozen=True)
class TreeRule(OneModelRule):
    constants_are_free: bool = False
    repeats_share_an_interval: bool = False

    def run(self, claim: Claim, procedure: Procedure, tally: Tally) -> Verdict:
        (model,) = procedure.preference
        tested = tally.only([model])

        def two_sided(measure: Measure, share: float) -> Interval:
            arguments = (measure.mean, claim.inequality, share / 2)
            return tested.lower(*arguments)[0], tested.upper(*arguments)[0]

        upper = float(self.upper_bound(claim.expression, claim.delta, two_sided))
        return Verdict(upper <= 0, model, upper, (), (model,) if upper <= 0 else ())

    def leaf_shares(self, expression: Expression, delta: float) -> list[tuple[Measure, float]]:
        """One entry for each two-sided interval that is computed. The shares sum to at most delta."""
        shares = self._occurrences(expression, delta)
        if not self.repeats_share_an_interval:
            return shares
        pooled: dict[Measure, float] = defaultdict(float)
        for measure, share in shares:
            pooled[measure] += share
        return list(pooled.items())

    def upper_bound(
        self, expression: Expression, delta: float, two_sided: Callable[[Measure, float], Interval]
    ) -> Any:
        """The upper end of g, given a leaf's two-sided interval at a share of delta."""
        shares = self.leaf_shares(expression, delta)
        interval = cache(two_sided)
        if self.repeats_share_an_interval:
            pooled = dict(shares)
            return enclose(expression, lambda measure: interval(measure, pooled[measure]))[1]
        in_order = iter(shares)
        return enclose(expression, lambda _: interval(*next(in_order)))[1]

    def _occurrences(self, expression: Expression, delta: float) -> list[tuple[Measure, float]]:
        if not isinstance(expression, Operation):
            return [(expression, delta)] if isinstance(expression, Measure) else []
        takers = [each for each in expression.operands if not (self.constants_are_free and is_constant(each))]
        return [entry for taker in takers for entry in self._occurrences(taker, delta / len(takers))]
