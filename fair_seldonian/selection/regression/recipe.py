"""A regressor's recipe: the labels' range, and what its base is made from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...data.encoder import Encoder
from ...data.sample import Outputs, Sample
from ...data.targets import checked_range
from ...errors import InputError
from ...guarantee.means import STATISTICS
from ...guarantee.measures import Scale
from ...guarantee.safety import Claim
from ...models.prediction_column import PredictionColumnScorer
from ...models.regressor import RegressorScorer
from ...models.responses import predictions_of
from ...models.score_column import read_scores
from ...models.scorer import Scorer
from ...models.shift import Shift
from ...spelling import listing
from ..forecast import PieceModel
from ..recipe import Recipe
from ..variant import Variant
from ..wiring import score_column_name, unread_columns, wired
from .families import least_squares_family, regressor_family, shifted_family
from .ground import Predicted, ValueFamily

_FEWEST_TO_CROSS_FIT = 20
_MOSTLY = 0.5


class Given(NamedTuple):
    predictions: np.ndarray
    scorer: Callable[[Shift], Scorer]
    unread: frozenset[str]  # the columns that the tilt does without


@dataclass(frozen=True)
class RegressionRecipe(Recipe):
    kind: ClassVar[str] = "regressor"
    own_model: ClassVar[str] = "least squares"

    y_range: Any = None

    def check(self) -> None:
        checked_range(self.y_range)
        if str(self.point):
            raise InputError(f"{self.point} sets a classifier's cut-off, and a regressor has none.")
        self.check_source()

    def scale_of(self, name: str) -> Scale:
        if name not in STATISTICS:
            raise InputError(
                f"{name} measures a classifier's decisions. A regressor's measures are {', '.join(STATISTICS)}, "
                "as in mean_error_parity."
            )
        return checked_range(self.y_range) * 2

    def labelling(self, y: Any, pos_label: Any) -> dict[str, Any]:
        if pos_label is not None:
            raise InputError("pos_label (data.positive) names a class, and a regression has none.")
        return {"y_range": checked_range(self.y_range), "classes": () if self.is_given else None}

    def outputs(self, rows: Sample) -> Outputs | None:
        return Outputs(self.given(rows).predictions, str(self.score_column)) if self.is_given else None

    def check_rows(self, rows: Sample) -> None:
        """Clipped, predictions on the wrong scale would be one number for all, which is even-handed."""
        if self.is_given:
            predictions, (low, high) = self.given(rows).predictions, checked_range(self.y_range)
            if ((predictions < low) | (predictions > high)).mean() > _MOSTLY:
                raise InputError(
                    f"Most of the given predictions lie outside the range {low:g} to {high:g}: they run from "
                    f"{predictions.min():g} to {predictions.max():g}. Put them on the label's scale."
                )

    def given(self, rows: Sample) -> Given:
        if self.score_column is not None:
            name = score_column_name(rows, self.score_column)
            return Given(
                read_scores(rows.features, name), partial(PredictionColumnScorer, name), frozenset({name})
            )
        estimator = self.trained
        wiring, predictions = wired(rows, estimator, 0, partial(predictions_of, estimator))
        return Given(
            predictions, partial(RegressorScorer, estimator, wiring, True), unread_columns(rows, wiring)
        )

    def ground(
        self, rows: Sample, claim: Claim, variant: Variant, use_sensitive: bool, seed: int
    ) -> Predicted:
        family, labels = self._value_family(rows, claim, use_sensitive, seed), rows.labels[rows.labelled_rows]
        pieces = PieceModel(claim, variant, rows.any_tally(claim))
        return Predicted(
            family,
            pieces,
            rows.counted[0].astype(np.uint16),
            rows.labels,
            float(labels.std()) if len(labels) else 0.0,
        )

    def _value_family(self, rows: Sample, claim: Claim, use_sensitive: bool, seed: int) -> ValueFamily:
        features = rows.learnable(use_sensitive)
        if self.is_given:
            given = self.given(rows)
            others = tuple(each for each in features.columns if each.name not in given.unread)
            encoder = Encoder.fit(replace(features, columns=others))
            family = shifted_family(rows, features, encoder, claim, given.predictions, given.scorer)
            reads = (
                f"and {listing([each.name for each in encoder.parts], len(others))}"
                if encoder.parts
                else "alone"
            )
            notes = [f"The adjustment reads the prediction {reads}."] * (self.score_column is not None)
            return replace(family, notes=(*notes, *family.notes))
        if self.estimator is not None and len(rows.labelled_rows) >= _FEWEST_TO_CROSS_FIT:
            return regressor_family(self.estimator, rows, features, claim, seed)
        family = least_squares_family(rows, features, claim)
        note = f"With only {len(rows.labelled_rows)} labelled candidate row(s), least squares replaced the estimator."
        return family if self.estimator is None else replace(family, notes=(*family.notes, note))
