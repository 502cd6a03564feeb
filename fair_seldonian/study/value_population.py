"""A regression's table as the whole population."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.encoder import Encoder
from ..guarantee.means import STATISTICS
from ..guarantee.measures import reads_labels
from ..guarantee.rows import STATISTIC_VALUES, ValueRows
from ..guarantee.safety import Claim
from ..guarantee.sources import applicant_strata, labelled_strata
from ..guarantee.tally import Tally
from ..selection.regression.families import fit_least_squares
from ..selection.regression.recipe import RegressionRecipe
from ..settings import Settings
from .sampling import Judged, Sampled, Weights, is_useful


@dataclass(frozen=True)
class ValueYardstick:
    """The user's predictions, or else cross-validated least squares. With no labels, the former are the truth."""

    predictions: np.ndarray
    mse: float
    constant_mse: float
    is_given: bool

    def describe(self) -> dict[str, Any]:
        return {"loss": "mse", "cost": self.mse, "blind_cost": self.constant_mse, "is_given": self.is_given}


class ValuePopulation(Sampled):
    recorded = STATISTICS
    outcome_names = ("mse",)

    def yardstick(self, settings: Settings) -> ValueYardstick:
        if settings.rule_key not in self._yardsticks:
            recipe, table = settings.recipe, self.dataset
            assert isinstance(recipe, RegressionRecipe) and table.y_range
            predictions = recipe.given(table).predictions if recipe.is_given else self._least_squares()
            predictions = np.clip(predictions, *table.y_range)
            errors = self._errors(predictions, predictions, self.weights)
            self._yardsticks[settings.rule_key] = ValueYardstick(predictions, *errors[1:], recipe.is_given)
        return self._yardsticks[settings.rule_key]

    def judged(self, settings: Settings, claim: Claim, outputs: np.ndarray, weights: Weights) -> Judged:
        yardstick = self.yardstick(settings)
        errors = self._errors(outputs, yardstick.predictions, weights.held_out)
        figures = {"mse": errors[0] if self.dataset.roster.labelled else math.nan}
        return Judged(
            self.tally(claim, outputs, weights.population),
            figures | self._by_group(outputs, weights),
            is_useful(*errors, is_given=yardstick.is_given),
        )

    def tally(self, claim: Claim, outputs: np.ndarray, weights: np.ndarray) -> Tally:
        stratum, strata = self.dataset.counted
        rows = ValueRows(stratum, self.dataset.labels, [outputs], claim.ranges, claim.statistics)
        return Tally(strata, rows.sums(len(strata.values), weights))

    def _errors(
        self, outputs: np.ndarray, reference: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float, float]:
        """The MSE of a model, of the yardstick and of the best constant. Over the labelled rows, if there are any."""
        labelled = self.dataset.roster.labelled
        truth, rows = self.dataset.labels if labelled else reference, slice(labelled or None)

        def mean(values: np.ndarray) -> float:
            return float(np.average(values[rows], weights=weights[rows]))

        return mean((outputs - truth) ** 2), mean((reference - truth) ** 2), mean((mean(truth) - truth) ** 2)

    def _by_group(self, predictions: np.ndarray, both: Weights) -> dict[str, float]:
        (stratum, strata), means = self.dataset.counted, []
        for name in self.recorded:
            weights = both.held_out if name in ("MAE", "MSE") else both.population
            members = self._members * (labelled_strata if reads_labels(name) else applicant_strata)(strata)
            values = STATISTIC_VALUES[name](predictions, self.dataset.labels)
            totals, rows = (members @ np.bincount(stratum, each) for each in (weights * values, weights))
            means.append(np.divide(totals, rows, out=np.full(rows.shape, np.nan), where=rows > 0))
        return dict(zip(self.rate_names, np.ravel(means, order="F").tolist(), strict=True))

    def _least_squares(self) -> np.ndarray:
        features = self.dataset.inputs(use_sensitive=False)
        matrix = Encoder.fit(features).matrix(features, may_be_sparse=True)
        return self.holdout.cross_fitted(matrix, self.dataset.labels, fit_least_squares)
