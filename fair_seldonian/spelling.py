"""How users' values are written down and compared: one rule, for files and for Python."""

import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache
from numbers import Integral, Real

import numpy as np

MOST_LISTED = 40
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\u200b\u200e\u200f\u2060\ufeff]")


def value_text(value: object) -> str:
    """One spelling for 1, 1.0 and "1"."""
    if isinstance(value, str):
        return str(value).strip()
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer()):
        return str(int(value))  # type: ignore[call-overload]
    return str(value).strip()


def tidy(text: str) -> str:
    """Without invisible characters and stray spaces, and with accents composed."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """What is left of a name once case, character width and stray spaces are set aside."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


@lru_cache(maxsize=1024)
def words_of(name: str) -> str:
    """A column's name as lower-case words: those of loanDenied and of LOAN_DENIED are alike."""
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def spelling_key(value: object) -> str:
    """Two values are the same if their keys are: folded, with no final period or ".0", and True as 1."""
    return _text_key(value_text(value))


@lru_cache(maxsize=4096)
def _text_key(written: str) -> str:
    text = fold(written)
    return as_number(text.removesuffix(".") or text)


def as_number(text: str) -> str:
    if text.endswith("0") and re.fullmatch(r"-?\d+\.0+", text):
        return text.partition(".")[0]
    return {"true": "1", "false": "0"}.get(text, text)


def matching(name: str, candidates: Collection[str]) -> list[str]:
    """The closest candidates: the name itself, or else those that fold alike, or else those with its key."""
    if name in candidates:
        return [name]
    alike = [each for each in candidates if spelling_key(each) == spelling_key(name)]
    return [each for each in alike if fold(each) == fold(name)] or alike


def is_worded_as(texts: list[str], wordings: Collection[str]) -> np.ndarray:
    def key(text: str) -> str:
        return spelling_key(re.sub("[_-]", " ", text))

    keys = set(map(key, wordings))
    return np.array([key(text) in keys for text in texts], dtype=bool)


def amount_text(value: float) -> str:
    """For a figure in the label's units, which may be cents or millions."""
    return format(value, ",.0f" if 1000 <= abs(value) < 1e15 else ".4g")


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(values: Iterable[object], most: int = MOST_LISTED) -> str:
    shown = [quote(value_text(value)) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def estimator_text(estimator: object) -> str:
    """On one line, and without the memory addresses that differ from run to run."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(estimator).split()))


def wrapped(text: str, first: str = "", rest: str = "  ") -> str:
    """For a terminal, after a heading and then an indent. Names and paths stay whole."""
    return textwrap.fill(
        text,
        100,
        initial_indent=first,
        subsequent_indent=rest * bool(first),
        break_long_words=False,
        break_on_hyphens=False,
    )
