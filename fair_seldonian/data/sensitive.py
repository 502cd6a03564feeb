"""The sensitive columns as strata."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..declarations import KEEP, REFUSE
from ..errors import InputError
from ..findings import Finding, finding, first_few
from ..guarantee.groups import UNKNOWN, Strata
from ..spelling import is_worded_as, listing, spelling_key, tidy, value_text
from .bands import Bands, in_bands, refuse_quantity
from .features import Feature, Features, as_pandas, count_distinct
from .labels import coded_column, merge_spellings

MAX_GROUPS = 100  # in one column
MAX_STRATA = 1000  # combinations of all columns
# As EEO-1, HMDA, census and health files say that a group was not recorded.
UNKNOWN_GROUPS = (
    *("Unknown", "Not known", "Missing", "Unspecified", "Undisclosed", "Unreported", "Refused", "Declined"),
    *("Not stated", "Not specified", "Not disclosed", "Not reported", "Not recorded", "Not provided"),
    *("Not available", "Not applicable", "Prefer not to say", "Prefer not to answer", "Unknown/Invalid"),
    *("Declined to answer", "Declined to state", "Decline to state", "Decline to self-identify"),
    *("I do not wish to answer", "Race Not Available", "Sex Not Available", "Ethnicity Not Available"),
    "Information not provided by applicant in mail, Internet, or telephone application",
    *("Information not provided", "?", "N/A", "#N/A", "NA", "<NA>", "NaN", "null"),
)
_MANY_GROUPS = 10
_FEWEST_ROWS, _FEWEST_IN_A_GROUP = 30, 5  # below which a feature can follow the groups by chance
_NEARLY_ALL = 0.99
_GLANCE = 200  # rows, in which most columns have too many values to be a copy
_WITH_KEEP = 'With missing_groups="keep", such rows are counted, and compared in the other sensitive columns.'


def unknown_wordings(unknown_groups: Any) -> tuple[str, ...]:
    if unknown_groups is None:
        return UNKNOWN_GROUPS
    if not isinstance(unknown_groups, list | tuple | set) or not all(map(np.isscalar, unknown_groups)):
        raise InputError(f"unknown_groups must be a list, such as ['Not stated'], not {unknown_groups!r}.")
    return tuple(sorted(map(value_text, unknown_groups)))


def coded_groups(column: Any, called: str, n_rows: int, missing_groups: str) -> tuple[np.ndarray, list[Any]]:
    gap = UNKNOWN if missing_groups == KEEP else None
    codes, levels = coded_column(column, called, gap=gap, advice=f" {_WITH_KEEP}")
    if len(codes) != n_rows:
        raise InputError(f"{called} has {len(codes):,} rows, not {n_rows:,}.")
    return codes, levels


def sensitive_columns(given: Any, role: str = "sensitive_features", unnamed: str = "group") -> dict[str, Any]:
    """By name. Unnamed columns are `group`, or `group0`, `group1` and so on."""
    if given is None:
        return {}
    if isinstance(given, str):
        raise InputError(f"{role} takes the column itself, such as X[{given!r}], not its name.")
    original, given = given, as_pandas(given)
    if type(given) is not type(original):
        # The index that the conversion made says nothing about the rows.
        return {name: np.asarray(column) for name, column in sensitive_columns(given, role, unnamed).items()}
    if isinstance(given, pd.DataFrame | Mapping):
        columns = {str(name): values for name, values in given.items()}
        if len(columns) < len(given.keys()):
            raise InputError(f"{role} has two columns of the same name.")
        return columns
    if isinstance(given, pd.Series):
        return {unnamed if given.name is None else str(given.name): given}
    array = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] > 1:
        return {f"{unnamed}{at}": array[:, at] for at in range(array.shape[1])}
    return {unnamed: array}


def are_named(names: list[str]) -> bool:
    return not all(re.fullmatch(rf"(group|control)({at})?", name) for at, name in enumerate(names))


@dataclass(frozen=True)
class Groups:
    stratum: np.ndarray  # of each row
    strata: Strata  # in sorted order
    notes: list[Finding]
    merged: list[frozenset[str]]  # each set of spellings that became one group
    written: dict[str, dict[str, Any]]  # by column, each text that rows share, as its own value
    read_again: Callable[..., "Groups"]  # with another `spelled_by`


def read_groups(
    columns: Mapping[str, Any],
    n_rows: int,
    known: Callable[[str, str], str] | None = None,
    *,
    spelled_by: np.ndarray | None = None,
    missing_groups: str = REFUSE,
    unknown_groups: Collection[str] = (),
    controls: tuple[str, ...] = (),
    bands: Bands | None = None,
    may_be_quantities: bool = True,
) -> Groups:
    """Spellings of one value become the commonest (among the rows `spelled_by`), or else what `known` gives."""
    bands = bands or {}
    stratum = np.zeros(n_rows, dtype=np.int64)
    values: list[tuple[str, ...]] = [()]
    notes, merged, written = [], [], {}
    for name, column in columns.items():
        called = f"The {'control' if name in controls else 'sensitive'} column {name!r}"
        codes, levels = coded_groups(column, called, n_rows, missing_groups)
        texts = list(map(value_text, levels))
        shared = compress(levels, np.bincount(codes, minlength=len(levels)) > 1)
        written[name] = {each: each for each in shared if isinstance(each, str)}
        if not bands.get(name):
            _refuse_ids(called, codes, texts)
        texts, remarks = _with_gaps(name, called, codes, texts, missing_groups, unknown_groups)
        notes += remarks
        is_category = name in (*bands, *controls) or str(getattr(column, "dtype", "")) == "category"
        if bands.get(name):
            texts = in_bands(name, texts, bands[name])
        elif not (may_be_quantities or is_category):
            refuse_quantity(name, levels, texts)
        if known is None:
            counted = codes if spelled_by is None else codes[spelled_by]
            chosen, remarks = merge_spellings(name, texts, np.bincount(counted, minlength=len(texts)))
            notes += remarks
        else:
            chosen = [known(name, text) for text in texts]
        names = sorted(set(chosen))
        if len(names) > (most := MAX_STRATA if name in controls else MAX_GROUPS):
            raise InputError(
                f"{called} has {len(names):,} groups ({listing(names, 5)}); the limit is {most:,}. "
                "Cut a quantity such as age into bands (data.bands)."
            )
        spellings = (frozenset(a for a, b in zip(texts, chosen, strict=True) if b == each) for each in names)
        merged += [each for each in spellings if len(each) > 1]
        combined = stratum * len(names) + np.array(list(map(names.index, chosen)))[codes]
        present = np.bincount(combined) > 0
        values = [(*values[at // len(names)], names[at % len(names)]) for at in np.flatnonzero(present)]
        stratum = (np.cumsum(present) - 1)[combined]
        if len(values) > MAX_STRATA:
            raise InputError(
                f"The {'sensitive and control' if controls else 'sensitive'} columns form {len(values):,} "
                f"combinations; the limit is {MAX_STRATA:,}."
            )
    again = partial(
        read_groups,
        columns,
        n_rows,
        missing_groups=missing_groups,
        unknown_groups=unknown_groups,
        controls=controls,
        bands=bands,
    )
    return Groups(stratum, Strata(tuple(columns), tuple(values), controls), notes, merged, written, again)


def _refuse_ids(called: str, codes: np.ndarray, texts: list[str]) -> None:
    """Groups' names are stored, and these would be people's."""
    alone = int((np.bincount(codes) == 1).sum())
    if len(texts) <= MAX_GROUPS and alone >= max(_MANY_GROUPS, len(codes) / 2):
        raise InputError(
            f"{called} holds no groups: {alone:,} of {len(codes):,} rows have a value of their "
            "own. Perhaps the columns have slipped."
        )


def _with_gaps(
    name: str,
    called: str,
    codes: np.ndarray,
    texts: list[str],
    missing_groups: str,
    wordings: Collection[str],
) -> tuple[list[str], list[Finding]]:
    """The texts, with UNKNOWN for each that names no group, and a note on those."""
    is_worded = is_worded_as(texts, wordings)
    found, rows = sorted(np.array(texts)[is_worded]), int(is_worded[codes].sum())
    if missing_groups == KEEP:  # a cell of invisible characters is a gap too
        kept = [
            UNKNOWN if gap or not tidy(text) else text for text, gap in zip(texts, is_worded, strict=True)
        ]
        return kept, [finding("no_group", column=name, values=first_few(found))] if rows else []
    if rows:
        raise InputError(
            f"{called} is missing in {rows:,} of {len(codes):,} rows, which say {listing(found, 5)}. "
            f"{_WITH_KEEP} If that is a group, set unknown_groups=[] (data.unknown_groups)."
        )
    return texts, []


def with_copies_marked(features: Features, stratum: np.ndarray, strata: Strata) -> Features:
    """A column that a sensitive one fixes is that column, or an indicator of its groups, under any name."""
    if features.n_rows < _FEWEST_ROWS:
        return features
    columns = list(features.columns)
    for name, values in zip(strata.columns, zip(*strata.values, strict=True), strict=True):
        names, groups = np.unique(values, return_inverse=True)
        group = np.where(names[groups] == UNKNOWN, -1, groups)[stratum]
        for at, each in enumerate(columns if group.max() > 0 else ()):
            if _follows(each, group):
                columns[at] = replace(each, copy_of=name)
    return replace(features, columns=tuple(columns))


def _follows(feature: Feature, group: np.ndarray) -> bool:
    """Whether nearly all of each group have one value, which differs among the groups. A gap may be one, or none."""
    if count_distinct(feature.values[:_GLANCE]) > 3 * (group.max() + 2):
        return False
    codes, is_known = feature.coded[0], feature.is_known
    if feature.levels is not None:
        codes = pd.factorize(np.array(["", *map(spelling_key, feature.levels)]))[0][codes]
    for rows in [group >= 0] if is_known.all() else [group >= 0, (group >= 0) & is_known]:
        width = codes.max() + 1
        pairs, counts = np.unique(group[rows] * width + codes[rows], return_counts=True)
        sizes = np.bincount(group[rows], minlength=group.max() + 1)[pairs // width]
        is_usual = counts >= _NEARLY_ALL * sizes
        is_fixed = is_usual.sum() == count_distinct(pairs // width)
        if (
            is_fixed
            and rows.sum() >= _FEWEST_ROWS
            and len(set(pairs[is_usual & (sizes >= _FEWEST_IN_A_GROUP)] % width)) > 1
        ):
            return True
    return False
