"""A job's MLflow run. A store that fails midway never costs the work: it is reported after."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import mlflow
from mlflow.entities import Dataset, DatasetInput
from mlflow.exceptions import MlflowException
from prefect.artifacts import create_link_artifact
from prefect.runtime import flow_run

from ..config.cache_keys import code_digest
from ..config.describing import parameters
from ..config.jobs import Job
from ..results.folder import unstaged
from ..runtime.adverts import advertised
from ..runtime.environment import exported
from ..runtime.servers import USUAL_MLFLOW_PORT
from .run_record import RECORD_FILE, RunRecord
from .store import FLOW_RUN_TAG, OWNER_TAG, Store, brief, drop_marker, marker_of, open_store

_MAX_PARAM_LENGTH = 6000


@dataclass
class TrackedRun:
    """Log inside `tolerating`, and only while `error` is None."""

    params: dict[str, str]
    tags: dict[str, str] = field(default_factory=dict)
    run_id: str | None = None
    error: str | None = None

    @contextmanager
    def tolerating(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each kind of store has errors of its own
            self.error = self.error or brief(error)

    def start(self, experiment_id: str, name: str) -> mlflow.ActiveRun:
        """Inside the run that is open, if any: ours for a child, or a notebook's own."""
        return mlflow.start_run(experiment_id=experiment_id, run_name=name[:250], tags=self.tags, nested=True)

    def log_params(self, **more: object) -> None:
        mlflow.log_params(
            {key: str(value)[:_MAX_PARAM_LENGTH] for key, value in {**self.params, **more}.items()}
        )


@contextmanager
def tracked_run(job: Job, command: str) -> Iterator[TrackedRun]:
    """The run is MLflow's active one for the block, and is linked from the Prefect flow run."""
    run, marker = TrackedRun(parameters(job, command)), None
    with ExitStack() as stack:
        with run.tolerating():
            store = open_store(job.config.home)
            stack.enter_context(exported({"MLFLOW_TRACKING_URI": store.uri, "MLFLOW_RUN_ID": ""}))
            marker = store.claim_marker()
            stack.callback(marker.release)
            record = RunRecord.of(job, command)
            run.tags = job.tags | {
                "command": command,
                "code_digest": code_digest(),
                FLOW_RUN_TAG: str(flow_run.id),
                OWNER_TAG: marker_of(marker).name,
                "folder": str(unstaged(job.folder.absolute())),
                **({"git_commit": record.git.id, "git_dirty": str(record.git.dirty)} if record.git else {}),
            }
            run.run_id = run.start(store.experiment_id, f"{command} {job.run_name}").info.run_id
            run.log_params()
            mlflow.log_text(record.to_yaml(), RECORD_FILE)
            log_dataset(store, run.run_id, _dataset(job))
        if marker is None or run.run_id is None:
            yield run
            return
        status = "KILLED"  # MLflow's own `with` would call Ctrl-C a failure
        try:
            _link_from_prefect(store, run.run_id, job)
            yield run
            status = "FINISHED" if run.error is None else "FAILED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            with run.tolerating():
                mlflow.end_run(status)
            if run.error is None:  # otherwise the next start closes whatever is open
                drop_marker(marker)


def _dataset(job: Job) -> Dataset:
    path, name = job.config.data.path, job.config.data_name
    source = json.dumps({"uri": name if path is None else str(path.absolute())})
    return Dataset(name, job.dataset.digest[:12], "local", source)


def log_dataset(store: Store, run_id: str, dataset: Dataset) -> None:
    inputs = [DatasetInput(dataset, tags=[])]
    try:
        store.client.log_inputs(run_id, inputs)
    except MlflowException:
        # MLflow looks for the dataset and then inserts it, so of two runs that bring a new one, one can lose.
        store.client.log_inputs(run_id, inputs)


def _link_from_prefect(store: Store, run_id: str, job: Job) -> None:
    port = job.config.ui.mlflow_port or USUAL_MLFLOW_PORT
    link = store.link(f"runs/{run_id}", advertised(store.advert) or f"http://127.0.0.1:{port}")
    remark = "" if store.is_served else " `fair-seldonian ui` serves it."
    create_link_artifact(link, "Open the MLflow run", "mlflow-run", f"MLflow run {run_id}.{remark}")
