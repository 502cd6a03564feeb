"""The claim, the procedure and the counts as JSON: all that is needed to run the safety test again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..guarantee import cells
from ..guarantee.cuts import audited_delta
from ..guarantee.expression import measures_in
from ..guarantee.inequalities import Inequality, bound_for
from ..guarantee.rows import Strata, ValueRows
from ..guarantee.safety import EDITION, Chain, Claim, Procedure
from ..guarantee.tally import Tally
from ..selection.variant import Variant
from ..variants import variant_named
from .pooled import check_pooled, read_pools, write_pools
from .regression import ValueTrace, squared_errors
from .sequences import ListedBetting, with_events, with_format_1_rows
from .sums import read_sums, write_sums
from .trace import Trace
from .transcripts import read_transcript, write_transcript
from .trees import read_cut, read_group, read_tree, write_cut, write_tree


@dataclass(frozen=True)
class Evidence:
    variant: Variant
    claim: Claim
    procedure: Procedure
    tally: Tally
    unconstrained: int | None  # the model with no constraint; an audit has none
    trace: Trace | ValueTrace | None = None  # an audit has none, nor has format 1
    errors: dict[str, Any] | None = None  # a regressor's squared ones
    above_median: list[int] | None = None  # of an audited regressor's predictions, by stratum or pool
    doubted: tuple[int, ...] = ()  # comparisons that these counts decide, but not so with the withheld rows

    @property
    def is_audit(self) -> bool:
        return self.unconstrained is None


def errors_of(tally: Tally) -> dict[str, Any] | None:
    return None if tally.has_cells else squared_errors(tally)


def above_the_median(tally: Tally, low_is_positive: bool) -> list[int] | None:
    """The median itself is one person's value, and is not kept."""
    if not isinstance(rows := tally.rows, ValueRows):
        return None
    values = -rows.predictions[0] if low_is_positive else rows.predictions[0]
    above = values > np.median(values)
    if tally.pools is not None:
        above &= tally.pools.keeps(rows.stratum)
    return tally.count_by_part(rows.stratum, [above])[0].tolist()


def trace_type(tally: Tally) -> type[Trace] | type[ValueTrace]:
    return Trace if tally.has_cells else ValueTrace


def write_evidence(evidence: Evidence) -> dict[str, Any]:
    claim, procedure, tally = evidence.claim, evidence.procedure, evidence.tally
    written: dict[str, Any] = {
        "edition": claim.edition,
        "constraints": [write_tree(tree) for tree in claim.constraints],
        "complete": [[dict(group) for group in groups] for groups in claim.complete],
        "chains": [
            {key: v if key == "share" else list(v) for key, v in vars(c).items() if key != "errors" or v}
            for c in procedure.chains
        ],
        "preference": list(procedure.preference),
        "fallback": procedure.fallback,
        "unconstrained": evidence.unconstrained,
        "columns": list(tally.strata.columns),
        "strata": [list(values) for values in tally.strata.values],
    }
    if tally.has_cells:
        written |= {"cells": list(cells.NAMES), "counts": tally.parts.tolist()}
    else:
        written |= write_sums(tally, claim) | {"errors": evidence.errors}
    if tally.pools is not None:
        written |= write_pools(tally.pools)
    optional = {
        "vetoed": list(procedure.vetoed),
        "doubted": list(evidence.doubted),
        "cuts": list(map(write_cut, claim.cuts)),
        "descriptive": claim.is_descriptive,
        "above_median": evidence.above_median,
    }
    written |= {key: value for key, value in optional.items() if value}
    if evidence.trace is not None:
        written["path"] = evidence.trace.to_dict()
    if tally.transcript and not claim.inequality.is_supplied and (said := write_transcript(tally.transcript)):
        written["transcript"] = said
    return written


