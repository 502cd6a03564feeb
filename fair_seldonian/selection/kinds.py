"""Logistic models of what kind a row is, such as its group. Where the features tell the strata, each has its own.

Those are fitted on their own rows alone, so the work does not grow with the square of the strata. A gate joins them into
one linear model: it takes much from a row's score for each control column in which the row is of another stratum.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from ..data.encoder import Category, Encoder
from ..data.sample import Sample
from ..spelling import matching
from .linear_models import fit_logistic, fit_multinomial, of_rows, with_column

_SHUT = 30.0  # in log odds


@dataclass(frozen=True)
class KindModels:
    rows: Sample
    matrix: Any
    free: list[int]  # the encoded columns that are fitted
    part: np.ndarray  # by row: its stratum, as far as the features tell
    gates: np.ndarray  # [part, encoded column]

    @classmethod
    def of(cls, rows: Sample, encoder: Encoder, matrix: Any, readable: Collection[str]) -> Self:
        names = [each.name for each in encoder.parts if isinstance(each, Category) and each.name in readable]
        told = encoder.places([name for name in names if matching(name, rows.strata.controls)])[1:]
        marks = matrix[:, told] @ np.random.default_rng(0).integers(2**40, size=len(told))
        _, first, part = np.unique(marks, return_index=True, return_inverse=True)
        own, gates = matrix[first][:, told] @ np.eye(len(told)), np.zeros((len(first), encoder.width))
        gates[:, told], gates[:, 0] = _SHUT * (2 * own - 1), -_SHUT * own.sum(axis=1)
        free = [at for at in encoder.places(readable) if at not in told]
        return cls(rows, matrix, free, part, gates)

    def membership(self, is_member: np.ndarray, is_among: np.ndarray, *, reads_label: bool) -> np.ndarray:
        """The weights of P(a member | x), on those rows. The label's comes last, if it is read."""
        parts, weights = np.unique(self.part[is_member]), np.zeros(self.matrix.shape[1] + reads_label)
        columns = list(range(self.matrix.shape[1]))
        if len(parts) == 1:
            is_among, columns = is_among & (self.part == parts[0]), self.free
            weights[: self.matrix.shape[1]] = self.gates[parts[0]]
        matrix = self._among(is_among, columns)
        if reads_label:
            matrix, columns = with_column(matrix, self.rows.labels[is_among].astype(float)), [*columns, -1]
        members = is_member[is_among].astype(np.int8)
        weights[columns] += fit_logistic(matrix, members, of_rows(self.rows.weights, is_among))[0]
        return weights

    def of_costs(self, costs: np.ndarray, cohort: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cohorts with equal costs are one kind. A cohort of each, the weights of P(kind | x), and the rows' chances."""
        _, first, kind_of = np.unique(costs, axis=0, return_index=True, return_inverse=True)
        cohorts, weights = [], []
        for at, gate in enumerate(self.gates):
            own = self.part == at
            kinds, kind = np.unique(kind_of.ravel()[cohort[own]], return_inverse=True)
            fitted = np.tile(gate, (len(kinds), 1))
            matrix = self._among(own, self.free)
            fitted[:, self.free] += fit_multinomial(matrix, kind, len(kinds), of_rows(self.rows.weights, own))
            cohorts.append(first[kinds])
            weights.append(fitted)
        return (
            np.concatenate(cohorts),
            np.vstack(weights),
            softmax(self.matrix @ np.vstack(weights).T, axis=1),
        )

    def _among(self, rows: np.ndarray, columns: list[int]) -> Any:
        matrix = self.matrix if rows.all() else self.matrix[np.flatnonzero(rows)]
        return matrix if len(columns) == matrix.shape[1] else matrix[:, columns]
