"""The promise is about a fixed function of one row, and a user's estimator need not be one."""

from typing import Any

import numpy as np

from ..data.features import Features
from ..data.sample import Sample
from ..errors import InputError
from .model import Model

_FIRST_ROWS, _MOST_ROWS = 12, 100  # that are scored alone
_COMMON_VALUES, _ROWS_OF_A_VALUE = 5, 3
_NOT_FIXED = (
    "The estimator decided the same rows differently when asked again in other batches. Its "
    "predictions are random or depend on other rows, so no certificate could describe them."
)


def require_fixed_outputs(model: Model, rows: Sample, tested: np.ndarray) -> None:
    # Rows are grouped by output, the batches least like the one that was tested.
    is_high = tested if model.clip is None else tested > np.median(tested)
    for batch in (np.flatnonzero(is_high)[::-1], np.flatnonzero(~is_high)[::-1]):
        if len(batch):
            again = model.outputs(rows.take(batch).inputs(model.use_sensitive))
            if not np.allclose(again, tested[batch], **_tolerance(model, tested)):
                raise InputError(_NOT_FIXED)


def _tolerance(model: Model, tested: np.ndarray) -> dict[str, Any]:
    """For an estimator that works in single precision. Every part of a regressor's output counts."""
    if model.clip is None:
        return {"rtol": 1e-3, "atol": 1e-3}
    width = model.clip[1] - model.clip[0]
    return {
        "rtol": 0,
        "atol": min(1e-6 * float(np.abs(tested).max()), 1e-5 * width) + 1e-4 * float(tested.std()),
    }


def require_lone_scores(model: Model, tested: Features) -> None:
    """Large batches hide a step that numbers the categories that it sees, or fills gaps from them."""
    together = model.score(tested)
    for row in _varied_rows(tested):
        # Twice, since some estimators cannot take one row.
        alone = model.score(tested.take(np.array([row, row])))
        if not np.allclose(alone, together[row], **_tolerance(model, together)):
            raise InputError(_NOT_FIXED)


def _varied_rows(features: Features) -> np.ndarray:
    """A few with each column's gaps and with each of its common values, the commoner values first."""
    is_chosen = np.arange(features.n_rows) < _FIRST_ROWS
    wanted = [(0, np.flatnonzero(np.isnan(column.values))) for column in features.columns]
    for column in features.columns:
        values, counts = np.unique(column.values, return_counts=True)
        for rank, at in enumerate(np.argsort(-counts, kind="stable")[:_COMMON_VALUES]):
            if counts[at] >= _ROWS_OF_A_VALUE:
                wanted.append((rank, np.flatnonzero(column.values == values[at])))
    for _, rows in sorted(wanted, key=lambda each: each[0]):
        lacking = min(_ROWS_OF_A_VALUE - is_chosen[rows].sum(), _MOST_ROWS - is_chosen.sum())
        is_chosen[rows[~is_chosen[rows]][: max(lacking, 0)]] = True
    return np.flatnonzero(is_chosen)
