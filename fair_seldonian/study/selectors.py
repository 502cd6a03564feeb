"""Selectors replace our search in a study: the baselines, and a user's own, which is trusted with nothing.

One gets copies of the candidate rows. Its model is then asked once, about every row of the table, and those answers
are both tested and judged. So it cannot tell which rows are the safety rows, and cannot show the test other
decisions than the truth is counted on.

A randomised model gives its chance of deciding 1. None gets unlabelled rows. Under `name: unconstrained`, n_safety
is 0 and X is the whole sample.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..constraints.builders import BOTH, Definition
from ..constraints.resolution import DEFAULT_CONSTRAINT, requests_in
from ..data.encoder import Encoder
from ..data.features import Features
from ..data.identifiers import with_ids_marked
from ..data.sample import Sample, with_groups
from ..data.sensitive import read_groups, sensitive_columns
from ..declarations import KEEP
from ..options import Options
from ..selection.linear_models import fit_logistic


class Selector(Protocol):
    def select(
        self,
        X: pd.DataFrame,
        y: pd.Series,
        sensitive_features: Any,
        *,
        constraints: Any,
        delta: float,
        n_safety: int,
        seed: int,
    ) -> Any:
        """An object whose `predict(X)` gives 0/1, chances or a regression's numbers. None is No Solution Found."""


class PackedOutputs:
    """A model's output for each row of the table. Booleans take a bit each."""

    def __init__(self, values: np.ndarray) -> None:
        self._are_numbers, self._count = values.dtype != bool, len(values)
        self._stored = values if self._are_numbers else np.packbits(values)

    @property
    def values(self) -> np.ndarray:
        if self._are_numbers:
            return self._stored
        return np.unpackbits(self._stored, count=self._count) > 0


def run_selector(
    selector: Selector, rows: Sample, n_safety: int, options: Options
) -> Callable[[Sample], np.ndarray] | None:
    """Its model, as a function from a table to the outputs."""
    # A copy for each trial, so that no result depends on which trials shared a worker.
    model = copy.deepcopy(selector).select(
        _feature_frame(rows, options.use_sensitive),
        *labels_and_groups(rows),
        **problem_keywords(options),
        n_safety=n_safety,
        seed=options.seed,
    )

    def outputs(table: Sample) -> np.ndarray:
        given = model.predict(_feature_frame(table, options.use_sensitive))
        return table.target.checked_outputs(given, len(table), "predict must give")

    return None if model is None else outputs


def labels_and_groups(rows: Sample) -> tuple[pd.Series, pd.Series | pd.DataFrame]:
    """As a user's code gets them."""
    labels = pd.Series(rows.labels.astype(np.result_type(rows.labels, int)), name=rows.label_name)
    groups = rows.group_frame()
    return labels, groups.iloc[:, 0] if groups.shape[1] == 1 else groups


def problem_keywords(options: Options) -> dict[str, Any]:
    return {
        "constraints": copy.deepcopy(options.constraints or DEFAULT_CONSTRAINT),
        "delta": float(options.delta),
    }


def _feature_frame(rows: Sample, use_sensitive: bool) -> pd.DataFrame:
    features = rows.inputs(use_sensitive=False)
    frame = pd.DataFrame(features.as_given()).set_axis([column.name for column in features.columns], axis=1)
    frame = frame.reset_index(drop=True).copy()
    return frame.join(rows.group_frame()) if use_sensitive else frame


_FAIRLEARN_MOMENTS = {
    "demographic_parity": "DemographicParity",
    "disparate_impact": "DemographicParity",
    "equal_opportunity": "TruePositiveRateParity",
    "predictive_equality": "FalsePositiveRateParity",
    "equalized_odds": "EqualizedOdds",
    "error_rate_parity": "ErrorRateParity",
}


@dataclass(frozen=True)
class Unconstrained:
    estimator: Any  # None for our logistic regression

    def select(
        self, X: pd.DataFrame, y: pd.Series, sensitive_features: Any, *, seed: int, **_: Any
    ) -> "_Mixture":
        mixture, matrix = _encoded(X, sensitive_features)
        if self.estimator is None:
            return mixture([(1.0, fit_logistic(matrix, y.to_numpy())[0])])
        return mixture([(1.0, _seeded(self.estimator, seed).fit(matrix[:, 1:], y.to_numpy()))])


