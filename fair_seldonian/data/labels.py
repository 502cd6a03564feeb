"""The user's labels: classes as codes, or numbers in a declared range."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding, finding, first_few
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..spelling import count, listing, spelling_key, value_text, words_of
from .encoder import number_of
from .features import as_pandas

_RENUMBERED = (
    " If a tool has renumbered the labels, as cross_val_predict does for scores, give it y == {!r} and leave "
    "pos_label unset."
)
ABOUT_GAPS = ' With missing_labels="keep", a constraint that reads no label uses every row.'
MAX_CLASSES = 20
_RARE = 0.04  # of the rows. In a toy table, a class of one row is no slip.
_MOST_NUMBERED_DECISIONS = 5  # with no labels to show the classes, more are scores that lack their threshold
NO_DECISION = ("?", "na", "n/a", "#n/a", "<na>", "nan", "null", "unknown", "missing")
_IF_CONTINUOUS = {
    "label": "for a regression, set task=regression (in Python, use SeldonianRegressor) and give its range.",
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
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise InputError(f"{description} must be one column, but has the shape {values.shape}.")
    try:
        codes, uniques = pd.factorize(as_pandas(values))
    except TypeError:
        raise InputError(f"{description} holds values that are neither numbers nor text.") from None
    levels = [
        each.item() if isinstance(each, np.number | np.bool_ | np.str_) else each for each in list(uniques)
    ]
    blank = [at for at, level in enumerate(levels) if isinstance(level, str) and not level.strip()]
    missing = int((codes < 0).sum() + (np.isin(codes, blank).sum() if blank else 0))
    if missing and gap is not None:
        filled = [gap if at in blank else level for at, level in enumerate(levels)]
        if (codes < 0).any():
            filled.append(gap)
        return np.where(codes < 0, len(levels), codes), filled
    if missing:
        raise InputError(
            f"{description} is missing (NaN or blank) in {missing:,} of {len(codes):,} rows. "
            f"Fill those in: if they are dropped, the promise covers only the rest.{advice}"
        )
    return codes, levels


def merge_spellings(
    column: str, texts: Sequence[str], rows: Iterable[int], keys: Iterable[object] | None = None
) -> tuple[list[str], list[Finding]]:
    """For each text the commonest spelling of its value, and a note if any were merged."""
    keys = list(map(spelling_key, texts) if keys is None else keys)
    spellings: dict[object, Counter[str]] = defaultdict(Counter)
    for key, text, size in zip(keys, texts, rows, strict=True):
        spellings[key][text] += int(size)
    chosen = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in spellings.items()}
    merges = [
        finding("spelled_as", spellings=first_few(sorted(set(counts) - {chosen[key]})), value=chosen[key])
        for key, counts in spellings.items()
        if len(counts) > 1
    ]
    merges.sort(key=lambda each: each.figures["spellings"][0])
    merged = [chosen[key] for key in keys]
    if not merges:
        return merged, []
    return merged, [finding("spellings_merged", column=column, merges=merges)]


def label_name(y: Any) -> str:
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None.")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        name = y.columns[0]
    else:
        name = getattr(y, "name", None)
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


class SeveralClasses(tuple[Any, ...]):
    """Three or more, in sorted order. Other kinds of decision beside two classes are a plain sequence."""


def read_labels(
    y: Any, pos_label: Any, known: Sequence[Any] | None = None, role: str = "label"
) -> tuple[np.ndarray, tuple[Any, ...], str, list[Finding]]:
    """Codes, the classes, the column's name, and notes. Two classes are (negative, positive).

    With `known` classes, some may be absent.
    """
    name = label_name(y := as_pandas(y))
    codes, levels = coded_column(y, f"The {role} {name!r}", advice=ABOUT_GAPS if role == "label" else "")
    if len(codes) == 0:
        raise InputError("There are no rows: found 0 sample(s).")
    if any(isinstance(level, complex) for level in levels):
        raise InputError(f"Complex data not supported, as in the label {name!r}.")
    notes: list[Finding] = []
    if len(levels) > 2 or known:  # two values are the two classes, however alike they are spelled
        texts = list(map(value_text, levels))
        chosen, notes = merge_spellings(name, texts, np.bincount(codes))
        merged, kept = pd.factorize(np.array(chosen, dtype=object))
        as_given = dict(zip(texts, levels, strict=True))
        codes, levels = merged[codes], [as_given[text] for text in kept]
    if isinstance(known, SeveralClasses) or (len(levels) > 2 and not known):
        classes = known or _several(levels, np.bincount(codes), pos_label, role, name)
        return (
            places_among(classes, levels, f"The {role} {name!r}")[codes],
            SeveralClasses(classes),
            name,
            notes,
        )
    if known is not None:
        levels = with_known_classes(levels, known)
    found = listing(sorted(levels, key=value_text))
    if len(levels) != 2:
        noun = "classes" if len(levels) > 1 else "class"
        raise InputError(f"The {role} {name!r} has {len(levels):,} {noun}: {found}. It should have two.")
    if pos_label is None and set(map(spelling_key, levels)) != {"0", "1"}:
        raise InputError(
            f"The {role} {name!r} has the classes {found}. Say which is positive with pos_label= "
            f"(on the command line, data.positive=): {_IF_GUESSED[role]}"
        )
    positive = position_of(1 if pos_label is None else pos_label, levels)
    if positive is None:
        message = f"The positive label {pos_label!r} is not one of the classes of {name!r}: {found}."
        if set(levels) == {0, 1} and role == "label":
            message += _RENUMBERED.format(pos_label)
        raise InputError(message)
    return (codes == positive).astype(np.int8), (levels[1 - positive], levels[positive]), name, notes


def _several(levels: list[Any], rows: np.ndarray, pos_label: Any, role: str, name: str) -> list[Any]:
    """Refuses values that are more likely numbers, gaps or slips than classes."""
    found = f"The {role} {name!r} has {len(levels):,} classes: {listing(sorted(levels, key=value_text), 10)}."
    numbers = [each for each in levels if isinstance(each, Real)]
    most = _MOST_NUMBERED_DECISIONS if role == "decision" and numbers else MAX_CLASSES
    if any(each % 1 for each in numbers) or (numbers and len(levels) > most):
        raise InputError(f"{found} These look continuous: {_IF_CONTINUOUS[role]}")
    if len(levels) > most:
        raise InputError(f"{found} The limit is {most}.")
    if gaps := [each for each in levels if spelling_key(each) in NO_DECISION]:
        raise InputError(
            f"{found} Of those, {listing(gaps)} reads as a gap. Fill it in, or rename it if it is a class."
        )
    if rows.min() < min(FEWEST_PEOPLE, _RARE * rows.sum()):
        raise InputError(
            f"{found} The class {listing([levels[rows.argmin()]])} is seen in only {count(int(rows.min()), 'row')}. "
            "Correct it, or merge it with another."
        )
    keys = sorted(key for key in map(spelling_key, levels) if key.isalpha())
    positive = "" if pos_label is None else spelling_key(pos_label)
    if positive in keys and any(
        a != b and a.startswith(b) for key in keys for a, b in permutations([key, positive])
    ):
        raise InputError(
            f"{found} Another could be a spelling of {pos_label!r}. Write each class in one way."
        )
    return in_sorted_order(sorted(levels, key=value_text))


def places_among(classes: Sequence[Any], levels: Sequence[Any], description: str) -> np.ndarray:
    places = [position_of(each, list(classes)) for each in levels]
    if strangers := [each for each, at in zip(levels, places, strict=True) if at is None]:
        raise InputError(
            f"{description} has {listing(strangers, 5)}, but the classes are {listing(classes)}."
        )
    return np.array(places, dtype=np.int8)


def classes_without_labels(pos_label: Any, known: Any = None) -> tuple[Any, ...]:
    """The (negative, positive) decisions, when only a trained model's `known` classes or `pos_label` name them."""
    if known is not None:
        several = SeveralClasses(in_sorted_order(known)) if len(known) > 2 else None
        return read_labels(pd.Series(known, name="classes_"), pos_label, several)[1]
    if pos_label is None:
        return 0, 1
    if isinstance(pos_label, bool | np.bool_):
        return not pos_label, bool(pos_label)
    if not isinstance(pos_label, str) and pos_label in (0, 1):
        return 1 - int(pos_label), int(pos_label)
    return f"not {value_text(pos_label)}", value_text(pos_label)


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


