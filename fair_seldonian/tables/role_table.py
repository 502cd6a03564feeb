"""A table's columns in their roles, as values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.features import MISSING_CODE, Feature, shared_spellings
from ..data.labels import ABOUT_LABELS, ABOUT_PREDICTIONS, SeveralClasses, checked_range, with_known_classes
from ..data.reader import Columns
from ..data.sensitive import unknown_wordings
from ..declarations import CLASSIFICATION, KEEP, REGRESSION
from ..errors import InputError
from ..findings import finding
from ..models.column_forms import as_cells, as_numbers
from ..options import Options
from ..spelling import count, listing, quote, tidy
from .cells import NA_VALUES
from .column import matches
from .roles import (
    CandidateSchema,
    find_positive,
    read_categories,
    read_decisions,
    read_group_column,
    read_scores,
    require_complete,
)
from .source import DataSource
from .table import Table, naming


class RoleTable(ABC):
    """One table, with its labels, groups and people read. The labels and the people may be None."""

    written_decisions: pd.Series | None = None  # once they are read

    def __init__(
        self,
        source: DataSource,
        options: Options,
        *,
        given: pd.DataFrame | None = None,
        needs_label: bool = False,
        more: Sequence[str] = (),
        known_classes: Sequence[Any] | None = None,
    ) -> None:
        """`more` are a model's columns, if it is to make an audit's outputs."""
        self.name, self.source, self.options = source.title, source, options
        named = [
            source.label,
            source.prediction,
            options.score_column,
            source.cluster,
            source.count,
            source.weight,
        ]
        wanted = [
            str(name)
            for name in (*named, *source.sensitive_names, *source.control_names, *source.drop, *more)
            if name
        ]
        with naming(self.name):
            self.table = source.open(wanted, options.task, given)
            outputs = self._outputs_position(more)
            self._find_roles(needs_label)
            self._read_roles(outputs, known_classes)
        self._notes = self.table.notes
        self._schema: CandidateSchema | None = None
        self._candidates: np.ndarray | slice = slice(None)

    def _outputs_position(self, more: Sequence[str]) -> list[int]:
        if not self.options.is_audit:
            return []
        if self.source.prediction is None and not more:
            raise _unset("data.prediction", "the decisions or scores", self.table)
        own = []
        if self.source.prediction:
            own.append(self.table.find(self.source.prediction, "data.prediction"))
        positions_of(self.table, self.source.drop, "data.drop")  # a misspelt name is an error
        return own

    def _find_roles(self, needs_label: bool) -> None:
        table, source, options, names = self.table, self.source, self.options, self.source.sensitive_names
        if source.label is None and needs_label:
            raise _unset("data.label", "the true outcome", table)
        if not names:
            raise _unset("data.sensitive", "each row's group", table)
        roles = {
            "data.label": source.label,
            "data.score": options.score_column,
            "data.cluster": source.cluster,
            "data.count": source.count,
            "data.weight": source.weight,
        }
        self.roles = {
            key: table.find(column, key) for key, column in roles.items() if isinstance(column, str)
        }
        self.sensitive = [table.find(name, "data.sensitive") for name in names]
        self.controls = [table.find(name, "data.control") for name in source.control_names]
        self.positions = [*self.roles.values(), *self.sensitive, *self.controls]
        if len(set(self.positions)) < len(self.positions):
            named = [*(roles[key] for key in self.roles), *names, *source.control_names]
            raise InputError(
                f"{', '.join(self.roles) or 'The settings'} and data.sensitive name a column twice: {listing(named)}."
            )

    def _read_roles(self, outputs: list[int], known_classes: Sequence[Any] | None) -> None:
        table, source, options = self.table, self.source, self.options
        groups = [] if options.missing_groups == KEEP else [*self.sensitive, *self.controls]
        complete = [
            at for key, at in self.roles.items() if key != "data.label" or options.missing_labels != KEEP
        ]
        require_complete(
            table,
            [*complete, *outputs],
            drop=source.drop_missing,
            label=self.roles.get("data.label"),
            groups=groups,
            unknown_groups=unknown_wordings(options.unknown_groups),
        )
        self.positive: Any = options.pos_label
        self._read_classes(known_classes)
        self._banded = [
            at for name, edges in (options.bands or {}).items() if edges for at in table.matching(name)
        ]
        self.groups = self._group_columns(source.sensitive_names, self.sensitive)
        self.strata = self._group_columns(source.control_names, self.controls)
        self.weights = None
        if source.weight:
            self.weights = pd.Series(
                table.values(self.roles["data.weight"], numeric=True), name=source.weight
            )
        self.ids: Any = source.cluster
        self.counts: Any = source.count
        if source.count:
            self.counts = table.values(self.roles["data.count"], numeric=True)
        if source.cluster:
            column = table.column(self.roles["data.cluster"])
            self.ids = np.array(column.texts.to_pylist(), dtype=object)[column.codes]
        if set(outputs) & set(self.positions):
            raise InputError(
                f"data.prediction={source.prediction} is also the label, or has another role. "
                "If the file has no true outcomes, leave out data.label."
            )

    def _group_columns(self, names: list[str], positions: list[int]) -> pd.DataFrame:
        """The user's names for the columns are the ones that their constraints use."""
        columns = (read_group_column(self.table, at, is_banded=at in self._banded) for at in positions)
        return pd.DataFrame(dict(zip(map(tidy, names), columns, strict=True)))

    def _read_classes(self, known: Sequence[Any] | None) -> None:  # noqa: B027
        """Only with `known` may one be absent."""

    @abstractmethod
    def labels(self) -> pd.Series | None:
        """Once it has begun."""

    def logged_outputs(self, known_classes: Sequence[Any]) -> pd.Series:
        with naming(self.name):
            position = self.table.find(str(self.source.prediction), "data.prediction")
            return self._read_outputs(position, known_classes)

    @abstractmethod
    def _read_outputs(self, position: int, known_classes: Sequence[Any]) -> pd.Series: ...

    @property
    def pos_label(self) -> Any:
        """As the file spells it. None if the user named none."""
        return None if self.options.pos_label is None else self.positive

    def columns(self, used: Iterable[str], **roles: Any) -> Columns:
        """With its groups and people. `used` names the columns that are among the other `roles`."""
        others: list[Feature | None] = []
        if None in (self.source.cluster, self.source.count):
            taken = {*self.positions, *(at for name in used for at in self.table.matching(name))}
            others = [self._other(at) for at in range(len(self.table.names)) if at not in taken]
        found = list(filter(None, others))
        return Columns(
            sensitive_features=self.groups,
            cluster=self.ids,
            count=self.counts,
            control_features=self.strata,
            sample_weight=self.weights,
            written_decisions=self.written_decisions,
            others=found,
            **roles,
        )

    def rules(self, options: Options) -> Options:
        """Those options, reading the rows as this table was read."""
        return replace(options, **self.options.describe_rows() | {"pos_label": self.pos_label})

    def _other(self, position: int) -> Feature | None:
        """A column with no role, which may yet be an id or a count. Nothing in it is an error."""
        name = self.table.names[position] or f"column {position + 1}"
        try:
            column = self.table.column(position)
        except InputError:  # it holds lists
            return None
        with suppress(InputError):
            if column.is_numeric:
                numbers = column.numbers(self.table.decimal, lambda _: ".")
                if not (np.abs(numbers) > 1e15).any():
                    return Feature(name, numbers[column.codes])
        codes = np.where(column.isin(NA_VALUES)[column.codes], MISSING_CODE, column.codes)
        return Feature(name, codes, np.array(column.texts.to_pylist(), dtype=object))

    def begin(self, candidates: np.ndarray | None) -> None:
        """Before its features are read, for one split. With no candidate rows, all of them decide."""
        self.table.notes = list(self._notes)
        if candidates is None or not len(candidates):
            self._schema, self._candidates = None, slice(None)
            return
        with naming(self.name):
            self._schema, self._candidates = CandidateSchema(self.table, candidates), candidates
            if self.source.encoding is None:
                self._schema.check_guessed_encoding()
            columns = [*self.groups.items(), *self.strata.items()]
            for (_, as_written), position in zip(columns, [*self.sensitive, *self.controls], strict=True):
                if position not in self._banded:
                    self._schema.check_group(position, as_written)

    def is_numeric(self, position: int, is_encoded: bool) -> bool:
        if self._schema is None:
            return self.table.is_numeric(position)
        return self._schema.is_numeric(position, is_encoded=is_encoded)

    def feature(self, position: int, numeric: bool) -> np.ndarray:
        if self._schema is not None:
            return self._schema.feature(position, numeric=numeric)
        if not numeric:
            self.table.notes += self.table.column(position).note_text_among_numbers()
        return self.table.values(position, numeric=numeric)

    def scores(self) -> pd.DataFrame:
        """Its column of scores as all its features. With none, a blank one."""
        if self.options.score_column is None:
            return pd.DataFrame({"": np.zeros(len(self.table.cells))})
        with naming(self.name):
            return pd.DataFrame(
                {self.options.score_column: self.feature(self.roles["data.score"], numeric=True)}
            )

    def untidied(self, position: int, values: np.ndarray) -> np.ndarray | pd.Series:
        """A feature as a model that was trained elsewhere knows it: "?" stays, and whole numbers are integers."""
        column = self.table.column(position)
        if values.dtype == object:
            written = self.table.written(position)
            if any(each != tidy(each) for each in pd.Series(written).dropna().unique()):
                self.table.notes.append(finding("passed_on_untidied", column=column.name))
            return written
        own = pd.Series(values[self._candidates])
        if column.is_boolean and own.hasnans:
            return as_cells(pd.Series(values), {"cells": "boolean"})
        if column.is_boolean:
            return as_numbers(pd.Series(values), "bool")
        if own.hasnans:
            return values
        has_decimals = matches(column.texts, r"[.,]0+$")[column.codes[self._candidates]]
        is_whole = own.mod(1).eq(0).all() and not has_decimals.any()
        return as_numbers(pd.Series(values), "int64" if is_whole else "float64")

    def spellings(self, features: pd.DataFrame) -> dict[str, dict[str, Any]]:
        """How the file wrote its groups, categories and booleans, as a database that is loaded from it will."""
        table, found = self.table, {}
        columns = [(name, table.find(str(name), "a feature"), values) for name, values in features.items()]
        columns += [
            (name, at, values) for (name, values), at in zip(self.groups.items(), self.sensitive, strict=True)
        ]
        for name, at, values in columns:
            if values.dtype.kind not in "iuf" or table.column(at).is_boolean:
                found[str(name)] = shared_spellings(table.cells.iloc[:, at], values)
        return found

    def feature_names(self, *, with_sensitive: bool) -> list[str]:
        """Decisions made elsewhere (`data.prediction`) are never a feature, nor is a duplicate of the label or a group."""
        table, source = self.table, self.source
        roles = [source.label, source.cluster, source.count, source.weight]
        if not with_sensitive:
            roles += source.sensitive_names
        taken = positions_of(table, [name for name in roles if name], "data.label")
        dropped = positions_of(table, source.drop, "data.drop")
        dropped |= positions_of(table, [source.prediction] if source.prediction else [], "data.prediction")
        if dropped := dropped - taken - {*self.roles.values(), *self.sensitive}:
            table.notes.append(
                finding("columns_dropped", columns=[table.names[at] for at in sorted(dropped)])
            )
        names = []
        for position, name in enumerate(table.names):
            if position in dropped or position in taken:
                continue
            if not name:
                if not table.column(position).is_empty:
                    table.notes.append(finding("nameless_column", number=position + 1))
            elif table.find(name, "a feature") == position:
                # The first of equal duplicates; unequal ones are refused.
                names.append(name)
        if not names:
            raise InputError("no column is left to learn from besides the label and the sensitive columns.")
        return names


