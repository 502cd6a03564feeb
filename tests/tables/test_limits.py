"""Memory follows the data that is read, and what would not fit is refused first."""

import gzip
import tracemalloc

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from fair_seldonian import InputError
from fair_seldonian.flows import memory
from fair_seldonian.flows.checks import check_studies
from fair_seldonian.flows.cli import main
from fair_seldonian.flows.jobs import compose
from fair_seldonian.tables import limits, read_table


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "table"


def traced(path):
    tracemalloc.start()
    try:
        return read_table(path, ["g"]), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def save_sheet(path, rows, **far_cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in far_cells.items():
        book.active[place].value, book.active[place].number_format = value, "0.00"
    book.save(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_small_file_reserves_little(path, pack):
    path.write_bytes(pack(b"g,y\n" + b"a,1\n" * 100))
    read_table(path, ["g"])  # for the imports
    assert traced(path)[1] < 20e6


@pytest.mark.parametrize(("far", "width"), [({"XFD1": None, "A90000": None}, 2), ({"XFD5": "x"}, 3)])
def test_a_far_cell_costs_nothing(path, far, width):
    save_sheet(path, [["g", "y"], *[["a", 1]] * 500], **far)
    table, peak = traced(path)
    assert table.cells.shape == (500, width) and peak < 20e6


def test_a_large_file_is_refused_by_its_size(path):
    with path.open("wb") as stream:
        stream.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="1,000,000,000 bytes, the limit"):
        read_table(path, [])


@pytest.mark.parametrize("limit", ["ROWS", "COLUMNS", "CELLS"])
@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx"])
def test_the_shape_is_limited(path, monkeypatch, limit, form):
    frame = pa.table({"g": ["a"] * 5, "x": range(5), "y": range(5)}).to_pandas()
    with path.open("wb") as stream:
        getattr(frame, f"to_{form.replace('xlsx', 'excel')}")(stream, index=False)
    most = {"ROWS": 5, "COLUMNS": 3, "CELLS": 15}[limit]
    monkeypatch.setattr(limits, f"MAX_{limit}", most)
    assert read_table(path, ["g"]).cells.shape == (5, 3)
    monkeypatch.setattr(limits, f"MAX_{limit}", most - 1)
    with pytest.raises(InputError, match=f"{limit.lower()}; the limit is {most - 1}"):
        read_table(path, ["g"])


LONG = "x" * 1000
BY_PREFIX = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}


@pytest.mark.parametrize(
    ("cell", "kind", "options"),
    [
        (LONG, pa.string(), {}),
        (LONG, pa.large_string(), {}),
        (LONG, pa.string(), BY_PREFIX),
        (LONG, pa.dictionary(pa.int8(), pa.string()), {}),
        (LONG.encode(), pa.binary(1000), {}),
        ([LONG], None, {}),
        ({"a": 1, "b": [LONG]}, None, {}),
        ([("key", LONG)], pa.map_(pa.string(), pa.string()), {}),
        ([0] * 1000, None, {}),
    ],
    ids=range(9),
)
def test_parquet_counts_what_it_repeats(path, monkeypatch, cell, kind, options):
    table = pa.table({"g": pa.array([cell] * 300, kind)})
    pyarrow.parquet.write_table(table, path, row_group_size=100, **options)
    assert len(read_table(path, []).cells) == 300
    monkeypatch.setattr(limits, "MAX_BYTES", 200_000)
    monkeypatch.setattr(limits, "MAX_CELLS", 200_000)
    monkeypatch.delattr(pyarrow.parquet.ParquetFile, "read")
    with pytest.raises(InputError, match="limit"):
        read_table(path, [])


@pytest.mark.parametrize("limit", ["TEXTS", "BYTES"])
def test_different_texts_are_limited(path, monkeypatch, limit):
    path.write_text("g,x\na,u\nb,v\nb,w\n")
    monkeypatch.setattr(limits, f"MAX_DIFFERENT_{limit}", 4)
    table = read_table(path, ["g"])
    assert len(table.values(0)) == len(table.values(0)) == 3
    with pytest.raises(InputError, match="different texts"):
        table.values(1)


def test_a_sheet_counts_its_texts(path, monkeypatch):
    save_sheet(path, [["g"], *[[LONG]] * 30])
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    with pytest.raises(InputError, match="limit"):
        read_table(path, ["g"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("study study.sizes=[100000000] executor.workers=1", "Lower study.sizes"),
        ("study study.sizes=[3000000] executor.workers=32", "32 worker"),
        ("study study.sizes=[1000000] study.chunk_size=1000 study.trials=1000", "limit here is 12 GB"),
        ("train data.rows=60000000 data.features=3", "60,000,000 rows; the limit"),
        ("train data.rows=2 data.features=90000000", "columns; the limit"),
    ],
)
def test_a_job_that_would_not_fit_is_refused(path, monkeypatch, capsys, arguments, cause):
    monkeypatch.setattr(memory, "allowance", lambda: 12e9)
    assert main([*arguments.split(), "data=synthetic"]) == 2
    assert cause in capsys.readouterr().err


def test_an_estimator_needs_the_dense_matrix(path, monkeypatch):
    monkeypatch.setattr(memory, "allowance", lambda: 12e9)

    def check(size, estimator):
        request = compose([f"study.sizes=[{size}]", f"estimator={estimator}", "executor.workers=2"])
        with request.inputs():
            check_studies(request)

    check(1_000_000, "boosting")
    check(5_000_000, "logistic")
    with pytest.raises(InputError, match="GB of memory"):
        check(5_000_000, "boosting")


def test_a_job_for_a_cluster_is_not_held_to_this_machines_memory(path, monkeypatch):
    monkeypatch.setattr(memory, "allowance", lambda: 12e9)
    large = ["data=synthetic", "study.sizes=[3000000]", "seed=1,2", "hydra/launcher=submitit_slurm"]
    request = compose([*large, "hydra.launcher.cpus_per_task=32"], multirun=True)
    with request.inputs():
        check_studies(request)
        with pytest.raises(InputError, match="32 worker"):  # as it checks on the machine that it gets
            memory.check_memory(request.jobs[0])
