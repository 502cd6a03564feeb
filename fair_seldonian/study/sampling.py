"""A table taken as the whole population: samples are drawn from it, and the truth about a model is counted on it."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..constraints.text import group_text
from ..data.sample import Sample
from ..data.sensitive import MAX_GROUPS
from ..guarantee.means import Group
from ..guarantee.rows import Strata
from ..guarantee.safety import Claim
from ..guarantee.tally import Tally
from ..settings import Settings


class Judged(NamedTuple):
    tally: Tally
    figures: dict[str, float]
    is_good: bool  # enough to be useful, if it is fair


class Sampled(ABC):
    """Where people have several rows, each person weighs the same."""

    recorded: ClassVar[tuple[str, ...]]  # the measures that a trial keeps for each group
    outcome_names: ClassVar[tuple[str, ...]]
    majority_accuracy = math.nan

    def __init__(self, dataset: Sample) -> None:
        self.dataset, groups = dataset, _named_groups(dataset.strata)
        self.weights = None if dataset.person is None else 1 / np.bincount(dataset.person)[dataset.person]
        self.rate_names = [f"{measure}({name})" for name in groups for measure in self.recorded]
        self._groups = list(groups.values())
        self._yardsticks: dict[str, Any] = {}

    @abstractmethod
    def yardstick(self, settings: Settings) -> Any:
        """What a study's models are held against. It can `describe` itself."""

    @abstractmethod
    def judged(self, settings: Settings, claim: Claim, outputs: np.ndarray) -> Judged:
        """From a model's output for every row of the table."""

    def serving(self, settings: Settings) -> Self:
        """With unlabelled rows to draw, if the settings ask for some and the table has none."""
        return self._doubled if settings.unlabeled_rows and self.dataset.is_labelled is None else self

    @cached_property
    def _doubled(self) -> Self:
        return self._double()

    def _double(self) -> Self:
        table, twin = self.dataset, copy.copy(self)
        is_labelled = np.repeat([True, False], len(table))
        twin.dataset = replace(
            table.take(np.tile(np.arange(len(table)), 2)),
            labels=np.pad(
                table.labels, (0, len(table)), constant_values=table.y_range[0] if table.y_range else 0
            ),
            is_labelled=is_labelled,
            person=None
            if table.person is None
            else np.r_[table.person, table.person + table.person.max() + 1],
        )
        twin.weights = None if self.weights is None else np.tile(self.weights, 2)
        twin._yardsticks = {}
        for name in ("_people", "_members"):
            vars(twin).pop(name, None)
        return twin

    def draw(
        self, random: np.random.Generator, n: int, *, labelled: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows of n people, drawn with replacement from one table, and which of the n each row belongs to."""
        table = self.dataset
        roster, dtype = table.roster, np.min_scalar_type(len(table))
        first, last = (0, roster.labelled) if labelled else (roster.labelled, len(table))
        if table.person is None:
            return (first + random.integers(last - first, size=n)).astype(dtype), None
        rows, starts, sizes = self._people
        drawn = random.integers(table.person[first:last].min(), table.person[first:last].max() + 1, size=n)
        person = np.repeat(np.arange(n), sizes[drawn])
        within = np.arange(len(person)) - np.searchsorted(person, person)
        return rows[starts[drawn][person] + within].astype(dtype), person

    @cached_property
    def _people(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        assert self.dataset.person is not None
        sizes = np.bincount(self.dataset.person)
        return np.argsort(self.dataset.person, kind="stable"), np.cumsum(sizes) - sizes, sizes

    @cached_property
    def _members(self) -> np.ndarray:
        return np.array([self.dataset.counted[1].members(group) for group in self._groups], dtype=float)


def _named_groups(strata: Strata) -> dict[str, Group]:
    if len(strata.columns) < 2:
        groups = strata.groups(strata.columns)
        return {group_text(tuple((None, value) for _, value in group)): group for group in groups}
    groups = [group for column in strata.columns for group in strata.groups((column,))]
    if len(strata.values) <= MAX_GROUPS:
        groups += strata.groups(strata.columns)
    return {group_text(group): group for group in groups}
