"""Disclosure control: what is stored shows no one person's values, alone or by subtraction.

Withheld rows are still tested. A model must pass both with and without them, which only removes passes, and `verify`
repeats the second test. `vetoed` and `doubted` list the models and comparisons that they overruled, which hints at
their outcomes, as any verdict at the very limit does. A group's spread still shows a value far from all its others.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

# Counts that show the outcomes of no fewer than five people, alone or when added and subtracted.
#
# Where some stratum is smaller than that, outcomes are counted by pool and not by stratum. A pool is the strata of one
# group that is tested or shown, so pools may overlap. If their differences would still leave a few people, those rows
# are withheld: they are in no count. All of this follows from the strata's sizes, and reads no outcome.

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


# Rounds sums to about what one row adds to them, which is far less than their standard error.
#
# Exact sums give people's values away: along a path they bend wherever one prediction meets the clip, and two groups
# may differ by one row. No bound rests on a rounded sum: it is worked out from the rows, and then rounded up.

_FEWEST_VARYING = 20
_MOST_BITS = 7  # of a spread or a correlation
_LEAST_SPREAD = 2.0**-25  # a smaller one is lost in the sums' own rounding, and may look like none


def grain(size: Any) -> Any:
    """The next power of two above it, and 0 for 0."""
    return np.where(size > 0, np.ldexp(1.0, np.frexp(size)[1]), 0.0)


def to_grain(values: Any, step: Any, rounding: Any = np.rint) -> Any:
    return np.where(step > 0, rounding(values / np.where(step > 0, step, 1)) * step, values)


def to_bits(values: Any, bits: Any) -> Any:
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.rint(mantissas * 2**bits), exponents - bits)


def coarsened(
    sums: np.ndarray, anchor: np.ndarray | None = None, extremes: np.ndarray | None = None
) -> np.ndarray:
    """A regressor's `[model, pair]`, rebuilt from rounded totals, spreads and correlations.

    Rounding errors average out over many models. That of `anchor`, one model's sums, is added to all and so does not.
    With `extremes[model, stratum, end, number]`, what one row adds is what the farthest does, as it may be all that varies.
    """
    side = round(sums.shape[1] ** 0.5)
    products, n = sums.reshape(-1, side, side), np.maximum(sums[:, :1], 1)
    means, most_bits = products[:, 0] / n, int(min(max(np.log2(n.min()), 2), _MOST_BITS))
    covariances = products / n[..., None] - _outer(means)
    spreads = np.sqrt(np.maximum(covariances.diagonal(axis1=1, axis2=2), 0))
    reach, varying = _variation(sums, extremes)
    bits = np.log2(varying.min(axis=1, keepdims=True).clip(2, 2**most_bits)).astype(int)
    correlations = np.clip(covariances / np.maximum(_outer(spreads), 1e-300), -1, 1)
    correlations, spreads = to_grain(correlations, 2.0 ** -bits[..., None]), to_bits(spreads, bits)
    totals = products[:, 0] + (0 if anchor is None else (coarsened(anchor[None])[0] - anchor)[:side])
    means = np.clip(to_grain(totals, grain(np.maximum(spreads, reach).clip(_LEAST_SPREAD))) / n, 0, 1)
    rounded = n * (_outer(means) + correlations * _outer(spreads)).reshape(sums.shape)
    return np.c_[sums[:, 0], rounded[:, 1:] * (n >= FEWEST_PEOPLE)]


def few_rows_vary(sums: np.ndarray, extremes: np.ndarray) -> bool:
    """In some stratum, from one model's `[stratum, pair]`."""
    return bool(_variation(sums, extremes[:, None])[1].min(initial=np.inf) < _FEWEST_VARYING)


def _variation(sums: np.ndarray, extremes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """How far each number's farthest row is from its mean, and how many such rows would make up its variance."""
    side, n = round(sums.shape[1] ** 0.5), np.maximum(sums[:, :1], 1)
    means, reach = sums[:, :side] / n, np.zeros((len(sums), side))
    if extremes is not None:
        reach = np.nan_to_num(np.abs(extremes - means[:, None, None])).max(axis=(1, 2))
    squares = sums[:, :: side + 1] - n * means**2
    return reach, np.divide(squares, reach**2, out=np.full(means.shape, np.inf), where=reach > _LEAST_SPREAD)


def _outer(by_model: np.ndarray) -> np.ndarray:
    return by_model[:, :, None] * by_model[:, None, :]
