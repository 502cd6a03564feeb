"""The rule that a user already decides by: a score, its calibration and a cut-off; and the family around it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import chdtri, expit, ndtri

from ..data.encoder import Encoder
from ..data.features import Features
from ..data.outputs import FEWEST_IN_A_BAND, bands_of, is_accepted, middle_ranks, reached_at
from ..data.sample import Sample
from ..errors import InputError
from ..findings import Finding, finding
from ..guarantee.groups import SOURCE
from ..guarantee.means import Group, Mean, by_decision
from ..models.adjustments import Adjustment
from .family import DecisionFamily
from .given_model import Scored
from .kinds import KindModels
from .linear_models import fit_logistic, of_rows, weighed
from .loss import Costs, OperatingPoint, cut_for_rate
from .restrictions import Permissions, Restrictions, about_monotone

_MOST_BINS = 32
_MOST_BENDS, _LABELS_FOR_A_BEND = 7, 800
_TOLERATED_ERROR = 0.05  # root mean square, of scores that are taken as chances
_RANK_PART = 0.01  # keeps the chance rising where the labels show no difference
_LEAST_CHANCE = 1e-6  # of either label, at a cut-off
_LEAST_COST = 0.01  # the same, where the costs follow from a calibration
_MOST_DISAGREEMENT = 0.01  # of a model's decisions with the usual cut-off, if it has none of its own
_AS_THEY_ARE = np.array([[0.0, 1.0], [0.0, 1.0]])


@dataclass(frozen=True)
class Calibration:
    knots: np.ndarray  # scores, each the mean of a bin of rows, and their chances
    are_chances: bool  # the scores, as far as the labels can tell

    @classmethod
    def fit(
        cls, score: np.ndarray, labels: np.ndarray, labelled: np.ndarray, weights: Any = None
    ) -> "Calibration":
        """With no labels, a score outside [0, 1] is measured by its rank. The `weights` are the labelled rows'."""
        place = bands_of(score, min(_MOST_BINS, max(2, len(score) // FEWEST_IN_A_BAND)))
        middle_rank = middle_ranks(score)
        rows = np.bincount(place)
        means, ranks = np.bincount(place, score) / rows, np.bincount(place, middle_rank) / rows
        own, known = place[labelled], labels[labelled]
        counted, positive, expected = (
            np.bincount(own, weighed(each, weights), len(rows))
            for each in (np.ones(len(own)), known, score[labelled])
        )
        if score.min() >= 0 and score.max() <= 1 and _is_calibrated(expected, positive, counted):
            return cls(_AS_THEY_ARE, True)
        chances = _monotone_curve(ranks, middle_rank[labelled], known, weights) if len(known) else ranks
        return cls(np.array([means, (1 - _RANK_PART) * chances + _RANK_PART * ranks]), False)

    def extended(self, score: np.ndarray) -> "Calibration":
        """To chances of 0 and 1, well past these scores. Were it flat beyond its bins, a cut-off could leave the scale."""
        places, chances = self.knots
        if self.are_chances:
            return self
        step = float(np.ptp(score)) / len(places) or 1.0
        # One digit, since an extreme score is one person's.
        below, above = (
            float(f"{2 * max(each, step):.0e}")
            for each in (places[0] - score.min(), score.max() - places[-1])
        )
        return replace(
            self, knots=np.array([np.r_[places[0] - below, places, places[-1] + above], np.r_[0, chances, 1]])
        )

    def chance(self, score: np.ndarray | float) -> np.ndarray:
        return np.interp(score, *self.knots)

    def score_at(self, chance: float) -> float:
        return float(np.interp(chance, self.knots[1], self.knots[0], left=-np.inf, right=np.inf))


def _is_calibrated(expected: np.ndarray, positive: np.ndarray, counted: np.ndarray) -> bool:
    """Unless the bins' positives are both far and significantly from what the scores foretell."""
    expected, positive, counted = (each[counted > 0] for each in (expected, positive, counted))
    if not len(counted):
        return True
    variance, squares = expected * (1 - expected / counted) + 0.25, (positive - expected) ** 2
    is_far = ((squares - variance) / counted).sum() > _TOLERATED_ERROR**2 * counted.sum()
    return not (is_far and (squares / variance).sum() > chdtri(len(counted), 0.001))


def _monotone_curve(at: np.ndarray, ranks: np.ndarray, labels: np.ndarray, weights: Any) -> np.ndarray:
    """A logistic curve in the ranks' normal scores, with more bends the more labels there are, made monotone."""
    bends = ndtri(np.linspace(0, 1, 2 + min(_MOST_BENDS, len(labels) // _LABELS_FOR_A_BEND))[1:-1])

    def basis(own: np.ndarray) -> np.ndarray:
        return np.c_[np.ones(len(own)), ndtri(own), np.maximum(ndtri(own)[:, None] - bends, 0)]

    return isotonic_regression(expit(basis(at) @ fit_logistic(basis(ranks), labels, weights)[0])).x


@dataclass(frozen=True)
class GivenRule:
    scored: Scored
    calibration: Calibration
    cut_off: float | None  # None leaves it to the model's own `predict`
    accepted: np.ndarray
    place: float  # where its decisions change, on the rising score
    at_cut_off: float  # the chance of the positive label there
    centre: float  # the same, between the two sides, so that many rows which tie at the cut-off do not all flip at once
    loss: Costs

    @classmethod
    def of(cls, scored: Scored, rows: Sample, point: OperatingPoint) -> "GivenRule":
        score = scored.rising(scored.values)
        calibration = Calibration.fit(
            score, rows.labels, rows.labelled_rows, of_rows(rows.weights, rows.labelled_rows)
        )
        cut_off = _cut_off(scored, calibration, rows, point)
        if cut_off is None:
            assert scored.decisions is not None
            accepted = scored.decisions()
        else:
            accepted = is_accepted(scored.values, cut_off, scored.low_is_positive)
        sides = [end(score[side]) for end, side in ((np.max, ~accepted), (np.min, accepted)) if side.any()]
        place = _place(scored, cut_off, accepted)
        extended = calibration.extended(score)
        chances = extended.chance(place), extended.chance(np.array(sides)).mean()
        at_cut_off, centre = np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE).tolist()
        if point.threshold is None and (point.describe() or place == scored.usual_cut_off):
            loss = point.loss
        elif (scored.are_chances or calibration.are_chances) and 0 < place < 1:
            loss = Costs.at(float(place))
        else:
            chance = calibration.chance(np.array(sides)).mean()
            loss = Costs.at(round(float(np.clip(chance, _LEAST_COST, 1 - _LEAST_COST)), 3))
        scored = replace(scored, notes=(*scored.notes, *_about_the_cut_off(scored, rows, point, cut_off)))
        return cls(scored, extended, cut_off, accepted, place, at_cut_off, centre, loss)


def _place(scored: Scored, cut_off: float | None, accepted: np.ndarray) -> float:
    """Where the decisions change, on the rising score. A model may have a threshold of its own."""
    if cut_off is not None:
        return scored.rising(cut_off)
    score, usual = scored.rising(scored.values), scored.usual_cut_off
    assert usual is not None
    if ((score != usual) & ((score > usual) != accepted)).mean() > _MOST_DISAGREEMENT:
        return float(f"{cut_for_rate(score, accepted.mean()):.3g}")
    return usual


def _about_the_cut_off(
    scored: Scored, rows: Sample, point: OperatingPoint, cut_off: float | None
) -> Iterator[Finding]:
    column = scored.column
    if point.describe() and point.threshold is None:
        yield finding(
            "cut_off_placed", setting=point, column=column, is_trained=column is None, cut_off=cut_off
        )
    if column is not None and not len(rows.labelled_rows):
        code = "low_score_unchecked" if scored.low_is_positive else "high_score_unchecked"
        yield finding(code, column=column, positive=rows.classes[1])


def _cut_off(scored: Scored, calibration: Calibration, rows: Sample, point: OperatingPoint) -> float | None:
    if point.threshold is not None:
        return reached_at(float(point.threshold), scored.precision)
    if point.selection_rate is not None:
        return scored.rising(
            cut_for_rate(scored.rising(scored.values[rows.applicant_rows]), point.selection_rate)
        )
    if point.costs is not None:
        if scored.are_chances or calibration.are_chances:
            return reached_at(scored.rising(point.loss.cut_off), scored.precision)
        if not len(rows.labelled_rows):
            raise InputError(
                f"With costs and no labels, {scored.name} must be a chance. Give threshold instead."
            )
        return scored.rising(calibration.score_at(point.loss.cut_off))
    if scored.usual_cut_off is None:
        raise InputError(
            f"Since {scored.name} is not a chance, say where to cut: set threshold, costs or selection_rate."
        )
    return None if scored.decisions else scored.usual_cut_off


# The family around a user's rule: base = its calibrated score - the cut-off's, and only the tilt is learned.
#
# The tilt is E[cost | x] for a row at the cut-off, as for any estimator. Its models of the groups are logistic, so
# they are quick to fit, barely overfit, and are stored as numbers that need no library.

_Count = tuple[Group, float, float]  # a group, and what deciding 1 adds for its rows with each label


def given_family(
    rule: GivenRule, rows: Sample, features: Features, rates: list[Mean], permissions: Permissions
) -> DecisionFamily:
    scored, plain = rule.scored, Adjustment.plain(rule.calibration.knots, rule.centre, rule.place)
    score, monotone = scored.rising(scored.values), scored.monotone(features)
    encoder = Encoder.fit(
        features.only(permissions.readable(features, [scored.column, *monotone], scored.unread))
    )
    matrix, steered = encoder.matrix(features, may_be_sparse=True), _steered_counts(rates)
    models = KindModels.of(rows, encoder, matrix, [part.name for part in encoder.parts])
    (stratum, strata), weights, costs = rows.counted, [], []
    for group, reads_label in dict.fromkeys((group, first != second) for group, first, second in steered):
        by_label = np.array([np.multiply(both, each == group) for each, *both in steered]).T
        by_label = by_label * ((by_label[0] != by_label[1]) == reads_label)
        table = strata.members(tuple(each for each in group if each[0] == SOURCE))
        fitted = models.membership(strata.members(group)[stratum], table[stratum], reads_label=reads_label)
        if reads_label:
            for label, chance in enumerate((1 - rule.centre, rule.centre)):
                weights.append(np.r_[fitted[0] + label * fitted[-1], fitted[1:-1]])
                costs.append(chance * by_label[label])
        else:
            weights.append(fitted)
            costs.append(by_label[0])
    adjustment = replace(plain, encoder=encoder, weights=np.array(weights), costs=np.array(costs))
    base, tilts = adjustment.scores(features, score, rule.accepted)
    return DecisionFamily(
        base,
        tilts,
        lambda mix: scored.scorer(rule.cut_off, replace(adjustment, costs=adjustment.costs @ mix)),
        (*scored.notes, *about_monotone(monotone), *encoder.notes),
        rule.loss,
        restrictions=Restrictions.of_decisions(
            base, rule.centre, rule.at_cut_off, score=score, plain=scored.scorer(rule.cut_off, plain)
        ),
        max_shift=permissions.max_shift,
        confidence=np.abs(2 * base),
        margin=abs(2 * float(base.mean())),
    )


def _steered_counts(rates: list[Mean]) -> list[_Count]:
    """Each count that a decision can change, once, whatever its sign."""
    found: list[_Count] = []
    for rate in (each for each in rates if each.without is None):  # the rest is the whole less the group
        for by_cell in rate.readings[1::-1]:
            costs = np.diff(by_decision(by_cell[None].astype(float))).ravel()
            if costs.any():
                negative, positive = costs / costs[costs != 0][0]
                found.append((rate.group, negative, positive))
    return list(dict.fromkeys(found)) or [((), 1.0, 1.0)]
