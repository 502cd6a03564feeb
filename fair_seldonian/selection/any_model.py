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

from ..data.encoder import Encoder, copy_notes
from ..data.features import Features
from ..data.labels import in_sorted_order, position_of
from ..data.sample import Sample
from ..errors import InputError
from ..guarantee.cells import by_label
from ..models.estimator import EstimatorScorer
from ..models.responses import decides_positive, deciding_search, own_cut_off
from ..spelling import listing
from .family import Family
from .feeds import Feed, fitted_on_any_feed, seeded
from .objective import Objective, OperatingPoint, cut_for_rate
from .one_offs import blurred, without_one_offs

_TIE = 1e-12
# Settings that are about one class by its number or its place, in scikit-learn, XGBoost, LightGBM and CatBoost.
_ABOUT_A_CLASS = (
    "class_weight",
    "class_weights",
    "monotonic_cst",
    "monotone_constraints",
    "scale_pos_weight",
)


def estimator_family(
    estimator: Any, rows: Sample, features: Features, costs: np.ndarray, point: OperatingPoint, seed: int
) -> Family:
    """`costs[cohort]` is what deciding 1 for a row adds to each of the counts to be steered."""
    failures = []
    for classes in _classes_to_fit_on(estimator, rows.classes):
        try:
            return _family(estimator, classes, rows, features, costs, point, seed)
        except InputError as error:
            failures.append((classes, error))
    classes, failure = failures[0]
    raise InputError(
        f"{failure}\nIt was given the labels as {listing(classes)} (positive)."
    ) from failure.__cause__


def _classes_to_fit_on(estimator: Any, classes: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    """An estimator's settings are in terms of the user's labels. Some take only 0 and 1, where that means the same."""
    if set(classes) == {0, 1}:
        return [tuple(map(int, classes))]
    if in_sorted_order(classes) == list(classes):
        # A setting that names a text fails on numbers, but one that names a number could be misread.
        return [(0, 1), classes] if isinstance(classes[0], str) else [classes, (0, 1)]
    settings = [each for name, each in estimator.get_params().items() if name.endswith(_ABOUT_A_CLASS)]
    is_ambiguous = any(
        each is not None and str(each) not in ("balanced", "balanced_subsample") for each in settings
    )
    return [classes] if is_ambiguous else [classes, (0, 1)]


def _family(
    estimator: Any,
    classes: tuple[Any, ...],
    rows: Sample,
    features: Features,
    costs: np.ndarray,
    point: OperatingPoint,
    seed: int,
) -> Family:
    # Strata that cost the same need not be told apart.
    pattern_costs, pattern_of = np.unique(by_label(costs), axis=0, return_inverse=True)
    pattern, labels, every_row = pattern_of.ravel()[rows.counted[0]], rows.labels, np.arange(len(rows))
    is_labelled = np.isin(every_row, rows.labelled_rows)
    # The labelled rows teach the groups only if a constraint is tested on their table.
    teaches = ~is_labelled | (is_labelled.all() or pattern_costs[pattern[is_labelled]].any())
    estimator, seed = seeded(estimator, seed % 2**32), seed % 2**32
    draws = np.random.default_rng(seed).random(len(rows))

    def of_labels(part: Features, own: np.ndarray, feed: Feed) -> tuple[EstimatorScorer, np.ndarray]:
        """With no model of the groups yet, and the encoded rows."""
        constants = features.group_copies if feed.raw else {}
        scorer = EstimatorScorer(
            Encoder.fit(part), None, feed.raw, None, pattern_costs, feed.texts, constants=constants
        )
        matrix, known = scorer.encoder.matrix(part), np.flatnonzero(is_labelled[own])
        inputs = scorer.inputs(part.take(known), matrix if len(known) == len(own) else matrix[known])
        fitted = clone(estimator).fit(inputs, np.array(classes)[labels[own][known]])
        if np.isnan(getattr(deciding_search(fitted), "best_score_", 0.0)):
            raise ValueError("its search could score none of its candidates")
        order = list(getattr(fitted, "classes_", in_sorted_order(classes)))
        return replace(scorer, estimator=fitted, positive=int(position_of(classes[1], order) == 1)), matrix

    def fit(source: Features, own: np.ndarray, feed: Feed, *, kept: bool = False) -> EstimatorScorer:
        scorer, matrix = of_labels(part := source.take(own), own, feed)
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
            if not is_labelled.all():
                others, held_out = others[is_labelled[others]], held_out[is_labelled[held_out]]
                scorer, part = (
                    of_labels((masked or features).take(others), others, feed)[0],
                    features.take(held_out),
                )
                chance[held_out] = scorer.chance(part, scorer.encoder.matrix(part))
        own, tie = _own_cut_off(final, features, classes)
        objective = point.objective if own is None else Objective.at(own)
        rate = objective.selection_rate
        cut_off = objective.cut_off if rate is None else cut_for_rate(chance[rows.applicant_rows], rate)
        if point.describe() or own is not None:
            cut_off += tie
        return Family(
            chance - cut_off,
            tilts,
            2 * np.abs(chance - cut_off),
            2 * abs(labels[is_labelled].mean() - cut_off),
            lambda mix: replace(final, costs=pattern_costs @ mix, cut_off=cut_off),
            copy_notes(features) if feed.raw else final.encoder.notes,
            objective,
        )

    family, notes = fitted_on_any_feed(estimator, features, cross_fit)
    return replace(family, notes=(*family.notes, *notes))


def _own_cut_off(
    scorer: EstimatorScorer, rows: Features, classes: tuple[Any, ...]
) -> tuple[float | None, float]:
    """The estimator's threshold, if it has one, and what to add to a cut-off so that a tie goes as it should."""
    if (cut_off := own_cut_off(scorer.estimator, classes)) is None:
        return None, -_TIE
    # A tuned threshold is on the label of its scoring, which only its decisions show.
    matrix = scorer.encoder.matrix(rows)
    chance = scorer.chance(rows, matrix)
    decided = decides_positive(scorer.estimator, scorer.inputs(rows, matrix), rows.n_rows, scorer.positive)
    readings = [(each, tie) for each in (cut_off, 1 - cut_off) for tie in (-_TIE, _TIE)]
    return max(readings, key=lambda each: np.count_nonzero((chance > sum(each)) == decided))


def _group_model(pattern: np.ndarray, seed: int) -> Any:
    if np.ptp(pattern) == 0:
        return DummyClassifier()
    return HistGradientBoostingClassifier(
        max_iter=60, max_leaf_nodes=15, l2_regularization=5.0, early_stopping=False, random_state=seed
    )
