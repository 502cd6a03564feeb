"""Candidate selection from end to end. It is given the candidate rows and the number of safety rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.dataset import Dataset
from ..guarantee.safety import Claim, Plan
from ..guarantee.tally import Strata, Tally
from .chains import Prospect
from .family import Family, Scorer
from .forecast import PieceModel
from .logistic import logistic_family
from .path import Path
from .predicted import Sizes, predicted_bound
from .search import search

_FEWEST_OF_A_CLASS = 10  # that cross-fitting a user's estimator can work with


@dataclass(frozen=True)
class Candidate:
    claim: Claim
    plan: Plan
    scorer: Scorer
    path: Path
    strata: Strata
    sizes: Sizes
    notes: tuple[str, ...]

    def predicted_bound(self, model: int) -> float:
        return predicted_bound(self.claim, self.plan, Tally(self.strata, self.path.counts), self.sizes, model)


@dataclass(frozen=True)
class Learner:
    """The family for some rows and a claim; one fit serves searches at any sizes."""

    family: Family
    pieces: PieceModel
    kind: np.ndarray
    strata: Strata

    @classmethod
    def fit(cls, rows: Dataset, claim: Claim, estimator: Any, use_sensitive: bool, seed: int) -> "Learner":
        pieces = PieceModel(claim, rows.strata)
        kind = 2 * rows.stratum + rows.labels
        costs = np.unique(np.hstack(pieces.costs()), axis=1)
        costs = costs[:, costs.any(axis=0)] if costs.any() else costs
        features = rows.inputs(use_sensitive)
        rarest = int(np.bincount(rows.labels, minlength=2).min())
        if estimator is None or rarest < _FEWEST_OF_A_CLASS:
            family = logistic_family(features, rows.labels, kind, costs)
            if estimator is not None:
                note = f"A class has only {rarest} candidate row(s), so logistic regression replaced the estimator."
                family = replace(family, notes=(*family.notes, note))
        else:
            from .any_model import estimator_family  # scikit-learn's ensembles are slow to import

            family = estimator_family(estimator, features, rows.labels, kind, costs, seed)
        return cls(family, pieces, kind, rows.strata)

    def propose(self, sizes: Sizes) -> tuple[Candidate, Prospect]:
        proposal = search(self.family, self.pieces, self.kind, self.strata, sizes)
        plan, scorer = proposal.prospect.plan, self.family.scorer(proposal.mix)
        candidate = Candidate(
            self.pieces.claim, plan, scorer, proposal.path, self.strata, sizes, self.family.notes
        )
        return candidate, proposal.prospect
