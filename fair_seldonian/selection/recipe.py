"""What the base of a family is made from: our logistic model, an estimator to fit, or a rule that exists."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from ..data.identifiers import with_ids_marked
from ..data.labels import classes_without_labels
from ..data.sample import Sample
from ..errors import InputError, estimator_faults
from ..guarantee.cells import cohort_of
from ..guarantee.means import STATISTICS
from ..guarantee.measures import COST, Scale
from ..guarantee.safety import Claim
from ..models.responses import frozen_parts, is_fitted, is_frozen, own_cut_off, thresholder_in
from .family import Family
from .forecast import PieceModel
from .given_family import given_family
from .given_rule import GivenRule, column_scores, trained_scores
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

    def check(self) -> None:
        self.check_source()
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

    def labelling(self, y: Any, pos_label: Any) -> dict[str, Any]:
        """How `read_sample` is to read y. With no labels, it needs the decisions' names."""
        if y is not None or not self.is_given:
            return {"pos_label": pos_label}
        with estimator_faults("name its classes_"):
            return {
                "classes": classes_without_labels(
                    pos_label, self.estimator.classes_ if self.is_trained else None
                )
            }

    def check_rows(self, rows: Sample) -> None:
        if self.is_given:
            rule = self.rule(rows)
            score = rule.scored.values
            self.check_decisions(
                rule.accepted, rows, f": {rule.scored.name} runs from {score.min():g} to {score.max():g}"
            )
            return
        for part in frozen_parts(self.estimator) if self.estimator is not None else ():
            if hasattr(part, "classes_") and not (
                np.asarray(part.classes_).tolist() == list(rows.classes) == [0, 1]
            ):
                raise InputError(
                    "The estimator is fitted here on labels of 0 and 1, which its FrozenEstimator may not mean alike. "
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

    def rule(self, rows: Sample) -> GivenRule:
        if self.score_column is not None:
            return GivenRule.of(column_scores(rows, self.score_column), rows, self.point)
        return GivenRule.of(trained_scores(rows, self.trained), rows, self.point)

    def ground(self, rows: Sample, claim: Claim, variant: Variant, use_sensitive: bool, seed: int) -> Ground:
        """One fit serves searches at any sizes."""
        pieces = PieceModel(claim, variant, rows.any_tally(claim))
        family = self._family(rows, pieces, use_sensitive, seed)
        if self.point.selection_rate is not None:
            family = replace(family, applicants=rows.applicant_rows)
        return Decided(family, pieces, cohort_of(rows.counted[0], rows.labels))

    def _family(self, rows: Sample, pieces: PieceModel, use_sensitive: bool, seed: int) -> Family:
        features = with_ids_marked(rows.inputs(use_sensitive), rows.stratum, rows.strata.columns)
        if self.is_given:
            return given_family(self.rule(rows), rows, features, pieces.rates)
        costs = np.unique(np.hstack([pieces.event_costs, pieces.row_costs]), axis=1)
        costs = costs[:, costs.any(axis=0)] if costs.any() else costs
        rarest = int(np.bincount(rows.labels[rows.labelled_rows], minlength=2).min())
        if self.estimator is not None and rarest >= _FEWEST_OF_A_CLASS:
            from .any_model import estimator_family  # scikit-learn's ensembles are slow to import

            return estimator_family(self.estimator, rows, features, costs, self.point, seed)
        family = logistic_family(
            rows, features, costs[cohort_of(rows.counted[0], rows.labels)], self.objective
        )
        if self.estimator is None:
            return family
        note = f"A class has only {rarest} candidate row(s), so logistic regression replaced the estimator."
        return replace(family, notes=(*family.notes, note))
