"""The real tables and the five tasks that the benchmarks share."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from fair_seldonian import demographic_parity, disparate_impact, equal_opportunity
from fair_seldonian.options import Options
from fair_seldonian.study.population import ClassificationPopulation


@dataclass(frozen=True)
class Task:
    name: str
    table: str
    constraint: Any
    rows: int  # at which the first table shows `tight`


TASKS = [
    Task("Adult, demographic parity 0.05", "adult", demographic_parity(0.05), 2800),
    Task("Adult, equal opportunity 0.10", "adult", equal_opportunity(0.1), 8000),
    Task("GPA, demographic parity 0.05", "gpa", demographic_parity(0.05), 4000),
    Task("GPA, disparate impact 0.8", "gpa", disparate_impact(0.8), 1400),
    Task("GPA, equal opportunity 0.05", "gpa", equal_opportunity(0.05), 8000),
]


@cache
def load(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Features without the sensitive column, 0/1 labels, and groups."""
    table = pd.read_csv(folder / f"{name}.csv.gz")
    if name == "compas":
        table = table[table.race.isin(["African-American", "Caucasian"])].reset_index(drop=True)
        return (
            table.drop(columns=["race", "decile_score", "two_year_recid"]),
            table.two_year_recid,
            table.race,
        )
    labels = (table.pop("income") == ">50K").astype(int) if name == "adult" else table.pop("high_gpa")
    return table.drop(columns="sex"), labels, table.sex


@cache
def population(folder: Path, name: str) -> ClassificationPopulation:
    return ClassificationPopulation(Options().read(*load(folder, name)))
