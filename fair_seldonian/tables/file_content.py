"""A file's content: unpacked, known by its first bytes, and decoded. The file's name plays no part."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet
from xopen import xopen

from ..errors import InputError
from ..findings import Finding, finding
from .limits import MAX_BYTES

ZIP_SIGNATURE = b"PK\x03\x04"
_BLOCK_BYTES = 1 << 20  # a read reserves all that it asks for
_ZIPPED_FORMATS = {
    "mimetype": "an OpenDocument file (ods)",
    "xl/workbook.bin": "a binary workbook (xlsb)",
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers file",
}
# xopen takes any text that starts with BZh for bzip2.
_WORD_LIKE_BZIP2 = re.compile(rb"BZh(?![1-9](1AY&SY|\x17rE8P\x90))")

# Each is long or binary enough that no table's first line starts with it.
_SIGNATURES = {
    "a Stata file": rb"<stata_dta>|[\x66-\x73][\x00-\x02]\x01\x00(?![ -~]\x00)",
    "a SAS file": rb"\x00{12}\xc2\xea\x81|HEADER RECORD\*{7}LIB|\*\*COMPRESSED\*\* ",
    "an SPSS file": rb"\$FL[23]@\(#\)|.{40}ASCII SPSS PORT FILE",
    "an R data file (RDS or RData)": rb"RD[ABX][23]\n[ABX]\n|X\n\x00\x00\x00[\x02\x03]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a Feather or Arrow file": rb"ARROW1\x00|FEA1\x00|\xff{4}..\x00\x00",
    "an ORC file": rb"ORC.*\x03ORC.\Z",
    "an Avro file": rb"Obj\x01..?avro\.",
    "an HDF5 file": rb"\x89HDF\r\n",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]|ccopy_reg\n|cpandas[.\w]*\nDataFrame\n",
    "an SQLite database": rb"SQLite format 3\x00",
    "a DuckDB database": rb".{8}DUCK.\x00\x00",
    "an Access database": rb"\x00\x01\x00\x00Standard (Jet|ACE)",
    "a dBase file": rb"\x03.[\x01-\x0c][\x01-\x1f]...\x00",
    "an old .xls workbook, or one with a password": rb"\xd0\xcf\x11\xe0",
    "a tar archive": rb".{257}ustar(\x00|  \x00)",
    "a PDF document": rb"\s*%PDF-",
}

# Among more code pages, chardet misreads about half of the Windows-1252 files.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_KINDS_OF_CONTROL = 4  # text may have a few: a separator, padding, colours, an end mark


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is compressed."""
    if path.is_dir():
        raise InputError("this is a folder. Set data.path to a CSV, Parquet or xlsx file.")
    try:
        _check_size(path.stat().st_size)
        with path.open("rb") as stream:
            content = _read_within_limit(stream)
    except FileNotFoundError:
        raise InputError(f"there is no such file (looked for {path.absolute()}).") from None
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}.") from None
    if _WORD_LIKE_BZIP2.match(content):
        return content
    with refusing_damage("the compressed file is damaged, cut short or locked ({})."):
        with xopen(io.BytesIO(content), "rb", threads=0) as stream:
            content = _read_within_limit(stream)
        if content.startswith(ZIP_SIGNATURE):
            return _unzip(content)
        return content


@contextmanager
def refusing_damage(message: str) -> Iterator[None]:
    """Each codec and parser has errors of its own. What it says fills the braces in `message`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(message.format(error)) from None


def _read_within_limit(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        _check_size(content.tell() + len(block))
        content.write(block)
    return content.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"the file holds more than {MAX_BYTES:,} bytes, the limit. Use fewer rows.")


def _unzip(packed: bytes) -> bytes:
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


def check_signature(content: bytes) -> None:
    for name, signature in _SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            raise unread_format(name)


def unread_format(name: str) -> InputError:
    return InputError(f"this is {name}, which is not read. Save the table as Parquet, xlsx or CSV.")


def decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text and its encoding."""
    is_guessed, encoding = encoding is None, encoding or _detect_encoding(content)
    try:
        text = content.decode(encoding).lstrip("\ufeff")
    except LookupError:
        raise InputError(f"data.encoding={encoding} is unknown. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not valid {encoding}. Set data.encoding to the file's.") from None
    if _is_binary(text) or (is_guessed and not _has_first_line(text, content)):
        raise InputError(
            f"this is a binary file, or text that is not {encoding}. "
            "Save the table as Parquet, xlsx or CSV, or set data.encoding."
        )
    return text, encoding


def _detect_encoding(content: bytes) -> str:
    found = chardet.detect(
        content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS, compat_names=False
    )
    if found["encoding"] is None and found["mime_type"] != "application/octet-stream":
        raise unread_format(f"a file of type {found['mime_type']}")
    if found["encoding"] == "ascii":
        return "utf-8"
    return found["encoding"] or "cp1252"  # chardet names none for bytes with many control characters


def _is_binary(text: str) -> bool:
    start = text[:4096]
    controls = _CONTROL.findall(start)
    return len(set(controls)) > _KINDS_OF_CONTROL and len(controls) > len(start) / 20


def _has_first_line(text: str, content: bytes) -> bool:
    """UTF-16 that is misread is full of NULs, or has lost its line breaks."""
    return bool(re.match(r"[\r\n]*[^\0\r\n]+[\r\n]|\s*$", text)) or not re.search(rb"[\r\n]", content)


def note_windows_1252(text: str, header: list[str]) -> Finding:
    """It shows a word as it was read. Only one from the header is sure to be nobody's name."""
    names = ",".join(header)
    if names.isascii():
        return finding("windows_1252", cell=_foreign_word(text))
    return finding("windows_1252", word=_foreign_word(names))


def _foreign_word(text: str) -> str:
    at = next(re.finditer(r"[^\x00-\x7f]", text)).start()
    return next(re.finditer(r"\w*[^\x00-\x7f][^\s,;|\"]*", text[max(0, at - 20) : at + 20]))[0]
