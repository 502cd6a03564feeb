"""Files with no header, and columns that share a name."""

import pandas as pd
import pytest

from fair_seldonian import InputError
from fair_seldonian.findings import sentences
from fair_seldonian.flows.cli import main
from fair_seldonian.options import Options
from fair_seldonian.tables.samples import TrainingTables, read_log
from fair_seldonian.tables.source import DataSource

FRAME = pd.DataFrame(
    {
        "age": range(20, 60),
        "job": ["A11", "A12", "A13", "A14"] * 10,
        "sex": ["Male", "Female"] * 20,
        "paid": [0, 0, 1, 1, 1] * 8,
    }
)
NAMES = list(FRAME)
FORMS = {
    "commas": lambda text: text,
    "comma and space": lambda text: text.replace(",", ", ") + "\n",
    "spaces": lambda text: text.replace(",", " "),
    "aligned": lambda text: text.replace(",", "   ").replace("\n", " \n"),
    "semicolons": lambda text: text.replace(",", ";"),
    "title": lambda text: "|1x3 Cross validator\n" + text,
    "xlsx": None,
}


def read_whole(**settings):
    return TrainingTables(DataSource(**settings), Options()).whole(Options())


@pytest.fixture
def load(tmp_path):
    def load(form="commas", header=False, frame=FRAME, **settings):
        path = tmp_path / "table.xlsx"
        if form == "xlsx":
            frame.to_excel(path, index=False, header=header, startrow=1, startcol=1)
        else:
            path.write_text(FORMS[form](frame.to_csv(index=False, header=header, lineterminator="\n")))
        return read_whole(path=path, **{"label": "paid", "sensitive": "sex"} | settings)

    return load


@pytest.mark.parametrize("form", FORMS)
def test_a_missing_header_is_named_and_can_be_given(load, form):
    for settings in ({}, {"label": None, "sensitive": None}):
        with pytest.raises(InputError, match=r"header seems to be missing.*data\.columns="):
            load(form, **settings)
    assert load(form, columns=NAMES).digest == load(header=True).digest


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("names", [NAMES[1:], [*NAMES, "more"]])
def test_the_names_must_be_as_many_as_the_columns(load, form, names):
    with pytest.raises(InputError, match=f"data.columns has {len(names)} names, but the rows have 4 fields"):
        load(form, columns=names)


@pytest.mark.parametrize("form", ["commas", "xlsx"])
def test_a_header_never_becomes_a_row(load, form):
    dataset = load(form, header=True, columns=NAMES)
    assert len(dataset) == len(FRAME) and "a header with the names in data.columns" in str(dataset.notes[0])
    for header in (["Alter", "Beruf", "Geschlecht", "Bezahlt"], ["age", "x", "y", "z"], list("0123")):
        with pytest.raises(InputError, match="looks like one"):
            load(form, header=header, columns=NAMES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n1\n2\n", "header seems to be missing"),
        (b"\r\n\r\n1,2\r\n3,4\r\n", "header seems to be missing"),
        (b" \n1 2\n3 4\n", "header seems to be missing"),
        (b"\n" * 100 + b"sex,paid\nF,1\n", "no table starts above line 101"),
    ],
    ids=["one column", "commas", "spaces", "far down"],
)
def test_a_blank_line_is_never_the_header(tmp_path, capsys, content, cause):
    (tmp_path / "a").write_bytes(content)
    roles = ["data.label=paid", "data.sensitive=sex", "constraint=demographic_parity"]
    assert main(["plan", f"data.path={tmp_path / 'a'}", *roles]) == 2
    assert cause in capsys.readouterr().err


def test_a_misspelt_name_is_not_blamed_on_the_header(load):
    with pytest.raises(InputError, match="The columns are 'age'"):
        load(header=True, label="repaid", sensitive="gender")


def test_only_a_file_without_names_takes_them(tmp_path):
    FRAME.to_parquet(tmp_path / "a")
    for source in ({"path": tmp_path / "a"}, {"name": "adult"}):
        with pytest.raises(InputError, match="no header"):
            read_whole(**source, columns=NAMES)


def test_names_need_no_quotes_on_the_command_line(tmp_path, capsys):
    FRAME[["age", "sex", "paid"]].to_csv(tmp_path / "a", index=False, header=False)
    names = "data.columns=[age (years), 2024,né]"
    assert main(["plan", f"data.path={tmp_path / 'a'}", names, "constraint=demographic_parity"]) == 2
    assert "The columns are 'age (years)', '2024', 'né'." in capsys.readouterr().err


@pytest.mark.parametrize("name", NAMES)
def test_equal_twins_are_one_column_and_unequal_ones_an_error(load, name):
    twins = pd.concat([FRAME, FRAME[[name]]], axis=1)
    dataset = load(header=True, frame=twins)
    assert dataset.digest == load(header=True).digest
    assert sentences(dataset.notes) == [
        f"Read columns {NAMES.index(name) + 1} and 5, each named '{name}' and with equal values, as one."
    ]
    twins.iloc[7, 4] = twins.iloc[0, 4]
    with pytest.raises(InputError, match=f"each named '{name}', and differ in line 9"):
        load(header=True, frame=twins)


def test_the_audited_column_may_be_there_twice(tmp_path):
    FRAME[[*NAMES, "age"]].to_csv(tmp_path / "a", index=False)
    source = DataSource(path=tmp_path / "a", label="paid", sensitive="sex", prediction="age")
    assert read_log(source, Options(threshold=50, is_audit=True)).outputs.sum() == 10
