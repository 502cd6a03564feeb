"""The published framework's variants: selection returns one model, and the whole tree is bounded at once.

The factor `inflation` leaves room for the candidate rows' own error. Less gives more accurate candidates that fail more
often, and the safety test does not read it. `mod` predicts a narrower bound than `base` only with more candidate rows
than safety rows, so not at the default split.
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..constraints.formulas import constraint_text, infix
from ..declarations import PUBLISHED_INFLATION
from ..findings import Finding, finding
from ..guarantee.blocks import Blocks
from ..guarantee.expression import Estimand
from ..guarantee.intervals import Interval
from ..guarantee.linear import LinearForm
from ..guarantee.means import Mean
from ..guarantee.rules import AffineRule, TreeRule, affine_forms, hoeffding_width
from ..guarantee.safety import Claim, Procedure, Verdict
from ..guarantee.statistics import SufficientStatistics
from ..selection.forecast import Forecast, NormalApproximation, Sizes, expected_reach, expected_upper
from ..selection.path import Path
from ..selection.variant import Prospect, TestedExpression
from .tight import draw_noise


@dataclass(frozen=True)
class Published:
    default_inequality: ClassVar[str] = "hoeffding"
    interval_sides: ClassVar[int] = 2
    has_joint_test: ClassVar[bool] = False
    is_choosy: ClassVar[bool] = False
    by_group: ClassVar[None] = None

    name: str
    rule: TreeRule
    predicts_from_both_counts: bool = False
    inflation: float = PUBLISHED_INFLATION

    def inflated(self, inflation: float) -> Self:
        return replace(self, inflation=inflation)

    def check(self, claim: Claim) -> None:
        pass

    def span(self, survey: Path, forecast: Forecast) -> tuple[int, int]:
        chosen, _ = self._choice(survey, forecast)
        return max(chosen - 1, 0), min(chosen + 1, len(survey.multipliers) - 1)

    def prospect(self, path: Path, forecast: Forecast, slack: float = 0.0) -> Prospect:
        model, predicted = self._choice(path, forecast, slack)
        counted = forecast.approximation.counted.with_counts(path.counts[[model]])
        width = self._width(forecast.approximation.claim, counted, forecast.sizes.safety)
        headroom = -(forecast.values[model] + width * forecast.units[model]) / forecast.noise[model]
        chance = float((draw_noise(forecast, model) <= headroom).all(axis=1).mean())
        worth = float(path.worth[model]) if predicted <= 0 else -predicted
        useful_chance = chance if path.is_useful[model] else 0.0
        return Prospect(
            Procedure((), (model,), model), worth, chance, useful_chance, float(path.regret[model])
        )

    def predicted_bounds(
        self, approximation: NormalApproximation, counted: SufficientStatistics, sizes: Sizes
    ) -> np.ndarray:
        return self._predictions(approximation.claim, counted, sizes)

    def predicted_bound(
        self, claim: Claim, procedure: Procedure, counted: SufficientStatistics, sizes: Sizes
    ) -> float:
        return float(self._predictions(claim, counted, sizes)[0])

    def comparisons(
        self, claim: Claim, procedure: Procedure, reported: SufficientStatistics, passed: bool
    ) -> list[TestedExpression]:
        return [
            TestedExpression(
                claim.expression, passed, claim.delta, finding("intervals", inequality=claim.inequality.name)
            )
        ]

    def spending(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, verdict: Verdict
    ) -> list[tuple[float, Finding]]:
        shares = self.rule.leaf_shares(claim.expression, claim.delta)
        return [(share, finding("two_sided_interval", measure=infix(measure))) for measure, share in shares]

    def blame(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, bound: float
    ) -> tuple[list[int], Finding]:
        """The tree is bounded whole, so a hypothesis is blamed if the tree's width would sink it."""
        reported = stats.only([procedure.fallback])
        width = self._width(claim, reported, 1)
        failed = [
            at for at, value in enumerate(reported.values_of(claim.hypotheses)) if not value + width <= 0
        ]
        return failed, finding("bound_above_zero", bound=bound)

    def _choice(self, path: Path, forecast: Forecast, slack: float = 0.0) -> tuple[int, float]:
        """The best model whose predicted bound is at most 0, or else the one with the least."""
        bounds = forecast.approximation.bounds(path.counts, forecast.sizes) - slack
        model = int(path.preference[np.argmin(np.maximum(bounds[path.preference], 0))])
        return model, float(bounds[model])

    def _predictions(self, claim: Claim, counted: SufficientStatistics, sizes: Sizes) -> np.ndarray:
        first = sizes.candidate if self.predicts_from_both_counts else sizes.safety
        return self._bounds(claim, counted, (first, sizes.safety), self.inflation)

    def _width(self, claim: Claim, counted: SufficientStatistics, scale: float) -> float:
        """How far above its estimate the test would bound g, on this multiple of the rows counted."""
        return float(self._bounds(claim, counted, (scale,), 1)[0]) - float(counted.value(claim.expression)[0])

    def _bounds(
        self, claim: Claim, counted: SufficientStatistics, scales: tuple[float, ...], factor: float
    ) -> np.ndarray:
        """Each model's bound on g, when a leaf's half-width is `factor` times the mean of those at these sizes."""

        def two_sided(measure: Estimand, share: float) -> Interval:
            def reach(side: Mean) -> Any:
                widths = (
                    expected_reach(claim.inequality, counted, side, scale, share / 2) for scale in scales
                )
                return sum(widths) * (factor / len(scales))

            mean, estimate = measure.mean, counted.estimate(measure.mean)
            return np.maximum(estimate - reach(mean.mirrored), 0), np.minimum(estimate + reach(mean), 1)

        return self.rule.upper_bound(claim.expression, claim.delta, two_sided)


