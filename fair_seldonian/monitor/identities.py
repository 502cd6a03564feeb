"""What a monitor keeps of ids and of rare group names: only salted digests.

A person's later rows are not new draws, so each counts at first sight only. A collision of digests drops a row whatever
its values, which is harmless. Ids are compared as written, but for leading zeros. With no `cluster`, a batch is refused
if a column that looks like an id shows earlier people in over 1% of its rows.

A group's name is stored only once five people have shared it: a rarer one may be a person's own value. Until then the
group is watched under an alias, and known again by its digest.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from ..data.features import Feature
from ..data.identifiers import EMAIL, is_id, is_named_person, rows_by_value
from ..data.independence import unpadded
from ..data.sample import Sample
from ..errors import InputError
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..guarantee.groups import UNKNOWN
from ..spelling import fold, quote, spelling_key, value_text
from .hashes import packed, shortened, text_hashes, unpacked
from .state import State

People = dict[str, str]  # packed digests, by the column that looks like an id
Names = dict[tuple[str, str], str]  # by column and present name

_CLUSTER = ""
_TELLING_PAIRS = 14  # of rows with one value, of which chance gives none once in a million
_NEGLIGIBLE = 0.01  # of a batch's rows
_MANY_NAMES = 10


def first_sights(people: People, salt: str, sample: Sample) -> tuple[np.ndarray, People]:
    """Which rows are of people who are new, and all the people since."""
    assert sample.ids is not None
    digests = _digests(sample.ids, salt)[sample.person]
    # The column may have been seen before it was named as the cluster.
    is_new = ~_are_among(digests, people.values())
    return is_new, _with(people, _CLUSTER, digests)


def with_suspected_ids(people: People, salt: str, columns: Sequence[Feature], stratum: np.ndarray) -> People:
    """For rows with no cluster. Refuses them if a column that looks like a person's id shows earlier people."""
    for column in columns:
        if fold(column.name) not in people and not _looks_like_id(column, stratum):
            continue
        ids = column.values
        if column.levels is not None:
            ids = np.r_[column.levels, None][ids]
        digests = _digests(pd.unique(ids[pd.notna(ids)]), salt)
        known = [people.get(fold(column.name), ""), people.get(_CLUSTER, "")]
        # One may be a placeholder, such as "guest".
        again = int(_are_among(digests, known).sum())
        if again > max(1, _NEGLIGIBLE * len(stratum)) and (
            is_named_person(column) or _come_once(column, again, len(unpacked("".join(known))))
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
    if column.is_date:
        return False
    if is_id(column, stratum):
        return True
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
    known = people.get(column, "")
    merged = np.r_[unpacked(known), np.unique(digests[~_are_among(digests, [known])])]
    return people | {column: packed(np.sort(merged, kind="stable"))}  # which merges two sorted runs


def _are_among(digests: np.ndarray, stored: Iterable[str]) -> np.ndarray:
    found = np.zeros(len(digests), dtype=bool)
    for known in map(unpacked, stored):
        found |= np.searchsorted(known, digests) < np.searchsorted(known, digests, "right")
    return found


def refuse_slipped(state: State, sample: Sample) -> None:
    """The message quotes no cell, since they may be people's."""
    rows = np.concatenate(sample.sampling_frame.independent_rows(0))
    sizes = np.bincount(sample.stratum[rows], minlength=len(sample.strata.values))
    for at, column in enumerate(sample.strata.columns):
        people = Counter[str]()
        for values, size in zip(sample.strata.values, sizes.tolist(), strict=True):
            people[values[at]] += size
        del people[UNKNOWN]
        known = {spelling_key(group[column]) for group in state.seen if column in group}
        new = {
            name: size
            for name, size in people.items()
            if spelling_key(name) not in known and _digest(state, column, name) not in state.unnamed
        }
        rare = [size for size in new.values() if size < FEWEST_PEOPLE]
        # Rare groups come with less rare ones, where each of people's own values comes once.
        are_personal = rare.count(1) > 0.75 * len(rare) or sum(rare) > len(rows) / 2
        if any(map(EMAIL.fullmatch, new)):
            found = "holds email addresses"
        elif are_personal and (
            len(rare) >= _MANY_NAMES or rare.count(1) >= max(FEWEST_PEOPLE, len(rows) / 2)
        ):
            found = f"has {len(rare):,} new values that fewer than {FEWEST_PEOPLE} people share"
        elif known and len(new) == len(people) > 1 and len(rows) >= FEWEST_PEOPLE:
            found = "has none of the groups that the monitor knows"
        else:
            continue
        raise InputError(
            f"The column {quote(column)} {found}, as when a file's columns have slipped. Mend the batch. "
            "If those are groups, write them as before, or merge the rare ones."
        )


def with_names_of(state: State, sample: Sample) -> State:
    """With their own names for the unnamed groups that are in these rows."""
    if state.scope is None or not state.unnamed:
        return state
    names: Names = {}
    for column in state.scope.columns:
        for name in {name for values in sample.strata.values for name in values}:
            if alias := state.unnamed.get(_digest(state, column, name)):
                names[column, alias] = name
    return _renamed(state, names)


def without_rare_names(state: State, stored: State) -> State:
    """`stored` is the state before the last batch. Names that it holds are no secret."""
    people = list(map(sum, zip_longest(*(batch.group_rows for batch in state.batches), fillvalue=0)))
    public = {pair for group in stored.seen for pair in group.items()}
    unnamed, names = dict(state.unnamed), Names()
    for group, size in zip(state.seen, people, strict=True):
        ((column, name), *others) = group.items()
        is_asked_for = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(state.terms.constraints))
        if not (others or size >= FEWEST_PEOPLE or (column, name) in public or is_asked_for):
            names[column, name] = unnamed.setdefault(
                _digest(state, column, name), f"unnamed {len(unnamed) + 1}"
            )
    *earlier, last = state.batches
    # A note on spellings quotes the name that they were read as.
    notes = [note for note in last.notes if not any(quote(name) in note for _, name in names)]
    return _renamed(replace(state, unnamed=unnamed, batches=[*earlier, replace(last, notes=notes)]), names)


def _digest(state: State, column: str, name: str) -> str:
    return f"{text_hashes([repr((column, spelling_key(name)))], state.salt)[0]:016x}"[:8]


def _renamed(state: State, names: Names) -> State:
    if state.scope is None or not names:
        return state

    def group(stored: dict[str, str]) -> dict[str, str]:
        return {column: names.get((column, name), name) for column, name in stored.items()}

    def tree(stored: Any) -> Any:
        if isinstance(stored, dict):
            return stored | {"group": group(stored["group"])}
        return list(map(tree, stored)) if isinstance(stored, list) else stored

    exclusions = [each | {"left_out": list(map(group, each["left_out"]))} for each in state.scope.cuts]
    scope = replace(state.scope, trees=tree(state.scope.trees), cuts=exclusions)
    return replace(state, scope=scope, seen=list(map(group, state.seen)))
