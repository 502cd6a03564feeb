"""Hands a checked request to Hydra, whose sweeper and launcher run the jobs, and gathers what they return."""

import importlib
import os
import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd
from hydra.core.hydra_config import HydraConfig
from joblib import cpu_count
from omegaconf import DictConfig

from fair_seldonian.errors import InputError
from fair_seldonian.files import replacing

from ..config.composing import Request
from ..config.hydra_calls import call_application
from ..config.jobs import Job, JobMaker, fresh_inputs, given_table
from ..config.naming import slug
from ..config.quoting import quoted
from ..config.sweeps import is_basic
from ..results import folder as out
from ..runtime import terminal
from ..runtime.disk import naming_a_full_disk
from ..runtime.environment import exported
from ..runtime.failures import DiskFull
from ..runtime.home import stage_cache
from ..runtime.parent_watch import exit_with
from ..runtime.password import password_of
from ..runtime.prefect_server import PrefectApi, connected_api
from ..runtime.withholding import revealing
from ..trials.local_workers import stop_workers

_VARIABLE = "FAIR_SELDONIAN_LAUNCH"  # tells a job the folder through which it talks to its command


@dataclass
class _Launch:
    """What a job needs besides its config, in this process or in a launcher's."""

    maker: JobMaker
    check: Callable[[Job], None]
    code_folders: list[Path]
    table: pd.DataFrame | None
    side_by_side: int
    prefect_url: str
    prefect_home: Path | None  # whose password it takes, which is not to be pickled
    wanted: set[int] | None  # the jobs' numbers; None if a sweeper makes them up
    results: dict[int, Any] = field(default_factory=dict)


class _Stop(BaseException):
    """Carries an error past Hydra, which on an Exception prints the overrides and goes on to the next job."""


_launched_here: dict[str, _Launch] = {}


def launch(request: Request, check: Callable[[Job], None]) -> list[Any]:
    """Each job's result, in order. `check` refuses a job that a sweeper made up after the first checks."""
    maker = request.maker
    with out.staging(maker.folder) as folder:
        arguments, hydra_folder = [*request.arguments, *_adjustments(request)], maker.hydra_folder
        if folder != maker.folder and hydra_folder.resolve() == maker.folder.resolve():
            hydra_folder = folder  # Hydra writes its files before a job starts
            arguments.append(f"hydra.{'sweep' if request.is_sweep else 'run'}.dir={quoted(str(folder))}")
        maker = replace(maker, folder=folder, hydra_folder=hydra_folder)
        results = _run_jobs(replace(request, maker=maker, arguments=arguments), check)
    for each in results:
        each.job.folder = out.unstaged(each.job.folder)
    return results


def _run_jobs(request: Request, check: Callable[[Job], None]) -> list[Any]:
    folder, api = request.maker.folder, connected_api()
    wanted = None if request.is_adaptive else {job.number for job in request.jobs}
    shared = _Launch(
        request.maker,
        check,
        request.code_folders,
        given_table(),
        _side_by_side(request),
        api.url,
        api.home,
        wanted,
    )
    if request.is_sweep and not request.is_adaptive:
        out.list_jobs(folder, request.command, (job.folder for job in request.jobs))
    with tempfile.TemporaryDirectory(prefix=".launch-", dir=request.configs[0].home) as exchange:
        _launched_here[exchange] = shared
        if request.is_sweep and not is_basic(request.hydra.launcher):
            Path(exchange, "launch").write_bytes(pickle.dumps(shared))
        try:
            contact = f"++hydra.job.env_set.{_VARIABLE}={quoted(exchange)}"
            call_application(application_of(request.command), [*request.arguments, contact])
        except _Stop as stop:
            raise stop.args[0] from stop.args[0].__cause__
        except OSError:
            # Cut short by a full disk, it would pass for the user's and stop the next run. We checked that none was.
            record = request.maker.hydra_folder / out.HYDRA_SWEEP_FILE
            if request.is_sweep and not out.is_our_hydra_file(record):
                record.unlink(missing_ok=True)
            raise
        finally:
            del _launched_here[exchange]
            stop_workers()
            shared.results |= {
                int(path.stem): pickle.loads(path.read_bytes())
                for path in Path(exchange).glob("[0-9]*.result")
            }
            if request.is_sweep:
                out.list_jobs(folder, request.command, (each.job.folder for each in shared.results.values()))
    return [shared.results[number] for number in sorted(shared.results)]


