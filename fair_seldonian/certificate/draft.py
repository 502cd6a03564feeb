"""Puts a verdict, its evidence and its circumstances on one record.

The bounds, the verdict on each comparison and the advice take longer than the test, so they wait until asked for.
"""

import hashlib
import inspect
import platform
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.independence import FEWEST_ROWS
from ..data.outputs import MEDIAN, CutOff
from ..data.sample import Sample
from ..data.targets import Target
from ..findings import Finding, finding
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..guarantee.groups import UNLABELLED
from ..guarantee.inequalities import Supplied
from ..guarantee.rules import is_settled_by_counts
from ..guarantee.safety import Claim, Verdict
from ..guarantee.split import Split
from ..guarantee.statistics import SufficientStatistics
from ..models.model import Model
from ..models.responses import frozen_parts, is_fitted
from ..options import Options
from ..selection.search import Candidate
from ..selection.specification import ModelSpecification
from ..spelling import value_text
from .adjustment import described
from .advice import Advice
from .diagnosis import about_own_measures, reasons_of, unmentioned_groups, warnings_of
from .evidence import Evidence, finite
from .figures import rows_to_decide, tested_figures
from .population import audited_population, population_of
from .record import (
    FORMAT_VERSION,
    CertificateRecord,
    Circumstances,
    ErrorsRecord,
    OperatingPointRecord,
    RowCounts,
    RowsToDecide,
)
from .serialization import evidence_type, write_evidence
from .view import comparison_table

_MOST_UNTESTED = 24  # models kept as alternatives where only one was tested


class Judgement(NamedTuple):
    """A safety test of a path."""

    verdict: Verdict
    stats: SufficientStatistics
    model: Model  # that the verdict is about, certified or not
    candidate: Candidate  # with the procedure as it was run
    rows: Sample  # the safety rows, and then their bases and tilts
    base: np.ndarray
    tilt: np.ndarray


@dataclass(frozen=True)
class Draft:
    circumstances: Circumstances
    evidence: Evidence
    verdict: Verdict
    predicted_bound: Callable[[], float | None] = lambda: None
    advice: Advice | None = None

    def without_rows(self) -> "Draft | CertificateRecord":
        """A test that reads the rows themselves cannot wait. After a pass, the transcript has all that is needed."""
        claim = self.evidence.claim
        is_transcribed = self.verdict.passed and not claim.inequality.is_supplied
        if not (is_transcribed or is_settled_by_counts(claim)):
            return self.record
        evidence = replace(self.evidence, stats=replace(self.evidence.stats, rows=None))
        return replace(self, evidence=evidence, verdict=replace(self.verdict, pooled=None))

    @cached_property
    def verdicts(self) -> list[str]:
        return self.evidence.verdicts(self.verdict.passed, self.verdict.model)

    @cached_property
    def rows_to_decide(self) -> RowsToDecide | None:
        if self.verdict.passed or self.evidence.claim.is_descriptive:
            return None
        return rows_to_decide(self.evidence, self.verdict.model, self.verdicts)

    def comparisons(self) -> pd.DataFrame:
        return comparison_table(self.evidence, self.verdict.model, self.verdicts, self.rows_to_decide)

    @cached_property
    def record(self) -> CertificateRecord:
        figures = tested_figures(self.evidence, self.verdict)
        figures |= {"verdicts": self.verdicts, "rows_to_decide": self.rows_to_decide}
        figures["reasons"] = reasons_of(self.evidence, self.verdict, figures["actual_bound"], self.verdicts)
        figures["predicted_bound"] = finite(self.predicted_bound())
        figures["advice"] = self.advice.findings() if self.advice else []
        # Last, since all of the above may add to the transcript.
        return CertificateRecord(**dict(self.circumstances) | figures, evidence=write_evidence(self.evidence))


