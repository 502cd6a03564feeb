"""Formats that are refused by name, and what Parquet keeps outside its columns."""

import gzip
import io
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from fair_seldonian import InputError
from fair_seldonian.tables import Table

FRAME = pd.DataFrame({"sex": ["F", "M"] * 20, "hired": [0, 1, 1, 0] * 10})


def sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        FRAME.to_sql("people", connection)


def tar(path):
    FRAME.to_csv(path.with_name("a.csv"))
    with tarfile.open(path, "w:gz") as archive:
        archive.add(path.with_name("a.csv"), "a.csv")


def archive_of(*names):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            for name in names:
                archive.writestr(name, "")

    return write


def starting(start, pack=bytes):
    return lambda path: path.write_bytes(pack(start + bytes(range(256))))


def numpy(path):
    stream = io.BytesIO()
    np.save(stream, np.eye(3))
    path.write_bytes(stream.getvalue())


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("Stata", lambda path: FRAME.to_stata(path, version=114)),
        ("Stata", lambda path: FRAME.to_stata(path, version=118)),
        ("Feather", FRAME.to_feather),
        ("ORC", FRAME.to_orc),
        ("pickle", FRAME.to_pickle),
        ("pickle", lambda path: path.write_bytes(pickle.dumps(FRAME, 0))),
        ("SQLite", sqlite),
        ("NumPy", numpy),
        ("tar", tar),
        ("ods", archive_of("mimetype", "content.xml")),
        ("xlsb", archive_of("[Content_Types].xml", "xl/workbook.bin")),
        ("Word", archive_of("[Content_Types].xml", "word/document.xml")),
        ("SAS", starting(bytes(12) + b"\xc2\xea\x81\x60")),
        ("SAS", starting(b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!")),
        ("SPSS", starting(b"$FL2@(#) IBM SPSS STATISTICS")),
        ("RDS", starting(b"X\n\0\0\0\3", gzip.compress)),
        ("HDF5", starting(b"\x89HDF\r\n\x1a\n")),
        ("PDF", starting(b"%PDF-1.7\n")),
        ("image/jpeg", starting(b"\xff\xd8\xff\xe0\0\x10JFIF\0")),
    ],
)
def test_another_format_is_refused_by_its_name(tmp_path, read_file, name, write):
    write(tmp_path / "table")
    with pytest.raises(InputError, match=f"{name}.*Save the table as"):
        read_file("table", ["sex"])


@pytest.mark.parametrize("settings", [[], ["data.encoding=latin-1"]])
def test_an_unknown_binary_file_is_not_taken_for_text(tmp_path, read_file, settings):
    (tmp_path / "table").write_bytes(b"sex,hired\n" + bytes(range(1, 128)) * 9)
    with pytest.raises(InputError, match=r"not a CSV|binary file"):
        read_file("table", ["sex"], *settings)


@pytest.fixture(params=["parquet", "table="])
def read_frame(request, read_file):
    """The names of the columns, and the values of the last."""

    def through_parquet(frame):
        frame.to_parquet("table")
        cells = read_file("table", ["hired"]).cells
        return list(cells), cells.iloc[:, -1].tolist()

    def as_given(frame):  # run_train starts its servers for a table that it accepts
        table = Table.from_frame(frame)
        return table.names, table.values(len(table.names) - 1).tolist()

    return through_parquet if request.param == "parquet" else as_given


@pytest.mark.parametrize(
    "ids", [range(1001, 1041), range(80, 0, -2), [at**2 for at in range(40)], [f"A{at}" for at in range(40)]]
)
def test_a_named_index_is_a_column(read_frame, ids):
    assert read_frame(FRAME.set_axis(pd.Index(ids, name="id"))) == (["sex", "hired", "id"], list(ids))


def test_only_named_levels_of_an_index_are_columns(read_frame):
    assert read_frame(FRAME.set_index("sex", append=True))[0] == ["hired", "sex"]
    assert read_frame(FRAME.set_index("sex", drop=False))[0] == ["sex", "hired"]
    assert read_frame(FRAME.rename_axis("sex"))[0] == ["sex", "hired"]
    assert read_frame(FRAME.iloc[::-1])[0] == ["sex", "hired"]


def test_the_ids_of_other_rows_are_not_used(tmp_path, read_file):
    pyarrow.parquet.write_table(pa.Table.from_pandas(FRAME.rename_axis("id")).slice(5), tmp_path / "table")
    assert list(read_file("table", ["sex"]).cells) == ["sex", "hired"]


@pytest.mark.parametrize("record", ["[1]", "{", '{"columns": [1]}', '{"index_columns": [{"name": "id"}]}'])
def test_a_damaged_pandas_record_is_refused(tmp_path, read_file, record):
    table = pa.table({"sex": ["F"]}).replace_schema_metadata({"pandas": record})
    pyarrow.parquet.write_table(table, tmp_path / "table")
    with pytest.raises(InputError, match="damaged"):
        read_file("table", ["sex"])


def test_int96_dates_keep_their_years_and_their_nanoseconds(tmp_path, predict):
    far = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 1, 31, 12), None]
    table = pa.table(
        {"far": far, "fine": pa.array([1, -1, 10**18 + 1, None], pa.timestamp("ns")), "sex": ["F"] * 4}
    )
    pyarrow.parquet.write_table(table, tmp_path / "table", use_deprecated_int96_timestamps=True)
    predict("table", ["sex"], out="scored.parquet")
    scored = pyarrow.parquet.read_table("scored.parquet")
    assert scored["far"].to_pylist() == far
    assert scored["fine"].to_pylist() == table["fine"].to_pylist()


def test_a_page_that_fails_its_checksum_is_refused(tmp_path, read_file):
    path, table = tmp_path / "table", pa.table({"x": [0x4142434445464748, 1]})
    pyarrow.parquet.write_table(
        table, path, compression=None, write_page_checksum=True, write_statistics=False
    )
    assert len(read_file(path.name, ["x"]).cells) == 2
    path.write_bytes(path.read_bytes().replace(b"HGFE", b"IGFE"))
    with pytest.raises(InputError, match=r"damaged.*checksum"):
        read_file(path.name, ["x"])
