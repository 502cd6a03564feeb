"""What the text of a cell or a header stands for."""

import re
from datetime import datetime, time

import numpy as np
import pandas as pd

from ..spelling import fold

SPREADSHEET_ERRORS = frozenset({"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"})
MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"}) | SPREADSHEET_ERRORS
# Among numbers these mean "no value"; among words they can be answers of their own.
MISSING_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", ".."}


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


def fold_name(text: str) -> str:
    """As `fold`, and "Loan Amount" is also loan_amount and LoanAmount."""
    return re.sub(r"[\s_\-]+", "", fold(text))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
