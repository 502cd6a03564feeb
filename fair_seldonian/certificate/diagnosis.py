"""The warnings, notes and reasons that follow from the evidence, which `verify` demands. None affects a verdict."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..constraints.formulas import constraint_text, group_name, infix
from ..findings import Finding, finding
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..guarantee.expression import Estimand
from ..guarantee.groups import Strata
from ..guarantee.means import DECIDED_POSITIVE, EVERY_CELL, LABELLED_POSITIVE, Cells
from ..guarantee.measures import MEASURES
from ..guarantee.safety import Claim, Verdict
from ..guarantee.statistics import SufficientStatistics
from ..guarantee.verdicts import UNDECIDED, VIOLATED
from ..selection.forecast import NormalApproximation, Sizes
from .evidence import Evidence

_MOST_LISTED = 6
_NOTHING_COUNTED: dict[Cells, str] = {
    LABELLED_POSITIVE: "no_positive_labels",
    EVERY_CELL - LABELLED_POSITIVE: "no_negative_labels",
    DECIDED_POSITIVE: "no_positive_decisions",
    EVERY_CELL - DECIDED_POSITIVE: "no_negative_decisions",
}


def warnings_of(evidence: Evidence, model: int) -> list[Finding]:
    """About a model that passed."""
    left_out, population = _unmentioned(evidence.claim, evidence.stats.strata), evidence.population
    if population and population.shares:  # that column may have been given for its shares alone
        left_out.pop(population.column, None)
    warnings = [
        finding("column_not_mentioned", column=column)
        for column, values in left_out.items()
        if values is None
    ]
    return [*warnings, *evidence.uselessness(model)]


def about_own_measures(claim: Claim) -> list[Finding]:
    return [
        finding("own_measure", name=each.name, author=each.author, low=each.low, high=each.high)
        for each in claim.catalogue.own
    ]


def unmentioned_groups(claim: Claim, strata: Strata) -> list[Finding]:
    left_out = _unmentioned(claim, strata)
    return [
        finding("groups_not_mentioned", column=column, groups=values)
        for column, values in left_out.items()
        if values
    ]


def _unmentioned(claim: Claim, strata: Strata) -> dict[str, list[str] | None]:
    """Each sensitive column's groups that no constraint mentions, or None for the whole column."""
    named = {condition for each in claim.estimands for condition in each.group}
    found: dict[str, list[str] | None] = {}
    for column in strata.sensitive:
        values = strata.recorded(column)
        left_out = [value for value in values if (column, value) not in named]
        found[column] = None if len(left_out) == len(values) else left_out
    return found


def reasons_of(
    evidence: Evidence, verdict: Verdict, bound: float | None, verdicts: list[str] | None
) -> list[Finding]:
    """Why the test was not passed. The bound and the comparisons' verdicts are as a record has them."""
    if verdict.passed:
        return []
    claim, reported = evidence.claim, evidence.stats.only([verdict.model])
    if claim.is_descriptive:
        return [finding("descriptive_only")]
    found = [
        finding("unforeseen_group", group=group_name(each))
        for each in claim.unforeseen_groups(reported.strata)
    ]
    for estimand in claim.estimands:
        found += _why_unknown(estimand, reported)
    if evidence.procedure.vetoed:
        found.append(finding("vetoed"))
    if found:
        return found
    failed, otherwise = evidence.variant.blame(claim, evidence.procedure, evidence.stats, bound or math.inf)
    verdicts = verdicts or [UNDECIDED] * len(claim.comparisons)
    return _why_failed(evidence, failed, reported, verdicts) or [otherwise]


def _why_unknown(estimand: Estimand, reported: SufficientStatistics) -> Iterator[Finding]:
    names = {"measure": infix(estimand), "group": group_name(estimand.group)}
    if reported.withholds_from(estimand.group) and not reported.cells(estimand.group).any():
        yield finding("too_few_to_count", **names, fewest=FEWEST_PEOPLE)
    elif not reported.rows_of(estimand.group):
        yield finding("no_rows", **names)
    elif reported.count(estimand.mean)[1][0] == 0:
        is_plain = estimand.name in MEASURES and estimand.catalogue.n_classes == 2
        yield finding(
            (_NOTHING_COUNTED if is_plain else {}).get(estimand.mean.rows, "no_rows_counted"), **names
        )
    elif not reported.is_known(estimand.mean)[0]:
        yield finding("too_few_to_sum", measure=names["measure"], fewest=FEWEST_PEOPLE)


def _why_failed(
    evidence: Evidence, failed: list[int], reported: SufficientStatistics, verdicts: list[str]
) -> list[Finding]:
    """The worst first."""
    claim = evidence.claim
    approximation = NormalApproximation(claim, evidence.variant, reported)
    forecast = approximation.own_forecast(Sizes(1, 1))
    # Rounded, so that a tie falls the same way on every machine.
    errors_over = np.round(forecast.values[0] / forecast.spread[0], 9)
    some_look_fair = (evidence.stats.value(claim.expression) <= 0).any()
    by_comparison = zip(claim.hypotheses_by_comparison, verdicts, strict=True)
    violated = {each for own, verdict in by_comparison if verdict == VIOLATED for each in own}
    found = []
    for at in sorted(failed, key=lambda each: -errors_over[each])[:_MOST_LISTED]:
        hypothesis = claim.hypotheses[at]
        estimate = float(reported.value(hypothesis)[0])
        if not math.isfinite(estimate):
            code = "undefined"
        elif estimate <= 0:
            code = "inside_but_unsure"
        elif some_look_fair:
            code = "others_look_fair"
        elif hypothesis in violated:
            code = "looks_unfair"
        else:
            code = "over_within_chance"
        limit: dict[str, Any] = {}
        if code != "looks_unfair":
            widest = np.round(abs(forecast.term_spread[0, at]), 12).argmax()
            mean = approximation.rates[approximation.term_rates[at, widest]]
            whose, group = ("group", mean.group) if mean.without is None else ("beside", mean.without)
            limit = {whose: group_name(group), "rows": round(reported.count(mean)[1][0])}
        why = finding(code, by=abs(estimate))
        found.append(finding("not_established", comparison=constraint_text(hypothesis), why=why, **limit))
    if len(failed) > _MOST_LISTED:
        found.append(finding("more_failed", count=len(failed) - _MOST_LISTED))
    return found