def audit_draft(
    sample: Sample,
    split: Split,
    options: Options,
    evidence: Evidence,
    verdict: Verdict,
    attempts: int,
    decisions: str,
) -> Draft | CertificateRecord:
    """`decisions` is their digest."""
    evidence = evidence.after_audit(verdict, options.low_is_positive)
    evidence = replace(evidence, population=audited_population(sample, split, evidence.claim))
    known = _circumstances(sample, 0, options, evidence, verdict)
    cut_off = options.cut_off
    if cut_off is None and options.low_is_positive:
        cut_off = CutOff(MEDIAN, low_is_positive=True)
    known["subject"] |= {"outputs": sample.outputs_name, "cut_off": cut_off and asdict(cut_off)}
    known["digests"]["decisions"] = decisions
    if sample.is_labelled is None and len(sample) >= FEWEST_ROWS and (sample.labels == sample.outputs).all():
        known["warnings" if evidence.claim.reads_labels else "notes"].append(finding("labels_equal_outputs"))
    circumstances = Circumstances(kind="audit", attempts=attempts, model=None, **known)
    return Draft(circumstances, evidence, verdict).without_rows()


def training_draft(
    sample: Sample, split: Split, options: Options, judged: Judgement, attempts: int
) -> Draft | CertificateRecord:
    verdict, stats, model, candidate, rows, base, tilt = judged
    specification, predicted = options.specification, partial(candidate.predicted_bound, verdict.model)
    claim, path = candidate.claim, candidate.path
    evidence = evidence_type(claim)(candidate.variant, claim, candidate.procedure, stats, path.unconstrained)
    evidence = evidence.after_training(
        verdict,
        candidate,
        rows.outputs if specification.is_given else base,
        multipliers=path.multipliers.tolist(),
        offsets=path.offsets.tolist(),
        is_given=specification.is_given,
        reads_groups=model.reads_groups,
    )
    evidence = replace(evidence, population=population_of(sample, split))
    verdict = replace(verdict, pooled=None)
    if not (candidate.procedure.sequences or candidate.cuts_by_group):
        evidence, verdict = _thinned(evidence, verdict)
    known = _circumstances(sample, len(split.candidate), options, evidence, verdict)
    known["notes"] += candidate.notes
    if model.reads_groups:
        known["notes"].append(finding("reads_groups"))
    frame = sample.sampling_frame
    if frame.unlabelled and UNLABELLED not in options.tested_tables(frame):
        known["notes"].append(finding("unlabelled_rows_unused"))
    known["warnings"] += estimator_warnings(specification)
    if verdict.passed:
        known["digests"]["model"] = model.digest
        known["adjustment"] = described(model, rows, tilt)
        known["warnings"] += _label_copies(sample, split, model)
    circumstances = Circumstances(
        kind="train",
        attempts=attempts,
        inflation=float(options.inflation),
        operating_point=OperatingPointRecord(**specification.point.describe()),
        model=candidate.scorer.description,
        **known,
    )
    advice = None if verdict.passed else Advice(candidate, frame, options)
    return Draft(circumstances, evidence, verdict, predicted, advice).without_rows()


def _circumstances(
    sample: Sample, candidate_rows: int, options: Options, evidence: Evidence, verdict: Verdict
) -> dict[str, Any]:
    """Those that an audit and a training have alike."""
    claim, stats = evidence.claim, evidence.stats
    notes, warnings = _about_the_inequality(claim)
    notes += about_own_measures(claim)
    if stats.pools is not None and stats.pools.withheld.any():
        notes.append(finding("rows_withheld", rows=stats.pools.withheld.sum(), fewest=FEWEST_PEOPLE))
    if verdict.passed:
        warnings += warnings_of(evidence, verdict.model)
        notes += unmentioned_groups(claim, sample.strata)
    safety_rows = int(stats.sizes.sum())
    unused = len(sample) - candidate_rows - safety_rows
    untested = [
        dict(group)
        for grouping in claim.groupings(stats.strata)
        for group in sorted(set(sample.strata.groups(grouping)) - set(stats.strata.groups(grouping)))
    ]
    return {
        "format_version": FORMAT_VERSION,
        "passed": bool(verdict.passed),
        "issued": datetime.now(UTC).date().isoformat(),
        "subject": {"file": None, "label": sample.label_name or None},
        "delta": float(options.delta),
        "variant": evidence.variant.name,
        "inequality": claim.inequality.name,
        "own_inequality": claim.inequality.is_supplied,
        "approximate": claim.inequality.is_approximate,
        "seed": options.seed,
        "options": options.others(),
        "rows": RowCounts(total=len(sample), candidate=candidate_rows, safety=safety_rows, unused=unused),
        "people": None if sample.person is None else int(sample.person.max()) + 1,
        "labels": _labels(sample.target),
        "population": evidence.population,
        "untested_groups": untested,
        "notes": [*sample.notes, *notes],
        "warnings": warnings,
        "digests": {"data": sample.digest, "model": None},
        "versions": _versions(),
    }


