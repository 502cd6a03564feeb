"""Reads finished studies back from their folders."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from fair_seldonian.errors import InputError
from fair_seldonian.migrations.studies import jobs_without_a_record, lift_study
from fair_seldonian.study.series import Series
from fair_seldonian.study.summary import FAVOURED, OUTCOMES

from .study_files import FORMAT_VERSION, STORED_JOBS

_KINDS = {
    **dict.fromkeys(("n", "trial"), "i"),
    **dict.fromkeys(("solution_found", "violation", "useful"), "b"),
    **dict.fromkeys(("predicted_bound", "actual_bound", "true_g", "accuracy"), "f"),
    **dict.fromkeys(("algorithm", "error"), "O"),
}
_OPTIONAL = (*FAVOURED, "true_gap", "fit_seconds", *OUTCOMES, "held_out_rows")


def read_study(folder: Path, notes: list[str]) -> list[Series]:
    """Its jobs. A folder of studies stands for them all. Adds to `notes` what a reader should know."""
    if not (folder / "trials.parquet").is_file():
        inside = sorted(path.parent for path in folder.glob("[!.]*/trials.parquet"))
        if not inside and (folder / "certificate.json").exists():
            raise InputError(f"{folder} holds a certificate, not a study: it has no trials.parquet.")
        if not inside:
            raise InputError(f"{folder} holds no finished study: it has no trials.parquet.")
        notes.append(f"{folder} stands for the {len(inside):,} finished studies inside it.")
        return [job for each in inside for job in read_study(each, notes)]
    trials = read_trials(folder / "trials.parquet")
    if (folder / "study.json").exists():
        return list(_recorded_jobs(folder, trials))
    return jobs_without_a_record(folder, trials, notes, read_study)


def read_trials(path: Path) -> pd.DataFrame:
    try:
        trials = pd.read_parquet(path)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged: {str(error).splitlines()[0]}") from error
    for name, kind in (_KINDS | {name: "f" for name in _OPTIONAL if name in trials}).items():
        if name not in trials or trials[name].dtype.kind != kind or (kind in "ib" and trials[name].hasnans):
            raise InputError(
                f"{path} does not hold a study's trials: its column {name} is missing or was changed."
            )
    if not trials["n"].min() > 0:
        raise InputError(f"{path} holds no trials, or some with no rows.")
    return trials


def _recorded_jobs(folder: Path, trials: pd.DataFrame) -> Iterator[Series]:
    path = folder / "study.json"
    try:
        record = lift_study(json.loads(path.read_bytes()))
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is from a newer release. Upgrade to read it.")
        jobs = STORED_JOBS.validate_python(record["jobs"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, so the study's settings are unknown.") from error
    if "seed" in trials:
        seeds = trials["seed"].astype(str)
        keys = [(job.label, str(job.seed)) for job in jobs]
    else:
        seeds = pd.Series("", trials.index)
        keys = [(job.label, "") for job in jobs]
    rows = dict(list(trials.groupby([trials["algorithm"], seeds])))
    if sorted(keys) != sorted(rows):
        raise InputError(f"{path} and trials.parquet beside it are not from the same study.")
    swept = {key for job in jobs for key in job.swept}
    for job, key in zip(jobs, keys, strict=True):
        yield Series.of_job(job, rows[key].drop(columns=["algorithm_name", *swept], errors="ignore"))
