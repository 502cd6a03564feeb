"""The objects that `_target_` names: an estimator, an inequality, a selector."""

from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from fair_seldonian.errors import InputError

_TUNABLE_LOGISTIC = {"_target_": "sklearn.linear_model.LogisticRegression", "max_iter": 1000}
_WHERE = ". Modules are looked for on Python's path, in the config folder and in the working folder."


def build_part(key: str, settings: Any) -> Any:
    """A name, or None, stays as it is."""
    if not isinstance(settings, dict):
        return settings
    if not settings.get("_target_"):
        raise InputError(f"{key} needs a _target_ that names its class, as in {{_target_: mine.Own}}.")
    try:
        return instantiate(settings, _convert_="all")
    except InstantiationException as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        hint = _WHERE if isinstance(cause, ModuleNotFoundError) else ""
        if (
            isinstance(cause, ModuleNotFoundError)
            and cause.name == settings["_target_"]
            and "." in str(cause.name)
        ):
            cause, hint = (
                AttributeError("its module has no such name"),
                ".",
            )  # Hydra tries it as a module last
        raise InputError(f"{key}: cannot make {settings['_target_']}: {cause}{hint}") from error


def build_estimator(settings: dict[str, Any]) -> Any:
    """None stands for the built-in logistic search."""
    if settings.get("_target_") is None:
        parameters = {key: value for key, value in settings.items() if key != "_target_"}
        if not parameters:
            return None
        settings = _TUNABLE_LOGISTIC | parameters
    estimator = build_part("estimator", settings)
    # scikit-learn checks values only in fit, where a study would report one mistake as many failed trials.
    if hasattr(estimator, "_parameter_constraints"):
        try:
            estimator._validate_params()
        except ValueError as error:
            raise InputError(f"estimator: {error}") from error
    return estimator
