"""The safety test alone, for decisions made elsewhere, and an interval for a single mean."""

import hashlib
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .certificate import Certificate
from .certificate.draft import audit_draft
from .certificate.serialization import evidence_type
from .data.sample import Sample
from .declarations import AUDIT, takes_options
from .errors import GuaranteeWarning, InputError
from .findings import finding, sentences
from .guarantee.groups import GroupCounts, audited_delta
from .guarantee.inequalities import bound_for
from .guarantee.safety import Claim
from .guarantee.split import digest_of, sample_seed, shuffled_order
from .options import Options
from .stages import (
    check_cap,
    check_constraints,
    check_thinning,
    make_claim,
    refuse_idle_costs,
    require_certifiable,
)
from .storage.attempts import own_fingerprints, record_audit


@takes_options(AUDIT)
def audit(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    constraints: Any,
    cluster: Any = None,
    count: Any = None,
    control_features: Any = None,
    sample_weight: Any = None,
    **options: Any,
) -> Certificate:
    """Certify the decisions or predictions of a model that was fixed without seeing these rows.

    Parameters
    ----------
    y_true : column or None
        The labels. None will do if no constraint reads them.
    y_pred : column
        Decisions in the labels' values, or booleans for "the positive label". With `threshold` they are scores, and
        with `y_range` predictions.
    sensitive_features : column or columns
        Each row's groups.
    constraints : object
        A builder's result such as demographic_parity(0.1), a formula, or a list of those under one delta.
    cluster : column or False, optional
        Whose each row is, if people have several. False says that no column is a person.
    count : column or False, optional
        How many people each row stands for. False says that no column is a count.
    control_features : column or columns, optional
        Such as each row's job. Groups are then compared only within each combination of these.
    sample_weight : column, optional
        Survey weights. The promise is then about the population that they describe.
    {options}

    Returns
    -------
    Certificate
        Passed or not.

    Examples
    --------
    >>> log = fs.make_synthetic(rows=5000)
    >>> certificate = fs.audit(None, log.x0 > 0, sensitive_features=log.group, constraints=fs.disparate_impact(0.8))
    >>> certificate.passed, sorted(certificate.comparisons.verdict)
    (False, ['met', 'violated'])
    """
    checked = Options(constraints, **options, is_audit=True)
    roles = {
        "cluster": cluster,
        "count": count,
        "control_features": control_features,
        "sample_weight": sample_weight,
    }
    sample = checked.read(None, y_true, sensitive_features, y_pred=y_pred, **roles)
    certificate = audit_sample(sample, checked)
    warn_about(certificate, sample.merged_spellings)
    return certificate


def check_audit(sample: Sample, options: Options) -> None:
    require_certifiable(options)
    check_constraints(sample, options)


def audit_sample(
    sample: Sample, options: Options, *, ledger: Path | None = None, attempt: Any = None
) -> Certificate:
    """`attempt` says more than the options."""
    check_audit(sample, options)
    split, outputs = sample.audited(options.seed), sample.outputs
    order = split.safety
    claim = _claim_of(sample, order, options)
    check_thinning(sample, split)
    check_cap(sample, split, claim, lambda rows: rows.outputs)
    procedure = claim.rule.for_one_model(claim)
    digest = hashlib.sha256(
        (np.packbits(outputs) if outputs.dtype == bool else outputs).tobytes()
    ).hexdigest()
    attempt = (attempt or options.describe()) | {"decisions": digest} | own_fingerprints(claim)
    attempts = record_audit(sample, attempt, ledger)
    evidence = evidence_type(claim)(
        options.chosen_variant, claim, procedure, sample.take(order).statistics(outputs[None, order], claim)
    )
    return Certificate(audit_draft(sample, split, options, evidence, evidence.test(), attempts, digest))


def _claim_of(sample: Sample, order: np.ndarray, options: Options) -> Claim:
    """The tested rows themselves say which groups are small, which guarantee/groups.py pays for."""
    strata, stratum = sample.strata, sample.stratum
    claim = make_claim(
        sample, options, GroupCounts(strata, np.bincount(stratum[order], minlength=len(strata.values)))
    )
    refuse_idle_costs(claim, options, "audit")
    if claim.reads_labels:
        sample.refuse_labels_as_outputs()
    if claim.exclusions and claim.inequality.needs_order and not claim.rule.for_one_model(claim).sequences:
        raise InputError(
            f"With min_share, an audit under {options.variant} cannot use {claim.inequality.name}: its shares of "
            "delta would depend on the tested rows. Use tight, or name the groups."
        )
    # A median is taken from the rows, so each decision depends on them all.
    is_descriptive = options.cut_off is not None and options.cut_off.is_median
    return replace(claim, delta=audited_delta(claim.delta, claim.exclusions), is_descriptive=is_descriptive)


def warn_about(certificate: Certificate, merged_spellings: Iterable[frozenset[str]] = ()) -> None:
    # The certificate only notes these, and a caller in Python may never print it.
    merges = [finding("groups_merged", spellings=sorted(each)) for each in merged_spellings]
    for text in [*certificate.warnings, *sentences(merges)]:
        warnings.warn(text, GuaranteeWarning, stacklevel=3)


def confidence_interval(
    values: Any, delta: float, inequality: Any, *, random_state: int = 0
) -> tuple[float, float]:
    """Bound the mean of independent values from 0 to 1, on both sides.

    Parameters
    ----------
    values : array
        Numbers from 0 to 1. The exact inequality takes only zeros and ones.
    delta : float
        The largest chance that the interval misses the mean. Each side has half.
    inequality : str, Inequality or object
        A built-in one, or an object with upper(values, delta).
    random_state : int, default=0
        With the values, it decides the order in which a bet reads them.

    Returns
    -------
    tuple of float
        The low end and the high end.

    Examples
    --------
    >>> low, high = fs.confidence_interval([0, 1] * 50, 0.05, "exact")
    >>> round(low, 2), round(high, 2)
    (0.4, 0.6)
    """
    chosen = bound_for(inequality)
    Options(delta=delta, random_state=random_state)  # which checks them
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
