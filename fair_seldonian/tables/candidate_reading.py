"""How a column is read is settled by the candidate rows alone, or one safety cell could change the selection.

A safety cell that does not fit that reading is an error. It never brings about another reading.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..spelling import quote, spelling_key
from .cell_text import MISSING
from .column import TRUTH_VALUES, Column
from .numerals import matches
from .roles import read_categories
from .table import Table

_WHY = "In train, the candidate rows alone decide how a column is read."


class CandidateReading:
    def __init__(self, table: Table, rows: np.ndarray) -> None:
        self._table, self._rows, self._candidates = table, rows, table.sample(rows)

    def is_numeric(self, position: int, *, is_encoded: bool) -> bool:
        """`is_encoded` says that only our encoder will see it, which leaves out an empty column of any kind."""
        is_left_out = is_encoded and self._candidates.column(position).is_empty
        return (self._table if is_left_out else self._candidates).is_numeric(position)

    def feature(self, position: int, *, numeric: bool) -> np.ndarray:
        table, own, column = self._table, self._candidates.column(position), self._table.column(position)
        if not numeric:
            table.notes += column.note_text_among_numbers()
            return table.values(position, numeric=False)
        if own.is_boolean and not column.is_boolean:
            stray = column.first(~column.among(TRUTH_VALUES | MISSING))
            raise InputError(
                f"column {quote(column.name)} should hold true or false but has {stray}. "
                f"Correct or empty the cell. {_WHY}"
            )
        try:
            values = column.numbers(table.decimal, lambda _: self._decimal_mark(own, column))
        except InputError as error:
            hint = "" if column.is_numeric else " For categories, put a letter before every value."
            raise InputError(f"{error} {_WHY}{hint}") from None
        table.notes += column.remarks(numeric=True)
        return values[column.codes]

    def _decimal_mark(self, own: Column, column: Column) -> str:
        doubtful = (each for each in (own, column) if each.numerals.is_ambiguous.any())
        marks = {self._candidates.settle_decimal(each, own.decimal_marks()) for each in doubtful}
        if len(marks) > 1:
            raise column.doubt()
        return marks.pop()

    def check_group(self, position: int, as_written: pd.Series) -> None:
        own = read_categories(self._candidates, position, merged=False).unique()
        if set(map(spelling_key, own)) != set(map(spelling_key, as_written.iloc[self._rows].unique())):
            column = self._table.column(position)
            stray = column.first(~np.isin(column.texts, self._candidates.column(position).texts))
            raise InputError(
                f"the groups in {quote(column.name)} are numbers, but {stray} would change how they are read. "
                f"Correct the cell, or write each group in one way. {_WHY}"
            )

    def check_guessed_encoding(self) -> None:
        """One byte that is not UTF-8 would turn every other row's accents into other letters."""
        if self._table.encoding != "cp1252":
            return
        texts = [*self._table.header]
        for _, cells in self._candidates.cells.items():
            distinct = pa.array(cells.unique())
            texts += distinct.filter(matches(distinct, r"[^\x00-\x7f]")).to_pylist()
        text = "\n".join(texts)
        if not text.isascii() and _is_utf_8(text):
            raise InputError(
                "the candidate rows are in UTF-8, but the file as a whole is not. Save it in one encoding; "
                f"data.encoding=utf-8 names the first line at fault. {_WHY}"
            )


def _is_utf_8(text: str) -> bool:
    try:
        text.encode("cp1252").decode()
    except UnicodeError:
        return False
    return True
