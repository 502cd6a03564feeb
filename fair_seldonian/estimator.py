"""The scikit-learn face of the three stages."""

import copy
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from .auditing import warn_about
from .certificate.alternatives import alternatives, has_alternatives
from .certificate.record import Certificate
from .choosing import choose
from .data.dataset import make_dataset
from .errors import GuaranteeWarning, InputError, NoSolutionFound
from .models.model import Model
from .models.reasons import reasons
from .settings import Settings
from .stages import check_problem, run_safety_test, select_candidate, split_data
from .storage import old_pickles
from .storage.attempts import record_attempt
from .storage.model_folder import read_model, save_model, without_probes

old_pickles.register_module_names()


class SeldonianClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose decisions meet the constraints, or No Solution Found.

    Over the training sample, the chance that `fit` finds a model which breaks any constraint is at
    most `delta`. That is void if an earlier step learned from the same rows: put learned steps
    inside `estimator`. docs/python.md describes every parameter.
    """

    # For one that the first release pickled.
    inflation, sort_classes, prefit = 2.0, False, False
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

    def fit(
        self,
        X: Any,
        y: Any = None,
        sensitive_features: Any = None,
        *,
        unlabeled: Any = None,
        cluster: Any = None,
    ) -> "SeldonianClassifier":
        # A fit that fails must not leave an older model looking current.
        for name in [name for name in vars(self) if name.endswith("_") or name == "_model"]:
            delattr(self, name)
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
        )
        if self.sort_classes not in (True, False):
            raise InputError(f"sort_classes must be True or False, not {self.sort_classes!r}.")
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.",
                DataConversionWarning,
                stacklevel=2,
            )
        dataset = make_dataset(
            X,
            y,
            sensitive_features,
            pos_label=self.pos_label,
            candidates=lambda roster: split_data(roster, settings).candidate,
            unlabeled=unlabeled,
            cluster=cluster,
            classes=settings.recipe.classes(y, self.pos_label),
        )
        check_problem(dataset, settings)
        split = split_data(dataset.roster, settings)
        selection = select_candidate(dataset, split, settings)
        attempts = record_attempt(dataset, settings.describe(), None, settings.tested_tables(dataset.roster))
        outcome = run_safety_test(dataset, split, selection)
        model = outcome.model and replace(outcome.model, sort_classes=bool(self.sort_classes))
        self._adopt(model, outcome.certificate.with_attempts(attempts), dataset.classes)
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
        chance = self._certified_model().scorer.probability(score)
        chance = np.where(score > 0, np.maximum(chance, 0.5 + 1e-15), np.minimum(chance, 0.5 - 1e-15))
        return np.column_stack([1 - chance, chance])

    @property
    def alternatives_(self) -> pd.DataFrame:
        """The models from the unconstrained one to parity, with the `certified` ones marked."""
        if not has_alternatives(self.certificate_):
            raise AttributeError("This model was stored without its alternatives_. Train it again.")
        return alternatives(self.certificate_)

    def choose(self, row: Any) -> "SeldonianClassifier":
        """A new classifier for a certified row of `alternatives_`, with its own certificate. It is no new attempt."""
        model, certificate = choose(self._certified_model(), self.certificate_, row)
        chosen = copy.copy(self)
        chosen._adopt(model, certificate, model.classes)
        warn_about(certificate)
        return chosen

    def reasons(self, X: Any, top: int = 4, *, sensitive_features: Any = None) -> pd.DataFrame:
        """For each row, the columns that most lowered its deployed score for the positive label."""
        return reasons(self._certified_model(), X, sensitive_features, top)

    def save(self, folder: str | Path, *, keep_probes: bool = True) -> None:
        """Write the model and its certificate; `load_model` reads them back."""
        certified = self._certified_model(), self.certificate_
        save_model(*(certified if keep_probes else without_probes(*certified)), folder)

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

    def _certified_model(self) -> Model:
        check_is_fitted(self)
        if self._model is None:
            raise NoSolutionFound(self.certificate_.explain())
        return self._model

    def _adopt(self, model: Model | None, certificate: Certificate, classes: tuple[Any, Any]) -> None:
        self._model = model
        self.certificate_ = certificate
        self.solution_found_ = model is not None
        classes = classes[::-1] if self.sort_classes and _are_unsorted(classes) else classes
        self.classes_ = np.array(classes, dtype=None if type(classes[0]) is type(classes[1]) else object)
        if model is not None:
            self.n_features_in_ = len(model.columns)
            self.sensitive_names_ = list(model.sensitive_names)
            if model.has_names:
                self.feature_names_in_ = np.array(model.columns, dtype=object)

    def __sklearn_clone__(self) -> "SeldonianClassifier":
        """A plain clone would forget what a `prefit` estimator has learned."""
        twin = super().__sklearn_clone__()
        twin.estimator = self.estimator if self.prefit else twin.estimator
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _are_unsorted(classes: Any) -> bool:
    try:
        return bool(classes[0] > classes[1])
    except TypeError:  # a number and a text, which scikit-learn cannot sort either
        return False


def load_model(
    folder: str | Path,
    *,
    trusted: Iterable[str] = (),
    allow_other_version: bool = False,
    sort_classes: bool | None = None,
) -> SeldonianClassifier:
    """Read a saved model. `trusted` names types from outside scikit-learn that its estimator may hold."""
    model, certificate = read_model(folder, trusted, allow_other_version=allow_other_version)
    if model.scorer.version_change:
        warnings.warn(str(certificate.version_change), GuaranteeWarning, stacklevel=2)
    return fitted_classifier(
        model if sort_classes is None else replace(model, sort_classes=sort_classes), certificate
    )


def fitted_classifier(model: Model, certificate: Certificate) -> SeldonianClassifier:
    record = certificate.to_dict()
    classifier = SeldonianClassifier(
        record["constraints"],
        record["delta"],
        record["variant"],
        record["inequality"],
        record["rows"]["candidate"] / (record["rows"]["candidate"] + record["rows"]["safety"]),
        getattr(model.scorer, "estimator", None),
        model.use_sensitive,
        model.classes[1],
        record["seed"],
        inflation=record.get("inflation", 2.0),
        sort_classes=model.sort_classes,
        prefit=bool(model.scorer.passed_on),
        score_column=getattr(model.scorer, "column", None),
        **record.get("operating_point", {}),
    )
    classifier._adopt(model, certificate, model.classes)
    return classifier
