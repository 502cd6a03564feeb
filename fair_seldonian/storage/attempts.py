"""Counts the different attempts made on the same rows, since k of them weaken delta to k * delta.

Attempts and the fingerprints of their rows form a graph. All that can be reached from an attempt count.

Rows are recognised after their columns change, or after they are reordered. After both, one feature must remain, even
rescaled. An audit has no features, so it counts with all rows that have as many of each label in each group. Rows are
not recognised after some are added or removed.
"""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.features import Feature, Features
from ..data.sample import Sample
from ..guarantee.groups import LABELLED, UNLABELLED
from ..guarantee.means import cohort_of
from ..guarantee.safety import Claim

Link = tuple[str, str]
Graph = dict[str, set[str]]

_ATTEMPT = "attempt "  # tells an attempt's node from a fingerprint's
_DIGEST = "[0-9a-f]" * 32
_DISTINCTIVE = 16  # changes along a sequence, from which it does not recur by chance
_MOST_COLUMNS = 256
_MOST_MARKS = 8
_VARIED = 6  # values, whose counts do not recur by chance
_FEW_VALUES = 20
_MOST_REMEMBERED = 200_000
_in_this_process: Graph = {}


def own_fingerprints(claim: Claim) -> dict[str, Any]:
    """A user's measure that gives other values makes another attempt, whatever its name."""
    return {f"measure {each.name}": each.fingerprint for each in claim.catalogue.own}


def record_audit(sample: Sample, attempt: dict[str, Any], ledger: Path | None) -> int:
    """Logs with no labels may have the same groups every week, so they are known by their outputs and scores too."""
    if not sample.sampling_frame.unlabelled:
        return record_attempt(sample, attempt, ledger)
    scores = () if sample.scores is None else (Feature("", sample.scores),)
    known = replace(
        sample, labels=sample.outputs.astype(sample.labels.dtype), features=Features(scores, len(sample))
    )
    return record_attempt(known, attempt, ledger, (UNLABELLED,), by_outputs=True)


def record_training(
    sample: Sample, attempt: dict[str, Any], ledger: Path | None, tested: Collection[str]
) -> int:
    """The same settings on another split are another attempt."""
    split = {"split": sample.shuffle_digests} if any(sample.shuffle_digests) else {}
    return record_attempt(sample, attempt | split, ledger, tested)


def record_attempt(
    sample: Sample,
    attempt: dict[str, Any],
    ledger: Path | None,
    tested: Collection[str] = (LABELLED,),
    *,
    by_outputs: bool = False,
) -> int:
    """The number of attempts so far, this one included. An exact repeat is not a new attempt.

    Only the `tested` tables count, since the others give no safety row. The ledger is a folder of empty files,
    which needs no lock; without one, the count lasts as long as the process.
    """
    name = _digest(json.dumps([sample.digest, attempt], sort_keys=True, default=str).encode())
    links, made = list[Link](), list[Link]()
    for table in tested:
        rows = sample
        if sample.sampling_frame.unlabelled:
            rows = sample.take(np.flatnonzero(sample.is_labelled == (table == LABELLED)))
        # Other control columns leave them the same rows.
        stratum, strata = rows.groups
        rows = replace(rows, labels=rows.target.as_binary(rows.labels), stratum=stratum, strata=strata)
        # Without labels, rows are known by their columns' values, and by how those go with one of the groups.
        by_group = replace(rows, labels=(rows.stratum == rows.stratum.min()).astype(np.int8))
        own = rows if table == LABELLED or by_outputs else by_group
        fingerprints = _fingerprints(own)
        if table != LABELLED and not _is_distinctive(own.labels):  # any table sorted by group looks like this
            fingerprints = fingerprints[-1:]
        links += _links(own, fingerprints[0]) + _across_tables(by_group, fingerprints[0], table)
        made += [(each, name) for each in fingerprints]
    if ledger is None:
        graph = _in_this_process
    else:
        graph = {}
        links, made = _add_and_read(ledger / "links", links), _add_and_read(ledger / "v1", made)
    for source, target in [*links, *_both_ways((rows, _ATTEMPT + each) for rows, each in made)]:
        graph.setdefault(source, set()).add(target)
    count = sum(node.startswith(_ATTEMPT) for node in _reached(graph, _ATTEMPT + name))
    while len(_in_this_process) > _MOST_REMEMBERED:
        _in_this_process.pop(next(iter(_in_this_process)), None)
    return count


def _add_and_read(folder: Path, links: list[Link]) -> list[Link]:
    for source, target in links:
        (folder / source).mkdir(parents=True, exist_ok=True)
        (folder / source / target).touch()
    return [(path.parent.name, path.name) for path in folder.glob(f"{_DIGEST}/{_DIGEST}")]


