"""`fair-seldonian replay`: an MLflow run again, from its record alone."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fair_seldonian.certificate import Certificate
from fair_seldonian.certificate.record import FORMAT_VERSION
from fair_seldonian.errors import InputError
from fair_seldonian.study.series import Series

from ..config.composing import Request
from ..config.jobs import Job, fresh_inputs
from ..config.naming import slug
from ..config.origin import Origin
from ..driver.replaying import Replayed, replay_job, write_studies
from ..driver.restoring import check_restored, code_folders, restore_job
from ..driver.training import count_attempt
from ..results.folder import STUDY_FILES, TRAIN_FILES, check_folder, list_jobs, staging
from ..tracking.fetching import find_run
from ..tracking.originals import Original, jobs_of, read_original
from ..tracking.store import COMPARISON_TAG
from .usage import FAILED

_SETTINGS = ("run", "out", "home", "data.path", "data.unlabeled", "trusted", "executor.workers")
_MOST_DIFFERENCES = 8


def run(request: Request) -> int:
    asked, folder = request.jobs[0], request.maker.folder
    _refuse_other_settings(asked.origin)
    run_id = _run_id(asked.config.run)
    store, found = find_run(asked.config.home, run_id)
    is_sweep = COMPARISON_TAG in found.data.tags
    with _about(run_id):
        runs = jobs_of(store, found) if is_sweep else [found]
    work: list[tuple[Original, Job]] = []
    for number, each in enumerate(runs):
        with _about(each.info.run_id):
            original = read_original(store, each)
            own = f"{number:0{len(str(len(runs) - 1))}}-{slug(original.record.label)}" if is_sweep else ""
            work.append((original, restore_job(original, asked, folder / own)))
    for key in ("path", "unlabeled"):
        files = {original.record.config.get("data", {}).get(key) for original, _ in work}
        if getattr(asked.config.data, key) and len(files) > 1:
            ids = ", ".join(each.info.run_id for each in runs)
            raise InputError(
                f"The sweep read several files, and data.{key} is one. Replay each of its runs: {ids}."
            )

    places = [
        place for original, job in work if job.config.own_packages for place in code_folders(original, asked)
    ]
    results: list[Replayed] = []
    with fresh_inputs(places), warnings.catch_warnings(action="ignore"):
        _check(folder, work)
        with staging(folder) as stage:
            for _, job in work:
                job.folder = stage / job.folder.relative_to(folder)
            if is_sweep:
                list_jobs(stage, "replay", (job.folder for _, job in work))
                for job in (job for _, job in work if job.certifies):
                    count_attempt(job)  # so that even the first certificate counts any that are new
            for original, job in work:
                results.append(replay_job(store, original, job))
                _print_result(original, results[-1], is_sweep)
            # A sweeper may have tried one configuration twice.
            studies = {each.job.label: each.result for each in results if isinstance(each.result, Series)}
            if is_sweep and studies:
                write_studies(stage, list(studies.values()), work[0][1].config.report.x)
    reproduced = sum(each.is_reproduced for each in results)
    if is_sweep:
        print(f"{reproduced:,} of the sweep's {len(results):,} runs gave the same results.")
    if any(isinstance(each.result, Certificate) and not each.is_reproduced for each in results):
        print("A certificate that is not reproduced is not written. Run `train` for a new one.")
    if reproduced or studies:
        print(f"Files: {folder}{os.sep}")
    return 0 if reproduced == len(results) else FAILED


def _refuse_other_settings(origin: Origin) -> None:
    typed = [each.lstrip("+~").partition("=")[0] for each in origin.overrides]
    for key in [*typed, *["--config-name"] * (origin.config_name != "config")]:
        if key not in _SETTINGS:
            raise InputError(
                f"{key} has no effect on replay, which takes its settings from the run's record. "
                f"It accepts only {', '.join(_SETTINGS)}."
            )


def _run_id(text: str | None) -> str:
    if not text:
        raise InputError("replay needs run=ID, the id of an MLflow run.")
    if not re.fullmatch("[0-9a-f]{32}", text):
        raise InputError(f"run={text} is not an MLflow run id, which is 32 of the characters 0-9 and a-f.")
    return text


@contextmanager
def _about(run_id: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        reason = "\n".join(map(_printable, str(error).splitlines()))
        raise InputError(f"The run {run_id} cannot be replayed: {reason}") from error


def _check(folder: Path, work: list[tuple[Original, Job]]) -> None:
    for original, job in work:
        for each in {folder, job.folder}:
            check_folder(each, "replay", TRAIN_FILES if job.certifies else STUDY_FILES)
        with _about(original.run.info.run_id):
            check_restored(job, original)


def _print_result(original: Original, replayed: Replayed, is_sweep: bool) -> None:
    if isinstance(replayed.result, Certificate) and replayed.is_reproduced and not is_sweep:
        print(f"{replayed.result.explain().rstrip()}\n")
    info = original.run.info
    for line in [f"Run {info.run_id}: {info.run_name}", *_verdict(original, replayed), ""]:
        print(_printable(line))


def _verdict(original: Original, replayed: Replayed) -> Iterator[str]:
    stored, differences, changes = original.result, replayed.differences, replayed.changes
    if not isinstance(stored, Certificate):
        same, differ = f"all {len(stored):,} trials gave the same results", "the trials differ in"
    elif stored.record.issued_in_format == FORMAT_VERSION:
        same, differ = "the certificate is the same", "the certificate differs in"
    else:
        same, differ = "the verdict, bounds and counts are the same", "the certificate differs in"
    if differences:
        yield f"NOT reproduced: {differ}"
        yield from (f"  - {each}" for each in differences[:_MOST_DIFFERENCES])
        if len(differences) > _MOST_DIFFERENCES:
            yield f"  and {len(differences) - _MOST_DIFFERENCES:,} more"
    else:
        yield (
            f"Reproduced: {same}."
            if replayed.has_same_data
            else f"NOT reproduced: {same}, but on other data."
        )
    if changes:
        yield "Changed since the run, with no effect:" if replayed.is_reproduced else "Changed since the run:"
        yield from (f"  - {each}" for each in changes)
    elif differences:
        yield (
            "Nothing in the record has changed. The cause may be another processor's rounding, randomness "
            "that the seed does not fix, a file that your code reads, or an edit to the stored results."
        )


def _printable(text: str) -> str:
    """A record's text must not steer the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
