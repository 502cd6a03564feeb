"""A user's measure is given the rows as they were read. It is refused if it means something else on them as written."""

import math
from collections import UserString
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ..constraints.own_measures import (
    ROW_BY_ROW,
    Values,
    agree,
    as_array,
    as_shown,
    defined,
    fingerprint_of,
    pairs,
)
from ..data.features import as_pandas, precision_of
from ..data.labels import coded_column
from ..data.reader import Columns
from ..data.sample import Sample
from ..errors import InputError
from ..guarantee.measures import OwnMeasure

_TRIED = 500  # of the user's rows
_ROUNDING = 1e-4  # in single precision, as a share of its range
_NO_WORD = 0xE800  # around it lie characters that no code names


class _Written(NamedTuple):
    """The distinct values of a column of labels or decisions, and the class that each was read as."""

    values: Any
    codes: np.ndarray


def check_reading(own: OwnMeasure, given: Columns, sample: Sample, *, has_scores: bool) -> None:
    """This reads the safety rows, which only takes passes away."""
    target, y, outputs = sample.target, as_pandas(given.y), sample.outputs
    y_pred = as_pandas(given.y_pred if given.written_decisions is None else given.written_decisions)
    if not target.classes:
        of_labels = precision_of(y, sample.labels)
        of_outputs = of_labels if outputs is None else precision_of(y_pred, outputs)
        within = None if outputs is None else target.outputs(outputs)
        _check_predictions(own, target.range, sample.labels, within, (of_labels, of_outputs))
    elif own.values:  # a monitor needs no code after its first batch
        if has_scores:
            _check_scores(own, outputs)
        columns = _written(y, sample.labels), None if has_scores else _written(y_pred, outputs)
        _check_classes(own, target.classes, columns)


def _written(column: Any, read_as: np.ndarray) -> _Written | None:
    if column is None:
        return None
    codes, levels = coded_column(column, "", gap="")
    firsts = {levels[code]: row for code, row in zip(*np.unique(codes, return_index=True), strict=True)}
    firsts.pop("", None)
    values: Any = as_array(list(firsts))
    if getattr(getattr(column, "dtype", None), "ordered", False):
        values = pd.Categorical(values, dtype=column.dtype)
    return _Written(values, read_as[list(firsts.values())].astype(int))


def _check_classes(own: OwnMeasure, classes: Sequence[Any], columns: Sequence[_Written | None]) -> None:
    """`columns` are the labels and the decisions, where there are any. They may lack a class."""
    measure, every = cast(Values, own.code).measure, _Written(as_array(classes), np.arange(len(classes)))
    for function in filter(None, (measure.value, measure.where)):
        code = Values(replace(measure, value=function, where=None))
        for tried in ((every, every), [each or every for each in columns]):
            if doubt := _other_reading(code, classes, *tried):
                raise InputError(f"The measure {own.name} {doubt}")


def _other_reading(code: Values, classes: Sequence[Any], *columns: _Written) -> str | None:
    shown, is_binary = as_shown(classes), len(classes) == 2
    words = {word: at for each in columns for word, at in zip(*each, strict=True) if isinstance(word, str)}

    def answers(labels: Any, decisions: Any) -> np.ndarray | None:
        return code.answers(*pairs(labels, decisions))

    def reworded(new: dict[str, Any], array: Any = as_array) -> np.ndarray | None:
        return answers(*(array([new.get(value, value) for value in each.values]) for each in columns))

    def sorted_as(kind: type) -> np.ndarray | None:
        return reworded({word: kind(word) for word in words}, partial(np.fromiter, dtype=object))

    # pandas makes plain words of the first kind, and has no text methods for the second.
    if not is_binary and any(
        _differ(sorted_as(kind), sorted_as(_backwards(kind))) for kind in (str, UserString)
    ):
        return (
            "compares words, which have no order here. Look up their ranks, or write the classes as numbers."
        )
    tested, as_written = (
        answers(*(shown[each.codes] for each in columns)),
        answers(*(each.values for each in columns)),
    )
    # Code that reads no word answers alike on any others, in either order.
    others = ({word: chr(_NO_WORD + way * at) for at, word in enumerate(sorted(words))} for way in (1, -1))
    reads_words = _differ(as_written, tested) and any(_differ(as_written, reworded(each)) for each in others)
    if reads_words and words and is_binary:
        return (
            f"names the labels or compares their order, but it is given 1 for {classes[1]!r} and 0 for "
            f"{classes[0]!r}. Write it for those, as in (y == 0) & (output == 1)."
        )
    if reads_words or _differ(reworded({word: shown[at] for word, at in words.items()}), tested):
        theirs = ", ".join(dict.fromkeys(repr(value) for each in columns for value in each.values.tolist()))
        ours = " and ".join(map(repr, shown.tolist()))
        return (
            f"could be about the labels and decisions as they are written ({theirs}), or about {ours} in their place, and "
            f"the two differ. Write both as {ours}{', with 1 as the positive label' * is_binary}, and the measure for those."
        )
    return None


