import importlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fair_seldonian import InputError, SeldonianClassifier, demographic_parity, load_model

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
    assert logged.data.metrics["accuracy"] == written["accuracy"]["model"]
    assert f"/runs/{logged.info.run_id}/artifacts/report.html" in finished.out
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

    (copy / "._stages.py").write_bytes(b"\x00\x05\x16\x07\xff")  # as macOS leaves on some disks
    run("train", *LOANS)
    assert "From the cache: split-data, select-candidate, safety-test" in train_with_the_copy()
    with (copy / "stages.py").open("a") as source:
        source.write("EDITED = True\n")
    assert "From the cache" not in train_with_the_copy()


def test_a_saved_models_classes_are_sorted_whichever_is_positive(run, loans):
    run("train", *LOANS, "data.positive=<=50K", "out=run1")
    model = load_model("run1/model")
    assert (list(model.classes_), model.pos_label) == (["<=50K", ">50K"], "<=50K")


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
    from mlflow.pyfunc.scoring_server import invocations

    run("train", *LOANS, *arguments, "out=run1")
    expected = load_model("run1/model").predict(loans)
    (logged,) = tracked("run1")
    shutil.rmtree("run1")

    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)
    model = mlflow.pyfunc.load_model(f"runs:/{logged.info.run_id}/model")
    assert list(model.predict(loans[loans.columns[::-1]])) == list(expected)
    assert (expected == loans["repaid"]).mean() > 0.7

    rows, expected = loans[:50].assign(other=True), expected[:50]
    columns = rows.astype(object).where(rows.notna(), None).to_dict("list")
    forms = [
        columns,
        {name: column.to_numpy() for name, column in rows.items()},
        rows.to_dict("records"),
        rows.rename(columns=str.upper).astype({"JOB": "category", "INCOME": "Float64"}),
        *[rows[["income", "job"]].to_numpy()] * ("use_sensitive=true" not in arguments),
    ]
    for form in forms:
        assert list(model.predict(form)) == list(expected)
    assert list(model.predict(rows.iloc[1].to_dict())) == [expected[1]]
    assert len(model.predict({"income": [40, 60], "job": ["nurse"] * 2, "sex": ["Male"] * 2})) == 2

    records = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    split = {"columns": list(columns), "data": [list(each.values()) for each in records]}
    payloads = [{"inputs": columns}, {"inputs": records}, {"instances": records}]
    for payload in [*payloads, {"dataframe_records": records}, {"dataframe_split": split}]:
        answer = invocations(
            json.dumps(payload), "application/json", model, model.metadata.get_input_schema()
        )
        assert json.loads(answer.response)["predictions"] == list(expected)

    assert model.metadata.signature.outputs.numpy_types()[0].kind == "U"
    assert (
        model.metadata.metadata["columns"]
        == ["income", "job", "sex"][: 2 + ("use_sensitive=true" in arguments)]
    )
    tags = tracked.client.get_logged_model(model.model_id).tags
    assert (tags["certificate.passed"], tags["certificate.delta"]) == ("true", "0.05")


OWN_ESTIMATOR = """
from lightgbm import LGBMClassifier
from shipped_helper import TREES

class Small(LGBMClassifier):
    def fit(self, X, y, sample_weight=None):
        self.set_params(n_estimators=TREES, verbose=-1, n_jobs=1)
        return super().fit(X, y, sample_weight=sample_weight)
"""
# As on a machine that has the requirements and not our distribution.
ELSEWHERE = """
import importlib.metadata, json, sys
import mlflow, pandas
found = importlib.metadata.distributions
importlib.metadata.distributions = lambda **query: [] if "fair" in query.get("name", "") else found(**query)
model = mlflow.pyfunc.load_model(sys.argv[1])
decisions = model.predict(pandas.read_csv("export (1).csv")).tolist()
print(json.dumps([decisions, sys.modules["fair_seldonian"].__file__]))
"""


def test_the_mlflow_model_brings_our_code_and_the_users(run, start, tracked, ui, loans):
    import mlflow

    Path("mine/estimator").mkdir(parents=True)
    Path("mine/estimator/small.yaml").write_text("_target_: shipped_trees.Small")
    Path("mine/shipped_trees.py").write_text(OWN_ESTIMATOR)
    Path("mine/shipped_helper.py").write_text("TREES = 20")
    for name in ("uv.lock", "pyproject.toml"):
        Path(name).write_text("# fair-seldonian-pipeline")
    run("train", "--config-dir=mine", *LOANS, "estimator=small", "out=run1")
    shutil.rmtree("mine")
    (logged,) = tracked("run1")
    folder = ui.home / "artifacts" / "models" / logged.outputs.model_outputs[0].model_id / "artifacts"
    elsewhere = start("-B", "-c", ELSEWHERE, folder, name="python")

    requirements = (folder / "requirements.txt").read_text()
    assert "lightgbm==" in requirements and "seldonian" not in requirements and "shipped" not in requirements
    assert {each.suffix for each in (folder / "artifacts" / "library").rglob("*.*")} == {".py"}
    assert not (folder / "uv.lock").exists() and not list(folder.glob("*example*"))
    path = list(sys.path)
    model = mlflow.pyfunc.load_model(str(folder))
    assert "shipped_trees.Small" in model.model_config["trusted"] and sys.path == path
    with pytest.raises(InputError, match="shipped_trees"):
        mlflow.pyfunc.load_model(str(folder), model_config={"trusted": []})

    assert elsewhere.finish() == 0, elsewhere.output
    decisions, library = json.loads(elsewhere.output.splitlines()[-1])
    assert decisions == list(model.predict(loans)) and Path(library).is_relative_to(folder)


