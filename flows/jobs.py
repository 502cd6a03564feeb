"""What a command asks for, as jobs: each configuration with its label, its folder, its data and its code."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import cpu_count
from omegaconf import DictConfig, OmegaConf
from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from fair_seldonian.constraints.resolution import tables_wanted
from fair_seldonian.data.sample import Sample
from fair_seldonian.errors import InputError
from fair_seldonian.options import Options
from fair_seldonian.study.configuration import OWN_TEST
from fair_seldonian.study.holdout import Holdout
from fair_seldonian.study.population import Population, identity_of, population_of
from fair_seldonian.tables.samples import TrainingTables, read_log
from fair_seldonian.tables.source import DataSource
from fair_seldonian.tables.table import naming

from .config.code import OwnCode, importable, packages_of
from .config.composition import Composition, algorithm_label, fresh_name, is_basic, typed_values, using_hydra
from .config.origin import Origin, commit_in
from .config.overrides import (
    check_config_dir,
    quote_override,
    refuse_ignored_options,
    refuse_overruled_groups,
)
from .config.parts import call_source
from .config.schema import AlgorithmConfig, Config, parse_config
from .runtime.environment import exported
from .runtime.failures import naming_a_full_disk
from .runtime.terminal import note

_CELLS_KEPT = 10_000_000  # of earlier jobs' tables, beside the present one

# Not in the job, whose fields Prefect records.
_given: list[pd.DataFrame | None] = [None]
_tables: dict[str, TrainingTables] = {}
_samples: dict[str, Sample] = {}
_populations: dict[tuple[object, ...], Population] = {}
_own_code = cache(OwnCode)


class Job(BaseModel):
    config: Config
    algorithm: str  # a variant's name, or a preset's
    label: str  # tells it from the other jobs of its sweep
    folder: Path
    command: str = "study"
    swept: dict[str, str] = {}
    number: int = 0  # in its sweep
    tags: dict[str, str] = {}
    side_by_side: int = 1  # the jobs that run at once on its machine
    cores: int | None = None  # if a cluster's launcher says how many it has
    split_by_seed_alone: bool = False  # as in the run that it replays
    origin: Origin = Origin()

    @property
    def run_name(self) -> str:
        mark = f" ({OWN_TEST})" * bool(self.config.algorithm.safety_test)
        return " | ".join([self.label + mark, *self.circumstances])

    @property
    def circumstances(self) -> list[str]:
        """What its run's name says after the label. The scheduled run is first, since MLflow cuts long names."""
        scheduled = [f"scheduled run {self.tags['scheduled_run']}"] if "scheduled_run" in self.tags else []
        return [*scheduled, self.config.constraint_title, self.config.data_name]

    @property
    def workers(self) -> int:
        return self.config.executor.workers or self.cores or max(1, cpu_count() // self.side_by_side)

    @property
    def dataset(self) -> Sample:
        """A study's population, or else the rows to test."""
        sample = self._kept(None, self._read)
        self.config.require_constraint()
        return sample

    @property
    def test_table(self) -> Sample | None:
        test = self.config.test_data
        if test is None or self.command != "study":
            return None

        def read(opening: str, options: Options) -> Sample:
            whole, given = self.dataset, self._frame("study.test", test)
            with naming("study.test"):
                return self._tables(opening, options).alike(test, options, whole, given)

        return self._kept(test, read)

    def _kept(self, which: object, read: Callable[[str, Options], Sample]) -> Sample:
        """For all the jobs that read it alike."""
        config, options = self.config, self.options()
        if self.command != "study":
            options = config.data.for_a_test(options)
        specification = options.specification
        opening = repr((config.data, options.describe_rows(), options.task, specification.is_given))
        # A trained model is given the sensitive columns too, and may name the classes.
        reading: list[Any] = [
            *(self.command, opening, which),
            specification.is_trained and config.estimator,
            specification.direction,
        ]
        if self.command == "train":  # whose safety rows may have no say in how the table is read
            tables = sorted(tables_wanted(options.constraints))
            reading += [options.describe_split(), options.estimator is None, tables, self.split_by_seed_alone]
        if (key := repr(reading)) not in _samples:
            if (
                which is None
                and sum(len(each) * len(each.features.columns) for each in _samples.values()) > _CELLS_KEPT
            ):
                _samples.clear()
            _samples[key] = read(opening, options)
        return _samples[key]

    def _read(self, opening: str, options: Options) -> Sample:
        data = self.config.data
        if self.command == "audit":
            return read_log(data, options, note, self._frame("data.source", data))
        if opening not in _tables and sum(each.cells for each in _tables.values()) > _CELLS_KEPT:
            _forget_data()
        tables = self._tables(opening, options)
        if self.command == "train":
            return tables.to_certify(options, split_by_seed_alone=self.split_by_seed_alone)
        return tables.whole(options)

    def _tables(self, opening: str, options: Options) -> TrainingTables:
        if opening not in _tables:
            data = self.config.data
            _tables[opening] = TrainingTables(data, options, self._frame("data.source", data), note)
        return _tables[opening]

    def _frame(self, key: str, data: DataSource) -> pd.DataFrame | None:
        if data.source is None:
            return given_table()
        _own_code(packages_of(self.config.source_targets)).refresh()
        return call_source(key, data.source)

    @property
    def population(self) -> Population:
        """Kept from one job of a sweep to the next, since it fits a model to the whole table."""
        dataset, test, replaces = self.dataset, self.test_table, self.config.study.replace
        if (key := identity_of([dataset, *filter(None, [test])], replaces)) not in _populations:
            _populations.clear()
            with threadpool_limits(1):  # as in the workers, so that no result depends on the cores
                _populations[key] = population_of(dataset, replaces=replaces, test=test)
        return _populations[key]

    @property
    def sizes(self) -> list[int]:
        """In rows. Under study.sizes=auto, only the largest that the search may try."""
        study = self.config.study
        asked = [self.config.largest_searched] if study.sizes == "auto" else study.sizes
        if study.replace:
            return list(map(int, asked))
        return Holdout(self.dataset).sizes_without_replacement(asked, may_lower=study.sizes == "auto")

    @property
    def own_code(self) -> OwnCode:
        return _own_code(self.config.own_packages)

    def options(self) -> Options:
        self.own_code.refresh()
        return self.config.options(is_audit=self.command == "audit")

    def attempt(self) -> dict[str, Any]:
        """What makes it another attempt on the same rows: other settings, or an edit to the user's code."""
        return self.options().describe() | ({"code": self.own_code.edits} if self.own_code.edits else {})


@dataclass
class Request:
    """With an adaptive sweeper, `jobs` are only examples. Otherwise a job of Hydra's that is not among them is skipped."""

    command: str
    composition: Composition
    origin: Origin
    sweep: str | None  # its name
    folder: Path = Path()  # of the results: `out`, or else Hydra's
    hydra_folder: Path = Path()
    jobs: list[Job] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on the jobs that are skipped

    @property
    def config(self) -> Config:
        return self.jobs[0].config

    @property
    def code_folders(self) -> list[Path]:
        return self.origin.code_folders if any(job.config.names_code for job in self.jobs) else []

    @contextmanager
    def inputs(self, table: pd.DataFrame | None = None) -> Iterator[None]:
        """The checks and the servers get the same environment as Hydra gives the jobs."""
        with (
            naming_a_full_disk([self.config.home, self.folder, self.hydra_folder]),
            exported(dict(self.composition.whole.hydra.job.env_set)),
            fresh_inputs(self.code_folders, table),
        ):
            yield

    def job(self, composed: DictConfig, hydra: Any, config: Config | None = None) -> Job:
        names, folder = self.composition.naming, self.folder
        with chdir(self.origin.working_folder):  # where paths were typed
            config = config or _checked(composed)
            if hydra.job.chdir or not is_basic(hydra.launcher):
                config, folder = config.with_absolute_paths(), folder.absolute()
        job = Job(
            config=config,
            algorithm=algorithm_label(composed, hydra),
            label=names.label(composed, hydra),
            folder=folder,
            command="study" if self.command == "schedule" else self.command,
            origin=self.origin,
        )
        if self.sweep is not None:
            own = Path(str(hydra.sweep.subdir))
            if own.anchor or not own.parts or ".." in own.parts:
                raise InputError(f"hydra.sweep.subdir={own} must name a folder inside the sweep's.")
            job.folder, job.number, job.tags = folder / own, hydra.job.num, {"sweep": self.sweep}
            job.swept = names.swept(composed, hydra)
            if config.is_baseline:  # the algorithm's other settings are meant for the other jobs
                job.config.algorithm = AlgorithmConfig(name=config.algorithm.name)
            job.side_by_side, job.cores = self._share_of_the_machine(hydra.launcher)
        return job

    @property
    def is_on_a_cluster(self) -> bool:
        """Under a launcher whose jobs may run on other machines."""
        launcher = self.composition.whole.hydra.launcher
        return self.sweep is not None and not is_basic(launcher) and "joblib" not in launcher._target_

    def _share_of_the_machine(self, launcher: DictConfig) -> tuple[int, int | None]:
        if self.is_on_a_cluster:
            return 1, (launcher.cpus_per_task or 1) if "cpus_per_task" in launcher else None
        asked = launcher.get("n_jobs") or 1
        batch = self.composition.whole.hydra.sweeper.get("n_jobs") or len(self.composition.grid)
        return max(1, min(batch, asked if asked > 0 else cpu_count() + 1 + asked)), None


def compose(
    overrides: Sequence[str],
    command: str = "study",
    *,
    multirun: bool = False,
    config_dir: Path | None = None,
    config_name: str = "config",
    quote: bool = True,
) -> Request:
    if config_dir is not None:
        check_config_dir(config_dir)
    origin = Origin.here(overrides, multirun, config_name, config_dir)
    overrides = [quote_override(each, sweeping=multirun) if quote else each for each in overrides]
    with using_hydra():
        composition = Composition(command, overrides, multirun, origin.config_dir, config_name)
        request = Request(command, composition, origin, fresh_name("sweep") if composition.is_sweep else None)
        for composed in composition.jobs():
            hydra, typed = composed.hydra, typed_values(composed.hydra)
            hydra_folder = Path(hydra.sweep.dir if request.sweep else hydra.run.dir)
            config = _checked(composed)
            folders = config.out or hydra_folder, hydra_folder
            if request.jobs and (config.home, *folders) != (
                request.config.home,
                request.folder,
                request.hydra_folder,
            ):
                raise InputError(
                    "A sweep has one home=, one out= and one hydra.sweep.dir, with a folder for each job."
                )
            request.folder, request.hydra_folder = folders
            request.jobs.append(job := request.job(composed, hydra, config))
            refuse_ignored_options(job.config, typed)
            if config_dir is not None:
                refuse_overruled_groups(composition.loader, composed, typed)
    first = {job.label: job for job in reversed(request.jobs)}  # a baseline runs once
    request.jobs = [job for job in request.jobs if not job.config.is_baseline or first[job.label] is job]
    _check_together(request.jobs)
    return request


def _check_together(jobs: list[Job]) -> None:
    labels = [job.label for job in jobs]
    if len(set(labels)) < len(labels):
        raise InputError(f"The sweep has the same job twice: {max(labels, key=labels.count)}.")
    if len({job.folder for job in jobs}) < len(jobs):
        raise InputError("hydra.sweep.subdir gives two jobs the same folder.")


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


def _forget_data() -> None:
    _tables.clear()
    _samples.clear()


def cluster_addresses(jobs: list[Job]) -> set[str]:
    return {address for job in jobs if job.command == "study" and (address := job.config.executor.address)}
