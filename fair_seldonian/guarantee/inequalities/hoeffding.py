"""Hoeffding's inequality, which ignores the variance."""

from typing import Any

import numpy as np

from .bound import MomentBound


class Hoeffding(MomentBound):
    name = "hoeffding"
    joins_rows = True

    def upper_from_moments(self, mean: Any, variance: Any, n: Any, delta: float) -> Any:
        return mean + np.sqrt(np.log(1 / delta) / (2 * n))
