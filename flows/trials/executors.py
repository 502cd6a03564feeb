"""Runs chunks of trials as Prefect tasks, on local cores or on a Dask cluster."""

from collections.abc import Generator, Mapping
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from joblib import cpu_count
from prefect import task
from prefect.context import FlowRunContext
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from fair_seldonian.study.population import Population

from ..config.cache_keys import StageKeys
from ..config.jobs import Job
from ..runtime.failures import RunFailed
from ..runtime.withholding import revealing
from ..tasks import StageCache, run_chunk
from .chunk_work import Chunk, Packed
from .chunks import cut_into_chunks, is_slow
from .local_workers import local_workers, stop_workers
from .workload import Workload


@task(name="share-table", persist_result=False)
def share_table(workload: Workload) -> Workload:
    """As one Dask result, which the cluster sends to each worker once."""
    return workload


def task_runner(job: Job) -> TaskRunner[Any]:
    if job.config.executor.name == "dask":
        from prefect_dask import DaskTaskRunner

        return DaskTaskRunner(address=job.config.executor.address)
    # The spare thread has a chunk ready while another's results are being cached.
    return ThreadPoolTaskRunner(max_workers=_local_count(job) + 1)


def _local_count(job: Job) -> int:
    return job.config.executor.workers or max(1, cpu_count() // job.side_by_side)


def run_trials(
    job: Job, population: Population, keys: StageKeys, missing: Mapping[int, list[range]], total: int
) -> Generator[tuple[Chunk, list[dict[str, Any]]], None, None]:
    """Yield chunks as they finish. Only a few are under way at a time, which bounds the memory.

    `total` counts the trials on disk too, so that the chunks are cut alike whatever is missing.
    """
    on_cluster = job.config.executor.name == "dask"
    workload, settings = Workload(population, job.own_code), Packed(job.options())
    workers: Any
    if on_cluster:
        workers = share_table.submit(workload)
    else:
        to_run = sum(len(gap) for gaps in missing.values() for gap in gaps)
        workers = local_workers(workload, min(_local_count(job), to_run))

    def capacity() -> int:
        return _cluster_threads() if on_cluster else _local_count(job)

    def keys_for(chunk: Chunk) -> StageKeys:
        if on_cluster:
            return StageKeys(None, None, None)  # its workers may have no disk that outlives them
        own = keys.narrowed(chunk.n, chunk.trials.start, chunk.trials.stop)
        if job.config.own_packages:
            return StageKeys(own.split, None, None)  # so that trials which raised are tried again
        # Fitted forests take megabytes each, and the finished trials are kept anyway.
        return own._replace(selection=None) if is_slow(job.config) else own

    waiting = (
        Chunk(settings, n, trials) for n, trials in cut_into_chunks(job.config, missing, total, capacity())
    )
    under_way: dict[PrefectFuture[Packed], Chunk] = {}
    finished: SimpleQueue[PrefectFuture[Packed]] = SimpleQueue()
    try:
        while True:
            for chunk in islice(waiting, max(0, 2 * capacity() - len(under_way))):
                future = run_chunk.submit(workers, chunk, StageCache(keys_for(chunk)))
                under_way[future] = chunk
                future.add_done_callback(finished.put)
            if not under_way:
                return
            try:
                done = finished.get(timeout=5)  # wakes to notice new workers, and Ctrl-C on Windows
            except Empty:
                continue
            yield under_way.pop(done), revealing(done.result).open()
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
