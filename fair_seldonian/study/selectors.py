"""A selector stands in for our search in a study. It may be anyone's code, so it is trusted with nothing.

It gets copies of the candidate rows. Its model is then asked once, about every row of the table, and
those answers are both tested and judged. So it cannot tell which rows are the safety rows, and cannot
show the test other decisions than the truth is counted on.
"""

import copy
import time
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..constraints.binding import DEFAULT_CONSTRAINT
from ..data.sample import Sample
from ..errors import InputError
from ..settings import Settings


class Selector(Protocol):
    def select(
        self,
        X: pd.DataFrame,
        y: pd.Series,
        sensitive_features: Any,
        *,
        constraints: Any,
        delta: float,
        n_safety: int,
        seed: int,
    ) -> Any:
        """An object whose `predict(X)` gives 0/1 or a regression's numbers, or None for No Solution Found."""


class Decisions:
    """A model's output for each row of the table. Booleans take a bit each."""

    def __init__(self, values: np.ndarray) -> None:
        self._are_numbers, self._count = values.dtype != bool, len(values)
        self._stored = values if self._are_numbers else np.packbits(values)

    @property
    def values(self) -> np.ndarray:
        return self._stored if self._are_numbers else np.unpackbits(self._stored, count=self._count) > 0


def run_selector(
    selector: Selector, table: Sample, candidate: np.ndarray, n_safety: int, settings: Settings
) -> tuple[Decisions | None, float]:
    """With the seconds that `select` took."""
    rows, start = table.take(candidate), time.perf_counter()
    groups = _group_frame(rows)
    # A copy for each trial, so that no result depends on which trials shared a worker.
    model = copy.deepcopy(selector).select(
        _feature_frame(rows, settings.use_sensitive),
        pd.Series(rows.labels.astype(float if rows.y_range else int), name=rows.label_name),
        groups.iloc[:, 0] if groups.shape[1] == 1 else groups,
        constraints=copy.deepcopy(settings.constraints or DEFAULT_CONSTRAINT),
        delta=float(settings.delta),
        n_safety=n_safety,
        seed=int(settings.seed),
    )
    seconds = time.perf_counter() - start
    if model is None:
        return None, seconds
    values = np.array(model.predict(_feature_frame(table, settings.use_sensitive)))
    if values.shape != (len(table),):
        raise InputError(
            f"predict must give one decision for each of {len(table):,} rows, not the shape {values.shape}."
        )
    if table.y_range is not None:
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError("predict must give a finite number for every row.")
        return Decisions(values.astype(float).clip(*table.y_range)), seconds
    # With no safety test a model may be randomised, and then gives its chance of deciding 1.
    is_chance = values.dtype.kind == "f" and ((values >= 0) & (values <= 1)).all()
    if not (np.isin(values, (0, 1)).all() or (is_chance and not settings.has_safety_test)):
        raise InputError(f"predict must give 0 or 1, not {values[~np.isin(values, (0, 1))].tolist()[0]!r}.")
    return Decisions(values.astype(bool if np.isin(values, (0, 1)).all() else float)), seconds


def _feature_frame(rows: Sample, use_sensitive: bool) -> pd.DataFrame:
    features = rows.inputs(use_sensitive=False)
    frame = pd.DataFrame(features.as_given()).set_axis([column.name for column in features.columns], axis=1)
    frame = frame.reset_index(drop=True).copy()
    return frame.join(_group_frame(rows)) if use_sensitive else frame


def _group_frame(rows: Sample) -> pd.DataFrame:
    strata = pd.DataFrame(list(rows.strata.values), columns=list(rows.strata.columns))
    return strata.take(rows.stratum).reset_index(drop=True)
