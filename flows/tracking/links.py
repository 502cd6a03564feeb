"""Links into MLflow's UI, which may not be running yet."""

import shlex
from collections.abc import Mapping

from ..config.schema import Config
from ..runtime.servers import USUAL_MLFLOW_PORT, choose_port, published_address
from .store import open_store

_PORTS_TRIED = 100


def report_page(run_id: str) -> str:
    """A run's first page folds its description away at the bottom. This one opens on the verdict."""
    return f"runs/{run_id}/artifacts/report.html"


def ui_address(config: Config) -> tuple[str, str | None]:
    """For `Store.link`, with the command that starts the UI there if nothing serves it yet."""
    store = open_store(config.home)
    running = "" if store.is_served else published_address(store.ui_folder)
    if running is not None:
        return running, None
    port = config.ui.mlflow_port or _free_port()
    command = ["fair-seldonian", "ui", f"home={config.home}"]
    if port != USUAL_MLFLOW_PORT:
        command.append(f"ui.mlflow_port={port}")
    return f"http://127.0.0.1:{port}", shlex.join(command)


def print_links(config: Config, pages: Mapping[str, str]) -> None:
    address, command = ui_address(config)
    print(f"\nIn MLflow, once you have started `{command}`:" if command else "\nIn MLflow:")
    for what, page in pages.items():
        print(f"  the {what + ':':9}{open_store(config.home).link(page, address)}")


def _free_port() -> int:
    """Whatever holds the usual one, such as the `ui` of another home, would not show our runs."""
    ports = range(USUAL_MLFLOW_PORT, USUAL_MLFLOW_PORT + _PORTS_TRIED)
    return next((port for port in ports if choose_port(None, port, "ui.mlflow_port")), USUAL_MLFLOW_PORT)
