"""`fair-seldonian predict`: a file's rows as they came, with a saved model's output beside each."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from fair_seldonian.errors import InputError
from fair_seldonian.models.model import Model
from fair_seldonian.models.reasons import check_top, reasons
from fair_seldonian.spelling import count, quote
from fair_seldonian.storage.model_folder import read_model
from fair_seldonian.tables import check_ending, fold_name, naming, write_table
from fair_seldonian.tables.model_inputs import model_columns, model_outputs

from ..jobs import Request
from ..runtime.home import check_writable


def run(request: Request) -> int:
    config = request.config
    if config.model is None:
        raise InputError("Set model= to the folder that train wrote, as in model=run1/model.")
    unread = (
        "threshold",
        "costs",
        "selection_rate",
        "choose",
        "low_is_positive",
        "positive_class",
        "max_shift",
        "adjust_on",
    )
    config.refuse("predict", "it gives every row the certified decision.", "data.drop_missing", *unread)
    if config.reasons is not None:
        check_top(config.reasons)
    out = config.out or request.folder / "scored.csv"
    model, certificate = read_model(
        config.model, config.trusted, allow_other_version=config.allow_other_version
    )
    if certificate.version_change:
        print(f"Warning: {certificate.version_change}")
    _check_target(out, config.data.path, config.model)
    sensitive = model.sensitive_names if model.use_sensitive else ()
    with naming(config.data.title):
        table = config.data.open([*model.needed_columns, *sensitive], config.task)
        features, groups = model_columns(model, table)
        inputs = model.read(features, groups)
        outputs = model_outputs(model, table, inputs)
        why = pd.DataFrame() if config.reasons is None else reasons(model, features, groups, config.reasons)
        why = why.fillna("")
        if config.cut_offs:
            why.insert(0, "cut_off", model.cut_offs(inputs))

    wanted, values, said = (_as_decisions if model.classes else _as_predictions)(model, outputs)
    name = _free_name(wanted, table.names)
    scored = table.cells.set_axis(table.header, axis="columns")
    scored.insert(scored.shape[1], name, values)
    for heading, column in why.items():
        scored.insert(scored.shape[1], _free_name(str(heading), table.names), column.to_numpy())
    write_table(
        scored, out, separator=table.separator or ",", bom=table.encoding != "utf-8", formats=table.formats
    )
    for note in table.notes:
        print(f"Note: {note}")
    print(f"Scored {count(len(scored), 'row')}: {said}, in the column {quote(name)} of {out}")
    return 0


def _as_decisions(model: Model, decisions: np.ndarray) -> tuple[str, np.ndarray, str]:
    """The column's name, its values, and a few words on them."""
    counts = zip(np.bincount(decisions, minlength=len(model.classes)), model.classes, strict=True)
    last, *others = (f"{rows:,} {quote(str(label))}" for rows, label in counts)
    return (
        "decision",
        model.target.as_labels(decisions).to_numpy(),
        f"{', '.join(reversed(others))} and {last}",
    )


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


def _free_name(wanted: str, taken: list[str]) -> str:
    names = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
    keys = set(map(fold_name, taken))
    return next(name for name in names if fold_name(name) not in keys)
