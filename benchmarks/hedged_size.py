"""How often the hedged test passes a false hypothesis: by enumeration, and in audits of predictions just over the line."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

from fair_seldonian import audit
from fair_seldonian.guarantee.hedged_bet import Hedge, has_won
from fair_seldonian.guarantee.rules import FixedSequenceRule


def enumerated_size(n: int, level: float, share: float, spread: float | None) -> float:
    """The largest chance of showing that a rate is below `level` when it is not, over every sequence of n."""
    sequences = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(float)
    wins = has_won(Hedge(n, share, spread).play(sequences - level, 1 - level))
    by_ones, ones = np.bincount(sequences.sum(axis=1).astype(int), wins), np.arange(n + 1)
    rates = np.linspace(level, 1, 50)[:, None]
    return float((by_ones * rates**ones * (1 - rates) ** (n - ones)).sum(axis=1).max())


@dataclass(frozen=True)
class Null:
    """Group a's predictions have this mean, as shares of the range. Group b's are even over it. Labels are lowest."""

    draw: Callable[[np.random.Generator, int], np.ndarray]
    mean: float
    rows: int
    other_rows: int = 0
    y_range: tuple[float, float] = (0, 1)
    foreseen: float | None = None  # the standard error, as a share of the range

    @property
    def constraint(self) -> str:
        width, mean = self.y_range[1] - self.y_range[0], self.mean - 1e-9
        return f"ME(a) - ME(b) <= {width * (mean - 0.5)}" if self.other_rows else f"ME(a) <= {width * mean}"


def _rare_extremes(random: np.random.Generator, n: int) -> np.ndarray:
    return np.where(random.random(n) < 0.01, 1, random.uniform(0, 0.02, n))


_EVEN = Null(lambda random, n: random.random(n), 0.5, 2000, 2500)
NULLS = {
    "even": _EVEN,
    "skewed": Null(lambda random, n: random.beta(0.1, 3, n), 0.1 / 3.1, 200),
    "skewed the other way": Null(lambda random, n: random.beta(3, 0.1, n), 3 / 3.1, 200),
    "two points": Null(lambda random, n: 0.2 + 0.5 * (random.random(n) < 0.3), 0.35, 500),
    "rare extremes": Null(_rare_extremes, 0.01 + 0.99 * 0.01, 150),
    "groups of 40 and 4,000": Null(lambda random, n: random.beta(0.3, 1, n), 0.3 / 1.3, 40, 4000),
    "groups of 4,000 and 300": Null(lambda random, n: random.beta(0.3, 1, n), 0.3 / 1.3, 4000, 300),
    "a wide, signed range": replace(_EVEN, y_range=(-3e6, 1e6)),
    "a spread foreseen 30 times too small": replace(_EVEN, foreseen=0.0087 / 30),
    "a spread foreseen 10 times too large": replace(_EVEN, foreseen=0.087),
}


def passes(name: str, trial: int, inequality: str | None = None, variant: str = "tight") -> bool:
    """The rows come sorted by value, which would flatter a bet the most, so the chance is over the seed too."""
    null, random = NULLS[name], np.random.default_rng([22, trial])
    shares = np.r_[np.sort(null.draw(random, null.rows)), -np.sort(-random.random(null.other_rows))]
    (low, high), groups = null.y_range, np.repeat(["a", "b"], [null.rows, null.other_rows])
    sound = FixedSequenceRule.for_one_model

    def with_foresight(rule: FixedSequenceRule, claim):
        procedure = sound(rule, claim)
        return replace(procedure, sequences=(replace(procedure.sequences[0], errors=(null.foreseen,)),))

    foresight = (
        patch.object(FixedSequenceRule, "for_one_model", with_foresight) if null.foreseen else nullcontext()
    )
    with warnings.catch_warnings(action="ignore"), foresight:
        return audit(
            np.full(len(shares), float(low)),
            np.clip(low + (high - low) * shares, low, high),
            sensitive_features=groups,
            constraints=null.constraint,
            y_range=null.y_range,
            variant=variant,
            inequality=inequality,
            random_state=trial,
        ).passed
