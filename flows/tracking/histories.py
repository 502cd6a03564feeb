"""What goes on over time, a schedule or a monitor: one MLflow run for its life, and an event in Prefect at an alert."""

import math
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from datetime import datetime
from itertools import islice, product
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from prefect import get_client
from prefect.events import Event
from prefect.runtime import deployment, flow_run

from fair_seldonian.constraints.formulas import constraint_text
from fair_seldonian.monitor.state import Breach, State
from fair_seldonian.monitor.summary import MonitorSummary
from fair_seldonian.report.text import markdown_escaped, within
from fair_seldonian.study.history import ScheduledRun
from fair_seldonian.study.results import StudyResults
from fair_seldonian.study.summary import ENDS, with_ends

from ..results.folder import MONITOR_FILES
from ..results.schedules import SCHEDULE_FILES, period_start
from ..runtime.internals import saved_charts, saved_view
from .runs import AS_CHARTS, DESCRIPTION, TrackedRun, metric_names, points, tracked_run
from .store import report_page
from .sweeps import study_lines

_LONGEST_REASON = 4000  # MLflow limits a tag, and Prefect an event
_MOST_LISTED, _MOST_CHARTS = 100, 12
_IDENTITY_TAGS = {"monitor": "monitor", "schedule": "schedule_history"}  # which find the run again


def resumed_run(home: Path, command: str, identity: str, folder: Path) -> AbstractContextManager[TrackedRun]:
    key = _IDENTITY_TAGS[command]
    tags = {key: identity, "command": command, "folder": str(folder.absolute())}
    return tracked_run(home, f"{command} {folder.name}", tags, resume=f"tags.{key} = '{identity}'")


def alert_tags(sentences: list[str]) -> dict[str, str]:
    return {"alert": "true", "alert_reason": _reason(sentences)} if sentences else {}


def track_schedule(
    run: TrackedRun, folder: Path, runs: Sequence[ScheduledRun], pooled: StudyResults
) -> tuple[dict[str, str], list[str]]:
    """The period's pooled figures, with the scheduled run as the step. Returns its pages and its verdict."""
    latest, first = runs[-1], period_start(runs)
    charts: dict[str, dict[str, float]] = {}
    for series in pooled.series:
        if math.isfinite(series.rows_needed.estimate):
            charts[f"{series.shown}:rows_needed"] = {end: series.overall[f"rows_needed{end}"] for end in ENDS}
    for rate, series in product(("violation_rate", "useful_rate", "nsf_rate"), pooled.series):
        for row in series.summary.to_dict("records")[::-1]:
            charts[f"{series.shown} at n={row['n']}:{rate}"] = {end: row[rate + end] for end in ENDS}
    names = metric_names(charts)
    figures = {names[title] + end: value for title, ends in charts.items() for end, value in ends.items()}
    figures |= {
        "pooled_trials": sum(len(each.trials) for each in pooled.series),
        "alerts": len(latest.alerts),
    }
    alerts = [
        f"Scheduled run {each.number:,}: {sentence}" for each in reversed(runs) for sentence in each.alerts
    ]
    run.log(
        points(figures, latest.number),
        tags=alert_tags(alerts),
        files=[folder / name for name in SCHEDULE_FILES],
    )

    title = "95% intervals, by scheduled run"
    view = saved_view(f"attributes.run_id = '{run.id}'", "alerts", False, ["tags.`alert`"])
    view |= saved_charts(title, [*map(with_ends, islice(names.values(), _MOST_CHARTS)), ["alerts"]], "linear")
    pages = {"verdict": report_page(str(run.id)), "charts": run.save_view(view) + AS_CHARTS}
    heading, *verdict = study_lines(pooled)
    pooling = (
        f"Scheduled runs {first.number:,} to {latest.number:,}, pooled: {figures['pooled_trials']:,} trials."
    )
    told = [f"- **Alert.** {markdown_escaped(each)}" for each in alerts[:5]] or ["No alert."]
    lines = [*told, "", heading, "", pooling, *verdict]
    run.describe(lines, pages)
    return pages, lines


