"""The published framework's last variant: one bound for each linear form. It predicts as `opt` does."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..constraints.text import constraint_text
from ..guarantee.affine import AffineRule, affine_forms, hoeffding_width
from ..guarantee.blocks import Blocks
from ..guarantee.linear import LinearForm
from ..guarantee.safety import Claim, Procedure, Verdict
from ..guarantee.tally import Tally
from ..selection.predicted import expected_reach, expected_upper
from ..selection.variant import Comparison
from .published import Published


@dataclass(frozen=True)
class Affine(Published):
    is_choosy: ClassVar[bool] = True

    name: str = "affine"
    rule: Any = field(default_factory=AffineRule)
    predicts_from_both_counts: bool = True

    def check(self, claim: Claim) -> None:
        affine_forms(claim)

    def comparisons(
        self, claim: Claim, procedure: Procedure, reported: Tally, passed: bool
    ) -> list[Comparison]:
        share, method = claim.delta / len(claim.pieces), f"one {claim.inequality.name} bound"
        bounds = self.rule.bounds(claim, reported)
        return [
            Comparison(piece, bound <= 0, share, method)
            for piece, bound in zip(claim.pieces, bounds, strict=True)
        ]

    def spending(self, claim: Claim, procedure: Procedure, verdict: Verdict) -> list[tuple[float, str]]:
        return [(claim.delta / len(claim.pieces), constraint_text(piece)) for piece in claim.pieces]

    def blame(
        self, claim: Claim, procedure: Procedure, reported: Tally, bound: float
    ) -> tuple[list[int], str]:
        return [at for at, each in enumerate(self.rule.bounds(claim, reported)) if each > 0], ""

    def _bounds(self, claim: Claim, counted: Tally, scales: tuple[float, ...], factor: float) -> np.ndarray:
        forms, bounds = affine_forms(claim), np.full(len(counted.counts), -np.inf)
        for form in forms:
            width = np.mean(
                [_width(form, claim, counted, scale, claim.delta / len(forms)) for scale in scales], axis=0
            )
            bound = np.minimum(Blocks(form).estimate(counted) + factor * width, Blocks(form).highest)
            bounds = np.maximum(bounds, np.where(np.isnan(bound), np.inf, bound))
        return bounds


def _width(form: LinearForm, claim: Claim, counted: Tally, scale: float, delta: float) -> Any:
    if len(form.terms) <= 1:
        sides = ((mean if weight > 0 else mean.mirrored, abs(weight)) for mean, weight in form.terms)
        return sum(
            weight * expected_reach(claim.inequality, counted, side, scale, delta) for side, weight in sides
        )
    if claim.inequality.joins_rows:
        return hoeffding_width(form, counted, delta) / np.sqrt(scale)
    blocks = Blocks(form)
    count, middle = (
        blocks.sizes(counted).min(axis=0),
        1 - (blocks.highest - blocks.estimate(counted)) / blocks.width,
    )
    variance = (blocks.error(counted) / blocks.width) ** 2 * count
    return blocks.width * (expected_upper(claim.inequality, middle, count * scale, delta, variance) - middle)
