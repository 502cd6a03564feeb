"""MLflow runs of format 1, which have no record. Their settings are only parameters: texts, cut at 6,000 characters."""

import ast
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import DAMAGE, InputError
from .configs import lift_config

_PLACES = {key: key for key in ("delta", "seed", "use_sensitive")} | {"algorithm": "algorithm.name"}
_PLACES |= {key: f"algorithm.{key}" for key in ("inequality", "candidate_ratio")}
_SECTIONS = ("constraint.", "data.", "estimator.", "study.")
_TEXTS = ("constraint.expression", "data.label", "data.prediction", "data.separator", "data.sheet")
_ESTIMATORS = {
    "LogisticRegression": "sklearn.linear_model",
    "HistGradientBoostingClassifier": "sklearn.ensemble",
    "RandomForestClassifier": "sklearn.ensemble",
}
# A replay compares the first four itself. Only an audit read the last.
_NOT_COMPARED = ("data.path", "data_digest", "data_rows", "study.sizes", "data.threshold")


def record_of_parameters(
    params: Mapping[str, str], tags: Mapping[str, str], sources: Sequence[str]
) -> dict[str, Any]:
    """A guess, until `changed_parameter` finds none. `sources` are those of the run's datasets."""
    config: dict[str, Any] = {}
    for key, text in params.items():
        if key in _PLACES or key.startswith(_SECTIONS):
            section, _, name = _PLACES.get(key, key).rpartition(".")
            (config.setdefault(section, {}) if section else config)[name] = (
                text if key in _TEXTS else _value(text)
            )
    try:
        if "data.path" in params:  # as typed, where the dataset has the absolute one
            config["data"]["path"] = json.loads(sources[0])["uri"]
        estimator = params["estimator"].partition("(")[0]
        record: dict[str, Any] = {key: tags[key] for key in ("command", "code_digest")}
        record |= {"label": params["algorithm"], "data_rows": int(params["data_rows"])}
        record |= {key: params[key] for key in ("algorithm", "data_digest")}
    except DAMAGE as error:
        raise InputError("it has no record.yaml, and its parameters are not complete.") from error
    if estimator in _ESTIMATORS:
        config.setdefault("estimator", {})["_target_"] = f"{_ESTIMATORS[estimator]}.{estimator}"
    elif estimator != "logistic":
        raise InputError(
            f"it has no record.yaml, and its parameters do not say which module has {estimator!r}."
        )
    return record | {"config": lift_config(config)}


def changed_parameter(stated: Mapping[str, str], rebuilt: Mapping[str, str]) -> str | None:
    """The first that the rebuilt job would not log as the run did."""
    for key, text in stated.items():
        has_none = key == "inequality" and rebuilt.get(key) == "none"  # a baseline, which named one then
        # An estimator's fingerprint, after the #, changes with scikit-learn's version.
        is_equal = text.partition(" #")[0] == rebuilt.get(key, "").partition(" #")[0]
        if not (is_equal or has_none or key in _NOT_COMPARED):
            return key
    return None


def _value(text: str) -> object:
    try:
        value = ast.literal_eval(text)
    except (*DAMAGE, SyntaxError, MemoryError):
        return text
    return value if str(value) == text and not isinstance(value, tuple | set) else text
