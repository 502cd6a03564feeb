"""A study's result in sentences. They claim only what an interval shows, and round its ends outward."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from ..study.configuration import label_of
from ..study.findings import Findings, title_of
from ..study.ranking import Contest, Standing
from ..study.rows_needed import GOAL, RowsNeeded
from ..study.series import Series
from .text import count, percent

ONLY_A_DIAGNOSTIC = "Under tight the actual bound is a diagnostic: only the claim g ≤ 0 is guaranteed."

_MOST_RIVALS = 8


def verdict(findings: Findings) -> list[list[str]]:
    """For each contest, a sentence on the leader and one on each of its rivals."""
    return [_sentences(contest, findings.pairs) for contest in findings.contests]


def headline(findings: Findings) -> str:
    """The one sentence to show where there is room for no more."""
    if len(findings.contests) > 1:
        winners = Counter(_name(contest[0], contest) for contest in findings.contests if _is_clear(contest))
        wins = ", ".join(f"{name} on {count(times)}" for name, times in winners.most_common(3))
        problems = f"the {count(len(findings.contests))} problems"
        return (
            f"Of {problems}, shown to need the fewest rows: {wins}."
            if wins
            else f"None of {problems} has a clear winner."
        )
    contest = findings.contests[0]
    rivals = _rivals(contest)
    first = _against(contest, rivals[0], findings.pairs) if rivals else _on_leader(contest)
    return " ".join([first, *_warnings(contest[0], contest)])


def bound_notes(series: Sequence[Series]) -> list[str]:
    """To go wherever their actual bounds are shown."""
    notes, jobs = [], [each.configuration for each in series]
    if any(job.settings.get("variant") == "tight" for job in jobs):
        notes.append(ONLY_A_DIAGNOSTIC)
    if any(job.is_approximate for job in jobs):
        notes.append("Under t_test the bounds are approximate.")
    return notes


def contest_title(contest: Contest) -> str:
    swept = ", ".join(f"{key}={value}" for key, value in _swept_problem(contest).items())
    return title_of([each.series for each in contest]) + (f" ({swept})" if swept else "")


def _swept_problem(contest: Contest) -> dict[str, str]:
    """The swept keys that tell it from the other contests."""
    return {
        key: value
        for key, value in contest[0].series.configuration.swept.items()
        if key.startswith(("data", "constraint", "scored_on"))
        and all(each.series.configuration.swept.get(key) == value for each in contest)
    }


def _name(standing: Standing, contest: Contest) -> str:
    """Its label, without what the contest's title says."""
    own, said = standing.series.configuration, _swept_problem(contest)
    short = label_of(own.algorithm, {key: value for key, value in own.swept.items() if key not in said})
    return own.label.replace(label_of(own.algorithm, own.swept), short, 1)


def ranking_rows(contest: Contest) -> list[dict[str, str]]:
    """As the terminal, the page and MLflow show it."""
    has_same_sizes = len({tuple(each.series.summary["n"]) for each in contest}) == 1  # or no means compare
    return [
        {
            "rank": str(each.rank or "baseline"),
            "algorithm": _name(each, contest),
            "rows needed": rows_text(each.series.rows_needed),
            "95% interval": interval_text(each.series.rows_needed.low, each.series.rows_needed.high),
            "times the leader's": _times_cell(*each.times) if at else "1",
            "mean NSF": percent(each.series.overall["mean_nsf_rate"]) if has_same_sizes else "-",
            "most violations": percent(each.series.overall["max_violation_rate"]),
        }
        for at, each in enumerate(contest)
    ]


def rows_text(rows: RowsNeeded) -> str:
    from_rows, to_rows = rows.within
    if from_rows == to_rows:
        return count(float(f"{rows.estimate:.3g}"))
    if to_rows < math.inf:
        return f"{count(to_rows)} or fewer"
    return f"over {count(from_rows)}" if from_rows else "unknown"


def interval_text(low: float, high: float, shown: Callable[[float], str] = count) -> str:
    if high == math.inf:
        return f"over {shown(low)}" if low else "unknown"
    return f"{shown(low)} to {shown(high)}" if low else f"up to {shown(high)}"


def times_text(low: float, high: float) -> str:
    return interval_text(_outward(low, math.floor), _outward(high, math.ceil), "{:,g}".format)


def _times_cell(estimate: float, low: float, high: float) -> str:
    if math.isnan(low):
        return "-"
    interval = times_text(low, high)
    return interval if math.isnan(estimate) or interval == "unknown" else f"{_rough(estimate)} ({interval})"


def _rough(ratio: float) -> str:
    return f"{float(f'{ratio:.2g}'):,g}"


def _outward(ratio: float, rounding: Callable[[float], int]) -> float:
    if ratio in (0, math.inf):
        return ratio
    unit = 1 if ratio >= 5 else 10 if ratio >= 0.1 else 1000
    return rounding(round(ratio * unit, 9)) / unit


