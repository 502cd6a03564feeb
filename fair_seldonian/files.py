"""Writes that leave either the old content or the new, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at; it takes `target`'s place if the block succeeds."""
    target = Path(os.path.abspath(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    # The name ends as the target's does, because writers choose their format by the ending.
    draft = target.with_name(f".draft-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield draft
        if draft.is_dir() and target.is_dir():
            retired = draft.with_name(f".old{draft.name}")
            target.rename(retired)
            draft.rename(target)
            shutil.rmtree(retired)
        else:
            draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def write_text(target: Path, text: str, *, durably: bool = False) -> None:
    """`durably` also survives a power cut, for what cannot be made again."""
    with replacing(target) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(text)
        if durably:
            file.flush()
            os.fsync(file.fileno())
