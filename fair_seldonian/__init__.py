"""Classifiers and regressors that meet a fairness constraint with a stated confidence, or No Solution Found.

The names in `__all__` are the public interface. The sub-packages are not.

Their examples take `fs` for this package; `X`, `y` and `group` for the features, labels and groups of
`make_synthetic(rows=4000)`; `model` and `regressor` for fitted estimators; and `certificate` for a passed audit's.
"""

from typing import TYPE_CHECKING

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
from .data.builtin import load_adult, make_synthetic
from .errors import GuaranteeWarning, InputError, NoSolutionFound
from .guarantee.inequalities import Inequality
from .monitor import Monitor, load_monitor
from .plan import plan

if TYPE_CHECKING:
    from .estimators import SeldonianClassifier, SeldonianRegressor, load_model
else:

    def __getattr__(name: str) -> object:
        # scikit-learn takes over a second to import, and most commands and a study's workers never need it.
        if name not in ("SeldonianClassifier", "SeldonianRegressor", "load_model"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import estimators

        return getattr(estimators, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Certificate",
    "GuaranteeWarning",
    "Inequality",
    "InputError",
    "Monitor",
    "NoSolutionFound",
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
