"""The objects that `_target_` names: an estimator, an inequality, a selector, a safety test or a table."""

import logging
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd
import yaml
from hydra.errors import InstantiationException
from hydra.utils import instantiate

from fair_seldonian.errors import InputError

from .origin import without_secrets
from .settings import CONF

_SECRET = re.compile(r"(?i).*[._](password|passwd|pwd|secret|token|(api|access|secret)_?key)")
BY_NAME = "hydra.utils.get_object"  # runs nothing but the import of its `path`, which is a target too
logging.getLogger("hydra.utils").disabled = True  # it logs each error that it raises
TUNABLE: dict[str, dict[str, Any]] = {
    "classification": {"_target_": "sklearn.linear_model.LogisticRegression", "max_iter": 1000},
    "regression": {"_target_": "sklearn.linear_model.Ridge"},
}
AS_REGRESSORS = {
    f"sklearn.ensemble.{name}Classifier": f"sklearn.ensemble.{name}Regressor"
    for name in ("HistGradientBoosting", "RandomForest")
}


def build_part(key: str, settings: Any) -> Any:
    """A name, or None, stays as it is."""
    if not isinstance(settings, dict):
        return settings
    if not settings.get("_target_"):
        raise InputError(f"{key} needs a _target_ that names its class, as in {{_target_: mine.Own}}.")
    try:
        return instantiate(settings, _convert_="all")
    except InstantiationException as error:
        name = settings.get("path") if settings["_target_"] == BY_NAME else settings["_target_"]
        raise InputError(f"{key}: cannot make {name}: {_why(error, str(name))}") from error


def call_source(key: str, settings: dict[str, Any]) -> pd.DataFrame:
    target = settings["_target_"]
    try:
        table = instantiate(settings, _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        why = _why(error, target) if isinstance(cause, ImportError) else f"{type(cause).__name__}: {cause}"
        raise InputError(f"{key}: {target} gave no table: {why}") from error
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{key}: {target} must return a pandas DataFrame, not {type(table).__name__}.")
    return table


def refuse_secrets(key: str, value: Any) -> None:
    """Among a source's arguments, which go into reports and run records."""
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            refuse_secrets(f"{key}.{name}", inner)
    elif value is not None and (_SECRET.fullmatch(key) or without_secrets(str(value)) != str(value)):
        raise ValueError(
            f"{key} looks like a secret, and settings are stored with the results. "
            "Let your function read it from the environment"
        )


def _why(error: BaseException, target: str) -> str:
    if error.__cause__ is not None:
        return _why(error.__cause__, target)
    if not isinstance(error, ModuleNotFoundError):
        return str(error)
    if error.name == target and "." in target:  # Hydra tries the whole name as a module last
        return "its module has no such name."
    return (
        f"{error}. Modules are looked for on Python's path, in the config folder and in the working folder."
    )


def build_estimator(settings: dict[str, Any], task: str) -> Any:
    """None stands for the built-in linear model."""
    if settings.get("_target_") is None:
        parameters = {key: value for key, value in settings.items() if key != "_target_"}
        if not parameters:
            return None
        settings = TUNABLE[task] | parameters
    estimator = build_part("estimator", settings)
    # scikit-learn checks values only in fit, where a study would report one mistake as many failed trials.
    if hasattr(estimator, "_parameter_constraints"):
        try:
            estimator._validate_params()
        except ValueError as error:
            raise InputError(f"estimator: {error}") from error
    return estimator


def built_in_targets() -> set[str]:
    named = {yaml.safe_load(each.read_bytes())["_target_"] for each in (CONF / "estimator").glob("*.yaml")}
    return (
        named - {None}
        | {BY_NAME}
        | {each["_target_"] for each in TUNABLE.values()}
        | set(AS_REGRESSORS.values())
    )


def targets_in(node: Any) -> Iterator[Any]:
    """Every `_target_` in some settings. Hydra's own, such as get_method, name the real one in their argument."""
    if isinstance(node, dict) and (target := node.get("_target_")) is not None:
        yield target
        if str(target).startswith("hydra."):
            arguments = node.get("_args_")
            yield arguments[0] if isinstance(arguments, list) and arguments else node.get("path")
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from targets_in(inner)
