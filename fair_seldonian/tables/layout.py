"""Where the data is among the other things on a sheet: titles, units, empty rows, totals and footnotes.

The header is the row, in the first 100, with the most columns that the user named. With `data.columns`, a header of
other names is known by being unlike the rows below, so above columns that all hold free text it is taken for data.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding, finding
from ..spelling import count, fold, listing, tidy
from .cells import NUMERIC_NA_VALUES, as_text, fold_name

HEADER_SEARCH_ROWS = 100
_FOOTER_SEARCH_ROWS = 20
_CELLS_TO_COMPARE = 20_000
_TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|totale|totaal|sum|summe?|somme|suma|gesamt(summe|ergebnis)?"
    r"|average|mean|count)( (général|general))?:?"
)
_FOOTNOTE = re.compile(r"[#*`(]|.*:|\S+ \S+ \S|.*\b(rows?|records?|end|confidential)\b")

_LABEL_COLUMNS = 3
_SUBTOTAL = r"(?i)\s*(.+ |sub-?)?totals?:?\s*"  # Excel writes "North Total"
_NO_LETTERS = re.compile(r"[\d\W]*")
_FEWEST_SUMMED = 3

_SAMPLE_CELLS = 200_000
_ROWS_TO_JUDGE = 30
_FEW_NUMBERS = 3  # as in a label or a decision, where just any number will not do
_NUMBER = re.compile(r"\W*\d[\d\W]*(e[+-]?\d+)?")  # numbers, amounts and dates
# As in [kg], %, -----, yes/no, 0-100 or a type's name. In brackets, a plain number is a negative amount.
_LEGEND = re.compile(
    r"[(\[](\D*|.*([a-z]|\d ?- ?\d).*)[)\]]|\W+|\w+ ?/ ?\w+|[01] ?- ?(1|5|7|10|100)|units?|text|string|category|categorical"
)


@dataclass(eq=False, repr=False)
class RawTable:
    """A header and the cells below it, as stored. The index holds each row's number in the file."""

    header: list[str]
    cells: pd.DataFrame
    place: str = "line"
    notes: list[Finding] = field(default_factory=list)
    categorical: set[int] = field(default_factory=set)  # the columns that the file declares to be categories
    formats: dict[int, pd.Series] = field(default_factory=dict)  # a sheet's number formats, by column and row
    separator: str | None = ","  # None in a workbook
    encoding: str = "utf-8"


class HeaderScore(NamedTuple):
    """The row with the highest is the header."""

    wanted: int  # how many of the wanted names it holds
    words: int  # how many different words


def header_score(row: Sequence[object], wanted: Sequence[str]) -> HeaderScore:
    names = {fold_name(cell) for cell in map(as_text, row)} - {""}
    words = sum(any(character.isalpha() for character in name) for name in names)
    return HeaderScore(len(names & {fold_name(name) for name in wanted}), words)


def best_header_score(rows: Iterable[Sequence[object]], wanted: Sequence[str]) -> HeaderScore:
    return max((header_score(row, wanted) for row in rows), default=HeaderScore(0, 0))


def find_header(rows: Sequence[Sequence[object]], wanted: Sequence[str]) -> int:
    """The position of the row that names the columns. A blank line has no cells, so any other row is better."""
    scores = [(header_score(row, wanted), len(row) > 0) for row in rows]
    return scores.index(max(scores))


def note_titles(rows: Sequence[Sequence[object]], place: str) -> list[Finding]:
    titles = [texts for texts in map(_filled, rows) if texts]
    if not titles:
        return []
    return [finding(f"title_{place}s_skipped", count=len(titles), cell=titles[0][0])]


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


def keep_header_out_of_data(raw: RawTable) -> None:
    """For a table named by data.columns: its own header is skipped if it agrees, and otherwise refused."""
    if len(raw.cells) == 0:
        return
    first = raw.cells.iloc[0].tolist()
    where = f"{raw.place} {raw.cells.index[0]}"
    agree = [
        fold_name(as_text(cell)) == fold_name(name) for cell, name in zip(first, raw.header, strict=True)
    ]
    profile = ColumnProfile(raw.cells.iloc[1:])
    if all(agree):
        raw.notes.append(finding("header_skipped", place=raw.place, number=raw.cells.index[0]))
        raw.cells = raw.cells.iloc[1:]
    elif profile.is_header(first) or (any(agree) and not profile.is_data(first)):
        raise InputError(
            f"data.columns is for a file with no header, but {where} looks like one: {listing(first, 5)}. "
            f"Leave out data.columns, or remove that {raw.place}."
        )


