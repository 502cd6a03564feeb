"""No safety cell changes how a candidate row is read, and no cell reaches a certificate's notes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fair_seldonian import InputError
from fair_seldonian.data.encoder import Category, Encoder
from fair_seldonian.findings import sentences
from fair_seldonian.flows.cli import main
from fair_seldonian.flows.jobs import compose
from fair_seldonian.guarantee.split import split_rows
from fair_seldonian.options import Options
from fair_seldonian.tables import source
from fair_seldonian.tables.samples import TrainingTables, read_log
from fair_seldonian.tables.source import DataSource

N = 200
SPLIT = split_rows(N, 0.4, 0)
CANDIDATE, SAFETY = int(SPLIT.candidate[0]), int(SPLIT.safety[0])
ROLES = {"label": "y", "sensitive": "g"}
SETTINGS = ["data.path=t.csv", "data.label=y", "data.sensitive=g", "constraint=demographic_parity"]


def write(changes=(), separator=",", **columns):
    columns = {"x": list("01234"), "g": ["a", "b"], "y": [0, 0, 1, 1]} | columns
    frame = pd.DataFrame({name: np.resize(cells, N) for name, cells in columns.items()}, dtype=object)
    for row, name, cell in changes:
        frame.loc[row, name] = cell
    frame.to_csv("t.csv", index=False, sep=separator)
    return DataSource(path="t.csv", **ROLES)


def for_training(config, frame=None, **options):
    options = Options(candidate_ratio=0.4, **options)
    return TrainingTables(config, options, frame).to_certify(options, split_by_seed_alone=True)


def as_a_whole(config, frame=None):
    return TrainingTables(config, Options(), frame).whole(Options())


def test_train_names_a_safety_cell_that_does_not_fit(capsys, split_by_seed):
    write([(SAFETY, "x", "5+")])
    assert main(["train", *SETTINGS]) == 2
    assert f"has '5+' in line {SAFETY + 2}. Correct or empty the cell" in capsys.readouterr().err
    assert main(["plan", *SETTINGS]) == 0


def test_where_the_readings_agree_so_do_the_digests():
    columns = {"a": ["1,234", "5.5"], "b": ["true", "false"], "c": ["7%", ""], "d": [""], "e": ["u", "v"]}
    config = write([(CANDIDATE, "x", "5+"), (SAFETY, "g", "A")], **columns)
    own, whole = for_training(config), as_a_whole(config)
    assert (own.digest, own.notes, own.merged_spellings) == (
        whole.digest,
        whole.notes,
        whole.merged_spellings,
    )
    assert own.features.columns[0].levels is not None


@pytest.mark.parametrize(
    ("cells", "cell", "separator", "cause"),
    [
        (["true", "false"], "maybe", ",", f"true or false but has 'maybe' in line {SAFETY + 2}"),
        (["1,234", "5"], "5,5", ";", "data.decimal"),
        (["1,234", "5"], "5.5", ";", "data.decimal"),
        (["1.234", "5"], "5,5", ",", f"'5,5' in line {SAFETY + 2}"),
    ],
)
def test_a_safety_cell_settles_nothing(cells, cell, separator, cause):
    with pytest.raises(InputError, match=cause):
        for_training(write([(SAFETY, "x", cell)], separator, x=cells))


def test_nor_does_one_in_another_column():
    with pytest.raises(InputError, match=r"data\.decimal"):
        for_training(write([(SAFETY, "x", "0,5")], ";", z=["1,234"]))
    assert (
        for_training(write([(CANDIDATE, "x", "0,5")], ";", z=["1,234"])).features.columns[1].values[0]
        == 1.234
    )


def test_safety_rows_do_not_make_a_few_amounts_a_quantity():
    changes = [(row, "x", f"{row} kg") for row in SPLIT.safety]
    assert for_training(write(changes, x=["1 kg", "2 kg"])).features.columns[0].levels is not None


def test_text_in_a_column_that_the_candidates_leave_empty():
    config = write([(SAFETY, "remark", "late")], remark=[""])
    assert for_training(config).digest == as_a_whole(config).digest
    with pytest.raises(InputError, match=r"'late' in line.*data\.drop"):
        for_training(config, estimator=LogisticRegression())


@pytest.mark.parametrize(("row", "kind"), [(SAFETY, "i"), (CANDIDATE, "f")])
def test_the_candidates_say_whether_a_trained_model_gets_integers(row, kind):
    trained = LogisticRegression().fit(pd.DataFrame({"x": [0, 1, 3, 4]}), [0, 0, 1, 1])
    config = write([(row, "x", "2.0")], y=[0, 0, 1, 1, 1])
    assert for_training(config, estimator=trained, prefit=True).features.given.x.dtype.kind == kind


def test_the_candidates_spell_the_groups():
    config = write([(row, "g", "female") for row in SPLIT.safety], g=["Female", "Male"])
    assert as_a_whole(config).strata.values == (("Male",), ("female",))
    dataset = for_training(config)
    assert dataset.strata.values == (("Female",), ("Male",))
    assert dataset.merged_spellings == (frozenset({"Female", "female"}),)
    assert sentences(dataset.notes) == ["In 'g', read 'female' as 'Female'."]


def test_a_safety_cell_does_not_part_two_spellings_of_a_number():
    with pytest.raises(InputError, match=f"'other' in line {SAFETY + 2}"):
        for_training(write([(SAFETY, "g", "other")], g=["1.5", "1.50", "2"]))


def test_a_safety_byte_does_not_change_the_encoding():
    config = write([(SAFETY, "x", "@")], x=["Zürich", "ZÜRICH", "Leeds"])
    config.path.write_bytes(config.path.read_bytes().replace(b"@", b"caf\xe9"))
    with pytest.raises(InputError, match="one encoding"):
        for_training(config)


def test_each_seed_of_a_sweep_has_its_own_reading_of_one_opening(monkeypatch, split_by_seed):
    write([(CANDIDATE, "x", "5+")])
    other = next(seed for seed in range(50) if CANDIDATE in split_rows(N, 0.4, seed).safety)
    opened, read_table = [], source.read_table
    monkeypatch.setattr(source, "read_table", lambda *a, **k: opened.append(a) or read_table(*a, **k))
    request = compose([*SETTINGS, f"seed=0,{other}"], "train", multirun=True)
    first, second = request.jobs
    with request.inputs():
        assert first.dataset.features.columns[0].levels is not None
        with pytest.raises(InputError, match=r"'5\+'"):
            _ = second.dataset
    assert len(opened) == 1


@pytest.mark.parametrize("codes", [[1, 2, 3, None], [0.5, 1.5, 2.5, 0.5], ["1", "2", "3", "1"]])
def test_declared_categories_are_never_a_quantity(codes):
    frame = pd.DataFrame({"x": pd.Categorical(codes * 50), "g": ["a", "b"] * 100, "y": [0, 1, 1, 0] * 50})
    frame.to_parquet("t.parquet")
    in_python = Encoder.fit(Options().read(frame[["x"]], frame["y"], frame["g"]).features)
    assert isinstance(in_python.parts[0], Category)
    for given in ((DataSource(name="table", **ROLES), frame), (DataSource(path="t.parquet", **ROLES),)):
        for dataset in (as_a_whole(*given), for_training(*given)):
            assert Encoder.fit(dataset.features) == in_python
            assert dataset.features.given["x"].head(3).tolist() == codes[:3]


def test_stored_notes_quote_no_cell_but_the_terminal_does(capsys):
    config = write([(3, "x", "5+"), (4, "city", "Müller")], city=["Leeds"], p=[0, 1])
    text = f"Ann Smith,1970\n{config.path.read_text(encoding='utf-8')}Signed by Bob Jones\n"
    config.path.write_bytes(text.encode("cp1252"))
    assert main(["plan", *SETTINGS]) == 0
    shown = capsys.readouterr().err
    log = read_log(config.model_copy(update={"prediction": "p"}), Options(is_audit=True))
    notes = [*as_a_whole(config).notes, *log.notes]
    stored = " ".join([*sentences(notes), *map(repr, notes)])
    for cell in ("Ann Smith", "Bob Jones", "Müller", "5+"):
        assert cell in shown and cell not in stored
    assert all(part in stored for part in ("Windows-1252", "above the header", "line 203", "text in line 6"))


def test_a_word_of_the_header_may_show_the_encoding():
    config = write(Größe=[1, 2])
    config.path.write_bytes(config.path.read_text(encoding="utf-8").encode("cp1252"))
    assert "gives 'Größe'" in str(as_a_whole(config).notes[0])


@pytest.mark.parametrize("stranger", [5, 2.5, 2.0**60])
def test_a_safety_code_does_not_change_what_a_pipeline_gets(stranger):
    given = []
    for code in (20, stranger):
        codes = [10, 20, 30, 20] * 50
        codes[SAFETY] = code
        frame = pd.DataFrame({"x": pd.Categorical(codes), "g": ["a", "b"] * 100, "y": [0, 1, 1, 0] * 50})
        dataset = for_training(DataSource(name="table", **ROLES), frame)
        column = dataset.take(SPLIT.candidate).features.as_given()["x"]
        given.append((repr(column.dtype), list(map(repr, column))))
    assert given[0] == given[1]
