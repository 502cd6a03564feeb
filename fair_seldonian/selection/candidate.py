"""Candidate selection from end to end. It is given the candidate rows and the number of safety rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..guarantee.rows import Strata
from ..guarantee.safety import Claim, Procedure
from ..guarantee.tally import Tally
from ..models.scorer import Scorer
from .aiming import Aim
from .forecast import SURELY, Forecast, PieceModel
from .ground import Ground
from .objective import Objective
from .path import Path
from .predicted import Sizes
from .variant import Prospect, Variant

_SURVEY_MODELS = 97
_MODELS_ON_THE_WAY = 12  # on either side of those looked at closely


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
    objective: Objective | None  # a regressor has none but its squared error

    def counted(self, model: int) -> Tally:
        """How one model's decisions fell on the candidate rows."""
        return Tally(self.strata, self.path.counts[[model]])

    @cached_property
    def pieces(self) -> PieceModel:
        return PieceModel(self.claim, self.variant, self.counted(self.path.unconstrained))

    def predicted_bound(self, model: int) -> float:
        return self.variant.predicted_bound(self.claim, self.procedure, self.counted(model), self.sizes)


def propose(ground: Ground, sizes: Sizes) -> tuple[Candidate, Prospect]:
    """Every variant searches the same family the same way: along each aim, coarsely and then closely."""
    found = (_along(ground, mix, sizes, may_narrow=True) for mix in Aim(ground, sizes).mixes())
    prospect, mix, path, pieces = max(found, key=lambda each: each[0].worth)
    family = ground.family
    candidate = Candidate(
        pieces.claim,
        pieces.variant,
        prospect.procedure,
        family.scorer(mix),
        path,
        pieces.strata,
        sizes,
        family.notes,
        family.objective,
    )
    return candidate, prospect


def _along(
    ground: Ground, mix: np.ndarray, sizes: Sizes, *, may_narrow: bool
) -> tuple[Prospect, np.ndarray, Path, PieceModel]:
    pieces, line = ground.pieces, ground.line(mix)
    survey = line.survey(_SURVEY_MODELS)
    forecast = pieces.forecast(survey.counts, sizes)
    first, last = pieces.variant.stretch(survey, forecast)
    narrower = ground.narrowed(mix, survey.multipliers[[first, last]]) if may_narrow else None
    if narrower and forecast.headroom(forecast.usual_share)[survey.unconstrained].min() < SURELY:
        return _along(narrower, mix, sizes, may_narrow=False)
    closely = line.between(survey.multipliers[first], survey.multipliers[last], ground.path_models)
    path = line.at(np.r_[closely, _on_the_way(survey, forecast, first, last)])
    return pieces.variant.prospect(path, pieces.forecast(path.counts, sizes)), mix, path, pieces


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
