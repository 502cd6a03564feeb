"""The promise is about a fixed function of one row, and a user's estimator need not be one."""

import numpy as np

from ..data.dataset import Dataset
from ..data.features import Features
from ..errors import InputError
from .model import Model

_FIRST_ROWS, _MOST_ROWS = 12, 100  # that are scored alone
_COMMON_VALUES, _ROWS_OF_A_VALUE = 5, 3
_NOT_FIXED = (
    "The estimator decided the same rows differently when asked again in other batches. Its "
    "predictions are random or depend on other rows, so no certificate could describe them."
)


def require_fixed_decisions(model: Model, rows: Dataset, tested: np.ndarray) -> None:
    # Rows are grouped by decision, the batches least like the one that was tested.
    for batch in (np.flatnonzero(tested)[::-1], np.flatnonzero(~tested)[::-1]):
        if (
            len(batch)
            and ((model.score(rows.take(batch).inputs(model.use_sensitive)) > 0) != tested[batch]).any()
        ):
            raise InputError(_NOT_FIXED)


def require_lone_scores(model: Model, tested: Features) -> None:
    """Large batches hide a step that numbers the categories that it sees, or fills gaps from them."""
    together = model.score(tested)
    for row in _varied_rows(tested):
        # Twice over, since some estimators cannot take one row. The tolerance is for single precision.
        if not np.allclose(
            model.score(tested.take(np.array([row, row]))), together[row], rtol=1e-3, atol=1e-3
        ):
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
