"""The family around any scikit-learn estimator that is fitted here. This module is slow to import.

For a classifier, base = P(Y = 1 | x) - the cut-off, and tilt = E[cost | x] at the cut-off. A row's cost depends on
its label and group. The user's estimator gives P(label | x) and a second model P(group | x, label), so prediction needs
no sensitive column.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..data.encoder import Encoder, copy_notes
from ..data.features import Features
from ..data.labels import in_sorted_order, position_of
from ..data.sample import Sample
from ..errors import InputError, estimator_faults
from ..findings import finding
from ..guarantee.means import by_label
from ..guarantee.safety import Claim
from ..models.adjustments import KindShift, Shift
from ..models.estimator_scorers import (
    EstimatorInputs,
    FittedClassifierScorer,
    MulticlassScorer,
    RegressorScorer,
)
from ..models.monotone import monotone_columns
from ..models.responses import decides_positive, deciding_search, frozen_parts, own_cut_off
from ..models.skops_file import parts_of
from ..spelling import listing
from .family import DecisionFamily, ModelFamily, shifted_family
from .linear_models import of_rows
from .loss import Costs, OperatingPoint, cut_for_rate
from .restrictions import Permissions, Restrictions, about_monotone

_TIE = 1e-12
# Settings that are about one class by its number or its place, in scikit-learn, XGBoost, LightGBM and CatBoost.
_ABOUT_A_CLASS = (
    "class_weight",
    "class_weights",
    "monotonic_cst",
    "monotone_constraints",
    "scale_pos_weight",
)


_Family = TypeVar("_Family", bound=ModelFamily)


class InputForm(NamedTuple):
    """A form in which an estimator may want the rows."""

    name: str
    raw: bool
    texts: bool


_AS_GIVEN = InputForm("the columns as given", raw=True, texts=False)
_AS_TEXTS = InputForm("the one column's texts", raw=True, texts=True)
_ENCODED = InputForm("the columns encoded as numbers", raw=False, texts=False)


def classifier_family(
    estimator: Any,
    rows: Sample,
    features: Features,
    costs: np.ndarray,
    point: OperatingPoint,
    seed: int,
    permissions: Permissions,
) -> DecisionFamily:
    """`costs[cohort]` is what deciding 1 for a row adds to each of the counts to be steered."""
    failures = []
    for classes in _classes_to_fit_on(estimator, rows.classes):
        try:
            fitting = _CrossFitting(estimator, classes, rows, features, costs, point, seed, permissions)
            return fitted_on_any_form(fitting.estimator, features, fitting.family)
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
        if isinstance(classes[0], str):
            return [(0, 1), classes]
        return [classes, (0, 1)]
    return [classes] if _names_a_class(estimator) else [classes, (0, 1)]


def _names_a_class(estimator: Any) -> bool:
    options = [each for name, each in estimator.get_params().items() if name.endswith(_ABOUT_A_CLASS)]
    return any(each is not None and str(each) not in ("balanced", "balanced_subsample") for each in options)


class _CrossFitting:
    """In-sample scores flatter a flexible classifier, so the path is ordered by scores from held-out folds.

    In its methods, `own` holds the positions of the rows to fit on, and `part` their features.
    """

    def __init__(
        self,
        estimator: Any,
        classes: tuple[Any, ...],
        rows: Sample,
        features: Features,
        costs: np.ndarray,
        point: OperatingPoint,
        seed: int,
        permissions: Permissions,
    ) -> None:
        self.classes, self.rows, self.features, self.point = classes, rows, features, point
        self.seed, self.permissions = seed % 2**32, permissions
        self.estimator = seeded(estimator, seed)
        self.draws = np.random.default_rng(self.seed).random(len(rows))
        # Strata that cost the same need not be told apart.
        self.pattern_costs, pattern_of = np.unique(by_label(costs), axis=0, return_inverse=True)
        self.pattern = pattern_of.ravel()[rows.counted[0]]
        self.n_tilts = costs.shape[1]
        self.is_labelled = np.isin(np.arange(len(rows)), rows.labelled_rows)
        # The labelled rows teach the groups only if a constraint is tested on their table.
        are_tested = self.is_labelled.all() or self.pattern_costs[self.pattern[self.is_labelled]].any()
        self.teaches = ~self.is_labelled | are_tested

    def family(self, form: InputForm) -> DecisionFamily:
        every_row, source = np.arange(len(self.rows)), self.features
        final, matrix = self._fit_labels(source.take(every_row), every_row, form)
        if form.raw and (masked := without_singletons(source, final.estimator)) is not None:
            source = masked
            final, matrix = self._fit_labels(source.take(every_row), every_row, form)
        monotone = monotone_columns(
            final.estimator, self.features, lambda part: final.inputs(part, final.encoder.matrix(part))
        )
        final = replace(final, tilt_reads=self.permissions.readable(self.features, monotone))
        final = self._with_group_model(final, source.take(every_row), matrix, every_row, is_stored=True)
        chance, (negative, positive) = self._held_out_scores(final, source, form)
        loss, cut_off = self._loss_and_cut_off(final, chance)
        final, pattern_costs = replace(final, cut_off=cut_off), self.pattern_costs
        alike = DummyClassifier().fit([[0]], [0])
        plain = replace(final, group_model=alike, costs=np.ones((1, 2)), tilt_reads=[])
        return DecisionFamily(
            chance - cut_off,
            (1 - cut_off) * negative + cut_off * positive,
            lambda mix: replace(final, costs=pattern_costs @ mix),
            (*about_monotone(monotone), *(copy_notes(self.features) if form.raw else final.encoder.notes)),
            loss,
            restrictions=Restrictions.of_decisions(
                chance - cut_off, cut_off, cut_off, score=chance, plain=plain
            ),
            max_shift=self.permissions.max_shift,
            confidence=2 * np.abs(chance - cut_off),
            margin=2 * abs(self.rows.labels[self.is_labelled].mean() - cut_off),
        )

    def _held_out_scores(
        self, final: FittedClassifierScorer, source: Features, form: InputForm
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's chance of the positive label, and its tilts by label."""
        features, is_labelled, n = self.features, self.is_labelled, len(self.rows)
        folds, fold = _fold_count(n), np.empty(n, dtype=int)
        fold[np.lexsort([self.rows.labels, is_labelled])] = np.arange(n) % folds
        chance, tilts = np.empty(n), np.empty((2, n, self.n_tilts))
        for index in range(folds):
            others, held_out = np.flatnonzero(fold != index), np.flatnonzero(fold == index)
            if is_labelled.all():
                part = source.take(others)
                scorer, matrix = self._fit_labels(part, others, form)
                scorer = self._with_group_model(
                    replace(scorer, tilt_reads=final.tilt_reads), part, matrix, others
                )
            else:  # to the final estimator, the unlabelled rows are held out already
                part = features.take(others)
                scorer = self._with_group_model(final, part, final.encoder.matrix(part), others)
            part = features.take(held_out)
            chance[held_out] = scorer.chance(part, matrix := scorer.encoder.matrix(part))
            tilts[:, held_out] = scorer.tilts_by_label(part, matrix)
            if not is_labelled.all():
                others, held_out = others[is_labelled[others]], held_out[is_labelled[held_out]]
                scorer, _ = self._fit_labels(source.take(others), others, form)
                part = features.take(held_out)
                chance[held_out] = scorer.chance(part, scorer.encoder.matrix(part))
        return chance, tilts

    def _loss_and_cut_off(self, final: FittedClassifierScorer, chance: np.ndarray) -> tuple[Costs, float]:
        own, tie = _own_cut_off(final, self.features, self.classes)
        loss = self.point.loss if own is None else Costs.at(own)
        if loss.selection_rate is None:
            cut_off = loss.cut_off
        else:
            cut_off = cut_for_rate(chance[self.rows.applicant_rows], loss.selection_rate)
        if self.point.describe() or own is not None:
            cut_off += tie
        return loss, cut_off

    def _fit_labels(
        self, part: Features, own: np.ndarray, form: InputForm
    ) -> tuple[FittedClassifierScorer, np.ndarray]:
        """With no model of the groups yet, and the encoded rows."""
        constants = self.features.group_copies if form.raw else {}
        scorer = FittedClassifierScorer(
            Encoder.fit(part), None, form.raw, None, self.pattern_costs, form.texts, constants=constants
        )
        matrix, known = scorer.encoder.matrix(part), np.flatnonzero(self.is_labelled[own])
        inputs = scorer.inputs(part.take(known), matrix if len(known) == len(own) else matrix[known])
        labels = np.array(self.classes)[self.rows.labels[own][known]]
        fitted = _fitted(self.estimator, inputs, labels, of_rows(self.rows.weights, own[known]))
        if np.isnan(getattr(deciding_search(fitted), "best_score_", 0.0)):
            raise ValueError("its search could score none of its candidates")
        order = list(getattr(fitted, "classes_", in_sorted_order(self.classes)))
        positive = int(position_of(self.classes[1], order) == 1)
        return replace(scorer, estimator=fitted, positive=positive), matrix

    def _with_group_model(
        self,
        scorer: FittedClassifierScorer,
        part: Features,
        matrix: np.ndarray,
        own: np.ndarray,
        *,
        is_stored: bool = False,
    ) -> FittedClassifierScorer:
        label = self.rows.labels[own]
        if not self.is_labelled.all():  # a label drawn from the model's own chance averages out in the tilt
            label = np.where(self.is_labelled[own], label, self.draws[own] < scorer.chance(part, matrix))
        matrix = scorer.group_inputs(part, blurred(matrix) if is_stored else matrix)
        matrix[:, 0] = label
        if not self.teaches.all():
            matrix, own = matrix[self.teaches[own]], own[self.teaches[own]]
        pattern, weights = self.pattern[own], of_rows(self.rows.weights, own)
        return replace(scorer, group_model=_group_model(pattern, self.seed).fit(matrix, pattern, weights))


