"""A study's result in sentences. They claim only what an interval shows, and round its ends outward."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from ..study.configuration import OWN_TEST, UNDRAWN, Configuration, label_of
from ..study.results import (
    FEWEST_FOR_A_MEAN,
    ROWS_NEEDED,
    SOLUTION_RATE,
    Contest,
    SignTest,
    Standing,
    StudyResults,
    quality_of,
    title_of,
)
from ..study.rows_needed import BELOW, GOAL, UNKNOWN, WITHIN, RowsNeeded
from ..study.series import Series
from ..study.summary import ENDS
from .text import count, percent

ONLY_A_DIAGNOSTIC = "Under tight the actual bound is a diagnostic: only the claim g ≤ 0 is guaranteed."
NOT_VOUCHED_FOR = f"Those marked ({OWN_TEST}) use your own safety test, which nothing here vouches for."

_MOST_RIVALS = 8
_WINS = {ROWS_NEEDED: "need the fewest rows", SOLUTION_RATE: "return a model most often"}


Naming = Callable[[Configuration, str], str]


class _Comparison(NamedTuple):
    sentence: str
    leader_wins: bool = False  # by the figure that ranks them


def verdict(results: StudyResults) -> list[list[str]]:
    """For each contest, a sentence on the leader and one on each of its rivals."""
    return [_sentences(contest, results) for contest in results.contests]


def headline(results: StudyResults) -> str:
    """The one sentence to show where there is room for no more."""
    if len(results.contests) > 1:
        clear = [contest for contest in results.contests if _is_clear(contest, results)]
        winners = Counter(_name(contest[0], contest) for contest in clear)
        wins = ", ".join(f"{name} on {count(times)}" for name, times in winners.most_common(3))
        problems = f"the {count(len(results.contests))} problems"
        if not wins:
            return f"None of {problems} has a clear winner."
        return f"Of {problems}, shown to {_WINS.get(results.rank_by, 'be the most accurate')}: {wins}."
    contest = results.contests[0]
    rivals = _rivals(contest)
    first = _on_leader(contest, results)
    if rivals:
        first = _against(contest, rivals[0], results).sentence
    return " ".join([first, *_warnings(contest[0], contest)])


def bound_notes(series: Sequence[Series]) -> list[str]:
    """To go wherever their actual bounds are shown."""
    jobs = [each.configuration for each in series]
    notes = []
    if any(job.has_diagnostic_bound for job in jobs):
        notes.append(ONLY_A_DIAGNOSTIC)
    if any(job.is_approximate for job in jobs):
        notes.append("Under t_test the bounds are approximate.")
    if any(job.has_own_test for job in jobs):
        notes.append(NOT_VOUCHED_FOR)
    return notes


def contest_title(contest: Contest, renamed: Callable[[str], str] = str) -> str:
    swept = renamed(", ".join(f"{key}={value}" for key, value in _swept_problem(contest).items()))
    title = renamed(title_of([each.series for each in contest]))
    if swept:
        title += f" ({swept})"
    return title


def _swept_problem(contest: Contest) -> dict[str, str]:
    """The swept keys that tell it from the other contests."""
    return {
        key: value
        for key, value in contest[0].series.configuration.swept.items()
        if key.startswith(("data", "constraint", "scored_on", "study.replace"))
        and all(each.series.configuration.swept.get(key) == value for each in contest)
    }


def _name(standing: Standing, contest: Contest, shown: Naming = Configuration.marked) -> str:
    """Its label, without what the contest's title says."""
    own = standing.series.configuration
    said = _swept_problem(contest)
    short = label_of(own.algorithm, {key: value for key, value in own.swept.items() if key not in said})
    return shown(own, own.label.replace(label_of(own.algorithm, own.swept), short, 1))


def ranking_rows(
    contest: Contest, rank_by: str = ROWS_NEEDED, shown: Naming = Configuration.marked
) -> list[dict[str, str]]:
    """As the terminal, the page and MLflow show it."""
    has_same_sizes = len({tuple(each.series.summary["n"]) for each in contest}) == 1  # or no means compare
    rows = []
    for each in contest:
        series = each.series
        row = {
            "rank": str(each.rank or "baseline"),
            "algorithm": _name(each, contest, shown),
            **({} if rank_by == ROWS_NEEDED else dict([_score(each, contest, rank_by)])),
            "rows needed": rows_text(series.rows_needed),
            "95% interval": interval_text(series.rows_needed.low, series.rows_needed.high),
            "times the leader's": _times_cell(*each.times),
            "mean NSF": percent(series.overall["mean_nsf_rate"]) if has_same_sizes else "-",
            "most violations": _rate_cell(*each.violations),
        }
        rows.append(row)
    rows[0]["times the leader's"] = "1"
    return rows


