"""The family around any scikit-learn classifier: base = P(Y = 1 | x) - 1/2, tilt = E[cost | x].

A row's cost depends on its label and group. The user's estimator gives P(label | x) and a second
model P(group | x, label), so prediction needs no sensitive column.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline

from ..data.encoder import Encoder
from ..data.features import Features
from ..errors import InputError
from ..guarantee.cells import by_label, stratum_of
from ..models.estimator import EstimatorScorer
from ..models.probes import make_probes
from .family import Family

_HOW_IT_IS_FED = (
    "\nAn estimator gets the labels as 0 and 1 (positive). To get the columns by name, put it in a Pipeline."
)


def estimator_family(
    estimator: Any, features: Features, labels: np.ndarray, cohort: np.ndarray, costs: np.ndarray, seed: int
) -> Family:
    # Strata that cost the same need not be told apart.
    pattern_costs, pattern_of = np.unique(by_label(costs), axis=0, return_inverse=True)
    pattern = pattern_of.ravel()[stratum_of(cohort)]
    estimator, seed = seeded(estimator, seed % 2**32), seed % 2**32

    def fit(rows: np.ndarray, raw: bool) -> EstimatorScorer:
        part = features.take(rows)
        encoder = Encoder.fit(part)
        matrix = encoder.matrix(part)
        fitted = clone(estimator).fit(
            part.as_given() if raw else matrix[:, 1:].copy(), labels[rows].astype(int)
        )
        matrix[:, 0] = labels[rows]
        group_model = _group_model(pattern[rows], seed).fit(matrix, pattern[rows])
        return EstimatorScorer(encoder, fitted, raw, group_model, pattern_costs)

    # In-sample scores flatter a flexible model, so the path is ordered by scores from held-out folds.
    folds = 3 if len(labels) > 5000 else 5
    fold = np.empty(len(labels), dtype=int)
    fold[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % folds
    failures = []
    for raw in (True, False) if _has_pipeline(estimator) else (False,):
        base, tilts = np.empty(len(labels)), np.empty((len(labels), costs.shape[1]))
        try:
            final = fit(np.arange(len(labels)), raw)
            for held_out in (np.flatnonzero(fold == index) for index in range(folds)):
                scorer = fit(np.setdiff1d(np.arange(len(labels)), held_out), raw)
                base[held_out], tilts[held_out] = scorer.scores(features.take(held_out))
            break
        except (ValueError, TypeError) as error:
            failures.append(f"on the columns {'as given' if raw else 'encoded as numbers'}: {error}")
            if not raw:
                hint = "" if _has_pipeline(estimator) else _HOW_IT_IS_FED
                raise InputError(
                    "The estimator could not be fitted " + "\nNor ".join(failures) + hint
                ) from error
    notes = () if final.reads_raw_columns else final.encoder.notes
    if failures:
        notes += (f"The pipeline was given encoded columns, because it failed {failures[0].splitlines()[0]}",)

    def scorer_for(mix: np.ndarray) -> EstimatorScorer:
        mixed = replace(final, costs=pattern_costs @ mix)
        return replace(mixed, probes=make_probes(mixed, final.encoder, features, final.reads_raw_columns))

    return Family(base, tilts, np.abs(2 * base), scorer_for, notes)


def _has_pipeline(estimator: Any) -> bool:
    return any(isinstance(each, Pipeline) for each in [estimator, *estimator.get_params().values()])


def seeded(estimator: Any, seed: int) -> Any:
    """A copy whose unset random states are the run's seed, so that a run can be repeated."""
    copy = clone(estimator)
    unset = [
        key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None
    ]
    return copy.set_params(**dict.fromkeys(unset, seed))


def _group_model(pattern: np.ndarray, seed: int) -> Any:
    if np.ptp(pattern) == 0:
        return DummyClassifier()
    return HistGradientBoostingClassifier(
        max_iter=60, max_leaf_nodes=15, l2_regularization=5.0, early_stopping=False, random_state=seed
    )
