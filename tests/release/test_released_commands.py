"""A program written against release 0214152's command line. Later releases must pass it unchanged.

They may add files, columns, keys, metrics and runs, and reword messages, so the checks are of subsets.
"""

import json
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import fair_seldonian as fs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")]

PROGRAM = Path(sys.executable).with_name("fair-seldonian")
PATIENCE_SECONDS = 600  # a bound on a hang, not a measure of speed
NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
COMMANDS = ["train", "study", "predict", "audit", "verify", "plan", "schedule", "ui", "clear-cache"]
VARIANTS = ["base", "mod", "const", "bound", "opt", "tight"]
INEQUALITIES = ["hoeffding", "empirical_bernstein", "betting", "t_test", "exact"]
STUDY_FILES = {"trials.parquet", "summary.csv", "study.png", "study.pdf", "report.html"}
BOUNDS = ["predicted_bound", "actual_bound"]
MEANS = [*BOUNDS, "true_g", "accuracy"]
RATES = ["nsf_rate", "solution_rate", "violation_rate", "useful_rate"]
STUDY_METRICS = ["trials", "errors", *RATES, *MEANS, *(f"{name}_infinite" for name in BOUNDS)]

LOANS = "data.path='loans (1).csv' data.label=repaid data.positive='>0' data.sensitive=sex"
SYNTHETIC = "data=synthetic data.rows=3000"
STUDY = f"{SYNTHETIC} constraint=demographic_parity study.sizes=[40,1000] executor.workers=1"
CONFIG_FILES = {
    "constraint/lending.yaml": "all_of:\n- {name: demographic_parity, epsilon: 0.15}\n- ERR(Female) <= 0.4\n",
    # It has too few rows for its neighbours, so every trial raises.
    "estimator/failing.yaml": "_target_: sklearn.neighbors.KNeighborsClassifier\nn_neighbors: 500\n",
    "mine.yaml": "defaults: [config, _self_]\ndelta: 0.02\n",
}
DEFAULTS = {
    "delta": 0.05,
    "seed": 0,
    "use_sensitive": False,
    "data.name": "adult",
    "data.drop": [],
    "data.drop_missing": False,
    "constraint.name": "demographic_parity",
    "constraint.epsilon": 0.05,
    "constraint.intersect": False,
    "algorithm.name": "tight",
    "algorithm.candidate_ratio": 0.4,
    "executor.name": "local",
    "study.sizes": [1000, 2000, 4000, 8000, 16000],
    "study.trials": 50,
    "study.first_trial": 0,
    "plan.base_rate": 0.5,
    "schedule.timezone": "UTC",
}
UNSET = (
    "out model certificate data.path data.label data.positive data.sensitive data.prediction data.threshold "
    "data.separator data.decimal data.encoding data.sheet data.rows data.features data.group_share "
    "data.base_rates data.noise data.seed constraint.ratio constraint.groups constraint.reference "
    "constraint.expression constraint.all_of algorithm.inequality estimator._target_ executor.workers "
    "executor.address study.chunk_size plan.shares plan.accuracy schedule.cron schedule.interval "
    "ui.mlflow_port ui.prefect_port"
)


def environment(**variables):
    """The caller's own servers must stay out of this."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("PREFECT_", "MLFLOW_"))}
    return kept | NO_TELEMETRY | variables


def run(folder, line, status=0, **variables):
    done = subprocess.run(
        [PROGRAM, *shlex.split(line)],
        cwd=folder,
        env=environment(**variables),
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE_SECONDS,
    )
    assert done.returncode == status, f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout


@contextmanager
def started(folder, line, log):
    with log.open("w") as stream:
        process = subprocess.Popen(
            [PROGRAM, *shlex.split(line)],
            cwd=folder,
            env=environment(),
            stdout=stream,
            stderr=stream,
            start_new_session=True,
            # A shell's background jobs ignore Ctrl-C, and their children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def wait_for(condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := condition()):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        return value

    try:
        yield process, wait_for
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()


def settings(folder, line):
    """Each job's settings, by their dotted keys."""
    jobs = filter(None, yaml.safe_load_all(run(folder, f"{line} --cfg job")))
    return [
        job
        | {
            f"{group}.{key}": value
            for group in job
            if isinstance(job[group], dict)
            for key, value in job[group].items()
        }
        for job in jobs
    ]


