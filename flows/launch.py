"""Hands a request's jobs to Hydra's sweeper and launcher, which call the flow, and gathers what it returns."""

import os
import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import cloudpickle
import pandas as pd
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import configure_log, run_job
from hydra.types import HydraContext
from omegaconf import DictConfig
from prefect import tags

from fair_seldonian.errors import InputError
from fair_seldonian.files import replacing

from .checks import check_job
from .config.composition import Composition, is_basic, slug, unresolved, using_hydra
from .jobs import Job, Request, fresh_inputs, given_table
from .results.folder import (
    FILES,
    HYDRA_JOB_FILE,
    HYDRA_SWEEP_FILE,
    check_folder,
    clear_hydra_files,
    is_our_hydra_file,
    list_jobs,
    staging,
    unstaged,
)
from .runtime import terminal
from .runtime.environment import exported
from .runtime.failures import DiskFull, RunFailed, naming_a_full_disk, revealing
from .runtime.home import password_of, stage_cache
from .runtime.internals import hydra_callbacks
from .runtime.prefect_server import NEEDS_API, PrefectApi
from .runtime.servers import exit_with
from .runtime.terminal import escaping_output, hide_lost_logs
from .tracking.store import forget_store
from .trials.workers import stop_workers


def launch(request: Request, api: PrefectApi, work: Callable[[Job], Any]) -> list[Any]:
    """Each job's result, in order. Earlier results in the folder stay until all have succeeded."""
    composition, results = request.composition, list[Any]()
    wanted = None if composition.is_adaptive else {job.number: job for job in request.jobs}
    with (
        staging(request.folder) as folder,
        tempfile.TemporaryDirectory(prefix=".launch-", dir=request.config.home) as exchange,
    ):
        hydra_folder = (
            folder if request.hydra_folder.resolve() == request.folder.resolve() else request.hydra_folder
        )
        composition.hydra_settings = _hydra_settings(composition.whole.hydra, hydra_folder)
        shared = (request.code_folders, api.url, api.home)
        task = _Task(replace(request, jobs=[]), work, folder, Path(exchange), wanted, *shared)
        if given_table() is not None and not is_basic(composition.whole.hydra.launcher):
            pd.to_pickle(given_table(), task.exchange / "table")  # a launcher might keep what it is sent
        if request.sweep:
            list_jobs(folder, request.command, (job.folder for job in (wanted or {}).values()))
        try:
            with using_hydra():
                _run_hydra(composition, task)
        except _Stop as stop:
            raise stop.args[0] from stop.args[0].__cause__
        except OSError:
            # Cut short by a full disk, it would pass for the user's and stop the next run. We checked that none was.
            if request.sweep and not is_our_hydra_file(hydra_folder / HYDRA_SWEEP_FILE):
                (hydra_folder / HYDRA_SWEEP_FILE).unlink(missing_ok=True)
            raise
        finally:
            stop_workers()
            results = [
                *task.results,
                *(pickle.loads(each.read_bytes()) for each in task.exchange.glob("[0-9]*")),
            ]
            if request.sweep:
                list_jobs(folder, request.command, (each.job.folder for each in results))
    for each in results:
        each.job.folder = unstaged(each.job.folder)
    return sorted(results, key=lambda each: each.job.number)


def _hydra_settings(hydra: DictConfig, folder: Path) -> dict[str, Any]:
    settings: dict[str, Any] = dict.fromkeys(("run.dir", "sweep.dir"), str(folder.absolute()))
    record = unstaged(folder) / HYDRA_JOB_FILE
    if (
        hydra.output_subdir == ".hydra"
        and any(record.parent.glob("*.yaml"))
        and not is_our_hydra_file(record)
    ):
        settings["output_subdir"] = ".hydra-fair-seldonian"  # that one is another application's
    if hydra.verbose and hydra.job_logging.root is None:
        usual = {
            each: files("hydra.conf") / "hydra" / each / "default.yaml"
            for each in ("job_logging", "hydra_logging")
        }
        settings |= {each: yaml.safe_load(path.read_text()) for each, path in usual.items()}
    return settings


