"""A table taken as the whole population, so that the truth about any model can be counted."""

import numpy as np

from ..data.dataset import Dataset
from ..data.encoding import Encoder
from ..guarantee.expression import Expression
from ..guarantee.intervals import evaluate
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
        kind, kinds = 2 * dataset.stratum + dataset.labels, 2 * len(dataset.strata.values)
        accepted = np.bincount(kind, decisions, kinds)
        counts = np.column_stack([np.bincount(kind, minlength=kinds) - accepted, accepted]).reshape(1, -1, 4)
        tally = Tally(dataset.strata, counts)
        true_g = evaluate(constraint, lambda measure: tally.estimate(measure.rate)[0])
        return float(true_g), float(counts[..., [0, 3]].sum() / len(dataset))
