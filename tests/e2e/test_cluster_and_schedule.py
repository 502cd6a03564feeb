import re
import shutil
import signal
import socket
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import httpx
import pandas as pd
import pytest
import yaml
from pandas.testing import assert_frame_equal

from fair_seldonian import make_synthetic

STUDY = ("constraint=demographic_parity", "study.sizes=[1000]")


def outcomes(folder):
    return pd.read_parquet(Path(folder, "trials.parquet")).drop(columns="fit_seconds")


def test_a_dask_cluster_survives_a_killed_worker_and_agrees_with_local_cores(
    run, start, dask_cluster, ui, tmp_path
):
    address, workers = dask_cluster(workers=2)
    study = (*STUDY, "data=synthetic", "data.rows=5000", "study.trials=60", "study.chunk_size=5")
    cluster = ("executor=dask", f"executor.address={address}")
    driver = start("study", *study, *cluster, "out=s1", PREFECT_API_URL=ui.api, MLFLOW_TRACKING_URI=ui.store)
    driver.wait_for(lambda: list(tmp_path.glob("outputs/task-cache/trials/*/*/[0-9]*")), "a finished chunk")
    workers[0].send(signal.SIGKILL)
    assert driver.finish() == 0, driver.output
    assert "60 computed" in driver.output and "Warning" not in driver.output

    run("study", *study, "study.chunk_size=60", "out=s2")
    assert_frame_equal(outcomes("s1"), outcomes("s2"), check_exact=True)
    # The workers were given no path of the driver's to write to.
    assert not Path("outputs/task-cache/stages").exists()


def post(url, home, body):
    auth = tuple((home / "password").read_text().strip().split(":"))
    return httpx.post(url, json=body, auth=auth, timeout=240).raise_for_status().json()


def alert_events(api, home, schedule):
    """Once the server has recorded any."""
    wanted = {"resource": {"id": [f"fair-seldonian.schedule.{schedule}"]}}
    deadline = time.monotonic() + 240  # a bound on a hang
    while not (events := post(f"{api}/events/filter", home, {"filter": wanted})["events"]):
        assert time.monotonic() < deadline, "gave up waiting for the event"
        time.sleep(0.2)
    return events


def test_a_file_that_changes_between_firings_alerts_and_a_restart_carries_on(
    run, start, tracked, ui, tmp_path
):
    def export(noise):
        make_synthetic(rows=3000, noise=noise).to_csv(tmp_path / "draft.csv", index=False)
        (tmp_path / "draft.csv").replace(tmp_path / "today.csv")

    export(noise=0.5)
    study = ("data.path=today.csv", "data.label=label", "data.sensitive=group", "study.sizes=[1000]")
    study += ("constraint.expression=ERR(0) <= 0.3", "study.trials=10", "executor.workers=1")
    schedule = ("schedule", *study, "ui.prefect_port=0", "out=nightly")
    variables = {"MLFLOW_TRACKING_URI": ui.store, "PREFECT_API_AUTH_STRING": "for:another-server"}
    served, home = start(*schedule, "schedule.cron=* * * * * */5", **variables), tmp_path / "outputs"
    api = served.wait_for_output(r"Prefect: (\S+)\nSign in")[1] + "/api"
    manual = (Path(__file__).parents[2] / "docs" / "runs.md").read_text(encoding="utf-8")
    post(f"{api}/automations/", home, yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.S)[1]))
    served.wait_for_output("0/10 trials")
    export(noise=20)
    served.wait_for_output(
        r"ALERT at scheduled run 2: tight at n = 1,000: NSF rose from 0% \(0 of 10\) to 100%"
    )

    def paused_deployment():
        (deployment,) = post(f"{api}/deployments/filter", home, {})
        return deployment["paused"] and deployment

    deployment = served.wait_for(paused_deployment, "the manual's automation to act")
    (event,) = alert_events(api, home, deployment["name"])
    served.press_ctrl_c()
    assert served.finish() == 0, served.output
    served.wait_for_helpers_to_end()
    assert "Traceback" not in served.output and "starts period 2, because the data changed" in served.output
    # Prefect limits their size, so they hold nothing that grows with the jobs.
    assert set(deployment["parameters"]) == {"jobs_file", "code_folders", "name"}

    (whole,) = tracked("nightly")
    first, second = [each for each in tracked("nightly", children=True) if "n" not in each.data.params][:2]
    assert {each.data.tags["mlflow.parentRunId"] for each in (first, second)} == {whole.info.run_id}
    assert (
        second.info.run_name.startswith("study tight | scheduled run 2 |")
        and whole.info.run_name == "schedule nightly"
    )
    assert whole.data.tags["alert_reason"].startswith("Scheduled run 2: tight at n = 1,000: NSF rose")
    assert "**Alert.** Scheduled run 2" in whole.data.tags["mlflow.note.content"]
    with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as database:
        assert ("nightly | scheduled run 2",) in database.execute("select name from flow_run").fetchall()
        verdicts = database.execute("select data from artifact where key = 'pooled-verdict'").fetchall()
        assert any("pooled: 10 trials" in text for (text,) in verdicts)
    assert first.data.params["data_digest"] != second.data.params["data_digest"]
    assert first.data.tags["schedule"] == second.data.tags["schedule"]
    assert "alert" not in first.data.tags and second.data.tags["alert"] == "true"
    assert second.data.tags["alert_reason"] == event["payload"]["reason"]
    start_of_block = second.data.params["study.first_trial"]
    assert int(start_of_block) == int(first.data.params["study.first_trial"]) + 10

    run("study", *study, f"study.first_trial={start_of_block}", "out=again")
    assert_frame_equal(outcomes("again"), outcomes(second.data.tags["folder"]), check_exact=True)

    # With neither the old home nor the firings' folders.
    for folder in Path("nightly").glob("study-*"):
        shutil.rmtree(folder)
    stores = {"MLFLOW_TRACKING_URI": ui.store, "PREFECT_API_URL": ui.api}
    served = start(*schedule, "schedule.interval=3", "home=another", **stores)
    served.wait_for_output("No new alert. The last was at scheduled run 2")
    served.press_ctrl_c()
    assert served.finish() == 0, served.output
    history, pooled = pd.read_csv("nightly/history.csv"), pd.read_parquet("nightly/trials.parquet")
    later = len(history) - 2
    assert later >= 1 and history["first_trial"].diff().min() >= 10
    assert history["stretch"].tolist() == [1, 2] + [2] * later
    assert history["alert"].tolist() == [False, True] + [False] * later
    assert len(pooled) == pooled["trial"].nunique() == 10 * (1 + later)
    assert [each.info.run_id for each in tracked("nightly")] == [whole.info.run_id]
    ends = tracked.client.get_metric_history(whole.info.run_id, "tight_at_n_1000/nsf_rate_low")
    low = {each.step: each.value for each in ends}
    assert low[2] == pytest.approx(0.025 ** (1 / 10)) and low[3] == pytest.approx(0.025 ** (1 / 20))


