"""A running Dask cluster: the checks made before a study, and the table as its workers hold it."""

import ipaddress
import os
import pickle
import socket
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import psutil
from threadpoolctl import threadpool_limits

from fair_seldonian.errors import InputError
from fair_seldonian.study.population import Population

from .cache_keys import code_digest
from .chunk_work import Result
from .environment import apply_defaults
from .failures import RunFailed
from .servers import answers

_CONNECT_SECONDS = 15
_WORKER_SECONDS = 120
_NEEDS_API = (
    "Its workers report to Prefect, so set PREFECT_API_URL to a Prefect server that they and this "
    "machine can reach."
)
_SAME_INSTALL = (
    "Install the same fair-seldonian-pipeline, Python, NumPy, SciPy, pandas and scikit-learn on the "
    "workers as here, and restart them."
)


class SharedTable:
    """The population as one Dask result, which the cluster sends to each worker once."""

    def __init__(self, population: Population) -> None:
        self._pickled, self._driver_code = pickle.dumps(population), code_digest()

    def __getstate__(self) -> dict[str, Any]:
        return {"_pickled": self._pickled, "_driver_code": self._driver_code}

    @cached_property
    def _population(self) -> Population:
        return pickle.loads(self._pickled)

    def compute(self, stage: Callable[..., Result], *arguments: Any) -> Result:
        if code_digest() != self._driver_code:  # a worker may have joined since the first check
            raise RunFailed(f"A Dask worker runs other code than this machine. {_SAME_INSTALL}")
        # Not undone afterwards: that would lift the limit under the worker's other threads.
        threadpool_limits(1)
        return stage(self._population, *arguments)


def is_this_machine(address: str) -> bool:
    """Judged from the text and this machine's own addresses, with no look-up."""
    host = urlsplit(address if "://" in address else f"tcp://{address}").hostname or ""
    try:
        if ipaddress.ip_address(host).is_loopback:
            return True
    except ValueError:
        return host in ("localhost", socket.gethostname().lower())
    return any(each.address == host for card in psutil.net_if_addrs().values() for each in card)


def check_cluster(address: str) -> None:
    """What can be known before the Prefect server starts."""
    try:
        is_remote = not is_this_machine(address)
    except ValueError as error:
        raise InputError(f"executor.address={address} is not like tcp://HOST:8786.") from error
    if is_remote and not os.environ.get("PREFECT_API_URL"):
        raise InputError(f"The Dask cluster at {address} is on another machine. {_NEEDS_API}")
    different = [
        worker for worker, code in _on_workers(address, _worker_code).items() if code != code_digest()
    ]
    if different:
        raise InputError(f"The Dask worker {different[0]} runs other code than this machine. {_SAME_INSTALL}")


def check_workers_reach(address: str, api_url: str) -> None:
    reached = _on_workers(address, answers, f"{api_url.rstrip('/')}/health")
    if cut_off := [worker for worker, answered in reached.items() if not answered]:
        raise InputError(f"The Dask worker {cut_off[0]} cannot reach Prefect at {api_url}. {_NEEDS_API}")


def _worker_code() -> str:
    apply_defaults()  # before the worker imports Prefect, whose telemetry is on by default
    return code_digest()


def _on_workers(address: str, function: Callable[..., Result], *arguments: Any) -> dict[str, Result]:
    from distributed import Client

    try:
        with warnings.catch_warnings(action="ignore"):  # about versions, which code_digest covers
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The Dask cluster at {address} has no workers.") from error
        try:
            return client.run(function, *arguments)
        except ImportError as error:
            raise InputError(f"A Dask worker lacks a package ({error}). {_SAME_INSTALL}") from error
