"""The split reads the number of rows and a seed, never a row. Stratifying would break the binomial model."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Split:
    """Row positions, each part in shuffled order."""

    candidate: np.ndarray
    safety: np.ndarray


def shuffled_order(n: int, seed: int) -> np.ndarray:
    # A stream of our own: a user who drew or sorted the rows with the same seed must not undo the shuffle.
    stream = np.random.SeedSequence(seed, spawn_key=(0x5E1D0,))
    return np.random.default_rng(stream).permutation(n).astype(np.min_scalar_type(n))


def split_rows(n: int, candidate_ratio: float, seed: int) -> Split:
    order = shuffled_order(n, seed)
    cut = min(max(round(n * candidate_ratio), 1), n - 1)
    return Split(order[:cut], order[cut:])
