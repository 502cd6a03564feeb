"""Each batch's own date, so that one which came late is shown in its place. The evidence never reads it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, date
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.features import Feature
from ..guarantee.disclosure import FEWEST_PEOPLE
from .state import Batch

# 2025-03-10, 20250310, 2025-03, 2025-W11 or 2025Q1. The year is first, since 03-04-2025 could be either of two days.
_IN_A_NAME = re.compile(r"(?<!\d)(?<!\d\W\d\d\W)(20\d\d)\W?(w|week|q|(?=\d\d))(\d\d?)(?:\W?(\d\d))?(?!\d)")
_PART = re.compile(r"\d+|\b[A-Za-z]{3}")  # a number, or the start of a month's name
_FORMATS = ("ISO8601", "%d/%m/%Y", "%m/%d/%Y", "%d/%b/%Y", "%b/%d/%Y")
_MOST_READ = 1000
# Days of standard deviation, which takes in a quarter. A year's dates could be the birthdays of one cohort.
_WIDEST = 30


class Timeline(NamedTuple):
    source: str  # of the dates
    days: dict[int, date]  # by the batch's number, the earliest first


def row_dates(columns: Iterable[Feature], rows: np.ndarray) -> dict[str, list[int]]:
    """The trimmed mean and standard deviation, in days, of each column whose dates lie within about a quarter."""
    found = {}
    for column in columns:
        if column.is_date and column.levels is not None:
            cells = column.levels[column.values[rows[column.is_known[rows]][:_MOST_READ]]]
            # Of day first and month first, the right one keeps the dates together. A tie tells nothing.
            best, *others = sorted({_mean_and_spread(cells, each) for each in _FORMATS}, key=lambda x: x[1])
            if best[1] <= _WIDEST and all(best[1] < each[1] for each in others):
                found[column.name] = list(best)
    return found


def _mean_and_spread(cells: np.ndarray, form: str) -> tuple[int, int]:
    parts = pd.Series(cells, dtype=str).str.findall(_PART).str[:3]  # without any time of day
    dates = pd.to_datetime(parts.str.join("/"), format=form, errors="coerce").dropna()
    # pandas reads year 0, which has no ordinal.
    days = np.sort([each.toordinal() for each in dates if MINYEAR <= each.year <= MAXYEAR])
    if len(days) < max(FEWEST_PEOPLE, 0.9 * len(cells)):
        return 0, _WIDEST + 1
    days = days[len(days) // 10 : len(days) - len(days) // 10]
    return round(days.mean()), round(days.std())


def _date_in(name: str | None) -> date | None:
    for year, unit, number, day in _IN_A_NAME.findall((name or "").lower().replace("_", "-")):
        with suppress(ValueError):
            if unit.startswith("w"):
                return date.fromisocalendar(int(year), int(number), 1)
            return date(int(year), 3 * int(number) - 2 if unit else int(number), int(day or 1))
    return None


def timeline(batches: Sequence[Batch]) -> Timeline | None:
    """None if it cannot tell. A source must date every batch that has rates, and a column must differ more between
    batches than within them. One that follows the order of counting may only be when a file was made, so it gives way
    to those that do not, and they must agree.
    """
    shown = {number: each for number, each in enumerate(batches, start=1) if each.rows >= FEWEST_PEOPLE}
    sources: dict[str, list] = {"its name": [_date_in(each.name) for each in shown.values()]}
    for column in next((each.dates for each in shown.values()), ()):
        means, spreads = np.array([each.dates.get(column, [np.nan] * 2) for each in shown.values()]).T
        if means.std() > np.median(spreads):
            sources[f"the column {column}"] = [date.fromordinal(int(each)) for each in means]
    found = [
        Timeline(source, dict(sorted(zip(shown, days, strict=True), key=lambda each: each[1])))
        for source, days in sources.items()
        if all(days) and len(set(days)) > 1
    ]
    found = [each for each in found if list(each.days) != list(shown)] or found
    return found[0] if len({tuple(each.days) for each in found}) == 1 else None
