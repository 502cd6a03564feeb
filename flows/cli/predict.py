"""`fair-seldonian predict`: a file's rows as they came, with a saved model's output beside each."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fair_seldonian.data.encoder import Category, Quantity
from fair_seldonian.data.features import Features
from fair_seldonian.data.sensitive import KEEP
from fair_seldonian.errors import InputError
from fair_seldonian.models.model import Model
from fair_seldonian.models.reasons import check_top, reasons
from fair_seldonian.models.scorer import outputs_of
from fair_seldonian.spelling import listing, quote, tidy
from fair_seldonian.storage.model_folder import read_model
from fair_seldonian.tables.cell_text import count, fold_name
from fair_seldonian.tables.roles import describe_gap, read_categories
from fair_seldonian.tables.table import Table, naming
from fair_seldonian.tables.writing import check_ending, write_table

from ..config.composing import Request
from ..config.loading import describe_source, open_table
from ..runtime.home import check_writable

_SUSPICIOUS_DEVIATIONS = 10


def run(request: Request) -> int:
    config = request.configs[0]
    if config.model is None:
        raise InputError("Set model= to the folder that train wrote, as in model=run1/model.")
    if config.data.drop_missing or config.data.threshold is not None:
        raise InputError(
            "predict takes neither data.drop_missing nor data.threshold: it gives every row the certified "
            "decision."
        )
    config.refuse(
        "predict",
        "it gives every row the certified decision.",
        "threshold",
        "costs",
        "selection_rate",
        "choose",
    )
    if config.reasons is not None:
        check_top(config.reasons)
    out = config.out or request.maker.folder / "scored.csv"
    model, certificate = read_model(
        config.model, config.trusted, allow_other_version=config.allow_other_version
    )
    if certificate.version_change:
        print(f"Warning: {certificate.version_change}")
    _check_target(out, config.data.path, config.model)
    sensitive = model.sensitive_names if model.use_sensitive else ()
    with naming(describe_source(config.data)):
        table = open_table(config.data, [*model.needed_columns, *sensitive])
        features, groups = _read_columns(model, table, sensitive)
        outputs = _outputs(model, table, model.read(features, groups))
        why = pd.DataFrame() if config.reasons is None else reasons(model, features, groups, config.reasons)

    wanted, values, said = (_as_predictions if model.clip else _as_decisions)(model, outputs)
    name = _free_name(wanted, table.names)
    scored = table.cells.set_axis(table.header, axis="columns")
    scored.insert(scored.shape[1], name, values)
    for heading, column in why.items():
        scored.insert(scored.shape[1], _free_name(str(heading), table.names), column.fillna("").to_numpy())
    write_table(
        scored, out, separator=table.separator or ",", marked=table.encoding != "utf-8", formats=table.formats
    )
    for note in table.notes:
        print(f"Note: {note}")
    print(f"Scored {count(len(scored), 'row')}: {said}, in the column {quote(name)} of {out}")
    return 0


def _as_decisions(model: Model, positive: np.ndarray) -> tuple[str, np.ndarray, str]:
    """The column's name, its values, and a few words on them."""
    negative_label, positive_label = (quote(str(label)) for label in model.classes)
    said = f"{positive.sum():,} {positive_label} and {(~positive).sum():,} {negative_label}"
    return "decision", pd.Series(list(model.classes)).take(positive.astype(int)).to_numpy(), said


def _as_predictions(model: Model, predictions: np.ndarray) -> tuple[str, np.ndarray, str]:
    return "prediction", predictions, f"predictions from {predictions.min():,.4g} to {predictions.max():,.4g}"


def _check_target(out: Path, source: Path | None, model: Path) -> None:
    if out.is_dir():
        raise InputError(f"out={out} is a folder. Name the file to write, as in out={out / 'scored.csv'}.")
    if source is not None and source.exists() and out.exists() and out.samefile(source):
        raise InputError(f"out={out} is the input file. Write the decisions to another file.")
    if out.resolve().is_relative_to(model.resolve()):
        raise InputError(f"out={out} is inside the model's folder. Write the decisions elsewhere.")
    check_ending(out)
    check_writable(out.parent, "out")


