"""The published framework's variants: selection returns one model, and the whole tree is bounded at once."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..constraints.text import infix
from ..guarantee.budgets import TreeRule
from ..guarantee.expression import Measure
from ..guarantee.intervals import Interval
from ..guarantee.means import Mean
from ..guarantee.safety import Claim, Procedure, Verdict
from ..guarantee.tally import Tally
from ..selection.forecast import Forecast
from ..selection.path import Path
from ..selection.predicted import Sizes, expected_reach
from ..selection.procedures import draw_noise
from ..selection.variant import PUBLISHED_INFLATION, Comparison, Prospect


@dataclass(frozen=True)
class Published:
    default_inequality: ClassVar[str] = "hoeffding"
    interval_sides: ClassVar[int] = 2
    has_joint_test: ClassVar[bool] = False
    is_choosy: ClassVar[bool] = False

    name: str
    rule: TreeRule
    predicts_from_both_counts: bool = False
    inflation: float = PUBLISHED_INFLATION

    def inflated(self, inflation: float) -> Self:
        return replace(self, inflation=inflation)

    def check(self, claim: Claim) -> None:
        pass

    def stretch(self, survey: Path, forecast: Forecast) -> tuple[int, int]:
        chosen, _ = self._choice(survey, forecast)
        return max(chosen - 1, 0), min(chosen + 1, len(survey.multipliers) - 1)

    def prospect(self, path: Path, forecast: Forecast, slack: float = 0.0) -> Prospect:
        model, predicted = self._choice(path, forecast, slack)
        counted = Tally(forecast.pieces.strata, path.counts[[model]])
        width = self._width(forecast.pieces.claim, counted, forecast.sizes.safety)
        headroom = -(forecast.values[model] + width * forecast.units[model]) / forecast.noise[model]
        chance = float((draw_noise(forecast, model) <= headroom).all(axis=1).mean())
        worth = float(path.worth[model]) if predicted <= 0 else -predicted
        return Prospect(
            Procedure((), (model,), model), worth, chance, chance if path.is_useful[model] else 0.0
        )

    def predicted_bound(self, claim: Claim, procedure: Procedure, counted: Tally, sizes: Sizes) -> float:
        return float(self._predictions(claim, counted, sizes)[0])

    def comparisons(
        self, claim: Claim, procedure: Procedure, reported: Tally, passed: bool
    ) -> list[Comparison]:
        return [Comparison(claim.expression, passed, claim.delta, f"{claim.inequality.name} intervals")]

    def spending(self, claim: Claim, procedure: Procedure, verdict: Verdict) -> list[tuple[float, str]]:
        shares = self.rule.leaf_shares(claim.expression, claim.delta)
        return [(share, f"a two-sided interval for {infix(measure)}") for measure, share in shares]

    def blame(
        self, claim: Claim, procedure: Procedure, reported: Tally, bound: float
    ) -> tuple[list[int], str]:
        """The tree is bounded whole, so a piece is blamed if the tree's width would sink it."""
        width = self._width(claim, reported, 1)
        failed = [
            at for at, piece in enumerate(claim.pieces) if not float(reported.value(piece)[0]) + width <= 0
        ]
        return failed, f"The upper bound on g is {bound:.3g}, above 0: the data is too thin for this variant."

    def _choice(self, path: Path, forecast: Forecast, slack: float = 0.0) -> tuple[int, float]:
        """The best model whose predicted bound is at most 0, or else the one with the least."""
        pieces = forecast.pieces
        bounds = self._predictions(pieces.claim, Tally(pieces.strata, path.counts), forecast.sizes) - slack
        model = int(path.preference[np.argmin(np.maximum(bounds[path.preference], 0))])
        return model, float(bounds[model])

    def _predictions(self, claim: Claim, counted: Tally, sizes: Sizes) -> np.ndarray:
        first = sizes.candidate if self.predicts_from_both_counts else sizes.safety
        return self._bounds(claim, counted, (first, sizes.safety), self.inflation)

    def _width(self, claim: Claim, counted: Tally, scale: float) -> float:
        """How far above its estimate the test would bound g, on this multiple of the rows counted."""
        return float(self._bounds(claim, counted, (scale,), 1)[0]) - float(counted.value(claim.expression)[0])

    def _bounds(self, claim: Claim, counted: Tally, scales: tuple[float, ...], factor: float) -> np.ndarray:
        """Each model's bound on g, when a leaf's half-width is `factor` times the mean of those at these sizes."""

        def two_sided(measure: Measure, share: float) -> Interval:
            def reach(side: Mean) -> Any:
                widths = (
                    expected_reach(claim.inequality, counted, side, scale, share / 2) for scale in scales
                )
                return sum(widths) * (factor / len(scales))

            mean, estimate = measure.mean, counted.estimate(measure.mean)
            return np.maximum(estimate - reach(mean.mirrored), 0), np.minimum(estimate + reach(mean), 1)

        return self.rule.upper_bound(claim.expression, claim.delta, two_sided)
