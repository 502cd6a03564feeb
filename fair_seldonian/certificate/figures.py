"""Every figure on a certificate that follows from its evidence, so that `verify` can work each out again."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..constraints.formulas import constraint_text, group_name, group_text, infix
from ..guarantee.expression import Estimand, leaves
from ..guarantee.groups import (
    LABEL_MISSING,
    SOURCE,
    UNLABELLED,
    applicant_strata,
    labelled_strata,
    sensitive_strata,
    source_of,
    without_source,
)
from ..guarantee.means import CELL_NAMES, DECIDED_POSITIVE, LABELLED_POSITIVE, RIGHT, Group, rows_in
from ..guarantee.measures import uses_costs
from ..guarantee.safety import Verdict, reported_bound
from ..guarantee.statistics import SufficientStatistics
from ..guarantee.verdicts import MET, UNDECIDED, VIOLATED, shares_of, verdicts_of
from ..selection.forecast import NormalApproximation, Sizes
from ..selection.loss import Costs
from ..selection.search import TARGET_CHANCE, rounded
from .evidence import Evidence, changed_decisions
from .record import (
    Accuracy,
    BesideUnconstrained,
    Changes,
    DecisionOutcomes,
    DeclaredRanges,
    GroupFigures,
    LabelledOutcomes,
    MeasureFigures,
    PathRecord,
    PredictionOutcomes,
    RowsToDecide,
    Spent,
    SquaredErrors,
    Tested,
)

_LEAST_GROWTH, _MOST_ROWS = 1.25, 1e9


def finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    if value is None or not math.isfinite(value):
        return None
    return float(value)


def verdicts(evidence: Evidence, passed: bool, model: int) -> list[str]:
    """One for each comparison. A pass has shown them all met."""
    if passed:
        return [MET] * len(evidence.claim.comparisons)
    found = verdicts_of(evidence.claim, evidence.stats.only([model]), is_audit=evidence.is_audit)
    return [UNDECIDED if at in evidence.doubted else each for at, each in enumerate(found)]


def tested_figures(evidence: Evidence, verdict: Verdict) -> dict[str, Any]:
    """Fields of the record: those of `counted_figures`, and those that take the test."""
    variant, claim, procedure = evidence.variant, evidence.claim, evidence.procedure
    reported = evidence.stats.only([verdict.model])
    tested, spent = [], []
    if not claim.is_descriptive:
        tested = variant.comparisons(claim, procedure, reported, bool(verdict.passed))
        spent = variant.spending(claim, procedure, verdict)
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
    figures: dict[str, Any] = dict.fromkeys(("tested_on", "costs", "range", "mse", "outcomes", "changes"))
    figures["constraints"] = list(map(constraint_text, claim.comparisons))
    figures["measures"] = [_measured(each, reported) for each in claim.estimands]
    figures["groups"] = [_counted(group, reported) for group in groups]
    figures["accuracy"] = accuracy(evidence, model)
    if SOURCE in reported.strata.columns:
        figures["tested_on"] = [
            next((source_of(each.group) for each in leaves(part)), None) for part in claim.comparisons
        ]
    for each in claim.estimands:
        if uses_costs(each.name):
            figures["costs"] = dict(zip(("FP", "FN"), each.scale, strict=True))
    if claim.prediction_measures:
        figures["range"] = DeclaredRanges(labels=list(claim.ranges[:2]), predictions=list(claim.ranges[2:]))
        figures["mse"] = _squared_errors(evidence, model)
    if evidence.path is not None:
        figures |= outcomes_along(evidence, evidence.path).figures(model)
    return figures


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


def _counted(group: Group, reported: SufficientStatistics) -> GroupFigures:
    rows = reported.rows_of(group)
    is_known = reported.has_cells and source_of(group) != UNLABELLED
    if SOURCE in reported.strata.columns and reported.rows_of((*group, (SOURCE, LABEL_MISSING))):
        is_known = False
    if reported.withholds_from(group):
        counted = int(reported.cells(group).sum())
        rows, is_known = counted or rows, is_known and counted > 0
    counts = reported.cells(group)[0].tolist() if is_known else [None] * len(CELL_NAMES)
    by_name = dict(zip(map(str.lower, CELL_NAMES), counts, strict=True))
    return GroupFigures(group=group_name(group), rows=rows, table=source_of(group), **by_name)


def accuracy(evidence: Evidence, model: int) -> Accuracy:
    """On the labelled safety rows."""
    counts = evidence.stats.cells_of(labelled_strata(evidence.stats.strata))[:, None]
    total = int(counts[0].sum())
    if not (evidence.stats.has_cells and total):
        return Accuracy(model=None, unconstrained=None, majority=None)
    right, positives = (rows_in(RIGHT, counts) / total).tolist(), int(rows_in(LABELLED_POSITIVE, counts)[0])
    unconstrained = None if evidence.unconstrained is None else right[evidence.unconstrained]
    return Accuracy(
        model=right[model], unconstrained=unconstrained, majority=max(positives, total - positives) / total
    )


def _squared_errors(evidence: Evidence, model: int) -> SquaredErrors:
    errors = evidence.errors
    if errors is None:
        return SquaredErrors(model=None, unconstrained=None, constant=None)
    unconstrained = None if evidence.unconstrained is None else errors.models[evidence.unconstrained]
    return SquaredErrors(model=errors.models[model], unconstrained=unconstrained, constant=errors.constant)


def outcomes_along(evidence: Evidence, path: PathRecord) -> "DecisionPath | PredictionPath":
    if evidence.stats.has_cells:
        return DecisionPath(evidence, path)
    return PredictionPath(evidence, path)


@dataclass(frozen=True)
class PredictionPath:
    """What each model of a path costs, and how far it moves the predictions."""

    evidence: Evidence
    path: PathRecord

    def figures(self, model: int) -> dict[str, Any]:
        assert self.path.shifts is not None
        return {"outcomes": PredictionOutcomes(shift=self.path.shifts[model])}

    def columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Of the alternatives' table: those for all rows, and those for each group."""
        errors = self.evidence.errors
        return {"shift": self.path.shifts, "mse": errors.models if errors else np.nan}, {}


