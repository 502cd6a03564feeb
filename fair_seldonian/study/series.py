"""A configuration with its trials, and the tables made of several."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from .configuration import Configuration, swept_value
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
        own = trials.drop(columns=["algorithm", *job.swept], errors="ignore")
        return cls(job, own.assign(seed=swept_value(str(job.seed))).reset_index(drop=True), (job,))

    @property
    def label(self) -> str:
        return self.configuration.label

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
        summary, rows = self.summary, self.rows_needed
        return {
            "rows_needed": rows.estimate,
            "rows_needed_low": rows.low,
            "rows_needed_high": rows.high,
            **{
                f"mean_{name}": float(summary[name].mean())
                for name in ("nsf_rate", "useful_rate", "accuracy")
            },
            **({f"mean_{loss}": float(summary[loss].mean())} if (loss := self.configuration.loss) else {}),
            "max_violation_rate": float(summary["violation_rate"].max()),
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


def summary_table(series: Sequence[Series]) -> pd.DataFrame:
    return _stacked([each.summary for each in series], series)


def trials_table(series: Sequence[Series], *, with_seed: bool) -> pd.DataFrame:
    tables = [each.trials if with_seed else each.trials.drop(columns="seed") for each in series]
    for at, each in enumerate(series):
        tables[at] = pd.concat(
            [pd.Series(each.label, each.trials.index, name="algorithm"), tables[at]], axis=1
        )
    return _stacked(tables, series)


def swept_columns(configurations: Iterable[Configuration]) -> pd.DataFrame:
    """A row for each configuration, and a column for each swept key. A key that one does not read is empty."""
    given = list(configurations)
    columns = {}
    for key in dict.fromkeys(key for each in given for key in each.swept):
        values = [swept_value(each.swept.get(key)) for each in given]
        kinds = set(map(type, values)) - {type(None)}
        if len(kinds) > 1 and kinds != {int, float}:  # such as 0.2 beside auto
            values = [
                None if value is None else each.swept[key] for value, each in zip(values, given, strict=True)
            ]
        columns[key] = pd.Series(values)
    if columns:  # `algorithm` holds the whole label
        columns["algorithm_name"] = pd.Series([each.algorithm for each in given])
    return pd.DataFrame(columns, index=range(len(given)))


def _stacked(tables: list[pd.DataFrame], series: Sequence[Series]) -> pd.DataFrame:
    swept = swept_columns(each.configuration for each in series)
    swept = swept.loc[swept.index.repeat([len(table) for table in tables])].reset_index(drop=True)
    stacked = pd.concat(tables, ignore_index=True)
    return pd.concat([stacked.drop(columns=swept.columns, errors="ignore"), swept], axis=1)
