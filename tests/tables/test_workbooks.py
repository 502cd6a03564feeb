"""A sheet is read as a spreadsheet program would show it, or refused with the cell."""

import io
import re
import zipfile

import openpyxl
import pandas as pd
import pytest

from fair_seldonian import InputError

SHEET, BOOK = "xl/worksheets/sheet1.xml", "xl/workbook.xml"
FORMULAS = [["sex", "score", "hired"], ["F", 70, "=IF(B2>=60,1,0)"], ["M", 50, "=IF(B3>=60,1,0)"]]


@pytest.fixture
def read(tmp_path, read_file):
    def read(rows, merges=(), edit=lambda parts: None):
        book, stream = openpyxl.Workbook(), io.BytesIO()
        for row in rows:
            book.active.append(row)
        for merge in merges:
            book.active.merge_cells(merge)
        book.save(stream)
        source = zipfile.ZipFile(stream)
        parts = {name: source.read(name).decode() for name in source.namelist()}
        edit(parts)
        with zipfile.ZipFile(tmp_path / "book", "w") as archive:
            for name, text in parts.items():
                archive.writestr(name, text)
        return read_file("book", ["sex"])

    return read


def saved_with(calculation, results):
    def edit(parts):
        stored = iter(results)
        parts[BOOK] = re.sub(r"<calcPr.*?/>", calculation, parts[BOOK])
        parts[SHEET] = re.sub(r"<v ?/>|<v></v>", lambda _: f"<v>{next(stored)}</v>", parts[SHEET])

    return edit


@pytest.mark.parametrize("results", [[0, 0], [0, 1]], ids=["placeholders", "old results"])
@pytest.mark.parametrize(
    "settings",
    ['fullCalcOnLoad="1"', 'fullCalcOnLoad="true"', 'calcMode="manual" calcOnSave="0"', 'calcCompleted="0"'],
)
def test_formulas_that_were_not_calculated_are_refused(read, settings, results):
    with pytest.raises(InputError, match="C2 is a formula that was not calculated"):
        read(FORMULAS, edit=saved_with(f'<calcPr calcId="124519" {settings}/>', results))


@pytest.mark.parametrize("results", [[1, 0], [0, 0]])
@pytest.mark.parametrize(
    "calculation",
    [
        '<calcPr calcId="191029"/>',
        '<calcPr calcId="191029" calcMode="manual" forceFullCalc="1"/>',
        '<calcPr iterateCount="100" refMode="A1" iterate="false" iterateDelta="0.001"/>',
        "<calcPr/>",
        "",
    ],
)
def test_calculated_formulas_give_their_results(read, calculation, results):
    assert read(FORMULAS, edit=saved_with(calculation, results)).cells.hired.tolist() == results


def test_a_title_or_total_need_not_be_calculated(read):
    rows = [["=TODAY()"], ["sex", "score"], ["F", 70], ["M", 50], ["Total", "=SUM(B3:B4)"]]
    assert read(rows).cells.score.tolist() == [70, 50]


def test_a_merged_value_fills_its_rows(read):
    rows = [["region", "sex", "x"], ["North", "F", 1], [None, "M", 2], [None, "M", 3], ["South", "F", 4]]
    table = read([*rows, [None, None, None], [None, "M", 5]], ["A2:A3", "A5:A900", "B5:B6", "C5:C6"])
    assert table.cells.to_numpy(object, na_value=None).tolist() == [
        ["North", "F", 1],
        ["North", "M", 2],
        [None, "M", 3],
        ["South", "F", 4],
        ["South", "M", 5],
    ]


def test_merged_titles_headings_and_footnotes_are_layout(read):
    rows = [["Hiring"], ["sex", "Scores"], [None, "maths", "reading"], ["F", 1, 2], ["Source: our files"]]
    table = read(rows, ["A1:C1", "A2:A3", "B2:C2", "A5:C5"])
    assert (list(table.cells), table.cells.to_numpy().tolist()) == (
        ["sex", "maths", "reading"],
        [["F", 1, 2]],
    )


@pytest.mark.parametrize("merge", ["B3:C3", "A3:C3", "B2:C3"])
def test_a_merge_across_columns_of_data_is_named(read, merge):
    with pytest.raises(InputError, match=f"{merge} are merged"):
        read([["sex", "x", "y"], ["F", 1, 2], ["M", 3, 4], ["F", 5, 6]], [merge])


def as_shared_string(parts):
    """Excel keeps texts in a part of their own, and openpyxl in the sheet."""
    cell = re.search(r'<c r="A2".*?<is>(.*?)</is></c>', parts[SHEET])
    if cell:
        parts[SHEET] = parts[SHEET].replace(cell[0], '<c r="A2" t="s"><v>0</v></c>')
        space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
        kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
        parts["xl/sharedStrings.xml"] = f'<sst xmlns="{space}"><si>{cell[1]}</si></sst>'
        parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
            "</Types>", f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
        )


@pytest.mark.parametrize("edit", [as_shared_string, lambda parts: None], ids=["shared", "inline"])
@pytest.mark.parametrize(
    ("stored", "text"),
    [
        ("Female_x000D_\n", "Female\r\n"),
        ("a_x0009_b_x000b_", "a\tb\v"),
        ("_x005F_x000D_", "_x000D_"),
        ("_xD83D__xDE00_", "😀"),
        ("_xD83D_", "\ufffd"),
        ("max005F_x1", "max005F_x1"),
    ],
)
def test_escapes_are_undone_once(read, edit, stored, text):
    table = read([["sex_x000D_"], [stored]], edit=edit)
    assert (list(table.cells), table.cells.iloc[0, 0]) == (["sex\r"], text)


def test_a_written_sheet_reads_back(predict, read_file):
    texts = ["a\r\nb", "_x000D_", "_x0041\r", "_x005F_x0041_", "bell\a", "=1+1"]
    pd.DataFrame({"sex": texts}).to_parquet("a.parquet")
    predict("a.parquet", ["sex"], out="a.xlsx")
    assert read_file("a.xlsx", ["sex"]).cells.sex.tolist() == texts


def test_a_workbook_that_was_zipped_with_a_password_is_refused(tmp_path, read_file):
    stream = io.BytesIO()
    pd.DataFrame({"sex": ["F", "M"]}).to_excel(stream, index=False)
    # The first flag in each member's entry of the archive's directory says that it is encrypted.
    (tmp_path / "book").write_bytes(re.sub(rb"(?s)(?<=PK\x01\x02....)\x00", b"\x01", stream.getvalue()))
    with pytest.raises(InputError, match=r"not a readable xlsx workbook.*password"):
        read_file("book", ["sex"])
