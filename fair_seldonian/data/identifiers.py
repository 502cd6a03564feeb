"""Columns that tell people apart. A model must not learn from them, nor store their values.

A column is an id if nearly every row has its own text, or its whole numbers count the rows; if it has over 20 values
that are emails or are named as ids; if a name or form hints at it and each of over 20 values keeps to one group; or if
over 100 rare texts each keep to one group. The ids of shops and products span the groups, and so stay.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import InputError
from ..spelling import fold, words_of
from .features import Feature, Features, count_distinct

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|uuid))$|[a-z](Id|ID)$|^Unnamed: \d+$")
_WHO = (
    "account|acct|applicant|borrower|candidate|client|cust|customer|defendant|emp|employee|household|member"
    "|participant|patient|person|respondent|student|subject|user"
)
# These two are matched against a name's words, joined by spaces.
_PERSON_NAME = re.compile(
    rf"(.* )?(({_WHO}) ?(id|key|uuid|no|nr|number|ref|name)|id ({_WHO})|ssn|(phone|passport) (no|number)"
    r"|(first|last|full|sur) ?name)|id|uuid"
)
_HINTING_NAME = re.compile(rf"(.* )?(id|uuid)|id .*|name|phone|passport|{_WHO}")
_SHARED_NAME = re.compile(r"(.* )?(first|given|last|family|sur) ?name")  # which many people have
EMAIL = re.compile(r"\S+@\S+\.\S+")
_SERIAL = re.compile(r"(?i)[a-z]+[-_# ]?\d{4,}|[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}")
_FEW_VALUES, _MANY_VALUES = 20, 100
_CROWD = 50  # rows: a value that typically has more is hardly one person's
_ENOUGH_MIXED = 5  # values that chance would put in several groups, for their absence to mean anything
_ENOUGH_TO_REFUSE = 20  # the same, where a mistake would stop the user
_PREDICTIVE = 15  # n times a squared correlation, which chance exceeds once in 10,000
_DRIFT = 0.02  # of the labels' variance, that ids may explain by rising with time
_NEGLIGIBLE = 0.02  # of a mean's variance, that repeats could add


def rows_by_value(feature: Feature) -> tuple[np.ndarray, np.ndarray]:
    """The values that occur, and the rows of each."""
    if feature.levels is None:
        return np.unique(feature.values[~np.isnan(feature.values)], return_counts=True)
    rows = np.bincount(feature.values + 1, minlength=len(feature.levels) + 1)[1:]
    return feature.levels[rows > 0], rows[rows > 0]


def with_ids_marked(features: Features, stratum: np.ndarray, sensitive: Sequence[str]) -> Features:
    exempt = {*map(fold, sensitive), fold(" & ".join(sensitive))}  # a group keeps to itself too
    ids = {each.name for each in features.columns if fold(each.name) not in exempt and is_id(each, stratum)}
    return features.with_ids(ids)


def is_id(feature: Feature, stratum: np.ndarray) -> bool:
    """However often each value repeats. Shops and products have ids too, but only a person keeps to one group."""
    words = words_of(feature.name)
    is_named, is_hinted = _PERSON_NAME.fullmatch(words), _HINTING_NAME.fullmatch(words)
    if feature.levels is None and not (is_named or is_hinted):
        return False
    values, rows = rows_by_value(feature)
    if len(values) <= _FEW_VALUES or (feature.levels is None and (values != np.round(values)).any()):
        return False
    if is_named or _mostly(EMAIL, values):
        return True
    has_few_rows = bool(np.median(rows) < _CROWD)
    is_suspect = bool(is_hinted) or _mostly(_SERIAL, values)
    if not (is_suspect or (has_few_rows and len(values) > _MANY_VALUES)):
        return False
    by_chance = _mixed_by_chance(rows, stratum)
    if by_chance < _ENOUGH_MIXED:
        return is_suspect and has_few_rows
    return bool(_groups_by_value(feature, stratum)[1].sum() <= 0.2 * by_chance)


def _mostly(pattern: re.Pattern[str], values: np.ndarray) -> bool:
    some = values[:_MANY_VALUES]
    return sum(bool(pattern.fullmatch(str(each).strip())) for each in some) > len(some) / 2


def _mixed_by_chance(rows: np.ndarray, stratum: np.ndarray) -> float:
    """The number of values that chance would put in several groups."""
    shares, (sizes, values_of_size) = np.bincount(stratum) / len(stratum), np.unique(rows, return_counts=True)
    return (1 - np.power.outer(shares, sizes).sum(axis=0)) @ values_of_size


def _groups_by_value(feature: Feature, stratum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each value in order, one of its groups and whether it has others."""
    own = stratum[known := feature.is_known]
    _, first, value = np.unique(feature.values[known], return_index=True, return_inverse=True)
    return own[first], np.bincount(value, own != own[first][value]) > 0


