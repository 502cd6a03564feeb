"""All that follows from some finished jobs: how they rank on each problem, and their paired differences.

A study, a sweep, `compare` and a schedule each end in one `StudyResults`. Intervals and tests allow for all the
comparisons of their own problem, so that adding another table or constraint changes no verdict.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ..guarantee.inequalities import clopper_pearson_upper
from .configuration import ACCURACY, COST, UNDRAWN, WHOLE_TABLE, Quality, agreed, relabelled
from .rows_needed import BELOW, RowsNeeded
from .series import SAMPLE, Series, grouped, pool, summary_table, swept_columns, with_distinct_labels
from .summary import CONFIDENCE, ENDS, Estimate, finished, mean_with_interval, rate_with_interval, with_ends

ROWS_NEEDED, SOLUTION_RATE = "rows_needed", "solution_rate"  # to rank by, besides accuracy
FIGURES = ("nsf_rate", "useful_rate", "accuracy")
MOST_ALL_PAIRS = 12  # in a larger contest, only the leader's pairs are listed
FEWEST_FOR_A_MEAN = 10
_PAIR_COLUMNS = (
    *("algorithm", "versus", "n", "shared_trials", "shared_solutions"),
    *with_ends(*(f"{name}_difference" for name in (*FIGURES, "cost", "mse"))),
)


class SignTest(NamedTuple):
    """Of the trials that two share, at all sizes: those in which only the first, or only the second, succeeded."""

    shared: int
    only_first: int
    only_second: int
    is_beyond_chance: bool


@dataclass(frozen=True)
class Standing:
    series: Series
    rank: int | None  # None for a baseline, which promises nothing
    times: tuple[float, float, float]  # the leader's rows needed, then the ends of that ratio's interval
    violations: Estimate  # the highest rate of any size
    sizes_over_delta: list[int]  # beyond chance
    score: float  # its mean solution rate or accuracy, if it is ranked by one
    score_sizes: list[int]  # over which
    solutions: SignTest  # the leader's against its own
    useful: SignTest


Contest = list[Standing]  # the leader first


@dataclass(frozen=True, eq=False)
class StudyResults:
    series: list[Series]  # in the order of their jobs
    notes: list[str]
    rank_by: str = ROWS_NEEDED

    @classmethod
    def of(
        cls,
        jobs: Sequence[Series],
        notes: Iterable[str] = (),
        *,
        relabel: bool = False,
        rank_by: str = ROWS_NEEDED,
    ) -> "StudyResults":
        """`relabel` is for jobs that were not one sweep."""
        series, remarks = pool(jobs)
        if relabel:
            labelled = relabelled([each.configuration for each in series])
            series = [replace(each, configuration=own) for each, own in zip(series, labelled, strict=True)]
        series = with_distinct_labels(series)
        return cls(series, [*notes, *remarks, *scoring_notes(series)], rank_by)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary_table(self.series)

    @cached_property
    def contests(self) -> list[Contest]:
        return contests(self.series, self.rank_by)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        return _ranking_table(self.contests, self.rank_by)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return pairs_table([[each.series for each in contest] for contest in self.contests])

    @property
    def title(self) -> str:
        return title_of(self.series) or "Study"


def scoring_notes(series: Sequence[Series]) -> list[str]:
    notes = []
    if any(each.configuration.scored_on == WHOLE_TABLE for each in series):
        notes.append(
            "Some or all of these studies measured accuracy, cost and usefulness on the whole table, trained rows "
            "included, which flatters a model that memorises. They are never pooled or ranked with studies scored on "
            "held-out rows: run them again to compare."
        )
    if any(each.configuration.scored_on == UNDRAWN for each in series):
        notes.append(
            "Without replacement, true g and violations are measured on the rows not drawn. The promise is about the "
            "population that the table came from, which those rows only estimate, so their own luck can put the "
            "violation rate above δ, most of all at large sizes. With replacement, a study measures the promise itself."
        )
    if any(each.trials.get("randomised", pd.Series()).any() for each in series):
        notes.append(
            "Some models are randomised. Their figures, and the promise, are about their expected decisions."
        )
    for each in series:
        size = each.configuration.set_aside_from
        if size is not None and each.trials["n"].max() >= size:
            notes.append(
                f"From n = {size:,}, a sample would leave too few rows of {each.configuration.data} to score on. A fixed "
                "fifth is set aside at those sizes, and the rest is the population, for the samples and the true g."
            )
    return list(dict.fromkeys(notes))


def quality_of(series: Iterable[Series]) -> Quality:
    """Accuracy, unless all are judged by one other figure."""
    return agreed([each.configuration.quality for each in series]) or ACCURACY


def title_of(series: Sequence[Series]) -> str:
    """The data and the constraint, as far as they agree on them."""
    jobs = [each.configuration for each in series]
    # Different constraints may be one builder, at several tolerances.
    builders = [job.settings.get("constraint.name", "").replace("_", " ") for job in jobs]
    constraint = agreed([job.constraint for job in jobs]) or agreed(builders)
    return ", ".join(filter(None, [agreed([job.data for job in jobs]), constraint]))


def contests(series: Sequence[Series], rank_by: str = ROWS_NEEDED) -> list[Contest]:
    """Usefulness on the whole table and on held-out rows are different figures, so they never meet in one."""
    scorings = grouped(series, lambda each: each.scored_on)
    return [_ranked(group, rank_by) for alike in scorings for group in _by_problem(alike)]


def _by_problem(series: list[Series]) -> list[list[Series]]:
    """One for each table and constraint. If none of those has two rivals, one for each table, or else one for all."""
    for key in (lambda each: each.problem, lambda each: each.problem[0]):
        rivals = [key(each.configuration) for each in _competing(series)]
        if len(set(rivals)) < len(rivals):
            return grouped(series, key)
    return [series]


def _competing(group: list[Series]) -> list[Series]:
    return [each for each in group if each.configuration.has_safety_test] or group


def _ranked(group: list[Series], rank_by: str) -> Contest:
    shared_sizes = set.intersection(*(set(each.summary["n"]) for each in group))
    competing, (scores, sizes) = _competing(group), _scores(group, rank_by)
    sign = -1 if rank_by == SOLUTION_RATE else quality_of(group).sign

    def order(each: Series) -> tuple[float, ...]:
        means = each.summary[each.summary["n"].isin(shared_sizes)].mean(numeric_only=True)
        quality = each.configuration.quality
        score = scores[each] * sign
        tie_breaks = -means["useful_rate"], -means["solution_rate"], quality.sign * means[quality.column]
        figures = pd.Series([score, _rows_to_rank_by(each, competing), *tie_breaks]).fillna(math.inf)
        return (each not in competing, *figures)

    keys = {each: order(each) for each in group}
    ordered = sorted(group, key=lambda each: keys[each])
    ordered_keys, leader = [keys[each] for each in ordered], ordered[0]
    # If every ranked series' interval holds, so does every ratio, whichever turns out to lead.
    miss = (1 - CONFIDENCE) / len(competing)
    # Among many violation rates one is high by chance, so all their intervals hold together.
    violation_miss = (1 - CONFIDENCE) / max(1, sum(len(each.summary) for each in group))
    leader_rows, standings = leader.useful_counts.rows_needed(miss), []
    for each in ordered:
        rank = None
        times = (math.nan, math.nan, math.nan)
        if each in competing:
            rank = ordered_keys.index(keys[each]) + 1  # equal results share one
            times = _ratio(each.useful_counts.rows_needed(miss), leader_rows)
        if each is leader:
            times = (1.0, 1.0, 1.0)
        level = miss / max(1, len(competing) - 1)
        signs = (_sign_test(leader, each, name, level) for name in ("solution_found", "useful"))
        violations = _violations(each, violation_miss)
        standings.append(Standing(each, rank, times, *violations, scores[each], sizes, *signs))
    return standings


def _scores(group: list[Series], rank_by: str) -> tuple[dict[Series, float], list[int]]:
    """Means over the sizes at which every rival has the figure, if it has it at all. So all meet the same sizes."""
    if rank_by == ROWS_NEEDED:
        return dict.fromkeys(group, math.nan), []
    column = SOLUTION_RATE if rank_by == SOLUTION_RATE else quality_of(group).column
    figures = {each: each.summary.set_index("n").reindex(columns=[column])[column].dropna() for each in group}
    known = [set(figures[each].index) for each in _competing(group) if len(figures[each])]
    sizes = sorted(set.intersection(*known)) if known else []
    return {each: float(own.reindex(sizes).mean(skipna=False)) for each, own in figures.items()}, sizes


def _sign_test(first: Series, second: Series, outcome: str, level: float) -> SignTest:
    """If one is no likelier to succeed at any size, each trial that they differ on is its with chance 1/2 at most.

    `level` is for each direction.
    """
    one, other = (_outcomes(each).set_index(SAMPLE)[outcome] for each in (first, second))
    one, other = (each.to_numpy(dtype=bool) for each in one.align(other, join="inner"))
    only = int((one & ~other).sum()), int((other & ~one).sum())
    return SignTest(len(one), *only, bool(special.bdtr(min(only), sum(only), 0.5) <= level))


def _rows_to_rank_by(series: Series, rivals: list[Series]) -> float:
    """One that is useful at its smallest size is not put behind a rival that does no better there."""
    to_rows = series.rows_needed.within[1]
    if series.rows_needed.position != BELOW:
        return to_rows
    own_rate = series.summary["useful_rate"].iloc[0]
    rows = to_rows
    for rival in rivals:
        rate_there = rival.summary["useful_rate"][rival.summary["n"] == to_rows]
        if (rate_there <= own_rate).any():
            rows = min(rows, rival.rows_needed.within[1])
    return rows


def _ratio(rows: RowsNeeded, leader: RowsNeeded) -> tuple[float, float, float]:
    high = rows.high / leader.low if leader.low else math.inf
    return rows.estimate / leader.estimate, rows.low / leader.high, high


def _violations(series: Series, miss: float) -> tuple[Estimate, list[int]]:
    """If each size's interval holds, the highest rate lies between the highest of their ends."""
    by_size = finished(series.trials).groupby("n")["violation"]
    found = {n: rate_with_interval(int(each.sum()), len(each), miss) for n, each in by_size}
    rate, low, high = pd.DataFrame(found, index=ENDS).max(axis=1)
    return (rate, low, high), [n for n, ends in found.items() if ends[1] > series.configuration.delta]


