"""A user's file as named columns. What is in doubt is an error, and what was set aside is in `notes`."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ..errors import InputError
from ..spelling import fold, listing, quote, tidy
from .cell_text import as_text, fold_name
from .characters import decode
from .column import Column
from .delimited import read_delimited
from .layout import Grid
from .packing import read_bytes
from .writing import arrow_table


class Table:
    """`cells` holds the data rows as the file stores them; the methods interpret them, by position."""

    def __init__(
        self, grid: Grid, *, separator: str | None = ",", encoding: str = "utf-8", decimal: str | None = None
    ) -> None:
        self.header, self.cells, self.place, self.notes = grid.header, grid.cells, grid.place, grid.notes
        self.names = [tidy(name) for name in grid.header]
        self.separator, self.encoding, self._decimal = separator, encoding, decimal
        self._columns: dict[int, Column] = {}
        self._by_name: dict[str, list[int]] = {}
        self._by_loose_name: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            if name:
                self._by_name.setdefault(fold(name), []).append(position)
                self._by_loose_name.setdefault(fold_name(name), []).append(position)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "Table":
        if frame.empty:
            raise InputError("it has no rows of data.")
        frame = frame.copy(deep=False)
        for position, dtype in enumerate(frame.dtypes):
            # Arrow would store bands, such as those of pd.cut, as records.
            if isinstance(
                dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype, pd.IntervalDtype
            ):
                frame.isetitem(position, frame.iloc[:, position].astype(object).map(as_text))
        return cls(_arrow_grid(arrow_table(frame)))

    def matching(self, name: str) -> list[int]:
        """The columns with this name, case and spaces aside."""
        return self._by_name.get(fold(name)) or self._by_loose_name.get(fold_name(name), [])

    def find(self, name: str, purpose: str) -> int:
        found = self.matching(name)
        if not found:
            columns = listing(own for own in self.names if own)
            is_list = "," in name and all(map(self.matching, name.split(",")))
            hint = f" Several go in brackets: [{name}]." if is_list else ""
            raise InputError(
                f"there is no column {quote(name)} ({purpose}).{hint} The columns are {columns}."
            )
        if len(found) > 1:
            places = " and ".join(str(position + 1) for position in found)
            raise InputError(f"columns {places} are each named {quote(name)}. Rename or remove one.")
        return found[0]

    def column(self, position: int) -> Column:
        if position not in self._columns:
            cells = self.cells.iloc[:, position]
            try:
                self._columns[position] = Column(self.names[position], cells, self.place)
            except pa.ArrowNotImplementedError:
                raise InputError(
                    f"column {quote(self.names[position])} holds lists or records, not single values."
                ) from None
        return self._columns[position]

    def keep_rows(self, kept: np.ndarray) -> None:
        self.cells = self.cells[kept]
        self._columns.clear()

    def values(self, position: int, *, numeric: bool | None = None) -> np.ndarray:
        """The column as floats or as text. With `numeric` None its cells decide which."""
        column = self.column(position)
        if numeric is None:
            numeric = column.is_boolean or column.is_numeric
            if not numeric and (text := column.first_text_among_numbers()):
                self.notes.append(f"Read {quote(column.name)} as categories, not numbers: it has {text}.")
        self.notes += column.remarks(numeric=numeric)
        return (self.distinct_numbers(column) if numeric else column.text())[column.codes]

    def distinct_numbers(self, column: Column) -> np.ndarray:
        return column.numbers(self._decimal, self._settle_decimal)

    def _settle_decimal(self, column: Column) -> str:
        """The decimal mark for cells such as 1,234, from the rest of their column or of the file."""
        numerals, ambiguous = column.numerals, column.numerals.is_ambiguous
        marks = column.decimal_marks()
        has_points = (np.abs(numerals.by_point) < np.abs(numerals.by_comma))[ambiguous]
        if self.separator == "," and has_points.all():
            # Between commas 1.234 is what programs write. Only a rival mark casts doubt on it.
            if not marks or marks == {"."}:
                return "."
            marks = set()
        elif not marks:
            others = (self.column(position) for position in range(len(self.names)))
            marks = {mark for other in others if other.is_numeric for mark in other.decimal_marks()}
            if not marks and set(numerals.units[ambiguous]) <= {"$", "£"} and self.separator == ",":
                marks = {"."}
        if len(marks) == 1:
            return marks.pop()
        first = column.codes[np.argmax(ambiguous[column.codes])]
        raise InputError(
            f"column {quote(column.name)} has {column.first(ambiguous)}, which can be read in two ways. "
            f"Set data.decimal=point for {numerals.by_point[first]:g}, "
            f"or data.decimal=comma for {numerals.by_comma[first]:g}."
        )


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Start the messages of the errors raised inside with the file that they are about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def read_table(
    path: Path,
    wanted: Sequence[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read CSV, Parquet or xlsx. The `wanted` column names locate the sheet, separator and header."""
    content = read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        from .workbooks import read_workbook  # openpyxl is slow to import

        return Table(read_workbook(content, wanted, sheet), separator=None, decimal=decimal)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("this is an old .xls workbook or one with a password. Save it as plain xlsx or CSV.")
    if sheet is not None:
        raise InputError("data.sheet is set, but this is not an xlsx workbook.")
    if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or content[4:5] == b"\x15"):
        return Table(_read_parquet(content), decimal=decimal)
    text, encoding, notes = decode(content, encoding)
    del content
    grid, separator = read_delimited(text, wanted, separator)
    grid.notes[:0] = notes
    return Table(grid, separator=separator, encoding=encoding, decimal=decimal)


def _read_parquet(content: bytes) -> Grid:
    try:
        table = pyarrow.parquet.ParquetFile(io.BytesIO(content)).read()
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"the Parquet file is damaged or cut short ({error}).") from None
    if table.num_rows == 0:
        raise InputError("there are columns but no rows of data.")
    stored_index = [name for name in table.column_names if name.startswith("__index_level_")]
    return _arrow_grid(table.drop_columns(stored_index))


def _arrow_grid(table: pa.Table) -> Grid:
    numbered = table.rename_columns([str(position) for position in range(table.num_columns)])
    cells = numbered.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return Grid(table.column_names, cells.set_axis(range(1, len(cells) + 1)), "row")
