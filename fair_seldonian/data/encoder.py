"""Imputing, scaling and one-hot encoding, learned from the candidate rows alone.

A category of a single row is never stored. For a user's own encoder such a cell is replaced by its column's commonest
value, which cannot follow a step that merges or splits values first.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..errors import InputError
from ..findings import Finding, finding
from ..spelling import spelling_key, value_text
from .features import Feature, Features, Substituted
from .identifiers import is_numbering, rows_by_value

MAX_CATEGORIES = 100  # of one column; the rarer ones are treated as unseen
MAX_ENCODED_COLUMNS = 2000
_LARGEST_DENSE = 60_000_000  # cells
_FARTHEST = 1e12  # standard deviations; keeps scores finite
_MISSING = ""
_FEWEST_KNOWN = 3  # the mean and spread of fewer numbers give them away
_DATE = re.compile(
    r"(\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}"
    r"|\d{1,2}[-. ]+[a-z]{3,9}[-., ]+\d{2,4}|[a-z]{3,9}\.? \d{1,2},? \d{4})([t ,].*)?"
)


@dataclass(frozen=True)
class Quantity:
    """Standardised, with the mean for a missing value and a flag for it if training saw one."""

    name: str
    centre: float
    scale: float
    flags_missing: bool

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    def entries(self, feature: Feature) -> list[tuple[Any, Any]]:
        """(column, value) pairs, either of which may vary by row."""
        values = numbers_in(feature)
        missing = np.isnan(values)
        with np.errstate(over="ignore"):
            standard = np.clip((values - self.centre) / self.scale, -_FARTHEST, _FARTHEST)
        standard[missing] = 0.0
        return [(0, standard), (1, missing.astype(float))][: self.width]


@dataclass(frozen=True)
class Category:
    """One-hot, whatever the spelling. An unseen value sets no column."""

    name: str
    categories: list[str]
    key: Callable[[object], str] = spelling_key  # that made them of values

    @property
    def width(self) -> int:
        return len(self.categories)

    def entries(self, feature: Feature) -> list[tuple[Any, Any]]:
        codes, levels = feature.factorized
        position = {category: at for at, category in enumerate(self.categories)}
        column = np.array([position.get(level, -1) for level in [*map(self.key, levels), _MISSING]])
        return [(np.maximum(column, 0)[codes], (column >= 0).astype(float)[codes])]


@dataclass(frozen=True)
class Encoder:
    parts: tuple[Quantity | Category, ...]
    notes: tuple[Finding, ...] = ()

    @classmethod
    def fit(cls, features: Features) -> "Encoder":
        parts, notes = [], []
        for column in features.columns:
            learned = _learn(column)
            if isinstance(learned, Finding):
                notes.append(finding("column_left_out", column=column.name, why=learned))
                continue
            parts.append(learned)
            if learned.width == MAX_CATEGORIES:
                notes.append(finding("rare_categories", count=MAX_CATEGORIES, column=column.name))
        encoder = cls(tuple(parts), tuple(notes))
        if (width := encoder.width - 1) > MAX_ENCODED_COLUMNS:
            raise InputError(
                f"The features encode to {width:,} columns; the limit is {MAX_ENCODED_COLUMNS:,}. "
                "Leave some out."
            )
        return encoder

    @property
    def width(self) -> int:
        """The number of columns, of which the first is the constant 1."""
        return 1 + sum(part.width for part in self.parts)

    def matrix(self, features: Features, *, may_be_sparse: bool = False) -> Any:
        if isinstance(features, Substituted):
            return self._substituted_matrix(features)
        n, rows = features.n_rows, np.arange(features.n_rows)
        entries = [(0, 1.0), *self._entries(features)]
        if may_be_sparse and n * self.width > _LARGEST_DENSE and self.width > 4 * len(entries):
            columns, values = (np.column_stack([np.broadcast_to(e[at], n) for e in entries]) for at in (0, 1))
            starts = np.arange(n + 1) * len(entries)
            return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(n, self.width))
        matrix = np.zeros((n, self.width))
        for column, value in entries:
            matrix[slice(None) if isinstance(column, int) else rows, column] = value
        return matrix

    def products(self, features: Features, weights: np.ndarray) -> np.ndarray:
        """`weights @ matrix.T`, summed in one fixed order so that a row's result never depends on its batch."""
        if isinstance(features, Substituted):
            return self._substituted_products(features, weights)
        totals = np.repeat(weights[:, :1], features.n_rows, axis=1)
        for column, value in self._entries(features):
            for total, weight in zip(totals, weights, strict=True):
                total += weight[column] * value
        return totals

    def means(self, features: Features) -> dict[str, list[float]]:
        """Of each part's encoded columns."""
        by_name, means = {column.name: column for column in features.columns}, {}
        for part in self.parts:
            totals = np.zeros(part.width)
            for column, value in part.entries(by_name[part.name]):
                totals += np.bincount(np.broadcast_to(column, len(value)), value, part.width)
            means[part.name] = (totals / features.n_rows).tolist()
        return means

    def _substituted_matrix(self, features: Substituted) -> np.ndarray:
        if "matrix" not in features.encoded:
            features.encoded["matrix"] = self.matrix(features.original)
        matrix = features.encoded["matrix"].copy()
        alone, places = self._alone(features.changed)
        matrix[:, places] = alone.matrix(replace(features.original, columns=features.columns))
        return matrix

    def _substituted_products(self, features: Substituted, weights: np.ndarray) -> np.ndarray:
        key = weights.tobytes()
        if key not in features.encoded:
            features.encoded[key] = self.products(features.original, weights)
        alone, places = self._alone(features.changed)
        after = alone.products(replace(features.original, columns=features.columns), weights[:, places])
        return features.encoded[key] + (after - alone.products(features.original, weights[:, places]))

    def _alone(self, name: str) -> tuple["Encoder", list[int]]:
        """The encoder of that column alone, and the places of its columns among this one's."""
        return Encoder(tuple(part for part in self.parts if part.name == name)), self.places([name])

    def places(self, names: Collection[str]) -> list[int]:
        """Of the constant, and of those columns' encodings."""
        parts = self.by_part(np.arange(self.width))
        return [0, *(at for part, own in parts if part.name in names for at in own.tolist())]

    def by_part(self, weights: np.ndarray) -> Iterator[tuple[Quantity | Category, np.ndarray]]:
        """Each part with its own of the encoded columns' weights."""
        start = 1
        for part in self.parts:
            yield part, weights[start : start + part.width]
            start += part.width

    def names_with(self, weights: np.ndarray) -> list[str]:
        """Of the columns whose encodings have a weight that is not 0."""
        return [part.name for part, own in self.by_part(weights) if own.any()]

    def _entries(self, features: Features) -> Any:
        by_name = {column.name: column for column in features.columns}
        offset = 1
        for part in self.parts:
            for column, value in part.entries(by_name[part.name]):
                yield offset + column, value
            offset += part.width

    def to_list(self) -> list[dict[str, Any]]:
        return [{name: each for name, each in vars(part).items() if name != "key"} for part in self.parts]

    @classmethod
    def from_list(cls, stored: list[dict[str, Any]], key: Callable[[object], str]) -> "Encoder":
        parts = (
            Category(each["name"], each["categories"], key) if "categories" in each else Quantity(**each)
            for each in stored
        )
        return cls(tuple(parts))