def _ranking_table(ranked: Sequence[Contest], rank_by: str) -> pd.DataFrame:
    placed = [(contest[0].series, standing) for contest in ranked for standing in contest]
    figures = pd.DataFrame(
        {
            **each.series.overall,
            "rows_needed_is": each.series.rows_needed.position,
            "rank": each.rank,
            "leader": leader.label,
            **dict(zip(with_ends("times_leader"), each.times, strict=True)),
            "trials": len(each.series.trials),
            "errors": each.series.summary["errors"].sum(),
            **dict(zip(with_ends("max_violation_rate"), each.violations, strict=True)),
        }
        for leader, each in placed
    ).astype({"rank": "Int64"})
    if rank_by != ROWS_NEEDED:
        figures = figures.assign(ranked_by=rank_by, score=[each.score for _, each in placed])
    labels = pd.Series([each.series.label for _, each in placed], name="algorithm")
    swept = swept_columns(each.series.configuration for _, each in placed)
    return pd.concat([labels, swept, figures], axis=1)


def pairs_table(contests: Sequence[Sequence[Series]]) -> pd.DataFrame:
    """`algorithm` minus `versus` on the samples that both met, the higher ranked first."""
    rows = []
    for contest in contests:
        miss = (1 - CONFIDENCE) / max(1, _interval_count(contest))
        outcomes = [(each.label, _outcomes(each)) for each in contest]
        pairs = [(outcomes[0], other) for other in outcomes[1:]]
        if len(contest) <= MOST_ALL_PAIRS:
            pairs += combinations(outcomes[1:], 2)
        for (label, first), (other, second) in pairs:
            for n, shared in first.merge(second, on=SAMPLE, suffixes=("", "_other")).groupby("n"):
                rows.append([label, other, n, *_differences(shared, miss)])
    table = pd.DataFrame(rows, columns=list(_PAIR_COLUMNS))
    if own := [each.label for contest in contests for each in contest if each.configuration.has_own_test]:
        table["own_safety_test"] = table["algorithm"].isin(own)
        table["versus_own_safety_test"] = table["versus"].isin(own)
    return table


