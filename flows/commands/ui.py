"""`fair-seldonian ui`."""

import time
from contextlib import ExitStack, suppress

from ..config import Config
from ..home import check_home
from ..prefect_server import USUAL_PORT, prefect_api
from ..servers import choose_port, started
from ..terminal import waiting

_USUAL_MLFLOW_PORT = 5000


def run(config: Config) -> int:
    home = config.home
    check_home(home)
    mlflow_port = choose_port(config.ui.mlflow_port, _USUAL_MLFLOW_PORT, "ui.mlflow_port")
    prefect_port = choose_port(config.ui.prefect_port, USUAL_PORT, "ui.prefect_port")
    with ExitStack() as stack:
        with waiting("Starting MLflow and Prefect"):
            prefect = stack.enter_context(prefect_api(home, lasting_port=prefect_port))
            servers = [prefect.server] if prefect.server else []

            from ..tracking_store import prepare_store, without_password

            store = prepare_store(home)
            mlflow_url = without_password(store.uri).rstrip("/")
            if not store.uri.startswith(("http://", "https://")):
                # What `mlflow server` gives its workers. Running that would leave them behind on a kill.
                variables = {
                    "_MLFLOW_SERVER_FILE_STORE": store.uri,
                    "_MLFLOW_SERVER_REGISTRY_STORE": store.uri,
                    "_MLFLOW_SERVER_ARTIFACT_ROOT": (home / "artifacts").as_uri(),
                    "MLFLOW_ENABLE_AI_GATEWAY": "false",
                    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
                }
                mlflow = stack.enter_context(
                    started("MLflow", mlflow_port, variables, home / "mlflow-server.log")
                )
                mlflow.wait_until_it_answers("/health")
                mlflow_url = mlflow.url
                servers.append(mlflow)
            prefect.wait()
            prefect.mark_crashed(store.close_abandoned_runs())

        # Without workflowType, MLflow opens in its view for language models.
        print(f"MLflow:  {mlflow_url}/#/experiments/{store.experiment_id}/runs?workflowType=machine_learning")
        print(f"Prefect: {prefect.ui_url}")
        if servers:
            print("Press Ctrl-C to stop.")
        with suppress(KeyboardInterrupt):
            while servers:
                for server in servers:
                    server.check_alive()
                time.sleep(1)
    return 0
