"""One column of a file, and whether it holds numbers or text. Work is done once per distinct cell."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..spelling import quote, tidy
from .arrow_cells import python_values
from .cell_text import (
    MISSING,
    MISSING_NUMBER,
    SPREADSHEET_ERRORS,
    as_text,
    count,
)
from .notes import Quoting
from .numerals import Numerals, is_currency, matches, read_numerals

_UNTIDY = r"[^!-~ ]|^ | $|  "
_BAND = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|or more|or less)|\d+ ?(-|to) ?\d+")
_FEW_VALUES = 20
_BATCH = 1000
TRUTH_VALUES = frozenset({"true", "false"})


class Column:
    def __init__(self, name: str, cells: pd.Series, place: str) -> None:
        self.name = name
        self._lines, self._place = cells.index, place
        self.codes, self.texts, self._stored = _distinct(name, cells)
        self.counts = np.bincount(self.codes, minlength=len(self.texts))

    def among(self, words: frozenset[str]) -> np.ndarray:
        return pc.is_in(self._lowered, pa.array(sorted(words))).to_numpy(zero_copy_only=False)

    def first(self, distinct: np.ndarray) -> str:
        """The first cell with one of the marked values, and its place: "'abc' in line 7"."""
        row = int(np.argmax(distinct[self.codes]))
        return f"{quote(self.texts[self.codes[row]].as_py())} in {self._place} {self._lines[row]}"

    def first_difference(self, other: "Column") -> int | None:
        """The number of the first line in which the two are not written alike."""
        same = pc.equal(self.texts.take(self.codes), other.texts.take(other.codes))
        return None if (row := pc.index(same, False).as_py()) < 0 else int(self._lines[row])

    @cached_property
    def _lowered(self) -> pa.Array:
        return pc.utf8_lower(self.texts)

    @cached_property
    def numerals(self) -> Numerals:
        numerals = read_numerals(self.texts)
        # A number that the file stores as a number has no decimal mark to doubt.
        stored = ~np.isnan(self._stored)
        numerals.by_point[stored] = numerals.by_comma[stored] = self._stored[stored]
        return numerals

    @cached_property
    def _present(self) -> np.ndarray:
        return ~self.among(MISSING_NUMBER)

    @cached_property
    def unit(self) -> str:
        """What most of the numbers carry: a currency, "%", a word or nothing."""
        units = self.numerals.units[self.numerals.is_number]
        if (units == "").all():
            return ""
        totals = pd.Series(self.counts[self.numerals.is_number]).groupby(units).sum()
        currencies = totals[[is_currency(unit) for unit in totals.index]]
        unit = str(totals.idxmax())
        return str(currencies.idxmax()) if unit == "" and len(currencies) else unit

    @cached_property
    def _is_number(self) -> np.ndarray:
        """The numbers in the column's own unit. A bare one passes among money, and a bare zero anywhere."""
        numerals = self.numerals
        unit_optional = is_currency(self.unit) | (numerals.by_point == 0) | ~np.isnan(self._stored)
        return numerals.is_number & ((numerals.units == self.unit) | (numerals.units == "") & unit_optional)

    @property
    def is_empty(self) -> bool:
        return bool(self.among(MISSING).all())

    @property
    def is_boolean(self) -> bool:
        truth = self.among(TRUTH_VALUES)
        return bool(truth.any() and (truth | self.among(MISSING)).all())

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the column is meant as numbers, even if some cells are not."""
        strays = self._present & ~self._is_number
        if self.unit not in ("", "%") and not is_currency(self.unit) and self._present.sum() <= _FEW_VALUES:
            return False  # as categories, "3 years" can never be taken for "3 months"
        if not strays.any():
            return bool(self._is_number.any() or self.is_empty)
        units = set(self.numerals.units[self.numerals.is_number])
        # Two currencies, or percentages beside fractions, are numbers gone wrong and not categories.
        amounts = all(unit in ("", "%") or is_currency(unit) for unit in units)
        numbers = self.numerals.is_number if amounts else self._is_number
        share = self.counts[numbers].sum() / self.counts[self._present].sum()
        if numbers.sum() > _FEW_VALUES:
            return bool(share > 0.5)
        is_scale = all(_BAND.fullmatch(text) for text in self._lowered.filter(strays).to_pylist())
        return bool(share >= 0.9 and not is_scale)

    def decimal_marks(self) -> set[str]:
        """The decimal marks that some cell proves, as 12,5 proves the comma."""
        return {mark for mark in ".," if (self.numerals.only_with(mark) & self._is_number).any()}

    def remarks(self, *, numeric: bool) -> list[str]:
        """What a user might not expect of reading the column this way."""
        name, remarks = quote(self.name), []
        if errors := int(self.counts[self.among(SPREADSHEET_ERRORS)].sum()):
            remarks.append(f"Read {count(errors, 'spreadsheet error')} in {name} as missing.")
        if numeric and self.unit == "%":
            remarks.append(f"Read the percentages in {name} as fractions: 12% is 0.12.")
        elif numeric and self.unit and not is_currency(self.unit):
            remarks.append(f"Read {name} as plain numbers, without the unit {quote(self.unit)}.")
        return remarks

    def note_text_among_numbers(self) -> list[str]:
        bare = self.numerals.is_number & (self.numerals.units == "")
        strays = self._present & ~bare
        if not self.counts[bare].sum() > self.counts[strays].sum() > 0:
            return []
        start = f"Read {quote(self.name)} as categories, not numbers: it has"
        line = self._lines[int(np.argmax(strays[self.codes]))]
        return [Quoting(f"{start} {self.first(strays)}.", stored=f"{start} text in {self._place} {line}.")]

    def numbers(self, decimal: str | None, settle: Callable[["Column"], str]) -> np.ndarray:
        """Each distinct cell's value, NaN if missing. `settle` gives the decimal mark if it is in doubt."""
        if self.is_boolean:
            return np.where(self.among(MISSING), np.nan, self.among(frozenset({"true"})))
        strays = self._present & ~self._is_number
        if strays.any():
            kind = f"numbers in {quote(self.unit)}" if self.unit else "numbers"
            rows = int(self.counts[strays].sum())
            others = f" and {rows - 1:,} more such" if rows > 1 else ""
            raise InputError(
                f"column {quote(self.name)} should hold {kind} but has {self.first(strays)}{others}. "
                "Correct or empty the cell, or remove the row if it is not data."
            )
        if decimal is None:
            marks = self.decimal_marks()
            if len(marks) == 2:
                point, comma = (self.first(self.numerals.only_with(mark)) for mark in ".,")
                raise InputError(
                    f"column {quote(self.name)} mixes decimal marks: {point} and {comma}. Use one of them."
                )
            decimal = settle(self) if self.numerals.is_ambiguous.any() else next(iter(marks), ".")
        values = self.numerals.read_with(decimal)
        unread = self._present & np.isnan(values)
        if unread.any():
            raise InputError(
                f"column {quote(self.name)} has {self.first(unread)}, which is not a number with "
                f"the decimal mark {quote(decimal)}. Correct the cell or data.decimal."
            )
        return values

    def doubt(self) -> InputError:
        """The error for cells such as 1,234 when nothing shows the decimal mark."""
        numerals, ambiguous = self.numerals, self.numerals.is_ambiguous
        first = self.codes[np.argmax(ambiguous[self.codes])]
        return InputError(
            f"column {quote(self.name)} has {self.first(ambiguous)}, which can be read in two ways. "
            f"Set data.decimal=point for {numerals.by_point[first]:g}, "
            f"or data.decimal=comma for {numerals.by_comma[first]:g}."
        )

    def text(self) -> np.ndarray:
        """Each distinct cell's text, None if missing."""
        return pc.if_else(self.among(MISSING), None, self.texts).to_numpy(zero_copy_only=False)


