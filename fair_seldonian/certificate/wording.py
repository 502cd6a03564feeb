"""A certificate's promise, assumptions and warnings in words."""

from typing import Any

from ..guarantee.sources import LABEL_MISSING

Record = dict[str, Any]
DIAGNOSTIC = "diagnostic"


def is_regression(record: Record) -> bool:
    return "range" in record


def outputs_name(record: Record) -> str:
    return "predictions" if is_regression(record) else "decisions"


def range_text(ends: list[float]) -> str:
    return " to ".join(f"{end:,.15g}" for end in ends)


def headline(record: Record) -> str:
    if not record["passed"]:
        failure = "Not certified" if record["kind"] == "audit" else "No Solution Found"
        return f"{failure}, by an approximate test" if record["approximate"] else failure
    if record.get("own_inequality"):
        return f"Certified only if {record['inequality']} is valid"
    return "Certified only approximately" if record["approximate"] else "Certified"


def verdict(record: Record) -> str:
    """The headline, within a sentence or a table."""
    text = headline(record).replace("Solution Found", "solution found")
    return text[0].lower() + text[1:]


def bound_kind(record: Record) -> str:
    """What the actual bound is. It is only a diagnostic under `tight`, or if worked out without some rows."""
    evidence = record["evidence"]
    if evidence["chains"] or (not is_regression(record) and any(evidence.get("withheld", ()))):
        return DIAGNOSTIC
    if record.get("own_inequality"):
        return "unchecked confidence bound"
    return "approximate confidence bound" if record["approximate"] else "confidence bound"


def bound_meaning(record: Record) -> str:
    if (kind := bound_kind(record)) == DIAGNOSTIC:
        return (
            "The actual bound is a diagnostic, with no guarantee: about the least limit on g that these rows "
            "would have passed. Only g ≤ 0 was tested."
        )
    return f"The actual bound is a one-sided {_percent(1 - record['delta'])} {kind} on g."


def promise(record: Record) -> str:
    is_audit, attempts, outputs = record["kind"] == "audit", record["attempts"], outputs_name(record)
    if not record["passed"]:
        if is_audit:
            return f"{headline(record)}. These rows do not show that the {outputs} meet the constraints."
        return f"{headline(record)}. These rows do not show that any model tried meets the constraints."
    text = (
        f"{headline(record)}. The {outputs} passed the safety test. An unlucky sample can mislead "
        f"this procedure, but the chance of drawing one on which it certifies {outputs} that break a "
        "constraint is at most "
        f"{'about ' * record['approximate']}{_percent(record['delta'])}."
    )
    if "unlabelled" in record.get("tested_on", ()) and not is_audit:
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
    outputs, cut_off = outputs_name(record), "" if is_regression(record) else ", and its cut-off,"
    has_tables = "tested_on" in record and record["kind"] != "audit" and not _has_label_gaps(record)
    has_labels = has_tables and (is_regression(record) or bool(record["outcomes"]["labelled"]))
    listed = [
        f"The {'people' if 'people' in record else 'rows'} are independent draws from the population that the "
        f"{outputs} will be made on, and their labels and groups are right.",
        f"Whatever made the {outputs} was fixed without seeing these rows, and decides each row by itself."
        if record["kind"] == "audit"
        else f"The given model or score{cut_off} {'were' if cut_off else 'was'} not trained or tuned on these rows or "
        "people, and it scores each row by itself."
        if is_given(record)
        else "Nothing that shaped the features or the estimator beforehand learned from these rows.",
        *["No person has both a labelled and an unlabelled row."] * has_labels,
        "The constraints, the settings and the seed were chosen before any safety result on these rows was seen.",
        f"The promise is about the {'unrounded predictions' if is_regression(record) else '0/1 decisions'}, and covers only "
        "the groups, merged spellings and rows listed here.",
    ]
    if is_regression(record):
        what = "label and prediction" if record["kind"] == "audit" else "label"
        listed.insert(
            1,
            f"Every {what} in that population lies from {range_text(record['range']['labels'])}, as was "
            "known before these rows were seen.",
        )
    if record.get("own_inequality"):
        listed.insert(0, f"The inequality {record['inequality']} is valid at every number of rows.")
    if record["evidence"]["chains"]:
        listed.append("Only the claim g ≤ 0 carries the guarantee. The numeric bounds are diagnostics.")
    return listed


def _has_label_gaps(record: Record) -> bool:
    return any(values[-1] == LABEL_MISSING for values in record["evidence"]["strata"])


def candidates_text(record: Record) -> str:
    """Where accuracy comes from, when no safety row has a label."""
    rows = f"{record['outcomes']['labelled']['count']:,} labelled"
    if is_given(record):
        return f"on the {rows} candidate rows, which the given rule was not trained on"
    if record["format_version"] < 3:
        return f"on the {rows} rows that it learned from"
    return f"by cross-validation on the {rows} candidate rows"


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
    if "costs" in record:
        return f"a false positive costs {record['costs']['FP']:.4g} and a false negative {record['costs']['FN']:.4g}"
    if not objective or objective["fp"] == objective["fn"]:
        return None
    implied = "" if "costs" in record["operating_point"] else ", as the cut-off implies"
    return f"a false positive costs {objective['fp']:.4g} and a false negative {objective['fn']:.4g}{implied}"


def _percent(share: float) -> str:
    return f"{100 * share:.6g}%"