def _run_hydra(composition: Composition, task: Any) -> None:
    """What `hydra.main` does once it has composed."""
    config = composition.as_launched(composition.whole)
    callbacks = hydra_callbacks(config)
    about = {"config": config, "config_name": config.hydra.job.config_name}
    context = HydraContext(config_loader=cast(Any, composition), callbacks=callbacks)
    configure_log(config.hydra.hydra_logging, config.hydra.verbose)
    if composition.is_sweep:
        callbacks.on_multirun_start(**about)
        sweeper = Plugins.instance().instantiate_sweeper(
            hydra_context=context, task_function=task, config=config
        )
        sweeper.sweep(unresolved(config.hydra.overrides.task))
        callbacks.on_multirun_end(**about)
    else:
        callbacks.on_run_start(**about)
        returned = run_job(task, config, "hydra.run.dir", None, context)
        callbacks.on_run_end(**about, job_return=returned)
        returned.return_value  # noqa: B018  (it raises the job's error)


class _Stop(BaseException):
    """Carries an error past Hydra, which on an Exception prints the overrides and goes on to the next job."""


@dataclass
class _Task:
    """What Hydra calls for each job. A launcher may pickle it, to call it in another process."""

    request: Request
    work: Callable[[Job], Any]
    folder: Path  # in place of the request's, while that holds earlier results
    exchange: Path  # where other processes leave theirs
    wanted: dict[int, Any] | None  # the checked jobs by number. None if a sweeper makes them up.
    code_folders: list[Path]
    prefect_url: str
    prefect_home: Path | None  # whose password it takes, which is not to be pickled
    results: list[Any] = field(default_factory=list)
    is_here: bool = True

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "wanted": self.wanted and dict.fromkeys(self.wanted),
            "results": [],
            "is_here": False,
        }

    def __call__(self, config: DictConfig) -> float | None:
        """Returns a study's objective. For `train` there is none, so no sweeper can learn from a safety test."""
        hydra = HydraConfig.get()
        number = hydra.job.num if self.request.sweep else 0
        if self.wanted is not None and number not in self.wanted:
            clear_hydra_files(Path(hydra.runtime.output_dir))
            with suppress(OSError):
                Path(hydra.runtime.output_dir).rmdir()
            return None
        with nullcontext() if self.is_here else self._in_another_process():
            if (job := (self.wanted or {}).get(number)) is None:
                job = self.request.job(config, hydra)
                check_folder(job.folder, job.command, FILES[job.command])
                check_job(job)
            terminal.is_shared = job.side_by_side > 1 and not self.is_here
            try:
                result = self._run(job)
            except (DiskFull, InputError) as error:
                if self.request.sweep and isinstance(error, InputError):
                    raise
                raise _Stop(error) from None
        return getattr(result, "objective", None)

    def _run(self, job: Job) -> Any:
        # Under hydra.job.chdir the working folder is another by now.
        places = [self.request.origin.working_folder / each for each in (self.request.folder, self.folder)]
        top, staged = places if job.folder.is_absolute() else (self.request.folder, self.folder)
        with naming_a_full_disk([job.config.home, staged]):
            result = self.work(job.model_copy(update={"folder": staged / job.folder.relative_to(top)}))
            if self.is_here:
                self.results.append(result)
            else:
                with replacing(self.exchange / str(job.number)) as draft:
                    draft.write_bytes(cloudpickle.dumps(result))
        return result

    @contextmanager
    def _in_another_process(self) -> Iterator[None]:
        """A launcher may keep its processes for a later command, so nothing inherited can be relied on."""
        if not self.exchange.is_dir():
            raise RunFailed(
                f"A launcher's job cannot see {self.exchange.parent}. Choose a home= on a shared disk."
            )
        forget_store()
        home, table = self.prefect_home, self.exchange / "table"
        api = PrefectApi(self.prefect_url, home, password_of(home) if home else None)
        if api.problem() is not None:
            raise RunFailed(f"A launcher's job cannot reach Prefect at {api.url}. {NEEDS_API}")
        with (
            helper_process(),
            exported({"PREFECT_API_URL": api.url}),
            api.connected(),
            fresh_inputs(self.code_folders, pd.read_pickle(table) if table.exists() else None),
        ):
            yield


@contextmanager
def helper_process() -> Iterator[None]:
    """For a process that a launcher or a schedule started. It behaves as the command would, and ends with it."""
    exit_with(os.getppid())
    warnings.simplefilter("ignore")
    hide_lost_logs()
    try:
        with escaping_output():
            yield
    finally:
        stop_workers()


def run_flow(flow: Any, job: Job, **options: Any) -> Any:
    """With the job's cache and its tags."""
    names = [slug(job.algorithm) or "preset", slug(job.config.data_name) or "file", job.tags.get("sweep")]
    try:
        with tags(*filter(None, names)):
            return revealing(flow.with_options(result_storage=stage_cache(job.config.home), **options), job)
    except Exception:
        clear_hydra_files(job.folder)
        raise
