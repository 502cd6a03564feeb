"""From overrides to every job's checked configuration.

Hydra runs each job as soon as it is composed. Composing them all beforehand lets a mistake in the
last job stop the command before any server starts.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import hydra
import pandas as pd
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, read_write

from fair_seldonian.errors import InputError

from ..runtime.environment import exported
from ..runtime.terminal import note
from . import refusals
from .hydra_calls import composing
from .jobs import Job, JobMaker, fresh_inputs
from .naming import register_folder_names, typed_values
from .option_keys import register_defaults
from .origin import Origin
from .quoting import quote_override
from .schema import Config, fresh_name
from .sweeps import is_basic, read_sweep

register_defaults()

_MANY_JOBS = 50  # which Hydra takes a noticeable time to compose


@dataclass(frozen=True)
class Request:
    """What one command asks for. With an adaptive sweeper, `jobs` are only examples of what it may try.

    Otherwise a job of Hydra's grid that is not among them is skipped.
    """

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


def compose(
    overrides: Sequence[str],
    command: str = "study",
    *,
    multirun: bool = False,
    config_dir: Path | None = None,
    config_name: str = "config",
    quote: bool = True,
) -> Request:
    folders = [] if config_dir is None else [config_dir.absolute()]
    if config_dir is not None:
        refusals.check_config_dir(config_dir)
    origin = Origin.here(overrides, multirun, config_name, config_dir)
    overrides = [quote_override(each, sweeping=multirun) if quote else each for each in overrides]
    with composing(command, folders):
        sweep = read_sweep(overrides, command, config_name, multirun=multirun)
        maker, jobs = JobMaker(sweep.naming, fresh_name("sweep") if sweep.is_sweep else None, origin), []
        register_folder_names(command, sweep.naming)
        if len(sweep.grid) > _MANY_JOBS:
            note(f"Checking {len(sweep.grid):,} jobs...")
        for number, choices in enumerate(sweep.grid):
            composed = (
                hydra.compose(config_name, choices, return_hydra_config=True)
                if sweep.is_sweep
                else sweep.whole
            )
            _prepare_as_hydra_would(composed, number, sweep.is_sweep)
            maker, typed = maker.placed(composed), typed_values(composed.hydra)
            jobs.append(maker.job(composed, composed.hydra))
            refusals.refuse_ignored_options(jobs[-1].config, typed)
            if config_dir is not None:
                refusals.refuse_overruled_groups(composed, typed)
    jobs = _with_each_baseline_once(jobs)
    _check_together(jobs)
    flags = [*(f"--config-dir={each}" for each in folders), f"--config-name={config_name}"]
    arguments = [*flags, *["--multirun"] * multirun, *overrides]
    code_folders = origin.code_folders if any(job.config.own_packages for job in jobs) else []
    return Request(command, arguments, [*flags, *sweep.grid[0]], sweep.whole.hydra, maker, jobs, code_folders)


def _prepare_as_hydra_would(composed: DictConfig, number: int, is_sweep: bool) -> None:
    """What Hydra fills in as it starts a job, so that interpolations of it resolve."""
    with read_write(composed.hydra):
        job, runtime = composed.hydra.job, composed.hydra.runtime
        job.num, job.id = number, str(number)
        runtime.output_dir = "${hydra.sweep.dir}/${hydra.sweep.subdir}" if is_sweep else "${hydra.run.dir}"
    HydraConfig.instance().set_config(composed)


def _with_each_baseline_once(jobs: list[Job]) -> list[Job]:
    first = {job.label: job for job in reversed(jobs)}
    return [job for job in jobs if not job.config.is_baseline or first[job.label] is job]


def _check_together(jobs: list[Job]) -> None:
    if len({(job.config.home, job.config.out is None) for job in jobs}) > 1:
        raise InputError("A sweep has one home= and one out=, which gets a folder for each job.")
    labels = [job.label for job in jobs]
    if len(set(labels)) < len(labels):
        raise InputError(f"The sweep has the same job twice: {max(labels, key=labels.count)}.")
    if len({job.folder for job in jobs}) < len(jobs):
        raise InputError("hydra.sweep.subdir gives two jobs the same folder.")
