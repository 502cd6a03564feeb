"""The split reads the number of rows, whose they are, a seed and a digest. Stratifying would break the binomial model.

One permutation for every sample would cut each sorted file at the same ranks, and so err alike on them all. A digest
of the sample gives each its own. The argument takes the hash as random, as it does the generator.

An edited label gives another split, as another seed would, and nothing else of a safety row reaches selection. One row
of each person is drawn first: if the people are independent, those are draws of a random row of a random person.
"""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from .reweighting import Reweighting

# Streams of our own: a user who drew or sorted the rows with the same seed must not undo the shuffle.
_SPLIT_STREAM, _ROW_STREAM, _THINNING_STREAM = 0x5E1D0, 0x5E1D1, 0x5E1D2
_LANDMARKS = np.array([-0.77, -0.31, 0.13, 0.59])  # standard deviations from the mean


@dataclass(frozen=True)
class Split:
    """Row positions, each part in shuffled order."""

    candidate: np.ndarray
    safety: np.ndarray
    dropped: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.uint8))  # by `thinned`

    def thinned(self, reweighting: Reweighting | None, seed: int) -> "Split":
        """With safety rows that are a plain sample of the population that the promise is to be about."""
        if reweighting is None:
            return self
        random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_THINNING_STREAM,)))
        kept = reweighting.kept(self.candidate, self.safety, random)
        return Split(self.candidate, self.safety[kept], np.delete(self.safety, kept))

    def among(self, rows: np.ndarray) -> "Split":
        """If its positions were among these."""
        return Split(rows[self.candidate], rows[self.safety], rows[self.dropped])


@dataclass(frozen=True)
class SamplingFrame:
    """All that the split may know. The labelled rows come first."""

    labelled: int
    unlabelled: int = 0
    person: np.ndarray | None = None  # a code for each row; without it, every row is another person
    # Of the labelled rows, and of all. Both are 0 if the rows are in random order by construction.
    digests: tuple[int, int] = (0, 0)
    reweighting: Reweighting | None = None

    def independent_rows(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Of each table, one row of every person, drawn by the seed. The people are not shuffled yet."""
        total = self.labelled + self.unlabelled
        rows = np.arange(total, dtype=np.min_scalar_type(total))
        if self.person is not None:
            drawn = shuffled_order(total, sample_seed(seed, self.digests[1]), _ROW_STREAM)
            # In the order of the codes: in that of the draw, people with many rows would come first.
            rows = drawn[np.unique(self.person[drawn], return_index=True)[1]]
        return rows[rows < self.labelled], rows[rows >= self.labelled]


def digest_of(*columns: np.ndarray) -> int:
    """Of what the values say, however they are written: codes by first sight, and numbers in any unit."""
    digest = hashlib.sha256()
    for values in columns:
        if values.dtype.kind == "f":
            # Sorted numbers have the same ranks in every sample, but not as many below each landmark.
            digest.update(_below_landmarks(values[np.isfinite(values)]).astype("<u4").tobytes())
            digest.update(np.unique(values, return_inverse=True)[1].astype("<u4").tobytes())
            continue
        codes = values.astype(np.intp)
        first = np.full(codes.max(initial=0) + 1, len(codes))
        np.minimum.at(first, codes, np.arange(len(codes)))
        digest.update(first[codes].astype("<u4").tobytes())
    return int.from_bytes(digest.digest()[:16])


def _below_landmarks(values: np.ndarray) -> np.ndarray:
    if not len(values) or values.min() == values.max():
        return np.zeros(0)
    values = values / np.abs(values).max()
    return np.array([np.count_nonzero(values < each) for each in values.mean() + values.std() * _LANDMARKS])


def sample_seed(seed: int, digest: int) -> int:
    """With a digest of 0, for rows that are in random order already, it is the seed."""
    return (seed << 128) + digest if digest else seed


def shuffled_order(n: int, seed: int, stream: int = _SPLIT_STREAM) -> np.ndarray:
    random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream,)))
    return random.permutation(n).astype(np.min_scalar_type(n))


def split_rows(n: int, candidate_ratio: float, seed: int) -> Split:
    order = shuffled_order(n, seed)
    cut = min(max(round(n * candidate_ratio), 1), n - 1)
    return Split(order[:cut], order[cut:])
