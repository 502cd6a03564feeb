"""A second table, with no labels, read together with the first so that both are read alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..errors import InputError
from ..spelling import listing
from .features import (
    Features,
    as_pandas,
    as_table,
    check_alignment,
    find_columns,
    in_precision,
    narrow_columns,
)
from .sensitive import are_named, coded_groups, sensitive_columns


def with_unlabelled(
    features: Features, groups: dict[str, Any], given: Any, missing_groups: str, *, has_ids: bool
) -> tuple[Features, dict[str, Any]]:
    """The features and sensitive columns of the labelled rows, and then of those that are `given`."""
    size = len(given) if isinstance(given, tuple | list) else 0
    if has_ids and size != 3:
        raise InputError(
            "With cluster, unlabeled must be (X, sensitive_features, cluster): its rows have people too."
        )
    if not has_ids and size != 2:
        raise InputError("unlabeled must be (X, sensitive_features), of the rows that have no label.")
    has_headings = isinstance(as_pandas(given[1]), pd.DataFrame | Mapping)  # so even `group0` is a name
    table, more = as_table(given[0]), sensitive_columns(given[1])
    if len(table) < 2:
        raise InputError(f"unlabeled has {len(table)} row(s), too few to split.")
    parts = {"X": table, "cluster": given[2] if has_ids else None} | {repr(name): more[name] for name in more}
    check_alignment({f"unlabeled's {name}": each for name, each in parts.items()})
    if len(more) != len(groups):
        raise InputError(f"unlabeled has {len(more)} sensitive column(s), not {len(groups)}.")
    names = list(more)
    if (are_named(names) and are_named(list(groups))) or (has_headings and {*names} == {*groups}):
        names = find_columns(list(groups), names, "unlabeled's sensitive_features")
    stacked = {}
    for (name, column), own in zip(groups.items(), names, strict=True):
        called = f"sensitive column {name!r}"
        first = coded_groups(column, f"The {called}", features.n_rows, missing_groups)
        second = coded_groups(more[own], f"In unlabeled, the {called}", len(table), missing_groups)
        stacked[name] = np.concatenate([np.array(levels, dtype=object)[at] for at, levels in (first, second)])
    return Features.read(_stacked(features, table)), stacked


def _stacked(features: Features, second: Any) -> Any:
    first, narrow = features.given, narrow_columns(features)
    if isinstance(first, pd.DataFrame) and isinstance(second, pd.DataFrame):
        second = second[find_columns(list(map(str, first.columns)), list(second.columns), "unlabeled's X")]
    elif first.shape[1] != second.shape[1]:
        raise InputError(f"unlabeled's X has {second.shape[1]} features, but X has {first.shape[1]}.")
    if not isinstance(first, pd.DataFrame):
        return np.concatenate([first, in_precision(np.asarray(second), narrow)])
    second = pd.DataFrame(second).set_axis(first.columns, axis=1).infer_objects()
    second = in_precision(second, narrow)
    odd = [
        name for name in first if {_holds_numbers(first[name]), _holds_numbers(second[name])} == {True, False}
    ]
    if odd:
        raise InputError(f"{listing(odd)} holds numbers in only one of the labelled and the unlabelled rows.")
    categories = {
        name: pd.CategoricalDtype(
            dtype.categories.append(pd.Index(second[name].dropna().unique().tolist())).unique(), dtype.ordered
        )
        for name, dtype in first.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype)
    }
    return pd.concat([first.astype(categories), second.astype(categories)]).infer_objects()


def _holds_numbers(column: pd.Series) -> bool | None:
    """None if it is empty."""
    known = column.dropna().iloc[:1000].astype(object).infer_objects()
    return types.is_numeric_dtype(known) if len(known) else None
