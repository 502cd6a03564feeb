"""How users' values are written down and compared."""

import re
from collections.abc import Collection, Iterable
from numbers import Integral, Real

import numpy as np


def value_text(value: object) -> str:
    """One spelling for 1, 1.0 and "1"."""
    if isinstance(value, str):
        return str(value).strip()
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer()):
        return str(int(value))  # type: ignore[call-overload]
    return str(value).strip()


def folded(value: object) -> str:
    """A key under which spellings match: letter case, spacing, a trailing ".0", and True for 1."""
    text = " ".join(value_text(value).split()).casefold()
    if text.endswith("0") and re.fullmatch(r"-?\d+\.0+", text):
        return text.partition(".")[0]
    return {"true": "1", "false": "0"}.get(text, text)


def matching(name: str, candidates: Collection[str]) -> list[str]:
    """The name itself if it is there, and otherwise all that fold alike."""
    return [name] if name in candidates else [each for each in candidates if folded(each) == folded(name)]


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(values: Iterable[object], most: int = 40) -> str:
    shown = [quote(value_text(value)) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def estimator_text(estimator: object) -> str:
    """On one line, and without the memory addresses that differ from run to run."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(estimator).split()))
