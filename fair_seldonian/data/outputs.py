"""Decisions, scores or predictions that were made elsewhere."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from numbers import Real
from typing import TYPE_CHECKING, Any, Final, NamedTuple, Self

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding, finding
from ..spelling import listing, quote, spelling_key, value_text
from .features import as_pandas, precision_of
from .labels import (
    ABOUT_PREDICTIONS,
    NO_DECISION,
    SeveralClasses,
    adverse_name,
    checked_range,
    classes_without_labels,
    coded_column,
    numbers_within,
    places_among,
    position_of,
    read_labels,
    read_numbers,
    refuse_opposite_names,
)
from .targets import Binary, Multiclass, Target, class_target

if TYPE_CHECKING:
    from ..options import Options
    from .sample import Sample

FEWEST_IN_A_BAND = 10
MEDIAN: Final = "median"  # as a threshold
_MOST_KINDS = 10  # of decision


class Outputs(NamedTuple):
    """The decisions, scores or predictions of a rule that was made elsewhere."""

    values: np.ndarray
    name: str
    direction: int = 0  # 1 or -1 if its high or its low values are said to speak for the positive label
    are_labels: bool = False  # so the positive label is one of its values


@dataclass(frozen=True)
class CutOff:
    """How scores become decisions. The wrong way round, an unfair rule could be certified."""

    threshold: Any  # a number, or MEDIAN
    low_is_positive: bool = False

    @classmethod
    def of(cls, threshold: Any, low_is_positive: bool) -> Self | None:
        if threshold is None:
            if low_is_positive:
                raise InputError("low_is_positive is about scores, so it needs a threshold.")
            return None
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

    @property
    def description(self) -> Finding:
        if self.is_median:
            return finding("below_median" if self.low_is_positive else "above_median")
        return finding("below" if self.low_is_positive else "at_least", threshold=self.threshold)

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
            decisions = is_accepted(scores, reached_at(self.threshold, precision), self.low_is_positive)
        if not is_later_batch and (decisions.all() or not decisions.any()):
            shown = MEDIAN if self.is_median else format(self.threshold, "g")
            raise InputError(
                f"threshold={shown} gives every row the same decision: {quote(column)} runs from {scores.min():g} to "
                f"{scores.max():g}."
            )
        return decisions


def reached_at(threshold: float, precision: str) -> float:
    """NumPy finds a float32 of 0.7 to be at least 0.7, though as a float64 it is just below."""
    with np.errstate(over="ignore"):
        return min(threshold, float(np.dtype(precision).type(threshold)))


def is_accepted(scores: np.ndarray, cut_off: Any, low_is_positive: bool) -> np.ndarray:
    """The one comparison of a score with a cut-off, in training, audits and monitors."""
    return scores < cut_off if low_is_positive else scores >= cut_off


def middle_ranks(scores: np.ndarray) -> np.ndarray:
    """From 0 to 1. Equal scores have one."""
    _, place, ties = np.unique(scores, return_inverse=True, return_counts=True)
    return ((2 * np.cumsum(ties) - ties) / (2 * len(scores)))[place]


def bands_of(scores: np.ndarray, count: int) -> np.ndarray:
    """Each score's band, of about that many equal ones. Ties can leave one small, and it joins a neighbour."""
    place = (middle_ranks(scores) * count).astype(int)
    is_large = np.bincount(place) >= FEWEST_IN_A_BAND
    return np.maximum(np.cumsum(is_large) - 1, 0)[place]


def check_naming(pos_label: Any, low_is_positive: bool) -> None:
    """With no labels, the positive label is only a name. Whoever gives 0 expects it to turn the scores round."""
    if pos_label is not None and spelling_key(pos_label) == "0" and not low_is_positive:
        raise InputError(
            f"A high score is the favourable decision, and pos_label (data.positive) {pos_label!r} would only rename "
            "it. If a low score is the favourable one, as with a risk, set low_is_positive. If a high one is, give "
            "another positive label."
        )


