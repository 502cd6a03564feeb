"""Runs the safety test again from a certificate's own evidence. It compares facts, and never sentences.

This shows that the verdict and the figures follow from the counts. It cannot show that the counts are true, or that
the procedure was fixed before they were seen.

Also taken as stated: a transcript's rounds once they are shown possible, what withheld rows overruled, the date, names,
attempts and options, an audit's labels and cut-off, a regressor's range, overall MSE and shifts, all that came of the
candidate rows, the rows to decide, what drives the adjustment, and notes about the file, the features or the estimator.
So is the population that weights or shares describe, once the tested rows could be a sample of it.
"""

import math
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from ..constraints.formulas import group_name
from ..errors import DAMAGE
from ..findings import AS_WRITTEN, Finding, finding, sentences
from ..guarantee.groups import GroupCounts
from ..guarantee.safety import Verdict
from ..models.model import Model, choices_digest
from ..spelling import listing, quote
from .adjustment import restated
from .diagnosis import about_own_measures, reasons_of, unmentioned_groups, warnings_of
from .evidence import Evidence
from .figures import counted_figures, tested_figures
from .population import fits_the_counts
from .record import CertificateRecord
from .serialization import read_evidence
from .summary import summary
from .view import CertificateView

# The bound comes from a root search, whose last digits vary by machine. A finding's figures are for reading.
_EXACTLY = {"rel_tol": 1e-9, "abs_tol": 1e-12}
_AS_A_BOUND = {"rel_tol": 1e-9, "abs_tol": 2e-4}
_AS_READ = {"rel_tol": 6e-3, "abs_tol": 6e-4}


def discrepancies(record: CertificateRecord) -> list[str]:
    """Empty if the certificate holds."""
    try:
        evidence = read_evidence(record)
        if record.own_inequality:
            return _without_the_inequality(record, evidence)
        verdict = evidence.test()
        problems = _misstated(record, _recomputed(record, evidence, verdict))
        problems += [
            f"{key} is stated as {record.to_dict().get(key)!r}, which no run gives"
            for key in _impossible(record, evidence)
        ]
        problems += _wrong_exclusions(evidence)
        problems += [
            f"A note is missing: {each}"
            for each in about_own_measures(evidence.claim)
            if each not in record.notes
        ]
        if verdict.passed:
            problems += _omissions(record, evidence, verdict)
    except DAMAGE as error:
        return [f"The evidence cannot be used: {error if isinstance(error, ValueError) else repr(error)}"]
    return problems or _unreadable(record)


def contradictions(record: CertificateRecord, model: Model) -> Iterator[str]:
    """What the certificate says of the model that it binds, and the model shows to be false."""
    if record.model is None or _differences("", _outline(record.model), _outline(model.scorer.description)):
        yield f"model is stated as {str(record.model)!r}, but it is {str(model.scorer.description)!r}"
    if model.reads_groups and not _notes_groups(record):
        yield f"A note is missing: {finding('reads_groups')}"
    if bool(record.evidence.windows) != bool(model.group_cut_offs):
        yield "The certificate misstates whether the model has a cut-off for each group"
    true = restated(model, record.adjustment) if record.issued_in_format > 2 else []
    if _differences("", list(map(dict, record.adjustment)), list(map(dict, true))):
        yield f"The certificate misstates the adjustment. {' '.join(sentences(true))}"
    path = record.evidence.path
    choices = path and choices_digest(path.multipliers, path.offsets, record.certified_models or ())
    if model.choices not in (None, choices):
        yield "The certified alternatives are not those that the model was certified with"
    if path:
        at = record.returned_model
        if at is None or (path.multipliers[at], path.offsets[at]) != (model.multiplier, model.offset):
            yield "The model is not the one of the path that the certificate reports on"
        if path.is_given != model.scorer.has_given_base:
            yield "The certificate misstates whether the model adjusts one that was made elsewhere"
        if path.reads_groups != model.reads_groups:
            yield "The certificate misstates whether the model reads the groups"
    # With unlabelled rows, the strata have a last column for the table.
    for known, stated in zip(model.groups, zip(*record.evidence.strata, strict=True), strict=False):
        if strangers := sorted(set(stated) - set(known)):
            yield f"The model was trained on the groups {listing(known)}, not {listing(strangers)}"


def as_shown(record: CertificateRecord) -> CertificateRecord:
    """A sentence cannot be checked. So if one stands for what follows from the evidence, that is worked out again."""
    derived = [
        *record.reasons,
        *(each.method for each in record.comparisons),
        *(each.on for each in record.spending),
    ]
    if record.own_inequality or all(each.written is None for each in derived):
        return record
    try:
        view = CertificateView(record)
        verdict = view.evidence.test()
        found = tested_figures(view.evidence, verdict)
        found["reasons"] = []
        if view.verdicts:  # without them, a violation would be worded as chance
            found["reasons"] = reasons_of(view.evidence, verdict, found["actual_bound"], view.verdicts)
    except DAMAGE:  # as `verify` then says
        return record
    return record.model_copy(update={key: found[key] for key in ("reasons", "comparisons", "spending")})


def _notes_groups(record: CertificateRecord) -> bool:
    return any(each.code == "reads_groups" for each in record.notes)


def _outline(description: Finding) -> dict[str, Any]:
    """How an estimator prints its settings depends on versions and options, so only its class counts."""
    figures = dict(description.figures, code=description.code)
    if "estimator" in figures:
        figures["estimator"] = str(figures["estimator"]).partition("(")[0]
    if figures.get("columns") is not None:
        figures["columns"] = ", ".join(map(str, figures["columns"]))
    return figures


