"""How a log's scores become decisions. The wrong way round, an unfair rule could be certified."""

import sys
from dataclasses import dataclass
from numbers import Real
from typing import Any, Final, Self

import numpy as np

from ..errors import InputError
from ..spelling import quote, spelling_key

MEDIAN: Final = "median"  # as a threshold


@dataclass(frozen=True)
class CutOff:
    threshold: Any  # a number, or MEDIAN
    low_is_positive: bool = False

    @classmethod
    def of(cls, threshold: Any, low_is_positive: Any, y_range: Any) -> Self | None:
        if not isinstance(low_is_positive, bool | np.bool_):
            raise InputError(f"low_is_positive must be True or False, not {low_is_positive!r}.")
        if threshold is None:
            if low_is_positive and y_range is None:
                raise InputError("low_is_positive is about scores, so it needs a threshold.")
            return None
        if y_range is not None:
            raise InputError(
                "A threshold makes decisions of scores, and a regression's predictions have none."
            )
        if isinstance(threshold, str) and threshold == MEDIAN:
            return cls(MEDIAN, bool(low_is_positive))
        is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
        if not (is_number and abs(threshold) <= sys.float_info.max):
            raise InputError(f"threshold must be a number or {MEDIAN!r}, not {threshold!r}.")
        return cls(float(threshold), bool(low_is_positive))

    @property
    def is_median(self) -> bool:
        return self.threshold == MEDIAN

    @property
    def direction(self) -> int:
        return -1 if self.low_is_positive else 1

    def __str__(self) -> str:
        if self.is_median:
            return f"{'below' if self.low_is_positive else 'above'} the median"
        return f"{'below' if self.low_is_positive else 'at least'} {self.threshold:.15g}"

    def decisions(
        self, scores: np.ndarray, precision: str, column: str, *, is_later_batch: bool
    ) -> np.ndarray:
        """A threshold on the wrong scale would be certified, since one decision for all is even-handed."""
        if not len(scores):
            raise InputError("There are no rows: found 0 sample(s).")
        if self.is_median:
            # Between infinite scores there would be no median.
            line = np.median(np.nan_to_num(scores) / 2) * 2
            decisions = scores < line if self.low_is_positive else scores > line
        else:
            decisions = accepted(scores, reached_at(self.threshold, precision), self.low_is_positive)
        if not is_later_batch and (decisions.all() or not decisions.any()):
            raise InputError(
                f"threshold={self.threshold if self.is_median else format(self.threshold, 'g')} gives every row the same "
                f"decision: {quote(column)} runs from {scores.min():g} to {scores.max():g}."
            )
        return decisions

    def note(self, positive: Any, column: str) -> str:
        return f"A decision is {quote(str(positive))} where {quote(column)} is {self}."


def reached_at(threshold: float, precision: str) -> float:
    """NumPy finds a float32 of 0.7 to be at least 0.7, though as a float64 it is just below."""
    with np.errstate(over="ignore"):
        return min(threshold, float(np.dtype(precision).type(threshold)))


def accepted(scores: np.ndarray, cut_off: float, low_is_positive: bool) -> np.ndarray:
    """The one comparison of a score with a cut-off, in training, audits and monitors."""
    return scores < cut_off if low_is_positive else scores >= cut_off


def check_naming(pos_label: Any, low_is_positive: bool) -> None:
    """With no labels, the positive label is only a name. Whoever gives 0 expects it to turn the scores round."""
    if pos_label is not None and spelling_key(pos_label) == "0" and not low_is_positive:
        raise InputError(
            f"A high score is the favourable decision, and pos_label (data.positive) {pos_label!r} would only rename "
            "it. If a low score is the favourable one, as with a risk, set low_is_positive. If a high one is, give "
            "another positive label."
        )
