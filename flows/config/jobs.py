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

from fair_seldonian.constraints.resolution import tables_wanted
from fair_seldonian.data.sample import Sample
from fair_seldonian.errors import InputError
from fair_seldonian.options import Options
from fair_seldonian.tables.samples import TrainingTables
from fair_seldonian.tables.source import DataSource

from ..runtime.terminal import note
from .naming import Naming, algorithm_label
from .origin import Origin, commit_in
from .own_code import OwnCode, importable
from .schema import AlgorithmConfig, Config, parse_config

_given: list[pd.DataFrame | None] = [None]  # not in the job, whose fields Prefect records
_CELLS_KEPT = 10_000_000  # of earlier jobs' tables, beside the present one


_tables_read: dict[str, TrainingTables] = {}
_samples: dict[str, Sample] = {}


class Job(BaseModel):
    config: Config
    algorithm: str  # a variant's name, or a preset's
    label: str  # tells it from the other jobs of its sweep
    folder: Path
    swept: dict[str, str] = {}
    number: int = 0  # in its sweep
    tags: dict[str, str] = {}
    side_by_side: int = 1  # the jobs running at once, which share the cores
    certifies: bool = False  # so its safety rows may have no say in how the table is read
    split_by_seed_alone: bool = False  # as in the run that it replays
    is_audit: bool = False
    origin: Origin = Origin()

    @property
    def run_name(self) -> str:
        name = f"{self.label} | {self.config.constraint.title} | {self.config.data_name}"
        first = self.config.study.first_trial
        return f"{name} | from trial {first}" if "schedule" in self.tags else name

    @property
    def dataset(self) -> Sample:
        """A study's population, or else the rows to certify on."""
        return self.sample(is_tested=self.certifies)

    def sample(self, *, is_tested: bool) -> Sample:
        config, options = self.config, self.options()
        if is_tested:
            options = config.data.for_a_test(options)
        specification = options.specification
        opening = repr((config.data, options.describe_rows(), options.task, specification.is_given))
        # A trained model is given the sensitive columns too, and may name the classes.
        reading: list[Any] = [
            opening,
            config.estimator if specification.is_trained else None,
            specification.direction,
        ]
        if self.certifies:
            tables = sorted(tables_wanted(options.constraints))
            reading += [options.describe_split(), options.estimator is None, tables, self.split_by_seed_alone]
        if (key := repr(reading)) not in _samples:
            if sum(len(each) * len(each.features.columns) for each in _samples.values()) > _CELLS_KEPT:
                _samples.clear()
            opened = _opened(opening, config.data, options)
            if self.certifies:
                _samples[key] = opened.to_certify(options, split_by_seed_alone=self.split_by_seed_alone)
            else:
                _samples[key] = opened.whole(options)
        config.require_constraint()
        return _samples[key]

    @property
    def own_code(self) -> OwnCode:
        return _own_code(self.config.own_packages)

    def options(self) -> Options:
        self.own_code.refresh()
        return self.config.options(is_audit=self.is_audit)

    def attempt(self) -> dict[str, Any]:
        """What makes it another attempt on the same rows: other settings, or an edit to the user's code."""
        return self.options().describe() | ({"code": self.own_code.edits} if self.own_code.edits else {})


@dataclass(frozen=True)
class JobMaker:
    """Makes the job of a config that Hydra composed: first for the checks, and again when Hydra runs it."""

    naming: Naming
    sweep: str | None  # its name
    origin: Origin
    folder: Path = Path()
    hydra_folder: Path = Path()
    certifies: bool = False

    def placed(self, composed: DictConfig) -> Self:
        """The results go to `out`, or else to Hydra's folder."""
        hydras = composed.hydra.run.dir if self.sweep is None else composed.hydra.sweep.dir
        return replace(self, folder=_checked(composed).out or Path(hydras), hydra_folder=Path(hydras))

    def job(self, composed: DictConfig, hydra: Any) -> Job:
        folder, tags, has_moved = self.folder, {}, Path.cwd() != self.origin.working_folder
        if self.sweep is not None:
            own = Path(str(hydra.sweep.subdir))
            if own.anchor or not own.parts or ".." in own.parts:
                raise InputError(f"hydra.sweep.subdir={own} must name a folder inside the sweep's.")
            folder, tags = folder / own, {"sweep": self.sweep}
        with chdir(self.origin.working_folder):  # where paths were typed; hydra.job.chdir leaves it
            config = _checked(composed)
            config, folder = (
                (config.with_absolute_paths(), folder.absolute()) if has_moved else (config, folder)
            )
        if self.sweep is not None and config.is_baseline:  # these are meant for the other jobs
            config.algorithm = AlgorithmConfig(name=config.algorithm.name)
        label = self.naming.label(composed, hydra)
        algorithm = algorithm_label(composed, hydra)
        return Job(
            config=config,
            algorithm=algorithm,
            label=label,
            folder=folder,
            swept=self.naming.swept(composed, hydra) if self.sweep else {},
            number=hydra.job.num if self.sweep else 0,
            tags=tags,
            certifies=self.certifies,
            origin=self.origin,
        )


def _checked(composed: DictConfig) -> Config:
    ours = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    return parse_config(OmegaConf.to_container(ours, resolve=True, throw_on_missing=True))


@contextmanager
def fresh_inputs(code_folders: Iterable[Path], table: pd.DataFrame | None = None) -> Iterator[None]:
    """Inside, the data, the user's code and its commit are read anew, and then once for all the jobs."""
    _forget_data()
    _own_code.cache_clear()
    commit_in.cache_clear()
    _given.append(table)
    try:
        with importable(code_folders):
            yield
    finally:
        _given.pop()
        _forget_data()


def given_table() -> pd.DataFrame | None:
    return _given[-1]


def _opened(key: str, source: DataSource, options: Options) -> TrainingTables:
    if key not in _tables_read:
        if sum(each.cells for each in _tables_read.values()) > _CELLS_KEPT:
            _forget_data()
        _tables_read[key] = TrainingTables(source, options, given_table(), note)
    return _tables_read[key]


def _forget_data() -> None:
    _tables_read.clear()
    _samples.clear()


_own_code = cache(OwnCode)