def copy_notes(features: Features) -> tuple[Finding, ...]:
    """For a pipeline that takes the columns as given, and gets each copy of a group as a constant."""
    return tuple(
        finding("column_left_out", column=each.name, why=finding("is_group_copy", sensitive=each.copy_of))
        for each in features.columns
        if each.copy_of is not None
    )


def number_of(level: object) -> float | None:
    text = value_text(level).casefold() or "nan"
    try:
        number = float(level if isinstance(level, Real) else {"true": "1", "false": "0"}.get(text, text))
    except (ValueError, OverflowError):
        return None
    return None if np.isinf(number) else number


def numbers_in(feature: Feature) -> np.ndarray:
    if feature.is_date:
        raise InputError(f"The feature {feature.name!r} held numbers in training, but now holds dates.")
    if feature.levels is None:
        return feature.values
    numbers = np.full(len(feature.levels) + 1, np.nan)
    for code in np.flatnonzero(np.bincount(feature.values + 1)[1:]):
        number = number_of(feature.levels[code])
        if number is None:
            raise InputError(
                f"The feature {feature.name!r} holds numbers, but also {feature.levels[code]!r}."
            )
        numbers[code] = number
    return numbers[feature.values]


def _learn(feature: Feature) -> Quantity | Category | Finding:
    """How to encode the column, or why it is left out."""
    if feature.is_date:
        return finding("is_date")
    if feature.copy_of is not None:
        return finding("is_group_copy", sensitive=feature.copy_of)
    if feature.levels is not None:
        levels, rows = rows_by_value(feature)
        if feature.is_coded or not all(isinstance(level, Real | np.bool_) for level in levels):
            counts = Counter({_MISSING: len(feature.values) - int(rows.sum())})
            for level, count in zip(levels, rows.tolist(), strict=True):
                counts[spelling_key(level)] += count
            texts = sorted(text for text in counts if text)
            if texts and sum(bool(_DATE.fullmatch(text)) for text in texts[:50]) > 0.8 * len(texts[:50]):
                return finding("is_date")
            if len(texts) > max(20, (len(feature.values) - counts[_MISSING]) / 2):
                return finding("is_free_text")
            if feature.is_id:
                return finding("is_id")
            frequent = sorted(
                (text for text in counts if counts[text] > 1), key=lambda text: (-counts[text], text)
            )
            kept = sorted(frequent[:MAX_CATEGORIES])
            return Category(feature.name, kept) if kept else finding("has_no_repeats")
    values = numbers_in(feature)
    known = values[~np.isnan(values)]
    if len(known) == 0:
        return finding("is_empty")
    if is_numbering(feature.name, known):
        return finding("is_row_number")
    if feature.is_id:
        return finding("is_id")
    if len(known) < min(_FEWEST_KNOWN, len(values)):
        return finding("is_nearly_empty")
    size = float(np.abs(known).max()) or 1.0  # squares of very large values would overflow
    spread = float((known / size).std()) * size if np.ptp(known / size) > 0 else size
    return Quantity(feature.name, float((known / size).mean()) * size, spread, len(known) < len(values))
