"""A schedule's runs: what each one counted, the periods that may be pooled, and the alerts.

An alert says that the latest runs are worse than chance allows. Each test is exact, and which tests there are never
depends on an outcome. Their levels sum to at most FALSE_ALERTS over a life of any length, so by the union bound that
is the chance of any false alert.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special, stats

from .configuration import UNDRAWN, Configuration
from .series import Series
from .summary import finished, rate_with_interval, with_ends

FALSE_ALERTS = 0.05
_CHANGES_NAMED = 4
_RATES = ("nsf_rate", "useful_rate", "violation_rate")
# In history.csv, `firing` is the run's number and `stretch` its period.
_COLUMNS = (
    *("firing", "time", "stretch", "algorithm", "n", "alert", "trials", "errors"),
    *with_ends(*_RATES),
    *("accuracy", "reason", "change", "first_trial", "folder", "scored_on"),
)


@dataclass(frozen=True)
class Count:
    """One configuration at one size, in one scheduled run."""

    watch: str  # equal for equal settings, whatever the file held and whichever code ran
    label: str
    n: int
    errors: int
    outcomes: tuple[int, int, int, int]  # finished, NSF, useful and violating trials
    accuracy: float | None
    scored_on: str
    alerts: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 <= min(self.outcomes) <= max(self.outcomes) <= self.outcomes[0]:
            raise ValueError(f"{self.outcomes} cannot be counts of trials.")

    @property
    def reason(self) -> str:
        return "; ".join(self.alerts.values())

    @property
    def sentence(self) -> str:
        return f"{self.label} at n = {self.n:,}: {self.reason}."


@dataclass(frozen=True)
class ScheduledRun:
    number: int
    time: str
    folder: str
    first_trial: int
    period: Annotated[int, Field(alias="stretch")]
    change: str  # why it starts a period, if it does
    counts: list[Count]

    @property
    def alerts(self) -> list[str]:
        return [each.sentence for each in self.counts if each.alerts]


def next_run(
    earlier: Sequence[ScheduledRun],
    series: Sequence[Series],
    change: str,
    *,
    time: str,
    folder: str,
    first_trial: int,
) -> ScheduledRun:
    """Alerts look across periods, since a change of the data or the code is what they are for."""
    number = len(earlier) + 1
    past: dict[tuple[str, int], list[Count]] = {}
    for run in earlier:
        for count in run.counts:
            past.setdefault((count.watch, count.n), []).append(count)
    watches = zip(series, _watches([each.jobs[0] for each in series]), strict=True)
    fresh = [(each.configuration, count) for each, watch in watches for count in _counts(each, watch)]
    counts = []
    for configuration, count in fresh:
        own = [*past.get((count.watch, count.n), ()), count]
        last_alert = {rate: row for row, each in enumerate(own) for rate in each.alerts}
        # Useful rates that were scored on other rows are no past of this one.
        for row, each in enumerate(own):
            if each.scored_on != count.scored_on:
                last_alert["useful_rate"] = max(row + 1, last_alert.get("useful_rate", 0))
        outcomes = np.array([each.outcomes for each in own])
        found = alerts(outcomes, last_alert, configuration.delta, number, len(fresh))
        if "violation_rate" in found and not configuration.has_safety_test:
            found["violation_rate"] += ", though a baseline promises nothing"
        elif "violation_rate" in found and configuration.scored_on == UNDRAWN:
            found["violation_rate"] += ", on the rows not drawn, whose own luck adds to it"
        counts.append(replace(count, alerts=found))
    period = earlier[-1].period + bool(change) if earlier else 1
    return ScheduledRun(number, time, folder, first_trial, period, change, counts)


def _counts(series: Series, watch: str) -> Iterator[Count]:
    for n, trials in series.trials.groupby("n"):
        done = finished(trials)
        found, useful, violations = done[["solution_found", "useful", "violation"]].sum().astype(int).tolist()
        outcomes = (len(done), len(done) - found, useful, violations)
        accuracy = float(done["accuracy"].mean()) if found else None
        errors = len(trials) - len(done)
        yield Count(watch, series.shown, int(n), errors, outcomes, accuracy, series.configuration.scored_on)


def _watches(jobs: list[Configuration]) -> list[str]:
    """Files of one name in two folders must not be compared with each other's past."""
    watches = [_watch(job) for job in jobs]
    holders = Counter(watches)
    for at, job in enumerate(jobs):
        if holders[watches[at]] > 1:
            watches[at] += f" {job.label}"
    return watches


