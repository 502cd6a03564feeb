"""A table taken as the whole population, so that the truth about any model can be counted."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit

from ..certificate.findings import conjuncts
from ..constraints.binding import requests_in
from ..constraints.builders import Definition
from ..constraints.text import group_text
from ..data.dataset import Dataset
from ..data.encoder import Encoder
from ..data.sensitive import MAX_GROUPS
from ..guarantee.cells import (
    EVERY_CELL,
    LABELLED_POSITIVE,
    RIGHT,
    cohort_of,
    cohort_sizes,
    counts_from,
    indicator,
)
from ..guarantee.expression import Expression, Measure, Operation
from ..guarantee.measures import ROWS_AND_EVENT, Group
from ..guarantee.sources import applicant_strata, labelled_strata, reads_labels
from ..guarantee.tally import Strata, Tally
from ..selection.logistic import fit_logistic
from ..selection.objective import Objective, cut_for_rate
from ..settings import Settings

_RECORDED = ("PR", "TPR", "FPR", "PPV", "ACC")
_BY_LABEL = (LABELLED_POSITIVE, EVERY_CELL - LABELLED_POSITIVE)


@dataclass(frozen=True)
class Yardstick:
    """The rule that a study's models are held against: the user's own, or else logistic regression on the whole table."""

    objective: Objective
    decisions: np.ndarray
    cost: float
    blind_cost: float
    is_given: bool

    @property
    def most_useful_cost(self) -> float:
        halfway = (self.cost + self.blind_cost) / 2
        return (max(halfway, self.cost) if self.is_given else halfway) + 1e-12

    def describe(self) -> dict[str, Any] | None:
        """None for plain accuracy."""
        if self.objective == Objective() and not self.is_given:
            return None
        return vars(self.objective) | {
            "cost": self.cost,
            "blind_cost": self.blind_cost,
            "is_given": self.is_given,
        }


class Population:
    """Where people have several rows, each person weighs the same."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, labelled = dataset, dataset.labelled_rows
        self.weights = None if dataset.person is None else 1 / np.bincount(dataset.person)[dataset.person]
        self.majority_accuracy = self.reference_accuracy = math.nan
        self._log_odds = np.zeros(0)
        if len(labelled):
            features = dataset.inputs(use_sensitive=False)
            matrix = Encoder.fit(features).matrix(features, may_be_sparse=True)
            known = matrix if len(labelled) == len(dataset) else matrix[labelled]
            self._log_odds = matrix @ fit_logistic(known, dataset.labels[labelled])[0]
            cells = self.cells(self.tally(self._log_odds > 0))
            self.majority_accuracy = float(max(cells[list(each)].sum() for each in _BY_LABEL) / cells.sum())
            self.reference_accuracy = float(cells[list(RIGHT)].sum() / cells.sum())
        groups = _named_groups(dataset.strata)
        self.rate_names = [f"{measure}({name})" for name in groups for measure in _RECORDED]
        self._groups = list(groups.values())
        self._yardsticks: dict[str, Yardstick] = {}

    @property
    def useful_accuracy(self) -> float:
        return (self.majority_accuracy + self.reference_accuracy) / 2

    def serving(self, settings: Settings) -> "Population":
        """With unlabelled rows to draw, if the settings ask for some and the table has none."""
        return self._doubled if settings.unlabeled_rows and self.dataset.is_labelled is None else self

    @cached_property
    def _doubled(self) -> "Population":
        table, twin = self.dataset, copy.copy(self)
        is_labelled = np.repeat([True, False], len(table))
        twin.dataset = replace(
            table.take(np.tile(np.arange(len(table)), 2)),
            labels=np.pad(table.labels, (0, len(table))),
            is_labelled=is_labelled,
            person=None
            if table.person is None
            else np.r_[table.person, table.person + table.person.max() + 1],
        )
        twin.weights = None if self.weights is None else np.tile(self.weights, 2)
        twin._log_odds, twin._yardsticks = np.tile(self._log_odds, 2), {}
        for name in ("_people", "_members"):
            vars(twin).pop(name, None)
        return twin

    def draw(
        self, random: np.random.Generator, n: int, *, labelled: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows of n people, drawn with replacement from one table, and which of the n each row belongs to."""
        table = self.dataset
        roster, dtype = table.roster, np.min_scalar_type(len(table))
        first, last = (0, roster.labelled) if labelled else (roster.labelled, len(table))
        if table.person is None:
            return (first + random.integers(last - first, size=n)).astype(dtype), None
        rows, starts, sizes = self._people
        drawn = random.integers(table.person[first:last].min(), table.person[first:last].max() + 1, size=n)
        person = np.repeat(np.arange(n), sizes[drawn])
        within = np.arange(len(person)) - np.searchsorted(person, person)
        return rows[starts[drawn][person] + within].astype(dtype), person

    @cached_property
    def _people(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        assert self.dataset.person is not None
        sizes = np.bincount(self.dataset.person)
        return np.argsort(self.dataset.person, kind="stable"), np.cumsum(sizes) - sizes, sizes

    def tally(self, decisions: np.ndarray) -> Tally:
        """A fractional decision is a randomised one."""
        stratum, strata = self.dataset.counted
        cohort, n_strata, weights = cohort_of(stratum, self.dataset.labels), len(strata.values), self.weights
        accepted = cohort_sizes(cohort, n_strata, decisions if weights is None else decisions * weights)
        return Tally(strata, counts_from(cohort_sizes(cohort, n_strata, weights), accepted[None]))

    def cells(self, tally: Tally) -> np.ndarray:
        """The confusion counts of the labelled rows."""
        return tally.counts[0, labelled_strata(tally.strata)].sum(axis=0)

    def truth(self, constraint: Expression, tally: Tally) -> tuple[float, float]:
        """The true g (infinite where undefined) and accuracy."""
        cells = self.cells(tally)
        return float(tally.value(constraint)[0]), float(
            cells[list(RIGHT)].sum() / cells.sum()
        ) if cells.any() else math.nan

    def share(self, values: np.ndarray) -> float:
        """A mean over the applicants."""
        rows = self.dataset.applicant_rows
        return float(np.average(values[rows], weights=None if self.weights is None else self.weights[rows]))

    def rates(self, tally: Tally) -> dict[str, float]:
        """Each group's, named as a constraint would name them."""
        rates = []
        for name in _RECORDED:
            table = labelled_strata if reads_labels(Measure(name)) else applicant_strata
            cells = (self._members * table(tally.strata)) @ tally.counts[0]
            rows, events = (cells @ indicator(each) for each in ROWS_AND_EVENT[name])
            rates.append(np.divide(events, rows, out=np.full(rows.shape, np.nan), where=rows > 0))
        return dict(zip(self.rate_names, np.ravel(rates, order="F").tolist(), strict=True))

    @cached_property
    def _members(self) -> np.ndarray:
        return np.array([self.dataset.counted[1].members(group) for group in self._groups], dtype=float)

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
            cells = self.cells(self.tally(decisions))
            if (
                not cells.any()
            ):  # with no labels, the user's rule is the truth, and a cost is a changed decision
                cells = np.array([1 - self.share(decisions), 0, 0, self.share(decisions)])
                objective = Objective(selection_rate=objective.selection_rate)
            self._yardsticks[settings.rule_key] = Yardstick(
                objective,
                decisions,
                float(objective.cost(cells)),
                objective.blind_cost(cells),
                recipe.is_given,
            )
        return self._yardsticks[settings.rule_key]

    def outcomes(
        self, settings: Settings, decisions: np.ndarray, tally: Tally
    ) -> tuple[dict[str, float], bool]:
        """A model's figures against the yardstick, and whether they are good enough to be useful."""
        yardstick, cells = self.yardstick(settings), self.cells(tally)
        cost = float(yardstick.objective.cost(cells)) if cells.any() else math.nan
        changed = self.share(np.abs(decisions.astype(float) - yardstick.decisions))
        figures = {"cost": cost, "selection_rate": self.share(decisions), "changed": changed}
        return figures, (cost if cells.any() else changed) <= yardstick.most_useful_cost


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


def _named_groups(strata: Strata) -> dict[str, Group]:
    if len(strata.columns) < 2:
        groups = strata.groups(strata.columns)
        return {group_text(tuple((None, value) for _, value in group)): group for group in groups}
    groups = [group for column in strata.columns for group in strata.groups((column,))]
    if len(strata.values) <= MAX_GROUPS:
        groups += strata.groups(strata.columns)
    return {group_text(group): group for group in groups}
