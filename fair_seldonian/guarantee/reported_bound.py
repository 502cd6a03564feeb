"""A `tight` model's numeric bound: about the least t for which g <= t would pass. It decides nothing.

For a ratio the levels that pass are not an interval, so the result depends on the search. Stored
certificates state where this one lands, and `verify` recomputes that: keep its steps as they are.

A bet's transcript holds level 0 alone, so its level is the usual one for the estimate and its standard error.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import optimize, special

from .expression import leaves
from .hypotheses import Rooted
from .hypothesis_test import HypothesisTest
from .statistics import SufficientStatistics

_TOLERANCE = 2e-5
_FARTHEST = 1e6
_WIDEST_ERROR = 0.1


def least_passing_level(tests: list[HypothesisTest], stats: SufficientStatistics) -> float:
    """From the statistics of one model. Each hypothesis is tested at the share that its sequence has."""
    cases = [case for test in tests for case in test.cases(stats)]
    if not all(case.is_defined(stats)[0] for case in cases if not _is_plain(case)):
        return math.inf
    searched = _least_level(list(filter(_is_plain, cases)), stats)
    return max([searched, *(_own_level(case, stats) for case in cases if not _is_plain(case))])


def _is_plain(test: HypothesisTest) -> bool:
    return _can_be_searched(test) and not isinstance(test.hypothesis, Rooted)


def _can_be_searched(test: HypothesisTest) -> bool:
    """Whether it can be run again at any level, in steps that suit rates."""
    is_transcribed = test.blocks is not None or not test.inequality.keeps_events
    return not (is_transcribed or any(not each.measure.is_rate for each in leaves(test.hypothesis)))


def _own_level(test: HypothesisTest, stats: SufficientStatistics) -> float:
    if _can_be_searched(test):
        level = _least_level([test], stats)
    else:
        level = _level_from_sums(test, stats)
    if isinstance(test.hypothesis, Rooted):
        return test.hypothesis.in_units_of_g(level)
    return level


def _level_from_sums(test: HypothesisTest, stats: SufficientStatistics) -> float:
    if test.blocks is not None and test.is_hedged(stats):
        level = float(test.blocks.usual_bound(stats, test.share)[0])
    else:
        level = float(test.upper(stats)[0])
    if test.form and test.form.divisor:
        level /= float(stats.measured(test.form.divisor)[0])
    return level


def _least_level(tests: list[HypothesisTest], stats: SufficientStatistics) -> float:
    estimates = [_estimate(test, stats) for test in tests]
    bound = -math.inf
    for estimate, test in sorted(zip(estimates, tests, strict=True), key=lambda pair: -pair[0]):
        if not test.is_defined(stats)[0] or not math.isfinite(estimate):
            return math.inf
        if bound == -math.inf or not _passes(test, stats, bound):
            bound = max(bound, _hypothesis_level(test, stats, estimate))
        if bound == math.inf:
            break
    return bound


def on_side_of(passed: bool, level: float, tests: list[HypothesisTest], stats: SufficientStatistics) -> float:
    """The search is rough, and a ratio can pass just below 0 and yet fail at 0. The verdict has the last word."""
    if passed:
        return min(level, 0.0)
    if level > 0:
        return level
    failed = [case for test in tests for case in test.cases(stats) if not _passes(case, stats, 0.0)]
    return max([level, *(_just_above(case, stats, level) for case in failed)])


def _just_above(failed: HypothesisTest, stats: SufficientStatistics, level: float) -> float:
    if _is_plain(failed):
        return _passing_above(failed, stats, 0.0)
    return -level / 100 or _TOLERANCE


def _estimate(test: HypothesisTest, stats: SufficientStatistics) -> float:
    if test.form is None or test.form.divisor is not None:
        return float(stats.value(test.hypothesis)[0])
    return float(
        test.form.constant + sum(weight * stats.estimate(rate)[0] for rate, weight in test.form.terms)
    )


def _passes(test: HypothesisTest, stats: SufficientStatistics, level: float) -> bool:
    return replace(test, level=level).leading_passes(stats) == 1


def _hypothesis_level(test: HypothesisTest, stats: SufficientStatistics, estimate: float) -> float:
    if test.form is None or (test.form.divisor is None and not test.is_joint(stats)):
        return float(test.upper(stats)[0])

    @cache
    def shortfall(level: float) -> float:
        shifted = replace(test, level=level)
        joint = shifted.joint_test(stats) if shifted.is_joint(stats) else None
        if joint is None:
            return float(np.minimum(shifted.upper(stats)[0], _FARTHEST))
        # On the normal scale this is nearly a straight line, so few steps find its root.
        chance = np.clip(joint.rough_chance(), 1e-300, 1 - 1e-9)
        return float(special.ndtri(chance) - special.ndtri(joint.allowed_chance))

    level = _root_near(shortfall, estimate, _standard_error(test, stats, estimate), test.share)
    if level is None:
        fewest_rows = min((stats.count(rate)[1][0] for rate, _ in test.form.terms), default=1)
        level = _root_above(shortfall, estimate, step=1.5 / math.sqrt(fewest_rows))
    return _passing_above(test, stats, level)


def _passing_above(test: HypothesisTest, stats: SufficientStatistics, failing: float) -> float:
    nudge = _TOLERANCE
    while failing < _FARTHEST and not _passes(test, stats, failing + nudge):
        failing, nudge = failing + nudge, 4 * nudge
    if failing >= _FARTHEST:
        return math.inf
    passing = failing + nudge
    while passing - failing > 5 * _TOLERANCE:
        middle = (failing + passing) / 2
        failing, passing = (failing, middle) if _passes(test, stats, middle) else (middle, passing)
    return passing


def _standard_error(test: HypothesisTest, stats: SufficientStatistics, estimate: float) -> float | None:
    """In the level's units, if the hypothesis has a joint test."""
    at_estimate = replace(test, level=estimate)
    joint = at_estimate.joint_test(stats) if at_estimate.is_joint(stats) else None
    if joint is None or test.form is None:
        return None
    return float(joint.rough_errors()[0] / (stats.measured(test.form.divisor)[0] if test.form.divisor else 1))


def _root_near(
    falling: Callable[[float], float], estimate: float, error: float | None, share: float
) -> float | None:
    """Secant steps from the normal approximation. They settle at once unless the counts are small."""
    if error is None or error > _WIDEST_ERROR:
        return None
    level = estimate - error * float(special.ndtri(share))
    step = error * falling(level)
    for _ in range(3):
        if abs(step) < min(20 * _TOLERANCE, error / 20):
            return level + step
        fall = falling(level) - falling(level + step)
        if not fall / step > 0:
            break
        level, step = level + step, falling(level + step) * step / fall
    return None


def _root_above(falling: Callable[[float], float], start: float, step: float) -> float:
    if falling(start) <= 0:
        return start
    while falling(start + step) > 0:
        start, step = start + step, 2 * step
        if start > _FARTHEST:
            return math.inf
    return float(optimize.brentq(falling, start, start + step, xtol=5 * _TOLERANCE))
