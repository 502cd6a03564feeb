"""From a file's bytes to its text."""

import re
from contextlib import suppress

import chardet

from ..errors import InputError
from .notes import Quoting
from .signatures import unread_format

# Among more code pages, chardet misreads about half of the Windows-1252 files.
_UNMARKED = ["utf-8", "cp1252", "utf-16-le", "utf-16-be"]
_ENCODINGS = [*_UNMARKED, "ascii", "utf-8-sig", "utf-16", "utf-32"]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_KINDS_OF_CONTROL = 4  # text may have a few: a separator, padding, colours, an end mark


def decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text and its encoding."""
    if encoding is not None:
        if _is_binary(text := _decoded(content, encoding)):
            raise unread_format(f"a binary file, or text that is not {encoding}")
        return text, encoding
    found = chardet.detect(
        content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS, compat_names=False
    )
    # It takes some tables for other formats, such as one whose first column is BMI. A header settles those.
    for name in filter(None, [found["encoding"], *_UNMARKED]):
        with suppress(InputError):
            if _has_header(text := _decoded(content, name), content) and not _is_binary(text):
                return text, "utf-8" if name == "ascii" else name
    if found["encoding"]:
        _decoded(content, found["encoding"])  # names the line, if one is at fault
    elif found["mime_type"] not in (None, "application/octet-stream"):
        raise unread_format(f"a file of type {found['mime_type']}")
    raise InputError("this is not a CSV, Parquet or xlsx file. If it is, set data.encoding.")


def _is_binary(text: str) -> bool:
    start = text[:4096]
    controls = _CONTROL.findall(start)
    return len(set(controls)) > _KINDS_OF_CONTROL and len(controls) > len(start) / 20


def _decoded(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).lstrip("\ufeff")
    except LookupError:
        raise InputError(f"data.encoding={encoding} is unknown. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not valid {encoding}. Set data.encoding to the file's.") from None


def _has_header(text: str, content: bytes) -> bool:
    return bool(re.match(r"[\r\n]*[^\0\r\n]+[\r\n]|\s*$", text)) or not re.search(rb"[\r\n]", content)


def note_windows_1252(text: str, header: list[str]) -> str:
    """It shows a word as it was read. Only one from the header is sure to be nobody's name."""
    names = ",".join(header)
    advice = "If that is wrong, name its encoding, as in data.encoding=cp1251."
    example = _foreign_word(text if names.isascii() else names)
    note = f"The file was read as Windows-1252, which gives {example!r}. {advice}"
    return Quoting(note, stored=f"The file was read as Windows-1252. {advice}") if names.isascii() else note


def _foreign_word(text: str) -> str:
    at = next(re.finditer(r"[^\x00-\x7f]", text)).start()
    return next(re.finditer(r"\w*[^\x00-\x7f][^\s,;|\"]*", text[max(0, at - 20) : at + 20]))[0]
