"""Which Prefect server a command uses: the user's, the one that `ui` or `schedule` runs, or its own."""

import importlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from uuid import UUID

from fair_seldonian.errors import InputError

from .adverts import advertised, advertising, is_advertised
from .disk import check_room
from .environment import exported, prefect_telemetry
from .failures import PrefectLost
from .password import password_file, password_of
from .servers import Server, started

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
_TEMPORARY_VARIABLES = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}
_RECORDING_SECONDS = 0.5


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
        from httpx import HTTPStatusError

        importlib.import_module("prefect.flow_engine")  # slow, so done while the server starts

        if self.server is not None:
            self.server.wait_until_it_answers("/api/health")
            return
        problem = self._problem()
        if problem is None:
            return
        if not (isinstance(problem, HTTPStatusError) and problem.response.status_code in (401, 403)):
            raise InputError(
                f"The Prefect server at {self.url} cannot be reached ({problem}). "
                "Start it, or unset PREFECT_API_URL to use a temporary one."
            )
        if self.home is not None:
            raise InputError(
                f"{password_file(self.home)} has changed since the Prefect server at {self.url} started. "
                "Start its `ui` or `schedule` again."
            )
        raise InputError(
            f"The Prefect server at {self.url} wants a password, and got none or a wrong one. "
            "Set PREFECT_API_AUTH_STRING (PREFECT_API_KEY for Prefect Cloud), "
            "or unset PREFECT_API_URL to use a temporary server."
        )

    def _problem(self) -> Exception | None:
        from prefect import get_client

        # Prefect's own client knows the keys and certificates that a user's server wants.
        with self._selected(), get_client(sync_client=True) as client:
            try:
                client.hello()  # its health check would answer without the password
            except Exception as error:
                return error
        return None

    def mark_crashed(self, flow_runs: Iterable[str]) -> None:
        """Close the flow runs of killed commands, which Prefect would show as running for ever."""
        from prefect import get_client
        from prefect.exceptions import ObjectNotFound
        from prefect.states import Crashed

        for flow_run in map(UUID, flow_runs):
            with self._selected(), get_client(sync_client=True) as client, suppress(ObjectNotFound):
                if (state := client.read_flow_run(flow_run).state) and state.is_running():
                    client.set_flow_run_state(
                        flow_run, Crashed(message="Its command was killed."), force=True
                    )

    def _selected(self) -> AbstractContextManager[object]:
        from prefect import settings

        # A script may have imported Prefect before our defaults were in the environment.
        values = prefect_telemetry() | {"PREFECT_API_URL": self.url}
        if password := self.password or os.environ.get("PREFECT_API_AUTH_STRING"):
            values["PREFECT_API_AUTH_STRING"] = password
        return settings.temporary_settings({getattr(settings, name): value for name, value in values.items()})

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Send the block's flow runs to this server, and all their records before the block ends."""
        with self._selected():
            _connected.append(self)
            try:
                yield
            except KeyboardInterrupt:
                self._send_records()
                raise
            except Exception as error:
                self._send_records(error)
                raise
            finally:
                _connected.pop()
            self._send_records()

    def _send_records(self, failure: Exception | None = None) -> None:
        if self._problem() is not None:
            raise PrefectLost(
                f"The Prefect server at {self.url} stopped answering. "
                "The same command continues from what was finished."
            ) from failure
        _send_pending_records()
        if self.server is not None:
            time.sleep(_RECORDING_SECONDS)  # task records cross a queue inside the server


_connected: list[PrefectApi] = []


def connected_api() -> PrefectApi:
    return _connected[-1]


def _send_pending_records() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=10)
    APILogWorker.drain_all(timeout=10)


def prefect_home(home: Path) -> AbstractContextManager[None]:
    """Import Prefect inside this, or it settles in the user's home folder."""
    return exported({"PREFECT_HOME": os.environ.get("PREFECT_HOME") or str(home / "prefect")})


@contextmanager
def prefect_api(home: Path, *, lasting_port: int | None = None) -> Iterator[PrefectApi]:
    """Find or start a server, and export its address for every process that the block starts.

    With `lasting_port`, a server that we start has its UI and scheduler, and other commands use it.
    """
    check_room(home)
    folder = home / "prefect"
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.enter_context(prefect_home(home))
        url = os.environ.get("PREFECT_API_URL")
        if url and not is_advertised(folder, url):
            api = PrefectApi(url)
        elif url := advertised(folder):
            api = PrefectApi(url, home, password_of(home))
        else:
            password = password_of(home)
            variables = _SERVER_VARIABLES | {
                "PREFECT_HOME": str(folder),
                "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / 'prefect.db'}",
                "PREFECT_SERVER_UI_API_URL": "/api",
                "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
                "PREFECT_SERVER_API_AUTH_STRING": password,
            }
            if lasting_port is None:
                variables |= _TEMPORARY_VARIABLES
            server = stack.enter_context(
                started("Prefect", lasting_port or 0, variables, folder / "server.log")
            )
            api = PrefectApi(f"{server.url}/api", home, password, server)
            if lasting_port is not None:
                stack.enter_context(advertising(folder, api.url))
        # Not the password: Prefect's defaults and a launcher's processes would keep it for other servers.
        stack.enter_context(exported({"PREFECT_API_URL": api.url}))
        yield api
