"""The columns that most lowered each row's deployed score, against the candidate rows.

A column's effect is the row's score, minus its mean score with that column taken from other rows. For the
linear model that has a closed form. Any other is asked again with a few typical values in the column.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..data.encoder import Encoder
from ..data.features import Features
from ..data.frames import with_values
from ..data.identifiers import with_ids_marked
from ..data.sample import Sample
from ..errors import InputError
from .linear import LinearScorer
from .model import Model
from .probes import SHARED_BY

MOST_REASONS = 100
_PLACES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # of the typical values, among a column's sorted rows
_NO_EFFECT = 1e-12


def reference_of(model: Model, rows: Sample) -> dict[str, list[Any]]:
    """By column: the means of its encoding for the linear model, and typical values for any other."""
    if isinstance(model.scorer, LinearScorer):
        inputs = rows.inputs(model.use_sensitive)
        return {
            part.name: Encoder((part,)).matrix(inputs)[:, 1:].mean(axis=0).tolist()
            for part in model.scorer.encoder.parts
        }
    table = pd.DataFrame(rows.features.as_given()).set_axis(list(model.columns), axis=1)
    marked = with_ids_marked(rows.features, rows.stratum, rows.strata.columns).columns
    ids = {each.name for each in marked if each.is_id}
    columns = {name: table[name] for name in model.needed_columns if name not in ids}
    if model.use_sensitive:
        groups = pd.DataFrame(rows.strata.values, columns=list(rows.strata.columns)).take(rows.stratum)
        columns = dict(groups.items()) | columns
    return {name: values for name, column in columns.items() if (values := _typical(column.dropna()))}


def reasons(model: Model, X: Any, sensitive_features: Any, top: int) -> pd.DataFrame:
    check_top(top)
    table, sensitive = model.columns_in(X, sensitive_features)
    if isinstance(model.scorer, LinearScorer):
        effects = _linear_effects(model, model.scorer, model.inputs(table, sensitive))
    else:
        effects = _substituted_effects(model, table, sensitive)
    # Past the columns that lowered the score there is no reason to name.
    values = np.column_stack([np.full((len(table), top), -_NO_EFFECT), *effects.values()])
    names = np.array([*[None] * top, *effects], dtype=object)
    return pd.DataFrame(
        names[np.argsort(values, axis=1, kind="stable")[:, :top]],
        index=X.index if isinstance(X, pd.DataFrame | pd.Series) else None,
        columns=[f"reason_{place}" for place in range(1, top + 1)],
    )


def check_top(top: object) -> None:
    if isinstance(top, bool) or not isinstance(top, int | np.integer) or not 1 <= top <= MOST_REASONS:
        raise InputError(
            f"The number of reasons must be a whole number from 1 to {MOST_REASONS}, not {top!r}."
        )


def _linear_effects(model: Model, scorer: LinearScorer, inputs: Features) -> dict[str, np.ndarray]:
    weights, effects, start = scorer.weights[0] - model.multiplier * scorer.weights[1], {}, 1
    for part in scorer.encoder.parts:
        own, start = weights[start : start + part.width], start + part.width
        # A model of format 1 kept no means. Those of its numbers are 0, and its categories' weights centre on 0.
        mean = own @ model.reference[part.name] if model.reference else 0.0
        effects[part.name] = Encoder((part,)).products(inputs, np.r_[-mean, own][None])[0]
    return effects


def _substituted_effects(model: Model, table: Any, sensitive: dict[str, Any]) -> dict[str, np.ndarray]:
    if model.reference is None:
        raise InputError(
            "This model was stored without the typical values that reasons need. Train it again."
        )

    def score(name: str | None = None, value: Any = None) -> np.ndarray:
        groups = {key: np.full(len(table), value) if key == name else each for key, each in sensitive.items()}
        return model.score_in_batches(model.inputs(with_values(table, {name: value} if name else {}), groups))

    own, effects = score(), {}
    for name, values in model.reference.items():
        changes = {each: own - score(name, each) for each in set(values)}
        effects[name] = np.mean([changes[each] for each in values], axis=0)
    return effects


def _typical(column: pd.Series) -> list[Any]:
    """No value is one person's: it is shared by many rows, or is a rounded mean of many. Empty for dates and prose."""
    values = column.astype(float if pd.api.types.infer_dtype(column) == "decimal" else object).infer_objects()
    if len(values) < SHARED_BY or not (
        values.dtype.kind in "iufb" or pd.api.types.infer_dtype(values) == "string"
    ):
        return []
    rows = values.value_counts().sort_index()
    shared = rows[rows >= SHARED_BY]
    if values.dtype.kind in "iuf" and shared.sum() < 0.9 * len(values) and column.dtype != "category":
        parts = np.array_split(np.sort(values.to_numpy()), min(len(_PLACES), len(values) // SHARED_BY))
        decimals = 2 - int(np.floor(np.log10(np.ptp(values.to_numpy(dtype=float) / 2) or 0.5) + np.log10(2)))
        return [
            round(float((part / len(part)).sum()), None if values.dtype.kind != "f" else decimals)
            for part in parts
        ]
    if shared.empty:
        return []
    return shared.index[np.searchsorted(shared.cumsum(), _PLACES * shared.sum())].tolist()
