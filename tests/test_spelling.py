"""One rule says which values are the same, in Python and in files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian.findings import sentences
from fair_seldonian.flows.cli import main
from fair_seldonian.options import Options
from fair_seldonian.tables.samples import TrainingTables
from fair_seldonian.tables.source import DataSource

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
OLD = Path(__file__).parent / "fixtures" / "format-1-spellings"
SPELLINGS = ["female", "FEMALE ", "Female.", "Ｆemale", "Fe\u200bmale"]


@pytest.mark.parametrize("other", SPELLINGS)
def test_python_and_files_read_the_same_groups_and_labels(other, tmp_path):
    sex, repaid = ["Female", "Female", other, "Male"] * 10, ["yes", "no", "yes", "Yes.", "no"] * 8
    table = pd.DataFrame({"income": np.arange(40.0), "sex": sex, "repaid": repaid})
    table.to_csv(tmp_path / "loans.csv", index=False)
    options = Options(pos_label="yes")
    in_python = options.read(table[["income"]], table.repaid, table.sex)
    source = DataSource(path=tmp_path / "loans.csv", label="repaid", sensitive="sex")
    from_file = TrainingTables(source, options).whole(options)
    assert in_python.strata.values == (("Female",), ("Male",)) and in_python.labels.sum() == 24
    assert in_python.digest == from_file.digest
    assert "In 'repaid', read 'Yes.' as 'yes'." in {*sentences(in_python.notes)} & {
        *sentences(from_file.notes)
    }


@pytest.mark.parametrize("other", SPELLINGS)
def test_a_model_takes_any_spelling_of_a_feature_or_group(make_loans, other):
    X, y, sex = make_loans()
    model = fs.SeldonianClassifier(fs.demographic_parity(0.2), use_sensitive=True).fit(
        X.assign(job=sex), y, sex
    )
    respelled = sex.replace("Female", other)
    scores = model.decision_function(X.assign(job=respelled), sensitive_features=respelled)
    assert np.array_equal(scores, model.decision_function(X.assign(job=sex), sensitive_features=sex))


@pytest.mark.parametrize(
    "constraint",
    [
        "abs(PR(a) - PR(A)) <= 0.1",
        "abs(PR(a) - PR(A.)) <= 0.1",
        fs.demographic_parity(0.1, groups=["a", "A", "b"]),
    ],
    ids=str,
)
def test_a_constraint_between_two_spellings_is_refused_and_never_passes(constraint, tmp_path, capsys):
    group = np.repeat(["a", "A", "b"], 1000)
    y, decided = np.arange(3000) % 2, np.where(group == "b", np.arange(3000) % 2, group == "a")
    with pytest.raises(fs.InputError, match=r"'A\.?', 'a', which are spellings of one group"):
        fs.audit(y, decided, sensitive_features=group, constraints=constraint)

    pd.DataFrame({"y": y, "d": decided, "g": group}).to_csv(tmp_path / "log.csv", index=False)
    roles = [f"data.path={tmp_path / 'log.csv'}", "data.label=y", "data.prediction=d", "data.sensitive=g"]
    assert main(["audit", *roles, "constraint.expression=PR(a) <= PR(A)", f"home={tmp_path}"]) == 2
    assert "spellings of one group" in capsys.readouterr().err


def test_python_warns_that_merged_groups_are_covered_only_together():
    group, y = np.repeat(["a", "A", "b"], 1000), np.arange(3000) % 2
    with pytest.warns(fs.GuaranteeWarning, match="'A', 'a' were read as one group"):
        fs.audit(y, y, sensitive_features=group, constraints="PR(A) <= 0.6")


def test_two_labels_that_are_spelled_alike_stay_two_classes():
    assert Options(pos_label="a").read(None, ["a", "A", "A"], None).labels.tolist() == [1, 0, 0]


def test_a_model_of_format_1_keeps_the_spellings_that_it_told_apart(tmp_path):
    rows, model = pd.read_csv(OLD / "rows.csv"), fs.load_model(OLD / "spellings")
    alike = pd.DataFrame({"score": 0.0, "title": ["Jr", "Jr.", "Jr"], "sex": ["Female", "Female", "female"]})
    assert model.decision_function(alike) == pytest.approx([0.49776797, 3.33810487, 0.49776797])

    out = tmp_path / "scored.csv"
    assert main(["predict", f"model={OLD / 'spellings'}", f"data.path={OLD / 'rows.csv'}", f"out={out}"]) == 0
    assert pd.read_csv(out)["decision"].tolist() == rows["spellings"].tolist()
