"""What tells one of a user's objects from another, for the count of attempts and for caches."""

import io
import pickle
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any

from ..spelling import estimator_text


def describe_estimator(estimator: Any, is_trained: bool) -> str:
    """A repr shortens long parameters, so a hash of them all stands beside it."""
    from sklearn.base import clone

    return f"{estimator_text(estimator)} #{_fingerprint(estimator, None if is_trained else clone)}"


def describe_own(part: Any) -> str:
    return f"{type(part).__module__}.{type(part).__qualname__} #{_fingerprint(part)}"


def _fingerprint(part: Any, prepare: Callable[[Any], Any] | None = None) -> str:
    import joblib

    try:
        return joblib.hash(prepare(part) if prepare else part)[:12]
    except Exception:  # anything that cannot be pickled, such as a lambda in a pipeline
        content = io.BytesIO()
        with suppress(Exception):
            _ByIdentity(content).dump(part)  # so that training it again, in place, shows
        return joblib.hash((id(part), content.getvalue()))[:12]


class _ByIdentity(pickle.Pickler):
    def persistent_id(self, part: Any) -> int | None:
        return id(part) if isinstance(part, FunctionType) else None
