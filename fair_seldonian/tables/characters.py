"""From a file's bytes to its text."""

import re

import chardet

from ..errors import InputError

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def decode(content: bytes, encoding: str | None) -> tuple[str, str, list[str]]:
    """The text, its encoding, and a note if that is a guess."""
    # Among more code pages, chardet misreads about half of the Windows-1252 files.
    known = [*_UNICODE, "ascii", "cp1252"]
    found = (
        encoding
        or chardet.detect(content, max_bytes=len(content) or 1, include_encodings=known, compat_names=False)[
            "encoding"
        ]
    )
    # It names none for a table that starts as another format does, such as one whose first column is BMI.
    for name in [found] if found else ["utf-8", "cp1252"]:
        try:
            text = content.decode(name).lstrip("\ufeff")
        except LookupError:
            raise InputError(f"data.encoding={name} is unknown. Try utf-8, cp1252 or utf-16.") from None
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            continue
        if encoding or name != "cp1252" or text.isascii():
            return text, "utf-8" if name == "ascii" else name, []
        at = next(re.finditer(r"[^\x00-\x7f]", text)).start()
        word = next(re.finditer(r"\w*[^\x00-\x7f][^\s,;|\"]*", text[max(0, at - 20) : at + 20]))[0]
        advice = "If that is wrong, name its encoding, as in data.encoding=cp1251."
        return text, name, [f"The file was read as Windows-1252, which gives {word!r}. {advice}"]
    if not found:
        raise InputError("this is not a CSV, Parquet or xlsx file. If it is, set data.encoding.")
    raise InputError(f"line {line} is not valid {found}. Set data.encoding to the file's encoding.")
