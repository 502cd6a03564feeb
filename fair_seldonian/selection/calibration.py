"""From scores on any scale to chances of the positive label, on the candidate rows."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import chdtri, expit, ndtri

from .logistic import fit_logistic

_MOST_BINS, _FEWEST_IN_A_BIN = 32, 10
_MOST_BENDS, _LABELS_FOR_A_BEND = 7, 800
_TOLERATED_ERROR = 0.05  # root mean square, of scores that are taken as chances
_RANK_PART = 0.01  # keeps the chance rising where the labels show no difference
_AS_THEY_ARE = np.array([[0.0, 1.0], [0.0, 1.0]])


@dataclass(frozen=True)
class Calibration:
    knots: np.ndarray  # scores, each the mean of a bin of rows, and their chances
    are_chances: bool  # the scores, as far as the labels can tell

    @classmethod
    def fit(cls, score: np.ndarray, labels: np.ndarray, labelled: np.ndarray) -> "Calibration":
        """With no labels, a score outside [0, 1] is measured by its rank."""
        bins = min(_MOST_BINS, max(2, len(score) // _FEWEST_IN_A_BIN))
        ordered = np.sort(score)
        middle_rank = (np.searchsorted(ordered, score) + np.searchsorted(ordered, score, "right")) / (
            2 * len(score)
        )
        place = _merged((middle_rank * bins).astype(int))
        rows = np.bincount(place)
        means, ranks = np.bincount(place, score) / rows, np.bincount(place, middle_rank) / rows
        own, known = place[labelled], labels[labelled]
        counted, positive = np.bincount(own, minlength=len(rows)), np.bincount(own, known, len(rows))
        if (
            ordered[0] >= 0
            and ordered[-1] <= 1
            and _fit(np.bincount(own, score[labelled], len(rows)), positive, counted)
        ):
            return cls(_AS_THEY_ARE, True)
        chances = _rising(ranks, middle_rank[labelled], known) if len(known) else ranks
        return cls(np.array([means, (1 - _RANK_PART) * chances + _RANK_PART * ranks]), False)

    def chance(self, score: np.ndarray | float) -> np.ndarray:
        return np.interp(score, *self.knots)

    def score_at(self, chance: float) -> float:
        return float(np.interp(chance, self.knots[1], self.knots[0], left=-np.inf, right=np.inf))


def _merged(place: np.ndarray) -> np.ndarray:
    """Ties can leave a bin one person's score, which must not be stored. Such a bin joins the one below."""
    is_large = np.bincount(place) >= _FEWEST_IN_A_BIN
    return np.maximum(np.cumsum(is_large) - 1, 0)[place]


def _fit(expected: np.ndarray, positive: np.ndarray, counted: np.ndarray) -> bool:
    """Unless the bins' positives are both far and significantly from what the scores foretell."""
    expected, positive, counted = (each[counted > 0] for each in (expected, positive, counted))
    if not len(counted):
        return True
    variance, squares = expected * (1 - expected / counted) + 0.25, (positive - expected) ** 2
    is_far = ((squares - variance) / counted).sum() > _TOLERATED_ERROR**2 * counted.sum()
    return not (is_far and (squares / variance).sum() > chdtri(len(counted), 0.001))


def _rising(at: np.ndarray, ranks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A logistic curve in the ranks' normal scores, with more bends the more labels there are, made monotone."""
    bends = ndtri(np.linspace(0, 1, 2 + min(_MOST_BENDS, len(labels) // _LABELS_FOR_A_BEND))[1:-1])

    def basis(own: np.ndarray) -> np.ndarray:
        return np.c_[np.ones(len(own)), ndtri(own), np.maximum(ndtri(own)[:, None] - bends, 0)]

    return isotonic_regression(expit(basis(at) @ fit_logistic(basis(ranks), labels)[0])).x
