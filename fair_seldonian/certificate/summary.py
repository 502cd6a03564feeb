"""A certificate as text for a terminal."""

from collections.abc import Callable, Iterator, Sequence

from ..guarantee.measures import split_name
from ..guarantee.verdicts import UNDECIDED, VIOLATED
from ..spelling import amount_text, listing, wrapped
from .coverage import GroupRow
from .next_steps import further_advice, next_steps
from .record import CertificateRecord, Labels, MeasureFigures, SeveralLabels
from .view import CertificateView
from .wording import (
    bound_kind,
    bound_meaning,
    candidates_text,
    constraint_lines,
    costs_text,
    disclosure,
    headline,
    is_given,
    labelled_outcomes,
    range_text,
    vocabulary_of,
)

_MOST_LINES = 24
_MOST_GROUPS = 60
_MOST_COMPARISONS = 6


def summary(view: CertificateView) -> str:
    record, table = view.record, _group_lines(view)
    coverage = "Not everyone is covered. " if record.passed and view.gaps else ""
    lines = [wrapped(f"{headline(record)}. {coverage}{view.statement}")]
    lines += [wrapped(text, "Not tested: " if view.is_descriptive else "Tested: ") for text in view.rules]
    lines += [wrapped(text, "Not covered: ") for text in view.not_covered]
    lines += _verdict_lines(view)
    others = "".join(f", {name} = {value!r}" for name, value in record.options.items())
    lines.append(f"Constraints ({record.variant}, {record.inequality}, δ = {record.delta:g}{others}):")
    lines += _shortened(constraint_lines(record), _MOST_COMPARISONS if table else _MOST_LINES)
    tabled = {row.group for rows in view.table.values() for row in rows if table}
    lines += [_rows_line(view), *table, *_measure_lines(record, tabled)]
    lines += [wrapped(line, "  ", "    ") for line in _outcome_lines(record)]
    if not view.is_descriptive:
        lines += _bound_lines(record)
    lines += _disclosure_lines(record)
    sections: dict[str, Sequence[object]] = {
        "Why": record.reasons,
        "Warning": record.all_warnings,
        "Note": record.notes,
        "Next": next_steps(view),
        "Also, on fresh rows": further_advice(view),
    }
    lines += [
        wrapped(str(each), f"{heading}: ") for heading, findings in sections.items() for each in findings
    ]
    return "\n".join(lines)


def _verdict_lines(view: CertificateView) -> Iterator[str]:
    if view.finding is None or view.is_descriptive:
        return
    for verdict in (VIOLATED, UNDECIDED):
        own = [each for each in view.ranked if each["verdict"] == verdict]
        if own:
            yield f"{verdict.capitalize()}:"
            words = [
                f"{each['words']} (seen: {each['seen']})" if each["seen"] else each["words"] for each in own
            ]
            yield from _shortened(words, _MOST_COMPARISONS)


def _rows_line(view: CertificateView) -> str:
    record = view.record
    text = f"On {record.rows.safety:,} {'audited' if record.is_audit else 'safety'} rows"
    if record.people:
        text += ", one of each person"
    if isinstance(record.labels, SeveralLabels):
        text += f", with the classes {listing(record.labels.classes)}"
    elif record.labels:
        text += f", with {record.labels.positive!r} as positive"
        if record.is_audit or any(each.kind == "PR" for each in record.measures):
            text += ", taken as favourable"
    if record.range:
        text += f", with labels from {range_text(record.range.labels)}"
        if not record.is_audit:
            text += f" and predictions clipped to {range_text(record.range.predictions)}"
    if not (record.passed or record.is_audit):
        text += f", for {view.reported}"
    return f"{text}:"


def _group_lines(view: CertificateView) -> list[str]:
    rows = [row for own in view.table.values() for row in own]
    if not (view.record.is_audit and rows and view.has_rates):
        return []
    heading = f"rate   ({view.selected.lower()})"
    if view.record.population and view.record.population.rates:
        heading = "weighted rate (selected of those tested)"
    cells = [("group", heading, "impact ratio")]
    cells += [
        (
            f"{row.decision}: " * bool(row.decision) + row.group,
            _rate_text(row),
            f"{row.ratio_text:<5}{'' if row.covered else '  not covered'}",
        )
        for row in rows
    ]
    first, second = (max(len(each[at]) for each in cells) for at in (0, 1))
    return _shortened([f"{a:<{first}}  {b:<{second}}  {c}" for a, b, c in cells], _MOST_GROUPS)


