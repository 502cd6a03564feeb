"""A table's columns in the roles that the `data` settings give them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import numpy as np
import pandas as pd

from fair_seldonian.data.features import MISSING_CODE, Feature
from fair_seldonian.data.labels import with_known_classes
from fair_seldonian.data.sensitive import KEEP, unknown_wordings
from fair_seldonian.data.targets import ABOUT_LABELS
from fair_seldonian.errors import InputError
from fair_seldonian.models.column_types import as_cells
from fair_seldonian.models.raw_forms import as_numbers
from fair_seldonian.spelling import listing, quote, tidy
from fair_seldonian.tables.candidate_reading import CandidateReading
from fair_seldonian.tables.cell_text import MISSING, count
from fair_seldonian.tables.numerals import matches
from fair_seldonian.tables.roles import find_positive, read_categories, require_complete
from fair_seldonian.tables.table import Table, naming

from .data import DataConfig


class Sheet:
    """One table, with its labels, groups and people read. The labels and the people may be None."""

    def __init__(
        self,
        name: str,
        table: Table,
        config: DataConfig,
        needs_label: bool = True,
        also_complete: Sequence[int] = (),
        known_classes: Sequence[Any] | None = None,
    ) -> None:
        self.name, self.table, self.config, names = name, table, config, _sensitive_names(config)
        if config.label is None and needs_label:
            raise unset("data.label", "the true outcome", table)
        if not names:
            raise unset("data.sensitive", "each row's group", table)
        roles = {
            "data.label": config.label,
            "data.score": config.score,
            "data.cluster": config.cluster,
            "data.count": config.count,
        }
        self.roles = {
            key: table.find(column, key) for key, column in roles.items() if isinstance(column, str)
        }
        self.sensitive = [table.find(name, "data.sensitive") for name in names]
        self.positions = [*self.roles.values(), *self.sensitive]
        if len(set(self.positions)) < len(self.positions):
            named = [*(roles[key] for key in self.roles), *names]
            raise InputError(
                f"{', '.join(self.roles) or 'The settings'} and data.sensitive name a column twice: {listing(named)}."
            )
        groups = [] if config.missing_groups == KEEP else self.sensitive
        complete = [
            at for key, at in self.roles.items() if key != "data.label" or config.missing_labels != KEEP
        ]
        require_complete(
            table,
            [*complete, *also_complete],
            drop=config.drop_missing,
            label=self.roles.get("data.label"),
            groups=groups,
            unknown_groups=unknown_wordings(config.unknown_groups),
        )
        self.labels: Any = None
        self.classes, self.positive = list[Any](), cast(Any, config.positive)
        if config.label is not None and config.range is None:
            self.labels = read_categories(table, self.roles["data.label"])
            self.find_classes(self.labels, known_classes)
        # The user's names for the columns are the ones that their constraints use.
        self.groups = pd.DataFrame(
            {
                tidy(name): read_categories(table, at, merged=False)
                for name, at in zip(names, self.sensitive, strict=True)
            }
        )
        self.ids: Any = config.cluster
        self.counts: Any = config.count
        if config.count:
            self.counts = table.values(self.roles["data.count"], numeric=True)
        if config.cluster:
            column = table.column(self.roles["data.cluster"])
            self.ids = np.array(column.texts.to_pylist(), dtype=object)[column.codes]
        self._notes = table.notes
        self._reading: CandidateReading | None = None
        self._candidates: np.ndarray | slice = slice(None)

    def find_classes(self, column: pd.Series, known: Sequence[Any] | None, role: str = "label") -> None:
        """Only with `known` may one be absent."""
        found = sorted(each for each in column.unique().tolist() if each != "")
        # A monitor's further kinds are of decisions.
        known = known[:2] if known and role == "label" else known
        self.classes = found if known is None else with_known_classes(found, known)
        self.positive = find_positive(self.classes, column.name, self.config.positive, role)

    @property
    def pos_label(self) -> Any:
        """As the file spells it. None if the user named none."""
        return None if self.config.positive is None else self.positive

    def roles_and_rules(self, used: Iterable[str]) -> dict[str, Any]:
        """What `read_sample` takes besides the features, labels and groups. `used` names the columns that it gets."""
        taken = {*self.positions, *(at for name in used for at in self.table.matching(name))}
        others = (self._other(at) for at in range(len(self.table.names)) if at not in taken)
        return {
            "cluster": self.ids,
            "count": self.counts,
            "others": []
            if None not in (self.config.cluster, self.config.count)
            else list(filter(None, others)),
            **self.config.model_dump(include={"missing_groups", "unknown_groups", "missing_labels"}),
        }

    def _other(self, position: int) -> Feature | None:
        """A column with no role, which may yet be an id or a count. Nothing in it is an error."""
        name = self.table.names[position] or f"column {position + 1}"
        try:
            column = self.table.column(position)
        except InputError:  # it holds lists
            return None
        with suppress(InputError):
            if (
                column.is_numeric
                and not (np.abs(numbers := column.numbers(self.table.decimal, lambda _: ".")) > 1e15).any()
            ):
                return Feature(name, numbers[column.codes])
        codes = np.where(column.among(MISSING)[column.codes], MISSING_CODE, column.codes)
        return Feature(name, codes, np.array(column.texts.to_pylist(), dtype=object))

    def begin(self, candidates: np.ndarray | None) -> None:
        """Before its features are read, for one split. With no candidate rows, all of them decide."""
        self.table.notes = list(self._notes)
        with naming(self.name):
            self._reading = (
                CandidateReading(self.table, candidates)
                if candidates is not None and len(candidates)
                else None
            )
            self._candidates = slice(None) if candidates is None or not len(candidates) else candidates
            if self._reading is None:
                return
            if self.config.encoding is None:
                self._reading.check_guessed_encoding()
            for (_, as_written), position in zip(self.groups.items(), self.sensitive, strict=True):
                self._reading.check_group(position, as_written)

    def is_numeric(self, position: int, is_encoded: bool) -> bool:
        reading = self._reading
        return (
            self.table.is_numeric(position)
            if reading is None
            else reading.is_numeric(position, is_encoded=is_encoded)
        )

    def feature(self, position: int, numeric: bool) -> np.ndarray:
        if self._reading is not None:
            return self._reading.feature(position, numeric=numeric)
        self.table.notes += [] if numeric else self.table.column(position).note_text_among_numbers()
        return self.table.values(position, numeric=numeric)

    def numbers(self, position: int, advice: str) -> pd.Series:
        """A regression's labels or predictions. They are read as a feature is, and must lie in `data.range`."""
        assert self.config.range is not None
        values, (low, high), name = (
            self.feature(position, numeric=True),
            self.config.range,
            self.table.names[position],
        )
        outside = ~((low <= values) & (values <= high))
        if position == self.roles.get("data.label") and self.config.missing_labels == KEEP:
            outside &= ~np.isnan(values)
        if outside.any():
            at = int(np.argmax(outside))
            found = "no number" if np.isnan(values[at]) else f"{values[at]:.15g}"
            raise InputError(
                f"{quote(name)} is not within data.range, {low:.15g} to {high:.15g}, in {count(int(outside.sum()), 'row')} "
                f"(first: {found} in {self.table.place} {self.table.cells.index[at]}). {advice}"
            )
        return pd.Series(values, name=name)

    def targets(self) -> Any:
        """The labels, once it has begun."""
        if self.config.range is None or self.config.label is None:
            return self.labels
        with naming(self.name):
            return self.numbers(self.roles["data.label"], ABOUT_LABELS)

    def scores(self) -> pd.DataFrame:
        """Its column of scores as all its features. With none, a blank one."""
        if self.config.score is None:
            return pd.DataFrame({"": np.zeros(len(self.table.cells))})
        with naming(self.name):
            return pd.DataFrame({self.config.score: self.feature(self.roles["data.score"], numeric=True)})

    def untidied(self, position: int, values: np.ndarray) -> np.ndarray | pd.Series:
        """A feature as a model that was trained elsewhere knows it: "?" stays, and whole numbers are integers."""
        column = self.table.column(position)
        if values.dtype != object:
            own = pd.Series(values[self._candidates])
            is_whole = (
                not own.hasnans and own.mod(1).eq(0).all() and not matches(column.texts, r"[.,]0+$").any()
            )
            dtype = "bool" if column.is_boolean else "int64" if is_whole else "float64"
            if own.hasnans and column.is_boolean:
                return as_cells(pd.Series(values), {"cells": "boolean"})
            return values if own.hasnans else as_numbers(pd.Series(values), dtype)
        written = self.table.written(position)
        if any(each != tidy(each) for each in pd.Series(written).dropna().unique()):
            self.table.notes.append(
                f"The trained model got {quote(column.name)} as it is written, with its stray spaces or unusual characters."
            )
        return written

    def feature_names(self, *, with_sensitive: bool) -> list[str]:
        """Decisions made elsewhere (`data.prediction`) are never a feature, nor is a twin of the label or a group."""
        table, config = self.table, self.config
        roles = [
            config.label,
            config.cluster,
            config.count,
            *([] if with_sensitive else _sensitive_names(config)),
        ]
        taken = positions_of(table, [name for name in roles if name], "data.label")
        dropped = positions_of(table, config.drop, "data.drop")
        dropped |= positions_of(table, [config.prediction] if config.prediction else [], "data.prediction")
        if dropped := dropped - taken - set(self.positions):
            table.notes.append(f"Left out as asked: {listing(table.names[at] for at in sorted(dropped))}.")
        names = []
        for position, name in enumerate(table.names):
            if position in dropped or position in taken:
                continue
            if not name:
                if not table.column(position).is_empty:
                    table.notes.append(f"Left out column {position + 1}, which has no name.")
            elif table.find(name, "a feature") == position:
                # The first of equal twins; unequal ones are refused.
                names.append(name)
        if not names:
            raise InputError("no column is left to learn from besides the label and the sensitive columns.")
        return names


