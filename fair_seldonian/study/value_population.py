"""A regression's table as the whole population."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.encoder import Encoder
from ..data.sample import Sample
from ..guarantee.means import STATISTICS
from ..guarantee.measures import reads_labels
from ..guarantee.rows import STATISTIC_VALUES, ValueRows
from ..guarantee.safety import Claim
from ..guarantee.sources import applicant_strata, labelled_strata
from ..guarantee.tally import Tally
from ..selection.regression.families import fit_least_squares
from ..selection.regression.recipe import RegressionRecipe
from ..settings import Settings
from .sampling import Judged, Sampled


@dataclass(frozen=True)
class ValueYardstick:
    """The user's predictions, or else least squares on the whole table. With no labels, the former are the truth."""

    predictions: np.ndarray
    mse: float
    constant_mse: float
    is_given: bool

    @property
    def most_useful_mse(self) -> float:
        return max((self.mse + self.constant_mse) / 2, self.mse) * (1 + 1e-12)

    def describe(self) -> dict[str, Any]:
        return {"loss": "mse", "cost": self.mse, "blind_cost": self.constant_mse, "is_given": self.is_given}


class ValuePopulation(Sampled):
    recorded = STATISTICS
    outcome_names = ("mse",)

    def yardstick(self, settings: Settings) -> ValueYardstick:
        if settings.rule_key not in self._yardsticks:
            recipe, table = settings.recipe, self.dataset
            assert isinstance(recipe, RegressionRecipe) and table.y_range
            predictions = np.clip(
                recipe.given(table).predictions if recipe.is_given else _least_squares(table), *table.y_range
            )
            truth = table.labels if table.roster.labelled else predictions
            constant = self._mean((truth - self._mean(truth)) ** 2)
            found = ValueYardstick(
                predictions, self._mean((predictions - truth) ** 2), constant, recipe.is_given
            )
            self._yardsticks[settings.rule_key] = found
        return self._yardsticks[settings.rule_key]

    def judged(self, settings: Settings, claim: Claim, outputs: np.ndarray) -> Judged:
        table, yardstick = self.dataset, self.yardstick(settings)
        stratum, strata = table.counted
        rows = ValueRows(stratum, table.labels, [outputs], claim.ranges, claim.statistics)
        mse = self._mean((outputs - (table.labels if table.roster.labelled else yardstick.predictions)) ** 2)
        figures = {"mse": mse if table.roster.labelled else math.nan, **self._by_group(outputs)}
        return Judged(
            Tally(strata, rows.sums(len(strata.values), self.weights)),
            figures,
            mse <= yardstick.most_useful_mse,
        )

    def _mean(self, values: np.ndarray) -> float:
        """Over the labelled rows, if there are any."""
        rows = slice(self.dataset.roster.labelled or None)
        return float(np.average(values[rows], weights=None if self.weights is None else self.weights[rows]))

    def _by_group(self, predictions: np.ndarray) -> dict[str, float]:
        (stratum, strata), means = self.dataset.counted, []
        weights = np.ones(len(stratum)) if self.weights is None else self.weights
        for name in self.recorded:
            members = self._members * (labelled_strata if reads_labels(name) else applicant_strata)(strata)
            values = STATISTIC_VALUES[name](predictions, self.dataset.labels)
            totals, rows = (members @ np.bincount(stratum, each) for each in (weights * values, weights))
            means.append(np.divide(totals, rows, out=np.full(rows.shape, np.nan), where=rows > 0))
        return dict(zip(self.rate_names, np.ravel(means, order="F").tolist(), strict=True))


def _least_squares(table: Sample) -> np.ndarray:
    features, labelled = table.inputs(use_sensitive=False), slice(table.roster.labelled)
    matrix = Encoder.fit(features).matrix(features, may_be_sparse=True)
    return matrix @ fit_least_squares(matrix[labelled], table.labels[labelled])
