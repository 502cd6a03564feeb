"""A regression's labels and predictions, which must lie in the range that the user declared."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .encoder import number_of
from .frames import as_pandas
from .labels import coded_column, label_name

_FARTHEST, _NARROWEST = 1e15, 1e-6  # past these, floating point could not test squared errors faithfully
ABOUT_LABELS = "Correct them, or declare a range that holds every label that could occur, on fresh rows."
ABOUT_PREDICTIONS = (
    "The promise needs every prediction inside it: clip them in the deployed model, and audit those."
)


def checked_range(y_range: Any) -> tuple[float, float]:
    if y_range is None:
        raise InputError(
            "A regression needs the range that any label could take, as in y_range=(0, 4) or, on the command line, "
            "'data.range=[0,4]'. Take it from what the label means: one read from these rows would void the promise."
        )
    ends = (
        list(y_range) if isinstance(y_range, Iterable) and not isinstance(y_range, str | dict | set) else []
    )
    are_numbers = len(ends) == 2 and all(isinstance(end, Real) and not isinstance(end, bool) for end in ends)
    if not (are_numbers and -_FARTHEST <= ends[0] < ends[1] <= _FARTHEST):
        raise InputError(
            f"y_range (data.range) must be two finite numbers, the lower first and neither beyond {_FARTHEST:g}, "
            f"not {y_range!r}."
        )
    low, high = map(float, ends)
    if high - low < _NARROWEST * max(1, abs(low) / 1000, abs(high) / 1000):
        raise InputError(f"The range {low!r} to {high!r} is too narrow to compute with. Rescale the label.")
    return low, high


def read_targets(y: Any, y_range: tuple[float, float]) -> tuple[np.ndarray, str]:
    """The labels, and their column's name."""
    name = label_name(y := as_pandas(y))
    return numbers_within(y, y_range, f"The label {name!r}", ABOUT_LABELS), name


def read_predictions(y_pred: Any, y_range: tuple[float, float]) -> np.ndarray:
    return numbers_within(y_pred, y_range, "y_pred", ABOUT_PREDICTIONS)


def read_numbers(column: Any, description: str, why: str) -> np.ndarray:
    is_plain = (
        isinstance(column, pd.Series | np.ndarray) and column.ndim == 1 and str(column.dtype) == "float64"
    )
    if is_plain and not np.isnan(column).any():
        values = np.array(column)
    else:
        codes, levels = coded_column(column, description)
        if any(isinstance(level, complex) for level in levels):
            raise InputError(f"Complex data not supported: {description} holds some.")
        numbers = [level if isinstance(level, float) else number_of(level) for level in levels]
        if None in numbers:
            raise InputError(
                f"{description} must hold numbers {why}, but has {levels[numbers.index(None)]!r}."
            )
        values = np.array(numbers, dtype=float)[codes]
    return values


def numbers_within(column: Any, y_range: tuple[float, float], description: str, advice: str) -> np.ndarray:
    values, (low, high) = read_numbers(column, description, "for a regression"), y_range
    if (outside := ~((low <= values) & (values <= high))).any():
        first = int(np.argmax(outside))
        raise InputError(
            f"{description} lies outside the declared range, {low:.15g} to {high:.15g}, in {outside.sum():,} of "
            f"{len(values):,} rows (first: {float(values[first])!r}, in row {first + 1:,}). {advice}"
        )
    return values
