"""Every scorer that a saved model may hold. A new one is registered here."""

from .estimator import EstimatorScorer
from .logistic import LogisticScorer
from .score_column import ScoreColumnScorer
from .scorer import Scorer
from .trained import TrainedScorer

SCORERS: tuple[type[Scorer], ...] = (LogisticScorer, EstimatorScorer, ScoreColumnScorer, TrainedScorer)
