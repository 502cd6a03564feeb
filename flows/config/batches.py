"""From the settings to a monitor, and from its files to batches."""

import hashlib
import re
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from fair_seldonian.data.features import Features
from fair_seldonian.data.logs import Log
from fair_seldonian.errors import InputError
from fair_seldonian.models.model import Model
from fair_seldonian.monitor.counting import Arrival
from fair_seldonian.monitor.drift import MOST_FEATURES
from fair_seldonian.monitor.starting import for_model
from fair_seldonian.monitor.state import State
from fair_seldonian.monitor.terms import Terms
from fair_seldonian.settings import Settings
from fair_seldonian.storage.model_folder import read_model
from fair_seldonian.tables.cell_text import fold_name
from fair_seldonian.tables.table import naming

from ..runtime.terminal import note
from .cache_keys import digest
from .logs import cut_off_of, log_in, open_sheet, rows_in, with_scores_as_decisions
from .model_inputs import model_columns, model_outputs
from .schema import AlgorithmConfig, Config
from .sheets import Sheet, positions_of

_ENDINGS = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx", ".gz", ".bz2", ".xz", ".zip")
_SETTLING_SECONDS = 2


class Feed:
    """A monitor's first state, its folder, and the way to read each of its files."""

    def __init__(self, config: Config) -> None:
        _refuse_unused(config)
        self.model: Model | None = None
        if config.model is None:
            config = with_scores_as_decisions(config)
            terms = Terms.of(config.settings(), config.alpha, config.data.positive, cut_off_of(config.data))
            self.start, self.data = State(terms), config.data
        else:
            self._watch_the_model(config, config.model)
        roles = self.data.model_dump(include={"label", "prediction", "cluster"})
        columns = {f"data.{key}": name and fold_name(name) for key, name in roles.items()}
        self.start = replace(self.start, terms=replace(self.start.terms, columns=columns))
        self.name = f"monitor-{digest(asdict(self.start.terms), self.data.sensitive)[:8]}"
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
        options = Settings(seed=config.seed, costs=config.costs, missing_groups=config.data.missing_groups)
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

    def read(self, path: Path, state: State, source: str | None) -> Arrival:
        data, recipe, model = (
            self.data.model_copy(update={"path": path}),
            state.terms.settings.recipe,
            self.model,
        )
        if model is None or data.prediction:
            sheet = open_sheet(data, state.classes)
            log = log_in(sheet, recipe, state.classes, is_later_batch=bool(state.batches))
        else:
            sheet = open_sheet(data, state.classes, [*model.needed_columns, *model.sensitive_names])
            rows = rows_in(sheet, recipe, state.classes)  # first, since the notes that follow may quote cells
            noted = len(sheet.table.notes)
            with naming(sheet.name):
                log = Log(
                    rows, model_outputs(model, sheet.table, model.read(*model_columns(model, sheet.table)))
                )
            for remark in sheet.table.notes[noted:]:
                note(f"Note on {path.name}: {remark}")
        return Arrival(log, *_other_columns(sheet, model), name=path.name, source=source)


def file_digest(path: Path) -> str | None:
    """None if it cannot be read, which reading it as a table explains."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return None


def _other_columns(sheet: Sheet, model: Model | None) -> tuple[Features | None, np.ndarray | None]:
    """For drift, and to know the rows again. A column that cannot be read as a feature is left out."""
    table, config = sheet.table, sheet.config
    # Scores are kept, since they may drift themselves.
    decisions = [config.prediction] if config.prediction and config.threshold is None else []
    unwanted = {*sheet.positions, *positions_of(table, [*config.drop, *decisions], "data.drop")}
    needed = [at for name in (model.needed_columns if model else ()) for at in table.matching(name)]
    columns: dict[str, np.ndarray] = {}
    for position in dict.fromkeys([*needed, *range(len(table.names))]):
        if position not in unwanted and table.names[position] and len(columns) < MOST_FEATURES:
            with suppress(InputError):
                columns[table.names[position]] = table.values(position)
    frame = pd.DataFrame(columns).replace([np.inf, -np.inf], np.nan)
    if not columns:
        return None, None
    return Features.read(frame), hash_pandas_object(frame[sorted(columns)], index=False).to_numpy()


def _refuse_unused(config: Config) -> None:
    if config.data.path is None:
        raise InputError("Set data.path to a batch's file, or to the folder where such files arrive.")
    config.refuse(
        "monitor",
        "it watches the decisions as they were made.",
        *("prefit", "selection_rate", "choose", "reasons", "data.unlabeled", "data.unlabeled_rows"),
    )
    if config.delta != Config().delta or config.algorithm != AlgorithmConfig():
        raise InputError("monitor takes no delta and no algorithm. Its chance of a false alarm is alpha.")


def _stamp(path: Path) -> tuple[float, int]:
    with suppress(OSError):
        return path.stat().st_mtime, path.stat().st_size
    return 0, 0


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", path.name.casefold())]
