"""Student's t test, which holds only as the rows grow many."""

from typing import Any

import numpy as np
from scipy import special

from .bound import MomentBound


class Student(MomentBound):
    name = "t_test"
    is_approximate = True

    def upper_from_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        width = np.maximum(0.0, -special.stdtrit(n - 1, delta)) * np.sqrt(variance / n)
        # Equal values would give zero width. By Markov's inequality they rule out only the means
        # above this one; for zeros it is the Clopper-Pearson bound.
        if_all_equal = 1 - (1 - mean) * delta ** np.divide(1, n)
        return np.where(variance > 0, np.where(n > 1, mean + width, np.inf), if_all_equal)
