"""`fair-seldonian ui`."""

import time
from contextlib import ExitStack, suppress

from ..config.composing import Request
from ..runtime.adverts import advertising
from ..runtime.home import check_home
from ..runtime.password import how_to_sign_in, password_of
from ..runtime.prefect_server import prefect_api
from ..runtime.servers import USUAL_MLFLOW_PORT, USUAL_PREFECT_PORT, choose_port, started
from ..runtime.terminal import waiting


def run(request: Request) -> int:
    config = request.configs[0]
    home = config.home
    check_home(home)
    mlflow_port = choose_port(config.ui.mlflow_port, USUAL_MLFLOW_PORT, "ui.mlflow_port")
    prefect_port = choose_port(config.ui.prefect_port, USUAL_PREFECT_PORT, "ui.prefect_port")
    with ExitStack() as stack:
        with waiting("Starting MLflow and Prefect"):
            prefect = stack.enter_context(prefect_api(home, lasting_port=prefect_port))
            servers = [prefect.server] if prefect.server else []

            from ..tracking.comparison import latest_sweep_of_studies
            from ..tracking.links import report_page
            from ..tracking.store import prepare_store

            store, mlflow_url = prepare_store(home), ""
            if not store.is_served:
                # What `mlflow server` gives its workers. Running that would leave them behind on a kill.
                variables = {
                    "_MLFLOW_SERVER_FILE_STORE": store.uri,
                    "_MLFLOW_SERVER_REGISTRY_STORE": store.uri,
                    "_MLFLOW_SERVER_ARTIFACT_ROOT": (home / "artifacts").as_uri(),
                    "FAIR_SELDONIAN_PASSWORD": password_of(home),
                    "MLFLOW_ENABLE_AI_GATEWAY": "false",
                    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
                }
                mlflow = stack.enter_context(
                    started("MLflow", mlflow_port, variables, home / "mlflow-server.log")
                )
                mlflow.wait_until_it_answers("/health")
                mlflow_url = mlflow.url
                stack.enter_context(advertising(store.advert, mlflow.url))
                servers.append(mlflow)
            prefect.wait()
            prefect.mark_crashed(store.close_abandoned_runs())

        print(f"MLflow:  {store.link('runs', mlflow_url)}")
        print(f"Prefect: {prefect.ui_url}")
        if prefect.home or not store.is_served:
            print(how_to_sign_in(home))
        if sweep := latest_sweep_of_studies(store):
            print(f"The latest sweep: {store.link(report_page(sweep), mlflow_url)}")
        if servers:
            print("Press Ctrl-C to stop.")
        with suppress(KeyboardInterrupt):
            while servers:
                for server in servers:
                    server.check_alive()
                time.sleep(1)
    return 0
