"""The three stages over a chunk of trials, as workers run them. Prefect is not imported here.

What passes between stages is pickled bytes, which the driver can cache and forward without
building thousands of objects.
"""

import pickle
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from fair_seldonian.settings import Settings
from fair_seldonian.study.population import Population
from fair_seldonian.study.trial import judge_trial, select_trial, split_trial

Result = TypeVar("Result")


class Table(Protocol):
    """A population that has been sent to the workers once."""

    def compute(self, stage: Callable[..., Result], *arguments: Any) -> Result:
        """`stage(population, *arguments)`, with one BLAS thread."""


def split_chunk(population: Population, settings: Settings, n: int, trials: range) -> bytes:
    return pickle.dumps([split_trial(population, settings, n, trial) for trial in trials])


def select_chunk(population: Population, settings: Settings, splits: bytes) -> bytes:
    return pickle.dumps([select_trial(population, settings, split) for split in pickle.loads(splits)])


def judge_chunk(population: Population, settings: Settings, splits: bytes, selections: bytes) -> bytes:
    pairs = zip(pickle.loads(splits), pickle.loads(selections), strict=True)
    return pickle.dumps([judge_trial(population, settings, split, selection) for split, selection in pairs])
