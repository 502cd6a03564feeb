"""What the tests that read the rows themselves found. A certificate keeps this in place of people's values."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .hedging import Hedge, has_won, until_won
from .means import Mean


def question(terms: Iterable[tuple[Mean, float]], *numbers: float | None) -> str:
    """Names a test of a weighted sum of means by every digit of all that it depends on, besides the rows."""
    named = [
        [
            float(weight),
            dict(mean.group),
            mean.without and dict(mean.without),
            sorted(mean.rows),
            list(map(str, mean.factors)),
        ]
        for mean, weight in terms
    ]
    return json.dumps([named, *numbers], ensure_ascii=False)


@dataclass(frozen=True)
class Transcript:
    """Answers by question and model. A live one works them out from the rows; a stored one only has them."""

    models: np.ndarray  # by which the answers know a tally's models
    is_live: bool
    bounds: dict[tuple[str, int], float] = field(default_factory=dict)
    rounds: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)

    def only(self, models: Any) -> "Transcript":
        return replace(self, models=self.models[models])

    def bounds_for(self, asked: str, bound: Callable[[int], float], least: np.ndarray) -> np.ndarray:
        """Each is raised to `least`, which the sums give. That keeps it valid, and checks a stored one."""
        found = np.array(least)
        for at in np.flatnonzero(~np.isnan(least)):
            key = asked, int(self.models[at])
            if self.is_live and key not in self.bounds:
                self.bounds[key] = float(bound(int(at)))
            found[at] = np.maximum(found[at], _stated(self.bounds, key))
        return found

    def leading_wins(self, asked: str, hedge: Hedge, top: float, blocks: Callable[[], np.ndarray]) -> int:
        """How many of the models win the bet, in order, before the first that does not."""
        keys = [(asked, model) for model in self.models.tolist()]
        played = hedge.play(blocks(), top) if self.is_live and not self.rounds.keys() >= set(keys) else None
        for at, key in enumerate(keys):
            if played is not None:
                self.rounds[key] = until_won(played[at])
            if not self.is_live:
                hedge.check(_stated(self.rounds, key), top)
            if not has_won(self.rounds[key]):
                return at
        return len(keys)


def _stated(answers: dict[tuple[str, int], Any], key: tuple[str, int]) -> Any:
    if key not in answers:
        raise ValueError("the transcript lacks a test that the procedure calls for")
    return answers[key]
