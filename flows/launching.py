"""Runs a command's jobs: in turn, or through a Hydra launcher such as joblib's."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from hydra.core.hydra_config import HydraConfig
from joblib import cpu_count
from omegaconf import DictConfig, open_dict, read_write

from .composing import Request
from .jobs import Job
from .overrides import quoted
from .parent_watch import exit_with
from .prefect_server import PrefectApi, prefect_api, send_pending_records
from .terminal import waiting

if TYPE_CHECKING:
    from .tracking_store import Store

Result = TypeVar("Result")


@contextmanager
def services(home: Path, *, lasting_port: int | None = None) -> Iterator[PrefectApi]:
    """One Prefect server and a checked MLflow store, for all of a command's jobs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # those that bear on the result are on the certificate
        # An address of the user's is tried before a server is started; our own store opens while it starts.
        store = _prepare_store(home) if os.environ.get("MLFLOW_TRACKING_URI") else None
        with prefect_api(home, lasting_port=lasting_port) as api:
            with waiting("Starting MLflow and Prefect" if api.server else None):
                abandoned = (store or _prepare_store(home)).close_abandoned_runs()
                api.wait()
            with api.connected():
                api.mark_crashed(abandoned)
                yield api


def _prepare_store(home: Path) -> "Store":
    from .tracking_store import prepare_store

    return prepare_store(home)


def launch(request: Request, jobs: list[Job], run_job: Callable[[Job], Result]) -> list[Result]:
    launcher = request.hydra_config.hydra.launcher
    if not request.is_sweep or launcher._target_.endswith(".BasicLauncher"):
        return [run_job(job) for job in jobs]
    asked = launcher.get("n_jobs") or 1
    at_once = max(1, min(len(jobs), asked if asked > 0 else cpu_count() + 1 + asked))
    jobs = [job.model_copy(update={"side_by_side": at_once}) for job in jobs]
    return _through_launcher(request, len(jobs), partial(_launched_job, run_job, jobs, os.getpid()))


def _through_launcher(request: Request, count: int, function: Callable[[DictConfig], Result]) -> list[Result]:
    from hydra._internal.callbacks import Callbacks
    from hydra.core.plugins import Plugins
    from hydra.types import HydraContext

    config = request.hydra_config
    # Results go to out= and MLflow, so Hydra's own folders and logs are not wanted.
    with tempfile.TemporaryDirectory() as scratch:
        with read_write(config), open_dict(config):
            config.hydra.sweep.dir = scratch
            config.hydra.hydra_logging = {"root": None}  # leaves logging as it is
        quiet = [f"hydra.sweep.dir={quoted(scratch)}", "hydra.output_subdir=null", "hydra/job_logging=none"]
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=HydraContext(config_loader=request.loader, callbacks=Callbacks(config)),
            task_function=function,
            config=config,
        )
        return [job.return_value for job in launcher.launch([quiet] * count, initial_job_idx=0)]


def _launched_job(run_job: Callable[[Job], Result], jobs: list[Job], driver: int, _: DictConfig) -> Result:
    from .local_workers import stop_workers

    if os.getpid() != driver:
        exit_with(os.getppid())
        warnings.simplefilter("ignore")
    try:
        return run_job(jobs[HydraConfig.get().job.num])
    finally:
        stop_workers()
        send_pending_records()