_FARTHEST, _NARROWEST = 1e15, 1e-6  # past these, floating point could not test squared errors faithfully
ABOUT_LABELS = "Correct them, or declare a range that holds every label that could occur, on fresh rows."
ABOUT_PREDICTIONS = (
    "The promise needs every prediction inside it: clip them in the deployed model, and audit those."
)


def checked_range(y_range: Any) -> tuple[float, float]:
    if y_range is None:
        raise InputError(
            "A regression needs the range that any label could take, as in y_range=(0, 4) or, on the command line, "
            "'data.range=[0,4]'. Take it from what the label means: one read from these rows would void the promise."
        )
    ends = []
    if isinstance(y_range, Iterable) and not isinstance(y_range, str | dict | set):
        ends = list(y_range)
    are_numbers = len(ends) == 2 and all(isinstance(end, Real) and not isinstance(end, bool) for end in ends)
    if not (are_numbers and -_FARTHEST <= ends[0] < ends[1] <= _FARTHEST):
        raise InputError(
            f"y_range (data.range) must be two finite numbers, the lower first and neither beyond {_FARTHEST:g}, "
            f"not {y_range!r}."
        )
    low, high = map(float, ends)
    if high - low < _NARROWEST * max(1, abs(low) / 1000, abs(high) / 1000):
        raise InputError(f"The range {low!r} to {high!r} is too narrow to compute with. Rescale the label.")
    return low, high


