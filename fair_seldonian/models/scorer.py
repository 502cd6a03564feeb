"""What a scorer is: it gives each row a base and a tilt, and can store itself."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from ..data.encoder import Encoder
from ..data.features import Features
from ..spelling import fold


class Stored(NamedTuple):
    encoder: Encoder
    definition: dict[str, Any]
    read: Callable[[str], bytes]  # one of its files, checked against its digest
    format_version: int
    trusted: Iterable[str]
    allow_other_version: bool


class Scorer(Protocol):
    marker: ClassVar[str]  # a key that only this scorer's definition has
    file_names: ClassVar[tuple[str, ...]]  # of what it keeps beside model.json
    is_row_by_row: ClassVar[bool]  # known to give a row the same scores in any batch, every time

    @property
    def encoder(self) -> Encoder: ...

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Base and tilt for each row."""

    @property
    def columns(self) -> list[str] | None:
        """The columns that it reads; None for all."""

    @property
    def passed_on(self) -> tuple[str, ...]:
        """Those of them that go to a model trained elsewhere, even if they are sensitive ones."""

    @property
    def description(self) -> str: ...

    @property
    def version_change(self) -> dict[str, str] | None:
        """If its library has changed, the version that it was `certified` under and the one `loaded`."""

    def sealed(self, features: Features) -> Self:
        """With its stored form fixed, for a certificate to bind. That form must score these rows alike."""

    def definition(self) -> dict[str, Any]:
        """Its part of model.json, which the certificate's digest covers. It holds the digests of its files."""

    def files(self) -> dict[str, bytes]: ...

    @classmethod
    def restore(cls, stored: Stored) -> Self: ...


class ClassScorer(Scorer, Protocol):
    def probability(self, score: np.ndarray) -> np.ndarray:
        """Of the positive label, one half at score 0."""


def reads_groups(scorer: Scorer, sensitive: Iterable[str]) -> bool:
    """Whether a model that was trained elsewhere is given a sensitive column, under any name."""
    copies = getattr(getattr(scorer, "wiring", None), "group_copies", ())
    return bool(copies) or not set(map(fold, sensitive)).isdisjoint(map(fold, scorer.passed_on))


def tilted(base: np.ndarray, tilt: np.ndarray, multiplier: float, offset: float = 0.0) -> np.ndarray:
    """The one formula behind both the safety test's outputs and the deployed ones."""
    score = base - multiplier * tilt
    return score - offset if offset else score


def stretched(score: np.ndarray, cut_off: float) -> np.ndarray:
    """A chance minus its cut-off, as a chance whose cut-off is one half."""
    return np.clip(score / np.where(score > 0, 2 * (1 - cut_off), 2 * cut_off) + 0.5, 0, 1)


def outputs_of(score: np.ndarray, clip: tuple[float, float] | None) -> np.ndarray:
    """A classifier's decisions, or a regressor's predictions inside its range."""
    return score > 0 if clip is None else np.clip(score, *clip)
