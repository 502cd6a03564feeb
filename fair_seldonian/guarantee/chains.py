"""The rule of `tight`: each chain tests its pieces on the models in turn, and stops at its first failure."""

import math
from dataclasses import dataclass

from .one_piece import PieceTest
from .reported_bound import least_passing_level, on_side_of
from .safety import Chain, Claim, Procedure, Verdict
from .tally import Tally


@dataclass(frozen=True)
class ChainRule:
    def for_one_model(self, claim: Claim) -> Procedure:
        return Procedure((Chain(tuple(range(len(claim.pieces))), (0,), claim.delta),), (0,), 0)

    def check(self, claim: Claim, procedure: Procedure) -> None:
        shares = [chain.share for chain in procedure.chains]
        if not (all(share > 0 for share in shares) and math.fsum(shares) <= claim.delta * (1 + 1e-12)):
            raise ValueError("the chains' shares must be positive and sum to at most delta")
        if {index for chain in procedure.chains for index in chain.pieces} != set(range(len(claim.pieces))):
            raise ValueError("every piece must be in a chain")

    def run(self, claim: Claim, procedure: Procedure, tally: Tally) -> Verdict:
        chains = procedure.chains
        accepted = tuple(_walk(claim, chain, tally) for chain in chains)
        reached = [set(chain.order[:count]) for chain, count in zip(chains, accepted, strict=True)]
        certified = [model for model in procedure.preference if all(model in each for each in reached)]
        passed, model = bool(certified), certified[0] if certified else procedure.fallback
        tests, reported = piece_tests(claim, *chains), tally.only([model])
        bound = on_side_of(passed, least_passing_level(tests, reported), tests, reported)
        return Verdict(passed, model, bound, accepted, tuple(sorted(certified)))


def piece_tests(claim: Claim, *chains: Chain) -> list[PieceTest]:
    return [
        PieceTest(
            claim.pieces[index], claim.inequality, chain.share, may_bet=claim.bets_on_blocks, error=error
        )
        for chain in chains
        for index, error in zip(chain.pieces, chain.errors or (None,) * len(chain.pieces), strict=True)
    ]


def _walk(claim: Claim, chain: Chain, tally: Tally) -> int:
    """The number of models accepted before the first that fails any of the chain's pieces."""
    count = len(chain.order)
    for test in piece_tests(claim, chain):
        count = count and test.leading_passes(tally.only(list(chain.order[:count])))
    return count
