"""A run's folder: an earlier run's results leave it whole, and nobody else's files are touched.

A hidden list names what we wrote there. Nothing that is not on it is ever replaced or deleted.
"""

import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text

from ..runtime.home import check_writable

ALTERNATIVES_FILE = "alternatives.csv"
TRAIN_FILES = ("model", "certificate.json", "report.html")
STUDY_FILES = (
    *("trials.parquet", "summary.csv", "ranking.csv", "pairs.csv", "summary.tex", "study.json"),
    *("study.png", "study.pdf", "report.html"),
)

OPTUNA_FILE = "optimization_results.yaml"

_LIST = ".fair-seldonian.json"
_FORMAT_VERSION = 1
_DESKTOP_LITTER = {".DS_Store", "Thumbs.db"}
# Hydra writes these itself, before a job starts. Ours name our config package.
HYDRA_JOB_FILE, HYDRA_SWEEP_FILE = ".hydra/hydra.yaml", "multirun.yaml"
_HYDRA_FILES = {
    HYDRA_JOB_FILE: (".hydra/config.yaml", ".hydra/overrides.yaml", HYDRA_JOB_FILE),
    HYDRA_SWEEP_FILE: (HYDRA_SWEEP_FILE,),
}


def check_folder(folder: Path, command: str, names: Iterable[str]) -> None:
    """Refuse a folder in which writing `names` would replace something that `command` did not write."""
    check_writable(folder, "out")
    earlier = _read_list(folder)
    if earlier["command"] not in (None, command) and _holds_results(folder):
        raise InputError(f"{folder} holds the results of `{earlier['command']}`. Choose another out=.")
    for name in names:
        entry = folder / name
        for path in entry.rglob("*") if entry.is_dir() and name == "model" else [entry]:
            foreign = path.relative_to(folder).as_posix() not in earlier["files"]
            if foreign and path.exists() and not is_our_hydra_file(path) and path.name not in _DESKTOP_LITTER:
                raise InputError(
                    f"{path} was not written by `fair-seldonian {command}`, so it will not be replaced. "
                    "Move it, or choose another out=."
                )


def _holds_results(folder: Path) -> bool:
    listed = _read_list(folder)
    return any((folder / name).exists() for name in listed["files"]) or any(
        _holds_results(folder / job) for job in listed["jobs"]
    )


def clear_folder(folder: Path) -> None:
    """Remove an earlier run's results, the model first, so that none can pass for this run's."""
    earlier = _read_list(folder)
    for name in sorted(earlier["files"], key=lambda name: not name.startswith("model/")):
        path = folder / name
        if not path.is_dir() and not any(
            (folder / part).is_symlink() for part in PurePosixPath(name).parents[:-1]
        ):
            path.unlink(missing_ok=True)
    if any(name.startswith("model/") for name in earlier["files"]):
        for litter in _DESKTOP_LITTER:
            (folder / "model" / litter).unlink(missing_ok=True)
        with suppress(OSError):
            (folder / "model").rmdir()
    for job in earlier["jobs"]:
        clear_folder(folder / job)
        clear_hydra_files(folder / job)
        with suppress(OSError):  # it stays if the user has put something there
            (folder / job).rmdir()
    (folder / _LIST).unlink(missing_ok=True)


def is_our_hydra_file(path: Path) -> bool:
    return path.suffix == ".yaml" and path.is_file() and b"fair_seldonian.conf" in path.read_bytes()


def clear_hydra_files(folder: Path) -> None:
    for telling, names in _HYDRA_FILES.items():
        for name in names if is_our_hydra_file(folder / telling) else ():
            (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        (folder / ".hydra").rmdir()


def list_jobs(folder: Path, command: str, jobs: Iterable[Path], files: Iterable[str] = ()) -> None:
    """Add a sweep's job folders, and its sweeper's files, to its list, so that the next run there clears them."""
    earlier = _read_list(folder)
    names = [job.absolute().relative_to(folder.absolute()).as_posix() for job in jobs]
    _write_list(folder, command, [*earlier["files"], *files], list(dict.fromkeys([*earlier["jobs"], *names])))


@contextmanager
def publishing(folder: Path, command: str) -> Iterator[Path]:
    """Yield a draft folder, whose entries move into `folder` only once all are written."""
    draft = folder / f".draft-{uuid.uuid4().hex[:8]}"
    draft.mkdir(parents=True)
    try:
        yield draft
        files = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
        earlier = _read_list(folder)
        if earlier["files"]:  # kept until now, or written by another command while we worked
            clear_folder(folder)
        _write_list(folder, command, files, earlier["jobs"])
        # The model goes last: it is never there without its certificate.
        for entry in sorted(draft.iterdir(), key=Path.is_dir):
            entry.replace(folder / entry.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write_list(folder: Path, command: str, files: list[str], jobs: list[str]) -> None:
    content = {"format_version": _FORMAT_VERSION, "command": command, "files": files, "jobs": jobs}
    write_text(folder / _LIST, json.dumps(content, indent=1))


def _read_list(folder: Path) -> dict:
    """A list that is missing, damaged, newer or points outside the folder gives us nothing to delete."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        content = json.loads((folder / _LIST).read_text(encoding="utf-8"))
        paths = [Path(name) for name in content["files"] + content["jobs"]]
        inside = all(path.parts and not path.anchor and ".." not in path.parts for path in paths)
        if content["format_version"] == _FORMAT_VERSION and content["command"] and inside:
            return content
    return {"command": None, "files": [], "jobs": []}
