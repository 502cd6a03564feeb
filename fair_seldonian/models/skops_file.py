"""A user's estimator is stored with skops, which, unlike pickle, runs no code that it was not told to trust."""

import importlib
import io
import json
import pickle
import warnings
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any
from zipfile import ZipFile, ZipInfo

import cloudpickle
import numpy as np
import pandas as pd
import skops.io
from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

from ..errors import InputError, estimator_faults

_SCHEMA = "schema.json"


def dump_estimators(estimators: list[Any]) -> bytes:
    try:
        with estimator_faults("be stored"):
            return _renumbered(skops.io.dumps(storable_copy(estimators)))
    except InputError as error:
        is_nameless = "<lambda>" in str(error) or "<locals>" in str(error)
        advice = " Replace lambdas and local classes with importable ones." * is_nameless
        raise InputError(f"{str(error).rstrip('.')}.{advice}") from error.__cause__


def load_estimators(content: bytes, trusted: Iterable[str]) -> list[Any]:
    trusted = set(trusted)
    _require_trust("code from outside scikit-learn", outside_types(content), trusted)
    estimators = read_back(content)
    _require_trust(
        "a part that opens the files which its rows name", file_readers(parts_of(estimators)), trusted
    )
    return estimators


def read_back(content: bytes) -> list[Any]:
    """Trusts everything in it."""
    with estimator_faults("be read back"), warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)  # the caller compares the versions
        return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))


def _require_trust(what: str, names: list[str], trusted: set[str]) -> None:
    if not trusted.issuperset(names):
        names = sorted({*names, *trusted})
        raise InputError(
            f"it holds {what}. If you trust it, call load_model(folder, trusted={names}), "
            f"or on the command line add 'trusted=[{','.join(names)}]'."
        )


def outside_types(content: bytes) -> list[str]:
    with estimator_faults("be read back"):
        return sorted(name for name in skops.io.get_untrusted_types(data=content) if not is_ordinary(name))


def _renumbered(content: bytes) -> bytes:
    """skops names things by memory address and dates its files. Without those, equal fits have equal digests."""
    numbers: dict[int, int] = {}
    names: dict[str, str] = {}

    def renumber(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__id__"), int):
            node["__id__"] = numbers.setdefault(node["__id__"], len(numbers) + 1)
        if isinstance(node.get("file"), str):
            node["file"] = names.setdefault(node["file"], f"{len(names)}{PurePath(node['file']).suffix}")
        return node

    written = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(written, "w") as target:
        target.writestr(ZipInfo(_SCHEMA), json.dumps(json.loads(source.read(_SCHEMA), object_hook=renumber)))
        for old, new in names.items():
            target.writestr(ZipInfo(new), source.read(old))
    return written.getvalue()


def parts_of(estimator: Any) -> list[Any]:
    """Every scikit-learn estimator that it holds, itself included."""
    parts = []

    class Visitor(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, BaseEstimator):
                parts.append(value)
            return super().reducer_override(value)

    Visitor(io.BytesIO()).dump(estimator)
    return parts


class _Simplifier(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pd.Index) or (isinstance(value, pd.Series) and value.dtype == bool):
            return list, (value.tolist(),)
        if isinstance(value, pd.Series):
            return dict, (value.to_dict(),)
        if isinstance(value, np.ndarray) and value.dtype.names:
            return _zero_padded(value).__reduce__()
        if value is pd.NA:
            return float, ("nan",)
        if type(value).__module__.startswith("scipy.stats.") and hasattr(value, "dist"):
            return str, (f"{value.dist.name}{value.args}",)  # a search has done drawing from it
        return NotImplemented


def _zero_padded(records: np.ndarray) -> np.ndarray:
    """Between the fields of a tree's nodes lies whatever that memory held before, such as parts of rows."""
    clean = np.zeros(records.shape, records.dtype).view(type(records))
    for name in records.dtype.names or ():
        clean[name] = records[name]
    return clean


def storable_copy(estimator: Any) -> Any:
    """With plain values where skops cannot store the originals, and no timings, which differ from run to run."""
    pickled = io.BytesIO()
    _Simplifier(pickled).dump(estimator)
    copy = pickle.loads(pickled.getvalue())
    for search in (part for part in parts_of(copy) if "cv_results_" in vars(part)):
        search.refit_time_ = 0.0
        if isinstance(search.cv_results_, dict):
            search.cv_results_ = {
                key: v for key, v in search.cv_results_.items() if not key.endswith("_time")
            }
    return copy


_PLAIN_VALUES = {
    *(f"builtins.{name}" for name in ("object", "range", "frozenset", "complex")),
    *(f"collections.{name}" for name in ("OrderedDict", "Counter")),
    *(f"datetime.{name}" for name in ("date", "datetime", "timedelta")),
    *(f"numpy.{name}" for name in ("dtype", "number", "integer", "floating", "object_")),
    "functools.partial",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.sparse._csc.csc_matrix",
    "scipy.sparse._csr.csr_matrix",
}
_ARITHMETIC = {
    *(f"numpy.{name}" for name in ("array", "asarray", "clip", "nan_to_num", "ravel", "reshape", "squeeze")),
    *(f"numpy.{name}" for name in ("max", "mean", "median", "min", "round", "std", "sum")),
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "sklearn.utils.validation.check_array",
}
# Elsewhere scikit-learn has functions that read files, fetch them or import by name.
_ONLY_COMPUTE = (
    "sklearn.cluster.",
    "sklearn.feature_selection.",
    "sklearn.metrics.",
    "sklearn.preprocessing.",
)
_NOT_PARTS = {"datasets", "externals", "tests", "conftest", "_testing", "_test_common"}


def file_readers(parts: list[Any]) -> list[str]:
    """A text vectoriser is ordinary unless its input is a file's name."""
    readers = (part for part in parts if getattr(part, "input", None) == "filename")
    return [f"{type(part).__module__}.{type(part).__name__}" for part in readers]


def is_ordinary(name: str) -> bool:
    if name in _PLAIN_VALUES | _ARITHMETIC:
        return True
    module, _, attribute = name.rpartition(".")
    if not module.startswith("sklearn.") or _NOT_PARTS & set(module.split(".")):
        return False
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ImportError:
        return False
    # A module also lists what it imported from other libraries.
    is_its_own = getattr(found, "__module__", None) == module
    return is_its_own and (isinstance(found, type) or name.startswith(_ONLY_COMPUTE))
