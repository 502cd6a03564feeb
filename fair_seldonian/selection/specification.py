"""A classifier and a regressor differ in their measures, their loss and their model. This is where.

A path's base is the built-in linear model, an estimator to fit, or a rule that exists.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ..constraints.resolution import tables_wanted
from ..data.encoder import Encoder
from ..data.features import Features, find_columns
from ..data.labels import checked_range, classes_without_labels
from ..data.outputs import (
    CutOff,
    LoggedDecisions,
    LoggedOutputs,
    LoggedPredictions,
    LoggedScores,
    Outputs,
    check_naming,
)
from ..data.sample import Sample
from ..data.targets import Binary, Continuous, Multiclass, Target, class_target
from ..declarations import OPTIONS, USUAL_MAX_SHIFT
from ..errors import InputError, estimator_faults
from ..findings import Finding, finding
from ..guarantee.groups import without_source
from ..guarantee.inequalities import Inequality
from ..guarantee.measures import MEASURES, PREDICTION_MEASURES, Scale, split_name, uses_costs
from ..guarantee.safety import Claim
from ..models.adjustments import Shift
from ..models.estimator_scorers import RegressorScorer
from ..models.monotone import monotone_columns
from ..models.responses import (
    classes_of,
    frozen_parts,
    is_fitted,
    is_frozen,
    own_cut_off,
    predictions_of,
    thresholder_in,
)
from ..models.scorers import PredictionColumnScorer, Scorer, read_scores
from ..spelling import listing, matching, value_text
from .family import DecisionFamily, ModelFamily, least_squares_family, logistic_family, shifted_family
from .fingerprints import describe_estimator
from .forecast import NormalApproximation
from .given_model import (
    Scored,
    column_scores,
    inputs_for,
    score_column_name,
    trained_class_scores,
    trained_scores,
    unread_columns,
)
from .given_rule import GivenRule, given_family
from .group_plan import GroupPlan
from .loss import RATE_TOLERANCE, Costs, Loss, OperatingPoint, SquaredError
from .multiclass import MulticlassFamilies, MulticlassProblem
from .problem import ClassificationProblem, RegressionProblem, SelectionProblem
from .restrictions import Permissions, about_monotone

if TYPE_CHECKING:
    from ..options import Options

_FEWEST_OF_A_CLASS = 10  # that cross-fitting a user's classifier can work with
_FEWEST_TO_CROSS_FIT = 20  # labelled rows, for a regressor
_MOSTLY = 0.5
_OF_TWO_CLASSES = ("score_column", "threshold", "costs", "selection_rate", "positive_class")
_ABOUT_POSITIVE_CLASS = "positive_class names one of a trained classifier's classes, so it needs prefit."


@dataclass(frozen=True)
class ModelSpecification(ABC):
    options: "Options"

    target_type: ClassVar[type[Target]]
    own_model: ClassVar[str]
    usual_inequality: ClassVar[str]  # where a variant's default is `exact`, which needs binomials
    described_options: ClassVar[tuple[str, ...]] = (  # those that `describe` stands for
        *("estimator", "prefit", "score_column", "threshold", "costs", "selection_rate"),
        *("low_is_positive", "positive_class", "y_range"),
    )

    @abstractmethod
    def scale_of(self, name: str) -> Scale:
        """What sets the range of the measure with this name. Refuses one that it does not have."""

    @property
    @abstractmethod
    def loss(self) -> Loss:
        """Of a model that is trained here, as far as it is known beforehand."""

    @property
    @abstractmethod
    def target(self) -> Target:
        """As far as it is known before the labels are read."""

    def target_without_labels(self) -> Target:
        """Of a given rule."""
        return self.target

    @property
    @abstractmethod
    def logged_outputs(self) -> type[LoggedOutputs]:
        """What an audit or a monitor is given."""

    @property
    @abstractmethod
    def cut_off(self) -> CutOff | None:
        """That makes those into decisions."""

    @property
    @abstractmethod
    def describes_at_median(self) -> bool:
        """Whether an audit's rates are of the outputs above the median of all the rows."""

    def with_usual_positive(self, label: Any) -> "Options":
        """The options, for a table whose positive label is known."""
        return self.options

    @abstractmethod
    def given_outputs(self, rows: Sample) -> Outputs:
        """A given rule's scores or predictions."""

    @abstractmethod
    def check_rows(self, rows: Sample) -> None:
        """Refuses a given rule that is on the wrong scale."""

    @abstractmethod
    def problem(self, rows: Sample, claim: Claim) -> SelectionProblem:
        """From the candidate rows. One fit serves searches at any sizes."""

    def check_target(self, target: Target) -> None:
        """Refuses, for several classes, the options that rest on one score."""
        given = [name for name in _OF_TWO_CLASSES if getattr(self.options, name) is not OPTIONS[name].default]
        if len(target.classes) > 2 and given:
            raise InputError(
                f"{given[0]} is for two classes, and there are {len(target.classes)}: {listing(target.classes)}. With "
                "several, give a trained model or its decisions. Or make the label one class against the rest."
            )

    def check_unconstrained(self, base: np.ndarray, rows: Sample) -> None:  # noqa: B027
        """Refuses an operating point that the unconstrained model's scores cannot keep."""

    def check(self) -> None:
        options = self.options
        if options.estimator is not None:
            _check_estimator(options.estimator, self.target_type.estimator_kind)
        self._check_options()
        if options.score_column is not None:
            if not isinstance(options.score_column, str | Integral):
                raise InputError("score_column takes the name of a column of X, not the scores themselves.")
            if options.estimator is not None or options.prefit:
                raise InputError(
                    "score_column (data.score) takes the place of estimator and prefit. Give one or the other."
                )
        elif options.prefit and options.estimator is None:
            raise InputError(
                "prefit needs the trained model as estimator. For a column of scores, use score_column."
            )
        elif options.prefit and not is_frozen(options.estimator) and not is_fitted(options.estimator):
            raise InputError("prefit is on, but the estimator is not fitted. Train it first, on other rows.")
        if options.max_shift != USUAL_MAX_SHIFT and options.estimator is None and not self.is_given:
            raise InputError(
                "max_shift limits the adjustment of your own model, so it needs estimator or score_column (data.score). "
                "The built-in linear model is fitted to the constraint, and not adjusted."
            )
        if options.constraints is not None:
            for name in chain.from_iterable(tables_wanted(options.constraints).values()):
                self.scale_of(name)

    @abstractmethod
    def _check_options(self) -> None: ...

    def check_constraint_is_given(self) -> None:  # noqa: B027
        pass

    def permissions(self, rows: Sample) -> Permissions:
        """Refuses a name in `adjust_on` that is no column that the model may read."""
        options, named = self.options, self.options.adjust_on
        if named is None:
            return Permissions(options.max_shift, None)
        names = [each.name for each in rows.inputs(options.use_sensitive).columns]
        has_names = hasattr(rows.features.given, "columns")
        wanted = [str(each) if has_names or isinstance(each, str) else f"x{each}" for each in named]
        for name in wanted:
            if not options.use_sensitive and matching(name, rows.strata.sensitive):
                raise InputError(
                    f"adjust_on names the sensitive column {name!r}. To read it, set use_sensitive."
                )
        found = set(find_columns(wanted, names, "For adjust_on, X"))
        if options.use_sensitive and found >= set(rows.strata.sensitive):
            found.add(names[-1])  # their combinations
        return Permissions(options.max_shift, frozenset(found))

    def outputs(self, rows: Sample) -> Outputs | None:
        return self.given_outputs(rows) if self.is_given else None

    @property
    def point(self) -> OperatingPoint:
        """An audit's threshold cuts its outputs as they are read, and places no model."""
        options = self.options
        return OperatingPoint(
            None if options.is_audit else options.threshold, options.costs, options.selection_rate
        )

    @property
    def low_is_positive(self) -> bool:
        return bool(self.options.low_is_positive) and not self.options.is_audit

    @property
    def trained(self) -> Any:
        estimator = self.options.estimator
        if type(estimator).__name__ == "FrozenEstimator":
            return estimator.estimator
        return estimator

    @property
    def is_trained(self) -> bool:
        return bool(self.options.prefit) or is_frozen(self.options.estimator)

    @property
    def is_given(self) -> bool:
        return self.is_trained or self.options.score_column is not None

    @property
    def is_plain_classifier(self) -> bool:
        """Trained here, with no operating point: all that a study's built-in baselines can do."""
        return False

    @property
    def direction(self) -> dict[str, Any]:
        """The options that say which way a given rule's scores run, where they are set."""
        if self.options.positive_class is not None:
            return {"positive_class": value_text(self.options.positive_class)}
        if self.low_is_positive:
            return {"low_is_positive": True}
        return {}

    def describe(self) -> dict[str, Any]:
        options = self.options
        described: dict[str, Any] = {"estimator": self.own_model}
        if options.estimator is not None:
            described["estimator"] = describe_estimator(options.estimator, self.is_trained)
        if self.is_trained:
            described["prefit"] = True
        if options.score_column is not None:
            described |= {"score_column": str(options.score_column), "estimator": "none"}
        return described | self.point.describe() | self.direction

    def _approximation(self, rows: Sample, claim: Claim) -> NormalApproximation:
        return NormalApproximation(claim, self.options.chosen_variant, rows.row_counts(claim))


