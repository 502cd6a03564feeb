"""A file's columns in the form that a saved model was tested on."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.encoder import Category, Quantity
from ..data.features import Features
from ..declarations import KEEP
from ..errors import InputError
from ..findings import finding
from ..models.model import Model
from ..spelling import count, listing, quote, tidy
from .roles import describe_missing, read_group_column
from .table import Table

_SUSPICIOUS_DEVIATIONS = 10


def model_columns(model: Model, table: Table) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The features that it reads, and the groups if it reads those."""
    sensitive = model.sensitive_names if model.use_sensitive else ()
    absent = [name for name in (*model.needed_columns, *sensitive) if not table.matching(name)]
    if absent:
        raise InputError(
            f"the model needs {count(len(absent), 'more column')}: {listing(absent)}. {table.describe_columns()}"
        )
    parts = {part.name: part for part in model.scorer.encoder.parts}
    kinds = getattr(model.scorer, "raw_kinds", None) or {}
    features = pd.DataFrame(
        {name: _read_feature(table, name, parts.get(name), kinds.get(name)) for name in model.needed_columns},
        index=range(len(table.cells)),
        copy=False,
    )
    for name, form in model.raw_forms.items():
        if form.get("needs_python"):
            raise InputError(
                f"the estimator tells apart values of {quote(name)} that a file writes alike, such as None and NaN, "
                'or 1 and "1". Use predict from Python.'
            )
        if "texts" in form and name in features:
            features[name] = _as_tested(table, name, features[name], form, name in model.scorer.passed_on)
    if not model.has_names:
        # Such a model counts its columns, those that it does not read included.
        features = features.reindex(columns=list(model.columns))
    if not sensitive:
        return features, None
    return features, pd.DataFrame({name: _read_group(model, table, name) for name in sensitive})


def model_outputs(model: Model, table: Table, inputs: Features) -> np.ndarray:
    parts = {part.name: part for part in model.scorer.encoder.parts}
    for feature in inputs.columns:
        if isinstance(part := parts.get(feature.name), Category) and feature.levels is not None:
            _note_unseen(table, part, feature.values, feature.levels)
    return model.target.outputs(model.score_in_batches(inputs))


def _read_feature(
    table: Table, name: str, part: Quantity | Category | None, raw_kind: str | None
) -> np.ndarray | pd.Series:
    """Read the column as the kind that it was in training, whatever these rows look like."""
    position = table.find(name, "a feature of the model")
    if raw_kind == "codes":  # as text, a pipeline would take them all for unseen ones
        return table.codes(position)
    is_numeric = None
    if part is not None:
        is_numeric = isinstance(part, Quantity)
    elif raw_kind is not None:
        is_numeric = raw_kind == "numbers"
    values = table.values(position, numeric=is_numeric)
    if isinstance(part, Category):
        # A model fitted in Python may know "?" or "NA" as a category of its own.
        column, known = table.column(position), set(part.categories) - {""}
        texts = np.array(column.texts.to_pylist(), dtype=object)
        is_known = np.array([part.key(text) in known for text in texts])
        values = np.where(is_known[column.codes], texts[column.codes], values)
    if pd.isna(values).all():
        table.notes.append(finding("empty_column", column=name))
        if values.dtype == object:  # with the gaps that pandas gives to texts, as in any other batch
            return pd.Series(values, dtype=pd.Series([""]).dtype)
    elif isinstance(part, Quantity):
        typical = float(np.nanmedian(values))
        if abs(typical - part.centre) > _SUSPICIOUS_DEVIATIONS * part.scale:
            table.notes.append(finding("unusual_scale", column=name, cell=typical, trained=part.centre))
    return values


def _as_tested(
    table: Table, name: str, tidied: pd.Series, form: dict[str, Any], is_passed_on: bool
) -> pd.Series:
    """A user's estimator knows a text only as it was spelled then, stray spaces and all."""
    position, tested = table.find(name, "a feature of the model"), form["texts"]
    column, written = table.column(position), pd.Series(table.written(position), dtype=object)
    texts = pd.Series(column.texts.take(column.codes).to_pylist(), dtype=object)
    known = written.where(written.isin(tested), texts.map({tidy(each): each for each in tested}))
    # Of a rare text, only how such texts were treated is on record.
    rare = written
    if form["is_tidy"]:
        rare = written.where((written == texts) & is_passed_on, tidied)
    return known.where(known.notna(), rare).infer_objects()


def _read_group(model: Model, table: Table, name: str) -> pd.Series:
    position = table.find(name, "a sensitive column that the model reads")
    if model.missing_groups != KEEP and (gap := describe_missing(table.column(position))):
        raise InputError(f"{gap}. This model reads the group, so fill it in.")
    return read_group_column(table, position, is_banded=bool(model.bands.get(name)))


def _note_unseen(table: Table, part: Category, codes: np.ndarray, levels: np.ndarray) -> None:
    known = set(part.categories)
    unseen = [code for code, level in enumerate(levels) if part.key(level) not in known]
    if rows := int(np.isin(codes, unseen).sum()):
        table.notes.append(
            finding("unseen_values", column=part.name, count=rows, cell=list(dict.fromkeys(levels[unseen])))
        )
