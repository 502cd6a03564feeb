"""CSV files. Arrow splits the regular ones into cells, and the standard library's csv module the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError
from ..files import replacing
from ..findings import finding
from ..spelling import quote
from .file_content import decode, note_windows_1252, unread_format
from .layout import (
    HEADER_SEARCH_ROWS,
    ColumnProfile,
    HeaderScore,
    RawTable,
    best_header_score,
    check_width,
    find_first_row,
    find_header,
    header_score,
    keep_data_rows,
    keep_header_out_of_data,
    note_titles,
)
from .limits import check_shape

_SEPARATORS = (",", ";", "\t", "|")
_RARE_SEPARATORS = (" ", ":", "~", "^", "\x01", "\x1f")
_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_CELL_CHARACTERS = 10_000_000
_SAMPLE_CHARACTERS = 1_000_000
_BATCH_CELLS = 500_000
_LINE = re.compile(rb"[^\r\n]*(\r\n|\r|\n)?")

_SURELY_ROWS = 10  # lines with the table's number of fields, whatever those hold

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
# Signed amounts and lone dashes start as formulas do, but can call nothing and refer to nothing.
_HARMLESS = re.compile(r"\s*(-+|[+-]\s?[$€£¥]?\s?[\d.,'’\s]*\d\.?([eE][+-]?\d+)?\s?[%$€£¥]?)\s*")

# The records that run over several lines of the file, by their first line. Bytes are smaller than text.
Multiline = dict[int, bytes]


def read_csv(
    content: bytes,
    wanted: Sequence[str],
    separator: str | None,
    encoding: str | None,
    columns: Sequence[str] | None,
) -> RawTable:
    text, found = decode(content, encoding)
    if re.match(r"[\s\x1a\x00]*\Z", text):
        raise InputError("the file is empty.")
    if re.match(r'\s*(<(\?xml|!doctype|html|table)|\[?\s*\{\s*")', text, re.IGNORECASE):
        raise unread_format("HTML, XML or JSON")
    with _long_cells():
        sample = text[:_SAMPLE_CHARACTERS].rstrip("\x1a\x00")
        if separator:
            separator = _named_separator(separator)
        else:
            separator = _find_separator(sample, wanted, columns)
        header, titles, above, header_end = _read_top(sample, separator, wanted, columns)
        notes = []
        if encoding is None and found == "cp1252" and not text.isascii():
            notes.append(note_windows_1252(text, header))
        # One emoji makes a str four times as large, so the rest is done on bytes.
        body = text.encode(errors="replace")
        del text
        body = body[sum(len(line[0]) for line in islice(_LINE.finditer(body), header_end)) :]
        body = body.rstrip(b"\r\n\x1a\x00")
        cells, field_counts, multiline = _split(body, separator, len(header), header_end + 1)
    raw = RawTable(
        header, cells, notes=notes + note_titles(titles, "line"), separator=separator, encoding=found
    )
    _check_stray_quotes(raw, separator, above, multiline)
    if columns:
        keep_header_out_of_data(raw)
    # Without any wanted name the header is a guess, and the caller has a better message to give.
    if header_score(header, wanted).wanted or not wanted:
        keep_data_rows(raw)
        if field_counts is not None:
            _check_field_counts(field_counts.loc[raw.cells.index], raw, separator)
    return raw


@contextmanager
def _long_cells() -> Iterator[None]:
    earlier = csv.field_size_limit(_CELL_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(earlier)


def _read_top(
    sample: str, separator: str, wanted: Sequence[str], columns: Sequence[str] | None
) -> tuple[list[str], list[list[str]], Multiline, int]:
    """The names, the titles, which of those run over several lines, and the last line before the data."""
    top = _top_records(sample, separator)
    if not top:
        raise InputError("line 1 cannot be split into columns. Is this a CSV file?")
    rows = [row for _, row in top]
    if not any(rows):
        raise InputError(f"no table starts above line {top[-1][0] + 1}. Remove the blank lines.")
    if columns:
        position = records = find_first_row(rows, len(columns))
        check_width(columns, _usual_width(rows[position:], len(columns)))
    else:
        position = find_header(rows, wanted)
        records = position + 1
    ends = [0, *(end for end, _ in top[:records])]
    lines = list(islice(io.StringIO(sample, newline=""), ends[-1]))
    above = {
        start + 1: "".join(lines[start:end]).encode(errors="replace")
        for start, end in pairwise(ends)
        if end > start + 1
    }
    titles = [row for row in rows[:position] if row and not row[0].lower().startswith("sep=")]
    return list(columns or rows[position]), titles, above, ends[-1]


def _usual_width(rows: Sequence[list[str]], expected: int = 0) -> int:
    """The commonest number of fields. A trailing separator adds none beyond those `expected`."""
    widths: Counter[int] = Counter()
    for row in filter(None, rows):
        width = len(row)
        if width > expected and not row[-1].strip():
            width -= 1
        widths[width] += 1
    return max(widths, key=lambda width: (widths[width], width == expected), default=0)


def _named_separator(name: str) -> str:
    separator = _SEPARATOR_NAMES.get(name.lower(), name)
    if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
        raise InputError(
            f"data.separator={name} must be one character, or comma, semicolon, tab, pipe or space."
        )
    return separator


def _find_separator(sample: str, wanted: Sequence[str], columns: Sequence[str] | None) -> str:
    """The separator that reveals the wanted column names, or else the most words in a row."""

    def top_rows(separator: str) -> list[list[str]]:
        return [row for _, row in _top_records(sample, separator)]

    def width(separator: str) -> int:
        return _usual_width(top_rows(separator), len(columns or ()))

    def splitting_most() -> str:
        widest = max(_SEPARATORS, key=width)
        if width(widest) < 2 <= width(" "):
            return " "
        return widest

    if columns:
        return next((each for each in (*_SEPARATORS, " ") if width(each) == len(columns)), splitting_most())

    def score(separator: str) -> HeaderScore:
        return best_header_score(top_rows(separator), wanted)

    best = max(_SEPARATORS, key=score)
    if score(best).wanted:
        return best
    # These also occur in titles and values, so the names must head rows of their own width.
    for rare in sorted(_RARE_SEPARATORS, key=score, reverse=True):
        if score(rare).wanted:
            rows = top_rows(rare)
            header, *below = rows[find_header(rows, wanted) :]
            if _usual_width(below or [header], len(header)) == len(header):
                return rare
    if score(best).words > 1:
        return best
    return splitting_most()


def _top_records(sample: str, separator: str) -> list[tuple[int, list[str]]]:
    """The first records, each with the number of its last line."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    records = []
    with suppress(csv.Error):  # splitting the body meets the same fault and reports its line
        for row in islice(reader, HEADER_SEARCH_ROWS):
            if separator == " " and row[-1:] == [""]:
                row.pop()
            records.append((reader.line_num, row))
    return records