class LoggedOutputs(ABC):
    """`y_pred`. A monitor gives `known_classes`, since one of its batches may lack a class."""

    def __init__(self, y_pred: Any, options: "Options", known_classes: Sequence[Any] | None) -> None:
        if y_pred is None:
            raise InputError(
                "y_pred is None. Give the decisions there, and None as y_true if there are no labels."
            )
        y_pred = as_pandas(y_pred)
        if isinstance(y_pred, pd.DataFrame) and y_pred.shape[1] == 1:
            y_pred = y_pred.iloc[:, 0]
        self.given, self.column = y_pred, None
        if isinstance(y_pred, pd.Series) and y_pred.name is not None:
            self.column = str(y_pred.name)
        self.name, self.known_classes = self.column or "y_pred", known_classes
        self.options, self.pos_label = options, options.pos_label

    def __len__(self) -> int:
        return len(coded_column(self.given, "y_pred")[0])

    def target_without_labels(self) -> Target:
        return self.options.specification.target

    @abstractmethod
    def read(self, sample: "Sample") -> Outputs:
        """Before any cut-off, for rows whose labels are read."""

    def as_tested(self, sample: "Sample", *, is_later_batch: bool) -> "Sample":
        """With any scores cut into decisions, and notes on how they were read."""
        return sample


class LoggedPredictions(LoggedOutputs):
    def read(self, sample: "Sample") -> Outputs:
        y_range = checked_range(self.options.y_range)
        return Outputs(numbers_within(self.given, y_range, "y_pred", ABOUT_PREDICTIONS), self.name)


class LoggedScores(LoggedOutputs):
    @property
    def cut_off(self) -> CutOff:
        assert self.options.cut_off is not None
        return self.options.cut_off

    def target_without_labels(self) -> Target:
        check_pos_label(self.pos_label)
        check_naming(self.pos_label, self.cut_off.low_is_positive)
        return Binary(classes_without_labels(self.pos_label))

    def read(self, sample: "Sample") -> Outputs:
        scores = read_numbers(self.given, "y_pred", "beside a threshold")
        return Outputs(scores, self.name, self.cut_off.direction)

    def as_tested(self, sample: "Sample", *, is_later_batch: bool) -> "Sample":
        scores, cut_off = sample.outputs, self.cut_off
        precision = precision_of(self.given, scores)
        note = finding(
            "scores_cut", positive=str(sample.classes[1]), column=self.name, cut_off=cut_off.description
        )
        return replace(
            sample,
            outputs=cut_off.decisions(scores, precision, self.name, is_later_batch=is_later_batch),
            scores=scores,
            notes=(*sample.notes, note),
            decision_kinds=sample.classes if sample.label_name else (),
        )


class LoggedDecisions(LoggedOutputs):
    """Where there are no labels, their values name the classes."""

    kinds: Sequence[Any] = ()  # that occur, with the positive one second
    notes: Sequence[Finding] = ()

    def target_without_labels(self) -> Target:
        check_pos_label(self.pos_label)
        return class_target(self._classes(), self.pos_label)

    def _classes(self) -> tuple[Any, ...]:
        known = self.known_classes or ()
        if isinstance(known, SeveralClasses):
            return known
        if not self.options.tells_classes_apart:
            self.kinds = kinds_of_decision(self.given, self.pos_label, known)
        if self.kinds:
            return f"not {value_text(self.kinds[1])}", self.kinds[1]
        is_first_batch = self.known_classes is not None and not known
        if is_first_batch and (lone := lone_decision(self.given, self.pos_label)):
            return lone
        if self._says_whether_positive:
            return classes_without_labels(self.pos_label)
        named = self.given
        if not self.column:
            named = pd.Series(np.asarray(self.given, dtype=object).ravel(), name="y_pred")
        _, classes, _, self.notes = read_labels(named, self.pos_label, known, "decision")
        self.kinds = classes
        return classes

    def read(self, sample: "Sample") -> Outputs:
        if isinstance(sample.target, Multiclass):
            self.kinds, (codes, levels) = sample.classes, coded_column(self.given, "y_pred")
            return Outputs(places_among(sample.classes, levels, "y_pred")[codes], self.name)
        if sample.label_name:
            kinds = kinds_of_decision(self.given, self.pos_label, self.known_classes or (), sample.classes)
            self.kinds = kinds or sample.classes
        if len(self.kinds) > len(sample.classes) and self.options.tells_classes_apart:
            raise InputError(
                f"The decisions are {listing(self.kinds)}, but the classes are {listing(sample.classes)}. A measure "
                "of your own, or one that names a class, needs them to be the same."
            )
        values = read_decisions(self.given, self.kinds or sample.classes, len(sample)).astype(bool)
        if set(map(spelling_key, sample.classes)) == {"0", "1"}:
            refuse_opposite_names(sample.label_name, self.name)
        # Under other names, they may just be poor.
        direction = int(adverse_name([self.column, sample.label_name]) is not None)
        return Outputs(values, self.name, direction, are_labels=not self._says_whether_positive)

    def as_tested(self, sample: "Sample", *, is_later_batch: bool) -> "Sample":
        notes = [*sample.notes, *self.notes]
        if len(self.kinds) > len(sample.classes):
            first, positive, *others = map(value_text, self.kinds)
            notes.append(
                finding("decisions_joined", column=self.name, positive=positive, others=[first, *others])
            )
        return replace(sample, notes=tuple(notes), decision_kinds=tuple(self.kinds))

    @property
    def _says_whether_positive(self) -> bool:
        """Booleans beside a positive label that is not one of them."""
        if self.pos_label is None or spelling_key(self.pos_label) in ("0", "1"):
            return False
        return all(isinstance(level, bool) for level in coded_column(self.given, "y_pred")[1])


