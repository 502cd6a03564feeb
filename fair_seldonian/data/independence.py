"""Guards that each row is one person. Repeated people and tables of counts would make any test overconfident.

Repeats too few to add 2% to a rate's variance pass. So do copies that fall as draws with replacement from a larger
table do, with a note that the promise is about that table. `audit` in Python sees only the columns that it is given.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import bdtrc, chdtrc, factorial

from ..errors import InputError
from ..findings import Finding, finding
from ..spelling import listing, value_text, words_of
from .features import Feature, Features, as_pandas, count_distinct
from .identifiers import is_repeated_id, names_each_person, repeats_like_people, rows_by_value
from .labels import coded_column, read_numbers

_NOT_CHANCE = 1e-6
_ODD = np.uint64(0x9E3779B97F4A7C15)
_NO_ONE_TWICE = "The two tables must share no person: take them out of the unlabelled rows."
_WHOLE_FLOAT = re.compile(r"^(\d+)\.0$")  # as pandas writes whole numbers in a column that once had a gap
_IF_INDEPENDENT = "set cluster=False (data.cluster=false)."
FEWEST_ROWS = 100  # below which copies can be chance
_MANY_COPIED = 0.05  # of the distinct rows
_MOST_DRAWS = 1.5  # for each distinct row. A table that is resampled to its own size has 1.58.
_LONGEST_RUN = 30  # of repeats that chance puts at the end of so many draws


def person_keys(cluster: Any, n_rows: int) -> np.ndarray:
    """Each row's id as it is written: 003Xa and 003XA are two people."""
    if cluster is True:
        raise InputError("cluster takes the column that says whose each row is, or False.")
    if isinstance(cluster, str):
        raise InputError(f"cluster takes the column itself, such as X[{cluster!r}], not its name.")
    codes, ids = coded_column(as_pandas(cluster), "cluster")
    if len(codes) != n_rows:
        raise InputError(f"cluster has {len(codes):,} rows, not {n_rows:,}.")
    if any(isinstance(each, float) and abs(each) >= 2**53 for each in ids):
        raise InputError("cluster holds floats too large to tell people apart. Read the ids as text.")
    keys = np.array([_WHOLE_FLOAT.sub(r"\1", value_text(each)) for each in ids], dtype=object)
    if len(set(keys)) < 2:
        raise InputError("cluster names fewer than two people. It should hold each row's person.")
    return keys[codes]


def unpadded(key: str) -> str:
    """To compare ids across files, of which one may have lost the zeros that another kept."""
    return key.lstrip("0") if key.isdecimal() else key


def person_codes(*tables: np.ndarray) -> np.ndarray:
    if len(tables) > 1 and (shared := len(set(map(unpadded, tables[0])) & set(map(unpadded, tables[1])))):
        raise InputError(
            f"{shared:,} of the ids in cluster have labelled and unlabelled rows. {_NO_ONE_TWICE}"
        )
    return pd.factorize(np.concatenate(tables))[0]


def row_hashes(columns: list[np.ndarray]) -> np.ndarray:
    hashes = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        if column.dtype.kind == "f":
            hashes ^= column.astype(float).view(np.uint64)
        else:
            hashes ^= column.astype(np.uint64)
        for _ in range(2):  # in place, and so several times quicker than pandas' hash
            hashes += _ODD
            hashes ^= hashes >> np.uint64(32)
            hashes *= _ODD
    return hashes


def refuse_repeated_people(
    columns: list[Feature], stratum: np.ndarray, outcome: np.ndarray, labels: np.ndarray
) -> list[Finding]:
    """For rows that are to count as one person each. Returns a note if they are draws from a larger table."""
    _refuse_ids([each for each in columns if is_repeated_id(each, stratum)])
    rows, copies = _unlikely_copies([each for each in columns if not each.is_date], outcome)
    _refuse_ids([each for each in columns if repeats_like_people(each.take(rows), stratum[rows])])
    if copies is None:
        return []
    found = f"{len(stratum) - len(copies):,} of the {len(stratum):,} rows repeat another row exactly"
    if not _are_draws(copies) or _are_added(rows, copies, labels):
        raise InputError(
            f"{found}, as after a join or oversampling, so the rows are not independent. Remove the copies, or give "
            f"each row's person as cluster (data.cluster). If they are different people, {_IF_INDEPENDENT}"
        )
    return [finding("drawn_with_replacement", count=len(stratum) - len(copies), rows=len(stratum))]


