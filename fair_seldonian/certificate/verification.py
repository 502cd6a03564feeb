"""Runs the safety test again from a certificate's own evidence.

This shows that the verdict and the figures follow from the counts. It cannot show that the counts
are true, or that the procedure was fixed before they were seen.
"""

import math
from typing import Any

from ..guarantee.inequalities import Inequality
from ..guarantee.safety import safety_test
from .evidence import read_evidence
from .findings import counted_findings, findings
from .record import Certificate


def verify_certificate(certificate: Certificate) -> list[str]:
    """The discrepancies; none if the certificate holds."""
    record = certificate.to_dict()
    try:
        if record.get("own_inequality"):
            return _without_the_inequality(record)
        evidence = read_evidence(record)
        recomputed = findings(evidence, safety_test(evidence.claim, evidence.procedure, evidence.tally))
        safety_rows, candidate_rows = evidence.tally.n_rows, record["rows"]["candidate"]
        recomputed["rows"] = {
            "total": candidate_rows + safety_rows,
            "candidate": candidate_rows,
            "safety": safety_rows,
        }
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        return [f"The evidence cannot be used: {error if isinstance(error, ValueError) else repr(error)}"]
    return [problem for key, value in recomputed.items() for problem in _differences(key, record[key], value)]


def _without_the_inequality(record: dict[str, Any]) -> list[str]:
    """Never empty. Which model passed cannot be worked out, so the figures must be those of some tested model."""
    evidence = read_evidence(record | {"inequality": Inequality.HOEFFDING})  # a stand-in, never applied
    by_model = (counted_findings(evidence, model) for model in range(len(evidence.tally.counts)))
    problems = min((_differences("", {key: record[key] for key in each}, each) for each in by_model), key=len)
    return [
        f"It rests on its author's own inequality, {record['inequality']!r}. verify imports no code that a "
        "certificate names, and could not show that such code is valid, so it cannot vouch for the verdict",
        *(
            [each.lstrip(".") for each in problems]
            or ["Only its counts and rates could be checked, and they agree"]
        ),
    ]


def _differences(path: str, stated: Any, found: Any) -> list[str]:
    if isinstance(found, dict) and isinstance(stated, dict) and stated.keys() == found.keys():
        return [each for key in found for each in _differences(f"{path}.{key}", stated[key], found[key])]
    if isinstance(found, list) and isinstance(stated, list) and len(stated) == len(found):
        return [
            each for at in range(len(found)) for each in _differences(f"{path}[{at}]", stated[at], found[at])
        ]
    if isinstance(found, float) and isinstance(stated, float | int):
        # The bound comes from a root search, whose last digits vary by machine.
        agrees = math.isclose(stated, found, rel_tol=1e-9, abs_tol=2e-4 if path == "actual_bound" else 1e-12)
    else:
        agrees = type(stated) is type(found) and stated == found
    return [] if agrees else [f"{path} is stated as {stated!r}, but the evidence gives {found!r}"]