def _differ(one: np.ndarray | None, other: np.ndarray | None) -> bool:
    """Code that fails on the first has no such reading."""
    return one is not None and not agree(one, other)


def _backwards(kind: Any) -> type:
    """Of words that sort the other way."""
    turned = {"__lt__": kind.__gt__, "__gt__": kind.__lt__, "__le__": kind.__ge__, "__ge__": kind.__le__}
    return type("Backwards", (kind,), turned)


def _check_scores(own: OwnMeasure, scores: np.ndarray) -> None:
    """These are cut into decisions before its code meets them. Code for 0 and 1 answers alike on all other numbers."""
    scores = np.setdiff1d(np.r_[scores[:: len(scores) // _TRIED + 1], 0.25, 0.75], (0, 1))
    for label in (0, 1):
        values = cast(Values, own.code).answers(np.full(len(scores), label), scores)
        if values is not None and len(np.unique(values)) > 1:
            raise InputError(
                f"The measure {own.name} could be about the scores, but it is given the decisions that a threshold "
                "makes of them. Write it for those, with output == 1. To test the scores, audit them with y_range."
            )


def _check_predictions(
    own: OwnMeasure, y_range: Any, labels: Any, outputs: Any, precisions: Sequence[str]
) -> None:
    """On single rows, in the user's own precision, it must give the values that are tested."""
    own, rows = defined(own, (), y_range), _some_rows(labels, outputs, y_range)
    tested = own.values_of(*rows)

    def is_tested(*precisions: str) -> bool:
        columns = (each.astype(precision)[:, None] for each, precision in zip(rows, precisions, strict=True))
        values = [
            math.inf if each is None else each[0] for each in map(cast(Values, own.code).answers, *columns)
        ]
        return np.allclose(values, tested, 0, _ROUNDING * (own.high - own.low), equal_nan=True)

    if is_tested(*precisions):
        return
    if not is_tested("float64", "float64"):
        raise InputError(f"The measure {own.name} gave some rows other values on their own. {ROW_BY_ROW}")
    raise InputError(
        f"The measure {own.name} is computed in float64, and gives other values on these rows in {min(precisions)}, "
        "as where a number equals its threshold. Round them to the decimals that they have, as float64."
    )


def fingerprint_on(own: OwnMeasure, sample: Sample) -> str:
    """Two measures of predictions may differ only in the small part of the range where these labels lie."""
    own = defined(own, sample.classes, sample.target.range)
    if sample.classes:
        return own.fingerprint
    values = own.values_of(*_some_rows(sample.labels, None, sample.target.range))
    return own.fingerprint[:8] + fingerprint_of(values)[:8]


def _some_rows(labels: np.ndarray, outputs: Any, y_range: Any) -> tuple[np.ndarray, np.ndarray]:
    """Before a model gives outputs, each is made up, between its row's label and another's."""
    random = np.random.default_rng(0)
    rows = random.choice(len(labels), min(len(labels), _TRIED), replace=False)
    labels = labels[rows]
    if outputs is not None:
        return labels, outputs[rows]
    return labels, np.clip(labels + (labels[::-1] - labels) * random.random(len(rows)), *y_range)
