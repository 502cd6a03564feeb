"""Parquet files and Arrow tables. A small file can hold any number of repeated values, so size comes first."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ..errors import InputError
from ..files import replacing
from .cells import as_text
from .file_content import refusing_damage
from .layout import RawTable, check_first_row
from .limits import check_shape, check_text

_ROWS_AT_A_TIME = 64
# Arrow cannot take rows from a view.
_IN_PLACE_OF_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def read_parquet(content: bytes) -> RawTable:
    with refusing_damage("the Parquet file is damaged or cut short ({})."):
        table = _read(content)
        table.validate(full=True)
        described = table.schema.pandas_metadata or {}
        # Only pandas' own record tells a category of numbers from numbers.
        categorical = {
            each.get("field_name")
            for each in described.get("columns", [])
            if each.get("pandas_type") == "categorical"
        }
        table = _with_range_index(table, described.get("index_columns", []))
    if table.num_rows == 0:
        raise InputError("there are columns but no rows of data.")
    kept = [at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    return from_arrow(table.select(kept), categorical)


def _read(content: bytes) -> pa.Table:
    open_file = partial(
        pyarrow.parquet.ParquetFile, pa.BufferReader(content), page_checksum_verification=True
    )
    file = open_file(coerce_int96_timestamp_unit="us")
    _check_size(content, file.metadata)
    table = file.read(use_threads=False)
    # An INT96 date has nanoseconds, but read in those it wraps around outside the years 1677 to 2262.
    for name in {column.path for column in file.schema if column.physical_type == "INT96"}:
        at = table.schema.get_field_index(name)
        if at >= 0:
            fine = open_file().read([name], use_threads=False)[name]
            if pc.floor_temporal(fine, unit="microsecond").cast(table[at].type, safe=False).equals(table[at]):
                table = table.set_column(at, name, fine)
    return table


def _with_range_index(table: pa.Table, indexes: list[Any]) -> pa.Table:
    """pandas stores evenly spaced ids in its record alone. Any other named index is a column already."""
    for index in indexes:
        if (
            isinstance(index, dict)
            and index["name"] is not None
            and str(index["name"]) not in table.column_names
        ):
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == table.num_rows:  # the record outlives a filter by another program
                table = table.append_column(str(index["name"]), pa.array(ids, pa.int64()))
    return table


def from_arrow(table: pa.Table, categorical: Collection[str] = ()) -> RawTable:
    columns = {}
    for at, column in enumerate(table.columns):
        for view, plain in _IN_PLACE_OF_VIEWS.items():
            if column.type == view:
                column = column.cast(plain)
        columns[at] = pd.arrays.ArrowExtensionArray(column)
    cells = pd.DataFrame(columns, index=range(1, table.num_rows + 1), copy=False)
    declared = {
        at
        for at, field in enumerate(table.schema)
        if pa.types.is_dictionary(field.type) or field.name in categorical
    }
    # A row of units that pandas took for data has made its columns text, and is empty in the others.
    texts = [at for at, field in enumerate(table.schema) if field.type in (pa.string(), pa.large_string())]
    if texts and not cells.iloc[:1].drop(columns=texts).notna().any(axis=None):
        check_first_row(RawTable([table.column_names[at] for at in texts], cells[texts], "row"))
    return RawTable(table.column_names, cells, "row", categorical=declared)


def _check_size(content: bytes, metadata: pyarrow.parquet.FileMetaData) -> None:
    check_shape(metadata.num_rows, metadata.num_columns)
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    chunks = [(at, group.column(at)) for group in groups for at in range(metadata.num_columns)]
    check_shape(0, 0, sum(chunk.num_values for _, chunk in chunks))
    check_text(sum(chunk.total_uncompressed_size for _, chunk in chunks))
    size = sum(metadata.schema.column(at).length * chunk.num_values for at, chunk in chunks)
    check_text(size)  # of the values of a fixed length

    # The metadata does not say how long texts are once repeated, so they are measured while still coded.
    texts = [chunk for _, chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    by_prefix = {
        chunk.path_in_schema for chunk in texts if any(each.startswith("DELTA") for each in chunk.encodings)
    }
    coded = {chunk.path_in_schema for chunk in texts} - by_prefix
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(content), read_dictionary=list(coded))
    for at, group in enumerate(groups):
        for paths, rows in ((coded, max(1, group.num_rows)), (by_prefix, _ROWS_AT_A_TIME)):
            if not paths:
                continue
            for batch in file.iter_batches(rows, [at], list(paths), use_threads=False):
                size += sum(map(_text_bytes, batch.columns))
                check_text(size)


def _text_bytes(array: pa.Array) -> int:
    if isinstance(array, pa.DictionaryArray):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_text_bytes, array.flatten()))
    if isinstance(array, pa.ExtensionArray):
        return _text_bytes(array.storage)
    if pa.types.is_nested(array.type):
        return _text_bytes(array.values)
    return array.nbytes


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    arrays = []
    for _, column in frame.items():
        try:
            arrays.append(pa.array(column))
        except (pa.ArrowException, OverflowError):  # a column may mix numbers and text
            arrays.append(pa.array(column.astype(object).map(as_text)))
    return pa.Table.from_arrays(arrays, names=list(map(str, frame.columns)))


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        pyarrow.parquet.write_table(to_arrow(frame), draft)
