"""From the `data` settings to a log of decisions or predictions that were made elsewhere."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from fair_seldonian.data.cutoffs import MEDIAN, CutOff
from fair_seldonian.data.labels import classes_without_labels
from fair_seldonian.data.logs import Log, read_log
from fair_seldonian.data.sample import Outputs, Sample, read_sample
from fair_seldonian.data.sensitive import KEEP
from fair_seldonian.data.targets import ABOUT_PREDICTIONS
from fair_seldonian.errors import InputError
from fair_seldonian.selection.recipe import Recipe
from fair_seldonian.tables.roles import read_categories, read_decisions, read_scores
from fair_seldonian.tables.table import naming

from .data import DataConfig
from .loading import describe_source, open_table, stored_notes, with_defaults
from .schema import Config
from .sheets import Sheet, positions_of, unset, wanted_columns


def with_scores_as_decisions(config: Config) -> Config:
    """The keys that train takes for a column of scores mean the same here. With no threshold it is their median."""
    data = config.data
    if data.score is not None and data.prediction not in (None, data.score):
        raise InputError(
            "data.score and data.prediction each name the column of outputs. Give only one of them."
        )
    if config.threshold is not None and data.threshold not in (None, config.threshold):
        raise InputError("threshold and data.threshold differ. Give only one of them.")
    threshold = data.threshold if config.threshold is None else config.threshold
    if threshold is None and data.score is not None and data.range is None:
        threshold = MEDIAN
    data = data.model_copy(
        update={
            "prediction": data.prediction or data.score,
            "score": None,
            "threshold": threshold,
            "low_is_positive": config.low_is_positive or data.low_is_positive,
        }
    )
    return config.model_copy(update={"threshold": None, "low_is_positive": False, "data": data})


def cut_off_of(config: DataConfig) -> CutOff | None:
    return CutOff.of(config.threshold, config.low_is_positive, config.range)


def load_log(config: DataConfig, recipe: Recipe) -> Log:
    if config.drop_missing and (config.threshold == MEDIAN or config.range is not None):
        # The median is the whole sample's, and those with no group are counted beside the others.
        config = config.model_copy(update={"missing_groups": KEEP, "missing_labels": KEEP})
    return log_in(open_sheet(with_defaults(config)), recipe)


def open_sheet(
    config: DataConfig, known_classes: Sequence[Any] | None = None, more: Sequence[str] = ()
) -> Sheet:
    """`more` are a model's columns, if it is to make the outputs."""
    with naming(name := describe_source(config)):
        table = open_table(config, [*wanted_columns(config), *more])
        if config.prediction is None and not more:
            raise unset("data.prediction", "the decisions or scores", table)
        own = [table.find(config.prediction, "data.prediction")] if config.prediction else []
        positions_of(table, config.drop, "data.drop")  # a misspelt name is an error
        sheet = Sheet(name, table, config, False, own, known_classes)
        if set(own) & set(sheet.positions):
            raise InputError(
                f"data.prediction={config.prediction} is also the label or a sensitive column. "
                "If the file has no true outcomes, leave out data.label."
            )
        return sheet


def log_in(
    sheet: Sheet, recipe: Recipe, known_classes: Sequence[Any] | None = None, *, is_later_batch: bool = False
) -> Log:
    """The sheet turns cells into values. What they mean is for `read_log` to say, as it does of arrays."""
    config, table, cut_off = sheet.config, sheet.table, cut_off_of(sheet.config)
    with naming(sheet.name):
        position = table.find(str(config.prediction), "data.prediction")
        if config.range is not None:
            outputs = sheet.numbers(position, ABOUT_PREDICTIONS)
        elif cut_off is not None:
            outputs = pd.Series(read_scores(table, position), name=table.names[position])
        elif sheet.labels is None:
            sheet.find_classes(outputs := read_categories(table, position), known_classes or (), "decision")
        else:
            outputs = read_decisions(table, position, sheet.classes, sheet.positive)
    labels = sheet.targets()
    with naming(sheet.name):
        return read_log(
            labels,
            outputs,
            sheet.groups,
            pos_label=sheet.pos_label,
            cut_off=cut_off,
            y_range=recipe.labelling(labels, sheet.pos_label).get("y_range"),
            known_classes=known_classes,
            is_later_batch=is_later_batch,
            low_is_positive=config.low_is_positive,
            notes=stored_notes(table, set()),
            **sheet.roles_and_rules([table.names[position]]),
        )


def rows_in(
    sheet: Sheet, recipe: Recipe, known_classes: Sequence[Any] | None, outputs: Callable[[Sample], Outputs]
) -> Sample:
    """For a model that makes the outputs."""
    labels = sheet.targets()
    with naming(sheet.name):
        labelling = recipe.labelling(labels, sheet.positive)
        if labels is None and sheet.config.range is not None:
            labelling["classes"] = ()
        elif labels is None:
            labelling["classes"] = classes_without_labels(sheet.positive, sheet.classes or None)
        return read_sample(
            None,
            labels,
            sheet.groups,
            notes=stored_notes(sheet.table, set()),
            n_rows=len(sheet.groups),
            known_classes=known_classes,
            outputs=outputs,
            **labelling,
            **sheet.roles_and_rules([]),
        )
