"""What a job sends to MLflow. A store that fails midway never costs the work: it is reported after."""

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow.entities import Dataset, DatasetInput, Metric, Param
from mlflow.exceptions import MlflowException
from prefect.runtime import flow_run

from fair_seldonian.settings import Settings

from .cache_keys import code_digest
from .environment import exported
from .failures import RunFailed
from .jobs import Job
from .tracking_store import FLOW_RUN_TAG, OWNER_TAG, Store, brief, open_store

_MAX_PARAM_LENGTH = 6000
_MODEL_REQUIREMENTS = ("fair-seldonian-pipeline", "mlflow", "numpy", "pandas", "scikit-learn", "skops")


def parameters(job: Job, settings: Settings) -> dict[str, object]:
    """Flat, and the same for `train` and `study`, so that any two runs compare."""
    config = job.config
    data = config.data.model_dump(mode="json", exclude_defaults=True)
    if config.data.path is not None:
        data.pop("name", None)
    constraint = config.constraint.model_dump(mode="json", exclude_defaults=True)
    if config.constraint.expression is not None:
        constraint = {"expression": config.constraint.expression}
    return {
        **{"algorithm" if key == "variant" else key: value for key, value in settings.describe().items()},
        **{f"constraint.{key}": value for key, value in constraint.items()},
        **{f"estimator.{key}": value for key, value in config.estimator.items() if key != "_target_"},
        **{f"data.{key}": value for key, value in data.items()},
        "data_rows": len(job.dataset),
        "data_digest": job.dataset.digest,
    }


class TrackedRun:
    """One MLflow run. After a failure, kept in `error`, further calls do nothing."""

    def __init__(self, job: Job, command: str, params: Mapping[str, object]) -> None:
        self.run_id: str | None = None
        self.error: str | None = None
        self._job, self._params, self._name = job, dict(params), f"{command} {job.run_name}"
        self._tags = {
            **job.tags,
            "command": command,
            "code_digest": code_digest(),
            FLOW_RUN_TAG: str(flow_run.id),
            "folder": str(job.folder.absolute()),
        }

    def _attempt(self, action: Callable[[Store], object]) -> None:
        if self.error is None:
            try:
                action(open_store(self._job.config.home))
            except Exception as error:  # each kind of store has errors of its own
                self.error = brief(error)

    @contextmanager
    def opened(self) -> Iterator["TrackedRun"]:
        with ExitStack() as stack:
            self._attempt(lambda store: stack.enter_context(self._running(store)))
            yield self

    @contextmanager
    def _running(self, store: Store) -> Iterator[None]:
        with store.ownership() as owner:
            self._tags[OWNER_TAG] = owner.marker.name
            self.run_id = self._create(store, self._name, self._params, self._tags)
            status = "KILLED"
            try:
                self._attempt(self._log_dataset)
                yield
                status = "FINISHED" if self.error is None else "FAILED"
            except Exception:
                status = "FAILED"
                raise
            finally:
                try:
                    store.client.set_terminated(self.run_id, status)
                except Exception as error:  # the marker stays, and the next start closes the run
                    self.error = self.error or brief(error)
                else:
                    if self.error is None and status == "FINISHED":  # otherwise a child may be open
                        owner.forget()

    @staticmethod
    def _create(store: Store, name: str, params: Mapping[str, object], tags: dict[str, str]) -> str:
        run_id = store.client.create_run(store.experiment_id, run_name=name[:250], tags=tags).info.run_id
        values = [Param(key, str(value)[:_MAX_PARAM_LENGTH]) for key, value in params.items()]
        store.client.log_batch(run_id, params=values)
        return run_id

    def _log_dataset(self, store: Store) -> None:
        path, name = self._job.config.data.path, self._job.config.data_name
        source = json.dumps({"uri": name if path is None else str(path.absolute())})
        dataset = Dataset(name, self._job.dataset.digest[:12], "local", source)
        log_dataset(store, str(self.run_id), dataset)

    def log_metrics(self, by_rows: Mapping[int, Mapping[str, float]]) -> None:
        """The number of rows is the step, so that MLflow draws each metric against n."""
        metrics = [metric for rows, values in by_rows.items() for metric in _metrics(values, rows)]
        self._attempt(lambda store: store.client.log_batch(str(self.run_id), metrics=metrics))

    def log_child(self, rows: int, values: Mapping[str, float]) -> None:
        def log(store: Store) -> None:
            tags = self._tags | {"mlflow.parentRunId": str(self.run_id)}
            child = self._create(store, f"n={rows} | {self._job.label}", self._params | {"n": rows}, tags)
            store.client.log_batch(child, metrics=_metrics(values, rows))
            store.client.set_terminated(child)

        self._attempt(log)

    def log_files(self, paths: Iterable[Path]) -> None:
        def log(store: Store) -> None:
            for path in paths:
                store.client.log_artifact(str(self.run_id), str(path))

        self._attempt(log)

    def log_model(self, folder: Path) -> None:
        def log(store: Store) -> None:
            with exported({"MLFLOW_TRACKING_URI": store.uri}), mlflow.start_run(self.run_id):
                mlflow.pyfunc.log_model(
                    name="model",
                    python_model=str(Path(__file__).with_name("mlflow_model.py")),
                    artifacts={"model": str(folder.absolute())},
                    pip_requirements=[f"{name}=={version(name)}" for name in _MODEL_REQUIREMENTS],
                )

        self._attempt(log)


def log_dataset(store: Store, run_id: str, dataset: Dataset) -> None:
    inputs = [DatasetInput(dataset, tags=[])]
    try:
        store.client.log_inputs(run_id, inputs)
    except MlflowException:
        # MLflow looks for the dataset and then inserts it, so of two runs that bring a new one, one can lose.
        store.client.log_inputs(run_id, inputs)


def _metrics(values: Mapping[str, float], step: int) -> list[Metric]:
    # MLflow would store infinity as 1.8e308, which flattens every chart. NaN leaves a gap.
    now = int(time.time() * 1000)
    return [
        Metric(key, value if math.isfinite(value) else math.nan, now, step) for key, value in values.items()
    ]


def log_sweep_files(home: Path, run_ids: Iterable[str | None], paths: list[Path]) -> str | None:
    """Put a sweep's combined files in each of its runs. Returns the reason if that failed."""
    try:
        for run_id in filter(None, run_ids):
            for path in paths:
                open_store(home).client.log_artifact(run_id, str(path), "sweep")
    except Exception as error:  # each kind of store has errors of its own
        return brief(error)
    return None


def raise_if_untracked(errors: Iterable[str | None], folder: Path) -> None:
    if reason := next(filter(None, errors), None):
        raise RunFailed(
            f"MLflow failed during the run: {reason}\n"
            f"The results are safe in {folder}. The same command logs them without computing them again."
        )