def _score(standing: Standing, contest: Contest, rank_by: str) -> tuple[str, str]:
    """The name of the figure that ranks it, and its value."""
    quality, score = quality_of(each.series for each in contest), standing.score
    if rank_by == SOLUTION_RATE:
        return "solution rate", percent(score)
    name = quality.title if quality.has_label_units else quality.title.lower()
    return name, "-" if math.isnan(score) else format(score, ".2%" if quality.is_share else ".4g")


def rows_text(rows: RowsNeeded) -> str:
    if rows.position == WITHIN:
        return count(float(f"{rows.estimate:.3g}"))
    if rows.position == BELOW:
        return f"{count(rows.within[1])} or fewer"
    return interval_text(*rows.within)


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


def _sentences(contest: Contest, results: StudyResults) -> list[str]:
    rivals = _rivals(contest)
    sentences = [_on_leader(contest, results)]
    sentences += [_against(contest, each, results).sentence for each in rivals[:_MOST_RIVALS]]
    if len(rivals) > _MOST_RIVALS:
        sentences.append(f"The ranking has the other {count(len(rivals) - _MOST_RIVALS)}.")
    unfair = [each for each in contest if each.rank is None and each.sizes_over_delta]
    if unfair:
        names = "; ".join(_name(each, contest) for each in unfair[:_MOST_RIVALS])
        sentences.append(f"With no safety test, these {_too_often(unfair[0])}: {names}.")
    tested = [each for each in contest[:_MOST_RIVALS] if each.series.configuration.test]
    sentences += [_on_test_table(each, contest) for each in tested]
    return sentences + [warning for each in contest for warning in _warnings(each, contest)]


def _too_often(standing: Standing) -> str:
    if standing.series.configuration.scored_on == UNDRAWN:  # which shows no broken promise
        return "broke the constraint on the rows not drawn more often than δ"
    return "returned unfair models more often than δ"


def _on_test_table(standing: Standing, contest: Contest) -> str:
    last = standing.series.summary.iloc[-1]
    rate = _rate_cell(*(last[f"test_violation_rate{end}"] for end in ENDS))
    return (
        f"On the test table ({standing.series.configuration.test}), which the promise does not cover, "
        f"{_name(standing, contest)} has a violation rate of {rate} at n = {count(last['n'])}."
    )


def _warnings(standing: Standing, contest: Contest) -> Iterator[str]:
    name = _name(standing, contest)
    summary = standing.series.summary
    if standing.rank and standing.sizes_over_delta:
        yield f"Beware: {name} {_too_often(standing)}."
    if standing.series.configuration.has_own_test and not math.isnan(standing.violations[0]):
        rate = _rate_cell(*standing.violations)
        yield f"Nothing vouches for the safety test of {name}. Its highest violation rate is {rate}."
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


def _is_clear(contest: Contest, results: StudyResults) -> bool:
    rivals = _rivals(contest)
    return bool(rivals) and all(_against(contest, each, results).leader_wins for each in rivals)


def _on_leader(contest: Contest, results: StudyResults) -> str:
    if results.rank_by == ROWS_NEEDED:
        return _on_rows_needed(contest)
    name, score = _score(contest[0], contest, results.rank_by)
    if math.isnan(contest[0].score):
        return f"No size gives every configuration's {name}, so they are ranked by the rows needed."
    first = "ranks first, with" if _rivals(contest) and _rivals(contest)[0].rank != 1 else "has"
    return f"{_name(contest[0], contest)} {first} a mean {name} of {score}, {scored_at(contest)}."


def scored_at(contest: Contest) -> str:
    """The sizes behind the figure that ranks them."""
    sizes = list(map(count, contest[0].score_sizes))
    if len(sizes) > 1:
        return f"over {len(sizes)} sizes from {sizes[0]} to {sizes[-1]}"
    return "".join(f"at n = {each}" for each in sizes)


