"""The comparisons that a monitor watches. Its first batch, or its model's certificate, fixes their groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from ..certificate.evidence import read_counts
from ..certificate.groups import named_in
from ..certificate.trees import read_cut, read_tree, write_cut, write_tree
from ..data.features import find_columns
from ..data.sample import Sample
from ..data.sensitive import are_named
from ..errors import InputError
from ..guarantee.cuts import Cut, Family, family_of
from ..guarantee.expression import Expression, Measure, measures_in, with_measures, worst_of
from ..guarantee.means import Group
from ..guarantee.measures import reads_labels
from ..guarantee.rows import Strata
from ..guarantee.safety import Claim
from ..guarantee.sources import sensitive_strata, without_source
from ..guarantee.tally import Tally
from ..guarantee.watching import Watched
from ..spelling import listing, matching
from .terms import refuse_unwatchable


@dataclass(frozen=True)
class Scope:
    columns: list[str]
    trees: list[Any]  # one for each comparison
    cuts: list[dict[str, Any]]
    holds_out_rows: bool = False  # one of format 2 goes on reading all

    @classmethod
    def of(cls, claim: Claim, columns: tuple[str, ...]) -> Self:
        comparisons = [
            with_measures(comparison, lambda each: replace(each, group=without_source(each.group)))
            for comparison in claim.comparisons
        ]
        for comparison in comparisons:
            refuse_unwatchable(comparison)
        return cls(
            list(columns),
            list(map(write_tree, dict.fromkeys(comparisons))),
            list(map(write_cut, claim.cuts)),
            holds_out_rows=True,
        )

    @classmethod
    def certified(cls, record: dict[str, Any]) -> tuple[Self, list[Group]]:
        """And the groups that the certificate knows."""
        evidence = read_counts(record)
        strata = sensitive_strata(evidence.tally.strata)
        scope = cls.of(evidence.claim, strata.columns)
        return scope, scope.groups_in(strata)

    @cached_property
    def comparisons(self) -> list[Expression]:
        return list(map(read_tree, self.trees))

    @cached_property
    def measures(self) -> list[Measure]:
        return measures_in(worst_of(self.comparisons))

    @property
    def reads_labels(self) -> bool:
        return any(reads_labels(each.name) for each in self.measures)

    @cached_property
    def small(self) -> tuple[Cut, ...]:
        return tuple(map(read_cut, self.cuts))

    @cached_property
    def watched(self) -> Watched:
        watched = Watched.of(self.comparisons, self.small)
        return watched if self.holds_out_rows else replace(watched, held_out=0)

    @cached_property
    def named(self) -> list[Group]:
        return named_in(self.comparisons)

    @cached_property
    def families(self) -> list[Family]:
        return list(dict.fromkeys([*((column,) for column in self.columns), *map(family_of, self.named)]))

    def too_few(self, tally: Tally) -> list[int]:
        """The measures about which these rows give no evidence."""
        rows = [tally.count(each.mean)[1][0] for each in self.measures]
        return [at for at, each in enumerate(rows) if each < self.watched.fewest_rows]

    def groups_in(self, strata: Strata) -> list[Group]:
        return [group for family in self.families for group in strata.groups(family)]

    def respelled(self, dataset: Sample, known: list[Group]) -> Sample:
        """With its sensitive columns and groups called as they were before."""
        given = list(dataset.strata.columns)
        is_by_name = (are_named(given) and are_named(self.columns)) or set(given) >= set(self.columns)
        if not is_by_name and len(given) != len(self.columns):
            raise InputError(
                f"The monitor reads the sensitive columns {listing(self.columns)}, but this batch has {len(given)}."
            )
        found = find_columns(self.columns, given, "The batch's sensitive_features") if is_by_name else given
        by_column = []
        for column, at in zip(self.columns, map(given.index, found), strict=True):
            names = {value for group in (*known, *self.named) for own, value in group if own == column}
            spelled = {
                row[at]: next(iter(matching(row[at], names)), row[at]) for row in dataset.strata.values
            }
            by_column.append([spelled[row[at]] for row in dataset.strata.values])
        values = tuple(zip(*by_column, strict=True)) if by_column else ((),) * len(dataset.strata.values)
        return replace(dataset, strata=Strata(tuple(self.columns), values))
