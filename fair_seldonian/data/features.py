"""Feature columns in a form that is quick to subset. Nothing is learned here."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from ..errors import InputError
from ..guarantee.pools import FEWEST_PEOPLE
from ..spelling import fold, listing, matching, value_text
from .frames import as_frame, as_pandas

MISSING_CODE = -1
_QUOTED_OR_NUMBER = re.compile(r"""(?<!\w)(['"])(.*?)\1(?!\w)|-?\d[\d.]{2,}\d""")


@dataclass(frozen=True)
class Feature:
    """Floats with NaN for missing, or, when `levels` is set, codes into it."""

    name: str
    values: np.ndarray
    levels: np.ndarray | None = None
    is_date: bool = False
    is_coded: bool = False  # its levels are numbers, but were declared to be categories
    is_id: bool = False  # as judged on the rows that a model is fitted on
    copy_of: str | None = None  # the sensitive column that fixes its values, as judged likewise

    def take(self, rows: Any) -> "Feature":
        return Feature(
            self.name, self.values[rows], self.levels, self.is_date, self.is_coded, self.is_id, self.copy_of
        )

    @property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self.values) if self.levels is None else self.values != MISSING_CODE

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds numbers, and no fraction."""
        return self.levels is None and not self.is_date and not (np.floor(self.values) < self.values).any()


@dataclass(frozen=True)
class Features:
    columns: tuple[Feature, ...]
    n_rows: int
    given: Any = None  # as the user passed it, for a pipeline that does its own encoding
    given_rows: np.ndarray | None = None
    whole: Any = None  # `given` before any column was set aside, for a model that was trained elsewhere

    @classmethod
    def read(cls, table: Any) -> "Features":
        table = as_table(table)
        if isinstance(table, pd.DataFrame):
            columns = [_read_column(str(name), values) for name, values in table.items()]
        else:
            columns = [
                _read_column(f"x{index}", pd.Series(table[:, index])) for index in range(table.shape[1])
            ]
        return cls(tuple(columns), len(table), table)

    def take(self, rows: np.ndarray) -> "Features":
        given_rows = rows if self.given_rows is None else self.given_rows[rows]
        columns = tuple(column.take(rows) for column in self.columns)
        return Features(columns, len(rows), self.given, given_rows, self.whole)

    def without(self, names: Collection[str]) -> "Features":
        unwanted = {fold(name) for name in names}
        if not isinstance(self.given, pd.DataFrame):
            return self
        kept = [at for at, column in enumerate(self.columns) if fold(column.name) not in unwanted]
        if len(kept) == len(self.columns):
            return self
        columns = tuple(self.columns[at] for at in kept)
        return replace(self, columns=columns, given=self.given.iloc[:, kept], whole=self.given)

    def joined(self, extra: list[Feature], name_key: Callable[[str], str]) -> "Features":
        """With more columns, which take the place of any of the same name."""
        names = {name_key(column.name) for column in extra}
        return replace(self, columns=(*(c for c in self.columns if name_key(c.name) not in names), *extra))

    def with_codes(self, names: Collection[str]) -> "Features":
        """Those columns' numbers are categories, although their dtype does not say so."""
        columns = (replace(each, is_coded=True) if each.name in names else each for each in self.columns)
        return replace(self, columns=tuple(columns))

    def with_id(self, name: str) -> "Features":
        columns = (replace(each, is_id=True) if each.name == name else each for each in self.columns)
        return replace(self, columns=tuple(columns))

    @property
    def group_copies(self) -> dict[str, Any]:
        """Each column that is a copy of a sensitive one, with a value that several people share."""
        found = {}
        for each in self.columns:
            if each.copy_of is not None:
                values, rows = np.unique(each.values[each.is_known], return_counts=True)
                value = values[rows >= min(FEWEST_PEOPLE, rows.max())][0]
                found[each.name] = np.array(value if each.levels is None else each.levels[value]).item()
        return found

    def as_given(self) -> Any:
        if self.given_rows is None:
            return self.given
        return self.given.take(self.given_rows, axis=0)

    def as_whole(self) -> Any:
        return self.as_given() if self.whole is None else replace(self, given=self.whole).as_given()

    def with_given(self, columns: Mapping[Any, pd.Series]) -> "Features":
        """With those columns replaced in what an estimator is given."""

        def replaced(given: Any) -> Any:
            table = as_frame(given).copy(deep=False)
            for label in set(table.columns) & set(columns):
                table[label] = columns[label].set_axis(table.index)
            return table if isinstance(given, pd.DataFrame) else table.to_numpy()

        return replace(
            self, given=replaced(self.as_given()), whole=replaced(self.as_whole()), given_rows=None
        )

    def redacted(self, message: str) -> str:
        """For a message that will be stored: a library's error may quote somebody's cell."""

        def replacement(found: re.Match[str]) -> str:
            text = found[2] or found[0]
            for column in self.columns:
                values = np.unique(column.values) if column.levels is None else column.levels
                if text.removesuffix(".0").strip() in map(value_text, values):
                    return f"<a value of {column.name}>"
            return found[0]

        return _QUOTED_OR_NUMBER.sub(replacement, message)


def as_table(table: Any, only_column: str | None = None) -> Any:
    """A DataFrame with distinct column names, or a two-dimensional array. Texts alone are one column."""
    if sparse.issparse(table):
        raise InputError("X is a sparse matrix, which is not supported. Pass a dense array or a DataFrame.")
    table = as_pandas(table)
    if isinstance(table, Mapping):
        try:
            table = pd.DataFrame(dict(table))
        except ValueError as error:
            raise InputError(f"X is a dict, but not of equally long columns: {error}.") from None
    if isinstance(table, pd.DataFrame):
        repeated = [name for name, count in Counter(map(str, table.columns)).items() if count > 1]
        if repeated:
            raise InputError(f"X has more than one column named {listing(repeated)}.")
        return table
    array = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
    if array.ndim == 1 and types.infer_dtype(array) == "string":
        return pd.DataFrame({only_column or getattr(table, "name", None) or "x0": table})
    if array.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but has {array.ndim} dimension(s). "
            "Reshape your data with pandas.DataFrame(X) if it is a single feature."
        )
    return array


