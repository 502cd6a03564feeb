from pathlib import Path

import httpx
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from fair_seldonian import demographic_parity
from fair_seldonian.options import Options
from fair_seldonian.study.population import ClassificationPopulation
from fair_seldonian.study.trial import run_trial
from fair_seldonian.tables.samples import TrainingTables
from fair_seldonian.tables.source import DataSource

SMALL = (
    "data=synthetic",
    "data.rows=5000",
    "constraint=demographic_parity",
    "study.sizes=[400,1500]",
    "study.trials=4",
    "executor.workers=1",
)


def trials(folder):
    return pd.read_parquet(Path(folder) / "trials.parquet").drop(columns="fit_seconds")


def test_a_study_is_written_and_tracked_against_n(run, tracked, study_files):
    finished = run("study", *SMALL, "seed=1", "out=s1")

    assert "trials/s" in finished.err and "left" in finished.err
    assert {path.name for path in Path("s1").glob("[!.]*")} == study_files
    summary = pd.read_csv("s1/summary.csv")
    (logged,) = tracked("s1")
    assert {file.path for file in tracked.client.list_artifacts(logged.info.run_id)} == study_files | {
        "record.yaml"
    }
    for name in ("predicted_bound", "actual_bound", "nsf_rate", "violation_rate", "useful_rate", "accuracy"):
        history = tracked.client.get_metric_history(logged.info.run_id, name)
        assert {point.step: point.value for point in history} == pytest.approx(
            dict(zip(summary["n"], summary[name], strict=True)), nan_ok=True
        )
    children = tracked("s1", children=True)
    assert [(child.data.params["n"], child.info.status) for child in children] == [
        ("400", "FINISHED"),
        ("1500", "FINISHED"),
    ]


def test_results_are_the_bare_loops_for_any_workers_and_chunks(run):
    run("study", *SMALL, "seed=2", "executor.workers=2", "study.chunk_size=3", "out=s1")

    settings = Options(constraints=demographic_parity(0.1), random_state=2)
    tables = TrainingTables(DataSource(name="synthetic", rows=5000), settings)
    population = ClassificationPopulation(tables.whole(settings))
    rows = [run_trial(population, settings, n, trial) for n in (400, 1500) for trial in range(4)]
    assert_frame_equal(trials("s1"), pd.DataFrame(rows).drop(columns="fit_seconds"))

    assert "Cleared" in run("clear-cache").out
    assert "8 computed" in run("study", *SMALL, "seed=2", "study.chunk_size=1", "out=s2").out
    assert_frame_equal(trials("s2"), trials("s1"), check_exact=True)


def test_only_what_is_new_is_computed(run, tracked, ui):
    study = (*SMALL, "seed=3", "study.sizes=[400]", "study.chunk_size=4", "out=s1")
    run("study", *study)
    first = trials("s1")
    assert ui.task_states(tracked("s1")[-1], expected=5) == {
        (name, "Completed"): 1 for name in ("n", "split-data", "select-candidate", "safety-test", "summarize")
    }

    assert "0 computed, 4 from the cache" in run("study", *study).out
    assert tracked("s1")[-1].data.metrics["nsf_rate"] == tracked("s1")[0].data.metrics["nsf_rate"]

    assert "3 computed, 4 from the cache" in run("study", *study, "study.trials=7").out
    assert_frame_equal(trials("s1").head(4), first, check_exact=True)

    run("study", *study, "delta=0.1")
    states = ui.task_states(tracked("s1")[-1], expected=5)
    assert states["split-data", "Cached"] == states["select-candidate", "Completed"] == 1
    assert states["safety-test", "Completed"] == 1


def test_a_sweep_ends_with_one_table_and_figure(run, tracked, study_files):
    finished = run("study", *SMALL, "seed=4", "algorithm=base,unconstrained,fairlearn", "-m", "out=s1")

    labels = ["base", "unconstrained", "fairlearn"]
    assert list(pd.read_csv("s1/summary.csv")["algorithm"].unique()) == labels
    assert all(label in finished.out for label in labels)
    combined = trials("s1")
    assert len(combined) == 24 and (combined["error"] == "").all()
    assert combined.query("algorithm != 'base'")["solution_found"].all()
    assert {path.name for path in Path("s1").glob("[!.]*")} == study_files | {
        "multirun.yaml",
        "0-base",
        "1-unconstrained",
        "2-fairlearn",
    }
    logged = tracked("s1")
    assert [each.info.run_name.split()[1] for each in logged] == labels
    assert "sweep/study.png" in {
        file.path for file in tracked.client.list_artifacts(logged[0].info.run_id, "sweep")
    }


