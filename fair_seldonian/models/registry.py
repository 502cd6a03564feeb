"""Every scorer that a saved model may hold. A new one is registered here."""

from .estimator import EstimatorScorer
from .logistic import LogisticScorer
from .scorer import Scorer

SCORERS: tuple[type[Scorer], ...] = (LogisticScorer, EstimatorScorer)
