"""A column's dtype, and the types of its cells and gaps. pandas guesses these anew for each batch and file."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..data.encoder import number_of
from ..errors import InputError
from ..spelling import listing, value_text

_NUMBERS: dict[str, type] = {"boolean": bool, "integer": int, "floating": float}
PLAIN_CELLS = (*_NUMBERS, "mixed-integer-float", "string", "empty")  # which any file can hold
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
    dtype = column.dtype.subtype if isinstance(column.dtype, pd.SparseDtype) else column.dtype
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
    if wanted != cells_of(column) and (wanted == "string" or wanted in _NUMBERS):
        convert = _speller(column, form.get("texts", ())) if wanted == "string" else _caster(_NUMBERS[wanted])
        cells[~is_gap] = [convert(cell) for cell in cells[~is_gap]]
    cells[is_gap] = _GAPS.get(form.get("gaps", ""), np.nan)
    return pd.Series(cells, column.index, dtype=object)


def _caster(kind: type) -> Callable[[Any], Any]:
    def cast(cell: Any) -> Any:
        number = number_of(cell)
        if number is None or np.isnan(number) or kind(number) != number:
            return cell
        with suppress(*_UNFIT):
            return int(cell) if kind is int else kind(number)
        return kind(number)

    return cast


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
