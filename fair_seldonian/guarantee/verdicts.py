"""After a failed test: which comparisons of one fixed model are shown met, and which violated. It certifies nothing.

Each of the two lists holds a wrong entry with chance at most delta, by Holm's method. Its proof needs tests that only
grow as their level does, so each is tuned to the first level and then loosened, or else kept there.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from .cuts import Family, only_family
from .expression import Expression, apply, leaves
from .intervals import NUDGES, enclose
from .one_piece import PieceTest
from .pieces import pieces_of
from .safety import Claim
from .tally import Tally

MET, VIOLATED, UNDECIDED = "met", "violated", "undecided"


def verdicts_of(claim: Claim, tally: Tally, *, is_audit: bool) -> list[str]:
    """For a tally of one model."""
    found = [UNDECIDED] * len(claim.comparisons)
    for share, places in () if claim.is_descriptive else shares_of(claim, is_audit=is_audit):
        for verdict, is_shown in ((MET, _is_met), (VIOLATED, _is_violated)):
            for at in _holm(places, share, partial(is_shown, claim, tally)):
                found[at] = verdict
    return found


def shares_of(claim: Claim, *, is_audit: bool) -> list[tuple[float, list[int]]]:
    """The comparisons that go through Holm's method together, and their part of delta.

    In an audit, how many a family has may depend on its counts, which must not set another's levels.
    """
    families = {cut.family for cut in claim.cuts if is_audit}
    together: dict[Family | None, list[int]] = defaultdict(list)
    for at, comparison in enumerate(claim.comparisons):
        family = only_family(leaves(comparison))
        together[family if family in families else None].append(at)
    share = claim.delta * max(1, len(families)) / len(families | together.keys())
    return [(share, places) for places in together.values()]


def _holm(places: list[int], share: float, is_shown: Callable[[int, float, float], bool]) -> list[int]:
    left, first = places, share / len(places)
    while left and len(rest := [at for at in left if not is_shown(at, first, share / len(left))]) < len(left):
        left = rest
    return sorted(set(places) - set(left))


def _is_met(claim: Claim, tally: Tally, at: int, first: float, level: float) -> bool:
    comparison = claim.comparisons[at]
    return tally.value(comparison)[0] <= 0 and all(
        _passes(claim, tally, piece, first, level) for piece in pieces_in(claim, comparison)
    )


def _is_violated(claim: Claim, tally: Tally, at: int, first: float, level: float) -> bool:
    """A reversed piece may pass where the piece cannot be negative, so its estimate must be above 0 too."""
    pieces = pieces_in(claim, claim.comparisons[at])
    return any(
        _looks_violated(piece, tally)
        and _passes(claim, tally, apply("neg", piece), first / len(pieces), level / len(pieces))
        for piece in pieces
    )


def _looks_violated(piece: Expression, tally: Tally) -> bool:
    """By more than rounding. Each mean is nudged, since the piece may be in any unit."""
    return bool(enclose(piece, lambda each: tuple(tally.estimate(each.mean)[0] * NUDGES))[0] > 0)


def pieces_in(claim: Claim, comparison: Expression) -> list[Expression]:
    return pieces_of(comparison, reworded=claim.is_reworded)


def _passes(claim: Claim, tally: Tally, piece: Expression, first: float, level: float) -> bool:
    test = PieceTest(piece, claim.inequality, first, may_bet=claim.bets_on_blocks)
    return test.loosened(level, tally).leading_passes(tally) == 1
