"""Composes a command's settings with Hydra: once for the whole, and once for each job of a sweep.

Hydra would run each job as soon as it is composed. With them all composed first, a mistake in the last stops the
command before any server starts.
"""

import copy
import itertools
import math
import os
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fair_seldonian.declarations import BASELINES
from fair_seldonian.errors import InputError
from fair_seldonian.study.configuration import UNREAD_BY_BASELINES, label_of
from fair_seldonian.variants import VARIANTS

from ..runtime.environment import exported
from ..runtime.terminal import note
from .origin import without_secrets
from .overrides import check_constraint_choices, check_sweepable, refuse_unused_overrides
from .schema import unknown_setting
from .settings import hydra_defaults

MAX_JOBS = 1000
_MANY_JOBS = 50  # which take a noticeable time to compose
_MOST_EXAMPLES = 20  # of an adaptive sweeper's jobs

ConfigStore.instance().store(name="options", node=hydra_defaults())


class Composition:
    """It is also the config loader of Hydra's sweeper and launcher, which so find each job composed already."""

    def __init__(
        self, command: str, overrides: list[str], multirun: bool, config_dir: Path | None, config_name: str
    ) -> None:
        self.loader = _config_loader(command, config_dir)
        parse = OverridesParser.create(self.loader).parse_overrides
        typed = parse(overrides)
        check_sweepable(typed)
        self.whole = self.loader.load_configuration(config_name, overrides, RunMode.MULTIRUN)
        self.is_sweep = multirun or self.whole.hydra.mode == RunMode.MULTIRUN
        self.whole.hydra.mode = RunMode.MULTIRUN if self.is_sweep else RunMode.RUN
        refuse_unused_overrides(typed, command, is_sweep=self.is_sweep)

        sweeper = self.whole.hydra.sweeper
        from_files = (sweeper.get("params") or {}) if self.is_sweep else {}
        preset = parse([f"{key}={value}" for key, value in from_files.items()])
        own = parse(unresolved(self.whole.hydra.overrides.task))
        given, retyped = [*preset, *own], {each.key_or_group for each in own}
        check_sweepable(given)
        check_constraint_choices([*(each for each in preset if each.key_or_group not in retyped), *own])
        last = {each.get_key_element(): each for each in given}
        self.is_adaptive = self.is_sweep and not is_basic(sweeper)
        self.grid = _grid(list(last.values()), self.is_adaptive)
        fixed = frozenset(key.lstrip("+") for key, each in last.items() if not each.is_sweep_override())
        self.naming = Naming(fixed, len(str((sweeper.get("n_trials") or len(self.grid)) - 1)))
        self.naming.register_folder_names(command)
        self.hydra_settings: dict[str, Any] = {}  # set over each job's, as it is launched
        self._composed: dict[tuple[str, ...], DictConfig] = {}

    def jobs(self) -> Iterator[DictConfig]:
        """Each with what Hydra fills in as it starts a job, so that interpolations of that resolve."""
        if len(self.grid) > _MANY_JOBS:
            note(f"Checking {len(self.grid):,} jobs...")
        for number, overrides in enumerate(self.grid):
            composed = self.load_sweep_config(self.whole, overrides)
            composed.hydra.job.num, composed.hydra.job.id = number, str(number)
            own = "${hydra.sweep.dir}/${hydra.sweep.subdir}" if self.is_sweep else "${hydra.run.dir}"
            composed.hydra.runtime.output_dir = own
            HydraConfig.instance().set_config(composed)
            yield composed
            OmegaConf.copy_cache(composed, self.whole)  # so that ${now:...} is the same for every job

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        if self.is_sweep and (key := tuple(sweep_overrides)) not in self._composed:
            self._composed[key] = self.loader.load_sweep_config(master_config, sweep_overrides)
        return self.as_launched(self._composed[tuple(sweep_overrides)] if self.is_sweep else self.whole)

    def as_launched(self, composed: DictConfig) -> DictConfig:
        composed = copy.deepcopy(composed)
        for key, value in self.hydra_settings.items():
            OmegaConf.update(composed.hydra, key, value, merge=False)
        return composed

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "loader"), name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_composed": {}}  # a launcher's process composes only its own job


@dataclass(frozen=True)
class Naming:
    """A job's label is its algorithm, and then its value for each key that is not `fixed`."""

    fixed: frozenset[str] = frozenset()
    digits: int = 1  # of a job's number

    def label(self, composed: DictConfig, hydra: Any) -> str:
        return label_of(algorithm_label(composed, hydra), self.swept(composed, hydra))

    def swept(self, composed: DictConfig, hydra: Any) -> dict[str, str]:
        """Without the keys that the job does not read, so that a baseline has one label."""
        name, selector = (OmegaConf.select(composed, f"algorithm.{key}") for key in ("name", "selector"))
        unread = UNREAD_BY_BASELINES if name in BASELINES and selector is None else ()
        return {
            key: without_secrets(value[1:-1] if value[:1] in ("'", '"') else value)
            for key, value in typed_values(hydra).items()
            if key not in self.fixed and key != "algorithm" and not key.startswith(unread)
        }

    def register_folder_names(self, command: str) -> None:
        """conf/config.yaml names Hydra's folders with these."""
        fresh, working_folder = fresh_name(command), os.getcwd()

        def results_folder(out: object, home: object) -> str:
            chosen = os.path.join(str(home), "runs", fresh) if out is None else str(out)
            return os.path.normpath(os.path.join(working_folder, os.path.expanduser(chosen)))

        def job_folder(number: int, *, _root_: DictConfig) -> str:
            return f"{number:0{self.digits}}-{slug(self.label(_root_, _root_.hydra))}"

        for resolver in (results_folder, job_folder):
            OmegaConf.register_new_resolver(resolver.__name__, resolver, replace=True)


