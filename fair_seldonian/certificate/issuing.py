"""Puts a verdict, its evidence and its circumstances on one record."""

import platform
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from ..data.logs import Log
from ..data.sample import Sample
from ..guarantee.safety import Verdict
from ..guarantee.sources import UNLABELLED
from ..guarantee.split import Split
from ..guarantee.tally import Tally
from ..guarantee.verdicts import UNDECIDED
from ..models.scorer import reads_groups
from ..selection.candidate import Candidate
from ..settings import Settings
from ..spelling import value_text
from .advice import advice
from .cautions import (
    READS_THE_GROUP,
    about_the_estimator,
    about_the_evidence,
    about_the_groups,
    about_the_inequality,
    about_the_labels,
    about_the_rows,
)
from .deciding import rows_to_decide
from .diagnosis import reasons
from .evidence import Evidence, above_the_median, errors_of, trace_type, write_evidence
from .findings import findings, finite, verdicts
from .pooled import about_the_pools
from .record import FORMAT_VERSION, Certificate
from .regression import ValueTrace
from .trace import Trace

_MOST_UNTESTED = 24  # models kept as alternatives where only one was tested


def issue_audit_certificate(
    log: Log, settings: Settings, evidence: Evidence, verdict: Verdict, decisions: str
) -> Certificate:
    evidence = _pooled(evidence, verdict)
    evidence = replace(evidence, above_median=above_the_median(evidence.tally, log.low_is_positive))
    record = _record("audit", log.dataset, 0, settings, evidence, verdict)
    record["digests"]["decisions"] = decisions
    record["subject"] |= {"outputs": log.column} | ({"cut_off": str(log.cut_off)} if log.cut_off else {})
    if log.dataset.y_range and log.low_is_positive:
        record["subject"]["cut_off"] = "below the median"
    notes, warnings = about_the_labels(log, evidence.claim)
    return Certificate(
        record
        | {
            "notes": record["notes"] + notes,
            "warnings": record["warnings"] + warnings,
        }
    )


def issue_training_certificate(
    dataset: Sample,
    split: Split,
    settings: Settings,
    candidate: Candidate,
    tally: Tally,
    verdict: Verdict,
    model: str | None,
) -> Certificate:
    recipe, predicted = settings.recipe, candidate.predicted_bound(verdict.model)
    is_passed_on = reads_groups(candidate.scorer, dataset.strata.columns)
    evidence = Evidence(
        candidate.variant,
        candidate.claim,
        candidate.procedure,
        tally,
        candidate.path.unconstrained,
        errors=errors_of(tally),
    )
    if tally.has_cells:  # a trained regressor's certificate has no counts of outcomes
        evidence = _pooled(evidence, verdict)
    reads = bool(settings.use_sensitive) or is_passed_on
    trace = trace_type(tally).of(candidate, evidence.tally, is_given=recipe.is_given, reads_groups=reads)
    evidence = replace(evidence, trace=trace)
    if not candidate.procedure.chains:
        evidence, verdict = _thinned(evidence, trace, verdict)
    record = _record("train", dataset, len(split.candidate), settings, evidence, verdict)
    record["inflation"] = float(settings.inflation)
    record["operating_point"] = recipe.point.describe()
    record["predicted_bound"] = finite(predicted)
    record["model"] = candidate.scorer.description
    record["digests"]["model"] = model
    record["notes"] += candidate.notes
    if trace.reads_groups:
        record["notes"].append(READS_THE_GROUP)
    if dataset.roster.unlabelled and UNLABELLED not in settings.tested_tables(dataset.roster):
        record["notes"].append("Every constraint needs labels, so the unlabelled rows were not used.")
    record["warnings"] += about_the_estimator(recipe)
    if verdict.passed:
        used = (
            dataset.take(np.sort(np.r_[split.candidate, split.safety]))
            if "unused" in record["rows"]
            else dataset
        )
        record["warnings"] += about_the_rows(used, settings.use_sensitive, candidate.scorer.columns)
    else:
        record["advice"] = advice(candidate, dataset.roster, settings)
    return Certificate(record)