def _recomputed(record: CertificateRecord, evidence: Evidence, verdict: Verdict) -> dict[str, Any]:
    found, rows = tested_figures(evidence, verdict), record.rows
    safety = int(evidence.stats.sizes.sum())
    found["rows"] = rows.model_copy(update={"safety": safety, "total": rows.candidate + safety + rows.unused})
    if record.verdicts is not None:
        found["verdicts"] = evidence.verdicts(verdict.passed, verdict.model)
    if verdict.passed or not record.reasons or any(each.written is None for each in record.reasons):
        found["reasons"] = reasons_of(evidence, verdict, found["actual_bound"], found.get("verdicts"))
    return found


def _misstated(record: CertificateRecord, found: dict[str, Any]) -> list[str]:
    return [
        problem for key, value in found.items() for problem in _differences(key, getattr(record, key), value)
    ]


def _differences(path: str, stated: Any, found: Any, tolerance: dict[str, float] = _EXACTLY) -> list[str]:
    if isinstance(stated, Finding) and isinstance(found, Finding):
        if stated.code == AS_WRITTEN and stated.written is not None:  # `as_shown` replaces it
            return []
        stated, tolerance = stated.model_copy(update={"written": None}), _AS_READ
    if isinstance(stated, BaseModel) and type(stated) is type(found):
        stated, found = dict(stated), dict(found)
    if isinstance(stated, dict) and isinstance(found, dict) and stated.keys() == found.keys():
        inner = [(f"{path}.{key}", stated[key], found[key]) for key in found]
    elif isinstance(stated, list) and isinstance(found, list) and len(stated) == len(found):
        inner = [(f"{path}[{at}]", *pair) for at, pair in enumerate(zip(stated, found, strict=True))]
    elif _agree(stated, found, _AS_A_BOUND if path == "actual_bound" else tolerance):
        return []
    else:
        return [f"{path} is stated as {stated!r}, but the evidence gives {found!r}"]
    return [problem for place, one, other in inner for problem in _differences(place, one, other, tolerance)]


def _agree(stated: Any, found: Any, tolerance: dict[str, float]) -> bool:
    if isinstance(found, float) and isinstance(stated, float | int):
        return math.isclose(stated, found, **tolerance)
    return type(stated) is type(found) and stated == found


def _impossible(record: CertificateRecord, evidence: Evidence) -> list[str]:
    """The fields that the evidence does not fix, and that hold what no run could have given."""
    rows, digests = record.rows, record.digests
    # An audit tests one model, and has no candidate rows to find an unconstrained one on.
    looks_audited = evidence.unconstrained is None and len(evidence.stats.counts) == 1
    possible = {
        "kind": record.is_audit == looks_audited,
        "rows": (rows.candidate == 0) == record.is_audit,
        "people": record.people is None or rows.candidate + rows.safety <= record.people <= rows.total,
        "operating_point": record.operating_point is None
        or record.costs in (None, record.operating_point.costs),
        "predicted_bound": record.predicted_bound is None or not record.is_audit,
        "population": record.population is None
        or (
            rows.safety <= record.population.rows <= rows.total
            and fits_the_counts(record.population, evidence)
        ),
        "labels": evidence.fits(record.labels),
        "model": (record.model is None) == record.is_audit,
        "digests": (digests.decisions is not None) == record.is_audit
        and (digests.model is not None) == (record.passed and not record.is_audit),
    }
    return [key for key, is_possible in possible.items() if not is_possible]


def _wrong_exclusions(evidence: Evidence) -> Iterator[str]:
    """In training the candidate rows decided, and the certificate has no count of those."""
    if not evidence.is_audit:
        return
    counts = GroupCounts(evidence.stats.strata, evidence.stats.sizes)
    for each in evidence.claim.exclusions:
        for group in sorted(
            set(each.left_out) - set(counts.small(each.grouping, each.left_out, each.min_share))
        ):
            yield f"{group_name(group)} is said to be under min_share, but the counts show that it is not"


def _omissions(record: CertificateRecord, evidence: Evidence, verdict: Verdict) -> Iterator[str]:
    if evidence.path and evidence.path.reads_groups and not _notes_groups(record):
        yield f"A note is missing: {finding('reads_groups')}"
    for warning in warnings_of(evidence, verdict.model):
        if not any(
            each.code == warning.code and not _differences("", each, warning) for each in record.warnings
        ):
            yield f"The evidence calls for a warning that is missing: {warning}"
    # A note may also name groups that only the candidate rows had.
    noted = {
        each.figures["column"]: each.figures["groups"]
        for each in record.notes
        if each.code == "groups_not_mentioned"
    }
    for note in unmentioned_groups(evidence.claim, evidence.stats.strata):
        column = note.figures["column"]
        for group in note.figures["groups"]:
            if group not in noted.get(column, ()):
                yield f"No note says that the constraints leave out {quote(group)} in {column}"


def _unreadable(record: CertificateRecord) -> list[str]:
    """What is taken as stated must still be of a form that can be shown."""
    try:
        view = CertificateView(record)
        summary(view), view.comparisons()
        sentences([*filter(None, [record.model]), *record.adjustment, *(each.on for each in record.spending)])
    except DAMAGE as error:
        return [f"Part of it cannot be read: {error!r}"]
    return []


def _without_the_inequality(record: CertificateRecord, evidence: Evidence) -> list[str]:
    """Never empty. Which model passed cannot be worked out, so the figures must be those of some tested model."""
    by_model = (
        _misstated(record, counted_figures(evidence, model)) for model in range(len(evidence.stats.counts))
    )
    return [
        f"It rests on its author's own inequality, {record.inequality!r}. verify imports no code that a "
        "certificate names, and could not show that such code is valid, so it cannot vouch for the verdict",
        *(min(by_model, key=len) or ["Only its counts and rates could be checked, and they agree"]),
    ]
