"""From command-line overrides to checked configurations: one, or all those of a sweep.

`hydra.main` would run each job as soon as it is composed. Composing them all first lets a mistake
in the last job stop the command before any server starts, and lets the jobs share one server.
"""

import difflib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fair_seldonian.errors import InputError

from .config import Config, parse_config
from .constraint_config import BUILDER_OPTIONS
from .overrides import quote_override

MAX_JOBS = 1000
# What a group's file decides, and a later file could decide otherwise.
_GROUP_IDENTITY = {
    "constraint": ("name", "expression", "all_of"),
    "algorithm": ("name",),
    "data": ("name", "path"),
    "estimator": ("_target_",),
}
_SEVERAL = "To require several constraints, join formulas with ; or list them under constraint.all_of."
_SPEAKS_FOR_ITSELF = {"algorithm.inequality", "constraint", "data", "estimator", "experiment"}


@dataclass(frozen=True)
class Request:
    """What one command line asks for. `labels` tell the configurations of a sweep apart."""

    configs: list[Config]
    labels: list[str]
    is_sweep: bool
    loader: ConfigLoaderImpl
    hydra_config: DictConfig


def compose(
    arguments: Sequence[str],
    *,
    multirun: bool = False,
    config_dir: Path | None = None,
    config_name: str = "config",
) -> Request:
    loader = _loader(config_dir)
    with _plain_errors(loader):
        parser = OverridesParser.create(config_loader=loader)
        quoted = [quote_override(argument, sweeping=multirun) for argument in arguments]
        whole = loader.load_configuration(config_name, quoted, RunMode.MULTIRUN)
        given = parser.parse_overrides(quoted)
        is_sweep = multirun or whole.hydra.mode == RunMode.MULTIRUN
        if not is_sweep and (several := [each for each in given if each.is_sweep_override()]):
            raise InputError(f"{several[0].input_line} has several values: add -m to sweep over them.")
        if is_sweep:
            from_files = [
                f"{key}={value}" for key, value in (whole.hydra.sweeper.get("params") or {}).items()
            ]
            given = [*parser.parse_overrides(from_files), *given]
        _check_constraint_choices(given)
        given = list({each.get_key_element(): each for each in given}.values())
        jobs = BasicSweeper.split_arguments(given, None)[0] if is_sweep else [quoted]
        if len(jobs) > MAX_JOBS:
            raise InputError(f"The sweep has {len(jobs):,} jobs, and the limit is {MAX_JOBS:,}.")
        configs = [
            _checked(loader.load_configuration(config_name, job, RunMode.RUN) if is_sweep else whole)
            for job in jobs
        ]
        for config, job in zip(configs, jobs, strict=True):
            typed = dict(choice.lstrip("+").partition("=")[::2] for choice in job)
            _refuse_ignored_options(config, typed)
            if config_dir is not None:
                _refuse_overruled_groups(config, typed, loader)
    swept = [position for position, each in enumerate(given) if each.is_sweep_override()]
    labels = [_label(config, [job[at] for at in swept]) for config, job in zip(configs, jobs, strict=True)]
    if len({(config.home, config.out is None) for config in configs}) > 1 or any(
        given[at].key_or_group == "out" for at in swept
    ):
        raise InputError("A sweep has one home= and one out=, which gets a folder for each job.")
    if len(set(labels)) < len(labels):
        raise InputError(f"The sweep has the same job twice: {max(labels, key=labels.count)}.")
    return Request(configs, labels, is_sweep, loader, whole)