def _split(
    body: bytes, separator: str, width: int, first_line: int
) -> tuple[pd.DataFrame, pd.Series | None, Multiline]:
    """The cells; and if the file is irregular, each record's number of fields and those of several lines."""
    lines = body.count(b"\n") + body.count(b"\r") - body.count(b"\r\n") + 1
    check_shape(lines, width, 0 if separator == " " else body.count(separator.encode()))
    cells = _split_regular(body, separator, width, first_line, lines)
    if cells is not None:
        return cells, None, {}
    return _split_irregular(body, separator, width, first_line)


def _split_regular(
    body: bytes, separator: str, width: int, first_line: int, lines: int
) -> pd.DataFrame | None:
    """The cells if each line is one record of the header's width, else None."""
    last_line = body[max(body.rfind(b"\n"), body.rfind(b"\r")) + 1 :]
    # Arrow would take a quote after a space for part of the value.
    has_spaced_quote = b' "' in body and re.search(rf'(^|[\r\n{re.escape(separator)}]) +"'.encode(), body)
    if separator == " " or has_spaced_quote or last_line.count(b'"') % 2:
        return None
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != lines:
        return None
    return _frame(table).set_axis(range(first_line, first_line + len(table)))


def _frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)


def _split_irregular(
    body: bytes, separator: str, width: int, first_line: int
) -> tuple[pd.DataFrame, pd.Series, Multiline]:
    """Each row is padded or cut to the header's width."""
    multiline: Multiline = {}
    schema = pa.schema([(str(position), pa.string()) for position in range(width)])
    records = _records(body, separator, first_line, multiline)
    batches, lines, counts = [], [], []
    while batch := list(islice(records, _BATCH_CELLS // width + 1)):
        rows = []
        for line, row in batch:
            fields = len(row)
            if fields != width:
                if "".join(row[width:]).strip():
                    fields = -fields  # so that values beyond the header never pass for a trailing separator
                row = (row + [""] * width)[:width]
            lines.append(line)
            counts.append(fields)
            rows.append(row)
        batches.append(pa.record_batch(list(zip(*rows, strict=True)), schema=schema))
    cells = _frame(pa.Table.from_batches(batches, schema))
    return cells.set_axis(lines), pd.Series(counts, index=lines, dtype=np.int64), multiline


def _records(
    body: bytes, separator: str, first_line: int, multiline: Multiline
) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line. Those of several lines are added to `multiline`."""
    # The csv module closes an open quote at the end of input without a word; a line after it shows that.
    end = "\x00end"
    line = first_line
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for text in chain(io.TextIOWrapper(io.BytesIO(body), "utf-8", newline=""), [end]):
            taken.append(text)
            yield text

    try:
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            if taken[-1] is end:
                if len(taken) == 1:
                    return
                raise InputError(
                    f'line {line} opens a quote (") that is not closed where its value ends. '
                    "Close or remove the quote."
                )
            if len(taken) > 1:
                multiline[line] = "".join(taken).encode()
            if separator == " " and "  " in taken[-1] and taken[-1].rstrip("\r\n").endswith(" "):
                row.pop()  # in a padded line, a space at the end is no empty value
            yield line, row
            line += len(taken)
            taken.clear()
    except csv.Error:
        raise InputError(
            f'line {line} opens a quote (") that is not closed, or has a cell of more than '
            f"{_CELL_CHARACTERS:,} characters, the limit."
        ) from None


def _check_field_counts(counts: pd.Series, raw: RawTable, separator: str) -> None:
    width = len(raw.header)
    usual = int(counts.mode().iloc[0])
    if separator == " ":
        # A space at the end of a line means nothing. If most lines have one, nor does it stand for a last value.
        if usual > width:
            ends_empty = (raw.cells.iloc[:, -1] == "").astype(bool)
            counts = counts.mask((counts == width) & ends_empty, width - 1)
            usual = width
        counts = counts.clip(upper=width)
    expected = width
    # A trailing separator is harmless if every row has it. On some rows only, it may be a shifted value.
    if usual >= _last_named(raw.header) and (counts != width).all():
        expected = usual
    wrong = counts[counts != expected]
    if wrong.empty:
        return
    found = abs(int(wrong.iloc[0]))
    fault = f"line {wrong.index[0]} has {found} fields where {expected} are expected"
    if len(wrong) > 1:
        fault += f" (the first of {len(wrong):,} such lines)"
    if found > expected:
        advice = f"Put quotes around values that contain {quote(separator)}, or set data.separator."
    else:
        advice = "Complete or remove it; the file may have been cut short."
    raise InputError(f"{fault}. {advice}")


def _last_named(header: Sequence[str]) -> int:
    """The number of the last column that has a name."""
    return max((number for number, name in enumerate(header, 1) if name.strip()), default=1)


def _check_stray_quotes(raw: RawTable, separator: str, above: Multiline, multiline: Multiline) -> None:
    """Two stray quotes make one cell of all the rows between them, and the file is still valid CSV.

    Refuse such a cell, and note the others. `above` are the records of the header and titles.
    """
    if not above and not multiline:
        return
    profile = ColumnProfile(raw.cells)
    for first, content in (above | multiline).items():
        lines = re.split(r"\r\n|\r|\n", content.decode().rstrip("\r\n"))
        rows = [_as_row(line, separator, raw.header) for line in lines]
        is_mostly_rows = sum(map(bool, rows)) >= max(_SURELY_ROWS, sum(map(bool, lines)) / 2)
        if is_mostly_rows or _holds_data(rows, profile, is_header=first in above):
            raise InputError(
                f'line {first} opens a quote (") that is not closed until line {first + len(lines) - 1}, '
                "so lines that read as rows of data would become one cell. Remove the stray quotes; "
                "if it really is one cell, take out its line breaks or save the table as Parquet or xlsx."
            )
    if multiline:
        records = raw.cells.loc[list(multiline)]
        cells = sum(int(column.str.contains("[\r\n]").sum()) for _, column in records.items())
        raw.notes.append(finding("multiline_cells", count=cells, line=min(multiline)))


def _holds_data(rows: Sequence[list[str] | None], profile: ColumnProfile, *, is_header: bool) -> bool:
    """An honest record has its other cells on its first or its last line, which may pass for one row."""
    ends = (0, len(rows) - 1)
    data = [at for at, row in enumerate(rows) if row and profile.may_be_data(row, is_mixed=at in ends)]
    if is_header:
        return any(at > 0 for at in data)
    return len(data) > 1 or any(at not in ends for at in data)


def _as_row(line: str, separator: str, header: Sequence[str]) -> list[str] | None:
    """The line's fields with its unpaired quotes taken out, if they are as many as a row's."""
    if '"' in line:
        mark = re.escape(separator)
        paired = rf'(?<![^{mark}]) *"(?:[^"]|"")*+" *(?![^{mark}])'
        line = re.sub(paired, lambda field: field[0].replace(separator, "'"), line).replace('"', "")
    fields = line.split(separator)
    if separator == " ":
        fields = [field for field in fields if field]
    fits = len(fields) >= _last_named(header) and not "".join(fields[len(header) :]).strip()
    if fits and "".join(fields).strip():
        return fields
    return None


def write_csv(frame: pd.DataFrame, path: Path, *, separator: str = ",", encoding: str = "utf-8") -> None:
    """Write `frame` atomically. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.set_axis(list(map(_escape_formula, frame.columns)), axis="columns")
    for position, (_, column) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(column) and _holds_formula(column):
            safe.isetitem(position, column.astype(object).map(_escape_formula))
    with replacing(Path(path)) as draft:
        # With CRLF as the terminator, a cell that holds either character is quoted and cannot start a row.
        safe.to_csv(draft, index=False, sep=separator, encoding=encoding, lineterminator="\r\n")


def _holds_formula(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.ArrowDtype) and pd.api.types.is_string_dtype(column.dtype):
        column = column[column.str.match(r"[\s\pZ]*[=+\-@\t\r]").fillna(False)]  # spares a Python call a cell
    return any(map(_is_formula, column.tolist()))


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and bool(_FORMULA_START.match(value)) and not _HARMLESS.fullmatch(value)


def _escape_formula(value: object) -> object:
    if _is_formula(value):
        return f"'{value}"
    return value