class ClassifierSpecification(ModelSpecification):
    target_type, own_model, usual_inequality = Binary, "logistic", Inequality.EXACT.value
    target = Binary()

    @property
    def logged_outputs(self) -> type[LoggedOutputs]:
        return LoggedScores if self.cut_off else LoggedDecisions

    @property
    def cut_off(self) -> CutOff | None:
        return CutOff.of(self.options.threshold, self.options.low_is_positive)

    @property
    def describes_at_median(self) -> bool:
        return self.cut_off is not None and self.cut_off.is_median

    def with_usual_positive(self, label: Any) -> "Options":
        if self.options.pos_label is None:
            return replace(self.options, pos_label=label)
        return self.options

    @property
    def is_plain_classifier(self) -> bool:
        return not self.is_given and not self.point.describe()

    def _check_options(self) -> None:
        estimator, point = self.options.estimator, self.point
        if self.options.y_range is not None:
            raise InputError("data.range is the range of a regression's label. Add task=regression.")
        if self.low_is_positive and self.options.score_column is None:
            raise InputError(
                "low_is_positive turns a column of scores round, so it needs score_column (data.score). For a model, "
                "name the favourable label with pos_label (data.positive)."
            )
        if str(point) and (part := thresholder_in(estimator)) is not None:
            raise InputError(
                f"{point} and {type(part).__name__} each set the cut-off. Give only one of them."
            )
        if not self.is_given and not 0 < self.loss.cut_off < 1:
            raise InputError(
                "For a model that is trained here, the threshold is on the chance of the positive label, so it must "
                "lie strictly between 0 and 1. For scores on another scale, name their column: score_column (data.score)."
            )
        if self.options.positive_class is not None and not self.is_trained:
            raise InputError(_ABOUT_POSITIVE_CLASS)

    def scale_of(self, name: str) -> Scale:
        if name in PREDICTION_MEASURES:
            raise InputError(
                f"{name} measures a regressor's predictions. Use SeldonianRegressor, or task=regression, "
                "with the label's range."
            )
        if not uses_costs(name):
            return ()
        if self.options.costs is None:
            raise InputError(f"{name} needs the cost of each error, as in costs={{'FP': 5, 'FN': 1}}.")
        return self.point.loss.fp, self.point.loss.fn

    @property
    def loss(self) -> Costs:
        return self._loss(())

    def _loss(self, classes: tuple[Any, ...]) -> Costs:
        own = own_cut_off(self.options.estimator, classes)
        return self.point.loss if own is None else Costs.at(own)

    def target_without_labels(self) -> Binary:
        return class_target(self._classes_without_labels(), self.options.pos_label)

    def _classes_without_labels(self) -> tuple[Any, ...]:
        pos_label, positive_class = self.options.pos_label, self.options.positive_class
        if not self.is_trained:
            check_naming(pos_label, self.low_is_positive)
            return classes_without_labels(pos_label)
        known = classes_of(self.trained)
        if positive_class is None:
            return classes_without_labels(pos_label, known)
        if pos_label is None:
            return classes_without_labels(positive_class, known)
        return classes_without_labels(pos_label)

    def given_outputs(self, rows: Sample) -> Outputs:
        if isinstance(rows.target, Multiclass):
            return Outputs(
                rows.target.outputs(trained_class_scores(rows, self.trained)[1]),
                "the trained model's decisions",
            )
        scored = self._scored(rows)
        return Outputs(scored.values, scored.column or scored.name, -1 if self.low_is_positive else 1)

    def check_rows(self, rows: Sample) -> None:
        if self.is_given and isinstance(rows.target, Multiclass):
            self._check_decisions(rows.outputs == rows.outputs[0], rows)
        elif self.is_given:
            rule = self.rule(rows)
            score = rule.scored.values
            self._check_decisions(
                rule.accepted, rows, f": {rule.scored.name} runs from {score.min():g} to {score.max():g}"
            )
        elif self.options.estimator is not None:
            for part in frozen_parts(self.options.estimator):
                if hasattr(part, "classes_") and not set(classes_of(part)) == set(rows.classes) == {0, 1}:
                    raise InputError(
                        "The estimator is fitted here, on labels that its FrozenEstimator may not mean alike. "
                        "Train the whole of it first, on other rows, and use prefit=True."
                    )

    def check_unconstrained(self, base: np.ndarray, rows: Sample) -> None:
        if str(self.point):
            self._check_decisions(base > 0, rows)

    def _check_decisions(self, accepted: np.ndarray, rows: Sample, why: str = "") -> None:
        """One decision for all is even-handed, so a cut-off on the wrong scale would be certified."""
        if accepted.all() or not accepted.any():
            raise InputError(
                f"{str(self.point) or 'The usual cut-off'} gives every row the same decision{why}."
            )
        wanted, own = self.options.selection_rate, accepted[rows.applicant_rows]
        if wanted is not None and abs(own.mean() - wanted) > RATE_TOLERANCE + 1 / len(own):
            raise InputError(
                f"selection_rate={wanted} cannot be kept: so many rows share one score that the nearest cut-off "
                f"selects {own.mean():.1%}. Use finer scores, or give threshold."
            )

    def _scored(self, rows: Sample) -> Scored:
        if self.options.score_column is not None:
            return column_scores(rows, self.options.score_column, self.low_is_positive)
        return trained_scores(rows, self.trained, self.options.positive_class)

    def rule(self, rows: Sample) -> GivenRule:
        return GivenRule.of(self._scored(rows), rows, self.point)

    def _multiclass_family(self, rows: Sample, approximation: NormalApproximation) -> ModelFamily:
        options = self.options
        families = MulticlassFamilies(
            rows, rows.learnable(options.use_sensitive), approximation, self.permissions(rows)
        )
        if self.is_given:
            return families.trained(self.trained)
        if self._fits_estimator(rows):
            return families.fitted(options.estimator, options.seed)
        return families.logistic().noting(*self._about_a_replacement(rows))

    def _fits_estimator(self, rows: Sample) -> bool:
        return self.options.estimator is not None and _rarest_class(rows) >= _FEWEST_OF_A_CLASS

    def _about_a_replacement(self, rows: Sample) -> list[Finding]:
        if self.options.estimator is None:
            return []
        return [finding("logistic_replaced_estimator", rows=_rarest_class(rows))]

    def problem(self, rows: Sample, claim: Claim) -> SelectionProblem:
        approximation = self._approximation(rows, claim)
        if isinstance(rows.target, Multiclass):
            return MulticlassProblem(self._multiclass_family(rows, approximation), approximation, rows)
        family = self._family(rows, approximation).weighted(rows.weights)
        if self.options.selection_rate is not None:
            family = replace(family, applicants=rows.applicant_rows)
        plan = GroupPlan.of(claim, rows, family) if self._may_cut_by_group(rows, claim) else None
        return ClassificationProblem(family, approximation, rows, group_plan=plan)

    def _may_cut_by_group(self, rows: Sample, claim: Claim) -> bool:
        """Its rule is exact, so it does not stand in for another variant, inequality or test that was asked for."""
        if not (
            self.options.use_sensitive
            and self.options.chosen_variant.by_group
            and claim.inequality.is_binomial
            and self.options.safety_test is None
            and rows.reweighting is None  # its plan counts every row alike
        ):
            return False
        named = {str(column) for each in claim.estimands for column, _ in without_source(each.group)}
        return not named & set(rows.strata.controls) and named <= set(
            self.permissions(rows).readable(rows.inputs(use_sensitive=True))
        )

    def _family(self, rows: Sample, approximation: NormalApproximation) -> DecisionFamily:
        estimator, features = self.options.estimator, rows.learnable(self.options.use_sensitive)
        permissions = self.permissions(rows)
        if self.is_given:
            return given_family(self.rule(rows), rows, features, approximation.rates, permissions)
        costs = np.unique(np.hstack([approximation.event_costs, approximation.row_costs]), axis=1)
        if costs.any():
            costs = costs[:, costs.any(axis=0)]
        if self._fits_estimator(rows):
            from .estimator_family import classifier_family

            return classifier_family(
                estimator, rows, features, costs, self.point, self.options.seed, permissions
            )
        family = logistic_family(rows, features, costs, self._loss(rows.classes), permissions)
        return family.noting(*self._about_a_replacement(rows))


