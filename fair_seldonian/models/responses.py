"""What a scikit-learn estimator answers, and where its own decision comes from.

Each question gets a copy of the inputs, since an estimator may change them in place.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from ..data.labels import in_sorted_order, places_among
from ..errors import InputError, estimator_faults

_LEAST_CHANCE = 1e-3
_SEVERAL = (
    "The estimator gives {} outputs for each row, and a certificate is about one. Put the one that decides in a "
    "column, and name that as score_column (data.score)."
)


def classes_of(estimator: Any) -> list[Any]:
    with estimator_faults("name its classes_"):
        classes = learner_in(estimator).classes_
    if np.ndim(classes[0]):
        raise InputError(_SEVERAL.format(len(classes)))
    return np.asarray(classes).tolist()


def gives_chances(estimator: Any) -> bool:
    """One that can only decide gives 0 and 1."""
    return hasattr(estimator, "predict_proba") or not hasattr(estimator, "decision_function")


def positive_score(estimator: Any, inputs: Any, n_rows: int, positive: int = 1) -> np.ndarray:
    """For the class at the position `positive` of its `classes_`."""
    with estimator_faults("score the rows"):
        if hasattr(estimator, "predict_proba"):
            chances = estimator.predict_proba(inputs.copy())
            if isinstance(chances, list) and np.ndim(chances[0]) == 2:
                raise InputError(_SEVERAL.format(len(chances)))
            score = np.asarray(chances)[:, positive]
        elif hasattr(estimator, "decision_function"):
            score = np.asarray(estimator.decision_function(inputs.copy())) * (1 if positive else -1)
        else:
            score = decides_positive(estimator, inputs, n_rows, positive)
        return _finite(score, n_rows)


def log_chances(estimator: Any, inputs: Any, n_rows: int, classes: Sequence[Any]) -> np.ndarray:
    """`[row, class]`. A chance of 0 is raised a little, so that an adjustment can overrule it."""
    known = classes_of(estimator)
    with estimator_faults("score the rows"):
        if hasattr(estimator, "predict_proba"):
            chances = np.asarray(estimator.predict_proba(inputs.copy()), dtype=float)
        elif hasattr(estimator, "decision_function"):
            chances = softmax(estimator.decision_function(inputs.copy()), axis=1)
        else:
            chances = 1.0 * (
                _one_for_each(estimator.predict(inputs.copy()), n_rows)[:, None] == np.array(known)
            )
    if chances.shape != (n_rows, len(known)) or not np.isfinite(chances).all():
        raise InputError("The estimator must give each row one finite score for each of its classes_.")
    found = np.zeros((n_rows, len(classes)))
    found[:, places_among(classes, known, "The estimator's classes_")] = chances
    return np.log(found + _LEAST_CHANCE)


def predictions_of(estimator: Any, inputs: Any, n_rows: int) -> np.ndarray:
    with estimator_faults("predict the rows"):
        return _finite(estimator.predict(inputs.copy()), n_rows)


def _one_for_each(answers: Any, n_rows: int) -> np.ndarray:
    answers = np.asarray(answers)
    if answers.size > n_rows:
        raise InputError(_SEVERAL.format(answers.size // n_rows))
    return answers.reshape(n_rows)


def _finite(answers: Any, n_rows: int) -> np.ndarray:
    score = _one_for_each(answers, n_rows).astype(float)
    if not np.isfinite(score).all():
        raise InputError(f"The estimator gave {int((~np.isfinite(score)).sum()):,} row(s) no finite score.")
    return score


def decides_positive(estimator: Any, inputs: Any, n_rows: int, positive: int) -> np.ndarray:
    with estimator_faults("decide the rows"):
        classes = np.asarray(getattr(estimator, "classes_", (0, 1)))
        decided = _one_for_each(estimator.predict(inputs.copy()), n_rows)
        if not np.isin(decided, classes).all():
            raise InputError("The estimator's predict gave values that are not among its classes_.")
        return decided == classes[positive]


def is_fitted(estimator: Any) -> bool:
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(learner_in(estimator))
    except Exception:  # each library says so in its own way
        return False
    return True


def learner_in(estimator: Any) -> Any:
    """What was fitted, inside wrappers that need no fit of their own."""
    while _is(estimator, "FrozenEstimator") or (
        _is(estimator, "FixedThresholdClassifier") and not hasattr(estimator, "estimator_")
    ):
        estimator = estimator.estimator
    return estimator


def is_frozen(estimator: Any) -> bool:
    """Whether fitting it would learn nothing, since all that learns in it is a FrozenEstimator."""
    if hasattr(estimator, "steps") and not _is(estimator, "FrozenEstimator"):
        return all(is_frozen(step) for _, step in estimator.steps if step not in (None, "passthrough"))
    if _is(estimator, "FixedThresholdClassifier"):
        return is_frozen(estimator.estimator)
    return _is(estimator, "FrozenEstimator")


def frozen_parts(estimator: Any) -> list[Any]:
    return [
        part
        for part in (estimator, *estimator.get_params(deep=True).values())
        if _is(part, "FrozenEstimator")
    ]


def thresholder_in(estimator: Any) -> Any:
    """The part that gives it a threshold of its own, or None."""
    for part in _deciding_parts(estimator):
        if _is(part, "TunedThresholdClassifierCV") or (
            _is(part, "FixedThresholdClassifier") and part.threshold != "auto"
        ):
            return part
    return None


def deciding_search(estimator: Any) -> Any:
    return next((part for part in _deciding_parts(estimator) if _is(part, "BaseSearchCV")), None)


def own_cut_off(estimator: Any, classes: Sequence[Any] = ()) -> float | None:
    """That threshold as a chance of the second of `classes`, or else of its own label. None if it has none yet."""
    part = thresholder_in(estimator)
    threshold = getattr(part, "best_threshold_", getattr(part, "threshold", None))
    if threshold is None:
        return None
    is_chance = hasattr(part, "predict_proba") and part.response_method != "decision_function"
    if is_chance != gives_chances(estimator):
        raise InputError(
            f"The threshold of {type(part).__name__} is not on the chance of a label, so it cannot be "
            "honoured. Give the estimator without it, and threshold=. Or train it first and use prefit=True."
        )
    chance = float(threshold if is_chance else 1 / (1 + np.exp(-threshold)))
    if not classes:
        return chance
    named = getattr(part, "pos_label", None)
    if named is None:
        named = in_sorted_order(classes)[1]
    return chance if named == classes[1] else 1 - chance


def _deciding_parts(estimator: Any) -> Iterator[Any]:
    """It, and in turn each part that it leaves its decisions to."""
    while estimator is not None:
        yield estimator
        if _is(estimator, "FrozenEstimator"):
            estimator = estimator.estimator
        elif _is(estimator, "BaseSearchCV"):
            estimator = getattr(estimator, "best_estimator_", estimator.estimator)
        else:
            estimator = estimator.steps[-1][1] if _is(estimator, "Pipeline") else None


def _is(estimator: Any, name: str) -> bool:
    """By name, since scikit-learn is slow to import."""
    return any(each.__name__ == name for each in type(estimator).__mro__)
