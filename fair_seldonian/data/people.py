"""Which rows are one person's, and whether two tables share people."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy.special import bdtrc

from ..errors import InputError
from ..spelling import spelling_key
from .features import Features
from .frames import as_pandas
from .labels import coded_column

_NOT_CHANCE = 1e-6
_NO_ONE_TWICE = "The two tables must share no person: take them out of the unlabelled rows."


def person_keys(cluster: Any, n_rows: int) -> np.ndarray:
    """Spellings of one id are one person, which errs on the safe side."""
    if isinstance(cluster, str):
        raise InputError(f"cluster takes the column itself, such as X[{cluster!r}], not its name.")
    codes, ids = coded_column(as_pandas(cluster), "cluster")
    if len(codes) != n_rows:
        raise InputError(f"cluster has {len(codes):,} rows, not {n_rows:,}.")
    if any(isinstance(each, float) and abs(each) >= 2**53 for each in ids):
        raise InputError("cluster holds floats too large to tell people apart. Read the ids as text.")
    keys = np.array([spelling_key(each).lstrip("0") for each in ids], dtype=object)
    if len(set(keys)) < 2:
        raise InputError("cluster names fewer than two people. It should hold each row's person.")
    return keys[codes]


def person_codes(*tables: np.ndarray) -> np.ndarray:
    if len(tables) > 1 and (shared := len(set(tables[0]) & set(tables[1]))):
        raise InputError(
            f"{shared:,} of the ids in cluster have labelled and unlabelled rows. {_NO_ONE_TWICE}"
        )
    return pd.factorize(np.concatenate(tables))[0]


def row_hashes(columns: list[np.ndarray]) -> np.ndarray:
    hashes = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        hashes = hash_array(hashes ^ hash_array(column))
    return hashes


def refuse_repeats(features: Features, stratum: np.ndarray, labelled: int) -> None:
    """Coarse rows repeat by chance, so the measure is how often a table's rows repeat within it."""
    hashes = row_hashes([stratum, *(column.values for column in features.columns)])
    first, second = hashes[:labelled], hashes[labelled:]
    if (
        _share_too_many(first, second)
        or _share_too_many(second, first)
        or _share_places(features, hashes, labelled)
    ):
        raise InputError(
            f"{np.isin(second, first).sum():,} unlabelled row(s) repeat a labelled row exactly, more than chance "
            f"explains. {_NO_ONE_TWICE}"
        )


def _share_too_many(rows: np.ndarray, others: np.ndarray) -> bool:
    distinct, (known, copies) = np.unique(rows), np.unique(others, return_counts=True)
    shared, twinned = int(np.isin(distinct, known).sum()), int(copies[copies > 1].sum())
    within = (twinned + 1) / (len(others) + 1)
    # The two populations may differ, so chance gets the benefit of the doubt.
    return shared > 0 and bdtrc(shared - 1, len(distinct), min(2 * within, (1 + within) / 2)) < _NOT_CHANCE


def _share_places(features: Features, hashes: np.ndarray, labelled: int) -> bool:
    """Two slices of one frame that overlap have equal rows wherever their indexes agree."""
    if not isinstance(features.given, pd.DataFrame):
        return False
    rows = pd.Series(hashes, features.given.index)
    first, second = rows.iloc[:labelled], rows.iloc[labelled:]
    if not (first.index.is_unique and second.index.is_unique):
        return False
    both = first.index.intersection(second.index)
    copies = np.unique(hashes, return_counts=True)[1]
    chance = (copies * (copies - 1.0)).sum() / len(hashes) ** 2  # that two rows are equal
    return chance ** len(both) < _NOT_CHANCE and first.loc[both].equals(second.loc[both])
