"""A certificate in words."""

import textwrap
from typing import Any

Record = dict[str, Any]
_MOST_LINES = 24
_WIDTH = 100


def promise(record: Record) -> str:
    is_audit, attempts = record["kind"] == "audit", record["attempts"]
    if not record["passed"]:
        if is_audit:
            return "Not certified. These rows do not show that the decisions meet the constraints."
        return "No Solution Found. These rows do not show that any model tried meets the constraints."
    verdict = (
        f"Certified only if {record['inequality']} is valid" if record.get("own_inequality") else "Certified"
    )
    text = (
        f"{verdict}. The decisions passed the safety test. An unlucky sample can mislead "
        "this procedure, but the chance of drawing one on which it certifies decisions that break a "
        "constraint is at most "
        f"{'about ' * record['approximate']}{_percent(record['delta'])}."
    )
    if "unlabelled" in record.get("tested_on", ()):
        is_mixed = "labelled" in record["tested_on"]
        text += (
            " Each constraint is about the population of the rows that it was tested on, labelled or unlabelled."
            if is_mixed
            else " It is about the population of the unlabelled rows."
        )
    if "people" in record:
        text += " It is about a random row of a random person."
    if attempts > 1:
        overall = _percent(min(1.0, attempts * record["delta"]))
        text += (
            f" That is for one attempt. These rows have had {attempts}: the chance is at most {overall} if all "
            "were fixed in advance, and otherwise there is no guarantee."
        )
    return text


def assumptions(record: Record) -> list[str]:
    listed = [
        f"The {'people' if 'people' in record else 'rows'} are independent draws from the population that the "
        "decisions will be made on, and their labels and groups are right.",
        "Whatever made the decisions was fixed without seeing these rows, and decides each row by itself."
        if record["kind"] == "audit"
        else "The given model or score, and its cut-off, were not trained or tuned on these rows or people, and it "
        "scores each row by itself."
        if is_given(record)
        else "Nothing that shaped the features or the estimator beforehand learned from these rows.",
        *["No person has both a labelled and an unlabelled row."]
        * ("tested_on" in record and bool(record["outcomes"]["labelled"])),
        "The constraints, the settings and the seed were chosen before any safety result on these rows was seen.",
        "The promise is about the 0/1 decisions, and covers only the groups, merged spellings and rows listed here.",
    ]
    if record.get("own_inequality"):
        listed.insert(0, f"The inequality {record['inequality']} is valid at every number of rows.")
    if record["evidence"]["chains"]:
        listed.append("Only the claim g ≤ 0 carries the guarantee. The numeric bounds are diagnostics.")
    return listed


def warnings(record: Record) -> list[str]:
    listed = list(record["warnings"])
    if record.get("own_inequality"):
        listed.append(
            f"The test rests on the user's own inequality, {record['inequality']}. Fair-Seldonian has not "
            "checked it and does not vouch for it: if it is wrong, the promise is void."
        )
    if record["approximate"]:
        listed.append("The t test is approximate: with few rows or rare events the error rate can exceed δ.")
    if record["attempts"] > 1:
        k = record["attempts"]
        listed.append(
            f"These rows have had k = {k} attempts. Attempts fixed in advance weaken δ to k·δ = "
            f"{min(1.0, k * record['delta']):.3g}; one shaped by an earlier result has no guarantee."
        )
    return listed + list(filter(None, [version_change(record)]))


def version_change(record: Record) -> str | None:
    change = record.get("version_change")
    return change and (
        f"The model was certified under scikit-learn {change['certified']} and loaded under {change['loaded']}. "
        "It scored its made-up probe rows as before, which does not prove that it decides every row alike."
    )


def is_given(record: Record) -> bool:
    """Whether the unconstrained model is the user's own."""
    return bool(record["evidence"].get("path", {}).get("is_given"))


def constraint_lines(record: Record) -> list[str]:
    tables = record.get("tested_on", [])
    if len(set(filter(None, tables))) < 2:
        return list(record["constraints"])
    return [
        f"{text}  ({table} rows)" if table else text
        for text, table in zip(record["constraints"], tables, strict=True)
    ]


