"""Samples as users really hand them over: sorted, or with several rows for one person. All go through the public names.

A study draws its samples in random order and by person, so it cannot show these. Here the rule is just over the line,
and the seed is the same in every trial, as a user's is.
"""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from fair_seldonian import InputError, SeldonianClassifier, demographic_parity

ORDERS = {
    "group and score": ["sex", "score"],
    "score": ["score"],
    "label, group and score": ["label", "sex", "score"],
    "group and score, with no labels": ["sex", "score"],
}
_LIMIT = 0.1


def people(random: np.random.Generator, n: int) -> pd.DataFrame:
    """At a score of 0, the groups' selection rates differ by 0.103."""
    male = np.arange(n) % 2 == 1
    score = random.normal(0.26 * male - 0.13, 1)
    return pd.DataFrame(
        {
            "score": score,
            "proxy": random.normal(1.5 * male, 1),
            "sex": np.where(male, "Male", "Female"),
            "label": (random.random(n) < expit(2 * score)).astype(int),
        }
    )


@cache
def _population() -> pd.DataFrame:
    return people(np.random.default_rng(22), 400_000)


def _is_unfair(X: pd.DataFrame, y: pd.Series | None, sex: pd.Series, **roles: object) -> bool:
    model = SeldonianClassifier(demographic_parity(_LIMIT), score_column="score", threshold=0)
    with warnings.catch_warnings(action="ignore"):  # of attempts: made-up samples can have the same counts
        model.fit(X, y, sex, **roles)
    if not model.solution_found_:
        return False
    by_sex = model.predict(_population()).reshape(-1, 2)  # the sexes alternate
    return bool(np.ptp(by_sex.mean(axis=0)) > _LIMIT)


def _drawn(trial: int, n: int) -> pd.DataFrame:
    """With groups of equal size, so that their counts do not tell one sample from another."""
    pairs = np.random.default_rng([23, trial]).integers(len(_population()) // 2, size=n)
    return _population().take(2 * pairs + np.arange(n) % 2).reset_index(drop=True)


def unfair_from_sorted(order: str, trial: int, n: int = 12_000) -> bool:
    rows = _drawn(trial, n).sort_values(ORDERS[order])
    return _is_unfair(rows[["score", "proxy"]], None if "no labels" in order else rows.label, rows.sex)


def from_repeated_people(trial: int, *, cluster: bool | None) -> str:
    """2,000 people with six rows each, under `client_id`: "unfair", "refused", or "" for a fair model or none."""
    rows = _drawn(trial, 2000).rename_axis("client_id").reset_index()
    rows = rows.loc[rows.index.repeat(6)]
    try:
        given = rows.client_id if cluster else cluster
        return "unfair" * _is_unfair(
            rows[["client_id", "score", "proxy"]], rows.label, rows.sex, cluster=given
        )
    except InputError:
        return "refused"