def keep_data_rows(raw: RawTable) -> None:
    """Take out empty rows, repeats of the header and what follows the table, noting all but the first."""
    empty = _rows_equal_to(raw.cells, [""] * len(raw.header))
    repeated = _rows_equal_to(raw.cells, raw.header) & ~empty
    if repeated.any():
        raw.notes.append(finding("repeated_headers_skipped", count=repeated.sum()))
    if empty.any() or repeated.any():
        raw.cells = raw.cells[~(empty | repeated)]
    for _ in range(_FOOTER_SEARCH_ROWS):
        if len(raw.cells) < 2 or not _ends_in_footer(raw):
            break
        first = _filled(raw.cells.iloc[-1].tolist())[0]
        raw.notes.append(finding("footer_skipped", place=raw.place, number=raw.cells.index[-1], cell=first))
        raw.cells = raw.cells.iloc[:-1]
    if len(raw.cells) == 0:
        raise InputError("there is a header but no rows of data.")
    check_first_row(raw)
    total = _find_total(raw.cells)
    if total:
        raise InputError(f"{raw.place} {total} is a total, not data. Remove the rows of totals.")


def check_first_row(raw: RawTable) -> None:
    """Refuse a row of units. To skip it would lose a person whenever it only looked like one."""
    top = raw.cells.head(max(10, _CELLS_TO_COMPARE // len(raw.header)))
    first, *below = ([fold(as_text(cell)) for cell in row] for row in top.to_numpy().tolist())
    # A heading that is merged over two rows stands in both.
    own = ["" if text == fold(name) else text for text, name in zip(first, raw.header, strict=True)]
    if _describes_columns(own, [row for row in below if row != first]):
        raise InputError(
            f"{raw.place} {top.index[0]} looks like units or a second header, not data: "
            f"{listing(_filled(top.iloc[0].tolist()), 5)}. Remove it. If it is data, correct it or move it down."
        )


def _filled(row: Sequence[object]) -> list[str]:
    texts = (tidy(as_text(cell)) for cell in row)
    return [text for text in texts if text]


def _as_strings(column: pd.Series) -> pd.Series:
    if column.dtype == object:
        return column.map(as_text).astype("string")
    return column


def _rows_equal_to(cells: pd.DataFrame, texts: Sequence[str]) -> np.ndarray:
    equal = np.ones(len(cells), dtype=bool)
    for position, text in enumerate(texts):
        if not equal.any():
            break
        column = _as_strings(cells.iloc[:, position][equal])
        equal[equal] = (column.str.strip() == text.strip()).to_numpy(dtype=bool)
    return equal


def _ends_in_footer(raw: RawTable) -> bool:
    last = [tidy(as_text(cell)) for cell in raw.cells.iloc[-1]]
    position = next((position for position, text in enumerate(last) if text), None)
    if position is None:
        return False
    first, *others = (text for text in last if text)
    is_total = _TOTAL.fullmatch(fold(first)) and all(re.search(r"\d|^\W+$", text) for text in others)
    is_footnote = _FOOTNOTE.match(fold(first)) and not others and position == 0 and len(last) > 1
    if not (is_total or is_footnote):
        return False
    # A value that the column holds elsewhere is data, however much it looks like a remark.
    return bool((raw.cells.iloc[:, position] == raw.cells.iloc[-1, position]).sum() == 1)


def _find_total(cells: pd.DataFrame) -> int | None:
    """The number of a row of sums that is not marked as a footer, and would pass for a person."""
    for position in range(min(_LABEL_COLUMNS, cells.shape[1])):
        column = _as_strings(cells.iloc[:, position])
        rows = cells[column.str.fullmatch(_SUBTOTAL).to_numpy(dtype=bool)]
        # Where Total is a category, its rows are filled like the others.
        others = rows.drop(columns=cells.columns[position]).itertuples(index=False)
        if 0 < len(rows) < len(cells) and all(map(_is_numbers_and_blanks, others)):
            return int(rows.index[0])
    if _ends_in_sums(cells):
        return int(cells.index[-1])
    return None


def _is_numbers_and_blanks(row: tuple[object, ...]) -> bool:
    texts = [as_text(cell).strip() for cell in row]
    return "" in texts and all(map(_NO_LETTERS.fullmatch, texts))


def _ends_in_sums(cells: pd.DataFrame) -> bool:
    last = tuple(cells.iloc[-1])
    if len(cells) <= _FEWEST_SUMMED or not _is_numbers_and_blanks(last):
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


def _describes_columns(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row of folded texts has words where numbers belong, or only legends, and nothing seen below."""
    if any(row) and not "".join(row).strip("-–—"):
        return True  # a dash is the unit of a plain number
    words = numbers = legends = others = 0
    for at, text in enumerate(row):
        if text in NUMERIC_NA_VALUES:
            continue
        column = [each[at] for each in below if each[at] not in NUMERIC_NA_VALUES]
        if text in column and not _NUMBER.fullmatch(text):
            return False
        is_legend = _LEGEND.fullmatch(text) and not any(map(_LEGEND.fullmatch, column))
        if _NUMBER.fullmatch(text) and not is_legend:
            numbers += 1
        elif _count_numbers(column) > 0.6 * len(column):
            words += 1
        elif is_legend and column:
            legends += 1
        else:
            others += 1
    return words > 2 * numbers or (legends > 0 and numbers == others == 0)


def _count_numbers(texts: Sequence[str]) -> int:
    return sum(1 for text in texts if _NUMBER.fullmatch(text))


class Votes(NamedTuple):
    """How many of a row's cells are like their columns and how many are not."""

    like: int
    unlike: int
    words_for_numbers: int  # of the unlike
    numbers: int  # of the like


class ColumnProfile:
    """Whether a row is like the others: to tell data from a header, and swallowed rows from an address.

    It knows which columns hold numbers, and the values of those that repeat a few. Others have no vote.
    """

    def __init__(self, cells: pd.DataFrame) -> None:
        self._rows = len(cells)
        self._numeric: list[int] = []
        self._values: dict[int, set[str]] = {}
        step = cells.size // _SAMPLE_CELLS + 1
        for position, (_, column) in enumerate(cells.iloc[::step].items()):
            written = (text for text in map(as_text, column.tolist()) if not re.search("[\r\n]", text))
            texts = [text for text in map(fold, written) if text not in NUMERIC_NA_VALUES]
            if texts and _count_numbers(texts) >= 0.9 * len(texts):
                self._numeric.append(position)
                most = min(_FEW_NUMBERS, len(texts) / 10)
            else:
                most = min(100, len(texts) / 2)
            if 0 < len(set(texts)) <= most:
                self._values[position] = set(texts)

    def votes(self, row: Sequence[object]) -> Votes:
        folded = (fold(as_text(cell)) for cell in row)
        texts = {at: text for at, text in enumerate(folded) if text not in NUMERIC_NA_VALUES}
        numbers = [bool(_NUMBER.fullmatch(texts[at])) for at in self._numeric if at in texts]
        every = numbers + [texts[at] in values for at, values in self._values.items() if at in texts]
        return Votes(every.count(True), every.count(False), numbers.count(False), numbers.count(True))

    def is_data(self, row: Sequence[object]) -> bool:
        votes = self.votes(row)
        return votes.like > votes.unlike

    def may_be_data(self, row: Sequence[object], *, is_mixed: bool) -> bool:
        """In doubt it may, unless it `is_mixed`: partly a record's own cells, which vote for it whatever the rest."""
        votes = self.votes(row)
        if self._rows < _ROWS_TO_JUDGE or not (self._numeric or self._values):
            return votes.like >= votes.unlike
        return votes.like > votes.unlike or (votes.like == votes.unlike > 0 and not is_mixed)

    def is_header(self, row: Sequence[object]) -> bool:
        votes = self.votes(row)
        texts = [fold(as_text(cell)) for cell in row]
        counts_up = any(texts == [str(start + at) for at in range(len(row))] for start in (0, 1))
        return (
            votes.unlike > max(1, votes.like)
            or (votes.words_for_numbers > 0 and votes.numbers == votes.like == 0)
            or votes.words_for_numbers > max(1, votes.numbers)
            or (counts_up and len(row) > 2)
        )
