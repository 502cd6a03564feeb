"""How many fresh rows would decide what these left undecided, if the rates stayed as seen. It is a rough forecast."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..guarantee.tally import Tally
from ..guarantee.verdicts import UNDECIDED, VIOLATED, pieces_in, shares_of
from ..selection.forecast import PieceModel
from ..selection.needs import TARGET_CHANCE
from ..selection.predicted import Sizes
from .advice import rounded
from .evidence import Evidence

_LEAST_GROWTH, _MOST_ROWS = 1.25, 1e9


def rows_to_decide(evidence: Evidence, reported: Tally, verdicts: list[str]) -> dict[str, Any]:
    """For the verdict as a whole, and for each comparison. None where it is decided, or no figure can be given."""
    claim = evidence.claim
    forecast = PieceModel(claim, evidence.variant, reported).own_forecast(Sizes(1, 1))
    values, place = forecast.values[0], {piece: at for at, piece in enumerate(claim.pieces)}

    def growth(share: float) -> np.ndarray:
        """By piece."""
        needed = forecast.margins(share)[0] + ndtri(TARGET_CHANCE) * forecast.spread[0]
        return (needed / np.maximum(np.abs(values), 1e-12)) ** 2

    def rows(factor: float) -> int | None:
        total = max(factor, _LEAST_GROWTH) * reported.n_rows
        return rounded(total) if total < _MOST_ROWS else None

    each, to_violate = [math.inf] * len(verdicts), []
    for share, places in shares_of(claim, is_audit=evidence.is_audit):
        to_meet, reverse = growth(share / len(places)), growth(share / len(places) / 2)
        for at in places:
            comparison = claim.comparisons[at]
            if verdicts[at] == UNDECIDED and math.isfinite(reported.value(comparison)[0]):
                own = [place[piece] for piece in pieces_in(claim, comparison)]
                over = [reverse[piece] for piece in own if values[piece] > 0]
                each[at] = min(over) if over else to_meet[own].max()
                to_violate += over
    is_inside = reported.value(claim.expression)[0] <= 0
    overall = growth(claim.delta).max() if is_inside else min(to_violate, default=math.inf)
    return {"overall": None if VIOLATED in verdicts else rows(overall), "comparisons": list(map(rows, each))}
