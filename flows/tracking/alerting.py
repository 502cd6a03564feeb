"""A firing's alerts and a monitor's alarm, as tags in MLflow and as events in Prefect."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from prefect import get_client
from prefect.events import Event
from prefect.runtime import deployment, flow_run

from fair_seldonian.constraints.formulas import constraint_text
from fair_seldonian.monitor.state import State
from fair_seldonian.monitor.summary import MonitorSummary
from fair_seldonian.study.history import ScheduledRun

from .store import open_store

EVENT = "fair-seldonian.schedule.alert"
ALARM_EVENT = "fair-seldonian.monitor.alarm"
_LONGEST_REASON = 4000  # MLflow limits a tag, and Prefect an event
_MOST_LISTED = 100


def tag_runs(home: Path, alerts: Mapping[str, list[str]]) -> None:
    """`alerts` are by run id."""
    for run_id, sentences in alerts.items():
        for key, value in (("alert", "true"), ("alert_reason", _reason(sentences))):
            open_store(home).client.set_tag(run_id, key, value)


def send_event(schedule: str, folder: Path, firing: ScheduledRun) -> None:
    payload = {
        "reason": _reason(firing.alerts),
        "firing": firing.number,
        "time": firing.time,
        "stretch": firing.period,
        "change": firing.change,
        "report": str(folder / "report.html"),
        "alerts": [
            {"algorithm": each.label, "n": each.n, "rate": rate, "reason": reason}
            for each in firing.counts
            for rate, reason in each.alerts.items()
        ][:_MOST_LISTED],
    }
    _send(EVENT, firing.folder, f"fair-seldonian.schedule.{schedule}", schedule, payload)


def send_alarm(identity: str, folder: Path, state: State) -> None:
    assert state.scope is not None
    first = state.breaches[0]
    payload = {
        "reason": _reason(MonitorSummary(state).breaches),
        "comparison": _reason([constraint_text(state.scope.comparisons[first.comparison])]),
        "batch": first.batch,
        "since": first.since,
        "report": str(folder.absolute() / "report.html"),
    }
    _send(ALARM_EVENT, identity, f"fair-seldonian.monitor.{identity}", folder.name, payload)


def _send(name: str, occasion: str, resource: str, resource_name: str, payload: dict[str, Any]) -> None:
    """Returns once the server has it. `emit_event` would only queue it, and not say if it was lost."""
    run = {"flow-run": flow_run.id, "deployment": deployment.id}
    event = Event.model_validate(
        {
            "id": uuid5(NAMESPACE_URL, f"{name}/{occasion}"),
            "event": name,
            "resource": {"prefect.resource.id": resource, "prefect.resource.name": resource_name},
            "related": [
                {"prefect.resource.id": f"prefect.{role}.{key}", "prefect.resource.role": role}
                for role, key in run.items()
                if key
            ],
            "payload": payload,
        }
    )
    with get_client(sync_client=True) as client:
        client.request("POST", "/events", json=[event.model_dump(mode="json")])


def _reason(sentences: list[str]) -> str:
    return textwrap.shorten(" ".join(sentences), _LONGEST_REASON)
