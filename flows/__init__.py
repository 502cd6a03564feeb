"""The Prefect flows. `run_train` and `run_study` are the public names; the sub-packages are not."""

from typing import TYPE_CHECKING

from .runtime.environment import apply_defaults

apply_defaults()  # before anything here imports Prefect or MLflow, whose telemetry is on by default

__all__ = ["run_study", "run_train"]

if TYPE_CHECKING:
    from .api import run_study, run_train
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import api  # which `--help` and the servers should not wait for

        return getattr(api, name)
