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

from .expression import measures_in
from .one_piece import PieceTest
from .tally import Tally
from .wordings import Rooted

_TOLERANCE = 2e-5
_FARTHEST = 1e6
_WIDEST_ERROR = 0.1


def least_passing_level(tests: list[PieceTest], tally: Tally) -> float:
    """For a tally of one model. Each piece is tested at the share that its chain has."""
    cases = [case for test in tests for case in test.cases(tally)]
    if not all(case.is_defined(tally)[0] for case in cases if not _is_plain(case)):
        return math.inf
    searched = _least_level(list(filter(_is_plain, cases)), tally)
    return max([searched, *(_own_level(case, tally) for case in cases if not _is_plain(case))])


def _is_plain(test: PieceTest) -> bool:
    return _can_be_searched(test) and not isinstance(test.piece, Rooted)


def _can_be_searched(test: PieceTest) -> bool:
    """Whether it can be run again at any level, in steps that suit rates."""
    is_transcribed = test.blocks is not None or not test.inequality.keeps_events
    return not (is_transcribed or any(measure.scale for measure in measures_in(test.piece)))


def _own_level(test: PieceTest, tally: Tally) -> float:
    if _can_be_searched(test):
        level = _least_level([test], tally)
    else:
        blocks = test.blocks if test.is_hedged(tally) else None
        level = float((blocks.usual_bound(tally, test.share) if blocks else test.upper(tally))[0])
        level /= float(tally.measured(test.form.divisor)[0]) if test.form and test.form.divisor else 1
    return test.piece.in_units_of_g(level) if isinstance(test.piece, Rooted) else level


def _least_level(tests: list[PieceTest], tally: Tally) -> float:
    estimates = [_estimate(test, tally) for test in tests]
    bound = -math.inf
    for estimate, test in sorted(zip(estimates, tests, strict=True), key=lambda pair: -pair[0]):
        if not test.is_defined(tally)[0] or not math.isfinite(estimate):
            return math.inf
        if bound == -math.inf or not _passes(test, tally, bound):
            bound = max(bound, _piece_level(test, tally, estimate))
        if bound == math.inf:
            break
    return bound


def on_side_of(passed: bool, level: float, tests: list[PieceTest], tally: Tally) -> float:
    """The search is rough, and a ratio can pass just below 0 and yet fail at 0. The verdict has the last word."""
    if passed or level > 0:
        return min(level, 0.0) if passed else level
    failed = [case for test in tests for case in test.cases(tally) if not _passes(case, tally, 0.0)]
    return max([level, *(_just_above(case, tally, level) for case in failed)])


def _just_above(failed: PieceTest, tally: Tally, level: float) -> float:
    if _is_plain(failed):
        return _passing_above(failed, tally, 0.0)
    return -level / 100 or _TOLERANCE


def _estimate(test: PieceTest, tally: Tally) -> float:
    if test.form is None or test.form.divisor is not None:
        return float(tally.value(test.piece)[0])
    return float(
        test.form.constant + sum(weight * tally.estimate(rate)[0] for rate, weight in test.form.terms)
    )


def _passes(test: PieceTest, tally: Tally, level: float) -> bool:
    return replace(test, level=level).leading_passes(tally) == 1


def _piece_level(test: PieceTest, tally: Tally, estimate: float) -> float:
    if test.form is None or (test.form.divisor is None and not test.is_joint(tally)):
        return float(test.upper(tally)[0])

    @cache
    def shortfall(level: float) -> float:
        shifted = replace(test, level=level)
        joint = shifted.joint_test(tally) if shifted.is_joint(tally) else None
        if joint is None:
            return float(np.minimum(shifted.upper(tally)[0], _FARTHEST))
        # On the normal scale this is nearly a straight line, so few steps find its root.
        chance = np.clip(joint.rough_chance(), 1e-300, 1 - 1e-9)
        return float(special.ndtri(chance) - special.ndtri(joint.allowed_chance))

    level = _root_near(shortfall, estimate, _standard_error(test, tally, estimate), test.share)
    if level is None:
        fewest_rows = min((tally.count(rate)[1][0] for rate, _ in test.form.terms), default=1)
        level = _root_above(shortfall, estimate, step=1.5 / math.sqrt(fewest_rows))
    return _passing_above(test, tally, level)


def _passing_above(test: PieceTest, tally: Tally, failing: float) -> float:
    nudge = _TOLERANCE
    while failing < _FARTHEST and not _passes(test, tally, failing + nudge):
        failing, nudge = failing + nudge, 4 * nudge
    if failing >= _FARTHEST:
        return math.inf
    passing = failing + nudge
    while passing - failing > 5 * _TOLERANCE:
        middle = (failing + passing) / 2
        failing, passing = (failing, middle) if _passes(test, tally, middle) else (middle, passing)
    return passing


def _standard_error(test: PieceTest, tally: Tally, estimate: float) -> float | None:
    """In the level's units, if the piece has a joint test."""
    at_estimate = replace(test, level=estimate)
    joint = at_estimate.joint_test(tally) if at_estimate.is_joint(tally) else None
    if joint is None or test.form is None:
        return None
    return float(joint.rough_errors()[0] / (tally.measured(test.form.divisor)[0] if test.form.divisor else 1))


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