def _refuse_ids(ids: list[Feature]) -> None:
    for each in ids:
        known = each.values[each.is_known]
        raise InputError(
            f"The column {each.name!r} looks like a person's id, and its {len(np.unique(known)):,} values repeat over "
            f"{len(known):,} rows. One person's rows are not independent: give that column as cluster "
            f"(data.cluster={each.name}), and one row of each is used. If it is no person, {_IF_INDEPENDENT}"
        )


def _unlikely_copies(columns: list[Feature], outcome: np.ndarray) -> tuple[Any, np.ndarray | None]:
    """The distinct rows and the copies of each; or all the rows and None, if chance explains the copies."""
    if len(columns) >= 3 and len(outcome) >= FEWEST_ROWS:
        hashes = row_hashes([outcome, *(column.values for column in columns)])
        _, distinct, copies = np.unique(hashes, return_index=True, return_counts=True)
        # Rows of coarse columns repeat by chance, but not once one column is nearly unique.
        some = distinct[:1000]
        if (
            len(distinct) >= FEWEST_ROWS
            and (copies > 1).mean() >= _MANY_COPIED
            and any(count_distinct(each.values[some]) > 0.9 * len(some) for each in columns)
        ):
            return distinct, copies
    return slice(None), None


def _are_draws(copies: np.ndarray) -> bool:
    """Whether the numbers of copies are Poisson's, as for a sample of a table with more rows than it."""
    if copies.mean() > _MOST_DRAWS:
        return False
    rate, times = brentq(lambda rate: rate / -np.expm1(-rate) - copies.mean(), 1e-6, 2), np.arange(1, 3)
    chances = rate**times / factorial(times) / np.expm1(rate)
    expected = len(copies) * np.r_[chances, 1 - chances.sum()]
    seen = np.bincount(np.minimum(copies, 3), minlength=4)[1:]
    return bool(chdtrc(1, np.sum((seen - expected) ** 2 / (expected + 1))) > _NOT_CHANCE)


