"""Runs an MLflow run's jobs again from their records. No cache is read, no server starts and nothing is logged.

Others may write to the store. So a record says what is computed, and only the user says where and by what code.
"""

import shlex
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from mlflow.entities import Run

from fair_seldonian import stages
from fair_seldonian.certificate import Certificate
from fair_seldonian.errors import InputError
from fair_seldonian.migrations.runs import changed_parameter, record_of_parameters
from fair_seldonian.study.series import Series
from fair_seldonian.tables.source import GIVEN_TABLE

from .checks import check_job
from .config.parts import built_in_targets
from .config.schema import Config, parse_config
from .describing import configuration_of, parameters
from .jobs import Job
from .results.certificates import CertificateResult, count_attempt
from .results.studies import read_trials, write_job
from .runtime.terminal import trial_progress, waiting
from .tracking.record import RECORD_FILE, RunRecord, plain
from .tracking.store import COMPARISON_TAG, PARENT_TAG, Store, find_run, is_one_size
from .trials.chunks import Chunk, Packed, cut_into_chunks, judge_chunk, select_chunk, split_chunk
from .trials.workers import Workload, local_workers, stop_workers

_RESULTS = {"train": "certificate.json", "study": "trials.parquet"}
FILE_KEYS = (("data", "path"), ("data", "unlabeled"), ("study", "test"))  # which a replay may give anew
_NEVER_FROM_A_RECORD = {"home", "out", "executor", "trusted"}
_TRIAL = ["n", "trial"]
_NOT_RESULTS = ["algorithm", "own_safety_test", "fit_seconds"]
_CIRCUMSTANCES = ("attempts", "versions", "issued", "subject")
# Another format has other entries besides, and another digest of the model.
_OF_THE_TEST = (
    *("passed", "predicted_bound", "actual_bound", "delta", "variant", "inequality", "seed", "rows"),
    *("labels", "constraints", "measures", "groups", "comparisons", "accuracy"),
)
_LONGEST_SHOWN = 70


@dataclass(frozen=True)
class Original:
    run: Run
    record: RunRecord
    result: Certificate | pd.DataFrame
    is_part: bool = False  # only one size of the run is wanted


@dataclass(frozen=True)
class Replayed:
    result: Certificate | Series
    differences: list[str]
    changes: list[str]
    has_same_data: bool

    @property
    def is_reproduced(self) -> bool:
        return self.has_same_data and not self.differences


def jobs_of(store: Store, run: Run) -> list[Run]:
    """A sweep's, oldest first."""
    name = run.data.tags[COMPARISON_TAG]
    if not name.replace("-", "").isalnum():
        raise InputError(f"its tag `{COMPARISON_TAG}` does not name a sweep.")
    tagged = store.search(f"tags.sweep = '{name}'", [run.info.experiment_id])
    if not (jobs := [each for each in tagged if not is_one_size(each)]):
        raise InputError("it stands for a sweep's runs, and none of them is left.")
    return sorted(jobs, key=lambda each: each.info.start_time)


def read_original(store: Store, run: Run) -> Original:
    if size := run.data.params["n"] if is_one_size(run) else None:
        run = find_run(store.home, run.data.tags[PARENT_TAG])[1]
    if (command := run.data.tags.get("command")) not in _RESULTS:
        raise InputError("it is not the run of a train or a study.")
    with tempfile.TemporaryDirectory() as scratch:
        held = store.fetch(run, (RECORD_FILE, _RESULTS[command]), Path(scratch))
        record = RunRecord.from_yaml(held[RECORD_FILE].read_bytes()) if RECORD_FILE in held else None
        if (path := held.get(_RESULTS[command])) is None:
            raise InputError(_why_no_result(run, _RESULTS[command], record))
        if record is not None and record.command != command:
            raise InputError(f"its {RECORD_FILE} is another run's.")
        if command == "train":
            certificate = Certificate.from_json(path.read_text("utf-8", errors="replace"))
            return Original(run, record or migrated_record(run, certificate.record.versions), certificate)
        trials = read_trials(path)
        wanted = trials[trials["n"].astype(str) == size] if size else trials
        return Original(run, record or migrated_record(run, {}), wanted, bool(size))


def migrated_record(run: Run, versions: dict[str, str]) -> RunRecord:
    sources = [each.dataset.source for each in (run.inputs.dataset_inputs if run.inputs else ())]
    return RunRecord.model_validate(
        plain(record_of_parameters(run.data.params, run.data.tags, sources)) | {"versions": versions}
    )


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


