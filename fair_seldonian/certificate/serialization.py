"""The claim, the procedure and the sufficient statistics: to their record, and back to what the safety test takes.

Reading raises ValueError for anything that no rows could have given.
"""

import base64
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..guarantee.disclosure import FEWEST_PEOPLE, Pools
from ..guarantee.expression import Constant, Estimand, Expression, Operation
from ..guarantee.groups import ExcludedGroups, Strata, audited_delta
from ..guarantee.hedged_bet import COLUMNS
from ..guarantee.inequalities import Inequality, bound_for
from ..guarantee.measures import MEASURES, Catalogue, OwnMeasure
from ..guarantee.safety import Claim, FixedSequence, Procedure, Window
from ..guarantee.statistics import SufficientStatistics, Transcript
from ..migrations.certificates import as_issued
from ..variants import variant_named
from .decisions import DecisionEvidence
from .evidence import Evidence, by_stratum, read_group
from .multiclass import MulticlassEvidence
from .predictions import PredictionEvidence
from .record import CertificateRecord, EvidenceRecord, OwnMeasureRecord, TranscriptRecord


def evidence_type(claim: Claim) -> type[Evidence]:
    if claim.prediction_measures:
        return PredictionEvidence
    return DecisionEvidence if claim.catalogue.n_classes == 2 else MulticlassEvidence


def write_evidence(evidence: Evidence) -> EvidenceRecord:
    claim, procedure, stats = evidence.claim, evidence.procedure, evidence.stats
    written = evidence.written_sums()
    if stats.pools is not None:
        written["sizes"] = stats.pools.sizes.tolist()
        written["withheld"] = stats.pools.withheld.tolist()
        written["pools"] = [np.flatnonzero(each).tolist() for each in stats.pools.members]
    if stats.transcript and not claim.inequality.is_supplied:
        written["transcript"] = _write_transcript(stats.transcript)
    written |= {
        "edition": claim.edition.number,
        "constraints": list(map(write_tree, claim.constraints)),
        **write_catalogue(claim.catalogue),
        "controls": stats.strata.controls,
        "complete": [list(map(dict, groups)) for groups in claim.complete],
        "exclusions": list(map(write_exclusion, claim.exclusions)),
        "descriptive": claim.is_descriptive,
        **asdict(procedure),
        "unconstrained": evidence.unconstrained,
        "doubted": evidence.doubted,
        "columns": stats.strata.columns,
        "strata": stats.strata.values,
        "errors": evidence.errors,
        "above_median": evidence.above_median,
        "path": evidence.path,
    }
    return EvidenceRecord.model_validate(written, strict=False)  # so that tuples become lists


def read_evidence(record: CertificateRecord) -> Evidence:
    """A user's own inequality cannot be read back. Another stands in, so such evidence is not for testing."""
    stored, variant = record.evidence, variant_named(record.variant)
    if stored.windows:
        if variant.by_group is None or record.is_audit or stored.fallback != stored.unconstrained:
            raise ValueError(
                "only tight places cut-offs by group, in training, beside the unconstrained model"
            )
        variant = variant.by_group
    exclusions = tuple(read_exclusion(each.to_dict()) for each in stored.exclusions)
    catalogue = read_catalogue(stored.classes, [each.to_dict() for each in stored.own_measures])
    claim = Claim(
        tuple(read_tree(each, catalogue) for each in stored.constraints),
        audited_delta(record.delta, exclusions) if record.is_audit else record.delta,
        variant.rule,
        bound_for(Inequality.HOEFFDING if record.own_inequality else record.inequality),
        tuple(tuple(map(read_group, groups)) for groups in stored.complete),
        exclusions=exclusions,
        is_descriptive=stored.descriptive,
    )
    stats = _read_statistics(stored, claim)
    claim, stats = as_issued(claim, stats, stored.edition, record.issued_in_format, stored.listed_events)
    stats = replace(
        stats, transcript=_read_transcript(stored.transcript or TranscriptRecord(), len(stats.counts))
    )
    if (stored.doubted or stored.vetoed) and not (stats.pools and stats.pools.withheld.any()):
        raise ValueError("no rows are withheld, so none can overrule the counts")
    evidence = evidence_type(claim)(
        variant,
        claim,
        _read_procedure(stored, len(stats.counts)),
        stats,
        stored.unconstrained,
        stored.path,
        stored.errors,
        stored.above_median,
        tuple(stored.doubted),
        record.population,
    )
    evidence.check()
    return evidence


def write_tree(tree: Expression) -> Any:
    if isinstance(tree, Constant):
        return tree.value
    if isinstance(tree, Operation):
        return [tree.operator, *map(write_tree, tree.operands)]
    written: dict[str, Any] = {"measure": tree.name, "group": dict(tree.group)}
    if tree.scale:
        written["scale"] = list(tree.scale)
    return written


def read_tree(stored: Any, catalogue: Catalogue) -> Expression:
    if isinstance(stored, dict):
        scale = tuple(map(float, stored.get("scale", ())))
        return Estimand(stored["measure"], read_group(stored["group"]), scale, catalogue)
    if isinstance(stored, list):
        return Operation(stored[0], tuple(read_tree(each, catalogue) for each in stored[1:]))
    return Constant(float(stored))


