"""The four confusion cells, and every array layout that depends on their order.

A cohort is the rows of one stratum that share a label. Counts are `[model, stratum, cell]`, which is
also `[model, cohort, decision]`.
"""

from typing import Any

import numpy as np

NAMES = ("TN", "FP", "FN", "TP")
TN, FP, FN, TP = range(len(NAMES))
Cells = frozenset[int]
EVERY_CELL: Cells = frozenset({TN, FP, FN, TP})
RIGHT: Cells = frozenset({TN, TP})
DECIDED_POSITIVE: Cells = frozenset({FP, TP})
LABELLED_POSITIVE: Cells = frozenset({FN, TP})


def cell_of(labels: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    return 2 * labels + decisions


def cohort_of(stratum: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return 2 * stratum.astype(np.int64) + labels


def cohort_sizes(cohort: np.ndarray, n_strata: int, weights: Any = None) -> np.ndarray:
    return np.bincount(cohort, weights, minlength=2 * n_strata)


def by_label(by_cohort: np.ndarray) -> np.ndarray:
    """`[cohort, ...]` as `[stratum, label, ...]`."""
    return by_cohort.reshape(-1, 2, *by_cohort.shape[1:])


def by_decision(counts: np.ndarray) -> np.ndarray:
    """`[..., stratum, cell]` as `[..., cohort, decision]`."""
    return counts.reshape(*counts.shape[:-2], -1, 2)


def counts_from(sizes: np.ndarray, accepted: np.ndarray) -> np.ndarray:
    """From each cohort's size, and how many of it each model decided positive."""
    return np.stack([sizes - accepted, accepted], axis=-1).reshape(len(accepted), -1, len(NAMES))


def counts_of(cohort: np.ndarray, n_strata: int, decisions: np.ndarray) -> np.ndarray:
    """For one model. A fractional decision is a randomised one."""
    return counts_from(cohort_sizes(cohort, n_strata), cohort_sizes(cohort, n_strata, decisions)[None])


def indicator(cells: Cells) -> np.ndarray:
    return np.array([cell in cells for cell in range(len(NAMES))])


def rows_in(cells: Cells, counts: np.ndarray) -> np.ndarray:
    """How many of all the rows fall in these cells, by model."""
    return counts[..., sorted(cells)].sum(axis=(1, 2))
