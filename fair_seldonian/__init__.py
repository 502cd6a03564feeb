"""Classifiers and regressors that meet a fairness constraint with a stated confidence, or No Solution Found.

The names in `__all__` are the public interface. The sub-packages are not.

Their examples take `fs` for this package; `X`, `y` and `group` for the features, labels and groups of
`make_synthetic(rows=4000)`; `model` and `regressor` for fitted estimators; and `certificate` for a passed audit's.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .audit import audit, confidence_interval
    from .certificate import Certificate
    from .constraints.builders import (
        bounded_mae,
        bounded_mean_error,
        bounded_mse,
        demographic_parity,
        disparate_impact,
        equal_opportunity,
        equalized_odds,
        error_rate,
        error_rate_parity,
        mae_parity,
        mean_error_parity,
        mean_prediction_parity,
        mse_parity,
        predictive_equality,
        predictive_parity,
    )
    from .constraints.formulas import parse_constraint
    from .constraints.own_measures import Measure
    from .data.builtin import load_adult, make_synthetic
    from .errors import GuaranteeWarning, InputError, NoSolutionFound
    from .estimators import SeldonianClassifier, SeldonianRegressor, load_model
    from .guarantee.inequalities import Inequality
    from .monitor import Monitor, load_monitor
    from .plan import plan
    from .predicted_bound import PredictedBound

__all__ = [
    "Certificate",
    "GuaranteeWarning",
    "Inequality",
    "InputError",
    "Measure",
    "Monitor",
    "NoSolutionFound",
    "PredictedBound",
    "SeldonianClassifier",
    "SeldonianRegressor",
    "audit",
    "bounded_mae",
    "bounded_mean_error",
    "bounded_mse",
    "confidence_interval",
    "demographic_parity",
    "disparate_impact",
    "equal_opportunity",
    "equalized_odds",
    "error_rate",
    "error_rate_parity",
    "load_adult",
    "load_model",
    "load_monitor",
    "mae_parity",
    "make_synthetic",
    "mean_error_parity",
    "mean_prediction_parity",
    "mse_parity",
    "parse_constraint",
    "plan",
    "predictive_equality",
    "predictive_parity",
]
# Those that are quickest to import come first. scikit-learn, behind the last, takes over a second.
_MODULES = (
    *(
        "errors",
        "guarantee.inequalities",
        "constraints.own_measures",
        "constraints.formulas",
        "constraints.builders",
        "data.builtin",
    ),
    *("certificate", "audit", "monitor", "plan", "predicted_bound", "estimators"),
)


class _Package(ModuleType):
    """Imports each name at its first use, so that `--help` and a server start without the numerical libraries."""

    def __getattr__(self, name: str) -> object:
        for module in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f".{module}", __name__), name, None):
                setattr(self, name, found)
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        if not (name in __all__ and isinstance(value, ModuleType)):  # `audit` and `plan` name modules too
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*globals(), *__all__})


sys.modules[__name__].__class__ = _Package
