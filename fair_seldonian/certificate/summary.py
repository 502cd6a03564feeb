"""A certificate as text for a terminal."""

from ..guarantee.verdicts import UNDECIDED, VIOLATED
from ..spelling import wrapped
from .groups import GroupRow
from .overview import Overview
from .wording import (
    Record,
    bound_kind,
    bound_meaning,
    candidates_text,
    constraint_lines,
    is_given,
    is_regression,
    objective_text,
    promise,
    range_text,
    warnings,
)

_MOST_LINES = 24
_MOST_GROUPS = 60
_MOST_COMPARISONS = 6


def _outcome_lines(record: Record) -> list[str]:
    accuracy, outcomes, lines = record["accuracy"], record.get("outcomes"), []
    start = "given rule" if is_given(record) else "unconstrained"
    if is_regression(record):
        mse = record["mse"]
        beside = {start.replace("rule", "model"): mse["unconstrained"], "a constant": mse["constant"]}
        others = ", ".join(f"{name} {_amount(value)}" for name, value in beside.items() if value is not None)
        return [] if mse["model"] is None else [f"MSE {_amount(mse['model'])} ({others})"]
    if accuracy["model"] is not None:
        beside = {start: accuracy["unconstrained"], "majority": accuracy["majority"]}
        others = ", ".join(f"{name} {value:.3f}" for name, value in beside.items() if value is not None)
        lines.append(f"Accuracy {accuracy['model']:.3f} ({others})")
    if not outcomes:
        return lines + [f"In COST, {objective_text(record)}"] * ("costs" in record)
    labelled, where = outcomes["labelled"], ""
    if labelled and labelled["rows"] == "candidate":
        where = f", {candidates_text(record)}"
        lines.append(
            f"Accuracy {labelled['accuracy']['model']:.3f} ({start} {labelled['accuracy']['unconstrained']:.3f}){where}"
        )
    if labelled and (costs := objective_text(record)):
        cost = labelled["cost"]
        lines.append(f"Cost {cost['model']:.4g} a row ({start} {cost['unconstrained']:.4g}){where}; {costs}")
    if rate := outcomes["selection_rate"]:
        lines.append(f"Selection rate {rate['model']:.3f} ({start} {rate['unconstrained']:.3f})")
    return lines


def _disclosure_lines(record: Record) -> list[str]:
    if not (record["passed"] and "disclosure" in record):
        return []
    changes = record["changes"][1:] if record["outcomes"].get("changed") else []
    width = max((len(each["group"]) for each in changes), default=0)
    by_group = [
        f"{each['group']:<{width}}  {each['to_positive']:,} to {record['labels']['positive']!r} and "
        f"{each['to_negative']:,} to {record['labels']['negative']!r}, of {each['rows']:,}"
        for each in changes
    ]
    return [wrapped(" ".join(record["disclosure"])), *_shortened(by_group)]


def summary(overview: Overview) -> str:
    record = overview.record
    rows, table = record["rows"], _group_lines(overview)
    # An audit's table has each group's selection rate already.
    measures = [
        each for each in record["measures"] if not table or each["kind"] != "PR" or each["name"] == "PR()"
    ]
    width = max((len(measure["name"]) for measure in measures), default=0)
    rates = [f"{each['name']:<{width}}  {_measured(each, record)}" for each in measures]
    tested = "audited rows" if record["kind"] == "audit" else "safety rows"
    tested += ", one of each person" * ("people" in record)
    whose = "" if record["passed"] or record["kind"] == "audit" else ", for the model that came closest"
    lines = [
        wrapped(_headline(overview)),
        *(
            wrapped(text, "Not tested: " if overview.evidence.claim.is_descriptive else "Tested: ")
            for text in overview.rules
        ),
        *(wrapped(text, "Not covered: ") for text in overview.not_covered),
        *_verdict_lines(overview),
        f"Constraints ({record['variant']}, {record['inequality']}, δ = {record['delta']:g}):",
        *_shortened(constraint_lines(record), _MOST_COMPARISONS if table else _MOST_LINES),
        f"On {rows['safety']:,} {tested}, with {_outcome_text(record)}{whose}:",
        *table,
        *_shortened(rates),
        *(wrapped(line, "  ", "    ") for line in _outcome_lines(record)),
        *([] if overview.evidence.claim.is_descriptive else _bound_lines(record)),
        *_disclosure_lines(record),
    ]
    sections = {
        "Why": record["reasons"],
        "Next": record["advice"],
        "Warning": warnings(record),
        "Note": record["notes"],
    }
    lines += [wrapped(text, f"{heading}: ") for heading, texts in sections.items() for text in texts]
    return "\n".join(lines)


