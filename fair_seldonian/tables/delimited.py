"""Splitting CSV text into cells: Arrow for regular files, the csv module for the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError
from ..spelling import quote
from .characters import decode, note_windows_1252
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
from .limits import check_shape
from .signatures import unread_format
from .stray_quotes import Span, check_spans

_SEPARATORS = (",", ";", "\t", "|")
_RARE_SEPARATORS = (" ", ":", "~", "^", "\x01", "\x1f")
_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_CELL_CHARACTERS = 10_000_000
_SAMPLE_CHARACTERS = 1_000_000
_BATCH_CELLS = 500_000
_LINE_END = re.compile(rb"\r\n|\r|\n")


def read_delimited(
    content: bytes,
    wanted: Sequence[str],
    separator: str | None,
    encoding: str | None,
    columns: Sequence[str] | None,
) -> tuple[Grid, str, str]:
    """The table in `content`, its separator and its encoding."""
    text, found = decode(content, encoding)
    if re.match(r"[\s\x1a\x00]*\Z", text):
        raise InputError("the file is empty.")
    if re.match(r'\s*(<(\?xml|!doctype|html|table)|\[?\s*\{\s*")', text, re.IGNORECASE):
        raise unread_format("HTML, XML or JSON")
    with _long_cells():
        sample = text[:_SAMPLE_CHARACTERS].rstrip("\x1a\x00")
        separator = _named_separator(separator) if separator else _find_separator(sample, wanted, columns)
        header, titles, above, header_end = _read_top(sample, separator, wanted, columns)
        is_guess = encoding is None and found == "cp1252" and not text.isascii()
        notes = [note_windows_1252(text, header)] if is_guess else []
        # One emoji makes a str four times as large, so the rest is done on bytes.
        body = text.encode(errors="replace")
        del text
        if header_end:
            line_end = next(islice(_LINE_END.finditer(body), header_end - 1, None), None)
            body = body[line_end.end() :] if line_end else b""
        body = body.rstrip(b"\r\n\x1a\x00")
        lines = body.count(b"\n") + body.count(b"\r") - body.count(b"\r\n") + 1
        check_shape(lines, len(header), 0 if separator == " " else body.count(separator.encode()))

        cells, field_counts = _split_regular(body, separator, len(header), header_end + 1, lines), None
        spans: list[Span] = []
        if cells is None:
            cells, field_counts = _split_irregular(body, separator, len(header), header_end + 1, spans)
    grid = Grid(header, cells, notes=notes + note_titles(titles, "line"))
    check_spans(grid, separator, above, spans)
    if columns:
        keep_header_out_of_data(grid)
    # Without any wanted name the header is a guess, and the caller has a better message to give.
    if header_score(header, wanted)[0] or not wanted:
        keep_data_rows(grid)
        if field_counts is not None:
            _check_field_counts(field_counts.loc[grid.cells.index], grid, separator)
    return grid, separator, found


@contextmanager
def _long_cells() -> Iterator[None]:
    earlier = csv.field_size_limit(_CELL_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(earlier)


def _read_top(
    sample: str, separator: str, wanted: Sequence[str], columns: Sequence[str] | None
) -> tuple[list[str], list[list[str]], list[Span], int]:
    """The names, the titles, which of those run over several lines, and the last line before the data."""
    top = _top_records(sample, separator)
    if not top:
        raise InputError("line 1 cannot be split into columns. Is this a CSV file?")
    rows = [row for _, row in top]
    if columns:
        position = records = find_first_row(rows, len(columns))
        check_width(columns, _usual_width(rows[position:], len(columns)))
    else:
        position = find_header(rows, wanted)
        records = position + 1
    ends = [0, *(end for end, _ in top[:records])]
    lines = list(islice(io.StringIO(sample, newline=""), ends[-1]))
    above = [
        Span(start + 1, "".join(lines[start:end]).encode(errors="replace"))
        for start, end in pairwise(ends)
        if end > start + 1
    ]
    titles = [row for row in rows[:position] if row and not row[0].lower().startswith("sep=")]
    return list(columns or rows[position]), titles, above, ends[-1]


def _usual_width(rows: Sequence[list[str]], expected: int = 0) -> int:
    """The commonest number of fields. A trailing separator adds none beyond those `expected`."""
    widths = Counter(len(row) - (len(row) > expected and not row[-1].strip()) for row in rows if row)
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

    def width(separator: str) -> int:
        return _usual_width([row for _, row in _top_records(sample, separator)], len(columns or ()))

    def splitting_most() -> str:
        widest = max(_SEPARATORS, key=width)
        return " " if width(widest) < 2 <= width(" ") else widest

    if columns:
        return next((each for each in (*_SEPARATORS, " ") if width(each) == len(columns)), splitting_most())

    def score(separator: str) -> tuple[int, int]:
        return max((header_score(row, wanted) for _, row in _top_records(sample, separator)), default=(0, 0))

    best = max(_SEPARATORS, key=score)
    if score(best)[0]:
        return best
    # These also occur in titles and values, so the names must head rows of their own width.
    for rare in sorted(_RARE_SEPARATORS, key=score, reverse=True):
        rows = [row for _, row in _top_records(sample, rare)]
        if score(rare)[0]:
            header, *below = rows[find_header(rows, wanted) :]
            if _usual_width(below or [header], len(header)) == len(header):
                return rare
    return best if score(best) > (0, 1) else splitting_most()


def _top_records(sample: str, separator: str) -> list[tuple[int, list[str]]]:
    """The first records, each with the number of its last line."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    records = []
    try:
        for row in islice(reader, HEADER_SEARCH_ROWS):
            records.append((reader.line_num, row[:-1] if separator == " " and row[-1:] == [""] else row))
    except csv.Error:
        return records  # splitting the body meets the same fault and reports its line
    return records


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
    body: bytes, separator: str, width: int, first_line: int, spans: list[Span]
) -> tuple[pd.DataFrame, pd.Series]:
    """The cells, padded to the header's width, and how many fields each record really had."""
    schema = pa.schema([(str(position), pa.string()) for position in range(width)])
    records = _records(body, separator, first_line, spans)
    batches, lines, counts = [], [], []
    while batch := list(islice(records, _BATCH_CELLS // width + 1)):
        lines += [line for line, _ in batch]
        # Values beyond the header count as -fields, so that they never pass for a trailing separator.
        counts += [-len(row) if "".join(row[width:]).strip() else len(row) for _, row in batch]
        rows = (row if len(row) == width else (row + [""] * width)[:width] for _, row in batch)
        batches.append(pa.record_batch(list(zip(*rows, strict=True)), schema=schema))
    cells = _frame(pa.Table.from_batches(batches, schema))
    return cells.set_axis(lines), pd.Series(counts, index=lines, dtype=np.int64)


def _records(
    body: bytes, separator: str, first_line: int, spans: list[Span]
) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line. Those of several lines are added to `spans`."""
    # The csv module closes an open quote at the end of input without a word; a line after it shows that.
    end, line = "\x00end", first_line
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
                spans.append(Span(line, "".join(taken).encode()))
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


def _check_field_counts(counts: pd.Series, grid: Grid, separator: str) -> None:
    header = grid.header
    named = max(position for position, name in enumerate(header, 1) if name.strip())
    usual = int(counts.mode().iloc[0])
    if separator == " ":
        # A space at the end of a line means nothing. If most lines have one, nor does it stand for a last value.
        is_short = (
            (usual > len(header)) & (counts == len(header)) & (grid.cells.iloc[:, -1] == "").astype(bool)
        )
        counts, usual = counts.clip(upper=len(header)) - is_short, min(usual, len(header))
    # A trailing separator is harmless if every row has it. On some rows only, it may be a shifted value.
    expected = usual if usual >= named and (counts != len(header)).all() else len(header)
    wrong = counts[counts != expected]
    if len(wrong):
        found = abs(int(wrong.iloc[0]))
        advice = (
            f"Put quotes around values that contain {quote(separator)}, or set data.separator."
            if found > expected
            else "Complete or remove it; the file may have been cut short."
        )
        others = f" (the first of {len(wrong):,} such lines)" if len(wrong) > 1 else ""
        raise InputError(
            f"line {wrong.index[0]} has {found} fields where {expected} are expected{others}. {advice}"
        )
