"""A model that was trained elsewhere, or a column of its scores: how it is asked, and what it answers."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data.features import Features, find_columns, narrow_columns, precision_of
from ..data.labels import position_of
from ..data.sample import Sample
from ..data.sensitive import with_copies_marked
from ..errors import InputError
from ..findings import Finding, finding
from ..models.adjustments import Adjustment
from ..models.estimator_scorers import EstimatorInputs, TrainedScorer
from ..models.monotone import monotone_columns
from ..models.responses import (
    classes_of,
    decides_positive,
    gives_chances,
    learner_in,
    log_chances,
    positive_score,
)
from ..models.scorers import ScoreColumnScorer, Scorer, read_scores, rising
from ..spelling import fold, listing, matching

_MADE_UP_NAME = re.compile(r"(Column_|f|x)?\d+")  # what boosters call the columns of an array
Ask = Callable[[Any, int], np.ndarray]  # a number for each row, from the inputs and how many they are


def score_column_name(rows: Sample, score_column: str | int) -> str:
    names = [column.name for column in rows.features.without(rows.strata.sensitive).columns]
    is_position = not isinstance(score_column, str) and not isinstance(rows.features.given, pd.DataFrame)
    (name,) = find_columns(
        [f"x{score_column}" if is_position else str(score_column)], names, "For the scores, X"
    )
    return name


def inputs_for(rows: Sample, estimator: Any, positive: int, ask: Ask) -> tuple[EstimatorInputs, np.ndarray]:
    """With its answers for these rows."""
    asked = _first_guess(rows, estimator, positive)
    try:
        values = ask(asked.inputs(rows.features), len(rows))
    except InputError:
        texts = [
            each.name
            for each in rows.features.columns
            if each.levels is not None and each.name in asked.columns
        ]
        if hasattr(estimator, "steps") and len(texts) == len(asked.columns) == 1:
            asked = replace(asked, reads_texts=True)  # a vectoriser would read a frame's column names
        elif set(texts) == set(asked.categorical) or hasattr(estimator, "steps"):
            raise
        else:  # a booster that was trained on categories refuses them as text, which is all that a file holds
            asked = replace(asked, categorical=texts)
        values = ask(asked.inputs(rows.features), len(rows))
    _refuse_guessed_columns(estimator, asked, rows, ask)
    copies = with_copies_marked(rows.inputs(use_sensitive=False), *rows.groups).group_copies
    return replace(asked, group_copies=[name for name in asked.columns if name in copies]), values


def unread_columns(rows: Sample, asked: EstimatorInputs) -> frozenset[str]:
    """That the adjustment does without too. It needs the controls to tell the strata apart."""
    controls = (each.name for each in rows.features.columns if matching(each.name, rows.strata.controls))
    return frozenset(each.name for each in rows.inputs(use_sensitive=False).columns) - {
        *asked.columns,
        *controls,
    }


def _first_guess(rows: Sample, estimator: Any, positive: int) -> EstimatorInputs:
    """The columns that it names, or else as many as it counts: all of X, or X without the sensitive ones."""
    table, columns = rows.features.given, [each.name for each in rows.features.columns]
    if not isinstance(table, pd.DataFrame):
        return EstimatorInputs(columns, None, [], positive)
    known, names = _known_names(estimator), None
    found = [_columns_named(name, columns) for name in known]
    if found and all(len(each) == 1 for each in found):
        columns = [each[0] for each in found]
        is_alike = all(name in (own, own.replace(" ", "_")) for name, own in zip(known, columns, strict=True))
        names = None if is_alike else known
    else:
        sensitive = set(map(fold, rows.strata.sensitive))
        others = [name for name in columns if fold(name) not in sensitive]
        if getattr(learner_in(estimator), "n_features_in_", None) == len(others):
            columns = others
    categorical = [
        str(name) for name, dtype in table.dtypes.items() if dtype == "category" and str(name) in columns
    ]
    return EstimatorInputs(columns, names, categorical, positive)


def _known_names(estimator: Any) -> list[str]:
    estimator = learner_in(estimator)
    with warnings.catch_warnings(action="ignore"):
        return list(
            map(str, getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", ())))
        )


def _columns_named(name: str, columns: Sequence[str]) -> list[str]:
    """LightGBM writes a space as an underscore."""
    return matching(name, columns) or [each for each in columns if each.replace(" ", "_") == name]


def _refuse_guessed_columns(estimator: Any, asked: EstimatorInputs, rows: Sample, ask: Ask) -> None:
    """A pipeline may do without a column that it names. LightGBM would take whichever stands in its place."""
    known = [name for name in _known_names(estimator) if not _MADE_UP_NAME.fullmatch(name)]
    missing = [name for name in known if len(_columns_named(name, asked.columns)) != 1]
    if not missing or not isinstance(rows.features.given, pd.DataFrame):
        return
    nameless = replace(asked, names=[f"unknown_{at}" for at in range(len(asked.columns))])
    try:
        ask(nameless.inputs(rows.features), len(rows))
    except InputError:
        return
    raise InputError(
        f"The trained model reads {listing(missing)}, but X has no single such column. It has {listing(asked.columns)}."
    )


@dataclass(frozen=True)
class Scored:
    """Some rows' scores, before any cut-off."""

    values: np.ndarray
    name: str  # in a message
    are_chances: bool  # as they are declared to be
    usual_cut_off: float | None  # if none is given
    scorer: Callable[[Any, Adjustment], Scorer]  # from a cut-off
    decisions: Callable[[], np.ndarray] | None = None  # its own
    column: str | None = None
    precision: str = "float64"
    notes: tuple[Finding, ...] = ()
    unread: frozenset[str] = frozenset()  # columns that its model does without, so the adjustment does too
    monotone: Callable[[Features], list[str]] = lambda _: []  # the columns in which its model is
    low_is_positive: bool = False

    def rising(self, score: Any) -> Any:
        return rising(score, self.low_is_positive)


