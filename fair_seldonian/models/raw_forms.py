"""The form in which a user's estimator got its columns when it was tested, so that it always gets that form.

It may tell 12 from 12.0, " own" from "own", or one order of categories from another.
"""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..data.features import Features
from ..errors import InputError
from ..spelling import tidy
from .probes import SHARED_BY

Forms = dict[str, dict[str, Any]]
_NUMBERS = {"i": "int64", "u": "int64", "b": "bool", "f": "float64"}
_WITH_GAPS = {"int64": "Int64", "bool": "boolean"}


def forms_of(raw: Features, scores_alike: Callable[[dict[Any, pd.Series]], bool]) -> Forms:
    """`scores_alike` says whether the estimator scores these rows as before, with some columns replaced."""
    table, forms = raw.as_given(), Forms()
    if not isinstance(table, pd.DataFrame):
        return forms

    def minds(kinds: str, change: Callable[[pd.Series], pd.Series]) -> list[Any]:
        """The columns of those kinds of dtype, if changing them changes a score."""
        own = {label: column for label, column in table.items() if _kind(column) in kinds}
        return list(own) if own and not scores_alike({key: change(each) for key, each in own.items()}) else []

    for label in [
        *minds("iub", lambda column: column.astype(float)),
        *minds("f", lambda column: as_numbers(column, "int64")),
    ]:
        forms[str(label)] = {"dtype": _NUMBERS[table[label].dtype.kind]}
    for label in minds("c", _renumbered):
        forms[str(label)] = {"categories": _digest(table[label].dtype)}  # the list may hold a person's value
    for label, column in table.items():
        rows = column.value_counts() if _kind(column) in "OUc" else {}
        if texts := {each: count for each, count in rows.items() if isinstance(each, str)}:
            forms.setdefault(str(label), {}).update(
                texts=sorted(each for each, count in texts.items() if count >= SHARED_BY),
                is_tidy=all(tidy(each) == each for each in texts),
            )
    return forms


def conformed(table: Any, forms: Forms) -> Any:
    if not isinstance(table, pd.DataFrame):
        return table
    table = table.copy(deep=False)
    for at, (label, column) in enumerate(table.items()):
        form = forms.get(str(label), {})
        if "categories" in form and form["categories"] != _digest(column.dtype):
            raise InputError(
                f"The estimator reads the codes of its categories, so {str(label)!r} must have the dtype `category` "
                "that it was certified with: the same categories, in the same order. A file cannot hold that."
            )
        if "dtype" in form and column.dtype.kind in _NUMBERS:
            table.isetitem(at, as_numbers(column, form["dtype"]).array)
    return table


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
