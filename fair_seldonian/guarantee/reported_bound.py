"""A `tight` model's numeric bound: the least t for which g <= t would pass. It decides nothing."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import optimize, special

from .intervals import evaluate
from .piece_test import PieceTest
from .tally import Tally

_TOLERANCE = 2e-5
_FARTHEST = 1e6


def least_passing_level(tests: list[PieceTest], tally: Tally) -> float:
    """For a tally of one model. Each piece is tested at the share that its chain has."""
    estimates = [float(evaluate(test.piece, lambda m: tally.estimate(m.rate)[0])) for test in tests]
    bound = -math.inf
    for estimate, test in sorted(zip(estimates, tests, strict=True), key=lambda pair: -pair[0]):
        if not test.is_defined(tally)[0] or not math.isfinite(estimate):
            return math.inf
        if bound == -math.inf or not _passes(test, tally, bound):
            bound = max(bound, _piece_level(test, tally, estimate))
        if bound == math.inf:
            break
    return bound


def _passes(test: PieceTest, tally: Tally, level: float) -> bool:
    return replace(test, level=level).leading_passes(tally) == 1


def _piece_level(test: PieceTest, tally: Tally, estimate: float) -> float:
    if test.form is None or (test.form.divisor is None and not test.is_joint):
        return float(test.upper(tally)[0])

    @cache
    def shortfall(level: float) -> float:
        shifted = replace(test, level=level)
        joint = shifted.joint_test(tally) if shifted.is_joint else None
        if joint is None:
            return float(np.minimum(shifted.upper(tally)[0], _FARTHEST))
        # On the normal scale this is nearly a straight line, so few steps find its root.
        chance = np.clip(joint.rough_chance(), 1e-300, 1 - 1e-9)
        return float(special.ndtri(chance) - special.ndtri(joint.allowed_chance))

    fewest_rows = min((tally.count(rate)[1][0] for rate, _ in test.form.terms), default=1)
    level = _root_above(shortfall, estimate, step=1.5 / math.sqrt(fewest_rows))
    nudge = _TOLERANCE
    while level < _FARTHEST:
        level += nudge
        if _passes(test, tally, level):
            # Rounding must not put the bound on the other side of 0 from the verdict.
            return 0.0 if 0 < level < 4 * nudge and _passes(test, tally, 0.0) else level
        nudge *= 4
    return math.inf


def _root_above(falling: Callable[[float], float], start: float, step: float) -> float:
    if falling(start) <= 0:
        return start
    while falling(start + step) > 0:
        start, step = start + step, 2 * step
        if start > _FARTHEST:
            return math.inf
    return float(optimize.brentq(falling, start, start + step, xtol=5 * _TOLERANCE))
