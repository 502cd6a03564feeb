"""The evidence about predictions: sums by group, and rough figures that show no one person's value."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any, Self, cast

import numpy as np

from ..findings import Finding, finding
from ..guarantee.disclosure import FEWEST_PEOPLE, Pools
from ..guarantee.groups import Strata, applicant_strata, labelled_strata
from ..guarantee.means import Group
from ..guarantee.rows import PredictionRows
from ..guarantee.safety import Claim, Verdict
from ..guarantee.statistics import SufficientStatistics
from ..selection.search import Candidate
from .evidence import Evidence, by_stratum, read_group
from .record import (
    Accuracy,
    DeclaredRanges,
    ErrorsRecord,
    EvidenceRecord,
    Labels,
    PathRecord,
    PredictionOutcomes,
    SeveralLabels,
    SquaredErrors,
)


class PredictionEvidence(Evidence):
    def after_audit(self, verdict: Verdict, low_is_positive: bool) -> Self:
        """The median itself is one person's value, and is not kept."""
        pooled, rows = self.pooled(verdict), self._rows
        values = -rows.predictions[0] if low_is_positive else rows.predictions[0]
        above = values > np.median(values)
        if pooled.stats.pools is not None:
            above &= pooled.stats.pools.keeps(rows.stratum)
        counts = pooled.stats.count_by_part(rows.stratum, above[None])[0]
        return replace(pooled, errors=self._errors(), above_median=counts.tolist())

    def after_training(self, verdict: Verdict, candidate: Candidate, scores: np.ndarray, **path: Any) -> Self:
        """No count of outcomes is kept, so none needs pooling."""
        rows = self._rows
        applicants = applicant_strata(self.stats.strata)[rows.stratum]
        start = rows.predictions[candidate.path.unconstrained]
        shifts = _rough(
            (np.abs(each - start)[applicants].mean() for each in rows.predictions), applicants.sum()
        )
        (spread,) = _rough([np.abs(start - start[applicants].mean())[applicants].mean()], applicants.sum())
        return replace(self, errors=self._errors(), path=PathRecord(**path, shifts=shifts, spread=spread))

    @property
    def _rows(self) -> PredictionRows:
        return cast(PredictionRows, self.stats.rows)

    def _errors(self) -> ErrorsRecord | None:
        labelled = labelled_strata(self.stats.strata)[self._rows.stratum]
        labels = self._rows.labels[labelled]
        if len(labels) < FEWEST_PEOPLE:
            return None
        by_model = (np.mean((each[labelled] - labels) ** 2) for each in self._rows.predictions)
        return ErrorsRecord(
            models=_rough(by_model, len(labels)), constant=_rough([labels.var()], len(labels))[0]
        )

    def written_sums(self) -> dict[str, Any]:
        stats, sums = self.stats, []
        for group in dict.fromkeys(each.group for each in self.claim.estimands):
            if stats.rows_of(group) >= FEWEST_PEOPLE:
                products = _products(self.claim, stats, group)
                by_name = {name: table[:, a, b].tolist() for name, (table, a, b) in products.items()}
                sums.append({"group": dict(group), **by_name})
        sizes = stats.sizes.astype(int).tolist()
        return {"sizes": sizes, "models": len(stats.counts), "rounded": stats.is_coarse, "sums": sums}

    @staticmethod
    def read_sums(
        stored: EvidenceRecord, claim: Claim, strata: Strata, pools: Pools | None
    ) -> SufficientStatistics:
        n_models = len(stored.path.multipliers) if stored.path else 1
        if stored.models != n_models or stored.sums is None or stored.rounded is None:
            raise ValueError("the number of models is not that of the path, or their sums are missing")
        counts = np.zeros((n_models, len(strata.values), np.square(claim.sides).sum()))
        counts[..., 0] = by_stratum(stored.sizes, stored)
        stats = SufficientStatistics(strata, counts, fewest_rows=FEWEST_PEOPLE, sides=claim.sides)
        stated = {read_group(each["group"]): each for each in stored.sums}
        for group in dict.fromkeys(each.group for each in claim.estimands):
            n = stats.rows_of(group)
            if n < FEWEST_PEOPLE:
                continue
            for name, (table, a, b) in _products(claim, stats, group).items():
                table[:, a, b] = table[:, b, a] = np.reshape(stated[group][name], n_models)
            if not all(_are_possible(table, n) for table in _tables(stats, group)):
                raise ValueError("no rows inside the declared range have these sums")
        return replace(stats, is_coarse=stored.rounded, pools=pools)

    def check_path(self, path: PathRecord) -> None:
        if path.shifts is None or path.costs is not None:
            raise ValueError("the path is not that of such outputs")

    def fits(self, labels: Labels | SeveralLabels | None) -> bool:
        return labels is None

    def outcome_figures(self, model: int) -> dict[str, Any]:
        ranges, errors = self.claim.ranges, self.errors
        figures = {
            "accuracy": Accuracy(model=None, unconstrained=None, majority=None),
            "range": DeclaredRanges(labels=list(ranges[:2]), predictions=list(ranges[2:])),
            "mse": SquaredErrors(model=None, unconstrained=None, constant=None),
        }
        if errors is not None:
            start = None if self.unconstrained is None else errors.models[self.unconstrained]
            figures["mse"] = SquaredErrors(
                model=errors.models[model], unconstrained=start, constant=errors.constant
            )
        if self.path is not None and self.path.shifts is not None:
            figures["outcomes"] = PredictionOutcomes(shift=self.path.shifts[model])
        return figures

    def path_columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return {"shift": self._path.shifts, "mse": self.errors.models if self.errors else np.nan}, {}

    def uselessness(self, model: int) -> Iterator[Finding]:
        errors = self.errors
        if errors is not None and errors.models[model] >= errors.constant:
            yield finding("no_better_than_constant", mse=errors.models[model], constant=errors.constant)
        elif errors is not None and self.unconstrained is not None and self.claim.edition.judges_gain:
            yield from self.little_gain(
                "MSE", errors.models[model], errors.models[self.unconstrained], errors.constant
            )
        elif self.path and self.path.shifts and self.path.spread:
            moved = self.path.shifts[model] ** 2
            yield from self.little_gain(
                "squared distance from the given predictions", moved, 0, self.path.spread**2
            )

    def selected(self, model: int) -> dict[str | None, np.ndarray | None]:
        return {None: None if self.above_median is None else np.array(self.above_median)}