def _read_columns(
    model: Model, table: Table, sensitive: tuple[str, ...]
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    absent = [name for name in (*model.needed_columns, *sensitive) if not table.matching(name)]
    if absent:
        raise InputError(
            f"the model needs {count(len(absent), 'more column')}: {listing(absent)}. {table.describe_columns()}"
        )
    parts = {part.name: part for part in model.scorer.encoder.parts}
    kinds = getattr(model.scorer, "raw_kinds", None) or {}
    features = pd.DataFrame(
        {name: _read_feature(table, name, parts.get(name), kinds.get(name)) for name in model.needed_columns},
        index=range(len(table.cells)),
        copy=False,
    )
    for name, form in model.raw_forms.items():
        if form.get("needs_python"):
            raise InputError(
                f"the estimator tells apart values of {quote(name)} that a file writes alike, such as None and NaN, "
                'or 1 and "1". Use predict from Python.'
            )
        if "texts" in form and name in features:
            features[name] = _as_tested(table, name, features[name], form, name in model.scorer.passed_on)
    if not model.has_names:
        # Such a model counts its columns, those that it does not read included.
        features = features.reindex(columns=list(model.columns))
    groups = (
        pd.DataFrame({name: _read_group(model, table, name) for name in sensitive}) if sensitive else None
    )
    return features, groups


def _outputs(model: Model, table: Table, inputs: Features) -> np.ndarray:
    parts = {part.name: part for part in model.scorer.encoder.parts}
    for feature in inputs.columns:
        if isinstance(part := parts.get(feature.name), Category) and feature.levels is not None:
            _note_unseen(table, part, feature.values, feature.levels)
    return outputs_of(model.score_in_batches(inputs), model.clip)


def _read_feature(
    table: Table, name: str, part: Quantity | Category | None, raw_kind: str | None
) -> np.ndarray | pd.Series:
    """Read the column as the kind that it was in training, whatever these rows look like."""
    position = table.find(name, "a feature of the model")
    if raw_kind == "codes":  # as text, a pipeline would take them all for unseen ones
        return table.codes(position)
    is_numeric = None if raw_kind is None else raw_kind == "numbers"
    values = table.values(position, numeric=is_numeric if part is None else isinstance(part, Quantity))
    if isinstance(part, Category):
        # A model fitted in Python may know "?" or "NA" as a category of its own.
        column, known = table.column(position), set(part.categories) - {""}
        texts = np.array(column.texts.to_pylist(), dtype=object)
        is_known = np.array([part.key(text) in known for text in texts])
        values = np.where(is_known[column.codes], texts[column.codes], values)
    if pd.isna(values).all():
        table.notes.append(f"The column {quote(name)} has no values; every row was scored as missing it.")
        if values.dtype == object:  # with the gaps that pandas gives to texts, as in any other batch
            return pd.Series(values, dtype=pd.Series([""]).dtype)
    elif isinstance(part, Quantity):
        typical = float(np.nanmedian(values))
        if abs(typical - part.centre) > _SUSPICIOUS_DEVIATIONS * part.scale:
            table.notes.append(
                f"{quote(name)} is about {typical:g} here, but was about {part.centre:g} in training. "
                "Check its unit and decimal mark."
            )
    return values


def _as_tested(
    table: Table, name: str, tidied: pd.Series, form: dict[str, Any], is_passed_on: bool
) -> pd.Series:
    """A user's estimator knows a text only as it was spelled then, stray spaces and all."""
    position, tested = table.find(name, "a feature of the model"), form["texts"]
    column, written = table.column(position), pd.Series(table.written(position), dtype=object)
    texts = pd.Series(column.texts.take(column.codes).to_pylist(), dtype=object)
    known = written.where(written.isin(tested), texts.map({tidy(each): each for each in tested}))
    # Of a rare text, only how such texts were treated is on record.
    rare = written.where((written == texts) & is_passed_on, tidied) if form["is_tidy"] else written
    return known.where(known.notna(), rare).infer_objects()


def _read_group(model: Model, table: Table, name: str) -> pd.Series:
    position = table.find(name, "a sensitive column that the model reads")
    if model.missing_groups != KEEP and (gap := describe_gap(table.column(position))):
        raise InputError(f"{gap}. This model reads the group, so fill it in.")
    return read_categories(table, position, merged=False)


def _note_unseen(table: Table, part: Category, codes: np.ndarray, levels: np.ndarray) -> None:
    known = set(part.categories)
    unseen = [code for code, level in enumerate(levels) if part.key(level) not in known]
    if rows := int(np.isin(codes, unseen).sum()):
        table.notes.append(
            f"The model does not know the value of {quote(part.name)} in {count(rows, 'row')} "
            f"({listing(dict.fromkeys(levels[unseen]), 5)}), and took it as none of those that it knows."
        )


def _free_name(wanted: str, taken: list[str]) -> str:
    names = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
    keys = set(map(fold_name, taken))
    return next(name for name in names if fold_name(name) not in keys)
