"""Reading the columns that the guarantee is about: labels, groups and decisions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import InputError
from ..spelling import listing, merge_spellings, quote, spelling_key
from .cell_text import MISSING, count
from .column import Column
from .numerals import matches
from .table import Table

_TRUTH = dict.fromkeys(("1", "yes", "on", "y"), True) | dict.fromkeys(("0", "no", "off", "n"), False)
# Up to 15 digits survive a float, and a leading zero marks a code.
_PLAIN_NUMBER = r"^[+-]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]\d\d)?$"


def describe_gap(column: Column) -> str | None:
    missing = column.among(MISSING)
    rows = int(column.counts[missing].sum())
    if not rows:
        return None
    return f"{quote(column.name)} is missing in {count(rows, 'row')} (first: {column.first(missing)})"


def require_complete(table: Table, positions: Sequence[int], *, drop: bool) -> None:
    """Refuse rows with no value in one of these columns, or with `drop`, remove them and note it."""
    incomplete = np.zeros(len(table.cells), dtype=bool)
    gaps = []
    for column in map(table.column, positions):
        if gap := describe_gap(column):
            incomplete |= column.among(MISSING)[column.codes]
            gaps.append(gap)
    if not gaps:
        return
    found = "; ".join(gaps)
    if incomplete.all():
        raise InputError(f"{found}. That leaves no rows.")
    if not drop:
        raise InputError(
            f"{found}. Fill in those values, remove rows that are not data, or set data.drop_missing=true "
            "to leave the rows out; the certificate then covers only the rest."
        )
    table.notes.append(f"Dropped {int(incomplete.sum()):,} of {len(incomplete):,} rows: {found}.")
    table.keep_rows(~incomplete)


def read_categories(table: Table, position: int, *, merged: bool = True) -> pd.Series:
    """A complete label or group column. Each number has one spelling, and with `merged` each text too."""
    column = table.column(position)
    texts, notes = column.texts.to_pylist(), []
    if column.is_boolean and set(texts) <= {"True", "False"}:
        values = column.among(frozenset({"true"}))
    elif matches(column.texts, _PLAIN_NUMBER).all():
        values = table.distinct_numbers(column)
        if (values == np.round(values)).all() and np.abs(values).max() < 2**53:
            values = values.astype(np.int64)
        notes = merge_spellings(column.name, texts, column.counts, values.tolist())[1]
    else:
        if merged:
            texts, notes = merge_spellings(column.name, texts, column.counts)
        values = np.array(texts, dtype=object)
    table.notes += notes
    return pd.Series(values[column.codes], name=column.name)


def find_positive(labels: pd.Series, positive: object) -> object:
    """The label that `data.positive` means, in the labels' own type."""
    classes = sorted(labels.unique().tolist())
    name, shown = quote(str(labels.name)), listing(classes, 10)
    if len(classes) != 2:
        hint = " For a label that is a number, set task=regression and data.range."
        raise InputError(
            f"the label {name} must have two classes, but has {len(classes):,}: {shown}."
            + hint * (labels.dtype.kind in "if" and len(classes) > 2)
        )
    if positive is None:
        if {spelling_key(label) for label in classes} != {"0", "1"}:
            raise InputError(
                f"the label {name} has the values {shown}. Say which is the positive one with data.positive."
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


def read_decisions(
    table: Table, position: int, labels: pd.Series, positive: object, threshold: float | None
) -> np.ndarray:
    """For each row, whether the decision is the positive label."""
    name = quote(table.names[position])
    if threshold is not None:
        scores = table.values(position, numeric=True)
        if np.isnan(scores).any():
            line = table.cells.index[np.argmax(np.isnan(scores))]
            raise InputError(
                f"column {name} has no score in {table.place} {line}. Fill in or empty the cell."
            )
        decisions = scores >= threshold
        if decisions.all() or not decisions.any():
            # A threshold on the wrong scale would be certified, since one decision for all is even-handed.
            raise InputError(
                f"data.threshold={threshold:g} gives every row the same decision: "
                f"{name} runs from {scores.min():g} to {scores.max():g}."
            )
        table.notes.append(f"A decision is {quote(str(positive))} where {name} is at least {threshold:g}.")
        return decisions
    written = read_categories(table, position)
    classes, values = sorted(labels.unique().tolist()), sorted(written.unique().tolist())
    meanings = {value: _match(value, classes) for value in values}
    if None in meanings.values():
        advice = (
            "If it is a score, set data.threshold: a score at or above it is the positive decision."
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
    return written.isin([value for value, label in meanings.items() if label == positive]).to_numpy()


def _is_truth(value: object) -> bool:
    return str(value).casefold().removesuffix(".") in ("true", "false")
