"""Columns that only repeat the label. With them every measure that reads it looks perfect."""

import numpy as np

from ..errors import InputError
from .features import Features
from .sample import Sample

FEWEST_ROWS = 100  # below which copies can be chance


def refuse_label_copies(sample: Sample) -> None:
    """For a constraint that reads the labels."""
    for name in label_copies(sample, sample.inputs(False)):
        raise InputError(
            f"The feature {name!r} is a copy of the label {sample.label_name!r}, which new rows will not have, so the "
            "constraint would not hold for them. Leave it out of X (data.drop)."
        )


def label_copies(sample: Sample, features: Features) -> list[str]:
    rows = sample.labelled_rows
    labels = sample.labels[rows]
    if len(rows) < FEWEST_ROWS or not labels.any():
        return []
    return [
        each.name
        for each in features.columns
        if _is_copy(each.values[rows[:FEWEST_ROWS]], labels[:FEWEST_ROWS])
        and _is_copy(each.values[rows], labels)
    ]


def _is_copy(values: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the values are the codes under other names."""
    if codes.dtype == float:  # a regression's labels, perhaps in another unit
        is_varied = np.isfinite(values).all() and values.min() < values.max() and codes.min() < codes.max()
        return bool(is_varied and abs(np.corrcoef(values / np.abs(values).max(), codes)[0, 1]) > 1 - 1e-6)
    names = np.zeros(codes.max() + 1, dtype=values.dtype)
    names[codes] = values
    return bool((names[codes] == values).all()) and len(np.unique(values)) == len(np.unique(codes))
