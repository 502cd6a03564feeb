import csv

import pandas as pd
import pytest

from fair_seldonian.tables import write_csv


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


@pytest.fixture
def written(predict, tmp_path):
    def written(name, cell):
        pd.DataFrame({name: [cell], "g": "u"}).to_parquet("a.parquet")
        predict("a.parquet", ["g"], out="a.csv")
        return [row[:-2] for row in rows_of(tmp_path / "a.csv")]

    return written


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_formulas_stay_text_in_cells_and_headers(written, text):
    assert written(text, text) == [[f"'{text}"], [f"'{text}"]]


@pytest.mark.parametrize("text", ["-5", "-1.234,5", "-$3", "+1e-3", "-", "<=50K", "007", "a\r=1", "Zürich"])
def test_other_text_is_unchanged(written, text):
    assert written("x", text) == [["x"], [text]]


def test_the_frame_is_not_altered(tmp_path):
    frame = pd.DataFrame([["=1", -2.5], [None, 1.0]], columns=["x", "x"])
    write_csv(frame, tmp_path / "a.csv")
    assert rows_of(tmp_path / "a.csv") == [["x", "x"], ["'=1", "-2.5"], ["", "1.0"]]
    assert frame.iloc[0, 0] == "=1"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(UnicodeEncodeError):
        write_csv(pd.DataFrame({"x": ["ü"]}), path, encoding="ascii")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
