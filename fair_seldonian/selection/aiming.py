"""Chooses tilts: where to move from the unconstrained model.

Values come from real decisions and slopes from smoothed ones, so the search cannot gain by blurring
its scores.
"""

import numpy as np
from scipy import optimize
from scipy.special import expit

from ..guarantee.cells import cohort_sizes, counts_of
from .family import Family
from .forecast import SURELY, Forecast, PieceModel
from .predicted import Sizes

_SMOOTHING = 0.25  # of the scores' standard deviation
_STEPS = 12
_DAMPING = 0.6
_PENALTY = 30.0  # on missing a target, against the loss of accuracy
_MOST_ACTIVE = 200
_PARALLEL = 0.999  # the cosine from which two gradients count as one direction
_TINY = 1e-150  # keeps a length of 0 from being a divisor


class Aim:
    """A move is a point in coordinates where the accuracy that it loses is about its squared length."""

    def __init__(self, family: Family, pieces: PieceModel, cohort: np.ndarray, sizes: Sizes) -> None:
        self.base, self.pieces, self.cohort, self.sizes = family.base, pieces, cohort, sizes
        self.n_strata = len(pieces.strata.values)
        self.score_scale = max(float(family.base.std()), 0.1 * float(np.abs(family.base).mean()), 1e-9)
        nearness = self._nearness(family.base)
        self.centred = family.centred(nearness)
        self.to_mix = _whitening(self.centred.tilts, nearness)
        self.tilts = self.centred.tilts @ self.to_mix

    def mixes(self) -> list[np.ndarray]:
        """Weights of the family's tilts: against the worst piece, and at all pieces jointly."""
        moves = [move for move in self._moves() if np.linalg.norm(move) > 0]
        return [self.to_mix @ move / np.linalg.norm(move) for move in moves] or [np.zeros(len(self.to_mix))]

    def _moves(self) -> list[np.ndarray]:
        forecast = self._forecast(self.base)
        headroom = forecast.headroom(forecast.usual_share)[0]
        if self.tilts.shape[1] == 0:
            return []
        gradients, worst = self._gradients(self.base, forecast), int(np.argmin(headroom))
        has_fixed_slopes = not self.pieces.non_linear and not self.pieces.row_costs.any()
        # A model that surely passes needs a path only for its alternatives.
        if headroom.min() > SURELY or (has_fixed_slopes and _are_parallel(gradients, worst)):
            return [-gradients[worst]]
        return [-gradients[worst], self._joint_move(forecast, gradients)]

    def _joint_move(self, start: Forecast, gradients: np.ndarray) -> np.ndarray:
        """Sequential quadratic programming on length² + penalty * (excess in standard errors)²."""
        targets, noise = self._targets(start), start.noise[0]
        typical_slope = np.median(np.linalg.norm(gradients, axis=1) / noise)
        weights = np.sqrt(_PENALTY) / noise / (typical_slope + _TINY)
        best = move = np.zeros(self.tilts.shape[1])
        least_loss, damping = np.inf, _DAMPING
        for _ in range(_STEPS):
            score = self.base - self.tilts @ move
            score -= self.centred.offset(score)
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

    def _targets(self, forecast: Forecast) -> np.ndarray:
        """Safely below 0, but no further than parity, where every group has the pooled confusion rates."""
        counts = counts_of(self.cohort, self.n_strata, self.base > 0)
        pooled = counts.sum(axis=2, keepdims=True) * counts.sum(axis=1, keepdims=True) / counts.sum()
        at_parity = self.pieces.forecast(pooled, self.sizes).values[0]
        safe = -(forecast.margins(forecast.usual_share) + 2 * forecast.noise)[0]
        is_gap = (forecast.slopes[0].min(axis=1) < 0) & (forecast.slopes[0].max(axis=1) > 0)
        return np.where(is_gap & (at_parity < 0), np.maximum(safe, at_parity), safe)

    def _shortened(self, step: np.ndarray) -> np.ndarray:
        """The slopes hold only nearby, so a step shifts the scores by half their scale at most."""
        shift = float(np.sqrt(np.mean((self.tilts @ step) ** 2)))
        return step * min(1.0, 0.5 * self.score_scale / (shift + _TINY))

    def _forecast(self, score: np.ndarray) -> Forecast:
        return self.pieces.forecast(counts_of(self.cohort, self.n_strata, score > 0), self.sizes)

    def _nearness(self, score: np.ndarray) -> np.ndarray:
        """How fast each row's smoothed decision changes with its score: most at the threshold."""
        width = _SMOOTHING * self.score_scale
        smoothed = expit(np.clip(score / width, -30, 30))
        return smoothed * (1 - smoothed) / width

    def _gradients(self, score: np.ndarray, forecast: Forecast) -> np.ndarray:
        """Of each piece, along each coordinate: from flipped decisions to rates, and from rates to pieces."""
        pieces, nearness = self.pieces, self._nearness(score)
        flips = np.array([cohort_sizes(self.cohort, self.n_strata, nearness * tilt) for tilt in self.tilts.T])
        rate_per_flip = (pieces.event_costs - forecast.rates[0] * pieces.row_costs) / forecast.n[0]
        by_rate = -(flips @ rate_per_flip).T
        return np.einsum("jt,jtk->jk", forecast.slopes[0], by_rate[pieces.term_rates])


def _whitening(tilts: np.ndarray, nearness: np.ndarray) -> np.ndarray:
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
