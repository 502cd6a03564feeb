"""The runs that a replay repeats: each one's record and stored result."""

import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from mlflow.entities import Run, ViewType

from fair_seldonian.certificate import Certificate
from fair_seldonian.errors import InputError

from ..config import APPLICATIONS
from ..results.stored_studies import read_trials
from .fetching import PARENT_TAG, fetch_files, find_run, is_one_size, search_runs
from .first_runs import rebuilt_record
from .run_record import RECORD_FILE, RunRecord
from .store import COMPARISON_TAG, Store

_RESULTS = {"train": "certificate.json", "study": "trials.parquet"}


@dataclass(frozen=True)
class Original:
    run: Run
    record: RunRecord
    result: Certificate | pd.DataFrame
    is_part: bool = False  # only one size of the run is wanted


def jobs_of(store: Store, run: Run) -> list[Run]:
    """A sweep's, oldest first."""
    name = run.data.tags[COMPARISON_TAG]
    if not name.replace("-", "").isalnum():
        raise InputError(f"its tag `{COMPARISON_TAG}` does not name a sweep.")
    tagged = search_runs(store, [run.info.experiment_id], f"tags.sweep = '{name}'")
    if not (jobs := [each for each in tagged if not is_one_size(each)]):
        raise InputError("it stands for a sweep's runs, and none of them is left.")
    return sorted(jobs, key=lambda each: each.info.start_time)


def read_original(store: Store, run: Run) -> Original:
    size = run.data.params["n"] if is_one_size(run) else None
    if size is not None:
        run = find_run(store.home, run.data.tags[PARENT_TAG])[1]
    command = run.data.tags.get("command")
    if command not in APPLICATIONS:
        raise InputError("it is not the run of a train or a study.")
    with tempfile.TemporaryDirectory() as scratch:
        held = fetch_files(store, run, (RECORD_FILE, _RESULTS[command]), Path(scratch))
        record = RunRecord.from_yaml(held[RECORD_FILE].read_bytes()) if RECORD_FILE in held else None
        if (path := held.get(_RESULTS[command])) is None:
            raise InputError(_why_no_result(run, _RESULTS[command], record))
        if record is not None and record.command != command:
            raise InputError(f"its {RECORD_FILE} is another run's.")
        if command == "study":
            return Original(run, record or rebuilt_record(run, {}), _trials(path, size), size is not None)
        certificate = _certificate(path)
        return Original(run, record or rebuilt_record(run, certificate.record.versions), certificate)


def _trials(path: Path, size: str | None) -> pd.DataFrame:
    trials = read_trials(path)
    return trials if size is None else trials[trials["n"].astype(str) == size]


def _certificate(path: Path) -> Certificate:
    return Certificate.from_json(path.read_text("utf-8", errors="replace"))


def _why_no_result(run: Run, name: str, record: RunRecord | None) -> str:
    why = f"its status is {run.info.status} and it holds no {name}, so there is nothing to compare with."
    if record is None or (origin := record.origin) is None:
        return why
    options = [
        *["-m"] * origin.multirun,
        *[f"--config-dir={origin.config_dir}"] * bool(origin.config_dir),
        *[f"--config-name={origin.config_name}"] * (origin.config_name != "config"),
    ]
    return (
        f"{why} It was started in {origin.working_folder} with: {shlex.join([*options, *origin.overrides])}"
    )


def most_attempts(store: Store, data_digest: str) -> int:
    """The highest count that any run on these rows has stated, whichever home it was counted in."""
    experiments = [each.experiment_id for each in store.client.search_experiments(ViewType.ALL)]
    query = f"params.data_digest = '{data_digest}' and metrics.attempts > 0"
    highest = store.client.search_runs(experiments, query, ViewType.ALL, 1, ["metrics.attempts DESC"])
    return int(highest[0].data.metrics["attempts"]) if highest else 0
