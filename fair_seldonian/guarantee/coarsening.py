"""Rounds sums to about what one row adds to them, which is far less than their standard error.

Exact sums give people's values away: along a path they bend wherever one prediction meets the clip, and two groups
may differ by one row. No bound rests on a rounded sum: it is worked out from the rows, and then rounded up.
"""

from typing import Any

import numpy as np

_MOST_BITS = 7  # of a spread or a correlation
_LEAST_SPREAD = 2.0**-25  # a smaller one is lost in the sums' own rounding, and may look like none


def grain(size: Any) -> Any:
    """The next power of two above it, and 0 for 0."""
    return np.where(size > 0, np.ldexp(1.0, np.frexp(size)[1]), 0.0)


def to_grain(values: Any, step: Any, rounding: Any = np.round) -> Any:
    return np.where(step > 0, rounding(values / np.where(step > 0, step, 1)) * step, values)


def to_bits(values: Any, bits: int) -> Any:
    return to_grain(values, grain(np.abs(values)) / 2**bits)


def coarsened(sums: np.ndarray, anchor: np.ndarray | None = None) -> np.ndarray:
    """A regressor's `[model, pair]`, rebuilt from rounded totals, spreads and correlations.

    Rounding errors average out over many models. That of `anchor`, one model's sums, is added to all and so does not.
    """
    side = round(sums.shape[1] ** 0.5)
    products, n = sums.reshape(-1, side, side), max(sums[0, 0], 1)
    means, bits = products[:, 0] / n, int(min(max(np.log2(n), 2), _MOST_BITS))
    covariances = products / n - _outer(means)
    spreads = np.sqrt(np.maximum(covariances.diagonal(axis1=1, axis2=2), 0))
    correlations = to_grain(np.clip(covariances / np.maximum(_outer(spreads), 1e-300), -1, 1), 2.0**-bits)
    spreads = to_bits(spreads, bits)
    totals = products[:, 0] + (0 if anchor is None else (coarsened(anchor[None])[0] - anchor)[:side])
    means = np.clip(to_grain(totals, grain(np.maximum(spreads, _LEAST_SPREAD))) / n, 0, 1)
    return (n * (_outer(means) + correlations * _outer(spreads))).reshape(sums.shape)


def _outer(by_model: np.ndarray) -> np.ndarray:
    return by_model[:, :, None] * by_model[:, None, :]
