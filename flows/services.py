"""The servers that a command's jobs share."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from .jobs import Job, cluster_addresses
from .runtime.prefect_server import PrefectApi, prefect_api, users_api
from .runtime.terminal import waiting
from .trials.cluster import check_cluster, check_workers_reach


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