class _ClassTable(RoleTable):
    """Its labels and decisions are read as categories."""

    _labels: pd.Series | None = None

    def _read_classes(self, known: Sequence[Any] | None) -> None:
        if self.source.label is not None:
            self._labels = read_categories(self.table, self.roles["data.label"])
            self._find_classes(self._labels, known)

    def labels(self) -> pd.Series | None:
        return self._labels

    def _read_outputs(self, position: int, known_classes: Sequence[Any]) -> pd.Series:
        table = self.table
        if self.options.cut_off is not None:
            return pd.Series(read_scores(table, position), name=table.names[position])
        self.written_decisions = decisions = read_categories(table, position)
        if self._labels is not None:
            return read_decisions(table, position, decisions, self._classes, self.positive)
        self._find_classes(decisions, known_classes, "decision")
        return decisions

    def _find_classes(self, column: pd.Series, known: Sequence[Any] | None, role: str = "label") -> None:
        found = sorted(each for each in column.unique().tolist() if each != "")
        if known is not None:
            # A monitor's further kinds are of decisions.
            are_kinds = role == "label" and not isinstance(known, SeveralClasses)
            found = with_known_classes(found, known[:2] if are_kinds else known)
        self._classes = found
        self.positive = find_positive(self._classes, column.name, self.options.pos_label, role)


