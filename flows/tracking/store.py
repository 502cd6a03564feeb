"""Opens the MLflow store safely, and closes the runs that a killed command left open."""

import logging
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES

from fair_seldonian.errors import InputError

from ..config.cache_keys import digest
from ..runtime.adverts import is_advertised
from ..runtime.home import mlflow_ui
from ..runtime.terminal import note
from .migration import check_schema
from .relocation import relocate

EXPERIMENT = "fair-seldonian"
FLOW_RUN_TAG = "prefect_flow_run"
COMPARISON_TAG = "comparison"  # on a sweep's own run
OWNER_TAG = "fair_seldonian.owner"

# MLflow logs the traceback of each database error that it then raises, and that we report in a line.
logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: not record.exc_info)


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
            marker_of(lock).write_bytes(os.fsencode(marker_of(lock)))
        return lock

    def close_abandoned_runs(self) -> set[str]:
        """Returns the Prefect flow runs that they belonged to."""
        flow_runs = set()
        with _home_lock(self.home), _explained(self.uri):
            # Those of other addresses too: our own database has a new one once its home is copied.
            for marker in (self.home / "open-runs").glob(f"{'?' * 8}-{'?' * 32}"):
                if not _is_in(self.home, self.uri) and _is_a_copy(marker):
                    continue  # its command may be at work in the original home, on this same store
                lock = FileLock(marker.with_suffix(".lock"), timeout=0)
                with suppress(Timeout), lock:  # held by a command that is still at work
                    query = f"attributes.status = 'RUNNING' and tags.`{OWNER_TAG}` = '{marker.name}'"
                    # Its command may have had another MLFLOW_EXPERIMENT_NAME.
                    others = (each.experiment_id for each in self.client.search_experiments())
                    runs = self.client.search_runs(list({self.experiment_id, *others}), query)
                    for run in runs:
                        self.client.set_terminated(run.info.run_id, "KILLED")
                        if FLOW_RUN_TAG in run.data.tags:  # a sweep's own run has none
                            flow_runs.add(run.data.tags[FLOW_RUN_TAG])
                    if runs or marker.name.startswith(digest(self.uri)[:8]):
                        drop_marker(lock)
        return flow_runs

    def link(self, page: str, address: str) -> str:
        """To a page of our experiment, at the user's server or else at `address`."""
        server = without_password(self.uri).rstrip("/") if self.is_served else address
        # Without workflowType, MLflow opens in its view for language models.
        page += f"{'&' if '?' in page else '?'}workflowType=machine_learning"
        return f"{server}/#/experiments/{self.experiment_id}/{page}"

    @property
    def advert(self) -> Path:
        """Where a running `ui` leaves its address. One that serves another store is of no use to us."""
        folder = mlflow_ui(self.home)
        return folder if _is_in(self.home, self.uri) else folder / digest(self.uri)[:8]

    @property
    def is_served(self) -> bool:
        return self.uri.startswith(("http://", "https://"))


def marker_of(lock: FileLock) -> Path:
    return Path(lock.lock_file).with_suffix("")


def _is_a_copy(marker: Path) -> bool:
    """A marker holds the path at which it was made."""
    with suppress(OSError):
        return not marker.samefile(os.fsdecode(marker.read_bytes()))
    return False


def drop_marker(lock: FileLock) -> None:
    """Call once none of its runs is open."""
    marker_of(lock).unlink(missing_ok=True)
    lock.release(force=True)
    Path(lock.lock_file).unlink(missing_ok=True)


def tracking_uri(home: Path) -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    # This home's `ui` serves this home's database, which we can open without its password.
    if not uri or (uri.startswith("http://") and is_advertised(mlflow_ui(home), uri)):
        return f"sqlite:///{home / 'mlflow.db'}"
    return uri


def without_password(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


def prepare_store(home: Path) -> Store:
    """Check at the start of a command that runs can be logged."""
    forget_store()
    with _explained(tracking_uri(home)):
        return open_store(home)


def forget_store() -> None:
    """It may have been moved, or its experiment deleted, since this process's last command."""
    _open.cache_clear()


@contextmanager
def _explained(uri: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(without_password(str(error))) from None
    except Exception as error:  # each kind of store has errors of its own
        advice = (
            "Start it, or unset MLFLOW_TRACKING_URI to log in home."
            if "MLFLOW_TRACKING_URI" in os.environ
            else ""
        )
        fault = "cannot be opened" if uri.startswith("sqlite") else "cannot be reached"
        if isinstance(error, MlflowException) and error.get_http_status_code() in (401, 403):
            fault = "wants a password, and got none or a wrong one"
            advice = "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        raise InputError(
            without_password(f"The MLflow tracking store at {uri} {fault}: {brief(error)}\n{advice}").strip()
        ) from error


def open_store(home: Path) -> Store:
    return _open(home, tracking_uri(home), os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT)


def brief(error: BaseException) -> str:
    """The first cause, which says "Connection refused" where the last says five lines."""
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return without_password((str(error).splitlines() or [type(error).__name__])[0][:300])


def _home_lock(home: Path) -> FileLock:
    home.mkdir(parents=True, exist_ok=True)
    return FileLock(home / "mlflow.lock")


def _is_in(home: Path, uri: str) -> bool:
    """Whether it is the home's own database, however the user has spelled it."""
    path = uri.removeprefix("sqlite:///")
    return path != uri and os.path.realpath(path) == os.path.realpath(home / "mlflow.db")


@cache
def _open(home: Path, uri: str, experiment: str) -> Store:
    # Two processes that create the database at once can ruin it, and so can one that is killed.
    with _home_lock(home):
        database, unfinished = home / "mlflow.db", home / "mlflow.db.unfinished"
        is_ours = uri == f"sqlite:///{database}"
        if is_ours and (unfinished.exists() or not database.exists()):
            unfinished.touch()
            for leftover in (database, home / "mlflow.db-journal"):
                leftover.unlink(missing_ok=True)
        if re.split("[+:]", uri)[0] in DATABASE_ENGINES:
            check_schema(uri, None if os.environ.get("MLFLOW_TRACKING_URI") else database)
        client = MlflowClient(uri)
        if _is_in(home, uri):
            relocate(home, EXPERIMENT, OWNER_TAG)
        has_server = uri.startswith(("http", "databricks"))
        experiment_id = _experiment(client, experiment, None if has_server else (home / "artifacts").as_uri())
        if is_ours:
            unfinished.unlink(missing_ok=True)
    return Store(home, uri, client, experiment_id)


def _experiment(client: MlflowClient, wanted: str, location: str | None) -> str:
    """A deleted experiment keeps its name, and restoring it would bring back its runs. So we take the next."""
    name, numbers = wanted, count(2)
    while (found := client.get_experiment_by_name(name)) and found.lifecycle_stage == "deleted":
        name = f"{wanted}-{next(numbers)}"
    if found:
        return found.experiment_id
    if name != wanted:
        note(f"The MLflow experiment {wanted} was deleted, so new runs go to {name}.")
    tags = {"mlflow.experimentKind": "custom_model_development", OWNER_TAG: "fair-seldonian"}
    return client.create_experiment(name, location, tags)