def objective_text(record: Record) -> str | None:
    """None where it is accuracy."""
    objective = record["evidence"].get("path", {}).get("objective")
    if not objective or objective["fp"] == objective["fn"]:
        return None
    implied = "" if "costs" in record["operating_point"] else ", as the cut-off implies"
    return f"a false positive costs {objective['fp']:.4g} and a false negative {objective['fn']:.4g}{implied}"


def _outcome_lines(record: Record) -> list[str]:
    accuracy, outcomes, lines = record["accuracy"], record.get("outcomes"), []
    start = "given rule" if is_given(record) else "unconstrained"
    if accuracy["model"] is not None:
        beside = {start: accuracy["unconstrained"], "majority": accuracy["majority"]}
        others = ", ".join(f"{name} {value:.3f}" for name, value in beside.items() if value is not None)
        lines.append(f"Accuracy {accuracy['model']:.3f} ({others})")
    if not outcomes:
        return lines
    labelled, where = outcomes["labelled"], ""
    if labelled and labelled["rows"] == "candidate":
        where = f", on the {labelled['count']:,} labelled rows that it learned from"
        lines.append(
            f"Accuracy {labelled['accuracy']['model']:.3f} ({start} {labelled['accuracy']['unconstrained']:.3f}){where}"
        )
    if labelled and (costs := objective_text(record)):
        cost = labelled["cost"]
        lines.append(f"Cost {cost['model']:.4g} a row ({start} {cost['unconstrained']:.4g}){where}; {costs}")
    rate = outcomes["selection_rate"]
    return [*lines, f"Selection rate {rate['model']:.3f} ({start} {rate['unconstrained']:.3f})"]


def _disclosure_lines(record: Record) -> list[str]:
    if not (record["passed"] and "disclosure" in record):
        return []
    changes = record["changes"][1:] if record["outcomes"]["changed"] else []
    width = max((len(each["group"]) for each in changes), default=0)
    by_group = [
        f"{each['group']:<{width}}  {each['to_positive']:,} to {record['labels']['positive']!r} and "
        f"{each['to_negative']:,} to {record['labels']['negative']!r}, of {each['rows']:,}"
        for each in changes
    ]
    return [_wrapped(" ".join(record["disclosure"]), "", ""), *_shortened(by_group)]


def summary(record: Record) -> str:
    rows, width = record["rows"], max(len(measure["name"]) for measure in record["measures"])
    rates = [
        f"{m['name']:<{width}}  {'unknown' if m['rate'] is None else format(m['rate'], '.3f')}"
        f"  ({m['events']:,} of {m['rows']:,}{' ' + m['table'] if 'table' in m else ''})"
        for m in record["measures"]
    ]
    bounds = f"actual {_bound(record['actual_bound'])}"
    if record["kind"] != "audit":
        bounds = f"predicted {_bound(record['predicted_bound'])}, {bounds}"
    tested = "audited rows" if record["kind"] == "audit" else "safety rows"
    tested += ", one of each person" * ("people" in record)
    whose = "" if record["passed"] or record["kind"] == "audit" else ", for the model that came closest"
    lines = [
        _wrapped(promise(record), "", ""),
        f"Constraints ({record['variant']}, {record['inequality']}, δ = {record['delta']:g}):",
        *_shortened(constraint_lines(record)),
        f"On {rows['safety']:,} {tested}, with {record['labels']['positive']!r} as positive{whose}:",
        *_shortened(rates),
        *(_wrapped(line, "  ", "    ") for line in _outcome_lines(record)),
        f"  Bound on g: {bounds}",
        *_disclosure_lines(record),
    ]
    sections = {
        "Why": record["reasons"],
        "Next": record["advice"],
        "Warning": warnings(record),
        "Note": record["notes"],
    }
    lines += [_wrapped(text, f"{heading}: ", "  ") for heading, texts in sections.items() for text in texts]
    return "\n".join(lines)


def _percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def _bound(value: float | None) -> str:
    return "infinite" if value is None else f"{value:.4f}" if abs(value) >= 5e-5 else f"{value:.1g}"


def _wrapped(text: str, first: str, rest: str) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _shortened(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_LINES} more, on the certificate"] if len(lines) > _MOST_LINES else []
    return [f"  {line}" for line in [*lines[:_MOST_LINES], *more]]
