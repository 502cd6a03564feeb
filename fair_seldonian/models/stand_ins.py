"""Dates, decimals, intervals and mixtures come back from a file as other types. Those must score alike, or are refused."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd

from ..errors import InputError
from .column_types import cells_of


def stand_ins(column: pd.Series, scores_alike: Callable[[pd.Series], bool]) -> dict[str, Any]:
    """Its part of the column's form."""
    own, cells = cells_of(column), column.astype(object)
    texts = cells.map(str, na_action="ignore")
    if own.startswith("mixed"):  # of which a batch may hold any one type
        return {} if scores_alike(texts) else {"needs_python": True}
    # Texts are tried in two spellings, since files differ.
    others = {"string": [texts]}
    with suppress(ValueError):  # dates in several zones, or out of pandas' range
        if own.startswith("date"):
            dates = pd.to_datetime(cells)
            others["string"].append(dates.dt.strftime("%Y-%m-%dT%H:%M:%S.%f%z"))
            others |= {"datetime64": [dates], "date": [dates.dt.date]}
    if own == "decimal":
        others["string"].append(cells.map("{:.20f}".format, na_action="ignore"))
        others["floating"] = others["integer"] = [cells.map(float, na_action="ignore")]
    return {"takes": [own, *(name for name, each in others.items() if all(map(scores_alike, each)))]}


def require_stand_in(column: pd.Series, form: dict[str, Any]) -> None:
    if "takes" in form and (cells := cells_of(column)) not in (*form["takes"], "empty"):
        raise InputError(
            f"The estimator was tested on {form['takes'][0]} values in {str(column.name)!r}, and may decide "
            f"otherwise on the {cells} values here. Give it the tested type, from Python."
        )
