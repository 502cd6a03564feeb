"""The form in which a user's estimator got its columns when it was tested, so that it always gets that form.

It may tell 12 from 12.0, " own" from "own", None from NaN, or one order of categories from another.

Numbers get the tested dtype if no value changes by it, and gaps the tested None, NaN or NA. Dates, decimals and
intervals come from a file as texts or floats, and are refused unless the estimator scored those alike. From a file, a
trained model gets its texts as `pandas.read_csv` would give them. A model of format 1 has no such record.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..data.encoder import number_of
from ..data.features import Features, as_frame
from ..errors import InputError
from ..spelling import listing, tidy, value_text
from .probes import SHARED_BY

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
            forms[str(label)] |= substitute_types(column, lambda other: scores_alike({other.name: other}))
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
    if not texts:
        return {}
    shared = sorted(each for each, count in texts.items() if count >= SHARED_BY)
    return {"texts": shared, "is_tidy": all(tidy(each) == each for each in texts)}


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
    if "takes" in form and (cells := cells_of(column)) not in (*form["takes"], "empty"):
        raise InputError(
            f"The estimator was tested on {form['takes'][0]} values in {name!r}, and may decide "
            f"otherwise on the {cells} values here. Give it the tested type, from Python."
        )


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
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "c"
    return column.dtype.kind


def _renumbered(column: pd.Series) -> pd.Series:
    categories = column.cat.categories
    return column.cat.reorder_categories(categories[1:].append(categories[:1]))


def _digest(dtype: Any) -> str | None:
    if not isinstance(dtype, pd.CategoricalDtype):
        return None
    return hashlib.sha256(repr((list(map(str, dtype.categories)), dtype.ordered)).encode()).hexdigest()[:16]


_PYTHON_TYPES: dict[str, type] = {"boolean": bool, "integer": int, "floating": float}
PLAIN_CELLS = (*_PYTHON_TYPES, "mixed-integer-float", "string", "empty")  # which any file can hold
_GAPS = {"NoneType": None, "NAType": pd.NA}  # and otherwise NaN
_UNFIT = (TypeError, ValueError, OverflowError)


def cells_of(column: pd.Series) -> str:
    """pandas' name for the type of its values."""
    values = column.cat.categories if column.dtype == "category" else column.dropna()
    return types.infer_dtype(values) if len(values) else "empty"


def types_of(column: pd.Series) -> dict[str, Any]:
    if column.dtype == "category":
        return {"held_as": "category", "of": types_of(pd.Series(column.cat.categories))}
    if (cells := cells_of(column)) not in PLAIN_CELLS or "dictionary" in str(column.dtype):
        return {}
    dtype = column.dtype
    if isinstance(dtype, pd.SparseDtype):
        dtype = dtype.subtype
    found: dict[str, Any] = {
        "held_as": str(dtype),
        "cells": cells.replace("mixed-integer-float", "integer"),
    }
    if column.dtype == object and column.hasnans:
        found["gaps"] = column[column.isna()].map(lambda gap: type(gap).__name__).mode()[0]
    return found


def with_types(column: pd.Series, form: dict[str, Any]) -> pd.Series:
    """As far as no value changes by it. What does not fit is left for the encoder or the estimator to name."""
    dtype = form.get("held_as")
    if dtype is None or (str(column.dtype) == dtype and dtype != "object"):
        return column
    if dtype == "category":
        codes, values = pd.factorize(column)
        values = with_types(pd.Series(values, name=column.name), form | {"held_as": None} | form["of"])
        return pd.Series(values.astype("category").array.take(codes, allow_fill=True), column.index)
    if types.is_numeric_dtype(dtype):
        with suppress(*_UNFIT), np.errstate(invalid="ignore"):
            return _numbers(column, dtype)
        return column
    cells = as_cells(column, form)
    cast = cells.astype(dtype)
    return cast if cast.isna().equals(cells.isna()) else cells


def _numbers(column: pd.Series, dtype: str) -> pd.Series:
    floats = pd.Series(column.to_numpy(dtype=float, na_value=np.nan), column.index)
    for numbers in (column, floats):  # a float cannot hold every whole number
        with suppress(*_UNFIT):
            cast = numbers.astype(dtype)
            if np.array_equal(cast.to_numpy(dtype=float, na_value=np.nan), floats, equal_nan=True):
                return cast
    return column if types.is_numeric_dtype(column) else floats


def as_cells(column: pd.Series, form: dict[str, Any]) -> pd.Series:
    """Python's objects, each made from its own cell alone."""
    cells, is_gap, wanted = column.to_numpy(dtype=object, copy=True), column.isna().to_numpy(), form["cells"]
    if wanted != cells_of(column) and (wanted == "string" or wanted in _PYTHON_TYPES):
        if wanted == "string":
            convert = _speller(column, form.get("texts", ()))
        else:
            convert = partial(_cast, _PYTHON_TYPES[wanted])
        cells[~is_gap] = [convert(cell) for cell in cells[~is_gap]]
    cells[is_gap] = _GAPS.get(form.get("gaps", ""), np.nan)
    return pd.Series(cells, column.index, dtype=object)


def _cast(kind: type, cell: Any) -> Any:
    number = number_of(cell)
    if number is None or np.isnan(number) or kind(number) != number:
        return cell
    with suppress(*_UNFIT):
        return int(cell) if kind is int else kind(number)
    return kind(number)


def _speller(column: pd.Series, texts: list[str]) -> Callable[[Any], Any]:
    """pandas reads "01" and "2" as numbers in a batch that lacks the "3+"."""
    spellings: dict[float | None, list[str]] = {}
    for text in texts:
        spellings.setdefault(number_of(text), []).append(text)

    def spell(cell: Any) -> Any:
        if isinstance(cell, str) or (number := number_of(cell)) is None:
            return cell
        found = spellings.get(number, [value_text(cell)])
        if len(found) > 1:
            raise InputError(
                f"{column.name!r} held texts when it was tested, and the number {cell} could be {listing(found)}. "
                "Read the column as text."
            )
        return found[0]

    return spell


def substitute_types(column: pd.Series, scores_alike: Callable[[pd.Series], bool]) -> dict[str, Any]:
    """Its part of the column's form."""
    own, cells = cells_of(column), column.astype(object)
    texts = cells.map(str, na_action="ignore")
    if own.startswith("mixed"):  # of which a batch may hold any one type
        return {} if scores_alike(texts) else {"needs_python": True}
    # Texts are tried in two spellings, since files differ.
    others = {"string": [texts]}
    with suppress(ValueError):  # dates in several zones, or out of pandas' range
        if own.startswith("date"):
            dates = pd.to_datetime(cells)
            others["string"].append(dates.dt.strftime("%Y-%m-%dT%H:%M:%S.%f%z"))
            others |= {"datetime64": [dates], "date": [dates.dt.date]}
    if own == "decimal":
        others["string"].append(cells.map("{:.20f}".format, na_action="ignore"))
        others["floating"] = others["integer"] = [cells.map(float, na_action="ignore")]
    return {"takes": [own, *(name for name, each in others.items() if all(map(scores_alike, each)))]}
