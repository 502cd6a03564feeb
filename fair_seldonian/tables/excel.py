"""Excel workbooks (xlsx): reading the sheet that holds the table, and writing one."""

import io
import math
import re
import warnings
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import WriteOnlyCell
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring, iterparse

from ..errors import InputError
from ..files import replacing
from ..findings import finding
from ..spelling import fold, listing, quote
from .cells import as_output_text, as_text, output_batches
from .file_content import refusing_damage
from .layout import (
    HEADER_SEARCH_ROWS,
    RawTable,
    best_header_score,
    check_width,
    find_first_row,
    find_header,
    keep_data_rows,
    keep_header_out_of_data,
    note_titles,
)
from .limits import check_shape, check_text

_XML_TRUE = ("1", "true")
_XML_FALSE = ("0", "false")
_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref\s*=\s*["']([^"']+)""")
# What XML cannot hold or would change, and an underscore that would seem to start an escape.
_CONTROL = r"\x00-\x08\x0b-\x1f\ufffe\uffff"
_NEEDS_ESCAPE = re.compile(rf"[{_CONTROL}]|_(?=x[0-9A-Fa-f]{{4}}[_{_CONTROL}])")

_SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_SHEET_DIGITS = 15
_BATCH_CELLS = 200_000


def read_excel(
    content: bytes, wanted: Sequence[str], sheet_name: str | None, columns: Sequence[str] | None
) -> RawTable:
    with (
        refusing_damage("this is not a readable xlsx workbook ({}). Save it again."),
        warnings.catch_warnings(),
    ):
        # openpyxl warns of styles and extensions that it would lose on saving, which we never do.
        warnings.filterwarnings("ignore", module="openpyxl")
        book = _Reader(content, computed=False)
        name = _choose_sheet(book.sheets, wanted, sheet_name, has_header=not columns)
        merges = book.merged_ranges(name)
        results = _FormulaResults(content, name, book.is_calculated())
        cells, formats = _read_cells(book.sheets[name], merges, results)
    if cells.empty:
        raise InputError(f"sheet {quote(name)} is empty.")
    top = cells.head(HEADER_SEARCH_ROWS).to_numpy().tolist()
    position = find_first_row(top, len(columns)) if columns else find_header(top, wanted)
    cells = cells.iloc[position:]
    kept = _table_columns(cells, columns)
    check_shape(len(cells) - 1, len(kept))
    empty = pd.Series([None] * len(cells), cells.index, dtype=object)
    cells = pd.DataFrame({at: cells.get(column, empty) for at, column in enumerate(kept)}, dtype=object)
    if columns:
        raw = RawTable(list(columns), cells, "row", separator=None)
    else:
        raw = RawTable(list(map(as_text, cells.iloc[0])), cells.iloc[1:], "row", separator=None)
    if len(book.sheets) > 1:
        raw.notes.append(finding("sheet_read", sheet=name))
    raw.notes += note_titles(top[:position], "row")
    raw.formats = {at: formats[column] for at, column in enumerate(kept) if column in formats}
    if columns:
        keep_header_out_of_data(raw)
    keep_data_rows(raw)
    results.check_calculated(raw.cells.index.union(cells.index[:1]))
    named_columns = [column for column, heading in zip(kept, raw.header, strict=True) if heading]
    _check_merges(merges, raw.cells.index, named_columns)
    return raw


def _table_columns(cells: pd.DataFrame, names: Sequence[str] | None) -> list[int]:
    """The numbers on the sheet of the table's columns. With no `names`, the first row is the header."""
    if names:
        used = cells.columns[cells.notna().any()]
        kept = list(range(used[0], used[-1] + 1))
        check_width(names, len(kept))
        return kept
    # Empty columns keep their places, but not all the way to a stray cell far beyond the header.
    last_named = cells.columns[cells.iloc[0].notna()][-1]
    return [*range(1, last_named + 1), *cells.columns[cells.columns > last_named]]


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
            [_unescape(cell.value) for cell in row] for row in islice(_filled_rows(sheet), HEADER_SEARCH_ROWS)
        )
        scores[name] = best_header_score(top, wanted)
    best = max(scores, key=lambda name: scores[name])
    rivals = [name for name, score in scores.items() if score.wanted == scores[best].wanted > 0]
    if len(rivals) > 1:
        raise InputError(f"sheets {listing(rivals)} all have the columns. Choose one with data.sheet.")
    return best


def _filled_rows(sheet: Any) -> Iterator[list[Any]]:
    """Only cells with a value: one that is merely formatted can be a million rows or 16,000 columns away."""
    return filter(None, ([cell for cell in row if cell.value is not None] for row in sheet.iter_rows()))


def _read_cells(
    sheet: Any, merges: list[CellRange], results: "_FormulaResults"
) -> tuple[pd.DataFrame, dict[int, pd.Series]]:
    """The rows and columns that have values, by their numbers on the sheet, and the number formats."""
    values: dict[int, list[object]] = defaultdict(list)
    formats: dict[int, list[object]] = defaultdict(list)
    numbers: list[int] = []
    characters = 0
    for row in _filled_rows(sheet):
        for cell in row:
            value = cell.value
            if cell.data_type == "f":
                value = results.of(cell)
            value = _unescape(value)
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