class _NumberTable(RoleTable):
    """Its labels and predictions are read as a feature is, and must lie in `data.range`."""

    def labels(self) -> pd.Series | None:
        if self.source.label is None:
            return None
        with naming(self.name):
            return self._numbers(self.roles["data.label"], ABOUT_LABELS)

    def _read_outputs(self, position: int, known_classes: Sequence[Any]) -> pd.Series:
        return self._numbers(position, ABOUT_PREDICTIONS)

    def _numbers(self, position: int, advice: str) -> pd.Series:
        low, high = checked_range(self.options.y_range)
        values, name = self.feature(position, numeric=True), self.table.names[position]
        outside = ~((low <= values) & (values <= high))
        if position == self.roles.get("data.label") and self.options.missing_labels == KEEP:
            outside &= ~np.isnan(values)
        if outside.any():
            at = int(np.argmax(outside))
            found = "no number" if np.isnan(values[at]) else f"{values[at]:.15g}"
            raise InputError(
                f"{quote(name)} is not within data.range, {low:.15g} to {high:.15g}, in {count(int(outside.sum()), 'row')} "
                f"(first: {found} in {self.table.place} {self.table.cells.index[at]}). {advice}"
            )
        return pd.Series(values, name=name)


_ROLE_TABLES: dict[str, Callable[..., RoleTable]] = {CLASSIFICATION: _ClassTable, REGRESSION: _NumberTable}


