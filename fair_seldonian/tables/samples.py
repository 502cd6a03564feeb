"""From files to a Sample. Cells become values here; what they mean is for `read_sample` to say, as it does of arrays."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from ..data.reader import Columns, read_sample
from ..data.sample import Sample
from ..declarations import KEEP
from ..errors import InputError
from ..findings import CELL, Finding, finding
from ..models.model import Model
from ..monitor.batches import NewBatch
from ..monitor.drift import MOST_FEATURES, Profile, features_in
from ..monitor.state import State
from ..options import Options
from ..spelling import matching
from ..stages import split_data
from .model_inputs import model_columns, model_outputs
from .role_table import RoleTable, positions_of, read_features, role_table
from .source import DataSource
from .table import Table, naming

Show = Callable[[str], None]  # for a note that quotes a cell, and so is not stored


class TrainingTables:
    """A table, and perhaps a second with no labels, opened once for all the jobs that read them alike."""

    def __init__(
        self, source: DataSource, options: Options, given: pd.DataFrame | None = None, show: Show = print
    ) -> None:
        source, options = source.with_defaults(options)
        self._tables = [
            role_table(source, options, given=given, needs_label=not options.specification.is_given)
        ]
        if source.unlabeled is not None:
            self._tables.append(role_table(source.second_table(), options))
        self._source, self._show = source, cache(show)
        self.cells = sum(each.table.cells.size for each in self._tables)

    def whole(self, options: Options) -> Sample:
        """A study's population, or a pilot. All the rows decide how a column is read."""
        return self._sample(options, None, is_encoded=True)

    def alike(
        self, source: DataSource, options: Options, whole: Sample, given: pd.DataFrame | None
    ) -> Sample:
        """Another table with the roles, the classes and the kinds of columns that `whole` was read with."""
        first = self._tables[0]
        roles = first.source.model_dump(
            include={"label", "sensitive", "control", "weight", "drop_missing", "cluster", "count"}
        )
        other = role_table(
            source.model_copy(update=roles), first.options, given=given, known_classes=whole.classes
        )
        for each in (*self._tables, other):
            each.begin(None)
        is_trained = options.specification.is_trained
        *_, frame = read_features(self._tables, is_encoded=True, is_trained=is_trained, later=[other])
        columns = other.columns(
            frame, X=frame, y=other.labels(), notes=_stored_notes(other.table, self._show)
        )
        with naming(other.name):
            sample = read_sample(
                columns, other.rules(options), known_classes=whole.classes, knows_groups=True
            )
        return replace(sample, features=sample.features.with_codes(self._coded))

    @property
    def _coded(self) -> set[str]:
        table = self._tables[0].table
        return {name for at, name in enumerate(table.names) if table.holds_codes(at)}

    def to_certify(self, options: Options, *, split_by_seed_alone: bool = False) -> Sample:
        """The candidate rows alone decide how a column is read, or one safety cell could change the selection."""
        outline = self._outline(options)
        frame = outline.sampling_frame
        if split_by_seed_alone:
            frame = replace(frame, digests=(0, 0))
        candidates = None
        # The columns of a built-in table have their kinds whatever the rows.
        if not self._source.is_built_in or self._source.unlabeled:
            candidates = split_data(frame, options).candidate
        sample = self._sample(
            options, candidates, is_encoded=options.estimator is None, origin=outline.origin
        )
        return replace(sample, shuffle_digests=frame.digests)

    def _outline(self, options: Options) -> Sample:
        """With no more features than the split needs, since it comes before they are read."""
        first, is_trained = self._tables[0], options.specification.is_trained
        for each in self._tables:
            each.begin(None)
        given = first.columns(first.table.names, y=first.labels())
        # Whether some column is an id or a count is asked later, of all the columns.
        unasked: dict[str, Any] = {key: False for key in ("cluster", "count") if getattr(given, key) is None}
        given = replace(given, **unasked)
        if not is_trained:
            sample = self._read([each.scores() for each in self._tables], given, options)
            if not sample.is_sorted:  # or else the digest needs the features
                return sample
        return self._read(
            read_features(self._tables, is_encoded=False, is_trained=is_trained), given, options
        )

    def _sample(
        self,
        options: Options,
        candidates: np.ndarray | None,
        *,
        is_encoded: bool,
        origin: np.ndarray | None = None,
    ) -> Sample:
        first, *others = self._tables
        lines, start = candidates, 0
        if candidates is not None and origin is not None:
            lines = np.unique(origin[candidates])
        for each in self._tables:
            stop = start + len(each.table.cells)
            if lines is None:
                each.begin(None)
            else:
                each.begin(lines[(start <= lines) & (lines < stop)].astype(np.int64) - start)
            start = stop
        labels, is_trained = first.labels(), options.specification.is_trained
        frames = read_features(self._tables, is_encoded=is_encoded and not others, is_trained=is_trained)
        notes = _stored_notes(first.table, self._show)
        for each in others:
            notes += [
                finding("in_unlabelled_rows", note=note) for note in _stored_notes(each.table, self._show)
            ]
        sample = self._read(frames, first.columns(frames[0], y=labels, notes=notes), options, candidates)
        written: dict[str, dict[str, Any]] = {}
        for each, frame in zip(self._tables, frames, strict=True):
            for name, spellings in each.spellings(frame).items():
                written[name] = written.get(name, {}) | spellings
        return replace(sample, features=sample.features.with_codes(self._coded), written=written)

    def _read(
        self,
        frames: list[pd.DataFrame],
        given: Columns,
        options: Options,
        candidates: np.ndarray | None = None,
    ) -> Sample:
        first, *others = self._tables
        given = replace(given, X=frames[0])
        for each in others:
            unlabelled: tuple[Any, ...] = (frames[1], each.groups)
            if self._source.cluster:
                unlabelled += (each.ids,)
            given = replace(given, unlabeled=unlabelled)
        with naming(first.name):
            return read_sample(
                given, first.rules(options), candidates=None if candidates is None else lambda _: candidates
            )


