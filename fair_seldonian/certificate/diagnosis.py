"""Why there is no solution. Nothing here affects a verdict."""

import math

from ..constraints.text import constraint_text, group_name, infix
from ..guarantee.cells import DECIDED_POSITIVE, EVERY_CELL, LABELLED_POSITIVE, Cells
from ..guarantee.expression import measures_in
from ..guarantee.means import Mean
from ..guarantee.pools import FEWEST_PEOPLE
from ..guarantee.safety import Verdict
from ..guarantee.tally import Tally
from ..guarantee.verdicts import VIOLATED, pieces_in
from ..selection.forecast import PieceModel
from ..selection.predicted import Sizes
from .evidence import Evidence

_MOST_LISTED = 6
_CLEARLY = 2.0  # standard errors
_ROWS_WANTED: dict[Cells, str] = {
    LABELLED_POSITIVE: "rows with the positive label",
    EVERY_CELL - LABELLED_POSITIVE: "rows with the negative label",
    DECIDED_POSITIVE: "positive decisions",
    EVERY_CELL - DECIDED_POSITIVE: "negative decisions",
}


def reasons(evidence: Evidence, verdict: Verdict, verdicts: list[str] | None) -> list[str]:
    """`verify` demands these word for word, also of stored certificates, whose `verdicts` may be None."""
    claim, tally, reported = evidence.claim, evidence.tally, evidence.tally.only([verdict.model])
    if claim.is_descriptive:
        return [
            "The median was taken from these rows, so each decision depends on them all and no test applies. "
            "To test, give the cut-off that is really used as the threshold."
        ]
    found = [
        f"The group {group_name(group)} occurs only in the safety rows, so it is too small to certify. "
        "Name the groups to cover, or merge it with another."
        for group in claim.unforeseen_groups(tally.strata)
    ]
    for measure in measures_in(claim.expression):
        if reported.withholds_from(measure.group) and not reported.cells(measure.group).any():
            found.append(
                f"{infix(measure)} is unknown: {group_name(measure.group)} has too few tested rows to count without "
                f"showing the outcomes of fewer than {FEWEST_PEOPLE} people. Name the groups to cover, or set min_share."
            )
        elif reported.count(measure.mean)[1][0] == 0:
            which = _ROWS_WANTED.get(measure.mean.rows) if reported.rows_of(measure.group) else "rows"
            found.append(
                f"{infix(measure)} is unknown: {group_name(measure.group)} has no {which} among the tested rows."
            )
        elif not reported.is_known(measure.mean)[0]:
            found.append(
                f"{infix(measure)} is unknown: it has fewer than {FEWEST_PEOPLE} tested rows, "
                "whose sums would give a person's values away."
            )
    if evidence.procedure.vetoed:
        found.append(
            "The counts here would pass, but not together with the rows that are withheld from them. "
            "The data is only just too thin."
        )
    if found:
        return found
    failed, otherwise = evidence.variant.blame(claim, evidence.procedure, reported, verdict.bound)
    found = _failed_comparisons(evidence, failed, reported, verdicts)
    if len(found) > _MOST_LISTED:
        found[_MOST_LISTED:] = [f"{len(found) - _MOST_LISTED} more comparison(s) failed."]
    return found or [otherwise]


def _failed_comparisons(
    evidence: Evidence, failed: list[int], reported: Tally, verdicts: list[str] | None
) -> list[str]:
    claim = evidence.claim
    pieces = PieceModel(claim, evidence.variant, reported)
    forecast = pieces.own_forecast(Sizes(1, 1))
    values, spreads = forecast.values[0], forecast.spread[0]
    some_look_fair = (evidence.tally.value(claim.expression) <= 0).any()
    violated = {
        piece
        for comparison, each in zip(claim.comparisons, verdicts or (), strict=False)
        if each == VIOLATED
        for piece in pieces_in(claim, comparison)
    }
    sentences = []
    for at in sorted(failed, key=lambda each: -values[each] / spreads[each]):
        piece = claim.pieces[at]
        estimate = float(reported.value(piece)[0])
        size = format(
            abs(estimate), ".3f" if pieces.magnitudes[at] == 1 else ",.0f" if abs(estimate) >= 100 else ".3g"
        )
        limiting = pieces.rates[pieces.term_rates[at, abs(forecast.term_spread[0, at]).argmax()]]
        thinnest = (
            f"; {_rows_name(limiting)} limits it, with {reported.count(limiting)[1][0]:,.0f} row(s) counted"
        )
        if not math.isfinite(estimate):
            cause = "It is undefined on the tested rows (a zero divisor, or a power with no value)"
        elif estimate > 0 and some_look_fair:
            cause = (
                f"This model is {size} over the limit on the tested rows. Others on its path are inside it, "
                "but the data is too thin to certify one"
            )
        elif values[at] > _CLEARLY * spreads[at] if verdicts is None else estimate > 0 and piece in violated:
            cause = f"The model looks unfair: the tested rows are {size} over the limit, more than chance explains"
            thinnest = ""
        elif estimate > 0:
            cause = f"The tested rows are {size} over the limit, within chance. The data is too thin to tell"
        else:
            cause = f"The tested rows are {size} inside the limit, but the data is too thin to be sure"
        sentences.append(f"Not established: {constraint_text(piece)}. {cause}{thinnest}.")
    return sentences


def _rows_name(mean: Mean) -> str:
    return group_name(mean.group) if mean.without is None else f"the rest beside {group_name(mean.without)}"
