"""Which rows score a trial's model: those of the people whom its sample did not draw.

The safety rows count as drawn, since they choose among models and a baseline trains on them. So every algorithm
is scored on the same rows. Rows drawn with their labels hidden do not, since they give no label away.
From the size that would leave too few people (about 190,000 rows on Adult), a fixed fifth is set aside instead.
Without replacement such a size is refused.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..data.features import Feature
from ..data.identifiers import is_numbering
from ..data.independence import row_hashes
from ..data.sample import Sample
from ..errors import InputError
from ..guarantee.means import cohort_of

FOLDS = 5  # the last is the part that can be set aside
_FEWEST_LEFT, _ENOUGH_LEFT = 20, 1000  # people; between these, a tenth of the table
_CHANCE_OF_A_TWIN = 1e-4
_MANY_COPIES, _FEWEST_COPIES = 0.1, 20  # as a share of the rare rows, and as a number
_LARGEST_PERSON = 0.05  # of the table's rows
_FOLD_SEED = 0x5E1D8  # not the study's, so that pooled seeds have one population


class Holdout:
    """Of the labelled rows, which come first, or of all if none has a label."""

    def __init__(self, table: Sample) -> None:
        rows = table.take(np.arange(table.sampling_frame.labelled or len(table)))
        self._weights, self._person = person_weights(rows), _people(rows)
        self.fold = _folds(rows, self._person)[self._person]
        # The first of each group and class stays, or a measure might lose all its rows.
        cohort = cohort_of(rows.stratum, rows.target.class_codes(rows.labels), max(2, len(rows.classes)))
        stays = np.isin(self._person, self._person[np.unique(cohort, return_index=True)[1]])
        self.is_aside = (self.fold == FOLDS - 1) & ~stays

        # Someone with k copies is drawn k times as often, so is the first to run short.
        copies = np.rint(np.bincount(self._person, self._weights)).astype(np.intp)
        self._copies = copies[self._person]
        self._weight_by_copies = np.bincount(self._copies, self._weights)
        chance = np.quantile(self._copies, 0.9, method="lower") / copies.sum()
        wanted = np.clip(len(copies) / 10, _FEWEST_LEFT, _ENOUGH_LEFT)
        # The size at which fewer than that are expected to be left undrawn.
        self.set_aside_from = max(1, math.ceil(math.log(len(copies) / wanted) / chance))
        self._wanted, self._people_by_copies = wanted, np.bincount(copies)

    def sizes_without_replacement(self, asked: Sequence[float], *, may_lower: bool = False) -> list[int]:
        """In rows, from rows and from fractions of the table. `may_lower` takes the largest for one that is too large."""
        total = int(self._people_by_copies @ np.arange(len(self._people_by_copies)))

        def leaves_too_few(n: int) -> bool:
            return bool(np.polyval(self._people_by_copies[::-1], 1 - n / total) < self._wanted - 1e-6)

        largest = bisect_left(range(total), True, key=leaves_too_few) - 1
        if may_lower:
            asked = [min(each, max(largest, 2)) for each in asked]
        sizes = {each: round(each * total if each < 1 else each) for each in asked}
        for given, n in sizes.items():
            if not 2 <= n <= largest:
                raise InputError(
                    f"study.sizes has {given:,}. With study.replace=false, a sample of this table's {total:,} may have "
                    f"from 2 to {max(0, largest):,}, which leaves enough others to score a model on."
                )
        return sorted(set(sizes.values()))

    def scoring_weights(self, sample: np.ndarray) -> np.ndarray:
        """0 for all that the sample drew. People with many copies keep their share of the table."""
        is_drawn = np.zeros(len(self._person), dtype=bool)
        is_drawn[self._person[sample[sample < len(self._person)]]] = True
        weights = np.where(is_drawn[self._person], 0, self._weights)
        left = np.bincount(self._copies, weights)
        scale = np.divide(self._weight_by_copies, left, out=np.zeros(len(left)), where=left > 0)
        return weights * scale[self._copies]

    def cross_fitted(
        self, matrix: np.ndarray, labels: np.ndarray, fit: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """A linear model's score for each row, or among several classes its choice, from a fit on the other folds."""
        fold = np.r_[self.fold, np.arange(len(self.fold), len(labels)) % FOLDS]
        scores = np.zeros(len(labels))
        for each in range(FOLDS):
            if len(others := np.flatnonzero(self.fold != each)):
                score = (matrix @ fit(matrix[others], labels[others]))[fold == each]
                scores[fold == each] = score if score.ndim == 1 else score.argmax(axis=1)
        return scores


def person_weights(table: Sample) -> np.ndarray:
    """Where people have several rows, each person weighs the same."""
    if table.person is None:
        return np.ones(len(table))
    return 1 / np.bincount(table.person)[table.person]


def as_target(table: Sample, weights: np.ndarray) -> np.ndarray:
    """Under the table's survey weights or target shares, if it has any."""
    if table.reweighting is None:
        return weights
    return weights * table.reweighting.factors(weights)


def _people(rows: Sample) -> np.ndarray:
    """A code for each row, shared by those with one id and by copies of one person's row."""
    first = _first_copies(rows)
    if rows.person is None:
        return np.unique(first, return_inverse=True)[1]
    links = sparse.coo_array(
        (np.ones(len(rows)), (rows.person, rows.person[first])), (rows.person.max() + 1,) * 2
    )
    return np.unique(connected_components(links, directed=False)[1][rows.person], return_inverse=True)[1]


def _first_copies(rows: Sample) -> np.ndarray:
    """Each row's first exact copy, or the row itself. Equal rows of common values are different people."""
    features = (each.values for each in rows.features.columns if not _is_row_id(each))
    columns = [rows.stratum, rows.labels, *features]
    _, first, kind, copies = np.unique(
        row_hashes(columns), return_index=True, return_inverse=True, return_counts=True
    )
    is_repeated = (copies > 1) & (copies <= max(2, _LARGEST_PERSON * len(rows)))
    if not is_repeated.any():
        return np.arange(len(rows))
    # How many twins chance would give each row, going by how common each of its values is in the other rows.
    twins = np.full(len(first), float(len(rows)))
    for values in columns:
        _, value, counts = np.unique(values, return_inverse=True, return_counts=True)
        twins *= (counts[value[first]] - copies) / len(rows)
    is_rare = twins < _CHANCE_OF_A_TWIN
    # Where many of the rare rows repeat, the table was copied from, and its commoner rows will have been too.
    was_copied = (is_repeated & is_rare).sum() >= max(_FEWEST_COPIES, _MANY_COPIES * is_rare.sum())
    is_copy = is_repeated & (is_rare | was_copied)
    return np.where(is_copy[kind], first[kind], np.arange(len(rows)))


def _is_row_id(feature: Feature) -> bool:
    """Copies may have been renumbered."""
    if feature.levels is None:
        return feature.is_id or is_numbering(feature.name, feature.values)
    return feature.is_id or len(np.unique(feature.values)) == len(feature.values)


def _folds(rows: Sample, person: np.ndarray) -> np.ndarray:
    """Each person's. They are dealt out by group and label, so that every fold is like the table."""
    first = np.unique(person, return_index=True)[1]
    shuffled = np.random.default_rng(_FOLD_SEED).permutation(len(first))
    return np.argsort(np.lexsort((shuffled, rows.labels[first], rows.stratum[first]))) % FOLDS
