"""The evidence about decisions: confusion counts, and what follows from them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np

from ..constraints.formulas import group_name, group_text
from ..findings import Finding, finding
from ..guarantee.disclosure import FEWEST_PEOPLE, Pools
from ..guarantee.groups import (
    LABEL_MISSING,
    SOURCE,
    UNLABELLED,
    Strata,
    applicant_strata,
    labelled_strata,
    source_of,
    without_source,
)
from ..guarantee.means import DECIDED_POSITIVE, RIGHT, Group, cell_names, rows_in
from ..guarantee.measures import uses_costs
from ..guarantee.rows import DecisionRows
from ..guarantee.safety import Claim, Verdict
from ..guarantee.statistics import SufficientStatistics
from ..selection.loss import RATE_TOLERANCE, Costs
from ..selection.search import Candidate
from .adjustment import changes_by_band
from .evidence import Evidence, check_pooled, finite
from .record import (
    Accuracy,
    BandChanges,
    BesideUnconstrained,
    Changes,
    DecisionOutcomes,
    EvidenceRecord,
    LabelledOutcomes,
    Labels,
    PathRecord,
    SeveralLabels,
)

NEARLY_ALL = 0.98


class CountedEvidence(Evidence):
    """Of any number of classes."""

    def after_audit(self, verdict: Verdict, low_is_positive: bool) -> Self:
        return self.pooled(verdict)

    def written_sums(self) -> dict[str, Any]:
        return {
            "cells": list(cell_names(self.claim.catalogue.n_classes)),
            "counts": self.stats.parts.tolist(),
        }

    @staticmethod
    def read_sums(
        stored: EvidenceRecord, claim: Claim, strata: Strata, pools: Pools | None
    ) -> SufficientStatistics:
        cells = list(cell_names(n_classes := claim.catalogue.n_classes))
        if stored.cells != cells:
            raise ValueError(
                f"the counts are always in the order {', '.join(cells)}, but the legend says otherwise"
            )
        counts, n_parts = np.array(stored.counts), len(strata.values if pools is None else pools.members)
        if not counts.size:  # under five rows in all
            counts = np.zeros((len(counts), 0, len(cells)), dtype=int)
        if counts.dtype.kind != "i" or counts.shape[1:] != (n_parts, len(cells)):
            raise ValueError("the counts are not whole numbers of rows, by model, stratum and cell")
        if counts.size and np.ptp(counts.reshape(len(counts), -1, n_classes).sum(axis=-1), axis=0).any():
            raise ValueError("the models were not all counted on the same rows")
        if pools is None:
            return SufficientStatistics(strata, counts)
        stats = SufficientStatistics.of_pools(strata, pools, counts)
        if (counts.sum(axis=-1) != stats.part_sizes).any():
            raise ValueError("the counts are not those of the pools' rows")
        check_pooled(pools, counts.swapaxes(0, 1))
        return stats

    def fits(self, labels: Labels | SeveralLabels | None) -> bool:
        classes, catalogue = labels.classes if labels else [], self.claim.catalogue
        return len(set(classes)) == len(classes) == catalogue.n_classes and catalogue.classes in (
            (),
            tuple(classes),
        )

    def _accuracy(self, model: int) -> Accuracy:
        """On the labelled safety rows."""
        counts = self.stats.cells_of(labelled_strata(self.stats.strata))
        counts = counts.reshape(len(counts), *[self.claim.catalogue.n_classes] * 2)
        total = int(counts[0].sum())
        if not total:
            return Accuracy(model=None, unconstrained=None, majority=None)
        right = (counts.trace(axis1=1, axis2=2) / total).tolist()
        unconstrained = None if self.unconstrained is None else right[self.unconstrained]
        return Accuracy(
            model=right[model],
            unconstrained=unconstrained,
            majority=int(counts[0].sum(axis=1).max()) / total,
        )


class DecisionEvidence(CountedEvidence):
    """Of two classes. Arrays are by model. What the path changes is of the unlabelled safety rows, if there are any."""

    def after_training(self, verdict: Verdict, candidate: Candidate, scores: np.ndarray, **path: Any) -> Self:
        pooled = self.pooled(verdict)
        stats, rows = pooled.stats, cast(DecisionRows, pooled.stats.rows)
        refused = ~rows.decisions[candidate.path.unconstrained]
        path["gained"] = stats.count_by_part(rows.stratum, rows.decisions & refused).tolist()
        every = cast(DecisionRows, self.stats.rows)
        is_shown = applicant_strata(stats.strata)[every.stratum]
        if stats.pools is not None:
            is_shown &= stats.pools.keeps(every.stratum)
        shown = slice(None) if is_shown.all() else is_shown
        path |= changes_by_band(
            scores[shown], path["is_given"], every.decisions[:, shown], candidate.path.unconstrained
        )
        cells = candidate.path.counts[:, labelled_strata(candidate.strata)].sum(axis=1)
        if cells[0].sum() >= FEWEST_PEOPLE and not labelled_strata(stats.strata).any():
            path["candidate_cells"] = np.rint(cells).astype(int).tolist()
        path["costs"] = candidate.loss.describe()
        return replace(pooled, path=PathRecord(**path))

    def outcome_figures(self, model: int) -> dict[str, Any]:
        figures: dict[str, Any] = {"accuracy": self._accuracy(model)}
        for each in self.claim.estimands:
            if uses_costs(each.name):
                figures["costs"] = dict(zip(("FP", "FN"), each.scale, strict=True))
        if self.path is not None:
            figures |= self._path_figures(model)
        return figures

    def uselessness(self, model: int) -> Iterator[Finding]:
        right, loss = self._accuracy(model), None if self.path is None else self.loss
        positive = rows_in(DECIDED_POSITIVE, self.stats.counts)[model] / self.stats.n_rows
        losses = self.losses(model) if loss and self.claim.edition.judges_gain else None
        little = list(self.little_gain(*losses)) if losses else []
        if loss and loss.selection_rate:
            rate, wanted = float(self.selection_rate()[model]), loss.selection_rate
            if abs(rate - wanted) > RATE_TOLERANCE + 2 * math.sqrt(wanted * (1 - wanted) / self.rows()):
                yield finding("selection_rate_missed", rate=rate, wanted=wanted)
        # A label may be that rare, so where the gain is known it has the last word.
        elif max(positive, 1 - positive) >= NEARLY_ALL and (little or not losses):
            little = [finding("nearly_constant", share=max(positive, 1 - positive))]
        elif right.model is None or right.majority is None:
            pass
        elif loss and not loss.is_accuracy and self.cells is not None:
            if self.cost[model] >= (blind := loss.blind_cost(self.cells[0])):
                little = [finding("costs_no_less", blind=blind)]
        elif right.model <= right.majority:
            little = [finding("no_more_accurate", majority=right.majority)]
        yield from little

    def selected(self, model: int) -> dict[str | None, np.ndarray | None]:
        return {None: self._positive[model]}

    def confusion_counts(self, group: Group, model: int) -> list[int] | None:
        """None unless all its rows have labels, and some are counted."""
        stats = self.stats
        has_gaps = SOURCE in stats.strata.columns and stats.rows_of((*group, (SOURCE, LABEL_MISSING)))
        counts = stats.cells(group)[model]
        if source_of(group) == UNLABELLED or has_gaps or (stats.withholds_from(group) and not counts.any()):
            return None
        return counts.tolist()

    def check_path(self, path: PathRecord) -> None:
        if path.shifts is not None or path.costs is None:
            raise ValueError("the path is not that of such outputs")
        gained, lost = self._changed
        refused = self.stats.parts.sum(axis=-1) - self._positive
        too_many = (gained > refused[self.start]) | (lost > refused)
        if gained[self.start].any() or too_many.any() or (lost < 0).any():
            raise ValueError("the path's changed decisions do not fit its counts")
        check_pooled(self.stats.pools, gained.T)
        if path.band_rows is not None:
            by_band, rows = np.array([path.gained_by_band, path.lost_by_band]), path.band_rows
            is_whole = sum(rows) == self.rows() and np.array_equal(by_band.sum(axis=2), self._changes(()))
            if not is_whole or (by_band.sum(axis=0) > rows).any():
                raise ValueError("the changes in the bands of the score do not fit the counts")

    def _path_figures(self, model: int) -> dict[str, Any]:
        def beside(values: np.ndarray, **more: float) -> BesideUnconstrained:
            return BesideUnconstrained(
                model=float(values[model]), unconstrained=float(values[self.start]), **more
            )

        labelled = None
        if self.cells is not None:
            labelled = LabelledOutcomes(
                rows="safety" if self._path.candidate_cells is None else "candidate",
                count=int(self.cells[0].sum()),
                accuracy=beside(self.accuracy),
                cost=beside(self.cost, blind=self.loss.blind_cost(self.cells[0])),
            )
        outcomes = DecisionOutcomes(
            selection_rate=beside(self.selection_rate()) if self.rows() else None,
            changed=finite(self.changed[model]),
            labelled=labelled,
        )
        changes = []
        for group in [(), *self._groups]:
            gained, lost = (int(each[model]) for each in self._changes(group))
            changes.append(
                Changes(group=group_name(group), rows=self.rows(group), to_positive=gained, to_negative=lost)
            )
        return {"outcomes": outcomes, "changes": changes, "changes_by_band": self._by_band(model)}

    def _by_band(self, model: int) -> list[BandChanges] | None:
        path = self._path
        if path.band_rows is None or path.gained_by_band is None or path.lost_by_band is None:
            return None
        edges: list[Any] = [None] * (len(path.band_rows) + 1)
        if path.band_edges is not None:
            edges[1:-1] = path.band_edges
        bands = zip(
            pairwise(edges), path.band_rows, path.gained_by_band[model], path.lost_by_band[model], strict=True
        )
        return [
            BandChanges(low=low, high=high, rows=rows, to_positive=gained, to_negative=lost)
            for (low, high), rows, gained, lost in bands
        ]

    def losses(self, model: int) -> tuple[str, float, float, float] | None:
        """What it is called, and that of the model, of the unconstrained one and of a rule that reads nothing."""
        if self.cells is not None:
            name = "error rate" if self.loss.fp == self.loss.fn == 1 else "cost for a row"
            return name, self.cost[model], self.cost[self.start], self.loss.blind_cost(self.cells[0])
        if not self.rows():
            return None
        rate = self.selection_rate()[self.start]
        blind = 2 * rate * (1 - rate) if self.loss.selection_rate else min(rate, 1 - rate)
        return "share of changed decisions", self.changed[model], 0.0, blind

    def path_columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        overall = {
            "selection_rate": self.selection_rate(),
            "changed": self.changed,
            "accuracy": self.accuracy,
            "cost": self.cost,
        }
        return overall, {f"PR({group_text(group)})": self.selection_rate(group) for group in self._groups}

    @property
    def loss(self) -> Costs:
        assert self._path.costs is not None
        return Costs(**self._path.costs.to_dict())

    @cached_property
    def cells(self) -> np.ndarray | None:
        """Of the labelled rows."""
        cells = self.stats.cells_of(labelled_strata(self.stats.strata))
        if cells.any():
            return cells
        return None if self._path.candidate_cells is None else np.array(self._path.candidate_cells)

    @property
    def accuracy(self) -> np.ndarray:
        if self.cells is None:
            return self._unknown
        return self.cells[:, sorted(RIGHT)].sum(axis=1) / self.cells.sum(axis=1)

    @property
    def cost(self) -> np.ndarray:
        return self._unknown if self.cells is None else self.loss.cost(self.cells)

    @property
    def changed(self) -> np.ndarray:
        return np.add(*self._changes(())) / (self.rows() or np.nan)

    def rows(self, group: Group = ()) -> int:
        """That are counted: none, if they are too few."""
        return int(self.stats.cells_of(self._members(group))[0].sum())

    def selection_rate(self, group: Group = ()) -> np.ndarray:
        cells = self.stats.cells_of(self._members(group))
        return _decided_positive(cells) / (self.rows(group) or np.nan)

    @property
    def _unknown(self) -> np.ndarray:
        return np.full(len(self.stats.counts), np.nan)

    @cached_property
    def _groups(self) -> list[Group]:
        """Those of each sensitive column, and then the intersections that a constraint names."""
        strata = self.stats.strata
        single = [
            group for column in strata.sensitive for group in strata.groups(strata.controlled([column]))
        ]
        named = [without_source(each.group) for each in self.claim.estimands]
        return [group for group in dict.fromkeys([*single, *named]) if group and self.rows(group)]

    def _members(self, group: Group) -> np.ndarray:
        return self.stats.strata.members(group) & applicant_strata(self.stats.strata)

    @cached_property
    def _changed(self) -> tuple[np.ndarray, np.ndarray]:
        """`[model, part]`: those turned positive from the unconstrained model's, and those turned negative."""
        gained, positive = np.array(self._path.gained, dtype=np.int64), self._positive
        if gained.shape != positive.shape:
            raise ValueError("the path's changed decisions do not fit its counts")
        return gained, gained - (positive - positive[self.start])

    @property
    def _positive(self) -> np.ndarray:
        return _decided_positive(self.stats.parts)

    def _changes(self, group: Group) -> list[np.ndarray]:
        parts = self.stats.parts_of(self._members(group))
        return [each[:, parts].sum(axis=1) for each in self._changed]


def _decided_positive(cells: np.ndarray) -> np.ndarray:
    return cells[..., sorted(DECIDED_POSITIVE)].sum(axis=-1)
