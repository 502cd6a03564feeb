"""From a run's record to a checked job. The record says what is computed; only the user says where and by what code."""

from pathlib import Path

import pandas as pd

from fair_seldonian.certificate import Certificate
from fair_seldonian.errors import InputError
from fair_seldonian.stages import check_problem
from fair_seldonian.study.trial import check_study
from fair_seldonian.tables.source import GIVEN_TABLE

from ..config.jobs import Job
from ..config.memory import check_study_memory, check_training_memory
from ..config.recorded_code import require_trust
from ..config.schema import Config, parse_config
from ..tracking.first_runs import check_rebuilt
from ..tracking.originals import Original
from .checking import check_jobs

_NEVER_FROM_A_RECORD = {"home", "out", "executor", "trusted"}


def restore_job(original: Original, asked: Job, folder: Path) -> Job:
    """`asked` holds the replay's own settings. Nothing that the record names is imported or opened yet."""
    record = original.record
    config = parse_config(record.config | asked.config.model_dump(include=_NEVER_FROM_A_RECORD))
    if not config.constraint.chosen and config.data.name != "synthetic":
        config.constraint = config.constraint.model_copy(update={"name": "default"})
    if isinstance(original.result, pd.DataFrame) and (original.is_part or config.study.sizes == "auto"):
        sizes = original.result["n"].unique().tolist()
        config.study = parse_config({"study": config.study.model_dump() | {"sizes": sizes}}).study
    _find_data(config, asked.config.data.path)
    _find_unlabelled(config, asked.config.data.unlabeled)
    require_trust(config, asked.config.trusted, code_folders(original, asked))
    return Job(
        config=config,
        algorithm=record.algorithm,
        label=record.label,
        swept=record.swept,
        folder=folder,
        certifies=record.command == "train",
        split_by_seed_alone=isinstance(original.result, Certificate)
        and original.result.record.split_by_seed_alone,
        origin=asked.origin,
    )


def code_folders(original: Original, asked: Job) -> list[Path]:
    then = original.record.origin
    return list(dict.fromkeys([*asked.origin.code_folders, *(then.code_folders if then else ())]))


def _find_data(config: Config, given: Path | None) -> None:
    data = config.data
    if given is not None:
        if data.path is None and data.name != GIVEN_TABLE:
            raise InputError(f"it used data={data.name}, so data.path has no place.")
        data.name, data.path = None, given
    elif data.name == GIVEN_TABLE:
        raise InputError(
            "its rows were passed from Python as table=, and a record holds no rows. "
            "Save them with to_parquet, and give that file as data.path=."
        )
    elif data.path is not None and not data.path.is_file():
        raise InputError(f"its data file {data.path} is not there. If it has moved, give data.path=.")


def _find_unlabelled(config: Config, given: Path | None) -> None:
    recorded = config.data.unlabeled
    if given is not None:
        if recorded is None:
            raise InputError("it read no unlabelled rows, so data.unlabeled has no place.")
        config.data.unlabeled = given
    elif recorded is not None and not recorded.is_file():
        raise InputError(f"its file {recorded} is not there. If it has moved, give data.unlabeled=.")


def check_restored(job: Job, original: Original) -> None:
    if job.certifies:
        check_jobs([job], check_problem, check_training_memory)
    else:
        check_jobs([job], check_study, check_study_memory)
    if original.record.origin is None:
        check_rebuilt(original.run, job, original.record.command)
