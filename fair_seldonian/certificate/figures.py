"""Every figure on a certificate that follows from its evidence, so that `verify` can work each out again."""

import math
from itertools import zip_longest
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..constraints.formulas import constraint_text, group_name, infix
from ..guarantee.expression import Estimand, leaves
from ..guarantee.groups import SOURCE, source_of
from ..guarantee.means import CELL_NAMES, Group
from ..guarantee.safety import Verdict, reported_bound
from ..guarantee.statistics import SufficientStatistics
from ..guarantee.verdicts import UNDECIDED, VIOLATED, shares_of
from ..selection.forecast import NormalApproximation, Sizes
from ..selection.search import TARGET_CHANCE, rounded
from .evidence import Evidence, finite
from .record import GroupFigures, MeasureFigures, RowsToDecide, Spent, Tested

_LEAST_GROWTH, _MOST_ROWS = 1.25, 1e9


def tested_figures(evidence: Evidence, verdict: Verdict) -> dict[str, Any]:
    """Fields of the record: those of `counted_figures`, and those that take the test."""
    variant, claim, procedure = evidence.variant, evidence.claim, evidence.procedure
    reported = evidence.stats.only([verdict.model])
    tested, spent = [], []
    if not claim.is_descriptive:
        tested = variant.comparisons(claim, procedure, reported, bool(verdict.passed))
        spent = variant.spending(claim, procedure, evidence.stats, verdict)
    estimates = reported.values_of([each.expression for each in tested])
    return counted_figures(evidence, verdict.model) | {
        "passed": bool(verdict.passed),
        "approximate": claim.inequality.is_approximate,
        "actual_bound": finite(reported_bound(claim, procedure, evidence.stats, verdict)),
        "certified_models": None if evidence.path is None else list(verdict.certified),
        "comparisons": [
            Tested(
                text=infix(each.expression),
                estimate=finite(value),
                passed=each.passed,
                share=each.share,
                method=each.method,
            )
            for each, value in zip(tested, estimates, strict=True)
        ],
        "spending": [Spent(share=share, on=on) for share, on in spent],
    }


def counted_figures(evidence: Evidence, model: int) -> dict[str, Any]:
    """Fields of the record that need no inequality."""
    claim, reported = evidence.claim, evidence.stats.only([model])
    groups = dict.fromkeys(each.group for each in claim.estimands)
    figures: dict[str, Any] = dict.fromkeys(
        ("tested_on", "costs", "range", "mse", "outcomes", "changes", "changes_by_band")
    )
    figures["constraints"] = list(map(constraint_text, claim.comparisons))
    figures["measures"] = [_measured(each, reported) for each in claim.estimands]
    figures["groups"] = [_counted(group, evidence, model) for group in groups]
    if SOURCE in reported.strata.columns:
        figures["tested_on"] = [
            next((source_of(each.group) for each in leaves(part)), None) for part in claim.comparisons
        ]
    return figures | evidence.outcome_figures(model)


def _measured(estimand: Estimand, reported: SufficientStatistics) -> MeasureFigures:
    total, n = (each[0] for each in reported.count(estimand.mean))
    value = finite(reported.measured(estimand)[0])
    own: dict[str, Any] = {"events": int(total)}
    if not estimand.measure.is_rate:
        own = {"events": None, "range": [float(estimand.low), float(estimand.high)]}
        if value is not None:
            own["deviation"] = float(estimand.high - estimand.low) * math.sqrt(
                reported.variance(estimand.mean)[0]
            )
    group, table = group_name(estimand.group), source_of(estimand.group)
    return MeasureFigures(
        name=infix(estimand), kind=estimand.name, group=group, rows=int(n), rate=value, table=table, **own
    )


def _counted(group: Group, evidence: Evidence, model: int) -> GroupFigures:
    stats = evidence.stats
    rows = stats.rows_of(group)
    if stats.withholds_from(group):
        rows = int(stats.cells(group)[model].sum()) or rows
    counts = evidence.confusion_counts(group, model) or []
    by_name = dict(zip_longest(map(str.lower, CELL_NAMES), counts))
    return GroupFigures(group=group_name(group), rows=rows, table=source_of(group), **by_name)


def rows_to_decide(evidence: Evidence, model: int, verdicts: list[str]) -> RowsToDecide:
    """The fresh rows that would decide the test, and each comparison, if the rates stayed as seen. It is rough.

    None where it is decided, or no figure can be given.
    """
    claim, reported = evidence.claim, evidence.stats.only([model])
    forecast = NormalApproximation(claim, evidence.variant, reported).own_forecast(Sizes(1, 1))
    values, place = forecast.values[0], {each: at for at, each in enumerate(claim.hypotheses)}
    excess, n_rows = reported.values_of(claim.comparisons), reported.n_rows

    def growth(share: float) -> np.ndarray:
        """By hypothesis."""
        needed = forecast.margins(share)[0] + ndtri(TARGET_CHANCE) * forecast.spread[0]
        return (needed / np.maximum(np.abs(values), 1e-12)) ** 2

    def rows(factor: float) -> int | None:
        total = max(factor, _LEAST_GROWTH) * n_rows
        return rounded(total) if total < _MOST_ROWS else None

    factors, to_violate = [math.inf] * len(verdicts), []
    for share, places in shares_of(claim, is_audit=evidence.is_audit):
        to_meet, reverse = growth(share / len(places)), growth(share / len(places) / 2)
        for at in places:
            if verdicts[at] == UNDECIDED and math.isfinite(excess[at]):
                own = [place[each] for each in claim.hypotheses_by_comparison[at]]
                over = [reverse[each] for each in own if values[each] > 0]
                factors[at] = min(over) if over else max(to_meet[each] for each in own)
                to_violate += over
    overall = min(to_violate, default=math.inf)
    if VIOLATED in verdicts:
        overall = math.inf
    elif excess.max() <= 0:
        overall = growth(claim.delta).max()
    return RowsToDecide(overall=rows(overall), comparisons=list(map(rows, factors)))
