"""Runs the safety test again from a certificate's own evidence.

This shows that the verdict and the figures follow from the counts. It cannot show that the counts
are true, or that the procedure was fixed before they were seen.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

from ..constraints.text import group_name
from ..guarantee.cuts import Census
from ..guarantee.safety import Verdict, safety_test
from ..models.model import Model, choices_digest
from ..models.scorer import reads_groups
from ..spelling import MOST_LISTED, listing, quote
from .cautions import READS_THE_GROUP, about_the_evidence, unmentioned
from .diagnosis import reasons
from .evidence import Evidence, read_counts, read_evidence
from .findings import counted_findings, findings, verdicts
from .overview import returned_model
from .record import Certificate

Record = dict[str, Any]
# Of a record that has them.
_FROM_THE_EVIDENCE = (
    "certified_models",
    "outcomes",
    "changes",
    "disclosure",
    "tested_on",
    "costs",
    "range",
    "mse",
)


def verify_certificate(certificate: Certificate) -> list[str]:
    """The discrepancies; none if the certificate holds."""
    record = certificate.to_dict()
    try:
        if record.get("own_inequality"):
            return _without_the_inequality(record)
        evidence = read_evidence(record)
        verdict = safety_test(evidence.claim, evidence.procedure, evidence.tally)
        recomputed = findings(evidence, verdict)
        safety_rows, candidate_rows = int(evidence.tally.sizes.sum()), record["rows"]["candidate"]
        unused = {"unused": record["rows"]["unused"]} if "unused" in record["rows"] else {}
        recomputed["rows"] = {
            "total": candidate_rows + safety_rows + unused.get("unused", 0),
            "candidate": candidate_rows,
            "safety": safety_rows,
            **unused,
        }
        recomputed |= {key: None for key in _FROM_THE_EVIDENCE if key in record and key not in recomputed}
        recomputed |= {"verdicts": verdicts(evidence, verdict)} if "verdicts" in record else {}
        recomputed["reasons"] = (
            [] if verdict.passed else reasons(evidence, verdict, recomputed.get("verdicts"))
        )
        problems = [
            *(
                problem
                for key, value in recomputed.items()
                for problem in _differences(key, record[key], value)
            ),
            *_impossibilities(record, evidence),
            *_wrong_cuts(evidence),
            *(_omissions(record, evidence, verdict) if verdict.passed else ()),
        ]
        return problems or _unreadable(certificate)
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        return [f"The evidence cannot be used: {error if isinstance(error, ValueError) else repr(error)}"]


def contradictions(certificate: Certificate, model: Model) -> Iterator[str]:
    """What the certificate says of the model that it binds, and the model shows to be false."""

    def outline(description: object) -> str:
        # How an estimator prints its settings depends on versions and options.
        return re.sub(r"\(.*\)(?=, with a (threshold|shift) that)", "", str(description))

    record = certificate.to_dict()
    if outline(record["model"]) != outline(model.scorer.description):
        yield f"model is stated as {record['model']!r}, but it is {model.scorer.description!r}"
    reads = model.use_sensitive or reads_groups(model.scorer, model.sensitive_names)
    if reads and READS_THE_GROUP not in record["notes"]:
        yield f"A note is missing: {READS_THE_GROUP}"
    path = record["evidence"].get("path")
    choices = path and choices_digest(path["multipliers"], path["offsets"], record["certified_models"])
    if model.choices not in (None, choices):
        yield "The certified alternatives are not those that the model was certified with"
    if path:
        at = returned_model(record)
        if at is None or (path["multipliers"][at], path["offsets"][at]) != (model.multiplier, model.offset):
            yield "The model is not the one of the path that the certificate reports on"
        if path["reads_groups"] != reads:
            yield "The certificate misstates whether the model reads the groups"
    # With unlabelled rows, the strata have a last column for the table.
    for known, stated in zip(model.groups, zip(*record["evidence"]["strata"], strict=True), strict=False):
        if strangers := sorted(set(stated) - set(known)):
            yield f"The model was trained on the groups {listing(known)}, not {listing(strangers)}"


def _impossibilities(record: Record, evidence: Evidence) -> Iterator[str]:
    """What the evidence does not fix must still be something that a run could have given."""

    def is_count(value: object, least: int) -> bool:
        return type(value) is int and value >= least

    def is_digest(value: object) -> bool:
        return bool(re.fullmatch("[0-9a-f]{64}", str(value)))

    is_audit, candidate, digests = record["kind"] == "audit", record["rows"]["candidate"], record["digests"]
    predicted, labels = record["predicted_bound"], record["labels"]
    # An audit tests one model, and has no candidate rows to find an unconstrained one on.
    looks_audited = evidence.unconstrained is None and len(evidence.tally.counts) == 1
    possible = {
        "kind": record["kind"] == ("audit" if looks_audited else "train"),
        "rows": is_count(candidate, 0)
        and (candidate == 0) == is_audit
        and is_count(record["rows"].get("unused", 1), 1),
        "people": "people" not in record
        or (
            is_count(record["people"], candidate + evidence.tally.sizes.sum())
            and record["people"] <= record["rows"]["total"]
        ),
        "format_version": record["format_version"] >= evidence.claim.edition,
        "operating_point": record.get("costs") in (None, record.get("operating_point", record).get("costs")),
        "issued": bool(re.fullmatch(r"\d{4}-\d\d-\d\d", str(record.get("issued", "0000-00-00")))),
        "subject": all(isinstance(each, str | None) for each in record.get("subject", {}).values()),
        "attempts": is_count(record["attempts"], 1),
        "seed": is_count(record["seed"], 0),
        "predicted_bound": predicted is None
        or (type(predicted) is float and math.isfinite(predicted) and not is_audit),
        "inflation": 0 <= record.get("inflation", 0) < math.inf,
        "labels": labels is None
        if evidence.claim.statistics
        else labels.keys() == {"negative", "positive"}
        and len(set(labels.values())) == 2
        and all(isinstance(v, str) for v in labels.values()),
        "model": record["model"] is None if is_audit else isinstance(record["model"], str),
        "digests": is_digest(digests["data"])
        and is_digest(digests.get("decisions")) == is_audit
        and is_digest(digests["model"]) == (record["passed"] is True and not is_audit),
        **{
            key: isinstance(record[key], list) and all(isinstance(text, str) for text in record[key])
            for key in ("notes", "warnings", "advice")
        },
    }
    return (
        f"{key} is stated as {record.get(key)!r}, which no run gives"
        for key, ok in possible.items()
        if not ok
    )


def _unreadable(certificate: Certificate) -> list[str]:
    """What is taken as stated must still be of a form that can be shown."""
    try:
        certificate.explain(), certificate.comparisons
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        return [f"Part of it cannot be read: {error!r}"]
    return []


def _wrong_cuts(evidence: Evidence) -> Iterator[str]:
    """In training the candidate rows decided, and the certificate has no count of those."""
    census = Census(evidence.tally.strata, evidence.tally.sizes)
    for cut in evidence.claim.cuts if evidence.is_audit else ():
        for group in sorted(set(cut.left_out) - set(census.small(cut.family, cut.left_out, cut.min_share))):
            yield f"{group_name(group)} is said to be under min_share, but the counts show that it is not"


def _omissions(record: Record, evidence: Evidence, verdict: Verdict) -> Iterator[str]:
    if evidence.trace and evidence.trace.reads_groups and READS_THE_GROUP not in record["notes"]:
        yield f"A note is missing: {READS_THE_GROUP}"
    for warning in about_the_evidence(evidence, verdict.model):
        if warning not in record["warnings"]:
            yield f"The evidence calls for a warning that is missing: {warning}"
    for column, groups in unmentioned(evidence.claim, evidence.tally.strata).items():
        # The note may also name groups that only the candidate rows had, and cuts a long list short.
        note = next((each for each in record["notes"] if each.startswith(f"In {column}, no constraint ")), "")
        is_cut = re.search(r" and \d+ more\.$", note) and note.count(", ") >= MOST_LISTED
        for group in () if is_cut else groups or ():
            if quote(group) not in note:
                yield f"No note says that the constraints leave out {quote(group)} in {column}"


def _without_the_inequality(record: Record) -> list[str]:
    """Never empty. Which model passed cannot be worked out, so the figures must be those of some tested model."""
    evidence = read_counts(record)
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
