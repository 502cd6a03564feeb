"""A file's bytes, unpacked if they are compressed. The content decides, not the name's ending."""

import io
import zipfile
from pathlib import Path

from xopen import xopen

from ..errors import InputError

MAX_BYTES = 2_000_000_000


def read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise InputError("this is a folder. Set data.path to a CSV, Parquet or xlsx file.")
    try:
        with path.open("rb") as stream:
            packed = _within_limit(stream.read(MAX_BYTES + 1))
    except FileNotFoundError:
        raise InputError(f"there is no such file (looked for {path.absolute()}).") from None
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}.") from None
    try:
        if packed.startswith(b"PK\x03\x04"):
            return _unzipped(packed)
        with xopen(io.BytesIO(packed), "rb", threads=0) as stream:
            return _within_limit(stream.read(MAX_BYTES + 1))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each codec has errors of its own
        raise InputError(f"the compressed file is damaged, cut short or locked ({error}).") from None


def _within_limit(content: bytes) -> bytes:
    if len(content) > MAX_BYTES:
        raise InputError(f"the file holds more than {MAX_BYTES:,} bytes, the limit. Use fewer rows.")
    return content


def _unzipped(packed: bytes) -> bytes:
    """An archive's one file. A workbook is an archive too, and stays as it is."""
    archive = zipfile.ZipFile(io.BytesIO(packed))
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise InputError(f"the file unpacks to more than {MAX_BYTES:,} bytes, the limit. Use fewer rows.")
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if "[Content_Types].xml" in names:
        return packed
    if "mimetype" in names:
        raise InputError("OpenDocument files are not read. Save the sheet as xlsx or CSV.")
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files. Unpack it and name one in data.path.")
    return archive.read(names[0])
