"""Work that failed through no fault of the input, and how any error's text is kept out of Prefect.

A text may quote somebody's cell, and Prefect stores a failure's message, traceback and pickle. So each flow and task
is `withholding`, and whoever needs its real error calls it through `revealing`.
"""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from rich.filesize import decimal

from fair_seldonian.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_NO_ROOM_TEXTS = ("database or disk is full", *map(os.strerror, _NO_ROOM))
# About what a command gives back as it fails: drafts, and the log of Prefect's database.
_PROBE_BYTES = 5_000_000
_AMPLE_BYTES = 5_000_000_000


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
    *_, error = _causes(error)
    return without_password((str(error).splitlines() or [type(error).__name__])[0][:300])


def without_password(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


@contextmanager
def naming_a_full_disk(folders: Iterable[Path]) -> Iterator[None]:
    """A failure becomes `DiskFull` if it says that room ran out, or if one of the folders has none.

    Prefect, MLflow, SQLite and Arrow each report a full disk in their own way, or not at all.
    """
    places = [Path(os.path.abspath(each)) for each in (*folders, _temporary_folder())]
    try:
        yield
    except DiskFull:
        raise
    except Exception as error:
        said = [each for each in _causes(error) if any(text in str(each) for text in _NO_ROOM_TEXTS)]
        if isinstance(error, InputError) and not said:
            raise
        full = next((each for each in places if not _takes(each, _PROBE_BYTES)), None)
        if full is None and said and _free(fullest := min(places, key=_free)) < _AMPLE_BYTES:
            full = fullest  # a large file did not fit, and has been removed
        if full is not None:
            raise _disk_full(full) from error
        if said:
            reason = str(said[-1]).splitlines()[0]
            raise DiskFull(f"A disk is full, or a quota is used up: {reason}") from error
        raise


def check_room(folder: Path) -> None:
    """Before the servers start, which would take long to fail."""
    if _free(folder) < _PROBE_BYTES and not _takes(folder, _PROBE_BYTES):
        raise _disk_full(folder)


def _disk_full(folder: Path) -> DiskFull:
    real = _existing(folder).resolve()
    disk = next(each for each in (real, *real.parents) if os.path.ismount(each))
    return DiskFull(
        f"The disk at {disk}, which holds {folder}, is full or over its quota ({decimal(_free(folder))} free). "
        "Free some space and run the command again."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _takes(folder: Path, size: int) -> bool:
    """Only a write finds a quota, or a disk that is out of inodes."""
    try:
        with tempfile.TemporaryFile(dir=_existing(folder)) as probe:
            probe.write(os.urandom(size))
    except OSError as error:
        return error.errno not in _NO_ROOM
    return True


def _free(folder: Path) -> int:
    return shutil.disk_usage(_existing(folder)).free


def _existing(folder: Path) -> Path:
    return next(each for each in (folder, *folder.parents) if os.path.isdir(each))


def _temporary_folder() -> Path:
    try:
        return Path(tempfile.gettempdir())
    except FileNotFoundError:  # it could write in none
        return Path.cwd()
