"""The people whom a monitor has seen. Their later rows are not new draws, so each counts at first sight only.

They are kept as short salted digests of their ids. A collision drops a row whatever its values, which is harmless.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.features import Feature
from ..data.identifiers import is_id, is_named_person, rows_by_value
from ..data.people import unpadded
from ..data.sample import Sample
from ..errors import InputError
from ..spelling import fold, quote, value_text
from .hashes import packed, shortened, text_hashes, unpacked

People = dict[str, str]  # packed digests, by the column that looks like an id
_CLUSTER = ""
_TELLING_PAIRS = 14  # of rows with one value, of which chance gives none once in a million
_NEGLIGIBLE = 0.01  # of a batch's rows


def first_sights(people: People, salt: str, dataset: Sample) -> tuple[np.ndarray, People]:
    """Which rows are of people who are new, and all the people since."""
    assert dataset.ids is not None
    digests = _digests(dataset.ids, salt)[dataset.person]
    # The column may have been seen before it was named as the cluster.
    is_new = ~np.isin(digests, unpacked("".join(people.values())))
    return is_new, _with(people, _CLUSTER, digests)


def with_strangers(people: People, salt: str, columns: Sequence[Feature], stratum: np.ndarray) -> People:
    """For rows with no cluster. Refuses them if a column that looks like a person's id shows earlier people."""
    for column in columns:
        if fold(column.name) not in people and not _looks_like_id(column, stratum):
            continue
        ids = column.values if column.levels is None else np.r_[column.levels, None][column.values]
        digests = _digests(pd.unique(ids[pd.notna(ids)]), salt)
        known = unpacked(people.get(fold(column.name), "") + people.get(_CLUSTER, ""))
        # One may be a placeholder, such as "guest".
        again = int(np.isin(digests, known).sum())
        if again > max(1, _NEGLIGIBLE * len(stratum)) and (
            is_named_person(column) or _come_once(column, again, len(known))
        ):
            raise InputError(
                f"The column {quote(column.name)} looks like a person's id, and {again:,} of its values were in "
                "earlier batches. A person's later rows are not new evidence. Give that column as cluster "
                "(data.cluster, with a new out), and each person counts once; if it is no person, give "
                "cluster=False (data.cluster=false)."
            )
        people = _with(people, fold(column.name), digests)
    return people


def _come_once(column: Feature, again: int, known: int) -> bool:
    """A shop recurs within a batch as readily as across batches. A person comes once in each."""
    rows = rows_by_value(column)[1]
    expected = again / len(rows) / known * rows.sum() * (rows.sum() - 1) / 2
    return bool(expected >= _TELLING_PAIRS and rows @ (rows - 1) / 2 <= expected / 10)


def _looks_like_id(column: Feature, stratum: np.ndarray) -> bool:
    """A small batch has too few values to tell, so there it is judged as if more would follow."""
    if column.is_date or is_id(column, stratum):
        return not column.is_date
    if len(stratum) > 100 or len(pd.unique(column.values)) <= len(stratum) / 2:
        return False
    more = np.arange(100)
    if column.levels is None:
        return is_id(replace(column, values=more.astype(float)), np.zeros_like(more))
    return is_id(replace(column, values=more, levels=np.resize(column.levels, 100)), np.zeros_like(more))


def _digests(ids: Iterable[object], salt: str) -> np.ndarray:
    return shortened(text_hashes(map(unpadded, map(value_text, ids)), salt))


def _with(people: People, column: str, digests: np.ndarray) -> People:
    """Sorted, so that a digest's place says nothing of its row or batch."""
    return people | {column: packed(np.union1d(unpacked(people.get(column, "")), digests))}
