"""The safety test alone, for decisions made elsewhere, and an interval for a single mean."""

import hashlib
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .certificate.evidence import Evidence, errors_of
from .certificate.issuing import issue_audit_certificate
from .certificate.record import Certificate
from .data.dataset import Dataset, check_alignment, make_dataset
from .data.labels import read_decisions
from .data.sensitive import sensitive_columns
from .data.targets import read_predictions
from .errors import GuaranteeWarning, InputError
from .guarantee.expression import measures_in
from .guarantee.inequalities import bound_for
from .guarantee.measures import COST
from .guarantee.safety import safety_test
from .guarantee.split import shuffled_order
from .settings import Settings, check_delta, check_seed, task_of
from .spelling import listing
from .stages import check_constraints, make_claim, require_certifiable
from .storage.attempts import record_attempt


def audit(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    constraints: Any,
    delta: float = 0.05,
    variant: str = "tight",
    inequality: Any = None,
    pos_label: Any = None,
    random_state: int = 0,
    cluster: Any = None,
    costs: Mapping[str, float] | None = None,
    y_range: tuple[float, float] | None = None,
) -> Certificate:
    """Certify the decisions, or with `y_range` the predictions, of a model that was fixed without seeing these rows."""
    settings = Settings(
        constraints,
        delta,
        variant,
        inequality,
        seed=random_state,
        costs=costs,
        task=task_of(constraints, y_range),
        y_range=y_range,
    )
    dataset = make_dataset(
        None, y_true, sensitive_features, cluster=cluster, **settings.recipe.labelling(y_true, pos_label)
    )
    check_alignment({"y_true": y_true, "y_pred": y_pred} | sensitive_columns(sensitive_features))
    if dataset.y_range is None:
        outputs = read_decisions(y_pred, dataset.classes, len(dataset))
    else:
        outputs = read_predictions(y_pred, dataset.y_range, len(dataset))
    certificate = audit_dataset(dataset, outputs, settings)
    warn_about(certificate, dataset.merged_spellings)
    return certificate


def audit_dataset(
    dataset: Dataset,
    decisions: np.ndarray,
    settings: Settings,
    *,
    ledger: Path | None = None,
    attempt: Any = None,
) -> Certificate:
    """`decisions` are booleans, True for the positive label, or predictions. `attempt` says more than the settings."""
    require_certifiable(settings)
    check_constraints(dataset, settings)
    claim = make_claim(dataset, settings, dataset.strata)
    if settings.costs is not None and not any(each.name == COST for each in measures_in(claim.expression)):
        raise InputError(
            "audit takes no costs unless a constraint has COST: it tests the decisions as they were made."
        )
    procedure = claim.rule.for_one_model(claim)
    digest = hashlib.sha256((decisions if dataset.y_range else np.packbits(decisions)).tobytes()).hexdigest()
    attempts = record_attempt(dataset, (attempt or settings.describe()) | {"decisions": digest}, ledger)
    rows = dataset.roster.independent_rows(int(settings.seed))[0]
    order = rows[shuffled_order(len(rows), int(settings.seed))]
    tally = dataset.take(order).tally(decisions[None, order], claim)
    evidence = Evidence(settings.chosen_variant, claim, procedure, tally, None, errors=errors_of(tally))
    verdict = safety_test(claim, procedure, tally)
    return issue_audit_certificate(dataset, settings, evidence, verdict, digest).with_attempts(attempts)


def warn_about(certificate: Certificate, merged_spellings: Iterable[frozenset[str]] = ()) -> None:
    # The certificate only notes these, and a caller in Python may never print it.
    merges = [
        f"{listing(sorted(each))} were read as one group, and are covered only together."
        for each in merged_spellings
    ]
    for text in [*certificate.all_warnings(), *merges]:
        warnings.warn(text, GuaranteeWarning, stacklevel=3)


def confidence_interval(
    values: Any, delta: float, inequality: Any, *, random_state: int = 0
) -> tuple[float, float]:
    """A two-sided interval for the mean of independent values in [0, 1], with delta / 2 on each side."""
    chosen = bound_for(inequality)
    check_delta(delta)
    check_seed(random_state)
    try:
        samples = np.asarray(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError("values must be numbers.") from None
    if samples.ndim != 1 or not ((samples >= 0) & (samples <= 1)).all():
        raise InputError("values must be a flat list of numbers from 0 to 1, with none missing.")
    if chosen.is_binomial and not np.isin(samples, (0, 1)).all():
        raise InputError("The exact inequality takes only zeros and ones; use hedged for other values.")
    if len(samples) == 0:
        return -np.inf, np.inf
    if chosen.needs_order:
        samples = samples[shuffled_order(len(samples), random_state)]
    low, high = 1 - chosen.upper(1 - samples, delta / 2), chosen.upper(samples, delta / 2)
    return min(low, high), max(low, high)