def read_log(
    source: DataSource, options: Options, show: Show = print, given: pd.DataFrame | None = None
) -> Sample:
    """For an audit."""
    source, options = source.with_defaults(source.for_a_test(options))
    if source.drop_missing and options.specification.describes_at_median:
        # The median is the whole sample's, and those with no group are counted beside the others.
        options = replace(options, missing_groups=KEEP, missing_labels=KEEP)
    rows = role_table(source, options, given=given)
    return _with_outputs(rows, rows.logged_outputs(()), show)


def read_batch(
    source: DataSource, state: State, options: Options, model: Model | None, show: Show = print
) -> NewBatch:
    """For a monitor. The model decides the rows, unless the file has the outputs."""
    if model is None or source.prediction:
        rows = role_table(source, options, known_classes=state.known_classes)
        outputs = rows.logged_outputs(state.known_classes)
    else:
        rows = role_table(
            source,
            options,
            more=[*model.needed_columns, *model.sensitive_names],
            known_classes=state.known_classes,
        )
        outputs = _outputs_of(model, rows, show)
    sample = _with_outputs(rows, outputs, show, **state.knowledge)
    kept, dropped = _other_columns(rows, model, state.reference)
    hashes = None
    if not kept.empty:
        # In this form for good, since marks are stored.
        finite = kept[sorted(kept)].replace([np.inf, -np.inf], np.nan)
        hashes = hash_pandas_object(finite, index=False).to_numpy()
    return NewBatch(
        sample,
        features=features_in(kept),
        others=hashes,
        dropped=features_in(dropped),
        may_have_ids=source.cluster is not False,
    )


def _outputs_of(model: Model, rows: RoleTable, show: Show) -> pd.Series:
    table, noted = rows.table, len(rows.table.notes)
    with naming(rows.name):
        outputs = model_outputs(model, table, model.read(*model_columns(model, table)))
    for note in table.notes[noted:]:
        show(f"Note on {Path(rows.name).name}: {note}")
    del table.notes[noted:]
    return model.target.as_labels(outputs)


def _with_outputs(rows: RoleTable, outputs: pd.Series, show: Show, **batch: Any) -> Sample:
    labels, notes = rows.labels(), _stored_notes(rows.table, show)
    given = rows.columns(
        [] if outputs.name is None else [str(outputs.name)], y=labels, y_pred=outputs, notes=notes
    )
    with naming(rows.name):
        return read_sample(given, rows.rules(rows.options), **batch)


def _stored_notes(table: Table, show: Show) -> list[Finding]:
    """Without the cells that they quote. Those are shown instead."""
    for note in table.notes:
        if CELL in note.figures:
            show(f"Note: {note}")
    return [note.without_cell() for note in table.notes]


def _other_columns(
    rows: RoleTable, model: Model | None, reference: dict[str, Profile]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features, for drift and to know the rows again; and the columns in `data.drop`."""
    table, source = rows.table, rows.source
    taken = set(rows.positions)
    if (
        source.prediction and rows.options.threshold is None
    ):  # scores are kept, since they may drift themselves
        taken |= positions_of(table, [source.prediction], "data.prediction")
    unwanted = positions_of(table, source.drop, "data.drop")
    needed = [at for name in (model.needed_columns if model else ()) for at in table.matching(name)]
    kept, dropped = dict[str, np.ndarray](), dict[str, np.ndarray]()
    for position in dict.fromkeys([*needed, *range(len(table.names))]):
        name, columns = table.names[position], dropped if position in unwanted else kept
        if position not in taken and name and len(columns) < MOST_FEATURES:
            with suppress(InputError):  # lists, or more text than a table may hold
                known = [reference[each] for each in matching(name, reference)]
                is_numeric = "edges" in known[0] if known else table.is_numeric(position)
                if is_numeric:
                    columns[name] = _numbers(table, position)
                else:
                    columns[name] = table.values(position, numeric=False)
    return pd.DataFrame(kept), pd.DataFrame(dropped)


def _numbers(table: Table, position: int) -> np.ndarray:
    """A cell that is no number stays text, and leaves the others numbers."""
    with suppress(InputError):
        return table.values(position, numeric=True)
    column = table.column(position)
    numbers = column.numerals.read_with(table.decimal or max(column.decimal_marks(), default="."))
    return np.where(np.isnan(numbers), column.text(), numbers)[column.codes]
