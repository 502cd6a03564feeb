"""A monitor as one MLflow run, whose step is the batch. Each call logs what the run still lacks."""

import math
import re
import textwrap
from dataclasses import asdict
from datetime import datetime
from itertools import chain, count
from pathlib import Path

from mlflow.entities import Metric, Param

from fair_seldonian.monitor.state import State
from fair_seldonian.monitor.summary import MonitorSummary

from ..results.monitor_files import VIEWS
from .store import open_store

_TAG = "monitor"
_METRICS_AT_ONCE, _LONGEST_NAME, _LONGEST_TEXT = 1000, 200, 4000  # MLflow's limits, or less


def track_monitor(home: Path, folder: Path, identity: str, state: State) -> str:
    """Returns the run's id. It is never left running, so a kill leaves nothing to close."""
    store, account = open_store(home), MonitorSummary(state)
    client, history = store.client, account.history()
    runs = client.search_runs([store.experiment_id], f"tags.{_TAG} = '{identity}'", max_results=1)
    tags = {_TAG: identity, "command": "monitor", "folder": str(folder.absolute())}
    run = (
        runs[0]
        if runs
        else client.create_run(store.experiment_id, tags=tags, run_name=f"monitor {folder.name}"[:250])
    )
    run_id, logged = run.info.run_id, int(run.data.tags.get("batches", 0))
    if logged >= len(history):
        return run_id
    client.set_terminated(run_id)
    terms = asdict(state.terms) | {"constraints": "; ".join(map(str, state.terms.options.constraints))}
    client.log_batch(
        run_id,
        params=[Param(key, str(value)[:_LONGEST_TEXT]) for key, value in terms.items() if value is not None],
    )
    names = _metric_names(list(history.columns.drop(["batch", "name", "time"])))
    # With the batch's own time, a point that is logged again after a kill is the same point.
    metrics = [
        Metric(
            name,
            float(row[column]),
            int(datetime.fromisoformat(row["time"]).timestamp() * 1000),
            row["batch"],
        )
        for row in history[logged:].to_dict("records")
        for column, name in names.items()
        if math.isfinite(row[column])
    ]
    for start in range(0, len(metrics), _METRICS_AT_ONCE):
        client.log_batch(run_id, metrics[start : start + _METRICS_AT_ONCE])
    for name in VIEWS:
        client.log_artifact(run_id, str(folder / name))
    if state.breaches:
        client.set_tag(run_id, "alert", "true")
        client.set_tag(run_id, "alert_reason", textwrap.shorten(" ".join(account.breaches), _LONGEST_TEXT))
    client.set_tag(run_id, "batches", len(history))
    return run_id


def _metric_names(columns: list[str]) -> dict[str, str]:
    """`PR(sex=Female)` becomes `PR/sex_Female`, which MLflow accepts and shows in a section for PR."""
    names: dict[str, str] = {}
    for column in columns:
        section, *own = (
            re.sub(r"[^\w-]+", "_", part).strip("_") for part in re.split("[(:]", column, maxsplit=1)
        )
        name = "/".join([section, *(each or "all" for each in own)])[:_LONGEST_NAME]
        names[column] = next(
            each for each in chain([name], (f"{name}_{n}" for n in count(2))) if each not in names.values()
        )
    return names
