"""The split reads the number of rows, whose they are, and a seed. Stratifying would break the binomial model."""

from dataclasses import dataclass

import numpy as np

# Streams of our own: a user who drew or sorted the rows with the same seed must not undo the shuffle.
_SPLIT_STREAM, _ROW_STREAM = 0x5E1D0, 0x5E1D1


@dataclass(frozen=True)
class Split:
    """Row positions, each part in shuffled order."""

    candidate: np.ndarray
    safety: np.ndarray


@dataclass(frozen=True)
class Roster:
    """All that the split may know. The labelled rows come first."""

    labelled: int
    unlabelled: int = 0
    person: np.ndarray | None = None  # a code for each row; without it, every row is another person

    def independent_rows(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Of each table, one row of every person, drawn by the seed. The people are not shuffled yet."""
        total = self.labelled + self.unlabelled
        rows = np.arange(total, dtype=np.min_scalar_type(total))
        if self.person is not None:
            drawn = shuffled_order(total, seed, _ROW_STREAM)
            # In the order of the codes: in that of the draw, people with many rows would come first.
            rows = drawn[np.unique(self.person[drawn], return_index=True)[1]]
        return rows[rows < self.labelled], rows[rows >= self.labelled]


def shuffled_order(n: int, seed: int, stream: int = _SPLIT_STREAM) -> np.ndarray:
    random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream,)))
    return random.permutation(n).astype(np.min_scalar_type(n))


def split_rows(n: int, candidate_ratio: float, seed: int) -> Split:
    order = shuffled_order(n, seed)
    cut = min(max(round(n * candidate_ratio), 1), n - 1)
    return Split(order[:cut], order[cut:])
