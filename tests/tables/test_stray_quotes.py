"""Stray quotes never hide rows, and honest cells of several lines are read and counted."""

import csv

import pytest

from fair_seldonian import InputError

NAMES = ["note", "g", "y", "p"]


def rows(names=NAMES):
    made = ({"note": f"ok {at}", "g": "AB"[at % 2], "y": at // 2 % 2, "p": at % 3 % 2} for at in range(60))
    return [list(names), *([str(row[name]) for name in names] for row in made)]


@pytest.fixture
def read(tmp_path, read_file):
    def read(lines, separator=",", ending="\n"):
        text = "".join(f"{separator.join(line)}\n" for line in lines).replace("\n", ending)
        (tmp_path / "log").write_bytes(text.encode())
        return read_file("log", ["g"])

    return read


@pytest.mark.parametrize(("separator", "ending"), [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n")])
@pytest.mark.parametrize("last", [11, 12, 40, 60])
@pytest.mark.parametrize(("opens", "closes"), [(0, 0), (3, 3), (0, 2), (2, 1)])
def test_a_cell_that_swallows_rows_is_refused(read, separator, ending, last, opens, closes):
    lines = rows()
    lines[10][opens] = '"' + lines[10][opens]
    lines[last][closes] += '"'
    lines.insert(11, [])
    with pytest.raises(InputError, match=f"line 11 opens a quote.*until line {last + 2}"):
        read(lines, separator, ending)


@pytest.mark.parametrize("names", [["note", "g"], ["g", "note"], ["g"]])
def test_in_a_narrow_file_too(read, names):
    lines = rows(names)
    lines[10][0], lines[11][0] = '"' + lines[10][0], lines[11][0] + '"'
    with pytest.raises(InputError, match="line 11 opens a quote"):
        read(lines)


def test_a_header_cell_may_not_swallow_rows(read):
    lines = rows(["g", "y", "p", "note"])
    lines[0][3], lines[1][3] = '"note', 'screen 27"'
    with pytest.raises(InputError, match="line 1 opens a quote"):
        read(lines)


def test_one_stray_quote_may_be_closed_by_an_honest_one(read):
    lines = rows()
    lines[10][0], lines[11][0] = '"urgent', '"Smith"'
    with pytest.raises(InputError, match="line 11 opens a quote"):
        read(lines)


def test_swallowed_rows_may_be_all_of_a_group_that_is_seen_nowhere_else(read):
    lines = [*rows(["note", "g"]), ['"urgent', "C"], *[["ok", "C"]] * 20, ['27"', "C"]]
    with pytest.raises(InputError, match="line 62 opens a quote"):
        read(lines)


@pytest.mark.parametrize("column", [0, 1, 3])
@pytest.mark.parametrize(
    "cell",
    [
        "Flat 1, Rose House, 2 High St, Leeds\nWest Yorkshire",
        "Leeds\nFlat 1, Rose House, 2 High St, Leeds\n\nUK",
        "Leeds\nFlat 1, 2, High St, Leeds",
        "long " * 28_000 + "\nend",
    ],
    ids=["first line", "middle line", "last line", "140,000 characters"],
)
def test_an_honest_cell_of_several_lines_is_read_and_counted(read, column, cell):
    limit, names = csv.field_size_limit(), ["g", "y", "p"]
    names.insert(column, "note")
    lines = rows(names)
    lines[5][column] = lines[9][column] = f'"{cell}"'
    table = read(lines)
    assert (len(table.cells), table.cells.iloc[4, column]) == (60, cell)
    assert table.notes == ["Read 2 cells of several lines (first: line 6)."]
    assert csv.field_size_limit() == limit


def test_prose_is_read_although_the_records_own_cells_fill_its_lines(read):
    lines = [[str(at), g, note, y, p] for at, (note, g, y, p) in enumerate(rows())]
    lines[10][2] = '"Called, no answer, left message\nWill retry Monday, Tuesday, or Friday"'
    assert len(read(lines).cells) == 60


def test_a_name_of_two_lines_is_read(read, read_file):
    lines = rows()
    lines[0][0] = '"long\nnote"'
    assert list(read(lines).cells) == ["long\nnote", "g", "y", "p"]
    with pytest.raises(InputError, match=r"The columns are 'long note', 'g', 'y', 'p'\."):
        read_file("log", ["g", "absent"])