def _pooled(evidence: Evidence, verdict: Verdict) -> Evidence:
    """As it may be stored. A comparison keeps its verdict only if all the rows give it the same."""
    if (tally := verdict.pooled) is None:
        return evidence
    pooled = replace(evidence, tally=tally, procedure=replace(evidence.procedure, vetoed=verdict.vetoed))
    if not (tally.pools and tally.pools.withheld.any()):
        return pooled
    both = enumerate(zip(verdicts(pooled, verdict), verdicts(evidence, verdict), strict=True))
    return replace(pooled, doubted=tuple(at for at, (own, whole) in both if own not in (UNDECIDED, whole)))


def _thinned(evidence: Evidence, trace: Trace | ValueTrace, verdict: Verdict) -> tuple[Evidence, Verdict]:
    """One model was tested, and comes first. A few others show the way to it."""
    places = np.linspace(trace.multipliers[0], trace.multipliers[-1], _MOST_UNTESTED)
    others = np.searchsorted(trace.multipliers, places).clip(max=len(trace.multipliers) - 1).tolist()
    models = list(dict.fromkeys([verdict.model, evidence.unconstrained, *others]))
    thinned = replace(
        evidence,
        procedure=replace(
            evidence.claim.rule.for_one_model(evidence.claim), vetoed=(0,) if verdict.vetoed else ()
        ),
        tally=evidence.tally.only(models),
        unconstrained=models.index(evidence.unconstrained),
        trace=trace.only(np.array(models)),
        errors=evidence.errors
        and evidence.errors | {"models": [evidence.errors["models"][at] for at in models]},
    )
    return thinned, replace(verdict, model=0, certified=(0,) if verdict.passed else ())


def _record(
    kind: str, dataset: Sample, candidate_rows: int, settings: Settings, evidence: Evidence, verdict: Verdict
) -> dict[str, Any]:
    claim, safety_rows, found = evidence.claim, int(evidence.tally.sizes.sum()), findings(evidence, verdict)
    unused = len(dataset) - candidate_rows - safety_rows
    notes, warnings = about_the_inequality(claim)
    notes = [*dataset.notes, *notes, *about_the_pools(evidence.tally.pools)]
    if verdict.passed:
        warnings += about_the_evidence(evidence, verdict.model)
        notes += about_the_groups(claim, dataset.strata)
    shown, is_open = verdicts(evidence, verdict), not (verdict.passed or claim.is_descriptive)
    return {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "passed": found["passed"],
        "issued": datetime.now(UTC).date().isoformat(),
        "subject": {"file": None, "label": dataset.label_name or None},
        "predicted_bound": None,
        "actual_bound": found["actual_bound"],
        "delta": float(settings.delta),
        "variant": evidence.variant.name,
        "inequality": claim.inequality.name,
        "own_inequality": claim.inequality.is_supplied,
        "seed": int(settings.seed),
        "attempts": 1,
        "rows": {"total": len(dataset), "candidate": candidate_rows, "safety": safety_rows}
        | ({"unused": unused} if unused else {}),
        **({} if dataset.person is None else {"people": int(dataset.person.max()) + 1}),
        "labels": dict(zip(("negative", "positive"), map(value_text, dataset.classes), strict=False)) or None,
        **found,
        "verdicts": shown,
        **(
            {"rows_to_decide": rows_to_decide(evidence, evidence.tally.only([verdict.model]), shown)}
            if is_open
            else {}
        ),
        **({"untested_groups": untested} if (untested := _untested_groups(dataset, evidence)) else {}),
        "model": None,
        "notes": notes,
        "warnings": warnings,
        "reasons": [] if verdict.passed else reasons(evidence, verdict, shown),
        "advice": [],
        "digests": {"data": dataset.digest, "model": None},
        "versions": dict(_versions()),
        "evidence": write_evidence(evidence),
    }


def _untested_groups(dataset: Sample, evidence: Evidence) -> list[dict[str | None, str]]:
    """Those of the data that have no tested row, so that the counts cannot show them."""
    tested = evidence.tally.strata
    return [
        dict(group)
        for family in evidence.claim.families(tested)
        for group in sorted(set(dataset.strata.groups(family)) - set(tested.groups(family)))
    ]


@cache
def _versions() -> dict[str, str]:
    names = ("fair-seldonian-pipeline", "numpy", "scipy", "pandas", "scikit-learn")
    versions = {"python": platform.python_version()}
    for name in names:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = "not installed"
    return versions
