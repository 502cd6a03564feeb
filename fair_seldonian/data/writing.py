"""Writing tables that people will open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from fair_seldonian.files import replacing

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
# Signed amounts and lone dashes start as formulas do, but can call nothing and refer to nothing.
_HARMLESS = re.compile(r"\s*(-+|[+-]\s?[$€£¥]?\s?[\d.,'’\s]*\d\.?([eE][+-]?\d+)?\s?[%$€£¥]?)\s*")


def write_csv(
    frame: pd.DataFrame, path: Path, *, separator: str = ",", decimal: str = ".", encoding: str = "utf-8"
) -> None:
    """Write `frame` atomically. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.set_axis(range(frame.shape[1]), axis="columns")
    for position in safe.columns:
        column = safe[position]
        if not pd.api.types.is_numeric_dtype(column) and any(map(_is_formula, column.dropna().unique())):
            safe[position] = column.astype(object).map(_defuse)
    safe = safe.set_axis([_defuse(name) for name in frame.columns], axis="columns")
    with replacing(Path(path)) as draft:
        # With CRLF as the terminator, a cell that holds either character is quoted and cannot start a row.
        safe.to_csv(
            draft, index=False, sep=separator, decimal=decimal, encoding=encoding, lineterminator="\r\n"
        )


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and bool(_FORMULA_START.match(value)) and not _HARMLESS.fullmatch(value)


def _defuse(value: object) -> object:
    return f"'{value}" if _is_formula(value) else value
