"""Reading the columns that the guarantee is about: labels, groups and decisions."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..spelling import is_worded_as, listing, merge_spellings, quote, spelling_key
from .cell_text import MISSING, count
from .column import Column
from .numerals import matches
from .table import Table

_TRUTH = dict.fromkeys(("1", "yes", "on", "y"), True) | dict.fromkeys(("0", "no", "off", "n"), False)
# Up to 15 digits survive a float, and a leading zero marks a code.
_PLAIN_NUMBER = r"^[+-]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]\d\d)?$"
_ABOUT_GROUPS = (
    " With missing_groups=keep, rows with no group are counted, and compared in the other sensitive columns."
    " data.unknown_groups lists the words that mean no group."
)
_ABOUT_LABELS = " With data.missing_labels=keep, a constraint that reads no label uses every row."
_IF_NUMBERS = {
    "label": "For a label that is a number, set task=regression and data.range.",
    "decision": "If it is a score, set data.threshold: a score at or above it is the positive decision.",
}


def _gaps(column: Column, wordings: Collection[str]) -> np.ndarray:
    """For each distinct cell."""
    missing = column.among(MISSING)
    return missing | is_worded_as(column.texts.to_pylist(), wordings) if wordings else missing


def describe_gap(column: Column, wordings: Collection[str] = ()) -> str | None:
    missing = _gaps(column, wordings)
    rows = int(column.counts[missing].sum())
    if not rows:
        return None
    return f"{quote(column.name)} is missing in {count(rows, 'row')} (first: {column.first(missing)})"


def require_complete(
    table: Table,
    positions: Sequence[int],
    *,
    drop: bool,
    label: int | None = None,
    groups: Sequence[int] = (),
    unknown_groups: Collection[str] = (),
) -> None:
    """Refuse rows with no value in one of these columns or `groups`, or with `drop`, remove them and note it."""
    incomplete = np.zeros(len(table.cells), dtype=bool)
    gaps = {}
    for position in (*positions, *groups):
        column, wordings = table.column(position), unknown_groups if position in groups else ()
        if gap := describe_gap(column, wordings):
            incomplete |= _gaps(column, wordings)[column.codes]
            gaps[position] = gap
    if not gaps:
        return
    found = "; ".join(gaps.values())
    if incomplete.all():
        raise InputError(f"{found}. That leaves no rows.")
    if not drop:
        advice = _ABOUT_GROUPS if gaps.keys() & set(groups) else ""
        advice += _ABOUT_LABELS if label in gaps else ""
        raise InputError(
            f"{found}. Fill in those values, remove rows that are not data, or set data.drop_missing=true "
            f"to leave the rows out of whatever needs the value; that then covers only the rest.{advice}"
        )
    table.notes.append(f"Dropped {int(incomplete.sum()):,} of {len(incomplete):,} rows: {found}.")
    table.keep_rows(~incomplete)


def read_categories(table: Table, position: int, *, merged: bool = True) -> pd.Series:
    """A label or group column. Each number has one spelling, and with `merged` each text too. A gap is empty."""
    column = table.column(position)
    is_gap, notes = column.among(MISSING), list[str]()
    texts, counts = column.texts.filter(~is_gap).to_pylist(), column.counts[~is_gap]
    if column.is_boolean and set(texts) <= {"True", "False"}:
        values = column.among(frozenset({"true"}))[~is_gap]
    elif texts and matches(column.texts, _PLAIN_NUMBER)[~is_gap].all():
        values = table.distinct_numbers(column)[~is_gap]
        if (values == np.round(values)).all() and np.abs(values).max() < 2**53:
            values = values.astype(np.int64)
        notes = merge_spellings(column.name, texts, counts, values.tolist())[1]
    else:
        if merged:
            texts, notes = merge_spellings(column.name, texts, counts)
        values = np.array(texts, dtype=object)
    if is_gap.any():
        filled = np.full(len(is_gap), "", dtype=object)
        filled[~is_gap] = values
        values = filled
    table.notes += notes
    return pd.Series(values[column.codes], name=column.name)


def find_positive(classes: Sequence[Any], column: object, positive: object, role: str = "label") -> object:
    """The one of a column's classes that `data.positive` means."""
    name, shown = quote(str(column)), listing(classes, 10)
    if len(classes) != 2 and role == "decision" and positive is not None:
        found = _match(positive, classes)
        return positive if found is None else found  # the library says whether they are kinds of decision
    if len(classes) != 2:
        are_numbers = len(classes) > 2 and all(isinstance(each, int | float) for each in classes)
        raise InputError(
            f"the {role} {name} must have two classes, but has {len(classes):,}: {shown}."
            + f" {_IF_NUMBERS[role]}" * are_numbers
        )
    if positive is None:
        if {spelling_key(label) for label in classes} != {"0", "1"}:
            raise InputError(
                f"the {role} {name} has the values {shown}. Say which is the positive one with data.positive."
            )
        positive = True
    found = _match(positive, classes)
    if found is None:
        raise InputError(f"data.positive={positive} is not a value of {name}, which has {shown}.")
    return found