def find_columns(names: list[str], labels: list[Any], where: str) -> list[Any]:
    by_text = {str(label): label for label in labels}
    matches = [matching(name, by_text) for name in names]
    missing = [name for name, found in zip(names, matches, strict=True) if len(found) != 1]
    if missing:
        raise InputError(
            f"{where} has no single column for {listing(missing)}. Its columns are {listing(labels)}."
        )
    return [by_text[found[0]] for found in matches]


def _read_column(name: str, column: pd.Series) -> Feature:
    dtype = column.dtype
    if types.is_complex_dtype(dtype):
        raise InputError(f"Complex data not supported, as in the feature {name!r}.")
    if types.is_datetime64_any_dtype(dtype) or isinstance(dtype, pd.PeriodDtype):
        return Feature(name, np.zeros(len(column)), is_date=True)
    if types.is_timedelta64_dtype(dtype):
        column = column.dt.total_seconds()
    if types.is_numeric_dtype(column.dtype):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        infinite = int(np.isinf(values).sum())
    else:
        try:
            codes, uniques = pd.factorize(column)
        except TypeError:
            raise InputError(
                f"The feature {name!r} holds values that are neither numbers nor text."
            ) from None
        levels = np.asarray(uniques, dtype=object)
        is_text = isinstance(dtype, pd.StringDtype)
        endless = (
            [] if is_text else [at for at, v in enumerate(levels) if isinstance(v, float) and np.isinf(v)]
        )
        if not endless:
            is_coded = isinstance(dtype, pd.CategoricalDtype) and types.infer_dtype(levels) != "string"
            return Feature(name, codes.astype(np.int32), levels, is_coded=is_coded)
        infinite = int(np.isin(codes, endless).sum())
    if infinite:
        raise InputError(
            f"The feature {name!r} is infinite in {infinite:,} row(s). Make those finite or missing."
        )
    return Feature(name, values)
