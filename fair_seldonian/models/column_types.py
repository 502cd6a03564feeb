"""A column's dtype, and the types of its cells and gaps. pandas guesses these anew for each batch and file."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

_CELLS: dict[str, type] = {"boolean": bool, "integer": int, "floating": float}
_GAPS = {"NoneType": None, "NAType": pd.NA}  # and otherwise NaN


def types_of(column: pd.Series, every_row: pd.Series) -> dict[str, Any]:
    if column.dtype.kind in "mMc" or isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return {}
    found: dict[str, Any] = {"held_as": str(column.dtype)}
    if found["held_as"] in ("object", "category"):
        cells = every_row.cat.categories if every_row.dtype == "category" else every_row.dropna()
        if (kind := types.infer_dtype(cells)) in _CELLS:
            found["cells"] = kind
        if column.dtype == object and every_row.hasnans:
            found["gaps"] = every_row[every_row.isna()].map(lambda gap: type(gap).__name__).mode()[0]
    return found


def with_types(column: pd.Series, form: dict[str, Any]) -> pd.Series:
    """As far as no value changes by it. What does not fit is left for the encoder or the estimator to name."""
    dtype = form.get("held_as")
    if dtype is None or (str(column.dtype) == dtype and dtype != "object"):
        return column
    if dtype in ("object", "category"):
        cells = _cells(column, form)
        return cells if dtype == "object" else cells.infer_objects().astype("category")
    with suppress(TypeError, ValueError, OverflowError), np.errstate(invalid="ignore"):
        if types.is_numeric_dtype(dtype):
            return _numbers(column, dtype)
        texts = column.astype(dtype)
        return texts if texts.isna().equals(column.isna()) else column
    return column


def _numbers(column: pd.Series, dtype: str) -> pd.Series:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    numbers = column if types.is_numeric_dtype(column) else pd.Series(values, column.index)
    with suppress(TypeError, ValueError, OverflowError):
        cast = numbers.astype(dtype)
        if np.array_equal(cast.to_numpy(dtype=float, na_value=np.nan), values, equal_nan=True):
            return cast
    return numbers


def _cells(column: pd.Series, form: dict[str, Any]) -> pd.Series:
    cells = column.to_numpy(dtype=object, copy=True)
    if convert := _CELLS.get(form.get("cells", "")):
        cells[:] = [_converted(cell, convert) for cell in cells]
    cells[column.isna().to_numpy()] = _GAPS.get(form.get("gaps", ""), np.nan)
    return pd.Series(cells, column.index, dtype=object)


def _converted(cell: Any, convert: type) -> Any:
    is_number = isinstance(cell, Real | np.bool_) and abs(float(cell)) < np.inf
    return convert(cell) if is_number and convert(cell) == cell else cell
