"""Which of X's columns a trained model gets, and in what form; or which one holds its scores."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.features import find_columns
from ..data.sample import Sample
from ..data.sensitive import with_copies_marked
from ..errors import InputError
from ..models.responses import learner_in
from ..models.trained import Wiring
from ..spelling import fold, listing, matching

_MADE_UP_NAME = re.compile(r"(Column_|f|x)?\d+")  # what boosters call the columns of an array
Ask = Callable[[Any, int], np.ndarray]  # a number for each row, from the inputs and how many they are


def score_column_name(rows: Sample, score_column: str | int) -> str:
    names = [column.name for column in rows.features.without(rows.strata.columns).columns]
    is_position = not isinstance(score_column, str) and not isinstance(rows.features.given, pd.DataFrame)
    (name,) = find_columns(
        [f"x{score_column}" if is_position else str(score_column)], names, "For the scores, X"
    )
    return name


def wired(rows: Sample, estimator: Any, positive: int, ask: Ask) -> tuple[Wiring, np.ndarray]:
    """With its answers for these rows."""
    wiring = _wiring(rows, estimator, positive)
    try:
        values = ask(wiring.inputs(rows.features), len(rows))
    except InputError:
        texts = [
            each.name
            for each in rows.features.columns
            if each.levels is not None and each.name in wiring.columns
        ]
        if hasattr(estimator, "steps") and len(texts) == len(wiring.columns) == 1:
            wiring = replace(wiring, reads_texts=True)  # a vectoriser would read a frame's column names
        elif set(texts) == set(wiring.categorical) or hasattr(estimator, "steps"):
            raise
        else:  # a booster that was trained on categories refuses them as text, which is all that a file holds
            wiring = replace(wiring, categorical=texts)
        values = ask(wiring.inputs(rows.features), len(rows))
    _refuse_guessed_columns(estimator, wiring, rows, ask)
    copies = with_copies_marked(rows.inputs(use_sensitive=False), rows.stratum, rows.strata).group_copies
    return replace(wiring, group_copies=[name for name in wiring.columns if name in copies]), values


def unread_columns(rows: Sample, wiring: Wiring) -> frozenset[str]:
    return frozenset(each.name for each in rows.inputs(use_sensitive=False).columns) - set(wiring.columns)


def _wiring(rows: Sample, estimator: Any, positive: int) -> Wiring:
    """The columns that it names, or else as many as it counts: all of X, or X without the sensitive ones."""
    table, columns = rows.features.given, [each.name for each in rows.features.columns]
    if not isinstance(table, pd.DataFrame):
        return Wiring(columns, None, [], positive)
    known, names = _known_names(estimator), None
    found = [_columns_named(name, columns) for name in known]
    if found and all(len(each) == 1 for each in found):
        columns = [each[0] for each in found]
        is_alike = all(name in (own, own.replace(" ", "_")) for name, own in zip(known, columns, strict=True))
        names = None if is_alike else known
    else:
        sensitive = set(map(fold, rows.strata.columns))
        others = [name for name in columns if fold(name) not in sensitive]
        columns = others if getattr(learner_in(estimator), "n_features_in_", None) == len(others) else columns
    categorical = [
        str(name) for name, dtype in table.dtypes.items() if dtype == "category" and str(name) in columns
    ]
    return Wiring(columns, names, categorical, positive)


def _known_names(estimator: Any) -> list[str]:
    estimator = learner_in(estimator)
    with warnings.catch_warnings(action="ignore"):
        return list(
            map(str, getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", ())))
        )


def _columns_named(name: str, columns: Sequence[str]) -> list[str]:
    """LightGBM writes a space as an underscore."""
    return matching(name, columns) or [each for each in columns if each.replace(" ", "_") == name]


def _refuse_guessed_columns(estimator: Any, wiring: Wiring, rows: Sample, ask: Ask) -> None:
    """A pipeline may do without a column that it names. LightGBM would take whichever stands in its place."""
    known = [name for name in _known_names(estimator) if not _MADE_UP_NAME.fullmatch(name)]
    missing = [name for name in known if len(_columns_named(name, wiring.columns)) != 1]
    if not missing or not isinstance(rows.features.given, pd.DataFrame):
        return
    nameless = replace(wiring, names=[f"unknown_{at}" for at in range(len(wiring.columns))])
    try:
        ask(nameless.inputs(rows.features), len(rows))
    except InputError:
        return
    raise InputError(
        f"The trained model reads {listing(missing)}, but X has no single such column. It has {listing(wiring.columns)}."
    )
