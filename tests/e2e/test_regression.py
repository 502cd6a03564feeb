"""`task=regression` through every command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fair_seldonian import load_model, make_synthetic

ROLES = ("task=regression", "data.label=grade", "data.range=[0,4]", "data.sensitive=group")
PARITY = ("constraint=mean_error_parity", "constraint.epsilon=0.25")


@pytest.fixture
def grades(tmp_path, request):
    table = make_synthetic(task="regression", rows=5000, seed=len(request.node.name)).rename(
        columns={"label": "grade"}
    )
    table.to_csv(tmp_path / "grades.csv", index=False, sep=";", decimal=",", float_format="%.4f")
    return pd.read_csv(tmp_path / "grades.csv", sep=";", decimal=",")


def test_train_track_verify_predict_audit_plan_and_replay(run, tracked, ui, grades, monkeypatch):
    import mlflow

    run("train", "data.path=grades.csv", *ROLES, *PARITY, "out=run1")
    record, (logged,) = json.loads(Path("run1/certificate.json").read_text()), tracked("run1")
    assert logged.data.metrics["mse"] == record["mse"]["model"] < record["mse"]["constant"]
    assert (logged.data.params["task"], logged.data.params["inequality"]) == ("regression", "hedged")
    assert {"certified", "shift", "mse"} < set(pd.read_csv("run1/alternatives.csv"))
    run("verify", "model=run1/model")

    run("predict", "model=run1/model", "data.path=grades.csv", "out=scored.parquet")
    expected = load_model("run1/model").predict(grades)
    assert np.array_equal(pd.read_parquet("scored.parquet").prediction, expected)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)
    assert np.array_equal(
        mlflow.pyfunc.load_model(f"runs:/{logged.info.run_id}/model").predict(grades), expected
    )

    run("predict", "model=run1/model", "data.path=grades.csv", "out=scored.csv")
    audit = ("audit", "data.path=scored.csv", *ROLES, "data.prediction=prediction", "constraint=bounded_mse")
    assert "The predictions passed" in run(*audit, "constraint.epsilon=0.4", "out=a1").out
    run(*audit, "constraint.epsilon=0.1", "out=a2", status=3)
    run("verify", "certificate=a1/certificate.json")
    assert "rows give an 80% chance" in run("plan", "data.path=grades.csv", *ROLES, *PARITY).out
    assert "0.7 in root mean" in run("plan", *ROLES, *PARITY, "plan.shares={F:1,M:1}", "plan.rmse=0.7").out
    run("replay", f"run={logged.info.run_id}", "out=again")


def test_a_built_in_estimator_becomes_a_regressor(run):
    run(
        "train",
        "task=regression",
        "data=synthetic",
        "data.rows=4000",
        "estimator=boosting",
        "estimator.max_iter=10",
        "out=run1",
    )
    assert type(load_model("run1/model").estimator).__name__ == "HistGradientBoostingRegressor"


def test_a_sweep_reports_squared_errors_and_skips_what_cannot_run(run, tracked):
    constraint = "constraint.expression=abs(ME(0)-ME)<=0.1"
    small = ("data.rows=8000", "study.sizes=[3000]", "study.trials=10", "executor.workers=1")
    algorithms = "algorithm=tight,affine,unconstrained,fairlearn"
    printed = run(
        "study", "-m", "task=regression", "data=synthetic", constraint, *small, algorithms, "out=s1"
    ).out
    assert "Skipped affine" in printed and "Skipped fairlearn" in printed
    summary, pairs = pd.read_csv("s1/summary.csv", index_col="algorithm"), pd.read_csv("s1/pairs.csv")
    assert summary.violation_rate["unconstrained"] == 1 and summary.useful_rate["tight"] >= 0.8
    assert summary.mse["unconstrained"] < summary.mse["tight"] and pairs.mse_difference_low[0] > 0
    assert tracked("s1")[0].data.metrics["mean_mse"] == pytest.approx(summary.mse["tight"])
    assert (
        "Mean squared error" in Path("s1/report.html").read_text()
        and "MSE" in Path("s1/summary.tex").read_text()
    )
    run("compare", "runs=[s1]", "out=c")
    assert pd.read_csv("c/summary.csv").mse.tolist() == summary.mse.tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (("data.range=null",), "needs the range"),
        (("data.range=[0,3]",), "'grade' is not within data.range, 0 to 3, in"),
        (("task=classification",), "Add task=regression"),
        (
            ("task=classification", "data.range=null", "constraint.name=demographic_parity"),
            "set task=regression",
        ),
        (("data.positive=1",), "names a class"),
        (("constraint.epsilon=null",), "has no default"),
        (("threshold=2",), "a regressor has none"),
    ],
)
def test_bad_input_exits_2(run, grades, changes, message):
    assert message in run("train", "data.path=grades.csv", *ROLES, *PARITY, *changes, status=2).err
