"""The claim, the procedure and the sufficient statistics: to their record, and back to what the safety test takes.

Reading raises ValueError for anything that no rows could have given.
"""

import base64
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ..guarantee.disclosure import FEWEST_PEOPLE, Pools
from ..guarantee.expression import Constant, Estimand, Expression, Operation
from ..guarantee.groups import ExcludedGroups, Strata, audited_delta
from ..guarantee.hedged_bet import COLUMNS
from ..guarantee.inequalities import Inequality, bound_for
from ..guarantee.means import CELL_NAMES, DECIDED_POSITIVE, EVERY_CELL, Group, by_decision
from ..guarantee.measures import PREDICTION_MEASURES
from ..guarantee.safety import Claim, FixedSequence, Procedure, Verdict, safety_test
from ..guarantee.statistics import SufficientStatistics, Transcript
from ..migrations.certificates import as_issued
from ..selection.variant import Variant
from ..variants import variant_named
from .record import CertificateRecord, ErrorsRecord, EvidenceRecord, PathRecord, TranscriptRecord


@dataclass(frozen=True)
class Evidence:
    variant: Variant
    claim: Claim
    procedure: Procedure
    stats: SufficientStatistics
    unconstrained: int | None = None  # the model with no constraint; an audit has none
    path: PathRecord | None = None
    errors: ErrorsRecord | None = None
    above_median: list[int] | None = None  # of audited predictions, by stratum or pool
    doubted: tuple[int, ...] = ()  # comparisons that these counts decide, but not so with the withheld rows

    @property
    def is_audit(self) -> bool:
        return self.unconstrained is None

    def test(self) -> Verdict:
        return safety_test(self.claim, self.procedure, self.stats)


def write_evidence(evidence: Evidence) -> EvidenceRecord:
    claim, procedure, stats = evidence.claim, evidence.procedure, evidence.stats
    written: dict[str, Any]
    if stats.has_cells:
        written = {"cells": list(CELL_NAMES), "counts": stats.parts.tolist()}
    else:
        written = _write_sums(stats, claim)
    if stats.pools is not None:
        written["sizes"] = stats.pools.sizes.tolist()
        written["withheld"] = stats.pools.withheld.tolist()
        written["pools"] = [np.flatnonzero(each).tolist() for each in stats.pools.members]
    if stats.transcript and not claim.inequality.is_supplied:
        written["transcript"] = _write_transcript(stats.transcript)
    sequences = [
        {
            "pieces": list(each.hypotheses),
            "order": list(each.order),
            "share": each.share,
            "errors": list(each.errors),
        }
        for each in procedure.sequences
    ]
    written |= {
        "edition": claim.edition.number,
        "constraints": list(map(write_tree, claim.constraints)),
        "complete": [list(map(dict, groups)) for groups in claim.complete],
        "exclusions": list(map(write_exclusion, claim.exclusions)),
        "descriptive": claim.is_descriptive,
        "sequences": sequences,
        "preference": list(procedure.preference),
        "fallback": procedure.fallback,
        "unconstrained": evidence.unconstrained,
        "vetoed": list(procedure.vetoed),
        "doubted": list(evidence.doubted),
        "columns": list(stats.strata.columns),
        "strata": list(map(list, stats.strata.values)),
        "errors": evidence.errors,
        "above_median": evidence.above_median,
        "path": evidence.path,
    }
    return EvidenceRecord.model_validate(written)


