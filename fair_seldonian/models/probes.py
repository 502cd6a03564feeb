"""Made-up rows and their scores, kept so that a reloaded estimator can show it still decides alike.

A probe's cell is invented, or is a value that many rows share. None is copied from one person.
"""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

from ..data.encoder import Category, Encoder, Quantity
from ..data.features import Features, as_frame

Scores = Callable[[Features], tuple[np.ndarray, np.ndarray]]

_ROWS = 32
SHARED_BY = 10  # rows
_FEW_VALUES = 20  # a column of numbers with no more may hold codes, which rounding would spoil
_PROSE_WORDS = 4
_DATES = "dates"  # in place of a dtype, for Python's own


def make_probes(scores: Scores, encoder: Encoder, features: Features, raw: bool) -> dict[str, Any] | None:
    """None if the user's pipeline takes no made-up rows."""
    random = np.random.default_rng(0)
    encoded = {}
    for part in encoder.parts:
        if isinstance(part, Quantity):
            encoded[part.name] = random.normal(part.centre, part.scale, _ROWS).tolist()
        else:
            encoded[part.name] = random.choice(part.categories, _ROWS).tolist()
    probes: dict[str, Any] = {"encoded": encoded, "raw": None, "raw_names": None}
    try:
        if raw:
            probes |= _raw_probes(features.as_given(), encoder, random)
        return probes | {"scores": probe_scores(scores, probes).tolist()}
    except Exception:  # the test has been passed, and an odd dtype must not cost its result
        return None


def probe_scores(scores: Scores, probes: dict[str, Any]) -> np.ndarray:
    features = Features.read(pd.DataFrame(probes["encoded"], index=range(_ROWS)))
    if probes["raw"] is not None:
        table = pd.DataFrame(dict(enumerate(probes["raw"])))
        for at, dtype in enumerate(probes.get("raw_dtypes", ())):
            if dtype == _DATES:
                table[at] = pd.to_datetime(table[at]).dt.date
            else:
                table[at] = table[at].astype(dtype)
        names = probes["raw_names"]
        features = replace(
            features, given=table.to_numpy() if names is None else table.set_axis(names, axis=1)
        )
    return np.array(scores(features))


def _raw_probes(given: Any, encoder: Encoder, random: np.random.Generator) -> dict[str, Any]:
    names = None
    if isinstance(given, pd.DataFrame):
        names = [name if isinstance(name, int) else str(name) for name in given]
    table = as_frame(given)
    decimals = [name for name, column in table.items() if types.infer_dtype(column) == "decimal"]
    table = table.astype(dict.fromkeys(decimals, float))
    categories = {part.name for part in encoder.parts if isinstance(part, Category)}
    choices = [_choices(column.dropna(), str(name) in categories, random) for name, column in table.items()]
    return {
        "raw": [[values[at] for at in random.integers(len(values), size=_ROWS)] for values in choices],
        "raw_dtypes": [_DATES if _holds_dates(column) else str(column.dtype) for _, column in table.items()],
        "raw_names": names,
    }


def _holds_dates(column: pd.Series) -> bool:
    return column.dtype == object and types.infer_dtype(column) in ("date", "datetime")


def _choices(column: pd.Series, is_category: bool, random: np.random.Generator) -> list[Any]:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype) or _holds_dates(column):
        return _days("%Y-%m-%d", random)
    if column.dtype.kind == "m":
        return [f"{days} days" for days in random.integers(1000, size=_ROWS)]
    values = column.tolist()
    if all(isinstance(value, int | float) for value in values):
        is_coarse = is_category or len(set(values)) <= _FEW_VALUES
        return _shared(values if is_coarse else [type(v)(float(f"{v:.2g}")) for v in values]) or [0]
    texts = list(map(str, values))
    if is_category and (shared := _shared(texts)):
        return shared
    with warnings.catch_warnings(action="ignore"):  # of a day that comes first
        if "%d" in (pattern := guess_datetime_format(texts[0]) or ""):
            return _days(pattern, random)
    distinct = [text.split() for text in dict.fromkeys(texts)]
    words = _shared([word for text in distinct for word in dict.fromkeys(text)])
    if words and np.median(list(map(len, distinct))) >= _PROSE_WORDS:
        return [" ".join(random.choice(words, 2 * _PROSE_WORDS)) for _ in range(_ROWS)]
    # Only the shape, which is what a pipeline needs to parse a code.
    return _shared([re.sub(r"[^\W\d]+", "x", re.sub(r"\d", "1", text)) for text in texts]) or ["x"]


def _days(pattern: str, random: np.random.Generator) -> list[str]:
    days = pd.to_datetime(random.integers(10_000, size=_ROWS), unit="D", origin="2000-01-01", utc=True)
    return days.strftime(pattern).tolist()


def _shared(values: list[Any]) -> list[Any]:
    return sorted(value for value, rows in Counter(values).items() if rows >= SHARED_BY)