def check(found, wanted):
    assert {key: found[key] for key in wanted} == wanted


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def certificate_in(folder):
    return json.loads((folder / "certificate.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def loans():
    table = fs.make_synthetic(rows=2000, seed=152).round(3)
    sex, repaid = table.pop("group").map({0: "Female", 1: "Male"}), table.pop("label").map({0: "0", 1: ">0"})
    return table.assign(sex=sex, repaid=repaid)


@pytest.fixture(scope="module")
def work(tmp_path_factory, loans):
    """Commands run here, so they share the default home, `outputs`."""
    folder = tmp_path_factory.mktemp("release")
    loans.to_csv(folder / "loans (1).csv", index=False, sep=";")
    for name, text in CONFIG_FILES.items():
        (folder / "conf" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "conf" / name).write_text(text)
    return folder


@pytest.fixture(scope="module", autouse=True)
def starting_ui(work):
    """Started first, so that the tests which need no server run while it comes up."""
    with started(work, "ui ui.mlflow_port=0 ui.prefect_port=0 home=outputs", work / "ui.log") as (
        _,
        wait_for,
    ):
        yield wait_for


@pytest.fixture(scope="module")
def ui(work, starting_ui):
    def address(name):
        pattern = rf"{name}:\s+(http://127\.0\.0\.1:\d+)\S*\n"
        return starting_ui(lambda: re.search(pattern, (work / "ui.log").read_text()))[1]

    store = f"sqlite:///{work / 'outputs' / 'mlflow.db'}"
    return SimpleNamespace(mlflow=address("MLflow"), prefect=address("Prefect"), store=store)


@pytest.fixture(scope="module")
def tracking(ui):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (NO_TELEMETRY | {"MLFLOW_TRACKING_URI": ui.store}).items():
            patch.setenv(name, value)
        import mlflow

        client = mlflow.MlflowClient(ui.store)
        experiment = client.get_experiment_by_name("fair-seldonian").experiment_id

        def named(name):
            return [each for each in client.search_runs([experiment]) if each.info.run_name == name]

        def artifacts(run, path=None):
            return {Path(each.path).name for each in client.list_artifacts(run.info.run_id, path)}

        def load(run):
            earlier = mlflow.get_tracking_uri()
            mlflow.set_tracking_uri(ui.store)
            try:
                return mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model")
            finally:
                mlflow.set_tracking_uri(None if earlier == ui.store else earlier)

        yield SimpleNamespace(client=client, named=named, artifacts=artifacts, load=load)


@pytest.fixture(scope="module")
def finished(work, ui):
    """Wait for one of the long commands. They run two at a time, to save minutes."""
    elsewhere = {"PREFECT_API_URL": f"{ui.prefect}/api", "MLFLOW_TRACKING_URI": ui.store}
    elsewhere["PREFECT_API_AUTH_STRING"] = (work / "outputs" / "password").read_text().strip()

    def train_then_fail():
        run(
            work,
            f"train {LOANS} data.drop=[x4] constraint=demographic_parity constraint.epsilon=0.15 out=run",
        )
        shutil.copytree(work / "run", work / "certified")
        run(work, f"train {LOANS} data.drop=[x4] 'constraint.expression=ERR <= 0.01' out=run", status=3)

    commands = {
        "train": train_then_fail,
        "train sweep": lambda: run(
            work,
            f"train -m {SYNTHETIC} data.features=3 data.group_share=0.4 data.base_rates=[0.4,0.6] "
            "data.noise=0.9 data.seed=5 constraint=error_rate constraint.epsilon=0.01,0.4 algorithm=opt "
            "algorithm.inequality=betting algorithm.candidate_ratio=auto use_sensitive=true estimator.C=0.5 "
            "delta=0.1 seed=3 hydra/launcher=joblib out=trains",
        ),
        "study sweep": lambda: run(
            work, f"study --multirun {STUDY} study.trials=3 algorithm=tight,unconstrained out=studies"
        ),
        "study": lambda: run(
            work,
            f"study {STUDY} study.trials=2 study.first_trial=1 study.chunk_size=1 home=other",
            **elsewhere,
        ),
        "failing study": lambda: run(
            work,
            "study --config-dir conf estimator=failing study.sizes=[200] study.trials=2 executor.workers=1 "
            "out=failed",
            status=1,
        ),
    }
    with ThreadPoolExecutor(2) as pool:
        futures = {name: pool.submit(command) for name, command in commands.items()}
        yield lambda name: futures[name].result()
        pool.shutdown(cancel_futures=True)


def test_version_and_help(work):
    assert version("fair-seldonian-pipeline") in run(work, "--version")
    listing = run(work, "--help")
    assert [command for command in COMMANDS if command not in listing] == []
    assert "--config-dir" in run(work, "train --help")


def test_defaults(work):
    [job] = settings(work, "train")
    check(job, DEFAULTS | dict.fromkeys(UNSET.split()))
    assert (work / job["home"]).resolve() == (work / "outputs").resolve()


def test_keys_of_schedules_clusters_and_servers(work):
    keys = {"schedule.cron": "0 2 * * *", "schedule.timezone": "Europe/Paris", "ui.mlflow_port": 5001}
    keys |= {"ui.prefect_port": 4201, "executor.address": "tcp://127.0.0.1:8786"}
    line = shlex.join(f"{key}={value}" for key, value in keys.items())
    [job] = settings(work, f"schedule executor=dask {line}")
    check(job, keys | {"executor.name": "dask"})


def test_constraint_options(work):
    names = ["demographic_parity", "equal_opportunity", "predictive_equality", "equalized_odds"]
    names += ["predictive_parity", "error_rate_parity", "error_rate", "disparate_impact", "default"]
    jobs = settings(work, f"train -m constraint={','.join(names)}")
    assert [job["constraint.name"] for job in jobs] == names
    assert [job["constraint.epsilon"] for job in jobs[:7]] == [0.1] * 7
    assert jobs[7]["constraint.ratio"] == 0.8


def test_algorithm_options(work):
    names = [*VARIANTS, "unconstrained", "fairlearn"]
    jobs = settings(work, f"study -m algorithm={','.join(names)} data=adult executor=local")
    assert [job["algorithm.name"] for job in jobs] == names


def test_estimator_options_and_a_config_of_ones_own(work):
    line = "schedule -m --config-dir conf --config-name mine estimator=logistic,boosting,forest"
    jobs = settings(
        work, f"""{line} estimator.random_state=4 schedule.interval=3600 "data.path='a, b.csv'" """
    )
    assert len(jobs) == 3
    assert jobs[1]["estimator._target_"] == "sklearn.ensemble.HistGradientBoostingClassifier"
    check(jobs[2], {"estimator._target_": "sklearn.ensemble.RandomForestClassifier"})
    check(jobs[2], {"estimator.n_estimators": 100, "estimator.min_samples_leaf": 5})
    for job in jobs:
        check(job, {"delta": 0.02, "estimator.random_state": 4, "schedule.interval": 3600})
        assert Path(job["data.path"]).name == "a, b.csv"


def test_experiments(work):
    [qsa] = settings(work, "train experiment=qsa")
    check(qsa, {"data.name": "synthetic", "constraint.name": "default", "algorithm.name": "base"})
    check(qsa, {"algorithm.inequality": "hoeffding", "algorithm.candidate_ratio": 0.4})
    names = [job["algorithm.name"] for job in settings(work, "study experiment=variants")]
    assert names == [*VARIANTS, "affine"]  # the released jobs keep their places
    jobs = settings(work, "study experiment=inequalities")
    found = [(job["algorithm.name"], job["algorithm.inequality"]) for job in jobs]
    assert found == [("opt", name) for name in INEQUALITIES]


@pytest.mark.parametrize(
    "line", ["no-such-command", "train no_such_key=1", f"train {LOANS} data.drop=[absent]"]
)
def test_bad_input_exits_with_2(work, line):
    run(work, f"{line} out=refused", status=2)
    assert not (work / "refused" / "certificate.json").exists()


def test_audit_of_scores_in_an_export(work):
    rows = "Ж!u!0,8!yes\nЖ!v!0,5!no\nМ!u!0,7!Yes\nМ!v!0,2!no\n" * 200
    (work / "log.csv").write_text(
        f"Loan decisions\nSex!Area!Score!Repaid\n{rows}!u!0,1!no\n", encoding="cp1251"
    )
    run(
        work,
        "audit data.path=log.csv data.label=repaid data.positive=yes data.sensitive=[sex,area] "
        "data.prediction=score data.threshold=0.5 data.separator=! data.decimal=comma data.encoding=cp1251 "
        "data.drop_missing=true constraint=disparate_impact constraint.ratio=0.9 constraint.intersect=true "
        "constraint.groups=[u] out=audit",
    )
    assert {"certificate.json", "report.html"} <= names_in(work / "audit")
    record = certificate_in(work / "audit")
    check(record, {"kind": "audit", "passed": True, "predicted_bound": None})
    assert record["rows"]["total"] == 800
    assert record["notes"]
    assert [(each["events"], each["rows"]) for each in record["measures"]] == [(200, 200)] * 2
    assert all("0.9" in text for text in record["constraints"])


def test_an_audit_that_fails_exits_with_3(work):
    log = pd.DataFrame({"g": list("abcd") * 50, "y": [1, 1, 0, 0] * 50, "said": [1, 0, 1, 0] * 50})
    with pd.ExcelWriter(work / "log.xlsx") as book:
        log[:8].to_excel(book, sheet_name="Old", index=False)
        log.to_excel(book, sheet_name="Loans", index=False)
    run(
        work,
        "audit data.path=log.xlsx data.sheet=Loans data.label=y data.sensitive=g data.prediction=said "
        "constraint=demographic_parity constraint.groups=[{g:a},{g:b},{g:c}] constraint.reference=c "
        "out=unfair",
        status=3,
    )
    record = certificate_in(work / "unfair")
    assert (record["passed"], record["rows"]["total"]) == (False, 200)
    assert record["constraints"] == [f"abs(PR(g={each}) - PR(g=c)) <= 0.1" for each in "ab"]
    run(work, "verify certificate=unfair/certificate.json")
    (work / "forged.json").write_text(json.dumps(record | {"passed": True}))
    run(work, "verify certificate=forged.json", status=2)


def test_plan_agrees_with_python(work, loans):
    shares, rates = {"Female": 0.3, "Male": 0.7}, {"Female": 0.3, "Male": 0.4}
    rows = fs.plan(fs.equal_opportunity(), shares=shares, base_rate=rates, accuracy=0.85).rows
    line = "plan.shares={Female:0.3,Male:0.7} plan.base_rate={Female:0.3,Male:0.4} plan.accuracy=0.85"
    assert f"{rows:,}" in run(work, f"plan {line} constraint=equal_opportunity")
    pilot = (loans.drop(columns="repaid"), loans.repaid, loans.sex)
    rows = fs.plan([fs.demographic_parity(0.15), "ERR(Female) <= 0.4"], pilot=pilot, pos_label=">0").rows
    printed = run(work, f"plan {LOANS} --config-dir conf constraint=lending")
    assert f"{rows:,}" in printed
    assert "ERR(sex=Female) <= 0.4" in printed


def test_ui_serves_both(ui):
    opener = build_opener(ProxyHandler({}))
    for url in (f"{ui.mlflow}/health", f"{ui.prefect}/api/health"):
        with opener.open(url, timeout=PATIENCE_SECONDS) as response:
            assert response.status == 200


def test_train_agrees_with_python(work, loans, finished):
    finished("train")
    assert {"certificate.json", "report.html", "model"} <= names_in(work / "certified")
    assert {"model.json", "certificate.json"} <= names_in(work / "certified" / "model")
    assert {"mlflow.db", "artifacts", "prefect", "task-cache", "attempts"} <= names_in(work / "outputs")
    X = loans.drop(columns=["repaid", "x4"])
    model = fs.SeldonianClassifier(fs.demographic_parity(0.15), pos_label=">0").fit(X, loans.repaid, X.sex)
    wanted, record = model.certificate_.to_dict(), certificate_in(work / "certified")
    # test_released_python.py pins the keys and their meanings.
    assert set(wanted) <= set(record)
    same = ["kind", "delta", "variant", "inequality", "seed", "rows", "labels", "constraints", "measures"]
    check(record, {key: wanted[key] for key in same} | {"passed": True, "attempts": 1})
    assert np.array_equal(fs.load_model(work / "certified" / "model").predict(X), model.predict(X))


def test_no_solution_found_leaves_no_older_model(work, finished):
    finished("train")
    check(certificate_in(work / "run"), {"passed": False, "attempts": 2})
    assert {"report.html", ".fair-seldonian.json"} <= names_in(work / "run")
    assert not (work / "run" / "model").exists()


def test_verify_ties_a_certificate_to_its_model(work, finished):
    finished("train")
    assert run(work, "verify certificate=certified/certificate.json model=certified/model")
    run(work, "verify certificate=run/certificate.json model=certified/model", status=2)


def test_predict(work, loans, finished):
    finished("train")
    decisions = list(fs.load_model(work / "certified" / "model").predict(loans))
    run(work, "predict model=certified/model data.path='loans (1).csv' out=scored.csv")
    scored = pd.read_csv(work / "scored.csv", sep=";")
    pd.testing.assert_frame_equal(scored.iloc[:, : loans.shape[1]], loans)
    assert list(scored.decision) == decisions
    run(work, "predict model=certified/model data.path=scored.csv out=scored.parquet")
    assert list(pd.read_parquet(work / "scored.parquet").decision_2) == decisions
    run(work, "predict model=certified/model data.path=scored.parquet out=scored.xlsx")
    assert list(pd.read_excel(work / "scored.xlsx", dtype=str).decision) == decisions


def test_train_is_tracked(work, loans, finished, tracking):
    finished("train")
    record = certificate_in(work / "certified")
    [tracked] = tracking.named("train tight | demographic parity 0.15 | loans (1).csv")
    assert tracked.info.status == "FINISHED"
    check(tracked.data.metrics, {name: record[name] for name in BOUNDS})
    check(tracked.data.metrics, {f"{name}_infinite": 0 for name in BOUNDS})
    check(tracked.data.metrics, {"nsf_rate": 0, "solution_rate": 1, "attempts": 1})
    params = tracked.data.params
    check(params, {"algorithm": "tight", "inequality": "exact", "estimator": "logistic", "delta": "0.05"})
    check(params, {"seed": "0", "use_sensitive": "False", "candidate_ratio": "0.4", "data_rows": "2000"})
    check(params, {"constraint.name": "demographic_parity", "constraint.epsilon": "0.15"})
    check(
        params, {"constraints": "demographic_parity(epsilon=0.15)", "data_digest": record["digests"]["data"]}
    )
    check(params, {"data.label": "repaid", "data.positive": ">0"})
    assert {"data.path", "data.sensitive", "data.drop"} <= set(params)
    assert {"certificate.json", "report.html"} <= tracking.artifacts(tracked)
    decisions = fs.load_model(work / "certified" / "model").predict(loans)
    assert np.array_equal(tracking.load(tracked).predict(loans), decisions)
    [failed] = tracking.named("train tight | ERR <= 0.01 | loans (1).csv")
    check(failed.data.metrics, {"nsf_rate": 1, "solution_rate": 0, "attempts": 2})
    check(failed.data.params, {"constraint.expression": "ERR <= 0.01"})


def test_train_sweep(work, finished, tracking):
    finished("train sweep")
    options = {"features": 3, "group_share": 0.4, "base_rates": (0.4, 0.6), "noise": 0.9, "seed": 5}
    table, tags = fs.make_synthetic(rows=3000, **options), set()
    for number, (epsilon, passed) in enumerate([(0.01, False), (0.4, True)]):
        folder = work / "trains" / f"{number}-opt-epsilon-{epsilon}"
        record = certificate_in(folder)
        check(record, {"passed": passed, "attempts": 2, "delta": 0.1, "seed": 3})
        check(record, {"variant": "opt", "inequality": "betting"})
        check(record["rows"], {"total": 3000, "candidate": 600})
        assert "transcript" in record["evidence"] and "sequence" not in record["evidence"]
        assert (folder / "model" / "estimator.skops").exists() == passed
        [tracked] = tracking.named(f"train opt, epsilon={epsilon} | error rate {epsilon} | synthetic")
        check(tracked.data.params, {"estimator.C": "0.5", "use_sensitive": "True", "candidate_ratio": "auto"})
        assert {f"data.{key}" for key in options} <= set(tracked.data.params)
        tags.add(tracked.data.tags["sweep"])
    assert len(tags) == 1
    same_rows = fs.SeldonianClassifier("ERR <= 0.4").fit(table.iloc[:, :3], table.label, table.group)
    assert record["digests"]["data"] == same_rows.certificate_.to_dict()["digests"]["data"]


def test_study_trials(work, finished):
    finished("study sweep")
    for folder in ("", "0-tight", "1-unconstrained"):
        assert names_in(work / "studies" / folder) >= STUDY_FILES
    assert (work / "studies" / "study.png").read_bytes().startswith(b"\x89PNG")
    assert (work / "studies" / "study.pdf").read_bytes().startswith(b"%PDF")
    trials = pd.read_parquet(work / "studies" / "trials.parquet")
    wanted = [
        (name, n, trial) for name in ("tight", "unconstrained") for n in (40, 1000) for trial in range(3)
    ]
    assert list(zip(trials.algorithm, trials.n, trials.trial, strict=True)) == wanted
    assert (trials.error == "").all()
    assert trials.violation.equals(trials.true_g > 0)
    assert trials.accuracy.notna().equals(trials.solution_found)
    assert not (trials.useful & (trials.violation | ~trials.solution_found)).any()
    tight, free = (
        trials[(trials.algorithm == name) & (trials.n == 1000)] for name in ("tight", "unconstrained")
    )
    assert tight.useful.any()
    assert np.isfinite(tight[BOUNDS]).all(axis=None)
    assert free.violation.all()
    assert free[BOUNDS].isna().all(axis=None)
    assert free.accuracy.between(0.8, 0.9).all()


def test_study_summary_follows_from_the_trials(work, finished):
    finished("study sweep")
    trials = pd.read_parquet(work / "studies" / "trials.parquet")
    summary = pd.read_csv(work / "studies" / "summary.csv").set_index(["algorithm", "n"])
    assert len(summary) == 4
    for key, rows in trials.groupby(["algorithm", "n"]):
        wanted = {"trials": 3, "errors": 0}
        events = [~rows.solution_found, rows.solution_found, rows.violation, rows.useful]
        for name, happened in zip(RATES, events, strict=True):
            low, high = stats.binomtest(int(happened.sum()), 3).proportion_ci(0.95)
            wanted |= {name: happened.mean(), f"{name}_low": low, f"{name}_high": high}
        for name in MEANS:
            finite = rows[name][np.isfinite(rows[name])]
            margin = stats.t.ppf(0.975, len(finite) - 1) * finite.sem() if len(finite) > 1 else math.nan
            ends = finite.mean() + np.array([-margin, margin])
            low, high = ends.clip(0, 1) if name == "accuracy" else ends
            wanted |= {name: finite.mean(), f"{name}_low": low, f"{name}_high": high}
        wanted |= {f"{name}_infinite": np.isinf(rows[name]).mean() for name in BOUNDS}
        assert summary.loc[key, list(wanted)].to_dict() == pytest.approx(wanted, abs=1e-5, nan_ok=True)


def test_study_is_tracked(work, finished, tracking):
    finished("study sweep")
    summary, tags = pd.read_csv(work / "studies" / "summary.csv").set_index(["algorithm", "n"]), set()
    for label in ("tight", "unconstrained"):
        runs = tracking.named(f"study {label} | demographic parity 0.1 | synthetic")
        [parent] = [each for each in runs if "sweep" in each.data.tags]
        tags.add(parent.data.tags["sweep"])
        check(parent.data.params, {"algorithm": label, "data.name": "synthetic", "data.rows": "3000"})
        check(
            parent.data.params, {"study.sizes": "[40, 1000]", "study.trials": "3", "study.first_trial": "0"}
        )
        assert tracking.artifacts(parent) >= STUDY_FILES
        assert tracking.artifacts(parent, "sweep") >= STUDY_FILES - {"trials.parquet"}
        for name in STUDY_METRICS:
            curve = {
                each.step: each.value for each in tracking.client.get_metric_history(parent.info.run_id, name)
            }
            assert curve == pytest.approx(summary.loc[label, name].to_dict(), abs=1e-5, nan_ok=True)
        for n in (40, 1000):
            runs = tracking.named(f"n={n} | {label}")
            [child] = [each for each in runs if each.data.tags["mlflow.parentRunId"] == parent.info.run_id]
            assert child.data.params["n"] == str(n)
            found = [child.data.metrics[name] for name in STUDY_METRICS]
            assert found == pytest.approx(list(summary.loc[(label, n), STUDY_METRICS]), abs=1e-5, nan_ok=True)
    assert len(tags) == 1


def test_a_study_in_another_home_repeats_the_trials(work, finished, tracking):
    finished("study sweep")
    finished("study")
    [folder] = [path.parent for path in (work / "other" / "runs").glob("*/trials.parquet")]
    assert names_in(folder) >= STUDY_FILES
    columns = ["algorithm", "n", "trial", "solution_found", *MEANS]
    earlier = pd.read_parquet(work / "studies" / "0-tight" / "trials.parquet").query("trial >= 1")
    again = pd.read_parquet(folder / "trials.parquet")
    pd.testing.assert_frame_equal(again[columns], earlier[columns].reset_index(drop=True))
    # MLFLOW_TRACKING_URI and PREFECT_API_URL took the place of that home's own stores.
    runs = tracking.named("study tight | demographic parity 0.1 | synthetic")
    assert "1" in [each.data.params["study.first_trial"] for each in runs]
    assert not (work / "other" / "mlflow.db").exists()


def test_clear_cache(work, finished):
    finished("study")

    def size():
        return sum(
            path.stat().st_size for path in (work / "other" / "task-cache").rglob("*") if path.is_file()
        )

    before = size()
    run(work, "clear-cache home=other")
    assert size() < before / 10
    assert list((work / "other" / "runs").glob("*/trials.parquet"))


def test_a_study_whose_trials_all_raise_exits_with_1(work, finished, tracking):
    finished("failing study")
    assert (pd.read_parquet(work / "failed" / "trials.parquet").error != "").all()
    [row] = pd.read_csv(work / "failed" / "summary.csv").to_dict("records")
    check(row, {"trials": 2, "errors": 2})
    assert math.isnan(row["nsf_rate"])
    assert tracking.named("study tight | demographic parity 0.05 | adult")


def test_ctrl_c_exits_with_130(work, tracking):
    line = f"study {SYNTHETIC} study.sizes=[1000] study.trials=100000 executor.workers=1 out=stopped"
    with started(work, line, work / "stopped.log") as (process, wait_for):
        wait_for(lambda: tracking.named("study tight | default constraint | synthetic"))
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(PATIENCE_SECONDS) == 130, (work / "stopped.log").read_text()
    assert not (work / "stopped" / "summary.csv").exists()