def read_features(sheets: list[Sheet], *, is_encoded: bool, is_trained: bool) -> list[pd.DataFrame]:
    """The first sheet's features, from every sheet. A column holds numbers only if it does in all of them."""
    first = sheets[0]
    with naming(first.name):
        names = first.feature_names(with_sensitive=is_trained)
    frames: list[dict[str, Any]] = [{} for _ in sheets]
    for name in names:
        positions, kinds = [], []
        for sheet in sheets:
            with naming(sheet.name):
                positions.append(sheet.table.find(name, "a feature"))
            with _reading(sheet):
                kinds.append(sheet.is_numeric(positions[-1], is_encoded))
        is_score = positions[0] == first.roles.get("data.score")
        # The name that the settings use, which the file may spell more loosely.
        key = str(first.config.score) if is_score else name
        for sheet, position, frame in zip(sheets, positions, frames, strict=True):
            with naming(sheet.name) if is_score else _reading(sheet):
                has_codes = first.table.holds_codes(positions[0]) and not is_score
                frame[key] = (
                    sheet.table.codes(position)
                    if has_codes
                    else sheet.feature(position, is_score or all(kinds))
                )
                if is_trained and not has_codes:
                    frame[key] = sheet.untidied(position, frame[key])
    return [pd.DataFrame(frame, copy=False) for frame in frames]


@contextmanager
def _reading(sheet: Sheet) -> Iterator[None]:
    with naming(sheet.name):
        try:
            yield
        except InputError as error:
            raise InputError(f"{error} If the column is not needed, list it in data.drop.") from None


def wanted_columns(config: DataConfig) -> list[str]:
    named = (
        config.label,
        config.prediction,
        config.score,
        config.cluster,
        config.count,
        *_sensitive_names(config),
        *config.drop,
    )
    return [name for name in named if name]


def unset(key: str, content: str, table: Table) -> InputError:
    return InputError(f"set {key} to the column that holds {content}. {table.describe_columns()}")


def positions_of(table: Table, names: list[str], key: str) -> set[int]:
    """Every column with one of the names, so that columns which share a name can be dropped."""
    return {position for name in names for position in table.matching(name) or [table.find(name, key)]}


def _sensitive_names(config: DataConfig) -> list[str]:
    return [config.sensitive] if isinstance(config.sensitive, str) else config.sensitive or []
