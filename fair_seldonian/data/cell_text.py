"""How the text of a cell or a header is tidied and compared."""

import re
import unicodedata
from datetime import datetime, time

import numpy as np
import pandas as pd

SPREADSHEET_ERRORS = frozenset({"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"})
MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"}) | SPREADSHEET_ERRORS
# Among numbers these mean "no value"; among words they can be answers of their own.
MISSING_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", ".."}
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\u200b\u200e\u200f\u2060\ufeff]")


def as_text(value: object) -> str:
    """A stored value as a CSV export would show it; 12.0 is "12"."""
    if isinstance(value, str):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)


def tidy(text: str) -> str:
    """Without invisible characters and stray spaces, and with accents composed."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def fold(text: str) -> str:
    """What is left of a text once case, character width and stray spaces are set aside."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def fold_name(text: str) -> str:
    """As `fold`, and "Loan Amount" is also loan_amount and LoanAmount."""
    return re.sub(r"[\s_\-]+", "", fold(text))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
