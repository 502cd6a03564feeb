"""A user's file as named columns, and back. What is in doubt is an error; what was set aside is in `notes`.

Cells are written back as they were read. In CSV, text that a spreadsheet would run as a formula gets a leading quote.
In xlsx, a value that a sheet would change is text: over 15 digits, a time zone, or a year before 1900.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions

from ..errors import InputError
from ..findings import finding
from ..spelling import fold, listing, quote, tidy
from .cells import as_output_text, as_text, code_pattern, fold_name, output_batches
from .column import Column
from .csv import read_csv, write_csv
from .file_content import ZIP_SIGNATURE, check_signature, read_bytes
from .layout import ColumnProfile, RawTable
from .limits import check_different_texts, check_shape
from .parquet import from_arrow, read_parquet, to_arrow, write_parquet

_COLUMNS_KEPT = 4  # one that is taken apart is several times its size in the file
_PANDAS_NA_VALUES = (*ConvertOptions().null_values, "None", "<NA>")

_ENDINGS = (".csv", ".tsv", ".txt", ".csv.gz", ".parquet", ".xlsx")
_BATCH_ROWS = 100_000


@dataclass(eq=False, repr=False)
class Table(RawTable):
    """`cells` holds the data rows as the file stores them; the methods interpret them, by position."""

    decimal: str | None = None

    def __post_init__(self) -> None:
        self.names = [tidy(name) for name in self.header]
        self._columns: dict[int, Column] = {}
        self._text_counts: dict[int, int] = {}
        self._text_bytes: dict[int, int] = {}
        self._by_name: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            if name:
                self._by_name.setdefault(fold_name(name), []).append(position)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "Table":
        if frame.empty:
            raise InputError("it has no rows of data.")
        check_shape(*frame.shape)
        frame = frame.copy(deep=False)
        for level, name in enumerate(frame.index.names):
            if name is not None and name not in frame.columns:  # last, where Parquet has it
                frame.insert(frame.shape[1], name, frame.index.get_level_values(level))
        categorical = set()
        for position, dtype in enumerate(frame.dtypes.tolist()):
            if isinstance(dtype, pd.CategoricalDtype):
                categorical.add(position)
                dtype = dtype.categories.dtype
            # Arrow would store bands, such as those of pd.cut, as records.
            if isinstance(dtype, pd.IntervalDtype):
                frame.isetitem(position, frame.iloc[:, position].astype(object).map(as_text))
        raw = from_arrow(to_arrow(frame))
        return cls(raw.header, raw.cells, raw.place, categorical=categorical)

    def take(self, rows: np.ndarray) -> "Table":
        """A table of these rows alone, with notes of its own."""
        return replace(self, cells=self._rows(np.sort(rows)), notes=[])

    def describe_columns(self) -> str:
        """For an error about a column that was not found."""
        if self._is_csv_or_excel:
            profile = ColumnProfile(self.cells)
            if profile.is_data(self.header) and not profile.is_header(self.header):
                return (
                    f"The header seems to be missing: {listing(self.header, 5)} is like the rows of data. "
                    f"Name the file's {len(self.header):,} columns in order, as in data.columns=[age,sex,...]."
                )
        return f"The columns are {listing(name for name in self.names if name)}."

    def matching(self, name: str) -> list[int]:
        """The columns with this name, case and spaces aside."""
        alike = self._by_name.get(fold_name(name), [])
        return [at for at in alike if fold(self.names[at]) == fold(name)] or alike

    def find(self, name: str, purpose: str) -> int:
        found = self.matching(name)
        if not found:
            fault = f"there is no column {quote(name)} ({purpose})."
            if "," in name and all(map(self.matching, name.split(","))):
                fault += f" Several go in brackets: [{name}]."
            raise InputError(f"{fault} {self.describe_columns()}")
        if len(found) > 1:
            self._check_duplicates(name, found)
        return found[0]

    def _check_duplicates(self, name: str, positions: list[int]) -> None:
        """Columns of one name are one column if their values are equal."""
        places = " and ".join(str(position + 1) for position in positions)
        first, *others = (self.column(position) for position in positions)
        for other in others:
            line = first.first_difference(other)
            if line:
                raise InputError(
                    f"columns {places} are each named {quote(name)}, and differ in {self.place} {line}. "
                    "Rename or remove one."
                )
        note = finding("equal_columns", places=[at + 1 for at in positions], column=first.name)
        if note not in self.notes:
            self.notes.append(note)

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
        if pa.types.is_dictionary(kind):
            kind = kind.value_type
        return pa.types.is_integer(kind) or pa.types.is_floating(kind)

    def codes(self, position: int) -> pd.Series:
        """Plain numbers, each by its own cell. A `category` would number them by what the other rows hold."""
        column = self.column(position)
        numbers = column.numbers(self.decimal, lambda _: ".").tolist()
        exact = []
        for text, number in zip(column.texts.to_pylist(), numbers, strict=True):
            if not number.is_integer():
                exact.append(number)
            elif text.removeprefix("-").isdecimal():
                exact.append(int(text))  # a float would round a long code
            else:
                exact.append(int(number))
        return pd.Series(np.array(exact, dtype=object)[column.codes], dtype=object)

    def is_numeric(self, position: int) -> bool:
        column = self.column(position)
        return column.is_boolean or (position not in self.categorical and column.is_numeric)

    def values(self, position: int, *, numeric: bool | None = None) -> np.ndarray:
        """The column as floats or as text. With `numeric` None its cells decide which."""
        column = self.column(position)
        if numeric is None:
            numeric = self.is_numeric(position)
            if not numeric:
                self.notes += column.note_text_among_numbers()
        if numeric:
            self.notes += column.notes(numeric=True)
            return self.unique_numbers(column)[column.codes]
        self._text_counts[position] = len(column.texts)
        self._text_bytes[position] = pc.sum(pc.binary_length(column.texts)).as_py()
        check_different_texts(sum(self._text_counts.values()), sum(self._text_bytes.values()))
        self.notes += column.notes(numeric=False)
        return column.text()[column.codes]

    def written(self, position: int) -> np.ndarray:
        """The column's texts untidied, as pandas would read them, for a model that was trained elsewhere."""
        codes, cells = pd.factorize(self.cells.iloc[:, position].astype(object))
        texts = np.array([*map(as_text, cells), None], dtype=object)
        if self._is_csv_or_excel:
            texts[pd.Series(texts).isin(_PANDAS_NA_VALUES)] = None
        return texts[codes]

    @property
    def _is_csv_or_excel(self) -> bool:
        """Text or a workbook, where a header or a missing value is a cell like any other."""
        return self.place == "line" or self.separator is None

    def unique_numbers(self, column: Column) -> np.ndarray:
        return column.numbers(self.decimal, lambda own: self.infer_decimal(own, own.decimal_marks()))

    def infer_decimal(self, column: Column, marks: set[str]) -> str:
        """The decimal mark for cells such as 1,234, from the `marks` that their column proves or the file's."""
        numerals = column.numerals
        ambiguous = numerals.is_ambiguous
        has_points = (np.abs(numerals.by_point) < np.abs(numerals.by_comma))[ambiguous]
        if self.separator == "," and has_points.all():
            # Between commas 1.234 is what programs write. Only a rival mark casts doubt on it.
            if not marks or marks == {"."}:
                return "."
            raise column.ambiguity_error()
        if not marks:
            marks = self._decimal_marks
            if not marks and set(numerals.units[ambiguous]) <= {"$", "£"} and self.separator == ",":
                marks = {"."}
        if len(marks) == 1:
            return next(iter(marks))
        raise column.ambiguity_error()

    @cached_property
    def _decimal_marks(self) -> set[str]:
        marks: set[str] = set()
        for position in range(len(self.names)):
            with suppress(InputError):  # a column of lists, which the command may never read
                column = self.column(position)
                if column.is_numeric:
                    marks |= column.decimal_marks()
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
    if content.startswith(ZIP_SIGNATURE):
        from .excel import read_excel  # openpyxl is slow to import

        return Table(**vars(read_excel(content, wanted, sheet, columns)), decimal=decimal)
    check_signature(content)
    if sheet is not None:
        raise InputError("data.sheet is set, but this is not an xlsx workbook.")
    if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or content[4:5] == b"\x15"):
        if columns:
            raise InputError("data.columns is for a file with no header, but Parquet names its own columns.")
        return Table(**vars(read_parquet(content)), decimal=decimal)
    return Table(**vars(read_csv(content, wanted, separator, encoding, columns)), decimal=decimal)


