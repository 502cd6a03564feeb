"""Chooses tilts: where to move from the unconstrained model."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import optimize

from .forecast import SURELY, Forecast, Sizes

if TYPE_CHECKING:
    from .problem import OneScoreProblem

_STEPS = 12
_DAMPING = 0.6
_PENALTY = 30.0  # on missing a target, against the loss of accuracy
_MOST_ACTIVE = 200
_PARALLEL = 0.999  # the cosine from which two gradients count as one direction
_TINY = 1e-150  # keeps a length of 0 from being a divisor


class DirectionSearch:
    """A move is a point in coordinates where the accuracy that it loses is about its squared length."""

    def __init__(self, problem: "OneScoreProblem", sizes: Sizes) -> None:
        self.problem, self.sizes = problem, sizes
        self.base, self.approximation = problem.family.base, problem.approximation
        self.to_mix = whitening(problem.tilts, problem.nearness(self.base))
        self.tilts = problem.tilts @ self.to_mix

    def mixes(self) -> list[np.ndarray]:
        """Weights of the family's tilts: against the worst hypothesis, and at all hypotheses jointly."""
        moves = [move for move in self._moves() if np.linalg.norm(move) > 0]
        return [self.to_mix @ move / np.linalg.norm(move) for move in moves] or [np.zeros(len(self.to_mix))]

    def _moves(self) -> list[np.ndarray]:
        forecast = self._forecast(self.base)
        headroom = forecast.headroom(forecast.usual_share)[0]
        if self.tilts.shape[1] == 0:
            return []
        gradients, worst = self._gradients(self.base, forecast), int(np.argmin(headroom))
        # A model that surely passes needs a path only for its alternatives.
        if headroom.min() > SURELY or (self.problem.has_fixed_slopes and _are_parallel(gradients, worst)):
            return [-gradients[worst]]
        return [-gradients[worst], self._joint_move(forecast, gradients)]

    def _joint_move(self, start: Forecast, gradients: np.ndarray) -> np.ndarray:
        """Sequential quadratic programming on length² + penalty * (excess in standard errors)²."""
        targets, noise = targets_of(start, self.problem.counts(self.base)), start.noise[0]
        typical_slope = np.median(np.linalg.norm(gradients, axis=1) / noise)
        weights = np.sqrt(_PENALTY) / noise / (typical_slope + _TINY)
        best = move = np.zeros(self.tilts.shape[1])
        least_loss, damping = np.inf, _DAMPING
        for _ in range(_STEPS):
            score = self.problem.moved(self.tilts @ move)
            forecast = self._forecast(score)
            excess = (forecast.values[0] - targets) * weights
            loss = move @ move + (np.maximum(excess, 0) ** 2).sum()
            if loss < least_loss:
                best, least_loss = move, loss
            else:
                damping *= 0.7
            slopes = self._gradients(score, forecast) * weights[:, None]
            move = move + self._shortened(damping * (_linearised_optimum(move, excess, slopes) - move))
        return best

    def _shortened(self, step: np.ndarray) -> np.ndarray:
        """The slopes hold only nearby, so a step shifts the scores by half their scale at most."""
        shift = float(np.sqrt(np.mean((self.tilts @ step) ** 2)))
        return step * min(1.0, 0.5 * self.problem.score_scale / (shift + _TINY))

    def _forecast(self, score: np.ndarray) -> Forecast:
        return self.approximation.forecast(self.problem.counts(score), self.sizes)

    def _gradients(self, score: np.ndarray, forecast: Forecast) -> np.ndarray:
        """Of each hypothesis, along each coordinate."""
        by_mean = self.problem.slopes(score, self.tilts, forecast)
        return np.einsum("jt,jtk->jk", forecast.slopes[0], by_mean[self.approximation.term_rates])


def targets_of(forecast: Forecast, counts: np.ndarray) -> np.ndarray:
    """For each hypothesis of that model: safely below 0, but no further than parity, where all have the pooled means."""
    sizes = forecast.approximation.counted.with_counts(counts).sizes
    pooled = sizes[:, None] * counts.sum(axis=1, keepdims=True) / sizes.sum()
    at_parity = forecast.approximation.forecast(pooled, forecast.sizes).values[0]
    safe = -(forecast.margins(forecast.usual_share) + 2 * forecast.noise)[0]
    is_gap = (forecast.slopes[0].min(axis=1) < 0) & (forecast.slopes[0].max(axis=1) > 0)
    return np.where(is_gap & (at_parity < 0), np.maximum(safe, at_parity), safe)


def whitening(tilts: np.ndarray, nearness: np.ndarray) -> np.ndarray:
    """The matrix from moves to mixes. Tilts that others already span are dropped."""
    lengths = np.sqrt(np.einsum("i,ij,ij->j", nearness, tilts, tilts)) + _TINY
    curvature = (tilts * nearness[:, None]).T @ tilts / np.outer(lengths, lengths)
    strengths, axes = np.linalg.eigh(curvature)
    kept = strengths > 1e-6
    return axes[:, kept] / np.sqrt(strengths[kept]) / lengths[:, None]


def _are_parallel(gradients: np.ndarray, one: int) -> bool:
    lengths = np.linalg.norm(gradients, axis=1) + _TINY
    return bool((np.abs(gradients @ gradients[one]) / lengths / lengths[one]).min() >= _PARALLEL)


def _linearised_optimum(move: np.ndarray, excess: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The best move if the slopes held everywhere. Its dual is a non-negative least-squares problem."""
    active = np.argsort(-excess)[:_MOST_ACTIVE]
    system = np.vstack([slopes[active].T, np.eye(len(active))])
    goal = np.r_[np.zeros(len(move)), excess[active] - slopes[active] @ move]
    return -slopes[active].T @ optimize.nnls(system, goal, maxiter=100 * len(active))[0]
