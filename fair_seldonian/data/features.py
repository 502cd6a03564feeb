"""Feature columns in a form that is quick to subset. Nothing is learned here."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from ..errors import InputError
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..spelling import fold, listing, matching, value_text

MISSING_CODE = -1
_MOST_SPELLINGS = 1000  # of a column
_QUOTED_OR_NUMBER = re.compile(r"""(?<!\w)(['"])(.*?)\1(?!\w)|-?\d[\d.]{2,}\d""")
_FRACTION = re.compile(r"(?<![\w.])\d+\.\d+(e[-+]?\d+)?(?![\w.]\d)")  # which may be a cell, rounded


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

    def is_group(self, value: str) -> np.ndarray:
        """For a sensitive column."""
        return np.equal(np.asarray(self.levels), group_level(value))[self.values]

    @property
    def is_known(self) -> np.ndarray:
        if self.levels is None:
            return ~np.isnan(self.values)
        return self.values != MISSING_CODE

    @property
    def factorized(self) -> tuple[np.ndarray, np.ndarray]:
        """Codes and levels, even for numbers."""
        if self.levels is None:
            return pd.factorize(self.values)
        return self.values, self.levels

    @property
    def coded(self) -> tuple[np.ndarray, int]:
        """A code from 0 for each row, with one for a gap too, and a number that all the codes are below."""
        if self.levels is not None:
            return self.values + 1, len(self.levels) + 1
        codes, values = pd.factorize(self.values, use_na_sentinel=False)
        return codes, len(values)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds numbers, and no fraction."""
        return self.levels is None and not self.is_date and not (np.floor(self.values) < self.values).any()


@dataclass(frozen=True)
class Features:
    columns: tuple[Feature, ...]
    n_rows: int
    given: Any = None  # the table as the user passed it, for an estimator that does its own encoding
    given_rows: np.ndarray | None = None  # which of its rows these are, if not all
    set_aside: frozenset[str] = frozenset()  # its columns that only a model trained elsewhere may be given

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
        return Features(columns, len(rows), self.given, given_rows, self.set_aside)

    def without(self, names: Collection[str]) -> "Features":
        if not isinstance(self.given, pd.DataFrame):
            return self
        unwanted = set(map(fold, names))
        found = {column.name for column in self.columns if fold(column.name) in unwanted}
        columns = tuple(column for column in self.columns if column.name not in found)
        return replace(self, columns=columns, set_aside=self.set_aside | found)

    def only(self, names: Collection[str]) -> "Features":
        return replace(self, columns=tuple(column for column in self.columns if column.name in names))

    def joined(self, extra: list[Feature], name_key: Callable[[str], str]) -> "Features":
        """With more columns, which take the place of any of the same name."""
        names = {name_key(column.name) for column in extra}
        return replace(self, columns=(*(c for c in self.columns if name_key(c.name) not in names), *extra))

    def with_codes(self, names: Collection[str]) -> "Features":
        """Those columns' numbers are categories, although their dtype does not say so."""
        columns = (replace(each, is_coded=True) if each.name in names else each for each in self.columns)
        return replace(self, columns=tuple(columns))

    def with_ids(self, names: Collection[str]) -> "Features":
        columns = (replace(each, is_id=True) if each.name in names else each for each in self.columns)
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

    def as_whole(self) -> Any:
        """These rows of the user's table, with all its columns."""
        if self.given_rows is None:
            return self.given
        return self.given.take(self.given_rows, axis=0)

    def as_given(self) -> Any:
        """The same, without the columns that were set aside."""
        table = self.as_whole()
        if not self.set_aside:
            return table
        return table.iloc[:, [str(label) not in self.set_aside for label in table.columns]]

    def with_given(self, columns: Mapping[Any, pd.Series]) -> "Features":
        """With those columns replaced in what an estimator is given."""
        table = as_frame(self.as_whole()).copy(deep=False)
        for label in set(table.columns) & set(columns):
            table[label] = columns[label].set_axis(table.index)
        given = table if isinstance(self.given, pd.DataFrame) else table.to_numpy()
        return replace(self, given=given, given_rows=None)

    def substituted(
        self, name: str, source: "Features", rows: np.ndarray, encoded: dict[Any, Any]
    ) -> "Substituted":
        """With one column taken from those rows of `source`, which has the same columns."""
        pairs = zip(self.columns, source.columns, strict=True)
        columns = tuple(other.take(rows) if own.name == name else own for own, other in pairs)
        given, theirs = self.as_whole(), source.as_whole()
        at = list(map(str, as_frame(theirs).columns)).index(name)
        if isinstance(given, pd.DataFrame):
            given = given.copy(deep=False)
            given.isetitem(at, theirs.iloc[:, at].array.take(rows))
        else:
            given = given.astype(np.result_type(given, theirs))
            given[:, at] = theirs[rows, at]
        return Substituted(
            columns, self.n_rows, given, None, self.set_aside, original=self, changed=name, encoded=encoded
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

        message = _QUOTED_OR_NUMBER.sub(replacement, message)
        for column in (each for each in self.columns if each.levels is not None):
            codes, size = column.coded
            is_rare = np.bincount(codes, minlength=size)[1:] < FEWEST_PEOPLE
            found = [text for text in map(str, np.asarray(column.levels)[is_rare]) if text in message]
            for text in sorted(found, key=len, reverse=True):  # even inside a name, such as a dummy column's
                whole = rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"
                message = f"<a value of {column.name}>".join(re.split(whole, message))
        return _FRACTION.sub("<a number>", message)


@dataclass(frozen=True, kw_only=True)
class Substituted(Features):
    """The `original` rows with one column `changed`. An encoder then has only that column to encode."""

    original: Features
    changed: str
    encoded: dict[Any, np.ndarray]  # what was worked out from the original rows, for all their substitutes


def group_level(value: str) -> str:
    """As a model reads a group. The brackets keep a numeric code from being read as a quantity."""
    return f"[{value}]"


def shared_spellings(cells: Any, values: Any) -> dict[str, Any]:
    """Each text among the cells that is not one row's alone, with the value that it was read as. A gap is None."""
    codes, texts = pd.factorize(cells)
    present, first, rows = np.unique(codes, return_index=True, return_counts=True)
    shared = [
        at for at in np.argsort(-rows, kind="stable")[:_MOST_SPELLINGS] if rows[at] > 1 and present[at] >= 0
    ]
    pairs = zip(texts.take(present[shared]), pd.Series(values).iloc[first[shared]], strict=True)
    return {text: None if pd.isna(value) else value for text, value in pairs if isinstance(text, str)}


def count_distinct(values: np.ndarray) -> int:
    """A gap counts as one value. On a glance at a column this is several times quicker than `unique`."""
    ordered = np.sort(values)  # with any NaN last
    if not len(ordered):
        return 0
    has_values_and_gaps = math.isnan(ordered[-1]) and not math.isnan(ordered[0])
    return 1 + int(np.count_nonzero(ordered[1:] > ordered[:-1])) + has_values_and_gaps


def as_table(table: Any, only_column: str | None = None) -> Any:
    """A DataFrame with distinct column names, or a two-dimensional array. Texts alone are one column."""
    if sparse.issparse(table):
        raise InputError("X is a sparse matrix, which is not supported. Pass a dense array or a DataFrame.")
    table = as_pandas(table)
    if isinstance(table, Mapping):
        try:
            table = _in_native_order(pd.DataFrame(dict(table)))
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
        endless = []
        if not isinstance(dtype, pd.StringDtype):
            endless = [at for at, level in enumerate(levels) if isinstance(level, float) and np.isinf(level)]
        if not endless:
            is_coded = isinstance(dtype, pd.CategoricalDtype) and types.infer_dtype(levels) != "string"
            return Feature(name, codes.astype(np.int32), levels, is_coded=is_coded)
        infinite = int(np.isin(codes, endless).sum())
    if infinite:
        raise InputError(
            f"The feature {name!r} is infinite in {infinite:,} row(s). Make those finite or missing."
        )
    return Feature(name, values)


def as_pandas(given: Any) -> Any:
    """Anything else comes back as it is."""
    if given is None or isinstance(given, list | Mapping):
        return given
    if isinstance(given, pd.DataFrame | pd.Series | np.ndarray):
        return _in_native_order(given)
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


def _in_native_order(given: Any) -> Any:
    """pandas cannot work with the big-endian numbers that some files' readers give."""
    if isinstance(given, pd.DataFrame):
        native = {name: dtype.newbyteorder() for name, dtype in given.dtypes.items() if _is_swapped(dtype)}
        return given.astype(native) if native else given
    return given.astype(given.dtype.newbyteorder()) if _is_swapped(given.dtype) else given


def _is_swapped(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and not dtype.isnative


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


# Numbers in the precision that was tested.
#
# A float32 of 0.7 is 0.699999988, but a file holds it as 0.7, and all the rows that tie there could flip together.

_TELLING_VALUES = 100


def narrow_columns(features: Features) -> dict[str, str]:
    """The dtype of each column whose floats have fewer digits than a float64, or had before they were widened."""
    widened = {column.name: "float32" for column in features.columns if _was_float32(column)}
    return widened | _narrow_dtypes(features.given)


def precision_of(given: Any, values: np.ndarray) -> str:
    """The same, for one column as it was `given`, whose `values` are float64."""
    dtype = getattr(given, "dtype", None)
    if isinstance(given, pd.DataFrame):
        dtype = given.dtypes.iloc[0]
    if narrow := _narrow(dtype):
        return narrow
    return "float32" if _was_float32(Feature("", values)) else "float64"


def _was_float32(column: Feature) -> bool:
    if column.is_whole:
        return False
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
    if not isinstance(table, pd.DataFrame):
        table = as_frame(table[:0])
    pairs = zip(table.columns.tolist(), table.dtypes.tolist(), strict=True)
    return {str(label): name for label, dtype in pairs if (name := _narrow(dtype))}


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
    if isinstance(dtype, pd.SparseDtype):
        dtype = dtype.subtype
    dtype = getattr(dtype, "numpy_dtype", dtype)
    if isinstance(dtype, np.dtype) and dtype in (np.float16, np.float32):
        return dtype.name
    return None


def check_alignment(inputs: Mapping[str, Any]) -> None:
    """Rows match by position, so indexes with the same rows in another order are surely a mistake."""
    indexes = [
        (name, each.index) for name, each in inputs.items() if isinstance(each, pd.Series | pd.DataFrame)
    ]
    for (first_name, first), (second_name, second) in combinations(indexes, 2):
        if len(first) == len(second) and not first.equals(second) and first.isin(second).all():
            raise InputError(
                f"The index of {second_name} is a permutation of the index of {first_name} (they start "
                f"{listing(second[:3])} and {listing(first[:3])}), but rows are matched by position. "
                "Align them with .loc or .reindex, or pass .to_numpy() if the order is right."
            )
