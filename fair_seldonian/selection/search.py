"""Finds the path and its test plan. Every variant searches the same family the same way."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from ..guarantee.budgets import TIGHT
from ..guarantee.intervals import evaluate
from ..guarantee.safety import Plan
from ..guarantee.tally import Strata, Tally
from .aiming import Aim
from .chains import Prospect, best_plan, draw_noise
from .family import Family
from .forecast import Forecast, PieceModel
from .path import Line, Path
from .predicted import Sizes, published_bounds, published_predictions

_SURVEY_MODELS = 97
_PATH_MODELS = 160
_SURELY = 3.5  # standard deviations


@dataclass(frozen=True)
class Proposal:
    mix: np.ndarray
    path: Path
    prospect: Prospect


def search(family: Family, pieces: PieceModel, kind: np.ndarray, strata: Strata, sizes: Sizes) -> Proposal:
    proposals = []
    for mix in Aim(family, pieces, kind, sizes).mixes():
        line = Line(family, mix, kind, 2 * len(strata.values))
        survey = line.survey(_SURVEY_MODELS)
        if pieces.claim.variant == TIGHT:
            first, last = _plausible_stretch(survey, pieces.forecast(survey.counts, sizes))
        else:
            chosen = _published_choice(survey, pieces, strata, sizes)[0]
            first, last = max(chosen - 1, 0), min(chosen + 1, len(survey.multipliers) - 1)
        path = line.between(survey.multipliers[first], survey.multipliers[last], _PATH_MODELS)
        proposals.append(Proposal(mix, path, prospect_of(path, pieces.forecast(path.counts, sizes), strata)))
    return max(proposals, key=lambda proposal: proposal.prospect.worth)


def prospect_of(path: Path, forecast: Forecast, strata: Strata, slack: float = 0.0) -> Prospect:
    """The plan for this path and its chances, were the constraint g <= slack."""
    forecast.values = forecast.values - slack * forecast.units
    claim, sizes = forecast.pieces.claim, forecast.sizes
    if claim.variant == TIGHT:
        return best_plan(path, forecast)
    model, predicted = _published_choice(path, forecast.pieces, strata, sizes, slack)
    tally = Tally(strata, path.counts[[model]])
    with np.errstate(invalid="ignore"):
        estimate = evaluate(claim.expression, lambda measure: tally.estimate(measure.rate))
        width = published_bounds(claim, tally, (sizes.safety,)) - estimate
    headroom = -(forecast.values[model] + width * forecast.units[model]) / forecast.noise[model]
    chance = float((draw_noise(forecast, model) <= headroom).all(axis=1).mean())
    worth = float(path.worth[model]) if predicted <= 0 else -predicted
    return Prospect(Plan((), (model,), model), worth, chance, chance if path.is_useful[model] else 0.0)


def _published_choice(
    path: Path, pieces: PieceModel, strata: Strata, sizes: Sizes, slack: float = 0.0
) -> tuple[int, float]:
    """The best model whose predicted bound is at most 0, or else the one with the least."""
    bounds = published_predictions(pieces.claim, Tally(strata, path.counts), sizes) - slack
    model = int(path.preference[np.argmin(np.maximum(bounds[path.preference], 0))])
    return model, float(bounds[model])


def _plausible_stretch(survey: Path, forecast: Forecast) -> tuple[int, int]:
    """Around the most promising model, as far as a model might pass and none nearer surely does."""
    headroom = forecast.headroom(forecast.usual_share).min(axis=1)
    focus = int(np.argmax(log_ndtr(headroom) + 4 * np.log(survey.worth)))
    floor = min(-_SURELY, headroom[focus] - 2)

    def end(step: int) -> int:
        at = focus
        while 0 <= at + step < len(headroom) and headroom[at] > floor:
            if headroom[at] > _SURELY and (at - survey.unconstrained) * step >= 0:
                break
            at += step
        return at

    return end(-1), end(+1)
