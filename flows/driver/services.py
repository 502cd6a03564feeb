"""The servers that a command's jobs share."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from ..runtime.prefect_server import PrefectApi, prefect_api
from ..runtime.terminal import waiting

if TYPE_CHECKING:
    from ..tracking.store import Store


@contextmanager
def services(home: Path, *, lasting_port: int | None = None) -> Iterator[PrefectApi]:
    """One Prefect server and a checked MLflow store, for all of a command's jobs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # those that bear on the result are on the certificate
        warnings.filterwarnings("default", module=r"hydra\.")  # all that it says of a callback that failed
        # An address of the user's is tried before a server is started; our own store opens while it starts.
        store = _prepare_store(home) if os.environ.get("MLFLOW_TRACKING_URI") else None
        with prefect_api(home, lasting_port=lasting_port) as api:
            with waiting("Starting MLflow and Prefect") if api.server else nullcontext():
                abandoned = (store or _prepare_store(home)).close_abandoned_runs()
                api.wait()
            with api.connected():
                api.mark_crashed(abandoned)
                yield api


def _prepare_store(home: Path) -> "Store":
    from ..tracking.store import prepare_store  # slow to import, so done while the server starts

    return prepare_store(home)
