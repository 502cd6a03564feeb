"""Which Prefect server a command uses: the user's, the one that `ui` or `schedule` runs, or its own."""

import importlib
import os
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import UUID

from fair_seldonian.errors import InputError

from .environment import exported, prefect_telemetry
from .failures import PrefectLost, check_room
from .home import password_of
from .internals import TEMPORARY_PREFECT, send_pending_records
from .servers import Server, is_published, published_address, publishing_address, started

NEEDS_API = "Set PREFECT_API_URL to a Prefect server that it and this machine can reach."


_SERVER_VARIABLES = {
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",  # server_main migrates, under a lock
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",  # two commands may share the database
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    # One write for each task event would cost a study more than its bookkeeping may.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
}

_TEMPORARY_VARIABLES = TEMPORARY_PREFECT | {
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}
_RECORDING_SECONDS = 0.5
_OR_OURS = "or set PREFECT_API_URL to nothing for a temporary server"


@dataclass(frozen=True)
class PrefectApi:
    url: str
    home: Path | None = None  # None for a server of the user's
    password: str | None = field(default=None, repr=False)  # that home's
    server: Server | None = None  # None if it is not ours to stop

    @property
    def ui_url(self) -> str:
        return self.url.rstrip("/").removesuffix("/api")

    def wait(self) -> None:
        importlib.import_module("prefect.flow_engine")  # slow, so done while the server starts
        if self.server is not None:
            return self.server.wait_until_it_answers("/api/health")
        if (problem := self.problem()) is None:
            return None
        server = f"The Prefect server at {self.url}"
        if getattr(getattr(problem, "response", None), "status_code", None) not in (401, 403):
            raise InputError(f"{server} cannot be reached ({problem}). Start it, {_OR_OURS}.")
        if self.home is not None:
            raise InputError(
                f"{server} has an earlier {self.home / 'password'}. Start its `ui` or `schedule` again."
            )
        raise InputError(
            f"{server} wants a password, and got none or a wrong one. "
            f"Set PREFECT_API_AUTH_STRING (PREFECT_API_KEY for Prefect Cloud), {_OR_OURS}."
        )

    def problem(self) -> Exception | None:
        with self._client() as client:
            try:
                client.hello()  # its health check would answer without the password
            except Exception as error:
                return error
        return None

    def mark_crashed(self, flow_runs: Iterable[str]) -> None:
        """Close the flow runs of killed commands, which Prefect would show as running for ever."""
        from prefect.exceptions import ObjectNotFound
        from prefect.states import Crashed

        for flow_run in map(UUID, flow_runs):
            with self._client() as client, suppress(ObjectNotFound):
                if (state := client.read_flow_run(flow_run).state) and state.is_running():
                    client.set_flow_run_state(
                        flow_run, Crashed(message="Its command was killed."), force=True
                    )

    @contextmanager
    def _client(self) -> Iterator[Any]:
        from prefect import get_client

        with self._selected(), get_client(sync_client=True) as client:
            yield client

    def _selected(self) -> AbstractContextManager[object]:
        from prefect import settings

        # Prefect keeps the settings that it was imported with, perhaps before our defaults or with another password.
        password = self.password or settings.Settings().api.auth_string
        values = prefect_telemetry() | {"PREFECT_API_URL": self.url, "PREFECT_API_AUTH_STRING": password}
        return settings.temporary_settings({getattr(settings, name): value for name, value in values.items()})

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Send the block's flow runs to this server, and all their records before the block ends."""
        with self._selected():
            try:
                yield
            finally:
                if self.problem() is not None:
                    raise PrefectLost(
                        f"The Prefect server at {self.url} stopped answering. "
                        "The same command continues from what was finished."
                    )
                send_pending_records()
                if self.server is not None:
                    time.sleep(_RECORDING_SECONDS)  # task records cross a queue inside the server


def prefect_home(home: Path) -> AbstractContextManager[None]:
    """Import Prefect inside this, or it settles in the user's home folder. The profiles there still count."""
    if os.environ.get("PREFECT_HOME"):
        return nullcontext()
    profiles = os.environ.get("PREFECT_PROFILES_PATH") or os.path.expanduser("~/.prefect/profiles.toml")
    return exported({"PREFECT_HOME": str(home / "prefect"), "PREFECT_PROFILES_PATH": profiles})


def users_api(home: Path) -> str | None:
    """From the environment, a profile or prefect.toml, as they are now."""
    with prefect_home(home), warnings.catch_warnings(action="ignore"):  # that home may not exist yet
        from prefect.settings import Settings

        url = Settings().api.url
    return url if url and not is_published(home / "prefect", url) else None


@contextmanager
def prefect_api(home: Path, *, lasting_port: int | None = None) -> Iterator[PrefectApi]:
    """Find or start a server, and export its address for every process that the block starts.

    With `lasting_port`, a server that we start has its UI, scheduler and automations, and other commands use it.
    """
    check_room(home)
    folder = home / "prefect"
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.enter_context(prefect_home(home))
        if url := users_api(home):
            api = PrefectApi(url)
        elif url := published_address(folder):
            api = PrefectApi(url, home, password_of(home))
        else:
            variables = (
                _SERVER_VARIABLES
                | (_TEMPORARY_VARIABLES if lasting_port is None else {})
                | {
                    "PREFECT_HOME": str(folder),
                    "PREFECT_PROFILES_PATH": str(folder / "profiles.toml"),
                    "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / 'prefect.db'}",
                    "PREFECT_SERVER_UI_API_URL": "/api",
                    "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
                    "PREFECT_SERVER_API_AUTH_STRING": (password := password_of(home)),
                }
            )
            server = stack.enter_context(
                started("Prefect", lasting_port or 0, variables, folder / "server.log")
            )
            api = PrefectApi(f"{server.url}/api", home, password, server)
            if lasting_port is not None:
                stack.enter_context(publishing_address(folder, api.url))
        # Not the password: Prefect's defaults and a launcher's processes would keep it for other servers.
        stack.enter_context(exported({"PREFECT_API_URL": api.url}))
        yield api
