"""Columns that only repeat the label. With them every measure that reads it looks perfect."""

import numpy as np

from ..errors import InputError
from .features import Features
from .independence import FEWEST_ROWS
from .sample import Sample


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
    if len(rows) < len(sample):
        features = features.take(rows)
    return [each.name for each in features.columns if sample.target.is_copy(each, labels)]
