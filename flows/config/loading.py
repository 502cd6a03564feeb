"""From the `data` settings to a Sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fair_seldonian.data.builtin import load_adult, make_synthetic
from fair_seldonian.data.sample import Sample, read_sample
from fair_seldonian.errors import InputError
from fair_seldonian.guarantee.split import Roster
from fair_seldonian.selection.recipe import Recipe
from fair_seldonian.settings import CLASSIFICATION, REGRESSION
from fair_seldonian.spelling import fold
from fair_seldonian.tables.limits import check_shape
from fair_seldonian.tables.notes import without_cells
from fair_seldonian.tables.table import Table, naming, read_table

from ..runtime import terminal
from .data import GIVEN_TABLE, DataConfig
from .sheets import Sheet, read_features, wanted_columns

_BUILT_IN_ROLES = {"adult": ("income", ">50K", "sex"), "synthetic": ("label", 1, "group")}
_SYNTHETIC_KEYS = {"rows", "features", "group_share", "base_rates", "noise", "seed"}
_READING_KEYS = {"separator", "decimal", "encoding", "sheet", "columns"}


def describe_source(config: DataConfig) -> str:
    return str(config.path or (GIVEN_TABLE if config.name == GIVEN_TABLE else f"data={config.name}"))


def open_table(config: DataConfig, wanted: Sequence[str], given: pd.DataFrame | None = None) -> Table:
    if config.path is not None:
        return read_table(config.path, wanted, **config.model_dump(include=_READING_KEYS))
    if config.columns:
        raise InputError("data.columns names the columns of a file with no header. Set data.path too.")
    settings = config.model_dump(include=_SYNTHETIC_KEYS, exclude_none=True)
    if config.name == "synthetic":
        check_shape(config.rows or 0, (config.features or 0) + 2)
        return Table.from_frame(
            make_synthetic(**settings, task=CLASSIFICATION if config.range is None else REGRESSION)
        )
    if settings:
        raise InputError(f"data.{min(settings)} is a setting of data=synthetic only.")
    if config.name != GIVEN_TABLE:
        return Table.from_frame(load_adult())
    if given is None:
        raise InputError("only run_train and run_study can be given one, as table=.")
    return Table.from_frame(given)


class Source:
    """The tables with their labels and groups, read once for all the jobs that share them."""

    def __init__(
        self, config: DataConfig, given: pd.DataFrame | None = None, *, needs_label: bool = True
    ) -> None:
        self._config = config = with_defaults(config)
        with naming(name := describe_source(config)):
            self._sheets = [
                Sheet(name, open_table(config, wanted_columns(config), given), config, needs_label)
            ]
        if config.unlabeled is not None:
            if config.label is None:
                raise InputError("With no data.label, every row is unlabelled: give them all as data.path.")
            own = config.model_copy(update={"label": None, "drop": [], "prediction": None})
            with naming(name := str(config.unlabeled)):
                options = config.model_dump(include=_READING_KEYS - {"sheet", "columns"})
                self._sheets.append(
                    Sheet(name, read_table(config.unlabeled, wanted_columns(own), **options), own, False)
                )
        self._shown = set[str]()
        self.cells = sum(each.table.cells.size for each in self._sheets)

    def roster(self, recipe: Recipe) -> tuple[Roster, np.ndarray | None]:
        """For the split, which comes before the features are read. With it, each person's row in a table of counts."""
        first = self._sheets[0]
        for sheet in self._sheets:
            sheet.begin(None)
        # Whether some column is an id or a count is asked later, of all the columns.
        unasked = {key: False for key in ("cluster", "count") if getattr(self._config, key) is None}
        labels, options = first.targets(), first.roles_and_rules(first.table.names) | unasked
        sample = None
        if not recipe.is_trained:
            sample = self._sample([sheet.scores() for sheet in self._sheets], labels, recipe, options)
        if sample is None or sample.is_sorted:  # the digest then needs the features
            frames = read_features(self._sheets, is_encoded=False, is_trained=recipe.is_trained)
            sample = self._sample(frames, labels, recipe, options)
        return sample.roster, sample.origin

    def dataset(
        self,
        candidates: np.ndarray | None = None,
        *,
        is_encoded: bool = True,
        recipe: Recipe | None = None,
        origin: np.ndarray | None = None,
    ) -> Sample:
        """Features, labels and groups. Given `candidates`, those rows alone decide how a column is read."""
        first, *others = sheets = self._sheets
        recipe, start = recipe or Recipe(), 0
        lines = candidates if origin is None or candidates is None else np.unique(origin[candidates])
        for sheet in sheets:
            rows = None if lines is None else lines.astype(np.int64) - start
            sheet.begin(None if rows is None else rows[(rows >= 0) & (rows < len(sheet.table.cells))])
            start += len(sheet.table.cells)
        labels = first.targets()
        frames = read_features(sheets, is_encoded=is_encoded and not others, is_trained=recipe.is_trained)
        notes = stored_notes(first.table, self._shown)
        for sheet in others:
            notes += [f"In the unlabelled rows: {each}" for each in stored_notes(sheet.table, self._shown)]
        options = {"notes": notes, "candidates": None if candidates is None else lambda _: candidates}
        dataset = self._sample(frames, labels, recipe, first.roles_and_rules(frames[0]) | options)
        coded = {name for at, name in enumerate(first.table.names) if first.table.holds_codes(at)}
        return replace(dataset, features=dataset.features.with_codes(coded))

    def _sample(
        self, frames: list[pd.DataFrame], labels: Any, recipe: Recipe, options: dict[str, Any]
    ) -> Sample:
        first, *others = self._sheets
        more = [(frames[1], each.groups, each.ids)[: 3 if self._config.cluster else 2] for each in others]
        with naming(first.name):
            return read_sample(
                frames[0],
                labels,
                first.groups,
                unlabeled=next(iter(more), None),
                outputs=recipe.outputs,
                **recipe.labelling(labels, first.pos_label),
                **options,
            )


def load_dataset(config: DataConfig, given: pd.DataFrame | None = None) -> Sample:
    """A table taken as a whole: a study's population, or a pilot."""
    return Source(config, given).dataset()


def stored_notes(table: Table, shown: set[str]) -> list[str]:
    """The notes without the cells that they quote. Those are shown on the terminal instead, once."""
    stored = without_cells(table.notes)
    for note in table.notes:
        if note not in stored and note not in shown:
            terminal.note(f"Note: {note}")
            shown.add(note)
    return stored


def with_defaults(config: DataConfig) -> DataConfig:
    if config.path is not None or config.name == GIVEN_TABLE:
        return config
    if config.name is None:
        raise InputError("No data is given. Set data.path to a file, or use data=adult or data=synthetic.")
    label, positive, sensitive = _BUILT_IN_ROLES[config.name]
    defaults: dict[str, object] = {"label": label, "sensitive": sensitive}
    if config.range is None and (config.label is None or fold(config.label) == label):
        defaults["positive"] = positive
    return config.model_copy(
        update={key: own for key, own in defaults.items() if getattr(config, key) is None}
    )