def restore_job(original: Original, asked: Job, folder: Path) -> Job:
    """`asked` holds the replay's own settings. Nothing that the record names is imported or opened yet."""
    record, result = original.record, original.result
    config = parse_config(record.config | asked.config.model_dump(include=_NEVER_FROM_A_RECORD))
    if not config.constraint.chosen and config.data.name != "synthetic":
        config.constraint = config.constraint.model_copy(update={"name": "default"})
    if isinstance(result, pd.DataFrame) and (original.is_part or config.study.sizes == "auto"):
        config.study = parse_config(
            {"study": config.study.model_dump() | {"sizes": result["n"].unique().tolist()}}
        ).study
    _find_files(config, asked.config)
    _require_trust(config, asked.config.trusted, code_folders(original, asked))
    return Job(
        config=config,
        **record.model_dump(include={"command", "algorithm", "label", "swept"}),
        folder=folder,
        split_by_seed_alone=isinstance(result, Certificate) and result.record.split_by_seed_alone,
        origin=asked.origin,
    )


def code_folders(original: Original, asked: Job) -> list[Path]:
    then = original.record.origin
    return list(dict.fromkeys([*asked.origin.code_folders, *(then.code_folders if then else ())]))


def _find_files(config: Config, asked: Config) -> None:
    data, given = config.data, asked.data
    if given.path and data.is_built_in:
        raise InputError(f"it used data={data.name}, so data.path has no place.")
    if asked.study.test and not config.study.test:
        raise InputError("it had no test table, so study.test has no place.")
    if given.unlabeled and data.unlabeled is None:
        raise InputError("it read no unlabelled rows, so data.unlabeled has no place.")
    if not given.path and data.name == GIVEN_TABLE:
        raise InputError(
            "its rows were passed from Python as table=, and a record holds no rows. "
            "Save them with to_parquet, and give that file as data.path=."
        )
    for section, key in FILE_KEYS:
        if moved := getattr(getattr(asked, section), key):
            setattr(getattr(config, section), key, moved)
        elif isinstance(recorded := getattr(getattr(config, section), key), Path) and not recorded.is_file():
            raise InputError(
                f"its data file {recorded} is not there. If it has moved, give {section}.{key}=."
            )
    if given.path:
        data.name = data.source = None


def _require_trust(config: Config, trusted: Collection[str], folders: list[Path]) -> None:
    # Hydra would resolve it while it builds the object.
    if "${" in repr([config.estimator, config.algorithm.model_dump(), config.data.source, config.study.test]):
        raise InputError("its settings hold an interpolation, ${...}, and a record's are never resolved.")
    for name in (targets := [*config.targets, *config.source_targets]):
        if not (isinstance(name, str) and all(map(str.isidentifier, name.split(".")))):
            raise InputError(f"the _target_ {name!r} does not plainly name the code that it would run.")
        if name.startswith("__main__."):
            raise InputError(f"{name} was defined in a script or a notebook, so only that can run it again.")
    if not set(trusted).issuperset(names := sorted(set(targets) - built_in_targets())):
        places = ", ".join(repr(str(each)) for each in folders)
        raise InputError(
            f"it names code, which would be looked for on Python's path and in {places}, and then run. "
            f"If you trust the record, that code and those folders, add 'trusted=[{','.join(names)}]'."
        )


def check_restored(job: Job, original: Original) -> None:
    check_job(job)
    if original.record.origin is None and (
        key := changed_parameter(original.run.data.params, parameters(job))
    ):
        raise InputError(f"it has no record.yaml, and its parameter {key} cannot be rebuilt for certain.")


def replay_job(store: Store, original: Original, job: Job) -> Replayed:
    then, now, stored = original.record, RunRecord.of(job), original.result
    changes, has_same_data = now.changes_since(then), now.data_digest == then.data_digest
    if not isinstance(stored, Certificate):
        trials, configuration = _compute_trials(job), configuration_of(job)
        write_job(job, "replay", configuration, trials)
        series = Series.of_job(configuration, trials)
        return Replayed(series, trial_differences(stored, series.trials), changes, has_same_data)

    # An exact repeat adds nothing to the ledger, but this home's may not be the one that counted the run.
    logged = store.highest("attempts", f"params.data_digest = '{then.data_digest}'")
    attempts = max(count_attempt(job), stored.record.attempts, int(logged))
    dataset, options = job.dataset, job.options()
    with waiting("Training again"):
        split = stages.split_data(dataset.sampling_frame, options)
        outcome = stages.run_safety_test(dataset, split, stages.select_candidate(dataset, split, options))
    result = CertificateResult.of(job, outcome.certificate, outcome.model, attempts=attempts)
    as_stored = Certificate.from_json(result.certificate.to_json())
    differences = certificate_differences(stored, as_stored, [*then.data_notes, *now.data_notes])
    replayed = Replayed(as_stored, differences, changes, has_same_data)
    if replayed.is_reproduced:  # any other result is a new attempt, which only `train` can count in full
        result.write("replay")
    return replayed


