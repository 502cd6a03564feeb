"""Reading the sheet of an xlsx workbook that holds the table."""

import warnings
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from typing import Any

import pandas as pd
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet.cell_range import CellRange

from ..errors import InputError
from ..spelling import fold, listing, quote
from .cell_text import as_text
from .layout import (
    HEADER_SEARCH_ROWS,
    Grid,
    check_width,
    find_first_row,
    find_header,
    header_score,
    keep_data_rows,
    keep_header_out_of_data,
    note_titles,
)
from .limits import check_shape, check_text
from .xlsx import Book, unescaped

# XML parsers raise subclasses of SyntaxError.
_DAMAGE = (
    AttributeError,
    EOFError,
    LookupError,
    NotImplementedError,
    OSError,
    SyntaxError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_workbook(
    content: bytes, wanted: Sequence[str], sheet_name: str | None, columns: Sequence[str] | None
) -> Grid:
    try:
        with warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would lose on saving, which we never do.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = Book(content, computed=False)
            name = _choose_sheet(book.sheets, wanted, sheet_name, has_header=not columns)
            merges, results = book.merged_ranges(name), _Results(content, name, book.is_calculated())
            cells, formats = _read_cells(book.sheets[name], merges, results)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"this is not a readable xlsx workbook ({error}). Save it again.") from None
    if cells.empty:
        raise InputError(f"sheet {quote(name)} is empty.")
    top = cells.head(HEADER_SEARCH_ROWS).to_numpy().tolist()
    position = find_first_row(top, len(columns)) if columns else find_header(top, wanted)
    cells = cells.iloc[position:]
    if columns:
        used = cells.columns[cells.notna().any()]
        kept = list(range(used[0], used[-1] + 1))
        check_width(columns, len(kept))
    else:
        # Empty columns keep their places, but not all the way to a stray cell far beyond the header.
        named = cells.columns[cells.iloc[0].notna()][-1]
        kept = [*range(1, named + 1), *cells.columns[cells.columns > named]]
    check_shape(len(cells) - 1, len(kept))
    empty = pd.Series([None] * len(cells), cells.index, dtype=object)
    cells = pd.DataFrame({at: cells.get(column, empty) for at, column in enumerate(kept)}, dtype=object)
    notes = [f"Read sheet {quote(name)}."] if len(book.sheets) > 1 else []
    notes += note_titles(top[:position], "row")
    header = list(columns or map(as_text, cells.iloc[0]))
    grid = Grid(header, cells if columns else cells.iloc[1:], "row", notes)
    grid.formats = {at: formats[column] for at, column in enumerate(kept) if column in formats}
    if columns:
        keep_header_out_of_data(grid)
    keep_data_rows(grid)
    results.check_calculated(grid.cells.index.union(cells.index[:1]))
    named_columns = [column for column, heading in zip(kept, header, strict=True) if heading]
    _check_merges(merges, grid.cells.index, named_columns)
    return grid


def _check_merges(merges: list[CellRange], rows: pd.Index, columns: list[int]) -> None:
    """A value across columns may be a heading, a remark or the value of each."""
    for merge in merges:
        if merge.min_row in rows and len(_between(columns, merge.min_col, merge.max_col)) > 1:
            raise InputError(
                f"cells {merge.coord} are merged across columns. "
                "Unmerge them and give each column its value, or remove the row if it is not data."
            )


def _between(numbers: list[int], first: int, last: int) -> range:
    """The positions of the sorted `numbers` that lie from `first` to `last`."""
    return range(bisect_left(numbers, first), bisect_right(numbers, last))


def _choose_sheet(
    sheets: dict[str, Any], wanted: Sequence[str], sheet_name: str | None, *, has_header: bool
) -> str:
    if not sheets:
        raise InputError("the workbook has no sheet of cells.")
    if sheet_name is not None:
        for name in sheets:
            if fold(name) == fold(sheet_name):
                return name
        raise InputError(f"there is no sheet {quote(sheet_name)}. The sheets are {listing(sheets)}.")
    if not has_header:
        filled = [name for name, sheet in sheets.items() if next(_filled_rows(sheet), None)]
        if len(filled) > 1:
            raise InputError(f"sheets {listing(filled)} all have cells. Choose one with data.sheet.")
        return next(iter(filled or sheets))
    scores = {}
    for name, sheet in sheets.items():
        top = (
            [unescaped(cell.value) for cell in row] for row in islice(_filled_rows(sheet), HEADER_SEARCH_ROWS)
        )
        scores[name] = max((header_score(row, wanted) for row in top), default=(0, 0))
    best = max(scores, key=lambda name: scores[name])
    rivals = [name for name, score in scores.items() if score[0] == scores[best][0] > 0]
    if len(rivals) > 1:
        raise InputError(f"sheets {listing(rivals)} all have the columns. Choose one with data.sheet.")
    return best


