"""Environment variables that Prefect and MLflow read when they are imported."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

# Each applies only if the user has not set it.
_DEFAULTS = {
    # No connection to the outside.
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    # No log noise in the terminal. Prefect's logs still reach its UI.
    "DASK_LOGGING__DISTRIBUTED": "critical",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    # Both would retry a dead server for minutes, in silence.
    "PREFECT_CLIENT_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


def apply_defaults() -> None:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    # Our own servers are on loopback, where a company proxy cannot follow.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if exempt != "*" and "127.0.0.1" not in exempt.split(","):
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{exempt},127.0.0.1".lstrip(",")


def prefect_telemetry() -> dict[str, str]:
    return {
        name: os.environ.get(name, value)
        for name, value in _DEFAULTS.items()
        if name.startswith("PREFECT") and "TELEMETRY" in name
    }


@contextmanager
def exported(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables for the block, and so for every process that it starts."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
