"""What a firing adds to its schedule: a place in the history, a pooled report, and any alert."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from platform import python_version_tuple
from zoneinfo import ZoneInfo

from fair_seldonian.study.history import ScheduledRun
from fair_seldonian.study.results import StudyResults
from fair_seldonian.study.series import Series

from ..config.schema import Config
from ..results.history_files import print_history, write_history
from ..results.history_store import Record, add_run, locked, save
from ..results.outcomes import Studied
from ..results.study_files import series_of
from ..runtime.terminal import note, waiting
from ..tracking.alerting import send_event, tag_runs
from ..tracking.store import brief
from ..trials.numbering import reserve_trials

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn")


@dataclass(frozen=True)
class Started:
    """A firing that has its trial numbers, and is not counted yet."""

    schedule: str
    config: Config
    history: Path
    folder: Path
    time: str
    first_trial: int


def start_firing(schedule: str, config: Config, history: Path, folder: Path, trials: int) -> Started:
    """The history knows which trial numbers it has had, so they are fresh in a new `home` too."""
    with locked(history) as record:
        first = reserve_trials(config.home, trials, at_least=record.next_trial)
        record.next_trial = first + trials
        save(history, record)
    time = datetime.now(ZoneInfo(config.schedule.timezone)).isoformat(timespec="seconds")
    return Started(schedule, config, history, folder, time, first)


def count_firing(started: Started, studies: list[Studied], sweep_run: str | None, notes: list[str]) -> None:
    """The record is saved first. After that, no failure keeps an alert from the places that still work."""
    findings, history = StudyResults.of([series_of(each) for each in studies], notes), started.history
    with locked(history) as record:
        pooled = add_run(
            history,
            record,
            findings.series,
            _versions(studies),
            time=started.time,
            name=started.folder.name,
            first_trial=started.first_trial,
        )
        try:
            with _tolerating("MLflow did not get the alert's tag"):
                alerts = _alerts_by_run(record.runs[-1], findings.series, studies, sweep_run)
                tag_runs(started.config.home, alerts)
            with waiting("Adding the scheduled run to the history"):
                write_history(history, record.runs, pooled, findings.notes, started.config.report.x)
            print_history(history, record.runs, pooled)
        finally:
            _announce(started, record)


def _announce(started: Started, record: Record) -> None:
    """Also those of earlier firings, which were killed or could not reach Prefect."""
    owed = [firing for firing in record.runs[record.announced :] if firing.alerts]
    for firing in owed:
        for sentence in firing.alerts:
            print(f"ALERT at scheduled run {firing.number:,}: {sentence}", flush=True)
    with _tolerating("Prefect did not get the alert's event, so the next scheduled run will send it"):
        for firing in owed:
            send_event(started.schedule, started.history, firing)
            record.announced = firing.number
            save(started.history, record)


def _alerts_by_run(
    firing: ScheduledRun, series: Sequence[Series], studies: list[Studied], sweep_run: str | None
) -> dict[str, list[str]]:
    runs, alerts = {each.configuration.label: each.run_id for each in studies}, {sweep_run: firing.alerts}
    for each in series:
        own = [count.sentence for count in firing.counts if count.alerts and count.label == each.label]
        alerts |= {runs[job.label]: own for job in each.jobs}
    return {run_id: sentences for run_id, sentences in alerts.items() if run_id and sentences}


def _versions(studies: list[Studied]) -> dict[str, str]:
    """A configuration's `code` says that these changed, but not which; and it leaves Fairlearn out."""
    used = {"fairlearn"} & {each.job.config.algorithm.name for each in studies if each.job.config.is_baseline}
    return {"Python": ".".join(python_version_tuple()[:2])} | {
        name: version(name) for name in (*_LIBRARIES, *used)
    }


@contextmanager
def _tolerating(loss: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each kind of store has errors of its own
        note(f"Warning: {loss}: {brief(error)}")