def test_a_sweep_pools_its_seeds_and_has_each_baseline_once_or_says_why_not(run, tracked):
    swept = ("algorithm=opt,unconstrained,fairlearn", "algorithm.inequality=hoeffding,exact", "seed=6,7")
    finished = run(
        "study", "-m", *SMALL, "constraint=predictive_parity", "study.sizes=[400]", *swept, "out=s1"
    )

    assert "Note: Skipped fairlearn" in finished.out and "Skipped fairlearn" in Path(
        "s1/report.html"
    ).read_text("utf-8")
    assert len(list(Path("s1").glob("[0-9]*"))) == len(tracked("s1")) == 6
    keys = ["algorithm_name", "algorithm.inequality", "seed"]
    pooled = [("opt", "hoeffding"), ("opt", "exact"), ("unconstrained", "")]
    jobs = [[*each, seed] for each in pooled for seed in (6, 7)]
    assert pd.read_csv("s1/summary.csv")[keys].fillna("").values.tolist() == jobs
    assert trials("s1")[keys].drop_duplicates().fillna("").values.tolist() == jobs
    ranking = pd.read_csv("s1/ranking.csv")
    assert sorted(ranking["algorithm"]) == ["opt, exact", "opt, hoeffding", "unconstrained"]
    assert set(ranking["trials"]) == set(pd.read_csv("s1/pairs.csv")["shared_trials"]) == {8}

    run("compare", f"runs=[{','.join(each.info.run_id for each in tracked('s1'))},s1]", "out=c")
    assert_frame_equal(pd.read_csv("c/ranking.csv"), ranking, check_like=True)


def test_auto_finds_the_rows_needed_and_counts_no_scout(run):
    search = (*SMALL, "constraint.epsilon=0.2", "study.sizes=auto", "study.trials=20", "study.chunk_size=40")
    finished = run("study", *search, "out=s1")

    (found,) = pd.read_csv("s1/ranking.csv").to_dict("records")
    assert 125 <= found["rows_needed_low"] <= found["rows_needed"] <= found["rows_needed_high"] <= 1000
    assert "tight needs about" in finished.out and set(trials("s1")["trial"]) == set(range(20))
    assert "Trials: 0 computed" in run("study", *search, "out=s1").out


def test_a_study_of_the_first_release_stands_apart_from_todays(run):
    old = Path(__file__).parents[1] / "fixtures" / "study-1" / "single"
    run("study", *SMALL, "data.rows=3000", "study.first_trial=6", "out=s1")
    assert "never pooled or ranked" in run("compare", f"runs=[{old},s1]", "out=c").out
    found = pd.read_csv("c/summary.csv")[["scored_on", "trials"]].values.tolist()
    assert found == [["whole table", 8]] * 2 + [["held-out rows", 4]] * 2


def test_the_joblib_launcher_gives_the_same_sweep(run, start, tracked, ui):
    sweep = ("-m", *SMALL, "seed=5", "algorithm=opt", "algorithm.inequality=hoeffding,exact")
    # A home of its own has a cache of its own.
    launched = start(
        "study",
        *sweep,
        "hydra/launcher=joblib",
        "hydra.launcher.n_jobs=2",
        "out=s1",
        PREFECT_API_URL=ui.api,
        MLFLOW_TRACKING_URI=ui.store,
    )
    run("study", *sweep, "out=s2")

    assert launched.finish() == 0, launched.output
    assert "16 computed" in launched.output and "HYDRA" not in launched.output
    assert_frame_equal(trials("s1"), trials("s2"), check_exact=True)
    assert list(trials("s1")["algorithm"].unique()) == ["opt, hoeffding", "opt, exact"]
    assert [each.info.status for each in tracked("s1")] == ["FINISHED"] * 2
    assert not Path("multirun").exists()


def test_a_trial_that_raises_is_an_error_and_never_nsf(run):
    clash = ("estimator=forest", "estimator.bootstrap=false", "estimator.oob_score=true")
    finished = run("study", *SMALL, *clash, "study.sizes=[400]", "out=s1", status=1)

    summary = pd.read_csv("s1/summary.csv")
    assert summary["errors"].tolist() == [4] and summary["nsf_rate"].isna().all()
    assert "4 trials raised" in finished.out and "bootstrap" in finished.out


def test_a_sample_that_lacks_a_group_is_nsf(run):
    run("study", *SMALL, "data.group_share=0.002", "study.sizes=[30]", "out=s1")
    summary = pd.read_csv("s1/summary.csv")
    assert (summary["errors"].tolist(), summary["nsf_rate"].tolist()) == ([0], [1])


def test_the_links_of_ui_lead_to_both_pages_and_to_the_runs(run, tracked, ui):
    finished = run("study", *SMALL, "study.sizes=[400]", "study.trials=1", "out=s1")
    assert "Starting" not in finished.err

    for link, title in ((ui.mlflow_link, "MLflow"), (ui.prefect_link, "Prefect")):
        assert link.startswith("http://127.0.0.1:")
        page = httpx.get(
            link, headers={"Accept": "text/html"}, follow_redirects=True, auth=ui.auth, timeout=60
        )
        assert f"<title>{title}" in page.text
    query = {"run_id": tracked("s1")[0].info.run_id, "path": "study.png"}
    figure = httpx.get(ui.mlflow_link.split("#")[0] + "get-artifact", params=query, auth=ui.auth, timeout=60)
    assert figure.content == Path("s1/study.png").read_bytes()
