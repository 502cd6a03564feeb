"""Runs chunks of trials as Prefect tasks, on local cores or on a Dask cluster."""

import pickle
from collections.abc import Generator, Mapping
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from joblib import cpu_count
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from fair_seldonian.settings import Settings
from fair_seldonian.study.population import Population

from .cache_keys import StageKeys
from .chunk_work import Table, judge_chunk, select_chunk, split_chunk
from .chunks import is_slow, plan_chunks
from .dask_cluster import SharedTable
from .failures import RunFailed
from .jobs import Job
from .local_workers import local_workers, stop_workers
from .stage_tasks import SELECT, SPLIT, TEST, run_stage


class Chunk:
    """Not a dataclass, which Prefect and Dask would search field by field."""

    def __init__(self, settings: Settings, n: int, trials: range, keys: tuple[str | None, ...]) -> None:
        self.settings, self.n, self.trials, self.keys = settings, n, trials, keys

    @property
    def name(self) -> str:
        return f"n={self.n}, trials {self.trials[0]} to {self.trials[-1]}"


@task(name="trials", task_run_name="{chunk.name}", cache_policy=NO_CACHE, persist_result=False)
def run_chunk(table: Table, chunk: Chunk) -> bytes:
    settings, (split_key, selection_key, safety_key) = chunk.settings, chunk.keys
    splits, _ = run_stage(
        SPLIT, split_key, partial(table.compute, split_chunk, settings, chunk.n, chunk.trials)
    )
    selections, _ = run_stage(SELECT, selection_key, partial(table.compute, select_chunk, settings, splits))
    rows, _ = run_stage(TEST, safety_key, partial(table.compute, judge_chunk, settings, splits, selections))
    return rows


@task(name="share-table", cache_policy=NO_CACHE, persist_result=False)
def share_table(table: SharedTable) -> SharedTable:
    return table


def task_runner(job: Job) -> TaskRunner[Any]:
    if job.config.executor.name == "dask":
        from prefect_dask import DaskTaskRunner

        return DaskTaskRunner(address=job.config.executor.address)
    # The spare thread has a chunk ready while another's results are being cached.
    return ThreadPoolTaskRunner(max_workers=_local_count(job) + 1)


def _local_count(job: Job) -> int:
    return job.config.executor.workers or max(1, cpu_count() // job.side_by_side)


def run_trials(
    job: Job, settings: Settings, population: Population, keys: StageKeys, missing: Mapping[int, list[range]]
) -> Generator[tuple[Chunk, list[dict[str, Any]]], None, None]:
    """Yield chunks as they finish. Only a few are under way at a time, which bounds the memory."""
    on_cluster = job.config.executor.name == "dask"
    table: Any
    if on_cluster:
        table = share_table.submit(SharedTable(population))
    else:
        to_run = sum(len(gap) for gaps in missing.values() for gap in gaps)
        table = local_workers(population, min(_local_count(job), to_run))

    def capacity() -> int:
        return _cluster_threads() if on_cluster else _local_count(job)

    def keys_for(n: int, trials: range) -> tuple[str | None, ...]:
        if on_cluster:
            return None, None, None  # its workers may have no disk that outlives them
        own = keys.narrowed(n, trials.start, trials.stop)
        # Fitted forests take megabytes each, and the finished trials are kept anyway.
        return own.split, None if is_slow(job.config) else own.selection, own.safety

    waiting = (
        Chunk(settings, n, trials, keys_for(n, trials))
        for n, trials in plan_chunks(job.config, missing, capacity())
    )
    under_way: dict[PrefectFuture[bytes], Chunk] = {}
    finished: SimpleQueue[PrefectFuture[bytes]] = SimpleQueue()
    try:
        while True:
            for chunk in islice(waiting, max(0, 2 * capacity() - len(under_way))):
                future = run_chunk.submit(table, chunk)
                under_way[future] = chunk
                future.add_done_callback(finished.put)
            if not under_way:
                return
            try:
                done = finished.get(timeout=5)  # wakes to notice new workers, and Ctrl-C on Windows
            except Empty:
                continue
            yield under_way.pop(done), pickle.loads(done.result())
    except BaseException as error:
        stop_workers()  # or the task runner would wait for the chunks under way
        if on_cluster and isinstance(error, Exception) and not isinstance(error, RunFailed):
            raise RunFailed(
                f"The Dask cluster failed: {type(error).__name__}: {error}\n"
                "The same command continues from the finished trials."
            ) from error
        raise


def _cluster_threads() -> int:
    context: Any = FlowRunContext.get()
    return max(1, sum(context.task_runner.client.nthreads().values()))