def check_pos_label(pos_label: Any) -> None:
    if pos_label is not None and not (np.isscalar(pos_label) and pd.notna(pos_label)):
        raise InputError(f"pos_label must be one value, a text or a number, not {pos_label!r}.")


def kinds_of_decision(
    y_pred: Any, pos_label: Any, known: Sequence[Any], classes: Sequence[Any] = ()
) -> list[Any]:
    """Where there are over two and the favourable one is named, them all, with that one second. Otherwise none.

    `known` are those of a monitor's earlier batches, and `classes` the label's.
    """
    if pos_label is None:
        return []
    written = dict(sorted({spelling_key(each): each for each in coded_column(y_pred, "y_pred")[1]}.items()))
    kinds, positive = {spelling_key(each): each for each in (*known, *classes)}, spelling_key(pos_label)
    if written.keys() - kinds.keys():
        if positive not in written or len(written) > _MOST_KINDS:  # a new kind may be that one, reworded
            return []
        numbers = pd.to_numeric(pd.Series(list(written)), errors="coerce")
        if numbers.count() > 3 or (numbers % 1 > 0).any():  # scores that lack their threshold
            return []
        if len(written) <= 2 and (numbers.count() or not known):  # the same two, coded otherwise
            return []
    doubtful = [each for key, each in written.items() if _is_doubtful(key, positive)]
    if doubtful and len(kinds | written) > 2:
        raise InputError(
            f"Among the decisions, {listing(doubtful)} could be {pos_label!r} or no decision at all. Write each kind of "
            "decision in one way, and fill in those that are missing."
        )
    for key, each in written.items():
        kinds.setdefault(key, each)
    if len(kinds) <= 2 or positive not in kinds:
        return []
    first, *others = (each for key, each in kinds.items() if key != positive)
    return [first, kinds[positive], *others]


def lone_decision(y_pred: Any, pos_label: Any) -> tuple[Any, Any] | None:
    """The classes of a quiet first batch, in which every row has the same word. A later one will show both."""
    written = coded_column(y_pred, "y_pred")[1]
    if len(written) != 1 or not (isinstance(written[0], str) and isinstance(pos_label, str)):
        return None
    kind, positive = spelling_key(written[0]), spelling_key(pos_label)
    if kind == positive:
        return f"not {pos_label}", pos_label
    return None if _is_doubtful(kind, positive) else (written[0], pos_label)


def _is_doubtful(kind: str, positive: str) -> bool:
    """Whether it is a gap, or so like the favourable decision that it may be that one."""
    is_alike = kind[:4] == positive[:4] or SequenceMatcher(None, kind, positive).ratio() >= 0.8
    return kind in NO_DECISION or (kind != positive and is_alike and not adverse_name([kind]))


def read_decisions(y_pred: Any, classes: Sequence[Any], n_rows: int) -> np.ndarray:
    """Whether each decision is the positive label. For labels other than 0 and 1, True means that it is."""
    codes, levels = coded_column(y_pred, "y_pred")
    if len(codes) != n_rows:
        raise InputError(f"y_pred has {len(codes):,} rows but y_true has {n_rows:,}.")
    if all(isinstance(level, bool) for level in levels) and not isinstance(classes[0], bool):
        if spelling_key(classes[1]) == "0" or spelling_key(classes[0]) == "1":
            raise InputError(
                f"y_pred holds booleans and the positive label is {classes[1]!r}, so True could mean either "
                f"label. Give the decisions as {listing(classes)}."
            )
        return np.array(levels)[codes]
    positions = [position_of(level, list(classes)) for level in levels]
    strangers = [level for level, position in zip(levels, positions, strict=True) if position is None]
    if strangers:
        raise InputError(
            f"y_pred must hold decisions in the labels' values ({listing(classes)}), but has "
            f"{listing(strangers, 5)}. Turn scores into decisions with threshold=NUMBER. "
            "For more than two kinds of decision, name the favourable one with pos_label (data.positive)."
        )
    return (np.array(positions) == 1)[codes]
