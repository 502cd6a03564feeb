"""The sensitive columns as strata."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..guarantee.rows import UNKNOWN, Strata
from ..spelling import listing, merge_spellings, tidy, value_text
from .frames import as_pandas
from .labels import coded_column

MAX_GROUPS = 100  # in one column
MAX_STRATA = 1000  # combinations of all columns
REFUSE, KEEP = "error", "keep"  # what to do with a row whose group is missing


def check_missing_groups(missing_groups: Any) -> None:
    if not isinstance(missing_groups, str) or missing_groups not in (REFUSE, KEEP):
        raise InputError(f"missing_groups must be {REFUSE!r} or {KEEP!r}, not {missing_groups!r}.")


def coded_groups(column: Any, description: str, missing_groups: str) -> tuple[np.ndarray, list[Any]]:
    return coded_column(
        column,
        description,
        gap=UNKNOWN if missing_groups == KEEP else None,
        advice=' With missing_groups="keep", such rows are counted, and compared in the other sensitive columns.',
    )


def sensitive_columns(given: Any) -> dict[str, Any]:
    """By name. Unnamed columns are `group`, or `group0`, `group1` and so on."""
    if given is None:
        return {}
    if isinstance(given, str):
        raise InputError(f"sensitive_features takes the column itself, such as X[{given!r}], not its name.")
    if (converted := as_pandas(given)) is not given:
        # The index that the conversion made says nothing about the rows.
        return {name: np.asarray(column) for name, column in sensitive_columns(converted).items()}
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


def are_named(names: list[str]) -> bool:
    return names not in (["group"], [f"group{at}" for at in range(len(names))])


@dataclass(frozen=True)
class Groups:
    stratum: np.ndarray  # of each row
    strata: Strata  # in sorted order
    notes: list[str]
    merged: list[frozenset[str]]  # each set of spellings that became one group


def read_groups(
    columns: Mapping[str, Any],
    n_rows: int,
    known: Callable[[str, str], str] | None = None,
    *,
    spelled_by: np.ndarray | None = None,
    missing_groups: str = REFUSE,
) -> Groups:
    """Spellings of one value become the commonest (among the rows `spelled_by`), or else what `known` gives."""
    stratum = np.zeros(n_rows, dtype=np.int64)
    values: list[tuple[str, ...]] = [()]
    notes, merged = [], []
    for name, column in columns.items():
        codes, levels = coded_groups(column, f"The sensitive column {name!r}", missing_groups)
        if len(codes) != n_rows:
            raise InputError(f"The sensitive column {name!r} has {len(codes):,} rows, not {n_rows:,}.")
        texts = list(map(value_text, levels))
        if missing_groups == KEEP:  # a cell of invisible characters is a gap too
            texts = [text if tidy(text) else UNKNOWN for text in texts]
        if known is None:
            counted = codes if spelled_by is None else codes[spelled_by]
            chosen, remarks = merge_spellings(name, texts, np.bincount(counted, minlength=len(texts)))
            notes += remarks
        else:
            chosen = [known(name, text) for text in texts]
        names = sorted(set(chosen))
        if len(names) > MAX_GROUPS:
            raise InputError(
                f"The sensitive column {name!r} has {len(names):,} groups ({listing(names, 5)}); "
                f"the limit is {MAX_GROUPS}. Put a quantity such as age into bands first."
            )
        spellings = (frozenset(a for a, b in zip(texts, chosen, strict=True) if b == each) for each in names)
        merged += [each for each in spellings if len(each) > 1]
        combined = stratum * len(names) + np.array(list(map(names.index, chosen)))[codes]
        present = np.bincount(combined) > 0
        values = [(*values[at // len(names)], names[at % len(names)]) for at in np.flatnonzero(present)]
        stratum = (np.cumsum(present) - 1)[combined]
        if len(values) > MAX_STRATA:
            raise InputError(
                f"The sensitive columns form {len(values):,} combinations; the limit is {MAX_STRATA:,}."
            )
    return Groups(stratum, Strata(tuple(columns), tuple(values)), notes, merged)