def test_no_solution_removes_the_older_model_and_nothing_else(run, tracked, loans):
    run("train", *LOANS, "out=run1")
    Path("run1/notes.txt").write_text("mine")
    run("train", *LOANS, "delta=2", "out=run1", status=2)
    assert load_model("run1/model").certificate_.passed

    run("train", *LOANS, "constraint.epsilon=0.0001", "out=run1", status=3)
    assert not certificate("run1")["passed"]
    assert not Path("run1/model").exists()
    assert Path("run1/notes.txt").read_text() == "mine"
    metrics = tracked("run1")[-1].data.metrics
    assert metrics["nsf_rate"] == 1 and "accuracy" not in metrics


def test_a_failed_run_leaves_the_older_model_and_says_so(run, tracked, loans):
    run("train", *LOANS, "out=run1")
    # These two parameters are valid alone, and the pair is refused only by fit.
    clash = ("estimator=forest", "estimator.bootstrap=false", "estimator.oob_score=true")
    finished = run("train", *LOANS, *clash, "out=run1", status=2)

    assert "bootstrap" in finished.err and "Traceback" not in finished.err
    assert "still holds the earlier run's results" in finished.err
    assert load_model("run1/model").certificate_.passed
    assert tracked("run1")[-1].info.status == "FAILED"


def test_every_certificate_of_a_sweep_counts_all_its_attempts(run, tracked, loans):
    finished = run("train", *LOANS, "-m", "constraint.epsilon=0.0001,0.2,0.3", "out=sweep")

    folders = sorted(Path("sweep").glob("[0-9]*"))
    assert [certificate(folder)["passed"] for folder in folders] == [False, True, True]
    assert [certificate(folder)["attempts"] for folder in folders] == [3, 3, 3]
    assert "no solution found" in finished.out
    assert len({logged.data.tags["sweep"] for logged in tracked("sweep")}) == 1

    summary = pd.read_csv("sweep/summary.csv")
    assert summary[["constraint.epsilon", "verdict", "folder"]].to_numpy().tolist() == [
        [0.0001, "no solution found", folders[0].name],
        [0.2, "certified", folders[1].name],
        [0.3, "certified", folders[2].name],
    ]
    accuracies = [np.nan, *(certificate(folder)["accuracy"]["model"] for folder in folders[1:])]
    assert list(summary["accuracy"]) == pytest.approx(accuracies, nan_ok=True)
    assert len({logged.data.tags["mlflow.runColor"] for logged in tracked("sweep")}) == 3
    (own,) = tracked("sweep", comparisons=True)
    assert all(words in own.data.tags["mlflow.note.content"] for words in ("2 of 3 certified", "weakens"))
    assert [each.path for each in tracked.client.list_artifacts(own.info.run_id)] == ["summary.csv"]

    run("train", *LOANS, "seed=1", "out=sweep")
    assert certificate("sweep")["attempts"] == 4
    assert not any(path.exists() for path in (*folders, Path("sweep/summary.csv")))


@pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
def test_a_sweep_from_python_keeps_the_users_table_and_logs_to_their_experiment(run, ui, loans, monkeypatch):
    from mlflow import MlflowClient

    from fair_seldonian.flows import run_train

    client = MlflowClient(ui.store)
    client.delete_experiment(client.create_experiment("loans"))
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "loans")
    Path("sweep").mkdir()
    Path("sweep/summary.csv").write_text("mine")
    sweep = [*LOANS, f"home={ui.home}", "delta=0.05,0.1"]
    with pytest.raises(InputError, match=r"summary\.csv was not written by"):
        run_train([*sweep, "out=sweep"], multirun=True)
    assert [(each.name, each.read_text()) for each in Path("sweep").iterdir()] == [("summary.csv", "mine")]

    summary = run_train([*sweep, "out=another"], multirun=True).summary
    assert list(summary)[:5] == ["algorithm", "solution_found", "predicted_bound", "actual_bound", "folder"]
    assert list(summary["delta"]) == [0.05, 0.1] and (summary["accuracy"] > 0.7).all()
    experiment = [client.get_experiment_by_name("loans-2").experiment_id]
    assert [each.info.status for each in client.search_runs(experiment)] == ["FINISHED"] * 3
    assert len(client.search_logged_models(experiment)) == 2


def test_the_published_defaults_run(run, tracked):
    run("train", "experiment=qsa", "out=run1")
    params = tracked("run1")[0].data.params
    assert (params["algorithm"], params["inequality"], params["candidate_ratio"]) == (
        "base",
        "hoeffding",
        "0.4",
    )