def read_evidence(record: CertificateRecord) -> Evidence:
    """A user's own inequality cannot be read back. Another stands in, so such evidence is not for testing."""
    stored, variant = record.evidence, variant_named(record.variant)
    exclusions = tuple(read_exclusion(each.to_dict()) for each in stored.exclusions)
    claim = Claim(
        tuple(map(read_tree, stored.constraints)),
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
    _check_path(stored, stats)
    _check_above_median(stored, stats)
    if (stored.doubted or stored.vetoed) and not (stats.pools and stats.pools.withheld.any()):
        raise ValueError("no rows are withheld, so none can overrule the counts")
    return Evidence(
        variant,
        claim,
        _read_procedure(stored, len(stats.counts)),
        stats,
        stored.unconstrained,
        stored.path,
        stored.errors,
        stored.above_median,
        tuple(stored.doubted),
    )


def write_tree(tree: Expression) -> Any:
    if isinstance(tree, Constant):
        return tree.value
    if isinstance(tree, Operation):
        return [tree.operator, *map(write_tree, tree.operands)]
    written: dict[str, Any] = {"measure": tree.name, "group": dict(tree.group)}
    if tree.scale:
        written["scale"] = list(tree.scale)
    return written


def read_tree(stored: Any) -> Expression:
    if isinstance(stored, dict):
        return Estimand(
            stored["measure"], read_group(stored["group"]), tuple(map(float, stored.get("scale", ())))
        )
    if isinstance(stored, list):
        return Operation(stored[0], tuple(map(read_tree, stored[1:])))
    return Constant(float(stored))


def read_group(stored: dict[str, str]) -> Group:
    return tuple(sorted(stored.items()))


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
    return Procedure(sequences, tuple(stored.preference), stored.fallback, tuple(stored.vetoed))


def _read_statistics(stored: EvidenceRecord, claim: Claim) -> SufficientStatistics:
    strata = Strata(tuple(stored.columns), tuple(map(tuple, stored.strata)))
    is_whole = all(len(values) == len(strata.columns) for values in strata.values)
    if not is_whole or len(set(strata.values)) < len(strata.values):
        raise ValueError("the strata are not distinct combinations of the sensitive columns' values")
    if len({each.scale for each in claim.estimands} - {()}) > 1:
        raise ValueError("the measures disagree on the range or the costs")
    pools = None if stored.pools is None else _read_pools(stored, stored.pools)
    if claim.prediction_measures:
        return replace(_read_sums(stored, strata, claim), pools=pools)
    return _read_counts(stored, strata, pools)


def _read_counts(stored: EvidenceRecord, strata: Strata, pools: Pools | None) -> SufficientStatistics:
    if stored.cells != list(CELL_NAMES):
        raise ValueError(
            f"the counts are always in the order {', '.join(CELL_NAMES)}, but the legend says otherwise"
        )
    counts, n_parts = np.array(stored.counts), len(strata.values if pools is None else pools.members)
    if not counts.size:  # under five rows in all
        counts = np.zeros((len(counts), 0, len(CELL_NAMES)), dtype=int)
    if counts.dtype.kind != "i" or counts.shape[1:] != (n_parts, len(CELL_NAMES)):
        raise ValueError("the counts are not whole numbers of rows, by model, stratum and cell")
    if counts.size and np.ptp(by_decision(counts).sum(axis=-1), axis=0).any():
        raise ValueError("the models were not all counted on the same rows")
    if pools is None:
        return SufficientStatistics(strata, counts)
    stats = SufficientStatistics.of_pools(strata, pools, counts)
    if (counts.sum(axis=-1) != stats.part_sizes).any():
        raise ValueError("the counts are not those of the pools' rows")
    _check_pooled(pools, counts.swapaxes(0, 1))
    return stats


def _by_stratum(sizes: list[int] | None, stored: EvidenceRecord) -> np.ndarray:
    if sizes is None or len(sizes) != len(stored.strata):
        raise ValueError("the sizes are not whole numbers of rows, by stratum")
    return np.array(sizes, dtype=np.int64)


def _read_pools(stored: EvidenceRecord, pools: list[list[int]]) -> Pools:
    sizes, withheld = _by_stratum(stored.sizes, stored), _by_stratum(stored.withheld, stored)
    if not ((withheld <= sizes) & (withheld < 2 * FEWEST_PEOPLE)).all():
        raise ValueError("more rows are withheld than any stratum calls for")
    members = np.zeros((len(pools), len(sizes)), dtype=bool)
    for own, strata in zip(members, pools, strict=True):
        own[strata] = True
    if len(np.unique(members, axis=0)) < len(members) or members[:, sizes == withheld].any():
        raise ValueError("the pools are not distinct sets of the strata that are counted")
    return Pools(sizes, withheld, members)


def _check_pooled(pools: Pools | None, by_pool: np.ndarray) -> None:
    """Pools that make up another must add up to it. The first axis is theirs."""
    if pools is not None and by_pool.size:
        members, counts = pools.members.astype(float), by_pool.reshape(len(by_pool), -1)
        if np.abs(members @ np.linalg.lstsq(members, counts, rcond=None)[0] - counts).max() > 1e-4:
            raise ValueError("the pools' counts do not add up")


def _products(claim: Claim) -> dict[str, tuple[int, int]]:
    """The sums that the claim reads, by their measures' names in alphabetical order, and their places in memory."""
    place = {name: 1 + PREDICTION_MEASURES.index(name) for name in sorted(claim.prediction_measures)}
    products = {f"{a} {b}": (place[a], place[b]) for a, b in combinations_with_replacement(place, 2)}
    return {name: (0, at) for name, at in place.items()} | products


def _as_products(sums: np.ndarray) -> np.ndarray:
    side = 1 + len(PREDICTION_MEASURES)
    return sums.reshape(len(sums), side, side)


def _write_sums(stats: SufficientStatistics, claim: Claim) -> dict[str, Any]:
    sums = []
    for group in dict.fromkeys(each.group for each in claim.estimands):
        if stats.rows_of(group) >= FEWEST_PEOPLE:
            products = _as_products(stats.cells(group))
            by_name = {name: products[:, a, b].tolist() for name, (a, b) in _products(claim).items()}
            sums.append({"group": dict(group), **by_name})
    sizes = stats.sizes.astype(int).tolist()
    return {"sizes": sizes, "models": len(stats.counts), "rounded": stats.is_coarse, "sums": sums}


def _read_sums(stored: EvidenceRecord, strata: Strata, claim: Claim) -> SufficientStatistics:
    n_models = len(stored.path.multipliers) if stored.path else 1
    if stored.models != n_models or stored.sums is None or stored.rounded is None:
        raise ValueError("the number of models is not that of the path, or their sums are missing")
    counts = np.zeros((n_models, len(strata.values), (1 + len(PREDICTION_MEASURES)) ** 2))
    counts[..., 0] = _by_stratum(stored.sizes, stored)
    stats = SufficientStatistics(strata, counts, fewest_rows=FEWEST_PEOPLE)
    stated = {read_group(each["group"]): each for each in stored.sums}
    for group in dict.fromkeys(each.group for each in claim.estimands):
        n = stats.rows_of(group)
        if n < FEWEST_PEOPLE:
            continue
        products = _as_products(stats.cells(group))
        for name, (a, b) in _products(claim).items():
            products[:, a, b] = products[:, b, a] = np.reshape(stated[group][name], n_models)
        means = products[:, 0] / n
        variances = products.diagonal(axis1=1, axis2=2) / n - means**2
        if not ((np.abs(means - 0.5) <= 0.5 + 1e-9) & (variances >= -1e-9) & (variances <= 0.5)).all():
            raise ValueError("no rows inside the declared range have these sums")
    return replace(stats, is_coarse=stored.rounded)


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


def changed_decisions(
    path: PathRecord, stats: SufficientStatistics, start: int
) -> tuple[np.ndarray, np.ndarray]:
    """`[model, part]`: those turned positive from the unconstrained model's, and those turned negative."""
    gained, positive = (
        np.array(path.gained, dtype=np.int64),
        stats.parts[..., sorted(DECIDED_POSITIVE)].sum(axis=-1),
    )
    if gained.shape != positive.shape:
        raise ValueError("the path's changed decisions do not fit its counts")
    return gained, gained - (positive - positive[start])


def _check_path(stored: EvidenceRecord, stats: SufficientStatistics) -> None:
    path, start = stored.path, stored.unconstrained
    if path is None:
        return
    lengths = {len(each) for name in path.BY_MODEL if (each := getattr(path, name)) is not None}
    moves = (path.multipliers, path.offsets, path.shifts or path.offsets)
    if start is None or lengths != {len(stats.counts)} or any(each[start] for each in moves):
        raise ValueError("the path does not fit the sums")
    if (path.shifts is None) != stats.has_cells or (path.costs is not None) != stats.has_cells:
        raise ValueError("the path is not that of such outputs")
    if not stats.has_cells:
        return
    gained, lost = changed_decisions(path, stats, start)
    refused = stats.parts[..., sorted(EVERY_CELL - DECIDED_POSITIVE)].sum(axis=-1)
    if gained[start].any() or (gained > refused[start]).any() or (lost < 0).any() or (lost > refused).any():
        raise ValueError("the path's changed decisions do not fit its counts")
    _check_pooled(stats.pools, gained.T)


def _check_above_median(stored: EvidenceRecord, stats: SufficientStatistics) -> None:
    if stored.above_median is None:
        return
    if stats.has_cells or stored.unconstrained is not None:
        raise ValueError("only a regressor's audit counts the rows above the median")
    if not all(above <= n for above, n in zip(stored.above_median, stats.part_sizes, strict=True)):
        raise ValueError("the rows above the median are not counts of the strata's")
    _check_pooled(stats.pools, np.array(stored.above_median))
