"""Decisions or predictions that were made elsewhere, with their rows' groups and any labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..guarantee.split import Roster, digest_of, sample_seed, shuffled_order
from ..spelling import listing, quote, spelling_key, value_text
from .cutoffs import CutOff, check_naming
from .favourable import adverse_name, refuse_opposite_names
from .features import Feature
from .frames import as_pandas
from .labels import (
    classes_without_labels,
    coded_column,
    kinds_of_decision,
    lone_decision,
    read_decisions,
    read_labels,
)
from .precision import precision_of
from .sample import Outputs, Sample, check_alignment, named_indexes, read_sample
from .sensitive import sensitive_columns
from .targets import read_numbers, read_predictions


@dataclass(frozen=True)
class Log:
    dataset: Sample
    outputs: np.ndarray  # True for the positive decision, or a regressor's predictions
    column: str | None = None  # that held them
    scores: np.ndarray | None = None  # that the decisions were cut from
    cut_off: CutOff | None = None
    seen_classes: tuple[Any, ...] = ()  # the dataset's, if its values named both, and other kinds of decision
    low_is_positive: bool = False  # of a regressor's predictions

    @property
    def is_descriptive(self) -> bool:
        """A median is taken from the rows, so each decision depends on them all."""
        return self.cut_off is not None and self.cut_off.is_median

    def tested_order(self, seed: int, rows: np.ndarray | None = None) -> np.ndarray:
        """Of these rows or else of all, one of each person's, in a shuffle that is their own."""
        rows = np.arange(len(self.outputs)) if rows is None else rows
        sample = self.dataset
        seed = sample_seed(seed, digest_of(sample.labels[rows], sample.stratum[rows], self.outputs[rows]))
        roster = Roster(len(rows), 0, None if sample.person is None else sample.person[rows])
        rows = rows[roster.independent_rows(seed)[0]]
        return rows[shuffled_order(len(rows), seed)]


def check_pos_label(pos_label: Any) -> None:
    if pos_label is not None and not (np.isscalar(pos_label) and pd.notna(pos_label)):
        raise InputError(f"pos_label must be one value, a text or a number, not {pos_label!r}.")


def read_log(
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    *,
    pos_label: Any,
    cut_off: CutOff | None,
    y_range: tuple[float, float] | None,
    known_classes: Sequence[Any] | None = None,
    is_later_batch: bool = False,
    low_is_positive: bool = False,
    others: Sequence[Feature] = (),
    **options: Any,
) -> Log:
    """A monitor gives `known_classes`, since one of its batches may lack a class. `options` are `read_sample`'s."""
    if y_pred is None:
        raise InputError(
            "y_pred is None. Give the decisions there, and None as y_true if there are no labels."
        )
    if y_true is None:
        check_pos_label(pos_label)
    y_pred = as_pandas(given := y_pred)
    y_pred = y_pred.iloc[:, 0] if isinstance(y_pred, pd.DataFrame) and y_pred.shape[1] == 1 else y_pred
    column = str(y_pred.name) if isinstance(y_pred, pd.Series) and y_pred.name is not None else None
    name, notes, known = column or "y_pred", list[str](), tuple(known_classes or ())
    classes: tuple[Any, ...] | None = () if y_range else None
    if y_true is None and y_range is None:
        classes = classes_without_labels(pos_label)
    # The decisions that occur, with the positive one second. Labels name them only once they are read.
    kinds: Sequence[Any] = ()
    if y_true is None and cut_off is not None:
        check_naming(pos_label, cut_off.low_is_positive)
    elif y_true is None and y_range is None:
        if kinds := kinds_of_decision(y_pred, pos_label, known):
            classes = f"not {value_text(kinds[1])}", kinds[1]
        elif known_classes is not None and not known and (lone := lone_decision(y_pred, pos_label)):
            classes = lone
        elif not _says_whether_positive(y_pred, pos_label):
            named = y_pred if column else pd.Series(np.asarray(y_pred, dtype=object).ravel(), name="y_pred")
            _, kinds, _, notes = read_labels(named, pos_label, known, "decision")
            classes = kinds

    def kinds_beside(sample: Sample) -> Sequence[Any]:
        if y_true is None or y_range is not None:
            return kinds
        more = [] if cut_off else kinds_of_decision(y_pred, pos_label, known, sample.classes)
        return more or sample.classes

    def outputs(sample: Sample) -> Outputs:
        if y_range is not None:
            values, direction = read_predictions(y_pred, y_range), 0
        elif cut_off is not None:
            values, direction = read_numbers(y_pred, "y_pred", "beside a threshold"), cut_off.direction
        else:
            values = read_decisions(y_pred, kinds_beside(sample) or sample.classes, len(sample)).astype(bool)
            if set(map(spelling_key, sample.classes)) == {"0", "1"}:
                refuse_opposite_names(sample.label_name, name)
            # Under other names, they may just be poor.
            direction = int(adverse_name([column, sample.label_name]) is not None)
        if len(values) != len(sample):
            raise InputError(f"y_pred has {len(values):,} rows but y_true has {len(sample):,}.")
        return Outputs(
            values,
            name,
            direction,
            are_labels=cut_off is None and not _says_whether_positive(y_pred, pos_label),
        )

    check_alignment({"y_true": y_true, "y_pred": given} | sensitive_columns(sensitive_features))
    sample = read_sample(
        None,
        y_true,
        sensitive_features,
        pos_label=pos_label,
        classes=classes,
        y_range=y_range,
        n_rows=len(coded_column(y_pred, "y_pred")[0]) if y_true is None else 0,
        known_classes=known[:2] if known else known_classes,
        outputs=outputs,
        others=[*others, *named_indexes([y_pred])],
        **options,
    )
    assert sample.outputs is not None
    found, scores, kinds = sample.outputs, None, kinds_beside(sample)
    if cut_off is not None:
        scores, precision = found, precision_of(y_pred, found)
        found = cut_off.decisions(scores, precision, name, is_later_batch=is_later_batch)
        notes.append(cut_off.note(sample.classes[1], name))
    if len(kinds) > 2:
        notes.append(
            f"In {quote(name)}, {listing(kinds[1:2])} is compared with {listing([kinds[0], *kinds[2:]])} together."
        )
    sample = replace(sample, notes=(*sample.notes, *notes))
    return Log(sample, found, column, scores, cut_off, tuple(kinds), bool(low_is_positive))


def _says_whether_positive(y_pred: Any, pos_label: Any) -> bool:
    """Booleans beside a positive label that is not one of them."""
    if pos_label is None or spelling_key(pos_label) in ("0", "1"):
        return False
    return all(isinstance(level, bool) for level in coded_column(y_pred, "y_pred")[1])
