"""The models of a path as a table, and the certificate of another that was certified with it."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..constraints.text import group_text, infix
from ..errors import InputError
from ..guarantee.expression import measures_in
from ..guarantee.safety import safety_test
from .cautions import about_the_evidence
from .evidence import Evidence, read_counts, read_evidence
from .findings import findings
from .outcomes import Outcomes
from .overview import returned_model
from .record import Certificate
from .regression import ValueTrace

_CHOSEN = "After the test, the user chose this model"


def has_alternatives(certificate: Certificate) -> bool:
    return "path" in certificate.to_dict()["evidence"]


def alternatives(certificate: Certificate) -> pd.DataFrame:
    """From the unconstrained model onwards."""
    record = certificate.to_dict()
    models = _shown(record)
    evidence = read_counts(record)
    tally, expression = evidence.tally, evidence.claim.expression
    every = np.arange(len(tally.counts))
    outcomes, by_group = _outcomes(evidence)
    table = {
        "certified": np.isin(every, record["certified_models"]),
        **outcomes,
        "g": tally.value(expression),
        "returned": every == returned_model(record),
        **by_group,
    }
    measures = {infix(each): tally.measured(each) for each in measures_in(expression)}
    return pd.DataFrame(table | measures | table).iloc[models].reset_index(drop=True).rename_axis("row")


def _outcomes(evidence: Evidence) -> tuple[dict[str, Any], dict[str, Any]]:
    """The columns for all rows, and those for each group."""
    assert evidence.trace is not None
    if isinstance(evidence.trace, ValueTrace):
        return {
            "shift": evidence.trace.shifts,
            "mse": evidence.errors["models"] if evidence.errors else np.nan,
        }, {}
    outcomes = Outcomes(evidence, evidence.trace)
    overall = {
        "selection_rate": outcomes.selection_rate(),
        "changed": outcomes.changed,
        "accuracy": outcomes.accuracy,
        "cost": outcomes.cost,
    }
    return overall, {f"PR({group_text(group)})": outcomes.selection_rate(group) for group in outcomes.groups}


def _shown(record: dict[str, Any]) -> np.ndarray:
    """The side that leads to parity, without repeats. No choice changes it, so a row keeps its number."""
    if "path" not in record["evidence"]:
        raise InputError("This certificate keeps no alternatives: it is an audit's, or older than they are.")
    multipliers = np.array(record["evidence"]["path"]["multipliers"])
    nearest = np.argsort(np.abs(multipliers), kind="stable")
    best = next(
        (each for each in nearest if each in record["certified_models"]), record["evidence"]["fallback"]
    )
    side = multipliers[best] or multipliers[record["evidence"]["fallback"]] or multipliers[nearest[-1]]
    models = nearest[multipliers[nearest] * np.sign(side) >= 0]
    counts = np.array(record["evidence"].get("counts", multipliers))[models].reshape(len(models), -1)
    is_new = np.diff(np.c_[counts, np.isin(models, record["certified_models"])], axis=0).any(axis=1)
    return models[np.r_[True, is_new]]


def with_choice(certificate: Certificate, row: Any) -> tuple[dict[str, Any], float, float]:
    """The record for that row of the table, and its model's multiplier and offset. The model's digest is stale."""
    record = certificate.to_dict()
    models, row = _shown(record), row.name if isinstance(row, pd.Series) else row
    allowed = np.flatnonzero(np.isin(models, record["certified_models"]))
    if isinstance(row, bool) or not isinstance(row, Integral) or row not in allowed:
        raise InputError(
            f"Row {row!r} of the alternatives is not a certified one. {len(allowed):,} are, "
            f"from {allowed[0]} to {allowed[-1]}: see the column `certified`."
        )
    if record.get("own_inequality"):
        raise InputError(
            "Choosing runs the test again from the certificate, which a user's own inequality does not allow."
        )
    model, before, stated = int(models[int(row)]), returned_model(record), record["evidence"]
    # Which models pass does not depend on the preference, so the choice only has to head it.
    stated["preference"] = [model, *(each for each in stated["preference"] if each != model)]
    evidence = read_evidence(record)
    verdict = safety_test(evidence.claim, evidence.procedure, evidence.tally)
    if before is None or not verdict.passed or verdict.model != model:
        raise InputError("The certificate does not verify: its counts do not certify that model.")
    outdated = about_the_evidence(evidence, before)
    record |= findings(evidence, verdict)
    record["warnings"] = about_the_evidence(evidence, model) + [
        each for each in record["warnings"] if each not in outdated
    ]
    record["notes"] = [each for each in record["notes"] if not each.startswith(_CHOSEN)] + [
        f"{_CHOSEN}, row {row} of the alternatives. The promise covers all {len(verdict.certified):,} certified "
        "models at once. The predicted bound is that of the model first returned."
    ]
    return record, stated["path"]["multipliers"][model], stated["path"]["offsets"][model]
