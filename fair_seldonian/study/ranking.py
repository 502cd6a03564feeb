"""Which configuration needs the fewest rows, and by what factor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import pandas as pd

from .rows_needed import RowsNeeded
from .series import Series, grouped, swept_columns
from .summary import CONFIDENCE, finished, rate_with_interval


@dataclass(frozen=True)
class Standing:
    series: Series
    rank: int | None  # None for a baseline, which promises nothing
    times: tuple[float, float, float]  # the leader's rows needed, then the ends of that ratio's interval
    exceeds_delta: bool


Contest = list[Standing]  # the leader first


def contests(series: Sequence[Series]) -> list[Contest]:
    """Usefulness on the whole table and on held-out rows are different figures, so they never meet in one."""
    scorings = grouped(series, lambda each: each.scored_on)
    groups = [group for alike in scorings for group in _by_problem(alike)]
    # If every ranked series' interval holds, so does every ratio, whichever turns out to lead.
    ranked = [len(_competing(group)) for group in groups]
    miss = (1 - CONFIDENCE) / max(1, sum(count for count in ranked if count > 1))
    return [_ranked(group, miss) for group in groups]


def _by_problem(series: list[Series]) -> list[list[Series]]:
    """One for each table and constraint. If none of those has two rivals, all are set against each other."""
    rivals = [each.configuration.problem for each in _competing(series)]
    return grouped(series, lambda each: each.problem) if len(set(rivals)) < len(rivals) else [series]


def _competing(group: list[Series]) -> list[Series]:
    return [each for each in group if each.configuration.has_safety_test] or group


def _ranked(group: list[Series], miss: float) -> Contest:
    shared, competing = set.intersection(*(set(each.summary["n"]) for each in group)), _competing(group)

    def order(each: Series) -> tuple[float, ...]:
        means, loss = (
            each.summary[each.summary["n"].isin(shared)].mean(numeric_only=True),
            each.configuration.loss,
        )
        figures = pd.Series(
            [-means["useful_rate"], -means["solution_rate"], means[loss] if loss else -means["accuracy"]]
        )
        return (each not in competing, _rows_to_rank_by(each, competing), *figures.fillna(math.inf))

    keys, ordered = zip(*sorted(((order(each), each) for each in group), key=itemgetter(0)), strict=True)
    leader = ordered[0].useful_counts.rows_needed(miss)
    standings = []
    for at, (each, key) in enumerate(zip(ordered, keys, strict=True)):
        rank, times = None, (math.nan, math.nan, math.nan)
        if each in competing:
            times = _ratio(each.useful_counts.rows_needed(miss), leader) if at else (1.0, 1.0, 1.0)
            rank = keys.index(key) + 1  # equal results share one
        standings.append(Standing(each, rank, times, _exceeds_delta(each, miss)))
    return standings


def _rows_to_rank_by(series: Series, rivals: list[Series]) -> float:
    """One that is useful at its smallest size is not put behind a rival that does no better there."""
    from_rows, to_rows = series.rows_needed.within
    if from_rows or to_rows == math.inf:
        return to_rows
    own = series.summary["useful_rate"].iloc[0]
    ahead = (each for each in rivals if each.rows_needed.within[1] < to_rows)
    no_better = (
        each for each in ahead if (each.summary["useful_rate"][each.summary["n"] == to_rows] <= own).any()
    )
    return min((each.rows_needed.within[1] for each in no_better), default=to_rows)


def _ratio(rows: RowsNeeded, leader: RowsNeeded) -> tuple[float, float, float]:
    high = rows.high / leader.low if leader.low else math.inf
    return rows.estimate / leader.estimate, rows.low / leader.high, high


def _exceeds_delta(series: Series, miss: float) -> bool:
    """Whether its violation rate is above δ beyond chance, at any size."""
    counts = finished(series.trials).groupby("n")["violation"].agg(["sum", "size"])
    return any(
        rate_with_interval(int(events), int(total), miss / len(counts))[1] > series.configuration.delta
        for events, total in counts.to_numpy()
    )


def ranking_table(ranked: Sequence[Contest]) -> pd.DataFrame:
    placed = [(contest[0].series, standing) for contest in ranked for standing in contest]
    figures = pd.DataFrame(
        {
            **each.series.overall,
            "rows_needed_is": _position(each.series.rows_needed),
            "rank": each.rank,
            "leader": leader.label,
            **dict(zip(("times_leader", "times_leader_low", "times_leader_high"), each.times, strict=True)),
            "trials": len(each.series.trials),
            "errors": each.series.summary["errors"].sum(),
        }
        for leader, each in placed
    ).astype({"rank": "Int64"})
    labels = pd.Series([each.series.label for _, each in placed], name="algorithm")
    return pd.concat(
        [labels, swept_columns(each.series.configuration for _, each in placed), figures], axis=1
    )


def _position(rows: RowsNeeded) -> str:
    from_rows, to_rows = rows.within
    if from_rows == to_rows:
        return "within the sizes"
    return (
        "unknown"
        if (from_rows, to_rows) == (0, math.inf)
        else f"{'above' if from_rows else 'below'} the sizes"
    )
