"""The user's two labels, and decisions given in them, as 0 and 1."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..spelling import listing, merge_spellings, spelling_key, value_text
from .favourable import adverse_name
from .frames import as_pandas

_RENUMBERED = (
    " If a tool has renumbered the labels, as cross_val_predict does for scores, give it y == {!r} and leave "
    "pos_label unset."
)
ABOUT_GAPS = ' With missing_labels="keep", a constraint that reads no label uses every row.'
_OF_KINDS = (
    " Name the favourable one with pos_label (data.positive), or if they are scores, give their threshold."
)
_NO_DECISION = ("?", "na", "n/a", "#n/a", "<na>", "nan", "null", "unknown", "missing")
_MOST_KINDS = 10  # of decision
_IF_CONTINUOUS = {
    "label": "for a regression, use SeldonianRegressor.",
    "decision": "for scores give their threshold, and for a regressor's predictions y_range.",
}
_IF_GUESSED = {
    "label": "a wrong guess would swap TPR and TNR.",
    "decision": "it is taken as the favourable one.",
}


def coded_column(
    values: Any, description: str, *, gap: str | None = None, advice: str = ""
) -> tuple[np.ndarray, list[Any]]:
    """Codes and the distinct values they stand for. A missing or blank value becomes `gap`, or else is an error."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
        if values.ndim != 1:
            raise InputError(f"{description} must be one column, but has the shape {values.shape}.")
    try:
        codes, uniques = pd.factorize(values)
    except TypeError:
        raise InputError(f"{description} holds values that are neither numbers nor text.") from None
    levels = [
        each.item() if isinstance(each, np.number | np.bool_ | np.str_) else each for each in list(uniques)
    ]
    blank = [at for at, level in enumerate(levels) if isinstance(level, str) and not level.strip()]
    missing = int((codes < 0).sum() + (np.isin(codes, blank).sum() if blank else 0))
    if missing and gap is not None:
        filled = [gap if at in blank else level for at, level in enumerate(levels)] + [gap] * bool(
            (codes < 0).any()
        )
        return np.where(codes < 0, len(levels), codes), filled
    if missing:
        raise InputError(
            f"{description} is missing (NaN or blank) in {missing:,} of {len(codes):,} rows. "
            f"Fill those in: if they are dropped, the promise covers only the rest.{advice}"
        )
    return codes, levels


def label_name(y: Any) -> str:
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None.")
    name = y.columns[0] if isinstance(y, pd.DataFrame) and y.shape[1] == 1 else getattr(y, "name", None)
    return "y" if name is None else str(name)


def without_gaps(y: Any) -> tuple[Any, np.ndarray]:
    """The labels that are known, and which rows have them."""
    name = label_name(y := as_pandas(y))
    codes, levels = coded_column(y, f"The label {name!r}", gap="")
    is_known = np.array([level != "" for level in levels], dtype=bool)[codes]
    if len(codes) and not is_known.any():
        raise InputError(f"The label {name!r} is missing in every row. Give no labels at all.")
    return pd.Series(np.array(levels, dtype=object)[codes[is_known]], name=name), is_known


def with_known_classes(found: list[Any], known: Sequence[Any]) -> list[Any]:
    """And the one that a batch happens to lack. A lone 0 or 1 implies the other."""
    keys = set(map(spelling_key, found))
    if not known and keys in ({"0"}, {"1"}):
        known = (False, True) if isinstance(found[0], bool) else (0, 1)
    return found + [each for each in known if spelling_key(each) not in keys]


def read_labels(
    y: Any, pos_label: Any, known: Sequence[Any] | None = None, role: str = "label"
) -> tuple[np.ndarray, tuple[Any, Any], str, list[str]]:
    """0/1 labels, the (negative, positive) classes, the column's name, and notes. With `known`, one may be absent."""
    name = label_name(y := as_pandas(y))
    codes, levels = coded_column(y, f"The {role} {name!r}", advice=ABOUT_GAPS if role == "label" else "")
    if len(codes) == 0:
        raise InputError("There are no rows: found 0 sample(s).")
    if any(isinstance(level, complex) for level in levels):
        raise InputError(f"Complex data not supported, as in the label {name!r}.")
    notes: list[str] = []
    if len(levels) > 2 or known:  # two values are the two classes, however alike they are spelled
        texts = list(map(value_text, levels))
        chosen, notes = merge_spellings(name, texts, np.bincount(codes))
        merged, kept = pd.factorize(np.array(chosen, dtype=object))
        as_given = dict(zip(texts, levels, strict=True))
        codes, levels = merged[codes], [as_given[text] for text in kept]
    levels = levels if known is None else with_known_classes(levels, known)
    found = listing(sorted(levels, key=value_text))
    if len(levels) != 2:
        is_continuous = any(isinstance(level, float) and not level.is_integer() for level in levels)
        raise InputError(
            f"The {role} {name!r} has {len(levels):,} class{'es' * (len(levels) > 1)}: {found}. "
            "Only binary classification is supported."
            + f" These look continuous: {_IF_CONTINUOUS[role]}" * is_continuous
            + (_OF_KINDS if role == "decision" and len(levels) > 2 and not is_continuous else "")
        )
    if pos_label is None and set(map(spelling_key, levels)) != {"0", "1"}:
        raise InputError(
            f"The {role} {name!r} has the classes {found}. Say which is positive with pos_label= "
            f"(on the command line, data.positive=): {_IF_GUESSED[role]}"
        )
    positive = position_of(1 if pos_label is None else pos_label, levels)
    if positive is None:
        raise InputError(
            f"The positive label {pos_label!r} is not one of the classes of {name!r}: {found}."
            + _RENUMBERED.format(pos_label) * (set(levels) == {0, 1} and role == "label")
        )
    return (codes == positive).astype(np.int8), (levels[1 - positive], levels[positive]), name, notes


