"""Frames and columns of any data frame library as pandas', with their names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError


def as_pandas(given: Any) -> Any:
    """Anything else comes back as it is."""
    if given is None or isinstance(given, pd.DataFrame | pd.Series | np.ndarray | list | Mapping):
        return given
    import narwhals

    found = narwhals.from_native(given, pass_through=True, allow_series=True)
    if isinstance(found, narwhals.LazyFrame):
        if not found.implementation.is_dask():
            raise InputError(
                f"A lazy frame ({type(given).__name__}) may give its rows in another order each time, and rows "
                "are matched by position. Collect it first."
            )
        found = found.collect()
    if isinstance(found, narwhals.Series):
        return found.to_pandas().rename(found.name or None)
    return found.to_pandas() if hasattr(found, "to_pandas") else given


def as_frame(table: Any) -> pd.DataFrame:
    """An array's columns are named as its features are, and keep its dtype."""
    if isinstance(table, pd.DataFrame):
        return table
    return pd.DataFrame(table, dtype=object if table.dtype.kind in "OU" else None, copy=False).add_prefix("x")


def with_values(table: Any, values: Mapping[str, Any]) -> Any:
    """A frame or an array in which each of those columns has one value in every row."""
    if not values:
        return table
    names = list(map(str, as_frame(table[:0]).columns))
    places = {names.index(name): value for name, value in values.items() if name in names}
    if not isinstance(table, pd.DataFrame):
        table = table.astype(
            {"i": float, "u": float, "b": float, "U": object}.get(table.dtype.kind, table.dtype)
        )
        for at, value in places.items():
            table[:, at] = value
        return table
    table = table.copy(deep=False)
    for at, value in places.items():
        dtype, column = table.dtypes.iloc[at], pd.Series(value, table.index)
        if isinstance(dtype, pd.CategoricalDtype):
            column = column.astype(dtype if value in dtype.categories else "category")
        table.isetitem(at, column.array)
    return table
