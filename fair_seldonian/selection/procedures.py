"""Chooses the chains from the candidate rows, by simulating the safety test under each option."""

from functools import cache

import numpy as np

from ..guarantee.safety import Chain, Procedure
from .forecast import SURELY, Forecast
from .path import Path
from .variant import Prospect

_DRAWS = 128
_MOST_SIMULATED = 40  # pieces; the safer rest are taken to pass
_MOST_CHAINS = 8
_OWN_NOISE = 0.08  # the part of a piece's noise that does not move with the rest of the path
_ROOM_TO_SPARE = 0.5  # standard deviations

Layout = list[tuple[list[int], float]]  # each chain's pieces and its part of delta


def best_procedure(path: Path, forecast: Forecast) -> Prospect:
    simulation = _Simulation(path, forecast)
    chains, returned = max(
        map(simulation.run, _layouts(simulation.usual, simulation.centre)),
        key=lambda run: _worth(path, run[1]),
    )
    found = returned[returned >= 0]
    return Prospect(
        Procedure(chains, tuple(path.preference.tolist()), simulation.least_bound(chains)),
        _worth(path, returned),
        len(found) / _DRAWS,
        float(path.is_useful[found].sum()) / _DRAWS,
    )


def _worth(path: Path, returned: np.ndarray) -> float:
    return float(((returned >= 0) * path.worth[returned]).mean())


class _Simulation:
    """Safety tests on made-up safety rows. A piece passes if its noise is within its headroom."""

    def __init__(self, path: Path, forecast: Forecast) -> None:
        self.path, self.forecast, self.headroom = path, forecast, cache(forecast.headroom)
        self.usual = self.headroom(forecast.usual_share)
        self.centre = int(np.argmax(self.usual.min(axis=1)))  # the model likeliest to pass
        self.riskiest = set(np.argsort(self.usual[self.centre], kind="stable")[:_MOST_SIMULATED].tolist())
        self.noise = draw_noise(forecast, self.centre)

    def run(self, layout: Layout) -> tuple[tuple[Chain, ...], np.ndarray]:
        """The layout's chains, and the model that each draw returns, or -1 for none."""
        chains, preference = [], self.path.preference
        accepted = np.ones((_DRAWS, len(preference)), dtype=bool)
        for pieces, part in layout:
            share = self.forecast.pieces.claim.delta * part
            headroom = self.headroom(share)
            order = _order(headroom[:, pieces].min(axis=1), self.path, is_alone=len(layout) == 1)
            accepted &= self._accepted(pieces, order, headroom)
            errors = (
                self.forecast.errors(self.centre)[pieces]
                if self.forecast.pieces.may_bet[pieces].any()
                else ()
            )
            chains.append(Chain(tuple(pieces), tuple(order.tolist()), share, tuple(map(float, errors))))
        best = preference[accepted[:, preference].argmax(axis=1)]
        return tuple(chains), np.where(accepted.any(axis=1), best, -1)

    def _accepted(self, pieces: list[int], order: np.ndarray, headroom: np.ndarray) -> np.ndarray:
        """By draw and model. A chain reaches a model only if all before it pass, and none outside its order."""
        least_so_far = np.full(headroom.shape, -np.inf)
        least_so_far[order] = np.minimum.accumulate(headroom[order], axis=0)
        simulated = [piece for piece in pieces if piece in self.riskiest] or pieces[:1]
        return np.all([self.noise[:, [piece]] <= least_so_far[:, piece] for piece in simulated], axis=0)

    def least_bound(self, chains: tuple[Chain, ...]) -> int:
        """The model whose worst piece has the least predicted bound, in g's units."""
        scale = self.forecast.noise / self.forecast.units
        bounds = [(-self.headroom(chain.share) * scale)[:, list(chain.pieces)] for chain in chains]
        return int(np.argmin(np.hstack(bounds).max(axis=1)))


def draw_noise(forecast: Forecast, model: int) -> np.ndarray:
    """Standard normal draws by piece, correlated through the rates that pieces share."""
    random = np.random.default_rng(0)  # a fixed quadrature, not a source of randomness
    by_rate = random.standard_normal((_DRAWS // 2, forecast.rates.shape[1]))
    loadings = forecast.term_spread[model] / forecast.spread[model][:, None]
    shared = (by_rate[:, forecast.pieces.term_rates] * loadings).sum(axis=2)
    noise = np.sqrt(1 - _OWN_NOISE**2) * shared + _OWN_NOISE * random.standard_normal(shared.shape)
    return np.vstack([noise, -noise])


def _layouts(headroom: np.ndarray, centre: int) -> list[Layout]:
    """One chain; two from opposite ends; or one for each piece at risk."""
    everything = list(range(headroom.shape[1]))
    layouts: list[Layout] = [[(everything, 1.0)]]
    eases = headroom[-1] > headroom[0]
    forward, backward = np.flatnonzero(eases).tolist(), np.flatnonzero(~eases).tolist()
    if forward and backward:
        # Uneven shares buy a little accuracy but narrow the stretch that passes, so they need room to spare.
        parts = (0.5, 0.75, 0.25, 0.9375, 0.0625) if headroom[centre].min() > _ROOM_TO_SPARE else (0.5,)
        layouts += [[(forward, part), (backward, 1 - part)] for part in parts]
    at_risk = np.flatnonzero(headroom[centre] < SURELY).tolist()
    if 2 < len(at_risk) <= _MOST_CHAINS:
        own = [[piece] for piece in at_risk]
        for piece in sorted(set(everything) - set(at_risk)):
            alike = [chain for chain in own if eases[chain[0]] == eases[piece]]
            (alike or own)[0].append(piece)
        layouts.append([(pieces, 1 / len(own)) for pieces in own])
    return layouts


def _order(headroom: np.ndarray, path: Path, is_alone: bool) -> np.ndarray:
    """Safest first. Along a steady trend the path's own order is truer than the noisy estimates."""
    models = np.arange(len(headroom))
    if is_alone:
        # Only models better than the first are worth the risk of a failure.
        start, goal = int(np.argmax(headroom)), path.unconstrained
        return models[start : goal + 1] if start <= goal else models[goal : start + 1][::-1]
    for order in (models, models[::-1]):
        setback = (headroom[order] - np.minimum.accumulate(headroom[order])).max()
        if setback < 0.5 and headroom[order[0]] >= headroom[order[-1]]:
            return order
    return np.argsort(-headroom, kind="stable")
