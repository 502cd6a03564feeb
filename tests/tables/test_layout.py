"""Rows that are not people, and spaces that are not values."""

import io

import pandas as pd
import pytest

from fair_seldonian import InputError
from fair_seldonian.flows import run_train

HEADER = "name,age,income,sex\n"
ROWS = "Ann,31,1200,F\nBob,45,900,M\nCat,28,1500,F\n"


@pytest.fixture
def read(tmp_path, read_file):
    def read(text, form="csv"):
        path = tmp_path / "table"
        path.write_bytes(text.encode())
        if form != "csv":
            frame = pd.read_csv(io.StringIO(text))
            if form == "table=":
                return run_train(
                    ["data.label=income", "data.sensitive=sex", "constraint=error_rate"], table=frame
                )
            with path.open("wb") as stream:
                getattr(frame, f"to_{form}")(stream, index=False)
        return read_file(path.name, ["sex"])

    return read


@pytest.mark.parametrize("form", ["csv", "excel", "parquet", "table="])
@pytest.mark.parametrize(
    "units",
    [
        ",years,USD,",
        ",years,,",
        "-,[a],[€/month],-",
        ",,%,",
        ",-,-,",
        "text,(0-100),$,M/F",
        "Name,Alter,Einkommen,Geschlecht",
        "----,---,------,---",
        ",,,(m/f)",
    ],
)
def test_a_row_of_units_is_refused(read, form, units):
    with pytest.raises(InputError, match=r"(line 2|row [12]) looks like units"):
        read(f"{HEADER}{units}\n{ROWS}", form)


def test_units_are_found_above_one_row_and_in_joined_files(read):
    for text in (f"{HEADER},years,USD,\nAnn,31,1200,F\n", f"{HEADER},years,USD,\n{ROWS}" * 2):
        with pytest.raises(InputError, match="line 2 looks like units"):
            read(text)


@pytest.mark.parametrize(
    "first",
    ["Dan,unknown,unknown,M", "Dan,unknown,700,X", "Dan,,,X", "Dan,?,NA,", "Dan,,($40),X", "Unit,,,X"],
)
def test_an_odd_first_person_is_kept(read, first):
    assert len(read(f"{HEADER}{first}\n{ROWS}").cells) == 4


@pytest.mark.parametrize("form", ["csv", "excel"])
@pytest.mark.parametrize(
    "rest", [f"Subtotal,,3600,\n{ROWS}", f"North Total,104,3600,\n{ROWS}", ",,3600,\n", ",104,3600,\n"]
)
def test_a_row_of_sums_is_refused(read, form, rest):
    with pytest.raises(InputError, match="5 is a total"):
        read(HEADER + ROWS + rest, form)


@pytest.mark.parametrize("rest", ["Total,50,,\nTotal,40,800,M\n", ",50,3600,\n", "Dan,,3600,\n"])
def test_a_person_who_resembles_a_total_is_kept(read, rest):
    assert len(read(HEADER + ROWS + rest).cells) == 3 + rest.count("\n")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("gap", [" ", "   "])
@pytest.mark.parametrize("padded", [[0], [1], [3], [1, 2], [1, 2, 3], [0, 1, 2, 3]])
def test_a_space_at_the_end_of_a_line_is_no_value(read, padded, gap, ending):
    lines = (HEADER + ROWS).replace(",", gap).splitlines()
    table = read("".join(line + " " * (at in padded) + ending for at, line in enumerate(lines)))
    assert table.cells.to_csv(index=False, lineterminator="\n") == HEADER + ROWS


def test_between_spaces_only_the_last_value_can_be_left_out(read):
    assert read("sex x y\nF 1 \nM 2 3 \nF 4 5\n").cells.y.fillna("").tolist() == ["", "3", "5"]
    for text in ("sex x y\nF  1 \nM 2 3\nF 4 5\n", "sex x y \nF 1 \nM 2 3 \nF 4 5 \n"):
        with pytest.raises(InputError, match="line 2 has 2 fields where 3"):
            read(text)


def test_quoted_commas_do_not_hide_that_spaces_separate(read):
    assert read('name sex\n"Lee, Ann" F\n"Roy, Bob" M\n').cells.iloc[:, 0].tolist() == [
        "Lee, Ann",
        "Roy, Bob",
    ]
