"""The `monitor` flow: count each new file as a batch, then say where things stand."""

import shutil
import textwrap
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text
from fair_seldonian.migrations.monitors import first_counts
from fair_seldonian.monitor.batches import AlreadyCounted
from fair_seldonian.monitor.state import STATE_FILE, State, locked, write_state
from fair_seldonian.monitor.summary import MonitorSummary
from fair_seldonian.report.monitor_page import monitor_page
from fair_seldonian.tables import write_csv

from .batch_files import BatchFiles, Source, counted_as, source_of
from .config.code import digest
from .config.schema import Config
from .results.folder import publishing
from .runtime.failures import brief, revealing, withholding
from .runtime.terminal import note, warn_of_fonts
from .tasks import name_flow_run
from .tracking.histories import alarms, has_automations, resumed_run, send_alarm, track_monitor
from .tracking.store import OpenRunLock, print_links, report_page

_ALARM_SENT = ".alarm-sent"
_SECONDS_UNWRITTEN = 5


@dataclass
class MonitorResult:
    """What one look at the files came to."""

    state: State
    counted: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # why, by file
    undelivered: list[str] = field(default_factory=list)
    run_id: str | None = None

    def owe(self, loss: str) -> None:
        self.undelivered.append(f"{loss}\n  The batches are counted, and the next run sends it.")


@flow(name="monitor", flow_run_name="monitor {config.data_name}", persist_result=False, log_prints=False)
@withholding
def monitor(config: Config, runs_automations: bool = True) -> MonitorResult:
    """The state is written before anything is told, and all else is made again from it."""
    batch_files = BatchFiles(config)
    with closing(OpenRunLock(config.home, flow_run.id)), locked(batch_files.folder / STATE_FILE):
        found, files = MonitorResult(batch_files.stored_state()), batch_files.files()
        while files and not found.state.batches:  # its MLflow run is known by the first
            _count_new_files(batch_files, found, [files.pop(0)])
        if found.state.batches:
            # It tells this monitor from one that is started later in the same folder.
            first = found.state.batches[0]
            identity = digest(str(batch_files.folder.resolve()), first_counts(first.marks), first.time)[:16]
            with resumed_run(config.home, "monitor", identity, batch_files.folder) as run:
                _count_new_files(batch_files, found, files)
                _write_page(batch_files.folder, found)
                _tell_prefect(batch_files.folder, identity, found, runs_automations)
                track_monitor(run, batch_files.folder, found.state, list(found.refused))
            found.run_id = None if run.error else run.id
            if run.error:
                found.owe(f"MLflow did not get the batches: {run.error}")
    _print_round(config, batch_files, found)
    return found


def _count_new_files(batch_files: BatchFiles, found: MonitorResult, files: list[Path]) -> None:
    """Writing takes longer with every batch, so a backlog is written every few seconds. A kill loses only time."""
    written, written_at = found.state, time.monotonic()
    try:
        for path in files:
            if (number := counted_as(found.state, source := source_of(path))) is None:
                _count(batch_files, found, path, source)
            elif path == batch_files.path or path.name != found.state.batches[number - 1].name:
                found.repeated.append(f"{path.name} was already counted, as batch {number:,}.")
            if found.state is not written and time.monotonic() > written_at + _SECONDS_UNWRITTEN:
                write_state(found.state, batch_files.folder / STATE_FILE)
                written, written_at = found.state, time.monotonic()
    finally:
        if found.state is not written:
            write_state(found.state, batch_files.folder / STATE_FILE)


def _count(batch_files: BatchFiles, found: MonitorResult, path: Path, source: Source) -> None:
    """A bad file is tried again next time, and does not hold up the others."""

    # With no arguments: Prefect would walk through a state that it was given.
    @task(name="count-batch", task_run_name=lambda: path.name, cache_policy=NO_CACHE, persist_result=False)
    @withholding
    def count_batch() -> None:
        try:
            found.state = batch_files.with_file(found.state, path, source)
            found.counted.append(path.name)
        except AlreadyCounted as repeat:
            found.repeated.append(f"{path.name}: {repeat}")

    try:
        revealing(count_batch)
    except InputError as error:
        found.refused[path.name] = f"{error}\n  That file was not counted."


def _write_page(folder: Path, found: MonitorResult) -> None:
    for left_by_a_kill in folder.glob(".draft-????????*"):
        shutil.rmtree(left_by_a_kill) if left_by_a_kill.is_dir() else left_by_a_kill.unlink()
    page, lacking = monitor_page(found.state, list(found.refused))
    warn_of_fonts(lacking)
    with publishing(folder, "monitor") as draft:
        write_text(draft / "report.html", page)
        write_csv(MonitorSummary(found.state).history(), draft / "history.csv")


def _tell_prefect(folder: Path, identity: str, found: MonitorResult, runs_automations: bool) -> None:
    state, sent = found.state, folder / _ALARM_SENT
    verdict = "Alarm" if state.breaches else "No alarm"
    try:
        done = sent.read_text().split() if sent.exists() else []
        for event_key, breaches in alarms(identity, state).items():
            if event_key in done:
                continue
            if not runs_automations and has_automations():
                found.owe(
                    "Your Prefect automations cannot act on this alarm: they run only while `fair-seldonian ui` or "
                    "`schedule` does. Start one with this home, and run this again."
                )
                break
            send_alarm(identity, event_key, breaches, folder, state)
            done.append(event_key)
            write_text(sent, "\n".join(done))
        # Indented as code, so that users' text stays text.
        create_markdown_artifact(textwrap.indent(MonitorSummary(state).explain(), "    "), "monitor", verdict)
        refused = f" | {len(found.refused):,} not counted" * bool(found.refused)
        name_flow_run(
            f"monitor {folder.name} | {verdict.lower()} after batch {len(state.batches):,}{refused}"
        )
    except Exception as error:  # its client has errors of many kinds
        found.owe(f"Prefect did not get the result or the alarm's event: {brief(error)}")


def _print_round(config: Config, batch_files: BatchFiles, found: MonitorResult) -> None:
    print(f"{MonitorSummary(found.state).explain()}\n")
    first = len(found.state.batches) - len(found.counted) + 1
    if names := found.counted:
        listed = (
            ", ".join(names) if len(names) <= 3 else f"{len(names):,} files, from {names[0]} to {names[-1]}"
        )
        print(f"Counted:        {listed}" + ", which started a new monitor" * (first == 1))
    for number, batch in enumerate(found.state.batches[first - 1 : -1], start=first):
        for remark in batch.notes:
            print(f"Note on batch {number:,}: {remark}")
    for remark in found.repeated:
        print(f"Skipped:        {remark}")
    if not (found.counted or found.repeated):
        print("Counted:        no new file")
    if found.state.batches:
        print(f"Monitor:        {batch_files.folder / STATE_FILE}")
        print(f"Report:         {batch_files.folder / 'report.html'}")
    if found.run_id:
        print(f"MLflow run:     {found.run_id}")
        print_links(config, {"verdict": report_page(found.run_id)})
    for error in (*found.refused.values(), *found.undelivered):
        note(f"Error: {error}")