def read_evidence(record: dict[str, Any]) -> Evidence:
    evidence, variant = record["evidence"], variant_named(record["variant"])
    cuts = tuple(map(read_cut, evidence.get("cuts", ())))
    claim = Claim(
        tuple(map(read_tree, evidence["constraints"])),
        audited_delta(record["delta"], cuts) if record["kind"] == "audit" else record["delta"],
        variant.rule,
        bound_for(str(record["inequality"])),
        tuple(tuple(map(read_group, groups)) for groups in evidence["complete"]),
        evidence.get("edition", 1),
        cuts,
        bool(evidence.get("descriptive")),
    )
    if claim.edition not in range(1, EDITION + 1):
        raise ValueError(f"its test is of edition {claim.edition!r}, which this release does not know")
    if claim.edition < 3 and claim.inequality.name == ListedBetting.name:
        claim = replace(claim, inequality=ListedBetting())
    chains = tuple(
        Chain(tuple(c["pieces"]), tuple(c["order"]), c["share"], tuple(c.get("errors", ())))
        for c in evidence["chains"]
    )
    procedure = Procedure(
        chains, tuple(evidence["preference"]), evidence["fallback"], tuple(evidence.get("vetoed", ()))
    )
    tally = _read_tally(evidence, claim)
    models = [
        *procedure.preference,
        procedure.fallback,
        *procedure.vetoed,
        *(model for chain in chains for model in chain.order),
    ]
    if not all(model in range(len(tally.counts)) for model in [*models, evidence["unconstrained"] or 0]):
        raise ValueError("the procedure names a model that has no counts")
    if "events" in evidence.get("sequence", ()):
        tally = with_events(tally, measures_in(claim.expression), evidence["sequence"]["events"])
    elif "sequence" in evidence:
        tally = with_format_1_rows(tally, evidence["sequence"])
    tally = replace(tally, transcript=read_transcript(evidence.get("transcript", {}), len(tally.counts)))
    trace = (
        trace_type(tally).from_dict(evidence["path"], tally, evidence["unconstrained"])
        if "path" in evidence
        else None
    )
    above = evidence.get("above_median")
    if above is not None and (tally.has_cells or evidence["unconstrained"] is not None):
        raise ValueError("only a regressor's audit counts the rows above the median")
    if above is not None and not all(
        a in range(int(n) + 1) for a, n in zip(above, tally.part_sizes, strict=True)
    ):
        raise ValueError("the rows above the median are not counts of the strata's")
    if above is not None and tally.pools is not None:
        check_pooled(tally.pools, np.array(above))
    doubted = tuple(evidence.get("doubted", ()))
    if (doubted or procedure.vetoed) and not (tally.pools and tally.pools.withheld.any()):
        raise ValueError("no rows are withheld, so none can overrule the counts")
    return Evidence(
        variant,
        claim,
        procedure,
        tally,
        evidence["unconstrained"],
        trace,
        evidence.get("errors"),
        above,
        doubted,
    )


def read_counts(record: dict[str, Any]) -> Evidence:
    """For what needs no test. A user's own inequality cannot be read back, so another stands in for it."""
    return read_evidence(
        record | {"inequality": Inequality.HOEFFDING} if record.get("own_inequality") else record
    )


def _read_tally(evidence: dict[str, Any], claim: Claim) -> Tally:
    strata = Strata(tuple(evidence["columns"]), tuple(map(tuple, evidence["strata"])))
    is_whole = all(len(values) == len(strata.columns) for values in strata.values)
    if not is_whole or len(set(strata.values)) < len(strata.values):
        raise ValueError("the strata are not distinct combinations of the sensitive columns' values")
    if len({measure.scale for measure in measures_in(claim.expression)} - {()}) > 1:
        raise ValueError("the measures disagree on the range or the costs")
    pools = read_pools(evidence) if "pools" in evidence else None
    if claim.statistics:
        return replace(read_sums(evidence, strata, claim), pools=pools)
    counts, n_parts = np.array(evidence["counts"]), len(evidence.get("pools", strata.values))
    if not counts.size:  # under five rows in all
        counts = np.zeros((len(counts), 0, len(cells.NAMES)), dtype=int)
    if evidence["cells"] != list(cells.NAMES):
        raise ValueError(
            f"the counts are always in the order {', '.join(cells.NAMES)}, but the legend says otherwise"
        )
    if counts.dtype.kind != "i" or counts.shape[1:] != (n_parts, len(cells.NAMES)) or (counts < 0).any():
        raise ValueError("the counts are not whole numbers of rows, by model, stratum and cell")
    if counts.size and np.ptp(cells.by_decision(counts).sum(axis=-1), axis=0).any():
        raise ValueError("the models were not all counted on the same rows")
    if pools is None:
        return Tally(strata, counts)
    tally = Tally.of_pools(strata, pools, counts)
    if (counts.sum(axis=-1) != tally.part_sizes).any():
        raise ValueError("the counts are not those of the pools' rows")
    check_pooled(pools, counts.swapaxes(0, 1))
    return tally
