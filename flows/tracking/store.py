"""Opens the MLflow store safely, finds runs in it, links to them, and closes those that a killed command left open."""

import logging
import os
import re
import shlex
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException

from fair_seldonian.errors import InputError

from ..config.code import digest
from ..config.schema import Config
from ..runtime.failures import brief, without_password
from ..runtime.home import creating
from ..runtime.internals import local_path, relocate
from ..runtime.servers import USUAL_MLFLOW_PORT, choose_port, is_published, published_address
from ..runtime.terminal import note
from .schema_upgrade import check_schema

EXPERIMENT = "fair-seldonian"
FLOW_RUN_TAG, OWNER_TAG = "prefect_flow_run", "fair_seldonian.owner"
COMPARISON_TAG, PARENT_TAG = "comparison", "mlflow.parentRunId"  # the first is on a sweep's own run
_PORTS_TRIED = 100

# MLflow logs the traceback of each database error that it then raises, and that we report in a line.
logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: not record.exc_info)


class OpenRunLock:
    """A file that is locked while a command has runs open. If that dies the lock comes free, which tells the next.

    It holds the path at which it was made, and then the id of any flow run to close.
    """

    def __init__(self, home: Path, flow_run: str = "") -> None:
        self.path = home / "open-runs" / f"{digest(tracking_uri(home))[:8]}-{uuid.uuid4().hex}"
        self.lock = FileLock(self.path.with_suffix(".lock"))
        with _home_lock(home):
            self.lock.acquire()
            self.path.write_bytes(os.fsencode(f"{self.path}\0{flow_run}"))

    def close(self) -> None:
        """Once none of its runs is open."""
        _remove_marker(self.path, self.lock)


def _remove_marker(path: Path, lock: FileLock) -> None:
    path.unlink(missing_ok=True)
    lock.release(force=True)
    path.with_suffix(".lock").unlink(missing_ok=True)


@dataclass(frozen=True)
class Store:
    home: Path
    uri: str
    client: MlflowClient
    experiment_id: str

    def search(self, query: str, experiments: Iterable[str] | None = None) -> list[Run]:
        """Deleted ones too. By default in every experiment."""
        return list(
            _all(self.client.search_runs, list(experiments or self._experiments()), query, ViewType.ALL)
        )

    def highest(self, metric: str, query: str) -> float:
        """Over every experiment's runs, deleted ones too. 0 if none has it."""
        query, order = f"{query} and metrics.{metric} > 0", [f"metrics.{metric} DESC"]
        found = self.client.search_runs(self._experiments(), query, ViewType.ALL, 1, order)
        return found[0].data.metrics[metric] if found else 0

    def _experiments(self) -> list[str]:
        return [each.experiment_id for each in _all(self.client.search_experiments, ViewType.ALL)]

    def latest(self, query: str) -> Run | None:
        return next(iter(self.client.search_runs([self.experiment_id], query, max_results=1)), None)

    def close_abandoned_runs(self) -> set[str]:
        """Returns the Prefect flow runs that were open with them."""
        flow_runs = set()
        with _home_lock(self.home), _explained(self.uri):
            # Those of other addresses too: our own database has a new one once its home is copied.
            for marker in (self.home / "open-runs").glob(f"{'?' * 8}-{'?' * 32}"):
                lock = FileLock(marker.with_suffix(".lock"), timeout=0)
                # Passed over if its command is still at work, or has just ended.
                with suppress(Timeout, FileNotFoundError), lock:
                    made_at, _, flow_run = os.fsdecode(marker.read_bytes()).partition("\0")
                    if (
                        not _is_in(self.home, self.uri)
                        and os.path.exists(made_at)
                        and not marker.samefile(made_at)
                    ):
                        continue  # a copy, whose command may be at work in the original home, on this same store
                    runs = self.search(
                        f"attributes.status = 'RUNNING' and tags.`{OWNER_TAG}` = '{marker.name}'"
                    )
                    runs = [each for each in runs if each.info.lifecycle_stage == "active"]
                    for run in runs:
                        self.client.set_terminated(run.info.run_id, "KILLED")
                    flow_runs |= {flow_run, *(run.data.tags.get(FLOW_RUN_TAG, "") for run in runs)}
                    if runs or flow_run or marker.name.startswith(digest(self.uri)[:8]):
                        _remove_marker(marker, lock)
        return flow_runs - {""}

    def fetch(self, run: Run, names: Collection[str], folder: Path) -> dict[str, Path]:
        """Those of `names` that the run holds."""
        run_id = run.info.run_id
        try:
            held = [
                each.path
                for each in self.client.list_artifacts(run_id)
                if each.path in names and not each.is_dir
            ]
            return {name: Path(self.client.download_artifacts(run_id, name, str(folder))) for name in held}
        except (MlflowException, OSError) as error:
            raise InputError(
                f"The files of the MLflow run {run_id} cannot be read: {brief(error)}"
            ) from error

    def link(self, page: str, address: str) -> str:
        """To a page of our experiment, at the user's server or else at `address`."""
        return (
            f"{without_password(self.uri).rstrip('/') if self.is_served else address}/{self.fragment(page)}"
        )

    def fragment(self, page: str) -> str:
        """Without workflowType, MLflow opens in its view for language models."""
        return f"#/experiments/{self.experiment_id}/{page}{'&' if '?' in page else '?'}workflowType=machine_learning"

    @property
    def ui_folder(self) -> Path:
        """Where a running `ui` leaves its address. One that serves another store is of no use to us."""
        return self.home / "mlflow-ui" / ("" if _is_in(self.home, self.uri) else digest(self.uri)[:8])

    @property
    def is_served(self) -> bool:
        return self.uri.startswith(("http://", "https://"))


