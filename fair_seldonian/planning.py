"""How many rows a constraint needs, worked out before any safety data is spent."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from .certificate.advice import rounded, scarcest_group, too_wide_a_range
from .constraints.binding import tables_wanted
from .constraints.text import constraint_text
from .data.made_up import classification_pilot, regression_pilot
from .data.sample import Sample, read_sample
from .data.targets import checked_range
from .errors import InputError
from .guarantee.sources import LABELLED, UNLABELLED
from .guarantee.tally import Tally
from .selection.candidate import propose
from .selection.needs import MOST_ROWS, TARGET_CHANCE, least_enough
from .selection.objective import Objective
from .selection.predicted import Sizes
from .selection.variant import Prospect
from .settings import REGRESSION, Settings, task_of
from .stages import check_problem, fit_ground, make_claim

_SMALLEST_SHARE = 0.001
_TUNABLE = "and a model that can be tuned to parity. A pilot file gives a closer figure."
_MANY_MORE = 1.25


@dataclass(frozen=True)
class RowPlan:
    """`rows` is None when no number of rows is expected to do."""

    rows: int | None
    constraints: tuple[str, ...]
    basis: str
    unit: str = "rows"

    def explain(self) -> str:
        if self.rows is None:
            answer = "No number of rows is expected to do: no model that was found meets"
        else:
            answer = f"About {self.rows:,} {self.unit} give an {TARGET_CHANCE:.0%} chance of certifying"
        return "\n".join([f"{answer}:", *(f"  {text}" for text in self.constraints), self.basis])


def plan(
    constraints: Any,
    *,
    shares: Mapping[Any, float] | None = None,
    pilot: tuple[Any, Any, Any] | None = None,
    base_rate: float | Mapping[Any, float] = 0.5,
    accuracy: float | None = None,
    pos_label: Any = None,
    delta: float = 0.05,
    variant: str = "tight",
    inequality: Any = None,
    candidate_ratio: float | str = 0.4,
    inflation: float = 2.0,
    estimator: Any = None,
    prefit: bool = False,
    score_column: str | int | None = None,
    threshold: float | None = None,
    costs: Mapping[str, float] | None = None,
    selection_rate: float | None = None,
    use_sensitive: bool = False,
    unlabeled: Any = None,
    cluster: Any = None,
    y_range: tuple[float, float] | None = None,
    rmse: float | None = None,
    count: Any = None,
    low_is_positive: bool = False,
    positive_class: Any = None,
    missing_groups: str = "error",
    unknown_groups: Sequence[Any] | None = None,
    missing_labels: str = "error",
) -> RowPlan:
    """The rows needed, from each group's share or from a pilot `(X, y, sensitive_features)`."""
    if (shares is None) == (pilot is None):
        raise InputError(
            "Give either shares, such as {'Female': 0.33, 'Male': 0.67}, or a pilot, but not both."
        )
    settings = Settings(
        constraints,
        delta,
        variant,
        inequality,
        candidate_ratio,
        estimator,
        use_sensitive,
        inflation=inflation,
        prefit=prefit,
        score_column=score_column,
        threshold=threshold,
        costs=costs,
        selection_rate=selection_rate,
        task=task_of(constraints, y_range),
        y_range=y_range,
        low_is_positive=low_is_positive,
        positive_class=positive_class,
        missing_groups=missing_groups,
        unknown_groups=unknown_groups,
        missing_labels=missing_labels,
    )
    if pilot is not None:
        if not isinstance(pilot, tuple | list) or len(pilot) != 3:
            raise InputError("pilot must be (X, y, sensitive_features).")
        if rmse is not None:
            raise InputError("rmse goes with shares; a pilot has its own.")
        X, y, groups = pilot
        labelling = settings.recipe.labelling(y, pos_label)
        dataset = read_sample(
            X,
            y,
            groups,
            unlabeled=unlabeled,
            cluster=cluster,
            count=count,
            outputs=settings.recipe.outputs,
            **settings.gaps,
            **labelling,
        )
        return plan_from_pilot(dataset, settings)
    if unlabeled is not None or cluster is not None or count is not None:
        raise InputError(
            "count, unlabeled and cluster belong to a pilot. From shares, the answer counts each person once."
        )
    return plan_from_shares(shares or {}, settings, base_rate=base_rate, accuracy=accuracy, rmse=rmse)


