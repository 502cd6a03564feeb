"""A user's file as named columns. What is in doubt is an error, and what was set aside is in `notes`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions

from ..errors import InputError
from ..spelling import fold, listing, quote, tidy
from .cell_text import as_text, fold_name
from .column import Column
from .delimited import read_delimited
from .layout import Grid
from .likeness import Likeness
from .limits import check_different_texts, check_shape
from .packing import read_bytes
from .parquet import arrow_grid, read_parquet
from .signatures import check_signature
from .writing import arrow_table

_COLUMNS_KEPT = 4  # one that is taken apart is several times its size in the file
_MISSING_TO_PANDAS = (*ConvertOptions().null_values, "None", "<NA>")


class Table:
    """`cells` holds the data rows as the file stores them; the methods interpret them, by position."""

    def __init__(
        self, grid: Grid, *, separator: str | None = ",", encoding: str = "utf-8", decimal: str | None = None
    ) -> None:
        self.header, self.cells, self.place, self.notes = grid.header, grid.cells, grid.place, grid.notes
        self.categorical, self.formats = grid.categorical, grid.formats
        self.names = [tidy(name) for name in grid.header]
        self.separator, self.encoding, self.decimal = separator, encoding, decimal
        self._columns: dict[int, Column] = {}
        self._different_texts: dict[int, tuple[int, int]] = {}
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
        check_shape(*frame.shape)
        frame = frame.copy(deep=False)
        for level, name in enumerate(frame.index.names):
            if name is not None and name not in frame.columns:  # last, where Parquet has it
                frame.insert(frame.shape[1], name, frame.index.get_level_values(level))
        for position, dtype in enumerate(dtypes := frame.dtypes.tolist()):
            # Arrow would store bands, such as those of pd.cut, as records.
            if isinstance(
                dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype, pd.IntervalDtype
            ):
                frame.isetitem(position, frame.iloc[:, position].astype(object).map(as_text))
        grid = arrow_grid(arrow_table(frame))
        grid.categorical = {at for at, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)}
        return cls(grid)

    def sample(self, rows: np.ndarray) -> "Table":
        """A table of these rows alone, with notes of its own."""
        grid = Grid(self.header, self._rows(np.sort(rows)), self.place, categorical=self.categorical)
        return Table(grid, separator=self.separator, encoding=self.encoding, decimal=self.decimal)

    def describe_columns(self) -> str:
        """For an error about a column that was not found."""
        likeness = Likeness(self.cells) if self._is_typed_in else None
        if likeness and likeness.is_data(self.header) and not likeness.is_header(self.header):
            return (
                f"The header seems to be missing: {listing(self.header, 5)} is like the rows of data. "
                f"Name the file's {len(self.header):,} columns in order, as in data.columns=[age,sex,...]."
            )
        return f"The columns are {listing(name for name in self.names if name)}."

    def matching(self, name: str) -> list[int]:
        """The columns with this name, case and spaces aside."""
        return self._by_name.get(fold(name)) or self._by_loose_name.get(fold_name(name), [])

    def find(self, name: str, purpose: str) -> int:
        found = self.matching(name)
        if not found:
            is_list = "," in name and all(map(self.matching, name.split(",")))
            hint = f" Several go in brackets: [{name}]." if is_list else ""
            raise InputError(f"there is no column {quote(name)} ({purpose}).{hint} {self.describe_columns()}")
        if len(found) > 1:
            places = " and ".join(str(position + 1) for position in found)
            first, *others = (self.column(position) for position in found)
            if line := next(filter(None, map(first.first_difference, others)), None):
                raise InputError(
                    f"columns {places} are each named {quote(name)}, and differ in {self.place} {line}. "
                    "Rename or remove one."
                )
            note = f"Read columns {places}, each named {quote(first.name)} and with equal values, as one."
            self.notes += [note] * (note not in self.notes)
        return found[0]

    def column(self, position: int) -> Column:
        if position not in self._columns:
            if len(self._columns) == _COLUMNS_KEPT:
                del self._columns[next(iter(self._columns))]
            cells = self.cells.iloc[:, position]
            try:
                self._columns[position] = Column(self.names[position], cells, self.place)
            except pa.ArrowNotImplementedError:
                raise InputError(
                    f"column {quote(self.names[position])} holds lists or records, not single values."
                ) from None
        return self._columns[position]

    def keep_rows(self, kept: np.ndarray) -> None:
        self.cells = self._rows(np.flatnonzero(kept))
        self._columns.clear()

    def _rows(self, positions: np.ndarray) -> pd.DataFrame:
        try:
            return self.cells.iloc[positions]
        except pa.ArrowNotImplementedError as error:
            raise InputError(
                f"a column's type is not supported ({error}). Save the table without it."
            ) from None

    def holds_codes(self, position: int) -> bool:
        """Whether it stores numbers that are declared to be categories."""
        if position not in self.categorical:
            return False
        kind = self.cells.dtypes.iloc[position].pyarrow_dtype
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        return pa.types.is_integer(kind) or pa.types.is_floating(kind)

    def codes(self, position: int) -> pd.Series:
        """Plain numbers, each by its own cell. A `category` would number them by what the other rows hold."""
        column = self.column(position)
        numbers = column.numbers(self.decimal, lambda _: ".").tolist()
        exact = [
            int(text if text.removeprefix("-").isdecimal() else number) if number.is_integer() else number
            for text, number in zip(column.texts.to_pylist(), numbers, strict=True)
        ]
        return pd.Series(np.array(exact, dtype=object)[column.codes], dtype=object)

    def is_numeric(self, position: int) -> bool:
        column = self.column(position)
        return column.is_boolean or (position not in self.categorical and column.is_numeric)

    def values(self, position: int, *, numeric: bool | None = None) -> np.ndarray:
        """The column as floats or as text. With `numeric` None its cells decide which."""
        column = self.column(position)
        if numeric is None:
            numeric = self.is_numeric(position)
            self.notes += [] if numeric else column.note_text_among_numbers()
        if not numeric:
            self._different_texts[position] = (
                len(column.texts),
                pc.sum(pc.binary_length(column.texts)).as_py(),
            )
            check_different_texts(*map(sum, zip(*self._different_texts.values(), strict=True)))
        self.notes += column.remarks(numeric=numeric)
        return (self.distinct_numbers(column) if numeric else column.text())[column.codes]

    def written(self, position: int) -> np.ndarray:
        """The column's texts untidied, as pandas would read them, for a model that was trained elsewhere."""
        codes, cells = pd.factorize(self.cells.iloc[:, position].astype(object))
        texts = np.array([*map(as_text, cells), None], dtype=object)
        if self._is_typed_in:
            texts[pd.Series(texts).isin(_MISSING_TO_PANDAS)] = None
        return texts[codes]

    @property
    def _is_typed_in(self) -> bool:
        """Text or a workbook, where a header or a gap is a cell like any other."""
        return self.place == "line" or self.separator is None

    def distinct_numbers(self, column: Column) -> np.ndarray:
        return column.numbers(self.decimal, lambda own: self.settle_decimal(own, own.decimal_marks()))

    def settle_decimal(self, column: Column, marks: set[str]) -> str:
        """The decimal mark for cells such as 1,234, from the `marks` that their column proves or the file's."""
        numerals, ambiguous = column.numerals, column.numerals.is_ambiguous
        has_points = (np.abs(numerals.by_point) < np.abs(numerals.by_comma))[ambiguous]
        if self.separator == "," and has_points.all():
            # Between commas 1.234 is what programs write. Only a rival mark casts doubt on it.
            if not marks or marks == {"."}:
                return "."
            marks = set()
        elif not marks:
            marks = self._decimal_marks
            if not marks and set(numerals.units[ambiguous]) <= {"$", "£"} and self.separator == ",":
                marks = {"."}
        if len(marks) == 1:
            return next(iter(marks))
        raise column.doubt()

    @cached_property
    def _decimal_marks(self) -> set[str]:
        marks: set[str] = set()
        for position in range(len(self.names)):
            with suppress(InputError):  # a column of lists, which the command may never read
                column = self.column(position)
                marks |= column.decimal_marks() if column.is_numeric else set()
        return marks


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
    columns: Sequence[str] | None = None,
) -> Table:
    """Read CSV, Parquet or xlsx. The `wanted` column names locate the sheet, separator and header."""
    content = read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        from .workbooks import read_workbook  # openpyxl is slow to import

        return Table(read_workbook(content, wanted, sheet, columns), separator=None, decimal=decimal)
    check_signature(content)
    if sheet is not None:
        raise InputError("data.sheet is set, but this is not an xlsx workbook.")
    if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or content[4:5] == b"\x15"):
        if columns:
            raise InputError("data.columns is for a file with no header, but Parquet names its own columns.")
        return Table(read_parquet(content), decimal=decimal)
    grid, separator, encoding = read_delimited(content, wanted, separator, encoding, columns)
    return Table(grid, separator=separator, encoding=encoding, decimal=decimal)
