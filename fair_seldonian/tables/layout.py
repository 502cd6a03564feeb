"""Finding the table among the other things on a sheet: titles, empty rows, totals and footnotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..errors import InputError
from ..spelling import fold, listing, quote, tidy
from .cell_text import as_text, count, fold_name
from .likeness import Likeness, describes_columns
from .notes import Quoting
from .totals import find_total

HEADER_SEARCH_ROWS = 100
_FOOTER_SEARCH_ROWS = 20
_CELLS_TO_COMPARE = 20_000
_TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|totale|totaal|sum|summe?|somme|suma|gesamt(summe|ergebnis)?"
    r"|average|mean|count)( (général|general))?:?"
)
_FOOTNOTE = re.compile(r"[#*`(]|.*:|\S+ \S+ \S|.*\b(rows?|records?|end|confidential)\b")


@dataclass
class Grid:
    """A header and the cells below it, as stored. The index holds each row's number in the file."""

    header: list[str]
    cells: pd.DataFrame
    place: str = "line"
    notes: list[str] = field(default_factory=list)
    categorical: set[int] = field(default_factory=set)  # the columns that the file declares to be categories
    formats: dict[int, pd.Series] = field(default_factory=dict)  # a sheet's number formats, by column and row


def header_score(row: Sequence[object], wanted: Sequence[str]) -> tuple[int, int]:
    """How many of the wanted names the row holds, then how many different words."""
    names = {fold_name(cell) for cell in map(as_text, row)} - {""}
    words = sum(any(character.isalpha() for character in name) for name in names)
    return len(names & {fold_name(name) for name in wanted}), words


def find_header(rows: Sequence[Sequence[object]], wanted: Sequence[str]) -> int:
    """The position of the row that names the columns."""
    scores = [header_score(row, wanted) for row in rows]
    return scores.index(max(scores))


def note_titles(rows: Sequence[Sequence[object]], place: str) -> list[str]:
    titles = [filled for row in rows if (filled := _filled(row))]
    if not titles:
        return []
    skipped = f"Skipped {count(len(titles), place)} above the header"
    return [Quoting(f"{skipped}, starting {quote(titles[0][0])}.", stored=f"{skipped}.")]


def find_first_row(rows: Sequence[Sequence[object]], width: int) -> int:
    """The position of the first row below any titles, in a file that has no header."""
    fewest = 2 if width > 2 else 1
    return next((at for at, row in enumerate(rows) if len(_filled(row)) >= fewest), 0)


def check_width(columns: Sequence[str], width: int) -> None:
    if width != len(columns):
        raise InputError(
            f"data.columns has {count(len(columns), 'name')}, but the rows have {count(width, 'field')}. "
            "Name every column, in order."
        )


def keep_header_out_of_data(grid: Grid) -> None:
    """For a table named by data.columns: its own header is skipped if it agrees, and otherwise refused."""
    if len(grid.cells) == 0:
        return
    first, where = grid.cells.iloc[0].tolist(), f"{grid.place} {grid.cells.index[0]}"
    agree = [
        fold_name(as_text(cell)) == fold_name(name) for cell, name in zip(first, grid.header, strict=True)
    ]
    likeness = Likeness(grid.cells.iloc[1:])
    if all(agree):
        grid.notes.append(f"Skipped {where}, a header with the names in data.columns.")
        grid.cells = grid.cells.iloc[1:]
    elif likeness.is_header(first) or (any(agree) and not likeness.is_data(first)):
        raise InputError(
            f"data.columns is for a file with no header, but {where} looks like one: {listing(first, 5)}. "
            f"Leave out data.columns, or remove that {grid.place}."
        )


def keep_data_rows(grid: Grid) -> None:
    """Take out empty rows, repeats of the header and what follows the table, noting all but the first."""
    empty = _rows_equal_to(grid.cells, [""] * len(grid.header))
    repeated = _rows_equal_to(grid.cells, grid.header) & ~empty
    if repeated.any():
        grid.notes.append(f"Skipped {count(int(repeated.sum()), 'repeat')} of the header.")
    if empty.any() or repeated.any():
        grid.cells = grid.cells[~(empty | repeated)]
    for _ in range(_FOOTER_SEARCH_ROWS):
        if len(grid.cells) < 2 or not _ends_in_footer(grid):
            break
        first = _filled(grid.cells.iloc[-1].tolist())[0]
        skipped = f"Skipped {grid.place} {grid.cells.index[-1]} below the data"
        grid.notes.append(Quoting(f"{skipped}: {quote(first)}.", stored=f"{skipped}."))
        grid.cells = grid.cells.iloc[:-1]
    if len(grid.cells) == 0:
        raise InputError("there is a header but no rows of data.")
    check_first_row(grid)
    if total := find_total(grid.cells):
        raise InputError(f"{grid.place} {total} is a total, not data. Remove the rows of totals.")


def check_first_row(grid: Grid) -> None:
    """Refuse a row of units. To skip it would lose a person whenever it only looked like one."""
    top = grid.cells.head(max(10, _CELLS_TO_COMPARE // len(grid.header)))
    first, *below = ([fold(as_text(cell)) for cell in row] for row in top.to_numpy().tolist())
    # A heading that is merged over two rows stands in both.
    own = ["" if text == fold(name) else text for text, name in zip(first, grid.header, strict=True)]
    if describes_columns(own, [row for row in below if row != first]):
        raise InputError(
            f"{grid.place} {top.index[0]} looks like units or a second header, not data: "
            f"{listing(_filled(top.iloc[0].tolist()), 5)}. Remove it. If it is data, correct it or move it down."
        )


def _filled(row: Sequence[object]) -> list[str]:
    return [text for cell in row if (text := tidy(as_text(cell)))]


def _rows_equal_to(cells: pd.DataFrame, texts: Sequence[str]) -> np.ndarray:
    equal = np.ones(len(cells), dtype=bool)
    for position, text in enumerate(texts):
        if not equal.any():
            break
        column = cells.iloc[:, position][equal]
        if column.dtype == object:
            column = column.map(as_text).astype("string")
        equal[equal] = (column.str.strip() == text.strip()).to_numpy(dtype=bool)
    return equal


def _ends_in_footer(grid: Grid) -> bool:
    last = [tidy(as_text(cell)) for cell in grid.cells.iloc[-1]]
    position = next((position for position, text in enumerate(last) if text), None)
    if position is None:
        return False
    first, *others = (text for text in last if text)
    is_total = _TOTAL.fullmatch(fold(first)) and all(re.search(r"\d|^\W+$", text) for text in others)
    is_footnote = _FOOTNOTE.match(fold(first)) and not others and position == 0 and len(last) > 1
    if not (is_total or is_footnote):
        return False
    # A value that the column holds elsewhere is data, however much it looks like a remark.
    return bool((grid.cells.iloc[:, position] == grid.cells.iloc[-1, position]).sum() == 1)
