"""The rule that a user already decides by: a trained model or a column of scores, and a cut-off."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..data import cutoffs
from ..data.labels import position_of
from ..data.precision import narrow_columns, precision_of
from ..data.sample import Sample
from ..errors import InputError
from ..models.adjustment import Adjustment
from ..models.responses import classes_of, decides_positive, gives_chances, positive_score
from ..models.score_column import ScoreColumnScorer, read_scores, rising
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
    precision: str = "float64"
    notes: tuple[str, ...] = ()
    unread: frozenset[str] = frozenset()  # columns that its model does without, so the adjustment does too
    low_is_positive: bool = False

    def rising(self, score: Any) -> Any:
        return rising(score, self.low_is_positive)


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
        score = scored.rising(scored.values)
        calibration = Calibration.fit(score, rows.labels, rows.labelled_rows)
        cut_off = _cut_off(scored, calibration, rows, point)
        if cut_off is None:
            assert scored.decisions is not None
            accepted = scored.decisions()
        else:
            accepted = cutoffs.accepted(scored.values, cut_off, scored.low_is_positive)
        # Between the two sides, so that many rows which tie at the cut-off do not all flip at once.
        sides = [end(score[side]) for end, side in ((np.max, ~accepted), (np.min, accepted)) if side.any()]
        centre = float(
            np.clip(calibration.chance(np.array(sides)).mean(), _NEARER_THE_ENDS, 1 - _NEARER_THE_ENDS)
        )
        place = scored.usual_cut_off if cut_off is None else scored.rising(cut_off)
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
                f"A {'lower' if scored.low_is_positive else 'higher'} {scored.column!r} was taken to speak for "
                f"{rows.classes[1]!r}, as low_is_positive says. With no labels that could not be checked."
            )
            scored = replace(scored, notes=(*scored.notes, note))
        return cls(scored, calibration, cut_off, accepted, centre, objective)


def _cut_off(scored: Scored, calibration: Calibration, rows: Sample, point: OperatingPoint) -> float | None:
    if point.threshold is not None:
        return cutoffs.reached_at(float(point.threshold), scored.precision)
    if point.selection_rate is not None:
        return scored.rising(
            cut_for_rate(scored.rising(scored.values[rows.applicant_rows]), point.selection_rate)
        )
    if point.costs is not None:
        if scored.are_chances or calibration.are_chances:
            return cutoffs.reached_at(scored.rising(point.objective.cut_off), scored.precision)
        if not len(rows.labelled_rows):
            raise InputError(
                f"With costs and no labels, {scored.name} must be a chance. Give threshold instead."
            )
        return scored.rising(calibration.score_at(point.objective.cut_off))
    if scored.usual_cut_off is None:
        raise InputError(
            f"Since {scored.name} is not a chance, say where to cut: set threshold, costs or selection_rate."
        )
    return None if scored.decisions else scored.usual_cut_off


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
    wiring, values = wired(rows, estimator, positive, partial(positive_score, estimator, positive=positive))
    taken = (
        f"The trained model's class {own[positive]!r} was taken for the label {rows.classes[1]!r}, as asked."
    )
    return Scored(
        values,
        "the trained model's score",
        gives_chances(estimator),
        0.5 if gives_chances(estimator) else 0.0,
        partial(TrainedScorer, estimator, wiring),
        lambda: decides_positive(estimator, wiring.inputs(rows.features), len(rows), positive),
        precision=precision_of(None, values),
        notes=() if positive_class is None else (taken,),
        unread=unread_columns(rows, wiring),
    )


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
    advice = f" Say which of its classes means {classes[1]!r} with positive_class." if len(own) == 2 else ""
    raise InputError(
        f"The trained model's classes are {listing(own, 5)}, but the labels are {listing(classes)}.{advice}"
    )
