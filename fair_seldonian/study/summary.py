"""From a study's trials to one row of figures for each algorithm and size."""

import re

import numpy as np
import pandas as pd
from scipy import special

from ..guarantee.inequalities import clopper_pearson_upper

CONFIDENCE = 0.95

RATES = ("nsf_rate", "solution_rate", "violation_rate", "useful_rate")
BOUNDS = ("predicted_bound", "actual_bound")
FAVOURED = ("favoured_predicted_bound", "favoured_actual_bound")
OUTCOMES = ("cost", "selection_rate", "changed")
MEANS = (*BOUNDS, "true_g", "accuracy", *FAVOURED, "true_gap", *OUTCOMES)
ENDS = ("", "_low", "_high")  # of the columns of a figure and of its interval
_EVENTS = ("solution_found", "violation", "useful")
TEST_MEANS = ("test_g", "test_accuracy", "test_cost", "test_mse")
_FURTHER_EVENT = re.compile(r"test_violation|violation_\d+")


def with_ends(*names: str) -> list[str]:
    return [name + end for name in names for end in ENDS]


# New columns go last, so that the earlier ones keep their places.
COLUMNS = (
    "algorithm",
    "n",
    "trials",
    "errors",
    *with_ends(*RATES, *BOUNDS, "true_g", "accuracy"),
    *(f"{name}_infinite" for name in BOUNDS),
    *with_ends(*FAVOURED, "true_gap"),
    *(f"{name}_infinite" for name in FAVOURED),
    *with_ends(*OUTCOMES),
)

Estimate = tuple[float, float, float]  # the figure, then the ends of its interval
_UNKNOWN: Estimate = (np.nan, np.nan, np.nan)


def summarize(trials: pd.DataFrame) -> pd.DataFrame:
    """Algorithms keep the order in which they first appear, and sizes rise.

    A trial that raised counts in `trials` and `errors` and in nothing else. Rates have exact
    (Clopper-Pearson) intervals. Means are over finite values, with Student's t intervals, and NaN
    for a column that the trials lack.
    """
    trials = trials.reset_index(drop=True)
    further = _further_columns(trials)
    table = finished(trials).reindex(columns=[*MEANS, *further, *_EVENTS]).astype(float)
    values = table.to_numpy()  # a sweep has thousands of these groups, and arrays are quicker
    rows = []
    for algorithm, sizes in trials["n"].groupby(trials["algorithm"], sort=False, observed=True):
        for n, at_size in sizes.groupby(sizes):
            done = dict(zip(table, values[table.index.isin(at_size.index)].T, strict=True))
            rows.append({"algorithm": algorithm, "n": n, **_figures(done, len(at_size))})
    return pd.DataFrame(rows, columns=[*COLUMNS, *with_ends(*map(_summary_name, further))])


def _further_columns(trials: pd.DataFrame) -> list[str]:
    """A regression's, each constraint's and the test table's. In a sweep's file, other jobs have them empty."""
    names = ["mse"]
    for event in filter(_FURTHER_EVENT.fullmatch, trials):
        if trials[event].notna().any():
            means = TEST_MEANS if event == "test_violation" else [event.replace("violation", "true_g")]
            names += [event, *means]
    return [name for name in names if name in trials]


def _summary_name(column: str) -> str:
    return column.replace("violation", "violation_rate")


def finished(trials: pd.DataFrame) -> pd.DataFrame:
    return trials[trials["error"].fillna("") == ""]


def rate_with_interval(events: int, total: int, miss: float = 1 - CONFIDENCE) -> Estimate:
    if total == 0:
        return _UNKNOWN
    mirrored, high = clopper_pearson_upper(np.array([total - events, events]), total, miss / 2)
    return events / total, float(1 - mirrored), float(high)


def mean_with_interval(values: np.ndarray, miss: float = 1 - CONFIDENCE) -> Estimate:
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        return _UNKNOWN
    mean = float(finite.mean())
    if len(finite) == 1:
        return mean, np.nan, np.nan
    standard_error = finite.std(ddof=1) / np.sqrt(len(finite))
    margin = float(special.stdtrit(len(finite) - 1, 1 - miss / 2) * standard_error)
    return mean, mean - margin, mean + margin


def _figures(done: dict[str, np.ndarray], trials: int) -> dict[str, float]:
    total = len(done["solution_found"])
    solutions = int(done["solution_found"].sum())
    estimates = {
        "nsf_rate": rate_with_interval(total - solutions, total),
        "solution_rate": rate_with_interval(solutions, total),
        "useful_rate": rate_with_interval(int(done["useful"].sum()), total),
    }
    for name, values in done.items():
        if "violation" in name:
            estimates[_summary_name(name)] = rate_with_interval(int(np.nansum(values)), total)
        elif name not in _EVENTS:
            estimates[name] = mean_with_interval(values)
    figures: dict[str, float] = {"trials": trials, "errors": trials - total}
    for name, (figure, low, high) in estimates.items():
        figures |= {name: figure, f"{name}_low": low, f"{name}_high": high}
    for name in figures.keys() & set(with_ends("accuracy", "test_accuracy")):
        figures[name] = float(np.clip(figures[name], 0, 1))
    for name in (*BOUNDS, *FAVOURED):
        figures[f"{name}_infinite"] = float(np.isinf(done[name]).mean()) if total else np.nan
    return figures
