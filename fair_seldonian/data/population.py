"""Survey weights and target shares, which say what population the promise is to be about."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from ..errors import InputError
from ..guarantee.groups import UNKNOWN, Strata
from ..guarantee.reweighting import Shift, Weights
from ..spelling import listing, matching, value_text
from .features import as_pandas
from .labels import read_numbers

_MOST_UNEVEN = 100  # the largest weight over the mean. As many rows give one that is tested.
_ROUNDING = 1e-6


def read_weights(given: Any, n_rows: int, max_weight: float | None) -> Weights:
    if isinstance(given, str):
        raise InputError(f"sample_weight takes the column itself, such as X[{given!r}], not its name.")
    name = getattr(given := as_pandas(given), "name", None)
    name = "sample_weight" if name is None else str(name)
    values = read_numbers(given, f"The weight {name!r}", "for a survey")
    if len(values) != n_rows:
        raise InputError(f"sample_weight has {len(values):,} rows, not {n_rows:,}.")
    if (is_wrong := ~np.isfinite(values) | (values < 0)).any():
        raise InputError(
            f"The weight {name!r} is negative, infinite or missing in {is_wrong.sum():,} of {n_rows:,} rows "
            f"(first: row {np.argmax(is_wrong) + 1:,})."
        )
    if not values.any():
        raise InputError(f"The weights {name!r} are all zero.")
    if (times := (max_weight or values.max()) / values.mean()) > _MOST_UNEVEN:
        raise InputError(
            f"The weights {name!r} are too uneven: {'max_weight' if max_weight else 'the largest'} is {times:,.0f} times "
            f"their mean, so only one row in as many could be tested. The limit is {_MOST_UNEVEN}. Check them, or trim "
            "them if the promise may be about the trimmed weights."
        )
    return Weights(name, values, max_weight and float(max_weight))


def read_shift(target_shares: Any, stratum: np.ndarray, strata: Strata) -> Shift:
    """The shares of one column's groups, or those under that column's name."""
    columns, shares = list(strata.columns), target_shares
    match list(shares.items()) if isinstance(shares, Mapping) else ():
        case [(name, Mapping() as inner)]:
            columns, shares = matching(str(name), columns), inner
    if not isinstance(shares, Mapping) or not all(isinstance(each, Real) for each in shares.values()):
        raise InputError("target_shares must give each group's share, as in {'Female': 0.15, 'Male': 0.85}.")
    if not (all(0 < each <= 1 for each in shares.values()) and abs(sum(shares.values()) - 1) <= _ROUNDING):
        fault = f"they sum to {sum(shares.values()):.7g}"
        if min(shares.values(), default=1) <= 0:
            fault = "one is not. For a group that will be absent, take out its rows"
        raise InputError(f"target_shares must be positive and sum to 1, but {fault}.")
    named = {
        column: [matching(value_text(each), strata.recorded(column)) for each in shares] for column in columns
    }
    fitting = [column for column, found in named.items() if all(len(each) == 1 for each in found)]
    if len(fitting) > 1:
        raise InputError(
            f"target_shares fits {listing(fitting)}. Put them under one, as in {{{fitting[0]!r}: {{...}}}}."
        )
    if not fitting:
        present = "".join(f" {name!r} has {listing(strata.recorded(name))}." for name in strata.columns)
        raise InputError(
            f"target_shares names {listing(shares)}, which are not the groups of one sensitive or control column."
            f"{present} To shift another, add it to the sensitive ones, and name the groups to compare."
        )
    (column,) = fitting
    by_group = {found: float(share) for (found,), share in zip(named[column], shares.values(), strict=True)}
    values = [row[strata.columns.index(column)] for row in strata.values]
    if (others := sorted(set(values) - set(by_group))) or len(by_group) < len(shares):
        fault = f"it lacks {listing(others)}" if others else "it has one twice"
        if UNKNOWN in others:
            fault = "some rows have none"
        raise InputError(f"target_shares must give each group of {column!r} one share, but {fault}.")
    groups = sorted(by_group)
    shares = np.array([by_group[each] for each in groups]) / sum(by_group.values())
    return Shift(
        column, np.array(list(map(groups.index, values)))[stratum], tuple(groups), tuple(shares.tolist())
    )
