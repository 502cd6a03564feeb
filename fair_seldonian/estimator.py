"""The scikit-learn face of a classification."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from sklearn.base import ClassifierMixin

from .auditing import warn_about
from .certificate.record import Certificate
from .data.labels import in_sorted_order
from .estimator_base import SeldonianEstimator
from .models.model import Model
from .models.scorer import ClassScorer
from .settings import Settings
from .storage import old_pickles

old_pickles.register_module_names()


class SeldonianClassifier(ClassifierMixin, SeldonianEstimator):
    """A classifier whose decisions meet the constraints, or No Solution Found.

    Over the training sample, the chance that `fit` finds a model which breaks any constraint is at
    most `delta`. That is void if an earlier step learned from the same rows: put learned steps
    inside `estimator`. docs/python.md describes every parameter.
    """

    # For one that the first release pickled.
    inflation, prefit, low_is_positive, missing_groups, missing_labels = 2.0, False, False, "error", "error"
    positive_class: Any = None
    unknown_groups: Any = None
    score_column: Any = None
    threshold: Any = None
    costs: Any = None
    selection_rate: Any = None

    def __init__(
        self,
        constraints: Any = None,
        delta: float = 0.05,
        variant: str = "tight",
        inequality: Any = None,
        candidate_ratio: float | str = 0.4,
        estimator: Any = None,
        use_sensitive: bool = False,
        pos_label: Any = None,
        random_state: int = 0,
        *,
        inflation: float = 2.0,
        prefit: bool = False,
        score_column: str | int | None = None,
        threshold: float | None = None,
        costs: Mapping[str, float] | None = None,
        selection_rate: float | None = None,
        low_is_positive: bool = False,
        positive_class: Any = None,
        missing_groups: str = "error",
        unknown_groups: Sequence[Any] | None = None,
        missing_labels: str = "error",
    ) -> None:
        self.constraints = constraints
        self.delta = delta
        self.variant = variant
        self.inequality = inequality
        self.candidate_ratio = candidate_ratio
        self.estimator = estimator
        self.use_sensitive = use_sensitive
        self.pos_label = pos_label
        self.random_state = random_state
        self.inflation = inflation
        self.prefit = prefit
        self.score_column = score_column
        self.threshold = threshold
        self.costs = costs
        self.selection_rate = selection_rate
        self.low_is_positive = low_is_positive
        self.positive_class = positive_class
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
    ) -> "SeldonianClassifier":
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
            threshold=self.threshold,
            costs=self.costs,
            selection_rate=self.selection_rate,
            low_is_positive=self.low_is_positive,
            positive_class=self.positive_class,
            missing_groups=self.missing_groups,
            unknown_groups=self.unknown_groups,
            missing_labels=self.missing_labels,
        )
        dataset, outcome = self._run_stages(
            settings,
            X,
            y,
            sensitive_features,
            self.pos_label,
            unlabeled=unlabeled,
            cluster=cluster,
            count=count,
        )
        self._adopt(outcome.model, outcome.certificate, dataset.classes)
        warn_about(self.certificate_, dataset.merged_spellings)
        return self

    def decision_function(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """Positive exactly where `predict` gives `classes_[1]`."""
        score = self._score(X, sensitive_features)
        if self._is_positive_second:
            return score
        return np.where(score == 0, np.finfo(float).tiny, -score)  # a score of 0 is the negative label

    def predict(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """The certified decisions, in the labels that `fit` was given."""
        is_second = (self._score(X, sensitive_features) > 0) == self._is_positive_second
        return self.classes_[is_second.astype(int)]

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """Scores that agree with `predict`. They are not calibrated, and no other threshold is certified."""
        score = self._score(X, sensitive_features)
        chance = cast(ClassScorer, self._certified_model().scorer).probability(score)
        chance = np.where(score > 0, np.maximum(chance, 0.5 + 1e-15), np.minimum(chance, 0.5 - 1e-15))
        return np.column_stack([1 - chance, chance] if self._is_positive_second else [chance, 1 - chance])

    def _score(self, X: Any, sensitive_features: Any) -> np.ndarray:
        model = self._certified_model()
        return model.score(model.read(X, sensitive_features))

    @property
    def _is_positive_second(self) -> bool:
        return bool(self.classes_[1] == self._certified_model().classes[1])

    def _adopt(self, model: Model | None, certificate: Certificate, classes: tuple[Any, ...]) -> None:
        super()._adopt(model, certificate, classes)
        classes = tuple(in_sorted_order(classes))
        self.classes_ = np.array(classes, dtype=None if type(classes[0]) is type(classes[1]) else object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
