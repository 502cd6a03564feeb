"""The jobs of one command: each configuration with its label, its folder, its data and its code."""

from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import pandas as pd
from omegaconf import DictConfig, OmegaConf
from pydantic import BaseModel

from fair_seldonian.data.dataset import Dataset
from fair_seldonian.errors import InputError
from fair_seldonian.settings import Settings

from .data import DataConfig
from .loading import load_dataset
from .naming import Naming, algorithm_label
from .own_code import OwnCode, importable
from .schema import Config, parse_config

# Okabe and Ito's. MLflow picks a run's colour by its id, and often gives two curves the same.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_tables: list[pd.DataFrame | None] = [None]  # not in the job, whose fields Prefect records


class Job(BaseModel):
    config: Config
    algorithm: str  # a variant's name, or a preset's
    label: str  # tells it from the other jobs of its sweep
    folder: Path
    tags: dict[str, str] = {}
    side_by_side: int = 1  # the jobs running at once, which share the cores

    @property
    def run_name(self) -> str:
        name = f"{self.label} | {self.config.constraint.title} | {self.config.data_name}"
        first = self.config.study.first_trial
        return f"{name} | from trial {first}" if "schedule" in self.tags else name

    @property
    def dataset(self) -> Dataset:
        return _dataset(self.config.data.model_dump_json())

    @property
    def own_code(self) -> OwnCode:
        return _own_code(self.config.own_packages)

    def settings(self) -> Settings:
        self.own_code.refresh()
        return self.config.settings()

    def attempt(self) -> dict[str, Any]:
        """What makes it another attempt on the same rows: other settings, or an edit to the user's code."""
        return self.settings().describe() | ({"code": self.own_code.edits} if self.own_code.edits else {})


@dataclass(frozen=True)
class JobMaker:
    """Makes the job of a config that Hydra composed: first for the checks, and again when Hydra runs it."""

    naming: Naming
    sweep: str | None  # its name
    working_folder: Path
    folder: Path = Path()
    hydra_folder: Path = Path()

    def placed(self, composed: DictConfig) -> Self:
        """The results go to `out`, or else to Hydra's folder."""
        hydras = composed.hydra.run.dir if self.sweep is None else composed.hydra.sweep.dir
        return replace(self, folder=_checked(composed).out or Path(hydras), hydra_folder=Path(hydras))

    def job(self, composed: DictConfig, hydra: Any) -> Job:
        folder, tags, has_moved = self.folder, {}, Path.cwd() != self.working_folder
        if self.sweep is not None:
            own = Path(str(hydra.sweep.subdir))
            if own.anchor or not own.parts or ".." in own.parts:
                raise InputError(f"hydra.sweep.subdir={own} must name a folder inside the sweep's.")
            colour = _COLOURS[hydra.job.num % len(_COLOURS)]
            folder, tags = folder / own, {"sweep": self.sweep, "mlflow.runColor": colour}
        with chdir(self.working_folder):  # where paths were typed; hydra.job.chdir leaves it
            config = _checked(composed)
            config, folder = (
                (config.with_absolute_paths(), folder.absolute()) if has_moved else (config, folder)
            )
        label = self.naming.label(composed, hydra)
        return Job(
            config=config, algorithm=algorithm_label(composed, hydra), label=label, folder=folder, tags=tags
        )


def _checked(composed: DictConfig) -> Config:
    ours = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    return parse_config(OmegaConf.to_container(ours, resolve=True, throw_on_missing=True))


@contextmanager
def fresh_inputs(code_folders: Iterable[Path], table: pd.DataFrame | None = None) -> Iterator[None]:
    """Inside, the data and the user's code are read anew, and then once for all the jobs that share them."""
    _dataset.cache_clear()
    _own_code.cache_clear()
    _tables.append(table)
    try:
        with importable(code_folders):
            yield
    finally:
        _tables.pop()
        _dataset.cache_clear()


def given_table() -> pd.DataFrame | None:
    return _tables[-1]


@cache
def _dataset(data_config: str) -> Dataset:
    return load_dataset(DataConfig.model_validate_json(data_config), given_table())


_own_code = cache(OwnCode)
