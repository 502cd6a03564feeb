"""Writing an xlsx workbook. What a sheet would round or shift is written as text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import repeat
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import WriteOnlyCell

from ..errors import InputError
from ..files import replacing
from ..spelling import listing
from .arrow_cells import written_values
from .cell_text import as_written
from .xlsx import escaped

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_SHEET_DIGITS = 15
_BATCH_CELLS = 200_000


def write_workbook(frame: pd.DataFrame, path: Path, formats: Mapping[int, pd.Series]) -> None:
    if len(frame) >= _SHEET_ROWS:
        raise InputError(f"A sheet holds {_SHEET_ROWS - 1:,} rows, not {len(frame):,}. Write CSV or Parquet.")
    if (width := frame.shape[1]) > _SHEET_COLUMNS:
        raise InputError(f"A sheet holds {_SHEET_COLUMNS:,} columns, not {width:,}. Write CSV or Parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Scored")
    with replacing(path) as draft:
        try:
            for values, row_formats in _rows(frame, formats):
                sheet.append(list(map(_cell, repeat(sheet), values, row_formats)))
        finally:
            book.save(draft)  # which is also what removes openpyxl's temporary file


def _rows(frame: pd.DataFrame, formats: Mapping[int, pd.Series]) -> Iterator[tuple[Sequence[object], Any]]:
    yield list(frame.columns), repeat(None)
    step = _BATCH_CELLS // frame.shape[1] + 1
    for start in range(0, len(frame), step):
        batch = frame.iloc[start : start + step]
        values = [written_values(column) for _, column in batch.items()]
        styles = [
            formats[at].loc[batch.index] if at in formats else repeat(None) for at in range(len(values))
        ]
        yield from zip(zip(*values, strict=True), zip(*styles, strict=False), strict=False)


def _cell(sheet: Any, value: object, number_format: str | None) -> Any:
    if value is None or value != value:
        return None
    if not _fits_a_sheet(value):
        return _text_cell(sheet, as_written(value))
    cell = WriteOnlyCell(sheet, value)
    if isinstance(value, float):
        cell.value, cell.data_type = repr(value), "n"  # openpyxl would drop the seventeenth digit
    elif isinstance(value, Decimal) and (places := -int(value.as_tuple().exponent)) > 0:
        cell.value, cell.data_type, cell.number_format = f"{value:f}", "n", "0." + "0" * min(places, 30)
    elif type(value) is int and abs(value) >= 10**11:
        cell.number_format = "0"  # or it is shown, and exported, as 1.23457E+11
    if number_format:
        cell.number_format = number_format
    return cell


def _fits_a_sheet(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        digits = f"{Decimal(value):f}".lstrip("-")
        return (
            len((digits.rstrip("0") if "." in digits else digits).replace(".", "").lstrip("0"))
            <= _SHEET_DIGITS
        )
    if isinstance(value, timedelta):
        return value.days >= 0 and not value % timedelta(milliseconds=1)
    if isinstance(value, datetime | time) and (
        value.tzinfo or value.microsecond % 1000 or getattr(value, "nanosecond", 0)
    ):
        return False
    return value.year >= 1900 if isinstance(value, date) else isinstance(value, time)


def _text_cell(sheet: Any, text: str) -> Any:
    stored = escaped(text)
    if len(stored) > _CELL_CHARACTERS:
        raise InputError(f"A sheet cannot hold the value {listing([text])}. Write CSV or Parquet.")
    cell = WriteOnlyCell(sheet, stored or None)
    if text:
        cell.data_type = "s"  # or openpyxl would store "=..." as a formula
    return cell