def _tables(stats: SufficientStatistics, group: Group) -> list[np.ndarray]:
    """Views of its sums, each `[model, number, number]`."""
    tables = zip(stats.by_table(stats.cells(group)), stats.sides, strict=True)
    return [sums.reshape(-1, side, side) for sums, side in tables]


def _products(
    claim: Claim, stats: SufficientStatistics, group: Group
) -> dict[str, tuple[np.ndarray, int, int]]:
    """The sums that the claim reads, by their measures' names in alphabetical order, and where they are in memory."""
    found: dict[str, tuple[np.ndarray, int, int]] = {}
    for at, (table, names) in enumerate(zip(_tables(stats, group), claim.catalogue.tables, strict=True)):
        place = {name: 1 + names.index(name) for name in sorted(claim.prediction_measures & set(names))}
        found |= {f"(rows of {name})": (table, 0, 0) for name in place if at}
        found |= {name: (table, 0, own) for name, own in place.items()}
        found |= {f"{a} {b}": (table, place[a], place[b]) for a, b in combinations_with_replacement(place, 2)}
    return found


def _are_possible(table: np.ndarray, most_rows: int) -> bool:
    rows = table[:, :1, 0]
    means = table[:, 0] / np.maximum(rows, 1)
    variances = table.diagonal(axis1=1, axis2=2) / np.maximum(rows, 1) - means**2
    are_counts = (rows == rows.round()) & (rows >= 0) & (rows <= most_rows)
    return bool(
        (are_counts & (np.abs(means - 0.5) <= 0.5 + 1e-9) & (variances >= -1e-9) & (variances <= 0.5)).all()
    )


def _rough(means: Iterable[float], rows: int) -> list[float]:
    """With too few digits for one of their rows to show."""
    digits = min(max(len(str(rows)), 2), 4)
    return [float(f"{each:.{digits}g}") for each in means]
