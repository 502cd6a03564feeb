"""What a regressor's certificate says besides its measures: squared errors and shifts. None of it affects a verdict."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..guarantee.pools import FEWEST_PEOPLE
from ..guarantee.rows import ValueRows
from ..guarantee.sources import applicant_strata, labelled_strata, sensitive_strata
from ..guarantee.tally import Tally
from ..selection.candidate import Candidate
from ..spelling import listing
from .trace import READING_GROUPS

_ARRAYS = ("multipliers", "offsets", "shifts")


def _rough(values: Any, rows: int) -> list[float]:
    """Means, with too few digits for one of their rows to show."""
    return [float(f"{each:.{min(max(len(str(rows)), 2), 4)}g}") for each in values]


def squared_errors(tally: Tally) -> dict[str, Any] | None:
    """On the labelled rows: each model's MSE, and that of the best constant."""
    rows = tally.rows
    assert isinstance(rows, ValueRows)
    labelled = labelled_strata(tally.strata)[rows.stratum]
    if labelled.sum() < FEWEST_PEOPLE:
        return None
    labels = rows.labels[labelled]
    by_model = (np.mean((each[labelled] - labels) ** 2) for each in rows.predictions)
    return {"models": _rough(by_model, len(labels)), "constant": _rough([labels.var()], len(labels))[0]}


@dataclass(frozen=True)
class ValueTrace:
    """Arrays by model."""

    multipliers: np.ndarray
    offsets: np.ndarray
    shifts: np.ndarray  # the mean distance of its predictions from the unconstrained model's
    is_given: bool
    reads_groups: bool

    @classmethod
    def of(cls, candidate: Candidate, tally: Tally, *, is_given: bool, reads_groups: bool) -> Self:
        path, rows = candidate.path, tally.rows
        assert isinstance(rows, ValueRows)
        own, start = applicant_strata(tally.strata)[rows.stratum], rows.predictions[path.unconstrained]
        shifts = _rough((np.abs(each - start)[own].mean() for each in rows.predictions), own.sum())
        return cls(path.multipliers, path.offsets, np.array(shifts), is_given, reads_groups)

    def only(self, models: np.ndarray) -> Self:
        return replace(self, **{name: getattr(self, name)[models] for name in _ARRAYS})

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {name: getattr(self, name).tolist() for name in _ARRAYS}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], tally: Tally, unconstrained: int) -> Self:
        fields: dict[str, Any] = stored | {name: np.array(stored[name], dtype=float) for name in _ARRAYS}
        if any(fields[name].shape != (len(tally.counts),) or fields[name][unconstrained] for name in _ARRAYS):
            raise ValueError("the path does not fit the sums")
        if not all(np.isfinite(fields[name]).all() for name in _ARRAYS):
            raise ValueError("the path holds something that is not a number")
        return cls(**fields)

    def findings(self, tally: Tally, model: int) -> dict[str, Any]:
        columns = sensitive_strata(tally.strata).columns
        whose = "the given model" if self.is_given else "the unconstrained model"
        learned = "shifts each prediction by the columns that it reads."
        if columns:
            learned = (
                f"is learned from the groups ({listing(columns)}). It {learned[:-1]}, and so may act through "
                "proxies for the groups."
            )
        if self.multipliers[model]:
            said = [
                f"The adjustment {learned}",
                f"It moved the predictions of {whose} by {self.shifts[model]:.3g} on average.",
            ]
        else:
            said = [
                f"The predictions are those of {whose}, clipped to the range.",
                f"In its alternatives, the adjustment {learned}",
            ]
        return {
            "outcomes": {"shift": float(self.shifts[model])},
            "disclosure": said + [READING_GROUPS] * self.reads_groups,
        }


def error_findings(
    errors: dict[str, Any] | None, model: int, unconstrained: int | None
) -> dict[str, float | None]:
    if errors is None:
        return dict.fromkeys(("model", "unconstrained", "constant"))
    return {
        "model": errors["models"][model],
        "unconstrained": None if unconstrained is None else errors["models"][unconstrained],
        "constant": errors["constant"],
    }


def about_the_error(errors: dict[str, Any] | None, model: int) -> list[str]:
    if errors is None or errors["models"][model] < errors["constant"]:
        return []
    return [
        f"The model predicts no better than one constant for everyone: its MSE is {errors['models'][model]:.4g}, and "
        f"the constant's {errors['constant']:.4g}. A constant need not meet the constraints."
    ]
