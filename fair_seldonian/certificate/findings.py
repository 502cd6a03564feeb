"""Every figure on a certificate that follows from its evidence, so that `verify` can work each out again."""

import math
from typing import Any

from ..constraints.text import constraint_text, group_name, infix
from ..guarantee import cells
from ..guarantee.expression import Measure, leaves, measures_in
from ..guarantee.means import Group
from ..guarantee.measures import COST
from ..guarantee.safety import Verdict
from ..guarantee.sources import LABEL_MISSING, SOURCE, UNLABELLED, labelled_strata, source_of
from ..guarantee.tally import Tally
from ..guarantee.verdicts import MET, UNDECIDED, verdicts_of
from .evidence import Evidence
from .outcomes import Outcomes
from .regression import ValueTrace, error_findings


def finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    return float(value) if value is not None and math.isfinite(value) else None


def verdicts(evidence: Evidence, verdict: Verdict) -> list[str]:
    """One for each comparison. A pass has shown them all met."""
    if verdict.passed:
        return [MET] * len(evidence.claim.comparisons)
    found = verdicts_of(evidence.claim, evidence.tally.only([verdict.model]), is_audit=evidence.is_audit)
    return [UNDECIDED if at in evidence.doubted else each for at, each in enumerate(found)]


def findings(evidence: Evidence, verdict: Verdict) -> dict[str, Any]:
    variant, claim, procedure = evidence.variant, evidence.claim, evidence.procedure
    reported = evidence.tally.only([verdict.model])
    is_tested = not claim.is_descriptive
    compared = variant.comparisons(claim, procedure, reported, bool(verdict.passed)) if is_tested else []
    spent = variant.spending(claim, procedure, verdict) if is_tested else []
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
            for each in compared
        ],
        "spending": [{"share": share, "on": on} for share, on in spent],
    }


def counted_findings(evidence: Evidence, model: int) -> dict[str, Any]:
    """Those that need no inequality."""
    claim, tally = evidence.claim, evidence.tally
    reported, measures = tally.only([model]), measures_in(claim.expression)
    constraints = claim.comparisons
    found = {
        "constraints": list(map(constraint_text, constraints)),
        "measures": [_measured(measure, reported) for measure in measures],
        "groups": [
            _counted(group, reported) for group in dict.fromkeys(measure.group for measure in measures)
        ],
        "accuracy": accuracy(evidence, model),
    }
    if SOURCE in tally.strata.columns:
        found["tested_on"] = [next((source_of(m.group) for m in leaves(part)), None) for part in constraints]
    if costs := next((measure.scale for measure in measures if measure.name == COST), None):
        found["costs"] = dict(zip(("FP", "FN"), costs, strict=True))
    if claim.statistics:
        found["range"] = {"labels": list(claim.ranges[:2]), "predictions": list(claim.ranges[2:])}
        found["mse"] = error_findings(evidence.errors, model, evidence.unconstrained)
    if isinstance(evidence.trace, ValueTrace):
        return found | evidence.trace.findings(tally, model)
    return found if evidence.trace is None else found | Outcomes(evidence, evidence.trace).findings(model)


def _measured(measure: Measure, reported: Tally) -> dict[str, Any]:
    total, n = (each[0] for each in reported.count(measure.mean))
    found: dict[str, Any] = {
        "name": infix(measure),
        "kind": measure.name,
        "group": group_name(measure.group),
        "events": None if measure.scale else int(total),
        "rows": int(n),
        "rate": (value := finite(reported.measured(measure)[0])),
        **_table(measure.group),
    }
    if measure.scale:
        deviation = float(measure.high - measure.low) * math.sqrt(reported.variance(measure.mean)[0])
        found |= {
            "range": [float(measure.low), float(measure.high)],
            "deviation": None if value is None else deviation,
        }
    return found


def _counted(group: Group, reported: Tally) -> dict[str, Any]:
    rows, is_known = reported.rows_of(group), reported.has_cells and source_of(group) != UNLABELLED
    if SOURCE in reported.strata.columns:
        is_known &= not reported.rows_of((*group, (SOURCE, LABEL_MISSING)))
    if reported.withholds_from(group):
        counted = int(reported.cells(group).sum())
        rows, is_known = counted or rows, is_known and counted > 0
    counts = reported.cells(group)[0].tolist() if is_known else [None] * len(cells.NAMES)
    by_name = dict(zip(map(str.lower, cells.NAMES), counts, strict=True))
    return {"group": group_name(group), "rows": rows, **by_name, **_table(group)}


def accuracy(evidence: Evidence, model: int) -> dict[str, Any]:
    """On the labelled safety rows."""
    counts = evidence.tally.cells_of(labelled_strata(evidence.tally.strata))[:, None]
    if not evidence.tally.has_cells or not (total := int(counts[0].sum())):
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
