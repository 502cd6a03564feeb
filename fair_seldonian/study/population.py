"""A table taken as the whole population: samples are drawn from it, and the truth about a model is counted on it.

Without replacement the table is itself a sample, so the truth is estimated on the rows that a trial did not draw.
It is the labelled rows, or a file of unlabelled rows for the constraints that need no label. The rule that reads
nothing is the cheaper constant, or a lottery at `selection_rate`. With no labels, cost is the share of decisions changed.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..constraints.builders import Definition
from ..constraints.formulas import group_text
from ..constraints.resolution import requests_in
from ..data.encoder import Encoder
from ..data.sample import Sample
from ..data.sensitive import MAX_GROUPS
from ..data.targets import Binary, Continuous, Multiclass, Target
from ..guarantee.expression import Expression, Operation, conjuncts
from ..guarantee.groups import Strata, applicant_strata, labelled_strata
from ..guarantee.means import Group
from ..guarantee.measures import scaled_mean
from ..guarantee.reweighting import Weights as SurveyWeights
from ..guarantee.safety import Claim
from ..guarantee.statistics import SufficientStatistics
from ..options import Options
from ..selection.linear_models import fit_least_squares, fit_logistic, fit_multinomial
from ..selection.loss import Costs, ErrorRate, Loss, SquaredError
from ..selection.specification import ClassifierSpecification, RegressorSpecification
from ..spelling import value_text
from .holdout import Holdout, as_target, person_weights
from .summary import OUTCOMES
from .truth import Outcome, TestTable


class Weights(NamedTuple):
    """Of each row of the table, in one trial."""

    population: np.ndarray  # for the true g
    held_out: np.ndarray  # for accuracy, cost and usefulness


class Judged(NamedTuple):
    stats: SufficientStatistics
    figures: dict[str, float]
    is_good: bool  # enough to be useful, if it is fair


@dataclass(frozen=True)
class ReferenceModel:
    """What a study's models are held against: the user's own rule, or else the linear model, cross-validated."""

    loss: Loss
    outputs: np.ndarray
    cost: float
    blind_cost: float
    is_given: bool

    def describe(self) -> dict[str, Any] | None:
        """None for plain accuracy."""
        if getattr(self.loss, "is_plain", False) and not self.is_given:
            return None
        costs = {"cost": self.cost, "blind_cost": self.blind_cost, "is_given": self.is_given}
        return self.loss.describe() | costs


class Population(ABC):
    recorded: tuple[str, ...]  # the measures that a trial keeps for each group
    held_out_measures: ClassVar[tuple[str, ...]]  # those that would flatter a model on rows that it saw
    outcome_names: ClassVar[tuple[str, ...]]
    test_outcomes: ClassVar[dict[str, Outcome]]
    majority_accuracy = math.nan

    def __init__(self, sample: Sample, *, replaces: bool = True, test: Sample | None = None) -> None:
        """`test` is another table, on which the returned models are also scored."""
        if isinstance(weights := sample.reweighting, SurveyWeights) and weights.max_weight is None:
            sample = replace(sample, reweighting=replace(weights, max_weight=float(weights.values.max())))
        self.sample, groups = sample, _named_groups(sample.strata)
        self.replaces, self.test = replaces, None if test is None else TestTable(test, self.test_outcomes)
        self.weights, self.holdout = as_target(sample, person_weights(sample)), Holdout(sample)
        self.rate_names = [f"{measure}({name})" for name in groups for measure in self.recorded]
        self._groups = list(groups.values())
        self._references: dict[str, ReferenceModel] = {}

    @abstractmethod
    def _fit_linear(self, matrix: Any, labels: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _reference_rule(self, specification: Any) -> tuple[Loss, np.ndarray]:
        """The loss, and the reference model's outputs."""

    @abstractmethod
    def _outcomes(
        self, outputs: np.ndarray, reference: ReferenceModel, weights: Weights, cost: float
    ) -> dict[str, float]: ...

    @property
    def tables(self) -> list[Sample]:
        """Those whose every row a returned model decides."""
        return [self.sample, *([self.test.sample] if self.test else [])]

    @property
    def identity(self) -> tuple[object, ...]:
        return identity_of(self.tables, self.replaces)

    def reference_model(self, options: Options) -> ReferenceModel:
        if options.rule_key not in self._references:
            loss, outputs = self._reference_rule(options.specification)
            _, cost, blind = self._costs(loss, outputs, outputs, self.weights)
            self._references[options.rule_key] = ReferenceModel(
                loss, outputs, cost, blind, options.specification.is_given
            )
        return self._references[options.rule_key]

    def judged(self, options: Options, claim: Claim, outputs: np.ndarray, weights: Weights) -> Judged:
        """From a model's output for every row of the table."""
        reference = self.reference_model(options)
        stats, held_out = (self.sample.expected_statistics(outputs, claim, each) for each in weights)
        # The reference model is scored on the same rows, so that their luck cancels.
        costs = self._costs(reference.loss, outputs, reference.outputs, weights.held_out)
        figures = self._outcomes(outputs, reference, weights, costs[0])
        figures |= self._by_group(stats, held_out, claim)
        return Judged(stats, figures, is_useful(*costs, is_given=reference.is_given))

    def true_g(self, claim: Claim, outputs: np.ndarray) -> float:
        """On the whole table; infinite where undefined."""
        return float(self.sample.expected_statistics(outputs, claim, self.weights).value(claim.expression)[0])

    def _costs(
        self, loss: Loss, outputs: np.ndarray, reference: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float, float]:
        """Of a model, of the reference model and of a rule that reads nothing. With no labels the second is the truth."""
        labelled = self.sample.sampling_frame.labelled
        rows = slice(labelled or None)
        truth, weights = (self.sample.labels if labelled else reference)[rows], weights[rows]
        own, theirs = (loss.mean(truth, each[rows], weights) for each in (outputs, reference))
        return own, theirs, loss.blind(truth, weights)

    def _by_group(
        self, population: SufficientStatistics, held_out: SufficientStatistics, claim: Claim
    ) -> dict[str, float]:
        """Each group's measures, named as a constraint would name them."""
        by_measure, scale = [], self.sample.target.scale_in(claim)
        for name in self.recorded:
            stats = held_out if name in self.held_out_measures else population
            table = labelled_strata if claim.catalogue[name].reads_labels else applicant_strata
            mean, low, high = scaled_mean(name, (), scale, claim.catalogue)
            rows, totals, _ = mean.readings @ ((self._members * table(stats.strata)) @ stats.counts[0]).T
            means = np.divide(totals, rows, out=np.full(rows.shape, np.nan), where=rows > 0)
            by_measure.append(float(low) + float(high - low) * means)
        return dict(zip(self.rate_names, np.ravel(by_measure, order="F").tolist(), strict=True))

    @cached_property
    def _linear_scores(self) -> np.ndarray:
        features = self.sample.inputs(use_sensitive=False)
        matrix = Encoder.fit(features).matrix(features, may_be_sparse=True)
        return self.holdout.cross_fitted(matrix, self.sample.labels, self._fit_linear)

    def trial_weights(self, n: int, drawn: np.ndarray) -> Weights:
        held_out, is_in = self.holdout.scoring_weights(drawn), self._drawable(n)
        if not self.replaces:
            # A drawn row's copies stay, or few of those who have many would stand for them all.
            person = np.arange(len(self.sample)) if self.sample.person is None else self.sample.person
            is_in = ~np.isin(person, person[drawn])
        held_out = np.pad(held_out, (0, len(self.sample) - len(held_out)))
        return Weights(
            *(as_target(self.sample, each) for each in (is_in * person_weights(self.sample), held_out))
        )

    def _drawable(self, n: int) -> np.ndarray:
        """Which rows are the population at this size."""
        is_aside = self.holdout.is_aside & (self.replaces and n >= self.holdout.set_aside_from)
        return ~np.pad(is_aside, (0, len(self.sample) - len(is_aside)))

    def serving(self, options: Options) -> Self:
        """With unlabelled rows to draw, if the options ask for some and the table has none."""
        if options.unlabeled_rows and self.sample.is_labelled is None:
            return self._with_unlabelled_copy
        return self

    @cached_property
    def _with_unlabelled_copy(self) -> Self:
        table, twin = self.sample, copy.copy(self)
        person = table.person
        if person is not None:
            person = np.r_[person, person + person.max() + 1]
        twin.sample = replace(
            table.take(np.tile(np.arange(len(table)), 2)),
            labels=np.pad(table.labels, (0, len(table)), constant_values=table.target.lowest),
            is_labelled=np.repeat([True, False], len(table)),
            person=person,
        )
        twin.weights = np.tile(self.weights, 2)
        twin._references = {}
        for name in ("_people", "_members"):
            vars(twin).pop(name, None)
        twin._linear_scores = np.tile(self._linear_scores, 2)
        return twin

    def draw(
        self, random: np.random.Generator, count: int, *, n: int, labelled: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """For a trial of size n: the rows of people drawn from one table, and whose each row is."""
        table, dtype = self.sample, np.min_scalar_type(len(self.sample))
        is_labelled = np.arange(len(table)) < table.sampling_frame.labelled
        frame = np.flatnonzero(self._drawable(n) & (is_labelled == labelled))
        if table.person is None:
            return random.choice(frame, count, self.replaces).astype(dtype), None
        rows, starts, sizes = self._people
        people = np.flatnonzero(np.bincount(table.person[frame]))
        drawn = random.choice(people, count, self.replaces)
        person = np.repeat(np.arange(count), sizes[drawn])
        within = np.arange(len(person)) - np.searchsorted(person, person)
        return rows[starts[drawn][person] + within].astype(dtype), person

    @cached_property
    def _people(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        assert self.sample.person is not None
        sizes = np.bincount(self.sample.person)
        return np.argsort(self.sample.person, kind="stable"), np.cumsum(sizes) - sizes, sizes

    @cached_property
    def _members(self) -> np.ndarray:
        return np.array([self.sample.counted[1].members(group) for group in self._groups], dtype=float)


class ClassificationPopulation(Population):
    recorded: tuple[str, ...] = ("PR", "TPR", "FPR", "PPV", "ACC")
    held_out_measures = ("ACC",)
    outcome_names = OUTCOMES
    error_rate: ClassVar = Costs()
    test_outcomes: ClassVar = {"accuracy": lambda _, *rows: 1 - Costs().mean(*rows), "cost": Costs.mean}

    def __init__(self, sample: Sample, **protocol: Any) -> None:
        super().__init__(sample, **protocol)
        self.reference_accuracy = math.nan
        if sample.sampling_frame.labelled:
            decisions = sample.target.outputs(self._linear_scores)
            _, errors, blind = self._costs(self.error_rate, decisions, decisions, self.weights)
            self.reference_accuracy, self.majority_accuracy = 1 - errors, 1 - blind

    def _fit_linear(self, matrix: Any, labels: np.ndarray) -> np.ndarray:
        return fit_logistic(matrix, labels)[0]

    def _reference_rule(self, specification: ClassifierSpecification) -> tuple[Loss, np.ndarray]:
        if specification.is_given:
            rule = specification.rule(self.sample)
            loss, decisions = rule.loss, rule.accepted
        else:
            loss, scores = specification.loss, self._linear_scores
            decisions = scores > loss.log_odds_cut_off(scores[self.sample.applicant_rows])
        if not self.sample.sampling_frame.labelled:  # a cost is then a changed decision
            loss = Costs(selection_rate=loss.selection_rate)
        return loss, decisions

    def _outcomes(
        self, outputs: np.ndarray, reference: ReferenceModel, weights: Weights, cost: float
    ) -> dict[str, float]:
        applicants, labelled = self.sample.applicant_rows, slice(self.sample.sampling_frame.labelled)

        def share(values: np.ndarray) -> float:
            return float(np.average(values[applicants], weights=weights.population[applicants]))

        if not labelled.stop:
            return {"selection_rate": share(outputs), "changed": cost}
        errors = Costs().mean(self.sample.labels[labelled], outputs[labelled], weights.held_out[labelled])
        changed = share(np.abs(outputs.astype(float) - reference.outputs))
        return {"selection_rate": share(outputs), "changed": changed, "accuracy": 1 - errors, "cost": cost}


class MulticlassPopulation(ClassificationPopulation):
    error_rate: ClassVar = ErrorRate()
    test_outcomes: ClassVar = {"accuracy": lambda *given: 1 - ErrorRate.mean(*given), "cost": ErrorRate.mean}

    def __init__(self, sample: Sample, **protocol: Any) -> None:
        self.recorded = (*(f"PR[{value_text(each)}]" for each in sample.classes), "ACC")
        super().__init__(sample, **protocol)

    def _fit_linear(self, matrix: Any, labels: np.ndarray) -> np.ndarray:
        return fit_multinomial(matrix, labels, len(self.sample.classes)).T

    def _reference_rule(self, specification: ClassifierSpecification) -> tuple[Loss, np.ndarray]:
        given = specification.outputs(self.sample)
        choices = self._linear_scores if given is None else given.values
        return self.error_rate, self.sample.target.outputs(choices)

    def _outcomes(
        self, outputs: np.ndarray, reference: ReferenceModel, weights: Weights, cost: float
    ) -> dict[str, float]:
        changed = self.error_rate.mean(reference.outputs, outputs, weights.population)
        return {"changed": changed} | (
            {"accuracy": 1 - cost, "cost": cost} if self.sample.sampling_frame.labelled else {}
        )


class RegressionPopulation(Population):
    recorded, held_out_measures = ("MEAN", "ME", "MAE", "MSE"), ("MAE", "MSE")
    outcome_names = ("mse",)
    test_outcomes: ClassVar = {"mse": SquaredError.mean}

    def _fit_linear(self, matrix: Any, labels: np.ndarray) -> np.ndarray:
        return fit_least_squares(matrix, labels)

    def _reference_rule(self, specification: RegressorSpecification) -> tuple[Loss, np.ndarray]:
        given = specification.outputs(self.sample)
        predictions = self._linear_scores if given is None else given.values
        return specification.loss, specification.target.outputs(predictions)

    def _outcomes(
        self, outputs: np.ndarray, reference: ReferenceModel, weights: Weights, cost: float
    ) -> dict[str, float]:
        return {"mse": cost if self.sample.sampling_frame.labelled else math.nan}


_POPULATIONS: dict[type[Target], Callable[..., Population]] = {
    Binary: ClassificationPopulation,
    Multiclass: MulticlassPopulation,
    Continuous: RegressionPopulation,
}


def population_of(sample: Sample, **protocol: Any) -> Population:
    return _POPULATIONS[type(sample.target)](sample, **protocol)


def identity_of(tables: Sequence[Sample], replaces: bool) -> tuple[object, ...]:
    """Equal for equal populations."""
    return (*((each.digest, each.label_name, each.target) for each in tables), replaces)


def true_gap(constraints: Any, constraint: Expression, stats: SufficientStatistics) -> float:
    """What one builder's tolerance limits, in its units: the largest difference or the smallest ratio."""
    request, *others = requests_in(constraints)
    if others or not isinstance(request, Definition):
        return math.nan
    if request.name != "disparate_impact":
        return float(stats.value(constraint)[0]) + request.tolerance
    sides = [part.operands for part in conjuncts(constraint) if isinstance(part, Operation)]
    # Each part is tolerance * b <= a.
    values = [(float(stats.value(scaled)[0]), float(stats.value(a)[0])) for scaled, a in sides]
    return min((request.tolerance * a / scaled for scaled, a in values if scaled > 0), default=math.nan)


def is_useful(cost: float, reference: float, blind: float, *, is_given: bool) -> bool:
    """Whether it is at least halfway from a rule that reads nothing to the reference model. A user's own rule always is."""
    limit = (min(reference, blind) + blind) / 2
    if is_given:
        limit = max(limit, reference)
    return cost <= limit * (1 + 1e-12)


def _named_groups(strata: Strata) -> dict[str, Group]:
    if strata.controls:
        within = [
            group for column in strata.sensitive for group in strata.groups(strata.controlled([column]))
        ]
        return {group_text(group): group for group in within[:MAX_GROUPS]}
    if len(strata.columns) < 2:
        groups = strata.groups(strata.columns)
        return {group_text(tuple((None, value) for _, value in group)): group for group in groups}
    groups = [group for column in strata.columns for group in strata.groups((column,))]
    if len(strata.values) <= MAX_GROUPS:
        groups += strata.groups(strata.columns)
    return {group_text(group): group for group in groups}
