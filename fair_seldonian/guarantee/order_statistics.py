"""A cut-off for each group, placed among the group's own safety rows. The rows place it, where a test would confirm it.

Fix a score first. Of a group's n rows, write the i-th highest score as Q(V(i)), where Q falls and V(i) is the i-th
lowest of n uniforms, a Beta(i, n + 1 - i) variable. A cut-off that accepts the k-th score accepts Q(v) for every v up to
V(k), so its true rate is at least V(k). One that declines the (k + m)-th has a true rate of at most V(k + m). That holds
with ties, and for every cut-off between the two scores, however it was picked. Disjoint groups are independent, so the
chance that a comparison of two rates is broken is at most a one-dimensional integral, and their sum must be within delta.

Owed by the caller, besides what `safety` asks: the model is such a cut-off in each group, and the windows were chosen
from the groups' sizes and the candidate rows alone.
"""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc

from .groups import without_source
from .linear import linear_form
from .means import DECIDED_POSITIVE, EVERY_CELL, LABELLED_POSITIVE, Mean, Rate
from .rules import FixedSequenceRule
from .safety import Claim, Procedure, Verdict, Window
from .statistics import SufficientStatistics

_FIXED_ROWS = (EVERY_CELL, LABELLED_POSITIVE, EVERY_CELL - LABELLED_POSITIVE)  # that no decision changes
_ROUGH_STEPS, _FINE_STEPS, _REACH = 48, 800, 6.0  # of an integral, over so many standard deviations each way
_NEGLIGIBLE = 1e-6  # a chance that the rough steps bound well enough
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True)
class RateComparisons:
    """A claim's hypotheses, each as a constant plus two weights on the shares that disjoint groups accept."""

    rates: tuple[Rate, ...]
    places: np.ndarray  # [hypothesis, term], among the rates
    weights: np.ndarray  # the same. With one term, the first is 0.
    constants: np.ndarray

    @classmethod
    def of(cls, claim: Claim) -> Self | None:
        """None unless the claim has that form."""
        found = [_share_accepted(each.mean) for each in claim.estimands]
        rates = list(dict.fromkeys(filter(None, found)))
        people = [Rate(without_source(each.group), EVERY_CELL, DECIDED_POSITIVE) for each in rates]
        if (
            None in found
            or len(rates) < 2
            or not all(a.is_disjoint_from(b) for a, b in combinations(people, 2))
        ):
            return None
        place = {rate: at for at, rate in enumerate(rates)}
        places, weights = (
            np.zeros((len(claim.hypotheses), 2), dtype=int),
            np.zeros((len(claim.hypotheses), 2)),
        )
        constants = np.zeros(len(claim.hypotheses))
        for at, form in enumerate(map(linear_form, claim.hypotheses)):
            if form is None or not form.is_one_or_two_binomials:
                return None
            # Any divisor is positive: no rate is 0 or 1 inside a window.
            constants[at] = form.constant
            for term, (mean, weight) in zip((1, 0), form.terms, strict=False):
                if (rate := _share_accepted(mean)) not in place:
                    return None
                places[at, term], weights[at, term] = place[rate], weight if mean == rate else -weight
                constants[at] += 0 if mean == rate else weight
        return cls(tuple(rates), places, weights, constants)

    def sizes(self, stats: SufficientStatistics) -> np.ndarray:
        """The rows that each rate counts."""
        return np.array([stats.count(rate)[1][0] for rate in self.rates])

    def violation_chances(self, windows: tuple[Window, ...], sizes: np.ndarray) -> np.ndarray:
        """An upper bound for each hypothesis, if every cut-off lies in its window."""
        k, m = np.array(windows).T
        if not ((k >= 1) & (m >= 1) & (k + m <= sizes)).all():
            return np.ones(len(self.constants))
        # Each term at its worst is its weight's size times a Beta variable: V(k + m), or else 1 - V(k).
        n, is_positive = sizes[self.places], self.weights > 0
        rank = np.where(is_positive, (k + m)[self.places], n + 1 - k[self.places])
        room = -self.constants - np.minimum(self.weights, 0).sum(axis=1)
        sums = np.abs(self.weights), rank, n + 1 - rank, room
        chances = _chance_above(*sums, steps=_ROUGH_STEPS)
        matter = chances > _NEGLIGIBLE
        chances[matter] = _chance_above(*(each[matter] for each in sums), steps=_FINE_STEPS)
        return chances * _ROUNDING

    def least_level(self, windows: tuple[Window, ...], sizes: np.ndarray, delta: float) -> float:
        """About the least t for which these windows would have shown every hypothesis to be at most t."""

        def excess(level: float) -> float:
            return (
                replace(self, constants=self.constants - level).violation_chances(windows, sizes).sum()
                - delta
            )

        reach = float((np.abs(self.constants) + np.abs(self.weights).sum(axis=1)).max()) + 1
        return brentq(excess, -reach, reach, xtol=1e-5) if excess(reach) < 0 else math.inf


