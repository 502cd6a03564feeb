"""What a certificate keeps of the path besides its counts, to say what each model costs and changes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..guarantee.cells import DECIDED_POSITIVE
from ..guarantee.pools import FEWEST_PEOPLE
from ..guarantee.rows import Rows
from ..guarantee.sources import labelled_strata
from ..guarantee.tally import Tally
from ..selection.candidate import Candidate
from ..selection.objective import Objective
from .pooled import check_pooled

READING_GROUPS = (
    "The model reads a person's group when it decides. Some laws forbid that, even to make decisions fairer."
)
_ARRAYS = ("multipliers", "offsets", "gained", "candidate_cells")


@dataclass(frozen=True)
class Trace:
    """Arrays by model."""

    multipliers: np.ndarray
    offsets: np.ndarray
    # By stratum or pool: the rows that it decides positive, and the unconstrained model negative.
    gained: np.ndarray
    candidate_cells: np.ndarray | None  # of the labelled candidate rows, if no safety row has a label
    objective: Objective
    is_given: bool  # the unconstrained model is the user's own rule
    reads_groups: bool

    @classmethod
    def of(cls, candidate: Candidate, tally: Tally, *, is_given: bool, reads_groups: bool) -> "Trace":
        path, rows, labelled = candidate.path, tally.rows, labelled_strata(candidate.strata)
        assert isinstance(rows, Rows) and candidate.objective
        refused = ~rows.decisions[path.unconstrained]
        gained = tally.count_by_part(rows.stratum, (each & refused for each in rows.decisions))
        are_enough = path.counts[0, labelled].sum() >= FEWEST_PEOPLE
        only_candidates = are_enough and not labelled_strata(tally.strata).any()
        cells = path.counts[:, labelled].sum(axis=1) if only_candidates else None
        return cls(path.multipliers, path.offsets, gained, cells, candidate.objective, is_given, reads_groups)

    def only(self, models: np.ndarray) -> "Trace":
        return replace(
            self, **{name: each[models] for name in _ARRAYS if (each := getattr(self, name)) is not None}
        )

    def lost(self, tally: Tally, unconstrained: int) -> np.ndarray:
        """As `gained`, the other way."""
        positive = tally.parts[..., sorted(DECIDED_POSITIVE)].sum(axis=-1)
        return self.gained - (positive - positive[unconstrained])

    def to_dict(self) -> dict[str, Any]:
        arrays = {name: None if (each := getattr(self, name)) is None else each.tolist() for name in _ARRAYS}
        return vars(self) | arrays | {"objective": dict(vars(self.objective))}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], tally: Tally, unconstrained: int) -> "Trace":
        arrays = {name: None if stored[name] is None else np.array(stored[name]) for name in _ARRAYS}
        fields: dict[str, Any] = stored | arrays | {"objective": Objective(**stored["objective"])}
        trace = cls(**fields)
        models, refused = (
            len(tally.counts),
            tally.parts.sum(axis=-1) - tally.parts[..., sorted(DECIDED_POSITIVE)].sum(axis=-1),
        )
        if not (
            trace.multipliers.shape == trace.offsets.shape == (models,)
            and np.isfinite(np.r_[trace.multipliers, trace.offsets].astype(float)).all()
            and trace.multipliers[unconstrained] == trace.offsets[unconstrained] == 0
            and (trace.candidate_cells is None or (trace.candidate_cells >= 0).all())
            and trace.gained.shape == refused.shape
            and (trace.gained.dtype.kind == "i" or not trace.gained.size)
            and not trace.gained[unconstrained].any()
            and (trace.gained >= 0).all()
            and (trace.gained <= refused[unconstrained]).all()
            and (trace.lost(tally, unconstrained) >= 0).all()
            and (trace.lost(tally, unconstrained) <= refused).all()
        ):
            raise ValueError("the path's changed decisions do not fit its counts")
        if tally.pools is not None:
            check_pooled(tally.pools, trace.gained.T)
        return trace
