"""A user's own safety test, in a study. It gets the safety rows, and nothing here vouches for what it says."""

import copy
import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from ..data.sample import Sample
from ..errors import InputError
from ..options import Options
from .selectors import labels_and_groups, problem_keywords


def leading_bounds(
    rows: Sample, outputs: Sequence[np.ndarray], order: Sequence[int], options: Options
) -> list[float]:
    """Of the models in that order, up to the first that fails.

    This is a fixed-sequence test, so it keeps δ if the user's test does for one model.
    """
    bounds = []
    for model in order:
        bounds.append(_upper_bound(rows, outputs[model], options))
        if bounds[-1] > 0:
            break
    return bounds


def _upper_bound(rows: Sample, outputs: np.ndarray, options: Options) -> float:
    test, (labels, groups) = copy.deepcopy(options.safety_test), labels_and_groups(rows)
    name = f"The safety test {type(test).__module__}.{type(test).__qualname__}"
    try:
        bound = test.upper_bound(
            labels, outputs.astype(np.result_type(outputs, int)), groups, **problem_keywords(options)
        )
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{name} raised {type(error).__name__}: {error}") from error
    bound = bound[()] if isinstance(bound, np.ndarray) and bound.ndim == 0 else bound
    if isinstance(bound, bool) or not isinstance(bound, Real):
        raise InputError(f"{name} must return one number, at most 0 to pass, not a {type(bound).__name__}.")
    if math.isnan(bound):
        raise InputError(f"{name} returned NaN. To fail a model, return a number above 0.")
    return float(bound)
