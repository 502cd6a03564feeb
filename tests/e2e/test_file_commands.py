"""Loading for train, and the commands that need no server, on an analyst's files."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from fair_seldonian import InputError, SeldonianClassifier, audit, demographic_parity, load_model
from fair_seldonian.findings import sentences
from fair_seldonian.flows.cli import main
from fair_seldonian.options import Options
from fair_seldonian.tables.samples import TrainingTables
from fair_seldonian.tables.source import DataSource

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")

ROLES = {"label": "repaid", "positive": "yes", "sensitive": "sex"}
DATA = ["data.path=loans.csv", *(f"data.{key}={value}" for key, value in ROLES.items())]
AUDIT = ["audit", *DATA, "constraint=demographic_parity", "out=audit"]
PREDICT = ["predict", "model=model", "data.path=new.csv", "out=scored.csv"]
FEATURES = ["income", "branch", "city"]


@pytest.fixture(scope="module")
def loans():
    random, n = np.random.default_rng(0), 1500
    income = random.lognormal(8, 0.5, n).round(2)
    branch = random.choice(["007", "A12", "B3", "?"], n)
    merit = 3 * (np.log(income) - 8) + 3 * (branch == "007") - 3 * (branch == "?")
    sex = random.choice(["Female", "Male"], n)
    return pd.DataFrame(
        {
            "income": income,
            "branch": branch,
            "city": random.choice(["Zürich", "Leeds"], n),
            "sex": sex,
            "approved": np.where(merit > 0, "yes", "no"),
            "score": random.integers(1, 7, n) + 3 * (sex == "Male"),
            "repaid": np.where(merit + random.normal(size=n) > 0, "yes", "no"),
        }
    )


def fit(loans, features=None, **options):
    model = SeldonianClassifier(demographic_parity(0.2), pos_label="yes", **options)
    return model.fit(loans[FEATURES] if features is None else features, loans["repaid"], loans["sex"])


@pytest.fixture(scope="module")
def model(loans):
    return fit(loans)


@pytest.fixture(autouse=True)
def folder(loans, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans.to_csv("loans.csv", index=False)
    loans.head(200).to_csv("new.csv", index=False)
    model.save("model")


@pytest.fixture
def command(capsys, servers):
    def command(*arguments, status=0):
        found, output = main(arguments), "".join(capsys.readouterr())
        assert found == status, output
        return output

    return command


def cells(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def certificate(path="audit/certificate.json"):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def whole_table(positive=None, **source):
    options = Options(pos_label=positive)
    return TrainingTables(DataSource(**source), options).whole(options)


def load(path="loans.csv", **settings):
    return whole_table(path=path, **ROLES | settings)


def test_every_format_gives_the_same_dataset(loans):
    loans.to_parquet("loans.parquet")
    loans.to_excel("loans.xlsx", index=False, startrow=2, startcol=1)
    untidy = loans.assign(sex=loans["sex"].mask(loans.index < 9, loans["sex"].str.upper() + " "))
    untidy.to_csv("german.csv", sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n")
    assert {load(path).digest for path in ("loans.parquet", "loans.xlsx", "german.csv")} == {load().digest}
    notes = " ".join(sentences(load("german.csv").notes))
    assert all(
        part in notes for part in ("Windows-1252", "'FEMALE' as 'Female'", "column 1, which has no name")
    )


def test_dropped_rows_and_columns_are_noted(loans):
    loans.assign(sex=loans["sex"].mask(loans.index < 3)).to_csv("loans.csv", index=False)
    with pytest.raises(InputError, match=r"loans\.csv: 'sex' is missing in 3 rows"):
        load()
    dataset = load(drop_missing=True, drop=["Score"], prediction="approved")
    assert len(dataset) == len(loans) - 3
    assert [column.name for column in dataset.features.columns] == FEATURES
    assert sentences(dataset.notes)[0].startswith("Dropped 3 of 1,500 rows")
    assert "'approved', 'score'" in sentences(dataset.notes)[1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["data.label=paid"], "no column 'paid'.*'income', 'branch'"),
        (["data.drop=[nope]"], "no column 'nope'"),
        (["data.label=null"], "set data.label"),
        (["data.sensitive=[]"], "set data.sensitive"),
        (["data.sensitive=Repaid"], "twice"),
        (["data=adult", "data.positive=null"], "data.positive"),
        (["data.drop=[income,branch,city,approved,score]"], "no column is left"),
        (["data.path=absent.csv"], "no such file"),
    ],
)
def test_bad_data_settings_are_named(command, settings, cause):
    assert re.search(cause, command("plan", *DATA, "constraint=demographic_parity", *settings, status=2))


def test_built_in_data_bring_their_own_columns():
    adult = whole_table(name="adult", sensitive=["sex", "race"])
    assert (adult.classes, adult.strata.columns) == (("<=50K", ">50K"), ("sex", "race"))
    synthetic = whole_table(name="synthetic", rows=99)
    assert (len(synthetic), synthetic.classes) == (99, (0, 1))


def test_predict_keeps_the_file_and_adds_the_decisions(command, loans, model):
    new = loans.head(200).iloc[:, ::-1].rename(columns={"income": "INCOME ", "score": "Decision"})
    new.to_csv("new.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    command(*PREDICT)
    scored = cells("scored.csv", sep=";")
    assert scored.pop("decision_2").tolist() == model.predict(loans.head(200)).tolist()
    pd.testing.assert_frame_equal(scored, cells("new.csv", sep=";", encoding="utf-16"))


@pytest.mark.parametrize(("branch", "income", "expected"), [("007", 2000, "yes"), ("?", 4000, "no")])
def test_one_row_is_read_as_in_training(command, model, branch, income, expected):
    rows = pd.DataFrame({"income": income, "branch": [branch, "unseen"], "city": "Leeds"})
    known, unseen = model.predict(rows)
    assert expected == known != unseen
    rows.head(1).to_csv("new.csv", index=False)
    command(*PREDICT)
    assert cells("scored.csv")["decision"].tolist() == [expected]


def test_predict_asks_about_a_doubtful_number(command):
    Path("new.csv").write_text('income,branch,city\n"9,234",A12,Leeds\n')
    assert "data.decimal" in command(*PREDICT, status=2)
    for mark, expected in (("point", "yes"), ("comma", "no")):
        command(*PREDICT, f"data.decimal={mark}")
        assert cells("scored.csv").iloc[0].tolist() == ["9,234", "A12", "Leeds", expected]


def test_predict_says_what_the_model_has_not_seen(command):
    Path("new.csv").write_text("income,branch,city\n300000,Z9,\n")
    output = command(*PREDICT)
    assert "'income' is about 300000" in output
    assert "'branch' in 1 row ('Z9')" in output
    assert "'city' has no values" in output


@pytest.mark.parametrize(
    "options", [{"use_sensitive": True}, {"estimator": DecisionTreeClassifier(max_depth=4)}]
)
def test_predict_agrees_with_the_library(command, loans, options):
    fit(loans, **options).save("model")
    command(*PREDICT)
    assert cells("scored.csv")["decision"].tolist() == load_model("model").predict(loans.head(200)).tolist()


def test_a_pipeline_gets_its_integer_categories_as_integers(command, loans):
    coded = loans.assign(branch=pd.Categorical(pd.factorize(loans["branch"])[0]))
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["branch"]))
    model = fit(coded, estimator=make_pipeline(encoder, LogisticRegression()))
    model.save("model")
    coded.to_csv("new.csv", index=False)
    command(*PREDICT)
    assert cells("scored.csv")["decision"].tolist() == model.predict(coded).tolist()


def test_predict_scores_in_batches_and_keeps_twin_columns(command, loans, model, monkeypatch):
    monkeypatch.setattr("fair_seldonian.models.model._BATCH_CELLS", 1000)
    names = [*FEATURES, "income"]
    loans[names].to_csv("new.csv", index=False, header=False)
    assert "header seems to be missing" in command(*PREDICT, status=2)
    command(*PREDICT, f"data.columns=[{','.join(names)}]")
    assert Path("scored.csv").read_text(encoding="utf-8").startswith("income,branch,city,income,decision")
    assert cells("scored.csv")["decision"].tolist() == model.predict(loans).tolist()


def test_predict_keeps_a_sheets_number_formats(command):
    book = openpyxl.Workbook()
    for row in (["Applicants"], ["zip", *FEATURES], [501, 2000, "007", "Leeds"]):
        book.active.append(row)
    book.active["A3"].number_format = "00000"
    book.save("new.csv")
    command(*PREDICT)
    assert cells("scored.csv").iloc[0].tolist() == ["00501", "2000", "007", "Leeds", "yes"]


def test_a_model_that_reads_the_group_needs_it(command, loans):
    fit(loans, use_sensitive=True).save("model")
    loans.assign(sex="").to_csv("new.csv", index=False)
    assert "'sex' is missing in 1,500 rows" in command(*PREDICT, status=2)


def test_a_model_fitted_on_an_array_reads_numbered_columns(command, loans):
    model = fit(loans, loans[["income"]].to_numpy())
    model.save("model")
    loans.rename(columns={"income": "x0"}).to_csv("new.csv", index=False)
    command(*PREDICT)
    assert cells("scored.csv")["decision"].tolist() == model.predict(loans[["income"]].to_numpy()).tolist()


def test_predict_writes_workbooks_and_parquet(command, loans, model):
    new = loans.head(20).assign(remark="=1+1", day=pd.Timestamp("2024-01-31"))
    new.to_parquet("new.parquet")
    expected = new.assign(decision=model.predict(new))
    for out in ("scored.xlsx", "scored.parquet", "scored.csv"):
        command("predict", "model=model", "data.path=new.parquet", f"out={out}")
    pd.testing.assert_frame_equal(pd.read_parquet("scored.parquet"), expected, check_dtype=False)
    pd.testing.assert_frame_equal(pd.read_excel("scored.xlsx"), expected, check_dtype=False)
    assert openpyxl.load_workbook("scored.xlsx").active["H2"].data_type == "s"
    assert set(cells("scored.csv")["remark"]) == {"'=1+1"}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("out=./new.csv", "is the input file"),
        ("out=model/model.json", "model's folder"),
        ("out=model", "is a folder"),
        ("out=scored.json", "must be a file that ends in"),
        ("model=null", "Set model="),
        ("model=.", "not a saved model"),
        ("threshold=0.7", "certified decision"),
        ("data.path=null", "needs 2 more columns: 'branch', 'city'"),
    ],
)
def test_predict_refuses_and_writes_nothing(command, setting, cause):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    assert cause in command(*PREDICT, setting, status=2)
    assert files() == before


def test_audit_certifies_as_the_library_does(command, loans):
    command(*AUDIT, "data.prediction=approved")
    expected = audit(
        loans["repaid"],
        loans["approved"],
        sensitive_features=loans["sex"],
        constraints=demographic_parity(),
        pos_label="yes",
    )
    assert certificate()["passed"] is True
    assert certificate()["actual_bound"] == expected.actual_bound
    assert "Female" in Path("audit/report.html").read_text(encoding="utf-8")


def test_audit_of_a_biased_score_exits_3_and_counts_attempts(command, loans):
    women = loans[loans["sex"] == "Female"]
    output = command(*AUDIT, "data.prediction=score", "threshold=5", status=3)
    assert f"({(women['score'] >= 5).sum()} of {len(women)})" in output
    assert (certificate()["passed"], certificate()["attempts"]) == (False, 1)
    command(*AUDIT, "data.prediction=score", "threshold=6", status=3)
    assert certificate()["attempts"] == 2


def test_audit_with_false_as_the_positive_label(command, loans):
    flags = loans.assign(repaid=loans["repaid"] == "yes", approved=loans["income"] > 5000)
    flags.to_csv("loans.csv", index=False)
    women = flags[flags["sex"] == "Female"]
    output = command(*AUDIT, "data.prediction=approved", "data.positive=false")
    assert f"({(~women['approved']).sum()} of {len(women)})" in output


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ([], "set data.prediction"),
        (["data.prediction=score"], " threshold="),
        (["data.prediction=repaid"], "also the label"),
        (["data.prediction=approved", "algorithm=unconstrained"], "no safety test"),
        (["data.prediction=approved", "model=model"], "Run predict first"),
    ],
)
def test_audit_refuses(command, settings, cause):
    assert cause in command(*AUDIT, *settings, status=2)
    assert not Path("audit").exists()


def test_verify_accepts_true_certificates_and_catches_an_edit(command):
    assert "describes the model" in command("verify", "certificate=model/certificate.json", "model=model")
    command(*AUDIT, "data.prediction=score", "threshold=5", status=3)
    assert "NOT certified" in command("verify", "certificate=audit/certificate.json")
    Path("edited.json").write_text(json.dumps(certificate() | {"passed": True}))
    assert "passed is stated as True" in command("verify", "certificate=edited.json", status=2)


def test_verify_catches_another_model(command, loans):
    shutil.copy("model/certificate.json", "first.json")
    fit(loans, random_state=1).save("model")
    assert "not the certificate of the model" in command(
        "verify", "certificate=first.json", "model=model", status=2
    )


@pytest.mark.parametrize(("name", "cause"), [("absent.json", "cannot be read"), ("loans.csv", "not JSON")])
def test_verify_refuses_other_files(command, name, cause):
    assert cause in command("verify", f"certificate={name}", status=2)


def test_plan_from_shares_or_a_pilot(command):
    def rows(*settings):
        output = command("plan", "constraint=demographic_parity", *settings)
        return int(output.split("About ")[1].split()[0].replace(",", ""))

    assert rows("plan.shares={Female:0.05,Male:0.95}") > 2 * rows("plan.shares={Female:0.5,Male:0.5}")
    assert rows(*DATA, "constraint.epsilon=0.05") > 2 * rows(*DATA, "constraint.epsilon=0.2")
    assert "not both" in command("plan", *DATA, "plan.shares={a:0.5,b:0.5}", status=2)
    banded = ("plan.shares={a:1,b:1}", "constraint=demographic_parity", "data.bands={age:[40]}")
    assert "To plan under bands, give a pilot" in command("plan", *banded, status=2)
    assert "go with plan.shares" in command("plan", *DATA, "plan.base_rate=0.2", status=2)


def test_plan_sweeps(command):
    shares = ("plan.shares={Female:0.3,Male:0.7}", "constraint=demographic_parity")
    swept = command("plan", "-m", *shares, "constraint.epsilon=0.05,0.1", "algorithm=base,tight")
    alone = command("plan", *shares, "constraint.epsilon=0.1").split("About ")[1].split()[0]
    assert ["tight,", "epsilon=0.1", alone] in [line.split() for line in swept.splitlines()]
    assert "base, epsilon=0.05" in swept
    assert (
        command("plan", "-m", *DATA, "constraint=demographic_parity", "delta=0.05,0.1").count("Pilot:") == 1
    )
    assert "In the job for unconstrained" in command(
        "plan", "-m", *shares, "algorithm=tight,unconstrained", status=2
    )


def test_these_commands_load_neither_prefect_nor_mlflow():
    commands = [
        PREDICT,
        ["verify", "model=model"],
        ["plan", *DATA, "constraint=demographic_parity"],
    ]
    script = (
        "import sys; from fair_seldonian.flows.cli import main\n"
        f"print([main(each) for each in {commands}], {{'prefect', 'mlflow'}} & set(sys.modules))"
    )
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert finished.stdout.splitlines()[-1] == "[0, 0, 0] set()"
