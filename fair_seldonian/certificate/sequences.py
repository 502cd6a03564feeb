"""Reads the order of events that a `betting` certificate of format 1 or 2 lists, to run its test again."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..guarantee.cells import indicator
from ..guarantee.expression import Measure
from ..guarantee.inequalities.betting import Betting
from ..guarantee.means import Mean
from ..guarantee.measures import COST
from ..guarantee.rows import Rows, Strata
from ..guarantee.tally import Tally


class ListedBetting(Betting):
    keeps_events = True


@dataclass(frozen=True)
class Events:
    by_rate: dict[Mean, list[np.ndarray]]  # for each model, whether each counted row had the event

    def only(self, models: Any) -> "Events":
        return Events(
            {rate: [each[at] for at in np.arange(len(each))[models]] for rate, each in self.by_rate.items()}
        )

    def values(self, strata: Strata, mean: Mean) -> list[np.ndarray]:
        """A cell stands for all that no measure tells from it, so any sum of measures comes out as it was."""
        rates = [rate for rate in self.by_rate if rate.row_set == mean.row_set]
        if not rates:
            raise ValueError("a measure has no event sequence")
        by_model = []
        for events in zip(*map(self.by_rate.__getitem__, rates), strict=True):
            fits = indicator(mean.rows)
            for rate, happened in zip(rates, events, strict=True):
                fits = fits & (rate.readings[1] == happened[:, None])
            if not fits.any(axis=1).all():
                raise ValueError("the event sequences contradict each other")
            by_model.append(mean.readings[1].astype(float)[fits.argmax(axis=1)])
        return by_model


def _rates(measures: list[Measure]) -> list[Mean]:
    return [
        each.mean
        for measure in measures
        for each in (
            [Measure(name, measure.group) for name in ("FP", "FN")] if measure.name == COST else [measure]
        )
    ]


def with_events(tally: Tally, measures: list[Measure], written: list[list[str]]) -> Tally:
    by_rate = {}
    for rate, texts in zip(_rates(measures), written, strict=True):
        events, rows = tally.count(rate)
        by_rate[rate] = [_bits(text, int(n)) for text, n in zip(texts, rows, strict=True)]
        if [each.sum() for each in by_rate[rate]] != events.tolist():
            raise ValueError("the event sequence does not add up to the counts")
    return Tally(tally.strata, tally.counts, Events(by_rate))


def with_format_1_rows(tally: Tally, sequence: dict[str, Any]) -> Tally:
    stratum = np.frombuffer(base64.b64decode(sequence["stratum"]), dtype="<u2")
    decisions = np.array([_bits(text, len(stratum)) for text in sequence["decisions"]])
    ordered = Tally.of(tally.strata, Rows(stratum, _bits(sequence["labels"], len(stratum)), decisions))
    if not np.array_equal(ordered.counts, tally.counts):
        raise ValueError("the event sequence does not add up to the counts")
    return ordered


def _bits(text: str, count: int) -> np.ndarray:
    packed = np.frombuffer(base64.b64decode(text), dtype=np.uint8)
    if len(packed) != (count + 7) // 8:
        raise ValueError("an event sequence is not as long as its counts say")
    return np.unpackbits(packed, count=count).astype(bool)
