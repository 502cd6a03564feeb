"""Puts a verdict, its evidence and its circumstances on one record.

The bounds, the verdict on each comparison and the advice take longer than the test, so they wait until asked for.
"""

import hashlib
import inspect
import platform
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from ..data.independence import FEWEST_ROWS
from ..data.leakage import label_copies
from ..data.outputs import MEDIAN, CutOff
from ..data.sample import Sample
from ..findings import Finding, finding
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..guarantee.groups import UNLABELLED, applicant_strata, labelled_strata
from ..guarantee.inequalities import Supplied
from ..guarantee.rows import DecisionRows, PredictionRows
from ..guarantee.rules import is_settled_by_counts
from ..guarantee.safety import Claim, Verdict
from ..guarantee.split import Split
from ..guarantee.statistics import SufficientStatistics
from ..guarantee.verdicts import UNDECIDED
from ..models.model import Model
from ..models.responses import frozen_parts, is_fitted
from ..options import Options
from ..selection.search import Candidate
from ..selection.specification import ModelSpecification
from ..spelling import value_text
from .advice import Advice
from .diagnosis import reasons_of, unmentioned_groups, warnings_of
from .evidence import Evidence, write_evidence
from .figures import finite, rows_to_decide, tested_figures, verdicts
from .record import (
    FORMAT_VERSION,
    CertificateRecord,
    Circumstances,
    ErrorsRecord,
    OperatingPointRecord,
    PathRecord,
    RowCounts,
    RowsToDecide,
)
from .view import comparison_table

_MOST_UNTESTED = 24  # models kept as alternatives where only one was tested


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
        return verdicts(self.evidence, self.verdict.passed, self.verdict.model)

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
    sample: Sample, options: Options, evidence: Evidence, verdict: Verdict, attempts: int, decisions: str
) -> Draft | CertificateRecord:
    """`decisions` is their digest."""
    evidence = _pooled(_with_errors(evidence), verdict)
    evidence = replace(evidence, above_median=_above_median(evidence.stats, options.low_is_positive))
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
    sample: Sample,
    split: Split,
    options: Options,
    candidate: Candidate,
    stats: SufficientStatistics,
    verdict: Verdict,
    model: Model,
    attempts: int,
) -> Draft | CertificateRecord:
    specification, predicted = options.specification, partial(candidate.predicted_bound, verdict.model)
    start = candidate.path.unconstrained
    evidence = _with_errors(Evidence(candidate.variant, candidate.claim, candidate.procedure, stats, start))
    if stats.has_cells:  # of predictions, no count of outcomes is kept
        evidence = _pooled(evidence, verdict)
    path = _path_record(candidate, evidence.stats, specification.is_given, model.reads_groups)
    evidence, verdict = replace(evidence, path=path), replace(verdict, pooled=None)
    if not candidate.procedure.sequences:
        evidence, verdict = _thinned(evidence, path, verdict)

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
        known["warnings"] += _label_copies(sample, split, model)
    circumstances = Circumstances(
        kind="train",
        attempts=attempts,
        inflation=float(options.inflation),
        operating_point=OperatingPointRecord(**specification.point.describe()),
        model=candidate.scorer.description,
        **known,
    )
    advice = None if verdict.passed else Advice.of(candidate, frame, options)
    return Draft(circumstances, evidence, verdict, predicted, advice).without_rows()


def _circumstances(
    sample: Sample, candidate_rows: int, options: Options, evidence: Evidence, verdict: Verdict
) -> dict[str, Any]:
    """Those that an audit and a training have alike."""
    claim, stats = evidence.claim, evidence.stats
    notes, warnings = _about_the_inequality(claim)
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
        "labels": dict(zip(("negative", "positive"), map(value_text, sample.classes), strict=False)) or None,
        "untested_groups": untested,
        "notes": [*sample.notes, *notes],
        "warnings": warnings,
        "digests": {"data": sample.digest, "model": None},
        "versions": _versions(),
    }


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in ("fair-seldonian-pipeline", "numpy", "scipy", "pandas", "scikit-learn"):
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = "not installed"
    return versions