def classes_without_labels(pos_label: Any, known: Any = None) -> tuple[Any, Any]:
    """The (negative, positive) decisions, when only a trained model's `known` classes or `pos_label` name them."""
    if known is not None:
        return read_labels(pd.Series(known, name="classes_"), pos_label)[1]
    if pos_label is None:
        return 0, 1
    if not isinstance(pos_label, str) and pos_label in (0, 1):
        return (
            (not pos_label, bool(pos_label))
            if isinstance(pos_label, bool | np.bool_)
            else (1 - int(pos_label), int(pos_label))
        )
    return f"not {value_text(pos_label)}", value_text(pos_label)


def kinds_of_decision(
    y_pred: Any, pos_label: Any, known: Sequence[Any], classes: Sequence[Any] = ()
) -> list[Any]:
    """Where there are over two and the favourable one is named, them all, with that one second. Otherwise none.

    `known` are those of a monitor's earlier batches, and `classes` the label's.
    """
    if pos_label is None:
        return []
    written = dict(sorted({spelling_key(each): each for each in coded_column(y_pred, "y_pred")[1]}.items()))
    kinds, positive = {spelling_key(each): each for each in (*known, *classes)}, spelling_key(pos_label)
    if written.keys() - kinds.keys():
        if positive not in written or len(written) > _MOST_KINDS:  # a new kind may be that one, reworded
            return []
        numbers = pd.to_numeric(pd.Series(list(written)), errors="coerce")
        if numbers.count() > 3 or (numbers % 1 > 0).any():  # scores that lack their threshold
            return []
        if len(written) <= 2 and (numbers.count() or not known):  # the same two, coded otherwise
            return []
    if (len(kinds | written) > 2) and (
        doubtful := [each for key, each in written.items() if _is_doubtful(key, positive)]
    ):
        raise InputError(
            f"Among the decisions, {listing(doubtful)} could be {pos_label!r} or no decision at all. Write each kind of "
            "decision in one way, and fill in those that are missing."
        )
    kinds = kinds | written | kinds
    if len(kinds) <= 2 or positive not in kinds:
        return []
    first, *others = (each for key, each in kinds.items() if key != positive)
    return [first, kinds[positive], *others]


def lone_decision(y_pred: Any, pos_label: Any) -> tuple[Any, Any] | None:
    """The classes of a quiet first batch, in which every row has the same word. A later one will show both."""
    written = coded_column(y_pred, "y_pred")[1]
    if len(written) != 1 or not (isinstance(written[0], str) and isinstance(pos_label, str)):
        return None
    kind, positive = spelling_key(written[0]), spelling_key(pos_label)
    if kind == positive:
        return f"not {pos_label}", pos_label
    return None if _is_doubtful(kind, positive) else (written[0], pos_label)


def _is_doubtful(kind: str, positive: str) -> bool:
    """Whether it is a gap, or so like the favourable decision that it may be that one."""
    is_alike = kind[:4] == positive[:4] or SequenceMatcher(None, kind, positive).ratio() >= 0.8
    return kind in _NO_DECISION or (kind != positive and is_alike and not adverse_name([kind]))


def read_decisions(y_pred: Any, classes: Sequence[Any], n_rows: int) -> np.ndarray:
    """Whether each decision is the positive label. For labels other than 0 and 1, True means that it is."""
    codes, levels = coded_column(y_pred, "y_pred")
    if len(codes) != n_rows:
        raise InputError(f"y_pred has {len(codes):,} rows but y_true has {n_rows:,}.")
    if all(isinstance(level, bool) for level in levels) and not isinstance(classes[0], bool):
        if spelling_key(classes[1]) == "0" or spelling_key(classes[0]) == "1":
            raise InputError(
                f"y_pred holds booleans and the positive label is {classes[1]!r}, so True could mean either "
                f"label. Give the decisions as {listing(classes)}."
            )
        return np.array(levels)[codes]
    positions = [position_of(level, list(classes)) for level in levels]
    strangers = [level for level, position in zip(levels, positions, strict=True) if position is None]
    if strangers:
        raise InputError(
            f"y_pred must hold decisions in the labels' values ({listing(classes)}), but has "
            f"{listing(strangers, 5)}. Turn scores into decisions with their threshold (data.threshold). "
            "For more than two kinds of decision, name the favourable one with pos_label (data.positive)."
        )
    return (np.array(positions) == 1)[codes]


def in_sorted_order(classes: Sequence[Any]) -> list[Any]:
    """As scikit-learn has them. It cannot sort a number and a text, which stay as they are."""
    try:
        return sorted(classes)
    except TypeError:
        return list(classes)


def position_of(value: Any, levels: list[Any]) -> int | None:
    for spelling in (value_text, spelling_key):
        matches = [at for at, level in enumerate(levels) if spelling(level) == spelling(value)]
        if len(matches) == 1:
            return matches[0]
    return None
