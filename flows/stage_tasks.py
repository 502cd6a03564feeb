"""The three stages as separately cached Prefect tasks, for one model or for a chunk of trials."""

from collections.abc import Callable
from typing import Any, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext

Result = TypeVar("Result")

SPLIT, SELECT, TEST = "split-data", "select-candidate", "safety-test"


def _given_key(context: TaskRunContext, parameters: dict[str, Any]) -> str:
    return parameters["key"]


def _run(work: Callable[[], Any], key: str | None) -> Any:
    # The inputs are bound inside `work`, where Prefect does not spend time searching them for futures.
    return work()


_CACHED = {
    name: Task(_run, name=name, cache_key_fn=_given_key, persist_result=True, cache_result_in_memory=False)
    for name in (SPLIT, SELECT, TEST)
}
_UNCACHED = {name: Task(_run, name=name, cache_policy=NO_CACHE, persist_result=False) for name in _CACHED}


def run_stage(name: str, key: str | None, work: Callable[[], Result]) -> tuple[Result, bool]:
    """The stage's result, and whether it came from the cache. With no key nothing is kept."""
    computed = False

    def noting() -> Result:
        nonlocal computed
        computed = True
        return work()

    result = (_UNCACHED if key is None else _CACHED)[name](noting, key)
    return result, not computed
