"""Which jobs Hydra's sweeper is going to run."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.types import RunMode
from omegaconf import DictConfig

from fair_seldonian.errors import InputError

from . import refusals
from .naming import Naming

MAX_JOBS = 1000
_MOST_EXAMPLES = 20  # of an adaptive sweeper's jobs


@dataclass(frozen=True)
class Sweep:
    is_sweep: bool  # or a single run
    whole: DictConfig  # with only the overrides that all jobs share
    grid: list[list[str]]  # each job's overrides
    naming: Naming


def is_basic(plugin: DictConfig) -> bool:
    """Hydra's own sweeper runs a grid that is fixed in advance, and its own launcher runs it in this process."""
    return str(plugin.get("_target_")).endswith(
        (".basic_sweeper.BasicSweeper", ".basic_launcher.BasicLauncher")
    )


def read_sweep(overrides: Sequence[str], command: str, config_name: str, *, multirun: bool) -> Sweep:
    parse = OverridesParser.create().parse_overrides
    given = parse(list(overrides))
    shared = [str(each.input_line) for each in given if not each.is_sweep_override()]
    whole = hydra.compose(config_name, shared, return_hydra_config=True)
    sweeper, is_sweep = whole.hydra.sweeper, multirun or whole.hydra.mode == RunMode.MULTIRUN
    refusals.refuse_unused_overrides(given, command, is_sweep=is_sweep)
    if is_sweep:
        given = [*parse([f"{key}={value}" for key, value in (sweeper.get("params") or {}).items()]), *given]
    refusals.check_constraint_choices(given)

    last = {each.get_key_element(): each for each in given}
    grid = _grid(list(last.values()), is_adaptive=not is_basic(sweeper)) if is_sweep else [shared]
    fixed = frozenset(key.lstrip("+") for key, each in last.items() if not each.is_sweep_override())
    return Sweep(is_sweep, whole, grid, Naming(fixed, len(str((sweeper.get("n_trials") or len(grid)) - 1))))


def _grid(given: list[Override], *, is_adaptive: bool) -> list[list[str]]:
    """Every combination, in the basic sweeper's order. For an adaptive one, each choice once."""
    axes = [_choices(each, is_adaptive) for each in given]
    if is_adaptive:
        examples = min(max(map(len, axes), default=1), _MOST_EXAMPLES)
        return [[axis[at % len(axis)] for axis in axes] for at in range(examples)]
    if (count := math.prod(map(len, axes))) > MAX_JOBS:
        raise InputError(f"The sweep has {count:,} jobs, and the limit is {MAX_JOBS:,}.")
    return list(map(list, itertools.product(*axes)))


def _choices(override: Override, is_adaptive: bool) -> list[str]:
    key, value = override.get_key_element(), override.value()
    if not override.is_sweep_override():
        return [str(override.input_line)]
    if override.is_hydra_override() or override.key_or_group == "out":
        raise InputError(f"{key} cannot be swept: a sweep has one out= and one set of Hydra's settings.")
    if not isinstance(value, IntervalSweep):
        return [f"{key}={each}" for each in override.sweep_string_iterator()]
    if not is_adaptive:
        raise InputError(f"{override.input_line} needs a sweeper that samples, such as hydra/sweeper=optuna.")
    middle = ((value.start or 0) + (value.end or 0)) / 2
    return [f"{key}={int(middle) if middle.is_integer() else middle}"]
