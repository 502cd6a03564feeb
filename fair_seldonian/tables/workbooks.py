"""Reading the sheet of an xlsx workbook that holds the table."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from itertools import islice
from typing import Any

import openpyxl
import pandas as pd

from ..errors import InputError
from ..spelling import fold, listing, quote
from .cell_text import as_text
from .layout import (
    HEADER_SEARCH_ROWS,
    Grid,
    find_header,
    header_score,
    keep_data_rows,
    note_titles,
)

# XML parsers raise subclasses of SyntaxError.
_DAMAGE = (
    EOFError,
    KeyError,
    NotImplementedError,
    OSError,
    SyntaxError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_workbook(content: bytes, wanted: Sequence[str], sheet_name: str | None) -> Grid:
    try:
        with warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would lose on saving, which we never do.
            warnings.filterwarnings("ignore", module="openpyxl")
            sheets = _open_sheets(content, computed=False)
            name = _choose_sheet(sheets, wanted, sheet_name)
            rows = _read_values(content, sheets[name])
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"this is not a readable xlsx workbook ({error}). Save it again.") from None
    if not any(cell is not None for row in rows for cell in row):
        raise InputError(f"sheet {quote(name)} is empty.")
    position = find_header(rows[:HEADER_SEARCH_ROWS], wanted)
    width = max(map(len, rows))
    padded = [[*row, *[None] * (width - len(row))] for row in rows[position:]]
    cells = pd.DataFrame(padded, index=range(position + 1, len(rows) + 1), dtype=object)
    notes = [f"Read sheet {quote(name)}."] if len(sheets) > 1 else []
    notes += note_titles(rows[:position], "row")
    grid = Grid([as_text(cell) for cell in cells.iloc[0]], cells.iloc[1:], "row", notes)
    keep_data_rows(grid)
    return grid


def _open_sheets(content: bytes, *, computed: bool) -> dict[str, Any]:
    sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=computed).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # some exporters state a wrong size, which would cut the table short
    return {sheet.title: sheet for sheet in sheets}


def _choose_sheet(sheets: dict[str, Any], wanted: Sequence[str], sheet_name: str | None) -> str:
    if sheet_name is not None:
        for name in sheets:
            if fold(name) == fold(sheet_name):
                return name
        raise InputError(f"there is no sheet {quote(sheet_name)}. The sheets are {listing(sheets)}.")
    scores = {}
    for name, sheet in sheets.items():
        top = islice(sheet.iter_rows(values_only=True), HEADER_SEARCH_ROWS)
        scores[name] = max((header_score(row, wanted) for row in top), default=(0, 0))
    best = max(scores, key=lambda name: scores[name])
    rivals = [name for name, score in scores.items() if score[0] == scores[best][0] > 0]
    if len(rivals) > 1:
        raise InputError(f"sheets {listing(rivals)} all have the columns. Choose one with data.sheet.")
    return best


def _read_values(content: bytes, sheet: Any) -> list[Sequence[object]]:
    rows = list(sheet.iter_rows(values_only=True))
    if not any(_is_formula(cell) for row in rows for cell in row):
        return rows
    computed = list(_open_sheets(content, computed=True)[sheet.title].iter_rows())
    for written, results in zip(rows, computed, strict=True):
        for cell, result in zip(written, results, strict=True):
            # A formula that gave "" has no value either, but is marked as text.
            if _is_formula(cell) and result.value is None and result.data_type != "str":
                raise InputError(
                    f"cell {result.coordinate} is a formula with no stored result. "
                    "Open the workbook in a spreadsheet program and save it again."
                )
    return [[result.value for result in results] for results in computed]


def _is_formula(cell: object) -> bool:
    return cell.startswith("=") if isinstance(cell, str) else type(cell).__name__.endswith("Formula")