def _reached(graph: Graph, start: str) -> set[str]:
    seen, waiting = {start}, [start]
    while waiting:
        new = graph.get(waiting.pop(), set()) - seen
        seen |= new
        waiting += new
    return seen


def _both_ways(links: Iterable[Link]) -> list[Link]:
    return [link for one, other in links for link in ((one, other), (other, one))]


def _fingerprints(sample: Sample) -> list[str]:
    """One that survives a change of columns, and one that survives a reordering. Ledgers on disk hold both."""
    labels = sample.labels ^ sample.labels[0]
    in_order = labels.tobytes() + (b"" if _is_distinctive(labels) else sample.stratum.tobytes())
    if not sample.features.columns:
        return [_digest(in_order)]
    summaries = [np.bincount(cohort_of(sample.stratum, sample.labels))]
    for column in sample.features.columns:
        if column.levels is None:
            summaries.append(np.ascontiguousarray(column.values).view(np.int64).sum(keepdims=True))
        else:
            summaries.append(np.sort(np.bincount(column.values + 1)))
    return [_digest(in_order), _digest(np.concatenate(summaries).tobytes())]


def _links(sample: Sample, rows: str) -> list[Link]:
    """To what the rows have in common with themselves in another order and with other columns."""
    positive = sample.labels.astype(bool)
    rarer = positive if 2 * positive.sum() <= len(positive) else ~positive  # whichever is called positive
    counts = _crossed(sample.stratum, rarer)
    trained, audited = _digest(b"trained" + counts), _digest(b"audited" + counts)
    if not sample.features.columns:
        # Reordered, an audit's rows have only their counts left. It matches all rows that have the same.
        return [*_both_ways([(rows, audited)]), (audited, trained)]
    # Counts can agree by chance, so these links run one way: two trainings must also share a column.
    columns = {
        _digest(each) for column in sample.features.columns if (each := _pattern(column, rarer, counts))
    }
    shared = _both_ways((rows, each) for each in sorted(columns)[:_MOST_COLUMNS])
    return [(trained, rows), (rows, audited), *shared]


def _across_tables(by_group: Sample, rows: str, table: str) -> list[Link]:
    """The same rows with and without their labels. One way, so that two labelled tables do not meet here."""
    marks = sorted({_digest(each) for each in map(_values, by_group.features.columns) if each})[:_MOST_MARKS]
    if _is_distinctive(by_group.labels):
        marks.append(_digest((by_group.labels ^ by_group.labels[0]).tobytes()))
    links = list[Link]()
    for mark in marks:
        labelled, unlabelled = _digest(f"labelled {mark}".encode()), _digest(f"unlabelled {mark}".encode())
        links.append((rows, unlabelled))
        if table == LABELLED:
            links.append((labelled, rows))
        else:
            links += [(unlabelled, rows), (unlabelled, labelled)]
    return links


def _is_distinctive(labels: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.diff(labels)) >= _DISTINCTIVE)


def _values(column: Feature) -> bytes:
    """In any order of the rows. Empty if another table could have the same, as with row numbers and deciles."""
    values, rows = np.unique(column.values, return_counts=True)
    if len(values) < _VARIED:
        return b""
    if column.levels is not None:
        return np.sort(rows).tobytes() if np.ptp(rows) > 1 else b""
    is_regular = np.ptp(rows) <= 1 and np.allclose(np.diff(values), values[1] - values[0])
    return b"" if is_regular else values.tobytes() + rows.tobytes()


def _pattern(column: Feature, marked: np.ndarray, counts: bytes) -> bytes:
    """How a column goes with the label, whatever its name, its scale and the rows' order. Empty if constant.

    A coarse column's can recur by chance, so the groups' `counts` must then agree as well.
    """
    ordered = np.sort(column.values)
    if np.array_equal(ordered[:1], ordered[-1:], equal_nan=True):
        return b""
    if column.levels is not None:
        return counts + _crossed(column.values + 1, marked)
    ranks = np.searchsorted(ordered, np.sort(column.values[marked])).astype(np.int64)
    # It has few values, or splits the labels.
    is_coarse = np.count_nonzero(np.diff(ranks)) < _FEW_VALUES or np.ptp(ranks) < len(ranks)
    return counts * bool(is_coarse) + np.append(ranks, len(ordered)).tobytes()


def _crossed(codes: np.ndarray, marked: np.ndarray) -> bytes:
    """Each code's rows and marked rows, whatever the codes are."""
    rows = np.bincount(codes)
    table = np.array([rows, np.bincount(codes[marked], minlength=len(rows))], dtype=np.int64)[:, rows > 0]
    return table[:, np.lexsort(table)].tobytes()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
