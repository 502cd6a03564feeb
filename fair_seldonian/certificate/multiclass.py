"""The evidence about decisions among several classes: a square of counts, by label and decision."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from ..findings import Finding, finding
from ..guarantee.groups import applicant_strata, labelled_strata
from ..guarantee.measures import split_name
from ..guarantee.rows import DecisionRows
from ..guarantee.safety import Verdict
from ..selection.search import Candidate
from .decisions import NEARLY_ALL, CountedEvidence
from .evidence import check_pooled, finite
from .record import DecisionOutcomes, PathRecord

_HARDLY = 0.1  # of the rows that have a class


class MulticlassEvidence(CountedEvidence):
    def after_training(self, verdict: Verdict, candidate: Candidate, scores: np.ndarray, **path: Any) -> Self:
        pooled = self.pooled(verdict)
        rows = cast(DecisionRows, pooled.stats.rows)
        changed = rows.decisions != rows.decisions[candidate.path.unconstrained]
        return replace(
            pooled, path=PathRecord(**path, gained=pooled.stats.count_by_part(rows.stratum, changed).tolist())
        )

    def check_path(self, path: PathRecord) -> None:
        changed, decided = self._changes, self._decided
        least = np.abs(decided - decided[self.unconstrained]).sum(axis=-1) / 2
        if changed.shape != least.shape or ((changed < least) | (changed > self.stats.part_sizes)).any():
            raise ValueError("the path's changed decisions do not fit its counts")
        check_pooled(self.stats.pools, changed.T)

    def outcome_figures(self, model: int) -> dict[str, Any]:
        figures: dict[str, Any] = {"accuracy": self._accuracy(model)}
        if self.path is not None:
            changed = finite(self._changed_share[model])
            figures["outcomes"] = DecisionOutcomes(selection_rate=None, changed=changed, labelled=None)
        return figures

    def path_columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        accuracy = [self._accuracy(model).model for model in range(len(self.stats.counts))]
        return {"changed": self._changed_share, "accuracy": np.array(accuracy, dtype=float)}, {}

    def uselessness(self, model: int) -> Iterator[Finding]:
        right, decided = self._accuracy(model), self._decided[model, self._applicants].sum(axis=0)
        labelled = self._cells[model, self.stats.parts_of(labelled_strata(self.stats.strata))].sum(axis=0)
        for at in np.flatnonzero(labelled.sum(axis=0) < _HARDLY * labelled.sum(axis=1)):
            counts = {"decided": int(labelled[:, at].sum()), "labelled": int(labelled[at].sum())}
            yield finding("class_hardly_decided", name=self.claim.catalogue.classes[at], **counts)
        if right.model is None or right.majority is None:
            if decided.max() >= NEARLY_ALL * decided.sum() > 0:
                yield finding("nearly_constant", share=decided.max() / decided.sum())
        elif right.model <= right.majority:
            yield finding("no_more_accurate", majority=right.majority)
        elif right.unconstrained is not None:
            yield from self.little_gain(
                "error rate", 1 - right.model, 1 - right.unconstrained, 1 - right.majority
            )

    def selected(self, model: int) -> dict[str | None, np.ndarray | None]:
        """Of the classes that the constraints name, or else of them all."""
        named = {split_name(each.name)[1] for each in self.claim.estimands}
        by_class = zip(self.claim.catalogue.classes, self._decided[model].T, strict=True)
        return {name: counts for name, counts in by_class if name in named or named == {None}}

    @property
    def _cells(self) -> np.ndarray:
        """`[model, part, label, decision]`"""
        parts, n_classes = self.stats.parts, self.claim.catalogue.n_classes
        return parts.reshape(*parts.shape[:2], n_classes, n_classes)

    @property
    def _decided(self) -> np.ndarray:
        return self._cells.sum(axis=2)

    @property
    def _changes(self) -> np.ndarray:
        return np.array(self._path.gained, dtype=np.int64)

    @property
    def _applicants(self) -> np.ndarray:
        return self.stats.parts_of(applicant_strata(self.stats.strata))

    @property
    def _changed_share(self) -> np.ndarray:
        rows = self.stats.part_sizes[self._applicants].sum()
        return self._changes[:, self._applicants].sum(axis=1) / (rows or np.nan)