def _filled_rows(sheet: Any) -> Iterator[list[Any]]:
    """Only cells with a value: one that is merely formatted can be a million rows or 16,000 columns away."""
    return filter(None, ([cell for cell in row if cell.value is not None] for row in sheet.iter_rows()))


def _read_cells(
    sheet: Any, merges: list[CellRange], results: "_Results"
) -> tuple[pd.DataFrame, dict[int, pd.Series]]:
    """The rows and columns that have values, by their numbers on the sheet, and the number formats."""
    values: dict[int, list[object]] = defaultdict(list)
    formats: dict[int, list[object]] = defaultdict(list)
    numbers: list[int] = []
    characters = 0
    for row in _filled_rows(sheet):
        for cell in row:
            value = unescaped(results.of(cell) if cell.data_type == "f" else cell.value)
            _put(values[cell.column], len(numbers), value)
            if isinstance(value, str):
                characters += len(value)
            elif cell.has_style and cell.number_format != "General":
                _put(formats[cell.column], len(numbers), cell.number_format)
        numbers.append(row[0].row)
        check_shape(len(numbers) - 1, len(values))
        check_text(characters)
    for merge in merges:
        # It fills only rows that have values of their own: a record that is two rows high is one record.
        rows = _between(numbers, merge.min_row, merge.max_row)
        if rows and numbers[rows.start] == merge.min_row and merge.min_col in values:
            _fill_down(values[merge.min_col], rows)
            if merge.min_col in formats:
                _fill_down(formats[merge.min_col], rows)
            characters += len(as_text(values[merge.min_col][rows.start])) * (len(rows) - 1)
            check_text(characters)

    def series(column: list[object]) -> pd.Series:
        return pd.Series([*column, *repeat(None, len(numbers) - len(column))], index, dtype=object)

    index = pd.Index(numbers)
    cells = pd.DataFrame({at: series(values.pop(at)) for at in sorted(values)}, dtype=object)
    return cells.dropna(how="all"), {at: series(column) for at, column in formats.items()}


def _put(column: list[object], position: int, value: object) -> None:
    column.extend(repeat(None, position - len(column)))
    column.append(value)


def _fill_down(column: list[object], rows: range) -> None:
    column.extend(repeat(None, rows.stop - len(column)))
    column[rows.start : rows.stop] = repeat(column[rows.start], len(rows))


class _Results:
    """The stored results of formulas, asked for in order. They take a second reading of the sheet."""

    def __init__(self, content: bytes, title: str, is_calculated: bool) -> None:
        self._cells, self._is_calculated = self._read(content, title), is_calculated
        self._uncalculated: dict[int, str] = {}  # the first such cell of each row

    @staticmethod
    def _read(content: bytes, title: str) -> Iterator[Any]:
        for row in Book(content, computed=True).sheets[title].iter_rows():
            yield from (cell for cell in row if isinstance(cell, ReadOnlyCell))

    def of(self, formula: Any) -> object:
        """With no result, 0 keeps the cell's place until it is known whether its row is data or a total."""
        if self._is_calculated:
            place = (formula.row, formula.column)
            result = next(cell for cell in self._cells if (cell.row, cell.column) == place)
            # A formula that gave "" has no value either, but is marked as text.
            if result.value is not None or result.data_type == "str":
                return result.value
        self._uncalculated.setdefault(formula.row, formula.coordinate)
        return 0

    def check_calculated(self, rows: pd.Index) -> None:
        for row, cell in self._uncalculated.items():
            if row in rows:
                raise InputError(
                    f"cell {cell} is a formula that was not calculated when the workbook was saved. Open it in "
                    "Excel, or in LibreOffice and press Ctrl+Shift+F9, and save it; or write values, not formulas."
                )