def check_ending(path: Path) -> None:
    if not path.name.lower().endswith(_ENDINGS):
        raise InputError(f"out={path} must be a file that ends in one of {listing(_ENDINGS)}.")


def write_table(
    frame: pd.DataFrame, path: Path, *, separator: str, bom: bool, formats: Mapping[int, pd.Series]
) -> None:
    """Write in the format that the name's ending asks for. `bom` adds the BOM that Excel looks for."""
    ending = path.suffix.lower()
    if ending == ".xlsx":
        from .excel import write_excel  # openpyxl is slow to import

        write_excel(frame, path, formats)
    elif ending == ".parquet":
        write_parquet(_with_texts(frame, formats, unless=_is_of_one_kind), path)
    else:
        if ending == ".tsv":
            separator = "\t"
        encoding = "utf-8-sig" if bom else "utf-8"
        write_csv(_with_texts(frame, formats, unless=_is_text), path, separator=separator, encoding=encoding)


def _with_texts(
    frame: pd.DataFrame, formats: Mapping[int, pd.Series], *, unless: Callable[[pd.Series], bool]
) -> pd.DataFrame:
    """The columns as text, `unless` the format can hold one as it is. Codes such as 00501 are always text."""
    frame = frame.copy(deep=False)
    for position in range(frame.shape[1]):
        column, styles = frame.iloc[:, position], formats.get(position)
        has_codes = styles is not None and any(map(code_pattern, styles.loc[frame.index].unique()))
        if has_codes or not unless(column):
            frame.isetitem(position, _as_texts(column, styles))
    return frame


def _is_text(column: pd.Series) -> bool:
    return column.dtype in (pd.ArrowDtype(pa.string()), pd.ArrowDtype(pa.large_string()))


def _is_of_one_kind(column: pd.Series) -> bool:
    """A sheet's column may mix kinds, and Arrow would make True beside 1.5 a number."""
    if column.dtype != object:
        return True
    kinds = set(map(type, column)) - {type(None)}
    return len(kinds) < 2 or kinds == {int, float}


def _as_texts(column: pd.Series, styles: pd.Series | None) -> pd.Series:
    batches = [
        pa.array([as_output_text(value, style) or None for value, style in batch], pa.string())
        for batch in output_batches(column, styles, _BATCH_ROWS)
    ]
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(batches)), column.index)
