"""Paired differences between series, on the samples that both met."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from ..guarantee.inequalities.exact import clopper_pearson_upper
from .series import SAMPLE, Series
from .summary import CONFIDENCE, Estimate, finished, mean_with_interval

FIGURES = ("nsf_rate", "useful_rate", "accuracy")
MOST_ALL_PAIRS = 12  # in a larger contest, only the leader's pairs are listed
_FEWEST_FOR_A_MEAN = 10
_ENDS = ("", "_low", "_high")
_COLUMNS = (
    *("algorithm", "versus", "n", "shared_trials", "shared_solutions"),
    *(f"{name}_difference{end}" for name in (*FIGURES, "cost", "mse") for end in _ENDS),
)


def pairs_table(contests: Sequence[Sequence[Series]]) -> pd.DataFrame:
    """`algorithm` minus `versus`, the higher ranked first. All the intervals hold together."""
    # The trials choose the leader, so every pair counts, listed or not.
    sizes = [pd.concat([each.summary["n"] for each in contest]).value_counts() for contest in contests]
    has_costs = any(each.configuration.loss == "cost" for contest in contests for each in contest)
    comparisons = (len(FIGURES) + has_costs) * sum(
        math.comb(count, 2) for counts in sizes for count in counts
    )
    miss, rows = (1 - CONFIDENCE) / max(1, comparisons), []
    for contest in contests:
        outcomes = [(each.label, _outcomes(each)) for each in contest]
        pairs = [(outcomes[0], other) for other in outcomes[1:]]
        pairs += combinations(outcomes[1:], 2) if len(contest) <= MOST_ALL_PAIRS else ()
        for (label, first), (other, second) in pairs:
            for n, shared in first.merge(second, on=SAMPLE, suffixes=("", "_other")).groupby("n"):
                rows.append([label, other, n, *_differences(shared, miss)])
    return pd.DataFrame(rows, columns=list(_COLUMNS))


def _outcomes(series: Series) -> pd.DataFrame:
    """Costs are compared only under one objective."""
    outcomes = finished(series.trials).reindex(
        columns=[*SAMPLE, "solution_found", "useful", "accuracy", "cost", "mse"]
    )
    yardstick = series.configuration.yardstick if series.configuration.loss == "cost" else None
    return outcomes.astype({"seed": str}).assign(
        prices=f"{yardstick['fp']} {yardstick['fn']}" if yardstick else ""
    )


def _differences(shared: pd.DataFrame, miss: float) -> list[float]:
    found, found_by_other = shared["solution_found"].to_numpy(), shared["solution_found_other"].to_numpy()
    gains = (shared["accuracy"] - shared["accuracy_other"]).to_numpy()[found & found_by_other]
    is_priced = (
        found & found_by_other & (shared["prices"] != "") & (shared["prices"] == shared["prices_other"])
    )
    return [
        len(shared),
        len(gains),
        *rate_difference(~found, ~found_by_other, miss),
        *rate_difference(shared["useful"].to_numpy(), shared["useful_other"].to_numpy(), miss),
        *mean_difference(gains, miss),
        *mean_difference((shared["cost"] - shared["cost_other"])[is_priced].to_numpy(dtype=float), miss),
        *mean_difference((shared["mse"] - shared["mse_other"]).dropna().to_numpy(dtype=float), miss),
    ]


def rate_difference(first: np.ndarray, second: np.ndarray, miss: float) -> Estimate:
    """It is P(only the first) - P(only the second), and each of those gets an exact interval."""
    total, only = len(first), np.array([(first & ~second).sum(), (second & ~first).sum()])
    high = clopper_pearson_upper(only, total, miss / 4)
    low = 1 - clopper_pearson_upper(total - only, total, miss / 4)
    return float(only[0] - only[1]) / total, float(low[0] - high[1]), float(high[0] - low[1])


def mean_difference(gains: np.ndarray, miss: float) -> Estimate:
    """Student's t. It has no interval from a few values, or from equal ones, whose spread says nothing."""
    estimate = mean_with_interval(gains, miss)
    return (
        estimate if len(gains) >= _FEWEST_FOR_A_MEAN and np.ptp(gains) > 0 else (estimate[0], np.nan, np.nan)
    )