def names_each_person(feature: Feature) -> bool:
    """Whether it is named as a kind of person's id, and no value repeats."""
    is_named = re.fullmatch(rf"(.* )?({_WHO}) ?(id|no|number)", words_of(feature.name))
    return bool(is_named) and rows_by_value(feature)[1].max(initial=0) == 1


def is_named_person(feature: Feature) -> bool:
    """Whether its name, or its values' being emails, leaves no doubt that it is a person's."""
    words = words_of(feature.name)
    is_named = _PERSON_NAME.fullmatch(words) and not _SHARED_NAME.fullmatch(words)
    return bool(is_named) or (feature.levels is not None and _mostly(EMAIL, feature.levels))


def is_repeated_id(feature: Feature, stratum: np.ndarray) -> bool:
    """Whether its name or its spelling is that of a person's id, and people have several rows."""
    words, is_person = words_of(feature.name), is_named_person(feature)
    is_serial = feature.levels is not None and _mostly(_SERIAL, feature.levels)
    is_hinted = is_serial or _HINTING_NAME.fullmatch(words) or words.endswith("id")
    if not (is_person or is_hinted) or (feature.levels is None and not feature.is_whole):
        return False
    rows = rows_by_value(feature)[1]
    if not _repeats(feature, rows, stratum):
        return False
    if is_person:
        return True
    # Shops and products have ids too. With little to tell by, there must be many repeats, and none across groups.
    by_chance, mixed = _mixed_by_chance(rows, stratum), _groups_by_value(feature, stratum)[1].sum()
    if by_chance >= _ENOUGH_TO_REFUSE:
        return bool(mixed <= 0.2 * by_chance)
    return bool(not mixed and rows.mean() >= 2 and (by_chance >= _ENOUGH_MIXED or _are_scattered(rows)))


def _are_scattered(rows: np.ndarray) -> bool:
    """Whether there are many values, and none is a tenth of the rows."""
    return len(rows) > _FEW_VALUES and bool(rows.max() < rows.sum() / 10)


def repeats_like_people(feature: Feature, stratum: np.ndarray) -> bool:
    """Whatever its name: it has many values, none of them common, and each keeps to one group."""
    if (feature.levels is None and not feature.is_whole) or _SHARED_NAME.fullmatch(words_of(feature.name)):
        return False
    rows = rows_by_value(feature)[1]
    if not _are_scattered(rows) or len(rows) <= 2 * (stratum.max() + 1):
        return False
    if (by_chance := _mixed_by_chance(rows, stratum)) < _ENOUGH_TO_REFUSE:
        return False
    group, is_mixed = _groups_by_value(feature, stratum)
    # Neighbouring ages are in one band, where neighbouring ids are in any group.
    changes_by_chance = 1 - np.sum((np.bincount(group) / len(group)) ** 2)
    is_quantity = feature.levels is None and (group[1:] != group[:-1]).mean() < changes_by_chance / 2
    return is_mixed.sum() <= 0.05 * by_chance and not is_quantity and _repeats(feature, rows, stratum)


def _repeats(feature: Feature, rows: np.ndarray, stratum: np.ndarray) -> bool:
    if len(rows) < 2 or rows.max() < 2:
        return False
    if _groups_by_value(feature, stratum)[1][np.argmax(rows)]:  # a placeholder, such as "guest"
        rows = np.delete(rows, np.argmax(rows))
    return bool(rows @ (rows - 1.0) > _NEGLIGIBLE * len(stratum))


def is_numbering(name: str, values: np.ndarray) -> bool:
    """Whole numbers that hardly repeat, under an id's name or too close together to be chance."""
    if len(values) < 50 or (values != np.round(values)).any():
        return False
    distinct = count_distinct(values)
    if _ID_NAME.search(name):
        return distinct > len(values) / 2
    return distinct == len(values) and np.ptp(values) < len(values) ** 2 / 50


def refuse_named_quantities(features: Features, stratum: np.ndarray, labels: np.ndarray) -> None:
    """Only a name tells sparse ids from a quantity, so numbers that a model would miss are not left out for it."""
    for each in features.columns:
        if each.is_id or not each.is_whole:
            continue
        is_person, known = is_id(each, stratum), each.values[each.is_known]
        if not is_person and not (_ID_NAME.search(each.name) and is_numbering(each.name, known)):
            continue
        by_value = pd.Series(labels).groupby(each.values).mean()
        if by_value.nunique() < 2 or is_numbering("", by_value.index.to_numpy() if is_person else known):
            continue
        explained = np.corrcoef(np.arange(len(by_value)), by_value)[0, 1] ** 2
        if explained > max(_DRIFT, _PREDICTIVE / len(by_value)):
            raise InputError(
                f"The column {each.name!r} is named as an id, but its numbers predict the label. If it is an id, leave "
                "it out of X (data.drop). If it is a quantity, give it another name."
            )