@dataclass(frozen=True)
class Fairlearn:
    estimator: Any

    def select(
        self, X: pd.DataFrame, y: pd.Series, sensitive_features: Any, *, constraints: Any, seed: int, **_: Any
    ) -> "_Mixture":
        from fairlearn.reductions import ExponentiatedGradient

        mixture, matrix = _encoded(X, sensitive_features)
        stratum = read_groups(sensitive_columns(sensitive_features), len(y), missing_groups=KEEP).stratum
        labels = y.to_numpy()
        moment = _moment(requests_in(constraints)[0], stratum, labels)
        reduction = ExponentiatedGradient(_seeded(self.estimator, seed), moment)
        reduction.fit(matrix[:, 1:], labels, sensitive_features=stratum)
        weights = reduction.weights_[reduction.weights_ > 0]
        return mixture([(float(weight), reduction.predictors_[at]) for at, weight in weights.items()])


def why_unfit_for_fairlearn(constraints: Any, sensitive_columns: int) -> str | None:
    request, *others = requests_in(constraints)
    if (
        not others
        and isinstance(request, Definition)
        and request.name in _FAIRLEARN_MOMENTS
        and request.groups is request.reference is None
        and not request.min_share
        and (request.intersect not in (False, BOTH) or sensitive_columns == 1)
    ):
        return None
    return (
        f"algorithm=fairlearn takes one of {', '.join(_FAIRLEARN_MOMENTS)}, over all groups of one "
        "sensitive column (or all intersections), with no reference group and no min_share."
    )


def selector_of(options: Options) -> Any:
    """None stands for our own search."""
    if options.selector is None and not options.has_safety_test:
        return (Fairlearn if options.variant == "fairlearn" else Unconstrained)(options.estimator)
    return options.selector


@dataclass(frozen=True)
class _Mixture:
    """Classifiers of the encoded columns, each used with some chance."""

    encoder: Encoder
    sensitive: list[str]  # the columns of X that hold groups
    members: list[tuple[float, Any]]

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        features = _features(X, self.sensitive)
        weights = self.members[0][1]
        if isinstance(weights, np.ndarray):  # our logistic model needs no matrix of the whole table
            return self.encoder.products(features, weights[None])[0] > 0
        matrix = self.encoder.matrix(features)[:, 1:]
        return np.sum([weight * member.predict(matrix) for weight, member in self.members], axis=0).clip(0, 1)


def _encoded(X: pd.DataFrame, sensitive_features: Any) -> tuple[partial[_Mixture], np.ndarray]:
    groups = sensitive_columns(sensitive_features)
    sensitive = [name for name in groups if name in X]
    stratum = read_groups(groups, len(X), missing_groups=KEEP).stratum
    features = with_ids_marked(_features(X, sensitive), stratum, sensitive)
    encoder = Encoder.fit(features)
    return partial(_Mixture, encoder, sensitive), encoder.matrix(features)


def _features(X: pd.DataFrame, sensitive: list[str]) -> Features:
    """As our own models would read them."""
    groups = read_groups({name: X[name] for name in sensitive}, len(X), missing_groups=KEEP)
    return with_groups(Features.read(X), groups.stratum, groups.strata)


def _seeded(estimator: Any, seed: int) -> Any:
    from sklearn.linear_model import LogisticRegression  # slow to import, and most studies never get here

    from ..selection.estimator_family import seeded

    return seeded(LogisticRegression(max_iter=1000) if estimator is None else estimator, seed)


def _moment(definition: Any, stratum: np.ndarray, labels: np.ndarray) -> Any:
    """Fairlearn limits each group's distance from the overall rate, so a limit on gaps is converted."""
    from fairlearn import reductions

    moment = getattr(reductions, _FAIRLEARN_MOMENTS[definition.name])
    label = {"equal_opportunity": 1, "predictive_equality": 0}.get(definition.name)
    counted = stratum if label is None else stratum[labels == label]
    larger = 0.5
    # Of two groups, the smaller lies the larger's share of the gap from the overall rate.
    if stratum.max() == 1:
        larger = np.bincount(counted, minlength=1).max() / max(1, len(counted))
    if definition.name == "disparate_impact":
        return moment(ratio_bound=definition.tolerance**larger, ratio_bound_slack=0.0)
    return moment(difference_bound=definition.tolerance * larger)
