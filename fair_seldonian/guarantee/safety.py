"""The safety test. It sees decisions, labels and groups, never a model.

Checked here: the shares sum to at most delta, every piece is in a chain, chains stop at their first
failure, and anything undefined fails. Owed by the caller: the rows are independent draws, the claim,
the plan and the models were fixed without reading them, and they are tested once.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from .budgets import PUBLISHED_VARIANTS, TIGHT, tree_upper_bound
from .expression import Expression, Measure, worst_of
from .inequalities import Inequality
from .intervals import Interval
from .measures import Group
from .piece_test import PieceTest
from .pieces import pieces_of
from .reported_bound import least_passing_level
from .tally import Strata, Tally


@dataclass(frozen=True)
class Claim:
    """What is to be certified.

    `complete` holds each list of groups that was taken for "all groups" of its columns: a safety row
    outside such a list fails the test, because the constraints would not mention it.
    """

    constraints: tuple[Expression, ...]
    delta: float
    variant: str
    inequality: Inequality
    complete: tuple[tuple[Group, ...], ...] = ()

    @cached_property
    def expression(self) -> Expression:
        return worst_of(list(self.constraints))

    @cached_property
    def pieces(self) -> list[Expression]:
        return pieces_of(self.expression)

    def unforeseen_groups(self, strata: Strata) -> list[Group]:
        found = []
        for groups in self.complete:
            columns = tuple(str(column) for column, _ in groups[0])
            found += [group for group in strata.groups(columns) if group not in groups]
        return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Chain:
    pieces: tuple[int, ...]
    order: tuple[int, ...]
    share: float


@dataclass(frozen=True)
class Plan:
    """`preference` lists models best first; `fallback` is the one reported after NSF.

    The published variants have no chains, and test the one model in `preference`.
    """

    chains: tuple[Chain, ...]
    preference: tuple[int, ...]
    fallback: int

    @classmethod
    def for_one_model(cls, claim: Claim) -> "Plan":
        everything = (
            (Chain(tuple(range(len(claim.pieces))), (0,), claim.delta),) if claim.variant == TIGHT else ()
        )
        return cls(everything, (0,), 0)

    def piece_tests(self, claim: Claim) -> list[PieceTest]:
        return [test for chain in self.chains for test in _chain_tests(claim, chain)]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    model: int
    bound: float
    accepted: tuple[int, ...]  # how far each chain got


def safety_test(claim: Claim, plan: Plan, tally: Tally) -> Verdict:
    _check_plan(claim, plan)
    if claim.unforeseen_groups(tally.strata):
        return Verdict(False, plan.fallback, math.inf, (0,) * len(plan.chains))
    if claim.variant != TIGHT:
        (model,) = plan.preference
        upper = _published_upper_bound(claim, tally.only([model]))
        return Verdict(upper <= 0, model, upper, ())
    accepted = tuple(_walk(claim, chain, tally) for chain in plan.chains)
    reached = [set(chain.order[:count]) for chain, count in zip(plan.chains, accepted, strict=True)]
    certified = [model for model in plan.preference if all(model in each for each in reached)]
    model = certified[0] if certified else plan.fallback
    bound = least_passing_level(plan.piece_tests(claim), tally.only([model]))
    return Verdict(bool(certified), model, min(bound, 0.0) if certified else bound, accepted)


def _chain_tests(claim: Claim, chain: Chain) -> list[PieceTest]:
    return [PieceTest(claim.pieces[index], claim.inequality, chain.share) for index in chain.pieces]


def _walk(claim: Claim, chain: Chain, tally: Tally) -> int:
    """The number of models accepted before the first that fails any of the chain's pieces."""
    count = len(chain.order)
    for test in _chain_tests(claim, chain):
        count = count and test.leading_passes(tally.only(list(chain.order[:count])))
    return count


def _published_upper_bound(claim: Claim, tally: Tally) -> float:
    def two_sided(measure: Measure, share: float) -> Interval:
        arguments = (measure.rate, claim.inequality, share / 2)
        return tally.lower(*arguments)[0], tally.upper(*arguments)[0]

    return float(
        tree_upper_bound(claim.expression, claim.delta, PUBLISHED_VARIANTS[claim.variant], two_sided)
    )


def _check_plan(claim: Claim, plan: Plan) -> None:
    if not 0 < claim.delta < 1:
        raise ValueError("delta must lie strictly between 0 and 1")
    if claim.variant != TIGHT:
        if len(plan.preference) != 1:
            raise ValueError("a published variant tests exactly one model")
        return
    shares = [chain.share for chain in plan.chains]
    if not (all(share > 0 for share in shares) and math.fsum(shares) <= claim.delta * (1 + 1e-12)):
        raise ValueError("the chains' shares must be positive and sum to at most delta")
    if {index for chain in plan.chains for index in chain.pieces} != set(range(len(claim.pieces))):
        raise ValueError("every piece must be in a chain")
