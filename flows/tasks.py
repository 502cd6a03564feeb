"""Split, select and test, as three separately cached Prefect tasks: for one model, and for a chunk of trials."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from prefect import get_client, task
from prefect.context import TaskRunContext
from prefect.runtime import flow_run, task_run
from prefect.states import Completed

from fair_seldonian import stages
from fair_seldonian.data.sample import Sample
from fair_seldonian.guarantee.split import SamplingFrame, Split
from fair_seldonian.options import Options

from .describing import StageKeys
from .runtime.failures import Sent, withholding
from .runtime.terminal import waiting
from .trials.chunks import Chunk, Packed, judge_chunk, select_chunk, split_chunk
from .trials.workers import Workload

SPLIT, SELECT, TEST = STAGES = ("split-data", "select-candidate", "safety-test")


class StageCache:
    """Each stage's key, and which stages were found under theirs."""

    def __init__(self, keys: StageKeys, label: str = "") -> None:
        self.keys, self.reused, self._label = dict(zip(STAGES, keys, strict=True)), list(STAGES), label

    def computing(self, activity: str) -> AbstractContextManager[object]:
        self.reused.remove(task_run.task_name)
        return waiting(f"{self._label}: {activity}")


def _cache_key(context: TaskRunContext, parameters: dict[str, Any]) -> str | None:
    # Prefect's own keys hash the inputs, which is slow for a table, and ignore the code that a task calls.
    return parameters["cache"].keys[context.task.name]


def stage(name: str) -> Callable[[Callable[..., Any]], Any]:
    cached = task(
        name=name, tags=[name], cache_key_fn=_cache_key, persist_result=True, cache_result_in_memory=False
    )
    return lambda function: cached(withholding(function))


@stage(SPLIT)
def split_data(sampling_frame: SamplingFrame, settings: Options, cache: StageCache) -> Split:
    with cache.computing("splitting the rows"):
        return stages.split_data(sampling_frame, settings)


@stage(SELECT)
def select_candidate(dataset: Sample, split: Split, settings: Options, cache: StageCache) -> stages.Selection:
    with cache.computing("selecting a candidate"):
        return stages.select_candidate(dataset, split, settings)


@stage(TEST)
def safety_test(
    dataset: Sample, split: Split, selection: stages.Selection, cache: StageCache
) -> stages.Outcome:
    with cache.computing("running the safety test"):
        return stages.run_safety_test(dataset, split, selection)


# `workers` is whatever holds the population: local processes, or a Dask worker's copy.
@stage(SPLIT)
def split_trials(workers: Any, chunk: Chunk, cache: StageCache) -> Packed:
    return workers.compute(split_chunk, chunk)


@stage(SELECT)
def select_trials(workers: Any, chunk: Chunk, splits: Packed, cache: StageCache) -> Packed:
    return workers.compute(select_chunk, chunk, splits)


@stage(TEST)
def judge_trials(workers: Any, chunk: Chunk, splits: Packed, selections: Packed, cache: StageCache) -> Packed:
    return workers.compute(judge_chunk, chunk, splits, selections)


@task(name="trials", task_run_name="{chunk.name}", persist_result=False)
@partial(withholding, stand_in=Sent)
def run_chunk(workers: Any, chunk: Chunk, cache: StageCache) -> Packed:
    """A task costs more than a trial does, so each stage takes a whole chunk."""
    splits = split_trials(workers, chunk, cache)
    selections = select_trials(workers, chunk, splits, cache)
    return judge_trials(workers, chunk, splits, selections, cache)


@task(name="share-table", persist_result=False)
def share_table(workload: Workload) -> Workload:
    """As one Dask result, which the cluster sends to each worker once."""
    return workload


def show_cached_trials(count: int) -> None:
    """Finished trials are read in place of all three stages, so Prefect's own cache never sees them asked for."""
    for name in STAGES:
        _found.with_options(name=name, tags=[name], task_run_name=f"{name}, {count:,} cached trials")()


@task(persist_result=False)
def _found() -> Any:
    return Completed(name="Cached", message="Its finished trials were read from the cache.")


def name_flow_run(name: str) -> None:
    """For what is known only once it has started."""
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run.id, name=name)
