"""The Prefect flows. `run_train` and `run_study` are the public names; the sub-packages are not."""

from .runtime.environment import apply_defaults

apply_defaults()  # before anything here imports Prefect or MLflow, whose telemetry is on by default

from .api import run_study, run_train  # noqa: E402

__all__ = ["run_study", "run_train"]
