"""What is kept in `home`, and the password of its servers. Loopback alone keeps out neither other users nor web pages."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from fair_seldonian.errors import InputError
from fair_seldonian.files import replacing


def stage_cache(home: Path) -> Path:
    return home / "task-cache" / "stages"


def trial_cache(home: Path) -> Path:
    return home / "task-cache" / "trials"


def attempt_ledger(home: Path) -> Path:
    return home / "attempts"


def check_home(home: Path) -> None:
    """For the commands that keep databases there."""
    check_writable(home, "home")
    if {"%", "?"} & set(str(home)):
        raise InputError(
            f"home={home} has % or ? in its path, which the databases of MLflow and Prefect would "
            "misread. Choose another home=."
        )


def check_writable(folder: Path, key: str) -> None:
    """Refuse, without creating it, a folder that could not be written."""
    absolute = Path(os.path.abspath(folder))
    nearest = next(path for path in (absolute, *absolute.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{key}={folder} must be a folder, but {nearest} is a file.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{key}={folder}: no permission to write in {nearest}.")


@contextmanager
def creating(database: Path) -> Iterator[bool]:
    """Yields whether the block must create it. One whose creation was cut short holds nothing, and cannot be migrated."""
    unfinished = database.with_name(f"{database.name}.unfinished")
    if is_new := unfinished.exists() or not database.exists():
        unfinished.touch()
        remove_database(database)
    yield is_new
    unfinished.unlink(missing_ok=True)


def remove_database(database: Path) -> None:
    for ending in ("", "-journal", "-wal", "-shm"):
        Path(f"{database}{ending}").unlink(missing_ok=True)


def password_of(home: Path) -> str:
    """Made at first use, in the form that Prefect wants: `admin:SECRET`."""
    file = home / "password"
    try:
        with FileLock(home / "password.lock"):
            if not file.exists() or _was_exposed(file) or not file.read_text().strip():
                with replacing(file) as draft:
                    draft.touch(0o600)
                    draft.write_text(f"admin:{secrets.token_hex(16)}\n")
            return file.read_text().strip()
    except PermissionError as error:
        raise InputError(f"{file} belongs to another user. Choose a home= of your own.") from error


def how_to_sign_in(home: Path) -> str:
    return f"Sign in with the line in {home / 'password'} as the password, and any user name if one is asked."


def _was_exposed(file: Path) -> bool:
    """As after unzipping a home. A disk that keeps no permissions must not get a new password each time."""
    before = file.stat().st_mode
    if before & (stat.S_IRWXG | stat.S_IRWXO):
        file.chmod(0o600)
    return file.stat().st_mode != before
