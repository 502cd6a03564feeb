"""After a failed test: which comparisons of one fixed model are shown met, and which violated. It certifies nothing.

Each of the two lists holds a wrong entry with chance at most delta, by Holm's method. Its proof needs tests that only
grow as their level does, so each is tuned to the first level and then loosened, or else kept there.

A comparison is met if all its k hypotheses pass, and violated if one of them, reversed, passes at a k-th of the level.
The m comparisons are tested at delta / m, and those left at delta over their number, until none is added. If m0 entries
would be wrong, the first wrong one comes at a level of at most delta / m0, so a union bound gives delta.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import chain

from .expression import Expression, apply, leaves
from .groups import Grouping, only_grouping
from .hypothesis_test import HypothesisTest
from .intervals import NUDGES, enclose
from .safety import Claim
from .statistics import SufficientStatistics

MET, VIOLATED, UNDECIDED = "met", "violated", "undecided"


def verdicts_of(claim: Claim, stats: SufficientStatistics, *, is_audit: bool) -> list[str]:
    """For the statistics of one model."""
    found = [UNDECIDED] * len(claim.comparisons)
    if claim.is_descriptive:
        return found
    excess = stats.values_of(claim.comparisons)

    def is_met(at: int, first: float, level: float) -> bool:
        if excess[at] > 0:
            return False
        return all(_passes(claim, stats, each, first, level) for each in claim.hypotheses_by_comparison[at])

    def is_violated(at: int, first: float, level: float) -> bool:
        """A reversed hypothesis may pass where it cannot be negative, so its estimate must be above 0 too."""
        own = claim.hypotheses_by_comparison[at]
        over = (each for each in own if estimates[each] > 0 and _looks_violated(each, stats))
        return any(
            _passes(claim, stats, apply("neg", each), first / len(own), level / len(own)) for each in over
        )

    every = list(chain.from_iterable(claim.hypotheses_by_comparison))
    estimates = dict(zip(every, stats.values_of(every), strict=True))
    for share, places in shares_of(claim, is_audit=is_audit):
        for verdict, is_shown in ((MET, is_met), (VIOLATED, is_violated)):
            for at in _holm(places, share, is_shown):
                found[at] = verdict
    return found


def shares_of(claim: Claim, *, is_audit: bool) -> list[tuple[float, list[int]]]:
    """The comparisons that go through Holm's method together, and their part of delta.

    In an audit, how many a grouping has may depend on its counts, which must not set another's levels.
    """
    groupings = {excluded.grouping for excluded in claim.exclusions if is_audit}
    together: dict[Grouping | None, list[int]] = defaultdict(list)
    for at, comparison in enumerate(claim.comparisons):
        grouping = only_grouping(leaves(comparison))
        together[grouping if grouping in groupings else None].append(at)
    share = claim.delta * max(1, len(groupings)) / len(groupings | together.keys())
    return [(share, places) for places in together.values()]


def _holm(places: list[int], share: float, is_shown: Callable[[int, float, float], bool]) -> list[int]:
    left, first = places, share / len(places)
    while left:
        rest = [at for at in left if not is_shown(at, first, share / len(left))]
        if len(rest) == len(left):
            break
        left = rest
    return sorted(set(places) - set(left))


def _looks_violated(hypothesis: Expression, stats: SufficientStatistics) -> bool:
    """By more than rounding. Each mean is nudged, since the hypothesis may be in any unit."""
    return bool(enclose(hypothesis, lambda each: tuple(stats.estimate(each.mean)[0] * NUDGES))[0] > 0)


def _passes(
    claim: Claim, stats: SufficientStatistics, hypothesis: Expression, first: float, level: float
) -> bool:
    test = HypothesisTest(hypothesis, claim.inequality, first, may_bet=claim.bets_on_blocks)
    return test.loosened(level, stats).leading_passes(stats) == 1
