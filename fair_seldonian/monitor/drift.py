"""How far a batch's features are from the first one's. It only describes, and never raises the alarm."""

import math
import re
from collections.abc import Iterable
from numbers import Complex
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..data.features import Feature
from ..data.identifiers import is_id
from ..spelling import matching, spelling_key

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Narrower than the encoder's, since a column of dates is never suspected of holding people's ids.
_DATE = re.compile(
    r"(\d{4}-\d\d-\d\d|(19|20)\d\d[/.][01]?\d[/.][0-3]?\d|\d\d?[/.]\d\d?[/.]\d{4}"
    rf"|[0-3]?\d(-[01]?\d-|[-. ]+{_MONTH}[-., ]+)(19|20)\d\d|{_MONTH}\.? \d\d?,? \d{{4}})([ T,].*)?",
    re.IGNORECASE,
)
_HUGE = 1e100  # and beyond, numbers only fall in an outer bin
MOST_FEATURES = 50
_FEWEST_ROWS, _FEWEST_OF_A_VALUE, _MOST_VALUES = 100, 10, 20  # so that no bin describes a person

Profile = dict[str, Any]  # `edges` or `values`, and the `shares` of their bins, the other values and the gaps


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """Total variation: the share of the rows that would have to change bins for the two to agree."""
    if not first.sum():
        return math.nan
    return round(float(np.abs(first / first.sum() - second / second.sum()).sum()) / 2, 3)


def features_in(table: pd.DataFrame) -> tuple[Feature, ...]:
    """Whatever the columns hold. A model's reading would refuse some, but drift must not hold up a batch."""
    return tuple(_feature(str(name), column) for name, column in table.items())


def _feature(name: str, column: pd.Series) -> Feature:
    if types.is_timedelta64_dtype(column.dtype):
        column = column.dt.total_seconds()
    if types.is_numeric_dtype(column.dtype) and not types.is_complex_dtype(column.dtype):
        return Feature(name, column.to_numpy(dtype=float, na_value=np.nan))
    try:
        codes, uniques = pd.factorize(column)
    except (TypeError, NotImplementedError):  # lists or records
        codes, uniques = pd.factorize(column.astype(object).map(str))
    levels = pd.Series(uniques).to_numpy(dtype=object)
    dates = [_DATE.fullmatch(str(each)) is not None for each in levels[:100]]
    is_date = isinstance(column.dtype, pd.PeriodDtype) or sum(dates) > len(dates) / 2
    return Feature(name, codes, levels, is_date, is_coded=isinstance(column.dtype, pd.CategoricalDtype))


def profiles(features: Iterable[Feature], stratum: np.ndarray) -> dict[str, Profile]:
    found = {}
    for feature in features:
        if len(stratum) < _FEWEST_ROWS or feature.is_date or is_id(feature, stratum):
            continue
        if bins := _bins(feature):
            counts = _counts(feature, bins)
            found[feature.name] = bins | {"shares": np.round(counts / counts.sum(), 4).tolist()}
    return dict(list(found.items())[:MOST_FEATURES])


def drifts(features: Iterable[Feature], reference: dict[str, Profile]) -> dict[str, float]:
    """Each cell is read as the first batch's were, whatever the other cells of its column hold."""
    found = {}
    for feature in features:
        for name in matching(feature.name, reference)[:1]:
            found[name] = distance(_counts(feature, reference[name]), np.array(reference[name]["shares"]))
    return found


def _bins(feature: Feature) -> Profile | None:
    numbers, is_known = _numbers(feature), feature.is_known
    if feature.is_coded or np.count_nonzero(~np.isnan(numbers)) <= np.count_nonzero(is_known) / 2:
        counts = _keys(feature)[is_known].value_counts(sort=False).sort_index()
        common = counts[counts >= _FEWEST_OF_A_VALUE].nlargest(_MOST_VALUES)
        return {"values": sorted(common.index)} if len(common) else None
    known = numbers[np.abs(numbers) < _HUGE]
    if len(known) < _FEWEST_ROWS / 2:
        return None
    deciles = np.quantile(known, np.arange(1, 10) / 10)
    spread = max(float(np.ptp(deciles)) / 3, abs(float(deciles[0])) * 1e-9, 1e-9)
    step = 10.0 ** math.floor(math.log10(spread))
    # Between round numbers, so that an edge is nobody's value.
    edges = np.r_[np.floor(deciles[0] / step) - 0.5, np.floor(deciles / step) + 0.5] * step
    return {"edges": sorted({float(f"{each:.12g}") for each in edges})}


def _numbers(feature: Feature) -> np.ndarray:
    """For each row; NaN where it has none."""
    if feature.levels is None:
        return feature.values
    return np.array([*map(_number, feature.levels), math.nan])[feature.values]


def _number(level: object) -> float:
    try:
        number = complex(level if isinstance(level, Complex) else spelling_key(level))
    except (ValueError, OverflowError):
        return math.nan
    return math.nan if number.imag else number.real


def _keys(feature: Feature) -> pd.Series:
    codes, levels = feature.factorized
    return pd.Series(np.array([*map(spelling_key, levels), ""], dtype=object)[codes], dtype=object)


def _counts(feature: Feature, bins: Profile) -> np.ndarray:
    """The last two are of other values and of gaps."""
    if "edges" in bins:
        numbers, other = _numbers(feature), len(bins["edges"]) + 1
        places = np.where(np.isnan(numbers), other, np.searchsorted(bins["edges"], numbers))
    else:
        places = pd.Index(bins["values"], dtype=object).get_indexer(_keys(feature))
        other = len(bins["values"])
        places = np.where(places < 0, other, places)
    return np.bincount(np.where(feature.is_known, places, other + 1), minlength=other + 2)
