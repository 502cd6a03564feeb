"""A monitor for decisions or predictions after deployment."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from .data.cutoffs import CutOff
from .data.features import as_table, find_columns
from .data.frames import as_frame, as_pandas
from .data.logs import read_log
from .data.sample import check_alignment
from .data.sensitive import KEEP
from .errors import GuaranteeWarning, InputError
from .monitor.account import Account
from .monitor.counting import Arrival, with_batch
from .monitor.drift import features_in
from .monitor.starting import for_model
from .monitor.state import State, locked, read_state, state_path, write_state
from .monitor.terms import Terms
from .settings import Settings, task_of
from .spelling import listing


class Monitor:
    """Raises an alarm when batches of decisions show that a constraint is broken.

    If the constraints hold in every batch's population, the chance of ever raising it is at most `alpha`.
    `constraints` may be a certified model instead: what was certified is then watched, and it decides the rows of `X`.
    docs/monitor.md describes every parameter.
    """

    def __init__(
        self,
        constraints: Any,
        alpha: float = 0.05,
        *,
        pos_label: Any = None,
        threshold: float | None = None,
        low_is_positive: bool = False,
        y_range: tuple[float, float] | None = None,
        costs: Mapping[str, float] | None = None,
        missing_groups: str = "error",
        unknown_groups: Sequence[Any] | None = None,
        random_state: int = 0,
    ) -> None:
        self._estimator = constraints if hasattr(constraints, "_certified_model") else None
        if self._estimator is None:
            settings = Settings(
                constraints,
                seed=random_state,
                costs=costs,
                task=task_of(constraints, y_range),
                y_range=y_range,
                missing_groups=missing_groups,
                unknown_groups=unknown_groups,
            )
            self._state = State(
                Terms.of(settings, alpha, pos_label, CutOff.of(threshold, low_is_positive, y_range))
            )
            return
        own = {
            "pos_label": pos_label,
            "threshold": threshold,
            "low_is_positive": low_is_positive or None,
            "y_range": y_range,
            "costs": costs,
        }
        if given := [name for name, value in own.items() if value is not None]:
            raise InputError(f"A certified model brings its own {' and '.join(given)}.")
        model, options = (
            constraints._certified_model(),
            Settings(seed=random_state, missing_groups=missing_groups, unknown_groups=unknown_groups),
        )
        self._state = for_model(model, constraints.certificate_, alpha, options)

    def update(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        sensitive_features: Any = None,
        X: Any = None,
        cluster: Any = None,
        count: Any = None,
        name: str | None = None,
    ) -> Self:
        """Count one batch. `y_true` may be None if no constraint reads labels. `X` is for drift, and for the model."""
        state, terms = self._state, self._state.terms
        table = None if X is None else as_table(X)
        check_alignment(
            {"X": X, "y_true": y_true, "y_pred": y_pred, "sensitive_features": sensitive_features}
        )
        if sensitive_features is None and state.scope and isinstance(table, pd.DataFrame):
            columns = find_columns(state.scope.columns, list(table.columns), "With no sensitive_features, X")
            sensitive_features = table[columns]
        if y_pred is None and terms.model is not None:
            if self._estimator is None or X is None:
                raise InputError("Give y_pred, or else X and the model: load_monitor(path, model=model).")
            y_pred = self._estimator.predict(X, sensitive_features)
        features = () if table is None else features_in(as_frame(table))
        log = read_log(
            y_true,
            y_pred,
            sensitive_features,
            pos_label=terms.pos_label,
            cut_off=terms.cut_off,
            y_range=None if terms.y_range is None else (terms.y_range[0], terms.y_range[1]),
            known_classes=state.classes,
            is_later_batch=bool(state.batches),
            cluster=cluster,
            count=count,
            others=features,
            missing_groups=terms.missing_groups,
            unknown_groups=state.unknown_groups,
            missing_labels=KEEP,
        )
        if table is not None and len(table) != len(y_pred):
            raise InputError(f"X has {len(table):,} rows but y_pred has {len(y_pred):,}.")
        indexed = [
            each
            for each in map(as_pandas, (y_pred, sensitive_features))
            if isinstance(each, pd.Series | pd.DataFrame)
        ]
        arrival = Arrival(
            log,
            features=features,
            others=None if table is None else _hashes(as_frame(table)),
            places=_hashes(indexed[0].index) if indexed else None,
            name=None if name is None else str(name),
            may_have_ids=cluster is not False,
        )
        self._state = with_batch(state, arrival)
        merges = [f"{listing(sorted(each))} were read as one group." for each in log.dataset.merged_spellings]
        for text in [*Account(self._state).new_groups(since=len(self._state.batches)), *merges]:
            warnings.warn(text, GuaranteeWarning, stacklevel=2)
        return self

    @property
    def alarm(self) -> bool:
        """Once raised, it stays. False does not show that the constraints hold."""
        return bool(self._state.breaches)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each batch: its rates, the evidence so far, the groups' shares, and drift."""
        return Account(self._state).history()

    def explain(self) -> str:
        return Account(self._state).explain()

    def to_html(self) -> str:
        """One self-contained page, with a plot over time."""
        from .report.monitor_page import monitor_page  # Matplotlib is slow to import

        return monitor_page(self._state)[0]

    def save(self, path: str | Path) -> None:
        """Write one small file, whole or not at all. It never replaces batches that this monitor has not counted."""
        path = state_path(path)
        with locked(path):
            if path.exists() and path.stat().st_size and not self._state.continues(read_state(path)):
                raise InputError(
                    f"{path} holds batches that this monitor has not counted, and they would be lost. Load it, "
                    "and update that monitor; or save to another path."
                )
            write_state(self._state, path)

    def __repr__(self) -> str:
        return f"<Monitor: {Account(self._state).headline}>"


def load_monitor(path: str | Path, *, model: Any = None) -> Monitor:
    """Read a saved monitor, or the command's folder. One that watches a model needs it again only to decide rows."""
    monitor = Monitor.__new__(Monitor)
    monitor._state, monitor._estimator = read_state(state_path(path)), model
    digest = getattr(model, "certificate_", None) and model.certificate_.to_dict()["digests"]["model"]
    if model is not None and (digest is None or digest != monitor._state.terms.model):
        raise InputError(f"That is not the model that the monitor in {path} watches.")
    return monitor


def _hashes(rows: pd.DataFrame | pd.Index) -> np.ndarray | None:
    try:
        return hash_pandas_object(rows, index=False).to_numpy()
    except (TypeError, ValueError, NotImplementedError):
        # Values of mixed kinds; the rows are then known without them.
        return None
