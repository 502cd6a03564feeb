"""The jobs of one command: each configuration with its label, its folder and its data."""

import re
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from fair_seldonian.data.dataset import Dataset

from .config import Config, fresh_name
from .loading import DataConfig, load_dataset

# Okabe and Ito's. MLflow picks a run's colour by its id, and often gives two curves the same.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


class Job(BaseModel):
    config: Config
    label: str
    folder: Path
    tags: dict[str, str] = {}
    side_by_side: int = 1  # the jobs running at once, which share the cores and the terminal

    @property
    def run_name(self) -> str:
        name = f"{self.label} | {self.config.constraint.title} | {self.config.data_name}"
        first = self.config.study.first_trial
        return f"{name} | from trial {first}" if "schedule" in self.tags else name

    @property
    def dataset(self) -> Dataset:
        return _dataset(self.config.data.model_dump_json())


def make_jobs(configs: list[Config], labels: list[str], folder: Path, *, is_sweep: bool) -> list[Job]:
    """The data is read afresh after this, then once for all the jobs that share it."""
    _dataset.cache_clear()
    if not is_sweep:
        return [Job(config=configs[0], label=labels[0], folder=folder)]
    sweep, width = fresh_name("sweep"), len(str(len(configs) - 1))
    return [
        Job(
            config=config,
            label=label,
            folder=folder / f"{number:0{width}}-{_slug(label)}",
            tags={"sweep": sweep, "mlflow.runColor": _COLOURS[number % len(_COLOURS)]},
        )
        for number, (config, label) in enumerate(zip(configs, labels, strict=True))
    ]


def _slug(label: str) -> str:
    return re.sub(r"[^\w.]+", "-", label, flags=re.ASCII)[:80].strip("-.")


@cache
def _dataset(data_config: str) -> Dataset:
    return load_dataset(DataConfig.model_validate_json(data_config))
