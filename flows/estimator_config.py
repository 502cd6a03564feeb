"""From the `estimator` settings to an unfitted scikit-learn classifier."""

from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from fair_seldonian.errors import InputError

_TUNABLE_LOGISTIC = {"_target_": "sklearn.linear_model.LogisticRegression", "max_iter": 1000}


def build_estimator(settings: dict[str, Any]) -> Any:
    """None stands for the built-in logistic search."""
    if settings.get("_target_") is None:
        parameters = {key: value for key, value in settings.items() if key != "_target_"}
        if not parameters:
            return None
        settings = _TUNABLE_LOGISTIC | parameters
    try:
        estimator = instantiate(settings, _convert_="all")
    except InstantiationException as error:
        raise InputError(f"estimator: {error.__cause__ or error}") from error
    # scikit-learn checks values only in fit, where a study would report one mistake as many failed trials.
    if hasattr(estimator, "_parameter_constraints"):
        try:
            estimator._validate_params()
        except ValueError as error:
            raise InputError(f"estimator: {error}") from error
    return estimator
