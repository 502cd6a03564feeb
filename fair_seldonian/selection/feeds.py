"""How a user's estimator is fitted here: seeded, and on the first form of the rows that it takes."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from ..data.features import Features
from ..errors import InputError, estimator_faults
from ..models.responses import frozen_parts

_Fitted = TypeVar("_Fitted")


class Feed(NamedTuple):
    """A form in which an estimator may want the rows."""

    name: str
    raw: bool
    texts: bool


_AS_GIVEN, _AS_TEXTS = Feed("the columns as given", True, False), Feed("the one column's texts", True, True)
_ENCODED = Feed("the columns encoded as numbers", False, False)


def fitted_on_any_feed(
    estimator: Any, features: Features, fit: Callable[[Feed], _Fitted]
) -> tuple[_Fitted, list[str]]:
    """With a note, if a pipeline had to do with encoded columns."""
    failures: list[str] = []
    for feed in _feeds(estimator, features):
        try:
            fitted = fit(feed)
        except MemoryError:
            raise
        except Exception as error:  # each library has exceptions of its own
            cause = error.__cause__ if isinstance(error, InputError) and error.__cause__ else error
            failures.append(f"on {feed.name}: {type(cause).__name__}: {cause}")
            continue
        if failures and not feed.raw:
            why = features.redacted(failures[0].splitlines()[0])
            return fitted, [f"The pipeline was given encoded columns, because it failed {why}"]
        return fitted, []
    is_plain = not _has_pipeline(estimator) and not frozen_parts(estimator)
    hint = "\nTo get the columns by name, put it in a Pipeline." * is_plain
    raise InputError("The estimator could not be fitted " + "\nNor ".join(failures) + hint) from cause


def _feeds(estimator: Any, features: Features) -> list[Feed]:
    if frozen_parts(estimator):  # what was trained beforehand does not know our encoding
        return [_AS_GIVEN]
    if not _has_pipeline(estimator):
        return [_ENCODED]
    given = features.given
    is_one_text = (
        isinstance(given, pd.DataFrame) and given.shape[1] == 1 and given.dtypes.iloc[0].kind in "OU"
    )
    return [_AS_GIVEN, _AS_TEXTS, _ENCODED] if is_one_text else [_AS_GIVEN, _ENCODED]


def _has_pipeline(estimator: Any) -> bool:
    from sklearn.pipeline import Pipeline  # scikit-learn is slow to import

    return any(isinstance(each, Pipeline) for each in [estimator, *estimator.get_params().values()])


def seeded(estimator: Any, seed: int) -> Any:
    """A copy whose unset random states are the run's seed, so that a run can be repeated."""
    from sklearn.base import clone

    with estimator_faults("be copied and seeded"):
        copy = clone(estimator)
        unset = [
            key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None
        ]
        return copy.set_params(**dict.fromkeys(unset, seed))
