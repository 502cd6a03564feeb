"""The three stages over a chunk of trials, as workers run them. Prefect is not imported here."""

import pickle
from collections.abc import Callable
from typing import Any, Protocol

import cloudpickle

from fair_seldonian.study.population import Population
from fair_seldonian.study.trial import judge_trial, select_trial, split_trial


class Packed:
    """What passes between stages. The driver can cache and forward it without building thousands of objects."""

    def __init__(self, value: object) -> None:
        self._pickled = cloudpickle.dumps(value)  # which also takes the classes of a script or notebook

    def open(self) -> Any:
        return pickle.loads(self._pickled)


class Chunk:
    """Not a dataclass, which Prefect and Dask would search field by field."""

    def __init__(self, settings: Packed, n: int, trials: range) -> None:
        self.settings, self.n, self.trials = settings, n, trials
        self.name = f"n={n}, trials {trials[0]} to {trials[-1]}"


class Workers(Protocol):
    """Whatever holds the population."""

    def compute(self, stage: Callable[..., Packed], *arguments: Any) -> Packed:
        """`stage(population, *arguments)`, with one BLAS thread."""


def split_chunk(population: Population, chunk: Chunk) -> Packed:
    settings = chunk.settings.open()
    return Packed([split_trial(population, settings, chunk.n, trial) for trial in chunk.trials])


def select_chunk(population: Population, chunk: Chunk, splits: Packed) -> Packed:
    settings = chunk.settings.open()
    return Packed([select_trial(population, settings, split) for split in splits.open()])


def judge_chunk(population: Population, chunk: Chunk, splits: Packed, selections: Packed) -> Packed:
    settings, pairs = chunk.settings.open(), zip(splits.open(), selections.open(), strict=True)
    return Packed([judge_trial(population, settings, split, selection) for split, selection in pairs])
