"""The safety test. It sees outputs, labels and groups, never a model.

Checked here and in the rules: the shares sum to at most delta, every hypothesis is tested, every value is in
its range, and anything undefined fails. Owed by the caller: the rows are independent draws, the claim, the procedure
and the models were fixed without reading them, and they are tested once.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from ..errors import InputError
from .disclosure import FEWEST_PEOPLE, Pools
from .expression import Estimand, Expression, conjuncts, estimands_in, shared_ranges, worst_of
from .groups import (
    ExcludedGroups,
    Grouping,
    Strata,
    applicant_strata,
    check_sources,
    grouping_of,
    labelled_strata,
    without_source,
)
from .hypotheses import hypotheses_of
from .inequalities import Bound
from .means import Group
from .measures import BUILT_IN, Catalogue, PredictionMeasure, Ranges
from .rows import PredictionRows
from .statistics import SufficientStatistics, Transcript


class Edition(NamedTuple):
    """What the test may do. A certificate is verified under the edition that issued it."""

    number: int = 3
    rewords: bool = True  # squares and ratios, as linear hypotheses
    bets_on_blocks: bool = True  # and takes nested groups apart
    pools: bool = True  # the counts of small groups
    steps_back: bool = True  # in its search for the first model that fails
    judges_gain: bool = True  # in its warning of a model of little use


EDITION = Edition()


class Rule(Protocol):
    """How a variant spends delta on the safety rows."""

    def for_one_model(self, claim: "Claim") -> "Procedure": ...

    def check(self, claim: "Claim", procedure: "Procedure") -> None:
        """Raises ValueError for a procedure that would not keep the promise."""

    def run(self, claim: "Claim", procedure: "Procedure", stats: SufficientStatistics) -> "Verdict": ...

    def bound(
        self, claim: "Claim", procedure: "Procedure", stats: SufficientStatistics, verdict: "Verdict"
    ) -> float:
        """On g, for the model that the verdict reports on."""


@dataclass(frozen=True)
class Claim:
    """What is to be certified.

    `complete` holds each list of groups that was taken for "all groups" of its columns: a safety row
    outside such a list fails the test, because the constraints would not mention it. `exclusions` name the groups that
    were left out as too small. Outputs that were shaped by the tested rows are `is_descriptive`, and never pass.
    """

    constraints: tuple[Expression, ...]
    delta: float
    rule: Rule
    inequality: Bound
    complete: tuple[tuple[Group, ...], ...] = ()
    edition: Edition = EDITION
    exclusions: tuple[ExcludedGroups, ...] = ()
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
        return _hypotheses_within_the_limit(self.expression, self.edition.rewords)

    @property
    def hypotheses(self) -> list[Expression]:
        return self._opened[0]

    @cached_property
    def hypotheses_by_comparison(self) -> list[list[Expression]]:
        return [hypotheses_of(each, reworded=self._opened[1]) for each in self.comparisons]

    @cached_property
    def estimands(self) -> list[Estimand]:
        return estimands_in(self.expression)

    @cached_property
    def prediction_measures(self) -> frozenset[str]:
        """None if it is about decisions."""
        return frozenset(each.name for each in self.estimands if isinstance(each.measure, PredictionMeasure))

    @property
    def catalogue(self) -> Catalogue:
        return self.estimands[0].catalogue if self.estimands else BUILT_IN

    @property
    def sides(self) -> tuple[int, ...]:
        """Of the tables of sums that it reads, if it is about predictions."""
        return self.catalogue.sides if self.prediction_measures else ()

    @cached_property
    def ranges(self) -> Ranges:
        return shared_ranges(self.estimands)

    @property
    def reads_labels(self) -> bool:
        return any(each.measure.reads_labels for each in self.estimands)

    @property
    def bets_on_blocks(self) -> bool:
        return self.edition.bets_on_blocks and self.inequality.bets_on_blocks

    def groupings(self, strata: Strata) -> list[Grouping]:
        """Each sensitive column, and the combinations that the constraints asked about, with any control columns."""
        columns: list[Grouping] = [(column,) for column in strata.sensitive]
        named = [grouping_of(without_source(each.group)) for each in self.estimands]
        every = [*columns, *named, *(excluded.grouping for excluded in self.exclusions)]
        return list(
            dict.fromkeys(strata.controlled(each) for each in every if set(each) - set(strata.controls))
        )

    def unforeseen_groups(self, strata: Strata) -> list[Group]:
        found = []
        for groups in self.complete:
            found += [group for group in strata.groups(grouping_of(groups[0])) if group not in groups]
        return list(dict.fromkeys(found))


@lru_cache(maxsize=4)  # a claim is made once to check it, and again to test it
def _hypotheses_within_the_limit(expression: Expression, rewords: bool) -> tuple[list[Expression], bool]:
    """With whether they are reworded, which must not take a constraint past the limit."""
    with suppress(InputError):
        return hypotheses_of(expression, reworded=rewords), rewords
    return hypotheses_of(expression), False


@dataclass(frozen=True)
class FixedSequence:
    hypotheses: tuple[int, ...]
    order: tuple[int, ...]
    share: float
    errors: tuple[
        float, ...
    ] = ()  # each hypothesis's standard error as it was foreseen, which only scales a bet


class Window(NamedTuple):
    """A group's cut-off is to accept at least `least` of its counted rows, and fewer than `least + width`."""

    least: int
    width: int


