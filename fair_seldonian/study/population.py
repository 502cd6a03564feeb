"""A classification's table as the whole population."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import logit

from ..constraints.binding import requests_in
from ..constraints.builders import Definition
from ..data.encoder import Encoder
from ..data.sample import Sample
from ..guarantee.cells import (
    EVERY_CELL,
    LABELLED_POSITIVE,
    RIGHT,
    cohort_of,
    cohort_sizes,
    counts_from,
    indicator,
)
from ..guarantee.expression import Expression, Operation, conjuncts
from ..guarantee.measures import ROWS_AND_EVENT, reads_labels
from ..guarantee.safety import Claim
from ..guarantee.sources import applicant_strata, labelled_strata
from ..guarantee.tally import Tally
from ..selection.logistic import fit_logistic
from ..selection.objective import Objective, cut_for_rate
from ..settings import Settings
from .sampling import Judged, Sampled, Weights, is_useful
from .summary import OUTCOMES
from .value_population import ValuePopulation

_BY_LABEL = (LABELLED_POSITIVE, EVERY_CELL - LABELLED_POSITIVE)


@dataclass(frozen=True)
class Yardstick:
    """The rule that a study's models are held against: the user's own, or else cross-validated logistic regression."""

    objective: Objective
    decisions: np.ndarray
    cost: float
    blind_cost: float
    is_given: bool

    def describe(self) -> dict[str, Any] | None:
        """None for plain accuracy."""
        if self.objective == Objective() and not self.is_given:
            return None
        return vars(self.objective) | {
            "cost": self.cost,
            "blind_cost": self.blind_cost,
            "is_given": self.is_given,
        }


class Population(Sampled):
    recorded = ("PR", "TPR", "FPR", "PPV", "ACC")
    outcome_names = OUTCOMES

    def __init__(self, dataset: Sample) -> None:
        super().__init__(dataset)
        labelled = dataset.labelled_rows
        self.majority_accuracy = self.reference_accuracy = math.nan
        self._log_odds = np.zeros(0)
        if len(labelled):
            features = dataset.inputs(use_sensitive=False)
            matrix = Encoder.fit(features).matrix(features, may_be_sparse=True)
            self._log_odds = self.holdout.cross_fitted(
                matrix, dataset.labels, lambda rows, labels: fit_logistic(rows, labels)[0]
            )
            cells = self.cells(self.tally(self._log_odds > 0))
            self.majority_accuracy = float(max(cells[list(each)].sum() for each in _BY_LABEL) / cells.sum())
            self.reference_accuracy = _accuracy(cells)

    def _double(self) -> Self:
        twin = super()._double()
        twin._log_odds = np.tile(self._log_odds, 2)
        return twin

    def judged(self, settings: Settings, claim: Claim, outputs: np.ndarray, weights: Weights) -> Judged:
        yardstick = self.yardstick(settings)
        tally, held_out = self.tally(outputs, weights.population), self.tally(outputs, weights.held_out)
        changes = np.abs(outputs.astype(float) - yardstick.decisions)
        figures = {"selection_rate": self.share(outputs, weights.population), **self._rates(tally, held_out)}
        # The yardstick is scored on the same rows, so that their luck cancels.
        reference = self._yardstick_cells(yardstick.decisions, weights.held_out)
        if self.dataset.roster.labelled:
            cells = self.cells(held_out)
            cost = float(yardstick.objective.cost(cells))
            changed = self.share(changes, weights.population)
            figures |= {"accuracy": _accuracy(cells), "cost": cost, "changed": changed}
        else:
            cost = figures["changed"] = self.share(changes, weights.held_out)
        costs = float(yardstick.objective.cost(reference)), yardstick.objective.blind_cost(reference)
        return Judged(tally, figures, is_useful(cost, *costs, is_given=yardstick.is_given))

    def tally(self, decisions: np.ndarray, weights: np.ndarray | None = None) -> Tally:
        """Of the whole table, unless `weights` say otherwise. A fractional decision is a randomised one."""
        stratum, strata = self.dataset.counted
        cohort, n_strata = cohort_of(stratum, self.dataset.labels), len(strata.values)
        weights = self.weights if weights is None else weights
        accepted = cohort_sizes(cohort, n_strata, decisions * weights)
        return Tally(strata, counts_from(cohort_sizes(cohort, n_strata, weights), accepted[None]))

    def cells(self, tally: Tally) -> np.ndarray:
        """The confusion counts of the labelled rows."""
        return tally.counts[0, labelled_strata(tally.strata)].sum(axis=0)

    def truth(self, constraint: Expression, tally: Tally) -> tuple[float, float]:
        """The g (infinite where undefined) and the accuracy of the rows that were tallied."""
        return float(tally.value(constraint)[0]), _accuracy(self.cells(tally))

    def share(self, values: np.ndarray, weights: np.ndarray) -> float:
        """A mean over the applicants."""
        rows = self.dataset.applicant_rows
        return float(np.average(values[rows], weights=weights[rows]))

    def _rates(self, population: Tally, held_out: Tally) -> dict[str, float]:
        """Each group's, named as a constraint would name them."""
        rates = []
        for name in self.recorded:
            tally = held_out if name == "ACC" else population
            table = labelled_strata if reads_labels(name) else applicant_strata
            cells = (self._members * table(tally.strata)) @ tally.counts[0]
            rows, events = (cells @ indicator(each) for each in ROWS_AND_EVENT[name])
            rates.append(np.divide(events, rows, out=np.full(rows.shape, np.nan), where=rows > 0))
        return dict(zip(self.rate_names, np.ravel(rates, order="F").tolist(), strict=True))

    def yardstick(self, settings: Settings) -> Yardstick:
        if settings.rule_key not in self._yardsticks:
            recipe, table = settings.recipe, self.dataset
            if recipe.is_given:
                rule = recipe.rule(table)
                objective, decisions = rule.objective, rule.accepted
            else:
                objective = recipe.objective
                rate, applicants = objective.selection_rate, self._log_odds[table.applicant_rows]
                decisions = self._log_odds > (
                    logit(objective.cut_off) if rate is None else cut_for_rate(applicants, rate)
                )
            if not table.roster.labelled:
                objective = Objective(selection_rate=objective.selection_rate)
            cells = self._yardstick_cells(decisions, self.weights)
            self._yardsticks[settings.rule_key] = Yardstick(
                objective,
                decisions,
                float(objective.cost(cells)),
                objective.blind_cost(cells),
                recipe.is_given,
            )
        return self._yardsticks[settings.rule_key]

    def _yardstick_cells(self, decisions: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """With no labels, the user's rule is the truth, and a cost is a changed decision."""
        if self.dataset.roster.labelled:
            return self.cells(self.tally(decisions, weights))
        selected = self.share(decisions, weights)
        return np.array([1 - selected, 0, 0, selected])


def _accuracy(cells: np.ndarray) -> float:
    return float(cells[list(RIGHT)].sum() / cells.sum()) if cells.any() else math.nan


def population_of(dataset: Sample) -> Sampled:
    return Population(dataset) if dataset.y_range is None else ValuePopulation(dataset)


def true_gap(constraints: Any, constraint: Expression, tally: Tally) -> float:
    """What one builder's tolerance limits, in its units: the largest difference or the smallest ratio."""
    request, *others = requests_in(constraints)
    if others or not isinstance(request, Definition):
        return math.nan
    if request.name != "disparate_impact":
        return float(tally.value(constraint)[0]) + request.tolerance
    sides = [part.operands for part in conjuncts(constraint) if isinstance(part, Operation)]
    # Each part is tolerance * b <= a.
    values = [(float(tally.value(scaled)[0]), float(tally.value(a)[0])) for scaled, a in sides]
    return min((request.tolerance * a / scaled for scaled, a in values if scaled > 0), default=math.nan)
