"""A user's own inequality. The promise holds only if it is valid, which nothing here can check."""

import math
from numbers import Real
from typing import Any

import numpy as np

from ...errors import InputError, require_method
from .bound import Bound

# For predictions it is tried on made-up values: at these rates, and at sizes that double up to a limit.
_RATES = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2
_MOST_DOUBLINGS = 14


class Supplied(Bound):
    needs_order = is_supplied = True

    def __init__(self, given: Any) -> None:
        require_method("inequality", given, "upper", "values", "delta")
        # With its dot, the name is never that of a built-in inequality.
        self.given, self.name = given, f"{type(given).__module__}.{type(given).__qualname__}"
        self._tried: dict[tuple[int, float], np.ndarray] = {}

    def upper(self, values: np.ndarray, delta: float) -> float:
        # Raising a bound keeps it valid, and keeps a wrong one from passing rows that plainly fail.
        return min(max(self._asked(values, delta), float(values.mean())), 1.0)

    def _asked(self, values: np.ndarray, delta: float) -> float:
        try:
            upper = self.given.upper(values.copy(), float(delta))
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(
                f"The inequality {self.name} raised {error!r} on {len(values):,} value(s)."
            ) from error
        upper = upper.item() if isinstance(upper, np.ndarray) and upper.ndim == 0 else upper
        if isinstance(upper, bool) or not isinstance(upper, Real):
            raise InputError(f"The inequality {self.name} must return one number, not {upper!r}.")
        return 1.0 if math.isnan(upper) else float(upper)

    def is_refuted(self, delta: float) -> bool:
        """No valid bound is below 1 on ones, or below Clopper-Pearson on zeros."""
        least = (1 - delta ** (1 / 100), 1)
        return any(self._asked(np.full(100, float(value)), delta) < least[value] - 1e-6 for value in (0, 1))

    def upper_at_rate(self, events: Any, n: Any, delta: float) -> Any:
        """Interpolates width * sqrt(n), which changes slowly, between the sizes and rates tried."""
        n = np.maximum(n, 1e-9)
        rate, doublings = events / n, np.clip(np.log2(n), 1, _MOST_DOUBLINGS)
        width = sum(
            np.maximum(1 - np.abs(doublings - each), 0) * np.interp(rate, *self._widths(each, delta))
            for each in range(int(doublings.min()), math.ceil(doublings.max()) + 1)
        )
        return np.minimum(rate + width / np.sqrt(n), 1)

    def _widths(self, doublings: int, delta: float) -> np.ndarray:
        """Some rates, and width * sqrt(n) at each, from values with their ones evenly spread."""
        if (doublings, delta) not in self._tried:
            n = 2**doublings
            rates = np.unique(np.rint(_RATES * n)) / n
            uppers = np.array(
                [self.upper(np.diff(np.floor(np.arange(n + 1) * each)), delta) for each in rates]
            )
            # A bound cut off at 1 says nothing of the width.
            telling = (uppers < 1) | (rates == 0)
            self._tried[doublings, delta] = np.array([rates, (uppers - rates) * math.sqrt(n)])[:, telling]
        return self._tried[doublings, delta]
