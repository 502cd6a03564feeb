"""The rule that a user already decides by: a trained model or a column of scores, and a cut-off."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..data.labels import position_of
from ..data.precision import narrow_columns
from ..data.sample import Sample
from ..errors import InputError, estimator_faults
from ..models.adjustment import Adjustment
from ..models.responses import decides_positive, gives_chances, positive_score
from ..models.score_column import ScoreColumnScorer, read_scores
from ..models.scorer import Scorer
from ..models.trained import TrainedScorer
from ..spelling import listing
from .calibration import Calibration
from .objective import Objective, OperatingPoint, cut_for_rate
from .wiring import score_column_name, unread_columns, wired

_NEARER_THE_ENDS = 0.01  # than this no cut-off's chance is taken to be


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
    def of(cls, scored: Scored, rows: Sample, point: OperatingPoint) -> "GivenRule":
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


def _cut_off(scored: Scored, calibration: Calibration, rows: Sample, point: OperatingPoint) -> float | None:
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


def column_scores(rows: Sample, score_column: str | int) -> Scored:
    name = score_column_name(rows, score_column)
    values = read_scores(rows.features, name)
    usual = 0.5 if values.min() >= 0 and values.max() <= 1 else None
    precision = np.dtype(narrow_columns(rows.features).get(name, float)).type
    return Scored(
        values, f"the score {name!r}", False, usual, partial(ScoreColumnScorer, name), None, name, precision
    )


def trained_scores(rows: Sample, estimator: Any) -> Scored:
    positive, notes = _positive_position(estimator, rows.classes)
    wiring, values = wired(rows, estimator, positive, partial(positive_score, estimator, positive=positive))
    return Scored(
        values,
        f"the trained model's score for {rows.classes[1]!r}",
        gives_chances(estimator),
        0.5 if gives_chances(estimator) else 0.0,
        partial(TrainedScorer, estimator, wiring),
        lambda: decides_positive(estimator, wiring.inputs(rows.features), len(rows), positive),
        notes=notes,
        unread=unread_columns(rows, wiring),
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
