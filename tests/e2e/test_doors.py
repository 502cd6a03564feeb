"""Who can reach our servers, what they are told of a failure, and what a failure does to `out`."""

import os
import stat
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pandas as pd
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from fair_seldonian import InputError, make_synthetic
from fair_seldonian.flows import run_train

SMALL = ("data=synthetic", "data.rows=3000", "constraint.expression=ERR<=0.5")
CELL = "ada.planted@example.org"
QUOTING_MODEL = """
from pathlib import Path
from sklearn.linear_model import LogisticRegression

class Quoting(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        if self.C > 1:
            raise ValueError(Path("cell.txt").read_text())
        return super().fit(X, y, sample_weight)
"""


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def holding(text, *folders):
    found = []
    for path in (path for folder in folders for path in Path(folder).rglob("*") if path.is_file()):
        with suppress(FileNotFoundError):  # a running server's journal
            if text.encode() in path.read_bytes():
                found.append(path)
    return found


@pytest.fixture
def quoting(tmp_path):
    """Settings for an estimator whose error quotes a cell, if C is above 1."""
    (tmp_path / "mine/estimator").mkdir(parents=True)
    (tmp_path / "mine/estimator/quoting.yaml").write_text("_target_: quoting_model.Quoting\nC: 1\n")
    (tmp_path / "mine/quoting_model.py").write_text(QUOTING_MODEL)
    (tmp_path / "cell.txt").write_text(f"{CELL}\x1b[2J")
    return ("--config-dir=mine", *SMALL, "estimator=quoting")


def test_both_servers_want_the_password_and_refuse_other_sites(ui):
    assert stat.S_IMODE((ui.home / "password").stat().st_mode) == 0o600
    mlflow = ui.mlflow_link.split("/#")[0]
    for url, body in (
        (f"{ui.api}/flows/", {"name": "by-hand"}),
        (f"{mlflow}/api/2.0/mlflow/experiments/create", {"name": "by-hand"}),
    ):

        def status(url=url, body=body, **request):
            return httpx.post(url, json=body, timeout=60, **request).status_code

        assert status() == status(auth=("admin", "wrong")) == status(auth=("admin", "")) == 401
        for origin in ("https://example.org", "http://127.0.0.1", "http://localhost:1", "null"):
            assert status(auth=ui.auth, headers={"Origin": origin}) == 403
        assert status(auth=ui.auth, headers={"Host": "example.org"}) == 403
        assert status(auth=ui.auth, headers={"Origin": url.split("/api")[0]}) in (200, 201)
    for path in ("get-artifact?run_id=1&path=report.html", "graphql", "ajax-api/2.0/mlflow/runs/get"):
        assert httpx.get(f"{mlflow}/{path}", timeout=60).status_code == 401


@pytest.mark.parametrize("path", ["events/in", "events/out", "logs/out", "task_runs/subscriptions/scheduled"])
def test_so_do_prefects_sockets(ui, path):
    url = f"{ui.api.replace('http', 'ws')}/{path}"
    with pytest.raises(InvalidStatus, match="403"):
        connect(url, origin="https://example.org", subprotocols=["prefect"])
    with pytest.raises(InvalidStatus, match="403"):
        connect(url)
    with connect(url, subprotocols=["prefect"]) as socket, pytest.raises(ConnectionClosed):
        socket.send('{"type": "auth", "token": "admin:wrong"}')
        assert "auth_success" not in socket.recv(60)
        socket.recv(60)


