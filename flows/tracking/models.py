"""Logs a certified model with all that it takes to load it elsewhere, and with none of its rows."""

import json
import sys
import tempfile
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec

import fair_seldonian
from fair_seldonian.models.model import Model
from fair_seldonian.storage.model_folder import outside_types

from ..config.code import OwnCode, Package, packages_of, write_sources
from ..config.parts import targets_in
from ..results.certificates import CertificateResult
from ..runtime.environment import exported

# What the shipped part of the library imports. Never our own distribution, which no index has.
REQUIREMENTS = (
    *("cloudpickle", "filelock", "joblib", "lark", "mlflow", "narwhals", "numpy", "pandas", "pydantic"),
    *("scikit-learn", "scipy", "skops"),
)
_NOT_SHIPPED = ("conf", "flows", "migrations/studies.py", "report", "study", "tables")
_TAGGED = (
    "passed",
    "constraints",
    "delta",
    "attempts",
    "variant",
    "inequality",
    "approximate",
    "actual_bound",
    "warnings",
)
_MAX_TAG_LENGTH = 5000


def log_model(result: CertificateResult, tags: dict[str, str]) -> str:
    """To the active run. Returns the model's id."""
    folder, model = result.job.folder / "model", result.model
    assert model is not None
    trusted = outside_types(folder)
    names = set(packages_of([*targets_in(result.job.config.estimator), *trusted])) - {
        "__main__",
        *sys.stdlib_module_names,
    }
    own = [Package.read(name) for name in OwnCode(names).edits]
    code = {"library": library_sources(), "own_code": {k: v for each in own for k, v in each.sources.items()}}
    stated: dict[str, Any] = result.certificate.to_dict() | {"warnings": result.certificate.warnings}
    for key in _TAGGED:
        text = stated[key] if isinstance(stated[key], str) else json.dumps(stated[key], ensure_ascii=False)
        tags[f"certificate.{key}"] = text[:_MAX_TAG_LENGTH]
    # In a uv project, MLflow would add that project's lock file, which names our distribution.
    with tempfile.TemporaryDirectory() as scratch, exported({"MLFLOW_UV_AUTO_DETECT": "false"}):
        for name, sources in code.items():
            write_sources(Path(scratch, name), sources)
        logged = mlflow.pyfunc.log_model(
            name="model",
            python_model=str(Path(__file__).with_name("mlflow_model.py")),
            artifacts={"model": str(folder.absolute())}
            | {each.name: str(each) for each in Path(scratch).iterdir()},
            pip_requirements=_requirements(names.union(*(each.imports() for each in own))),
            model_config={"trusted": trusted, "allow_other_version": False},
            signature=_signature(model),
            metadata={"columns": [*model.needed_columns, *model.sensitive_names * model.use_sensitive]},
            tags=tags,
        )
    return logged.model_id


def library_sources() -> dict[str, bytes]:
    """Source files only: the built-in data set is rows of people."""
    library = Path(fair_seldonian.__file__).parent
    return {
        path.relative_to(library.parent).as_posix(): path.read_bytes()
        for path in library.rglob("*.py")
        if not any(path.is_relative_to(library / each) for each in _NOT_SHIPPED)
    }


def _requirements(imported: set[str]) -> list[str]:
    providers = packages_distributions() if imported else {}  # slow
    others = {each for name in imported for each in providers.get(name, ())}
    return [
        f"{name}=={version(name)}" for name in sorted({*REQUIREMENTS, *others} - {"fair-seldonian-pipeline"})
    ]


def _signature(model: Model) -> ModelSignature:
    """Of the output only. Given an input schema, MLflow drops other spellings' columns and refuses arrays."""
    is_text = any(isinstance(each, str) for each in model.classes)
    dtype = np.dtype(str) if is_text else np.array(model.classes or 0.0).dtype  # no classes: a regressor
    return ModelSignature(outputs=Schema([TensorSpec(dtype, (-1,))]))
