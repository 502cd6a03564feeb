"""A group against rows that hold it, as in PR(g) - PR, as a comparison of disjoint sets.

The larger set's mean is p * the group's + (1 - p) * the rest's, where p is the group's share of it. The piece is
linear in each p, so if it is above 0, it is also at one fixed corner of the p's ranges, unless a one-sided
Clopper-Pearson bound is wrong. The corners depend on the counts alone, and all of them must pass.
"""

import math
from fractions import Fraction
from functools import lru_cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from .inequalities.exact import clopper_pearson_upper
from .linear import LinearForm
from .means import Mean
from .tally import Tally

PARTS_SHARE = 0.1  # of a piece's share
_MOST_NESTS = 3
_GRID = 10**6  # the ends are rounded outwards, so that every machine finds the same

Nest = tuple[Mean, Mean]  # over the group, and over the rows that hold it


@lru_cache(maxsize=4096)
def nests_in(form: LinearForm) -> tuple[Nest, ...]:
    """Empty unless taking these apart leaves only disjoint sets."""
    means = [mean for mean, _ in form.merged.terms]
    nests = tuple(
        (a, b) for a, b in permutations(means, 2) if a.rows == b.rows and set(a.group) > set(b.group)
    )
    is_simple = 0 < len(nests) <= _MOST_NESTS and len({mean for nest in nests for mean in nest}) == 2 * len(
        nests
    )
    others = ((a, b) for a, b in permutations(means, 2) if (a, b) not in nests and (b, a) not in nests)
    return nests if is_simple and all(a.is_disjoint_from(b) for a, b in others) else ()


class Part(NamedTuple):
    """One nest's p."""

    share: Fraction
    has_rest: bool = True  # if the other rows are too few to know their mean, it is taken at its worst


def taken_apart(form: LinearForm, nests: tuple[Nest, ...], parts: tuple[Part, ...]) -> LinearForm:
    inner = {whole.row_set: (group.group, part) for (group, whole), part in zip(nests, parts, strict=True)}
    terms, constant = [], form.exact_constant
    for mean, weight in form.exact_terms:
        if mean.row_set not in inner:
            terms.append((mean, weight))
            continue
        group, (share, has_rest) = inner[mean.row_set]
        terms.append((mean.over(group), weight * share))
        if has_rest:
            terms.append((mean.over(mean.group, group), weight * (1 - share)))
        else:
            constant += max(weight * (1 - share), Fraction(0))
    return LinearForm.of(terms, constant, form.divisor)


def corners(nests: tuple[Nest, ...], tally: Tally, share: float) -> list[tuple[Part, ...]]:
    """For the tally's first model."""
    ends = []
    for group, whole in nests:
        inside, n = (int(tally.count(mean)[1][0]) for mean in (group, whole))
        uppers = clopper_pearson_upper(np.array([n - inside, inside]), n, share * PARTS_SHARE / len(nests))
        outside, high = (Fraction(math.ceil(each * _GRID), _GRID) for each in uppers)
        has_rest = bool(tally.is_known(whole.over(whole.group, group.group))[0])
        ends.append((Part(1 - outside, has_rest), Part(high, has_rest)))
    return list(product(*ends))
