"""Keeps errors' text, which may quote somebody's cell, out of Prefect.

Prefect stores a failure's message and traceback in its database, and its pickle among the results.
So each flow and task is `withholding`, and whoever needs its real error calls it through `revealing`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Withheld(Exception):
    """Stands in for an error, which it holds in memory only."""

    error: Exception | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Withheld, self.args


class Sent(Withheld):
    """Keeps its error when pickled, to come back from a Dask worker. Only for a task that persists nothing."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Sent, self.args, {"error": self.error}


def withholding(
    function: Callable[Arguments, Result], stand_in: type[Withheld] = Withheld
) -> Callable[Arguments, Result]:
    @wraps(function)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return revealing(function, *arguments, **keywords)
        except Exception as error:
            withheld = stand_in(f"{type(error).__name__}. Its text is shown only where the command runs.")
            withheld.error = error
        raise withheld  # outside the handler, so that its traceback does not lead to the error

    return guarded


def revealing(function: Callable[..., Result], /, *arguments: Any, **keywords: Any) -> Result:
    try:
        return function(*arguments, **keywords)
    except Withheld as withheld:
        if withheld.error is None:
            raise
        error = withheld.error
    raise error  # outside the handler, so that it keeps its own cause
