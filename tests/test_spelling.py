"""One rule says which values are the same, in Python and in files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian.flows.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
OLD = Path(__file__).parent / "fixtures" / "format-1-spellings"
SPELLINGS = ["female", "FEMALE ", "Female.", "Ｆemale", "Fe\u200bmale"]


def positive_labels(certificate):
    return sum(each["tp"] + each["fn"] for each in certificate.to_dict()["groups"])


@pytest.mark.parametrize("other", SPELLINGS)
def test_python_and_files_read_the_same_groups_and_labels(servers, other, tmp_path):
    sex, repaid = ["Female", "Female", other, "Male"] * 10, ["yes", "no", "yes", "Yes.", "no"] * 8
    table = pd.DataFrame({"income": np.arange(40.0), "sex": sex, "repaid": repaid})
    table.to_csv(tmp_path / "loans.csv", index=False)
    options = {"constraints": fs.error_rate(1), "pos_label": "yes", "threshold": 20}
    in_python = fs.audit(table.repaid, table.income, sensitive_features=table.sex, **options)
    roles = ["data.label=repaid", "data.positive=yes", "data.sensitive=sex", "data.prediction=income"]
    places = [f"data.path={tmp_path / 'loans.csv'}", f"home={tmp_path}", f"out={tmp_path / 'audit'}"]
    assert (
        main(["audit", *roles, "threshold=20", "constraint=error_rate", "constraint.epsilon=1", *places]) == 0
    )
    from_file = fs.Certificate.from_json(
        (tmp_path / "audit" / "certificate.json").read_text(encoding="utf-8")
    )
    assert in_python.groups.group.tolist() == ["sex=Female", "sex=Male"] and positive_labels(in_python) == 24
    assert in_python.to_dict()["digests"] == from_file.to_dict()["digests"]
    assert "In 'repaid', read 'Yes.' as 'yes'." in {*in_python.notes} & {*from_file.notes}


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
def test_a_constraint_between_two_spellings_is_refused_and_never_passes(
    servers, constraint, tmp_path, capsys
):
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
    labels, decided = ["a", "A", "A"] * 5, [True, False, False] * 5
    certificate = fs.audit(
        labels, decided, sensitive_features=["g"] * 15, constraints="ERR <= 1", pos_label="a"
    )
    (counts,) = certificate.to_dict()["groups"]
    assert (counts["tp"], counts["tn"]) == (5, 10)


def test_a_model_of_format_1_keeps_the_spellings_that_it_told_apart(tmp_path):
    rows, model = pd.read_csv(OLD / "rows.csv"), fs.load_model(OLD / "spellings")
    alike = pd.DataFrame({"score": 0.0, "title": ["Jr", "Jr.", "Jr"], "sex": ["Female", "Female", "female"]})
    assert model.decision_function(alike) == pytest.approx([0.49776797, 3.33810487, 0.49776797])

    out = tmp_path / "scored.csv"
    assert main(["predict", f"model={OLD / 'spellings'}", f"data.path={OLD / 'rows.csv'}", f"out={out}"]) == 0
    assert pd.read_csv(out)["decision"].tolist() == rows["spellings"].tolist()