def read_numbers(column: Any, description: str, why: str) -> np.ndarray:
    is_plain = (
        isinstance(column, pd.Series | np.ndarray) and column.ndim == 1 and str(column.dtype) == "float64"
    )
    if is_plain and not np.isnan(column).any():
        return np.array(column)
    codes, levels = coded_column(column, description)
    if any(isinstance(level, complex) for level in levels):
        raise InputError(f"Complex data not supported: {description} holds some.")
    numbers = [level if isinstance(level, float) else number_of(level) for level in levels]
    if None in numbers:
        raise InputError(f"{description} must hold numbers {why}, but has {levels[numbers.index(None)]!r}.")
    return np.array(numbers, dtype=float)[codes]


def numbers_within(column: Any, y_range: tuple[float, float], description: str, advice: str) -> np.ndarray:
    values, (low, high) = read_numbers(column, description, "for a regression"), y_range
    if (outside := ~((low <= values) & (values <= high))).any():
        first = int(np.argmax(outside))
        raise InputError(
            f"{description} lies outside the declared range, {low:.15g} to {high:.15g}, in {outside.sum():,} of "
            f"{len(values):,} rows (first: {float(values[first])!r}, in row {first + 1:,}). {advice}"
        )
    return values


_GOOD = "approv|accept|admit|hire|grant|select|offer|promot|pass|repaid|paid|success|qualif|eligib|favo|good"
_FAVOURABLE = re.compile(rf"\b({_GOOD})")
_ADVERSE = re.compile(
    r"\b(no|not|non|bad|deny|risk|risky|pd|npl|late|lost|loss|fired|block(ed)?|exclu\w+|fail\w*)\b"
    rf"|(not|non|un|dis|\bin)({_GOOD})"
    r"|denie|denial|reject|declin|refus|default|delinq|dlq|arrear|bankrupt|foreclos|fraud|flagged|churn|attrit"
    r"|terminat|dismiss|evict|suspen|expel|banned|blacklist|revok|cancel|withdr|adverse|recid|reoffen|arrest|detain"
    r"|detention|convict|violat|overdue|past ?due|turned ?down|laid ?off|high ?(price|cost|risk)|riskscore"
    r"|(charged?|write|written) ?off|drop(ped)? ?out"
)
_CLEARLY = 4.0  # standard errors
_ENOUGH_ROWS = 50_000


def adverse_name(names: Iterable[object]) -> str | None:
    """The first that suggests that 1, or a high value, is bad for the person."""
    return next((str(name) for name in names if name and _ADVERSE.search(words_of(str(name)))), None)


def refuse_opposite_names(label: str, decisions: str) -> None:
    """For two columns of 0 and 1. One positive label serves both, so it would be wrong for one."""
    bad = adverse_name([label, decisions])
    good = decisions if bad == label else label
    if bad and not adverse_name([good]) and _FAVOURABLE.search(words_of(good)):
        raise InputError(
            f"By their names, 1 is good in {good!r} and bad in {bad!r}, but pos_label (data.positive) is one value for "
            "both. Recode one so that they agree or, if no constraint reads the labels, leave those out."
        )


def refuse_backwards(outputs: pd.Series, labels: np.ndarray, stratum: np.ndarray, positive: object) -> None:
    """The higher outputs get the positive decision. Rows are compared within their groups, which a rule may favour."""
    step = len(labels) // _ENOUGH_ROWS + 1
    ranks, labels, stratum = outputs.iloc[::step].rank().to_numpy(), labels[::step], stratum[::step]
    sizes = np.maximum(np.bincount(stratum), 1)
    ranks, labels = (each - (np.bincount(stratum, each) / sizes)[stratum] for each in (ranks, labels))
    if ranks @ labels < -_CLEARLY * np.sqrt(ranks**2 @ labels**2) - 1e-6:
        raise InputError(
            f"The labels show that {outputs.name!r} is backwards: where it speaks for the positive label "
            f"{positive!r}, that label is rarer. Check pos_label (data.positive). For a column of scores set or "
            "unset low_is_positive, and for a trained model check positive_class."
        )
