"""Why there is no solution, and what might give one. Nothing here affects a verdict."""

import math

from ..constraints.text import constraint_text, group_name, infix
from ..guarantee.cells import DECIDED_POSITIVE, EVERY_CELL, LABELLED_POSITIVE, Cells
from ..guarantee.expression import Constant, Expression, Operation, measures_in
from ..guarantee.safety import Claim, Verdict
from ..guarantee.tally import Tally
from ..selection.candidate import Candidate
from ..selection.forecast import PieceModel
from ..selection.needs import TARGET_CHANCE, needs_of
from ..selection.predicted import Sizes
from .evidence import Evidence
from .findings import conjuncts

_MOST_LISTED = 6
_FEWEST_TO_JUDGE = 30
_SMALL_SHARE = 0.1
_FRESH_ROWS = "A new attempt that this result has shaped needs fresh rows, or it carries no guarantee."
_CLEARLY = 2.0  # standard errors
_ROWS_WANTED: dict[Cells, str] = {
    LABELLED_POSITIVE: "rows with the positive label",
    EVERY_CELL - LABELLED_POSITIVE: "rows with the negative label",
    DECIDED_POSITIVE: "positive decisions",
    EVERY_CELL - DECIDED_POSITIVE: "negative decisions",
}


def reasons(evidence: Evidence, verdict: Verdict) -> list[str]:
    claim, tally, reported = evidence.claim, evidence.tally, evidence.tally.only([verdict.model])
    found = [
        f"The group {group_name(group)} occurs only in the safety rows, so it is too small to certify. "
        "Name the groups to cover, or merge it with another."
        for group in claim.unforeseen_groups(tally.strata)
    ]
    for measure in measures_in(claim.expression):
        if reported.count(measure.rate)[1][0] == 0:
            which = _ROWS_WANTED.get(measure.rate.rows) if reported.cells(measure.group).any() else "rows"
            found.append(
                f"{infix(measure)} is unknown: {group_name(measure.group)} has no {which} among the tested rows."
            )
    if found:
        return found
    failed, otherwise = evidence.variant.blame(claim, evidence.procedure, reported, verdict.bound)
    found = _failed_comparisons(evidence, failed, reported)
    if len(found) > _MOST_LISTED:
        found[_MOST_LISTED:] = [f"{len(found) - _MOST_LISTED} more comparison(s) failed."]
    return found or [otherwise]


def _failed_comparisons(evidence: Evidence, failed: list[int], reported: Tally) -> list[str]:
    claim = evidence.claim
    pieces = PieceModel(claim, evidence.variant, reported.strata)
    forecast = pieces.forecast(reported.counts, Sizes(1, 1))
    values, spreads = forecast.values[0], forecast.spread[0]
    some_look_fair = (evidence.tally.value(claim.expression) <= 0).any()
    sentences = []
    for at in sorted(failed, key=lambda each: -values[each] / spreads[each]):
        piece = claim.pieces[at]
        estimate = float(reported.value(piece)[0])
        limiting = pieces.rates[pieces.term_rates[at, abs(forecast.term_spread[0, at]).argmax()]]
        thinnest = f"; {group_name(limiting.group)} limits it, with {reported.count(limiting)[1][0]:,} row(s) counted"
        if not math.isfinite(estimate):
            cause = "It is undefined on the tested rows (a zero divisor, or a power with no value)"
        elif estimate > 0 and some_look_fair:
            cause = (
                f"This model is {estimate:.3f} over the limit on the tested rows. Others on its path are inside it, "
                "but the data is too thin to certify one"
            )
        elif values[at] > _CLEARLY * spreads[at]:
            cause = f"The model looks unfair: the tested rows are {estimate:.3f} over the limit, more than chance explains"
            thinnest = ""
        elif estimate > 0:
            cause = f"The tested rows are {estimate:.3f} over the limit, within chance. The data is too thin to tell"
        else:
            cause = f"The tested rows are {abs(estimate):.3f} inside the limit, but the data is too thin to be sure"
        sentences.append(f"Not established: {constraint_text(piece)}. {cause}{thinnest}.")
    return sentences


def advice(candidate: Candidate, n_rows: int) -> list[str]:
    counted = candidate.counted(candidate.path.unconstrained)
    sizes = {m: int(counted.count(m.rate)[1][0]) for m in measures_in(candidate.claim.expression)}
    scarce = [f"{infix(measure)} has {n}" for measure, n in sizes.items() if n < _FEWEST_TO_JUDGE]
    if scarce:
        return [
            f"Some measures have too few candidate rows to say what would do: {', '.join(scarce[:_MOST_LISTED])}. "
            "Collect more rows for those groups, merge them with others, or name only the groups to cover.",
            _FRESH_ROWS,
        ]
    chance, growth, slack = needs_of(candidate)
    scarcest = scarcest_group(candidate.claim, counted)
    if chance >= TARGET_CHANCE:
        lines = ["By the candidate rows this test was likely to pass; somewhat more rows would give it room."]
    elif growth is not None:
        lines = [
            f"By the candidate rows, roughly {rounded(growth * n_rows):,} rows would do (there are {n_rows:,})."
        ]
    elif scarcest:
        lines = ["The candidate rows are too few to say how many rows would do."]
    else:
        lines = [
            "By the candidate rows, more rows alone may not do: no model that was found looks fair on them."
        ]
    if slack is not None:
        lines.append(f"With as many rows as now, {_loosened(candidate.claim, slack)} might pass.")
    return [*lines, *filter(None, [scarcest]), _FRESH_ROWS]


def scarcest_group(claim: Claim, counted: Tally) -> str | None:
    """A remark on a small group among several, which sets the rows needed and blurs any estimate of them."""
    rows = {
        measure.group: int(counted.cells(measure.group)[0].sum()) for measure in measures_in(claim.expression)
    }
    group = min(rows, key=rows.__getitem__, default=())
    if len(rows) <= 2 or rows[group] >= _SMALL_SHARE * counted.n_rows:
        return None
    return (
        f"The smallest group, {group_name(group)}, is {rows[group] / counted.n_rows:.1%} of the rows, so these "
        "estimates are rough. Merging small groups, or naming the groups to cover (constraint.groups), needs fewer rows."
    )


def rounded(rows: float) -> int:
    """Up, to two significant figures."""
    unit = 10 ** max(0, int(math.log10(rows)) - 1)
    return math.ceil(rows / unit) * unit


def _loosened(claim: Claim, slack: float) -> str:
    limits = {_limit(part) for tree in claim.constraints for part in conjuncts(tree)}
    limit = limits.pop() if len(limits) == 1 else None
    if limit is not None:
        return f"a tolerance of about {limit + slack:.2g} in place of {limit:g}"
    return f"the constraint with about {slack:.2g} added to its right-hand side"


def _limit(comparison: Expression) -> float | None:
    if isinstance(comparison, Operation) and comparison.operator == "-":
        right = comparison.operands[1]
        return right.value if isinstance(right, Constant) else None
    return None
