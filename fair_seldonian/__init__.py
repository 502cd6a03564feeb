"""Classifiers that meet a fairness constraint with a stated confidence, or No Solution Found.

The names in `__all__` are the public interface. The sub-packages are not.
"""

from typing import TYPE_CHECKING

from .auditing import audit, confidence_interval
from .certificate.record import Certificate
from .constraints.builders import (
    demographic_parity,
    disparate_impact,
    equal_opportunity,
    equalized_odds,
    error_rate,
    error_rate_parity,
    predictive_equality,
    predictive_parity,
)
from .constraints.parsing import parse_constraint
from .data.builtin import load_adult, make_synthetic
from .errors import GuaranteeWarning, InputError, NoSolutionFound
from .guarantee.inequalities import Inequality
from .planning import plan

if TYPE_CHECKING:
    from .estimator import SeldonianClassifier, load_model
else:

    def __getattr__(name: str) -> object:
        # scikit-learn takes over a second to import, and most commands and a study's workers never need it.
        if name not in ("SeldonianClassifier", "load_model"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import estimator

        return getattr(estimator, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Certificate",
    "GuaranteeWarning",
    "Inequality",
    "InputError",
    "NoSolutionFound",
    "SeldonianClassifier",
    "audit",
    "confidence_interval",
    "demographic_parity",
    "disparate_impact",
    "equal_opportunity",
    "equalized_odds",
    "error_rate",
    "error_rate_parity",
    "load_adult",
    "load_model",
    "make_synthetic",
    "parse_constraint",
    "plan",
    "predictive_equality",
    "predictive_parity",
]
