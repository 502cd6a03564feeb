"""The five published variants: delta is divided down the tree, and a union bound joins the leaves."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from .expression import Expression, Measure, Operation, is_constant
from .intervals import Interval, enclose


@dataclass(frozen=True)
class Variant:
    constants_are_free: bool = False
    repeats_share_an_interval: bool = False
    predicts_from_both_counts: bool = False  # read by selection alone


PUBLISHED_VARIANTS = {
    "base": Variant(),
    "mod": Variant(predicts_from_both_counts=True),
    "const": Variant(constants_are_free=True),
    "bound": Variant(repeats_share_an_interval=True),
    "opt": Variant(True, True, True),
}
TIGHT = "tight"


def leaf_shares(expression: Expression, delta: float, variant: Variant) -> list[tuple[Measure, float]]:
    """One entry for each two-sided interval that is computed. The shares sum to at most delta."""
    shares = _occurrences(expression, delta, variant)
    if not variant.repeats_share_an_interval:
        return shares
    pooled: dict[Measure, float] = defaultdict(float)
    for measure, share in shares:
        pooled[measure] += share
    return list(pooled.items())


def tree_upper_bound(
    expression: Expression, delta: float, variant: Variant, two_sided: Callable[[Measure, float], Interval]
) -> Any:
    """The upper end of g, given a leaf's two-sided interval at a share of delta."""
    shares = leaf_shares(expression, delta, variant)
    interval = cache(two_sided)
    if variant.repeats_share_an_interval:
        pooled = dict(shares)
        return enclose(expression, lambda measure: interval(measure, pooled[measure]))[1]
    in_order = iter(shares)
    return enclose(expression, lambda _: interval(*next(in_order)))[1]


def _occurrences(expression: Expression, delta: float, variant: Variant) -> list[tuple[Measure, float]]:
    if not isinstance(expression, Operation):
        return [(expression, delta)] if isinstance(expression, Measure) else []
    takers = [each for each in expression.operands if not (variant.constants_are_free and is_constant(each))]
    return [entry for taker in takers for entry in _occurrences(taker, delta / len(takers), variant)]
