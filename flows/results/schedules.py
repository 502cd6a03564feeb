"""A schedule's jobs, and its record: all that its history and pooled report are made from, whatever becomes of the rest.

Replacing the JSON file is the one step that counts a scheduled run, so a kill leaves it counted once or not at all.
"""

import hashlib
import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePath
from typing import Annotated, Literal, Self

import pandas as pd
import yaml
from filelock import FileLock
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from fair_seldonian.errors import InputError
from fair_seldonian.files import replacing, write_text
from fair_seldonian.migrations.configs import lift_schedule
from fair_seldonian.migrations.studies import lift_history
from fair_seldonian.report.settings import ReportSettings
from fair_seldonian.study.configuration import Configuration, swept_value
from fair_seldonian.study.history import ScheduledRun, history_table, next_run, what_changed, with_earlier
from fair_seldonian.study.results import StudyResults
from fair_seldonian.study.series import Series

from ..jobs import Job
from .folder import HYDRA_SWEEP_FILE, STUDY_FILES, check_folder
from .studies import print_findings, write_study

HISTORY_RECORD, HISTORY_FILE = "schedule-history.json", "history.csv"
SCHEDULE_FILES = (HISTORY_FILE, *STUDY_FILES)
# Beyond any study run by hand from trial 0, so that even the first scheduled run adds evidence.
FIRST_SCHEDULED_TRIAL = 10_000_000


class Record(BaseModel):
    format_version: Literal[3]
    runs: list[ScheduledRun] = Field(alias="firings")
    next_trial: NonNegativeInt = 0
    announced: NonNegativeInt = 0  # Prefect has the alerts of this many runs
    identity: str = Field(default_factory=lambda: uuid.uuid4().hex)  # which finds its MLflow run
    # Of the present period:
    versions: dict[str, str] = {}
    pooled_jobs: list[Annotated[list[Configuration], Field(min_length=1)]] = []
    trials_digest: str = ""


class _Reserved(BaseModel):
    format_version: Literal[1]
    next_trial: NonNegativeInt


def history_folder(home: Path, out: Path | None, deployment: str) -> Path:
    """Where this schedule's record is already; else `out`, unless that would replace other files."""
    own = (out or home / "runs") / deployment.replace("study", "schedule", 1)
    if out is not None and not (own / HISTORY_RECORD).exists() and _is_usable(out):
        return out
    numbered = (own if number == 1 else own.with_name(f"{own.name}-{number}") for number in count(1))
    return next(each for each in numbered if not each.exists() or _is_usable(each))


def _is_usable(folder: Path) -> bool:
    if (folder / HISTORY_RECORD).exists():
        return True
    try:
        check_folder(folder, "schedule", ())
    except InputError:
        return False
    # Even our own files stay, once their record is gone: they are all that is left of that history.
    return not any((folder / name).exists() for name in (*SCHEDULE_FILES, HYDRA_SWEEP_FILE))


def read_record(folder: Path) -> Record:
    path = folder / HISTORY_RECORD
    if not path.exists():
        return Record(format_version=3, firings=[])
    fault = "is damaged. Restore it"
    with suppress(ValueError, KeyError, TypeError):
        content = lift_history(json.loads(path.read_bytes()))
        if content["format_version"] <= 3:
            return Record.model_validate(content)
        fault = "is from a newer release. Upgrade"
    raise InputError(f"{path} {fault}, or move it away to start a new history beside the old one.")


@contextmanager
def locked(folder: Path) -> Iterator[Record]:
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".schedule-history.lock"):
        yield read_record(folder)


def save(folder: Path, record: Record) -> None:
    write_text(folder / HISTORY_RECORD, record.model_dump_json(by_alias=True))


def reserve_trials(home: Path, count: int, *, at_least: int = 0) -> int:
    """The first of `count` trial numbers that no scheduled run in this home has had. They decide the seeds."""
    path, first = home / "scheduled-trials.json", max(FIRST_SCHEDULED_TRIAL, at_least)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            try:
                first = max(first, _Reserved.model_validate_json(path.read_bytes()).next_trial)
            except ValidationError:
                raise InputError(
                    f"{path} is damaged or from a newer release, so fresh seeds cannot be chosen."
                ) from None
        write_text(path, _Reserved(format_version=1, next_trial=first + count).model_dump_json())
    return first


