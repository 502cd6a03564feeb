"""Classifiers that meet a fairness constraint with a stated confidence, or No Solution Found.

The names in `__all__` are the public interface. The sub-packages are not.
"""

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
from .estimator import SeldonianClassifier, load_model
from .guarantee.inequalities import Inequality
from .planning import plan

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