@dataclass(frozen=True)
class Affine(Published):
    """The framework's last variant: one bound for each linear form. It predicts as `opt` does."""

    is_choosy: ClassVar[bool] = True

    name: str = "affine"
    rule: Any = field(default_factory=AffineRule)
    predicts_from_both_counts: bool = True

    def check(self, claim: Claim) -> None:
        affine_forms(claim)

    def comparisons(
        self, claim: Claim, procedure: Procedure, reported: SufficientStatistics, passed: bool
    ) -> list[TestedExpression]:
        share = claim.delta / len(claim.hypotheses)
        method = finding("one_bound", inequality=claim.inequality.name)
        bounds = self.rule.bounds(claim, reported)
        return [
            TestedExpression(hypothesis, bound <= 0, share, method)
            for hypothesis, bound in zip(claim.hypotheses, bounds, strict=True)
        ]

    def spending(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, verdict: Verdict
    ) -> list[tuple[float, Finding]]:
        share = claim.delta / len(claim.hypotheses)
        return [(share, finding("comparisons", first=constraint_text(each))) for each in claim.hypotheses]

    def blame(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, bound: float
    ) -> tuple[list[int], Finding]:
        reported = stats.only([procedure.fallback])
        failed = [at for at, each in enumerate(self.rule.bounds(claim, reported)) if each > 0]
        return failed, finding("bound_above_zero", bound=bound)

    def _bounds(
        self, claim: Claim, counted: SufficientStatistics, scales: tuple[float, ...], factor: float
    ) -> np.ndarray:
        forms, bounds = affine_forms(claim), np.full(len(counted.counts), -np.inf)
        for form in forms:
            width = np.mean(
                [_form_width(form, claim, counted, scale, claim.delta / len(forms)) for scale in scales],
                axis=0,
            )
            bound = np.minimum(Blocks(form).estimate(counted) + factor * width, Blocks(form).highest)
            bounds = np.maximum(bounds, np.where(np.isnan(bound), np.inf, bound))
        return bounds


def _form_width(
    form: LinearForm, claim: Claim, counted: SufficientStatistics, scale: float, delta: float
) -> Any:
    if len(form.terms) <= 1:
        sides = ((mean if weight > 0 else mean.mirrored, abs(weight)) for mean, weight in form.terms)
        return sum(
            weight * expected_reach(claim.inequality, counted, side, scale, delta) for side, weight in sides
        )
    if claim.inequality.joins_rows:
        return hoeffding_width(form, counted, delta) / np.sqrt(scale)
    blocks = Blocks(form)
    count = blocks.sizes(counted).min(axis=0)
    middle = 1 - (blocks.highest - blocks.estimate(counted)) / blocks.width
    variance = (blocks.error(counted) / blocks.width) ** 2 * count
    return blocks.width * (expected_upper(claim.inequality, middle, count * scale, delta, variance) - middle)
