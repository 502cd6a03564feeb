"""From a file's bytes to its text: compression, then character encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import unicodedata
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from fair_seldonian.errors import InputError

MAX_BYTES = 2_000_000_000
_SAMPLE_BYTES = 200_000
# UTF-32's marks come first, because one of them begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# What other encodings look like when read as Windows-1252: long runs of accents, symbols inside words,
# capitals after small letters, the two-character remains of UTF-8, and words made of accents alone.
_GARBLED = re.compile(
    r"[^\x00-\x7f\xa0]{4}|[A-Za-z][¡-¬¯¸¹³¼-¿×÷†‡ˆ‰‹›ƒ˜][A-Za-z]|[£¥¦¨¯³¹¼½¾][^\x00-\x7f\xa0]"
    r"|[a-z][À-ÞŠŒŽŸ]|[A-Z]Ÿ[a-z]|[ÂÃ][^\x00-\x7fÀ-ÿ]|â€|(?<!\w)[À-ÿ][^\x00-\x7f\xa0]+(?!\w)"
)


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str
    notes: tuple[str, ...] = ()


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is compressed. The content decides, not the name's ending."""
    if path.is_dir():
        raise InputError("this is a folder. Set data.path to a CSV, Parquet or xlsx file.")
    try:
        with path.open("rb") as stream:
            content = _within_limit(stream.read(MAX_BYTES + 1))
    except FileNotFoundError:
        raise InputError(f"there is no such file (looked for {path.absolute()}).") from None
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}.") from None
    try:
        return _within_limit(_unpack(content))
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"the compressed file is damaged, cut short or locked ({error}).") from None


def _within_limit(content: bytes) -> bytes:
    if len(content) > MAX_BYTES:
        raise InputError(f"the file holds more than {MAX_BYTES:,} bytes, the limit. Use fewer rows.")
    return content


def _unpack(content: bytes) -> bytes:
    packed = io.BytesIO(content)
    if content.startswith(b"\x1f\x8b"):
        return gzip.open(packed).read(MAX_BYTES + 1)
    if re.match(rb"BZh[1-9]1AY&SY", content):
        return bz2.open(packed).read(MAX_BYTES + 1)
    if content.startswith(b"\xfd7zXZ\x00"):
        return lzma.open(packed).read(MAX_BYTES + 1)
    if not content.startswith(b"PK\x03\x04"):
        return content
    archive = zipfile.ZipFile(packed)
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise InputError(f"the file unpacks to more than {MAX_BYTES:,} bytes, the limit. Use fewer rows.")
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if "[Content_Types].xml" in names:
        return content
    if "mimetype" in names:
        raise InputError("OpenDocument files are not read. Save the sheet as xlsx or CSV.")
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files. Unpack it and name one in data.path.")
    return archive.read(names[0])


def decode(content: bytes, encoding: str | None) -> Decoded:
    encoding = encoding or _marked_encoding(content)
    try:
        return Decoded(content.decode(encoding or "utf-8").lstrip("\ufeff"), encoding or "utf-8")
    except LookupError:
        raise InputError(f"data.encoding={encoding} is unknown. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
    if encoding is not None:
        raise InputError(f"line {line} is not valid {encoding}. Set data.encoding to the file's encoding.")
    return _decode_legacy(content, line)


def _marked_encoding(content: bytes) -> str | None:
    for mark, name in _MARKS:
        if content.startswith(mark):
            return name
    start = content[:2000]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _decode_legacy(content: bytes, line: int) -> Decoded:
    """Accept Windows-1252 if the result reads as Western text. Detectors err too often to trust unasked."""
    if content.count(0, 0, 2000) > 20:
        raise InputError("this is not a CSV, Parquet or xlsx file.")
    text = content.decode("cp1252", errors="replace")
    foreign = "\n".join(row for row in text.splitlines() if not row.isascii())
    sample = foreign[:_SAMPLE_BYTES]
    if "\ufffd" not in foreign and not _GARBLED.search(sample) and not re.search("Ã[¡-¿]", foreign):
        word = re.findall(r"\w{0,20}[^\x00-\x7f]\w{0,20}", sample)[0]
        example = unicodedata.normalize("NFKC", word)
        return Decoded(text, "cp1252", (f"The file was read as Windows-1252, which gives {example!r}.",))
    if re.search(rb"[A-Za-z]\xc3[\xa0-\xbf][a-z]", content):
        raise InputError(f"line {line} is not UTF-8 but other lines are. Save the whole file as UTF-8.")

    import chardet

    rows = b"\n".join(row for row in content.splitlines() if not row.isascii())
    guess = chardet.detect(rows[:_SAMPLE_BYTES])["encoding"] or "cp1252"
    raise InputError(
        f"line {line} is not UTF-8, and does not read well as Windows-1252. Save the file as UTF-8, "
        f"or name its encoding, which may be data.encoding={guess.lower()}"
    )
