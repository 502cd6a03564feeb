"""A study's result in sentences. They claim only what an interval shows, and round its ends outward."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from ..study.configuration import label_of
from ..study.results import Contest, Standing, StudyResults, title_of
from ..study.rows_needed import GOAL, RowsNeeded
from ..study.series import Series
from .text import count, percent

ONLY_A_DIAGNOSTIC = "Under tight the actual bound is a diagnostic: only the claim g ≤ 0 is guaranteed."

_MOST_RIVALS = 8


def verdict(results: StudyResults) -> list[list[str]]:
    """For each contest, a sentence on the leader and one on each of its rivals."""
    return [_sentences(contest, results.pairs) for contest in results.contests]


def headline(results: StudyResults) -> str:
    """The one sentence to show where there is room for no more."""
    if len(results.contests) > 1:
        winners = Counter(_name(contest[0], contest) for contest in results.contests if _is_clear(contest))
        wins = ", ".join(f"{name} on {count(times)}" for name, times in winners.most_common(3))
        problems = f"the {count(len(results.contests))} problems"
        if not wins:
            return f"None of {problems} has a clear winner."
        return f"Of {problems}, shown to need the fewest rows: {wins}."
    contest = results.contests[0]
    rivals = _rivals(contest)
    first = _on_leader(contest)
    if rivals:
        first = _against(contest, rivals[0], results.pairs)
    return " ".join([first, *_warnings(contest[0], contest)])


def bound_notes(series: Sequence[Series]) -> list[str]:
    """To go wherever their actual bounds are shown."""
    jobs = [each.configuration for each in series]
    notes = []
    if any(job.settings.get("variant") == "tight" for job in jobs):
        notes.append(ONLY_A_DIAGNOSTIC)
    if any(job.is_approximate for job in jobs):
        notes.append("Under t_test the bounds are approximate.")
    return notes


def contest_title(contest: Contest) -> str:
    swept = ", ".join(f"{key}={value}" for key, value in _swept_problem(contest).items())
    title = title_of([each.series for each in contest])
    if swept:
        title += f" ({swept})"
    return title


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
    own = standing.series.configuration
    said = _swept_problem(contest)
    short = label_of(own.algorithm, {key: value for key, value in own.swept.items() if key not in said})
    return own.label.replace(label_of(own.algorithm, own.swept), short, 1)


def ranking_rows(contest: Contest) -> list[dict[str, str]]:
    """As the terminal, the page and MLflow show it."""
    has_same_sizes = len({tuple(each.series.summary["n"]) for each in contest}) == 1  # or no means compare
    rows = []
    for each in contest:
        series = each.series
        row = {
            "rank": str(each.rank or "baseline"),
            "algorithm": _name(each, contest),
            "rows needed": rows_text(series.rows_needed),
            "95% interval": interval_text(series.rows_needed.low, series.rows_needed.high),
            "times the leader's": _times_cell(*each.times),
            "mean NSF": percent(series.overall["mean_nsf_rate"]),
            "most violations": _rate_cell(*each.violations),
        }
        if not has_same_sizes:
            row["mean NSF"] = "-"
        rows.append(row)
    rows[0]["times the leader's"] = "1"
    return rows


def rows_text(rows: RowsNeeded) -> str:
    from_rows, to_rows = rows.within
    if from_rows == to_rows:
        return count(float(f"{rows.estimate:.3g}"))
    if to_rows < math.inf:
        return f"{count(to_rows)} or fewer"
    if from_rows:
        return f"over {count(from_rows)}"
    return "unknown"


def interval_text(low: float, high: float, shown: Callable[[float], str] = count) -> str:
    if low and high < math.inf:
        return f"{shown(low)} to {shown(high)}"
    if low:
        return f"over {shown(low)}"
    if high < math.inf:
        return f"up to {shown(high)}"
    return "unknown"


def times_text(low: float, high: float) -> str:
    return interval_text(_outward(low, math.floor), _outward(high, math.ceil), "{:,g}".format)


def _times_cell(estimate: float, low: float, high: float) -> str:
    if math.isnan(low):
        return "-"
    interval = times_text(low, high)
    if math.isnan(estimate) or interval == "unknown":
        return interval
    return f"{_rough(estimate)} ({interval})"


def _rate_cell(rate: float, low: float, high: float) -> str:
    if math.isnan(rate):
        return "-"
    ends = f"{_outward(100 * low, math.floor):g}-{_outward(100 * high, math.ceil):g}"
    return f"{percent(rate).replace('.0%', '%')} ({ends})"


def _rough(ratio: float) -> str:
    return f"{float(f'{ratio:.2g}'):,g}"


def _outward(ratio: float, rounding: Callable[[float], int]) -> float:
    if ratio in (0, math.inf):
        return ratio
    if ratio >= 5:
        unit = 1
    elif ratio >= 0.1:
        unit = 10
    else:
        unit = 1000
    return rounding(round(ratio * unit, 9)) / unit


def _sentences(contest: Contest, pairs: pd.DataFrame) -> list[str]:
    rivals = _rivals(contest)
    sentences = [_on_leader(contest), *(_against(contest, each, pairs) for each in rivals[:_MOST_RIVALS])]
    if len(rivals) > _MOST_RIVALS:
        sentences.append(f"The ranking has the other {count(len(rivals) - _MOST_RIVALS)}.")
    unfair = [each for each in contest if each.rank is None and each.sizes_over_delta]
    if unfair:
        names = "; ".join(_name(each, contest) for each in unfair[:_MOST_RIVALS])
        sentences.append(f"With no safety test, these returned unfair models more often than δ: {names}.")
    return sentences + [warning for each in contest for warning in _warnings(each, contest)]


def _warnings(standing: Standing, contest: Contest) -> Iterator[str]:
    name = _name(standing, contest)
    summary = standing.series.summary
    if standing.rank and standing.sizes_over_delta:
        yield f"Beware: {name} returned unfair models more often than δ."
    if standing.series.configuration.is_approximate:
        yield f"Beware: {name} uses the t test, which is approximate, so it may be unfair more often than δ."
    errors = summary["errors"].sum()
    if errors:
        yield f"Beware: {name} raised an error in {count(errors)} of {count(summary['trials'].sum())} trials."
    best_so_far = summary["useful_rate_low"].cummax().clip(upper=GOAL)
    if standing.rank and (summary["useful_rate_high"] < best_so_far).any():
        yield f"Beware: the useful rate of {name} falls as n grows, so its rows needed mean little."


def _rivals(contest: Contest) -> list[Standing]:
    return [each for each in contest[1:] if each.rank is not None]


def _is_clear(contest: Contest) -> bool:
    return min((each.times[1] for each in _rivals(contest)), default=0) >= 1


def _on_leader(contest: Contest) -> str:
    label = _name(contest[0], contest)
    rows = contest[0].series.rows_needed
    goal = f"a useful rate of {GOAL:.0%}"
    from_rows, to_rows = rows.within
    interval = "these trials give no interval"
    if rows.low or rows.high < math.inf:
        interval = f"95% interval: {interval_text(rows.low, rows.high)}"
    if from_rows == to_rows:
        return f"{label} needs about {rows_text(rows)} rows for {goal} ({interval})."
    if to_rows < math.inf:
        return f"{label} reaches {goal} at the smallest size, {count(to_rows)} rows ({interval})."
    if not from_rows:
        return f"{label} has no finished trial."
    rivals = _rivals(contest)
    if not rivals:
        return f"{label} does not reach {goal} by the largest size, {count(from_rows)} rows ({interval})."
    sentence = f"No ranked configuration reaches {goal} within the sizes."
    if rivals[0].rank != 1:
        sentence += f" {label} ranks first on the trials so far."
    return sentence


def _against(contest: Contest, rival: Standing, pairs: pd.DataFrame) -> str:
    first, other = _name(contest[0], contest), _name(rival, contest)
    estimate, low, high = rival.times
    best = ""
    if estimate >= 1.1:
        best = f" The estimate is {_rough(estimate)} times."
    if low >= 1.1:
        times = times_text(low, high).replace("over", "at least")
        return f"{first} needs {times} times fewer rows than {other}.{best}"
    if low >= 1:
        return f"{first} needs fewer rows than {other}.{best}"
    is_pair = (pairs["algorithm"] == contest[0].series.label) & (pairs["versus"] == rival.series.label)
    shown = _clearest_difference(first, pairs[is_pair])
    if shown:
        return f"{shown} than {other}. Which needs fewer rows is not shown."
    return f"These trials cannot tell {first} from {other}."


def _clearest_difference(first: str, pair: pd.DataFrame) -> str | None:
    # The column, its name, the steps of rounding in one point, and the unit.
    figures = [("useful_rate", "a useful rate", 1, " points"), ("nsf_rate", "an NSF rate", 1, " points")]
    if pair["cost_difference"].notna().any():
        figures.append(("cost", "a cost for 100 rows", 100, ""))
    else:
        figures.append(("accuracy", "an accuracy", 100, " points"))
    for name, words, steps, unit in figures:
        low, high = pair[f"{name}_difference_low"], pair[f"{name}_difference_high"]
        distance = pd.concat([low, -high], axis=1).max(axis=1)
        if (distance > 0).any():
            at = distance.idxmax()
            near, far = sorted(abs(100 * steps * end[at]) for end in (low, high))
            size = f"{math.floor(near) / steps:g} to {math.ceil(far) / steps:g}{unit}"
            return f"At n = {count(pair['n'][at])}, {first} has {words} {size} {_direction(low[at])}"
    for row in pair[::-1].itertuples():
        if row.mse_difference_low > 0 or row.mse_difference_high < 0:
            near, far = sorted(map(abs, (row.mse_difference_low, row.mse_difference_high)))
            size = f"{near:.2g} to {far:.2g}"
            return f"At n = {count(row.n)}, {first} has an MSE {size} {_direction(row.mse_difference)}"
    return None


def _direction(difference: float) -> str:
    return "higher" if difference > 0 else "lower"