def _distinct(name: str, cells: pd.Series) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """Each row's code; and for each code its tidy text and, if it is stored as a number, its value."""
    if cells.dtype == object:
        # Python holds True equal to 1, so they would share a code.
        codes, values = pd.factorize(cells.map(lambda cell: str(cell) if isinstance(cell, bool) else cell))
        blank = [None] if (codes < 0).any() else []
        return _describe(np.where(codes < 0, len(values), codes), [*values, *blank])
    array = pa.array(cells)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    if isinstance(array, pa.ExtensionArray):  # such as a UUID
        if pa.types.is_nested(array.type.storage_type):
            raise pa.ArrowNotImplementedError
        return _distinct(name, pd.Series(python_values(array, name), dtype=object))
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_decimal(array.type):  # cast directly, 0.200000 falls just below 0.2
        array = array.cast(pa.string()).cast(pa.float64())
    if pa.types.is_null(array.type) or pa.types.is_float16(array.type):
        array = array.cast(pa.float64())
    encoded = pc.dictionary_encode(array, null_encoding="encode")
    codes, distinct = encoded.indices.to_numpy(), encoded.dictionary
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        stored = distinct.to_numpy(zero_copy_only=False).astype(float)
        return codes, distinct.cast(pa.string()).fill_null(""), stored
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        return codes, _tidy_all(distinct.cast(pa.string()).fill_null("")), np.full(len(distinct), np.nan)
    return _describe(codes, python_values(distinct, name))


def _describe(codes: np.ndarray, values: list[object]) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    stored = [
        float(value) if isinstance(value, int | float | Decimal) and not isinstance(value, bool) else np.nan
        for value in values
    ]
    return codes, _tidy_all(pa.array([as_text(value) for value in values], pa.string())), np.array(stored)


def _tidy_all(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_trim_whitespace(texts)
    untidy = matches(texts, _UNTIDY)
    if not untidy.any():
        return texts
    rest = texts.filter(untidy)
    batches = (rest[start : start + _BATCH].to_pylist() for start in range(0, len(rest), _BATCH))
    tidied = pa.concat_arrays([pa.array(map(tidy, batch), pa.string()) for batch in batches])
    return pc.replace_with_mask(texts, pa.array(untidy), tidied)
