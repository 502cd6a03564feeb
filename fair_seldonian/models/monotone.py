"""The columns in which a fitted estimator is declared monotone, through any pipeline or wrapper."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.features import Features, as_frame, as_pandas
from ..errors import estimator_faults

# In scikit-learn, XGBoost, CatBoost and LightGBM.
_SETTINGS = ("monotonic_cst", "monotone_constraints", "monotone_constraint", "mc")
_FITTED_PARTS = (
    "best_estimator_",
    "calibrated_classifiers_",
    "estimators_",
    "estimator_",
    "regressor_",
    "estimator",
)
_MOST_ROWS = 5000


def monotone_columns(estimator: Any, features: Features, inputs: Callable[[Features], Any]) -> list[str]:
    """Those that reach a constrained input. `inputs` gives the rows as the estimator takes them."""
    with estimator_faults("show the columns in which it is monotone"):
        learners = list(_constrained_learners(estimator, ()))
        if not learners:
            return []

        def constrained(rows: Features) -> pd.DataFrame:
            given = inputs(rows)
            return pd.concat([_constrained_inputs(given, *each) for each in learners], axis=1)

        features = features.take(np.arange(min(features.n_rows, _MOST_ROWS)))
        as_they_are, shuffle = constrained(features), np.random.default_rng(0).permutation(features.n_rows)
        own = set(map(str, as_frame(features.as_whole()).columns))
        return [
            name
            for name in (each.name for each in features.columns if each.name in own)
            if not constrained(features.substituted(name, features, shuffle, {})).equals(as_they_are)
        ]


def _constrained_learners(estimator: Any, before: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """Each with the steps before it, and the names or places of its constrained inputs."""
    if hasattr(estimator, "steps"):
        *steps, last = (step for _, step in estimator.steps)
        yield from _constrained_learners(
            last, (*before, *(each for each in steps if hasattr(each, "transform")))
        )
        return
    settings = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    if declared := [each for name in _SETTINGS for each in _declared(settings.get(name))]:
        yield before, declared
        return
    if "final_estimator_" in vars(estimator):  # a stack, which is its own step before that
        yield from _constrained_learners(estimator.final_estimator_, (*before, estimator))
    parts: Any = next((vars(estimator)[name] for name in _FITTED_PARTS if name in vars(estimator)), [])
    for part in parts if isinstance(parts, list) else [parts]:
        if hasattr(part, "__dict__"):
            yield from _constrained_learners(part, before)


def _declared(setting: Any) -> list[Any]:
    """From a sign for each input or for some of them, as a collection or as text such as (1,0,-1) or age:1,3:-1."""
    if isinstance(setting, str):
        entries = [each.strip().rpartition(":") for each in re.findall(r"[^,()\[\]]+", setting)]
        setting = {name or at: int(sign) for at, (name, _, sign) in enumerate(entries) if sign}
    if np.ndim(setting) == 1:
        setting = dict(enumerate(setting))
    return [key for key, sign in setting.items() if int(sign)] if isinstance(setting, Mapping) else []


def _constrained_inputs(inputs: Any, steps: tuple[Any, ...], declared: list[Any]) -> pd.DataFrame:
    for step in steps:
        inputs = step.transform(inputs.copy())
    table = pd.DataFrame(inputs.toarray() if sparse.issparse(inputs) else as_pandas(inputs))
    names = list(map(str, table.columns))
    places = [names.index(key) if key in names else int(key) for key in declared]
    return table.iloc[:, [at for at in places if at < len(names)]].reset_index(drop=True)
