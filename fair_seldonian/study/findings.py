"""All that follows from some finished jobs. A study, a sweep, `compare` and a schedule each end in one of these."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from .configuration import WHOLE_TABLE
from .labelling import relabelled
from .pairs import pairs_table
from .pooling import pool, with_distinct_labels
from .ranking import Contest, contests, ranking_table
from .series import Series, summary_table


@dataclass(frozen=True, eq=False)
class Findings:
    series: list[Series]  # in the order of their jobs
    notes: list[str]

    @classmethod
    def of(cls, jobs: Sequence[Series], notes: Iterable[str] = (), *, relabel: bool = False) -> "Findings":
        """`relabel` is for jobs that were not one sweep."""
        series, remarks = pool(jobs)
        series = with_distinct_labels(relabelled(series) if relabel else series)
        return cls(series, [*notes, *remarks, *scoring_notes(series)])

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary_table(self.series)

    @cached_property
    def contests(self) -> list[Contest]:
        return contests(self.series)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        return ranking_table(self.contests)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return pairs_table([[each.series for each in contest] for contest in self.contests])

    @property
    def title(self) -> str:
        return title_of(self.series) or "Study"


def scoring_notes(series: Sequence[Series]) -> list[str]:
    notes, scorings = [], {each.configuration.scored_on for each in series}
    if WHOLE_TABLE in scorings:
        notes.append(
            "Studies of an earlier release measured accuracy, cost and usefulness on the whole table, trained rows "
            "included, which flatters a model that memorises. They are never pooled or ranked with studies scored on "
            "held-out rows: run them again to compare."
        )
    for each in series:
        size = each.configuration.set_aside_from
        if size is not None and each.trials["n"].max() >= size:
            notes.append(
                f"From n = {size:,}, a sample would leave too few rows of {each.configuration.data} to score on. A fixed "
                "fifth is set aside at those sizes, and the rest is the population, for the samples and the true g."
            )
    return list(dict.fromkeys(notes))


def title_of(series: Sequence[Series]) -> str:
    """The data and the constraint, as far as they agree on them."""
    tables = {each.configuration.data for each in series}
    constraints = {each.configuration.constraint for each in series}
    if len(constraints) > 1:  # perhaps one builder, at several tolerances
        constraints = {
            each.configuration.settings.get("constraint.name", "").replace("_", " ") for each in series
        }
    return ", ".join(filter(None, (each.pop() for each in (tables, constraints) if len(each) == 1)))
