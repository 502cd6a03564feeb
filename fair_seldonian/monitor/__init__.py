"""A monitor for decisions or predictions after deployment."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from ..data.features import as_frame, as_pandas, as_table, check_alignment, find_columns
from ..data.reader import Columns, read_sample
from ..declarations import KEEP, MONITOR, OPTIONS, takes_options, with_option_docs
from ..errors import GuaranteeWarning, InputError
from ..options import Options
from ..spelling import listing
from .batches import NewBatch, with_batch
from .drift import features_in
from .state import State, for_model, locked, read_state, state_path, write_state
from .summary import MonitorSummary
from .terms import Terms

_OF_THE_MODEL = ("pos_label", "threshold", "low_is_positive", "y_range", "costs")


class Monitor:
    """Raises an alarm when batches of decisions show that a constraint is broken.

    If the constraints hold in every batch's population, the chance of ever raising it is at most `alpha`.

    Parameters
    ----------
    constraints : object
        A builder's result, a formula or a list of those. Or a certified model: what was certified is then watched,
        and the model decides the rows of `X`.
    alpha : float, default=0.05
        The largest chance of ever raising a false alarm.
    {options}

    Examples
    --------
    >>> monitor = fs.Monitor(fs.demographic_parity(0.1))
    >>> for seed in range(3):
    ...     week = fs.make_synthetic(rows=500, seed=seed)
    ...     monitor = monitor.update(None, week.x0 > 0, sensitive_features=week.group)
    >>> monitor.alarm
    True
    """

    __doc__ = with_option_docs(__doc__, MONITOR)

    @takes_options(MONITOR)
    def __init__(self, constraints: Any, alpha: float = 0.05, **options: Any) -> None:
        self._estimator = constraints if hasattr(constraints, "_certified_model") else None
        if self._estimator is None:
            self._state = State(Terms.of(Options(constraints, **options, is_audit=True), alpha))
            return
        if given := [name for name in _OF_THE_MODEL if options[name] is not OPTIONS[name].default]:
            raise InputError(f"A certified model brings its own {' and '.join(given)}.")
        model, record = constraints._certified_model(), constraints.certificate_.record
        options["measures"] = options["measures"] or constraints.measures
        self._state = for_model(model, record, alpha, Options(**options, is_audit=True))

    def update(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        sensitive_features: Any = None,
        X: Any = None,
        cluster: Any = None,
        count: Any = None,
        control_features: Any = None,
        name: str | None = None,
    ) -> Self:
        """Count one batch. A batch that is refused changes nothing.

        Parameters
        ----------
        y_true : column or None
            The labels. None will do if no constraint reads them.
        y_pred : column, optional
            The decisions, scores or predictions. By default a watched model's, from `X`.
        sensitive_features : column or columns, optional
            Each row's groups. By default the columns of `X` that a watched model or the first batch named.
        X : DataFrame or array, optional
            The features: for drift, to know rows again, to date the batch, and for the model.
        cluster : column or False, optional
            Whose each row is. A person counts at first sight only. False says that no column is a person.
        count : column or False, optional
            How many people each row stands for.
        control_features : column or columns, optional
            Within whose combinations groups are compared. By default those of `X`, as for `sensitive_features`.
        name : str, optional
            The batch's name, by which a retry is recognised. A date in it, year first, places the batch in the plot.

        Returns
        -------
        self
            The monitor.

        Examples
        --------
        >>> week = fs.make_synthetic(rows=500, seed=9)
        >>> monitor = fs.Monitor(model).update(week.label, X=week.drop(columns="label"), name="week 1")
        >>> monitor.history.name.tolist()
        ['week 1']
        """
        state, terms = self._state, self._state.terms
        table = None if X is None else as_table(X)
        check_alignment(
            {"X": X, "y_true": y_true, "y_pred": y_pred, "sensitive_features": sensitive_features}
        )
        if (scope := state.scope) and isinstance(table, pd.DataFrame):
            if sensitive_features is None:
                columns = find_columns(scope.sensitive, [*table], "With no sensitive_features, X")
                sensitive_features = table[columns]
            if control_features is None and scope.controls:
                columns = find_columns(scope.controls, [*table], "With no control_features, X")
                control_features = table[columns]
        if y_pred is None and terms.model is not None:
            if self._estimator is None or X is None:
                raise InputError("Give y_pred, or else X and the model: load_monitor(path, model=model).")
            y_pred = self._estimator.predict(X, sensitive_features)
        features = () if table is None else features_in(as_frame(table))
        given = Columns(
            None,
            y_true,
            sensitive_features,
            y_pred,
            cluster=cluster,
            count=count,
            control_features=control_features,
            others=features,
        )
        options = replace(state.reading_options, missing_labels=KEEP)
        sample = read_sample(given, options, **state.knowledge)
        if table is not None and len(table) != len(y_pred):
            raise InputError(f"X has {len(table):,} rows but y_pred has {len(y_pred):,}.")
        indexed = [
            each
            for each in map(as_pandas, (y_pred, sensitive_features))
            if isinstance(each, pd.Series | pd.DataFrame)
        ]
        batch = NewBatch(
            sample,
            features=features,
            others=None if table is None else _hashes(as_frame(table)),
            places=_hashes(indexed[0].index) if indexed else None,
            name=None if name is None else str(name),
            may_have_ids=cluster is not False,
        )
        self._state = with_batch(state, batch)
        merges = [f"{listing(sorted(each))} were read as one group." for each in sample.merged_spellings]
        for text in [*MonitorSummary(self._state).new_groups(since=len(self._state.batches)), *merges]:
            warnings.warn(text, GuaranteeWarning, stacklevel=2)
        return self

    @property
    def alarm(self) -> bool:
        """Whether the alarm has been raised. It then stays. False does not show that the constraints hold.

        Examples
        --------
        >>> fs.Monitor(fs.demographic_parity(0.1)).update(None, X.x0 > 0, sensitive_features=group).alarm
        True
        """
        return bool(self._state.breaches)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each batch: its rates, the evidence so far, the groups' shares, and drift.

        In the order of counting. The columns are batch, name, time, rows, alarm, log10_evidence, g, each measure,
        share:GROUP, group_drift:COLUMN and feature_drift:COLUMN. A measure of under five people is empty, and g with it.

        Examples
        --------
        >>> monitor = fs.Monitor(fs.demographic_parity(0.1)).update(None, X.x0 > 0, sensitive_features=group)
        >>> monitor.history[["batch", "rows", "alarm"]]
           batch  rows  alarm
        0      1  4000   True
        """
        return MonitorSummary(self._state).history()

    def explain(self) -> str:
        """Say where things stand.

        Returns
        -------
        str
            Text for a terminal.

        Examples
        --------
        >>> print(fs.Monitor(model).explain()[:13])
        No batch yet.
        """
        return MonitorSummary(self._state).explain()

    def to_html(self) -> str:
        """Make the monitor's page, with a plot over time.

        Returns
        -------
        str
            One page that loads nothing.

        Examples
        --------
        >>> "No batch yet" in fs.Monitor(model).to_html()
        True
        """
        from ..report.monitor_page import monitor_page  # Matplotlib is slow to import

        return monitor_page(self._state)[0]

    def save(self, path: str | Path) -> None:
        """Write one small file, whole or not at all. It never replaces batches that this monitor has not counted.

        Parameters
        ----------
        path : str or Path
            The file, or a folder to hold monitor.json.

        Examples
        --------
        >>> fs.Monitor(model).save("monitor.json")
        """
        path = state_path(path)
        with locked(path):
            if path.exists() and path.stat().st_size and not self._state.continues(read_state(path)):
                raise InputError(
                    f"{path} holds batches that this monitor has not counted, and they would be lost. Load it, "
                    "and update that monitor; or save to another path."
                )
            write_state(self._state, path)

    def __repr__(self) -> str:
        return f"<Monitor: {MonitorSummary(self._state).headline}>"