def _rate_text(row: GroupRow) -> str:
    if row.selected is None:
        return f"-      ({row.rows:,} withheld)"
    rate = f"{row.rate:.3f}" if row.rows else "-"
    withheld = f"; {row.withheld:,} withheld" if row.withheld else ""
    return f"{rate:<5}  ({row.selected:,} of {row.rows - row.withheld:,}{withheld})"


def _measure_lines(record: CertificateRecord, tabled: set[str]) -> list[str]:
    """An audit's table has each group's selection rate already."""
    measures = [
        each for each in record.measures if not (split_name(each.kind)[0] == "PR" and each.group in tabled)
    ]
    width = max((len(each.name) for each in measures), default=0)
    return _shortened([f"{each.name:<{width}}  {_measured(each, record)}" for each in measures])


def _measured(measure: MeasureFigures, record: CertificateRecord) -> str:
    table = f" {measure.table}" if measure.table and not record.is_audit else ""
    if measure.rate is None and measure.events is None:
        return f"unknown  ({measure.rows:,}{table} rows)"
    if measure.rate is None:
        return f"unknown  (no{table} rows counted)"
    if measure.events is None:
        return (
            f"{' ' if measure.rate >= 0 else ''}{amount_text(measure.rate)}  ({measure.rows:,}{table} rows)"
        )
    return f"{measure.rate:.3f}  ({measure.events:,} of {measure.rows:,}{table})"


def _outcome_lines(record: CertificateRecord) -> Iterator[str]:
    start = vocabulary_of(record).given if is_given(record) else "unconstrained"
    accuracy, mse = record.accuracy, record.mse
    labelled, costs = labelled_outcomes(record), costs_text(record)
    if mse and mse.model is not None:
        others = _beside({start: mse.unconstrained, "a constant": mse.constant}, amount_text)
        yield f"MSE {amount_text(mse.model)} ({others})"
    if accuracy.model is not None:
        others = _beside({start: accuracy.unconstrained, "majority": accuracy.majority}, "{:.3f}".format)
        yield f"Accuracy {accuracy.model:.3f} ({others})"
    if record.costs and not record.outcomes:
        yield f"In COST, {costs}"
    if labelled:
        where = ""
        if labelled.rows == "candidate":
            where = f", {candidates_text(record)}"
            yield f"Accuracy {labelled.accuracy.model:.3f} ({start} {labelled.accuracy.unconstrained:.3f}){where}"
        if costs:
            yield f"Cost {labelled.cost.model:.4g} a row ({start} {labelled.cost.unconstrained:.4g}){where}; {costs}"
    if rate := getattr(record.outcomes, "selection_rate", None):
        yield f"Selection rate {rate.model:.3f} ({start} {rate.unconstrained:.3f})"


def _beside(figures: dict[str, float | None], shown: Callable[[float], str]) -> str:
    return ", ".join(f"{name} {shown(value)}" for name, value in figures.items() if value is not None)


def _bound_lines(record: CertificateRecord) -> list[str]:
    bounds = f"actual {_bound(record.actual_bound)} ({bound_kind(record)})"
    if not record.is_audit:
        bounds = f"predicted {_bound(record.predicted_bound)}, {bounds}"
    return [f"  Bound on g: {bounds}", wrapped(bound_meaning(record), "    ", "    ")]


def _disclosure_lines(record: CertificateRecord) -> list[str]:
    said, labels = disclosure(record), record.labels
    if not said:
        return []
    by_group = []
    if isinstance(labels, Labels) and record.changes and getattr(record.outcomes, "changed", None):
        width = max((len(each.group) for each in record.changes[1:]), default=0)
        by_group = [
            f"{each.group:<{width}}  {each.to_positive:,} to {labels.positive!r} and "
            f"{each.to_negative:,} to {labels.negative!r}, of {each.rows:,}"
            for each in record.changes[1:]
        ]
    return [wrapped(" ".join(said)), *_shortened(by_group)]


def _bound(value: float | None) -> str:
    if value is None:
        return "infinite"
    if abs(value) >= 1000:
        return amount_text(value)
    return format(value, ".4f" if abs(value) >= 5e-5 else ".1g")


def _shortened(lines: list[str], most: int = _MOST_LINES) -> list[str]:
    if len(lines) > most:
        lines = [*lines[:most], f"and {len(lines) - most:,} more, on the certificate"]
    return [f"  {line}" for line in lines]
