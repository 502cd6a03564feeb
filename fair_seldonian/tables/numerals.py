"""Numbers as people write them, read under both decimal marks so that doubt can be seen."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_EXPONENT = r"(?:[eE][+-]?\d{1,3})?"
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|BRL|SEK|NOK|DKK|PLN|kr))"
_BARE = rf"^[+-]?[\d.,]+{_EXPONENT}$"
_DRESSED = (
    rf"^(?P<open>\()?(?P<sign>[+-])? ?(?P<currency>{_CURRENCY})? ?(?P<late_open>\()?(?P<late_sign>[+-])?"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?{_EXPONENT})(?P<early_close>\))?(?P<early_minus>-)?"
    rf"(?P<unit> ?%| ?{_CURRENCY}| \pL+\.?)?(?P<minus>-)?(?P<close>\))?$"
)
# These change a number's size or make it a date, so they are not units that can be left off.
_NOT_A_UNIT = re.compile(
    r"(k|m|mn|mio|b|bn|thousand|million|billion|lakh|crore|cr|dr"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\.?"
)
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
        return ~np.isnan(self.read_with(mark)) & np.isnan(self.read_with("," if mark == "." else "."))

    @property
    def is_number(self) -> np.ndarray:
        return ~(np.isnan(self.by_point) & np.isnan(self.by_comma))

    @property
    def is_ambiguous(self) -> np.ndarray:
        return (self.by_point < self.by_comma) | (self.by_point > self.by_comma)


def read_numerals(texts: pa.Array) -> Numerals:
    size = len(texts)
    numerals = Numerals(np.full(size, np.nan), np.full(size, np.nan), np.full(size, "", dtype=object))
    bare = matches(texts, _BARE)
    digits = texts.filter(bare)
    numerals.by_point[bare], numerals.by_comma[bare] = _read(digits, "."), _read(digits, ",")
    if not bare.all():
        _read_dressed(texts.filter(~bare), np.flatnonzero(~bare), numerals)
    return numerals


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _read(digits: pa.Array, mark: str, *, percent: bool = False) -> np.ndarray:
    other = "," if mark == "." else "."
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


def _read_dressed(texts: pa.Array, positions: np.ndarray, numerals: Numerals) -> None:
    """Fill in the numbers that carry a currency, a unit, brackets or a sign in another place."""
    foreign = matches(texts, r"[^\x00-\x7f]")
    if foreign.any():
        plain = [_plain_characters(text) for text in texts.filter(foreign).to_pylist()]
        texts = pc.replace_with_mask(texts, pa.array(foreign), pa.array(plain, pa.string()))
    for pattern, value in ((r"\+?", np.inf), ("-", -np.inf)):
        infinite = positions[matches(texts, rf"(?i)^{pattern}(inf|infinity|∞)$")]
        numerals.by_point[infinite] = numerals.by_comma[infinite] = value
    dressed = matches(texts, _DRESSED)
    parts, positions = pc.extract_regex(texts.filter(dressed), _DRESSED), positions[dressed]

    def total(pattern: str, *names: str) -> np.ndarray:
        return np.sum([matches(parts.field(name), pattern) for name in names], axis=0)

    brackets = total(".", "open", "late_open")
    signs = ("sign", "late_sign", "early_minus", "minus")
    sound = (brackets == total(".", "close", "early_close")) & (brackets + total(".", *signs) <= 1)
    joined = pc.binary_join_element_wise(parts.field("currency"), parts.field("unit"), "")
    units = pc.utf8_lower(pc.utf8_trim_whitespace(joined))
    sound &= ~matches(units, f"^{_NOT_A_UNIT.pattern}$") & (total(".", "currency", "unit") <= 1)
    factor = np.where(sound, np.where(brackets + total("-", *signs) > 0, -1.0, 1.0), np.nan)
    percent = matches(units, "%")
    for mark in ".,":
        values = _read(parts.field("digits"), mark)
        values[percent] = _read(parts.field("digits").filter(percent), mark, percent=True)
        numerals.read_with(mark)[positions] = factor * values + 0.0
    numerals.units[positions] = units.to_numpy(zero_copy_only=False)


def _plain_characters(text: str) -> str:
    # Full normalisation would make 10² into 102, so only wide characters are narrowed.
    narrowed = re.sub("[\uff01-\uff5e]", lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return narrowed.translate(_LOOKALIKES)


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit, re.IGNORECASE) is not None
