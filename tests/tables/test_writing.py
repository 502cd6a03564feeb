import csv

import pandas as pd
import pytest

from fair_seldonian.tables import write_csv


def written(frame, path):
    write_csv(frame, path)
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_formulas_stay_text_in_cells_and_headers(tmp_path, text):
    assert written(pd.DataFrame({text: [text]}), tmp_path / "a.csv") == [[f"'{text}"], [f"'{text}"]]


@pytest.mark.parametrize("text", ["-5", "-1.234,5", "-$3", "+1e-3", "-", "<=50K", "007", "a\r=1", "Zürich"])
def test_other_text_is_unchanged(tmp_path, text):
    assert written(pd.DataFrame({"x": [text]}), tmp_path / "a.csv") == [["x"], [text]]


def test_the_frame_is_not_altered(tmp_path):
    frame = pd.DataFrame([["=1", -2.5], [None, 1.0]], columns=["x", "x"])
    assert written(frame, tmp_path / "a.csv") == [["x", "x"], ["'=1", "-2.5"], ["", "1.0"]]
    assert frame.iloc[0, 0] == "=1"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(UnicodeEncodeError):
        write_csv(pd.DataFrame({"x": ["ü"]}), path, encoding="ascii")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
