"""From the settings to a monitor, and from its files to batches."""

import hashlib
import re
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from fair_seldonian.data.logs import Log
from fair_seldonian.data.sample import Outputs, Sample
from fair_seldonian.errors import InputError
from fair_seldonian.models.model import Model
from fair_seldonian.monitor.counting import Arrival
from fair_seldonian.monitor.drift import MOST_FEATURES, Profile, features_in
from fair_seldonian.monitor.starting import for_model
from fair_seldonian.monitor.state import State
from fair_seldonian.monitor.terms import Terms
from fair_seldonian.selection.recipe import Recipe
from fair_seldonian.settings import Settings
from fair_seldonian.spelling import matching
from fair_seldonian.storage.model_folder import read_model
from fair_seldonian.tables.cell_text import fold_name
from fair_seldonian.tables.table import Table

from ..runtime.terminal import note
from .cache_keys import digest
from .logs import cut_off_of, log_in, open_sheet, rows_in, with_scores_as_decisions
from .model_inputs import model_columns, model_outputs
from .schema import AlgorithmConfig, Config
from .sheets import Sheet, positions_of

_ENDINGS = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx", ".gz", ".bz2", ".xz", ".zip")
_SETTLING_SECONDS = 2


class Source(NamedTuple):
    """What tells a file again. The last two are None if it cannot be read, which reading it as a table explains."""

    name: str
    digest: str | None = None
    stamp: int | None = None


class Feed:
    """A monitor's first state, its folder, and the way to read each of its files."""

    def __init__(self, config: Config) -> None:
        _refuse_unused(config)
        self.model: Model | None = None
        if config.model is None:
            config = with_scores_as_decisions(config)
            terms = Terms.of(config.settings(), config.alpha, config.data.positive, cut_off_of(config.data))
            self.start, self.data = State(terms), config.data
            config.require_constraint()
        else:
            self._watch_the_model(config, config.model)
        self.data = self.data.tested_under(self.start.terms.settings.constraints)
        roles = self.data.model_dump(include={"label", "prediction", "cluster"})
        columns = {f"data.{key}": fold_name(name) if name else None for key, name in roles.items()}
        self.start = replace(self.start, terms=replace(self.start.terms, columns=columns))
        # An unset list is left out, so that a monitor of format 2 keeps its folder.
        named = {
            key: each
            for key, each in asdict(self.start.terms).items()
            if key != "unknown_groups" or each is not None
        }
        self.name = f"monitor-{digest(named, self.data.sensitive)[:8]}"
        self.home, self.folder = config.home, config.out or config.home / "monitors" / self.name
        self.path = Path(config.data.path or "")
        if self.path.is_dir() and self.folder.exists() and self.folder.samefile(self.path):
            raise InputError("out is the folder where the batches arrive. Give the monitor one of its own.")

    def _watch_the_model(self, config: Config, folder: Path) -> None:
        config.refuse(
            "monitor",
            "the model brings its own.",
            "threshold",
            "data.threshold",
            "low_is_positive",
            "data.low_is_positive",
            "data.score",
            "data.range",
        )
        model, certificate = read_model(
            folder, config.trusted, allow_other_version=config.allow_other_version
        )
        if certificate.version_change:
            note(f"Warning: {certificate.version_change}")
        options = Settings(
            seed=config.seed,
            costs=config.costs,
            missing_groups=config.data.missing_groups,
            unknown_groups=config.data.unknown_groups,
        )
        asked = config.constraint.build()
        self.model, self.start = model, for_model(model, certificate, config.alpha, options, asked)
        terms, scope, data = self.start.terms, self.start.scope, config.data
        if data.positive is not None and str(data.positive).casefold() != str(terms.pos_label).casefold():
            raise InputError(
                f"data.positive={data.positive}, but the model's positive label is {terms.pos_label!r}."
            )
        needs_label = scope is not None and scope.reads_labels
        own = {
            "sensitive": data.sensitive or list(model.sensitive_names),
            "label": data.label
            or (certificate.to_dict().get("subject", {}).get("label") if needs_label else None),
            "positive": terms.pos_label,
            "range": terms.y_range,
            "missing_groups": terms.missing_groups,
        }
        self.data = data.model_copy(update=own)

    def files(self) -> list[Path]:
        """A folder's tables in the order of their names, week2 before week10. One still being written waits."""
        if not self.path.is_dir():
            return [self.path]
        found = [
            each for each in self.path.iterdir() if each.is_file() and not each.name.startswith((".", "~$"))
        ]
        if others := sorted(each.name for each in found if each.suffix.lower() not in _ENDINGS):
            note(f"Note: not read, since the name does not end as a table's: {', '.join(others[:10])}")
        stamps = {each: _stamp(each) for each in found if each.name not in others}
        if any(abs(time.time() - changed) < _SETTLING_SECONDS for changed, _ in stamps.values()):
            time.sleep(_SETTLING_SECONDS)
        return sorted((each for each, stamp in stamps.items() if _stamp(each) == stamp), key=_natural_order)

    def read(self, path: Path, state: State, source: Source) -> Arrival:
        data, recipe, model = (
            self.data.model_copy(update={"path": path, "unknown_groups": state.unknown_groups}),
            state.terms.settings.recipe,
            self.model,
        )
        if model is None or data.prediction:
            sheet = open_sheet(data, state.classes)
            log = log_in(sheet, recipe, state.classes, is_later_batch=bool(state.batches))
        else:
            sheet = open_sheet(data, state.classes, [*model.needed_columns, *model.sensitive_names])
            log = _decided_by(model, sheet, recipe, state)
        kept, dropped = _other_columns(sheet, model, state.reference)
        as_format_2 = kept[sorted(kept)].replace([np.inf, -np.inf], np.nan)  # stored marks hash these
        return Arrival(
            log,
            features=features_in(kept),
            others=None if kept.empty else hash_pandas_object(as_format_2, index=False).to_numpy(),
            name=path.name,
            source=source.digest,
            stamp=source.stamp,
            dropped=features_in(dropped),
            may_have_ids=data.cluster is not False,
        )


