"""Selection with several classes. A model decides the class with the highest log P(class | x) - multiplier * tilt.

Rows are of one kind if each decision for them adds the same to every mean: for parity, the kinds are the groups. A
class's tilt is a cost for each kind, averaged over P(kind | x). The costs are the constraints' Lagrange multipliers, and
are found on the candidate rows with the decisions smoothed by a softmax. The tilt never reads the user's scores.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import optimize, sparse
from scipy.special import softmax

from ..data.encoder import Encoder
from ..data.features import Features
from ..data.sample import Sample
from ..guarantee.means import class_counts, cohort_of
from ..models.adjustments import KindShift, Limits
from ..models.estimator_scorers import MulticlassScorer
from ..models.scorers import MultinomialScorer, Scorer
from .directions import targets_of, whitening
from .family import ModelFamily
from .forecast import NormalApproximation, Sizes
from .given_model import trained_class_scores, unread_columns
from .kinds import KindModels
from .linear_models import fit_multinomial, of_rows, weighed
from .loss import ErrorRate
from .path import Line, Path
from .problem import SelectionProblem
from .restrictions import Permissions

_SMOOTHING = 0.2  # of the usual lead of a row's best class over its second
# On the square of a hypothesis's excess in standard errors, against the regret. A stiff one at once would stall.
_PENALTIES = (0.002, 0.02, 0.2)
_STEPS = 20
_FARTHEST = 2.5  # times the costs that are aimed at


class MulticlassFamily(ModelFamily):
    """Its base is by row and class, and its `tilts` are each row's chances of the kinds. A mix is the costs."""

    @cached_property
    def limits(self) -> Limits | None:
        """The odds between two classes may move by `max_shift`: one class may rise by this, and another fall."""
        if self.max_shift is None:
            return None
        return Limits(-math.log(self.max_shift) / 2, math.log(self.max_shift) / 2)


