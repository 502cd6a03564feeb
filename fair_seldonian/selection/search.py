"""Candidate selection from end to end. It is given the candidate rows and the number of safety rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize

from ..findings import Finding
from ..guarantee.groups import Strata
from ..guarantee.safety import Claim, Procedure
from ..guarantee.statistics import SufficientStatistics
from ..models.scorers import Scorer
from .forecast import SURELY, Forecast, NormalApproximation, Sizes
from .loss import Loss
from .path import Path
from .problem import SelectionProblem
from .variant import Prospect, Variant

_SURVEY_MODELS = 97
_MODELS_ON_THE_WAY = 12  # on either side of those looked at closely


@dataclass(frozen=True)
class Candidate:
    claim: Claim
    variant: Variant
    procedure: Procedure
    scorer: Scorer
    path: Path
    strata: Strata
    sizes: Sizes
    notes: tuple[Finding, ...]
    loss: Loss

    def counted(self, model: int) -> SufficientStatistics:
        """How one model's decisions fell on the candidate rows."""
        return SufficientStatistics(self.strata, self.path.counts[[model]])

    @cached_property
    def approximation(self) -> NormalApproximation:
        return NormalApproximation(self.claim, self.variant, self.counted(self.path.unconstrained))

    def predicted_bound(self, model: int) -> float:
        return self.variant.predicted_bound(self.claim, self.procedure, self.counted(model), self.sizes)


class _LineSearch(NamedTuple):
    mix: np.ndarray
    path: Path
    approximation: NormalApproximation
    prospect: Prospect


def propose(problem: SelectionProblem, sizes: Sizes) -> tuple[Candidate, Prospect]:
    """Every variant searches the same family the same way: along each direction, coarsely and then closely."""
    searches = (
        _along(problem, mix, sizes, may_narrow=True) for mix in DirectionSearch(problem, sizes).mixes()
    )
    mix, path, approximation, prospect = max(searches, key=lambda each: each.prospect.worth)
    family = problem.family
    candidate = Candidate(
        approximation.claim,
        approximation.variant,
        prospect.procedure,
        family.scorer(mix),
        path,
        approximation.strata,
        sizes,
        family.notes,
        family.loss,
    )
    return candidate, prospect


def _along(problem: SelectionProblem, mix: np.ndarray, sizes: Sizes, *, may_narrow: bool) -> _LineSearch:
    approximation, line = problem.approximation, problem.line(mix)
    survey = line.survey(_SURVEY_MODELS)
    forecast = approximation.forecast(survey.counts, sizes)
    first, last = approximation.variant.span(survey, forecast)
    if may_narrow:
        narrower = problem.narrowed(mix, survey.multipliers[[first, last]])
        if narrower and forecast.headroom(forecast.usual_share)[survey.unconstrained].min() < SURELY:
            return _along(narrower, mix, sizes, may_narrow=False)
    closely = line.between(survey.multipliers[first], survey.multipliers[last], problem.path_models)
    path = line.at(np.r_[closely, _on_the_way(survey, forecast, first, last)])
    prospect = approximation.variant.prospect(path, approximation.forecast(path.counts, sizes))
    return _LineSearch(mix, path, approximation, prospect)


def _on_the_way(survey: Path, forecast: Forecast, first: int, last: int) -> np.ndarray:
    """Multipliers that carry a range of models back to the unconstrained model and on to parity, as alternatives."""
    zero, g = survey.unconstrained, (forecast.values / forecast.units).max(axis=1)
    step = -1 if last <= zero and g[first] < g[zero] else 1
    near, far = (first, max(last, zero))[::step]
    after = np.arange(far, len(g) if step > 0 else -1, step)
    # Past parity g rises again, or falls only because nearly every row is decided alike.
    has_risen = g[after] > np.minimum.accumulate(g[after]) + forecast.noise[far].max()
    after = after[: max(1, np.argmax(np.r_[has_risen | ~survey.is_useful[after], True]))]
    before, after = np.arange(zero, near, step)[1:], after[1 : np.argmin(g[after]) + 1]
    return survey.multipliers[np.r_[_thinned(before), _thinned(after)]]


