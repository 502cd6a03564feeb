"""A trained model, a column of scores, unlabelled rows and people, from the command line."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fair_seldonian import load_model

PARITY = ("data.sensitive=sex", "constraint=demographic_parity", "constraint.epsilon=0.1")
LOANS = ("data.path=loans.csv", "data.label=repaid", *PARITY)
SCORES = ("data.score=score", "threshold=600")
BANK = ("prefit=true", "estimator._target_=joblib.load", "estimator.filename=bank.joblib", "data.drop=score")


def train_bank(X, y):
    columns = make_column_transformer((StandardScaler(), ["income"]), (OneHotEncoder(), ["job"]))
    return make_pipeline(columns, LogisticRegression()).fit(X, y)


@pytest.fixture
def loans(make_loans, tmp_path, request):
    """Writes the bank's model, its labelled rows and its log. Each test has rows of its own."""
    X, y, sex = make_loans(16_000, list(request.node.name.encode()))
    bank = train_bank(X[:2000], y[:2000])
    joblib.dump(bank, tmp_path / "bank.joblib")
    table = X.assign(score=np.round(600 + 30 * bank.decision_function(X)), sex=sex, repaid=y)
    table[2000:8000].to_csv(tmp_path / "loans.csv", index=False)
    table[8000:].drop(columns="repaid").to_csv(tmp_path / "log.csv", index=False)
    return pd.read_csv(tmp_path / "loans.csv")


def certificate(folder):
    return json.loads(Path(folder, "certificate.json").read_text())


def test_the_sql_decides_the_file_as_it_is_written(run, loans):
    is_trade = loans.job == "Trade"
    loans.assign(
        job=(" " + loans.job).where(loans.index % 7 > 0, "N/A"),
        union=np.where(is_trade ^ (loans.index % 5 == 0), "true", "false"),
    ).to_csv("loans.csv", index=False)
    assert "run1/model.sql" in run("train", *LOANS, *SCORES, "max_shift=4", "out=run1").out
    run("predict", "model=run1/model", "data.path=loans.csv", "cut_offs=true", "out=scored.csv")
    scored, sql = pd.read_csv("scored.csv"), Path("run1/model.sql").read_text()
    assert sql.strip() == load_model("run1/model").to_sql() and "union" in sql and "' Trade'" in sql
    assert ((scored.score >= scored.cut_off) == scored.decision).all() and scored.cut_off.nunique() > 100
    with closing(sqlite3.connect(":memory:")) as database, duckdb.connect() as other:
        pd.read_csv("loans.csv", converters={"job": str, "union": str}).to_sql("t", database)
        for found in (
            database.execute(f"SELECT {sql} FROM t"),
            other.execute(f"SELECT {sql} FROM 'loans.csv'"),
        ):
            assert [str(each) for (each,) in found.fetchall()] == list(map(str, scored.decision))
    # The same folder must not keep the SQL of an earlier model.
    assert "This model is neither" in " ".join(
        run("train", *LOANS, "estimator=boosting", "out=run1").out.split()
    )
    assert not Path("run1/model.sql").exists()


def test_scores_are_certified_tracked_chosen_from_and_explained(run, tracked, ui, loans, monkeypatch):
    import mlflow

    assert "through proxies" in " ".join(run("train", *LOANS, *SCORES, "out=run1").out.split())
    table = pd.read_csv("run1/alternatives.csv", index_col="row")
    (logged,) = tracked("run1")
    returned = table[table.returned].iloc[0]
    for name in ("accuracy", "cost", "selection_rate", "changed"):
        assert logged.data.metrics[name] == pytest.approx(returned[name], abs=1e-4)
    assert "alternatives.csv" in {each.path for each in tracked.client.list_artifacts(logged.info.run_id)}

    fairest = table[table.certified].g.idxmin()
    assert run("train", *LOANS, *SCORES, "choose=0", "out=run1", status=2).err.startswith("Error: Row 0 ")
    assert load_model("run1/model").certificate_.passed
    run("train", *LOANS, *SCORES, f"choose={fairest}", "out=run2")
    assert certificate("run2")["attempts"] == 1
    assert tracked("run2")[0].data.metrics["changed"] == pytest.approx(table.changed[fairest], abs=1e-4)
    run("verify", "certificate=run2/certificate.json", "model=run2/model")
    run("verify", "certificate=run1/certificate.json", "model=run2/model", status=2)

    run("predict", "model=run2/model", "data.path=log.csv", "reasons=2", "out=scored.csv")
    log, scored, model = pd.read_csv("log.csv"), pd.read_csv("scored.csv"), load_model("run2/model")
    assert list(scored.decision) == list(model.predict(log))
    assert scored[["reason_1", "reason_2"]].fillna("").equals(model.reasons(log, top=2).fillna(""))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)
    served = mlflow.pyfunc.load_model(f"runs:/{tracked('run2')[0].info.run_id}/model")
    assert list(served.predict(log.drop(columns="sex"))) == list(scored.decision)


