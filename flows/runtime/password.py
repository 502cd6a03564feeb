"""The password of the servers that we start. Loopback alone keeps out neither other users nor web pages."""

import os
import secrets
import stat
from pathlib import Path

from filelock import FileLock

from fair_seldonian.errors import InputError
from fair_seldonian.files import replacing

_OWNER_ONLY = 0o600


def password_file(home: Path) -> Path:
    return home / "password"


def password_of(home: Path) -> str:
    """Made at first use, in the form that Prefect wants: `admin:SECRET`."""
    file = password_file(home)
    try:
        with FileLock(home / "password.lock"):
            if not file.exists() or _was_exposed(file) or not file.read_text().strip():
                with replacing(file) as draft:
                    draft.touch(_OWNER_ONLY)
                    draft.write_text(f"admin:{secrets.token_hex(16)}\n")
            return file.read_text().strip()
    except PermissionError as error:
        raise InputError(f"{file} belongs to another user. Choose a home= of your own.") from error


def how_to_sign_in(home: Path) -> str:
    return (
        f"Sign in with the line in {password_file(home)} as the password, and any user name if one is asked."
    )


def _was_exposed(file: Path) -> bool:
    """As after unzipping a home. A disk that keeps no permissions must not get a new password each time."""
    before = file.stat().st_mode
    if not before & (stat.S_IRWXG | stat.S_IRWXO):
        return False
    os.chmod(file, _OWNER_ONLY)
    return file.stat().st_mode != before
