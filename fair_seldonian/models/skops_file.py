"""A user's estimator is stored with skops, which, unlike pickle, runs no code that it was not told to trust."""

import importlib
from collections.abc import Iterable
from typing import Any

import sklearn
import skops.io

from ..errors import InputError

# What scikit-learn's own fitted estimators hold besides its classes.
_HARMLESS = {
    "functools.partial",
    "numpy.dtype",
    "sklearn.utils.validation.check_array",
    "sklearn.feature_selection._univariate_selection.chi2",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.feature_selection._mutual_info.mutual_info_classif",
}


def dump_estimators(estimators: list[Any]) -> bytes:
    try:
        content = skops.io.dumps(estimators)
        # Saving is the last moment at which a model that will not load again can be rescued.
        skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    except Exception as error:
        raise InputError(
            f"skops cannot store this estimator ({error!r}). Replace lambdas and local classes with importable ones."
        ) from error
    return content


def load_estimators(content: bytes, recorded: str, trusted: Iterable[str]) -> list[Any]:
    if recorded != sklearn.__version__:
        raise InputError(
            f"it was certified under scikit-learn {recorded}, and {sklearn.__version__} may decide differently. "
            f"Install scikit-learn=={recorded}."
        )
    types = skops.io.get_untrusted_types(data=content)
    strangers = sorted(name for name in set(types) - set(trusted) if not _is_scikit_learns(name))
    if strangers:
        raise InputError(
            f"it holds code from outside scikit-learn. If you trust it, call load_model(folder, trusted={strangers})."
        )
    return skops.io.loads(content, trusted=types)


def _is_scikit_learns(name: str) -> bool:
    if name in _HARMLESS:
        return True
    module, _, attribute = name.rpartition(".")
    if not module.startswith("sklearn.") or ".tests" in module:
        return False
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ImportError:
        return False
    return isinstance(found, type) and found.__module__ == module
