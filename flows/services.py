"""The servers that a command's jobs share, and the checks of a running Dask cluster."""

import ipaddress
import os
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from urllib.parse import urlsplit

import psutil

from fair_seldonian.errors import InputError

from .config.code import code_digest
from .jobs import Job, cluster_addresses
from .runtime.prefect_server import NEEDS_API, PrefectApi, prefect_api, users_api
from .runtime.servers import answers
from .runtime.terminal import waiting
from .trials.workers import SAME_INSTALL

_CONNECT_SECONDS, _WORKER_SECONDS = 15, 120


@contextmanager
def services(jobs: list[Job], *, lasting_port: int | None = None) -> Iterator[PrefectApi]:
    """One Prefect server and a checked MLflow store, and the checks of any Dask cluster."""
    home = jobs[0].config.home
    clusters = cluster_addresses(jobs)

    def prepare() -> set[str]:
        from .tracking.store import prepare_store  # slow to import, so done while the server starts

        return prepare_store(home).close_abandoned_runs()

    with warnings.catch_warnings(action="ignore"):  # those that bear on the result are on the certificate
        warnings.filterwarnings("default", module=r"hydra\.")  # all that it says of a callback that failed
        for address in clusters:
            check_cluster(address, users_api(home))
        # An address of the user's is tried before a server is started.
        abandoned = prepare() if os.environ.get("MLFLOW_TRACKING_URI") else None
        with prefect_api(home, lasting_port=lasting_port) as api:
            with waiting("Starting MLflow and Prefect") if api.server else nullcontext():
                abandoned = prepare() if abandoned is None else abandoned
                api.wait()
            with api.connected():
                api.mark_crashed(abandoned)
                for address in clusters:
                    check_workers_reach(address, api.url)
                yield api


def is_this_machine(address: str) -> bool:
    """Judged from the text and this machine's own addresses, with no look-up."""
    host = urlsplit(address if "://" in address else f"tcp://{address}").hostname or ""
    try:
        if ipaddress.ip_address(host).is_loopback:
            return True
    except ValueError:
        return host in ("localhost", socket.gethostname().lower())
    return any(each.address == host for card in psutil.net_if_addrs().values() for each in card)


def check_cluster(address: str, users_prefect: str | None) -> None:
    """What can be known before our Prefect server starts."""
    try:
        is_remote = not is_this_machine(address)
    except ValueError as error:
        raise InputError(f"executor.address={address} is not like tcp://HOST:8786.") from error
    if is_remote and not users_prefect:
        raise InputError(
            f"The Dask cluster at {address} is on another machine, and reports to Prefect. {NEEDS_API}"
        )
    for worker, code in _on_workers(address, code_digest).items():
        if code != code_digest():
            raise InputError(f"The Dask worker {worker} runs other code than this machine. {SAME_INSTALL}")


def check_workers_reach(address: str, api_url: str) -> None:
    for worker, answered in _on_workers(address, answers, f"{api_url.rstrip('/')}/health").items():
        if not answered:
            raise InputError(f"The Dask worker {worker} cannot reach Prefect at {api_url}. {NEEDS_API}")


def _on_workers(address: str, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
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
            raise InputError(f"A Dask worker lacks a package ({error}). {SAME_INSTALL}") from error
