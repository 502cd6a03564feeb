"""Rough answers from the candidate rows alone: how many rows would do, and what tolerance might."""

from collections.abc import Callable

from .candidate import Candidate
from .forecast import PieceModel
from .predicted import Sizes

TARGET_CHANCE = 0.8
MOST_ROWS = 100_000_000


def least_enough(is_enough: Callable[[float], bool], start: float, most: float) -> float | None:
    """Doubles from `start` and then bisects, to within about 3%."""
    short, enough = start / 2, start
    while not is_enough(enough):
        short, enough = enough, 2 * enough
        if enough > most:
            return None
    for _ in range(5):
        middle = (short * enough) ** 0.5
        short, enough = (short, middle) if is_enough(middle) else (middle, enough)
    return enough


def chance_of_passing(candidate: Candidate, pieces: PieceModel, growth: float = 1, slack: float = 0) -> float:
    sizes = Sizes(candidate.sizes.candidate * growth, candidate.sizes.safety * growth)
    forecast = pieces.forecast(candidate.path.counts, sizes)
    forecast.values = forecast.values - slack * forecast.units
    return candidate.variant.prospect(candidate.path, forecast, slack).chance


def needs_of(candidate: Candidate) -> tuple[float, float | None, float | None]:
    """The chance as it was, and the growth in rows or the slack in g that would reach the target."""
    pieces = candidate.pieces
    chance = chance_of_passing(candidate, pieces)
    if chance >= TARGET_CHANCE:
        return chance, None, None
    growth = least_enough(
        lambda each: chance_of_passing(candidate, pieces, growth=each) >= TARGET_CHANCE, 2, 5000
    )
    size = float(pieces.magnitudes.max())
    least = 0.004 if size == 1 else 1e-6 * min(size, 1000)  # errors may fill little of their range
    slack = least_enough(
        lambda each: chance_of_passing(candidate, pieces, slack=each) >= TARGET_CHANCE, least, 1.1 * size
    )
    return chance, growth, slack
