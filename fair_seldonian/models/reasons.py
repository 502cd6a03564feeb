"""The columns that most lowered each row's deployed score, against candidate rows that were just accepted.

A column's effect is the row's score, minus its mean score with that column taken from those rows. For the
linear model that has a closed form. Any other is asked again with a few typical values in the column.
A regressor accepts nobody, and is held against all the candidate rows.

Just accepted are the lowest tenth of the accepted candidate rows, and at least 100. One column changes at a time, so
columns that stand in for each other can each look weak.
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from ..data.encoder import Category, Encoder
from ..data.features import Features, as_frame, with_values
from ..data.identifiers import with_ids_marked
from ..data.sample import Sample
from ..errors import InputError
from .adjustments import LEAST
from .model import Model
from .probes import SHARED_BY
from .scorers import ColumnScorer, LinearScorer

MOST_REASONS = 100
_PLACES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # of the typical values, among a column's sorted rows
_NO_EFFECT = 1e-12
_JUST_ACCEPTED, _FEWEST_COMPARED = 0.1, 100  # the share of the accepted rows, and their number
_CELLS_AT_ONCE = 4_000_000  # of the encoded matrix, for each typical value


def reference_of(model: Model, rows: Sample) -> dict[str, list[Any]]:
    """By column: the means of its encoding for the linear model, and typical values for any other."""
    if len(model.classes) > 2:
        return {}
    compared = _just_accepted(model, rows)
    if _is_linear(model):
        means = model.scorer.encoder.means(compared.inputs(model.use_sensitive))
        return {name: np.round(each, 2).tolist() for name, each in means.items()}  # so that no one row shows
    marked = with_ids_marked(rows.features, rows.groups[0], rows.strata.sensitive).columns
    ids = {each.name for each in marked if each.is_id}
    # A column may have no value that enough of those few share.
    return _typical_values(model, rows, ids) | _typical_values(model, compared, ids)


def _is_linear(model: Model) -> bool:
    return isinstance(model.scorer, LinearScorer) and model.group_cut_offs is None


def _just_accepted(model: Model, rows: Sample) -> Sample:
    """If too few are accepted, those that came closest make up the number."""
    if not model.classes:
        return rows
    score = model.score(rows.inputs(model.use_sensitive))
    accepted = int((score > 0).sum())
    count = max(_FEWEST_COMPARED, round(_JUST_ACCEPTED * accepted))
    return rows.take(np.argsort(-score, kind="stable")[max(accepted - count, 0) :][:count])


def _typical_values(model: Model, rows: Sample, ids: set[str]) -> dict[str, list[Any]]:
    table = pd.DataFrame(rows.features.as_given()).set_axis(list(model.columns), axis=1)
    columns = {name: table[name] for name in model.needed_columns if name not in ids}
    if model.use_sensitive:
        columns = dict(rows.group_frame().items()) | columns
    return {name: values for name, column in columns.items() if (values := _typical(column.dropna()))}


def reasons(model: Model, X: Any, sensitive_features: Any, top: int) -> pd.DataFrame:
    check_top(top)
    model.require_one_score("reasons")
    table, sensitive = model.columns_in(X, sensitive_features)
    if _is_linear(model):
        effects = _linear_effects(model, cast(LinearScorer, model.scorer), model.inputs(table, sensitive))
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
    """Where the model declines its reference, as another of its path may, that is raised until it does not.

    Each column then takes a part in proportion to its variance, as it would among the rows that score so much."""
    weights, effects = scorer.weights[0] - model.multiplier * scorer.weights[1], {}
    of_reference, variances = weights[0] - model.offset, {}
    for part, own in scorer.encoder.by_part(weights):
        # With no means on record: those of its numbers are 0, and its categories' weights centre on 0.
        mean = own @ model.reference[part.name] if model.reference else 0.0
        effects[part.name] = Encoder((part,)).products(inputs, np.r_[-mean, own][None])[0]
        of_reference += mean
        variances[part.name] = own.var() if isinstance(part, Category) else own[0] ** 2
    if not model.classes or of_reference > LEAST or not (total := sum(variances.values())):
        return effects
    return {name: each - (LEAST - of_reference) * variances[name] / total for name, each in effects.items()}


def _substituted_effects(model: Model, table: Any, sensitive: dict[str, Any]) -> dict[str, np.ndarray]:
    if model.reference is None:
        raise InputError(
            "This model was stored without the typical values that reasons need. Train it again."
        )

    inputs, effects = model.inputs(table, sensitive), {}
    own = model.score_in_batches(inputs)
    for name in model.reference.keys() & sensitive.keys():  # a group is also part of its combinations
        changes = {
            value: own - _scores_as(model, table, sensitive, {name: value})
            for value in set(model.reference[name])
        }
        effects[name] = np.mean([changes[each] for each in model.reference[name]], axis=0)
    others = {name: values for name, values in model.reference.items() if name not in effects}
    if others:
        typical = _typical_rows(model, table, sensitive, others)
        rows, step = np.arange(len(table)), _CELLS_AT_ONCE // model.scorer.encoder.width + 1
        parts = [
            _scores_with(model, inputs.take(rows[at : at + step]), typical, others) for at in rows[::step]
        ]
        effects |= {name: (own - np.hstack([each[name] for each in parts])).mean(axis=0) for name in others}
    effects = {name: effects[name] for name in model.reference} | _prose_effects(model, table, sensitive)
    lacking = np.flatnonzero(
        (own <= 0) & (np.min([np.zeros(len(own)), *effects.values()], axis=0) >= -_NO_EFFECT)
    )
    if model.classes and len(lacking):
        groups = {name: np.asarray(each, dtype=object).ravel()[lacking] for name, each in sensitive.items()}
        for name, effect in _joint_effects(
            model, table.take(lacking, axis=0), groups, model.reference
        ).items():
            effects.setdefault(name, np.zeros(len(own)))[lacking] = effect
    return effects


def _prose_effects(model: Model, table: Any, sensitive: dict[str, Any]) -> dict[str, np.ndarray]:
    """Free text has no typical value. Where it is read, it answers for a score below 0 once all else is typical."""
    reference, frame = model.reference or {}, as_frame(table)
    unknown = [name for name in model.needed_columns if name not in reference and name in frame]
    texts = [name for name in unknown if pd.api.types.infer_dtype(frame[name]) == "string"]
    if not (texts and model.classes):
        return {}
    typical = {name: values[len(values) // 2] for name, values in reference.items()}
    left = _scores_as(model, table, sensitive, typical)
    are_read = {name: _scores_as(model, table, sensitive, typical | {name: ""}) != left for name in texts}
    # A text that scores as a blank one may be just what the row lacks.
    return {
        name: (left - LEAST) * (is_read | (len(frame.columns) == 1)) for name, is_read in are_read.items()
    }


def _scores_as(model: Model, table: Any, sensitive: dict[str, Any], values: dict[str, Any]) -> np.ndarray:
    """With those values in every row. The table may be the first few of the groups' rows."""
    groups = {
        name: np.full(len(table), values[name]) if name in values else each[: len(table)]
        for name, each in sensitive.items()
    }
    return model.score_in_batches(model.inputs(with_values(table, values), groups))


