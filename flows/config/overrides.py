"""The overrides that the user typed.

Free text is quoted for Hydra's grammar, so that users need only the shell's quotes. Settings that Hydra would accept and
then drop without a word are refused.
"""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from fair_seldonian.errors import InputError

from . import APPLICATIONS
from .schema import BUILDER_OPTIONS, Config
from .settings import CONF, SETTINGS

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
# A quoted text or one character. A quote in the middle of a word, as in O'Brien, opens nothing.
_TOKEN = re.compile(rf"(?<![^\W_])(?:{_QUOTED.pattern})|.")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")
_TYPES = {key: each.type for key, each in SETTINGS.items()}
_TYPES |= dict.fromkeys(("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir"), Path)
_WITH_COMMAS = ("data.decimal", "data.separator", "schedule.cron")  # which are theirs even in a sweep
# Every parameter of these is open, not only those in the preset.
_OPEN = (
    *("estimator.", "algorithm.inequality.", "algorithm.selector.", "algorithm.safety_test."),
    *("data.source.", "study.test."),
)
_TEXTS_BY_NAME = ("report.titles.", "report.ylabels.", "report.names.")
# What a group's file decides, and a later file could decide otherwise.
_GROUP_IDENTITY = {
    "constraint": ("name", "expression", "all_of"),
    "algorithm": ("name",),
    "data": ("name", "path", "source"),
    "estimator": ("_target_",),
}
_SEVERAL = "To require several constraints, join formulas with ; or list them under constraint.all_of."
_FOR_SWEEPS = ("hydra/sweeper", "hydra/launcher", "hydra.sweep", "hydra.launcher")
_FOR_COMPOSING = ("hydra.searchpath", "hydra.mode", "hydra.sweeper.params")


def quote_override(argument: str, *, sweeping: bool) -> str:
    """A value is free text if its setting's type says so."""
    written_key, equals, value = argument.partition("=")
    if not equals and not argument.startswith("~"):
        raise InputError(
            f"Expected key=value, got {argument!r}. Put shell quotes around a value with spaces."
        )
    key = written_key.lstrip("+~")
    if key.startswith(_OPEN) and key == written_key:
        return f"++{argument}"
    # These name code, whose arguments keep their types.
    if (key == "measures" and "_target_" in value) or (key == "study.test" and value.startswith("{")):
        return argument
    if key.startswith(_TEXTS_BY_NAME):
        return f"++{key}={_quote_value(key, {str}, value)}" if equals else argument
    kinds = _kinds(_TYPES.get(key))
    if not equals or kinds.isdisjoint({str, Path}):
        return argument
    choices = _split_at_commas(value) if sweeping and key not in _WITH_COMMAS else [value]
    return f"{written_key}={','.join(_quote_value(key, kinds, choice) for choice in choices)}"


def _kinds(declared: Any) -> set[Any]:
    """Every type and literal inside it. Hydra cannot quote a dict's keys, so theirs is left out."""
    origin, inner = get_origin(declared), get_args(declared)
    return {origin or declared}.union(*map(_kinds, inner[1:] if origin in (dict, Mapping) else inner))


def _quote_value(key: str, kinds: set[Any], text: str) -> str:
    plain = ["null", *["true", "false"] * (bool in kinds), *["false", "False"] * (False in kinds)]
    if text in plain or _QUOTED.fullmatch(text) or (int in kinds and _NUMBER.fullmatch(text)):
        return text
    if {"[]": list, "{}": dict}.get(text[:1] + text[-1:]) not in kinds & {list, dict}:
        return QuotedString(text, Quote.single).with_quotes()
    items = [item.strip() for item in _split_at_commas(text[1:-1]) if item.strip()]
    if text[0] == "[":
        return f"[{','.join(_quote_value(key, kinds, item) for item in items)}]"
    pairs = [item.partition(":") for item in items]
    if len({name.strip() for name, _, _ in pairs}) < len(pairs):
        raise InputError(f"{key}: the group {text} names a column twice.")
    return f"{{{','.join(f'{name}:{_quote_value(key, kinds, value.strip())}' for name, _, value in pairs)}}}"


