"""A second table, with no labels, read together with the first so that both are read alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..errors import InputError
from ..spelling import listing
from .features import Features, as_pandas, as_table, find_columns, in_precision, narrow_columns
from .sensitive import are_named, coded_groups, sensitive_columns


@dataclass(frozen=True)
class Unlabelled:
    table: Any
    groups: dict[str, Any]
    ids: Any
    has_headings: bool  # on the sensitive columns, so that even `group0` is a name

    @classmethod
    def read(cls, given: Any, *, has_ids: bool) -> "Unlabelled":
        size = len(given) if isinstance(given, tuple | list) else 0
        if has_ids and size != 3:
            raise InputError(
                "With cluster, unlabeled must be (X, sensitive_features, cluster): its rows have people too."
            )
        if not has_ids and size != 2:
            raise InputError("unlabeled must be (X, sensitive_features), of the rows that have no label.")
        has_headings = isinstance(as_pandas(given[1]), pd.DataFrame | Mapping)
        more = cls(
            as_table(given[0]), sensitive_columns(given[1]), given[2] if has_ids else None, has_headings
        )
        if len(more.table) < 2:
            raise InputError(f"unlabeled has {len(more.table)} row(s), too few to split.")
        return more

    @property
    def named_parts(self) -> dict[str, Any]:
        parts = {"X": self.table, "cluster": self.ids}
        parts |= {repr(name): each for name, each in self.groups.items()}
        return {f"unlabeled's {name}": each for name, each in parts.items()}

    def below(
        self, features: Features, groups: dict[str, Any], missing_groups: str
    ) -> tuple[Features, dict[str, Any]]:
        """The features and sensitive columns of the labelled rows, and then of these."""
        if len(self.groups) != len(groups):
            raise InputError(f"unlabeled has {len(self.groups)} sensitive column(s), not {len(groups)}.")
        names = list(self.groups)
        if (are_named(names) and are_named(list(groups))) or (self.has_headings and {*names} == {*groups}):
            names = find_columns(list(groups), names, "unlabeled's sensitive_features")
        stacked = {}
        for (name, column), own in zip(groups.items(), names, strict=True):
            called = f"sensitive column {name!r}"
            first = _values(column, f"The {called}", features.n_rows, missing_groups)
            second = _values(self.groups[own], f"In unlabeled, the {called}", len(self.table), missing_groups)
            stacked[name] = np.concatenate([first, second])
        return Features.read(_stacked(features, self.table)), stacked


def _values(column: Any, description: str, n_rows: int, missing_groups: str) -> np.ndarray:
    codes, levels = coded_groups(column, description, missing_groups)
    if len(codes) != n_rows:
        raise InputError(f"{description} has {len(codes):,} rows, not {n_rows:,}.")
    return np.array(levels, dtype=object)[codes]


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
