"""The family around any scikit-learn classifier: base = P(Y = 1 | x) - the cut-off, tilt = E[cost | x].

A row's cost depends on its label and group. The user's estimator gives P(label | x) and a second
model P(group | x, label), so prediction needs no sensitive column.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier

from ..data.encoder import Encoder
from ..data.features import Features
from ..data.sample import Sample
from ..guarantee.cells import by_label
from ..models.estimator import EstimatorScorer
from ..models.responses import own_cut_off
from .family import Family
from .feeds import Feed, fitted_on_any_feed, seeded
from .objective import Objective, OperatingPoint, cut_for_rate
from .one_offs import blurred, without_one_offs

_TIE = 1e-12
_LABELS = "An estimator gets the labels as 0 and 1 (positive). "


def estimator_family(
    estimator: Any, rows: Sample, features: Features, costs: np.ndarray, point: OperatingPoint, seed: int
) -> Family:
    """`costs[cohort]` is what deciding 1 for a row adds to each of the counts to be steered."""
    # Strata that cost the same need not be told apart.
    pattern_costs, pattern_of = np.unique(by_label(costs), axis=0, return_inverse=True)
    pattern, labels, every_row = pattern_of.ravel()[rows.counted[0]], rows.labels, np.arange(len(rows))
    is_labelled = np.isin(every_row, rows.labelled_rows)
    # The labelled rows teach the groups only if a constraint is tested on their table.
    teaches = ~is_labelled | (is_labelled.all() or pattern_costs[pattern[is_labelled]].any())
    estimator, seed = seeded(estimator, seed % 2**32), seed % 2**32
    draws = np.random.default_rng(seed).random(len(rows))

    def fit(source: Features, own: np.ndarray, feed: Feed, *, kept: bool = False) -> EstimatorScorer:
        part = source.take(own)
        scorer = EstimatorScorer(Encoder.fit(part), None, feed.raw, None, pattern_costs, feed.texts)
        matrix, known = scorer.encoder.matrix(part), np.flatnonzero(is_labelled[own])
        inputs = scorer.inputs(part.take(known), matrix if len(known) == len(own) else matrix[known])
        scorer = replace(scorer, estimator=clone(estimator).fit(inputs, labels[own][known].astype(int)))
        return with_group_model(scorer, part, matrix, own, kept=kept)

    def with_group_model(
        scorer: EstimatorScorer, part: Features, matrix: np.ndarray, own: np.ndarray, *, kept: bool = False
    ) -> EstimatorScorer:
        label = labels[own]
        if not is_labelled.all():  # a label drawn from the model's own chance averages out in the tilt
            label = np.where(is_labelled[own], label, draws[own] < scorer.chance(part, matrix))
        matrix = scorer.group_inputs(part, blurred(matrix) if kept else matrix)
        matrix[:, 0] = label
        matrix, own = (matrix, own) if teaches.all() else (matrix[teaches[own]], own[teaches[own]])
        return replace(scorer, group_model=_group_model(pattern[own], seed).fit(matrix, pattern[own]))

    def cross_fit(feed: Feed) -> Family:
        """In-sample scores flatter a flexible model, so the path is ordered by scores from held-out folds."""
        folds = 3 if len(labels) > 5000 else 5
        final = fit(features, every_row, feed, kept=True)
        masked = without_one_offs(features, final.estimator) if feed.raw else None
        final = final if masked is None else fit(masked, every_row, feed, kept=True)
        fold = np.empty(len(labels), dtype=int)
        fold[np.lexsort([labels, is_labelled])] = every_row % folds
        chance, tilts = np.empty(len(labels)), np.empty((len(labels), costs.shape[1]))
        for index in range(folds):
            others, held_out = every_row[fold != index], every_row[fold == index]
            if is_labelled.all():
                scorer = fit(masked or features, others, feed)
            else:  # to the final estimator, the unlabelled rows are held out already
                part = features.take(others)
                scorer = with_group_model(final, part, final.encoder.matrix(part), others)
            chance[held_out], tilts[held_out] = replace(scorer, cut_off=0.0).scores(features.take(held_out))
        own = own_cut_off(final.estimator)
        objective = point.objective if own is None else Objective.at(own)
        rate = objective.selection_rate
        cut_off = objective.cut_off if rate is None else cut_for_rate(chance[rows.applicant_rows], rate)
        if point.describe() or own is not None:  # a chance that equals the user's cut-off is positive
            cut_off -= _TIE
        return Family(
            chance - cut_off,
            tilts,
            2 * np.abs(chance - cut_off),
            2 * abs(labels[is_labelled].mean() - cut_off),
            lambda mix: replace(final, costs=pattern_costs @ mix, cut_off=cut_off),
            () if feed.raw else final.encoder.notes,
            objective,
        )

    family, notes = fitted_on_any_feed(estimator, features, cross_fit, _LABELS)
    return replace(family, notes=(*family.notes, *notes))


def _group_model(pattern: np.ndarray, seed: int) -> Any:
    if np.ptp(pattern) == 0:
        return DummyClassifier()
    return HistGradientBoostingClassifier(
        max_iter=60, max_leaf_nodes=15, l2_regularization=5.0, early_stopping=False, random_state=seed
    )