def _labels(target: Target) -> dict[str, Any] | None:
    classes = list(map(value_text, target.classes))
    if len(classes) > 2:
        positive = None if target.positive is None else value_text(target.positive)
        return {"classes": classes, "positive": positive}
    return dict(zip(("negative", "positive"), classes, strict=False)) or None


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in ("fair-seldonian-pipeline", "numpy", "scipy", "pandas", "scikit-learn"):
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = "not installed"
    return versions


def _thinned(evidence: Evidence, verdict: Verdict) -> tuple[Evidence, Verdict]:
    """One model was tested, and comes first. A few others show the way to it."""
    path = evidence.path
    assert path is not None
    places = np.linspace(path.multipliers[0], path.multipliers[-1], _MOST_UNTESTED)
    others = np.searchsorted(path.multipliers, places).clip(max=len(path.multipliers) - 1).tolist()
    models = list(dict.fromkeys([verdict.model, evidence.start, *others]))
    alone, errors = evidence.claim.rule.for_one_model(evidence.claim), evidence.errors
    thinned = replace(
        evidence,
        procedure=replace(alone, vetoed=(0,) if verdict.vetoed else ()),
        stats=evidence.stats.only(models),
        unconstrained=models.index(evidence.start),
        path=path.only(models),
        errors=errors and ErrorsRecord(models=[errors.models[at] for at in models], constant=errors.constant),
    )
    return thinned, replace(verdict, model=0, certified=(0,) if verdict.passed else ())


def _label_copies(sample: Sample, split: Split, model: Model) -> list[Finding]:
    if len(split.candidate) + len(split.safety) < len(sample):
        sample = sample.take(np.sort(np.r_[split.candidate, split.safety]))
    read = model.scorer.columns
    return [
        finding("label_copy", column=name, label=sample.label_name)
        for name in sample.label_copies(model.use_sensitive)
        if read is None or name in read
    ]


def _about_the_inequality(claim: Claim) -> tuple[list[Finding], list[Finding]]:
    """For a user's own: a note that tells it from others of its name, and a warning if it is plainly wrong."""
    own, notes, warnings = claim.inequality, list[Finding](), list[Finding]()
    if not isinstance(own, Supplied):
        return notes, warnings
    state = getattr(own.given, "__dict__", {}).items()
    facts: list[Any] = [
        f"{key}={value!r}" for key, value in state if isinstance(value, int | float) and key[0] != "_"
    ]
    with suppress(OSError, TypeError, KeyError):  # a notebook's class has no file
        source = inspect.getsource(sys.modules[type(own.given).__module__])
        facts.append(finding("source_file", digest=hashlib.sha256(source.encode()).hexdigest()))
    if facts:
        notes.append(finding("own_inequality_had", inequality=own.name, facts=facts))
    if own.is_refuted(claim.delta):
        warnings.append(finding("inequality_refuted", inequality=own.name))
    return notes, warnings


def estimator_warnings(specification: ModelSpecification) -> list[Finding]:
    estimator = specification.options.estimator
    if estimator is None or specification.is_trained:
        return []
    if frozen_parts(estimator):
        return [finding("frozen_part")]
    if is_fitted(estimator):
        return [finding("fitted_again")]
    return []