@dataclass(frozen=True)
class Procedure:
    """Which models are tested, and in what order.

    `preference` lists them best first, and `fallback` is the one reported after NSF. With no sequences,
    the one model in `preference` is tested.
    """

    sequences: tuple[FixedSequence, ...]
    preference: tuple[int, ...]
    fallback: int
    # In a certificate: those that pass on its counts, but failed with the withheld rows.
    vetoed: tuple[int, ...] = ()
    windows: tuple[Window, ...] = ()  # for cut-offs by group


@dataclass(frozen=True)
class Verdict:
    passed: bool
    model: int
    accepted: tuple[int, ...]  # how far each sequence got
    certified: tuple[int, ...] = ()  # the promise covers all of these models at once
    vetoed: tuple[int, ...] = ()
    # To be stored in place of the statistics given.
    pooled: SufficientStatistics | None = field(default=None, compare=False, repr=False)


def safety_test(claim: Claim, procedure: Procedure, stats: SufficientStatistics) -> Verdict:
    if not 0 < claim.delta < 1:
        raise ValueError("delta must lie strictly between 0 and 1")
    claim.rule.check(claim, procedure)
    if isinstance(rows := stats.rows, PredictionRows) and (rows.ranges, set(rows.names)) != (
        claim.ranges,
        claim.prediction_measures,
    ):
        raise ValueError("the rows were summed for another claim")
    check_sources(claim.expression, stats.strata)
    verdict = _run(claim, procedure, stats)
    if not claim.edition.pools or stats.rows is None or stats.pools or (stats.sizes >= FEWEST_PEOPLE).all():
        return verdict
    pooled = stats.in_pools(pools_for(claim, stats))
    if not any(pooled.withholds_from(each.group) for each in claim.estimands):
        return replace(verdict, pooled=pooled)
    # A certificate must follow from the counts that it keeps, and the promise rests on all the rows. So a model must
    # pass on both, which only takes passes away.
    pooled = replace(pooled, transcript=Transcript(np.arange(len(stats.counts)), is_live=True))
    on_pools = _run(claim, procedure, pooled)
    if vetoed := tuple(model for model in on_pools.certified if model not in verdict.certified):
        on_pools = _run(claim, replace(procedure, vetoed=vetoed), pooled)
    return replace(on_pools, vetoed=vetoed, pooled=pooled)


def reported_bound(
    claim: Claim, procedure: Procedure, stats: SufficientStatistics, verdict: Verdict
) -> float:
    """The bound on g that goes with the verdict. It decides nothing, so it is worked out only when asked for."""
    if not _is_testable(claim, stats):
        return math.inf
    return claim.rule.bound(claim, procedure, verdict.pooled or stats, verdict)


def _is_testable(claim: Claim, stats: SufficientStatistics) -> bool:
    return not claim.is_descriptive and not claim.unforeseen_groups(stats.strata)


def _run(claim: Claim, procedure: Procedure, stats: SufficientStatistics) -> Verdict:
    if not _is_testable(claim, stats):
        return Verdict(False, procedure.fallback, (0,) * len(procedure.sequences))
    allowed = tuple(model for model in procedure.preference if model not in procedure.vetoed)
    if not allowed and not procedure.sequences:
        return Verdict(False, procedure.fallback, ())
    return claim.rule.run(claim, replace(procedure, preference=allowed), stats)


def pools_for(claim: Claim, stats: SufficientStatistics) -> Pools:
    """For each set of rows that the claim tests or that a certificate describes."""
    strata, applicants = stats.strata, applicant_strata(stats.strata)
    wanted = [strata.members(()), labelled_strata(strata), applicants]
    wanted += map(strata.members, {each.group for each in claim.estimands})
    for grouping in claim.groupings(strata):
        groups = [strata.members(group) & applicants for group in strata.groups(grouping)]
        wanted += [*groups, applicants & ~np.any(groups, axis=0)]
    is_cut_at_median = claim.is_descriptive or bool(stats.sides)
    return Pools.of(np.array(wanted), stats.sizes.astype(int), total_is_known=is_cut_at_median)
