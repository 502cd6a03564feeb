"""Loopback servers that live exactly as long as the command that starts them, and how other commands find them."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError

import psutil
from filelock import FileLock, Timeout

from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text

from .failures import RunFailed

USUAL_PREFECT_PORT, USUAL_MLFLOW_PORT = 4200, 5000
_START_SECONDS = 600  # a first start on a busy machine takes minutes; a crash is seen at once
_STOP_SECONDS, _BUSY_SECONDS = 15, 120


@dataclass(frozen=True)
class Server:
    name: str
    url: str
    process: subprocess.Popen[bytes]
    log: Path

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise RunFailed(f"The {self.name} server stopped. Its log is {self.log}.")

    def wait_until_it_answers(self, path: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not answers(self.url + path):
            self.check_alive()
            if time.monotonic() > deadline:
                raise RunFailed(f"The {self.name} server did not start. Its log is {self.log}.")
            time.sleep(0.05)


def answers(url: str, seconds: float = 10) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=seconds):
            return True
    except HTTPError as error:
        return error.code in (401, 403)  # it is there, and wants the key that its own client sends
    except (OSError, HTTPException, ValueError):
        return False


def choose_port(asked: int | None, usual: int, key: str) -> int:
    """The port asked for, or else the usual one if it is free. 0 lets the system choose."""
    try:
        socket.create_server(("127.0.0.1", usual if asked is None else asked)).close()
    except OSError as error:
        if asked is None:
            return 0
        raise InputError(f"{key}={asked}: {os.strerror(error.errno or 0)}.") from error
    return usual if asked is None else asked


@contextmanager
def started(name: str, port: int, variables: Mapping[str, str], log: Path) -> Iterator[Server]:
    """Start a server and return before it answers, so that the caller can work meanwhile."""
    with log.open("ab") as log_file:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.server_main", name, str(port), str(os.getpid())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log_file,
            env={**os.environ, **variables},
            start_new_session=True,  # out of Ctrl-C's reach, so that it can record the interruption
        )
    assert process.stdout is not None
    try:
        with process.stdout:
            bound = process.stdout.readline().strip()
        if not bound.isdigit():
            raise RunFailed(f"The {name} server could not open its port. Its log is {log}.")
        yield Server(name, f"http://127.0.0.1:{int(bound)}", process, log)
    finally:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@cache
def exit_with(pid: int, grace_seconds: float = 0) -> None:
    """Ends this process once that one is gone, as after `kill -9`. It polls: on Windows, a thread that waits on
    standard input stops the others from importing NumPy."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        if grace_seconds:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(grace_seconds)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def publishing_address(folder: Path, url: str) -> Iterator[None]:
    """For `ui` and `schedule`. The file counts only while its lock is held, so a kill leaves no false one."""
    with ExitStack() as stack:
        with suppress(Timeout):  # another command's server got there first
            stack.enter_context(FileLock(folder / "server.lock", timeout=1))
            stack.callback((folder / "server.json").unlink, missing_ok=True)
            write_text(folder / "server.json", json.dumps({"format_version": 1, "api_url": url}))
        yield


def published_address(folder: Path) -> str | None:
    try:
        url = json.loads((folder / "server.json").read_bytes())["api_url"]
        with FileLock(folder / "server.lock", timeout=0):
            return None
    except Timeout:
        return url if answers(f"{url}/health", _BUSY_SECONDS) else None
    except (OSError, ValueError, KeyError):
        return None


def is_published(folder: Path, url: str) -> bool:
    """Whether an address that the user gave is that of our own server."""
    return url.rstrip("/").replace("//localhost:", "//127.0.0.1:") == published_address(folder)
