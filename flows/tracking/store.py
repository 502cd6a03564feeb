"""Opens the MLflow store safely, and closes the runs that a killed command left open."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout
from mlflow import MlflowClient

from fair_seldonian.errors import InputError

from ..config.cache_keys import digest

EXPERIMENT = "fair-seldonian"
FLOW_RUN_TAG = "prefect_flow_run"
OWNER_TAG = "fair_seldonian.owner"


@dataclass(frozen=True)
class Store:
    home: Path
    uri: str
    client: MlflowClient
    experiment_id: str

    def claim_marker(self) -> FileLock:
        """A lock to hold while our runs are open. If we die it comes free, which tells the next start."""
        with _home_lock(self.home):
            lock = FileLock(self.home / "open-runs" / f"{digest(self.uri)[:8]}-{uuid.uuid4().hex}.lock")
            lock.acquire()
            marker_of(lock).touch()
        return lock

    def close_abandoned_runs(self) -> set[str]:
        """Returns the Prefect flow runs that they belonged to."""
        flow_runs = set()
        with _home_lock(self.home), _explained(self.uri):
            for marker in (self.home / "open-runs").glob(f"{digest(self.uri)[:8]}-{'?' * 32}"):
                lock = FileLock(marker.with_suffix(".lock"), timeout=0)
                with suppress(Timeout), lock:  # held by a command that is still at work
                    query = f"attributes.status = 'RUNNING' and tags.`{OWNER_TAG}` = '{marker.name}'"
                    for run in self.client.search_runs([self.experiment_id], query):
                        self.client.set_terminated(run.info.run_id, "KILLED")
                        flow_runs.add(run.data.tags[FLOW_RUN_TAG])
                    drop_marker(lock)
        return flow_runs

    def link(self, page: str, address: str) -> str:
        """To a page of our experiment, at the user's server or else at `address`."""
        server = without_password(self.uri).rstrip("/") if self.is_served else address
        # Without workflowType, MLflow opens in its view for language models.
        return f"{server}/#/experiments/{self.experiment_id}/{page}?workflowType=machine_learning"

    @property
    def is_served(self) -> bool:
        return self.uri.startswith(("http://", "https://"))


def marker_of(lock: FileLock) -> Path:
    return Path(lock.lock_file).with_suffix("")


def drop_marker(lock: FileLock) -> None:
    """Call once none of its runs is open."""
    marker_of(lock).unlink(missing_ok=True)
    lock.release(force=True)
    Path(lock.lock_file).unlink(missing_ok=True)


def tracking_uri(home: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home / 'mlflow.db'}"


def without_password(text: str) -> str:
    return re.sub(r"://[^/@\s]*@", "://", text)


def prepare_store(home: Path) -> Store:
    """Check at the start of a command that runs can be logged."""
    _open.cache_clear()
    with _explained(tracking_uri(home)):
        return open_store(home)


@contextmanager
def _explained(uri: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each kind of store has errors of its own
        advice = (
            "Start it, or unset MLFLOW_TRACKING_URI to log in home."
            if "MLFLOW_TRACKING_URI" in os.environ
            else ""
        )
        raise InputError(
            without_password(
                f"The MLflow tracking store at {uri} cannot be reached: {brief(error)}\n{advice}"
            ).strip()
        ) from error


def open_store(home: Path) -> Store:
    return _open(home, tracking_uri(home))


def brief(error: BaseException) -> str:
    """The first cause, which says "Connection refused" where the last says five lines."""
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return without_password((str(error).splitlines() or [type(error).__name__])[0][:300])


def _home_lock(home: Path) -> FileLock:
    home.mkdir(parents=True, exist_ok=True)
    return FileLock(home / "mlflow.lock")


@cache
def _open(home: Path, uri: str) -> Store:
    # Two processes that create the database at once can ruin it, and so can one that is killed.
    with _home_lock(home):
        database, unfinished = home / "mlflow.db", home / "mlflow.db.unfinished"
        is_ours = uri == f"sqlite:///{database}"
        if is_ours and (unfinished.exists() or not database.exists()):
            unfinished.touch()
            for leftover in (database, home / "mlflow.db-journal"):
                leftover.unlink(missing_ok=True)
        client = MlflowClient(uri)
        experiment = client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            has_server = uri.startswith(("http", "databricks"))
            location = None if has_server else (home / "artifacts").as_uri()
            tags = {"mlflow.experimentKind": "custom_model_development"}
            experiment = client.get_experiment(client.create_experiment(EXPERIMENT, location, tags))
        elif experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        if is_ours:
            unfinished.unlink(missing_ok=True)
    return Store(home, uri, client, experiment.experiment_id)
