"""Candidate selection from end to end. It is given the candidate rows and the number of safety rows."""

from dataclasses import dataclass

import numpy as np

from ..data.dataset import Dataset
from ..guarantee.cells import cohort_of
from ..guarantee.safety import Claim, Procedure
from ..guarantee.tally import Strata, Tally
from ..models.scorer import Scorer
from .aiming import Aim
from .family import Family
from .forecast import Forecast, PieceModel
from .objective import Objective
from .path import Path, line_of
from .predicted import Sizes
from .recipe import Recipe
from .variant import Prospect, Variant

_SURVEY_MODELS = 97
_PATH_MODELS = 160
_MODELS_ON_THE_WAY = 12  # on either side of those


@dataclass(frozen=True)
class Candidate:
    claim: Claim
    variant: Variant
    procedure: Procedure
    scorer: Scorer
    path: Path
    strata: Strata
    sizes: Sizes
    notes: tuple[str, ...]
    objective: Objective

    def counted(self, model: int) -> Tally:
        """How one model's decisions fell on the candidate rows."""
        return Tally(self.strata, self.path.counts[[model]])

    def predicted_bound(self, model: int) -> float:
        return self.variant.predicted_bound(self.claim, self.procedure, self.counted(model), self.sizes)


@dataclass(frozen=True)
class Learner:
    """The family for some rows and a claim; one fit serves searches at any sizes."""

    family: Family
    pieces: PieceModel
    cohort: np.ndarray

    @classmethod
    def fit(
        cls, rows: Dataset, claim: Claim, variant: Variant, recipe: Recipe, use_sensitive: bool, seed: int
    ) -> "Learner":
        stratum, strata = rows.counted
        pieces = PieceModel(claim, variant, strata)
        return cls(recipe.family(rows, pieces, use_sensitive, seed), pieces, cohort_of(stratum, rows.labels))

    def propose(self, sizes: Sizes) -> tuple[Candidate, Prospect]:
        """Every variant searches the same family the same way: along each aim, coarsely and then closely."""
        family, pieces, variant, found = self.family, self.pieces, self.pieces.variant, []
        aim = Aim(family, pieces, self.cohort, sizes)
        for mix in aim.mixes():
            line = line_of(family, aim.centred, mix, self.cohort, len(pieces.strata.values))
            survey = line.survey(_SURVEY_MODELS)
            forecast = pieces.forecast(survey.counts, sizes)
            first, last = variant.stretch(survey, forecast)
            closely = line.between(survey.multipliers[first], survey.multipliers[last], _PATH_MODELS)
            path = line.at(np.r_[closely, _on_the_way(survey, forecast, first, last)])
            found.append((variant.prospect(path, pieces.forecast(path.counts, sizes)), mix, path))
        prospect, mix, path = max(found, key=lambda each: each[0].worth)
        candidate = Candidate(
            pieces.claim,
            variant,
            prospect.procedure,
            family.scorer(mix),
            path,
            pieces.strata,
            sizes,
            family.notes,
            family.objective,
        )
        return candidate, prospect


def _on_the_way(survey: Path, forecast: Forecast, first: int, last: int) -> np.ndarray:
    """Multipliers that carry a stretch back to the unconstrained model and on to parity, as alternatives."""
    zero, g = survey.unconstrained, (forecast.values / forecast.units).max(axis=1)
    step = -1 if last <= zero and g[first] < g[zero] else 1
    near, far = (first, max(last, zero))[::step]
    after = np.arange(far, len(g) if step > 0 else -1, step)
    # Past parity g rises again, or falls only because nearly every row is decided alike.
    has_risen = g[after] > np.minimum.accumulate(g[after]) + forecast.noise[far].max()
    after = after[: max(1, np.argmax(np.r_[has_risen | ~survey.is_useful[after], True]))]
    before, after = np.arange(zero, near, step)[1:], after[1 : np.argmin(g[after]) + 1]
    return survey.multipliers[np.r_[_thinned(before), _thinned(after)]]


def _thinned(models: np.ndarray) -> np.ndarray:
    return models[::-1][:: len(models) // _MODELS_ON_THE_WAY + 1]
