"""Runs from before there were records, whose settings are only MLflow parameters: texts, cut at 6,000 characters."""

import ast
import json
from typing import Any

from mlflow.entities import Run

from fair_seldonian.errors import InputError
from fair_seldonian.migrations.configs import lift_config

from ..config.describing import parameters
from ..config.jobs import Job
from ..config.recorded_code import built_in_targets
from .run_record import RunRecord, plain

_PLACES = {
    **{key: key for key in ("delta", "seed", "use_sensitive")},
    **{key: f"algorithm.{key}" for key in ("inequality", "candidate_ratio")},
    "algorithm": "algorithm.name",
}
_SECTIONS = ("constraint.", "data.", "estimator.", "study.")
_TEXTS = ("constraint.expression", "data.label", "data.prediction", "data.separator", "data.sheet")
_COMPARED_LATER = ("data.path", "data_digest", "data_rows", "study.sizes")


def rebuilt_record(run: Run, versions: dict[str, str]) -> RunRecord:
    """A guess, until `check_rebuilt` has passed."""
    params, config = run.data.params, dict[str, Any]()
    for key, text in params.items():
        if key in _PLACES or key.startswith(_SECTIONS):
            section, _, name = _PLACES.get(key, key).rpartition(".")
            (config.setdefault(section, {}) if section else config)[name] = (
                text if key in _TEXTS else _value(text)
            )
    try:
        if "data.path" in params:  # as typed, where the run's dataset has the absolute one
            inputs = run.inputs.dataset_inputs if run.inputs else []
            config["data"]["path"] = json.loads(inputs[0].dataset.source)["uri"]
        if params["estimator"] != "logistic":
            config.setdefault("estimator", {})["_target_"] = _target(params["estimator"].partition("(")[0])
        return RunRecord.model_validate(
            {key: run.data.tags[key] for key in ("command", "code_digest")}
            | {key: params[key] for key in ("algorithm", "data_digest", "data_rows")}
            | {"label": params["algorithm"], "versions": versions, "config": lift_config(plain(config))}
        )
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError("it has no record.yaml, and its parameters are not complete.") from error


def check_rebuilt(run: Run, job: Job, command: str) -> None:
    """The rebuilt job must log what the run logged."""
    logged = parameters(job, command)
    for key, text in run.data.params.items():
        if key == "inequality" and job.config.is_baseline:
            continue  # it has none, and now says so
        if key == "data.threshold":
            continue  # only an audit read it then
        # An estimator's fingerprint changes with scikit-learn's version.
        stated, rebuilt = (each.partition(" #")[0] for each in (text, logged.get(key, "")))
        if stated != rebuilt and key not in _COMPARED_LATER:
            raise InputError(f"it has no record.yaml, and its parameter {key} cannot be rebuilt for certain.")


def _value(text: str) -> object:
    try:
        value = ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text
    return value if str(value) == text and not isinstance(value, tuple | set) else text


def _target(class_name: str) -> str:
    for target in built_in_targets():
        if target.endswith(f".{class_name}"):
            return target
    raise InputError(f"it has no record.yaml, and its parameters do not say which module has {class_name!r}.")