def column_scores(rows: Sample, score_column: str | int, low_is_positive: bool) -> Scored:
    name = score_column_name(rows, score_column)
    values = read_scores(rows.features, name)
    return Scored(
        values,
        f"the score {name!r}",
        False,
        0.5 if values.min() >= 0 and values.max() <= 1 else None,
        partial(ScoreColumnScorer, name, low_is_positive=bool(low_is_positive)),
        column=name,
        precision=narrow_columns(rows.features).get(name, "float64"),
        low_is_positive=low_is_positive,
    )


def trained_scores(rows: Sample, estimator: Any, positive_class: Any) -> Scored:
    own = classes_of(estimator)
    positive = _positive_position(own, rows.classes, positive_class)
    asked, values = inputs_for(
        rows, estimator, positive, partial(positive_score, estimator, positive=positive)
    )
    taken = finding("positive_class_taken", own=own[positive], positive=rows.classes[1])
    return Scored(
        values,
        "the trained model's score",
        gives_chances(estimator),
        0.5 if gives_chances(estimator) else 0.0,
        partial(TrainedScorer, estimator, asked),
        lambda: decides_positive(estimator, asked.inputs(rows.features), len(rows), positive),
        precision=precision_of(None, values),
        notes=() if positive_class is None else (taken,),
        unread=unread_columns(rows, asked),
        monotone=partial(monotone_columns, estimator, inputs=asked.inputs),
    )


def trained_class_scores(rows: Sample, estimator: Any) -> tuple[EstimatorInputs, np.ndarray]:
    """Of several classes."""
    own = classes_of(estimator)
    if len(own) != len(rows.classes) or any(position_of(each, own) is None for each in rows.classes):
        raise InputError(
            f"The trained model's classes are {listing(own)}, but the labels are {listing(rows.classes)}. "
            "Write the labels as it does."
        )
    return inputs_for(rows, estimator, 0, partial(log_chances, estimator, classes=rows.classes))


def _positive_position(own: list[Any], classes: tuple[Any, ...], positive_class: Any) -> int:
    if len(own) == 2 and positive_class is not None:
        if (place := position_of(positive_class, own)) is None:
            raise InputError(
                f"positive_class={positive_class!r} is not a class of the trained model: {listing(own)}."
            )
        return place
    places = [position_of(label, own) for label in classes]
    if len(own) == 2 and places in ([0, 1], [1, 0]):
        return int(places[1] == 1)
    message = f"The trained model's classes are {listing(own, 5)}, but the labels are {listing(classes)}."
    if len(own) == 2:
        message += f" Say which of its classes means {classes[1]!r} with positive_class."
    raise InputError(message)
