"""`tight`: a path of models goes to the safety rows, and chains of one-sided comparisons find its fair stretch."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import log_ndtr

from ..constraints.text import constraint_text
from ..errors import InputError
from ..guarantee.chains import ChainRule, piece_tests
from ..guarantee.one_piece import PieceTest
from ..guarantee.reported_bound import least_passing_level
from ..guarantee.safety import Claim, Procedure, Verdict
from ..guarantee.tally import Tally
from ..selection.forecast import SURELY, Forecast
from ..selection.path import Path
from ..selection.predicted import ExpectedTally, Sizes
from ..selection.procedures import best_procedure
from ..selection.variant import PUBLISHED_INFLATION, Comparison, Prospect


@dataclass(frozen=True)
class Tight:
    name: ClassVar[str] = "tight"
    rule: ClassVar[ChainRule] = ChainRule()
    default_inequality: ClassVar[str] = "exact"
    interval_sides: ClassVar[int] = 1
    has_joint_test: ClassVar[bool] = True
    is_choosy: ClassVar[bool] = False

    def inflated(self, inflation: float) -> Self:
        if inflation != PUBLISHED_INFLATION:
            raise InputError(
                "inflation has no effect on tight, which simulates its safety test and inflates no width. "
                "Use it with base, mod, const, bound, opt or affine."
            )
        return self

    def check(self, claim: Claim) -> None:
        pass

    def stretch(self, survey: Path, forecast: Forecast) -> tuple[int, int]:
        """Around the most promising model, as far as a model might pass and none nearer surely does."""
        headroom = forecast.headroom(forecast.usual_share).min(axis=1)
        focus = int(np.argmax(log_ndtr(headroom) + 4 * np.log(survey.worth)))
        floor = min(-SURELY, headroom[focus] - 2)

        def end(step: int) -> int:
            at = focus
            while 0 <= at + step < len(headroom) and headroom[at] > floor:
                if headroom[at] > SURELY and (at - survey.unconstrained) * step >= 0:
                    break
                at += step
            return at

        return end(-1), end(+1)

    def prospect(self, path: Path, forecast: Forecast, slack: float = 0.0) -> Prospect:
        return best_procedure(path, forecast)

    def predicted_bound(self, claim: Claim, procedure: Procedure, counted: Tally, sizes: Sizes) -> float:
        expected = ExpectedTally(counted.strata, counted.counts, scale=sizes.safety)
        return least_passing_level(piece_tests(claim, *procedure.chains), expected)

    def comparisons(
        self, claim: Claim, procedure: Procedure, reported: Tally, passed: bool
    ) -> list[Comparison]:
        return [
            Comparison(
                test.piece,
                passed or bool(test.leading_passes(reported)),
                test.share,
                _method(test, reported),
            )
            for test in piece_tests(claim, *procedure.chains)
        ]

    def spending(self, claim: Claim, procedure: Procedure, verdict: Verdict) -> list[tuple[float, str]]:
        spending = []
        for chain, accepted in zip(procedure.chains, verdict.accepted, strict=True):
            on = constraint_text(claim.pieces[chain.pieces[0]])
            if len(chain.pieces) > 1:
                on = f"{len(chain.pieces)} comparisons that must all pass, such as {on}"
            if len(chain.order) > 1:
                on += f", on {len(chain.order)} models in a fixed order ({accepted} accepted)"
            spending.append((chain.share, on))
        return spending

    def blame(
        self, claim: Claim, procedure: Procedure, reported: Tally, bound: float
    ) -> tuple[list[int], str]:
        failed = [each for each in self.comparisons(claim, procedure, reported, False) if not each.passed]
        return [claim.pieces.index(each.expression) for each in failed], (
            "The model reported here passes by itself, but a model before it in the fixed testing order did not, "
            "so it was never reached. The data is only just too thin."
        )


def _method(test: PieceTest, reported: Tally) -> str:
    names = [
        "exact joint test"
        if case.is_joint(reported)
        else "hedged bet"
        if case.is_hedged(reported)
        else f"{case.inequality.name} bounds"
        for case in test.cases(reported)
    ]
    return " and ".join(dict.fromkeys(names)) + ", against the other rows" * (len(names) > 1)
