"""From the `data` settings to a Dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fair_seldonian.data.builtin import load_adult, make_synthetic
from fair_seldonian.data.dataset import Dataset, make_dataset
from fair_seldonian.errors import InputError
from fair_seldonian.spelling import fold, listing, tidy
from fair_seldonian.tables.cell_text import MISSING
from fair_seldonian.tables.roles import find_positive, read_categories, read_decisions, require_complete
from fair_seldonian.tables.table import Table, naming, read_table

from .data import GIVEN_TABLE, DataConfig

_BUILT_IN_ROLES = {"adult": ("income", ">50K", "sex"), "synthetic": ("label", 1, "group")}
_SYNTHETIC_KEYS = {"rows", "features", "group_share", "base_rates", "noise", "seed"}
_READING_KEYS = {"separator", "decimal", "encoding", "sheet"}


@dataclass(frozen=True)
class _Outcomes:
    """The label and group columns of a table, and the positions of all the columns that have a role."""

    labels: pd.Series
    positive: object
    groups: pd.DataFrame
    positions: list[int]


def describe_source(config: DataConfig) -> str:
    return str(config.path or (GIVEN_TABLE if config.name == GIVEN_TABLE else f"data={config.name}"))


def open_table(config: DataConfig, wanted: Sequence[str], given: pd.DataFrame | None = None) -> Table:
    if config.path is not None:
        return read_table(config.path, wanted, **config.model_dump(include=_READING_KEYS))
    settings = config.model_dump(include=_SYNTHETIC_KEYS, exclude_none=True)
    if config.name == "synthetic":
        return Table.from_frame(make_synthetic(**settings))
    if settings:
        raise InputError(f"data.{min(settings)} is a setting of data=synthetic only.")
    if config.name != GIVEN_TABLE:
        return Table.from_frame(load_adult())
    if given is None:
        raise InputError("only run_train and run_study can be given one, as table=.")
    return Table.from_frame(given)


def load_dataset(config: DataConfig, given: pd.DataFrame | None = None) -> Dataset:
    """Features, labels and groups. Decisions made elsewhere (`data.prediction`) are never a feature."""
    config = _with_defaults(config)
    with naming(describe_source(config)):
        table = open_table(config, _wanted(config), given)
        outcomes = _read_outcomes(table, config, also_complete=[])
        features = _read_features(table, config, outcomes.positions)
        return make_dataset(
            features, outcomes.labels, outcomes.groups, pos_label=outcomes.positive, notes=table.notes
        )


def load_decisions(config: DataConfig) -> tuple[Dataset, np.ndarray]:
    """Labels and groups, and whether each row's decision is positive. No other column is interpreted."""
    config = _with_defaults(config)
    with naming(describe_source(config)):
        table = open_table(config, _wanted(config))
        if config.prediction is None:
            raise _unset("data.prediction", "the decisions or scores to audit", table)
        position = table.find(config.prediction, "data.prediction")
        _positions(table, config.drop, "data.drop")  # nothing to drop, but a misspelt name is still an error
        outcomes = _read_outcomes(table, config, also_complete=[position])
        if position in outcomes.positions:
            raise InputError(f"data.prediction={config.prediction} is also the label or a sensitive column.")
        decisions = read_decisions(table, position, outcomes.labels, outcomes.positive, config.threshold)
        dataset = make_dataset(
            None, outcomes.labels, outcomes.groups, pos_label=outcomes.positive, notes=table.notes
        )
        return dataset, decisions


def _with_defaults(config: DataConfig) -> DataConfig:
    if config.path is not None or config.name == GIVEN_TABLE:
        return config
    if config.name is None:
        raise InputError("No data is given. Set data.path to a file, or use data=adult or data=synthetic.")
    label, positive, sensitive = _BUILT_IN_ROLES[config.name]
    defaults: dict[str, object] = {"label": label, "sensitive": sensitive}
    if config.label is None or fold(config.label) == label:
        defaults["positive"] = positive
    return config.model_copy(
        update={key: own for key, own in defaults.items() if getattr(config, key) is None}
    )


def _sensitive_names(config: DataConfig) -> list[str]:
    return [config.sensitive] if isinstance(config.sensitive, str) else config.sensitive or []


def _wanted(config: DataConfig) -> list[str]:
    return [
        name for name in (config.label, config.prediction, *_sensitive_names(config), *config.drop) if name
    ]


def _unset(key: str, content: str, table: Table) -> InputError:
    columns = listing(name for name in table.names if name)
    return InputError(f"set {key} to the column that holds {content}. The columns are {columns}.")


def _read_outcomes(table: Table, config: DataConfig, also_complete: list[int]) -> _Outcomes:
    names = _sensitive_names(config)
    if config.label is None:
        raise _unset("data.label", "the true outcome", table)
    if not names:
        raise _unset("data.sensitive", "each row's group", table)
    label = table.find(config.label, "data.label")
    sensitive = [table.find(name, "data.sensitive") for name in names]
    positions = [label, *sensitive]
    if len(set(positions)) < len(positions):
        raise InputError(
            f"data.label and data.sensitive name a column twice: {listing([config.label, *names])}."
        )
    require_complete(table, positions + also_complete, drop=config.drop_missing)
    labels = read_categories(table, label)
    # The user's names for the columns are the ones that their constraints use.
    groups = {
        tidy(name): read_categories(table, at, merged=False)
        for name, at in zip(names, sensitive, strict=True)
    }
    return _Outcomes(labels, find_positive(labels, config.positive), pd.DataFrame(groups), positions)


def _positions(table: Table, names: list[str], key: str) -> set[int]:
    """Every column with one of the names, so that columns which share a name can be dropped."""
    return {position for name in names for position in table.matching(name) or [table.find(name, key)]}


def _read_features(table: Table, config: DataConfig, taken: list[int]) -> pd.DataFrame:
    dropped = _positions(table, config.drop, "data.drop")
    dropped |= _positions(table, [config.prediction] if config.prediction else [], "data.prediction")
    if dropped := dropped - set(taken):
        table.notes.append(f"Left out as asked: {listing(table.names[at] for at in sorted(dropped))}.")
    features = {}
    for position, name in enumerate(table.names):
        if position in dropped or position in taken:
            continue
        if name:
            table.find(name, "a feature")  # refuses a name that two columns share
            try:
                features[name] = table.values(position)
            except InputError as error:
                raise InputError(f"{error} If the column is not needed, list it in data.drop.") from None
        elif not table.column(position).among(MISSING).all():
            table.notes.append(f"Left out column {position + 1}, which has no name.")
    if not features:
        raise InputError("no column is left to learn from besides the label and the sensitive columns.")
    return pd.DataFrame(features)