def _joint_effects(
    model: Model, table: Any, sensitive: dict[str, Any], reference: dict[str, list[Any]]
) -> dict[str, np.ndarray]:
    """For declined rows that no one column would raise: each is changed into an accepted row, a column at a time.

    The effects sum to the row's score minus that row's, so one of them is negative.
    """
    goal = {name: values[len(values) // 2] for name, values in reference.items()}
    for name, values in reference.items():
        if _scores_as(model, table[:2], sensitive, goal).min() <= 0:
            goal[name] = max(
                dict.fromkeys(values),
                key=lambda each: _scores_as(model, table[:2], sensitive, goal | {name: each})[0],
            )
    steps = [
        _scores_as(model, table, sensitive, dict(list(goal.items())[:count]))
        for count in range(len(goal) + 1)
    ]
    effects = dict(zip(goal, -np.diff(steps, axis=0), strict=True))
    if isinstance(model.scorer, ColumnScorer):  # failing all else, a better score would have done
        column = model.scorer.column
        effects[column] = np.where(steps[-1] > steps[0] + len(goal) * _NO_EFFECT, effects.get(column, 0), -1)
    return effects


def _typical_rows(
    model: Model, table: Any, sensitive: dict[str, Any], reference: dict[str, list[Any]]
) -> Features:
    """As the model reads them. Row k has each column's k-th typical value."""
    is_array, places = isinstance(table, np.ndarray), range(len(_PLACES))
    first = table[:1] if is_array else table.iloc[:1]
    rows = [
        with_values(first, {name: each[at % len(each)] for name, each in reference.items()}) for at in places
    ]
    stacked = np.vstack(rows) if is_array else pd.concat(rows, ignore_index=True)
    groups = {
        name: np.asarray(each, dtype=object).ravel()[[0] * len(places)] for name, each in sensitive.items()
    }
    return model.inputs(stacked, groups)


def _scores_with(
    model: Model, rows: Features, typical: Features, reference: dict[str, list[Any]]
) -> dict[str, np.ndarray]:
    """By column, `[typical value, row]`. Each takes one call of the model, in which only that column is new."""
    n = rows.n_rows
    original = rows.take(np.tile(np.arange(n), len(_PLACES)))
    original, encoded = replace(original, given=original.as_whole(), given_rows=None), dict[Any, np.ndarray]()
    value_of_row = np.repeat(np.arange(len(_PLACES)), n)
    scores = {}
    for name, values in reference.items():
        substituted = original.substituted(name, typical, value_of_row, encoded)
        scores[name] = model.score(substituted).reshape(-1, n)[: len(values)]
    return scores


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