def test_a_trained_model_is_read_from_its_file_each_time(run, loans):
    loose = (*LOANS, *BANK, "constraint.epsilon=0.9", "out=run1")
    for bank in (joblib.load("bank.joblib"), train_bank(loans, loans.income > 60_000)):
        joblib.dump(bank, "bank.joblib")
        run("train", *loose)
        assert list(load_model("run1/model").predict(loans)) == list(bank.predict(loans))
    assert certificate("run1")["attempts"] == 2


def test_unlabelled_rows_are_tested_and_replayed_from_where_they_moved(run, tracked, loans):
    loans[:200].to_csv("loans.csv", index=False)
    typed = (*LOANS, "data.drop=score", "data.unlabeled=log.csv", "out=run1")
    run("train", *typed)
    assert (certificate("run1")["tested_on"], certificate("run1")["rows"]["safety"]) == (["unlabelled"], 4800)
    replay = (f"run={tracked('run1')[0].info.run_id}", "out=again")
    Path("log.csv").rename("moved.csv")
    assert "give data.unlabeled=" in run("replay", *replay, status=2).err
    assert "Reproduced" in run("replay", *replay, "data.unlabeled=moved.csv").out

    pd.read_csv("moved.csv")[1:].to_csv("log.csv", index=False)
    assert "From the cache" not in run("train", *typed).out


def test_a_log_with_no_labels_is_planned_and_certified(run, loans):
    typed = ("data.path=log.csv", *PARITY, *SCORES, "data.positive=approve")
    assert "rows give an 80% chance" in run("plan", *typed).out
    assert "Accuracy" not in run("train", *typed, "out=run1").out
    assert set(load_model("run1/model").predict(loans)) == {"approve", "not approve"}


def test_people_are_counted_once(run, loans):
    visits = loans[:2000].reset_index(names="person").sample(frac=4, replace=True, random_state=0)
    visits.to_csv("loans.csv", index=False)
    typed = (*LOANS, *SCORES, "data.cluster=person", "constraint.epsilon=0.5")
    for command in ("audit", "train"):
        run(command, *typed, f"out={command}")
        assert certificate(command)["people"] == visits.person.nunique()
    assert len(load_model("train/model").predict(loans)) == len(loans)


def test_a_study_judges_against_the_users_rule(run, tracked, loans):
    sizes = ("study.sizes=[300]", "study.trials=3", "executor.workers=1", "data.unlabeled_rows=3000")
    run("study", "-m", *LOANS, *SCORES, "algorithm=tight,unconstrained", *sizes, "out=study")
    trials = pd.read_parquet("study/trials.parquet").groupby("algorithm")
    ours, theirs = trials.get_group("tight"), trials.get_group("unconstrained")
    assert (theirs.changed == 0).all() and theirs.violation.all()
    assert theirs.selection_rate.iloc[0] == pytest.approx((loans.score >= 600).mean())
    assert ours.solution_found.all() and ours.changed.between(0.01, 0.3).all()
    assert tracked("study")[0].data.metrics["mean_cost"] == pytest.approx(ours.cost.mean())


@pytest.mark.parametrize(
    ("typed", "spoil", "message"),
    [
        (SCORES, lambda rows: rows.assign(score=rows.score.mask(rows.index == 7)), "'score'.* missing"),
        (SCORES, lambda rows: rows.assign(score=rows.score.mask(rows.index == 7, np.inf)), "infinite"),
        (("data.score=score", "threshold=0.5"), None, "the same decision"),
        (("data.score=scor", "threshold=600"), None, "'score'"),
        ((*SCORES, "selection_rate=0.3"), None, "threshold.*selection_rate"),
        ((*SCORES, "estimator=boosting"), None, "estimator"),
        (("prefit=true",), None, "prefit"),
        ((*BANK, "estimator.filename=absent.joblib"), None, "absent.joblib"),
        (("data.unlabeled=loans.csv",), None, "repeat"),
        (("data.unlabeled=absent.csv",), None, "absent.csv"),
        (("data.unlabeled_rows=100",), None, "stud"),
        (("data.cluster=years",), None, "years"),
    ],
)
def test_bad_input_is_named_and_leaves_no_result(run, loans, typed, spoil, message):
    if spoil:
        spoil(loans).to_csv("loans.csv", index=False)
    assert re.search(message, run("train", *LOANS, *typed, "out=run1", status=2).err, re.S)
    assert not Path("run1/certificate.json").exists()
