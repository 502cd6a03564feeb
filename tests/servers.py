"""Real servers, as fixtures for any test.

One `fair-seldonian ui` serves the whole session. `run` calls a command in this process, which
saves its imports; `start` gives it a process of its own, to be killed or left running.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pytest

from fair_seldonian.flows.cli import main

PATIENCE_SECONDS = 240  # a bound on a hang, not a measure of speed
SERVER_VARIABLES = ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "PREFECT_HOME", "MLFLOW_TRACKING_URI")


@pytest.fixture(scope="session", autouse=True)
def no_servers_of_the_shell():
    """The tests must neither log to a developer's own servers nor depend on them."""
    with pytest.MonkeyPatch.context() as patch:
        for name in SERVER_VARIABLES:
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def no_server_left_set():
    """One left set would fail some later test instead, and only when the two share a worker."""
    before = [os.environ.get(name) for name in SERVER_VARIABLES]
    yield
    assert [os.environ.get(name) for name in SERVER_VARIABLES] == before


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


class Started:
    """A program in a process group of its own, as a shell would start it."""

    def __init__(self, command, folder, variables):
        environment = {key: value for key, value in os.environ.items() if key not in SERVER_VARIABLES}
        self.log = folder / f"process-{time.monotonic_ns()}.log"
        self.helpers = set()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [str(part) for part in command],
                cwd=folder,
                env=environment | variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell's background jobs ignore Ctrl-C, and their children would inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return self.log.read_text()

    def wait_for(self, condition, what):
        def met():
            alive = self.process.poll() is None
            value = condition()
            assert value or alive, f"ended before {what}:\n{self.output}"
            return value

        return wait_until(met, what)

    def wait_for_output(self, pattern):
        return self.wait_for(lambda: re.search(pattern, self.output), pattern)

    def note_helpers(self):
        with suppress(psutil.NoSuchProcess):
            self.helpers |= set(psutil.Process(self.process.pid).children(recursive=True))

    def press_ctrl_c(self):
        self.note_helpers()
        os.killpg(self.process.pid, signal.SIGINT)

    def send(self, number):
        self.note_helpers()
        self.process.send_signal(number)

    def finish(self):
        return self.process.wait(PATIENCE_SECONDS)

    def living_helpers(self):
        living = []
        for helper in self.helpers:
            with suppress(psutil.NoSuchProcess):
                if helper.is_running() and helper.status() != psutil.STATUS_ZOMBIE:
                    living.append(helper)
        return living

    def wait_for_helpers_to_end(self):
        assert self.helpers
        wait_until(lambda: not self.living_helpers(), "the command's servers and workers to end")

    def clean_up(self):
        if self.process.poll() is None:
            self.send(signal.SIGKILL)
            self.finish()
        for helper in self.living_helpers():
            with suppress(psutil.NoSuchProcess):
                helper.kill()


def program(name):
    return Path(sys.executable).with_name(name)


@dataclass
class Ui:
    home: Path
    mlflow_link: str
    prefect_link: str

    @property
    def api(self):
        return f"{self.prefect_link}/api"

    @property
    def store(self):
        """For a command with a home of its own: creating an MLflow store takes seconds."""
        return f"sqlite:///{self.home / 'mlflow.db'}"

    @property
    def password(self):
        return (self.home / "password").read_text().strip()

    @property
    def auth(self):
        return tuple(self.password.split(":"))

    def prefect(self, path, **body):
        response = httpx.post(f"{self.api}/{path}", json=body, auth=self.auth, timeout=PATIENCE_SECONDS)
        return response.raise_for_status().json()

    def task_states(self, mlflow_run, expected):
        """How often each task of a run ended in each state, once the server has recorded them all."""
        flow_runs = {"id": {"any_": [mlflow_run.data.tags["prefect_flow_run"]]}}

        def recorded():
            tasks = self.prefect("task_runs/filter", flow_runs=flow_runs)
            final = [task for task in tasks if task["state_type"] in ("COMPLETED", "FAILED")]
            return len(final) >= expected and tasks

        tasks = wait_until(recorded, "Prefect's task records")
        return Counter((re.sub(r"-\w{3}$|=.*", "", task["name"]), task["state_name"]) for task in tasks)


@pytest.fixture(scope="session")
def ui(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    home = folder / "a home"
    command = [program("fair-seldonian"), "ui", f"home={home}", "ui.mlflow_port=0", "ui.prefect_port=0"]
    served = Started(command, folder, {})
    try:
        links = served.wait_for_output(r"MLflow:\s+(\S+)\nPrefect: (\S+)\n")
        yield Ui(home, *links.groups())
    finally:
        served.clean_up()


@pytest.fixture
def servers(ui, monkeypatch):
    """For commands with a home of their own, which would otherwise each start a server and make a store."""
    monkeypatch.setenv("PREFECT_API_URL", ui.api)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", ui.password)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def run(ui, tmp_path, monkeypatch, capsys):
    """Run a command in `tmp_path`, with the shared home."""
    monkeypatch.chdir(tmp_path)
    for name in SERVER_VARIABLES:
        monkeypatch.delenv(name, raising=False)

    def run_command(command, *arguments, status=0):
        capsys.readouterr()
        finished = Finished(main([command, f"home={ui.home}", *arguments]), *capsys.readouterr())
        assert finished.status == status, finished.out + finished.err
        return finished

    return run_command


@pytest.fixture
def start(tmp_path, request):
    started = []

    def start_program(*arguments, name="fair-seldonian", **variables):
        if "ui" in request.fixturenames:
            shared = request.getfixturevalue("ui")
            if variables.get("PREFECT_API_URL") == shared.api:  # another home's server, so the user's own
                variables.setdefault("PREFECT_API_AUTH_STRING", shared.password)
        started.append(Started([program(name), *arguments], tmp_path, variables))
        return started[-1]

    yield start_program
    for each in started:
        each.clean_up()


@pytest.fixture
def dask_cluster(start, tmp_path):
    def start_cluster(workers):
        contact = tmp_path / "scheduler.json"
        private = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
        scheduler = start("scheduler", *private, "--port=0", f"--scheduler-file={contact}", name="dask")
        scheduler.wait_for(lambda: contact.exists() and contact.read_text().endswith("}"), "the scheduler")
        address = json.loads(contact.read_text())["address"]
        started = [
            start(
                "worker",
                address,
                *private,
                "--nthreads=1",
                "--no-nanny",
                f"--local-directory=w{number}",
                name="dask",
                DASK_LOGGING__DISTRIBUTED="info",
            )
            for number in range(workers)
        ]
        for worker in started:
            worker.wait_for_output("Registered to")
        return address, started

    return start_cluster


@pytest.fixture
def tracked(ui):
    """The jobs' MLflow runs in a folder or below it, oldest first. Or their children, or the sweeps' own."""
    from mlflow import MlflowClient

    def runs(folder, home=ui.home, children=False, comparisons=False):
        client = runs.client = MlflowClient(f"sqlite:///{home / 'mlflow.db'}")
        experiment = client.get_experiment_by_name("fair-seldonian")
        return [
            run
            for run in client.search_runs([experiment.experiment_id], order_by=["start_time ASC"])
            if Path(run.data.tags["folder"]).is_relative_to(Path(folder).absolute())
            and ("mlflow.parentRunId" in run.data.tags) == children
            and ("comparison" in run.data.tags) == comparisons
        ]

    return runs


@pytest.fixture(scope="session")
def study_files():
    return {
        *("trials.parquet", "summary.csv", "ranking.csv", "pairs.csv", "summary.tex"),
        *("study.json", "study.png", "study.pdf", "report.html"),
    }