@dataclass(frozen=True)
class DecisionPath:
    """The same for decisions, as arrays by model. They are counted on the unlabelled safety rows, if there are any."""

    evidence: Evidence
    path: PathRecord

    def figures(self, model: int) -> dict[str, Any]:
        def beside(values: np.ndarray, **more: float) -> BesideUnconstrained:
            return BesideUnconstrained(
                model=float(values[model]), unconstrained=float(values[self._start]), **more
            )

        labelled = None
        if self.cells is not None:
            labelled = LabelledOutcomes(
                rows="safety" if self.path.candidate_cells is None else "candidate",
                count=int(self.cells[0].sum()),
                accuracy=beside(self.accuracy),
                cost=beside(self.cost, blind=self.loss.blind_cost(self.cells[0])),
            )
        outcomes = DecisionOutcomes(
            selection_rate=beside(self.selection_rate()) if self.rows() else None,
            changed=finite(self.changed[model]),
            labelled=labelled,
        )
        changes = []
        for group in [(), *self._groups]:
            gained, lost = (int(each[model]) for each in self._changes(group))
            changes.append(
                Changes(group=group_name(group), rows=self.rows(group), to_positive=gained, to_negative=lost)
            )
        return {"outcomes": outcomes, "changes": changes}

    def columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        overall = {
            "selection_rate": self.selection_rate(),
            "changed": self.changed,
            "accuracy": self.accuracy,
            "cost": self.cost,
        }
        return overall, {f"PR({group_text(group)})": self.selection_rate(group) for group in self._groups}

    @property
    def loss(self) -> Costs:
        assert self.path.costs is not None
        return Costs(**self.path.costs.to_dict())

    @cached_property
    def cells(self) -> np.ndarray | None:
        """Of the labelled rows."""
        stats = self.evidence.stats
        cells = stats.cells_of(labelled_strata(stats.strata))
        if cells.any():
            return cells
        return None if self.path.candidate_cells is None else np.array(self.path.candidate_cells)

    @property
    def accuracy(self) -> np.ndarray:
        if self.cells is None:
            return self._unknown
        return self.cells[:, sorted(RIGHT)].sum(axis=1) / self.cells.sum(axis=1)

    @property
    def cost(self) -> np.ndarray:
        if self.cells is None:
            return self._unknown
        return self.loss.cost(self.cells)

    @property
    def changed(self) -> np.ndarray:
        return self._share(np.add(*self._changes(())), ())

    def rows(self, group: Group = ()) -> int:
        """That are counted: none, if they are too few."""
        return int(self.evidence.stats.cells_of(self._members(group))[0].sum())

    def selection_rate(self, group: Group = ()) -> np.ndarray:
        cells = self.evidence.stats.cells_of(self._members(group))
        return self._share(cells[:, sorted(DECIDED_POSITIVE)].sum(axis=1), group)

    @property
    def _start(self) -> int:
        return self.evidence.unconstrained or 0

    @property
    def _unknown(self) -> np.ndarray:
        return np.full(len(self.path.multipliers), np.nan)

    @cached_property
    def _groups(self) -> list[Group]:
        """Those of each sensitive column, and then the intersections that a constraint names."""
        strata = sensitive_strata(self.evidence.stats.strata)
        single = [group for column in strata.columns for group in strata.groups((column,))]
        named = [without_source(each.group) for each in self.evidence.claim.estimands]
        return [group for group in dict.fromkeys([*single, *named]) if group and self.rows(group)]

    def _members(self, group: Group) -> np.ndarray:
        strata = self.evidence.stats.strata
        return strata.members(group) & applicant_strata(strata)

    def _share(self, counts: np.ndarray, group: Group) -> np.ndarray:
        if not self.rows(group):
            return self._unknown
        return counts / self.rows(group)

    @cached_property
    def _changed(self) -> tuple[np.ndarray, np.ndarray]:
        return changed_decisions(self.path, self.evidence.stats, self._start)

    def _changes(self, group: Group) -> list[np.ndarray]:
        parts = self.evidence.stats.parts_of(self._members(group))
        return [each[:, parts].sum(axis=1) for each in self._changed]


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
