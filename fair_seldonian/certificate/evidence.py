"""All that a certificate's figures follow from: the claim, the procedure and the sufficient statistics.

What depends on the kind of outputs is in `decisions.py` and `predictions.py`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..findings import Finding, finding
from ..guarantee.disclosure import Pools
from ..guarantee.groups import Strata
from ..guarantee.means import Group
from ..guarantee.safety import Claim, Procedure, Verdict, safety_test
from ..guarantee.statistics import SufficientStatistics
from ..guarantee.verdicts import MET, UNDECIDED, verdicts_of
from ..selection.path import USEFUL_REGRET
from ..selection.search import Candidate
from ..selection.variant import Variant
from .record import ErrorsRecord, EvidenceRecord, Labels, PathRecord, PopulationRecord, SeveralLabels

_LEAST_GAIN = 0.01  # of the loss of a rule that reads nothing


@dataclass(frozen=True)
class Evidence(ABC):
    variant: Variant
    claim: Claim
    procedure: Procedure
    stats: SufficientStatistics
    unconstrained: int | None = None  # the model with no constraint; an audit has none
    path: PathRecord | None = None
    errors: ErrorsRecord | None = None
    above_median: list[int] | None = None  # of audited predictions, by stratum or pool
    doubted: tuple[int, ...] = ()  # comparisons that these counts decide, but not so with the withheld rows
    population: PopulationRecord | None = None

    @property
    def is_audit(self) -> bool:
        return self.unconstrained is None

    @property
    def start(self) -> int:
        """The unconstrained model, or an audit's only one."""
        return self.unconstrained or 0

    @property
    def _path(self) -> PathRecord:
        assert self.path is not None
        return self.path

    def test(self) -> Verdict:
        return safety_test(self.claim, self.procedure, self.stats)

    def verdicts(self, passed: bool, model: int) -> list[str]:
        """One for each comparison. A pass has shown them all met."""
        if passed:
            return [MET] * len(self.claim.comparisons)
        found = verdicts_of(self.claim, self.stats.only([model]), is_audit=self.is_audit)
        return [UNDECIDED if at in self.doubted else each for at, each in enumerate(found)]

    def pooled(self, verdict: Verdict) -> Self:
        """As it may be stored. A comparison keeps its verdict only if all the rows give it the same."""
        stats = verdict.pooled
        if stats is None:
            return self
        pooled = replace(self, stats=stats, procedure=replace(self.procedure, vetoed=verdict.vetoed))
        if not (stats.pools and stats.pools.withheld.any()):
            return pooled
        own, whole = (each.verdicts(verdict.passed, verdict.model) for each in (pooled, self))
        doubted = (at for at, each in enumerate(own) if each not in (UNDECIDED, whole[at]))
        return replace(pooled, doubted=tuple(doubted))

    @abstractmethod
    def after_audit(self, verdict: Verdict, low_is_positive: bool) -> Self:
        """With all that a certificate keeps of the tested rows."""

    @abstractmethod
    def after_training(self, verdict: Verdict, candidate: Candidate, scores: np.ndarray, **path: Any) -> Self:
        """The same, and the path, from the rows' scores before any adjustment and the fields that no row gives."""

    @abstractmethod
    def written_sums(self) -> dict[str, Any]:
        """Fields of its record."""

    @staticmethod
    @abstractmethod
    def read_sums(
        stored: EvidenceRecord, claim: Claim, strata: Strata, pools: Pools | None
    ) -> SufficientStatistics:
        """Raises ValueError for those that no rows could have given."""

    def check(self) -> None:
        """Raises ValueError if what is stored beside the sums does not fit them."""
        if self.above_median is not None:
            if not (self.is_audit and self.claim.prediction_measures):
                raise ValueError("only a regressor's audit counts the rows above the median")
            if not all(above <= n for above, n in zip(self.above_median, self.stats.part_sizes, strict=True)):
                raise ValueError("the rows above the median are not counts of the strata's")
            check_pooled(self.stats.pools, np.array(self.above_median))
        path, start = self.path, self.unconstrained
        if path is None:
            return
        lengths = {len(each) for name in path.BY_MODEL if (each := getattr(path, name)) is not None}
        moves = (path.multipliers, path.offsets, path.shifts or path.offsets)
        if start is None or lengths != {len(self.stats.counts)} or any(each[start] for each in moves):
            raise ValueError("the path does not fit the sums")
        self.check_path(path)

    @abstractmethod
    def check_path(self, path: PathRecord) -> None:
        """The same, for the path's fields that are of such outputs."""

    @abstractmethod
    def fits(self, labels: Labels | SeveralLabels | None) -> bool:
        """Whether such outputs could have these classes."""

    @abstractmethod
    def outcome_figures(self, model: int) -> dict[str, Any]:
        """Fields of the certificate's record: how good the model is, and what it changes."""

    @abstractmethod
    def path_columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Of the alternatives' table: those for all rows, and those for each group."""

    @abstractmethod
    def uselessness(self, model: int) -> Iterator[Finding]:
        """A warning, if the model is little better than one that reads nothing."""

    def little_gain(self, loss: str, model: float, start: float, blind: float) -> Iterator[Finding]:
        """If it keeps under half of what the unconstrained model gains on a rule that reads nothing, or next to none."""
        if self.path is not None and blind - model < max(
            USEFUL_REGRET * (blind - start), _LEAST_GAIN * blind
        ):
            whose = "given" if self.path.is_given else "start"
            yield finding("little_gain", loss=loss, model=model, blind=blind, **{whose: start})

    @abstractmethod
    def selected(self, model: int) -> dict[str | None, np.ndarray | None]:
        """The rows that count towards a selection rate, by stratum or pool. Several classes each have their own."""

    def confusion_counts(self, group: Group, model: int) -> list[int] | None:
        return None


def finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    if value is None or not math.isfinite(value):
        return None
    return float(value)


def read_group(stored: dict[str, str]) -> Group:
    return tuple(sorted(stored.items()))


def by_stratum(sizes: list[int] | None, stored: EvidenceRecord) -> np.ndarray:
    if sizes is None or len(sizes) != len(stored.strata):
        raise ValueError("the sizes are not whole numbers of rows, by stratum")
    return np.array(sizes, dtype=np.int64)


def check_pooled(pools: Pools | None, by_pool: np.ndarray) -> None:
    """Pools that make up another must add up to it. The first axis is theirs."""
    if pools is not None and by_pool.size:
        members, counts = pools.members.astype(float), by_pool.reshape(len(by_pool), -1)
        if np.abs(members @ np.linalg.lstsq(members, counts, rcond=None)[0] - counts).max() > 1e-4:
            raise ValueError("the pools' counts do not add up")
