"""The scikit-learn faces of the three stages. This module is slow to import."""

import copy
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from .audit import warn_about
from .certificate import Certificate
from .certificate.alternatives import alternatives, choose
from .data.labels import in_sorted_order
from .data.reader import Columns, read_sample
from .declarations import (
    CLASSIFICATION,
    CLASSIFIER,
    REGRESSION,
    REGRESSOR,
    options_of,
    takes_options,
    with_option_docs,
)
from .errors import GuaranteeWarning, NoSolutionFound
from .models.model import Model
from .models.reasons import reasons
from .models.sql import to_sql
from .options import Options
from .stages import check_problem, run_safety_test, select_candidate, split_data
from .storage.attempts import own_fingerprints, record_training
from .storage.model_folder import read_model, save_model, without_probes

_Estimator = TypeVar("_Estimator", bound="SeldonianEstimator")


class SeldonianEstimator(BaseEstimator):
    _taker: ClassVar[str]
    _task: ClassVar[str]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise NotImplementedError  # each estimator's follows from the options

    def fit(
        self,
        X: Any,
        y: Any = None,
        sensitive_features: Any = None,
        *,
        unlabeled: Any = None,
        cluster: Any = None,
        count: Any = None,
        control_features: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Split the rows, choose a model on one part, and test it once on the other.

        Fitting again on the same rows with other options is another attempt, which weakens the promise.

        Parameters
        ----------
        X : DataFrame, array or dict of columns
            The features. Rows are matched with those of the other arguments by position.
        y : column, optional
            The labels. A trained model or a column of scores needs none, unless a constraint reads them.
        sensitive_features : column or columns, optional
            Each row's groups.
        unlabeled : tuple, optional
            More rows with no labels, as (X, sensitive_features), or with `cluster` (X, sensitive_features, cluster).
        cluster : column or False, optional
            Whose each row is, if people have several. False says that no column is a person.
        count : column or False, optional
            How many people each row stands for. False says that no column is a count.
        control_features : column or columns, optional
            Such as each row's job. Groups are then compared only within each combination of these. Keep them in X too,
            so that the model can tell the strata apart.
        sample_weight : column, optional
            Survey weights. The promise is then about the population that they describe.

        Returns
        -------
        self
            With `solution_found_` and `certificate_`, whatever the verdict.

        Examples
        --------
        >>> fs.SeldonianClassifier(fs.demographic_parity(0.1)).fit(X, y, sensitive_features=group).solution_found_
        True
        """
        # A fit that fails must not leave an older model looking current.
        for name in [name for name in vars(self) if name.endswith("_") or name == "_model"]:
            delattr(self, name)
        options = Options(
            **{each.name: getattr(self, each.name) for each in options_of(self._taker)}, task=self._task
        )
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.",
                DataConversionWarning,
                stacklevel=2,
            )
        given = Columns(
            X,
            y,
            sensitive_features,
            unlabeled=unlabeled,
            cluster=cluster,
            count=count,
            control_features=control_features,
            sample_weight=sample_weight,
        )
        sample = read_sample(given, options, candidates=lambda frame: split_data(frame, options).candidate)
        check_problem(sample, options)
        split = split_data(sample.sampling_frame, options)
        selection = select_candidate(sample, split, options)
        attempt = options.describe() | own_fingerprints(selection.candidate.claim)
        attempts = record_training(sample, attempt, None, options.tested_tables(sample.sampling_frame))
        outcome = run_safety_test(sample, split, selection, attempts)
        self._adopt(outcome.model, outcome.certificate, sample.classes)
        warn_about(self.certificate_, sample.merged_spellings)
        return self

    @property
    def alternatives_(self) -> pd.DataFrame:
        """The models from the unconstrained one to parity, with the `certified` ones marked.

        `g` is how far a model is over the constraints' limit on the safety rows. The rest is what it costs and changes
        there: selection_rate, changed, accuracy, cost and the measures, or a regressor's shift and mse.
        """
        if self.certificate_.record.evidence.path is None:
            raise AttributeError("This model was stored without its alternatives_. Train it again.")
        return alternatives(self.certificate_.record)

    def choose(self, row: Any) -> Self:
        """Take another certified model of the same path. It is no new attempt.

        Only `tight` certifies more than one. There are none under your own inequality, or with cut-offs by group.

        Parameters
        ----------
        row : int or Series
            A certified row of `alternatives_`.

        Returns
        -------
        estimator
            A new one, with its own certificate.

        Examples
        --------
        >>> fairest = model.alternatives_.query("certified").g.idxmin()
        >>> model.choose(fairest).certificate_.passed
        True
        """
        model, record = choose(self._certified_model(), self.certificate_.record, row)
        chosen = copy.copy(self)
        chosen._adopt(model, Certificate(record), model.classes)
        warn_about(chosen.certificate_)
        return chosen

    def reasons(self, X: Any, top: int = 4, *, sensitive_features: Any = None) -> pd.DataFrame:
        """Name the columns that most lowered each row's prediction, or its score for the positive label.

        Parameters
        ----------
        X : DataFrame or array
            The rows.
        top : int, default=4
            How many columns to name for each.
        sensitive_features : column or columns, optional
            For a model that reads the groups, if X does not have them.

        Returns
        -------
        DataFrame
            The columns `reason_1` onwards. They are empty past those that lowered the score, against rows that were
            just accepted. A declined row has at least one.

        Examples
        --------
        >>> model.reasons(X[:3], top=2).columns.tolist()
        ['reason_1', 'reason_2']
        """
        return reasons(self._certified_model(), X, sensitive_features, top)

    def to_sql(self) -> str:
        """Give one SQL expression over the columns of X, whose value is what `predict` gives.

        It is for a column of scores or a built-in linear model. Texts must be spelled as they were in training.

        Returns
        -------
        str
            It has no function but EXP. It is NULL for a row with no score, or of a group that the model does not know.

        Examples
        --------
        >>> query = f"SELECT {model.to_sql()} AS decision FROM applicants"
        >>> query.split()[:3]
        ['SELECT', 'CASE', 'WHEN']
        """
        return to_sql(self._certified_model())

    def save(self, folder: str | Path, *, keep_probes: bool = True) -> None:
        """Write the model and its certificate, which `load_model` reads back.

        Parameters
        ----------
        folder : str or Path
            A new folder, or that of a saved model.
        keep_probes : bool, default=True
            Whether to keep the made-up rows on which a stored estimator is checked when it is loaded.

        Examples
        --------
        >>> model.save("model")
        >>> fs.load_model("model").solution_found_
        True
        """
        model, certificate = self._certified_model(), self.certificate_
        if not keep_probes:
            model, certificate = without_probes(model, certificate)
        save_model(model, certificate, folder)

    def _certified_model(self) -> Model:
        check_is_fitted(self)
        if self._model is None:
            raise NoSolutionFound(self.certificate_.explain())
        return self._model

    def _adopt(self, model: Model | None, certificate: Certificate, classes: tuple[Any, ...]) -> None:
        self._model = model
        self.certificate_ = certificate
        self.solution_found_ = model is not None
        if classes:
            is_one_type = len(set(map(type, classes))) == 1
            self.classes_ = np.array(in_sorted_order(classes), dtype=None if is_one_type else object)
        if model is not None:
            self.n_features_in_ = len(model.columns)
            self.sensitive_names_ = list(model.sensitive_names)
            if model.has_names:
                self.feature_names_in_ = np.array(model.columns, dtype=object)

    def __sklearn_clone__(self) -> Self:
        """A plain clone would forget what a `prefit` estimator has learned."""
        twin = super().__sklearn_clone__()
        if self.prefit:
            twin.estimator = self.estimator
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class _ScoreMixin:
    """Goes before scikit-learn's mixins, whose `score` cannot pass the groups on."""

    def score(
        self: Any, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """Give a classifier's accuracy, or a regressor's R². It says nothing of the constraints.

        Parameters
        ----------
        X : DataFrame or array
            The rows.
        y : column
            Their labels.
        sample_weight : column, optional
            Their weights.
        sensitive_features : column or columns, optional
            For a model that reads the groups, if X does not have them. `set_score_request` routes them here.

        Returns
        -------
        float
            Higher is better.

        Examples
        --------
        >>> model.score(X, y, sensitive_features=group) > 0.5
        True
        """
        metric = r2_score if self._task == REGRESSION else accuracy_score
        return float(metric(y, self.predict(X, sensitive_features), sample_weight=sample_weight))


def _with_options(taker: str, task: str, positional: int) -> Callable[[type[_Estimator]], type[_Estimator]]:
    """scikit-learn finds an estimator's parameters in the signature of its `__init__`."""

    def decorate(cls: type[_Estimator]) -> type[_Estimator]:
        def __init__(self: Any, **options: Any) -> None:
            vars(self).update(options)

        __init__.__qualname__ = f"{cls.__name__}.__init__"
        cls.__init__ = takes_options(taker, positional)(__init__)  # type: ignore[method-assign]
        cls.__doc__, cls._taker, cls._task = with_option_docs(cls.__doc__, taker), taker, task
        return cls

    return decorate


@_with_options(CLASSIFIER, CLASSIFICATION, positional=9)
class SeldonianClassifier(_ScoreMixin, ClassifierMixin, SeldonianEstimator):
    """A classifier whose decisions meet the constraints, or No Solution Found.

    Over the training sample, the chance that `fit` finds a model which breaks any constraint is at most `delta`. That
    is void if an earlier step learned from the same rows: put learned steps inside `estimator`.

    That estimator's `class_weight`, `monotonic_cst` and threshold are in your labels. For a text pipeline, X may be a
    Series or list of texts. Its failure is an `InputError` with a `__cause__`.

    It passes scikit-learn's checks but three. Two text labels need `pos_label`, since a wrong guess swaps TPR and TNR.
    And a weight is no count of equal rows, which would be several people, and very uneven ones are refused.

    Parameters
    ----------
    {options}

    Attributes
    ----------
    solution_found_ : bool
        If False, the predicting methods, `choose` and `save` raise `NoSolutionFound`.
    certificate_ : Certificate
        The outcome of the safety test.
    classes_ : ndarray
        The labels, sorted.

    Examples
    --------
    >>> table = fs.make_synthetic(rows=6000)
    >>> X, y, group = table.drop(columns="label"), table.label, table.group
    >>> model = fs.SeldonianClassifier(fs.equal_opportunity(0.1)).fit(X, y, sensitive_features=group)
    >>> model.certificate_.passed
    True
    """

    def predict(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """Give the certified decisions.

        Parameters
        ----------
        X : DataFrame or array
            The rows. A DataFrame's columns are found by name.
        sensitive_features : column or columns, optional
            For a model that reads the groups, if X does not have them.

        Returns
        -------
        ndarray
            In the labels that `fit` was given.

        Examples
        --------
        >>> sorted(set(model.predict(X).tolist()))
        [0, 1]
        """
        score = self.decision_function(X, sensitive_features=sensitive_features)
        return self.classes_[score.argmax(axis=1) if score.ndim == 2 else (score > 0).astype(int)]

    def cut_offs(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """Give each row's cut-off, on the scale of your trained model's score or of your column of scores.

        With no `max_shift`, one is infinite where no score or any would do. A model that was trained here has none.

        Parameters
        ----------
        X : DataFrame or array
            The rows.
        sensitive_features : column or columns, optional
            For a model that reads the groups, if X does not have them.

        Returns
        -------
        ndarray
            The decision is positive exactly where the score is at least this, or with `low_is_positive` below it.

        Examples
        --------
        >>> adjusted = fs.SeldonianClassifier(fs.demographic_parity(0.1), score_column="x1", threshold=0)
        >>> adjusted = adjusted.fit(X[:5000], y[:5000], sensitive_features=group[:5000])
        >>> bool(((X.x1 >= adjusted.cut_offs(X)) == adjusted.predict(X)).all())
        True
        """
        model = self._certified_model()
        return model.cut_offs(model.read(X, sensitive_features))

    def decision_function(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """Give scores that are positive exactly where `predict` gives `classes_[1]`.

        Parameters
        ----------
        X : DataFrame or array
            The rows.
        sensitive_features : column or columns, optional
            For a model that reads the groups, if X does not have them.

        Returns
        -------
        ndarray
            No other threshold than 0 is certified. With several classes, a column for each, and the highest decides.

        Examples
        --------
        >>> bool(((model.decision_function(X) > 0) == model.predict(X)).all())
        True
        """
        score = self._score(X, sensitive_features)
        if score.ndim == 2 or self._is_positive_second:
            return score
        return np.where(score == 0, np.finfo(float).tiny, -score)  # a score of 0 is the negative label

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """Give scores from 0 to 1 that agree with `predict`. They are not calibrated.

        Parameters
        ----------
        X : DataFrame or array
            The rows.
        sensitive_features : column or columns, optional
            For a model that reads the groups, if X does not have them.

        Returns
        -------
        ndarray
            A column for each of `classes_`. No other threshold than one half is certified.

        Examples
        --------
        >>> model.predict_proba(X[:5]).shape
        (5, 2)
        """
        score = self._score(X, sensitive_features)
        if score.ndim == 2:
            return softmax(score, axis=1)
        chance = self._certified_model().scorer.probability(score)
        chance = np.where(score > 0, np.maximum(chance, 0.5 + 1e-15), np.minimum(chance, 0.5 - 1e-15))
        return np.column_stack([1 - chance, chance] if self._is_positive_second else [chance, 1 - chance])

    def _score(self, X: Any, sensitive_features: Any) -> np.ndarray:
        model = self._certified_model()
        return model.score(model.read(X, sensitive_features))

    @property
    def _is_positive_second(self) -> bool:
        return bool(self.classes_[1] == self._certified_model().classes[1])


@_with_options(REGRESSOR, REGRESSION, positional=1)
class SeldonianRegressor(_ScoreMixin, RegressorMixin, SeldonianEstimator):
    """A regressor whose predictions meet the constraints, or No Solution Found.

    Over the training sample, the chance that `fit` finds a model which breaks any constraint is at most `delta`. It
    needs `constraints` and `y_range`.

    Parameters
    ----------
    {options}

    Attributes
    ----------
    solution_found_ : bool
        If False, `predict`, `choose` and `save` raise `NoSolutionFound`.
    certificate_ : Certificate
        The outcome of the safety test.

    Examples
    --------
    >>> table = fs.make_synthetic(rows=6000, task="regression")
    >>> regressor = fs.SeldonianRegressor(fs.mean_error_parity(0.3), y_range=(0, 4))
    >>> regressor.fit(table.drop(columns="label"), table.label, table.group).solution_found_
    True
    """

    def predict(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """Give the certified predictions.

        Parameters
        ----------
        X : DataFrame or array
            The rows. A DataFrame's columns are found by name.
        sensitive_features : column or columns, optional
            For a model that reads the groups, if X does not have them.

        Returns
        -------
        ndarray
            Clipped as they were tested.

        Examples
        --------
        >>> predictions = regressor.predict(X)
        >>> bool(0 <= predictions.min() and predictions.max() <= 4)
        True
        """
        model = self._certified_model()
        return model.outputs(model.read(X, sensitive_features))


def load_model(folder: str | Path, *, trusted: Iterable[str] = (), allow_other_version: bool = False) -> Any:
    """Read a saved classifier or regressor, of any release so far.

    Parameters
    ----------
    folder : str or Path
        What `save` or the `train` command wrote.
    trusted : list of str, default=()
        The types from outside scikit-learn that it may hold. Loading one runs its code. The error names them.
    allow_other_version : bool, default=False
        Whether to load an estimator under another scikit-learn, if it scores its probe rows as before.

    Returns
    -------
    SeldonianClassifier or SeldonianRegressor
        Fitted, with its certificate.

    Examples
    --------
    >>> model.save("model")
    >>> bool((fs.load_model("model").predict(X) == model.predict(X)).all())
    True
    """
    model, certificate = read_model(folder, trusted, allow_other_version=allow_other_version)
    if model.scorer.version_change:
        warnings.warn(str(certificate.version_change), GuaranteeWarning, stacklevel=2)
    return fitted_estimator(model, certificate)


def fitted_estimator(model: Model, certificate: Certificate) -> SeldonianEstimator:
    record = certificate.record
    options: dict[str, Any] = {
        "constraints": list(record.constraints),
        "delta": record.delta,
        "variant": record.variant,
        "inequality": record.inequality,
        "candidate_ratio": record.rows.candidate / (record.rows.candidate + record.rows.safety),
        "use_sensitive": model.use_sensitive,
        "random_state": record.seed,
        "missing_groups": model.missing_groups,
        "unknown_groups": list(model.unknown_groups) or None,
        **model.scorer.given_options,
    }
    if record.operating_point is not None:
        options |= record.operating_point.to_dict()
    if (population := record.population) is not None:
        options["target_shares"] = population.shares and {population.column: population.shares}
        options["max_weight"] = population.max_weight
    if record.inflation is not None:
        options["inflation"] = record.inflation
    estimator: SeldonianEstimator
    if record.range is None:
        estimator = SeldonianClassifier(**options, pos_label=model.target.positive)
    else:
        estimator = SeldonianRegressor(**options, y_range=tuple(record.range.labels))
    own = estimator.get_params(deep=False)
    estimator.set_params(**{name: value for name, value in record.options.items() if name in own})
    estimator._adopt(model, certificate, model.classes)
    return estimator
