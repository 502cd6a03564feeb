"""The safety test. It sees outputs, labels and groups, never a model.

Checked here and in the rules: the shares sum to at most delta, every piece is tested, every value is in
its range, and anything undefined fails. Owed by the caller: the rows are independent draws, the claim, the procedure
and the models were fixed without reading them, and they are tested once.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ..errors import InputError
from .cuts import Cut, Family, family_of
from .expression import Expression, conjuncts, measures_in, worst_of
from .inequalities import Bound
from .means import STATISTICS, Group
from .measures import Ranges, reads_labels
from .pieces import pieces_of
from .pools import FEWEST_PEOPLE, Pools
from .rows import Strata, ValueRows
from .sources import applicant_strata, check_sources, labelled_strata, sensitive_strata, without_source
from .tally import Tally
from .transcript import Transcript

# Of the test. A certificate is verified under the one that issued it: the first has no other wordings, no nested
# groups and no bets on blocks. The first two have no pools, and `betting` lists its events.
EDITION = 3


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
    outside such a list fails the test, because the constraints would not mention it. `cuts` name the groups that
    were left out as too small. Outputs that were shaped by the tested rows are `is_descriptive`, and never pass.
    """

    constraints: tuple[Expression, ...]
    delta: float
    rule: Rule
    inequality: Bound
    complete: tuple[tuple[Group, ...], ...] = ()
    edition: int = EDITION
    cuts: tuple[Cut, ...] = ()
    is_descriptive: bool = False

    @cached_property
    def expression(self) -> Expression:
        return worst_of(list(self.constraints))

    @cached_property
    def comparisons(self) -> list[Expression]:
        """As the user would count them. All must hold."""
        return conjuncts(self.expression)

    @cached_property
    def _opened(self) -> tuple[list[Expression], bool]:
        with suppress(InputError):  # rewording must not take a constraint past the limit
            return pieces_of(self.expression, reworded=self.edition > 1), self.edition > 1
        return pieces_of(self.expression), False

    @property
    def pieces(self) -> list[Expression]:
        return self._opened[0]

    @property
    def is_reworded(self) -> bool:
        return self._opened[1]

    @cached_property
    def statistics(self) -> frozenset[str]:
        """Those of a regressor that it reads; none for a classifier."""
        return frozenset(STATISTICS).intersection(each.name for each in measures_in(self.expression))

    @cached_property
    def ranges(self) -> Ranges:
        """A regressor's, which all its measures share."""
        (scale,) = {each.scale for each in measures_in(self.expression)}
        return Ranges(*scale)

    @property
    def reads_labels(self) -> bool:
        return any(reads_labels(each.name) for each in measures_in(self.expression))

    @property
    def bets_on_blocks(self) -> bool:
        return self.edition > 1 and self.inequality.bets_on_blocks

    def families(self, strata: Strata) -> list[Family]:
        """Each sensitive column, and the combinations that the constraints asked about."""
        columns = [(column,) for column in sensitive_strata(strata).columns]
        named = [family_of(without_source(each.group)) for each in measures_in(self.expression)]
        return list(dict.fromkeys([*columns, *filter(None, named), *(cut.family for cut in self.cuts)]))

    def unforeseen_groups(self, strata: Strata) -> list[Group]:
        found = []
        for groups in self.complete:
            found += [group for group in strata.groups(family_of(groups[0])) if group not in groups]
        return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Chain:
    pieces: tuple[int, ...]
    order: tuple[int, ...]
    share: float
    errors: tuple[float, ...] = ()  # each piece's standard error as it was foreseen, which only scales a bet


@dataclass(frozen=True)
class Procedure:
    """Which models are tested, and in what order.

    `preference` lists them best first, and `fallback` is the one reported after NSF. With no chains,
    the one model in `preference` is tested.
    """

    chains: tuple[Chain, ...]
    preference: tuple[int, ...]
    fallback: int
    # In a certificate: those that pass on its counts, but failed with the withheld rows.
    vetoed: tuple[int, ...] = ()


@dataclass(frozen=True)
class Verdict:
    passed: bool
    model: int
    bound: float
    accepted: tuple[int, ...]  # how far each chain got
    certified: tuple[int, ...] = ()  # the promise covers all of these models at once
    vetoed: tuple[int, ...] = ()
    # To be stored in place of the tally.
    pooled: Tally | None = field(default=None, compare=False, repr=False)


def safety_test(claim: Claim, procedure: Procedure, tally: Tally) -> Verdict:
    if not 0 < claim.delta < 1:
        raise ValueError("delta must lie strictly between 0 and 1")
    claim.rule.check(claim, procedure)
    if isinstance(rows := tally.rows, ValueRows) and (rows.ranges, set(rows.names)) != (
        claim.ranges,
        claim.statistics,
    ):
        raise ValueError("the rows were summed for another claim")
    check_sources(claim.expression, tally.strata)
    verdict = _run(claim, procedure, tally)
    if claim.edition < 3 or tally.rows is None or tally.pools or (tally.sizes >= FEWEST_PEOPLE).all():
        return verdict
    pooled = tally.in_pools(_pools_for(claim, tally))
    if not any(pooled.withholds_from(each.group) for each in measures_in(claim.expression)):
        return replace(verdict, pooled=pooled)
    # A certificate must follow from the counts that it keeps, and the promise rests on all the rows. So a model must
    # pass on both, which only takes passes away.
    pooled = replace(pooled, transcript=Transcript(np.arange(len(tally.counts)), is_live=True))
    on_pools = _run(claim, procedure, pooled)
    if vetoed := tuple(model for model in on_pools.certified if model not in verdict.certified):
        on_pools = _run(claim, replace(procedure, vetoed=vetoed), pooled)
    return replace(on_pools, vetoed=vetoed, pooled=pooled)


def _run(claim: Claim, procedure: Procedure, tally: Tally) -> Verdict:
    if claim.is_descriptive or claim.unforeseen_groups(tally.strata):
        return Verdict(False, procedure.fallback, math.inf, (0,) * len(procedure.chains))
    allowed = tuple(model for model in procedure.preference if model not in procedure.vetoed)
    if not allowed and not procedure.chains:
        return replace(claim.rule.run(claim, procedure, tally), passed=False, certified=())
    return claim.rule.run(claim, replace(procedure, preference=allowed), tally)


def _pools_for(claim: Claim, tally: Tally) -> Pools:
    """For each set of rows that the claim tests or that a certificate describes."""
    strata, applicants = tally.strata, applicant_strata(tally.strata)
    wanted = [strata.members(()), labelled_strata(strata), applicants]
    wanted += map(strata.members, {each.group for each in measures_in(claim.expression)})
    for family in claim.families(strata):
        groups = [strata.members(group) & applicants for group in strata.groups(family)]
        wanted += [*groups, applicants & ~np.any(groups, axis=0)]
    is_cut_at_median = claim.is_descriptive or not tally.has_cells
    return Pools.of(np.array(wanted), tally.sizes.astype(int), total_is_known=is_cut_at_median)
