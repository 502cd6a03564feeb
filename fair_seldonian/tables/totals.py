"""Rows of sums that no word at the end of the table marks, and that would pass for people."""

import re

import numpy as np
import pandas as pd

from .cell_text import as_text

_LABEL_COLUMNS = 3
_SUBTOTAL = r"(?i)\s*(.+ |sub-?)?totals?:?\s*"  # Excel writes "North Total"
_FIGURE = re.compile(r"[\d\W]*")
_FEWEST_SUMMED = 3


def find_total(cells: pd.DataFrame) -> int | None:
    """The number of such a row."""
    for position in range(min(_LABEL_COLUMNS, cells.shape[1])):
        column = cells.iloc[:, position]
        if column.dtype == object:
            column = column.map(as_text).astype("string")
        rows = cells[column.str.fullmatch(_SUBTOTAL).to_numpy(dtype=bool)]
        # Where Total is a category, its rows are filled like the others.
        others = rows.drop(columns=cells.columns[position]).itertuples(index=False)
        if 0 < len(rows) < len(cells) and all(map(_is_figures_and_gaps, others)):
            return int(rows.index[0])
    return int(cells.index[-1]) if _ends_in_sums(cells) else None


def _is_figures_and_gaps(row: tuple[object, ...]) -> bool:
    texts = [as_text(cell).strip() for cell in row]
    return "" in texts and all(map(_FIGURE.fullmatch, texts))


def _ends_in_sums(cells: pd.DataFrame) -> bool:
    last = tuple(cells.iloc[-1])
    if len(cells) <= _FEWEST_SUMMED or not _is_figures_and_gaps(last):
        return False
    is_largest = False
    for position, cell in enumerate(last):
        if as_text(cell).strip():
            texts = cells.iloc[:, position].astype(object).map(as_text)
            numbers = pd.to_numeric(texts, errors="coerce").to_numpy(dtype=float)
            if not np.isclose(np.nansum(numbers[:-1]), numbers[-1]):
                return False
            is_largest |= not (numbers[:-1] >= numbers[-1]).any()
    return is_largest
