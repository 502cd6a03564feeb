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
from ..spelling import listing, tidy
from .column_types import types_of, with_types
from .probes import SHARED_BY

Forms = dict[str, dict[str, Any]]
_NUMBERS = {"i": "int64", "u": "int64", "b": "bool", "f": "float64"}
_WITH_GAPS = {"int64": "Int64", "bool": "boolean"}


def forms_of(raw: Features, tested: Features, scores_alike: Callable[[dict[Any, pd.Series]], bool]) -> Forms:
    """`scores_alike` says whether the estimator scores these rows as before, with some columns replaced."""
    table = as_frame(raw.as_given())
    every_row = as_frame(replace(tested, given_rows=None).as_whole())  # since gaps may be rare
    forms = {str(label): types_of(column, every_row[label]) for label, column in table.items()}

    def minds(kinds: str, change: Callable[[pd.Series], pd.Series]) -> list[Any]:
        """The columns of those kinds of dtype, if changing them changes a score."""
        own = {label: column for label, column in table.items() if _kind(column) in kinds}
        return list(own) if own and not scores_alike({key: change(each) for key, each in own.items()}) else []

    if mixed := minds("O", lambda column: with_types(column, forms[str(column.name)])):
        raise InputError(
            f"The estimator tells apart values that a file cannot, such as None and NaN, or 1 and 1.0, in one of "
            f"{listing(mixed)}. Give each such value one way."
        )
    if not isinstance(raw.given, pd.DataFrame):
        return forms
    for label in minds("iub", lambda column: column.astype(float)):
        forms[str(label)]["dtype"] = _NUMBERS[table[label].dtype.kind]
    for label in minds("c", _renumbered):
        forms[str(label)]["categories"] = _digest(table[label].dtype)  # the list may hold a person's value
    for label, column in table.items():
        rows = column.value_counts() if _kind(column) in "OUc" else {}
        if texts := {each: count for each, count in rows.items() if isinstance(each, str)}:
            forms[str(label)].update(
                texts=sorted(each for each, count in texts.items() if count >= SHARED_BY),
                is_tidy=all(tidy(each) == each for each in texts),
            )
    return forms


def conformed(given: Any, forms: Forms) -> Any:
    table = as_frame(given).copy(deep=False)
    for at, (label, found) in enumerate(table.items()):
        form = forms.get(str(label), {})
        if "categories" in form and form["categories"] != _digest(found.dtype):
            raise InputError(
                f"The estimator reads the codes of its categories, so {str(label)!r} must have the dtype `category` "
                "that it was certified with: the same categories, in the same order. A file cannot hold that."
            )
        column = with_types(found, form)
        if "dtype" in form and column.dtype.kind in _NUMBERS:
            column = as_numbers(column, form["dtype"])
        if column is not found:
            table.isetitem(at, column)
    return table if isinstance(given, pd.DataFrame) else table.to_numpy()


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
