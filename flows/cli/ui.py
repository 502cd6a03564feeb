"""`fair-seldonian ui`."""

import json
import time
from contextlib import ExitStack, suppress

from fair_seldonian.errors import InputError

from ..jobs import Request
from ..runtime.home import check_home, how_to_sign_in, password_of
from ..runtime.prefect_server import prefect_api
from ..runtime.servers import USUAL_MLFLOW_PORT, USUAL_PREFECT_PORT, choose_port, publishing_address, started
from ..runtime.terminal import waiting

_SECONDS_BETWEEN_LOOKS = 2


def run(request: Request) -> int:
    home, ports = request.config.home, request.config.ui
    check_home(home)
    mlflow_port = choose_port(ports.mlflow_port, USUAL_MLFLOW_PORT, "ui.mlflow_port")
    prefect_port = choose_port(ports.prefect_port, USUAL_PREFECT_PORT, "ui.prefect_port")
    with ExitStack() as stack:
        with waiting("Starting MLflow and Prefect"):
            prefect = stack.enter_context(prefect_api(home, lasting_port=prefect_port))
            from ..tracking.store import artifact_root, prepare_store, report_page

            store, servers, address = prepare_store(home), list(filter(None, [prefect.server])), ""
            if not store.is_served:
                given = {
                    "store": store.uri,
                    "artifacts": artifact_root(home, store.uri),
                    "password": password_of(home),
                }
                variables = {
                    "FAIR_SELDONIAN_MLFLOW": json.dumps(given | {"first_page": store.fragment("runs")}),
                    "MLFLOW_ENABLE_AI_GATEWAY": "false",
                    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
                }
                servers.append(
                    stack.enter_context(started("MLflow", mlflow_port, variables, home / "mlflow-server.log"))
                )
                servers[-1].wait_until_it_answers("/health")
                stack.enter_context(publishing_address(store.ui_folder, address := servers[-1].url))
            prefect.wait()
            prefect.mark_crashed(store.close_abandoned_runs())

        print(f"MLflow:  {store.link('runs', address)}\nPrefect: {prefect.ui_url}")
        if prefect.home or not store.is_served:
            print(how_to_sign_in(home))
        if sweep := store.latest("tags.compares = 'studies' and attributes.status = 'FINISHED'"):
            print(f"The latest sweep: {store.link(report_page(sweep.info.run_id), address)}")
        if servers:
            print("Press Ctrl-C to stop.")
        with suppress(KeyboardInterrupt):
            while servers:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
                for server in servers:
                    server.check_alive()
                with suppress(InputError):  # a busy store is tried again
                    prefect.mark_crashed(store.close_abandoned_runs())
    return 0