def _fitted(estimator: Any, inputs: Any, labels: np.ndarray, weights: np.ndarray | None) -> Any:
    """A copy. One that takes no weights learns from the rows as they are, which can only cost accuracy."""
    name, last = "sample_weight", estimator
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        name = f"{step}__{name}"
    if (
        weights is None
        or not has_fit_parameter(last, "sample_weight")
        or get_config()["enable_metadata_routing"]
    ):
        return clone(estimator).fit(inputs, labels)
    return clone(estimator).fit(inputs, labels, **{name: weights / (weights.mean() or 1)})


def _fold_count(rows: int) -> int:
    return 3 if rows > 5000 else 5


def _own_cut_off(
    scorer: FittedClassifierScorer, rows: Features, classes: tuple[Any, ...]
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
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

    if np.ptp(pattern) == 0:
        return DummyClassifier()
    return HistGradientBoostingClassifier(
        max_iter=60, max_leaf_nodes=15, l2_regularization=5.0, early_stopping=False, random_state=seed
    )


def regressor_family(
    estimator: Any, rows: Sample, features: Features, claim: Claim, seed: int, permissions: Permissions
) -> ModelFamily:
    def family(form: InputForm) -> ModelFamily:
        shift = Shift(Encoder(()), claim.ranges[:2], np.zeros(0))
        unfitted = RegressorScorer(seeded(estimator, seed), None, False, shift)
        final, base = _cross_fitted(unfitted, rows, features, rows.labels, form)
        monotone = monotone_columns(final.estimator, features, final.inputs)
        family = shifted_family(
            rows,
            features,
            final.encoder,
            claim,
            base,
            lambda shift: replace(final, shift=shift),
            permissions.readable(features, monotone),
            permissions.max_shift,
        )
        notes = copy_notes(features) if form.raw else family.notes
        return replace(family, notes=(*about_monotone(monotone), *notes))

    return fitted_on_any_form(estimator, features, family)


def multiclass_family(
    estimator: Any, rows: Sample, features: Features, seed: int, around: Callable[..., _Family]
) -> _Family:
    """`around` makes it from an encoder, the rows' bases and a way to score. Some estimators take only codes."""

    def family(classes: Sequence[Any], form: InputForm) -> _Family:
        shift = KindShift(Encoder(()), np.zeros(0), np.zeros(0))
        unfitted = MulticlassScorer(seeded(estimator, seed), None, False, shift, classes)
        final, base = _cross_fitted(unfitted, rows, features, np.array(classes)[rows.labels], form)
        found = around(final.encoder, base, lambda shift: replace(final, shift=shift))
        return replace(found, notes=tuple(copy_notes(features))) if form.raw else found

    try:
        return fitted_on_any_form(estimator, features, partial(family, list(rows.classes)))
    except InputError:
        with suppress(InputError):
            if not _names_a_class(estimator):
                return fitted_on_any_form(
                    estimator, features, partial(family, list(range(len(rows.classes))))
                )
        raise


def _cross_fitted(
    unfitted: RegressorScorer, rows: Sample, features: Features, labels: np.ndarray, form: InputForm
) -> tuple[RegressorScorer, np.ndarray]:
    """Fitted on all the labelled rows. In-sample errors flatter it, so their answers come from held-out folds."""
    source, labelled = features, rows.labelled_rows

    def fit(own: np.ndarray) -> RegressorScorer:
        part, asked = source.take(own), None
        if form.raw:
            given = map(str, getattr(source.given, "columns", ()))
            names = [name for name in given if name not in source.set_aside]
            asked = EstimatorInputs(names, None, [], 0, form.texts, constants=features.group_copies)
        scorer = replace(unfitted, asked=asked, shift=replace(unfitted.shift, encoder=Encoder.fit(part)))
        fitted = _fitted(scorer.estimator, scorer.inputs(part), labels[own], of_rows(rows.weights, own))
        return replace(scorer, estimator=fitted)

    final = fit(labelled)
    if form.raw and (masked := without_singletons(source, final.estimator)) is not None:
        source = masked
        final = fit(labelled)
    folds = _fold_count(len(labelled))
    dealt = labelled[np.argsort(rows.target.class_codes(rows.labels[labelled]), kind="stable")]
    parts = [dealt[fold::folds] for fold in range(folds)]
    answers = [fit(np.setdiff1d(labelled, each)).answers(features.take(each)) for each in parts]
    if len(others := np.setdiff1d(np.arange(len(rows)), labelled)):
        answers.append(final.answers(features.take(others)))
    return final, np.concatenate(answers)[np.argsort(np.concatenate([*parts, others]))]


def fitted_on_any_form(estimator: Any, features: Features, fit: Callable[[InputForm], _Family]) -> _Family:
    """With a note, if a pipeline had to do with encoded columns."""
    failures: list[str] = []
    for form in _input_forms(estimator, features):
        try:
            fitted = fit(form)
        except MemoryError:
            raise
        except Exception as error:  # each library has exceptions of its own
            cause: BaseException = error
            if isinstance(error, InputError) and error.__cause__:
                cause = error.__cause__
            failures.append(f"on {form.name}: {type(cause).__name__}: {cause}")
            continue
        if failures and not form.raw:
            why = features.redacted(failures[0].splitlines()[0])
            return fitted.noting(finding("pipeline_got_encoded_columns", error=why))
        return fitted
    message = "The estimator could not be fitted " + "\nNor ".join(failures)
    if not _has_pipeline(estimator) and not frozen_parts(estimator):
        message += "\nTo get the columns by name, put it in a Pipeline."
    raise InputError(message) from cause


def _input_forms(estimator: Any, features: Features) -> list[InputForm]:
    if frozen_parts(estimator):  # what was trained beforehand does not know our encoding
        return [_AS_GIVEN]
    if not _has_pipeline(estimator):
        return [_ENCODED]
    given = features.take(np.arange(0)).as_given()
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1 and given.dtypes.iloc[0].kind in "OU":
        return [_AS_GIVEN, _AS_TEXTS, _ENCODED]
    return [_AS_GIVEN, _ENCODED]


def _has_pipeline(estimator: Any) -> bool:
    return any(isinstance(each, Pipeline) for each in [estimator, *estimator.get_params().values()])


def seeded(estimator: Any, seed: int) -> Any:
    """A copy whose unset random states are the run's seed, so that a run can be repeated."""
    with estimator_faults("be copied and seeded"):
        copy = clone(estimator)
        unset = [
            key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None
        ]
        return copy.set_params(**dict.fromkeys(unset, seed % 2**32))


# A value of a single row is one person's. Encoders keep such values, and so do trees, as thresholds.


def blurred(matrix: np.ndarray) -> np.ndarray:
    """Changes it in place: each number is rounded as far as keeps its rank, so trees split the rows as before."""
    for column in matrix.T:
        if (column != column.round()).any() and np.ptp(column) > 0:
            values, positions = np.unique(column, return_inverse=True)
            gaps = np.r_[np.inf, np.diff(values), np.inf]
            step = 2 ** np.floor(np.log2(np.minimum(gaps[:-1], gaps[1:])) - 1)
            column[:] = (np.round(values / step) * step)[positions]
    return matrix


def without_singletons(features: Features, fitted: Any) -> Features | None:
    """The rows to fit on instead, where each singleton that `fitted` kept is its column's commonest value."""
    learned = [part for part in parts_of(fitted) if str(vars(part).get("categories")) == "auto"]
    kept = [set(values) for part in learned for values in vars(part).get("categories_", ())]
    if not kept:
        return None
    given = features.as_given()
    table, is_changed = pd.DataFrame(given).copy(), False
    counts = [column.astype(object).value_counts() for _, column in table.items()]
    # An earlier step may have respelled a column's values, but there are then as many, or one more for blanks.
    respelled = [each for each in kept if not any(len(rows) and each >= set(rows.index) for rows in counts)]
    for at, ((_, column), rows) in enumerate(zip(table.items(), counts, strict=True)):
        singletons = column.isin(rows.index[rows == 1])
        is_kept = any(each >= set(rows.index) for each in kept) or (
            column.dtype.kind != "f"
            and any(0 <= len(each) - len(rows) <= 1 < rows.max() for each in respelled)
        )
        if singletons.any() and is_kept:
            if rows.iloc[0] > 1:
                table.isetitem(at, column.mask(singletons, rows.index[0]))
            else:
                table.isetitem(
                    at, column.astype(object).mask(singletons, type(rows.index[0])()).infer_objects()
                )
            is_changed = True
    if not is_changed:
        return None
    return Features(
        features.columns, len(table), table if isinstance(given, pd.DataFrame) else table.to_numpy()
    )
