"""The claim, the procedure and the counts as JSON: all that is needed to run the safety test again."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..guarantee import cells
from ..guarantee.expression import Constant, Expression, Measure, Operation
from ..guarantee.inequalities import bound_for
from ..guarantee.measures import Group
from ..guarantee.safety import Chain, Claim, Procedure
from ..guarantee.tally import Rows, Strata, Tally
from ..selection.variant import Variant
from ..variants import variant_named


@dataclass(frozen=True)
class Evidence:
    variant: Variant
    claim: Claim
    procedure: Procedure
    tally: Tally
    unconstrained: int | None  # the model with no constraint, if the tally has one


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
    # Nobody can run a user's inequality again from the certificate, so it needs no order.
    if claim.inequality.needs_order and not claim.inequality.is_supplied and tally.rows is not None:
        written["sequence"] = {
            "stratum": _encoded(tally.rows.stratum.astype("<u2")),
            "labels": _encoded(np.packbits(tally.rows.labels)),
            "decisions": [_encoded(np.packbits(decisions)) for decisions in tally.rows.decisions],
        }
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
    return Evidence(variant, claim, procedure, _read_tally(evidence), evidence["unconstrained"])


def _read_tally(evidence: dict[str, Any]) -> Tally:
    strata = Strata(tuple(evidence["columns"]), tuple(map(tuple, evidence["strata"])))
    counts = np.array(evidence["counts"])
    if (
        counts.dtype.kind != "i"
        or counts.shape[1:] != (len(strata.values), len(cells.NAMES))
        or (counts < 0).any()
    ):
        raise ValueError("the counts are not whole numbers of rows, by model, stratum and cell")
    if np.ptp(cells.by_decision(counts).sum(axis=-1), axis=0).any():
        raise ValueError("the models were not all counted on the same rows")
    if "sequence" not in evidence:
        return Tally(strata, counts)
    sequence = evidence["sequence"]
    stratum = np.frombuffer(base64.b64decode(sequence["stratum"]), dtype="<u2")

    def bits(text: str) -> np.ndarray:
        return np.unpackbits(np.frombuffer(base64.b64decode(text), dtype=np.uint8), count=len(stratum))

    decisions = np.array([bits(text) for text in sequence["decisions"]], dtype=bool)
    tally = Tally.of(strata, Rows(stratum, bits(sequence["labels"]), decisions))
    if not np.array_equal(tally.counts, counts):
        raise ValueError("the event sequence does not add up to the counts")
    return tally


def _encoded(array: np.ndarray) -> str:
    return base64.b64encode(array.tobytes()).decode()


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
