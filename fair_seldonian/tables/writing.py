"""Writing tables that people will open in a spreadsheet."""

import math
import re
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ..errors import InputError
from ..files import replacing
from ..spelling import listing
from .cell_text import as_text

_ENDINGS = (".csv", ".tsv", ".txt", ".csv.gz", ".parquet", ".xlsx")
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_576, 32_767
_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
# Signed amounts and lone dashes start as formulas do, but can call nothing and refer to nothing.
_HARMLESS = re.compile(r"\s*(-+|[+-]\s?[$€£¥]?\s?[\d.,'’\s]*\d\.?([eE][+-]?\d+)?\s?[%$€£¥]?)\s*")


def check_ending(path: Path) -> None:
    if not path.name.lower().endswith(_ENDINGS):
        raise InputError(f"out={path} must be a file that ends in one of {listing(_ENDINGS)}.")


def write_table(frame: pd.DataFrame, path: Path, *, separator: str, marked: bool) -> None:
    """Write in the format that the name's ending asks for. `marked` adds the BOM that Excel looks for."""
    ending = path.suffix.lower()
    if ending == ".parquet":
        with replacing(path) as draft:
            pyarrow.parquet.write_table(arrow_table(frame), draft)
    elif ending == ".xlsx":
        _write_workbook(frame, path)
    else:
        frame = frame.copy(deep=False)
        for position in np.flatnonzero(frame.dtypes == np.dtype(object)):
            frame.isetitem(position, frame.iloc[:, position].map(as_text))  # a sheet's dates, without 00:00
        separator = "\t" if ending == ".tsv" else separator
        write_csv(frame, path, separator=separator, encoding="utf-8-sig" if marked else "utf-8")


def write_csv(frame: pd.DataFrame, path: Path, *, separator: str = ",", encoding: str = "utf-8") -> None:
    """Write `frame` atomically. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.set_axis(range(frame.shape[1]), axis="columns")
    for position in safe.columns:
        column = safe[position]
        if not pd.api.types.is_numeric_dtype(column) and _holds_formula(column):
            safe[position] = column.astype(object).map(_defuse)
    safe = safe.set_axis([_defuse(name) for name in frame.columns], axis="columns")
    with replacing(Path(path)) as draft:
        # With CRLF as the terminator, a cell that holds either character is quoted and cannot start a row.
        safe.to_csv(draft, index=False, sep=separator, encoding=encoding, lineterminator="\r\n")


def arrow_table(frame: pd.DataFrame) -> pa.Table:
    arrays = []
    for _, column in frame.items():
        try:
            arrays.append(pa.array(column))
        except (pa.ArrowException, OverflowError):  # a column may mix numbers and text
            arrays.append(pa.array(column.astype(object).map(as_text)))
    return pa.Table.from_arrays(arrays, names=list(map(str, frame.columns)))


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    def stored(value: object) -> object:
        is_native = isinstance(value, int | float | Decimal | date | time | timedelta)
        if is_native and not getattr(value, "tzinfo", None) and value not in (math.inf, -math.inf):
            return None if pd.isna(value) else value
        text = as_text(value)
        if len(text) > _CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise InputError(f"A sheet cannot hold the value {listing([text])}. Write CSV or Parquet.")
        return text or None

    if len(frame) >= _SHEET_ROWS:
        raise InputError(f"A sheet holds {_SHEET_ROWS - 1:,} rows, not {len(frame):,}. Write CSV or Parquet.")
    rows = [list(map(stored, row)) for row in chain([frame.columns], frame.astype(object).to_numpy())]
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Scored")
    for row in rows:
        cells = [WriteOnlyCell(sheet, value) for value in row]
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type = "s"  # or openpyxl would store "=..." as a formula
        sheet.append(cells)
    with replacing(path) as draft:
        book.save(draft)


def _holds_formula(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.ArrowDtype) and pd.api.types.is_string_dtype(column.dtype):
        column = column[column.str.match(r"[\s\pZ]*[=+\-@\t\r]").fillna(False)]  # spares a Python call a cell
    return any(map(_is_formula, column.tolist()))


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and bool(_FORMULA_START.match(value)) and not _HARMLESS.fullmatch(value)


def _defuse(value: object) -> object:
    return f"'{value}" if _is_formula(value) else value
