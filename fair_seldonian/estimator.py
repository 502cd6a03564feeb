"""The scikit-learn face of a classification."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.base import ClassifierMixin

from .auditing import warn_about
from .certificate.record import Certificate
from .errors import InputError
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
    inflation, sort_classes, prefit, missing_groups = 2.0, False, False, "error"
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
        sort_classes: bool = False,
        prefit: bool = False,
        score_column: str | int | None = None,
        threshold: float | None = None,
        costs: Mapping[str, float] | None = None,
        selection_rate: float | None = None,
        missing_groups: str = "error",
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
        self.sort_classes = sort_classes
        self.prefit = prefit
        self.score_column = score_column
        self.threshold = threshold
        self.costs = costs
        self.selection_rate = selection_rate
        self.missing_groups = missing_groups

    def fit(
        self,
        X: Any,
        y: Any = None,
        sensitive_features: Any = None,
        *,
        unlabeled: Any = None,
        cluster: Any = None,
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
            missing_groups=self.missing_groups,
        )
        if self.sort_classes not in (True, False):
            raise InputError(f"sort_classes must be True or False, not {self.sort_classes!r}.")
        dataset, outcome = self._run_stages(
            settings, X, y, sensitive_features, self.pos_label, unlabeled=unlabeled, cluster=cluster
        )
        model = outcome.model and replace(outcome.model, sort_classes=bool(self.sort_classes))
        self._adopt(model, outcome.certificate, dataset.classes)
        self._warn_if_unsorted()
        warn_about(self.certificate_, dataset.merged_spellings)
        return self

    def decision_function(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """Positive exactly where `predict` gives `classes_[1]`."""
        score = self._score(X, sensitive_features)
        self._warn_if_unsorted()
        return score

    def predict(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """The certified decisions, in the labels that `fit` was given."""
        is_second = self._score(X, sensitive_features) > 0
        return self.classes_[is_second.astype(int)]

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """Scores that agree with `predict`. They are not calibrated, and no other threshold is certified."""
        score = self._score(X, sensitive_features)
        self._warn_if_unsorted()
        chance = cast(ClassScorer, self._certified_model().scorer).probability(score)
        chance = np.where(score > 0, np.maximum(chance, 0.5 + 1e-15), np.minimum(chance, 0.5 - 1e-15))
        return np.column_stack([1 - chance, chance])

    def _score(self, X: Any, sensitive_features: Any) -> np.ndarray:
        model = self._certified_model()
        score = model.score(model.read(X, sensitive_features))
        if model.sort_classes and _are_unsorted(model.classes):
            # A score of 0 is the negative label, which now comes second.
            return np.where(score == 0, np.finfo(float).tiny, -score)
        return score

    def _warn_if_unsorted(self) -> None:
        if _are_unsorted(classes := self.classes_.tolist()):
            warnings.warn(
                f"classes_ is {classes}, with the positive label last, but scikit-learn expects them sorted: "
                "scorers such as roc_auc, searches and cross_val_predict will read the scores backwards. "
                "Set sort_classes=True.",
                stacklevel=3,
            )

    def _adopt(self, model: Model | None, certificate: Certificate, classes: tuple[Any, ...]) -> None:
        super()._adopt(model, certificate, classes)
        classes = classes[::-1] if self.sort_classes and _are_unsorted(classes) else classes
        self.classes_ = np.array(classes, dtype=None if type(classes[0]) is type(classes[1]) else object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _are_unsorted(classes: Any) -> bool:
    try:
        return bool(classes[0] > classes[1])
    except TypeError:  # a number and a text, which scikit-learn cannot sort either
        return False
