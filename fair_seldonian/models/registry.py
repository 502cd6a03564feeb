"""Every scorer that a saved model may hold. A new one is registered here."""

from .estimator import EstimatorScorer
from .least_squares import LeastSquaresScorer
from .logistic import LogisticScorer
from .prediction_column import PredictionColumnScorer
from .regressor import RegressorScorer
from .score_column import ScoreColumnScorer
from .scorer import Scorer
from .trained import TrainedScorer

SCORERS: tuple[type[Scorer], ...] = (
    LogisticScorer,
    EstimatorScorer,
    ScoreColumnScorer,
    TrainedScorer,
    LeastSquaresScorer,
    RegressorScorer,
    PredictionColumnScorer,
)
