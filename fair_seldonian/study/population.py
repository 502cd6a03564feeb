"""A table taken as the whole population, so that the truth about any model can be counted."""

import numpy as np

from ..data.dataset import Dataset
from ..data.encoder import Encoder
from ..guarantee.cells import RIGHT, cohort_of, counts_of, rows_in
from ..guarantee.expression import Expression
from ..guarantee.tally import Tally
from ..selection.logistic import fit_logistic


class Population:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        positive = float(dataset.labels.mean())
        self.majority_accuracy = max(positive, 1 - positive)
        features = dataset.inputs(use_sensitive=False)
        matrix = Encoder.fit(features).matrix(features, may_be_sparse=True)
        decisions = matrix @ fit_logistic(matrix, dataset.labels)[0] > 0
        self.reference_accuracy = float((decisions == dataset.labels).mean())

    @property
    def useful_accuracy(self) -> float:
        return (self.majority_accuracy + self.reference_accuracy) / 2

    def truth(self, constraint: Expression, decisions: np.ndarray) -> tuple[float, float]:
        """The true g (infinite where undefined) and accuracy. A fractional decision is a randomised one."""
        dataset = self.dataset
        cohort = cohort_of(dataset.stratum, dataset.labels)
        counts = counts_of(cohort, len(dataset.strata.values), decisions)
        true_g = Tally(dataset.strata, counts).value(constraint)[0]
        return float(true_g), float(rows_in(RIGHT, counts)[0] / len(dataset))
