"""A file's bytes, unpacked if they are compressed. The content decides, not the name's ending."""

import io
import re
import zipfile
from pathlib import Path
from typing import IO

from xopen import xopen

from ..errors import InputError
from .limits import MAX_BYTES
from .signatures import unread_format

_BLOCK_BYTES = 1 << 20  # a read reserves all that it asks for
_ZIPPED_FORMATS = {
    "mimetype": "an OpenDocument file (ods)",
    "xl/workbook.bin": "a binary workbook (xlsb)",
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers file",
}
_WORD_LIKE_BZIP2 = re.compile(rb"BZh(?![1-9](1AY&SY|\x17rE8P\x90))")


def read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise InputError("this is a folder. Set data.path to a CSV, Parquet or xlsx file.")
    try:
        _check_size(path.stat().st_size)
        with path.open("rb") as stream:
            packed = _read_within_limit(stream)
    except FileNotFoundError:
        raise InputError(f"there is no such file (looked for {path.absolute()}).") from None
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}.") from None
    try:
        if _WORD_LIKE_BZIP2.match(packed):
            return packed
        with xopen(io.BytesIO(packed), "rb", threads=0) as stream:
            content = _read_within_limit(stream)
        return _unzipped(content) if content.startswith(b"PK\x03\x04") else content
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each codec has errors of its own
        raise InputError(f"the compressed file is damaged, cut short or locked ({error}).") from None


def _read_within_limit(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        _check_size(content.tell() + len(block))
        content.write(block)
    return content.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"the file holds more than {MAX_BYTES:,} bytes, the limit. Use fewer rows.")


def _unzipped(packed: bytes) -> bytes:
    """An archive's one file. A workbook is an archive too, and stays as it is."""
    archive = zipfile.ZipFile(io.BytesIO(packed))
    _check_size(sum(member.file_size for member in archive.infolist()))
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    for part, name in _ZIPPED_FORMATS.items():
        if part in names:
            raise unread_format(name)
    if "[Content_Types].xml" in names:
        return packed
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files. Unpack it and name one in data.path.")
    return archive.read(names[0])
