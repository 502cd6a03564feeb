"""Whatever a Parquet file or a workbook holds is read or plainly refused, and is written as it came."""

import csv
import uuid
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from openpyxl.chart import BarChart, Reference

from fair_seldonian import InputError
from fair_seldonian.tables import read_table, write_table

KEY = uuid.UUID(int=2**127 + 5)
MOMENT = datetime(2024, 1, 31, 12, 30)
# The column, its cell in CSV, and its cell in a sheet if that is not the same text.
ARROW = {
    "long id": (pa.array([12345678901234567, None]), "12345678901234567", None),
    "unsigned id": (pa.array([2**64 - 1, None], pa.uint64()), "18446744073709551615", None),
    "short id": (pa.array([123456789012345, None]), "123456789012345", 123456789012345),
    "float": (pa.array([0.1 + 0.2, None]), "0.30000000000000004", 0.1 + 0.2),
    "whole float": (pa.array([3.0, None]), "3.0", 3),
    "float32": (pa.array([0.1, None], pa.float32()), "0.1", 0.1),
    "infinity": (pa.array([float("inf"), None]), "inf", None),
    "money": (pa.array([Decimal("12.50"), None]), "12.50", 12.5),
    "long decimal": (pa.array([Decimal("1234567890.123456789"), None]), "1234567890.123456789", None),
    "tiny decimal": (pa.array([Decimal("0.00000001"), None]), "0.00000001", 1e-8),
    "truth": (pa.array([True, None]), "True", True),
    "code": (pa.array(["00501", None]), "00501", None),
    "category": (pa.array(["007", None]).dictionary_encode(), "007", None),
    "date": (pa.array([date(2024, 1, 31), None]), "2024-01-31", datetime(2024, 1, 31)),
    "old date": (pa.array([date(1850, 1, 31), None]), "1850-01-31", None),
    "far date": (pa.array([3_000_000, None], pa.date32()), "10183-09-21", None),
    "far moment": (
        pa.array([3_000_000 * 86_400_000, None], pa.timestamp("ms")),
        "10183-09-21 00:00:00.000",
        None,
    ),
    "moment": (pa.array([MOMENT, None]), "2024-01-31 12:30:00", MOMENT),
    "nanoseconds": (pa.array([1, None], pa.timestamp("ns")), "1970-01-01 00:00:00.000000001", None),
    "zone": (pa.array([datetime(2024, 1, 31, tzinfo=UTC), None]), "2024-01-31 00:00:00+00:00", None),
    "time": (pa.array([time(12, 30), None]), "12:30:00", time(12, 30)),
    "fine time": (pa.array([1, None], pa.time64("ns")), "00:00:00.000000001", None),
    "duration": (pa.array([timedelta(hours=3), None]), "3:00:00", timedelta(hours=3)),
    "uuid": (pa.array([KEY.bytes, None], pa.uuid()), str(KEY), None),
    "json": (pa.array(["[1]", None], pa.json_()), "[1]", None),
    "text as bytes": (pa.array([b"abc", None]), "abc", None),
    "bytes": (pa.array([b"\xff\x00", None]), "ff00", None),
    "list": (pa.array([[1, 2], None]), "[1, 2]", None),
    "record": (pa.array([{"day": date(2024, 1, 31)}, None]), '{"day": "2024-01-31"}', None),
}
ODD = {
    "last date": pa.array([2**31 - 1, None], pa.date32()),
    "last moment": pa.array([2**63 - 1, None], pa.timestamp("us")),
    "endless": pa.array([2**63 - 1, None], pa.duration("s")),
    "unknown zone": pa.array([1, None], pa.timestamp("ms", "Mars/Olympus")),
    "far date in a list": pa.array([[3_000_000], None], pa.list_(pa.date32())),
    "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())),
    "tensor": pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.int8(), [1]), pa.array([[1], [2]], pa.list_(pa.int8(), 1))
    ),
    "half": pa.array([1.5, None]).cast(pa.float16()),
    "nothing": pa.nulls(2),
    "views in a list": pa.array([["a"], None], pa.list_(pa.string_view())),
}


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in"


def copied(source, ending):
    table, out = read_table(source, ["g"]), source.with_name(f"out.{ending}")
    frame = table.cells.set_axis(table.header, axis="columns")
    write_table(frame, out, separator=",", bom=False, formats=table.formats)
    if ending == "parquet":
        return pyarrow.parquet.read_table(out)["x"]
    if ending == "xlsx":
        return openpyxl.load_workbook(out).active["A"][1:]
    with out.open(newline="", encoding="utf-8") as stream:
        return [row[0] for row in csv.reader(stream)][1:]


