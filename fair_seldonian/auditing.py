"""The safety test alone, for decisions made elsewhere, and an interval for a single mean."""

import hashlib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .certificate.evidence import Evidence, errors_of
from .certificate.issuing import issue_audit_certificate
from .certificate.record import Certificate
from .data.cutoffs import CutOff
from .data.label_copies import refuse_labels_as_outputs
from .data.logs import Log, read_log
from .errors import GuaranteeWarning, InputError
from .guarantee.cuts import Census, audited_delta
from .guarantee.inequalities import bound_for
from .guarantee.safety import Claim, safety_test
from .guarantee.split import digest_of, sample_seed, shuffled_order
from .settings import Settings, check_delta, check_seed, task_of
from .spelling import listing
from .stages import check_constraints, make_claim, refuse_idle_costs, require_certifiable
from .storage.attempts import record_audit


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
    threshold: float | str | None = None,
    low_is_positive: bool = False,
    count: Any = None,
    missing_groups: str = "error",
    unknown_groups: Sequence[Any] | None = None,
    missing_labels: str = "error",
) -> Certificate:
    """Certify the decisions, or with `y_range` the predictions, of a model that was fixed without seeing these rows.

    `y_true` may be None if no constraint reads labels. With a `threshold`, `y_pred` holds scores: one at or above
    it is the positive decision, or with `low_is_positive` one below it.
    """
    settings = Settings(
        constraints,
        delta,
        variant,
        inequality,
        seed=random_state,
        costs=costs,
        task=task_of(constraints, y_range),
        y_range=y_range,
        missing_groups=missing_groups,
        unknown_groups=unknown_groups,
        missing_labels=missing_labels,
    )
    log = read_log(
        y_true,
        y_pred,
        sensitive_features,
        pos_label=pos_label,
        cut_off=CutOff.of(threshold, low_is_positive, y_range),
        y_range=settings.recipe.labelling(y_true, pos_label).get("y_range"),
        low_is_positive=low_is_positive,
        cluster=cluster,
        count=count,
        **settings.gaps,
    )
    certificate = audit_log(log, settings)
    warn_about(certificate, log.dataset.merged_spellings)
    return certificate


def audit_log(
    log: Log, settings: Settings, *, ledger: Path | None = None, attempt: Any = None
) -> Certificate:
    """`attempt` says more than the settings."""
    dataset, outputs = log.dataset, log.outputs
    require_certifiable(settings)
    check_constraints(dataset, settings)
    order = log.tested_order(int(settings.seed))
    claim = _claim_of(log, order, settings)
    procedure = claim.rule.for_one_model(claim)
    digest = hashlib.sha256((outputs if dataset.y_range else np.packbits(outputs)).tobytes()).hexdigest()
    attempts = record_audit(log, (attempt or settings.describe()) | {"decisions": digest}, ledger)
    tally = dataset.take(order).tally(outputs[None, order], claim)
    evidence = Evidence(
        settings.chosen_variant,
        claim,
        procedure,
        tally,
        None,
        None,
        errors_of(tally),
    )
    verdict = safety_test(claim, procedure, tally)
    return issue_audit_certificate(log, settings, evidence, verdict, digest).with_attempts(attempts)


def _claim_of(log: Log, order: np.ndarray, settings: Settings) -> Claim:
    """The tested rows themselves say which groups are small, which guarantee/cuts.py pays for."""
    strata, stratum = log.dataset.strata, log.dataset.stratum
    claim = make_claim(
        log.dataset, settings, Census(strata, np.bincount(stratum[order], minlength=len(strata.values)))
    )
    refuse_idle_costs(claim, settings, "audit")
    if claim.reads_labels:
        refuse_labels_as_outputs(log)
    if claim.cuts and claim.inequality.needs_order and not claim.rule.for_one_model(claim).chains:
        raise InputError(
            f"With min_share, an audit under {settings.variant} cannot use {claim.inequality.name}: its shares of "
            "delta would depend on the tested rows. Use tight, or name the groups."
        )
    return replace(claim, delta=audited_delta(claim.delta, claim.cuts), is_descriptive=log.is_descriptive)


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
        samples = samples[shuffled_order(len(samples), sample_seed(random_state, digest_of(samples)))]
    low, high = 1 - chosen.upper(1 - samples, delta / 2), chosen.upper(samples, delta / 2)
    return min(low, high), max(low, high)
