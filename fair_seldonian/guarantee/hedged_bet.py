"""The hedged bet: a test that independent values Z <= top, all with one mean, have a mean below 0.

Wealth starts at 1, and each value multiplies it by 1 - stake * Z. A stake is fixed by earlier values and lies
between 0 and 0.9 / top. So if the mean is 0 or more, wealth is a non-negative supermartingale, and ever reaches
1 / share with chance at most the share (Ville). Only power depends on how the stakes are chosen within that.

Stored certificates are replayed under these constants, so other ones need a new edition of the test.

Three things are essential: the cap, a `top` that is not read from the rows, and an order that ignores the values. The
stakes hedge an option that pays 1 / share: with q = share * wealth, and r values left of standard deviation s, the
stake is max(pdf(ppf(q)) / q, 0.3) / (s * sqrt(r)), by the normal distribution.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtri, ndtri_exp

from .disclosure import grain, to_bits, to_grain

# Of a round's summary. `scatter` is the total of squared distances from the round's mean. The figures are rounded to
# about what one value adds, so that none can be worked out. They steer the stakes; exact wealth decides the win.
COLUMNS = ("stake", "count", "total", "scatter", "gain", "peak")
STAKE, COUNT, TOTAL, SCATTER, GAIN, PEAK = range(len(COLUMNS))
LARGEST_STAKE = 0.9  # the share of the wealth that one value may lose
_LEAST_STAKE = 0.3  # per standard deviation of what is left
_ROUNDS = 64
_SHORTEST_ROUND = 8  # so that no summary is one person's
_FORESEEN_VALUES = 100  # that a foreseen spread counts for
_UNFORESEEN_SPREAD = 0.25
_SCATTER_BITS, _WEALTH_STEP = 4, 1 / 16
_SLACK = 1e-4  # relative, for a summary in single precision


@lru_cache(maxsize=256)
def round_lengths(count: int) -> tuple[int, ...]:
    """Shorter towards the end, where the best stake changes fastest."""
    left = [0]
    for step in range(1, _ROUNDS):
        if left[-1] + _SHORTEST_ROUND <= (more := count * step**2 // _ROUNDS**2) <= count - _SHORTEST_ROUND:
            left.append(more)
    return tuple(np.diff([*left, count])[::-1].tolist())


@dataclass(frozen=True)
class Hedge:
    """For `count` values that span 1 at most. `spread` is their standard deviation as it was foreseen, if it was."""

    count: int
    share: float
    spread: float | None = None

    def play(self, values: np.ndarray, top: Any) -> np.ndarray:
        """From `values[bet, position]`, the summaries `[bet, round, column]`. `top` is positive.

        Those after the round that wins a bet mean nothing.
        """
        lengths = round_lengths(self.count)
        rounds = np.zeros((len(lengths), len(COLUMNS), len(values)), dtype=np.float32)
        so_far, is_won = np.zeros(rounds.shape[1:]), np.zeros(len(values), dtype=bool)
        wealth = np.zeros((len(values), 1))  # its logarithm
        for summary, length in zip(rounds, lengths, strict=True):
            start = int(so_far[COUNT, 0])
            own = values[:, start : start + length]
            summary[STAKE], summary[COUNT] = self._stakes(so_far, top), length
            gains = np.log1p(-summary[STAKE].astype(float)[:, None] * own)
            wealth, total = wealth[:, -1:] + gains.cumsum(axis=1), own.sum(axis=1)
            variance = np.square(own - total[:, None] / length).sum(axis=1) / length
            summary[SCATTER] = to_bits(variance * length, _SCATTER_BITS)
            summary[TOTAL] = to_grain(total, grain(np.sqrt(summary[SCATTER] / length)))
            summary[GAIN] = np.floor(wealth[:, -1] / _WEALTH_STEP) * _WEALTH_STEP - so_far[GAIN]
            # In whole steps from the goal.
            summary[PEAK] = np.floor(math.log(self.share) + wealth.max(axis=1) - 1e-9)
            so_far += summary
            is_won |= summary[PEAK] >= 0
            if is_won.all():
                break
        return rounds.transpose(2, 0, 1)

    def check(self, rounds: np.ndarray, top: float) -> None:
        """Raises ValueError unless `play` could have given these summaries, up to the one that reached the goal."""
        lengths, rounds = round_lengths(self.count), rounds.astype(float)
        stake, count, total, scatter, gain, peak = rounds.T
        before = (np.cumsum(rounds, axis=0) - rounds).T
        wealth = math.log(self.share) + before[GAIN]
        with np.errstate(all="ignore"):
            error = grain(np.sqrt(scatter / count)) + _SLACK * np.abs(total)
            least, squares = (total - error) / count, 1.1 * scatter + (np.abs(total) + error) ** 2 / count
            # The logarithm is concave, so equal values gain the most. No part of a round gains more than
            # its stake times the root of its count and its total of squares.
            most, highest = count * np.log1p(-stake * least), stake * np.sqrt(count * squares)
            is_possible = (
                tuple(count) == lengths[: len(rounds)]
                and len(rounds) > 0
                and (peak[:-1] < 0).all()
                and (peak[-1] >= 0 or len(rounds) == len(lengths))
                and np.allclose(stake, self._stakes(before, top), rtol=_SLACK, atol=0)
                and (((top - 1 - _SLACK) * count <= total + error) & (least <= top + _SLACK)).all()
                and (gain <= most + _WEALTH_STEP + _SLACK).all()
                and (np.floor(wealth + gain - _SLACK) <= peak).all()
                and (peak <= wealth + highest + _WEALTH_STEP + _SLACK).all()
            )
        if not is_possible:
            raise ValueError("the rounds of a hedged bet do not follow its rule")

    def _stakes(self, so_far: np.ndarray, top: Any) -> np.ndarray:
        """As one would hedge an option that pays 1 / share."""
        seen = so_far[COUNT]
        weight, prior = (1, _UNFORESEEN_SPREAD) if self.spread is None else (_FORESEEN_VALUES, self.spread)
        left = np.sqrt((weight * prior**2 + so_far[SCATTER]) / (weight + seen) * (self.count - seen) + 1e-300)
        log_chance = np.minimum(np.maximum(math.log(self.share) + so_far[GAIN], -50), -1e-9)
        slope = np.exp(-(ndtri_exp(log_chance) ** 2) / 2 - log_chance) / math.sqrt(2 * math.pi)
        return np.minimum(np.maximum(slope, _LEAST_STAKE) / left, LARGEST_STAKE / top)


def has_won(rounds: np.ndarray) -> Any:
    return (rounds[..., PEAK] >= 0).any(axis=-1)


def until_won(played: np.ndarray) -> list[np.ndarray]:
    """Each bet's rounds, up to the one that won it."""
    is_reached = played[..., PEAK] >= 0
    ends = np.where(is_reached.any(axis=1), is_reached.argmax(axis=1) + 1, played.shape[1])
    return [rounds[:end].copy() for rounds, end in zip(played, ends.tolist(), strict=True)]


def usual_margin(spread: Any, top: Any, count: Any, share: float) -> Any:
    """About how far below 0 the mean must be for the bet to win half the time. It accepts nothing."""
    normal = max(0.0, -float(ndtri(share))) * spread / np.sqrt(count)
    capped = np.maximum(top, 0) * np.expm1(np.minimum(math.log(1 / share) / count, 50)) / LARGEST_STAKE
    return np.hypot(1.06 * normal, 0.97 * capped)  # fitted to simulations
