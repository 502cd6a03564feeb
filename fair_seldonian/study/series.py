"""A configuration with its trials: how equal jobs are pooled into one, and the tables made of several."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .configuration import Configuration, label_of, only_adds_trials, shared_settings, swept_value
from .rows_needed import RowsNeeded, UsefulCounts
from .summary import finished, summarize

SAMPLE = ["seed", "n", "trial"]  # the columns that decide a trial's sample


@dataclass(frozen=True, eq=False)
class Series:
    """One job's trials, or those of equal jobs pooled."""

    configuration: Configuration
    trials: pd.DataFrame  # with a column for the seed, and none for the label or other swept keys
    jobs: tuple[Configuration, ...]

    @classmethod
    def of_job(cls, job: Configuration, trials: pd.DataFrame) -> "Series":
        own = trials.drop(columns=["algorithm", "own_safety_test", *job.swept], errors="ignore")
        return cls(job, own.assign(seed=swept_value(str(job.seed))).reset_index(drop=True), (job,))

    @property
    def label(self) -> str:
        return self.configuration.label

    @property
    def shown(self) -> str:
        return self.configuration.marked(self.label)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarize(self.trials.assign(algorithm=self.label))

    @cached_property
    def useful_counts(self) -> UsefulCounts:
        return UsefulCounts.of(self.trials)

    @cached_property
    def rows_needed(self) -> RowsNeeded:
        return self.useful_counts.rows_needed()

    @cached_property
    def overall(self) -> dict[str, float]:
        """Figures that stand for all the sizes. Means give each size the same weight."""
        averaged = ("nsf_rate", "useful_rate", "accuracy", self.configuration.quality.column)
        return {
            "rows_needed": self.rows_needed.estimate,
            "rows_needed_low": self.rows_needed.low,
            "rows_needed_high": self.rows_needed.high,
            **{f"mean_{name}": float(self.summary[name].mean()) for name in averaged},
            "max_violation_rate": float(self.summary["violation_rate"].max()),
        }

    @property
    def fit_seconds(self) -> pd.Series:
        """The mean at each size."""
        return finished(self.trials).reindex(columns=["n", "fit_seconds"]).groupby("n")["fit_seconds"].mean()


def grouped(series: Iterable[Series], key: Callable[[Configuration], Hashable]) -> list[list[Series]]:
    groups: dict[Hashable, list[Series]] = {}
    for each in series:
        groups.setdefault(key(each.configuration), []).append(each)
    return list(groups.values())


def pool(jobs: Sequence[Series]) -> tuple[list[Series], list[str]]:
    """Joins the jobs that ran the same configuration, and counts each of their trials once.

    Returns the series in the order of their first jobs, and what a reader should know of how they were made.
    """
    pooled = []
    notes = []
    for equal in grouped(jobs, lambda job: job.identity):
        label = equal[0].configuration.algorithm
        by_code = grouped(equal, lambda job: job.code)
        groups = [equal]
        if len(by_code) > 1 and _disagree([_joined(each) for each in by_code]):
            notes.append(
                f"{label} gave other results on the same samples under another version, so they stay apart."
            )
            groups = by_code
        elif len(by_code) > 1:
            notes.append(f"{label} pools trials that different versions of the library computed.")
        for group in groups:
            if _disagree(group):
                notes.append(f"{label} gave different results for the same trial. The first given is kept.")
            pooled.append(_joined(group))
    repeats = sum(len(each.trials) for each in jobs) - sum(len(each.trials) for each in pooled)
    if repeats:
        notes.append(f"{repeats:,} trials were given more than once, and count once.")
    return pooled, list(dict.fromkeys(notes))


def _joined(equal: list[Series]) -> Series:
    first = equal[0].configuration
    swept = {key: value for key, value in first.swept.items() if not only_adds_trials(key)}
    trials = pd.concat([each.trials for each in equal], ignore_index=True)
    # Of a trial's copies, one that finished goes before one that raised, and then the fuller record.
    order = np.lexsort((trials.isna().sum(axis=1), trials["error"].fillna("") != ""))
    trials = trials.iloc[order].drop_duplicates(SAMPLE).sort_index()
    configuration = replace(
        first,
        label=first.label if swept == first.swept else label_of(first.algorithm, swept),
        swept=swept,
        settings=shared_settings([each.configuration for each in equal]),
        code="+".join(sorted({part for each in equal for part in each.configuration.code.split("+")})),
    )
    jobs = tuple(job for each in equal for job in each.jobs)
    return Series(configuration, trials.sort_values("n", kind="stable", ignore_index=True), jobs)


def _disagree(equal: list[Series]) -> bool:
    trials = finished(pd.concat([each.trials for each in equal], ignore_index=True))
    compared = [*SAMPLE, "solution_found", "violation", "useful", "accuracy", "mse"]
    outcomes = trials.reindex(columns=compared).round(9)
    return bool(outcomes.drop_duplicates().duplicated(SAMPLE).any())


def with_distinct_labels(series: Iterable[Series]) -> list[Series]:
    distinct: dict[str, Series] = {}
    for each in series:
        label = each.label
        number = 1
        while label in distinct:
            number += 1
            label = f"{each.label} #{number}"
        distinct[label] = replace(each, configuration=replace(each.configuration, label=label))
    return list(distinct.values())


def summary_table(series: Sequence[Series]) -> pd.DataFrame:
    tables = []
    for each in series:
        names = {f"constraint_{at}": name for at, name in enumerate(each.configuration.constraints, 1)}
        tables.append(each.summary.assign(**names))
    return _stacked(tables, series)


def trials_table(series: Sequence[Series], *, with_seed: bool) -> pd.DataFrame:
    tables = [
        pd.concat([pd.Series(each.label, each.trials.index, name="algorithm"), each.trials], axis=1)
        for each in series
    ]
    return _stacked([each if with_seed else each.drop(columns="seed") for each in tables], series)


def swept_columns(configurations: Iterable[Configuration]) -> pd.DataFrame:
    """A row for each configuration, and a column for each swept key. A key that one does not read is empty."""
    given = list(configurations)
    columns = {}
    for key in dict.fromkeys(key for each in given for key in each.swept):
        values = [swept_value(each.swept.get(key)) for each in given]
        kinds = set(map(type, values)) - {type(None)}
        if len(kinds) > 1 and kinds != {int, float}:  # such as 0.2 beside auto
            for at, each in enumerate(given):
                if values[at] is not None:
                    values[at] = each.swept[key]
        columns[key] = pd.Series(values)
    if columns:  # `algorithm` holds the whole label
        columns["algorithm_name"] = pd.Series([each.algorithm for each in given])
    if any(each.has_own_test for each in given):
        columns["own_safety_test"] = pd.Series([each.has_own_test for each in given])
    return pd.DataFrame(columns, index=range(len(given)))


def _stacked(tables: list[pd.DataFrame], series: Sequence[Series]) -> pd.DataFrame:
    swept = swept_columns(each.configuration for each in series)
    swept = swept.loc[swept.index.repeat([len(table) for table in tables])].reset_index(drop=True)
    stacked = pd.concat(tables, ignore_index=True)
    return pd.concat([stacked.drop(columns=swept.columns, errors="ignore"), swept], axis=1)
