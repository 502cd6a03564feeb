"""The bound that candidate selection aims at, as a function of a model's outputs, for a search of one's own.

It is the search's own `NormalApproximation`, given the expected sufficient statistics of those outputs.
"""

import math
from numbers import Integral
from typing import Any

import numpy as np

from .data.features import check_alignment
from .data.reader import Columns, read_sample
from .data.sample import Sample
from .declarations import BOUND, takes_options, with_option_docs
from .errors import InputError
from .guarantee.rows import batches
from .guarantee.statistics import SufficientStatistics
from .options import Options
from .selection.forecast import NormalApproximation, Sizes
from .stages import check_constraints, make_claim, require_certifiable

_STEP = 1e-7  # of a central difference, for each row behind the sum


class PredictedBound:
    """The upper bound on g that the safety test is expected to give a model, from its outputs on the candidate rows.

    Call it with the outputs. It guides a search and promises nothing: only the safety test does.

    Parameters
    ----------
    constraints : object
        A builder's result such as demographic_parity(0.1), a formula, or a list of those under one delta.
    y : column
        The candidate rows' labels.
    sensitive_features : column or columns
        Their groups.
    n_safety : int
        The number of safety rows. `tight` leaves no margin for the candidate rows' own error, so a model whose bound
        is 0 passes about half the time. A quarter of the rows doubles the width, as the published variants do.
    {options}

    Examples
    --------
    >>> bound = fs.PredictedBound(fs.demographic_parity(0.1), y, group, n_safety=6000, variant="base")
    >>> bound.value(X.x1 > 0) < bound(X.x1 > 0)
    True
    """

    __doc__ = with_option_docs(__doc__, BOUND)
    _y: Any
    _rows: Sample
    _sizes: Sizes
    _approximation: NormalApproximation

    @takes_options(BOUND)
    def __init__(
        self, constraints: Any, y: Any, sensitive_features: Any, *, n_safety: int, **options: Any
    ) -> None:
        if not isinstance(n_safety, Integral) or isinstance(n_safety, bool) or n_safety < 1:
            raise InputError(f"n_safety must be a whole number of rows, 1 or more, not {n_safety!r}.")
        chosen = Options(constraints, **options)
        require_certifiable(chosen)
        given = Columns(None, y, sensitive_features, cluster=False, count=False)
        rows = read_sample(given, chosen, known_classes=())  # a small sample may have one class only
        if len(rows.classes) > 2:
            raise InputError("PredictedBound takes two classes or a regression, and y has more classes.")
        check_constraints(rows, chosen)
        claim = make_claim(rows, chosen)
        self._y, self._rows, self._sizes = y, rows, Sizes(1.0, int(n_safety) / len(rows))
        self._approximation = NormalApproximation(claim, chosen.chosen_variant, rows.row_counts(claim))

    def __call__(self, outputs: Any) -> float:
        """The bound, which is infinite where g may be undefined."""
        return float(self._bounds(self._statistics(self._read(outputs)).counts)[0])

    def value(self, outputs: Any) -> float:
        """Estimate g on the candidate rows, with no margin.

        Parameters
        ----------
        outputs : array
            For each row, the decision as 0 or 1, the chance of deciding 1, or a regression's prediction.

        Returns
        -------
        float
            At most 0 if these rows meet the constraints, and infinite where g is undefined.

        Examples
        --------
        >>> bound = fs.PredictedBound("PR <= 0.25", y, group, n_safety=6000)
        >>> bound.value([0.75] * len(y))
        0.5
        """
        return float(self._statistics(self._read(outputs)).value(self._approximation.claim.expression)[0])

    def gradient(self, outputs: Any) -> np.ndarray:
        """Give the bound's slope in each row's output.

        Parameters
        ----------
        outputs : array
            As for `value`.

        Returns
        -------
        ndarray
            It is 0 where the bound is infinite, and for a prediction that is clipped to `y_range`.

        Examples
        --------
        >>> bound = fs.PredictedBound("PR <= 0.25", y, group, n_safety=6000, variant="base")
        >>> round(float(bound.gradient([0.5] * len(y)).sum()), 3)
        1.0
        """
        rows, values = self._rows, self._read(outputs)
        claim, (stratum, strata) = self._approximation.claim, rows.counted
        slopes = rows.target.sum_slopes(rows.labels, values, claim)
        moved = np.transpose([np.bincount(stratum, each != 0, len(strata.values)) for each in slopes.T])
        # A little inside their range, so that there is room to step both ways.
        inside = values + 10 * _STEP * (np.mean(rows.target.range) - values)
        by_sum = self._differences(self._statistics(inside).counts[0], _STEP * moved)
        is_clipped = np.ravel(outputs) != values
        return np.where(is_clipped, 0, (by_sum[stratum] * slopes).sum(axis=1))

    def _differences(self, sums: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The bound's slope in each sum that has a step. Each nudged copy of the sums is taken for a model."""
        places, slopes = np.flatnonzero(steps), np.zeros(sums.size)
        for some in (places[each] for each in batches(len(places), sums.size)):
            nudges = (some[:, None] == np.arange(sums.size)).reshape(-1, *sums.shape) * steps
            above, below = np.split(self._bounds(np.concatenate([sums + nudges, sums - nudges])), 2)
            is_finite = (above < math.inf) & (below < math.inf)
            slopes[some[is_finite]] = (above[is_finite] - below[is_finite]) / (
                2 * steps.flat[some[is_finite]]
            )
        return slopes.reshape(sums.shape)

    def _read(self, outputs: Any) -> np.ndarray:
        check_alignment({"y": self._y, "outputs": outputs})
        return self._rows.target.checked_outputs(outputs, len(self._rows), "outputs must hold").astype(float)

    def _statistics(self, values: np.ndarray) -> SufficientStatistics:
        return self._rows.expected_statistics(values, self._approximation.claim)

    def _bounds(self, counts: np.ndarray) -> np.ndarray:
        return self._approximation.bounds(counts, self._sizes)
