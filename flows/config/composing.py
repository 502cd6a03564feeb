"""From overrides to every job's checked configuration.

Hydra runs each job as soon as it is composed. Composing them all beforehand lets a mistake in the
last job stop the command before any server starts.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import hydra
import pandas as pd
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.types import RunMode
from omegaconf import DictConfig, read_write

from fair_seldonian.errors import InputError

from ..runtime.environment import exported
from . import APPLICATIONS, refusals
from .hydra_calls import EMPTY_APPLICATION, with_search_path
from .jobs import Job, JobMaker, fresh_inputs
from .naming import Naming, name_results_folder, typed_values
from .quoting import quote_override
from .schema import Config, fresh_name

MAX_JOBS = 1000
_MOST_EXAMPLES = 20


@dataclass(frozen=True)
class Request:
    """What one command asks for. With an adaptive sweeper, `jobs` are only examples of what it may try."""

    command: str
    arguments: list[str]  # as Hydra takes them
    first_job: list[str]  # the same without the sweep, for options that show one configuration
    hydra: DictConfig  # Hydra's own settings
    maker: JobMaker
    jobs: list[Job]
    code_folders: list[Path]  # where the user's modules may be, besides Python's path

    @property
    def configs(self) -> list[Config]:
        return [job.config for job in self.jobs]

    @property
    def is_sweep(self) -> bool:
        return self.maker.sweep is not None

    @property
    def is_adaptive(self) -> bool:
        return self.is_sweep and not is_basic(self.hydra.sweeper)

    @contextmanager
    def inputs(self, table: pd.DataFrame | None = None) -> Iterator[None]:
        """The checks and the servers get the same environment as Hydra gives the jobs."""
        with exported(dict(self.hydra.job.env_set)), fresh_inputs(self.code_folders, table):
            yield


def is_basic(plugin: DictConfig) -> bool:
    """Hydra's own sweeper runs a grid that is fixed in advance, and its own launcher runs it in this process."""
    return str(plugin.get("_target_")).endswith(
        (".basic_sweeper.BasicSweeper", ".basic_launcher.BasicLauncher")
    )


def compose(
    overrides: Sequence[str],
    command: str = "study",
    *,
    multirun: bool = False,
    config_dir: Path | None = None,
    config_name: str = "config",
    quote: bool = True,
) -> Request:
    flags = []
    if config_dir is not None:
        if not config_dir.is_dir():
            raise InputError(f"--config-dir: there is no folder {config_dir}.")
        refusals.refuse_hidden_files(config_dir)
        flags.append(f"--config-dir={config_dir.absolute()}")
    overrides = [quote_override(each, sweeping=multirun) if quote else each for each in overrides]
    name_results_folder(command)

    def rehearse() -> Request:
        given = OverridesParser.create().parse_overrides(list(overrides))
        fixed = [str(each.input_line) for each in given if not each.is_sweep_override()]
        whole = hydra.compose(config_name, fixed, return_hydra_config=True)
        is_sweep = multirun or whole.hydra.mode == RunMode.MULTIRUN
        refusals.refuse_unused_hydra_settings(
            given, command, is_launched=command in APPLICATIONS, is_sweep=is_sweep
        )
        if not is_sweep and (several := [each for each in given if each.is_sweep_override()]):
            raise InputError(f"{several[0].input_line} has several values: add -m to sweep over them.")
        if is_sweep:
            from_files = [
                f"{key}={value}" for key, value in (whole.hydra.sweeper.get("params") or {}).items()
            ]
            given = [*OverridesParser.create().parse_overrides(from_files), *given]
        refusals.check_constraint_choices(given)
        given = list({each.get_key_element(): each for each in given}.values())
        swept = {each.key_or_group for each in given if each.is_sweep_override()}
        grid = _grid(given, is_adaptive=not is_basic(whole.hydra.sweeper)) if is_sweep else [fixed]

        count = whole.hydra.sweeper.get("n_trials") or len(grid)
        naming = Naming(
            frozenset({each.get_key_element().lstrip("+") for each in given} - swept), len(str(count - 1))
        )
        naming.name_folders()
        maker, jobs = JobMaker(naming, fresh_name("sweep") if is_sweep else None, Path.cwd()), []
        for number, choices in enumerate(grid):
            composed = hydra.compose(config_name, choices, return_hydra_config=True) if is_sweep else whole
            _prepare_as_hydra_would(composed, command, number, is_sweep)
            maker = maker.placed(composed)
            jobs.append(maker.job(composed, composed.hydra))
            refusals.refuse_ignored_options(jobs[-1].config, typed_values(composed.hydra))
            if config_dir is not None:
                refusals.refuse_overruled_groups(composed, typed_values(composed.hydra))
        _check_together(jobs, swept)
        files = [*flags, f"--config-name={config_name}"]
        arguments, first_job = [*files, *["--multirun"] * multirun, *overrides], [*files, *grid[0]]
        has_own_code = any(job.config.own_packages for job in jobs)
        folders = [each.absolute() for each in (config_dir, Path()) if each is not None and has_own_code]
        return Request(command, arguments, first_job, whole.hydra, maker, jobs, folders)

    return with_search_path(flags, rehearse)


def _grid(given: list[Override], *, is_adaptive: bool) -> list[list[str]]:
    """Every combination, in the basic sweeper's order. For an adaptive one, each choice once."""
    axes = [_choices(each, is_adaptive) for each in given]
    if is_adaptive:
        return [
            [axis[at % len(axis)] for axis in axes]
            for at in range(min(max(map(len, axes), default=1), _MOST_EXAMPLES))
        ]
    if (count := math.prod(map(len, axes))) > MAX_JOBS:
        raise InputError(f"The sweep has {count:,} jobs, and the limit is {MAX_JOBS:,}.")
    return list(map(list, itertools.product(*axes)))


def _choices(override: Override, is_adaptive: bool) -> list[str]:
    if not override.is_sweep_override():
        return [str(override.input_line)]
    key, value = override.get_key_element(), override.value()
    if override.is_hydra_override():
        raise InputError(f"{override.input_line}: Hydra's own settings cannot be swept.")
    if not isinstance(value, IntervalSweep):
        return [f"{key}={each}" for each in override.sweep_string_iterator()]
    if not is_adaptive:
        raise InputError(f"{override.input_line} needs a sweeper that samples, such as hydra/sweeper=optuna.")
    middle = ((value.start or 0) + (value.end or 0)) / 2
    return [f"{key}={int(middle) if middle.is_integer() else middle}"]


def _prepare_as_hydra_would(composed: DictConfig, command: str, number: int, is_sweep: bool) -> None:
    """What Hydra fills in as it starts a job, so that interpolations of it resolve."""
    with read_write(composed.hydra):
        job, runtime = composed.hydra.job, composed.hydra.runtime
        job.num, job.id = number, str(number)
        job.name = command if job.name == EMPTY_APPLICATION else job.name
        runtime.output_dir = "${hydra.sweep.dir}/${hydra.sweep.subdir}" if is_sweep else "${hydra.run.dir}"
    HydraConfig.instance().set_config(composed)


def _check_together(jobs: list[Job], swept: set[str]) -> None:
    if len({(job.config.home, job.config.out is None) for job in jobs}) > 1 or "out" in swept:
        raise InputError("A sweep has one home= and one out=, which gets a folder for each job.")
    labels = [job.label for job in jobs]
    if len(set(labels)) < len(labels):
        raise InputError(f"The sweep has the same job twice: {max(labels, key=labels.count)}.")
    if len({job.folder for job in jobs}) < len(jobs):
        raise InputError("hydra.sweep.subdir gives two jobs the same folder.")
