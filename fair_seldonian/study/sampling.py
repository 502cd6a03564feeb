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
from .holdout import Holdout, person_weights


class Weights(NamedTuple):
    """Of each row of the table, in one trial."""

    population: np.ndarray  # for the true g
    held_out: np.ndarray  # for accuracy, cost and usefulness


class Judged(NamedTuple):
    tally: Tally
    figures: dict[str, float]
    is_good: bool  # enough to be useful, if it is fair


class Sampled(ABC):
    recorded: ClassVar[tuple[str, ...]]  # the measures that a trial keeps for each group
    outcome_names: ClassVar[tuple[str, ...]]
    majority_accuracy = math.nan

    def __init__(self, dataset: Sample) -> None:
        self.dataset, groups = dataset, _named_groups(dataset.strata)
        self.weights, self.holdout = person_weights(dataset), Holdout(dataset)
        self.rate_names = [f"{measure}({name})" for name in groups for measure in self.recorded]
        self._groups = list(groups.values())
        self._yardsticks: dict[str, Any] = {}

    @abstractmethod
    def yardstick(self, settings: Settings) -> Any:
        """What a study's models are held against. It can `describe` itself."""

    @abstractmethod
    def judged(self, settings: Settings, claim: Claim, outputs: np.ndarray, weights: Weights) -> Judged:
        """From a model's output for every row of the table."""

    def trial_weights(self, n: int, sample: np.ndarray) -> Weights:
        held_out = self.holdout.scoring_weights(sample)
        return Weights(
            self._drawable(n) * self.weights, np.pad(held_out, (0, len(self.dataset) - len(held_out)))
        )

    def _drawable(self, n: int) -> np.ndarray:
        """Which rows are the population at this size."""
        is_aside = self.holdout.is_aside & (n >= self.holdout.set_aside_from)
        return ~np.pad(is_aside, (0, len(self.dataset) - len(is_aside)))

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
        twin.weights = np.tile(self.weights, 2)
        twin._yardsticks = {}
        for name in ("_people", "_members"):
            vars(twin).pop(name, None)
        return twin

    def draw(
        self, random: np.random.Generator, count: int, *, n: int, labelled: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """For a trial of size n: the rows of people drawn with replacement from one table, and whose each row is."""
        table, dtype = self.dataset, np.min_scalar_type(len(self.dataset))
        is_labelled = np.arange(len(table)) < table.roster.labelled
        frame = np.flatnonzero(self._drawable(n) & (is_labelled == labelled))
        if table.person is None:
            return frame[random.integers(len(frame), size=count)].astype(dtype), None
        rows, starts, sizes = self._people
        people = np.flatnonzero(np.bincount(table.person[frame]))
        drawn = people[random.integers(len(people), size=count)]
        person = np.repeat(np.arange(count), sizes[drawn])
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


def is_useful(cost: float, yardstick: float, blind: float, *, is_given: bool) -> bool:
    """Whether it is at least halfway from a rule that reads nothing to the yardstick. A user's own rule always is."""
    limit = (min(yardstick, blind) + blind) / 2
    if is_given:
        limit = max(limit, yardstick)
    return cost <= limit * (1 + 1e-12)


def _named_groups(strata: Strata) -> dict[str, Group]:
    if len(strata.columns) < 2:
        groups = strata.groups(strata.columns)
        return {group_text(tuple((None, value) for _, value in group)): group for group in groups}
    groups = [group for column in strata.columns for group in strata.groups((column,))]
    if len(strata.values) <= MAX_GROUPS:
        groups += strata.groups(strata.columns)
    return {group_text(group): group for group in groups}