def _thinned(models: np.ndarray) -> np.ndarray:
    return models[::-1][:: len(models) // _MODELS_ON_THE_WAY + 1]


_STEPS = 12
_DAMPING = 0.6
_PENALTY = 30.0  # on missing a target, against the loss of accuracy
_MOST_ACTIVE = 200
_PARALLEL = 0.999  # the cosine from which two gradients count as one direction
_TINY = 1e-150  # keeps a length of 0 from being a divisor


class DirectionSearch:
    """Chooses tilts: where to move from the unconstrained model.

    A move is a point in coordinates where the accuracy that it loses is about its squared length."""

    def __init__(self, problem: SelectionProblem, sizes: Sizes) -> None:
        self.problem, self.sizes = problem, sizes
        self.base, self.approximation = problem.family.base, problem.approximation
        self.to_mix = _whitening(problem.tilts, problem.nearness(self.base))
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
        targets, noise = self._targets(start), start.noise[0]
        typical_slope = np.median(np.linalg.norm(gradients, axis=1) / noise)
        weights = np.sqrt(_PENALTY) / noise / (typical_slope + _TINY)
        best = move = np.zeros(self.tilts.shape[1])
        least_loss, damping = np.inf, _DAMPING
        for _ in range(_STEPS):
            score = self.problem.centred(self.base - self.tilts @ move)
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
        """Safely below 0, but no further than parity, where every group has the pooled means."""
        counted = SufficientStatistics(self.approximation.strata, self.problem.counts(self.base))
        pooled = counted.sizes[:, None] * counted.counts.sum(axis=1, keepdims=True) / counted.n_rows
        at_parity = self.approximation.forecast(pooled, self.sizes).values[0]
        safe = -(forecast.margins(forecast.usual_share) + 2 * forecast.noise)[0]
        is_gap = (forecast.slopes[0].min(axis=1) < 0) & (forecast.slopes[0].max(axis=1) > 0)
        return np.where(is_gap & (at_parity < 0), np.maximum(safe, at_parity), safe)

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


TARGET_CHANCE = 0.8
MOST_ROWS = 100_000_000


def least_enough(is_enough: Callable[[float], bool], start: float, most: float) -> float | None:
    """Doubles from `start` and then bisects, to within about 3%."""
    short, enough = start / 2, start
    while not is_enough(enough):
        short, enough = enough, 2 * enough
        if enough > most:
            return None
    for _ in range(5):
        middle = (short * enough) ** 0.5
        short, enough = (short, middle) if is_enough(middle) else (middle, enough)
    return enough


def chance_of_passing(
    candidate: Candidate, approximation: NormalApproximation, growth: float = 1, slack: float = 0
) -> float:
    sizes = Sizes(candidate.sizes.candidate * growth, candidate.sizes.safety * growth)
    forecast = approximation.forecast(candidate.path.counts, sizes)
    forecast.values = forecast.values - slack * forecast.units
    return candidate.variant.prospect(candidate.path, forecast, slack).chance


def needs_of(candidate: Candidate) -> tuple[float, float | None, float | None]:
    """The chance as it was, and the growth in rows or the slack in g that would reach the target."""
    approximation = candidate.approximation
    chance = chance_of_passing(candidate, approximation)
    if chance >= TARGET_CHANCE:
        return chance, None, None
    growth = least_enough(
        lambda each: chance_of_passing(candidate, approximation, growth=each) >= TARGET_CHANCE, 2, 5000
    )
    size = float(approximation.magnitudes.max())
    least = 0.004 if size == 1 else 1e-6 * min(size, 1000)  # errors may fill little of their range
    slack = least_enough(
        lambda each: chance_of_passing(candidate, approximation, slack=each) >= TARGET_CHANCE,
        least,
        1.1 * size,
    )
    return chance, growth, slack


def rounded(rows: float) -> int:
    """Up, to two significant figures."""
    unit = 10 ** max(0, int(math.log10(rows)) - 1)
    return math.ceil(rows / unit) * unit
