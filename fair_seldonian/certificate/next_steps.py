"""What to do with a result, in at most three steps. They follow from the record, and are never stored.

They hold for the command line and for Python alike, and none invites another attempt on the same rows.
"""

from collections.abc import Iterator

from ..findings import Finding
from ..guarantee.verdicts import VIOLATED
from .record import CertificateRecord
from .view import CertificateView
from .wording import is_of_little_use, vocabulary_of

_FRESH_ROWS = "Do not test these rows again with other settings: a pass found that way has no guarantee."
_TOO_SMALL = (
    "Some group has too few rows of the kind that the rule counts. Collect fresh rows with more of them, or "
    "decide beforehand to merge that group with another or to leave it out."
)
_ALTERNATIVE = (
    "Look for a less discriminatory alternative, on fresh rows: Fair-Seldonian's train (fit, in Python) adjusts "
    "a model or its scores towards the rule, and tests the result."
)


def next_steps(view: CertificateView) -> list[str]:
    if view.record.passed:
        return list(_after_a_pass(view))
    return list(_after_a_failed_audit(view) if view.record.is_audit else _after_no_solution(view))


def further_advice(view: CertificateView) -> list[Finding]:
    """The record's advice that no step gives."""
    steps = " ".join(next_steps(view))
    return [
        each for each in view.record.advice if each.code != "fresh_rows_needed" and str(each) not in steps
    ]


def _after_a_pass(view: CertificateView) -> Iterator[str]:
    record, outputs = view.record, vocabulary_of(view.record).outputs
    if any(each.code == "inequality_refuted" for each in record.warnings):
        yield "Do not rely on this result: the inequality that it rests on is not valid."
        yield "Test again on fresh rows, with one of Fair-Seldonian's own inequalities."
        return
    if is_of_little_use(record):
        yield "Do not deploy this model as it is: it passed, but gains little or nothing on one answer for everyone."
        yield "Train again on fresh rows: more of them, with columns that say more about the outcome, or under another rule."
        yield _FRESH_ROWS
        return
    yield " ".join(_checks(record))
    if record.is_audit:
        use = f"Rely on this only while the {outputs} are made in the same way. After a change, audit fresh rows."
    else:
        use = "Deploy exactly this model. One that is retrained or changed needs its own test, on fresh rows."
    yield f"{use} Claim nothing for those who are not covered." if view.gaps else use
    yield f"Watch new {outputs} with Fair-Seldonian's monitor: the promise holds only for people like those tested."


def _checks(record: CertificateRecord) -> Iterator[str]:
    if record.attempts > 1:
        yield (
            f"Confirm that all {record.attempts:,} attempts were planned before any result was seen. If not, "
            "do not rely on this result: test once on fresh rows."
        )
    if any(each.code != "several_attempts" for each in record.all_warnings):
        yield "Settle each warning before you rely on this result."
    yield from (str(each) for each in record.adjustment if each.code == "reads_protected")
    if record.own_inequality:
        yield "Have a statistician check the inequality, since Fair-Seldonian cannot recompute this verdict."
    else:
        yield "Have a reviewer recompute the verdict with Fair-Seldonian's verify, and check what the promise assumes."


def _after_a_failed_audit(view: CertificateView) -> Iterator[str]:
    outputs = vocabulary_of(view.record).outputs
    if view.is_descriptive:
        yield "Report the rates as a description only. They do not show that the rule is met, or that it is broken."
        yield "For a verdict, audit fresh rows with the cut-off that is really used, given as the threshold."
        return
    if VIOLATED in view.verdicts:
        yield f"Take this result to whoever answers for these {outputs}, and find out what causes each violation."
        yield _ALTERNATIVE
    else:
        yield f"Do not report these {outputs} as meeting the rule{', or as breaking it' if view.verdicts else ''}."
        yield _rows_to_collect(view)
    yield _FRESH_ROWS


def _rows_to_collect(view: CertificateView) -> str:
    record, foreseen = view.record, view.record.rows_to_decide
    if not view.has_every_figure:
        return _TOO_SMALL
    if not view.verdicts:  # so it is not known whether the rows were too few
        return "Read why it did not pass. If the rows were too few, audit more, fresh ones; if not, find the cause."
    if foreseen and foreseen.overall is None:
        return f"More rows are unlikely to settle it. {_ALTERNATIVE}"
    amount = f"roughly {foreseen.overall:,}" if foreseen else "a larger set of"
    unit = "people" if record.people else "rows"
    return f"Collect {amount} fresh {unit}, over a period that you fix beforehand, and audit them once."


def _after_no_solution(view: CertificateView) -> Iterator[str]:
    record = view.record
    yield "Deploy nothing on the strength of this result: no model was certified, not even the closest."
    # The advice comes from the candidate rows, which know nothing of a group that the safety rows lack or add.
    if not view.has_every_figure or any(each.code == "unforeseen_group" for each in record.reasons):
        yield _TOO_SMALL
    elif record.advice:
        yield f"Plan a new attempt, on fresh rows. {record.advice[0]}"
    else:
        yield "Plan a new attempt, on fresh rows. Fair-Seldonian's plan estimates the rows that it needs."
    yield _FRESH_ROWS