def _all(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """Every search of MLflow's is paged."""
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))


def tracking_uri(home: Path) -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    # This home's `ui` serves this home's database, which we can open without its password.
    if not uri or (uri.startswith("http://") and is_published(home / "mlflow-ui", uri)):
        return f"sqlite:///{home / 'mlflow.db'}"
    return uri


def artifact_root(home: Path, uri: str) -> str:
    """Beside a database that is a file, where all who share it can reach them. Else in `home`."""
    folder = home
    if uri.startswith("sqlite:///") and not _is_in(home, uri):
        folder = Path(os.path.abspath(uri.removeprefix("sqlite:///").partition("?")[0])).parent
    return (folder / "artifacts").as_uri()


def prepare_store(home: Path) -> Store:
    """Check at the start of a command that runs can be logged."""
    forget_store()
    with _explained(tracking_uri(home)):
        return open_store(home)


def forget_store() -> None:
    """It may have been moved, or its experiment deleted, since this process's last command."""
    _open.cache_clear()


def open_store(home: Path) -> Store:
    return _open(home, tracking_uri(home), os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT)


def find_run(home: Path, run_id: str) -> tuple[Store, Run]:
    uri = tracking_uri(home)
    missing = InputError(
        f"MLflow at {without_password(uri)} has no run {run_id}. Check home= or MLFLOW_TRACKING_URI."
    )
    if uri == f"sqlite:///{home / 'mlflow.db'}" and not (home / "mlflow.db").exists():
        raise missing
    store = prepare_store(home)
    try:
        return store, store.client.get_run(run_id)
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            raise missing from error
        raise InputError(f"MLflow cannot give the run {run_id}: {brief(error)}") from error


def is_one_size(run: Run) -> bool:
    """A child of a study's run. Other runs can have a parent too, such as a notebook's."""
    return "n" in run.data.params and PARENT_TAG in run.data.tags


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


def _home_lock(home: Path) -> FileLock:
    home.mkdir(parents=True, exist_ok=True)
    return FileLock(home / "mlflow.lock")


def _is_in(home: Path, uri: str) -> bool:
    """Whether it is the home's own database, however the user has spelled it."""
    path = uri.removeprefix("sqlite:///")
    return path != uri and os.path.realpath(path) == os.path.realpath(home / "mlflow.db")


@cache
def _open(home: Path, uri: str, experiment: str) -> Store:
    database = home / "mlflow.db"
    # Two processes that create the database at once can ruin it, and so can one that is killed.
    with _home_lock(home), creating(database) if uri == f"sqlite:///{database}" else nullcontext():
        if re.match("sqlite|postgresql|mysql|mssql", uri):
            check_schema(uri, None if os.environ.get("MLFLOW_TRACKING_URI") else database)
        client = MlflowClient(uri)
        if _is_in(home, uri):
            relocate(home, EXPERIMENT, OWNER_TAG)
        places = []
        if not uri.startswith(("http", "databricks")):
            places = [artifact_root(home, uri), (home / "artifacts").as_uri()]
        return Store(home, uri, client, _experiment(client, experiment, places))


def _experiment(client: MlflowClient, wanted: str, places: list[str]) -> str:
    """Or the next free name, if it was deleted or keeps its files in somebody else's home.

    A deleted one keeps its name, and restoring it would bring back its runs. Where its files go is fixed for its life.
    `places` are ours for files, or none if a server keeps them.
    """
    why = ""
    for name in chain([wanted], (f"{wanted}-{number}" for number in count(2))):
        if (found := client.get_experiment_by_name(name)) is None:
            break
        place = found.artifact_location
        we_made_it = OWNER_TAG in found.tags or (
            name == EXPERIMENT and re.fullmatch("file:.*/artifacts", place)
        )
        if found.lifecycle_stage == "deleted":
            why = why or "was deleted"
        elif we_made_it and places and place.startswith("file:") and _real(place) not in map(_real, places):
            why = why or "keeps its files in another home"
        else:
            return found.experiment_id
    if why:
        note(f"The MLflow experiment {wanted} {why}, so new runs go to {name}.")
    tags = {"mlflow.experimentKind": "custom_model_development", OWNER_TAG: "fair-seldonian"}
    return client.create_experiment(name, next(iter(places), None), tags)


def _real(place: str) -> str:
    return os.path.realpath(local_path(place))


def report_page(run_id: str) -> str:
    """A run's first page folds its description away at the bottom. This one opens on the verdict."""
    return f"runs/{run_id}/artifacts/report.html"


def ui_address(config: Config) -> tuple[str, str | None]:
    """For `Store.link`, with the command that starts the UI there if nothing serves it yet."""
    store = open_store(config.home)
    running = "" if store.is_served else published_address(store.ui_folder)
    if running is not None:
        return running, None
    port = config.ui.mlflow_port or _free_port()
    command = ["fair-seldonian", "ui", f"home={config.home}"]
    if port != USUAL_MLFLOW_PORT:
        command.append(f"ui.mlflow_port={port}")
    return f"http://127.0.0.1:{port}", shlex.join(command)


def print_links(config: Config, pages: Mapping[str, str]) -> None:
    address, command = ui_address(config)
    print(f"\nIn MLflow, once you have started `{command}`:" if command else "\nIn MLflow:")
    for what, page in pages.items():
        print(f"  the {what + ':':9}{open_store(config.home).link(page, address)}")


def _free_port() -> int:
    """Whatever holds the usual one, such as the `ui` of another home, would not show our runs."""
    ports = range(USUAL_MLFLOW_PORT, USUAL_MLFLOW_PORT + _PORTS_TRIED)
    return next((port for port in ports if choose_port(None, port, "ui.mlflow_port")), USUAL_MLFLOW_PORT)
