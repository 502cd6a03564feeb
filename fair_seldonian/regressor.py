"""The scikit-learn face of a regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .auditing import warn_about
from .estimator_base import SeldonianEstimator
from .settings import REGRESSION, Settings


class SeldonianRegressor(RegressorMixin, SeldonianEstimator):
    """A regressor whose predictions meet the constraints, or No Solution Found.

    Over the training sample, the chance that `fit` finds a model which breaks any constraint is at most `delta`.
    `y_range` must hold every label that could occur, and be known before the rows are seen.
    docs/regression.md describes every parameter.
    """

    def __init__(
        self,
        constraints: Any = None,
        *,
        y_range: tuple[float, float] | None = None,
        delta: float = 0.05,
        variant: str = "tight",
        inequality: Any = None,
        candidate_ratio: float | str = 0.4,
        estimator: Any = None,
        use_sensitive: bool = False,
        random_state: int = 0,
        inflation: float = 2.0,
        prefit: bool = False,
        score_column: str | int | None = None,
        missing_groups: str = "error",
        unknown_groups: Sequence[Any] | None = None,
        missing_labels: str = "error",
    ) -> None:
        self.constraints = constraints
        self.y_range = y_range
        self.delta = delta
        self.variant = variant
        self.inequality = inequality
        self.candidate_ratio = candidate_ratio
        self.estimator = estimator
        self.use_sensitive = use_sensitive
        self.random_state = random_state
        self.inflation = inflation
        self.prefit = prefit
        self.score_column = score_column
        self.missing_groups = missing_groups
        self.unknown_groups = unknown_groups
        self.missing_labels = missing_labels

    def fit(
        self,
        X: Any,
        y: Any = None,
        sensitive_features: Any = None,
        *,
        unlabeled: Any = None,
        cluster: Any = None,
        count: Any = None,
    ) -> "SeldonianRegressor":
        self._begin_fit()
        settings = Settings(
            self.constraints,
            self.delta,
            self.variant,
            self.inequality,
            self.candidate_ratio,
            self.estimator,
            self.use_sensitive,
            self.random_state,
            self.inflation,
            prefit=self.prefit,
            score_column=self.score_column,
            task=REGRESSION,
            y_range=self.y_range,
            missing_groups=self.missing_groups,
            unknown_groups=self.unknown_groups,
            missing_labels=self.missing_labels,
        )
        dataset, outcome = self._run_stages(
            settings, X, y, sensitive_features, None, unlabeled=unlabeled, cluster=cluster, count=count
        )
        self._adopt(outcome.model, outcome.certificate, ())
        warn_about(self.certificate_, dataset.merged_spellings)
        return self

    def predict(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """The certified predictions, clipped as they were tested."""
        model = self._certified_model()
        return model.outputs(model.read(X, sensitive_features))
