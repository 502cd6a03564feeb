"""Files with no header, and columns that share a name."""

import pandas as pd
import pytest

from fair_seldonian import InputError
from fair_seldonian.flows.cli import main
from fair_seldonian.options import Options
from fair_seldonian.tables.samples import TrainingTables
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
ROLES = ["data.label=paid", "data.sensitive=sex"]
COLUMNS = f"data.columns=[{','.join(NAMES)}]"


def digest(path, **settings):
    """Of all the rows as read. Only a train or a study shows it, and those start servers."""
    source = DataSource(path=path, label="paid", sensitive="sex", **settings)
    return TrainingTables(source, Options()).whole(Options()).digest


@pytest.fixture
def write(tmp_path):
    def write(form="commas", header=False, frame=FRAME):
        path = tmp_path / "table.xlsx"
        if form == "xlsx":
            frame.to_excel(path, index=False, header=header, startrow=1, startcol=1)
        else:
            path.write_text(FORMS[form](frame.to_csv(index=False, header=header, lineterminator="\n")))
        return path.name

    return write


@pytest.fixture
def plan(command):
    return lambda path, *settings: command(
        "plan", f"data.path={path}", "constraint=demographic_parity", *settings
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_missing_header_is_named_and_can_be_given(write, plan, form):
    for roles in (ROLES, []):
        with pytest.raises(InputError, match=r"header seems to be missing.*data\.columns="):
            plan(write(form), *roles)
    assert digest(write(form), columns=NAMES) == digest(write(header=True))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("names", [NAMES[1:], [*NAMES, "more"]])
def test_the_names_must_be_as_many_as_the_columns(write, plan, form, names):
    with pytest.raises(InputError, match=f"data.columns has {len(names)} names, but the rows have 4 fields"):
        plan(write(form), *ROLES, f"data.columns=[{','.join(names)}]")


@pytest.mark.parametrize("form", ["commas", "xlsx"])
def test_a_header_never_becomes_a_row(write, plan, read_file, form):
    cells, notes = read_file(write(form, header=True), ["sex", "paid"], COLUMNS)
    assert len(cells) == len(FRAME) and "a header with the names in data.columns" in notes[0]
    for header in (["Alter", "Beruf", "Geschlecht", "Bezahlt"], ["age", "x", "y", "z"], list("0123")):
        with pytest.raises(InputError, match="looks like one"):
            plan(write(form, header=header), *ROLES, COLUMNS)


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


def test_a_misspelt_name_is_not_blamed_on_the_header(write, plan):
    with pytest.raises(InputError, match="The columns are 'age'"):
        plan(write(header=True), "data.label=repaid", "data.sensitive=gender")


def test_only_a_file_without_names_takes_them(command):
    FRAME.to_parquet("a")
    for source in ("data.path=a", "data=adult"):
        with pytest.raises(InputError, match="no header"):
            command("plan", source, "constraint=demographic_parity", COLUMNS)


def test_names_need_no_quotes_on_the_command_line(tmp_path, capsys):
    FRAME[["age", "sex", "paid"]].to_csv(tmp_path / "a", index=False, header=False)
    names = "data.columns=[age (years), 2024,né]"
    assert main(["plan", f"data.path={tmp_path / 'a'}", names, "constraint=demographic_parity"]) == 2
    assert "The columns are 'age (years)', '2024', 'né'." in capsys.readouterr().err


@pytest.mark.parametrize("name", NAMES)
def test_equal_twins_are_one_column_and_unequal_ones_an_error(write, plan, name):
    twins = pd.concat([FRAME, FRAME[[name]]], axis=1)
    assert digest(write(header=True, frame=twins)) == digest(write(header=True))
    pilot, *rest = plan(write(header=True), *ROLES).splitlines()
    note = f"Read columns {NAMES.index(name) + 1} and 5, each named '{name}' and with equal values, as one."
    assert plan(write(header=True, frame=twins), *ROLES).splitlines() == [pilot, note, *rest]
    twins.iloc[7, 4] = twins.iloc[0, 4]
    with pytest.raises(InputError, match=f"each named '{name}', and differ in line 9"):
        plan(write(header=True, frame=twins), *ROLES)


def test_the_audited_column_may_be_there_twice(command):
    FRAME[[*NAMES, "age"]].to_csv("a", index=False)
    scores = ["data.prediction=age", "threshold=50"]
    command("audit", "data.path=a", *ROLES, *scores, "constraint=demographic_parity", "out=audit")
    assert pd.read_csv("audit/groups.csv").selected.sum() == 10