def _rarest_class(rows: Sample) -> int:
    return int(np.bincount(rows.labels[rows.labelled_rows], minlength=len(rows.classes)).min())


class _GivenPredictions(NamedTuple):
    values: np.ndarray
    scorer: Callable[[Shift], Scorer]
    column: str | None = None
    unread: frozenset[str] = frozenset()  # columns that its model does without, so the tilt does too
    monotone: Callable[[Features], list[str]] = lambda _: []


class RegressorSpecification(ModelSpecification):
    target_type, own_model, usual_inequality = Continuous, "least squares", Inequality.HEDGED.value
    logged_outputs, loss, describes_at_median = LoggedPredictions, SquaredError(), True

    @property
    def target(self) -> Continuous:
        return Continuous(self.y_range)

    @property
    def cut_off(self) -> None:
        if self.options.threshold is not None:
            raise InputError(
                "A threshold makes decisions of scores, and a regression's predictions have none."
            )

    def _check_options(self) -> None:
        checked_range(self.options.y_range)
        if str(self.point):
            raise InputError(f"{self.point} sets a classifier's cut-off, and a regressor has none.")
        if self.options.pos_label is not None:
            raise InputError("pos_label (data.positive) names a class, and a regression has none.")
        if self.options.positive_class is not None:
            raise InputError(_ABOUT_POSITIVE_CLASS)

    def check_constraint_is_given(self) -> None:
        if self.options.constraints is None:
            raise InputError(
                "A regression has no default constraint. Give one, such as mean_error_parity(0.05) or, on the command "
                "line, constraint=mean_error_parity constraint.epsilon=0.05."
            )

    @property
    def y_range(self) -> tuple[float, float]:
        return checked_range(self.options.y_range)

    def scale_of(self, name: str) -> Scale:
        if split_name(name)[0] in MEASURES.keys() - PREDICTION_MEASURES:
            raise InputError(
                f"{name} measures a classifier's decisions. A regressor's measures are {', '.join(PREDICTION_MEASURES)}, "
                "as in mean_error_parity."
            )
        return self.y_range * 2

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"task": self.options.task, "y_range": list(self.y_range)}

    def given_outputs(self, rows: Sample) -> Outputs:
        return Outputs(self._given(rows).values, str(self.options.score_column))

    def check_rows(self, rows: Sample) -> None:
        """Clipped, predictions on the wrong scale would be one number for all, which is even-handed."""
        if not self.is_given:
            return
        predictions, (low, high) = self._given(rows).values, self.y_range
        if ((predictions < low) | (predictions > high)).mean() > _MOSTLY:
            raise InputError(
                f"Most of the given predictions lie outside the range {low:g} to {high:g}: they run from "
                f"{predictions.min():g} to {predictions.max():g}. Put them on the label's scale."
            )

    def _given(self, rows: Sample) -> _GivenPredictions:
        if self.options.score_column is not None:
            name = score_column_name(rows, self.options.score_column)
            scorer = partial(PredictionColumnScorer, name)
            return _GivenPredictions(read_scores(rows.features, name), scorer, name)
        asked, predictions = inputs_for(rows, self.trained, 0, partial(predictions_of, self.trained))
        return _GivenPredictions(
            predictions,
            partial(RegressorScorer, self.trained, asked, True),
            unread=unread_columns(rows, asked),
            monotone=partial(monotone_columns, self.trained, inputs=asked.inputs),
        )

    def problem(self, rows: Sample, claim: Claim) -> RegressionProblem:
        return RegressionProblem(
            self._family(rows, claim), self._approximation(rows, claim), rows, self.is_given
        )

    def _family(self, rows: Sample, claim: Claim) -> ModelFamily:
        estimator, features = self.options.estimator, rows.learnable(self.options.use_sensitive)
        permissions = self.permissions(rows)
        if self.is_given:
            given = self._given(rows)
            monotone = given.monotone(features)
            readable = permissions.readable(features, [given.column, *monotone], given.unread)
            encoder = Encoder.fit(features.only(readable))
            return shifted_family(
                rows, features, encoder, claim, given.values, given.scorer, readable, permissions.max_shift
            ).noting(*about_monotone(monotone))
        if estimator is not None and len(rows.labelled_rows) >= _FEWEST_TO_CROSS_FIT:
            from .estimator_family import regressor_family

            return regressor_family(estimator, rows, features, claim, self.options.seed, permissions)
        family = least_squares_family(rows, features, claim, permissions)
        if estimator is not None:
            return family.noting(finding("least_squares_replaced_estimator", rows=len(rows.labelled_rows)))
        return family


def _check_estimator(estimator: Any, kind: str) -> None:
    from sklearn.utils import get_tags

    with estimator_faults("say what it is"):
        is_instance = not isinstance(estimator, type) and hasattr(estimator, "__sklearn_tags__")
        if not is_instance or get_tags(estimator).estimator_type != kind:
            raise InputError(
                f"estimator must be an instance of a scikit-learn {kind}, not {estimator!r}. "
                "For any other trained model, put its scores in a column and name that as score_column."
            )
