"""What the two scikit-learn faces of the three stages share."""

import copy
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from .auditing import warn_about
from .certificate.alternatives import alternatives, has_alternatives
from .certificate.record import Certificate
from .choosing import choose
from .data.sample import Sample, read_sample
from .errors import NoSolutionFound
from .models.model import Model
from .models.reasons import reasons
from .settings import Settings
from .stages import Outcome, check_problem, run_safety_test, select_candidate, split_data
from .storage.attempts import record_training
from .storage.model_folder import save_model, without_probes


class SeldonianEstimator(BaseEstimator):
    estimator: Any
    prefit: bool

    @property
    def alternatives_(self) -> pd.DataFrame:
        """The models from the unconstrained one to parity, with the `certified` ones marked."""
        if not has_alternatives(self.certificate_):
            raise AttributeError("This model was stored without its alternatives_. Train it again.")
        return alternatives(self.certificate_)

    def choose(self, row: Any) -> Self:
        """A new model for a certified row of `alternatives_`, with its own certificate. It is no new attempt."""
        model, certificate = choose(self._certified_model(), self.certificate_, row)
        chosen = copy.copy(self)
        chosen._adopt(model, certificate, model.classes)
        warn_about(certificate)
        return chosen

    def reasons(self, X: Any, top: int = 4, *, sensitive_features: Any = None) -> pd.DataFrame:
        """For each row, the columns that most lowered its prediction, or its score for the positive label."""
        return reasons(self._certified_model(), X, sensitive_features, top)

    def save(self, folder: str | Path, *, keep_probes: bool = True) -> None:
        """Write the model and its certificate; `load_model` reads them back."""
        certified = self._certified_model(), self.certificate_
        save_model(*(certified if keep_probes else without_probes(*certified)), folder)

    def _begin_fit(self) -> None:
        """A fit that fails must not leave an older model looking current."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_model"]:
            delattr(self, name)

    def _run_stages(
        self, settings: Settings, X: Any, y: Any, sensitive_features: Any, pos_label: Any, **others: Any
    ) -> tuple[Sample, Outcome]:
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.",
                DataConversionWarning,
                stacklevel=3,
            )
        dataset = read_sample(
            X,
            y,
            sensitive_features,
            candidates=lambda roster: split_data(roster, settings).candidate,
            outputs=settings.recipe.outputs,
            **settings.gaps,
            **settings.recipe.labelling(y, pos_label),
            **others,
        )
        check_problem(dataset, settings)
        split = split_data(dataset.roster, settings)
        selection = select_candidate(dataset, split, settings)
        attempts = record_training(dataset, settings.describe(), None, settings.tested_tables(dataset.roster))
        outcome = run_safety_test(dataset, split, selection)
        return dataset, Outcome(outcome.certificate.with_attempts(attempts), outcome.model)

    def _certified_model(self) -> Model:
        check_is_fitted(self)
        if self._model is None:
            raise NoSolutionFound(self.certificate_.explain())
        return self._model

    def _adopt(self, model: Model | None, certificate: Certificate, classes: tuple[Any, ...]) -> None:
        self._model = model
        self.certificate_ = certificate
        self.solution_found_ = model is not None
        if model is not None:
            self.n_features_in_ = len(model.columns)
            self.sensitive_names_ = list(model.sensitive_names)
            if model.has_names:
                self.feature_names_in_ = np.array(model.columns, dtype=object)

    def __sklearn_clone__(self) -> Self:
        """A plain clone would forget what a `prefit` estimator has learned."""
        twin = super().__sklearn_clone__()
        twin.estimator = self.estimator if self.prefit else twin.estimator
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags
