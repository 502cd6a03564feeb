import signal
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

STUDY = (
    "data=synthetic",
    "data.rows=5000",
    "constraint=demographic_parity",
    "study.sizes=[1000]",
    "executor.workers=1",
)
LONG = (*STUDY, "study.trials=80", "study.chunk_size=2")


def finished_chunks(home):
    return list(Path(home).glob("task-cache/trials/*/*/[0-9]*.parquet"))


@pytest.fixture
def closed_port():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_ctrl_c_while_a_worker_starts_ends_the_command(start, ui):
    # Adult is more than the pipe to a starting worker holds.
    command = start(
        "study", "data=adult", "executor.workers=1", PREFECT_API_URL=ui.api, MLFLOW_TRACKING_URI=ui.store
    )

    def has_a_worker():
        with suppress(psutil.Error):
            children = psutil.Process(command.process.pid).children()
            return any("LokyProcess" in " ".join(each.cmdline()) for each in children)

    command.wait_for(has_a_worker, "a worker")
    command.press_ctrl_c()
    assert command.finish() == 130, command.output
    command.wait_for_helpers_to_end()


def test_two_first_commands_share_a_home_and_kill_9_loses_nothing(run, start, tracked, tmp_path):
    home = tmp_path / "outputs"
    together = [
        start("train", "data=synthetic", "constraint=demographic_parity", f"seed={seed}") for seed in (1, 2)
    ]
    for command in together:
        assert command.finish() == 0, command.output
    assert [each.info.status for each in tracked(home, home)] == ["FINISHED"] * 2
    with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as database:
        assert database.execute("select state_name from task_run").fetchall() == [("Completed",)] * 6

    killed = start("study", *LONG, "out=s1")
    killed.wait_for(lambda: finished_chunks(home), "a finished chunk")
    killed.send(signal.SIGKILL)
    killed.finish()
    killed.wait_for_helpers_to_end()
    kept = 2 * len(finished_chunks(home))
    assert [each.info.status for each in tracked("s1", home)] == ["RUNNING"]

    resumed = start("study", *LONG, "out=s1")
    assert resumed.finish() == 0, resumed.output
    assert 0 < kept < 80 and f"{80 - kept} computed, {kept} from the cache" in resumed.output
    assert [each.info.status for each in tracked("s1", home)] == ["KILLED", "FINISHED"]
    with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as database:
        states = database.execute("select state_name from flow_run order by created").fetchall()
    assert states[2:] == [("Crashed",), ("Completed",)]
    run("study", *LONG, "study.chunk_size=80", "out=s2")
    assert_frame_equal(
        *(pd.read_parquet(f"{out}/trials.parquet").drop(columns="fit_seconds") for out in ("s1", "s2"))
    )


def test_runs_that_bring_the_same_new_dataset_at_once_all_log_it(ui, monkeypatch):
    from mlflow.entities import Dataset

    from fair_seldonian.flows.tracking.runs import log_dataset
    from fair_seldonian.flows.tracking.store import open_store

    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    store = open_store(ui.home)
    experiment = store.client.create_experiment("races")
    runs = [store.client.create_run(experiment).info.run_id for _ in range(4)]
    with ThreadPoolExecutor(len(runs)) as pool:
        for digest in "abcde":
            list(pool.map(partial(log_dataset, store, dataset=Dataset("loans", digest, "local", "{}")), runs))
    assert [len(store.client.get_run(each).inputs.dataset_inputs) for each in runs] == [5] * 4


@pytest.mark.parametrize("stop", ["ctrl-c", "sigterm"])
def test_an_interrupted_study_cleans_up_and_continues(run, start, tracked, ui, stop):
    study = (*LONG, f"seed={len(stop)}", "out=s1")
    before = len(finished_chunks(ui.home))
    interrupted = start("study", *study, f"home={ui.home}")
    interrupted.wait_for(lambda: len(finished_chunks(ui.home)) > before, "a finished chunk")
    interrupted.press_ctrl_c() if stop == "ctrl-c" else interrupted.send(signal.SIGTERM)

    assert interrupted.finish() == 130, interrupted.output
    assert "Interrupted" in interrupted.output and "Traceback" not in interrupted.output
    interrupted.wait_for_helpers_to_end()
    assert [each.info.status for each in tracked("s1")] == ["KILLED"]
    kept = 2 * (len(finished_chunks(ui.home)) - before)
    assert f"{kept} from the cache" in run("study", *study, "study.chunk_size=80").out


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        f"mount -t tmpfs -o size=20m tmpfs '{disk}'", shell=True, capture_output=True
    ).returncode:
        pytest.skip("mounting a disk takes root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_named_and_costs_no_finished_trial(run, ui, small_disk, monkeypatch):
    from fair_seldonian.flows.trials.store import TrialStore

    def fill():
        with suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(21 << 20))

    def is_named(*arguments):
        said = run(*arguments, f"home={small_disk / 'home'}", status=1).err
        return f"Error: The disk at {small_disk}," in said and said.count("Error") == 1

    monkeypatch.setenv("PREFECT_API_URL", ui.api)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", ui.password)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)
    study = ("study", *STUDY, "study.trials=4", "study.chunk_size=2", "out=s1")
    with monkeypatch.context() as patch:
        patch.setattr(TrialStore, "add", lambda *chunk, add=TrialStore.add: (add(*chunk), fill()))
        assert is_named(*study)
    assert is_named(*study) and is_named("audit", "data.prediction=age", "threshold=40")

    (small_disk / "filler").unlink()
    assert "2 computed, 2 from the cache" in run(*study, f"home={small_disk / 'home'}").out


@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "PREFECT_API_URL"])
def test_an_unreachable_server_is_named_before_the_work(run, monkeypatch, closed_port, variable):
    monkeypatch.setenv(variable, f"http://127.0.0.1:{closed_port}")
    finished = run("study", *STUDY, "out=s1", status=2)

    assert f"127.0.0.1:{closed_port} cannot be reached" in finished.err and variable in finished.err
    assert "trials" not in finished.err and not Path("s1").exists()


def test_a_tracking_server_that_dies_midway_costs_no_results(run, start, tracked, ui, tmp_path, monkeypatch):
    store = tmp_path / "remote"
    server = start("ui", f"home={store}", "ui.mlflow_port=0", PREFECT_API_URL=ui.api)
    address = server.wait_for_output(r"MLflow:\s+(http://[^/]+)")[1]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    assert "wants a password" in run("study", *STUDY, "out=s1", status=2).err
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", (store / "password").read_text().strip())
    study = (*LONG, "seed=11", "out=s1", f"home={ui.home}")
    before = len(finished_chunks(ui.home))
    command = start("study", *study, MLFLOW_TRACKING_URI=address, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0")
    command.wait_for(lambda: len(finished_chunks(ui.home)) > before, "a finished chunk")
    command.send(signal.SIGSTOP)
    server.send(signal.SIGTERM)  # cleans up as Ctrl-C does
    assert server.finish() == 0
    server.wait_for_helpers_to_end()
    command.send(signal.SIGCONT)

    assert command.finish() == 1
    assert "The results are safe in s1" in command.output and "Traceback" not in command.output
    assert len(pd.read_parquet("s1/trials.parquet")) == 80

    port = address.rpartition(":")[2]
    start("ui", f"home={store}", f"ui.mlflow_port={port}", PREFECT_API_URL=ui.api).wait_for_output("Ctrl-C")
    assert "0 computed" in run("study", *study).out
    abandoned, logged = tracked("s1", store)
    assert (abandoned.info.status, logged.info.status) == ("KILLED", "FINISHED")
    assert "nsf_rate" in logged.data.metrics
