"""Loopback servers that live exactly as long as the command that starts them."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError

from fair_seldonian.errors import InputError

from .failures import RunFailed

USUAL_PREFECT_PORT, USUAL_MLFLOW_PORT = 4200, 5000
_START_SECONDS = 600  # a first start on a busy machine takes minutes; a crash is seen at once
_STOP_SECONDS = 15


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
    program = Path(__file__).with_name("server_main.py")
    with log.open("ab") as log_file:
        process = subprocess.Popen(
            [sys.executable, "-P", str(program), name.lower(), str(port)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log_file,
            env={**os.environ, **variables},
            start_new_session=True,  # out of Ctrl-C's reach, so that it can record the interruption
        )
    assert process.stdin is not None and process.stdout is not None
    try:
        with process.stdout:
            bound = process.stdout.readline().strip()
        if not bound.isdigit():
            raise RunFailed(f"The {name} server could not open its port. Its log is {log}.")
        yield Server(name, f"http://127.0.0.1:{int(bound)}", process, log)
    finally:
        process.stdin.close()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
