"""What people read of a schedule's history: history.csv, the pooled study files and the terminal."""

from collections.abc import Sequence
from pathlib import Path

from fair_seldonian.study.history import ScheduledRun, history_table
from fair_seldonian.study.results import StudyResults
from fair_seldonian.study.series import Series
from fair_seldonian.tables import write_csv

from .folder import check_folder, publishing
from .history_store import HISTORY_FILE, SCHEDULE_FILES
from .printing import print_findings
from .study_files import write_study_files


def write_history(
    folder: Path, runs: Sequence[ScheduledRun], pooled: list[Series], notes: list[str], x: str | None
) -> None:
    table, first, alerted = history_table(runs), _period_start(runs), _last_alert(runs)
    if first.change:
        notes = [
            f"Scheduled runs before {first.number:,} are not pooled here, because {first.change}.",
            *notes,
        ]
    if alerted:
        which = f"Scheduled run {alerted.number:,} of {len(runs):,} raised an alert"
        notes = [f"{which}: see History below. {alerted.alerts[0]}", *notes]
    check_folder(folder, "schedule", SCHEDULE_FILES)
    with publishing(folder, "schedule") as draft:
        write_csv(table, draft / HISTORY_FILE)
        write_study_files(draft, StudyResults(pooled, notes), x=x, history=table)


def print_history(folder: Path, runs: Sequence[ScheduledRun], pooled: list[Series]) -> None:
    latest, first, alerted = runs[-1], _period_start(runs), _last_alert(runs)
    if first is latest:
        why = f", because {latest.change}. Earlier runs are not pooled with it" if latest.change else ""
        print(f"\nScheduled run {latest.number:,} starts period {latest.period:,}{why}.")
    else:
        print(
            f"\nPeriod {latest.period:,}, with scheduled runs {first.number:,} to {latest.number:,} pooled:"
        )
        print_findings(StudyResults(pooled, []))
        print()
    print(f"History: {folder / HISTORY_FILE}")
    print(f"Pooled report: {folder / 'report.html'}")
    if alerted is None:
        print("No alert.")
    elif alerted is not latest:
        print(f"No new alert. The last was at scheduled run {alerted.number:,}, {alerted.time}.")


def _period_start(runs: Sequence[ScheduledRun]) -> ScheduledRun:
    return next(each for each in runs if each.period == runs[-1].period)


def _last_alert(runs: Sequence[ScheduledRun]) -> ScheduledRun | None:
    return next((each for each in reversed(runs) if each.alerts), None)
