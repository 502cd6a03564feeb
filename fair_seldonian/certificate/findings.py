"""Every figure on a certificate that follows from its evidence, so that `verify` can work each out again."""

import math
from typing import Any

from ..constraints.text import constraint_text, group_name, infix
from ..guarantee import cells
from ..guarantee.expression import Expression, Operation, measures_in
from ..guarantee.safety import Verdict
from .evidence import Evidence


def finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    return float(value) if value is not None and math.isfinite(value) else None


def findings(evidence: Evidence, verdict: Verdict) -> dict[str, Any]:
    variant, claim, procedure = evidence.variant, evidence.claim, evidence.procedure
    reported = evidence.tally.only([verdict.model])
    return {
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
    reported, measures, total = tally.only([model]), measures_in(claim.expression), tally.n_rows
    right = cells.rows_in(cells.RIGHT, tally.counts) / total
    positives = int(cells.rows_in(cells.LABELLED_POSITIVE, tally.counts)[0])
    groups = []
    for group in dict.fromkeys(measure.group for measure in measures):
        by_name = dict(zip(map(str.lower, cells.NAMES), reported.cells(group)[0].tolist(), strict=True))
        groups.append({"group": group_name(group), "rows": sum(by_name.values()), **by_name})
    return {
        "constraints": [constraint_text(part) for tree in claim.constraints for part in conjuncts(tree)],
        "measures": [
            {
                "name": infix(measure),
                "kind": measure.name,
                "group": group_name(measure.group),
                "events": int(reported.count(measure.rate)[0][0]),
                "rows": int(reported.count(measure.rate)[1][0]),
                "rate": finite(reported.estimate(measure.rate)[0]),
            }
            for measure in measures
        ],
        "groups": groups,
        "accuracy": {
            "model": float(right[model]),
            "unconstrained": None if evidence.unconstrained is None else float(right[evidence.unconstrained]),
            "majority": max(positives, total - positives) / total,
        },
    }


def conjuncts(tree: Expression) -> list[Expression]:
    if isinstance(tree, Operation) and tree.operator == "max":
        return [part for operand in tree.operands for part in conjuncts(operand)]
    return [tree]
