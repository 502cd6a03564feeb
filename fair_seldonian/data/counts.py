"""Tables whose rows each stand for several people. Read as one person each, every rate would be wrong."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..spelling import listing, words_of
from .features import Feature
from .frames import as_pandas
from .identifiers import names_each_person, rows_by_value
from .people import row_hashes
from .targets import read_numbers

MAX_PEOPLE = 10_000_000
_COUNTED = "(applicant|application|candidate|case|employee|people|person|record|row)"
_MANY_COUNTED = rf"({_COUNTED}s|people)"
_COUNT_NAME = re.compile(
    r"n|cnt|counts?|total|number|num|qty|freq|frequency|head ?count"
    rf"|{_COUNTED}s? count|((n|no|num|number|count|total)( of)? )?{_MANY_COUNTED}"
)
_EXPECTED_TWINS = 14  # pairs of equal rows, of which chance gives none once in a million
_FEW_TWINS = 0.05  # of those that chance would give
_CONSECUTIVE = 8  # so many counts are not each of a range once
_GLANCE = 2000  # rows, among which most tables have two that are equal


def read_counts(count: Any, n_rows: int) -> np.ndarray:
    if isinstance(count, str | bool):
        raise InputError("count takes the column itself, such as table['n'], or False.")
    counts = read_numbers(as_pandas(count), "count", "of people")
    if len(counts) != n_rows:
        raise InputError(f"count has {len(counts):,} rows, not {n_rows:,}.")
    if (is_wrong := ~np.isfinite(counts) | (counts < 0) | (counts != np.floor(counts))).any():
        raise InputError(
            f"count must hold whole numbers of people, 0 or more, but row {np.argmax(is_wrong) + 1:,} does not. "
            "Shares and survey weights are not counts."
        )
    if not 0 < counts.sum() <= MAX_PEOPLE:
        raise InputError(f"count adds up to {counts.sum():,.0f} people; it must be from 1 to {MAX_PEOPLE:,}.")
    return counts.astype(np.int64)


def refuse_counts(columns: list[Feature], stratum: np.ndarray, outcome: np.ndarray) -> None:
    """A column may be a count by its name, or because the rest of the table lists each combination once."""
    possible = [each for each in columns if _could_count(each)]
    names = [
        each.name for each in columns if _COUNT_NAME.fullmatch(words_of(each.name)) and _has_amounts(each)
    ]
    names = names or list(_tabulated(possible, columns, stratum, outcome))
    if names and not any(map(names_each_person, columns)):
        raise InputError(
            f"The rows look like a table of counts, with the number of people in {listing(names, 5)}. If so, give "
            f"that column as count (data.count={names[0]}). If each row is one person, set count=False "
            "(data.count=false)."
        )


def _has_amounts(feature: Feature) -> bool:
    """A few cells may be something else, as where small counts are written "<5"."""
    values, rows = rows_by_value(feature)
    numbers = pd.to_numeric(pd.Series(values), errors="coerce")
    if rows.sum() == len(numbers) == numbers.max() - numbers.min() + 1 > _CONSECUTIVE:
        return False  # it numbers the rows
    return bool(numbers.count() > max(1, len(numbers) / 2) and numbers.max() > 1)


def _could_count(feature: Feature) -> bool:
    known = feature.values[~np.isnan(feature.values)]
    return feature.is_whole and len(known) > 0 and 0 <= known.min() < known.max() and known.max() > 1


def _tabulated(
    possible: list[Feature], columns: list[Feature], stratum: np.ndarray, outcome: np.ndarray
) -> Iterator[str]:
    """Texts make the combinations, alone or with the whole numbers, which may be codes. Fractions are figures."""
    if not possible or not stratum.any():
        return
    keys = [each for each in columns if each.levels is not None or each.is_whole]
    # A row's id would make every combination unique.
    keys = [each for each in keys if len(pd.unique(each.values[:_GLANCE])) < len(stratum[:_GLANCE])]
    texts = [stratum, *(each.values for each in keys if each.levels is not None)]
    codes = [each for each in keys if each.is_whole]
    if _has_each_once(texts, outcome):
        yield from (each.name for each in possible)
        return
    for count in possible:
        if _has_each_once([*texts, *(each.values for each in codes if each is not count)], outcome):
            yield count.name


def _has_each_once(keys: list[np.ndarray], outcome: np.ndarray) -> bool:
    """Whether rows that agree in all else nearly always differ in the outcome, beyond chance or in a full grid."""
    for rows in (slice(_GLANCE), slice(None)):
        cell = row_hashes([key[rows] for key in keys])
        sizes, outcomes, copies = (
            np.unique(each, return_counts=True)[1]
            for each in (cell, outcome[rows], row_hashes([cell, outcome[rows]]))
        )
        expected = _pairs(sizes) * _pairs(outcomes) / max(1, _pairs(np.array([len(cell)])))
        if _pairs(copies) > _FEW_TWINS * expected:
            return False
    return bool(expected >= _EXPECTED_TWINS or sizes.min() == len(outcomes) > 1)


def _pairs(sizes: np.ndarray) -> float:
    return float(sizes @ (sizes - 1.0)) / 2