def _sentences(contest: Contest, pairs: pd.DataFrame) -> list[str]:
    rivals = _rivals(contest)
    sentences = [_on_leader(contest), *(_against(contest, each, pairs) for each in rivals[:_MOST_RIVALS])]
    if len(rivals) > _MOST_RIVALS:
        sentences.append(f"The ranking has the other {count(len(rivals) - _MOST_RIVALS)}.")
    unfair = [each for each in contest if each.rank is None and each.exceeds_delta]
    if unfair:
        names = "; ".join(_name(each, contest) for each in unfair[:_MOST_RIVALS])
        sentences.append(f"With no safety test, these returned unfair models more often than δ: {names}.")
    return sentences + [warning for each in contest for warning in _warnings(each, contest)]


def _warnings(standing: Standing, contest: Contest) -> Iterator[str]:
    name, summary = _name(standing, contest), standing.series.summary
    if standing.rank and standing.exceeds_delta:
        yield f"Beware: {name} returned unfair models more often than δ."
    if standing.series.configuration.is_approximate:
        yield f"Beware: {name} uses the t test, which is approximate, so it may be unfair more often than δ."
    if errors := summary["errors"].sum():
        yield f"Beware: {name} raised an error in {count(errors)} of {count(summary['trials'].sum())} trials."
    best_so_far = summary["useful_rate_low"].cummax().clip(upper=GOAL)
    if standing.rank and (summary["useful_rate_high"] < best_so_far).any():
        yield f"Beware: the useful rate of {name} falls as n grows, so its rows needed mean little."


def _rivals(contest: Contest) -> list[Standing]:
    return [each for each in contest[1:] if each.rank is not None]


def _is_clear(contest: Contest) -> bool:
    return min((each.times[1] for each in _rivals(contest)), default=0) >= 1


def _on_leader(contest: Contest) -> str:
    label, rows, goal = (
        _name(contest[0], contest),
        contest[0].series.rows_needed,
        f"a useful rate of {GOAL:.0%}",
    )
    from_rows, to_rows = rows.within
    interval = interval_text(rows.low, rows.high)
    interval = "these trials give no interval" if interval == "unknown" else f"95% interval: {interval}"
    if from_rows == to_rows:
        return f"{label} needs about {rows_text(rows)} rows for {goal} ({interval})."
    if to_rows < math.inf:
        return f"{label} reaches {goal} at the smallest size, {count(to_rows)} rows ({interval})."
    if not from_rows:
        return f"{label} has no finished trial."
    if rivals := _rivals(contest):
        first = f" {label} ranks first on the trials so far." if rivals[0].rank != 1 else ""
        return f"No ranked configuration reaches {goal} within the sizes.{first}"
    return f"{label} does not reach {goal} by the largest size, {count(from_rows)} rows ({interval})."


def _against(contest: Contest, rival: Standing, pairs: pd.DataFrame) -> str:
    first, other, (estimate, low, high) = _name(contest[0], contest), _name(rival, contest), rival.times
    best = f" The estimate is {_rough(estimate)} times." if estimate >= 1.1 else ""
    if low >= 1.1:
        times = times_text(low, high).replace("over", "at least")
        return f"{first} needs {times} times fewer rows than {other}.{best}"
    if low >= 1:
        return f"{first} needs fewer rows than {other}.{best}"
    is_pair = (pairs["algorithm"] == contest[0].series.label) & (pairs["versus"] == rival.series.label)
    if shown := _clearest_difference(pairs[is_pair]):
        return f"{shown.format(first)} than {other}. Which needs fewer rows is not shown.{best}"
    return f"These trials cannot tell {first} from {other}."


def _clearest_difference(pair: pd.DataFrame) -> str | None:
    """With a place for the first one's label."""
    for name, words, scale in (
        ("useful_rate", "a useful rate", 1),
        ("nsf_rate", "an NSF rate", 1),
        ("cost", "a cost for 100 rows", 100)
        if pair["cost_difference"].notna().any()
        else ("accuracy", "an accuracy", 100),
    ):
        low, high = pair[f"{name}_difference_low"], pair[f"{name}_difference_high"]
        distance = pd.concat([low, -high], axis=1).max(axis=1)
        if (distance > 0).any():
            at = distance.idxmax()
            near, far = sorted(abs(100 * scale * end[at]) for end in (low, high))
            points = (
                f"{math.floor(near) / scale:g} to {math.ceil(far) / scale:g}{' points' * (name != 'cost')}"
            )
            direction = "higher" if low[at] > 0 else "lower"
            return f"At n = {count(pair['n'][at])}, {{}} has {words} {points} {direction}"
    for row in pair[::-1].itertuples():
        if row.mse_difference_low > 0 or row.mse_difference_high < 0:
            near, far = sorted(map(abs, (row.mse_difference_low, row.mse_difference_high)))
            direction = "higher" if row.mse_difference > 0 else "lower"
            return f"At n = {count(row.n)}, {{}} has an MSE {near:.2g} to {far:.2g} {direction}"
    return None
