"""Everything that can be refused about a command's jobs, before any server starts."""

from collections.abc import Callable, Iterable
from pathlib import Path

from fair_seldonian.data.dataset import Dataset
from fair_seldonian.errors import InputError
from fair_seldonian.settings import Settings

from .cache_keys import code_digest
from .home import check_home
from .jobs import Job
from .out_folder import check_folder


def check_jobs(jobs: list[Job], check_problem: Callable[[Dataset, Settings], None]) -> None:
    code_digest()  # taken now, while the source on disk is the source just imported
    check_home(jobs[0].config.home)
    for job in jobs:
        try:
            settings = job.config.settings()
            check_problem(job.dataset, settings)
        except InputError as error:
            if len(jobs) == 1:
                raise
            raise InputError(f"In the job for {job.label}: {error}") from error


def check_folders(jobs: list[Job], folder: Path, command: str, names: Iterable[str]) -> None:
    for each in {folder, *(job.folder for job in jobs)}:
        check_folder(each, command, names)