def _share_accepted(mean: Mean) -> Rate | None:
    """Over the same rows, if the mean is that share or one minus it."""
    if not isinstance(mean, Rate) or mean.n_classes > 2 or mean.rows not in _FIXED_ROWS or mean.without:
        return None
    return next((each for each in (mean, mean.mirrored) if each.event == mean.rows & DECIDED_POSITIVE), None)


def _chance_above(
    weights: np.ndarray, a: np.ndarray, b: np.ndarray, room: np.ndarray, *, steps: int
) -> np.ndarray:
    """That a weighted sum of two Beta variables exceeds `room`. In each step the first is taken at its highest."""
    total = a[:, :1] + b[:, :1]
    mean = a[:, :1] / total
    inner = mean + np.sqrt(mean * (1 - mean) / total) * np.linspace(-_REACH, _REACH, steps)
    ends = np.c_[inner.clip(0, 1), np.ones(len(room))]
    masses = np.diff(betainc(a[:, :1], b[:, :1], ends), prepend=0)
    left = (room[:, None] - weights[:, :1] * ends) / weights[:, 1:]
    return (masses * betainc(b[:, 1:], a[:, 1:], (1 - left).clip(0, 1))).sum(axis=1)


@dataclass(frozen=True)
class OrderStatisticRule:
    """It passes the one model, if its cut-offs are in their windows and the chances sum to at most delta."""

    def for_one_model(self, claim: Claim) -> Procedure:
        """A model that is fixed beforehand has no windows, and never passes."""
        return Procedure((), (0,), 0)

    def check(self, claim: Claim, procedure: Procedure) -> None:
        if len(procedure.windows) != len(comparisons_in(claim).rates):
            raise ValueError("cut-offs by group need a window for each group")
        if len(procedure.preference) != 1 or procedure.sequences:
            raise ValueError("cut-offs by group are one model")

    def shares(self, claim: Claim, procedure: Procedure, stats: SufficientStatistics) -> np.ndarray:
        """Of delta, that each hypothesis takes."""
        comparisons = comparisons_in(claim)
        return comparisons.violation_chances(procedure.windows, comparisons.sizes(stats))

    def missed(self, claim: Claim, procedure: Procedure, stats: SufficientStatistics) -> list[Rate]:
        """The rates whose cut-offs are outside their windows."""
        return [
            rate
            for rate, (k, m) in zip(comparisons_in(claim).rates, procedure.windows, strict=True)
            if not k <= stats.count(rate)[0][procedure.preference[0]] < k + m
        ]

    def run(self, claim: Claim, procedure: Procedure, stats: SufficientStatistics) -> Verdict:
        is_within_delta = math.fsum(self.shares(claim, procedure, stats)) <= claim.delta
        if is_within_delta and not self.missed(claim, procedure, stats):
            return Verdict(True, procedure.preference[0], (), procedure.preference)
        # The cut-offs depend on these rows, so what is said after a failure is said of a model that does not.
        return Verdict(False, procedure.fallback, ())

    def bound(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, verdict: Verdict
    ) -> float:
        if not verdict.passed:
            rule = FixedSequenceRule()
            return rule.bound(claim, rule.for_one_model(claim), stats, verdict)
        comparisons = comparisons_in(claim)
        return min(comparisons.least_level(procedure.windows, comparisons.sizes(stats), claim.delta), 0.0)


def comparisons_in(claim: Claim) -> RateComparisons:
    if (comparisons := RateComparisons.of(claim)) is None:
        raise ValueError("cut-offs by group need constraints on the rates of disjoint groups")
    return comparisons
