import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml

from fair_seldonian import load_model, make_synthetic
from fair_seldonian.flows import run_train

ROLES = ("data.label=label", "data.sensitive=group", "constraint=demographic_parity")
BOUND = """
import numpy as np

class Bound:
    def upper(self, values, delta):
        with open({calls!r}, "a") as calls:
            calls.write(".")
        return values.mean() + np.sqrt(np.log(1 / delta) / ({scale} * len(values)))
"""


def commit(folder):
    author = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "my/replayed.py"], ["commit", "-m", "Work"], ["rev-parse", "HEAD"]):
        done = subprocess.run(["git", *author, *command], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode().strip()


def results(folder):
    return pd.read_parquet(Path(folder, "trials.parquet")).drop(columns="fit_seconds")


def certificate(folder):
    return json.loads(Path(folder, "certificate.json").read_text()) | {"issued": None}  # midnight may pass


def test_a_sweep_is_replayed_from_its_records_alone(run, tracked, tmp_path, monkeypatch, study_files):
    project, calls = tmp_path / "project", tmp_path / "calls"
    (project / "my/algorithm").mkdir(parents=True)
    monkeypatch.chdir(project)
    Path("my/replayed.py").write_text(BOUND.format(calls=str(calls), scale=2))
    Path("my/algorithm/mine.yaml").write_text("name: base\ninequality: {_target_: replayed.Bound}")
    make_synthetic(rows=2000, seed=71).to_csv("rows.csv", index=False)
    typed = ["data.path=rows.csv", *ROLES, "algorithm=mine,tight", "study.sizes=[300,900]", "study.trials=2"]
    typed += ["study.first_trial=10000000", "executor.workers=1", "out=first"]
    first_commit = commit(project)
    run("study", "-m", "--config-dir=my", *typed)

    mine = tracked("first/0-mine")[0]
    child = tracked("first/0-mine", children=True)[-1].info.run_id
    sweep = tracked.client.get_run(mine.info.run_id).data.tags["compared_in"]
    record = yaml.safe_load(
        Path(tracked.client.download_artifacts(mine.info.run_id, "record.yaml", str(tmp_path))).read_text()
    )
    assert record["origin"]["overrides"][1:] == typed
    assert record["git"] == {"id": first_commit, "dirty": False}
    assert mine.data.tags["git_commit"] == first_commit
    assert record["versions"]["pandas"] == pd.__version__

    stored = results("first")
    shutil.rmtree("first")
    shutil.rmtree("my/algorithm")
    calls.unlink()
    monkeypatch.chdir(tmp_path)
    assert "'trusted=[replayed.Bound]'" in run("replay", f"run={sweep}", "out=again", status=2).err
    assert not Path("again").exists() and not calls.exists()

    own = ("trusted=[replayed.Bound]", "executor.workers=1", "out=again")
    replayed = run("replay", f"run={sweep}", *own).out
    assert replayed.count("Reproduced: all 4 trials") == 2
    assert calls.exists()  # no cache answered
    pd.testing.assert_frame_equal(results("again"), stored, check_exact=True)
    assert all(Path("again", folder, name).is_file() for folder in ("", "0-mine") for name in study_files)

    monkeypatch.chdir(project)
    Path("my/replayed.py").write_text(BOUND.format(calls=str(calls), scale=1.5))
    second_commit = commit(project)
    edited = run("replay", f"run={child}", *own, status=1).out
    assert "NOT reproduced" in edited and "actual_bound in 2 of 2 trials, first at n=900" in edited
    assert "your code: replayed" in edited and "the data" not in edited
    assert f"{first_commit[:12]} then, {second_commit[:12]} now" in edited


def test_a_certificate_is_replayed_and_is_no_new_attempt(run, ui, tracked, monkeypatch):
    table = make_synthetic(rows=3000, seed=72)
    table.to_csv("rows.csv", index=False)
    run(
        "train",
        "data.path=rows.csv",
        *ROLES,
        "constraint.epsilon=0.3",
        "estimator.class_weight={0:1,1:2}",
        "out=a",
    )
    run(
        "train",
        "data.path=rows.csv",
        *ROLES,
        "constraint.epsilon=0.0001",
        "algorithm=base",
        "out=b",
        status=3,
    )
    passed, failed = (f"run={tracked(each)[0].info.run_id}" for each in "ab")

    assert "No Solution Found" in run("replay", failed, "out=nsf").out
    assert certificate("nsf") == certificate("b")
    assert "holds the results of `train`" in run("replay", passed, "out=a", status=2).err

    Path("rows.csv").rename("moved.csv")
    assert "data.path=" in run("replay", passed, status=2).err
    assert "Reproduced" in run("replay", passed, "data.path=moved.csv", "out=again").out
    moved = {"attempts": 2, "subject": {"file": "moved.csv", "label": "label"}}
    assert certificate("again") == certificate("a") | moved
    assert (load_model("again/model").predict(table) == load_model("a/model").predict(table)).all()

    with monkeypatch.context() as patch:  # a colleague's home, whose ledger is empty
        patch.setenv("MLFLOW_TRACKING_URI", ui.store)
        run("replay", passed, "data.path=moved.csv", "home=theirs", "out=again")
    assert certificate("again")["attempts"] == 2

    table.iloc[0, 0] += 1
    table.to_csv("moved.csv", index=False)
    changed = run("replay", passed, "data.path=moved.csv", "out=again", status=1).out
    assert "NOT reproduced" in changed and "the data: 3,000 rows" in changed
    assert not Path("again/certificate.json").exists() and not Path("again/model").exists()
    run("train", "data.path=moved.csv", *ROLES, "constraint.epsilon=0.31", "out=later")
    assert certificate("later")["attempts"] == 4  # the failed replay was one


@pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
def test_a_table_from_python_is_asked_for(run, ui, tracked):
    table = make_synthetic(rows=1000, seed=73)
    run_train(
        [*ROLES, "constraint.epsilon=0.0001", "algorithm=base", f"home={ui.home}", "out=a"], table=table
    )
    original = f"run={tracked('a')[0].info.run_id}"
    assert "to_parquet" in run("replay", original, status=2).err
    table.to_parquet("rows.parquet")
    assert "Reproduced" in run("replay", original, "data.path=rows.parquet").out


@pytest.mark.parametrize("run_id", ["1" * 32, "0" * 32, "123e" + "4" * 28])
def test_an_id_that_looks_like_a_number_stays_text(run, tracked, run_id):
    assert f"has no run {run_id}." in run("replay", f"run={run_id}", status=2).err


def test_an_attempt_is_logged_even_if_the_model_cannot_be(run, tracked, monkeypatch):
    def refuse(*_, **__):
        raise OSError("refused")

    monkeypatch.setattr("mlflow.pyfunc.log_model", refuse)
    make_synthetic(rows=3000, seed=79).to_csv("rows.csv", index=False)
    run("train", "data.path=rows.csv", *ROLES, "constraint.epsilon=0.3", "out=a", status=1)
    assert tracked("a")[0].data.metrics == {"attempts": 1}
