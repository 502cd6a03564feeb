"""What a monitor watches, and how it reads a batch. They are fixed for its life."""

from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any, Self

import numpy as np

from ..certificate.coverage import named_in
from ..certificate.record import CertificateRecord
from ..certificate.serialization import (
    read_catalogue,
    read_evidence,
    read_exclusion,
    read_tree,
    write_catalogue,
    write_exclusion,
    write_own_measure,
    write_tree,
)
from ..constraints.builders import Definition
from ..constraints.formulas import constraint_text, parsed
from ..constraints.resolution import Request, own_measures_in, requests_in
from ..data.features import find_columns
from ..data.labels import checked_range
from ..data.outputs import check_pos_label
from ..data.sample import Sample
from ..data.sensitive import are_named, unknown_wordings
from ..declarations import OPTIONS
from ..errors import InputError
from ..guarantee.expression import (
    Estimand,
    Expression,
    conjuncts,
    estimands_in,
    leaves,
    with_estimands,
    worst_of,
)
from ..guarantee.groups import ExcludedGroups, Grouping, Strata, grouping_of, without_source
from ..guarantee.hypotheses import hypotheses_of
from ..guarantee.means import Group
from ..guarantee.measures import MEASURES, Catalogue, OwnMeasure
from ..guarantee.safety import Claim
from ..guarantee.sequential import Watched, reversed_blocks
from ..guarantee.statistics import SufficientStatistics
from ..options import Options
from ..spelling import listing, matching, value_text

_SMALLEST_ALPHA = 1e-12


@dataclass(frozen=True)
class Terms:
    """Every field but the last is ready for JSON."""

    constraints: list[Any]  # each a formula's text, or a builder's fields
    alpha: float
    pos_label: Any
    threshold: float | None
    low_is_positive: bool
    y_range: list[float] | None
    costs: dict[str, float] | None
    missing_groups: str
    seed: int
    model: str | None = None  # its digest
    columns: dict[str, str | None] | None = None  # that the command reads, by their keys
    unknown_groups: list[str] | None = None  # None for the usual wordings
    bands: dict[str, list[float]] | None = None
    own_measures: list[dict[str, Any]] | None = None
    code: tuple[OwnMeasure, ...] = field(default=(), compare=False)  # of those, which is not stored

    @classmethod
    def of(cls, options: Options, alpha: Any, model: str | None = None) -> Self:
        if not (isinstance(alpha, Real) and _SMALLEST_ALPHA <= float(alpha) < 1):
            raise InputError(f"alpha must lie between {_SMALLEST_ALPHA:g} and 1, not {alpha!r}.")
        check_pos_label(options.pos_label)
        options.specification.check_constraint_is_given()
        cut_off, unknown = options.cut_off, options.unknown_groups
        if cut_off is not None and cut_off.is_median:
            raise InputError(
                "A monitor needs the threshold that is really used. A median moves with each batch's own rows."
            )
        own = own_measures_in(options.constraints)
        terms = cls(
            [_written(each) for each in requests_in(options.constraints)],
            float(alpha),
            plain(options.pos_label),
            None if cut_off is None else cut_off.threshold,
            cut_off is not None and cut_off.low_is_positive,
            None if options.y_range is None else list(checked_range(options.y_range)),
            None if options.costs is None else {name: float(each) for name, each in options.costs.items()},
            options.missing_groups,
            options.seed,
            model,
            unknown_groups=None if unknown is None else list(unknown_wordings(unknown)),
            bands={name: list(map(float, edges)) for name, edges in (options.bands or {}).items()} or None,
            own_measures=list(map(write_own_measure, own)) or None,
            code=own,
        )
        formulas = (each for each in requests_in(options.constraints) if not isinstance(each, Definition))
        for formula in formulas:
            for comparison in chain.from_iterable(map(conjuncts, formula.parts)):
                # One with any other measure waits for the classes.
                if all(each.name in MEASURES for each in leaves(comparison)):
                    refuse_unwatchable(with_estimands(comparison, terms._before_any_batch), comparison)
        return terms

    @property
    def stored(self) -> dict[str, Any]:
        return stored_fields(self)

    @cached_property
    def options(self) -> Options:
        stored = {name: value for name, value in self.stored.items() if name in OPTIONS}
        own = _with_code(read_catalogue([], self.own_measures or []), self.code).own
        stored["constraints"] = [_read(each, own) for each in self.constraints]
        return Options(**stored, random_state=self.seed, is_audit=True)

    def differences(self, other: "Terms") -> list[str]:
        """One that was started in Python names no columns."""
        own, theirs = self.stored, other.stored
        del own["columns"], own["own_measures"]  # the scope knows each of those by its values
        if self.columns and other.columns:
            own |= self.columns
            theirs |= other.columns
        return [name for name in own if own[name] != theirs[name]]

    def _before_any_batch(self, measure: Estimand) -> Estimand:
        """As if different groups never overlapped. Only a batch says which column a name belongs to."""
        group = (("", repr(measure.group)),) if measure.group else ()
        return replace(measure, group=group, scale=self.options.specification.scale_of(measure.name))


def refuse_unwatchable(comparison: Expression, as_written: Expression | None = None) -> None:
    try:
        for hypothesis in hypotheses_of(comparison, reworded=True):
            reversed_blocks(hypothesis)
    except ValueError as error:
        raise InputError(
            f"A monitor cannot watch {constraint_text(as_written or comparison)}: {error}. It takes the builders, "
            "and sums, differences, abs and single ratios of measures over groups that share no row."
        ) from None


