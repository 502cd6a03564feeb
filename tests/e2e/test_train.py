import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fair_seldonian import SeldonianClassifier, demographic_parity, load_model

LOANS = (
    "data.path=export (1).csv",
    "data.label=repaid",
    "data.positive=>50K",
    "data.sensitive=sex",
    "constraint=demographic_parity",
    "constraint.epsilon=0.2",
)
STAGES = ("split-data", "select-candidate", "safety-test")


@pytest.fixture
def loans(tmp_path, request):
    """A table with text and gaps. Each test has rows of its own, so none finds another's cache."""
    random, rows = np.random.default_rng(list(request.node.name.encode())), 3000
    frame = pd.DataFrame(
        {
            "income": random.normal(50, 10, rows).round(2),
            "job": random.choice(["clerk", "nurse", "driver"], rows),
            "sex": random.choice(["Female", "Male"], rows),
        }
    )
    merit = frame["income"] + 5 * (frame["job"] == "nurse") + random.normal(0, 5, rows)
    frame["repaid"] = np.where(merit > 52, ">50K", "<=50K")
    frame.loc[::17, "income"] = np.nan
    frame.loc[::23, "job"] = None
    frame.to_csv(tmp_path / "export (1).csv", index=False)
    return pd.read_csv(tmp_path / "export (1).csv")


def certificate(folder):
    return json.loads((Path(folder) / "certificate.json").read_text())


def test_adult_is_certified_written_and_tracked(run, tracked):
    finished = run("train", "out=run1")

    written = certificate("run1")
    assert written["passed"] and written["actual_bound"] <= 0
    assert "Female" in finished.out and "run1/model" in finished.out
    assert all(line.startswith("tight: ") for line in finished.err.splitlines())
    (logged,) = tracked("run1")
    assert (logged.info.status, logged.info.run_name) == (
        "FINISHED",
        "train tight | demographic parity 0.05 | adult",
    )
    assert logged.data.metrics["actual_bound"] == pytest.approx(written["actual_bound"])
    assert logged.data.metrics["predicted_bound"] == pytest.approx(written["predicted_bound"])
    assert logged.data.metrics["nsf_rate"] == 0
    assert logged.data.params["delta"] == "0.05"
    assert logged.data.params["data_digest"].startswith(logged.inputs.dataset_inputs[0].dataset.digest)
    files = {file.path for file in tracked.client.list_artifacts(logged.info.run_id)}
    assert files >= {"certificate.json", "report.html"}


def test_each_stage_is_cached_on_what_it_reads(run, tracked, ui, loans):
    def states(*arguments):
        run("train", *LOANS, "out=run1", *arguments)
        counts = ui.task_states(tracked("run1")[-1], expected=3)
        return [state for stage in STAGES for name, state in counts if name == stage]

    assert states() == ["Completed"] * 3
    assert states() == ["Cached"] * 3
    first, repeat = tracked("run1")
    assert repeat.data.metrics == first.data.metrics and repeat.data.params == first.data.params
    assert states("delta=0.1") == ["Cached", "Completed", "Completed"]
    assert states("seed=1") == ["Completed"] * 3

    loans.loc[len(loans) - 1, "income"] = 51.5
    loans.to_csv("export (1).csv", index=False)
    assert states() == ["Completed"] * 3


def test_edited_library_source_misses_the_cache(run, start, ui, loans, tmp_path):
    copy = tmp_path / "copy" / "fair_seldonian"
    for package, place in (("", copy), (".flows", copy / "flows"), (".conf", copy / "conf")):
        source = importlib.import_module(f"fair_seldonian{package}").__path__[0]
        shutil.copytree(source, place, dirs_exist_ok=True)

    def train_with_the_copy():
        command = start("train", *LOANS, f"home={ui.home}", PYTHONPATH=str(copy.parent))
        assert command.finish() == 0, command.output
        return command.output

    run("train", *LOANS)
    assert "From the cache: split-data, select-candidate, safety-test" in train_with_the_copy()
    with (copy / "stages.py").open("a") as source:
        source.write("EDITED = True\n")
    assert "From the cache" not in train_with_the_copy()


def test_the_flow_gives_the_estimators_model(run, loans):
    run("train", *LOANS, "seed=3", "out=run1")

    features = loans[["income", "job"]]
    direct = SeldonianClassifier(constraints=demographic_parity(0.2), pos_label=">50K", random_state=3)
    direct.fit(features, loans["repaid"], sensitive_features=loans["sex"])
    assert certificate("run1")["actual_bound"] == pytest.approx(direct.certificate_.actual_bound)
    assert (load_model("run1/model").predict(features) == direct.predict(features)).all()


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("estimator=boosting", "estimator.max_iter=15", "use_sensitive=true"),
        ("estimator=forest", "estimator.n_estimators=10"),
    ],
    ids=["logistic", "boosting", "forest"],
)
def test_the_mlflow_model_decides_alike_on_raw_rows(run, tracked, ui, loans, monkeypatch, arguments):
    import mlflow

    run("train", *LOANS, *arguments, "out=run1")
    expected = load_model("run1/model").predict(loans)
    (logged,) = tracked("run1")
    shutil.rmtree("run1")

    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)
    model = mlflow.pyfunc.load_model(f"runs:/{logged.info.run_id}/model")
    assert list(model.predict(loans[loans.columns[::-1]])) == list(expected)
    assert (expected == loans["repaid"]).mean() > 0.7


def test_no_solution_removes_the_older_model_and_nothing_else(run, tracked, loans):
    run("train", *LOANS, "out=run1")
    Path("run1/notes.txt").write_text("mine")
    run("train", *LOANS, "delta=2", "out=run1", status=2)
    assert load_model("run1/model").certificate_.passed

    run("train", *LOANS, "constraint.epsilon=0.0001", "out=run1", status=3)
    assert not certificate("run1")["passed"]
    assert not Path("run1/model").exists()
    assert Path("run1/notes.txt").read_text() == "mine"
    assert tracked("run1")[-1].data.metrics["nsf_rate"] == 1


def test_a_failed_run_leaves_no_older_model(run, tracked, loans):
    run("train", *LOANS, "out=run1")
    # These two parameters are valid alone, and the pair is refused only by fit.
    clash = ("estimator=forest", "estimator.bootstrap=false", "estimator.oob_score=true")
    finished = run("train", *LOANS, *clash, "out=run1", status=2)

    assert "bootstrap" in finished.err and "Traceback" not in finished.err
    assert list(Path("run1").iterdir()) == []
    assert tracked("run1")[-1].info.status == "FAILED"


def test_every_certificate_of_a_sweep_counts_all_its_attempts(run, tracked, loans):
    finished = run("train", *LOANS, "-m", "constraint.epsilon=0.0001,0.2,0.3", "out=sweep")

    folders = sorted(Path("sweep").glob("[0-9]*"))
    assert [certificate(folder)["passed"] for folder in folders] == [False, True, True]
    assert [certificate(folder)["attempts"] for folder in folders] == [3, 3, 3]
    assert "no solution found" in finished.out
    assert len({logged.data.tags["sweep"] for logged in tracked("sweep")}) == 1

    run("train", *LOANS, "seed=1", "out=sweep")
    assert certificate("sweep")["attempts"] == 4
    assert not any(folder.exists() for folder in folders)


def test_the_published_defaults_run(run, tracked):
    run("train", "experiment=qsa", "out=run1")
    params = tracked("run1")[0].data.params
    assert (params["algorithm"], params["inequality"], params["candidate_ratio"]) == (
        "base",
        "hoeffding",
        "0.4",
    )
