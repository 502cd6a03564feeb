"""Columns in the roles that the guarantee is about: labels, groups, decisions and features."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.labels import merge_spellings
from ..errors import InputError
from ..findings import Finding, finding, sentences
from ..spelling import is_worded_as, listing, quote, spelling_key
from .cells import NA_VALUES
from .column import BOOLEAN_VALUES, Column, matches
from .table import Table

_BOOLEANS = dict.fromkeys(("1", "yes", "on", "y"), True) | dict.fromkeys(("0", "no", "off", "n"), False)
# Up to 15 digits survive a float, and a leading zero marks a code.
_PLAIN_NUMBER = r"^[+-]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]\d\d)?$"
_ABOUT_GROUPS = (
    " With missing_groups=keep, rows with no group are counted, and compared in the other sensitive columns."
    " data.unknown_groups lists the words that mean no group."
)
_ABOUT_LABELS = " With data.missing_labels=keep, a constraint that reads no label uses every row."

_WHY = "In train, the candidate rows alone decide how a column is read."


def _is_missing(column: Column, wordings: Collection[str]) -> np.ndarray:
    """For each unique cell."""
    missing = column.isin(NA_VALUES)
    if wordings:
        return missing | is_worded_as(column.texts.to_pylist(), wordings)
    return missing


def describe_missing(column: Column, wordings: Collection[str] = ()) -> Finding | None:
    missing = _is_missing(column, wordings)
    rows = int(column.counts[missing].sum())
    if not rows:
        return None
    return finding("value_missing", column=column.name, count=rows, first=column.first(missing))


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
    missing = {}
    for position in (*positions, *groups):
        column = table.column(position)
        wordings = unknown_groups if position in groups else ()
        description = describe_missing(column, wordings)
        if description:
            incomplete |= _is_missing(column, wordings)[column.codes]
            missing[position] = description
    if not missing:
        return
    found = "; ".join(sentences(missing.values()))
    if incomplete.all():
        raise InputError(f"{found}. That leaves no rows.")
    if not drop:
        advice = ""
        if missing.keys() & set(groups):
            advice += _ABOUT_GROUPS
        if label in missing:
            advice += _ABOUT_LABELS
        raise InputError(
            f"{found}. Fill in those values, remove rows that are not data, or set data.drop_missing=true "
            f"to leave the rows out of whatever needs the value; that then covers only the rest.{advice}"
        )
    table.notes.append(
        finding("rows_dropped", count=incomplete.sum(), rows=len(incomplete), missing=list(missing.values()))
    )
    table.keep_rows(~incomplete)


def read_categories(table: Table, position: int, *, merged: bool = True) -> pd.Series:
    """A label or group column. Each number has one spelling, and with `merged` each text too. Missing is empty."""
    column = table.column(position)
    is_missing = column.isin(NA_VALUES)
    texts = column.texts.filter(~is_missing).to_pylist()
    counts = column.counts[~is_missing]
    notes: list[Finding] = []
    if column.is_boolean and set(texts) <= {"True", "False"}:
        values = column.isin(frozenset({"true"}))[~is_missing]
    elif texts and matches(column.texts, _PLAIN_NUMBER)[~is_missing].all():
        values = table.unique_numbers(column)[~is_missing]
        if (values == np.round(values)).all() and np.abs(values).max() < 2**53:
            values = values.astype(np.int64)
        notes = merge_spellings(column.name, texts, counts, values.tolist())[1]
    else:
        if merged:
            texts, notes = merge_spellings(column.name, texts, counts)
        values = np.array(texts, dtype=object)
    if is_missing.any():
        filled = np.full(len(is_missing), "", dtype=object)
        filled[~is_missing] = values
        values = filled
    table.notes += notes
    return pd.Series(values[column.codes], name=column.name)


def read_group_column(table: Table, position: int, *, is_banded: bool) -> pd.Series:
    """A quantity that is to be cut into bands may be written as any number is."""
    if is_banded and table.is_numeric(position):
        return pd.Series(table.values(position, numeric=True), name=table.names[position])
    return read_categories(table, position, merged=False)


def find_positive(classes: Sequence[Any], column: object, positive: object, role: str = "label") -> object:
    """The one of a column's classes that `data.positive` means."""
    name = quote(str(column))
    shown = listing(classes, 10)
    if len(classes) > 2 or (len(classes) < 2 and role == "decision" and positive is not None):
        found = None if positive is None else _match(positive, classes)
        return positive if found is None else found  # the library says whether they are classes
    if len(classes) < 2:
        raise InputError(
            f"the {role} {name} must have two classes or more, but has {len(classes):,}: {shown}."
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
    has_other_classes = bool(set(keys) - set(_BOOLEANS))
    is_number_for_boolean = _is_boolean(value) and key in keys and not _is_boolean(classes[keys.index(key)])
    if is_number_for_boolean and has_other_classes:
        return None  # among the codes 1 and 2, true could mean either
    if keys.count(key) == 1:
        return classes[keys.index(key)]
    spaceless = [own.replace(" ", "") for own in keys]
    spaceless_key = key.replace(" ", "")
    if spaceless.count(spaceless_key) == 1:
        return classes[spaceless.index(spaceless_key)]
    # YAML turns yes and on into true, so a truth value finds its like, if both classes are truth values.
    truths = [_BOOLEANS.get(own) for own in keys]
    if key in _BOOLEANS and set(truths) == {True, False}:
        return classes[truths.index(_BOOLEANS[key])]
    return None


def read_scores(table: Table, position: int) -> np.ndarray:
    scores = table.values(position, numeric=True)
    if np.isnan(scores).any():
        line = table.cells.index[np.argmax(np.isnan(scores))]
        raise InputError(
            f"column {quote(table.names[position])} has no score in {table.place} {line}. Fill in or empty the cell."
        )
    return scores


def read_decisions(
    table: Table, position: int, written: pd.Series, classes: Sequence[object], positive: object
) -> pd.Series:
    """Each row's decision, as the label's class that it stands for if there is one."""
    name = quote(table.names[position])
    values = sorted(written.unique().tolist())
    meanings = {}
    for value in values:
        label = _match(value, classes)
        if label is not None:
            meanings[value] = label
    if not meanings:
        if table.column(position).is_numeric:
            advice = "If it is a score, set threshold: a score at or above it is the positive decision."
        else:
            advice = "Write the decisions in the label's values."
        raise InputError(
            f"the decisions in {name} are {listing(values, 10)}, "
            f"but the label has {listing(classes)}. {advice}"
        )
    for value, label in meanings.items():
        # 1 for True is a translation too: under data.positive=false it could mean either label.
        if spelling_key(value) != spelling_key(label) or _is_boolean(value) != _is_boolean(label):
            if _BOOLEANS.get(spelling_key(positive)) is False:
                raise InputError(
                    f"{quote(str(value))} in {name} could mean the label {quote(str(label))} or the other, "
                    f"since the positive label is {quote(str(positive))}. Write the decisions in the label's "
                    "values, or set threshold=1 if 1 is the positive decision."
                )
            table.notes.append(
                finding("decision_read_as", column=table.names[position], value=str(value), label=str(label))
            )
    return written.map({value: meanings.get(value, value) for value in values})


def _is_boolean(value: object) -> bool:
    return str(value).casefold().removesuffix(".") in ("true", "false")


class CandidateSchema:
    """How each column is read, by the candidate rows alone, or one safety cell could change the selection.

    A safety cell that does not fit that reading is an error. It never brings about another reading.
    """

    def __init__(self, table: Table, rows: np.ndarray) -> None:
        self._table = table
        self._rows = rows
        self._candidates = table.take(rows)

    def is_numeric(self, position: int, *, is_encoded: bool) -> bool:
        """`is_encoded` says that only our encoder will see it, which leaves out an empty column of any kind."""
        if is_encoded and self._candidates.column(position).is_empty:
            return self._table.is_numeric(position)
        return self._candidates.is_numeric(position)

    def feature(self, position: int, *, numeric: bool) -> np.ndarray:
        table = self._table
        own = self._candidates.column(position)
        column = table.column(position)
        if not numeric:
            table.notes += column.note_text_among_numbers()
            return table.values(position, numeric=False)
        if own.is_boolean and not column.is_boolean:
            stray = column.first(~column.isin(BOOLEAN_VALUES | NA_VALUES))
            raise InputError(
                f"column {quote(column.name)} should hold true or false but has {stray}. "
                f"Correct or empty the cell. {_WHY}"
            )
        try:
            values = column.numbers(table.decimal, lambda _: self._decimal_mark(own, column))
        except InputError as error:
            message = f"{error} {_WHY}"
            if not column.is_numeric:
                message += " For categories, put a letter before every value."
            raise InputError(message) from None
        table.notes += column.notes(numeric=True)
        return values[column.codes]

    def _decimal_mark(self, own: Column, column: Column) -> str:
        doubtful = (each for each in (own, column) if each.numerals.is_ambiguous.any())
        marks = {self._candidates.infer_decimal(each, own.decimal_marks()) for each in doubtful}
        if len(marks) > 1:
            raise column.ambiguity_error()
        return marks.pop()

    def check_group(self, position: int, as_written: pd.Series) -> None:
        own = read_categories(self._candidates, position, merged=False).unique()
        if set(map(spelling_key, own)) != set(map(spelling_key, as_written.iloc[self._rows].unique())):
            column = self._table.column(position)
            stray = column.first(~np.isin(column.texts, self._candidates.column(position).texts))
            raise InputError(
                f"the groups in {quote(column.name)} are numbers, but {stray} would change how they are read. "
                f"Correct the cell, or write each group in one way. {_WHY}"
            )

    def check_guessed_encoding(self) -> None:
        """One byte that is not UTF-8 would turn every other row's accents into other letters."""
        if self._table.encoding != "cp1252":
            return
        texts = [*self._table.header]
        for _, cells in self._candidates.cells.items():
            unique = pa.array(cells.unique())
            texts += unique.filter(matches(unique, r"[^\x00-\x7f]")).to_pylist()
        text = "\n".join(texts)
        if not text.isascii() and _is_utf_8(text):
            raise InputError(
                "the candidate rows are in UTF-8, but the file as a whole is not. Save it in one encoding; "
                f"data.encoding=utf-8 names the first line at fault. {_WHY}"
            )


def _is_utf_8(text: str) -> bool:
    try:
        text.encode("cp1252").decode()
    except UnicodeError:
        return False
    return True
