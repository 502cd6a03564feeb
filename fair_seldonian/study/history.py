"""A schedule's firings: what each one counted, the stretches that may be pooled, and the alerts."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd

from .alerts import alerts
from .configuration import WHOLE_TABLE, Configuration
from .series import Series
from .summary import finished, rate_with_interval

_CHANGES_NAMED = 4
_RATES = ("nsf_rate", "useful_rate", "violation_rate")
_COLUMNS = (
    *("firing", "time", "stretch", "algorithm", "n", "alert", "trials", "errors"),
    *(name + end for name in _RATES for end in ("", "_low", "_high")),
    *("accuracy", "reason", "change", "first_trial", "folder", "scored_on"),
)


@dataclass(frozen=True)
class Count:
    """One configuration at one size, in one firing."""

    watch: str  # equal for equal settings, whatever the file held and whichever code ran
    label: str
    n: int
    errors: int
    outcomes: tuple[int, int, int, int]  # finished, NSF, useful and violating trials
    accuracy: float | None
    alerts: dict[str, str] = field(default_factory=dict)
    scored_on: str = WHOLE_TABLE  # as in format 2, which does not say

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
class Firing:
    number: int
    time: str
    folder: str
    first_trial: int
    stretch: int
    change: str  # why it starts a stretch, if it does
    counts: list[Count]

    @property
    def alerts(self) -> list[str]:
        return [each.sentence for each in self.counts if each.alerts]


def next_firing(
    earlier: Sequence[Firing],
    series: Sequence[Series],
    change: str,
    *,
    time: str,
    folder: str,
    first_trial: int,
) -> Firing:
    """Alerts look across stretches, since a change of the data or the code is what they are for."""
    number, past = len(earlier) + 1, dict[tuple[str, int], list[Count]]()
    for firing in earlier:
        for count in firing.counts:
            past.setdefault((count.watch, count.n), []).append(count)
    watches = zip(series, _watches([each.jobs[0] for each in series]), strict=True)
    fresh = [(each.configuration, count) for each, watch in watches for count in _counts(each, watch)]
    counts = []
    for configuration, count in fresh:
        own = [*past.get((count.watch, count.n), ()), count]
        last_alert = {rate: row for row, each in enumerate(own) for rate in each.alerts}
        # Useful rates that were scored on other rows are no past of this one.
        unlike = max(
            (row + 1 for row, each in enumerate(own) if each.scored_on != count.scored_on), default=0
        )
        last_alert["useful_rate"] = max(unlike, last_alert.get("useful_rate", 0))
        outcomes = np.array([each.outcomes for each in own])
        found = alerts(outcomes, last_alert, configuration.delta, number, len(fresh))
        if "violation_rate" in found and not configuration.has_safety_test:
            found["violation_rate"] += ", though a baseline promises nothing"
        counts.append(replace(count, alerts=found))
    stretch = earlier[-1].stretch + bool(change) if earlier else 1
    return Firing(number, time, folder, first_trial, stretch, change, counts)


def _counts(series: Series, watch: str) -> Iterator[Count]:
    for n, trials in series.trials.groupby("n"):
        done = finished(trials)
        found, useful, violations = (
            int(done[name].sum()) for name in ("solution_found", "useful", "violation")
        )
        outcomes = (len(done), len(done) - found, useful, violations)
        accuracy = float(done["accuracy"].mean()) if found else None
        errors, scored_on = len(trials) - len(done), series.configuration.scored_on
        yield Count(watch, series.label, int(n), errors, outcomes, accuracy, scored_on=scored_on)


def _watches(jobs: list[Configuration]) -> list[str]:
    """Files of one name in two folders must not be compared with each other's past."""
    plain = Counter(map(_watch, jobs))
    return [_watch(job) + (f" {job.label}" if plain[_watch(job)] > 1 else "") for job in jobs]


def _watch(job: Configuration) -> str:
    return hashlib.sha256(json.dumps(_chosen(job), sort_keys=True).encode()).hexdigest()[:16]


def _chosen(job: Configuration) -> dict[str, str]:
    """All that the user chose. A file goes by its name, so that its folder may move."""
    reading = {key: value for key, value in job.settings.items() if key.startswith("data.")}
    if "data.path" in reading:
        reading["data.path"] = job.swept.get("data.path", job.data)
    return {"constraint": job.problem[1], **job.method, **reading}


def what_changed(
    old: Sequence[Configuration],
    new: Sequence[Configuration],
    old_versions: dict[str, str],
    new_versions: dict[str, str],
) -> str:
    """Empty only if the two firings' trials are draws of the same experiments."""
    shared = old_versions.keys() & new_versions.keys()  # a library that only one uses goes with its settings
    versions = _differences(*([{key: each[key] for key in shared}] for each in (old_versions, new_versions)))

    def differ(fact: str) -> bool:
        return {getattr(job, fact) for job in old} != {getattr(job, fact) for job in new}

    if not (differ("identity") or differ("code") or versions):
        return ""
    changes = []
    if {job.problem[0] for job in old} != {job.problem[0] for job in new}:
        rows = _differences(
            *([{"rows": job.settings.get("data_rows", "")} for job in jobs] for jobs in (old, new))
        )
        changes.append(f"the data{rows}")
    if set(map(_watch, old)) != set(map(_watch, new)):
        changes.append(f"the settings{_differences(list(map(_chosen, old)), list(map(_chosen, new)))}")
    if differ("code") or versions:
        changes.append(f"the installed code{versions}")
    if differ("scored_on"):
        changes.append(f"the rows that accuracy and usefulness are scored on (to {new[0].scored_on})")
    if differ("own_code"):
        changes.append("your own code")
    return f"{' and '.join(changes) or 'the data'} changed"  # a sweep's files may have swapped contents


def _differences(old: list[dict[str, str]], new: list[dict[str, str]]) -> str:
    found = []
    for key in sorted({key for each in (*old, *new) for key in each}):
        before, after = (sorted({each[key] for each in side if key in each}) for side in (old, new))
        if before != after:
            found.append(f"{key} from {', '.join(before) or 'none'} to {', '.join(after) or 'none'}")
    more = ["and more"] * (len(found) > _CHANGES_NAMED)
    return f" ({'; '.join([*found[:_CHANGES_NAMED], *more])})" if found else ""


def with_earlier(latest: Series, earlier: Series | None) -> Series:
    """Its trials after those of the stretch so far. One job stands for each seed, however many firings ran it."""
    parts = [latest] if earlier is None else [earlier, latest]
    jobs = {job.seed: _without_trial_numbers(job) for each in parts for job in each.jobs}
    trials = pd.concat([each.trials for each in parts]).sort_values("n", kind="stable", ignore_index=True)
    return Series(_without_trial_numbers(latest.configuration), trials, tuple(jobs.values()))


def _without_trial_numbers(job: Configuration) -> Configuration:
    kept = {key: value for key, value in job.settings.items() if not key.startswith("study.")}
    return replace(job, settings=kept)


def history_table(firings: Sequence[Firing]) -> pd.DataFrame:
    """A row for each firing, configuration and size. The rates are that firing's alone."""
    estimate = cache(rate_with_interval)
    rows = [
        (
            *(firing.number, firing.time, firing.stretch, each.label, each.n, bool(each.alerts)),
            *(each.outcomes[0] + each.errors, each.errors),
            *(figure for events in each.outcomes[1:] for figure in estimate(events, each.outcomes[0])),
            *(each.accuracy, each.reason, firing.change, firing.first_trial, firing.folder, each.scored_on),
        )
        for firing in firings
        for each in firing.counts
    ]
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype({"accuracy": float})
