"""The rule that a user already decides by: a trained model or a column of scores, and a cut-off."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data.dataset import Dataset
from ..data.features import find_columns
from ..data.labels import position_of
from ..data.precision import narrow_columns
from ..errors import InputError, estimator_faults
from ..models.adjustment import Adjustment
from ..models.responses import decides_positive, gives_chances, positive_score
from ..models.score_column import ScoreColumnScorer, read_scores
from ..models.scorer import Scorer
from ..models.trained import TrainedScorer, Wiring
from ..spelling import fold, listing, matching
from .calibration import Calibration
from .objective import Objective, OperatingPoint, cut_for_rate

_NEARER_THE_ENDS = 0.01  # than this no cut-off's chance is taken to be
_MADE_UP_NAME = re.compile(r"(Column_|f|x)?\d+")  # what boosters call the columns of an array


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
    precision: Callable[[float], Any] = float
    notes: tuple[str, ...] = ()
    unread: frozenset[str] = frozenset()  # columns that its model does without, so the adjustment does too

    def reached_at(self, cut_off: float) -> float:
        """NumPy finds a float32 of 0.7 to be at least 0.7, though as a float64 it is just below."""
        return min(cut_off, float(self.precision(cut_off)))


@dataclass(frozen=True)
class GivenRule:
    scored: Scored
    calibration: Calibration
    cut_off: float | None  # None leaves it to the model's own `predict`
    accepted: np.ndarray
    centre: float  # the chance of the positive label at the cut-off
    objective: Objective

    @classmethod
    def of(cls, scored: Scored, rows: Dataset, point: OperatingPoint) -> "GivenRule":
        score, calibration = scored.values, Calibration.fit(scored.values, rows.labels, rows.labelled_rows)
        if calibration.falls:
            raise InputError(
                f"The higher {scored.name}, the rarer the positive label {rows.classes[1]!r}, but a score at or above "
                "the cut-off gets that label. Check which label is positive, or negate the scores and the threshold."
            )
        cut_off = _cut_off(scored, calibration, rows, point)
        if cut_off is None:
            assert scored.decisions is not None
            accepted = scored.decisions()
        else:
            accepted = score >= cut_off
        # Between the two sides, so that many rows which tie at the cut-off do not all flip at once.
        sides = [end(score[side]) for end, side in ((np.max, ~accepted), (np.min, accepted)) if side.any()]
        centre = float(
            np.clip(calibration.chance(np.array(sides)).mean(), _NEARER_THE_ENDS, 1 - _NEARER_THE_ENDS)
        )
        place = scored.usual_cut_off if cut_off is None else cut_off
        if cut_off is None and ((score != place) & ((score > place) != accepted)).mean() > _NEARER_THE_ENDS:
            place = float(f"{cut_for_rate(score, accepted.mean()):.3g}")  # it has a threshold of its own
        objective = point.objective if point.threshold is None else Objective()
        if point.threshold is not None or (place != scored.usual_cut_off and not point.describe()):
            is_chance = (scored.are_chances or calibration.are_chances) and 0 < (place or 0) < 1
            objective = Objective.at(float(place or 0) if is_chance else round(centre, 3))
        if point.describe() and point.threshold is None:
            note = f"{point} put the cut-off of {scored.name} at {cut_off:.6g}, before the adjustment."
            scored = replace(scored, notes=(*scored.notes, note))
        if scored.column is not None and not len(rows.labelled_rows):
            note = (
                f"A higher {scored.column!r} was taken to speak for {rows.classes[1]!r}. With no labels that could not "
                "be checked: negate a score of risk, and its threshold."
            )
            scored = replace(scored, notes=(*scored.notes, note))
        return cls(scored, calibration, cut_off, accepted, centre, objective)


def _cut_off(scored: Scored, calibration: Calibration, rows: Dataset, point: OperatingPoint) -> float | None:
    if point.threshold is not None:
        return scored.reached_at(float(point.threshold))
    if point.selection_rate is not None:
        return cut_for_rate(scored.values[rows.applicant_rows], point.selection_rate)
    if point.costs is not None:
        if scored.are_chances or calibration.are_chances:
            return scored.reached_at(point.objective.cut_off)
        if not len(rows.labelled_rows):
            raise InputError(
                f"With costs and no labels, {scored.name} must be a chance. Give threshold instead."
            )
        return calibration.score_at(point.objective.cut_off)
    if scored.usual_cut_off is None:
        raise InputError(
            f"Since {scored.name} is not a chance, say where to cut: set threshold, costs or selection_rate."
        )
    return None if scored.decisions else scored.usual_cut_off


def column_scores(rows: Dataset, score_column: str | int) -> Scored:
    names = [column.name for column in rows.features.without(rows.strata.columns).columns]
    is_position = not isinstance(score_column, str) and not isinstance(rows.features.given, pd.DataFrame)
    (name,) = find_columns(
        [f"x{score_column}" if is_position else str(score_column)], names, "For the scores, X"
    )
    values = read_scores(rows.features, name)
    usual = 0.5 if values.min() >= 0 and values.max() <= 1 else None
    precision = np.dtype(narrow_columns(rows.features).get(name, float)).type
    return Scored(
        values, f"the score {name!r}", False, usual, partial(ScoreColumnScorer, name), None, name, precision
    )


def trained_scores(rows: Dataset, estimator: Any) -> Scored:
    positive, notes = _positive_position(estimator, rows.classes)
    wiring = _wiring(rows, estimator, positive)
    try:
        values = positive_score(estimator, wiring.inputs(rows.features), len(rows), positive)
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
        values = positive_score(estimator, wiring.inputs(rows.features), len(rows), positive)
    _refuse_guessed_columns(estimator, wiring, rows)
    return Scored(
        values,
        f"the trained model's score for {rows.classes[1]!r}",
        gives_chances(estimator),
        0.5 if gives_chances(estimator) else 0.0,
        partial(TrainedScorer, estimator, wiring),
        lambda: decides_positive(estimator, wiring.inputs(rows.features), len(rows), positive),
        notes=notes,
        unread=frozenset(each.name for each in rows.inputs(use_sensitive=False).columns)
        - set(wiring.columns),
    )


def _positive_position(estimator: Any, classes: tuple[Any, Any]) -> tuple[int, tuple[str, ...]]:
    with estimator_faults("name its classes_"):
        own = np.asarray(estimator.classes_).tolist()
    places = [position_of(label, own) for label in classes]
    if len(own) == 2 and places in ([0, 1], [1, 0]):
        return int(places[1] == 1), ()
    if own == [0, 1] and places == [None, None]:
        return 1, (f"The trained model's class 1 was taken for the label {classes[1]!r}.",)
    raise InputError(
        f"The trained model's classes are {listing(own, 5)}, but the labels are {listing(classes)}."
    )


def _wiring(rows: Dataset, estimator: Any, positive: int) -> Wiring:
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
        columns = others if getattr(estimator, "n_features_in_", None) == len(others) else columns
    categorical = [
        str(name) for name, dtype in table.dtypes.items() if dtype == "category" and str(name) in columns
    ]
    return Wiring(columns, names, categorical, positive)


def _known_names(estimator: Any) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        return list(
            map(str, getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", ())))
        )


def _columns_named(name: str, columns: Sequence[str]) -> list[str]:
    """LightGBM writes a space as an underscore."""
    return matching(name, columns) or [each for each in columns if each.replace(" ", "_") == name]


def _refuse_guessed_columns(estimator: Any, wiring: Wiring, rows: Dataset) -> None:
    """A pipeline may do without a column that it names. LightGBM would take whichever stands in its place."""
    known = [name for name in _known_names(estimator) if not _MADE_UP_NAME.fullmatch(name)]
    missing = [name for name in known if len(_columns_named(name, wiring.columns)) != 1]
    if not missing or not isinstance(rows.features.given, pd.DataFrame):
        return
    nameless = replace(wiring, names=[f"unknown_{at}" for at in range(len(wiring.columns))])
    try:
        positive_score(estimator, nameless.inputs(rows.features), len(rows), wiring.positive)
    except InputError:
        return
    raise InputError(
        f"The trained model reads {listing(missing)}, but X has no single such column. It has {listing(wiring.columns)}."
    )