def load_monitor(path: str | Path, *, model: Any = None, measures: Any = None) -> Monitor:
    """Read a saved monitor, of any release so far.

    Parameters
    ----------
    path : str or Path
        What `Monitor.save` wrote, or the folder of the `monitor` command.
    model : estimator, optional
        The model that it watches. It is needed only to decide rows.
    measures : list of Measure, optional
        Any of your own that it watches in a regression, since no file holds their code. By default the model's.

    Returns
    -------
    Monitor
        Ready for the next batch.

    Examples
    --------
    >>> fs.Monitor(model).save("monitor.json")
    >>> fs.load_monitor("monitor.json", model=model).alarm
    False
    """
    monitor = Monitor.__new__(Monitor)
    measures = measures or getattr(model, "measures", None)
    monitor._state, monitor._estimator = read_state(state_path(path)).with_code(measures), model
    digest = getattr(model, "certificate_", None) and model.certificate_.record.digests.model
    if model is not None and (digest is None or digest != monitor._state.terms.model):
        raise InputError(f"That is not the model that the monitor in {path} watches.")
    return monitor


def _hashes(rows: pd.DataFrame | pd.Index) -> np.ndarray | None:
    try:
        return hash_pandas_object(rows, index=False).to_numpy()
    except (TypeError, ValueError, NotImplementedError):
        # Values of mixed kinds; the rows are then known without them.
        return None
