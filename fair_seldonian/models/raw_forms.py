"""The form in which a user's estimator got its columns when it was tested, so that it always gets that form.

It may tell 12 from 12.0, " own" from "own", None from NaN, or one order of categories from another.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.features import Features
from ..data.frames import as_frame
from ..errors import InputError
from ..spelling import tidy
from .column_types import PLAIN_CELLS, as_cells, cells_of, types_of, with_types
from .probes import SHARED_BY
from .stand_ins import require_stand_in, stand_ins

Forms = dict[str, dict[str, Any]]
_NUMBERS = {"i": "int64", "u": "int64", "b": "bool", "f": "float64"}
_WITH_GAPS = {"int64": "Int64", "bool": "boolean"}
_Change = Callable[[pd.Series], pd.Series]


def forms_of(raw: Features, tested: Features, scores_alike: Callable[[dict[Any, pd.Series]], bool]) -> Forms:
    """`scores_alike` says whether the estimator scores these rows as before, with some columns replaced."""
    table = as_frame(raw.as_given())
    every_row = as_frame(replace(tested, given_rows=None).as_whole())  # since gaps may be rare
    forms = {
        str(label): types_of(column if column.dtype == "category" else every_row[label]) | _texts_of(column)
        for label, column in table.items()
    }

    def is_indifferent(labels: list[Any], change: _Change) -> bool:
        return not labels or scores_alike({label: change(table[label]) for label in labels})

    def minds(kinds: str, change: _Change) -> list[Any]:
        """The columns of those kinds of dtype, if changing them changes a score."""
        labels = [label for label, column in table.items() if _kind(column) in kinds]
        return [] if is_indifferent(labels, change) else labels

    def restored(column: pd.Series) -> pd.Series:
        return with_types(column, forms[str(column.name)])

    for label in minds("O", restored):
        if not is_indifferent([label], restored):
            forms[str(label)] = {"needs_python": True}
    for label, column in table.items():
        if cells_of(column) not in PLAIN_CELLS:
            forms[str(label)] |= stand_ins(column, lambda other: scores_alike({other.name: other}))
    if isinstance(raw.given, pd.DataFrame):
        for label in minds("iub", lambda column: column.astype(float)):
            forms[str(label)]["dtype"] = _NUMBERS[table[label].dtype.kind]
        for label in minds("c", _renumbered):
            # The list itself may hold a person's value.
            forms[str(label)]["categories"] = _digest(table[label].dtype)
    return forms


def _texts_of(column: pd.Series) -> dict[str, Any]:
    rows = column.value_counts() if _kind(column) in "OUc" else {}
    texts = {each: count for each, count in rows.items() if isinstance(each, str)}
    shared = sorted(each for each, count in texts.items() if count >= SHARED_BY)
    return {"texts": shared, "is_tidy": all(tidy(each) == each for each in texts)} if texts else {}


def conformed(given: Any, forms: Forms) -> Any:
    table = as_frame(given).copy(deep=False)
    for at, (label, found) in enumerate(table.items()):
        form = forms.get(str(label), {})
        _refuse_another_form(found, form)
        column = with_types(found, form)
        if "dtype" in form and column.dtype.kind in _NUMBERS:
            column = as_numbers(column, form["dtype"])
            # One row's 1.5 must not make another's 12 a 12.0.
            if _NUMBERS[column.dtype.kind] != form["dtype"]:
                column = as_cells(column, {"cells": "boolean" if form["dtype"] == "bool" else "integer"})
        if column is not found:
            table.isetitem(at, column)
    return table if isinstance(given, pd.DataFrame) else table.to_numpy()


def _refuse_another_form(column: pd.Series, form: dict[str, Any]) -> None:
    name = str(column.name)
    if "categories" in form and form["categories"] != _digest(column.dtype):
        raise InputError(
            f"The estimator reads the codes of its categories, so {name!r} must have the dtype `category` "
            "that it was certified with: the same categories, in the same order. A file cannot hold that."
        )
    if form.get("needs_python") and column.dtype != object and column.hasnans:
        raise InputError(f"The estimator may tell None from NaN in {name!r}, so give it the dtype `object`.")
    require_stand_in(column, form)


def as_numbers(column: pd.Series, dtype: str) -> pd.Series:
    """With that dtype, if no value changes by it."""
    if _NUMBERS[column.dtype.kind] == dtype:
        return column
    known = column.dropna().to_numpy(dtype=float)
    with np.errstate(invalid="ignore"):
        if (known.astype(dtype) != known).any():
            return column
    return column.astype(_WITH_GAPS.get(dtype, dtype) if column.hasnans else dtype)


def _kind(column: pd.Series) -> str:
    """NumPy's letter, but c for categories."""
    return "c" if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype.kind


def _renumbered(column: pd.Series) -> pd.Series:
    categories = column.cat.categories
    return column.cat.reorder_categories(categories[1:].append(categories[:1]))


def _digest(dtype: Any) -> str | None:
    if not isinstance(dtype, pd.CategoricalDtype):
        return None
    return hashlib.sha256(repr((list(map(str, dtype.categories)), dtype.ordered)).encode()).hexdigest()[:16]