def _split_at_commas(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    parts, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth = max(0, depth - 1)
        elif token[0] == "," and depth == 0:
            parts.append(text[start : token.start()])
            start = token.end()
    return [*parts, text[start:]]


def check_config_dir(config_dir: Path) -> None:
    if not config_dir.is_dir():
        raise InputError(f"--config-dir: there is no folder {config_dir}.")
    for ours in CONF.rglob("*.yaml"):
        theirs = config_dir / ours.relative_to(CONF)
        if theirs.is_file() and theirs.read_bytes() != ours.read_bytes():
            raise InputError(f"{theirs} has the name of a built-in file and would be ignored. Rename it.")


def check_sweepable(given: list[Override]) -> None:
    for each in given:
        if each.is_sweep_override() and (each.is_hydra_override() or each.key_or_group == "out"):
            raise InputError(
                f"{each.key_or_group} cannot be swept: a sweep has one out= and one set of Hydra's settings."
            )


def check_constraint_choices(given: list[Override]) -> None:
    """Hydra keeps only the last of several, and a pass must not seem to cover the others."""
    chosen = [each for each in given if each.key_or_group in ("constraint", "constraint.expression")]
    for each in chosen:
        if each.key_or_group == "constraint" and isinstance(each.value(), list):
            raise InputError(f"constraint= takes one name. {_SEVERAL}")
    if len({each.input_line for each in chosen} - {"constraint=default"}) > 1:
        used = max(reversed(chosen), key=lambda each: each.key_or_group == "constraint.expression")
        print(f"Warning: only {used.input_line} is used. {_SEVERAL}", file=sys.stderr)


def refuse_ignored_options(config: Config, typed: dict[str, str]) -> None:
    for option in (*BUILDER_OPTIONS, "all_of"):
        if config.constraint.expression is not None and f"constraint.{option}" in typed:
            raise InputError(
                f"constraint.{option} has no effect on constraint.expression, which states the whole "
                "constraint. Leave one of them out."
            )


def refuse_overruled_groups(loader: ConfigLoader, composed: DictConfig, typed: dict[str, str]) -> None:
    """A user's file is merged after the groups, so it could undo a choice typed on the command line."""
    groups = [group for group in _GROUP_IDENTITY if typed.get(group, "null") != "null"]
    chosen = [f"{group}={typed[group]}" for group in groups]
    alone = loader.load_configuration("config", chosen, RunMode.RUN) if groups else composed
    for group in groups:
        for key in (f"{group}.{name}" for name in _GROUP_IDENTITY[group]):
            is_typed = any(each == key or each.startswith(f"{key}.") for each in typed)
            if not is_typed and OmegaConf.select(alone, key) != OmegaConf.select(composed, key):
                raise InputError(
                    f"{group}={typed[group]} would be overruled by {key} in your config file. "
                    f"Take it out of the file, or type {key}= instead."
                )


def refuse_unused_overrides(given: list[Override], command: str, *, is_sweep: bool) -> None:
    if not is_sweep and (several := [each for each in given if each.is_sweep_override()]):
        raise InputError(
            f"{several[0].input_line} has several values: add -m (in Python, multirun=True) to sweep over them."
        )
    if command not in ("monitor", "schedule") and any(each.key_or_group == "alpha" for each in given):
        raise InputError(f"alpha is a monitor's chance of a false alarm. For {command}, set delta.")
    for override in (each for each in given if each.is_hydra_override()):
        key = override.key_or_group
        if command not in APPLICATIONS and not key.startswith(_FOR_COMPOSING):
            raise InputError(f"{key} has no effect on {command}. Only train and study are run by Hydra.")
        if not is_sweep and key.startswith(_FOR_SWEEPS):
            raise InputError(f"{key} has no effect without a sweep: add -m (in Python, multirun=True).")
        if is_sweep and key == "hydra.run.dir":
            raise InputError("hydra.run.dir has no effect on a sweep: use hydra.sweep.dir.")
