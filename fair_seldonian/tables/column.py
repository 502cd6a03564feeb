"""One column of a file, and whether it holds numbers or text. Work is done once per unique cell.

Text among numbers is an error when numbers fill 90% of the column, or half of it with more than 20 different values.
Below that the column is categories. An ambiguous 1,234 follows the rest of its column, or else the other columns. In
`train` the candidate rows alone decide all this, so that no safety cell can change the selection.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..findings import Finding, finding
from ..spelling import quote, tidy
from .cells import NA_VALUES, NUMERIC_NA_VALUES, SPREADSHEET_ERRORS, as_text, python_values

_UNTIDY = r"[^!-~ ]|^ | $|  "
_BAND = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|or more|or less)|\d+ ?(-|to) ?\d+")
_FEW_VALUES = 20
_BATCH = 1000
BOOLEAN_VALUES = frozenset({"true", "false"})

_EXPONENT = r"(?:[eE][+-]?\d{1,3})?"
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|BRL|SEK|NOK|DKK|PLN|kr))"
_PLAIN = rf"^[+-]?[\d.,]+{_EXPONENT}$"
_FORMATTED = (
    rf"^(?P<open>\()?(?P<sign>[+-])? ?(?P<currency>{_CURRENCY})? ?(?P<late_open>\()?(?P<late_sign>[+-])?"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?{_EXPONENT})(?P<early_close>\))?(?P<early_minus>-)?"
    rf"(?P<unit> ?%| ?{_CURRENCY}| \pL+\.?)?(?P<minus>-)?(?P<close>\))?$"
)
# These change a number's size or make it a date, so they are not units that can be left off.
_NOT_A_UNIT = (
    r"^(k|m|mn|mio|b|bn|thousand|million|billion|lakh|crore|cr|dr"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\.?$"
)
_OTHER_MARK = {".": ",", ",": "."}
_LOOKALIKES = str.maketrans({"−": "-", "–": "-", "’": "'"})


@dataclass(frozen=True)
class Numerals:
    """For each text, its value with a decimal point and with a decimal comma (NaN if none), and its unit."""

    by_point: np.ndarray
    by_comma: np.ndarray
    units: np.ndarray

    def read_with(self, mark: str) -> np.ndarray:
        return self.by_point if mark == "." else self.by_comma

    def only_with(self, mark: str) -> np.ndarray:
        """Where the text is a number with this decimal mark and not with the other."""
        return ~np.isnan(self.read_with(mark)) & np.isnan(self.read_with(_OTHER_MARK[mark]))

    @property
    def is_number(self) -> np.ndarray:
        return ~(np.isnan(self.by_point) & np.isnan(self.by_comma))

    @property
    def is_ambiguous(self) -> np.ndarray:
        return (self.by_point < self.by_comma) | (self.by_point > self.by_comma)


class Column:
    """Factorized cells: `codes` has an entry for each row; `texts`, `counts` and masks, for each unique cell."""

    def __init__(self, name: str, cells: pd.Series, place: str) -> None:
        self.name = name
        self._lines = cells.index
        self._place = place
        self.codes, self.texts, self._stored = _factorize(name, cells)
        self.counts = np.bincount(self.codes, minlength=len(self.texts))

    def isin(self, words: frozenset[str]) -> np.ndarray:
        return pc.is_in(self._lowered, pa.array(sorted(words))).to_numpy(zero_copy_only=False)

    def first(self, mask: np.ndarray) -> str:
        """The first cell with one of the marked values, and its place: "'abc' in line 7"."""
        cell, line = self._first_cell(mask)
        return f"{cell} in {self._place} {line}"

    def _first_cell(self, mask: np.ndarray) -> tuple[str, int]:
        row = int(np.argmax(mask[self.codes]))
        return quote(self.texts[self.codes[row]].as_py()), self._lines[row]

    def first_difference(self, other: "Column") -> int | None:
        """The number of the first line in which the two are not written alike."""
        same = pc.equal(self.texts.take(self.codes), other.texts.take(other.codes))
        row = pc.index(same, False).as_py()
        if row < 0:
            return None
        return int(self._lines[row])

    @cached_property
    def _lowered(self) -> pa.Array:
        return pc.utf8_lower(self.texts)

    @cached_property
    def numerals(self) -> Numerals:
        numerals = _read_numerals(self.texts)
        # A number that the file stores as a number has no decimal mark to doubt.
        stored = ~np.isnan(self._stored)
        numerals.by_point[stored] = numerals.by_comma[stored] = self._stored[stored]
        return numerals

    @cached_property
    def _notna(self) -> np.ndarray:
        return ~self.isin(NUMERIC_NA_VALUES)

    @cached_property
    def unit(self) -> str:
        """What most of the numbers carry: a currency, "%", a word or nothing."""
        units = self.numerals.units[self.numerals.is_number]
        if (units == "").all():
            return ""
        totals = pd.Series(self.counts[self.numerals.is_number]).groupby(units).sum()
        currencies = totals[[_is_currency(unit) for unit in totals.index]]
        unit = str(totals.idxmax())
        if unit == "" and len(currencies):
            return str(currencies.idxmax())
        return unit

    @cached_property
    def _is_number(self) -> np.ndarray:
        """The numbers in the column's own unit. A bare one passes among money, and a bare zero anywhere."""
        numerals = self.numerals
        unit_optional = _is_currency(self.unit) | (numerals.by_point == 0) | ~np.isnan(self._stored)
        return numerals.is_number & ((numerals.units == self.unit) | (numerals.units == "") & unit_optional)

    @property
    def is_empty(self) -> bool:
        return bool(self.isin(NA_VALUES).all())

    @property
    def is_boolean(self) -> bool:
        truth = self.isin(BOOLEAN_VALUES)
        return bool(truth.any() and (truth | self.isin(NA_VALUES)).all())

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the column is meant as numbers, even if some cells are not."""
        strays = self._notna & ~self._is_number
        if _is_word(self.unit) and self._notna.sum() <= _FEW_VALUES:
            return False  # as categories, "3 years" can never be taken for "3 months"
        if not strays.any():
            return bool(self._is_number.any() or self.is_empty)
        units = set(self.numerals.units[self.numerals.is_number])
        numbers = self._is_number
        if not any(map(_is_word, units)):
            # Two currencies, or percentages beside fractions, are numbers gone wrong and not categories.
            numbers = self.numerals.is_number
        share = self.counts[numbers].sum() / self.counts[self._notna].sum()
        if numbers.sum() > _FEW_VALUES:
            return bool(share > 0.5)
        is_scale = all(_BAND.fullmatch(text) for text in self._lowered.filter(strays).to_pylist())
        return bool(share >= 0.9 and not is_scale)

    def decimal_marks(self) -> set[str]:
        """The decimal marks that some cell proves, as 12,5 proves the comma."""
        return {mark for mark in ".," if (self.numerals.only_with(mark) & self._is_number).any()}

    def notes(self, *, numeric: bool) -> list[Finding]:
        """What a user might not expect of reading the column this way."""
        notes = []
        errors = int(self.counts[self.isin(SPREADSHEET_ERRORS)].sum())
        if errors:
            notes.append(finding("spreadsheet_errors", count=errors, column=self.name))
        if numeric and self.unit == "%":
            notes.append(finding("percentages", column=self.name))
        elif numeric and _is_word(self.unit):
            notes.append(finding("unit_removed", column=self.name, unit=self.unit))
        return notes

    def note_text_among_numbers(self) -> list[Finding]:
        bare = self.numerals.is_number & (self.numerals.units == "")
        strays = self._notna & ~bare
        if not self.counts[bare].sum() > self.counts[strays].sum() > 0:
            return []
        cell, line = self._first_cell(strays)
        return [finding("text_among_numbers", column=self.name, cell=cell, place=self._place, number=line)]

    def numbers(self, decimal: str | None, infer_decimal: Callable[["Column"], str]) -> np.ndarray:
        """Each unique cell's value, NaN if missing. `infer_decimal` gives the decimal mark if it is in doubt."""
        if self.is_boolean:
            return np.where(self.isin(NA_VALUES), np.nan, self.isin(frozenset({"true"})))
        self._refuse_text()
        if decimal is None:
            decimal = self._decimal_mark(infer_decimal)
        values = self.numerals.read_with(decimal)
        unread = self._notna & np.isnan(values)
        if unread.any():
            raise InputError(
                f"column {quote(self.name)} has {self.first(unread)}, which is not a number with "
                f"the decimal mark {quote(decimal)}. Correct the cell or data.decimal."
            )
        return values

    def _refuse_text(self) -> None:
        strays = self._notna & ~self._is_number
        if not strays.any():
            return
        kind = "numbers"
        if self.unit:
            kind += f" in {quote(self.unit)}"
        found = self.first(strays)
        rows = int(self.counts[strays].sum())
        if rows > 1:
            found += f" and {rows - 1:,} more such"
        raise InputError(
            f"column {quote(self.name)} should hold {kind} but has {found}. "
            "Correct or empty the cell, or remove the row if it is not data."
        )

    def _decimal_mark(self, infer_decimal: Callable[["Column"], str]) -> str:
        marks = self.decimal_marks()
        if len(marks) == 2:
            point, comma = (self.first(self.numerals.only_with(mark)) for mark in ".,")
            raise InputError(
                f"column {quote(self.name)} mixes decimal marks: {point} and {comma}. Use one of them."
            )
        if self.numerals.is_ambiguous.any():
            return infer_decimal(self)
        return next(iter(marks), ".")

    def ambiguity_error(self) -> InputError:
        """The error for cells such as 1,234 when nothing shows the decimal mark."""
        numerals = self.numerals
        ambiguous = numerals.is_ambiguous
        first = self.codes[np.argmax(ambiguous[self.codes])]
        return InputError(
            f"column {quote(self.name)} has {self.first(ambiguous)}, which can be read in two ways. "
            f"Set data.decimal=point for {numerals.by_point[first]:g}, "
            f"or data.decimal=comma for {numerals.by_comma[first]:g}."
        )

    def text(self) -> np.ndarray:
        """Each unique cell's text, None if missing."""
        return pc.if_else(self.isin(NA_VALUES), None, self.texts).to_numpy(zero_copy_only=False)


