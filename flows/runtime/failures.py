"""Work that failed through no fault of the input, and how any error's text is kept out of Prefect.

A text may quote somebody's cell, and Prefect stores a failure's message, traceback and pickle. So each flow and task
is `withholding`, and whoever needs its real error calls it through `revealing`.
"""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class RunFailed(RuntimeError):
    """A server, a worker or the disk gave out. The message says what was kept and what to do."""


class DiskFull(RunFailed):
    """The message names the disk."""


class PrefectLost(RunFailed):
    """The Prefect server went away, so the records queued for it can never be sent."""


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


def brief(error: BaseException) -> str:
    """The first cause, which says "Connection refused" where the last says five lines."""
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return without_password((str(error).splitlines() or [type(error).__name__])[0][:300])


def without_password(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)