def _watch(job: Configuration) -> str:
    return hashlib.sha256(json.dumps(_chosen(job), sort_keys=True).encode()).hexdigest()[:16]


def _chosen(job: Configuration) -> dict[str, str]:
    """All that the user chose. A file goes by its name, so that its folder may move."""
    reading = {key: value for key, value in job.settings.items() if key.startswith("data.")}
    if "data.path" in reading:
        reading["data.path"] = job.swept.get("data.path", job.data)
    if job.scored_on == UNDRAWN:
        reading["study.replace"] = "False"
    if job.test:
        reading["study.test"] = job.swept.get("study.test", job.test)
    return {"constraint": job.problem[1], **job.method, **reading}


def what_changed(
    old: Sequence[Configuration],
    new: Sequence[Configuration],
    old_versions: dict[str, str],
    new_versions: dict[str, str],
) -> str:
    """Empty only if the two runs' trials are draws of the same experiments, whatever their seeds, counts and sizes."""
    shared = old_versions.keys() & new_versions.keys()  # a library that only one uses goes with its settings
    versions = _differences(
        [{key: old_versions[key] for key in shared}], [{key: new_versions[key] for key in shared}]
    )

    def differ(fact: str) -> bool:
        return {getattr(job, fact) for job in old} != {getattr(job, fact) for job in new}

    if not (differ("identity") or differ("code") or versions):
        return ""
    changes = []
    if {job.problem[0] for job in old} != {job.problem[0] for job in new}:
        rows = ([{"rows": job.settings.get("data_rows", "")} for job in side] for side in (old, new))
        changes.append(f"the data{_differences(*rows)}")
    if set(map(_watch, old)) != set(map(_watch, new)):
        changes.append(f"the settings{_differences(list(map(_chosen, old)), list(map(_chosen, new)))}")
    if differ("code") or versions:
        changes.append(f"the installed code{versions}")
    if differ("scored_on"):
        changes.append(f"the rows that accuracy and usefulness are scored on (to {new[0].scored_on})")
    if differ("test_digest"):
        changes.append("the table of study.test")
    if differ("own_code"):
        changes.append("your own code")
    return f"{' and '.join(changes) or 'the data'} changed"  # a sweep's files may have swapped contents


def _differences(old: list[dict[str, str]], new: list[dict[str, str]]) -> str:
    found = []
    for key in sorted({key for each in (*old, *new) for key in each}):
        before, after = (sorted({each[key] for each in side if key in each}) for side in (old, new))
        if before != after:
            found.append(f"{key} from {', '.join(before) or 'none'} to {', '.join(after) or 'none'}")
    if len(found) > _CHANGES_NAMED:
        found[_CHANGES_NAMED:] = ["and more"]
    return f" ({'; '.join(found)})" if found else ""


def with_earlier(latest: Series, earlier: Series | None) -> Series:
    """Its trials after those of the period so far. One job stands for each seed, however many runs had it."""
    parts = [latest] if earlier is None else [earlier, latest]
    jobs = {job.seed: _without_trial_numbers(job) for each in parts for job in each.jobs}
    trials = pd.concat([each.trials for each in parts]).sort_values("n", kind="stable", ignore_index=True)
    return Series(_without_trial_numbers(latest.configuration), trials, tuple(jobs.values()))


def _without_trial_numbers(job: Configuration) -> Configuration:
    kept = {key: value for key, value in job.settings.items() if not key.startswith("study.")}
    return replace(job, settings=kept)


def history_table(runs: Sequence[ScheduledRun]) -> pd.DataFrame:
    """A row for each run, configuration and size. The rates are that run's alone."""
    estimate = cache(rate_with_interval)
    rows = [
        (
            *(run.number, run.time, run.period, each.label, each.n, bool(each.alerts)),
            *(each.outcomes[0] + each.errors, each.errors),
            *(figure for events in each.outcomes[1:] for figure in estimate(events, each.outcomes[0])),
            *(each.accuracy, each.reason, run.change, run.first_trial, run.folder, each.scored_on),
        )
        for run in runs
        for each in run.counts
    ]
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype({"accuracy": float})