def role_table(source: DataSource, options: Options, **more: Any) -> RoleTable:
    return _ROLE_TABLES[options.task](source, options, **more)


def read_features(
    tables: list[RoleTable], *, is_encoded: bool, is_trained: bool, later: Sequence[RoleTable] = ()
) -> list[pd.DataFrame]:
    """The first table's features, from every table. A column holds numbers only if it does in all of them.

    The `later` tables are read alike, and have no say.
    """
    first, tables = tables[0], [*tables, *later]
    with naming(first.name):
        names = first.feature_names(with_sensitive=is_trained)
    frames: list[dict[str, Any]] = [{} for _ in tables]
    for name in names:
        positions, kinds = [], []
        for each in tables:
            with naming(each.name):
                positions.append(each.table.find(name, "a feature"))
            with _advising_drop(each):
                kinds.append(each in later or each.is_numeric(positions[-1], is_encoded))
        is_score = positions[0] == first.roles.get("data.score")
        # The name that the settings use, which the file may spell more loosely.
        key = str(first.options.score_column) if is_score else name
        has_codes = first.table.holds_codes(positions[0]) and not is_score
        for each, position, frame in zip(tables, positions, frames, strict=True):
            with naming(each.name) if is_score else _advising_drop(each):
                if has_codes:
                    frame[key] = each.table.codes(position)
                    continue
                frame[key] = each.feature(position, is_score or all(kinds))
                if is_trained:
                    frame[key] = each.untidied(position, frame[key])
    return [pd.DataFrame(frame, copy=False) for frame in frames]


@contextmanager
def _advising_drop(each: RoleTable) -> Iterator[None]:
    with naming(each.name):
        try:
            yield
        except InputError as error:
            raise InputError(f"{error} If the column is not needed, list it in data.drop.") from None


def _unset(key: str, content: str, table: Table) -> InputError:
    return InputError(f"set {key} to the column that holds {content}. {table.describe_columns()}")


def positions_of(table: Table, names: list[str], key: str) -> set[int]:
    """Every column with one of the names, so that columns which share a name can be dropped."""
    return {position for name in names for position in table.matching(name) or [table.find(name, key)]}
