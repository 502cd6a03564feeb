"""What the base of a family is made from: our logistic model, an estimator to fit, or a rule that exists."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from ..data.cutoffs import check_naming
from ..data.labels import classes_without_labels
from ..data.sample import Outputs, Sample
from ..errors import InputError
from ..guarantee.cells import cohort_of
from ..guarantee.means import STATISTICS
from ..guarantee.measures import COST, Scale
from ..guarantee.safety import Claim
from ..models.responses import classes_of, frozen_parts, is_fitted, is_frozen, own_cut_off, thresholder_in
from ..spelling import value_text
from .family import Family
from .forecast import PieceModel
from .given_family import given_family
from .given_rule import GivenRule, Scored, column_scores, trained_scores
from .ground import Decided, Ground
from .logistic import logistic_family
from .objective import RATE_TOLERANCE, Objective, OperatingPoint
from .variant import Variant

_FEWEST_OF_A_CLASS = 10  # that cross-fitting a user's estimator can work with


@dataclass(frozen=True)
class Recipe:
    """A classifier's."""

    kind: ClassVar[str] = "classifier"
    own_model: ClassVar[str] = "logistic"

    estimator: Any = None
    prefit: bool = False
    score_column: Any = None
    point: OperatingPoint = field(default_factory=OperatingPoint)
    low_is_positive: bool = False
    positive_class: Any = None  # which of a trained model's classes is the positive label

    def check(self) -> None:
        self.check_source()
        if self.low_is_positive and self.score_column is None:
            raise InputError(
                "low_is_positive turns a column of scores round, so it needs score_column (data.score). For a model, "
                "name the favourable label with pos_label (data.positive)."
            )
        if (
            self.estimator is not None
            and (part := thresholder_in(self.estimator)) is not None
            and str(self.point)
        ):
            raise InputError(
                f"{self.point} and {type(part).__name__} each set the cut-off. Give only one of them."
            )
        if not self.is_given and not 0 < self.objective.cut_off < 1:
            raise InputError(
                "For a model that is trained here, the threshold is on the chance of the positive label, so it must "
                "lie strictly between 0 and 1. For scores on another scale, name their column: score_column (data.score)."
            )

    def check_source(self) -> None:
        if self.prefit not in (True, False):
            raise InputError(f"prefit must be True or False, not {self.prefit!r}.")
        if not isinstance(self.low_is_positive, bool | np.bool_):
            raise InputError(f"low_is_positive must be True or False, not {self.low_is_positive!r}.")
        if self.positive_class is not None and not (self.is_trained and self.kind == "classifier"):
            raise InputError(
                "positive_class names one of a trained classifier's classes, so it needs prefit."
            )
        if self.score_column is not None:
            if not isinstance(self.score_column, str | Integral):
                raise InputError("score_column takes the name of a column of X, not the scores themselves.")
            if self.estimator is not None or self.prefit:
                raise InputError(
                    "score_column (data.score) takes the place of estimator and prefit. Give one or the other."
                )
        elif self.prefit and self.estimator is None:
            raise InputError(
                "prefit needs the trained model as estimator. For a column of scores, use score_column."
            )
        elif self.prefit and not self.is_frozen and not is_fitted(self.estimator):
            raise InputError("prefit is on, but the estimator is not fitted. Train it first, on other rows.")

    def scale_of(self, name: str) -> Scale:
        """What sets the range of a measure with this name."""
        if name in STATISTICS:
            raise InputError(
                f"{name} measures a regressor's predictions. Use SeldonianRegressor, or task=regression, "
                "with the label's range."
            )
        if name == COST and self.point.costs is None:
            raise InputError("COST needs the cost of each error, as in costs={'FP': 5, 'FN': 1}.")
        return (self.point.objective.fp, self.point.objective.fn) if name == COST else ()

    @property
    def trained(self) -> Any:
        return (
            self.estimator.estimator if type(self.estimator).__name__ == "FrozenEstimator" else self.estimator
        )

    @property
    def is_frozen(self) -> bool:
        return self.estimator is not None and is_frozen(self.estimator)

    @property
    def is_trained(self) -> bool:
        return bool(self.prefit) or self.is_frozen

    @property
    def is_given(self) -> bool:
        return self.is_trained or self.score_column is not None

    @property
    def objective(self) -> Objective:
        """Of a model that is trained here, as far as it is known beforehand."""
        own = None if self.estimator is None else own_cut_off(self.estimator)
        return self.point.objective if own is None else Objective.at(own)

    @property
    def direction(self) -> dict[str, Any]:
        """The settings that say which way a given rule's scores run, where they are set."""
        if self.positive_class is not None:
            return {"positive_class": value_text(self.positive_class)}
        return {"low_is_positive": True} if self.low_is_positive else {}

    def labelling(self, y: Any, pos_label: Any) -> dict[str, Any]:
        """How `read_sample` is to read y. With no labels, it needs the decisions' names."""
        if y is not None or not self.is_given:
            return {"pos_label": pos_label}
        known = classes_of(self.trained) if self.is_trained else None
        if self.score_column is not None:
            check_naming(pos_label, self.low_is_positive)
        elif self.positive_class is not None and pos_label is None:
            pos_label = self.positive_class
        elif self.positive_class is not None:
            known = None
        return {"classes": classes_without_labels(pos_label, known), "pos_label": pos_label}

    def outputs(self, rows: Sample) -> Outputs | None:
        """A given rule's scores."""
        if not self.is_given:
            return None
        scored = self._scored(rows)
        return Outputs(scored.values, scored.column or scored.name, -1 if self.low_is_positive else 1)

    def check_rows(self, rows: Sample) -> None:
        if self.is_given:
            rule = self.rule(rows)
            score = rule.scored.values
            self.check_decisions(
                rule.accepted, rows, f": {rule.scored.name} runs from {score.min():g} to {score.max():g}"
            )
            return
        for part in frozen_parts(self.estimator) if self.estimator is not None else ():
            if hasattr(part, "classes_") and not set(classes_of(part)) == set(rows.classes) == {0, 1}:
                raise InputError(
                    "The estimator is fitted here, on labels that its FrozenEstimator may not mean alike. "
                    "Train the whole of it first, on other rows, and use prefit=True."
                )

    def check_decisions(self, accepted: np.ndarray, rows: Sample, why: str = "") -> None:
        """One decision for all is even-handed, so a cut-off on the wrong scale would be certified."""
        if accepted.all() or not accepted.any():
            raise InputError(
                f"{str(self.point) or 'The usual cut-off'} gives every row the same decision{why}."
            )
        wanted, own = self.point.selection_rate, accepted[rows.applicant_rows]
        if wanted is not None and abs(own.mean() - wanted) > RATE_TOLERANCE + 1 / len(own):
            raise InputError(
                f"selection_rate={wanted} cannot be kept: so many rows share one score that the nearest cut-off "
                f"selects {own.mean():.1%}. Use finer scores, or give threshold."
            )

    def _scored(self, rows: Sample) -> Scored:
        if self.score_column is not None:
            return column_scores(rows, self.score_column, self.low_is_positive)
        return trained_scores(rows, self.trained, self.positive_class)

    def rule(self, rows: Sample) -> GivenRule:
        return GivenRule.of(self._scored(rows), rows, self.point)

    def ground(self, rows: Sample, claim: Claim, variant: Variant, use_sensitive: bool, seed: int) -> Ground:
        """One fit serves searches at any sizes."""
        pieces = PieceModel(claim, variant, rows.any_tally(claim))
        family = self._family(rows, pieces, use_sensitive, seed)
        if self.point.selection_rate is not None:
            family = replace(family, applicants=rows.applicant_rows)
        return Decided(family, pieces, cohort_of(rows.counted[0], rows.labels))

    def _family(self, rows: Sample, pieces: PieceModel, use_sensitive: bool, seed: int) -> Family:
        features = rows.learnable(use_sensitive)
        if self.is_given:
            return given_family(self.rule(rows), rows, features, pieces.rates)
        costs = np.unique(np.hstack([pieces.event_costs, pieces.row_costs]), axis=1)
        costs = costs[:, costs.any(axis=0)] if costs.any() else costs
        rarest = int(np.bincount(rows.labels[rows.labelled_rows], minlength=2).min())
        if self.estimator is not None and rarest >= _FEWEST_OF_A_CLASS:
            from .any_model import estimator_family  # scikit-learn's ensembles are slow to import

            return estimator_family(self.estimator, rows, features, costs, self.point, seed)
        own = None if self.estimator is None else own_cut_off(self.estimator, rows.classes)
        objective = self.point.objective if own is None else Objective.at(own)
        family = logistic_family(rows, features, costs[cohort_of(rows.counted[0], rows.labels)], objective)
        if self.estimator is None:
            return family
        note = f"A class has only {rarest} candidate row(s), so logistic regression replaced the estimator."
        return replace(family, notes=(*family.notes, note))