def _are_added(first: np.ndarray, copies: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the copies are the table's last rows, or favour some labels. Draws do neither, even when sorted."""
    if len(labels) - first.max() > _LONGEST_RUN:
        return True
    labels, is_copied = labels[first], copies > 1
    labels, is_copied = labels[~np.isnan(labels)], is_copied[~np.isnan(labels)]
    if not len(labels):
        return False
    sides = (is_copied[labels > labels.mean()], is_copied[labels <= labels.mean()])
    return any(bdtrc(each.sum() - 1, len(each), is_copied.mean()) < _NOT_CHANCE for each in sides)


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


MAX_PEOPLE = 10_000_000
_COUNTED = "(applicant|application|candidate|case|employee|people|person|record|row)"
_MANY_COUNTED = rf"({_COUNTED}s|people)"
_COUNT_NAME = re.compile(
    r"n|cnt|counts?|total|number|num|qty|freq|frequency|head ?count"
    rf"|{_COUNTED}s? count|((n|no|num|number|count|total)( of)? )?{_MANY_COUNTED}"
)
_EXPECTED_TWINS = 14  # pairs of equal rows, of which chance gives none once in a million
_FEW_TWINS = 0.05  # of those that chance would give
_CONSECUTIVE = 8  # so many counts are not each of a range once
_GLANCE = 2000  # rows, among which most tables have two that are equal


def read_counts(count: Any, n_rows: int) -> np.ndarray:
    if isinstance(count, str | bool):
        raise InputError("count takes the column itself, such as table['n'], or False.")
    counts = read_numbers(as_pandas(count), "count", "of people")
    if len(counts) != n_rows:
        raise InputError(f"count has {len(counts):,} rows, not {n_rows:,}.")
    if (is_wrong := ~np.isfinite(counts) | (counts < 0) | (counts != np.floor(counts))).any():
        raise InputError(
            f"count must hold whole numbers of people, 0 or more, but row {np.argmax(is_wrong) + 1:,} does not. "
            "Shares and survey weights are not counts."
        )
    if not 0 < counts.sum() <= MAX_PEOPLE:
        raise InputError(f"count adds up to {counts.sum():,.0f} people; it must be from 1 to {MAX_PEOPLE:,}.")
    return counts.astype(np.int64)


def refuse_counts(columns: list[Feature], stratum: np.ndarray, outcome: np.ndarray) -> None:
    """A column may be a count by its name, or because the rest of the table lists each combination once."""
    possible = [each for each in columns if _could_count(each)]
    names = [
        each.name for each in columns if _COUNT_NAME.fullmatch(words_of(each.name)) and _has_amounts(each)
    ]
    names = names or list(_tabulated(possible, columns, stratum, outcome))
    if names and not any(map(names_each_person, columns)):
        raise InputError(
            f"The rows look like a table of counts, with the number of people in {listing(names, 5)}. If so, give "
            f"that column as count (data.count={names[0]}). If each row is one person, set count=False "
            "(data.count=false)."
        )


def _has_amounts(feature: Feature) -> bool:
    """A few cells may be something else, as where small counts are written "<5"."""
    values, rows = rows_by_value(feature)
    numbers = pd.to_numeric(pd.Series(values), errors="coerce")
    if rows.sum() == len(numbers) == numbers.max() - numbers.min() + 1 > _CONSECUTIVE:
        return False  # it numbers the rows
    return bool(numbers.count() > max(1, len(numbers) / 2) and numbers.max() > 1)


def _could_count(feature: Feature) -> bool:
    known = feature.values[~np.isnan(feature.values)]
    return feature.is_whole and len(known) > 0 and 0 <= known.min() < known.max() and known.max() > 1


def _tabulated(
    possible: list[Feature], columns: list[Feature], stratum: np.ndarray, outcome: np.ndarray
) -> Iterator[str]:
    """Texts make the combinations, alone or with the whole numbers, which may be codes. Fractions are figures."""
    if not possible or not stratum.any():
        return
    keys = [each for each in columns if each.levels is not None or each.is_whole]
    # A row's id would make every combination unique.
    keys = [each for each in keys if count_distinct(each.values[:_GLANCE]) < len(stratum[:_GLANCE])]
    texts = [row_hashes([stratum, *(each.values for each in keys if each.levels is not None)])]
    codes = [each for each in keys if each.is_whole]
    if _has_each_once(texts, outcome):
        yield from (each.name for each in possible)
        return
    for count in possible:
        if _has_each_once([*texts, *(each.values for each in codes if each is not count)], outcome):
            yield count.name


def _has_each_once(keys: list[np.ndarray], outcome: np.ndarray) -> bool:
    """Whether rows that agree in all else nearly always differ in the outcome, beyond chance or in a full grid."""
    for rows in (slice(_GLANCE), slice(None)):
        cell = row_hashes([key[rows] for key in keys])
        sizes, outcomes, copies = (
            np.unique(each, return_counts=True)[1]
            for each in (cell, outcome[rows], row_hashes([cell, outcome[rows]]))
        )
        expected = _pairs(sizes) * _pairs(outcomes) / max(1, _pairs(np.array([len(cell)])))
        if _pairs(copies) > _FEW_TWINS * expected:
            return False
    return bool(expected >= _EXPECTED_TWINS or sizes.min() == len(outcomes) > 1)


def _pairs(sizes: np.ndarray) -> float:
    return float(sizes @ (sizes - 1.0)) / 2
