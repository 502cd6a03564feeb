"""A quick normal approximation of the safety test, and the widths that it is expected to have. It accepts nothing."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..guarantee.expression import Estimand, Expression, estimands_in, leaves
from ..guarantee.hedged_bet import usual_margin
from ..guarantee.hypotheses import Rooted
from ..guarantee.hypothesis_test import HypothesisTest
from ..guarantee.inequalities import Bound
from ..guarantee.intervals import evaluate, possible_range
from ..guarantee.linear import PARTS_SHARE, LinearForm, Part, linear_form
from ..guarantee.means import Mean, by_decision
from ..guarantee.safety import Claim
from ..guarantee.statistics import SufficientStatistics
from .variant import Variant


@dataclass(frozen=True)
class Sizes:
    """The candidate and safety rows as multiples of the rows that were counted."""

    candidate: float
    safety: float


def expected_upper(inequality: Bound, mean: Any, n: Any, delta: float, variance: Any = None) -> Any:
    """The one-sided bound that n such rows would give. With no variance they are zeros and ones."""
    if variance is None:
        return inequality.upper_from_counts(mean * n, n, delta)
    if inequality.is_binomial:  # Bentkus's bound rounds the total up, and steps would give a search no slope
        return inequality.upper_from_counts(mean * n + 0.5, n, delta / math.e)
    return inequality.upper_from_sums(mean, variance, n, delta)


def expected_reach(
    inequality: Bound, counted: SufficientStatistics, mean: Mean, scale: float, delta: float
) -> Any:
    """How far above its estimate this multiple of the rows would bound a mean."""
    estimate, variance = counted.estimate(mean), None if mean.is_binomial else counted.variance(mean)
    return expected_upper(inequality, estimate, counted.count(mean)[1] * scale, delta, variance) - estimate


@dataclass(eq=False)
class ExpectedStatistics(SufficientStatistics):
    """The candidate means at the expected safety counts."""

    scale: float = 1.0

    @property
    def n_rows(self) -> int:
        return round(super().n_rows * self.scale)

    def count(self, mean: Mean) -> tuple[np.ndarray, np.ndarray]:
        total, n = super().count(mean)
        expected = np.rint(n * self.scale).astype(int)
        total = total / np.maximum(n, 1) * expected
        return np.rint(total).astype(int) if mean.is_binomial else total, expected

    def is_known(self, mean: Mean) -> np.ndarray:
        return self.count(mean)[1] > 0

    def upper(self, mean: Mean, inequality: Bound, delta: float) -> np.ndarray:
        return self.estimate(mean) + expected_reach(inequality, self, mean, 1, delta)


SURELY = 3.5  # standard deviations of headroom
HOPELESS = 1e3  # stands for a hypothesis that is undefined
_STEP = 1e-6


class NormalApproximation:
    """What the search predicts the safety test with, and `PredictedBound` too.

    It holds the claim's hypotheses as functions of a common list of means, padded to one number of terms.

    `counted` is any model's sufficient statistics. It gives the strata, and each group's share of the rows that hold it.
    """

    def __init__(self, claim: Claim, variant: Variant, counted: SufficientStatistics) -> None:
        self.claim, self.variant, self.counted, self.strata = claim, variant, counted, counted.strata
        may_bet = variant.has_joint_test and claim.bets_on_blocks
        tests = [
            self._taken_apart(HypothesisTest(each, claim.inequality, claim.delta, may_bet=may_bet))
            for each in claim.hypotheses
        ]
        forms = [test.blocks.form if test.blocks else test.form for test in tests]
        terms = list(map(_terms, claim.hypotheses, forms))
        needed = [each.mean for each in claim.estimands]
        self.rates = list(dict.fromkeys([*needed, *(rate for own in terms for rate, _ in own)]))
        self.position = {rate: at for at, rate in enumerate(self.rates)}
        self.is_binomial = np.array([rate.is_binomial for rate in self.rates])
        self.is_discrete = np.array([rate.is_discrete for rate in self.rates])
        self.magnitudes = np.array(list(map(_magnitude, claim.hypotheses, forms)))
        self.term_counts = np.array([max(1, len(own)) for own in terms])
        self.term_rates = np.zeros((len(terms), self.term_counts.max()), dtype=int)
        self.weights = np.zeros(self.term_rates.shape)
        for at, own in enumerate(terms):
            self.term_rates[at, : len(own)] = [self.position[rate] for rate, _ in own]
            self.weights[at, : len(own)] = [weight / self.magnitudes[at] for _, weight in own]
        self.constants = np.array([form.constant if form else 0.0 for form in forms]) / self.magnitudes
        self.divisors: dict[int, Estimand] = {at: f.divisor for at, f in enumerate(forms) if f and f.divisor}
        self.non_linear = [at for at, form in enumerate(forms) if form is None]
        uses_joint_test = variant.has_joint_test and claim.inequality.is_binomial
        self.is_joint = np.array([uses_joint_test and bool(form and form.is_two_binomials) for form in forms])
        self.may_bet = np.array([test.blocks is not None for test in tests])
        self.part_errors = np.array(list(map(self._part_error, tests))) / self.magnitudes
        # By stratum and sum, and then by mean: what the sums add to its n, its total and its squares.
        masks = [
            np.einsum("s,rk->rsk", self.strata.members(each.group, each.without), each.readings)
            for each in self.rates
        ]
        self.row_masks, self.event_masks, self.square_masks = (
            np.stack(masks, axis=-1).reshape(3, -1, len(masks)).astype(float)
        )

    @cached_property
    def event_costs(self) -> np.ndarray:
        """By cohort and mean: what deciding 1 for such a row adds to its total."""
        return self._costs(self.event_masks)

    @cached_property
    def row_costs(self) -> np.ndarray:
        """The same for its n."""
        return self._costs(self.row_masks)

    def _costs(self, masks: np.ndarray) -> np.ndarray:
        return np.diff(by_decision(masks.T.reshape(len(self.rates), len(self.strata.values), -1)))[..., 0].T

    def _taken_apart(self, test: HypothesisTest) -> HypothesisTest:
        if not test.nests:
            return test
        sizes = [[int(self.counted.count(mean)[1][0]) for mean in nest] for nest in test.nests]
        return replace(test, parts=tuple(Part(Fraction(inside + 1, n + 2)) for inside, n in sizes))

    def _part_error(self, test: HypothesisTest) -> float:
        """What one standard error of the rest's share takes from the tolerance on a difference from the whole."""
        if not test.parts:
            return 0.0
        form = linear_form(test.hypothesis)
        sizes = (self.counted.count(whole)[1][0] + 1 for _, whole in test.nests)
        errors = (math.sqrt(part / (1 - part) / n) for (part, _), n in zip(test.parts, sizes, strict=True))
        return abs(form.constant if form else 0) * max(errors)

    def bounds(self, counts: np.ndarray, sizes: Sizes) -> np.ndarray:
        """Each model's predicted bound on g, were it tested alone."""
        return self.variant.predicted_bounds(self, self.counted.with_counts(counts), sizes)

    def forecast(self, counts: np.ndarray, sizes: Sizes) -> "Forecast":
        flat = counts.reshape(len(counts), -1)
        return self._forecast(flat @ self.row_masks, flat @ self.event_masks, flat @ self.square_masks, sizes)

    def own_forecast(self, sizes: Sizes) -> "Forecast":
        """Of `counted`, which may have sums by group alone."""
        n, events, squares = np.stack(list(map(self.counted.sums, self.rates)), axis=-1).astype(float)
        return self._forecast(n, events, squares, sizes)

    def _forecast(self, n: np.ndarray, events: np.ndarray, squares: np.ndarray, sizes: Sizes) -> "Forecast":
        rates = (events + 1e-9) / (n + 2e-9)
        variances = np.maximum((squares + 1e-9) / (n + 2e-9) - rates**2, 0)
        values = (rates[:, self.term_rates] * self.weights).sum(axis=2) + self.constants
        slopes = np.repeat(self.weights[None], len(n), axis=0)
        for at in self.non_linear:
            values[:, at], own_slopes = self._differentiate(at, rates)
            slopes[:, at, : self.term_counts[at]] = own_slopes
        units = np.ones_like(values) / self.magnitudes
        for at, divisor in self.divisors.items():
            rate = np.maximum(rates[:, self.position[divisor.mean]], 1e-9)
            units[:, at] *= float(divisor.low) + float(divisor.high - divisor.low) * rate
        for at, hypothesis in enumerate(self.claim.hypotheses):
            if isinstance(hypothesis, Rooted) and hypothesis.root:
                units[:, at] /= 2 * hypothesis.factor * hypothesis.root
        return Forecast(self, sizes, rates, variances, np.maximum(n, 1e-3), values, slopes, units)

    def _differentiate(self, index: int, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hypothesis = self.claim.hypotheses[index]
        measures = estimands_in(hypothesis)
        inward = np.where(rates < 0.5, _STEP, -_STEP)
        columns = [self.position[measure.mean] for measure in measures]
        nudged = {
            measure: rates[:, [column]] + inward[:, [column]] * (np.arange(len(measures) + 1) == at + 1)
            for at, (measure, column) in enumerate(zip(measures, columns, strict=True))
        }
        values = np.clip(
            evaluate(hypothesis, nudged.__getitem__) / self.magnitudes[index], -HOPELESS, HOPELESS
        )
        if not measures:
            return values, np.zeros((len(rates), 1))
        return values[:, 0], np.clip(
            (values[:, 1:] - values[:, :1]) / inward[:, columns], -HOPELESS, HOPELESS
        )


def _terms(hypothesis: Expression, form: LinearForm | None) -> list[tuple[Mean, float]]:
    """Each mean with its weight. A non-linear hypothesis has none: it is differentiated at each model."""
    if form:
        return list(form.terms)
    return [(each.mean, 0.0) for each in estimands_in(hypothesis)]


def _magnitude(hypothesis: Expression, form: LinearForm | None) -> float:
    """What brings a hypothesis in dollars, or their squares, to the size of one in rates."""
    if all(each.measure.is_rate for each in leaves(hypothesis)):
        return 1.0
    if form:
        size = sum(abs(weight) for _, weight in form.terms)
    else:
        low, high = possible_range(hypothesis)
        size = high - low
    return size if 0 < size < math.inf else 1.0


@dataclass
class Forecast:
    """Arrays by model, and then by mean, by hypothesis, or by hypothesis and term."""

    approximation: NormalApproximation
    sizes: Sizes
    rates: np.ndarray
    variances: np.ndarray
    n: np.ndarray
    values: np.ndarray
    slopes: np.ndarray
    units: np.ndarray  # a hypothesis's value divided by this is in g's units

    def __post_init__(self) -> None:
        # Shrunk towards one half, so that a rate of 0 or 1 in few rows does not look certain.
        rows = self.n * min(1.0, self.sizes.safety) + 2
        shrunk = (self.rates * (rows - 2) + 1) / rows
        variances = np.where(
            self.approximation.is_binomial,
            shrunk * (1 - shrunk),
            self.variances + self.approximation.is_discrete / rows,
        )
        self.rate_spread = np.sqrt(variances / self.n)
        self.term_spread = self.slopes * self.rate_spread[:, self.approximation.term_rates]
        self.spread = np.maximum(np.sqrt((self.term_spread**2).sum(axis=2)), 1e-9)
        # How far a hypothesis's value in the safety rows strays from its value in the candidate rows.
        self.noise = self.spread * np.sqrt(1 / self.sizes.candidate + 1 / self.sizes.safety)

    def margins(self, share: float) -> np.ndarray:
        """How far below 0 a hypothesis must be seen in order to pass."""
        approximation, scale = self.approximation, self.sizes.safety
        # The allowance covers the exact test's nuisance share and whole counts.
        margins = 1.025 * max(0.0, -ndtri(share)) * self.spread / np.sqrt(scale)
        sides = approximation.variant.interval_sides
        for count in np.unique(approximation.term_counts[~approximation.is_joint]):
            chosen = ~approximation.is_joint & (approximation.term_counts == count)
            reach = self._reach(share / count / sides)
            slopes, terms = self.slopes[:, chosen], approximation.term_rates[chosen]
            reach = np.where(slopes > 0, reach[0][:, terms], reach[1][:, terms])
            margins[:, chosen] = sides * (np.abs(slopes) * reach).sum(axis=2)
        if (bets := approximation.may_bet).any():
            weights, terms = approximation.weights[bets], approximation.term_rates[bets]
            blocks = np.maximum(np.where(weights != 0, self.n[:, terms], np.inf).min(axis=2) * scale, 1)
            top = np.maximum(weights, 0).sum(axis=1) + approximation.constants[bets]
            hedged = usual_margin(self.spread[:, bets] * np.sqrt(blocks / scale), top, blocks, share)
            margins[:, bets] = np.minimum(margins[:, bets], hedged)
        return margins - ndtri(share * PARTS_SHARE) * approximation.part_errors / np.sqrt(scale)

    def _reach(self, delta: float) -> np.ndarray:
        """Of each mean's upper bound, and of its lower one."""
        inequality, binomial = self.approximation.claim.inequality, self.approximation.is_binomial
        both, n = np.stack([self.rates, 1 - self.rates]), self.n * self.sizes.safety
        upper = np.empty_like(both)
        for own, variances in ((binomial, None), (~binomial, self.variances[:, ~binomial])):
            if own.any():
                upper[..., own] = expected_upper(inequality, both[..., own], n[:, own], delta, variances)
        return upper - both

    def errors(self, model: int) -> np.ndarray:
        """Each hypothesis's standard error on the safety rows, in the units of its linear form."""
        return self.spread[model] * self.approximation.magnitudes / np.sqrt(self.sizes.safety)

    def headroom(self, share: float) -> np.ndarray:
        """By how many standard deviations each hypothesis is expected to pass."""
        return -(self.values + self.margins(share)) / self.noise

    def bounds(self, headroom: np.ndarray) -> np.ndarray:
        """Each hypothesis's predicted bound at that headroom, in g's units."""
        return -headroom * (self.noise / self.units)

    @property
    def usual_share(self) -> float:
        return self.approximation.claim.delta / min(2, len(self.approximation.claim.hypotheses))
