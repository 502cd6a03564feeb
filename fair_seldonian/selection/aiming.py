"""Chooses tilts: where to move from the unconstrained model.

Values come from real decisions and slopes from smoothed ones, so the search cannot gain by blurring
its scores.
"""

import numpy as np
from scipy import optimize
from scipy.special import expit

from .family import Family
from .forecast import Forecast, PieceModel
from .predicted import Sizes

_SMOOTHING = 0.25  # of the scores' standard deviation
_STEPS = 12
_DAMPING = 0.6
_PENALTY = 30.0  # on missing a target, against the loss of accuracy
_MOST_ACTIVE = 200
_SURELY = 3.5


class Aim:
    """Works in coordinates where the accuracy lost by a move is about its squared length."""

    def __init__(self, family: Family, pieces: PieceModel, kind: np.ndarray, sizes: Sizes) -> None:
        self.base, self.pieces, self.kind, self.sizes = family.base, pieces, kind, sizes
        self.scale = max(float(family.base.std()), 0.1 * float(np.abs(family.base).mean()), 1e-9)
        weights = self._slope_weights(family.base)
        size = np.sqrt(np.einsum("i,ij,ij->j", weights, family.tilts, family.tilts)) + 1e-150
        curvature = (family.tilts * weights[:, None]).T @ family.tilts / np.outer(size, size)
        strengths, axes = np.linalg.eigh(curvature)
        kept = strengths > 1e-6
        self.to_mix = axes[:, kept] / np.sqrt(strengths[kept]) / size[:, None]
        self.tilts = family.tilts @ self.to_mix

    def mixes(self) -> list[np.ndarray]:
        """Weights of the family's tilts: against the worst piece, and at all pieces jointly."""
        start = np.zeros(self.tilts.shape[1])
        counts = self._counts(self.base)
        forecast = self.pieces.forecast(counts, self.sizes)
        headroom = forecast.headroom(forecast.usual_share)[0]
        if len(start) == 0 or headroom.min() > _SURELY:
            return [np.zeros(len(self.to_mix))]
        gradients = self._gradients(self.base, forecast)
        moves = [-gradients[np.argmin(headroom)]]
        lengths = np.linalg.norm(gradients, axis=1) + 1e-150
        alignment = np.abs(gradients @ moves[0]) / lengths / lengths[np.argmin(headroom)]
        has_fixed_slopes = not self.pieces.non_linear and not self.pieces.costs()[1].any()
        if alignment.min() < 0.999 or not has_fixed_slopes:
            moves.append(
                self._joint_move(start, self._targets(forecast, counts), gradients, forecast.noise[0])
            )
        useful = [self.to_mix @ move / np.linalg.norm(move) for move in moves if np.linalg.norm(move) > 0]
        return useful or [np.zeros(len(self.to_mix))]

    def _targets(self, forecast: Forecast, counts: np.ndarray) -> np.ndarray:
        """Safely below 0, but no further than parity, where every group has the pooled confusion rates."""
        pooled = counts.sum(axis=2, keepdims=True) * counts.sum(axis=1, keepdims=True) / counts.sum()
        parity = self.pieces.forecast(pooled, self.sizes).values[0]
        wanted = -(forecast.margins(forecast.usual_share) + 2 * forecast.noise)[0]
        is_gap = (forecast.slopes[0].min(axis=1) < 0) & (forecast.slopes[0].max(axis=1) > 0)
        return np.where(is_gap & (parity < 0), np.maximum(wanted, parity), wanted)

    def _joint_move(
        self, move: np.ndarray, targets: np.ndarray, gradients: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """Sequential quadratic programming on length² + penalty * (shortfall in standard errors)²."""
        weights = np.sqrt(_PENALTY) / noise / (np.median(np.linalg.norm(gradients, axis=1) / noise) + 1e-150)
        best, least, damping = move, np.inf, _DAMPING
        for _ in range(_STEPS):
            score = self.base - self.tilts @ move
            forecast = self.pieces.forecast(self._counts(score), self.sizes)
            excess = (forecast.values[0] - targets) * weights
            total = move @ move + (np.maximum(excess, 0) ** 2).sum()
            if total < least:
                best, least = move, total
            else:
                damping *= 0.7
            active = np.argsort(-excess)[:_MOST_ACTIVE]
            slopes = (self._gradients(score, forecast) * weights[:, None])[active]
            # The dual of the linearised problem is a non-negative least-squares problem.
            system = np.vstack([slopes.T, np.eye(len(active))])
            goal = np.r_[np.zeros(len(move)), excess[active] - slopes @ move]
            multipliers = optimize.nnls(system, goal, maxiter=100 * len(active))[0]
            step = damping * (-slopes.T @ multipliers - move)
            shift = float(np.sqrt(np.mean((self.tilts @ step) ** 2)))
            move = move + step * min(1.0, 0.5 * self.scale / (shift + 1e-150))
        return best

    def _counts(self, score: np.ndarray) -> np.ndarray:
        return np.bincount(2 * self.kind + (score > 0), minlength=len(self.pieces.row_masks)).reshape(
            1, -1, 4
        )

    def _slope_weights(self, score: np.ndarray) -> np.ndarray:
        width = _SMOOTHING * self.scale
        smoothed = expit(np.clip(score / width, -30, 30))
        return smoothed * (1 - smoothed) / width

    def _gradients(self, score: np.ndarray, forecast: Forecast) -> np.ndarray:
        """Of each piece, along each coordinate."""
        event_costs, row_costs = self.pieces.costs()
        weights = self._slope_weights(score)
        flips = np.array([np.bincount(self.kind, weights * tilt, len(event_costs)) for tilt in self.tilts.T])
        by_rate = -(flips @ ((event_costs - forecast.rates[0] * row_costs) / forecast.n[0])).T
        return np.einsum("jt,jtk->jk", forecast.slopes[0], by_rate[self.pieces.term_rates])