def stored_fields(part: Any) -> dict[str, Any]:
    return {each.name: getattr(part, each.name) for each in fields(part) if each.compare}


def plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return value
    return value_text(value)


def _written(request: Request) -> Any:
    if not isinstance(request, Definition):
        return str(request)
    written = {name: _nested(each, list) for name, each in asdict(request).items()}
    if not isinstance(request.intersect, str):
        written["intersect"] = bool(request.intersect)
    return written


def _read(stored: Any, own: tuple[OwnMeasure, ...]) -> Request:
    if isinstance(stored, str):
        return parsed(stored, own)
    return Definition(**{name: _nested(each, tuple) for name, each in stored.items()})


def _with_code(catalogue: Catalogue, code: tuple[OwnMeasure, ...]) -> Catalogue:
    values = {each.name: each.values for each in code}
    return replace(
        catalogue, own=tuple(replace(each, values=values.get(each.name)) for each in catalogue.own)
    )


def _nested(value: Any, sequence: type) -> Any:
    if isinstance(value, list | tuple):
        return sequence(_nested(each, sequence) for each in value)
    return value


@dataclass(frozen=True)
class Scope:
    columns: list[str]  # the sensitive ones, and then the controls
    trees: list[Any]  # one for each comparison
    cuts: list[dict[str, Any]]  # the excluded groups
    holds_out_rows: bool = True  # where measures overlap
    controls: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # these two are its catalogue's
    own_measures: list[dict[str, Any]] = field(default_factory=list)
    code: tuple[OwnMeasure, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, claim: Claim, strata: Strata) -> Self:
        comparisons = [
            with_estimands(comparison, lambda each: replace(each, group=without_source(each.group)))
            for comparison in claim.comparisons
        ]
        for comparison in comparisons:
            refuse_unwatchable(comparison)
        return cls(
            [*strata.sensitive, *strata.controls],
            list(map(write_tree, dict.fromkeys(comparisons))),
            list(map(write_exclusion, claim.exclusions)),
            controls=list(strata.controls),
            code=claim.catalogue.own,
            **write_catalogue(claim.catalogue),
        )

    @classmethod
    def certified(cls, record: CertificateRecord) -> tuple[Self, list[Group]]:
        """And the groups that the certificate knows."""
        evidence = read_evidence(record)
        scope = cls.of(evidence.claim, evidence.stats.strata)
        return scope, scope.groups_in(evidence.stats.strata)

    @property
    def sensitive(self) -> list[str]:
        return [name for name in self.columns if name not in self.controls]

    @cached_property
    def catalogue(self) -> Catalogue:
        return _with_code(read_catalogue(self.classes, self.own_measures), self.code)

    @cached_property
    def comparisons(self) -> list[Expression]:
        return [read_tree(each, self.catalogue) for each in self.trees]

    @cached_property
    def hypotheses(self) -> list[Expression]:
        """In the order of `watched`."""
        return [each for tree in self.comparisons for each in hypotheses_of(tree, reworded=True)]

    @cached_property
    def measures(self) -> list[Estimand]:
        return estimands_in(worst_of(self.comparisons))

    @property
    def reads_labels(self) -> bool:
        return any(each.measure.reads_labels for each in self.measures)

    @cached_property
    def small(self) -> tuple[ExcludedGroups, ...]:
        return tuple(map(read_exclusion, self.cuts))

    @cached_property
    def watched(self) -> Watched:
        watched = Watched.of(self.comparisons, self.small)
        return watched if self.holds_out_rows else replace(watched, held_out=0)

    @cached_property
    def named(self) -> list[Group]:
        return named_in(self.comparisons)

    @cached_property
    def groupings(self) -> list[Grouping]:
        return list(dict.fromkeys([*((column,) for column in self.columns), *map(grouping_of, self.named)]))

    def too_few(self, stats: SufficientStatistics) -> list[int]:
        """The measures about which these rows give no evidence."""
        rows = [stats.count(each.mean)[1][0] for each in self.measures]
        return [at for at, each in enumerate(rows) if each < self.watched.fewest_rows]

    def groups_in(self, strata: Strata) -> list[Group]:
        return [group for grouping in self.groupings for group in strata.groups(grouping)]

    def respelled(self, sample: Sample, known: list[Group]) -> Sample:
        """With its sensitive columns and groups called as they were before."""
        strata = sample.strata
        found = _found(self.sensitive, list(strata.sensitive), "sensitive")
        found += _found(self.controls, list(strata.controls), "control")
        by_column = []
        for column, at in zip(self.columns, map(strata.columns.index, found), strict=True):
            names = {value for group in (*known, *self.named) for own, value in group if own == column}
            spelled = {row[at]: next(iter(matching(row[at], names)), row[at]) for row in strata.values}
            by_column.append([spelled[row[at]] for row in strata.values])
        values = tuple(tuple(column[at] for column in by_column) for at in range(len(strata.values)))
        return replace(sample, strata=Strata(tuple(self.columns), values, tuple(self.controls)))


def _found(wanted: list[str], given: list[str], role: str) -> list[str]:
    """By name, or else in order."""
    have_names = are_named(given) and are_named(wanted)
    if len(given) == len(wanted) and not have_names and set(given) != set(wanted):
        return given
    if bool(given) != bool(wanted) or not (set(given) >= set(wanted) or have_names):
        read = f"the {role} columns {listing(wanted)}" if wanted else f"no {role} column"
        raise InputError(f"The monitor reads {read}, but this batch has {len(given)}.")
    return find_columns(wanted, given, f"The batch's {role}_features")
