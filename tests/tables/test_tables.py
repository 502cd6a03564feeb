"""A file saved in any common way gives the clean file's values, or an error that names the cause."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fair_seldonian import InputError
from fair_seldonian.tables import file_content, read_table

HEADER = "income,city,sex,repaid\n"
ROWS = "1200.5,Zürich,Female,yes\n300,São Paulo,Male,no\n,Leeds,Male,yes\n"
CLEAN = HEADER + ROWS
EXPECTED = pd.DataFrame(
    {
        "income": [1200.5, 300, np.nan],
        "city": ["Zürich", "São Paulo", "Leeds"],
        "sex": ["Female", "Male", "Male"],
        "repaid": ["yes", "no", "yes"],
    }
)
SHEET = [list(EXPECTED), *EXPECTED.astype(object).where(EXPECTED.notna(), None).to_numpy().tolist()]


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=("sex", "repaid"), **options):
        path = tmp_path / "export"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, wanted, **options)

    return read


@pytest.fixture
def scored(tmp_path, read_file):
    def scored(content, *settings):
        (tmp_path / "export").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file("export", ["sex", "repaid"], *settings)

    return scored


@pytest.fixture
def read_column(read):
    def read_column(cells, separator=";", numeric=None, **options):
        text = "".join(f'"{cell}"{separator}F\n' for cell in cells)
        return read(f"x{separator}sex\n{text}", **options).values(0, numeric=numeric).tolist()

    return read_column


def values(table):
    return pd.DataFrame({name: table.values(table.find(name, "test")) for name in EXPECTED})


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def zipped(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return stream.getvalue()


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1200.5", "1.200,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "colons": CLEAN.replace(",", ":"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "utf-16 unmarked, low byte first": CLEAN.encode("utf-16-le"),
    "windows-1252 with an end mark": CLEAN.encode("cp1252") + b"\x1a",
    "windows-1252 with control separators": CLEAN.replace(",", "\x01").encode("cp1252"),
    # The first letters are those of a bitmap, a sound file and a program.
    "starts as BMP does": "BMI survey\n" + CLEAN,
    "starts as MP3 does": ("ID3 survey\n" + CLEAN).encode("cp1252"),
    "starts as EXE does": "MZ survey\n" + CLEAN,
    "starts as bzip2 does": "BZh9 survey\n" + CLEAN,
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "titles": "Loans, by sex, 2024\n\nExported:,today\n" + CLEAN,
    "two-row header": "Money,Place,Person,Outcome\n" + CLEAN,
    "empty rows": HEADER + "\n,,,\n   \n" + ROWS + ",,,\n\n",
    "total and footnote": CLEAN + "Total,,,2\n\nSource: the loan book\n",
    "repeated header": CLEAN.replace("300,", HEADER + "300,"),
    "spaces": CLEAN.replace(",", " , ").replace("Leeds ", '"Leeds"'),
    "header case": HEADER.upper() + ROWS,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": HEADER + ROWS.replace("\n", ",\n"),
    "line break in a value": CLEAN.replace("São Paulo", '"São\nPaulo"'),
    "question mark": CLEAN.replace(",Leeds", "?,Leeds"),
    "NA": CLEAN.replace(",Leeds", "NA,Leeds"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped("loans.csv"),
    "parquet": EXPECTED.to_parquet(),
    "parquet categories": EXPECTED.astype({"city": "category"}).set_axis([7, 3, 5]).to_parquet(),
    "xlsx": workbook(Loans=SHEET),
    "xlsx after notes": workbook(Notes=[["About", "this", "file", "and", "more"]], Loans=SHEET),
    "xlsx offset": workbook(Loans=[["Report"], [], *([None, *row] for row in SHEET), ["Total", 1500.5]]),
}


@pytest.mark.parametrize("form", SAME)
def test_gives_the_clean_values(read, form):
    pd.testing.assert_frame_equal(values(read(SAME[form])), EXPECTED)


REFUSED = {
    "empty": ("", "empty"),
    "header only": (HEADER, "no rows"),
    "long row": (CLEAN.replace("1200.5", "1,200.5"), "line 2 has 5 fields"),
    "long row that ends empty": (CLEAN + "1,200,Leeds,Male,\n", "line 5 has 5 fields"),
    "short row": ("Title\n\n" + CLEAN + "17,Lee", "line 7 has 2 fields"),
    "open quote": (CLEAN.replace("São", '"São'), "line 3 opens a quote"),
    "open quote in the last cell": (CLEAN + '1,Leeds,Male,"no', "line 5 opens a quote"),
    "two stray quotes": (CLEAN.replace("São", '"São').replace("Leeds", 'Leeds"'), "line 3 opens a quote"),
    "duplicate header": (CLEAN.replace("city", "Income "), "columns 1 and 2 are each named 'income'"),
    "no header": (ROWS, "no column 'income'"),
    "unknown column": (CLEAN.replace("city", "town"), "'income', 'town', 'sex', 'repaid'"),
    "no such character": (CLEAN.encode("cp1252") + b"1,\x81\x8d,Male,no\n", "line 5 .*data.encoding"),
    "picture": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "image/png"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    "cut parquet": (EXPECTED.to_parquet()[:-50], "cut short"),
    "damaged parquet": (EXPECTED.to_parquet(compression=None).replace(b"Paulo", b"Paul\xff"), "damaged"),
    "cut xlsx": (workbook(Loans=SHEET)[:-50], "cut short"),
    "xls": (b"\xd0\xcf\x11\xe0" + bytes(99), "xlsx or CSV"),
    "json": (EXPECTED.to_json(orient="records"), "JSON"),
    "zip of two": (zipped("a.csv", "b.csv"), "2 files"),
    "two sheets": (workbook(A=SHEET, B=SHEET), "'A', 'B'.*data.sheet"),
    "uncomputed formula": (workbook(A=[*SHEET, ["=A2*2", "Leeds", "Male", "no"]]), "A5 is a formula"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_names_the_cause(read, form):
    content, cause = REFUSED[form]
    with pytest.raises(InputError, match=cause):
        values(read(content))


@pytest.mark.parametrize(
    ("content", "example"),
    [
        (CLEAN.encode("cp1252"), "Zürich"),
        ((HEADER + "1,Москва,Male,no\n").encode("cp1251"), "Ìîñêâà"),
        ((HEADER + "1,Kraków,Male,no\n").encode("cp1250"), "Kraków"),
        ((HEADER + "1,Leeds,男,no\n").encode("gbk"), "ÄÐ"),
        (CLEAN.encode() + ROWS.encode("cp1252"), "ZÃ¼rich"),
    ],
)
def test_a_guess_of_windows_1252_is_shown_with_its_remedy(scored, content, example):
    (note,) = scored(content).notes
    assert all(part in note for part in ("Windows-1252", repr(example), "data.encoding="))


@pytest.mark.parametrize("text", [CLEAN, HEADER + "1,Leeds,Male,no\n", "BMI" + CLEAN])
def test_utf_8_and_ascii_need_no_note(read, text):
    table = read(text)
    assert (table.notes, table.encoding) == ([], "utf-8")


@pytest.mark.parametrize(("word", "encoding"), [("Жен", "utf-16-le"), ("Жен", "utf-16-be"), ("é\0", "utf-8")])
def test_text_that_looks_binary_is_read_rightly(read, word, encoding):
    content = "sex,y,z\n" + "".join(f"{word},{row % 2},{row}\n" for row in range(200))
    assert set(read(content.encode(encoding)).values(0)) == {word.strip("\0")}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_text_whose_encoding_is_not_found_asks_for_it(read, encoding):
    content = ("sex\x01city\x01repaid\n" + "F\x01York\x011\nM\x01York\x010\n" * 100).encode(encoding)
    with pytest.raises(InputError, match=r"set data\.encoding"):
        read(content)
    assert read(content, encoding=encoding).values(0).tolist() == ["F", "M"] * 100


def test_an_encoding_that_is_named_is_believed(read):
    content = "sex,repaid,note\0\nF,1,a\nM,0,b\n"
    assert read(content, encoding="utf-8").values(0).tolist() == ["F", "M"]


def test_options_settle_what_the_file_cannot(scored):
    russian = (HEADER + "1,Москва,Male,no\n").encode("cp1251")
    assert scored(russian, "data.encoding=cp1251").cells.city[0] == "Москва"
    assert len(scored(workbook(A=SHEET, B=SHEET[:2]), "data.sheet=b").cells) == 1
    assert list(scored(CLEAN.replace(",", "!"), "data.separator=!").cells) == list(EXPECTED)


@pytest.mark.parametrize("setting", ["data.encoding=klingon", "data.separator=ab", "data.sheet=A"])
def test_bad_options_are_named(scored, setting):
    with pytest.raises(InputError, match=setting.partition("=")[0]):
        scored(CLEAN, setting)


def test_what_is_skipped_is_noted(scored):
    notes = scored("Report\n" + CLEAN + "Total,,,2\n").notes
    assert notes == [
        "Skipped 1 line above the header, starting 'Report'.",
        "Skipped line 6 below the data: 'Total'.",
    ]


@pytest.mark.parametrize("last", ["Sum,M,no", "Leeds,,", "New South Wales,,"])
def test_a_last_row_that_resembles_a_footer_is_kept(scored, last):
    assert len(scored(f"name,sex,repaid\nNew South Wales,F,yes\n{last}\n").cells) == 2


def test_unpacked_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(file_content, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read(gzip.compress((CLEAN * 100).encode()))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "5.5"], [1234, 5.5]),
        (["1,234", "5,5"], [1.234, 5.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1\u00a0234,5", "2'000"], [1234.5, 2000]),
        (["12,34,567.5"], [1234567.5]),
        (["0,125"], [0.125]),
        (["$1,200.50", "-$3", "($4)", "$(5)", "6"], [1200.5, -3, -4, -5, 6]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12.3%", "0", "7 %"], [0.123, 0, 0.07]),
        (["−5", "5-", "+5", "１２", "1E+3"], [-5, -5, 5, 12, 1000]),
        (["007", "12"], [7, 12]),
        (["inf", "-Infinity"], [np.inf, -np.inf]),
        (["TRUE", "false"], [1, 0]),
        (["1", "-", "none", "#DIV/0!"], [1, np.nan, np.nan, np.nan]),
        (["?", ""], [np.nan, np.nan]),
    ],
)
def test_numbers(read_column, cells, expected):
    np.testing.assert_array_equal(read_column(cells), expected)


@pytest.mark.parametrize(
    "cells",
    [["007", "A12"], ["None", "Basic"], ["0", "1", "2"] * 9 + ["3+"], ["1 year", "2 years"], ["31.01.2024"]],
)
def test_text_stays_text(read_column, cells):
    assert read_column(cells) == cells


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,234", "500"], "'1,234' in line 2.*point for 1234.*comma for 1.234"),
        (["1.234"], "data.decimal"),
        (["1.5", "2,5"], "mixes decimal marks"),
        ([*range(30), "about 5"], "'about 5' in line 32"),
        ([0, 1] * 10 + ["l"], "'l' in line 22"),
        ([*range(30), "5 k"], "'5 k'"),
        ([*range(30), "10²"], "'10²'"),
        ([*range(30), "(-5)"], "'\\(-5\\)'"),
        (["$5", "$6", "€7"], "'€7'"),
        (["5%", "6%", "0.07"], "'0.07'"),
    ],
)
def test_doubtful_numbers_are_refused(read_column, cells, cause):
    with pytest.raises(InputError, match=cause):
        read_column(cells)


def test_decimal_mark_comes_from_the_option_the_other_columns_or_the_format(read, read_column):
    assert read_column(["1,234"], decimal=",") == [1.234]
    assert read_column(["1,234"], decimal=".") == [1234]
    assert read("a;b;sex\n1.234;0,5;F\n").values(0)[0] == 1234
    assert read("a;b;sex\n1.234;0.5;F\n").values(0)[0] == 1.234
    assert read_column(["1.234"], separator=",") == [1.234]
    assert read_column(["$1,234"], separator=",") == [1234]
    with pytest.raises(InputError, match=r"'2\.5' in line 2"):
        read_column(["2.5"], decimal=",")


def test_stored_numbers_ignore_the_decimal_mark_of_text_cells(read):
    table = read(workbook(A=[["x", "sex"], [1.234, "F"], ["2,5", "F"], ["1.234", "F"]]))
    assert table.values(0).tolist() == [1.234, 2.5, 1234]


def test_a_known_kind_overrides_what_one_row_suggests(read_column):
    assert read_column(["007"], numeric=False) == ["007"]
    assert read_column(["NA"], numeric=False) == [None]
    with pytest.raises(InputError, match="'abc' in line 2"):
        read_column(["abc"], numeric=True)


@pytest.mark.parametrize(
    ("cells", "first", "remark"),
    [
        (["12%", "5%"], 0.12, "12% is 0.12"),
        ([f"{weight} kg" for weight in range(50, 90)], 50, "without the unit 'kg'"),
        (["1", "2", "unknown"], "1", "as categories, not numbers: it has 'unknown' in line 4"),
        (["1", "#REF!"], 1, "1 spreadsheet error"),
    ],
)
def test_a_reading_that_may_surprise_is_noted(read, cells, first, remark):
    table = read("x,sex\n" + "".join(f"{cell},F\n" for cell in cells))
    assert table.values(0)[0] == first
    assert remark in str(table.notes[0])


def test_a_few_values_with_a_unit_are_categories(read_column):
    assert read_column(["36 months", "60 months"]) == ["36 months", "60 months"]