def alerts(
    counts: np.ndarray, last_alert: Mapping[str, int], delta: float, run: int, watched: int
) -> dict[str, str]:
    """A sentence for each rate that alerts, at one configuration and size.

    `counts` has a row for each scheduled run that had it, the latest last: its finished, NSF, useful and
    violating trials. `last_alert` is the row at which each rate last alerted. `run` counts all the schedule's
    runs from 1, and `watched` the configurations and sizes of this one.
    """
    done, nsf, useful, violations = counts.T
    budget = FALSE_ALERTS / (len(_RATES) * watched)
    found = {}
    if len(counts) > 1:
        level = budget * _share(run - 1)  # the first run has nothing to be compared with
        for rate, verb, shown, bad in (
            ("nsf_rate", "NSF rose", nsf, nsf),
            ("useful_rate", "the useful rate fell", useful, done - useful),
        ):
            spans = _worsening(bad, done, level, last_alert.get(rate, 0))
            if spans:
                before, after = (_rate(shown, done, span) for span in spans)
                found[rate] = f"{verb} from {before} to {after}"
    start = _recovery(violations, done, delta, last_alert.get("violation_rate"))
    span = _excess(violations, done, delta, budget * _share(run), start)
    if span:
        _, low, high = rate_with_interval(int(violations[span].sum()), int(done[span].sum()))
        rate = _rate(violations, done, span, f"; 95% interval {low:.1%} to {high:.1%}")
        found["violation_rate"] = f"the violation rate is {rate}, above δ = {delta:g}"
    return found


def _share(run: int) -> float:
    """These sum to 1, and fall slowly enough to leave a long life its power."""
    return run**-0.5 - (run + 1) ** -0.5


def _lengths(most: int) -> list[int]:
    """1, 2, 4 and so on, and `most` itself."""
    return [*(2**power for power in range((most - 1).bit_length())), most]


def _worsening(bad: np.ndarray, done: np.ndarray, level: float, start: int) -> tuple[slice, slice] | None:
    """Fisher's one-sided test of the latest runs against those just before, over many lengths of each.

    A test that reaches back before `start` keeps its share but is not heeded, so a change alerts once.
    """
    end = len(bad)
    spans = [(recent, earlier) for recent in _lengths(end - 1) for earlier in _lengths(end - recent)]
    first, cut = np.array([(end - recent - earlier, end - recent) for recent, earlier in spans]).T
    level /= len(cut)
    events, trials = (np.r_[0, each.cumsum()] for each in (bad, done))
    late, late_trials = events[end] - events[cut], trials[end] - trials[cut]
    both, both_trials = events[end] - events[first], trials[end] - trials[first]
    # A tail is no less than its first term, which is far quicker to compute.
    is_rare = stats.hypergeom.logpmf(late, both_trials, both, late_trials) <= np.log(level)
    heeded = np.flatnonzero(is_rare & (first >= start) & (late * both_trials > both * late_trials))
    if len(heeded) == 0:
        return None
    chance = stats.hypergeom.sf(late[heeded] - 1, both_trials[heeded], both[heeded], late_trials[heeded])
    best = heeded[chance.argmin()]
    if chance.min() <= level:
        return slice(first[best], cut[best]), slice(cut[best], end)
    return None


def _excess(bad: np.ndarray, done: np.ndarray, delta: float, level: float, start: int) -> slice | None:
    """The exact binomial test of the latest runs, over many lengths, as far back as `start`."""
    end = len(bad)
    lengths = np.array(_lengths(end))
    events, trials = (each[::-1].cumsum()[lengths - 1] for each in (bad, done))
    is_heeded = (end - lengths >= start) & (events > 0)
    chance = np.where(is_heeded, special.bdtrc(events - 1, trials, delta), 1)
    if chance.min() <= level / len(lengths):
        return slice(end - lengths[chance.argmin()], end)
    return None


def _recovery(bad: np.ndarray, done: np.ndarray, delta: float, last_alert: int | None) -> int:
    """After an alert, the count starts again with the next run that kept within δ."""
    if last_alert is None:
        return 0
    within = np.flatnonzero((bad <= delta * done) & (done > 0))
    return int(min(within[within > last_alert], default=len(bad)))


def _rate(events: np.ndarray, done: np.ndarray, span: slice, remark: str = "") -> str:
    some, total = events[span].sum(), done[span].sum()
    counted = f"{some:,} of {total:,}"
    runs = span.stop - span.start
    if runs > 1:
        counted += f" in {runs:,} runs"
    return f"{100 * some / total:.3g}% ({counted}{remark})"