def _pooled(evidence: Evidence, verdict: Verdict) -> Evidence:
    """As it may be stored. A comparison keeps its verdict only if all the rows give it the same."""
    stats = verdict.pooled
    if stats is None:
        return evidence
    pooled = replace(evidence, stats=stats, procedure=replace(evidence.procedure, vetoed=verdict.vetoed))
    if not (stats.pools and stats.pools.withheld.any()):
        return pooled
    own, whole = (verdicts(each, verdict.passed, verdict.model) for each in (pooled, evidence))
    return replace(
        pooled, doubted=tuple(at for at, each in enumerate(own) if each not in (UNDECIDED, whole[at]))
    )


def _thinned(evidence: Evidence, path: PathRecord, verdict: Verdict) -> tuple[Evidence, Verdict]:
    """One model was tested, and comes first. A few others show the way to it."""
    places = np.linspace(path.multipliers[0], path.multipliers[-1], _MOST_UNTESTED)
    others = np.searchsorted(path.multipliers, places).clip(max=len(path.multipliers) - 1).tolist()
    start = evidence.unconstrained or 0
    models = list(dict.fromkeys([verdict.model, start, *others]))
    alone, errors = evidence.claim.rule.for_one_model(evidence.claim), evidence.errors
    thinned = replace(
        evidence,
        procedure=replace(alone, vetoed=(0,) if verdict.vetoed else ()),
        stats=evidence.stats.only(models),
        unconstrained=models.index(start),
        path=path.only(models),
        errors=errors and ErrorsRecord(models=[errors.models[at] for at in models], constant=errors.constant),
    )
    return thinned, replace(verdict, model=0, certified=(0,) if verdict.passed else ())


def _path_record(
    candidate: Candidate, stats: SufficientStatistics, is_given: bool, reads_groups: bool
) -> PathRecord:
    path, rows = candidate.path, stats.rows
    own: dict[str, Any] = {"multipliers": path.multipliers.tolist(), "offsets": path.offsets.tolist()}
    if isinstance(rows, PredictionRows):
        applicants, start = applicant_strata(stats.strata)[rows.stratum], rows.predictions[path.unconstrained]
        shifts = (np.abs(each - start)[applicants].mean() for each in rows.predictions)
        own["shifts"] = _rough(shifts, applicants.sum())
    if isinstance(rows, DecisionRows):
        refused = ~rows.decisions[path.unconstrained]
        own["gained"] = stats.count_by_part(rows.stratum[refused], rows.decisions[:, refused]).tolist()
        own["costs"] = candidate.loss.describe()
        cells = path.counts[:, labelled_strata(candidate.strata)].sum(axis=1)
        if cells[0].sum() >= FEWEST_PEOPLE and not labelled_strata(stats.strata).any():
            own["candidate_cells"] = cells.tolist()
    return PathRecord(**own, is_given=is_given, reads_groups=reads_groups)


def _with_errors(evidence: Evidence) -> Evidence:
    """Of predictions on the labelled rows: each model's MSE, and that of the best constant."""
    rows = evidence.stats.rows
    if not isinstance(rows, PredictionRows):
        return evidence
    labelled = labelled_strata(evidence.stats.strata)[rows.stratum]
    labels = rows.labels[labelled]
    if len(labels) < FEWEST_PEOPLE:
        return evidence
    by_model = _rough((np.mean((each[labelled] - labels) ** 2) for each in rows.predictions), len(labels))
    return replace(
        evidence, errors=ErrorsRecord(models=by_model, constant=_rough([labels.var()], len(labels))[0])
    )


def _rough(means: Iterable[float], rows: int) -> list[float]:
    """With too few digits for one of their rows to show."""
    digits = min(max(len(str(rows)), 2), 4)
    return [float(f"{each:.{digits}g}") for each in means]


def _above_median(stats: SufficientStatistics, low_is_positive: bool) -> list[int] | None:
    """The median itself is one person's value, and is not kept."""
    rows = stats.rows
    if not isinstance(rows, PredictionRows):
        return None
    values = -rows.predictions[0] if low_is_positive else rows.predictions[0]
    above = values > np.median(values)
    if stats.pools is not None:
        above &= stats.pools.keeps(rows.stratum)
    return stats.count_by_part(rows.stratum, above[None])[0].tolist()


def _label_copies(sample: Sample, split: Split, model: Model) -> list[Finding]:
    if len(split.candidate) + len(split.safety) < len(sample):
        sample = sample.take(np.sort(np.r_[split.candidate, split.safety]))
    read = model.scorer.columns
    return [
        finding("label_copy", column=name, label=sample.label_name)
        for name in label_copies(sample, sample.inputs(model.use_sensitive))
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