def _on_rows_needed(contest: Contest) -> str:
    label = _name(contest[0], contest)
    rows = contest[0].series.rows_needed
    goal = f"a useful rate of {GOAL:.0%}"
    from_rows, to_rows = rows.within
    interval = "these trials give no interval"
    if rows.low or rows.high < math.inf:
        interval = f"95% interval: {interval_text(rows.low, rows.high)}"
    if rows.position == WITHIN:
        return f"{label} needs about {rows_text(rows)} rows for {goal} ({interval})."
    if rows.position == BELOW:
        return f"{label} reaches {goal} at the smallest size, {count(to_rows)} rows ({interval})."
    if rows.position == UNKNOWN:
        return f"{label} has no finished trial."
    rivals = _rivals(contest)
    if not rivals:
        return f"{label} does not reach {goal} by the largest size, {count(from_rows)} rows ({interval})."
    sentence = f"No ranked configuration reaches {goal} within the sizes."
    if rivals[0].rank != 1:
        sentence += f" {label} ranks first on the trials so far."
    return sentence


def _against(contest: Contest, rival: Standing, results: StudyResults) -> _Comparison:
    first, other, pairs = _name(contest[0], contest), _name(rival, contest), results.pairs
    pair = pairs[(pairs["algorithm"] == contest[0].series.label) & (pairs["versus"] == rival.series.label)]
    if pair.empty and rival.series.summary["violation_rate"].isna().all():
        return _Comparison(f"{other} has no finished trial.")
    quality = quality_of(each.series for each in contest)
    solutions = _on_signs(first, "returns a model", other, rival.solutions)
    undecided = f"These trials cannot tell {first} from {other}"
    if results.rank_by == SOLUTION_RATE:
        return solutions or _Comparison(f"{undecided} in solution rate.")
    if results.rank_by != ROWS_NEEDED:
        name, _ = _score(rival, contest, results.rank_by)
        sentence = f"{undecided} in {name}."
        if not (pair["shared_solutions"] >= FEWEST_FOR_A_MEAN).any():
            needed = f"{FEWEST_FOR_A_MEAN} trials at one size in which both return a model"
            sentence = f"Comparing {first} with {other} in {name} takes {needed}."
        return _on_difference(first, other, pair, quality.column, quality.sign) or _Comparison(sentence)
    estimate, low, high = rival.times
    if low >= 1:
        best = f" The estimate is {_rough(estimate)} times." if estimate >= 1.1 else ""
        times = f"{times_text(low, high).replace('over', 'at least')} times " if low >= 1.1 else ""
        return _Comparison(f"{first} needs {times}fewer rows than {other}.{best}", True)
    found = [_on_difference(first, other, pair, name) for name in ("useful_rate", "nsf_rate")]
    found += [solutions, _on_signs(first, "returns a useful model", other, rival.useful)]
    found += [_on_difference(first, other, pair, quality.column)]
    if clearest := next(filter(None, found), None):
        return _Comparison(f"{clearest.sentence} Which needs fewer rows is not shown.")
    return _Comparison(f"{undecided}.")


def _on_signs(first: str, does: str, other: str, signs: SignTest) -> _Comparison | None:
    shared, own, theirs, is_beyond_chance = signs
    if not is_beyond_chance:
        return None
    return _Comparison(
        f"{first} {does} {'more' if own > theirs else 'less'} often than {other}: of {count(shared)} shared "
        f"trials, it alone did in {count(own)}, and the other alone in {count(theirs)}.",
        own > theirs,
    )


# A paired figure's name, the steps of its rounding in one point, and its unit.
_DIFFERENCES = {
    "useful_rate": ("a useful rate", 1, " points"),
    "nsf_rate": ("an NSF rate", 1, " points"),
    "accuracy": ("an accuracy", 100, " points"),
    "cost": ("a cost for 100 rows", 100, ""),
    "mse": ("an MSE", None, ""),
}


def _on_difference(
    first: str, other: str, pair: pd.DataFrame, name: str, sign: int = 0
) -> _Comparison | None:
    """At the size where it is clearest. Times `sign`, less is better."""
    if name not in _DIFFERENCES:
        return None
    words, steps, unit = _DIFFERENCES[name]
    low, high = pair[f"{name}_difference_low"], pair[f"{name}_difference_high"]
    distance = pd.concat([low, -high], axis=1).max(axis=1)
    if not (distance > 0).any():
        return None
    at = distance.idxmax()
    near, far = sorted(abs(end[at]) for end in (low, high))
    size = f"{near:.2g} to {far:.2g}"
    if steps:
        size = f"{math.floor(100 * steps * near) / steps:g} to {math.ceil(100 * steps * far) / steps:g}{unit}"
    direction = "higher" if low[at] > 0 else "lower"
    sentence = f"At n = {count(pair['n'][at])}, {first} has {words} {size} {direction} than {other}."
    return _Comparison(sentence, bool((sign * low[distance > 0] < 0).all()))