class _FormulaResults:
    """The stored results of formulas, asked for in order. They take a second reading of the sheet."""

    def __init__(self, content: bytes, title: str, is_calculated: bool) -> None:
        self._cells = self._read(content, title)
        self._is_calculated = is_calculated
        self._uncalculated: dict[int, str] = {}  # the first such cell of each row

    @staticmethod
    def _read(content: bytes, title: str) -> Iterator[Any]:
        for row in _Reader(content, computed=True).sheets[title].iter_rows():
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


class _Reader(ExcelReader):
    """openpyxl's streaming reader, with what it leaves out.

    With `computed`, a formula's cell holds its stored result. Texts are as stored: see `_unescape`.
    """

    def __init__(self, content: bytes, *, computed: bool) -> None:
        super().__init__(io.BytesIO(content), read_only=True, data_only=computed)
        self.read()
        self.sheets: dict[str, Any] = {sheet.title: sheet for sheet in self.wb.worksheets}
        for sheet in self.sheets.values():
            sheet.reset_dimensions()  # some exporters state a wrong size, which would cut the table short

    def read_chartsheet(self, sheet: Any, rel: Any) -> None:
        """Passed over: openpyxl fails on some."""

    def read_strings(self) -> None:
        """openpyxl's own undoes one escape, after which the text "_x000D_" looks like a carriage return."""
        part = self.package.find(SHARED_STRINGS)
        if part:
            for _, node in iterparse(self.archive.open(part.PartName[1:])):
                if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                    self.shared_strings.append(Text.from_tree(node).content)
                    node.clear()

    def merged_ranges(self, title: str) -> list[CellRange]:
        part = next(rel.target for sheet, rel in self.parser.find_sheets() if sheet.name == title)
        return [CellRange(cells.decode()) for cells in _MERGE.findall(self.archive.read(part))]

    def is_calculated(self) -> bool:
        """Programs that write formulas without calculating them store 0, or an old result, and say so here."""
        # openpyxl's record of this takes an absent fullCalcOnLoad for true.
        element = fromstring(self.archive.read(self.parser.workbook_part_name)).find("{*}calcPr")
        if element is None:
            return True
        return not (
            element.get("fullCalcOnLoad") in _XML_TRUE
            or element.get("calcCompleted") in _XML_FALSE
            or (element.get("calcMode") == "manual" and element.get("calcOnSave") in _XML_FALSE)
        )


def _unescape(value: object) -> object:
    """A sheet stores a carriage return as _x000D_, and may store an emoji as two such escapes."""
    if not isinstance(value, str) or "_x" not in value:
        return value
    return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def write_excel(frame: pd.DataFrame, path: Path, formats: Mapping[int, pd.Series]) -> None:
    """What a sheet would round or shift is written as text."""
    rows, width = frame.shape
    if rows >= _SHEET_ROWS:
        raise InputError(f"A sheet holds {_SHEET_ROWS - 1:,} rows, not {rows:,}. Write CSV or Parquet.")
    if width > _SHEET_COLUMNS:
        raise InputError(f"A sheet holds {_SHEET_COLUMNS:,} columns, not {width:,}. Write CSV or Parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Scored")
    step = _BATCH_CELLS // width + 1
    columns = [output_batches(frame.iloc[:, at], formats.get(at), step) for at in range(width)]
    with replacing(path) as draft:
        try:
            sheet.append([_cell(sheet, name, None) for name in frame.columns])
            for row in zip(*map(chain.from_iterable, columns), strict=True):
                sheet.append([_cell(sheet, value, number_format) for value, number_format in row])
        finally:
            book.save(draft)  # which is also what removes openpyxl's temporary file


def _cell(sheet: Any, value: object, number_format: str | None) -> Any:
    if value is None or value != value:
        return None
    if not _fits_a_sheet(value):
        return _text_cell(sheet, as_output_text(value))
    cell = WriteOnlyCell(sheet, value)
    if isinstance(value, float):
        cell.value = repr(value)  # openpyxl would drop the seventeenth digit
        cell.data_type = "n"
    elif isinstance(value, Decimal):
        places = -int(value.as_tuple().exponent)
        if places > 0:
            cell.value = f"{value:f}"
            cell.data_type = "n"
            cell.number_format = "0." + "0" * min(places, 30)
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
        if "." in digits:
            digits = digits.rstrip("0").replace(".", "")
        return len(digits.lstrip("0")) <= _SHEET_DIGITS
    if isinstance(value, timedelta):
        return value.days >= 0 and not value % timedelta(milliseconds=1)
    if isinstance(value, datetime | time) and (
        value.tzinfo or value.microsecond % 1000 or getattr(value, "nanosecond", 0)
    ):
        return False
    if isinstance(value, date):
        return value.year >= 1900
    return isinstance(value, time)


def _text_cell(sheet: Any, text: str) -> Any:
    stored = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(stored) > _CELL_CHARACTERS:
        raise InputError(f"A sheet cannot hold the value {listing([text])}. Write CSV or Parquet.")
    cell = WriteOnlyCell(sheet, stored or None)
    if text:
        cell.data_type = "s"  # or openpyxl would store "=..." as a formula
    return cell
