"""The safety test. It sees decisions, labels and groups, never a model.

Checked here and in the rules: the shares sum to at most delta, every piece is tested, and anything
undefined fails. Owed by the caller: the rows are independent draws, the claim, the procedure and the
models were fixed without reading them, and they are tested once.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from .expression import Expression, worst_of
from .inequalities import Bound
from .measures import Group
from .pieces import pieces_of
from .sources import check_sources
from .tally import Strata, Tally


class Rule(Protocol):
    """How a variant spends delta on the safety rows."""

    def for_one_model(self, claim: "Claim") -> "Procedure": ...

    def check(self, claim: "Claim", procedure: "Procedure") -> None:
        """Raises ValueError for a procedure that would not keep the promise."""

    def run(self, claim: "Claim", procedure: "Procedure", tally: Tally) -> "Verdict": ...


@dataclass(frozen=True)
class Claim:
    """What is to be certified.

    `complete` holds each list of groups that was taken for "all groups" of its columns: a safety row
    outside such a list fails the test, because the constraints would not mention it.
    """

    constraints: tuple[Expression, ...]
    delta: float
    rule: Rule
    inequality: Bound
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
class Procedure:
    """Which models are tested, and in what order.

    `preference` lists them best first, and `fallback` is the one reported after NSF. With no chains,
    the one model in `preference` is tested.
    """

    chains: tuple[Chain, ...]
    preference: tuple[int, ...]
    fallback: int


@dataclass(frozen=True)
class Verdict:
    passed: bool
    model: int
    bound: float
    accepted: tuple[int, ...]  # how far each chain got
    certified: tuple[int, ...] = ()  # the promise covers all of these models at once


def safety_test(claim: Claim, procedure: Procedure, tally: Tally) -> Verdict:
    if not 0 < claim.delta < 1:
        raise ValueError("delta must lie strictly between 0 and 1")
    claim.rule.check(claim, procedure)
    check_sources(claim.expression, tally.strata)
    if claim.unforeseen_groups(tally.strata):
        return Verdict(False, procedure.fallback, math.inf, (0,) * len(procedure.chains))
    return claim.rule.run(claim, procedure, tally)