def application_of(command: str) -> Callable[[], object]:
    return importlib.import_module(f"..{command}", __package__).main


def _adjustments(request: Request) -> Iterator[str]:
    hydra, record = request.hydra, request.maker.hydra_folder / out.HYDRA_JOB_FILE
    if (
        hydra.output_subdir == ".hydra"
        and any(record.parent.glob("*.yaml"))
        and not out.is_our_hydra_file(record)
    ):
        yield "hydra.output_subdir=.hydra-fair-seldonian"  # that one is another application's
    if hydra.verbose and hydra.job_logging.root is None:
        yield from ("hydra/job_logging=default", "hydra/hydra_logging=default")


def _side_by_side(request: Request) -> int:
    asked = (request.hydra.launcher.get("n_jobs") or 1) if request.is_sweep else 1
    batch = request.hydra.sweeper.get("n_jobs") or len(request.jobs)
    return max(1, min(batch, asked if asked > 0 else cpu_count() + 1 + asked))


def run_hydra_job(flow: Any, config: DictConfig) -> Any:
    """The body of both Hydra applications. Returns None for a job that is skipped."""
    exchange, hydra = os.environ.get(_VARIABLE), HydraConfig.get()
    if exchange is None:
        raise InputError(
            f"Start this as `python -m fair_seldonian.flows.{flow.name}`, or with run_{flow.name}."
        )
    is_here = exchange in _launched_here
    shared = _launched_here[exchange] if is_here else pickle.loads(Path(exchange, "launch").read_bytes())
    if shared.maker.sweep and shared.wanted is not None and hydra.job.num not in shared.wanted:
        out.clear_hydra_files(Path(hydra.runtime.output_dir))
        with suppress(OSError):
            Path(hydra.runtime.output_dir).rmdir()
        return None
    with nullcontext() if is_here else _as_launched_process(shared):
        job = shared.maker.job(config, hydra).model_copy(update={"side_by_side": shared.side_by_side})
        shared.check(job)
        try:
            with naming_a_full_disk([job.config.home, job.folder]):
                result = run_flow(flow, job)
                if is_here:
                    shared.results[job.number] = result
                else:
                    with replacing(Path(exchange, f"{job.number}.result")) as draft:
                        draft.write_bytes(cloudpickle.dumps(result))
        except DiskFull as error:
            raise _Stop(error) from None
        except InputError as error:
            if shared.maker.sweep:
                raise
            raise _Stop(error) from None
    return result


@contextmanager
def _as_launched_process(shared: _Launch) -> Iterator[None]:
    """A launcher may keep its processes for a later command, so nothing inherited can be relied on."""
    from ..tracking.store import forget_store

    forget_store()
    exit_with(os.getppid())
    warnings.simplefilter("ignore")
    terminal.hide_lost_logs()
    terminal.is_shared = shared.side_by_side > 1
    home = shared.prefect_home
    with (
        terminal.escaping_output(),
        exported({"PREFECT_API_URL": shared.prefect_url}),
        PrefectApi(shared.prefect_url, home, password_of(home) if home else None).connected(),
        fresh_inputs(shared.code_folders, shared.table),
    ):
        try:
            yield
        finally:
            stop_workers()


def run_flow(flow: Any, job: Job) -> Any:
    """Run `train` or `study` on a job, with its cache, its executor and its tags."""
    from prefect import tags

    from ..trials.executors import task_runner

    runner = task_runner(job) if flow.name == "study" else None
    with tags(
        slug(job.algorithm) or "preset",
        slug(job.config.data_name) or "file",
        *filter(None, [job.tags.get("sweep")]),
    ):
        try:
            return revealing(
                flow.with_options(task_runner=runner, result_storage=stage_cache(job.config.home)), job
            )
        except Exception:
            out.clear_hydra_files(job.folder)
            raise
