"""The data sets that come with the package."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from ..errors import InputError

MAX_SYNTHETIC_CELLS = 200_000_000
_MAX_SYNTHETIC_FEATURES = 100_000
_GROUP_SEPARATION = 3.0
_LABEL_SEPARATION = 2.0
SYNTHETIC_RANGE = (0.0, 4.0)
_CONCENTRATION = 6.0  # of the beta distribution of its labels


def load_adult() -> pd.DataFrame:
    """Load the Adult census table, which comes with the package. Its credit is in adult.md, beside it.

    Returns
    -------
    DataFrame
        A row for each person. The label is `income`, and `sex` and `race` are sensitive.

    Examples
    --------
    >>> adult = fs.load_adult()
    >>> sorted(adult.income.unique())
    ['<=50K', '>50K']
    """
    with files("fair_seldonian.data").joinpath("adult.csv.gz").open("rb") as stream:
        return pd.read_csv(stream, compression="gzip")


def make_synthetic(
    *,
    rows: int = 40_000,
    features: int = 5,
    group_share: float = 0.5,
    base_rates: Sequence[float] = (0.45, 0.65),
    noise: float = 1.0,
    seed: int = 0,
    task: str = "classification",
) -> pd.DataFrame:
    """Draw a table of independent rows in two groups.

    x0 is a proxy for the group, so a model can close the gap without reading `group`. The other features share the
    label's signal. With the defaults, unconstrained logistic regression breaks the default constraint.

    Parameters
    ----------
    rows : int, default=40000
        The number of rows. More rows extend the table, and do not change it.
    features : int, default=5
        The number of features, at least 2.
    group_share : float, default=0.5
        The chance of group 1.
    base_rates : pair of float, default=(0.45, 0.65)
        The chance of label 1 in groups 0 and 1. In a regression, their mean labels as shares of the range.
    noise : float, default=1.0
        The standard deviation of each feature's Gaussian noise.
    seed : int, default=0
        The same seed gives the same table.
    task : {"classification", "regression"}, default="classification"
        A regression's label runs from 0 to 4. Least squares then predicts too much for group 0 and too little
        for group 1.

    Returns
    -------
    DataFrame
        The features x0, x1 and so on, `group` (0 or 1) and `label`.

    Examples
    --------
    >>> table = fs.make_synthetic(rows=1000, features=3)
    >>> list(table.columns), len(table)
    (['x0', 'x1', 'x2', 'group', 'label'], 1000)
    """
    if task not in ("classification", "regression"):
        raise InputError(f"task must be classification or regression, not {task!r}.")
    if rows < 1:
        raise InputError(f"rows must be at least 1, not {rows}.")
    if features < 2:
        raise InputError(f"features must be at least 2 (one for the group, one for the label): {features}.")
    if features > _MAX_SYNTHETIC_FEATURES:
        raise InputError(f"features is {features:,}; the limit is {_MAX_SYNTHETIC_FEATURES:,}.")
    if rows * features > MAX_SYNTHETIC_CELLS:
        raise InputError(f"rows times features is {rows * features:,}; the limit is {MAX_SYNTHETIC_CELLS:,}.")
    if not 0 < group_share < 1:
        raise InputError(f"group_share must lie strictly between 0 and 1, not {group_share}.")
    if len(base_rates) != 2 or not all(0 <= rate <= 1 for rate in base_rates):
        raise InputError(f"base_rates must be two rates from 0 to 1, for groups 0 and 1: {list(base_rates)}.")
    if not 0 <= noise < np.inf:
        raise InputError(f"noise must be a finite number, 0 or more, not {noise}.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    # A stream for each part, so that more rows extend the table instead of changing it.
    group_stream, label_stream, noise_stream = np.random.default_rng(seed).spawn(3)
    group = (group_stream.random(rows) < group_share).astype(np.int64)
    draws, means = label_stream.random(rows), np.asarray(base_rates)[group]
    if task == "classification":
        label = (draws < means).astype(np.int64)
        signal, separation = label - 0.5, _GROUP_SEPARATION
    else:
        share = betaincinv(_CONCENTRATION * means + 1e-9, _CONCENTRATION * (1 - means) + 1e-9, draws)
        label = (SYNTHETIC_RANGE[1] * share).round(3)
        # The other features show a row's standing within its group, and x0 shows the group less clearly.
        signal, separation = 4 * (share - means), _GROUP_SEPARATION / 1.5
    values = noise * noise_stream.standard_normal((rows, features))
    values[:, 0] += separation * (group - 0.5)
    values[:, 1:] += (_LABEL_SEPARATION / np.sqrt(features - 1) * signal)[:, None]
    frame = pd.DataFrame(values, columns=[f"x{index}" for index in range(features)])
    return frame.assign(group=group, label=label)