def _factorize(name: str, cells: pd.Series) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """Each row's code; and for each code its tidy text and, if it is stored as a number, its value."""
    if cells.dtype == object:
        # Python holds True equal to 1, so they would share a code.
        cells = cells.map(lambda cell: str(cell) if isinstance(cell, bool) else cell)
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        return _factorized(codes, list(values))
    array = pa.array(cells)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if isinstance(array, pa.ExtensionArray):  # such as a UUID
        if pa.types.is_nested(array.type.storage_type):
            raise pa.ArrowNotImplementedError
        return _factorize(name, pd.Series(python_values(array, name), dtype=object))
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_decimal(array.type):  # cast directly, 0.200000 falls just below 0.2
        array = array.cast(pa.string()).cast(pa.float64())
    if pa.types.is_null(array.type) or pa.types.is_float16(array.type):
        array = array.cast(pa.float64())
    encoded = pc.dictionary_encode(array, null_encoding="encode")
    codes = encoded.indices.to_numpy()
    unique = encoded.dictionary
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        stored = unique.to_numpy(zero_copy_only=False).astype(float)
        return codes, unique.cast(pa.string()).fill_null(""), stored
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        return codes, _tidy_all(unique.cast(pa.string()).fill_null("")), np.full(len(unique), np.nan)
    return _factorized(codes, python_values(unique, name))


