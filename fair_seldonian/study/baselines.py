"""Algorithms to compare with. They train on the whole sample, always return a model and promise nothing."""

import importlib.util
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..constraints.binding import requests_in
from ..constraints.builders import Definition
from ..data.dataset import Dataset
from ..data.encoding import Encoder
from ..data.features import Features
from ..errors import InputError
from ..selection.logistic import fit_logistic
from ..settings import Settings

_FAIRLEARN_MOMENTS = {
    "demographic_parity": "DemographicParity",
    "disparate_impact": "DemographicParity",
    "equal_opportunity": "TruePositiveRateParity",
    "predictive_equality": "FalsePositiveRateParity",
    "equalized_odds": "EqualizedOdds",
    "error_rate_parity": "ErrorRateParity",
}


@dataclass(frozen=True)
class Baseline:
    """A mixture of classifiers; logistic regression's weights stand for one."""

    encoder: Encoder
    members: tuple[tuple[float, Any], ...]

    def expected_decisions(self, features: Features) -> np.ndarray:
        if isinstance(self.members[0][1], np.ndarray):
            return self.encoder.products(features, self.members[0][1][None])[0] > 0
        matrix = self.encoder.matrix(features)[:, 1:]
        return np.sum([weight * member.predict(matrix) for weight, member in self.members], axis=0)


def check_baseline(dataset: Dataset, settings: Settings) -> None:
    if settings.variant == "fairlearn":
        _definition(dataset, settings)
        if importlib.util.find_spec("fairlearn") is None:
            raise InputError(
                "algorithm=fairlearn needs the optional Fairlearn package: pip install fairlearn"
            )


def fit_baseline(sample: Dataset, settings: Settings) -> Baseline:
    features = sample.inputs(settings.use_sensitive)
    encoder = Encoder.fit(features)
    matrix = encoder.matrix(features)
    if settings.variant == "unconstrained" and settings.estimator is None:
        return Baseline(encoder, ((1.0, fit_logistic(matrix, sample.labels)[0]),))
    from sklearn.linear_model import LogisticRegression  # slow to import, and most studies never get here

    from ..selection.any_model import seeded

    estimator = LogisticRegression(max_iter=1000) if settings.estimator is None else settings.estimator
    estimator = seeded(estimator, settings.seed % 2**32)
    if settings.variant == "unconstrained":
        return Baseline(encoder, ((1.0, estimator.fit(matrix[:, 1:], sample.labels)),))
    from fairlearn import reductions

    reduction = reductions.ExponentiatedGradient(estimator, _moment(sample, settings))
    reduction.fit(matrix[:, 1:], sample.labels, sensitive_features=sample.stratum)
    members = [
        (float(weight), reduction.predictors_[at]) for at, weight in reduction.weights_.items() if weight > 0
    ]
    return Baseline(encoder, tuple(members))


def _definition(dataset: Dataset, settings: Settings) -> Definition:
    request, *others = requests_in(settings.constraints)
    if isinstance(request, Definition) and request.name in _FAIRLEARN_MOMENTS and not others:
        covers_every_stratum = request.groups is None and (
            request.intersect or len(dataset.strata.columns) == 1
        )
        if covers_every_stratum and request.reference is None:
            return request
    raise InputError(
        f"algorithm=fairlearn takes one of {', '.join(_FAIRLEARN_MOMENTS)}, over all groups of one "
        "sensitive column (or all intersections), with no reference group."
    )


def _moment(sample: Dataset, settings: Settings) -> Any:
    """Fairlearn limits each group's distance from the overall rate, so a limit on gaps is converted."""
    from fairlearn import reductions

    definition = _definition(sample, settings)
    moment = getattr(reductions, _FAIRLEARN_MOMENTS[definition.name])
    label = {"equal_opportunity": 1, "predictive_equality": 0}.get(definition.name)
    counted = sample.stratum if label is None else sample.stratum[sample.labels == label]
    # Of two groups, the smaller lies the larger's share of the gap away from the overall rate.
    larger = (
        np.bincount(counted, minlength=1).max() / max(1, len(counted))
        if len(sample.strata.values) == 2
        else 0.5
    )
    if definition.name == "disparate_impact":
        return moment(ratio_bound=definition.tolerance**larger, ratio_bound_slack=0.0)
    return moment(difference_bound=definition.tolerance * larger)