def test_the_printed_addresses_need_no_password_in_their_own_home_and_it_is_kept_nowhere(
    run, ui, tracked, monkeypatch
):
    monkeypatch.setenv("PREFECT_API_URL", ui.api.replace("127.0.0.1", "localhost"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.mlflow_link.split("#")[0])
    said = run("train", "-m", *SMALL, "seed=1,2", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "out=r")
    assert [each.info.status for each in tracked("r")] == ["FINISHED"] * 2
    secret = ui.auth[1]
    assert holding(secret, ui.home, "r") == [ui.home / "password"]
    assert secret not in said.out + said.err + str(os.environ)


@pytest.mark.parametrize("theirs", [None, "me:wrong"])
def test_a_users_server_that_wants_a_password_never_gets_ours_and_costs_nothing(run, ui, monkeypatch, theirs):
    run("train", *SMALL, "out=r")
    before, sent = contents("r"), set()

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            sent.add(self.headers["Authorization"])
            self.send_error(200 if self.path.endswith("/health") else 401)

    if theirs:
        monkeypatch.setenv("PREFECT_API_AUTH_STRING", theirs)
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{server.server_port}/api")
        said = run("train", *SMALL, "seed=1", "out=r", status=2).err
        server.shutdown()
    assert "wants a password" in said and "PREFECT_API_AUTH_STRING" in said
    assert sent == {theirs and "Basic bWU6d3Jvbmc="} and contents("r") == before


def test_a_refused_cell_reaches_only_the_terminal_and_escaped(run, ui, tracked, quoting):
    said = run("train", *quoting, "estimator.C=2", "out=r", status=2).err
    assert f"{CELL}\\x1b[2J" in said
    with pytest.raises(InputError, match=CELL):
        run_train([*quoting[1:], "estimator.C=2", f"home={ui.home}", "out=r"], config_dir="mine")

    Path("inbox").mkdir()
    log = make_synthetic(rows=500).assign(score=lambda table: table.x1.astype(object))
    log.to_csv("inbox/1.csv", index=False)
    log.loc[7, "score"] = CELL
    log.to_csv("inbox/2\x1b[2J.csv", index=False)
    watch = ("data.prediction=score", "threshold=0", "data.sensitive=group")
    said = run("monitor", "data.path=inbox", *watch, "constraint=demographic_parity", "out=w", status=2)
    assert CELL in said.err and "2\\x1b[2J.csv" in said.err and "\x1b" not in said.out + said.err

    assert ui.task_states(tracked("r")[-1], 2)["select-candidate", "Failed"] == 1
    failed = ui.prefect("flow_runs/filter", flow_runs={"state": {"type": {"any_": ["FAILED"]}}})
    assert any("InputError" in each["state"]["message"] for each in failed)
    assert holding(CELL, ui.home, "r", "w") == []


def test_a_firing_prints_its_failure_and_stores_none_of_it(start, ui, tmp_path):
    table = make_synthetic(rows=2000)
    table.to_csv(tmp_path / "today.csv", index=False)
    study = ("data.path=today.csv", "data.label=label", "data.sensitive=group", "study.sizes=[500]")
    study += ("constraint=demographic_parity", "study.trials=1", "executor.workers=1")
    served = start("schedule", *study, "schedule.interval=3", f"home={ui.home}", "out=nightly")
    served.wait_for_output("Ctrl-C")
    pd.concat([table, table[:1].assign(label=CELL)]).to_csv(tmp_path / "today.csv", index=False)
    served.wait_for_output("This scheduled run failed")
    wanted = {
        "flows": {"name": {"any_": ["scheduled-study"]}},
        "flow_runs": {"state": {"type": {"any_": ["FAILED"]}}},
    }
    served.wait_for(lambda: ui.prefect("flow_runs/filter", **wanted), "the failure's record")
    served.press_ctrl_c()
    assert served.finish() == 0 and CELL in served.output
    assert holding(CELL, ui.home) == []


def test_earlier_results_stay_whole_until_all_their_successors_exist(run, tracked, quoting):
    run("train", "-m", *quoting, "estimator.C=0.5,1", "out=r")
    Path("r/notes.txt").write_text("mine")
    before = contents("r")
    for failing in (("-m", "estimator.C=0.5,2", "seed=1"), ("estimator.C=2",)):
        assert (
            "still holds the earlier run's results" in run("train", *quoting, *failing, "out=r", status=2).err
        )
        assert contents("r") == before

    said = run("train", "-m", *quoting, "estimator.C=0.5,0.7", "seed=1", "out=r").out
    jobs = pd.read_csv("r/summary.csv")["folder"].tolist()
    assert {path.name for path in Path("r").glob("[!.]*")} == {
        *jobs,
        "summary.csv",
        "multirun.yaml",
        "notes.txt",
    }
    assert "seed: 1" in Path("r", jobs[0], ".hydra/config.yaml").read_text()
    assert Path(tracked("r")[-1].data.tags["folder"], "model").is_dir()
    assert holding(".next-", "r") == [] and ".next-" not in said and not list(Path("r").glob(".next-*"))
