"""Every figure on a certificate that follows from its evidence, so that `verify` can work each out again."""

import math
from typing import Any

from ..constraints.text import constraint_text, group_name, infix
from ..guarantee import cells
from ..guarantee.expression import Expression, Operation, leaves, measures_in
from ..guarantee.measures import Group
from ..guarantee.safety import Verdict
from ..guarantee.sources import SOURCE, UNLABELLED, labelled_strata, source_of
from .evidence import Evidence
from .outcomes import Outcomes


def finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    return float(value) if value is not None and math.isfinite(value) else None


def findings(evidence: Evidence, verdict: Verdict) -> dict[str, Any]:
    variant, claim, procedure = evidence.variant, evidence.claim, evidence.procedure
    reported = evidence.tally.only([verdict.model])
    return {
        **({} if evidence.trace is None else {"certified_models": list(verdict.certified)}),
        "passed": bool(verdict.passed),
        "actual_bound": finite(verdict.bound),
        "approximate": claim.inequality.is_approximate,
        **counted_findings(evidence, verdict.model),
        "comparisons": [
            {
                "text": infix(each.expression),
                "estimate": finite(reported.value(each.expression)[0]),
                "passed": each.passed,
                "share": each.share,
                "method": each.method,
            }
            for each in variant.comparisons(claim, procedure, reported, bool(verdict.passed))
        ],
        "spending": [{"share": share, "on": on} for share, on in variant.spending(claim, procedure, verdict)],
    }


def counted_findings(evidence: Evidence, model: int) -> dict[str, Any]:
    """Those that need no inequality."""
    claim, tally = evidence.claim, evidence.tally
    reported, measures = tally.only([model]), measures_in(claim.expression)
    constraints = [part for tree in claim.constraints for part in conjuncts(tree)]
    groups = []
    for group in dict.fromkeys(measure.group for measure in measures):
        counts = reported.cells(group)[0].tolist()
        known = [None] * len(counts) if source_of(group) == UNLABELLED else counts
        by_name = dict(zip(map(str.lower, cells.NAMES), known, strict=True))
        groups.append({"group": group_name(group), "rows": sum(counts), **by_name, **_table(group)})
    found = {
        "constraints": list(map(constraint_text, constraints)),
        "measures": [
            {
                "name": infix(measure),
                "kind": measure.name,
                "group": group_name(measure.group),
                "events": int(reported.count(measure.rate)[0][0]),
                "rows": int(reported.count(measure.rate)[1][0]),
                "rate": finite(reported.estimate(measure.rate)[0]),
                **_table(measure.group),
            }
            for measure in measures
        ],
        "groups": groups,
        "accuracy": accuracy(evidence, model),
    }
    if SOURCE in tally.strata.columns:
        found["tested_on"] = [next((source_of(m.group) for m in leaves(part)), None) for part in constraints]
    return found if evidence.trace is None else found | Outcomes(evidence, evidence.trace).findings(model)


def accuracy(evidence: Evidence, model: int) -> dict[str, Any]:
    """On the labelled safety rows."""
    counts = evidence.tally.counts[:, labelled_strata(evidence.tally.strata)]
    if not (total := int(counts[0].sum())):
        return dict.fromkeys(("model", "unconstrained", "majority"))
    right = cells.rows_in(cells.RIGHT, counts) / total
    positives = int(cells.rows_in(cells.LABELLED_POSITIVE, counts)[0])
    return {
        "model": float(right[model]),
        "unconstrained": None if evidence.unconstrained is None else float(right[evidence.unconstrained]),
        "majority": max(positives, total - positives) / total,
    }


def _table(group: Group) -> dict[str, str]:
    return {"table": source} if (source := source_of(group)) else {}


def conjuncts(tree: Expression) -> list[Expression]:
    if isinstance(tree, Operation) and tree.operator == "max":
        return [part for operand in tree.operands for part in conjuncts(operand)]
    return [tree]