@dataclass(frozen=True)
class MulticlassFamilies:
    """One for each kind of base, on the candidate rows."""

    rows: Sample
    features: Features
    approximation: NormalApproximation
    permissions: Permissions

    def logistic(self) -> MulticlassFamily:
        rows, labelled, encoder = self.rows, self.rows.labelled_rows, Encoder.fit(self.features)
        matrix = encoder.matrix(self.features, may_be_sparse=True)
        weights = fit_multinomial(
            matrix[labelled], rows.labels[labelled], len(rows.classes), of_rows(rows.weights, labelled)
        )
        family = self._around(encoder, matrix @ weights.T, partial(MultinomialScorer, weights))
        return replace(family, max_shift=None)

    def fitted(self, estimator: Any, seed: int) -> MulticlassFamily:
        from .estimator_family import multiclass_family  # slow to import

        return multiclass_family(estimator, self.rows, self.features, seed, self._around)

    def trained(self, estimator: Any) -> MulticlassFamily:
        asked, base = trained_class_scores(self.rows, estimator)
        readable = self.permissions.readable(self.features, (), unread_columns(self.rows, asked))
        scorer = partial(MulticlassScorer, estimator, asked, True, classes=list(self.rows.classes))
        return self._around(Encoder.fit(self.features.only(readable)), base, scorer)

    def _around(
        self, encoder: Encoder, base: np.ndarray, scorer: Callable[[KindShift], Scorer]
    ) -> MulticlassFamily:
        rows, n_classes, matrix = self.rows, base.shape[1], encoder.matrix(self.features, may_be_sparse=True)
        masks = np.hstack([self.approximation.event_masks, self.approximation.row_masks])
        added = masks.reshape(len(masks) // n_classes, n_classes, -1)  # by cohort and decision
        models = KindModels.of(rows, encoder, matrix, self.permissions.readable(self.features))
        _, weights, shares = models.of_costs(
            (added - added[:, :1]).reshape(len(added), -1), cohort_of(rows.counted[0], rows.labels, n_classes)
        )

        def scorer_of(mix: np.ndarray) -> Scorer:
            return scorer(KindShift(encoder, weights, mix.reshape(len(weights), -1) * np.ones(n_classes)))

        return MulticlassFamily(
            base, shares, scorer_of, encoder.notes, ErrorRate(), max_shift=self.permissions.max_shift
        )


@dataclass(frozen=True)
class MulticlassProblem(SelectionProblem):
    path_models = 80

    @cached_property
    def lost(self) -> np.ndarray:
        """`[row, class]`: what deciding it is expected to add to the error rate."""
        chances = softmax(self.family.base, axis=1)
        return (
            weighed(chances.max(axis=1, keepdims=True) - chances, self.rows.weights)
            / self.rows.effective_size
        )

    @cached_property
    def lead(self) -> float:
        return max(float(self.lost.sum(axis=0).min()), 0.005)

    def counts(self, score: np.ndarray) -> np.ndarray:
        return self.decided_counts(score.argmax(axis=1))

    def decided_counts(self, decisions: np.ndarray) -> np.ndarray:
        return class_counts(self.cohort, self.n_strata, len(self.rows.classes), decisions, self.rows.weights)

    def mixes(self, sizes: Sizes) -> list[np.ndarray]:
        """Least regret, with a penalty on missing the targets. Each round starts from the real decisions' counts."""
        approximation, family, (n, n_classes) = self.approximation, self.family, self.family.base.shape
        weights = weighed(np.ones(n), self.rows.weights)
        members = sparse.csr_array((weights, (self.cohort, np.arange(n))), (self.n_strata * n_classes, n))
        to_costs = whitening(family.tilts, weights / weights.sum())
        shares, start = family.tilts @ to_costs, approximation.forecast(self.counts(family.base), sizes)
        targets, noise = targets_of(start, self.counts(family.base)), start.noise[0]
        width = _SMOOTHING * max(float(np.diff(np.sort(family.base)[:, -2:]).mean()), 0.01)

        def smoothed(move: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """The scores, which of them are within the limits, and each class's chance of being decided."""
            shift = width * shares @ move.reshape(-1, n_classes)
            score = family.moved(shift)
            return (
                score,
                np.abs(shift) <= (family.limits or Limits(0, np.inf)).high,
                softmax(score / width, axis=1),
            )

        def loss(move: np.ndarray, bias: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
            _, is_free, decided = smoothed(move)
            forecast = approximation.forecast(
                np.maximum((members @ decided).reshape(bias.shape) - bias, 0), sizes
            )
            excess = np.maximum(forecast.values[0] - targets, 0) / noise
            by_term = 2 * penalty * (excess / noise)[:, None] * forecast.slopes[0]
            by_mean = np.bincount(approximation.term_rates.ravel(), by_term.ravel(), len(approximation.rates))
            by_mean = by_mean / forecast.n[0]
            by_count = approximation.event_masks @ by_mean - approximation.row_masks @ (
                by_mean * forecast.rates[0]
            )
            rises = members.T @ by_count.reshape(-1, n_classes) + self.lost / self.lead
            slopes = decided * (rises - (decided * rises).sum(axis=1, keepdims=True)) * is_free
            value = (decided * self.lost).sum() / self.lead + penalty * excess @ excess
            return float(value), -(shares.T @ slopes).ravel()

        move = np.zeros(shares.shape[1] * n_classes)
        for penalty in _PENALTIES:
            score, _, decided = smoothed(move)
            counts = self.counts(score)
            bias = (members @ decided).reshape(counts.shape) - counts
            move = optimize.minimize(
                loss, move, (bias, penalty), "L-BFGS-B", jac=True, options={"maxiter": _STEPS}
            ).x
        return [width * to_costs @ move.reshape(-1, n_classes)]

    def line(self, mix: np.ndarray) -> Line:
        return _ClassLine(self, self.family.tilts @ mix)


@dataclass(frozen=True)
class _ClassLine(Line):
    problem: MulticlassProblem
    tilt: np.ndarray

    def survey(self, count: int) -> Path:
        return self.at(np.linspace(0, _FARTHEST, count // 2))

    def at(self, multipliers: np.ndarray) -> Path:
        problem, multipliers = self.problem, np.unique(np.r_[0.0, multipliers])
        counts, regret, every = [], [], np.arange(len(self.tilt))
        for multiplier in multipliers:
            decisions = problem.family.moved(multiplier * self.tilt).argmax(axis=1)
            counts.append(problem.decided_counts(decisions))
            regret.append(problem.lost[every, decisions].sum() / problem.lead)
        return Path(multipliers, np.concatenate(counts), np.array(regret), np.zeros(len(multipliers)))
