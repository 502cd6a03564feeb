"""Whether a returned model meets the constraints: on the population, one by one, and on `study.test`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..constraints.formulas import group_name
from ..constraints.resolution import resolve_group
from ..data.encoder import MAX_CATEGORIES, Category, Encoder
from ..data.features import Feature
from ..data.sample import Sample
from ..errors import InputError
from ..guarantee.expression import Expression
from ..guarantee.groups import without_source
from ..guarantee.intervals import NUDGES, enclose
from ..guarantee.statistics import SufficientStatistics
from ..options import Options
from ..selection.loss import Loss
from ..stages import make_claim
from .holdout import as_target, person_weights

Outcome = Callable[..., float]  # from the loss, and the rows' labels, outputs and weights


def g_and_violation(constraint: Expression, stats: SufficientStatistics) -> tuple[float, bool]:
    """A g of exactly 0 is no violation. Each mean is nudged to tell, since g may be in any unit."""
    g = float(stats.value(constraint)[0])
    if g <= 0:
        return g, False
    low, _ = enclose(constraint, lambda each: tuple(stats.estimate(each.mean) * NUDGES))
    return g, not -math.inf < low <= 0


def by_constraint(truths: list[tuple[float, bool]]) -> dict[str, Any]:
    """A trial's columns for each constraint, numbered from 1, if there are several."""
    columns: dict[str, Any] = {}
    for number, (g, is_violated) in enumerate(truths if len(truths) > 1 else (), 1):
        columns |= {f"true_g_{number}": g, f"violation_{number}": is_violated}
    return columns


@dataclass(frozen=True)
class TestTable:
    """Another population, such as a later year's. The promise says nothing of it."""

    sample: Sample
    outcomes: Mapping[str, Outcome]

    def blank(self) -> dict[str, Any]:
        """A trial's columns where no model was returned."""
        return {f"test_{name}": math.nan for name in (*self.outcomes, "g")} | {"test_violation": False}

    def figures(self, options: Options, loss: Loss, outputs: np.ndarray) -> dict[str, Any]:
        rows = self.sample
        claim, weights = make_claim(rows, options), as_target(rows, person_weights(rows))
        g, is_violated = g_and_violation(claim.expression, rows.expected_statistics(outputs, claim, weights))
        figures = {"test_g": g, "test_violation": is_violated}
        for name, outcome in self.outcomes.items() if rows.sampling_frame.labelled else ():
            figures[f"test_{name}"] = outcome(loss, rows.labels, outputs, weights)
        return figures


def check_test_table(test: Sample, table: Sample, options: Options) -> None:
    """Refuses one on which a model would look fair, or unfair, for lack of rows."""
    if test.has_label_gaps:
        raise InputError("every row needs its label.")
    if test.digest == table.digest:
        raise InputError("it is the study's own table, whose rows the models are trained on.")
    parts = Encoder.fit(table.learnable(use_sensitive=False)).parts
    categories = {
        each.name: each for each in parts if isinstance(each, Category) and each.width < MAX_CATEGORIES
    }
    for own, theirs in zip(test.features.columns, table.features.columns, strict=True):
        if theirs.is_known.any() and not own.is_known.any():
            raise InputError(f"the column {own.name!r} has no values.")
        if own.name in categories and _unseen_share(own, categories[own.name]) > 0.5:
            raise InputError(
                f"most values of {own.name!r} are not in the study's table. Write them as it does."
            )
    for each in make_claim(table, options).estimands:
        resolve_group(without_source(each.group), test.strata)
    for group in (group for name in test.strata.columns for group in test.strata.groups((name,))):
        try:
            resolve_group(group, table.strata)
        except InputError:
            raise InputError(
                f"the study's table has no {group_name(group)}. Correct or drop those rows."
            ) from None
    claim = make_claim(test, options)
    counted = test.row_counts(claim)
    for each in claim.estimands:
        if not counted.count(each.mean)[1][0]:
            raise InputError(f"no row counts in {each.name} of {group_name(each.group)}.")
    options.specification.check_rows(test)


def _unseen_share(own: Feature, part: Category) -> float:
    """Of a category's rows that have a value, as the built-in models would read them."""
    ((_, is_seen),) = part.entries(own.take(own.is_known))
    return float(1 - is_seen.mean()) if len(is_seen) else 0.0