def _decided_by(model: Model, sheet: Sheet, recipe: Recipe, state: State) -> Log:
    def outputs(_: Sample) -> Outputs:
        table, noted = sheet.table, len(sheet.table.notes)
        decided = model_outputs(model, table, model.read(*model_columns(model, table)))
        for remark in table.notes[noted:]:  # they may quote cells, and are not stored
            note(f"Note on {Path(sheet.name).name}: {remark}")
        return Outputs(decided, "")

    rows = rows_in(sheet, recipe, state.classes, outputs)
    assert rows.outputs is not None
    return Log(rows, rows.outputs)


def source_of(path: Path) -> Source:
    with suppress(OSError):
        if path.is_file():
            stamp = path.stat().st_mtime_ns
            with path.open("rb") as file:
                return Source(path.name, hashlib.file_digest(file, "sha256").hexdigest()[:16], stamp)
    return Source(path.name)


def _other_columns(
    sheet: Sheet, model: Model | None, reference: dict[str, Profile]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features, for drift and to know the rows again; and the columns in `data.drop`."""
    table, config = sheet.table, sheet.config
    # Scores are kept, since they may drift themselves.
    decisions = [config.prediction] if config.prediction and config.threshold is None else []
    taken = {*sheet.positions, *positions_of(table, decisions, "data.prediction")}
    unwanted = positions_of(table, config.drop, "data.drop")
    needed = [at for name in (model.needed_columns if model else ()) for at in table.matching(name)]
    kept, dropped = dict[str, np.ndarray](), dict[str, np.ndarray]()
    for position in dict.fromkeys([*needed, *range(len(table.names))]):
        name, columns = table.names[position], dropped if position in unwanted else kept
        if position not in taken and name and len(columns) < MOST_FEATURES:
            with suppress(InputError):  # lists, or more text than a table may hold
                known = [reference[each] for each in matching(name, reference)]
                is_numeric = "edges" in known[0] if known else table.is_numeric(position)
                columns[name] = (
                    _numbers(table, position) if is_numeric else table.values(position, numeric=False)
                )
    return pd.DataFrame(kept), pd.DataFrame(dropped)


def _numbers(table: Table, position: int) -> np.ndarray:
    """A cell that is no number stays text, and leaves the others numbers."""
    with suppress(InputError):
        return table.values(position, numeric=True)
    column = table.column(position)
    numbers = column.numerals.read_with(table.decimal or max(column.decimal_marks(), default="."))
    return np.where(np.isnan(numbers), column.text(), numbers)[column.codes]


def _refuse_unused(config: Config) -> None:
    if config.data.path is None:
        raise InputError("Set data.path to a batch's file, or to the folder where such files arrive.")
    config.refuse_training_keys("monitor", "it watches the decisions as they were made.")
    if config.delta != Config().delta or config.algorithm != AlgorithmConfig():
        raise InputError("monitor takes no delta and no algorithm. Its chance of a false alarm is alpha.")


def _stamp(path: Path) -> tuple[float, int]:
    with suppress(OSError):
        return path.stat().st_mtime, path.stat().st_size
    return 0, 0


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", path.name.casefold())]