def _match(value: object, classes: Sequence[object]) -> object | None:
    keys = [spelling_key(label) for label in classes]
    key = spelling_key(value)
    if (
        _is_truth(value)
        and key in keys
        and not _is_truth(classes[keys.index(key)])
        and set(keys) - set(_TRUTH)
    ):
        return None  # among the codes 1 and 2, true could mean either
    for same in (lambda own: own == key, lambda own: own.replace(" ", "") == key.replace(" ", "")):
        if sum(map(same, keys)) == 1:
            return next(label for label, own in zip(classes, keys, strict=True) if same(own))
    # YAML turns yes and on into true, so a truth value finds its like, if both classes are truth values.
    truths = [_TRUTH.get(own) for own in keys]
    if key in _TRUTH and set(truths) == {True, False}:
        return classes[truths.index(_TRUTH[key])]
    return None


def read_scores(table: Table, position: int) -> np.ndarray:
    scores = table.values(position, numeric=True)
    if np.isnan(scores).any():
        line = table.cells.index[np.argmax(np.isnan(scores))]
        raise InputError(
            f"column {quote(table.names[position])} has no score in {table.place} {line}. Fill in or empty the cell."
        )
    return scores


def read_decisions(table: Table, position: int, classes: Sequence[object], positive: object) -> pd.Series:
    """Each row's decision, as the label's class that it stands for if there is one."""
    name, written = quote(table.names[position]), read_categories(table, position)
    values = sorted(written.unique().tolist())
    meanings = {value: label for value in values if (label := _match(value, classes)) is not None}
    if not meanings:
        advice = (
            _IF_NUMBERS["decision"]
            if table.column(position).is_numeric
            else "Write the decisions in the label's values."
        )
        raise InputError(
            f"the decisions in {name} are {listing(values, 10)}, "
            f"but the label has {listing(classes)}. {advice}"
        )
    for value, label in meanings.items():
        # 1 for True is a translation too: under data.positive=false it could mean either label.
        if spelling_key(value) != spelling_key(label) or _is_truth(value) != _is_truth(label):
            if _TRUTH.get(spelling_key(positive)) is False:
                raise InputError(
                    f"{quote(str(value))} in {name} could mean the label {quote(str(label))} or the other, "
                    f"since the positive label is {quote(str(positive))}. Write the decisions in the label's "
                    "values, or set data.threshold=1 if 1 is the positive decision."
                )
            table.notes.append(f"In {name}, read {quote(str(value))} as {quote(str(label))}.")
    return written.map({value: meanings.get(value, value) for value in values})


def _is_truth(value: object) -> bool:
    return str(value).casefold().removesuffix(".") in ("true", "false")
