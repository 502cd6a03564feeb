"""Columns that only repeat the label. With them every measure that reads it looks perfect."""

import numpy as np
import pandas as pd

from ..errors import InputError
from .features import Feature, Features
from .independence import FEWEST_ROWS
from .sample import Sample

_MOST_STATES = 10  # of a column of texts
_STRAY = 0.01  # of the rarer label's rows


def refuse_label_copies(sample: Sample) -> None:
    """For a constraint that reads the labels."""
    for name in label_copies(sample, sample.inputs(False)):
        raise InputError(
            f"The feature {name!r} is a copy of the label {sample.label_name!r}, which new rows will not have, so the "
            "constraint would not hold for them. Leave it out of X (data.drop)."
        )


def refuse_labels_as_outputs(sample: Sample) -> None:
    """Likewise. Equal values under two names may be a perfect rule."""
    if sample.outputs_name == sample.label_name and np.array_equal(sample.outputs, sample.labels):
        raise InputError(
            f"The column {sample.label_name!r} is given as both the labels and the outputs, so whatever reads the labels "
            "would look perfect. Give the true outcomes, or no labels and a constraint such as demographic_parity."
        )


def label_copies(sample: Sample, features: Features) -> list[str]:
    rows = sample.labelled_rows
    labels = sample.labels[rows]
    if len(rows) < FEWEST_ROWS or not labels.any():
        return []
    is_copy = _gives_away if sample.classes else _is_rescaled
    if len(rows) < len(sample):
        features = features.take(rows)
    return [each.name for each in features.columns if is_copy(each, labels)]


def _is_rescaled(feature: Feature, labels: np.ndarray) -> bool:
    """A regression's labels, perhaps in another unit."""
    values, labels = feature.values[feature.is_known], labels[feature.is_known]
    if len(values) < FEWEST_ROWS or values.min() == values.max() or labels.min() == labels.max():
        return False
    return bool(abs(np.corrcoef(values / np.abs(values).max(), labels)[0, 1]) > 1 - 1e-6)


def _gives_away(feature: Feature, labels: np.ndarray) -> bool:
    """A flag or a status that fixes the label, but for a stray cell. A gap is a value, as in "1 or blank"."""
    most, known = 2 if feature.levels is None else _MOST_STATES, feature.values[feature.is_known]
    if any(len(pd.unique(each)) > most for each in (known[:FEWEST_ROWS], known)):
        return False
    codes, values = pd.factorize(feature.values, use_na_sentinel=False)
    table = np.bincount(2 * codes + labels, minlength=2 * len(values)).reshape(-1, 2)
    return bool(table.min(axis=1).sum() < _STRAY * table.sum(axis=0).min())