def track_monitor(run: TrackedRun, folder: Path, state: State, refused: list[str]) -> None:
    """The history that the run still lacks, with the batch as the step, and the page as it is now."""
    account = MonitorSummary(state)
    history = account.history()
    logged = int(run.attempt(lambda: run.store.client.get_run(run.id).data.tags.get("batches")) or 0)
    names, metrics = metric_names(history.select_dtypes(["number", "bool"]).columns.drop("batch")), []
    for row in history[logged:].to_dict("records"):
        finite = {name: row[column] for column, name in names.items() if math.isfinite(row[column])}
        # With the batch's own time, a point that is logged again after a kill is the same point.
        metrics += points(finite, row["batch"], datetime.fromisoformat(row["time"]).timestamp())
    terms = asdict(state.terms) | {"constraints": "; ".join(map(str, state.terms.options.constraints))}
    lines = [*(f"NOT COUNTED: {name}" for name in refused), *account.explain().splitlines()]
    # As code, so that users' text stays text.
    description = within((f"    {line}" for line in lines), _LONGEST_REASON)
    run.log(
        metrics,
        params={key: value for key, value in terms.items() if value is not None and not logged},
        tags={
            **alert_tags(account.breaches),
            DESCRIPTION: description,
            "refused_files": len(refused),
            "batches": len(history),
        },
        files=[folder / name for name in MONITOR_FILES],
    )


def send_alert(schedule: str, folder: Path, scheduled: ScheduledRun) -> None:
    alerts = [
        {"algorithm": each.label, "n": each.n, "rate": rate, "reason": reason}
        for each in scheduled.counts
        for rate, reason in each.alerts.items()
    ]
    payload = {"reason": _reason(scheduled.alerts), "firing": scheduled.number, "time": scheduled.time}
    payload |= {"stretch": scheduled.period, "change": scheduled.change, "alerts": alerts[:_MOST_LISTED]}
    _send("schedule.alert", scheduled.folder, f"schedule.{schedule}", schedule, folder, payload)


def alarms(identity: str, state: State) -> dict[str, list[Breach]]:
    """By the key of their event: one for each batch that found some comparison broken for the first time."""
    firsts = {each.comparison: each for each in reversed(state.breaches)}
    found: dict[str, list[Breach]] = {}
    for each in (each for each in state.breaches if firsts[each.comparison] is each):
        is_the_alarm = each.batch == state.breaches[0].batch
        found.setdefault(identity if is_the_alarm else f"{identity}-{each.batch}", []).append(each)
    return found


def send_alarm(identity: str, event_key: str, found: list[Breach], folder: Path, state: State) -> None:
    assert state.scope is not None
    texts = MonitorSummary(state).by_comparison
    payload = {
        "reason": _reason([texts[each.comparison] for each in found]),
        "batch": found[0].batch,
        "since": found[0].since,
    }
    payload["comparison"] = _reason([constraint_text(state.scope.comparisons[found[0].comparison])])
    _send("monitor.alarm", event_key, f"monitor.{identity}", folder.name, folder, payload)


def has_automations() -> bool:
    with get_client(sync_client=True) as client:
        return any(each.enabled for each in client.read_automations())


def _send(
    name: str, event_key: str, resource: str, title: str, folder: Path, payload: dict[str, Any]
) -> None:
    """Returns once the server has it. `emit_event` would only queue it, and not say if it was lost."""
    related = {"flow-run": flow_run.id, "deployment": deployment.id}
    event = Event.model_validate(
        {
            "id": uuid5(NAMESPACE_URL, f"fair-seldonian.{name}/{event_key}"),
            "event": f"fair-seldonian.{name}",
            "resource": {"prefect.resource.id": f"fair-seldonian.{resource}", "prefect.resource.name": title},
            "related": [
                {"prefect.resource.id": f"prefect.{role}.{key}", "prefect.resource.role": role}
                for role, key in related.items()
                if key
            ],
            "payload": payload | {"report": str(folder.absolute() / "report.html")},
        }
    )
    with get_client(sync_client=True) as client:
        client.request("POST", "/events", json=[event.model_dump(mode="json")])


def _reason(sentences: list[str]) -> str:
    return textwrap.shorten(" ".join(sentences), _LONGEST_REASON)
