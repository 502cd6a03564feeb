"""Counts that show the outcomes of no fewer than five people, alone or when added and subtracted.

Where some stratum is smaller than that, outcomes are counted by pool and not by stratum. A pool is the strata of one
group that is tested or shown, so pools may overlap. If their differences would still leave a few people, those rows
are withheld: they are in no count. All of this follows from the strata's sizes, and reads no outcome.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

FEWEST_PEOPLE = 5  # the counts or sums of fewer would give a person's values away


@dataclass(frozen=True, eq=False)
class Pools:
    sizes: np.ndarray  # the tested rows, by stratum
    withheld: np.ndarray  # those of them that are in no count
    members: np.ndarray  # [pool, stratum]

    @classmethod
    def of(cls, wanted: np.ndarray, sizes: np.ndarray, *, total_is_known: bool) -> "Pools":
        """For the sets `wanted[set, stratum]`.

        Half of all rows lie above their median. Such a total needs no count, and shows the withheld rows' together.
        """
        counted = sizes.copy()
        while True:
            members = np.unique(wanted & (counted > 0), axis=0)[::-1]
            members = members[members @ counted >= FEWEST_PEOPLE]
            exposed, withheld = _exposed(members, counted), (sizes - counted).sum()
            if exposed.any():
                counted[exposed] = 0
            elif total_is_known and 0 < withheld < FEWEST_PEOPLE and counted.any():
                counted[counted.argmax()] -= 1
            else:
                return cls(sizes, sizes - counted, members)

    @cached_property
    def counted(self) -> np.ndarray:
        """The other rows, by stratum."""
        return self.sizes - self.withheld

    def matching(self, members: np.ndarray) -> np.ndarray:
        """Which pool is these strata. None is, if they have too few rows."""
        return (self.members == (members & (self.counted > 0))).all(axis=1)

    def keeps(self, stratum: np.ndarray) -> np.ndarray:
        """Which of the shuffled rows are counted."""
        kept = np.ones(len(stratum), dtype=bool)
        for each in np.flatnonzero(self.withheld):
            kept[np.flatnonzero(stratum == each)[: self.withheld[each]]] = False
        return kept


def _exposed(members: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The strata of under five people in all whose counts some combination of the pools' counts adds or subtracts.

    Each stratum gets a mark: random numbers, less their projection on the pools. A sum of strata is a combination of
    pools just if their marks cancel. Under five people can be cut into two parts, each of one stratum or two lone
    people, so it is enough to look for two parts with equal or opposite marks.
    """
    exposed = np.zeros(len(sizes), dtype=bool)
    if not len(members):
        return exposed
    # Strata that no pool tells apart act as one.
    distinct, place = np.unique(members, axis=1, return_inverse=True)
    place = place.ravel()
    people, pools = np.bincount(place, sizes), distinct.T.astype(float)
    noise = np.random.default_rng(0).normal(size=(len(people), 2))
    marks = (noise - pools @ np.linalg.lstsq(pools, noise, rcond=None)[0]) @ [1, 1j]
    small = np.flatnonzero((people > 0) & (people < FEWEST_PEOPLE))
    if len(alone := small[np.abs(marks[small]) < 1e-7]):
        return np.isin(place, alone) & (sizes > 0)

    lone = np.flatnonzero(people == 1)
    pairs = lone[np.transpose(np.triu_indices(len(lone), 1))]
    parts = np.concatenate([np.c_[small, small], pairs, pairs])
    sums = np.concatenate([marks[small], marks[pairs] @ [1, 1], marks[pairs] @ [1, -1]])
    _, mark, repeats = np.unique(np.round(sums**2, 7), return_inverse=True, return_counts=True)
    alike = defaultdict(list)
    for at in np.flatnonzero(repeats[mark] > 1):
        alike[mark[at]].append(set(parts[at]))
    found = set(parts[np.abs(sums) < 1e-7].ravel())
    for own in alike.values():
        for one, other in combinations(own, 2):
            if people[list(one | other)].sum() < FEWEST_PEOPLE:
                found |= one | other
    return np.isin(place, list(found)) & (sizes > 0)