def plan_from_pilot(dataset: Sample, settings: Settings) -> RowPlan:
    basis = f"From a pilot of {len(dataset):,} rows. Keep them out of the data to be certified: they shaped this plan."
    return _rows_needed(dataset, settings, basis)


def plan_from_shares(
    shares: Mapping[Any, float],
    settings: Settings,
    *,
    base_rate: float | Mapping[Any, float] = 0.5,
    accuracy: float | None = None,
    rmse: float | None = None,
) -> RowPlan:
    """Plans on a made-up pilot, in which one score predicts the labels equally well in every group."""
    if settings.recipe.is_given:
        raise InputError(
            "To plan for a trained model or a column of scores, give a pilot in place of the shares."
        )
    if (
        not isinstance(shares, Mapping)
        or not shares
        or not all(isinstance(share, Real) and 0 < float(share) < math.inf for share in shares.values())
    ):
        raise InputError(f"The shares must map each group to a positive number, not {shares!r}.")
    total = sum(shares.values())
    if min(shares.values()) < _SMALLEST_SHARE * total:
        raise InputError(f"A share below {_SMALLEST_SHARE:.1%} is too small to plan for.")
    if settings.task == REGRESSION:
        if accuracy is not None or base_rate != 0.5:
            raise InputError("base_rate and accuracy describe a classifier. For a regressor, give rmse.")
        pilot, basis = regression_pilot(shares, checked_range(settings.y_range), rmse)
    elif rmse is not None:
        raise InputError("rmse describes a regressor. For a classifier, give accuracy.")
    else:
        pilot, basis = classification_pilot(shares, base_rate, accuracy)
    basis = f"From the shares alone, with {basis}\n{_TUNABLE}"
    return _rows_needed(pilot, replace(settings, estimator=None, use_sensitive=True), basis)


def _rows_needed(pilot: Sample, settings: Settings, basis: str) -> RowPlan:
    check_problem(pilot, settings)
    roster, tested = pilot.roster, settings.tested_tables(pilot.roster)
    labelled, unlabelled = roster.independent_rows(int(settings.seed))
    size, unit = (
        len(labelled if tested[0] == LABELLED else unlabelled),
        "rows" if roster.person is None else "people",
    )
    remarks = [basis]
    if roster.labelled and roster.unlabelled:
        unit = f"{tested[0]} {unit}"
        if len(tested) > 1:
            remarks.append(
                f"It takes {len(unlabelled) / len(labelled):.3g} unlabelled ones for each, as in the pilot."
            )
    elif roster.labelled and set(tables_wanted(settings.constraints)) == {UNLABELLED}:
        remarks.append("The constraints need no labels, so these can be unlabelled rows.")
    pilot = pilot.take(np.r_[labelled, unlabelled] if UNLABELLED in tested else labelled)
    claim = make_claim(pilot, settings)
    ground = fit_ground(pilot, claim, settings)

    @cache
    def prospect(rows: float) -> Prospect:
        share, growth = settings.candidate_share(round(rows)), rows / size
        return propose(ground, Sizes(share * growth, (1 - share) * growth))[1]

    rows = least_enough(lambda each: prospect(each).chance >= TARGET_CHANCE, 100, MOST_ROWS)
    if rows is not None:
        useful = least_enough(lambda each: prospect(each).useful_chance >= TARGET_CHANCE, 100, MOST_ROWS)
        blind = (
            "the majority class" if ground.family.objective == Objective() else "a rule that reads nothing"
        )
        loss = f"Such a model may lose over half of the unconstrained model's lead on {blind}."
        if useful is None:
            remarks += [loss, "More rows may not help."]
        elif useful > _MANY_MORE * rows:
            remarks += [loss, f"Keeping half takes roughly {rounded(useful):,} {unit}."]
    counted = pilot.any_tally(claim)
    wide = too_wide_a_range(claim, Tally(counted.strata, ground.counts(ground.family.base)))
    remarks += [textwrap.fill(each, 100) for each in (scarcest_group(claim, counted), wide) if each]
    texts = tuple(map(constraint_text, claim.comparisons))
    return RowPlan(None if rows is None else rounded(rows), texts, "\n".join(remarks), unit)
