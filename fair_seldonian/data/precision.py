"""Numbers in the precision that was tested.

A float32 of 0.7 is 0.699999988, but a file holds it as 0.7, and all the rows that tie there could flip together.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .frames import as_frame

_NARROW = ("float16", "float32")


def narrow_columns(table: Any) -> dict[str, str]:
    """The dtype of each column of floats that has fewer digits than a float64."""
    dtypes = as_frame(table[:0]).dtypes
    return {str(label): name for label, dtype in dtypes.items() if (name := _narrow(dtype))}


def in_precision(table: Any, wanted: Mapping[str, str]) -> Any:
    """With the `wanted` columns narrowed, and any other narrow one as a file would hold it."""
    present = narrow_columns(table)
    if present == wanted:
        return table
    frame = as_frame(table).copy(deep=False)
    for at, (label, column) in enumerate(frame.items()):
        dtype = wanted.get(str(label))
        if dtype != present.get(str(label)):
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
    name = str(getattr(dtype, "numpy_dtype", dtype))
    return name if name in _NARROW else None