def _factorized(codes: np.ndarray, values: list[object]) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    texts = pa.array([as_text(value) for value in values], pa.string())
    stored = np.array([_stored_number(value) for value in values])
    return codes, _tidy_all(texts), stored


def _stored_number(value: object) -> float:
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return float(value)
    return np.nan


def _tidy_all(texts: pa.Array) -> pa.Array:
    return _rewritten(pc.utf8_trim_whitespace(texts), _UNTIDY, tidy)


def _rewritten(texts: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    """Only the texts that match go through Python."""
    found = matches(texts, pattern)
    if not found.any():
        return texts
    rest = texts.filter(found)
    batches = (rest[start : start + _BATCH].to_pylist() for start in range(0, len(rest), _BATCH))
    rewritten = pa.concat_arrays([pa.array(map(rewrite, batch), pa.string()) for batch in batches])
    return pc.replace_with_mask(texts, pa.array(found), rewritten)


def _read_numerals(texts: pa.Array) -> Numerals:
    size = len(texts)
    numerals = Numerals(np.full(size, np.nan), np.full(size, np.nan), np.full(size, "", dtype=object))
    bare = matches(texts, _PLAIN)
    digits = texts.filter(bare)
    numerals.by_point[bare] = _read(digits, ".")
    numerals.by_comma[bare] = _read(digits, ",")
    if not bare.all():
        _read_formatted(texts.filter(~bare), np.flatnonzero(~bare), numerals)
    return numerals


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _read(digits: pa.Array, mark: str, *, percent: bool = False) -> np.ndarray:
    other = _OTHER_MARK[mark]
    # Groups of three, or the Indian 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    valid = matches(digits, rf"^[+-]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}$")
    plain = digits.filter(valid)
    for grouping in (other, " ", "'"):
        plain = pc.replace_substring(plain, grouping, "")
    plain = pc.replace_substring(plain, ",", ".")
    values = np.full(len(digits), np.nan)
    if percent:
        # Moving the point in the text gives exactly the number that a file with 0.123 would.
        parts = (text.lower().partition("e") for text in plain.to_pylist())
        values[valid] = [float(f"{mantissa}e{int(power or 0) - 2}") for mantissa, _, power in parts]
    else:
        values[valid] = plain.cast(pa.float64()).to_numpy()
    return values


def _read_formatted(texts: pa.Array, positions: np.ndarray, numerals: Numerals) -> None:
    """Fill in the numbers that carry a currency, a unit, brackets or a sign in another place."""
    texts = _rewritten(texts, r"[^\x00-\x7f]", _plain_characters)
    for pattern, value in ((r"\+?", np.inf), ("-", -np.inf)):
        infinite = positions[matches(texts, rf"(?i)^{pattern}(inf|infinity|∞)$")]
        numerals.by_point[infinite] = numerals.by_comma[infinite] = value
    formatted = matches(texts, _FORMATTED)
    parts = pc.extract_regex(texts.filter(formatted), _FORMATTED)
    positions = positions[formatted]

    def total(pattern: str, *names: str) -> np.ndarray:
        return np.sum([matches(parts.field(name), pattern) for name in names], axis=0)

    brackets = total(".", "open", "late_open")
    signs = ("sign", "late_sign", "early_minus", "minus")
    sound = (brackets == total(".", "close", "early_close")) & (brackets + total(".", *signs) <= 1)
    joined = pc.binary_join_element_wise(parts.field("currency"), parts.field("unit"), "")
    units = pc.utf8_lower(pc.utf8_trim_whitespace(joined))
    sound &= ~matches(units, _NOT_A_UNIT) & (total(".", "currency", "unit") <= 1)
    is_negative = brackets + total("-", *signs) > 0
    factor = np.where(is_negative, -1.0, 1.0)
    factor[~sound] = np.nan
    percent = matches(units, "%")
    for mark in ".,":
        values = _read(parts.field("digits"), mark)
        values[percent] = _read(parts.field("digits").filter(percent), mark, percent=True)
        numerals.read_with(mark)[positions] = factor * values + 0.0  # adding zero turns -0 into 0
    numerals.units[positions] = units.to_numpy(zero_copy_only=False)


def _plain_characters(text: str) -> str:
    # Full normalisation would make 10² into 102, so only wide characters are narrowed.
    narrowed = re.sub("[\uff01-\uff5e]", lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return narrowed.translate(_LOOKALIKES)


def _is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit, re.IGNORECASE) is not None


def _is_word(unit: str) -> bool:
    """A unit such as kg or months."""
    return unit not in ("", "%") and not _is_currency(unit)
