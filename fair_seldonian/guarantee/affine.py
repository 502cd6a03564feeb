"""The rule of `affine`: g is the largest of K linear forms, and each gets one bound at delta / K."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .blocks import Blocks
from .budgets import OneModelRule
from .expression import measures_in
from .inequalities import Bound
from .intervals import sum_upwards
from .linear import LinearForm, linear_form
from .pieces import pieces_of
from .safety import Claim, Procedure, Verdict
from .tally import Tally
from .transcript import question


@dataclass(frozen=True)
class AffineRule(OneModelRule):
    def run(self, claim: Claim, procedure: Procedure, tally: Tally) -> Verdict:
        (model,) = procedure.preference
        upper = max(self.bounds(claim, tally.only([model])))
        return Verdict(upper <= 0, model, upper, (), (model,) if upper <= 0 else ())

    def bounds(self, claim: Claim, tally: Tally) -> list[float]:
        """Of each piece, for a tally of one model."""
        forms = affine_forms(claim)
        return [
            _upper(form, tally, claim.inequality, claim.delta / len(forms))
            if all(tally.is_known(measure.mean)[0] for measure in measures_in(piece))
            else math.inf
            for piece, form in zip(claim.pieces, forms, strict=True)
        ]


def affine_forms(claim: Claim) -> list[LinearForm]:
    forms = []
    for piece in pieces_of(claim.expression):
        form = linear_form(piece)
        if form is None:
            raise _refusal(
                "it is not linear. Only +, -, abs, max and constant factors below a billion are taken"
            )
        if form.divisor is not None:
            raise _refusal("it has a division by a measure. Multiply that out, as disparate_impact does")
        if not form.merged.has_disjoint_sets:
            raise _refusal("the measures that it compares are over rows that overlap")
        if claim.inequality.is_supplied and len(form.merged.terms) > 1:
            raise _refusal(
                "its blocks of rows are not distributed alike, which your own inequality may assume"
            )
        forms.append(form.merged)
    return forms


def hoeffding_width(form: LinearForm, tally: Tally, delta: float) -> np.ndarray:
    """Each row is an independent term of the estimate, whose range is its set's weight over its set's size."""
    squares = sum(weight**2 / np.maximum(tally.count(mean)[1], 1e-9) for mean, weight in form.terms)
    return np.sqrt(math.log(1 / delta) / 2 * squares)


def _upper(form: LinearForm, tally: Tally, inequality: Bound, delta: float) -> float:
    if len(form.terms) <= 1:
        return float(form.union_bound(tally, inequality, delta)[0])
    blocks = Blocks(form)
    if not inequality.joins_rows:
        return float(blocks.upper(tally, inequality, delta)[0])
    width = hoeffding_width(form, tally, delta)
    upper = sum_upwards(blocks.estimate(tally), width)

    def from_the_rows(_: int) -> float:
        means = (weight * tally.ordered.values(tally.strata, mean)[0].mean() for mean, weight in form.terms)
        return float(sum_upwards(form.constant + sum(means), width)[0])

    if tally.is_coarse:
        one_row = blocks.error(tally) / math.sqrt(blocks.count(tally))
        upper = tally.stated(question(form.terms, form.constant, delta), from_the_rows, upper, one_row)
    return min(float(upper[0]), blocks.highest)


def _refusal(why: str) -> InputError:
    return InputError(f"affine cannot test this constraint: {why}. tight and opt can.")
