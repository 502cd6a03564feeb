"""Counts the different attempts made on the same rows, since k of them weaken delta to k * delta."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from ..data.dataset import Dataset
from ..guarantee.cells import cohort_of

_MOST_REMEMBERED = 20_000
_in_this_process: dict[str, set[str]] = {}


def record_attempt(dataset: Dataset, attempt: dict[str, Any], ledger: Path | None) -> int:
    """The number of attempts so far, this one included. An exact repeat is not a new attempt.

    The ledger is a folder of empty files, which needs no lock; without one, the count lasts as
    long as the process.
    """
    name = _digest(json.dumps([dataset.digest, attempt], sort_keys=True, default=str).encode())
    attempts: set[str] = set()
    for fingerprint in _fingerprints(dataset):
        if ledger is None:
            _in_this_process.setdefault(fingerprint, set()).add(name)
            attempts |= _in_this_process[fingerprint]
            if len(_in_this_process) > _MOST_REMEMBERED:
                del _in_this_process[next(iter(_in_this_process))]
        else:
            folder = ledger / "v1" / fingerprint
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
            attempts |= {each.name for each in folder.iterdir()}
    return len(attempts)


def _fingerprints(dataset: Dataset) -> list[str]:
    """The rows stay "the same" when columns are changed or when they are reordered, though not both."""
    labels = dataset.labels ^ dataset.labels[0]
    is_distinctive = np.count_nonzero(np.diff(labels)) >= 16
    in_order = labels.tobytes() + (b"" if is_distinctive else dataset.stratum.tobytes())
    if not dataset.features.columns:
        return [_digest(in_order)]
    summaries = [np.bincount(cohort_of(dataset.stratum, dataset.labels))]
    for column in dataset.features.columns:
        if column.levels is None:
            summaries.append(np.ascontiguousarray(column.values).view(np.int64).sum(keepdims=True))
        else:
            summaries.append(np.sort(np.bincount(column.values + 1)))
    return [_digest(in_order), _digest(np.concatenate(summaries).tobytes())]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
