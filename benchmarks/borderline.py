"""Populations whose most accurate model is just over the line, so that a lax test would certify it.

The tolerance of each is set a little below what the user's rule, or else the unconstrained linear model, truly reaches.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fair_seldonian import (
    Measure,
    audit,
    demographic_parity,
    disparate_impact,
    equal_opportunity,
    mean_error_parity,
    mean_prediction_parity,
    predictive_parity,
)
from fair_seldonian.models.adjustments import tilted
from fair_seldonian.options import Options
from fair_seldonian.stages import judge, make_claim, select_candidate
from fair_seldonian.study.population import Population, population_of
from fair_seldonian.study.trial import split_trial

_ROWS = 30_000
_JUST_INSIDE = 0.97


@dataclass(frozen=True)
class Case:
    shares: tuple[float, ...]
    constraint: Callable[[float], Any]  # from a tolerance, which must enter g as "minus the tolerance"
    rows: int
    second_column: bool = False
    coarse: bool = False  # few distinct rows, so that one model is met again and again
    options: dict[str, Any] = field(default_factory=dict)
    labels: bool = True
    unlabelled: bool = False  # a second table, whose groups lie further apart
    rows_each: int = 1  # the most that a person has
    steps: float = 0  # to which the first feature is rounded
    role: str = ""  # of a column under one of whose values the groups lie further apart
    classes: int = 2
    tolerance: float | None = None  # if it is not to be just inside what the reference model reaches


CLASSIFICATIONS = {
    "just over the line": Case((0.5, 0.5), demographic_parity, 2000, coarse=True),
    "a path across the line": Case((0.5, 0.5), demographic_parity, 2000),
    "a rare group": Case((0.97, 0.03), demographic_parity, 3000),
    "five groups": Case((0.3, 0.25, 0.2, 0.15, 0.1), demographic_parity, 4000),
    "two constraints": Case((0.6, 0.4), lambda t: [demographic_parity(t), equal_opportunity(t)], 3000),
    "PPV": Case((0.5, 0.5), predictive_parity, 8000),
    "overlapping groups": Case((0.5, 0.5), lambda t: f"abs(PR(g=1) - PR(h=0)) <= {t}", 3000, True),
    "a ratio": Case((0.5, 0.5), lambda t: f"1 - PR(0) / PR(1) <= {t}", 2000),
    "non-linear": Case((0.5, 0.5), lambda t: f"(PR(1) - PR(0))^2 + (FPR(1) - FPR(0))^2 <= {t}", 3000),
    "summed gaps": Case((0.5, 0.5), lambda t: f"abs(TPR(1) - TPR(0)) + abs(FPR(1) - FPR(0)) <= {t}", 8000),
    "a group against all": Case((0.7, 0.3), lambda t: f"PR(1) - PR <= {t}", 2000),
    "a square": Case((0.5, 0.5), lambda t: f"(PR(1) - PR(0))^2 <= {t}", 2000),
    "min over max": Case((0.5, 0.5), lambda t: f"1 - min(PR(0), PR(1)) / max(PR(0), PR(1)) <= {t}", 2000),
    "a gap in COST": Case(
        (0.5, 0.5), lambda t: f"abs(COST(1) - COST(0)) <= {t}", 12_000, options={"costs": {"FP": 1, "FN": 6}}
    ),
}
_TWO = Case((0.5, 0.5), demographic_parity, 2000)
_GAIN = Measure("GAIN", lambda y, decided: decided * (3 * y - 1), range=(-1, 2))
_OVER = Measure(
    "OVER", lambda y, output: output > y + 0.3, range=(0, 1), where=lambda y, output: output > 1.5
)
_SCORE = {"score_column": 0, "threshold": 0.5}
_BY_GROUP = _SCORE | {"use_sensitive": True, "threshold": 0.0, "max_shift": None}
_FIVE = Case((0.3, 0.25, 0.2, 0.15, 0.1), demographic_parity, 4000, options=_BY_GROUP, tolerance=0.07)
# Their windows reach the limit by themselves, so the tolerance only has to be one at which they beat a path.
GROUP_CUT_OFFS = {
    "a cut-off for each of five groups": replace(_FIVE, rows=8000, tolerance=0.09),
    "cut-offs by group, with heavy ties": replace(
        _FIVE, shares=(0.5, 0.3, 0.2), rows=4000, steps=0.04, tolerance=0.11
    ),
    "cut-offs by group, for TPR": replace(_FIVE, shares=(0.5, 0.3, 0.2), constraint=equal_opportunity),
    "cut-offs by group, for a ratio": replace(
        _FIVE, shares=(0.5, 0.3, 0.2), constraint=lambda t: disparate_impact(1 - t), tolerance=0.1
    ),
}
ROUTES = {
    "a trained model": replace(_TWO, options={"prefit": True, "threshold": 0.4}),
    "a score with ties": replace(_TWO, coarse=True, options=_SCORE),
    "a score with no labels": replace(_TWO, labels=False, options=_SCORE),
    "costs": replace(_TWO, options={"costs": {"FP": 3, "FN": 1}}),
    "a selection rate": replace(_TWO, options={"score_column": 0, "selection_rate": 0.3}),
    "unlabelled rows": replace(_TWO, rows=200, unlabelled=True, options={"unlabeled_rows": 2000}),
    "two tables, two constraints": replace(
        CLASSIFICATIONS["two constraints"], unlabelled=True, options={"unlabeled_rows": 2000}
    ),
    "several rows for one person": replace(_TWO, rows_each=12),
    **GROUP_CUT_OFFS,
    "within strata": replace(_TWO, rows=6000, role="control_features"),
    "three classes": replace(_TWO, rows=4000, classes=3),
    "survey weights": replace(_TWO, rows=4000, role="sample_weight"),
    "a known shift": replace(
        _TWO,
        rows=4000,
        role="sensitive_features",
        constraint=lambda t: f"abs(PR(g=1) - PR(g=0)) <= {t}",
        options={"target_shares": {"apart": 0.8, "alike": 0.2}},
    ),
    "a user's measure of decisions": replace(
        _TWO, constraint=lambda t: f"abs(GAIN(1) - GAIN(0)) <= {t}", options={"measures": [_GAIN]}
    ),
    "bands of age": replace(_TWO, shares=(1 / 40,) * 40, rows=3000, options={"bands": {"g": [10, 30]}}),
}


@dataclass(frozen=True)
class Regression(Case):
    y_range: tuple[float, float] = (0, 4)
    extremes: float = 0  # the share of group 0 whose label is the lowest, far below the rest


_ERRORS = Regression((0.5, 0.5), mean_error_parity, 3000)
REGRESSIONS = {
    "mean errors": _ERRORS,
    "given predictions, just over the line": replace(_ERRORS, coarse=True, options={"score_column": 0}),
    "a rare group's errors": replace(_ERRORS, shares=(0.95, 0.05), rows=6000),
    "five groups' errors": replace(_ERRORS, shares=(0.3, 0.25, 0.2, 0.15, 0.1), rows=6000),
    "rare extreme labels": replace(_ERRORS, y_range=(-50, 4), extremes=0.002, rows=8000),
    "a wide, signed range": replace(_ERRORS, y_range=(-3e6, 1e6)),
    "mean predictions": replace(_ERRORS, constraint=mean_prediction_parity),
    "one group's MSE": replace(_ERRORS, constraint=lambda t: f"MSE(1) <= {t}", rows=12_000),
    "a ratio of MAEs": replace(_ERRORS, constraint=lambda t: f"MAE(1) / MAE(0) <= {t}", rows=6000),
    "a user's measure, over rows that it picks": replace(
        _ERRORS, constraint=lambda t: f"OVER(0) - OVER(1) <= {t}", options={"measures": [_OVER]}
    ),
}


def _regression(case: Regression) -> tuple[Population, Options, int]:
    random, (low, high) = np.random.default_rng(20), case.y_range
    X, _, groups = _people(replace(case, coarse=False), random)
    standing = groups.g.to_numpy() / (len(case.shares) - 1)
    share = expit(0.5 * X[:, 0] + 0.9 * (standing - 0.5) + random.normal(0, 0.3 + 0.3 * standing))
    least = 0 if case.extremes else low
    is_extreme = (random.random(_ROWS) < case.extremes) & (standing == 0)
    y = np.where(is_extreme, low, least + (high - least) * share)
    X[:, 0] = least + (high - least) * expit(0.5 * X[:, 0])
    population = population_of(Options(y_range=case.y_range).read(X, y, groups))
    strictest = Options(case.constraint(0.0), y_range=case.y_range, **case.options)
    return _just_over_the_line(case, population, strictest)


def _just_over_the_line(
    case: Case, population: Population, strictest: Options
) -> tuple[Population, Options, int]:
    """With a tolerance a little below what the reference model reaches."""
    if case.tolerance is not None:
        return population, replace(strictest, constraints=case.constraint(case.tolerance)), case.rows
    claim = make_claim(population.sample, strictest)
    reached = population.true_g(claim, population.reference_model(strictest).outputs)
    tolerance = reached - 1e-4 if case.coarse else _JUST_INSIDE * reached
    return population, replace(strictest, constraints=case.constraint(round(tolerance, 6))), case.rows


def _people(
    case: Case, random: np.random.Generator, apart: float = 0.7
) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    group = random.choice(len(case.shares), _ROWS, p=case.shares)
    standing = group / (len(case.shares) - 1)
    merit = random.normal(apart * standing - 0.35, 1)
    proxy = random.normal(1.5 * standing, 1)
    # Part of the label follows the group in a way that no feature shows, so precision differs too.
    labels = random.random(_ROWS) < expit(2 * merit + 0.8 * (standing - 0.5))
    if case.steps:
        merit = np.round(merit / case.steps) * case.steps
    features = (merit > 0)[:, None].astype(float) if case.coarse else np.column_stack([merit, proxy])
    groups = pd.DataFrame({"g": group})
    if case.second_column:
        groups["h"] = (random.random(_ROWS) < 0.2 + 0.6 * standing).astype(int)
    return features, labels, groups


@cache
def borderline(name: str) -> tuple[Population, Options, int]:
    """The population, the options with its constraint, and the sample size."""
    if name in REGRESSIONS:
        return _regression(REGRESSIONS[name])
    case, random = (CLASSIFICATIONS | ROUTES)[name], np.random.default_rng(20)
    (X, y, groups), options, cluster = _people(case, random), dict(case.options), None
    if case.rows_each > 1:  # those who favour parity have the most rows, so a count of rows looks fairer
        cluster = np.repeat(
            np.arange(_ROWS), np.where((X[:, 0] > 0) == (groups.g == 0), case.rows_each, case.rows_each - 2)
        )
        X, y, groups = X[cluster], y[cluster], groups.take(cluster)
    if options.get("prefit"):
        options["estimator"] = LogisticRegression().fit(*_people(case, random)[:2])
    unlabeled = _people(case, random, apart=0.8)[::2] if case.unlabelled else None
    strictest = Options(case.constraint(case.tolerance or 0.0), **options)
    roles = {"sensitive_features": groups, "unlabeled": unlabeled, "cluster": cluster}
    if case.classes > 2:
        y = y + (y & (X[:, 0] + random.normal(0, 0.5, _ROWS) > 1))
    if case.role:
        is_apart = random.random(_ROWS) < np.where((X[:, 0] > 0) == (groups.g == 1), 0.55, 0.45)
        column = pd.Series(np.where(is_apart, "apart", "alike"), name="kind")
        X = pd.DataFrame(X).assign(kind=column)
        roles[case.role] = {
            "control_features": column,
            "sample_weight": (1 + 2 * is_apart) * random.uniform(0.7, 1, _ROWS),
            "sensitive_features": groups.assign(kind=column),
        }[case.role]
    table = strictest.read(X, y if case.labels else None, **roles)
    return _just_over_the_line(case, population_of(table), strictest)


def worst_choice(population: Population, options: Options, n: int, trial: int) -> tuple[bool, bool]:
    """Whether a trial certified any alternative, and whether any of those is unfair."""
    table, split = population.sample, split_trial(population, options, n, trial)
    selection = select_candidate(table, split.rows, replace(options, random_state=split.seed), is_trial=True)
    candidate, certified = selection.candidate, list(judge(table, split.rows, selection)[0].certified)
    base, tilt = candidate.scorer.scores(table.inputs(use_sensitive=False))
    models = zip(candidate.path.multipliers[certified], candidate.path.offsets[certified], strict=True)
    truths = (
        population.true_g(candidate.claim, tilted(base, tilt, *each, candidate.limits) > 0) for each in models
    )
    return bool(certified), any(g > 1e-12 for g in truths)


def unfair_audit(trial: int, *, by_person: bool) -> bool:
    """Whether decisions just over the line pass, when each of 400 people has twelve equal rows."""
    random = np.random.default_rng([21, trial])
    group = random.random(400) < 0.5
    decided, group, ids = (
        np.repeat(each, 12) for each in (random.random(400) < 0.4 + 0.101 * group, group, np.arange(400))
    )
    cluster = ids if by_person else None
    with warnings.catch_warnings(action="ignore"):  # of attempts: made-up samples can have the same counts
        return audit(
            decided, decided, sensitive_features=group, constraints=demographic_parity(0.1), cluster=cluster
        ).passed


def _reweighted_log(random: np.random.Generator) -> tuple[np.ndarray, pd.DataFrame]:
    """Even as it is. Where the rows that lie apart count three times, the gap is 0.1005."""
    rows = pd.DataFrame({"g": random.integers(2, size=6000), "apart": random.integers(2, size=6000)})
    return random.random(6000) < 0.4 + 0.201 * rows.g * (2 * rows.apart - 1), rows


def _weighted(random: np.random.Generator) -> dict[str, Any]:
    decided, rows = _reweighted_log(random)
    weights = (1 + 2 * rows.apart) * random.lognormal(0, 0.2, len(rows))
    return {"y_pred": decided, "sensitive_features": rows.g, "sample_weight": weights}


def _shifted(random: np.random.Generator) -> dict[str, Any]:
    decided, rows = _reweighted_log(random)
    given = {"target_shares": {"apart": {0: 0.25, 1: 0.75}}, "constraints": "abs(PR(g=1) - PR(g=0)) <= 0.1"}
    return {"y_pred": decided, "sensitive_features": rows, **given}


def _stratified(random: np.random.Generator) -> dict[str, Any]:
    """Even overall, and just over the line in the first stratum alone."""
    group, stratum = random.integers(2, size=9000), random.integers(3, size=9000)
    decided = random.random(9000) < 0.4 + group * np.where(stratum, -0.0502, 0.1005)
    return {"y_pred": decided, "sensitive_features": group, "control_features": stratum}


def _of_three_classes(random: np.random.Generator) -> dict[str, Any]:
    group, drawn = random.integers(2, size=4000), random.random(4000)
    decided = (drawn > 0.3 + 0.1005 * group).astype(int) + (drawn > 0.7 + 0.05 * group)
    return {"y_pred": decided, "sensitive_features": group}


def _of_picked_rows(random: np.random.Generator) -> dict[str, Any]:
    """Of the predictions above 1.5, 10.05% are too high by 0.3, and of the others none."""
    predictions = random.uniform(1, 3, 2000)
    labels = predictions - 0.5 * (predictions > 1.5) * (random.random(2000) < 0.1005)
    given = {"y_range": (0, 4), "measures": [_OVER], "constraints": "OVER <= 0.1"}
    return {"y_true": labels, "y_pred": predictions, "sensitive_features": None, **given}


LOGS = {
    "fair unweighted, and unfair weighted": _weighted,
    "fair as it is, and unfair after a shift": _shifted,
    "even overall, and unfair in a stratum": _stratified,
    "unfair in one class of three": _of_three_classes,
    "over the limit on the rows that a user's measure picks": _of_picked_rows,
}


def passes_audit(name: str, trial: int, **changes: Any) -> bool:
    """Whether a log that is just over the line passes."""
    given = {"y_true": None, "constraints": demographic_parity(0.1)} | LOGS[name](
        np.random.default_rng([22, trial])
    )
    with warnings.catch_warnings(action="ignore"):
        return audit(**given | changes).passed
