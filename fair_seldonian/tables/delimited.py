"""Splitting CSV text into cells: Arrow for regular files, the csv module for the rest."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError
from ..spelling import quote
from .layout import (
    HEADER_SEARCH_ROWS,
    Grid,
    find_header,
    header_score,
    keep_data_rows,
    note_titles,
)

_SEPARATORS = (",", ";", "\t", "|")
_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_SAMPLE_CHARACTERS = 1_000_000
_BATCH_ROWS = 50_000
_LINE_END = re.compile(r"\r\n|\r|\n")


def read_delimited(text: str, wanted: Sequence[str], separator: str | None) -> tuple[Grid, str]:
    """The table in `text`, and the separator that it was split by."""
    text = text.rstrip("\r\n\x1a\x00")
    if not text.strip():
        raise InputError("the file is empty.")
    if re.match(r'\s*(<(\?xml|!doctype|html|table)|\[?\s*\{\s*"|%PDF)', text, re.IGNORECASE):
        raise InputError("this is HTML, XML, JSON or PDF. Save the table as CSV, Parquet or xlsx.")
    sample = text[:_SAMPLE_CHARACTERS]
    separator = _named_separator(separator) if separator else _find_separator(sample, wanted)
    top = _top_records(sample, separator)
    if not top:
        raise InputError("line 1 cannot be split into columns. Is this a CSV file?")
    position = find_header([row for _, row in top], wanted)
    header_end, header = top[position]
    line_end = next(islice(_LINE_END.finditer(text), header_end - 1, None), None)
    body = text[line_end.end() :] if line_end else ""

    cells = _split_regular(body, separator, len(header), header_end + 1)
    field_counts = None
    if cells is None:
        cells, field_counts = _split_irregular(body, separator, len(header), header_end + 1)
    titles = [row for _, row in top[:position] if row and not row[0].lower().startswith("sep=")]
    grid = Grid(header, cells, notes=note_titles(titles, "line"))
    # Without any wanted name the header is a guess, and the caller has a better message to give.
    if header_score(header, wanted)[0] or not wanted:
        keep_data_rows(grid)
        if field_counts is not None:
            _check_field_counts(field_counts.loc[grid.cells.index], header, separator)
    return grid, separator


def _named_separator(name: str) -> str:
    separator = _SEPARATOR_NAMES.get(name.lower(), name)
    if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
        raise InputError(
            f"data.separator={name} must be one character, or comma, semicolon, tab, pipe or space."
        )
    return separator


def _find_separator(sample: str, wanted: Sequence[str]) -> str:
    """The separator that reveals the wanted column names, or else the most words in a row."""

    def score(separator: str) -> tuple[int, int]:
        return max((header_score(row, wanted) for _, row in _top_records(sample, separator)), default=(0, 0))

    best = max(_SEPARATORS, key=score)
    if score(best) > (0, 1):
        return best

    import clevercsv

    dialect = clevercsv.Sniffer().sniff(sample[:5000], delimiters=[" ", ":", "~", "^", "\x01", "\x1f"])
    return dialect.delimiter if dialect and dialect.delimiter and score(dialect.delimiter)[0] else best


def _top_records(sample: str, separator: str) -> list[tuple[int, list[str]]]:
    """The first records, each with the number of its last line."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    records = []
    try:
        for row in islice(reader, HEADER_SEARCH_ROWS):
            records.append((reader.line_num, row))
    except csv.Error:
        return records  # splitting the body meets the same fault and reports its line
    return records


def _split_regular(body: str, separator: str, width: int, first_line: int) -> pd.DataFrame | None:
    """The cells if each line is one record of the header's width, else None."""
    if separator == " " or f'{separator} "' in body or body[body.rfind("\n") + 1 :].count('"') % 2:
        return None
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != body.count("\n") + 1:
        return None
    return table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(range(first_line, first_line + len(table)))


def _split_irregular(
    body: str, separator: str, width: int, first_line: int
) -> tuple[pd.DataFrame, pd.Series]:
    """The cells, padded to the header's width, and how many fields each record really had."""
    schema = pa.schema([(str(position), pa.string()) for position in range(width)])
    records = _records(body, separator, width, first_line)
    batches, lines, counts = [], [], []
    while batch := list(islice(records, _BATCH_ROWS)):
        lines += [line for line, _ in batch]
        # Values beyond the header count as -fields, so that they never pass for a trailing separator.
        counts += [-len(row) if "".join(row[width:]).strip() else len(row) for _, row in batch]
        rows = (row if len(row) == width else (row + [""] * width)[:width] for _, row in batch)
        batches.append(pa.record_batch(list(zip(*rows, strict=True)), schema=schema))
    cells = pa.Table.from_batches(batches, schema).to_pandas(types_mapper=pd.ArrowDtype)
    return cells.set_axis(lines), pd.Series(counts, index=lines, dtype=np.int64)


def _records(body: str, separator: str, width: int, first_line: int) -> Iterator[tuple[int, list[str]]]:
    # The csv module closes an open quote at the end of input without a word; the last line shows it.
    end = "\x00end"
    reader = csv.reader(io.StringIO(f"{body}\n{end}", newline=""), delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for row in reader:
            if row == [end]:
                return
            following = first_line + reader.line_num
            if following - line > 1 and (row[-1].endswith(end) or _swallows_rows(row, separator, width)):
                raise csv.Error
            yield line, row
            line = following
    except csv.Error:
        raise InputError(
            f'line {line} opens a quote (") that is not closed where its value ends. '
            "Close or remove the quote."
        ) from None


def _swallows_rows(row: list[str], separator: str, width: int) -> bool:
    """Whether two stray quotes have made whole records into one value."""
    lines = _LINE_END.split(separator.join(row))
    return width > 2 and all(line.count(separator) >= width - 1 for line in lines)


def _check_field_counts(counts: pd.Series, header: list[str], separator: str) -> None:
    named = max(position for position, name in enumerate(header, 1) if name.strip())
    usual = int(counts.mode().iloc[0])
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
