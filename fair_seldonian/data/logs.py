"""Decisions or predictions that were made elsewhere, with their rows' groups and any labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..guarantee.split import Roster, digest_of, sample_seed, shuffled_order
from ..spelling import spelling_key
from .cutoffs import CutOff
from .frames import as_pandas
from .labels import classes_without_labels, coded_column, read_decisions, read_labels
from .sample import Sample, check_alignment, read_sample
from .sensitive import sensitive_columns
from .targets import read_predictions, read_scores


@dataclass(frozen=True)
class Log:
    dataset: Sample
    outputs: np.ndarray  # True for the positive decision, or a regressor's predictions
    column: str | None = None  # that held them
    scores: np.ndarray | None = None  # that the decisions were cut from
    cut_off: CutOff | None = None
    seen_classes: tuple[Any, ...] = ()  # the dataset's, if its values named both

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
    **options: Any,
) -> Log:
    """A monitor gives `known_classes`, since one of its batches may lack a class. `options` are `read_sample`'s."""
    if y_pred is None:
        raise InputError(
            "y_pred is None. Give the decisions there, and None as y_true if there are no labels."
        )
    if y_true is None:
        check_pos_label(pos_label)
    given, y_pred = y_pred, as_pandas(y_pred)
    y_pred = y_pred.iloc[:, 0] if isinstance(y_pred, pd.DataFrame) and y_pred.shape[1] == 1 else y_pred
    column = str(y_pred.name) if isinstance(y_pred, pd.Series) and y_pred.name is not None else None
    name, scores, outputs, notes = column or "y_pred", None, None, list[str]()
    classes: tuple[Any, ...] | None = None
    if y_range is not None:
        outputs, classes = read_predictions(y_pred, y_range), ()
    elif cut_off is not None:
        cut_off.check_naming(pos_label if y_true is None else None)
        outputs = cut_off.decisions(scores := read_scores(y_pred), name, is_later_batch=is_later_batch)
    elif y_true is None and not _says_whether_positive(y_pred, pos_label):
        named = y_pred if column else pd.Series(np.asarray(y_pred, dtype=object).ravel(), name="y_pred")
        outputs, classes, _, notes = read_labels(named, pos_label, known_classes or (), "decision")
    are_seen = y_range is None and (y_true is not None or classes is not None)
    if y_true is None and classes is None:
        classes = classes_without_labels(pos_label)
    dataset = read_sample(
        None,
        y_true,
        sensitive_features,
        pos_label=pos_label,
        classes=classes,
        y_range=y_range,
        n_rows=len(coded_column(y_pred, "y_pred")[0] if outputs is None else outputs),
        known_classes=known_classes,
        **options,
    )
    check_alignment({"y_true": y_true, "y_pred": given} | sensitive_columns(sensitive_features))
    outputs = read_decisions(y_pred, dataset.classes, len(dataset)) if outputs is None else outputs
    if len(outputs) != len(dataset):
        raise InputError(f"y_pred has {len(outputs):,} rows but y_true has {len(dataset):,}.")
    notes += [] if cut_off is None else [cut_off.note(dataset.classes[1], name)]
    return Log(
        replace(dataset, notes=(*dataset.notes, *notes)),
        outputs if y_range else outputs.astype(bool),
        column,
        scores,
        cut_off,
        dataset.classes if are_seen else (),
    )


def _says_whether_positive(y_pred: Any, pos_label: Any) -> bool:
    """Booleans beside a positive label that is not one of them."""
    are_booleans = all(isinstance(level, bool) for level in coded_column(y_pred, "y_pred")[1])
    return are_booleans and pos_label is not None and spelling_key(pos_label) not in ("0", "1")
