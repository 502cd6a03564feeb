"""Evidence, batch by batch, that a linear hypothesis is above 0. Its population may change between batches.

A batch's blocks V of the reversed hypothesis are independent, at most `top`, and have a mean of at least 0 if the
hypothesis holds. So for each stake up to 0.9 / top, E = product(1 - stake * V) is positive and has a mean of at most 1.
Each hypothesis and stake keeps R <- (R + w(t)) * E, where the w(t) sum to 1. Their weighted mean, plus the w not yet
spent, is a supermartingale that starts at 1, and so ever reaches 1 / alpha with chance at most alpha (Ville).

R is stored, so it must not show the outcomes of a few people. A hypothesis sits out a batch in which one of its sets is
small. Sets that overlap could be subtracted from one another, so there each holds five of its rows out of every batch.
Only a hypothesis's own sizes decide any of this: other counts can say something of its means.

Owed by the caller: each batch is independent draws, in a shuffled order, and no row is counted twice.
Stored monitors go on under these constants.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from .blocks import Blocks
from .disclosure import FEWEST_PEOPLE
from .expression import Expression, apply, leaves
from .groups import ExcludedGroups, grouping_of, only_grouping
from .hedged_bet import LARGEST_STAKE
from .hypotheses import hypotheses_of
from .linear import linear_form
from .means import Group, Mean
from .statistics import SufficientStatistics

_HALVINGS = 0.5 ** np.arange(11)
# The batches that get half of all the w. More finds a late change sooner, and one at the start later.
_PATIENCE = 4
_LEAST_TOP = 1e-3
_STEPS = 1000  # to a unit of log R. Rounded down, it stays valid and no row's value can be worked out of it.


def reversed_blocks(hypothesis: Expression) -> Blocks:
    """Raises ValueError, with the reason, for a hypothesis that cannot be watched."""
    if (form := linear_form(apply("neg", hypothesis))) is None:
        raise ValueError("it is not linear in its measures")
    if not form.merged.has_disjoint_sets:
        raise ValueError("it compares measures whose rows overlap, such as a group with all rows")
    if not form.merged.terms:
        raise ValueError("no decision can change it")
    return Blocks(form.merged)


@dataclass(frozen=True)
class Watched:
    """The hypotheses of some comparisons, each with the place of its comparison and its weight."""

    blocks: list[Blocks]
    owners: np.ndarray
    weights: np.ndarray
    held_out: int  # rows of each set

    @property
    def fewest_rows(self) -> int:
        """That a set needs for a batch to give evidence."""
        return FEWEST_PEOPLE + self.held_out

    @classmethod
    def of(cls, comparisons: list[Expression], exclusions: tuple[ExcludedGroups, ...]) -> Self:
        """The first batch's counts may say how many hypotheses a grouping has, so that must not set another's weights."""
        opened = [
            (at, hypothesis, only_grouping(leaves(comparison)))
            for at, comparison in enumerate(comparisons)
            for hypothesis in hypotheses_of(comparison, reworded=True)
        ]
        owners, hypotheses, groupings = map(list, zip(*opened, strict=True))
        sizes = Counter(groupings)
        n_groupings = len(sizes.keys() | {excluded.grouping for excluded in exclusions})
        weights = np.array([1 / n_groupings / sizes[grouping] for grouping in groupings])
        measures = [each for hypothesis in hypotheses for each in leaves(hypothesis)]
        compared = {grouping_of(each.group) for each in measures} | {
            excluded.grouping for excluded in exclusions
        }
        # A selection rate reads the rows of a TPR too, where an FPR reads none of them.
        overlap = any(a & b for a, b in combinations({each.mean.rows for each in measures}, 2))
        held_out = FEWEST_PEOPLE if len(compared) > 1 or overlap else 0
        return cls(list(map(reversed_blocks, hypotheses)), np.array(owners), weights, held_out)

    def gains(self, stats: SufficientStatistics) -> np.ndarray:
        """The logarithm of E, `[hypothesis, stake]`."""
        gains = np.zeros((len(self.blocks), len(_HALVINGS)))
        for own, blocks in zip(gains, self.blocks, strict=True):
            if (count := blocks.count(stats) - self.held_out) >= FEWEST_PEOPLE:
                sets = (self._values(stats, mean)[None] for mean, _ in blocks.form.terms)
                values, copies = np.unique(blocks.cut(sets, (1, count))[0], return_counts=True)
                stakes = LARGEST_STAKE / max(blocks.top, _LEAST_TOP) * _HALVINGS
                own[:] = np.log1p(-np.outer(stakes, values)) @ copies
        return gains

    def _values(self, stats: SufficientStatistics, mean: Mean) -> np.ndarray:
        """Each group holds out other places, or two groupings would hold out nearly the same people."""
        (values,) = stats.ordered.values(stats.strata, mean)
        random = np.random.default_rng(self._groups.index(mean.group))
        return np.delete(values, random.choice(len(values), self.held_out, replace=False))

    @cached_property
    def _groups(self) -> list[Group]:
        return [mean.group for blocks in self.blocks for mean, _ in blocks.form.terms]

    def parts(self, log_wealth: np.ndarray) -> np.ndarray:
        """The logarithm of what each hypothesis adds to the evidence."""
        return np.logaddexp.reduce(log_wealth, axis=1) + np.log(self.weights / len(_HALVINGS))

    def evidence(self, log_wealth: np.ndarray) -> float:
        return float(np.logaddexp.reduce(self.parts(log_wealth)))


def advanced(log_wealth: np.ndarray | None, gains: np.ndarray, number: int) -> np.ndarray:
    """After the batch of this number, from 1."""
    fresh = math.log(_PATIENCE / ((number + _PATIENCE - 1) * (number + _PATIENCE)))
    return (
        np.floor(((fresh if log_wealth is None else np.logaddexp(log_wealth, fresh)) + gains) * _STEPS)
        / _STEPS
    )


def is_alarming(log_evidence: float, alpha: float) -> bool:
    return log_evidence >= -math.log(alpha)