@pytest.mark.parametrize("kind", ARROW)
def test_parquet_to_every_format(source, kind):
    column, text, in_sheet = ARROW[kind]
    pyarrow.parquet.write_table(pa.table({"x": column, "g": ["a", "b"]}), source)
    assert copied(source, "csv") == [text, ""]
    assert [cell.value for cell in copied(source, "xlsx")] == [in_sheet or text, None]
    assert copied(source, "parquet").equals(pyarrow.parquet.read_table(source)["x"])
    if pa.types.is_nested(column.type):
        with pytest.raises(InputError, match="lists or records"):
            read_table(source, []).values(0)
    else:
        assert len(read_table(source, []).values(0)) == 2


@pytest.mark.parametrize("kind", [pa.string_view(), pa.binary_view()])
def test_views_are_read_as_what_they_show(source, kind):
    pyarrow.parquet.write_table(pa.table({"x": pa.array(["a", "b"], kind), "g": ["a", "b"]}), source)
    assert len(read_table(source, []).take([1]).values(0)) == 1
    assert copied(source, "csv") == ["a", "b"]


@pytest.mark.parametrize("kind", ODD)
def test_odd_values_give_no_traceback(source, kind):
    pyarrow.parquet.write_table(pa.table({"x": ODD[kind], "g": ["a", "b"]}), source)
    table = read_table(source, [])
    for work in (
        lambda: table.values(0),
        lambda: table.take([1]).values(0),
        lambda: copied(source, "csv"),
        lambda: copied(source, "xlsx"),
    ):
        with suppress(InputError):
            work()
    assert copied(source, "parquet").equals(pyarrow.parquet.read_table(source)["x"])


@pytest.mark.parametrize(
    ("value", "number_format", "text", "in_parquet"),
    [
        (501, "00000", "00501", "00501"),
        (12345678, r"000\-00\-0000", "012-34-5678", "012-34-5678"),
        (0.125, "0.0%", "0.125", 0.125),
        (1234.567, '#,##0.00 "€"', "1234.567", 1234.567),
        (datetime(2024, 1, 31), "dd/mm/yyyy", "2024-01-31", datetime(2024, 1, 31)),
        ("12345678901234567", "General", "12345678901234567", "12345678901234567"),
    ],
)
def test_a_sheet_to_every_format(source, value, number_format, text, in_parquet):
    book = openpyxl.Workbook()
    for row in (["Title"], ["x", "g"], [], [value, "a"], [None, "b"]):
        book.active.append(row)
    book.active["A4"].number_format = number_format
    book.save(source)
    cells = copied(source, "xlsx")
    assert [cell.value for cell in cells] == [value, None] and cells[0].number_format == number_format
    assert copied(source, "csv") == [text, ""]
    assert copied(source, "parquet").to_pylist() == [in_parquet, None]


def test_a_sheets_mixed_column_is_text_in_parquet(source):
    book = openpyxl.Workbook()
    for row in (["x", "g"], [1.5, "a"], [True, "b"]):
        book.active.append(row)
    book.save(source)
    assert copied(source, "parquet").to_pylist() == ["1.5", "True"]


def test_csv_to_every_format(source):
    texts = ["00501", "12345678901234567", "1.50", "12%", "31/01/2024", "NA", "#N/A", " a\nb "]
    source.write_bytes("".join(["x,g\n", *(f'"{text}",a\n' for text in texts)]).encode())
    assert copied(source, "csv") == copied(source, "parquet").to_pylist() == texts
    assert [(cell.value, cell.data_type) for cell in copied(source, "xlsx")] == [
        (text, "s") for text in texts
    ]


@pytest.mark.parametrize("has_chart", [True, False])
def test_a_chart_sheet_is_passed_over(source, has_chart):
    book = openpyxl.Workbook()
    for row in (["x", "g"], [1, "a"]):
        book.active.append(row)
    sheet, chart = book.create_chartsheet("Chart", 0), BarChart()
    if has_chart:
        chart.add_data(Reference(book["Sheet"], 1, 1, 1, 2))
        sheet.add_chart(chart)
    book.save(source)
    assert read_table(source, ["g"]).values(0).tolist() == [1]
    with pytest.raises(InputError, match="no sheet 'Chart'"):
        read_table(source, ["g"], sheet="Chart")