def add_run(
    folder: Path,
    record: Record,
    series: Sequence[Series],
    versions: dict[str, str],
    *,
    time: str,
    name: str,
    first_trial: int,
) -> list[Series]:
    """Count a scheduled run in the locked record, and save it. Returns the period's pooled series."""
    old, new = [jobs[0] for jobs in record.pooled_jobs], [each.jobs[0] for each in series]
    change = what_changed(old, new, record.versions, versions) if old else ""
    earlier = {} if change or not old else _read_pooled(folder, record)
    if old and not (change or earlier):
        change = f"the earlier trials, in {_trials_file(folder, record).name}, are missing or damaged"
    pooled = [with_earlier(each, earlier.get(each.configuration.identity)) for each in series]

    run = next_run(record.runs, series, change, time=time, folder=name, first_trial=first_trial)
    record.runs.append(run)
    record.versions, record.pooled_jobs = versions, [list(each.jobs) for each in pooled]
    path = _trials_file(folder, record)
    with replacing(path) as draft:
        tables = (each.trials.astype({"seed": str}).assign(series=at) for at, each in enumerate(pooled))
        pd.concat(tables, ignore_index=True).to_parquet(draft)
    record.trials_digest = _digest(path)
    save(folder, record)
    for outdated in set(folder.glob(".schedule-trials-*.parquet")) - {path}:
        outdated.unlink()
    return pooled


def _read_pooled(folder: Path, record: Record) -> dict[str, Series]:
    """By identity. Empty unless the file is the one that the record was saved with."""
    path = _trials_file(folder, record)
    if not path.is_file() or _digest(path) != record.trials_digest:
        return {}
    table = pd.read_parquet(path)
    table["seed"] = table["seed"].map({text: swept_value(text) for text in table["seed"].unique()})
    places = table.pop("series")
    return {
        jobs[0].identity: Series(jobs[0], table[places == at], tuple(jobs))
        for at, jobs in enumerate(record.pooled_jobs)
    }


def _trials_file(folder: Path, record: Record) -> Path:
    return folder / f".schedule-trials-{len(record.runs)}.parquet"


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def write_history(
    folder: Path, runs: Sequence[ScheduledRun], pooled: list[Series], notes: list[str], report: ReportSettings
) -> None:
    first, alerted = period_start(runs), last_alert(runs)
    if first.change:
        notes = [
            f"Scheduled runs before {first.number:,} are not pooled here, because {first.change}.",
            *notes,
        ]
    if alerted:
        which = f"Scheduled run {alerted.number:,} of {len(runs):,} raised an alert"
        notes = [f"{which}: see History below. {alerted.alerts[0]}", *notes]
    check_folder(folder, "schedule", SCHEDULE_FILES)
    write_study(
        folder, "schedule", StudyResults(pooled, notes, report.rank_by), report, history=history_table(runs)
    )


def print_history(folder: Path, runs: Sequence[ScheduledRun], pooled: StudyResults) -> None:
    latest, first, alerted = runs[-1], period_start(runs), last_alert(runs)
    if first is latest:
        why = f", because {latest.change}. Earlier runs are not pooled with it" if latest.change else ""
        print(f"\nScheduled run {latest.number:,} starts period {latest.period:,}{why}.")
    else:
        print(
            f"\nPeriod {latest.period:,}, with scheduled runs {first.number:,} to {latest.number:,} pooled:"
        )
        print_findings(pooled)
        print()
    print(f"History: {folder / HISTORY_FILE}")
    print(f"Pooled report: {folder / 'report.html'}")
    if alerted is None:
        print("No alert.")
    elif alerted is not latest:
        print(f"No new alert. The last was at scheduled run {alerted.number:,}, {alerted.time}.")


def period_start(runs: Sequence[ScheduledRun]) -> ScheduledRun:
    return next(each for each in runs if each.period == runs[-1].period)


def last_alert(runs: Sequence[ScheduledRun]) -> ScheduledRun | None:
    return next((each for each in reversed(runs) if each.alerts), None)


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_multi_representer(PurePath, lambda dumper, path: dumper.represent_str(str(path)))


class ScheduledJobs(BaseModel):
    """What `schedule` leaves in `home` for its runs. YAML, since JSON would turn class_weight's keys into text."""

    format_version: Literal[3]
    jobs: list[Job]  # each one's folder is relative to the scheduled run's
    notes: list[str]

    def write(self, path: Path) -> None:
        write_text(path, yaml.dump(self.model_dump(exclude_defaults=True), Dumper=_Dumper, sort_keys=False))

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = yaml.safe_load(path.read_bytes())
        return cls.model_validate(lift_schedule(stored) if stored["format_version"] < 3 else stored)