def _bound_lines(record: Record) -> list[str]:
    bounds = f"actual {_bound(record['actual_bound'])} ({bound_kind(record)})"
    if record["kind"] != "audit":
        bounds = f"predicted {_bound(record['predicted_bound'])}, {bounds}"
    return [f"  Bound on g: {bounds}", wrapped(bound_meaning(record), "    ", "    ")]


def _headline(overview: Overview) -> str:
    is_partial = overview.record["passed"] and bool(overview.gaps)
    return f"{promise(overview.record).partition('. ')[0]}. {'Not everyone is covered. ' * is_partial}{overview.statement}"


def _verdict_lines(overview: Overview) -> list[str]:
    lines = []
    for verdict in (
        () if overview.finding is None or overview.evidence.claim.is_descriptive else (VIOLATED, UNDECIDED)
    ):
        own = [each for each in overview.ranked if each["verdict"] == verdict]
        words = [each["words"] + f" (seen: {each['seen']})" * bool(each["seen"]) for each in own]
        lines += [f"{verdict.capitalize()}:", *_shortened(words, _MOST_COMPARISONS)] * bool(own)
    return lines


def _group_lines(overview: Overview) -> list[str]:
    rows = [row for own in overview.table.values() for row in own]
    if not (overview.evidence.is_audit and rows and overview.has_rates):
        return []
    cells = [
        (
            "group",
            f"rate   ({overview.selected.lower()})",
            "impact ratio",
        ),
        *(
            (
                row.group,
                _rate_text(row),
                f"{row.ratio_text:<5}{'' if row.covered else '  not covered'}",
            )
            for row in rows
        ),
    ]
    first, second = (max(len(each[at]) for each in cells) for at in (0, 1))
    return _shortened([f"{a:<{first}}  {b:<{second}}  {c}" for a, b, c in cells], _MOST_GROUPS)


def _rate_text(row: GroupRow) -> str:
    if row.selected is None:
        return f"-      ({row.rows:,} withheld)"
    rate = f"{row.rate:.3f}" if row.rows else "-"
    withheld = f"; {row.withheld:,} withheld" if row.withheld else ""
    return f"{rate:<5}  ({row.selected:,} of {row.rows - row.withheld:,}{withheld})"


def _outcome_text(record: Record) -> str:
    if not is_regression(record):
        is_selection = record["kind"] == "audit" or any(each["kind"] == "PR" for each in record["measures"])
        return f"{record['labels']['positive']!r} as positive" + ", taken as favourable" * is_selection
    labels, predictions = (range_text(record["range"][name]) for name in ("labels", "predictions"))
    return f"labels from {labels}" + f" and predictions clipped to {predictions}" * (
        record["kind"] != "audit"
    )


def _measured(measure: Record, record: Record) -> str:
    table = f" {measure['table']}" if "table" in measure and record["kind"] != "audit" else ""
    if measure["events"] is None:
        value = (
            "unknown" if measure["rate"] is None else " " * (measure["rate"] >= 0) + _amount(measure["rate"])
        )
        return f"{value}  ({measure['rows']:,}{table} rows)"
    if measure["rate"] is None:
        return f"unknown  (no{table} rows counted)"
    return f"{measure['rate']:.3f}  ({measure['events']:,} of {measure['rows']:,}{table})"


def _amount(value: float) -> str:
    return format(value, ",.0f" if 1000 <= abs(value) < 1e15 else ".4g")


def _bound(value: float | None) -> str:
    if value is not None and abs(value) >= 1000:
        return _amount(value)
    return "infinite" if value is None else f"{value:.4f}" if abs(value) >= 5e-5 else f"{value:.1g}"


def _shortened(lines: list[str], most: int = _MOST_LINES) -> list[str]:
    more = [f"and {len(lines) - most:,} more, on the certificate"] if len(lines) > most else []
    return [f"  {line}" for line in [*lines[:most], *more]]