def write_catalogue(catalogue: Catalogue) -> dict[str, Any]:
    return {"classes": list(catalogue.classes), "own_measures": list(map(write_own_measure, catalogue.own))}


def write_own_measure(own: OwnMeasure) -> dict[str, Any]:
    """All but its code."""
    return {name: getattr(own, name) for name in OwnMeasureRecord.model_fields} | {"cells": list(own.cells)}


def read_catalogue(classes: list[str], own_measures: list[dict[str, Any]]) -> Catalogue:
    own = tuple(replace(OwnMeasure(**each), cells=tuple(each.get("cells", ()))) for each in own_measures)
    names = [*MEASURES, *(each.name for each in own)]
    if len(set(names)) < len(names) or len(set(classes)) < len(classes) or len(classes) == 1:
        raise ValueError("the classes or the measures do not have distinct names")
    for each in own:
        if not all(each.picks_rows if cell is None else each.low <= cell <= each.high for cell in each.cells):
            raise ValueError(f"the values of {each.name} do not fit its definition")
    return Catalogue(tuple(classes), own)


def write_exclusion(excluded: ExcludedGroups) -> dict[str, Any]:
    left_out = list(map(dict, excluded.left_out))
    return {"columns": list(excluded.grouping), "min_share": excluded.min_share, "left_out": left_out}


def read_exclusion(stored: dict[str, Any]) -> ExcludedGroups:
    return ExcludedGroups(
        tuple(stored["columns"]), stored["min_share"], tuple(map(read_group, stored["left_out"]))
    )


def _read_procedure(stored: EvidenceRecord, n_models: int) -> Procedure:
    sequences = tuple(
        FixedSequence(tuple(each.hypotheses), tuple(each.order), each.share, tuple(each.errors))
        for each in stored.sequences
    )
    named = {*stored.preference, stored.fallback, *stored.vetoed, stored.unconstrained or 0}
    if not named.union(*(each.order for each in sequences)) <= set(range(n_models)):
        raise ValueError("the procedure names a model that has no counts")
    return Procedure(
        sequences,
        tuple(stored.preference),
        stored.fallback,
        tuple(stored.vetoed),
        tuple(Window(*each) for each in stored.windows),
    )


def _read_statistics(stored: EvidenceRecord, claim: Claim) -> SufficientStatistics:
    strata = Strata(tuple(stored.columns), tuple(map(tuple, stored.strata)), tuple(stored.controls))
    is_whole = all(len(values) == len(strata.columns) for values in strata.values)
    are_distinct = len(set(strata.values)) == len(strata.values)
    if not (is_whole and are_distinct and set(stored.controls) <= set(stored.columns)):
        raise ValueError("the strata are not distinct combinations of the sensitive columns' values")
    if len({each.scale for each in claim.estimands} - {()}) > 1:
        raise ValueError("the measures disagree on the range or the costs")
    pools = None if stored.pools is None else _read_pools(stored, stored.pools)
    return evidence_type(claim).read_sums(stored, claim, strata, pools)


def _read_pools(stored: EvidenceRecord, pools: list[list[int]]) -> Pools:
    sizes, withheld = by_stratum(stored.sizes, stored), by_stratum(stored.withheld, stored)
    if not ((withheld <= sizes) & (withheld < 2 * FEWEST_PEOPLE)).all():
        raise ValueError("more rows are withheld than any stratum calls for")
    members = np.zeros((len(pools), len(sizes)), dtype=bool)
    for own, strata in zip(members, pools, strict=True):
        own[strata] = True
    if len(np.unique(members, axis=0)) < len(members) or members[:, sizes == withheld].any():
        raise ValueError("the pools are not distinct sets of the strata that are counted")
    return Pools(sizes, withheld, members)


def _write_transcript(transcript: Transcript) -> TranscriptRecord | None:
    """Of the models that it still has, numbered by their places."""
    places = {model: str(at) for at, model in enumerate(transcript.models.tolist())}
    bounds: dict[str, dict[str, float]] = {}
    rounds: dict[str, dict[str, str]] = {}
    for (asked, model), bound in transcript.bounds.items():
        if model in places:
            bounds.setdefault(asked, {})[places[model]] = bound
    for (asked, model), played in transcript.rounds.items():
        if model in places:
            rounds.setdefault(asked, {})[places[model]] = base64.b64encode(
                played.astype("<f4").tobytes()
            ).decode()
    if not (bounds or rounds):
        return None
    return TranscriptRecord(bounds=bounds, rounds=rounds, columns=list(COLUMNS) if rounds else None)


def _read_transcript(stored: TranscriptRecord, n_models: int) -> Transcript:
    if stored.columns not in (None, list(COLUMNS)):
        raise ValueError(f"a round's summary is always {', '.join(COLUMNS)}, but the legend says otherwise")
    bounds = {
        (asked, int(model)): bound for asked, own in stored.bounds.items() for model, bound in own.items()
    }
    rounds = {
        (asked, int(model)): np.frombuffer(base64.b64decode(text), dtype="<f4").reshape(-1, len(COLUMNS))
        for asked, own in stored.rounds.items()
        for model, text in own.items()
    }
    return Transcript(np.arange(n_models), False, bounds, rounds)
