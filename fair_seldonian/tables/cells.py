"""Single cells: what stands for a missing value, and a stored value as text."""

import json
import re
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from itertools import repeat

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..spelling import fold, quote

SPREADSHEET_ERRORS = frozenset({"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"})
NA_VALUES = (
    frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"}) | SPREADSHEET_ERRORS
)
# Among numbers these mean "no value"; among words they can be answers of their own.
NUMERIC_NA_VALUES = NA_VALUES | {"none", "-", "--", "–", "—", ".", ".."}

_UNREADABLE = (OverflowError, ValueError, KeyError, pa.ArrowException)


def as_text(value: object) -> str:
    """A stored value as a CSV export would show it; 12.0 is "12"."""
    if isinstance(value, str):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        return str(value).removesuffix(".0")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)


def as_output_text(value: object, number_format: str | None = None) -> str:
    """As `as_text`, for output: nothing is lost, and a code keeps the zeros that its number format shows."""
    if isinstance(value, float) and not (number_format or np.isnan(value)):
        return repr(value)
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        if text.isprintable() and text.encode() == value:
            return text
        return value.hex()
    if isinstance(value, list | dict):
        return json.dumps(value, default=as_output_text, ensure_ascii=False)
    if isinstance(value, datetime) and (value.tzinfo or getattr(value, "nanosecond", None)):
        return str(value)
    text = as_text(value)
    pattern = code_pattern(number_format)
    if pattern and not isinstance(value, str) and text.isdigit():
        digits = list(text.zfill(pattern.count("0")))
        filled = [digits.pop() if mark == "0" else mark for mark in reversed(pattern)]
        return "".join([*digits, *reversed(filled)])
    return text


@lru_cache
def code_pattern(number_format: str | None) -> str | None:
    """The pattern of a format for codes, such as 00000 or 000-00-0000."""
    pattern = re.sub(r'[\\"]', "", (number_format or "").removesuffix(";@"))
    if re.fullmatch(r"[A-Z]*[-/ ]?0[-/ 0]*0", pattern):
        return pattern
    return None


def fold_name(text: str) -> str:
    """As `fold`, and "Loan Amount" is also loan_amount and LoanAmount."""
    return re.sub(r"[\s_\-]+", "", fold(text))


def python_values(array: pa.Array | pa.ChunkedArray, name: str) -> list[object]:
    """A date beyond the year 9999 becomes text."""
    try:
        return array.to_pylist()
    except _UNREADABLE:
        return [_python_value(scalar, name) for scalar in array]


def output_batches(
    column: pd.Series, formats: pd.Series | None, rows: int
) -> Iterator[Iterator[tuple[object, str | None]]]:
    """Each value with its number format. Python's objects are large, so they are made that many rows at a time."""
    for start in range(0, len(column), rows):
        batch = column.iloc[start : start + rows]
        own = repeat(None) if formats is None else formats.loc[batch.index]
        yield zip(_output_values(batch), own, strict=False)


def _output_values(column: pd.Series) -> list[object]:
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column.tolist()
    array = pa.array(column)
    if pa.types.is_float32(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # 0.1, and not 0.10000000149011612
    if array.type == pa.time64("ns"):
        return array.cast(pa.string()).to_pylist()  # Python's times end at microseconds
    return python_values(array, str(column.name))


def _python_value(scalar: pa.Scalar, name: str) -> object:
    try:
        return scalar.as_py()
    except _UNREADABLE as error:
        try:
            text = scalar.cast(pa.string()).as_py()
        except _UNREADABLE:
            text = None
        if text is None or "out of range" in text:
            raise InputError(
                f"column {quote(name)} has a {scalar.type} value that cannot be read ({error}). "
                "Correct it, or store the column as text."
            ) from None
        return text
