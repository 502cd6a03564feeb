"""Joins the jobs that ran the same configuration, and counts each of their trials once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .configuration import Configuration, label_of, only_adds_trials
from .series import SAMPLE, Series, grouped
from .summary import finished


def pool(jobs: Sequence[Series]) -> tuple[list[Series], list[str]]:
    """The series in the order of their first jobs, and what a reader should know of how they were made."""
    pooled, notes = [], []
    for equal in grouped(jobs, lambda job: job.identity):
        label, by_code = equal[0].configuration.algorithm, grouped(equal, lambda job: job.code)
        if len(by_code) > 1 and _disagree([_joined(each) for each in by_code]):
            notes.append(
                f"{label} gave other results on the same samples under another version, so they stay apart."
            )
            groups = by_code
        else:
            groups = [equal]
            if len(by_code) > 1:
                notes.append(f"{label} pools trials that different versions of the library computed.")
        for group in groups:
            if _disagree(group):
                notes.append(f"{label} gave different results for the same trial. The first given is kept.")
            pooled.append(_joined(group))
    if repeats := sum(len(each.trials) for each in jobs) - sum(len(each.trials) for each in pooled):
        notes.append(f"{repeats:,} trials were given more than once, and count once.")
    return pooled, list(dict.fromkeys(notes))


def with_distinct_labels(series: Iterable[Series]) -> list[Series]:
    distinct: dict[str, Series] = {}
    for each in series:
        label, number = each.label, 1
        while label in distinct:
            number += 1
            label = f"{each.label} #{number}"
        is_same = label == each.label
        distinct[label] = (
            each if is_same else replace(each, configuration=replace(each.configuration, label=label))
        )
    return list(distinct.values())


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


def shared_settings(jobs: Sequence[Configuration]) -> dict[str, str]:
    """Those of the first that all the others have too. What a configuration consists of is always kept."""
    first = jobs[0]
    needed = {*first.method, "delta", "variant"}
    return {
        key: value
        for key, value in first.settings.items()
        if key in needed or all(job.settings.get(key) == value for job in jobs)
    }


def _disagree(equal: list[Series]) -> bool:
    trials = finished(pd.concat([each.trials for each in equal], ignore_index=True))
    outcomes = trials.reindex(
        columns=[*SAMPLE, "solution_found", "violation", "useful", "accuracy", "mse"]
    ).round(9)
    return bool(outcomes.drop_duplicates().duplicated(SAMPLE).any())