def algorithm_label(composed: DictConfig, hydra: Any) -> str:
    """A preset is called after its file, whichever variant it names."""
    file = hydra.runtime.choices.get("algorithm")
    is_preset = isinstance(file, str) and file not in (*VARIANTS, *BASELINES)
    return file if is_preset else str(OmegaConf.select(composed, "algorithm.name", default="tight"))


def unresolved(overrides: Any) -> list[str]:
    """Iterating would resolve each `${...}` now, before a swept key has its job's value."""
    return list(map(str, OmegaConf.to_container(overrides, resolve=False) or ()))


def typed_values(hydra: Any) -> dict[str, str]:
    return dict(each.lstrip("+").partition("=")[::2] for each in unresolved(hydra.overrides.task))


def slug(label: str) -> str:
    return re.sub(r"[^\w.]+", "-", label, flags=re.ASCII)[:80].strip("-.")


def fresh_name(prefix: str) -> str:
    return f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"


def is_basic(plugin: DictConfig) -> bool:
    """Hydra's own sweeper runs a grid that is fixed in advance, and its own launcher runs it in this process."""
    return str(plugin.get("_target_")).endswith(
        (".basic_sweeper.BasicSweeper", ".basic_launcher.BasicLauncher")
    )


def _grid(given: list[Override], is_adaptive: bool) -> list[list[str]]:
    """Every combination, as the basic sweeper orders and spells them. For an adaptive one, each choice once."""
    axes = [_choices(each, is_adaptive) for each in given]
    if not all(axes):
        raise InputError(f"{given[axes.index([])].input_line} has no values, so the sweep has no jobs.")
    if is_adaptive:
        examples = min(max(map(len, axes), default=1), _MOST_EXAMPLES)
        return [[axis[at % len(axis)] for axis in axes] for at in range(examples)]
    if (count := math.prod(map(len, axes))) > MAX_JOBS:
        raise InputError(f"The sweep has {count:,} jobs, and the limit is {MAX_JOBS:,}.")
    return list(map(list, itertools.product(*axes)))


def _choices(override: Override, is_adaptive: bool) -> list[str]:
    key, value = override.get_key_element(), override.value()
    if not override.is_sweep_override():
        return [f"{key}={override.get_value_element_as_str()}"]
    if not isinstance(value, IntervalSweep):
        return [f"{key}={each}" for each in override.sweep_string_iterator()]
    if not is_adaptive:
        raise InputError(f"{override.input_line} needs a sweeper that samples, such as hydra/sweeper=optuna.")
    middle = ((value.start or 0) + (value.end or 0)) / 2
    return [f"{key}={int(middle) if middle.is_integer() else middle}"]


class _ConfigDir(SearchPathPlugin):
    """`--config-dir`, which Hydra's Python interface lacks."""

    folder: Path | None = None

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if self.folder is not None:
            search_path.append("command-line", f"file://{self.folder}")


def _config_loader(command: str, config_dir: Path | None) -> Any:
    Plugins.instance().register(_ConfigDir)
    _ConfigDir.folder = config_dir
    try:
        with hydra.initialize_config_module("fair_seldonian.conf", command, version_base="1.3"):
            return GlobalHydra.instance().config_loader()
    finally:
        _ConfigDir.folder = None


@contextmanager
def using_hydra() -> Iterator[None]:
    """Its errors come in plain words. It cannot start inside another Hydra application, which a caller may be."""
    outer, config = GlobalHydra.instance().hydra, HydraConfig.instance().cfg
    GlobalHydra.instance().clear()
    try:
        yield
    except OverrideParseException as error:
        raise InputError(f"Cannot read {error.override!r}: {error.message.splitlines()[0]}") from error
    except MissingConfigException as error:
        group, _, option = (error.missing_cfg_file or "").rpartition("/")
        if not error.options:
            raise InputError(f"There is no config file {error.missing_cfg_file}.") from error
        raise InputError(f"There is no {group}={option}. Choose from: {', '.join(error.options)}.") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if unknown := re.match(r"Could not override '([^']+)'", str(error)):
            raise InputError(unknown_setting(unknown[1])) from error
        raise InputError("\n".join(map(str, filter(None, [error, error.__cause__])))) from error
    finally:
        GlobalHydra.instance().hydra, HydraConfig.instance().cfg = outer, config


def show_hydras_own(command: str, arguments: list[str]) -> None:
    """For the options of a Hydra application that print and run nothing, such as --info."""
    if refused := [
        each for each in arguments if each.startswith(("--config-path", "-cp", "--experimental-rerun"))
    ]:
        raise InputError(
            f"{refused[0]} would bypass the checks. Add your files with --config-dir and --config-name."
        )
    Naming().register_folder_names(command)

    def task(_: DictConfig) -> None: ...

    task.__module__ = f"fair_seldonian.flows.{command}"  # Hydra names the job after it
    application = hydra.main("pkg://fair_seldonian.conf", "config", version_base="1.3")(task)
    argv, sys.argv = sys.argv, [command, *arguments]
    try:
        with using_hydra(), exported({"HYDRA_FULL_ERROR": "1"}):
            application()
    finally:
        sys.argv = argv