def _interval_count(contest: Sequence[Series]) -> int:
    """The trials choose the leader, so every pair counts, listed or not."""
    figures = len(FIGURES)  # a regressor's MSE takes accuracy's share
    if any(each.configuration.quality == COST for each in contest):
        figures += 1
    series_at_each_size = pd.concat([each.summary["n"] for each in contest]).value_counts()
    return figures * sum(math.comb(count, 2) for count in series_at_each_size)


def _outcomes(series: Series) -> pd.DataFrame:
    """With the prices of its errors, since costs are compared only under one objective."""
    compared = [*SAMPLE, "solution_found", "useful", "accuracy", "cost", "mse"]
    reference = series.configuration.reference_model
    prices = ""
    if reference and series.configuration.quality == COST:
        prices = f"{reference['fp']} {reference['fn']}"
    return finished(series.trials).reindex(columns=compared).astype({"seed": str}).assign(prices=prices)


def _differences(shared: pd.DataFrame, miss: float) -> list[float]:
    found = shared["solution_found"].to_numpy()
    found_by_other = shared["solution_found_other"].to_numpy()
    found_by_both = found & found_by_other
    gains = (shared["accuracy"] - shared["accuracy_other"]).to_numpy()[found_by_both]
    is_priced = found_by_both & (shared["prices"] != "") & (shared["prices"] == shared["prices_other"])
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
    total = len(first)
    only = np.array([(first & ~second).sum(), (second & ~first).sum()])
    high = clopper_pearson_upper(only, total, miss / 4)
    low = 1 - clopper_pearson_upper(total - only, total, miss / 4)
    return float(only[0] - only[1]) / total, float(low[0] - high[1]), float(high[0] - low[1])


def mean_difference(gains: np.ndarray, miss: float) -> Estimate:
    """Student's t. It has no interval from a few values, or from equal ones, whose spread says nothing."""
    estimate = mean_with_interval(gains, miss)
    if len(gains) >= FEWEST_FOR_A_MEAN and np.ptp(gains) > 0:
        return estimate
    return estimate[0], np.nan, np.nan
