"""Numbers in the precision that was tested.

A float32 of 0.7 is 0.699999988, but a file holds it as 0.7, and all the rows that tie there could flip together.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .features import Feature, Features
from .frames import as_frame

_NARROW = ("float16", "float32")
_TELLING_VALUES = 100


def narrow_columns(features: Features) -> dict[str, str]:
    """The dtype of each column whose floats have fewer digits than a float64, or had before they were widened."""
    widened = {column.name: "float32" for column in features.columns if _was_float32(column)}
    return widened | _narrow_dtypes(features.given)


def precision_of(given: Any, values: np.ndarray) -> str:
    """The same, for one column as it was `given`, whose `values` are float64."""
    dtype = given.dtypes.iloc[0] if isinstance(given, pd.DataFrame) else getattr(given, "dtype", None)
    return _narrow(dtype) or ("float32" if _was_float32(Feature("", values)) else "float64")


def _was_float32(column: Feature) -> bool:
    if column.levels is None:
        values = column.values[~np.isnan(column.values)]
    else:
        values = np.array([level for level in column.levels if isinstance(level, float | np.floating)])
    with np.errstate(over="ignore"):
        if (values.astype(np.float32) != values).any():
            return False
    # Such numbers as 3 and 0.25 are the same in any precision, and so tell nothing.
    fractions = np.unique(values[values != np.trunc(values)])[:_TELLING_VALUES]
    return bool((fractions.astype(np.float32).astype(str).astype(float) != fractions).any())


def _narrow_dtypes(table: Any) -> dict[str, str]:
    dtypes = as_frame(table[:0]).dtypes
    return {str(label): name for label, dtype in dtypes.items() if (name := _narrow(dtype))}


def in_precision(table: Any, wanted: Mapping[str, str]) -> Any:
    """With the `wanted` columns narrowed, and any other narrow one as a file would hold it."""
    present = _narrow_dtypes(table)
    if present == wanted:
        return table
    frame = as_frame(table).copy(deep=False)
    for at, (label, column) in enumerate(frame.items()):
        dtype = wanted.get(str(label))
        if dtype != present.get(str(label)) and column.dtype != "category":
            with suppress(TypeError, ValueError), np.errstate(over="ignore"):  # the encoder names a text
                frame.isetitem(at, _as_written(column).astype(dtype or float))
    return frame if isinstance(table, pd.DataFrame) else frame.to_numpy()


def _as_written(column: pd.Series) -> np.ndarray:
    dtype = _narrow(column.dtype)
    numbers = column.to_numpy(dtype=dtype or float, na_value=np.nan)
    if dtype is None:
        return numbers
    distinct, at = np.unique(numbers, return_inverse=True)
    return distinct.astype(str).astype(float)[at]


def _narrow(dtype: Any) -> str | None:
    name = str(dtype.subtype if isinstance(dtype, pd.SparseDtype) else getattr(dtype, "numpy_dtype", dtype))
    return name if name in _NARROW else None
