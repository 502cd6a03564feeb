"""What a monitor was asked to watch, and how it reads a batch. They are fixed for its life."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from ..constraints.binding import Request, requests_in
from ..constraints.builders import Definition
from ..constraints.parsing import parse_constraint
from ..constraints.text import constraint_text
from ..data.cutoffs import CutOff
from ..data.logs import check_pos_label
from ..data.sensitive import unknown_wordings
from ..data.targets import checked_range
from ..errors import InputError
from ..guarantee.expression import Expression, Measure, conjuncts, with_measures
from ..guarantee.pieces import pieces_of
from ..guarantee.watching import reversed_blocks
from ..settings import Settings, task_of
from ..spelling import value_text

_SMALLEST_ALPHA = 1e-12


@dataclass(frozen=True)
class Terms:
    """Every field is ready for JSON."""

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

    @classmethod
    def of(
        cls, settings: Settings, alpha: Any, pos_label: Any, cut_off: CutOff | None, model: str | None = None
    ) -> Self:
        if not (isinstance(alpha, Real) and _SMALLEST_ALPHA <= float(alpha) < 1):
            raise InputError(f"alpha must lie between {_SMALLEST_ALPHA:g} and 1, not {alpha!r}.")
        check_pos_label(pos_label)
        if cut_off is not None and cut_off.is_median:
            raise InputError(
                "A monitor needs the threshold that is really used. A median moves with each batch's own rows."
            )
        settings.recipe.labelling(None, pos_label)  # a regression takes none
        terms = cls(
            [_written(each) for each in requests_in(settings.constraints)],
            float(alpha),
            plain(pos_label),
            None if cut_off is None else cut_off.threshold,
            cut_off is not None and cut_off.low_is_positive,
            None if settings.y_range is None else list(checked_range(settings.y_range)),
            None if settings.costs is None else {name: float(each) for name, each in settings.costs.items()},
            settings.missing_groups,
            int(settings.seed),
            model,
            unknown_groups=None
            if settings.unknown_groups is None
            else list(unknown_wordings(settings.unknown_groups)),
        )
        for request in requests_in(settings.constraints):
            for part in () if isinstance(request, Definition) else request.parts:
                for comparison in conjuncts(part):
                    refuse_unwatchable(with_measures(comparison, terms._before_any_batch), comparison)
        return terms

    @cached_property
    def settings(self) -> Settings:
        requests = list(map(_read, self.constraints))
        return Settings(
            requests,
            seed=self.seed,
            costs=self.costs,
            task=task_of(requests, self.y_range),
            y_range=self.y_range,
            missing_groups=self.missing_groups,
        )

    @property
    def cut_off(self) -> CutOff | None:
        return None if self.threshold is None else CutOff(self.threshold, self.low_is_positive)

    def differences(self, other: "Terms") -> list[str]:
        """One that was started in Python names no columns."""
        own, theirs = (
            asdict(each)
            | {"columns": None}
            | (each.columns if each.columns and self.columns and other.columns else {})
            for each in (self, other)
        )
        return [name for name in own if own[name] != theirs[name]]

    def _before_any_batch(self, measure: Measure) -> Measure:
        """As if different groups never overlapped. Only a batch says which column a name belongs to."""
        group = (("", repr(measure.group)),) if measure.group else ()
        return replace(measure, group=group, scale=self.settings.recipe.scale_of(measure.name))


def refuse_unwatchable(comparison: Expression, as_written: Expression | None = None) -> None:
    try:
        for piece in pieces_of(comparison, reworded=True):
            reversed_blocks(piece)
    except ValueError as error:
        raise InputError(
            f"A monitor cannot watch {constraint_text(as_written or comparison)}: {error}. It takes the builders, "
            "and sums, differences, abs and single ratios of measures over groups that share no row."
        ) from None


def plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) else value_text(value)


def _written(request: Request) -> Any:
    if not isinstance(request, Definition):
        return str(request)
    intersect = request.intersect if isinstance(request.intersect, str) else bool(request.intersect)
    return {name: _nested(each, list) for name, each in asdict(request).items()} | {"intersect": intersect}


def _read(stored: Any) -> Request:
    if isinstance(stored, str):
        return parse_constraint(stored)
    return Definition(**{name: _nested(each, tuple) for name, each in stored.items()})


def _nested(value: Any, sequence: type) -> Any:
    return sequence(_nested(each, sequence) for each in value) if isinstance(value, list | tuple) else value