def _compute_trials(job: Job) -> pd.DataFrame:
    study, options = job.config.study, Packed(job.options())
    missing: dict[Any, list[range]] = {n: [study.trial_numbers] for n in job.sizes}
    total = len(missing) * study.trials
    workers = local_workers(Workload(job.population, job.own_code), min(job.workers, total))

    def compute(chunk: Chunk) -> pa.Table:
        splits = workers.compute(split_chunk, chunk)
        selections = workers.compute(select_chunk, chunk, splits)
        return pa.Table.from_pylist(workers.compute(judge_chunk, chunk, splits, selections).open())

    chunks = (Chunk(options, *each) for each in cut_into_chunks(job.config, missing, total, workers.count))
    with ThreadPoolExecutor(workers.count) as threads, trial_progress("Replaying", total, 0) as progress:
        try:
            for future in (futures := [threads.submit(compute, each) for each in chunks]):
                while not future.done():
                    wait([future], timeout=1)  # wakes to notice Ctrl-C
                progress.update(len(future.result()))
        finally:
            stop_workers()  # after an error, the threads would wait for the chunks under way
    return (
        pa.concat_tables(each.result() for each in futures)
        .sort_by([("n", "ascending"), ("trial", "ascending")])
        .to_pandas()
    )


def trial_differences(then: pd.DataFrame, now: pd.DataFrame) -> list[str]:
    """A line for each column of `then` that differs. It may have fewer than `now`. Equal means to the last bit."""
    then, now = (each.set_index(_TRIAL).sort_index() for each in (then, now))
    if not then.index.equals(now.index):
        return [f"the run's {len(then):,} stored trials are not the {len(now):,} that its record describes"]
    lines = []
    for name, old in then.drop(columns=_NOT_RESULTS, errors="ignore").items():
        if name not in now:
            lines.append(f"{name}: no longer measured")
        elif (unequal := ~((old == now[name]) | (old.isna() & now[name].isna()))).any():
            old, new = old[unequal], now[name][unequal]
            n, trial = old.index[0]
            lines.append(
                f"{name} in {len(old):,} of {len(then):,} trials, first at n={n}, trial {trial}: "
                + _then_and_now(old.tolist()[0], new.tolist()[0])
            )
    if lines and "held_out_rows" in now and "held_out_rows" not in then:
        lines.append(
            "the run measured accuracy, cost and usefulness on the whole table, and this one does on held-out rows"
        )
    return lines


def certificate_differences(then: Certificate, now: Certificate, data_notes: Collection[str]) -> list[str]:
    """`data_notes` say how either table was read, which the same rows in another file may change."""
    old, new = (_results(each, data_notes) for each in (then, now))
    names = old | new if then.record.issued_in_format == now.record.issued_in_format else _OF_THE_TEST
    return [
        line for name in names if (line := _first_difference(name, old.get(name), new.get(name))) is not None
    ]


def _results(certificate: Certificate, data_notes: Collection[str]) -> dict[str, Any]:
    results = {key: value for key, value in certificate.to_dict().items() if key not in _CIRCUMSTANCES}
    results["notes"] = [each for each in certificate.notes if each not in data_notes]
    results["comparisons"] = [each | {"method": None} for each in results["comparisons"]]
    return results


def _first_difference(path: str, old: Any, new: Any) -> str | None:
    if old == new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        inner = [(f"{path}.{key}", old.get(key), new.get(key)) for key in old | new]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        inner = [(f"{path}[{at}]", *pair) for at, pair in enumerate(zip(old, new, strict=True))]
    else:
        inner = []
    return next(
        filter(None, (_first_difference(*each) for each in inner)), f"{path}: {_then_and_now(old, new)}"
    )


def _then_and_now(old: object, new: object) -> str:
    shown = [
        text if len(text := repr(each)) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
        for each in (old, new)
    ]
    return f"{shown[0]} then, {shown[1]} now"
