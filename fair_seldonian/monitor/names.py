"""A group's name is stored only once five people have shared it: a rarer one may be a person's own value.

Until then the group is watched under a stand-in, and known again by a salted digest.
"""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.identifiers import EMAIL
from ..data.sample import Sample
from ..errors import InputError
from ..guarantee.pools import FEWEST_PEOPLE
from ..guarantee.rows import UNKNOWN
from ..spelling import quote, spelling_key
from .hashes import text_hashes
from .state import State

_MANY_NAMES = 10

Names = dict[tuple[str, str], str]  # by column and present name


def refuse_slipped(state: State, dataset: Sample) -> None:
    """The message quotes no cell, since they may be people's."""
    rows = np.concatenate(dataset.roster.independent_rows(0))
    sizes = np.bincount(dataset.stratum[rows], minlength=len(dataset.strata.values))
    for at, column in enumerate(dataset.strata.columns):
        people = Counter[str]()
        for values, size in zip(dataset.strata.values, sizes.tolist(), strict=True):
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
            f"The sensitive column {quote(column)} {found}, as when a file's columns have slipped. Mend the batch. "
            "If those are groups, write them as before, or merge the rare ones."
        )


def with_names_of(state: State, dataset: Sample) -> State:
    """With their own names for the unnamed groups that are in these rows."""
    if state.scope is None or not state.unnamed:
        return state
    names: Names = {}
    for column in state.scope.columns:
        for name in {name for values in dataset.strata.values for name in values}:
            if stand_in := state.unnamed.get(_digest(state, column, name)):
                names[column, stand_in] = name
    return _renamed(state, names)


def without_rare_names(state: State, stored: State) -> State:
    """`stored` is the state before the last batch. Names that it holds are no secret."""
    people = np.zeros(len(state.seen), dtype=int)
    for batch in state.batches:
        people[: len(batch.group_rows)] += batch.group_rows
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

    cuts = [cut | {"left_out": list(map(group, cut["left_out"]))} for cut in state.scope.cuts]
    scope = replace(state.scope, trees=tree(state.scope.trees), cuts=cuts)
    return replace(state, scope=scope, seen=list(map(group, state.seen)))
