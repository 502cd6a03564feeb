"""A numeric sensitive or control column, such as age, cut at edges that the user gave."""

import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any

from ..errors import InputError
from ..guarantee.groups import UNKNOWN
from ..spelling import matching, value_text
from .encoder import number_of

Bands = Mapping[str, Sequence[float]]  # by column. With no edges, each number is a group.

_MOST_NUMBERED_GROUPS = 12  # with more, a column of numbers is a quantity
_SPARSEST = 1.25  # unless they are codes from 0 or 1, of which few are absent


def bands_by_column(bands: Any, columns: Sequence[str]) -> dict[str, list[float]]:
    """As `columns` spell their names."""
    found = {}
    for name, edges in (bands or {}).items():
        if len(matches := matching(str(name), columns)) != 1:
            raise InputError(f"data.bands names {name!r}, which is not in data.sensitive or data.control.")
        if not all(low < high for low, high in pairwise([-math.inf, *edges, math.inf])):
            raise InputError(f"The edges of {name!r} in data.bands must be finite and rise, as in [40,62].")
        found[matches[0]] = list(map(float, edges))
    return found


def band_names(edges: Sequence[float]) -> list[str]:
    """An edge belongs to the band above it."""
    ends = list(map(value_text, edges))
    return [
        f"under {ends[0]}",
        *(f"{low} to under {high}" for low, high in pairwise(ends)),
        f"{ends[-1]} or more",
    ]


def band_place(name: str) -> float:
    """For sorting. Any other name comes after the bands."""
    if re.fullmatch(r"under -?[\d.]+", name):
        return -math.inf
    found = re.match(r"(-?\d+(?:\.\d+)?) (to under|or more)", name)
    return float(found[1]) if found else math.inf


def in_bands(column: str, texts: list[str], edges: Sequence[float]) -> list[str]:
    """A gap stays one, and so does a band's name."""
    names, banded = band_names(edges), []
    for text in texts:
        if text == UNKNOWN or text in names:
            banded.append(text)
        elif (number := number_of(text)) is None or math.isnan(number):
            raise InputError(
                f"The column {column!r} is cut into bands, so it must hold numbers, not {text!r}."
            )
        else:
            banded.append(names[bisect_right(edges, number)])
    return banded


def refuse_quantity(column: str, levels: list[Any], texts: list[str]) -> None:
    """Each age would be a group of its own, too small to certify. `texts` say which levels are gaps."""
    numbers = [level for level, text in zip(levels, texts, strict=True) if text != UNKNOWN]
    if len(numbers) <= _MOST_NUMBERED_GROUPS or not all(isinstance(each, Real) for each in numbers):
        return
    are_counted_off = min(numbers) in (0, 1) and max(numbers) < _SPARSEST * len(numbers)
    if not are_counted_off or any(each % 1 for each in numbers):
        raise InputError(
            f"The sensitive column {column!r} is a quantity with {len(numbers):,} values. Cut it into a few bands, as in "
            f"'data.bands={{{column}:[40,62]}}' (in Python, with pandas.cut). If its numbers are codes for groups, "
            "give it no edges, as [] (in Python, make it a category)."
        )