def _loader(config_dir: Path | None) -> ConfigLoaderImpl:
    setbase("1.3")
    setup_globals()
    search_path = create_config_search_path("pkg://fair_seldonian.conf")
    if config_dir is not None:
        if not config_dir.is_dir():
            raise InputError(f"--config-dir: there is no folder {config_dir}.")
        _refuse_hidden_files(config_dir)
        folder = f"file://{os.path.abspath(config_dir)}"
        search_path.prepend("command-line", folder, SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


def _refuse_hidden_files(config_dir: Path) -> None:
    """Hydra would take the built-in file of the same name, and drop the user's without a word."""
    built_in = Path(str(files("fair_seldonian.conf")))
    for ours in built_in.rglob("*.yaml"):
        theirs = config_dir / ours.relative_to(built_in)
        if theirs.is_file() and theirs.read_bytes() != ours.read_bytes():
            raise InputError(f"{theirs} has the name of a built-in file and would be ignored. Rename it.")


def _checked(composed: DictConfig) -> Config:
    ours = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    return parse_config(OmegaConf.to_container(ours, resolve=True, throw_on_missing=True))


def _check_constraint_choices(given: list[Override]) -> None:
    """Hydra keeps only the last of several, and a pass must not seem to cover the others."""
    chosen = [each for each in given if each.key_or_group in ("constraint", "constraint.expression")]
    for each in chosen:
        if each.key_or_group == "constraint" and isinstance(each.value(), list):
            raise InputError(f"constraint= takes one name. {_SEVERAL}")
    if len({each.input_line for each in chosen} - {"constraint=default"}) > 1:
        used = max(reversed(chosen), key=lambda each: each.key_or_group == "constraint.expression")
        print(f"Warning: only {used.input_line} is used. {_SEVERAL}", file=sys.stderr)


def _refuse_ignored_options(config: Config, typed: dict[str, str]) -> None:
    for option in (*BUILDER_OPTIONS, "all_of"):
        if config.constraint.expression is not None and f"constraint.{option}" in typed:
            raise InputError(
                f"constraint.{option} has no effect on constraint.expression, which states the whole "
                "constraint. Leave one of them out."
            )


def _refuse_overruled_groups(config: Config, typed: dict[str, str], loader: ConfigLoaderImpl) -> None:
    """A user's file is merged after the groups, so it could undo a choice typed on the command line."""
    groups = [group for group in _GROUP_IDENTITY if typed.get(group, "null") != "null"]
    if not groups:
        return
    alone = _checked(loader.load_configuration("config", [f"{g}={typed[g]}" for g in groups], RunMode.RUN))
    for group in groups:
        wanted, found = (dict(getattr(each, group)) for each in (alone, config))
        for key in _GROUP_IDENTITY[group]:
            if f"{group}.{key}" not in typed and wanted.get(key) != found.get(key):
                raise InputError(
                    f"{group}={typed[group]} would be overruled by {group}.{key} in your config file. "
                    f"Take it out of the file, or type {group}.{key}= instead."
                )


def _label(config: Config, choices: list[str]) -> str:
    parts = [config.algorithm.name]
    for choice in choices:
        key, _, value = choice.lstrip("+").partition("=")
        value = value[1:-1] if value[:1] in ("'", '"') else value
        if key in _SPEAKS_FOR_ITSELF and value != "null":
            parts.append(value)
        elif key != "algorithm":
            parts.append(f"{key.rpartition('.')[2] if key != 'data.seed' else key}={value}")
    return ", ".join(parts)


@contextmanager
def _plain_errors(loader: ConfigLoaderImpl) -> Iterator[None]:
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
        unknown = re.match(r"Could not override '([^']+)'", str(error))
        if unknown:
            raise InputError(_unknown_key(unknown[1], loader)) from error
        cause = f"\n{error.__cause__}" if error.__cause__ else ""
        raise InputError(f"{error}{cause}") from error


def _unknown_key(key: str, loader: ConfigLoaderImpl) -> str:
    known = ["experiment"]
    for name, value in loader.load_configuration("config", [], RunMode.RUN).items_ex(resolve=False):
        if name != "hydra":
            inner_keys = list(value) if isinstance(value, DictConfig) else []
            known += [str(name), *(f"{name!s}.{inner!s}" for inner in inner_keys)]
    close = [each for each in known if each.endswith(f".{key}")] or difflib.get_close_matches(key, known, n=1)
    return f"Unknown setting {key}." + (f" Did you mean {close[0]}?" if close else "")
