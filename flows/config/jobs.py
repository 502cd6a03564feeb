"""The jobs of one command: each configuration with its label, its folder, its data and its code."""

from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd
from omegaconf import DictConfig, OmegaConf
from pydantic import BaseModel

from fair_seldonian.constraints.binding import tables_wanted
from fair_seldonian.data.sample import Sample
from fair_seldonian.errors import InputError
from fair_seldonian.settings import Settings
from fair_seldonian.stages import split_data

from .data import GIVEN_TABLE, DataConfig
from .loading import Source
from .naming import Naming, algorithm_label
from .origin import Origin, commit_in
from .own_code import OwnCode, importable
from .schema import AlgorithmConfig, Config, parse_config

_tables: list[pd.DataFrame | None] = [None]  # not in the job, whose fields Prefect records
_CELLS_KEPT = 10_000_000  # of earlier jobs' tables, beside the present one


class _Splitting(NamedTuple):
    """All that a Sample for `train` depends on besides its table."""

    candidate_ratio: float | str
    seed: int
    is_encoded: bool
    tables: tuple[str, ...]  # that its constraints could be tested on
    is_own: bool


_sources: dict[tuple[str, bool], Source] = {}
_datasets: dict[tuple[str, str, _Splitting | None], Sample] = {}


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
    has_own_split: bool = True  # not so in the replay of format 1 or 2, whose split came from the seed alone
    origin: Origin = Origin()

    @property
    def run_name(self) -> str:
        name = f"{self.label} | {self.config.constraint.title} | {self.config.data_name}"
        first = self.config.study.first_trial
        return f"{name} | from trial {first}" if "schedule" in self.tags else name

    @property
    def dataset(self) -> Sample:
        """A study's population, or else the rows to certify on."""
        return self.sample(self.config.data_to_test if self.certifies else self.config.data)

    def sample(self, data: DataConfig) -> Sample:
        config, settings, splitting = self.config, self.settings(), None
        if self.certifies:
            is_encoded = all(value is None for value in config.estimator.values())
            tables = tuple(sorted(tables_wanted(settings.constraints)))
            splitting = _Splitting(
                config.algorithm.candidate_ratio, config.seed, is_encoded, tables, self.has_own_split
            )
        recipe = settings.recipe
        # A trained model is given the sensitive columns too, and may name the classes.
        rule = str((config.estimator if recipe.is_trained else None, recipe.direction))
        if (key := (data.model_dump_json(), rule, splitting)) not in _datasets:
            if sum(len(each) * len(each.features.columns) for each in _datasets.values()) > _CELLS_KEPT:
                _datasets.clear()
            _datasets[key] = _read(_source(data, needs_label=not recipe.is_given), data, settings, splitting)
        config.require_constraint()
        return _datasets[key]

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
    _tables.append(table)
    try:
        with importable(code_folders):
            yield
    finally:
        _tables.pop()
        _forget_data()


def given_table() -> pd.DataFrame | None:
    return _tables[-1]


def _read(source: Source, data: DataConfig, settings: Settings, splitting: _Splitting | None) -> Sample:
    recipe = settings.recipe
    if splitting is None:
        return source.dataset(recipe=recipe)
    roster, origin = source.roster(recipe)
    roster = roster if splitting.is_own else replace(roster, digests=(0, 0))
    # The columns of a built-in table have their kinds whatever the rows.
    has_kinds = data.name not in (None, GIVEN_TABLE) and not data.unlabeled
    candidates = None if has_kinds else split_data(roster, settings).candidate
    dataset = source.dataset(candidates, is_encoded=splitting.is_encoded, recipe=recipe, origin=origin)
    return replace(dataset, shuffle_digests=roster.digests)


def _source(config: DataConfig, *, needs_label: bool) -> Source:
    key = config.model_dump_json(), needs_label
    if key not in _sources:
        if sum(each.cells for each in _sources.values()) > _CELLS_KEPT:
            _forget_data()
        _sources[key] = Source(config, given_table(), needs_label=needs_label)
    return _sources[key]


def _forget_data() -> None:
    _sources.clear()
    _datasets.clear()


_own_code = cache(OwnCode)