def test_stores_that_fail_lose_neither_the_history_nor_the_alert(ui, make_job, tmp_path, capsys, monkeypatch):
    from fair_seldonian.flows.config.schema import Config
    from fair_seldonian.flows.jobs import Job
    from fair_seldonian.flows.results.studies import JobResult
    from fair_seldonian.flows.runtime.prefect_server import prefect_home
    from fair_seldonian.flows.schedule import count_run, start_run
    from fair_seldonian.flows.study import conclude
    from fair_seldonian.flows.tracking.runs import TrackedRun
    from fair_seldonian.flows.tracking.store import open_store

    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    out = tmp_path / "out"
    config = Config(home=ui.home, out=out)

    store = open_store(ui.home)
    jobs_run = store.client.create_run(store.client.create_experiment("failing")).info.run_id

    def fire(api):
        from prefect.settings import temporary_settings

        started = start_run("failing", config, 10)
        columns = {"violation": True, "trial": range(started.first_trial, started.first_trial + 10)}
        series = make_job(useful={1000: 10}, trials=10, columns=columns)
        started.folder.mkdir()
        series.trials.to_parquet(started.folder / "trials.parquet")
        job = Job(config=config, algorithm="tight", label="tight", folder=started.folder)
        studied = JobResult(job, series.configuration, series.summary, 0, None, jobs_run, None)
        with prefect_home(ui.home), temporary_settings({"api.url": api, "api.auth_string": ui.password}):
            count_run(started, conclude(started.folder, [studied], []), TrackedRun(store, "a-lost-run"))
        return capsys.readouterr()

    with socket.socket() as silent:  # bound and not listening, so it refuses
        silent.bind(("127.0.0.1", 0))
        printed = fire(f"http://127.0.0.1:{silent.getsockname()[1]}/api")
    assert "ALERT at scheduled run 1: tight at n = 1,000: the violation rate is 100%" in printed.out
    assert "MLflow did not get" in printed.err and "Prefect did not get" in printed.err
    assert "the violation rate is 100%" in store.client.get_run(jobs_run).data.tags["alert_reason"]

    assert "Prefect did not get" not in fire(ui.api).err
    (event,) = alert_events(ui.api, ui.home, "failing")
    assert event["payload"]["firing"] == 1
    assert "ALERT" not in fire(ui.api).out
    assert pd.read_csv(out / "history.csv")["alert"].tolist() == [True, False, False]


def test_each_scheduled_run_checks_its_cluster_again(start, ui, tmp_path):
    from fair_seldonian.flows.jobs import compose
    from fair_seldonian.flows.results.schedules import ScheduledJobs

    script = (
        "from fair_seldonian.flows.schedule import scheduled_study as flow; flow('jobs.yaml', [], 'nightly')"
    )
    stores = {"PREFECT_API_URL": ui.api, "MLFLOW_TRACKING_URI": ui.store, "PREFECT_HOME": str(tmp_path / "p")}
    with socket.socket() as gone:  # bound and not listening, so it refuses
        gone.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{gone.getsockname()[1]}"
        (job,) = compose([*STUDY, "executor=dask", f"executor.address={address}", f"home={tmp_path}"]).jobs
        job.folder = Path()
        ScheduledJobs(format_version=3, jobs=[job], notes=[]).write(tmp_path / "jobs.yaml")
        scheduled = start("-c", script, name="python", **stores)
        assert scheduled.finish() != 0
    assert f"No Dask scheduler answers at {address}" in scheduled.output
    assert "the schedule goes on" in scheduled.output and not list(tmp_path.rglob("history.csv"))
