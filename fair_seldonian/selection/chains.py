"""Chooses the test plan from the candidate rows, by simulating the safety test under each option."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..guarantee.safety import Chain, Plan
from .forecast import Forecast
from .path import Path

_DRAWS = 128
_MOST_SIMULATED = 40  # pieces; the safer rest are taken to pass
_MOST_CHAINS = 8
_OWN_NOISE = 0.08  # the part of a piece's noise that does not move with the rest of the path
_ROOM_TO_SPARE = 0.5  # standard deviations
_SURELY = 3.5

Layout = list[tuple[list[int], float]]  # each chain's pieces and its part of delta


@dataclass(frozen=True)
class Prospect:
    plan: Plan
    worth: float  # expected worth of what is returned
    chance: float  # of returning a model
    useful_chance: float  # of returning one that keeps half the unconstrained model's lead


def best_plan(path: Path, forecast: Forecast) -> Prospect:
    delta = forecast.pieces.claim.delta
    headroom = cache(forecast.headroom)
    usual = headroom(forecast.usual_share)
    centre = int(np.argmax(usual.min(axis=1)))
    simulated = np.zeros(usual.shape[1], dtype=bool)
    simulated[np.argsort(usual[centre], kind="stable")[:_MOST_SIMULATED]] = True
    noise = draw_noise(forecast, centre)
    preference = path.preference

    def prospect(layout: Layout) -> tuple[float, np.ndarray, Layout, list[np.ndarray]]:
        accepted, orders = np.ones((_DRAWS, len(preference)), dtype=bool), []
        for pieces, part in layout:
            room = headroom(delta * part)
            order = _order(room[:, pieces].min(axis=1), path, is_alone=len(layout) == 1)
            limits = np.full(room.shape, -np.inf)
            limits[order] = np.minimum.accumulate(room[order], axis=0)
            for piece in [each for each in pieces if simulated[each]] or pieces[:1]:
                accepted &= noise[:, [piece]] <= limits[:, piece]
            orders.append(order)
        found, returned = accepted.any(axis=1), preference[accepted[:, preference].argmax(axis=1)]
        return float((found * path.worth[returned]).mean()), returned[found], layout, orders

    worth, returned, layout, orders = max(
        map(prospect, _layouts(usual, centre)), key=lambda option: option[0]
    )
    chains = tuple(
        Chain(tuple(pieces), tuple(order.tolist()), delta * part)
        for (pieces, part), order in zip(layout, orders, strict=True)
    )
    bounds = -np.column_stack([headroom(chain.share)[:, piece] for chain in chains for piece in chain.pieces])
    scale = (forecast.noise / forecast.units)[:, [piece for chain in chains for piece in chain.pieces]]
    fallback = int(np.argmin((bounds * scale).max(axis=1)))
    plan = Plan(chains, tuple(preference.tolist()), fallback)
    return Prospect(plan, worth, len(returned) / _DRAWS, float(path.is_useful[returned].sum()) / _DRAWS)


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
    at_risk = np.flatnonzero(headroom[centre] < _SURELY).tolist()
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
    by_headroom = np.argsort(-headroom, kind="stable")
    for order in (models, models[::-1]):
        setback = (headroom[order] - np.minimum.accumulate(headroom[order])).max()
        if setback < 0.5 and headroom[order[0]] >= headroom[order[-1]]:
            return order
    return by_headroom
