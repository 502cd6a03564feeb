"""`train` and `study` as Hydra applications."""

import json
from pathlib import Path

import hydra
import pandas as pd
import pytest
import yaml

from fair_seldonian import make_synthetic
from fair_seldonian.flows import run_study

SMALL = ("data=synthetic", "data.rows=3000", "constraint=demographic_parity")
STUDY = (*SMALL, "study.sizes=[600]", "study.trials=4", "executor.workers=1")


def names(folder):
    return {path.name for path in Path(folder).glob("[!.]*")}


@pytest.fixture
def application(start, ui):
    def run_application(name, *arguments, status=0):
        started = start("-m", f"fair_seldonian.flows.{name}", *arguments, f"home='{ui.home}'", name="python")
        assert started.finish() == status, started.output
        return started.output

    return run_application


def test_train_runs_as_a_module_with_the_commands_result_and_status(application, run, tracked):
    application("train", *SMALL, "constraint.epsilon=0.0001", "hydra.run.dir=r1", status=3)
    run("train", *SMALL, "constraint.epsilon=0.0001", "out=r2", status=3)
    first, second = (json.loads(Path(each, "certificate.json").read_text()) for each in ("r1", "r2"))
    assert first == second | {"issued": first["issued"]}  # midnight may pass
    assert yaml.safe_load(Path("r1/.hydra/config.yaml").read_text())["constraint"]["epsilon"] == 0.0001
    assert [each.info.status for each in tracked("r1")] == ["FINISHED"]


def test_a_module_answers_hydras_own_options(application, tmp_path):
    shown = yaml.safe_load(application("study", "--cfg", "hydra", "hydra.sweep.dir=there"))["hydra"]
    assert (shown["sweep"]["dir"], shown["job"]["name"]) == ("there", "study")
    assert not (tmp_path / "there").exists()


def test_optuna_tunes_the_split_by_the_chosen_figure(application, tracked, tmp_path):
    search = ("hydra/sweeper=optuna", "hydra.sweeper.direction=maximize", "hydra.sweeper.n_trials=4")
    tuned = ("algorithm.candidate_ratio=interval(0.1,0.9)", "study.objective=accuracy")
    output = application("study", "-m", *STUDY, *search, *tuned, "out=tuned")

    best = yaml.safe_load((tmp_path / "tuned/optimization_results.yaml").read_text())
    summary = pd.read_csv(tmp_path / "tuned/summary.csv").set_index("algorithm")
    label = f"tight, candidate_ratio={best['best_params']['algorithm.candidate_ratio']}"
    assert len(summary) == len(tracked(tmp_path / "tuned")) == 4 and "best_value" in output
    # Optuna's draws are random, and a ratio that returns no model scores as the majority class.
    positive = make_synthetic(rows=3000).label.mean()
    scores = summary.accuracy.fillna(max(positive, 1 - positive))
    assert best["best_value"] == pytest.approx(scores[label]) == scores.max()


def test_hydras_folders_hold_the_results(run, study_files):
    sweep = ("-m", *STUDY, "algorithm=base,opt", "hydra.sweep.dir=my sweep")
    run("study", *sweep, "hydra.sweep.subdir=job${hydra.job.num}")
    assert names("my sweep") >= {"job0", "job1", "multirun.yaml", "summary.csv"}
    assert pd.read_csv("my sweep/job1/summary.csv")["algorithm"].tolist() == ["opt"]

    run("study", *sweep, "out=results", "hydra.sweep.dir=hydras")
    assert (
        names("hydras") == {"0-base", "1-opt", "multirun.yaml"} and Path("results/1-opt/summary.csv").exists()
    )

    run("study", *STUDY, "algorithm=opt", "out=my sweep")
    assert names("my sweep") == study_files


def test_hydras_job_settings_take_effect(run, make_loans, tmp_path, monkeypatch):
    pd.concat(make_loans(1000), axis=1).to_csv("loans.csv", index=False)
    Path("own_callback.py").write_text(
        "import os, pathlib\nfrom hydra.experimental.callback import Callback\n"
        "class Note(Callback):\n"
        "    def on_job_end(self, config, job_return, **_): pathlib.Path('ended').write_text(os.getcwd())"
    )
    monkeypatch.syspath_prepend(tmp_path)
    loans = (
        "data.path=loans.csv",
        "data.label=repaid",
        "data.sensitive=sex",
        "constraint.expression=ERR<=0.5",
    )
    settings = (
        "hydra.job.chdir=true",
        "hydra.output_subdir=kept",
        "+hydra.callbacks.note._target_=own_callback.Note",
    )
    run("train", *loans, *settings, "out=r1")
    assert names("r1") == {
        "certificate.json",
        "report.html",
        "alternatives.csv",
        "model.sql",
        "model",
        "kept",
        "ended",
    }
    assert Path("r1/ended").read_text() == str(tmp_path / "r1")


def test_another_applications_record_is_left_alone(run):
    Path("r1/.hydra").mkdir(parents=True)
    Path("r1/.hydra/config.yaml").write_text("theirs")
    run("train", *SMALL, "constraint.epsilon=0.0001", "out=r1", status=3)
    assert {path.read_text() for path in Path("r1/.hydra").iterdir()} == {"theirs"}


def test_each_job_is_composed_once(run, monkeypatch):
    from hydra.core.global_hydra import GlobalHydra

    with hydra.initialize(version_base="1.3"):
        loader = type(GlobalHydra.instance().config_loader())
    composed, load = [], loader.load_configuration
    monkeypatch.setattr(loader, "load_configuration", lambda *a, **k: composed.append(a) or load(*a, **k))
    run("train", *SMALL, "constraint.epsilon=0.0001", status=3)
    assert len(composed) == 1
    run("train", "-m", *SMALL, "constraint.epsilon=0.0001,0.0002", "delta=${constraint.epsilon}", "out=r")
    assert len(composed) == 1 + 3  # the whole sweep, and each job
    deltas = [json.loads(path.read_text())["delta"] for path in sorted(Path("r").glob("*/certificate.json"))]
    assert deltas == [0.0001, 0.0002]


def test_a_clusters_launcher_runs_the_jobs_and_keeps_none_of_their_rows(ui, run, tracked):
    table = make_synthetic(rows=3000).assign(note=["planted text", "other"] * 1500)
    roles = ["data.label=label", "data.sensitive=group", "constraint=demographic_parity", "data.drop=[note]"]
    sweep = [*roles, *STUDY[3:5], "algorithm=base,tight", "hydra/launcher=submitit_local", f"home={ui.home}"]
    result = run_study([*sweep, "out=s"], table=table, multirun=True)
    assert result.summary["trials"].tolist() == [4, 4]
    assert [each.info.status for each in tracked("s")] == ["FINISHED"] * 2
    kept = [path.read_bytes() for path in Path("s/.submitit").rglob("*") if path.is_file()]
    assert kept and not any(b"planted text" in each for each in kept)
