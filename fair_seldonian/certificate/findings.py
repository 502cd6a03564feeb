"""Every figure on a certificate that follows from its evidence, so that `verify` can work each out again."""

import math
from typing import Any

from ..constraints.text import constraint_text, group_name, infix
from ..guarantee.budgets import PUBLISHED_VARIANTS, TIGHT, leaf_shares
from ..guarantee.expression import Expression, Operation, measures_in
from ..guarantee.inequalities import Inequality
from ..guarantee.intervals import evaluate
from ..guarantee.measures import FN, FP, TN, TP
from ..guarantee.piece_test import PieceTest
from ..guarantee.safety import Claim, Plan, Verdict
from ..guarantee.tally import Tally


def finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    return float(value) if value is not None and math.isfinite(value) else None


def findings(
    claim: Claim, plan: Plan, tally: Tally, verdict: Verdict, unconstrained: int | None
) -> dict[str, Any]:
    reported = tally.only([verdict.model])
    measures = measures_in(claim.expression)
    overall = tally.cells(())
    total = int(overall[0].sum())
    right = (overall[:, TP] + overall[:, TN]) / total
    positives = int(overall[0, TP] + overall[0, FN])
    groups = []
    for group in dict.fromkeys(measure.group for measure in measures):
        cells = reported.cells(group)[0].tolist()
        by_name = {"tp": cells[TP], "fp": cells[FP], "tn": cells[TN], "fn": cells[FN]}
        groups.append({"group": group_name(group), "rows": sum(cells), **by_name})
    return {
        "passed": bool(verdict.passed),
        "actual_bound": finite(verdict.bound),
        "approximate": claim.inequality is Inequality.T_TEST,
        "constraints": [constraint_text(part) for tree in claim.constraints for part in conjuncts(tree)],
        "measures": [
            {
                "name": infix(measure),
                "kind": measure.kind,
                "group": group_name(measure.group),
                "events": int(reported.count(measure.rate)[0][0]),
                "rows": int(reported.count(measure.rate)[1][0]),
                "rate": finite(reported.estimate(measure.rate)[0]),
            }
            for measure in measures
        ],
        "groups": groups,
        "comparisons": _comparisons(claim, plan, reported, verdict),
        "spending": _spending(claim, plan, verdict),
        "accuracy": {
            "model": float(right[verdict.model]),
            "unconstrained": None if unconstrained is None else float(right[unconstrained]),
            "majority": max(positives, total - positives) / total,
        },
    }


def conjuncts(tree: Expression) -> list[Expression]:
    if isinstance(tree, Operation) and tree.operator == "max":
        return [part for operand in tree.operands for part in conjuncts(operand)]
    return [tree]


def estimate_of(expression: Expression, reported: Tally) -> float:
    return float(evaluate(expression, lambda measure: reported.estimate(measure.rate)[0]))


def _comparisons(claim: Claim, plan: Plan, reported: Tally, verdict: Verdict) -> list[dict[str, Any]]:
    def entry(expression: Expression, passed: bool, share: float, method: str) -> dict[str, Any]:
        estimate = finite(estimate_of(expression, reported))
        return {
            "text": infix(expression),
            "estimate": estimate,
            "passed": passed,
            "share": share,
            "method": method,
        }

    if claim.variant != TIGHT:
        return [entry(claim.expression, bool(verdict.passed), claim.delta, f"{claim.inequality} intervals")]
    return [
        entry(
            test.piece,
            bool(verdict.passed or test.leading_passes(reported)),
            test.share,
            _method(test, reported),
        )
        for test in plan.piece_tests(claim)
    ]


def _method(test: PieceTest, tally: Tally) -> str:
    return "exact joint test" if test.is_joint(tally) else f"{test.inequality} bounds"


def _spending(claim: Claim, plan: Plan, verdict: Verdict) -> list[dict[str, Any]]:
    if claim.variant != TIGHT:
        shares = leaf_shares(claim.expression, claim.delta, PUBLISHED_VARIANTS[claim.variant])
        return [
            {"share": share, "on": f"a two-sided interval for {infix(measure)}"} for measure, share in shares
        ]
    spending = []
    for chain, accepted in zip(plan.chains, verdict.accepted, strict=True):
        on = constraint_text(claim.pieces[chain.pieces[0]])
        if len(chain.pieces) > 1:
            on = f"{len(chain.pieces)} comparisons that must all pass, such as {on}"
        if len(chain.order) > 1:
            on += f", on {len(chain.order)} models in a fixed order ({accepted} accepted)"
        spending.append({"share": chain.share, "on": on})
    return spending
