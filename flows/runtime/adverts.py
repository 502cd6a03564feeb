"""How a lasting server, of `ui` or `schedule`, tells other commands in the same home its address."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fair_seldonian.files import write_text

from .servers import answers

_FORMAT_VERSION = 1
_BUSY_SECONDS = 120


@contextmanager
def advertising(folder: Path, url: str) -> Iterator[None]:
    """The note counts only while its lock is held, so a killed command leaves no false one."""
    lock = FileLock(folder / "server.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        yield  # another command's server got there first
        return
    try:
        write_text(folder / "server.json", json.dumps({"format_version": _FORMAT_VERSION, "api_url": url}))
        yield
    finally:
        (folder / "server.json").unlink(missing_ok=True)
        lock.release()


def is_advertised(folder: Path, url: str) -> bool:
    """Whether an address that the user gave is that of our own server."""
    return url.rstrip("/").replace("//localhost:", "//127.0.0.1:") == advertised(folder)


def advertised(folder: Path) -> str | None:
    try:
        note = json.loads((folder / "server.json").read_text(encoding="utf-8"))
        with FileLock(folder / "server.lock", timeout=0):
            return None
    except Timeout:
        usable = note.get("format_version") == _FORMAT_VERSION and answers(
            f"{note['api_url']}/health", _BUSY_SECONDS
        )
        return note["api_url"] if usable else None
    except (OSError, ValueError):
        return None
