"""The claim, the procedure and the counts as JSON: all that is needed to run the safety test again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..guarantee import cells
from ..guarantee.expression import Constant, Expression, Measure, Operation, measures_in
from ..guarantee.inequalities import bound_for
from ..guarantee.measures import Group
from ..guarantee.safety import Chain, Claim, Procedure
from ..guarantee.tally import Strata, Tally
from ..selection.variant import Variant
from ..variants import variant_named
from .sequences import with_events, with_format_1_rows, write_events
from .trace import Trace


@dataclass(frozen=True)
class Evidence:
    variant: Variant
    claim: Claim
    procedure: Procedure
    tally: Tally
    unconstrained: int | None  # the model with no constraint, if the tally has one
    trace: Trace | None = None  # an audit has none, nor has format 1


def write_evidence(evidence: Evidence) -> dict[str, Any]:
    claim, procedure, tally = evidence.claim, evidence.procedure, evidence.tally
    written = {
        "constraints": [_write_tree(tree) for tree in claim.constraints],
        "complete": [[dict(group) for group in groups] for groups in claim.complete],
        "chains": [
            {key: list(v) if key != "share" else v for key, v in vars(c).items()} for c in procedure.chains
        ],
        "preference": list(procedure.preference),
        "fallback": procedure.fallback,
        "unconstrained": evidence.unconstrained,
        "columns": list(tally.strata.columns),
        "strata": [list(values) for values in tally.strata.values],
        "cells": list(cells.NAMES),
        "counts": tally.counts.tolist(),
    }
    if evidence.trace is not None:
        written["path"] = evidence.trace.to_dict()
    # Nobody can run a user's inequality again from the certificate, so it needs no order.
    if claim.inequality.needs_order and not claim.inequality.is_supplied and tally.rows is not None:
        written["sequence"] = {"events": write_events(tally, measures_in(claim.expression))}
    return written


def read_evidence(record: dict[str, Any]) -> Evidence:
    evidence, variant = record["evidence"], variant_named(record["variant"])
    claim = Claim(
        tuple(map(_read_tree, evidence["constraints"])),
        record["delta"],
        variant.rule,
        bound_for(str(record["inequality"])),
        tuple(tuple(map(_read_group, groups)) for groups in evidence["complete"]),
    )
    chains = tuple(Chain(tuple(c["pieces"]), tuple(c["order"]), c["share"]) for c in evidence["chains"])
    procedure = Procedure(chains, tuple(evidence["preference"]), evidence["fallback"])
    tally = _read_tally(evidence)
    models = [
        *procedure.preference,
        procedure.fallback,
        *(model for chain in chains for model in chain.order),
    ]
    if not all(model in range(len(tally.counts)) for model in [*models, evidence["unconstrained"] or 0]):
        raise ValueError("the procedure names a model that has no counts")
    if "events" in evidence.get("sequence", ()):
        tally = with_events(tally, measures_in(claim.expression), evidence["sequence"]["events"])
    elif "sequence" in evidence:
        tally = with_format_1_rows(tally, evidence["sequence"])
    trace = (
        Trace.from_dict(evidence["path"], tally, evidence["unconstrained"]) if "path" in evidence else None
    )
    return Evidence(variant, claim, procedure, tally, evidence["unconstrained"], trace)


def _read_tally(evidence: dict[str, Any]) -> Tally:
    strata = Strata(tuple(evidence["columns"]), tuple(map(tuple, evidence["strata"])))
    counts = np.array(evidence["counts"])
    if evidence["cells"] != list(cells.NAMES):
        raise ValueError(
            f"the counts are always in the order {', '.join(cells.NAMES)}, but the legend says otherwise"
        )
    is_whole = all(len(values) == len(strata.columns) for values in strata.values)
    if not is_whole or len(set(strata.values)) < len(strata.values):
        raise ValueError("the strata are not distinct combinations of the sensitive columns' values")
    if (
        counts.dtype.kind != "i"
        or counts.shape[1:] != (len(strata.values), len(cells.NAMES))
        or (counts < 0).any()
    ):
        raise ValueError("the counts are not whole numbers of rows, by model, stratum and cell")
    if np.ptp(cells.by_decision(counts).sum(axis=-1), axis=0).any():
        raise ValueError("the models were not all counted on the same rows")
    return Tally(strata, counts)


def _write_tree(tree: Expression) -> Any:
    if isinstance(tree, Constant):
        return tree.value
    if isinstance(tree, Measure):
        return {"measure": tree.name, "group": dict(tree.group)}
    return [tree.operator, *map(_write_tree, tree.operands)]


def _read_tree(stored: Any) -> Expression:
    if isinstance(stored, dict):
        return Measure(stored["measure"], _read_group(stored["group"]))
    if isinstance(stored, list):
        return Operation(stored[0], tuple(map(_read_tree, stored[1:])))
    return Constant(float(stored))


def _read_group(stored: dict[str, str]) -> Group:
    return tuple(sorted(stored.items()))
