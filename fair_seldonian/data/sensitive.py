"""The sensitive columns as strata."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..guarantee.tally import Strata
from ..spelling import listing, value_text
from .labels import coded_column

MAX_GROUPS = 100  # in one column
MAX_STRATA = 1000  # combinations of all columns


def sensitive_columns(given: Any) -> dict[str, Any]:
    """By name. Unnamed columns are `group`, or `group0`, `group1` and so on."""
    if given is None:
        return {}
    if isinstance(given, str):
        raise InputError(f"sensitive_features takes the column itself, such as X[{given!r}], not its name.")
    if isinstance(given, pd.DataFrame | Mapping):
        columns = {str(name): values for name, values in given.items()}
        if len(columns) < len(given.keys()):
            raise InputError("sensitive_features has two columns of the same name.")
        return columns
    if isinstance(given, pd.Series):
        return {"group" if given.name is None else str(given.name): given}
    array = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] > 1:
        return {f"group{at}": array[:, at] for at in range(array.shape[1])}
    return {"group": array}


def read_groups(columns: Mapping[str, Any], n_rows: int) -> tuple[np.ndarray, Strata, list[str]]:
    """Each row's stratum, the strata in sorted order, and a note for each merge of spellings."""
    stratum = np.zeros(n_rows, dtype=np.int64)
    values: list[tuple[str, ...]] = [()]
    notes = []
    for name, column in columns.items():
        codes, levels = coded_column(column, f"The sensitive column {name!r}")
        if len(codes) != n_rows:
            raise InputError(f"The sensitive column {name!r} has {len(codes):,} rows, not {n_rows:,}.")
        spellings = defaultdict(list)
        for level in levels:
            spellings[value_text(level)].append(level)
        names = sorted(spellings)
        if len(names) > MAX_GROUPS:
            raise InputError(
                f"The sensitive column {name!r} has {len(names):,} groups ({listing(names, 5)}); "
                f"the limit is {MAX_GROUPS}. Put a quantity such as age into bands first."
            )
        notes += [
            f"In {name}, the spellings {', '.join(map(repr, merged))} were read as one group, {text!r}."
            for text, merged in spellings.items()
            if len(merged) > 1
        ]
        combined = stratum * len(names) + np.array([names.index(value_text(each)) for each in levels])[codes]
        present = np.bincount(combined) > 0
        values = [(*values[at // len(names)], names[at % len(names)]) for at in np.flatnonzero(present)]
        stratum = (np.cumsum(present) - 1)[combined]
        if len(values) > MAX_STRATA:
            raise InputError(
                f"The sensitive columns form {len(values):,} combinations; the limit is {MAX_STRATA:,}."
            )
    return stratum, Strata(tuple(columns), tuple(values)), notes
