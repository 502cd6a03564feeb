"""Others may write to the store that a record comes from, so the code that it names needs the user's word."""

from collections.abc import Collection, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from fair_seldonian.errors import InputError

from .parts import AS_REGRESSORS, TUNABLE
from .schema import Config


def built_in_targets() -> set[str]:
    presets = Path(str(files("fair_seldonian.conf")), "estimator").glob("*.yaml")
    named = {yaml.safe_load(each.read_bytes())["_target_"] for each in presets}
    return named - {None} | {each["_target_"] for each in TUNABLE.values()} | set(AS_REGRESSORS.values())


def require_trust(config: Config, trusted: Collection[str], folders: list[Path]) -> None:
    """Call before anything is built from `config`."""
    names = sorted(set(_targets([config.estimator, config.algorithm.model_dump()])) - built_in_targets())
    if script := next((each for each in names if each.startswith("__main__.")), None):
        raise InputError(f"{script} was defined in a script or a notebook, so only that can run it again.")
    if not set(trusted).issuperset(names):
        places = ", ".join(repr(str(each)) for each in folders)
        raise InputError(
            f"it names code, which would be looked for on Python's path and in {places}, and then run. "
            f"If you trust the record, that code and those folders, add 'trusted=[{','.join(names)}]'."
        )


def _targets(node: Any) -> Iterator[str]:
    if isinstance(node, str) and "${" in node:  # Hydra would resolve it while it builds the object
        raise InputError(f"its settings hold the interpolation {node!r}, and a record's are never resolved.")
    if isinstance(node, list):
        for item in node:
            yield from _targets(item)
    elif isinstance(node, dict):
        yield from _targets(list(node.values()))
        if (target := node.get("_target_")) is None:
            return
        # Hydra's own targets, such as get_method, name the real one in `path`.
        for name in (target, node.get("path")) if str(target).startswith("hydra.") else (target,):
            if not (isinstance(name, str) and all(map(str.isidentifier, name.split(".")))):
                raise InputError(f"the _target_ {target!r} does not plainly name the code that it would run.")
            yield name
