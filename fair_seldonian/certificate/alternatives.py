"""The models of a path as a table, and the certificate of another that was certified with it."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..constraints.formulas import infix
from ..errors import InputError
from ..findings import finding
from ..models.model import Model
from .adjustment import restated
from .diagnosis import warnings_of
from .figures import tested_figures
from .record import CertificateRecord, PathRecord
from .serialization import read_evidence
from .verification import contradictions


def alternatives(record: CertificateRecord) -> pd.DataFrame:
    """From the unconstrained model onwards."""
    path, evidence = _path_of(record), read_evidence(record)
    stats, every = evidence.stats, np.arange(len(path.multipliers))
    overall, by_group = evidence.path_columns()
    table = {
        "certified": np.isin(every, record.certified_models or []),
        **overall,
        "g": stats.value(evidence.claim.expression),
        "returned": every == record.returned_model,
        **by_group,
    }
    for each in evidence.claim.estimands:
        table.setdefault(infix(each), stats.measured(each))
    return pd.DataFrame(table).iloc[_shown(record)].reset_index(drop=True).rename_axis("row")


def _path_of(record: CertificateRecord) -> PathRecord:
    if record.evidence.path is None:
        raise InputError("This certificate keeps no alternatives: it is an audit's, or older than they are.")
    return record.evidence.path


def _shown(record: CertificateRecord) -> np.ndarray:
    """The side that leads to parity, without repeats. No choice changes it, so a row keeps its number."""
    multipliers, certified = np.array(_path_of(record).multipliers), record.certified_models or []
    nearest, fallback = np.argsort(np.abs(multipliers), kind="stable"), record.evidence.fallback
    best = next((each for each in nearest if each in certified), fallback)
    side = multipliers[best] or multipliers[fallback] or multipliers[nearest[-1]]
    models = nearest[multipliers[nearest] * np.sign(side) >= 0]
    counts = np.array(record.evidence.counts or multipliers)[models].reshape(len(models), -1)
    is_new = np.diff(np.c_[counts, np.isin(models, certified)], axis=0).any(axis=1)
    return models[np.r_[True, is_new]]


def choose(model: Model, record: CertificateRecord, row: Any) -> tuple[Model, CertificateRecord]:
    """That row of the table, as the same attempt."""
    if problem := next(contradictions(record, model), None):
        raise InputError(f"The certificate does not verify against its model. {problem}.")
    if isinstance(row, pd.Series):
        row = row.name
    models, path = _shown(record), _path_of(record)
    allowed = np.flatnonzero(np.isin(models, record.certified_models or []))
    if isinstance(row, bool) or not isinstance(row, Integral) or row not in allowed:
        raise InputError(
            f"Row {row!r} of the alternatives is not a certified one. {len(allowed):,} are, "
            f"from {allowed[0]} to {allowed[-1]}: see the column `certified`."
        )
    if record.own_inequality:
        raise InputError(
            "Choosing runs the test again from the certificate, which a user's own inequality does not allow."
        )
    at, before = int(models[int(row)]), record.returned_model
    # Which models pass does not depend on the preference, so the choice only has to head it.
    preference = [at, *(each for each in record.evidence.preference if each != at)]
    record = record.model_copy(
        update={"evidence": record.evidence.model_copy(update={"preference": preference})}
    )
    evidence = read_evidence(record)
    verdict = evidence.test()
    if before is None or not verdict.passed or verdict.model != at:
        raise InputError("The certificate does not verify: its counts do not certify that model.")
    chosen, outdated = (
        model.moved(path.multipliers[at], path.offsets[at]),
        {each.code for each in warnings_of(evidence, before)},
    )
    notes = [each for each in record.notes if each.code != "model_chosen"]
    changes = {
        "warnings": warnings_of(evidence, at)
        + [each for each in record.warnings if each.code not in outdated],
        "notes": [*notes, finding("model_chosen", row=int(row), certified=len(verdict.certified))],
        "adjustment": record.adjustment and restated(chosen, record.adjustment),
        "digests": record.digests.model_copy(update={"model": chosen.digest}),
    }
    return chosen, record.model_copy(update=tested_figures(evidence, verdict) | changes)
