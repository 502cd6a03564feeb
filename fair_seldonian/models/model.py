"""One model of a path, with what it needs to read new rows."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.features import Features, as_pandas, as_table, check_alignment, find_columns, in_precision
from ..data.sample import Sample, with_groups
from ..data.sensitive import are_named, read_groups, sensitive_columns
from ..data.targets import Target, stored_target
from ..declarations import KEEP, REFUSE
from ..errors import InputError
from ..guarantee.groups import UNKNOWN
from ..spelling import fold, listing, matching
from .adjustments import Limits, ScoreReadingAdjustment, shift_of, tilted
from .column_forms import Forms, conformed
from .group_cut_offs import GroupCutOffs
from .scorers import AdjustedScorer, Scorer

_BATCH_CELLS = 50_000_000  # of the encoded matrix
# The fields that a definition holds as they are. One of an earlier format may lack those with defaults.
_PLAIN_FIELDS = (
    *("multiplier", "has_names", "use_sensitive", "offset", "max_shift"),
    *("spellings", "reference", "choices", "narrow", "bands"),
)


def definition_digest(definition: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()


def choices_digest(multipliers: Any, offsets: Any, certified: Iterable[int]) -> str:
    models = sorted({(float(multipliers[at]), float(offsets[at])) for at in certified})
    return hashlib.sha256(repr(models).encode()).hexdigest()


@dataclass(frozen=True)
class Model:
    scorer: Scorer
    multiplier: float
    target: Target  # its classes, or its range of predictions
    columns: tuple[str, ...]  # of X in training, in order
    has_names: bool
    sensitive_names: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]  # each sensitive column's values in training
    use_sensitive: bool
    offset: float = 0.0  # which keeps a selection rate
    limits: Limits | None = None  # of an adjustment
    max_shift: float | None = None  # that set them
    group_cut_offs: GroupCutOffs | None = None  # in place of the tilt
    spellings: dict[str, Any] | None = None  # of each column's categories, as they were met, for SQL
    reference: dict[str, list[Any]] | None = None  # what `reasons` compares each column with
    choices: str | None = None  # the digest of the models that were certified with it
    # The columns that were tested with fewer digits than a float64, if known.
    narrow: dict[str, str] | None = None
    unknown_groups: tuple[str, ...] = ()  # the wordings that it takes for no group, if it reads the groups
    bands: dict[str, list[float]] = field(default_factory=dict)  # the cuts of sensitive or control columns
    name_key: Callable[[str], str] = fold  # by which the sensitive columns were found among those of X
    # As its certificate binds it, once it is certified.
    definition: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_definition(cls, definition: dict[str, Any], scorer: Scorer) -> "Model":
        return cls(
            scorer,
            target=stored_target(definition),
            columns=tuple(definition["columns"]),
            sensitive_names=tuple(definition["sensitive_names"]),
            groups=tuple(map(tuple, definition["groups"])),
            limits=definition.get("limits") and Limits(*definition["limits"]),
            group_cut_offs=definition.get("group_cut_offs")
            and GroupCutOffs.from_list(definition["group_cut_offs"]),
            unknown_groups=tuple(definition.get("unknown_groups", ())),
            **{name: definition[name] for name in _PLAIN_FIELDS if name in definition},
            definition=definition,
        )

    def defined(self) -> "Model":
        """With the definition that a certificate can bind."""
        definition = {
            **self.target.definition(),
            "columns": list(self.columns),
            "sensitive_names": list(self.sensitive_names),
            "groups": [list(values) for values in self.groups],
            "limits": self.limits and list(self.limits),
            "group_cut_offs": self.group_cut_offs and self.group_cut_offs.to_list(),
            "unknown_groups": list(self.unknown_groups),
            **{name: getattr(self, name) for name in _PLAIN_FIELDS},
            "encoder": self.scorer.encoder.to_list(),
            **self.scorer.definition(),
        }
        return replace(self, definition=definition)

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.target.classes

    @property
    def digest(self) -> str:
        return definition_digest(self.definition)

    def moved(self, multiplier: float, offset: float) -> "Model":
        """Another model of its path."""
        place = {"multiplier": multiplier, "offset": offset}
        return replace(self, multiplier=multiplier, offset=offset, definition=self.definition | place)

    @property
    def reads_groups(self) -> bool:
        return self.use_sensitive or self.scorer.reads_groups(self.sensitive_names)

    @property
    def raw_forms(self) -> Forms:
        return getattr(self.scorer, "raw_forms", None) or {}

    @property
    def missing_groups(self) -> str:
        return KEEP if any(UNKNOWN in each for each in self.groups) else REFUSE

    def score(self, inputs: Features) -> np.ndarray:
        """Positive exactly where the decision is the positive label. A regressor's is yet to be clipped.

        With several classes it has a column for each, and the highest decides.
        """
        if self.group_cut_offs is not None:
            return self.scorer.cut_at(inputs, self.group_cut_offs.by_row(inputs))
        return tilted(*self.scorer.scores(inputs), self.multiplier, self.offset, self.limits)

    def require_one_score(self, wanted: str) -> None:
        if len(self.classes) > 2:
            raise InputError(
                f"A model of several classes has no {wanted}: those rest on one score. It gives decisions alone."
            )

    @property
    def adjusted_scorer(self) -> AdjustedScorer:
        """Refuses a model that is no cut-off on a user's own score."""
        self.require_one_score("cut-offs")
        if not isinstance(self.scorer, AdjustedScorer):
            raise InputError(
                "Cut-offs are on the score of a classifier that was trained elsewhere (prefit, or score_column). This "
                "model has no such score: use predict."
            )
        if isinstance(self.scorer.adjustment, ScoreReadingAdjustment):
            raise InputError(
                "This model was stored in format 2, whose adjustment reads the score, so a row has no one cut-off. "
                "Use predict, or train it again on fresh rows."
            )
        return self.scorer

    def cut_offs(self, inputs: Features) -> np.ndarray:
        """On the user's own scale."""
        scorer = self.adjusted_scorer
        score, decided = scorer.own_scores(inputs), self.score(inputs) > 0
        cut_offs = scorer.own_at(self.shift(scorer.tilt(inputs)))
        if self.group_cut_offs is not None:
            by_group = self.group_cut_offs.by_row(inputs)
            cut_offs = np.where(np.isnan(by_group), scorer.own_at(np.zeros(1)), by_group)
        # Rounding, or an estimator's own way with a tie, may leave a score on the wrong side.
        is_at_least = decided != scorer.low_is_positive
        return np.where(
            is_at_least, np.minimum(cut_offs, score), np.maximum(cut_offs, np.nextafter(score, np.inf))
        )

    def shift(self, tilt: np.ndarray) -> np.ndarray:
        """What is taken from the base of a row with this tilt."""
        return shift_of(tilt, self.multiplier, self.offset, self.limits)

    def plain_cut_off(self) -> float:
        """On the user's own scale, if the tilt reads no column or is not used."""
        scorer = self.adjusted_scorer
        tilt = scorer.tilt(Features((), 1)) if self.multiplier else np.zeros(1)
        return float(scorer.own_at(self.shift(tilt))[0])

    def outputs(self, inputs: Features) -> np.ndarray:
        return self.target.outputs(self.score(inputs))

    def score_in_batches(self, inputs: Features) -> np.ndarray:
        rows, step = np.arange(inputs.n_rows), _BATCH_CELLS // self.scorer.encoder.width + 1
        return np.concatenate([self.score(inputs.take(rows[at : at + step])) for at in rows[::step]])

    def read(self, X: Any, sensitive_features: Any) -> Features:
        return self.inputs(*self.columns_in(X, sensitive_features))

    def columns_in(self, X: Any, sensitive_features: Any) -> tuple[Any, dict[str, Any]]:
        """The table that it reads, and the sensitive columns that it does."""
        table = as_table(X, self.columns[0] if len(self.columns) == 1 else None)
        if len(table) == 0:
            raise InputError("There are no rows: found 0 sample(s).")
        own = self._training_columns(table)
        if not self.use_sensitive or not self.sensitive_names:
            return own, {}
        columns = self._sensitive_columns(table, sensitive_features)
        check_alignment({"X": X} | columns)
        return own, columns

    def inputs(self, table: Any, sensitive: dict[str, Any]) -> Features:
        if self.narrow is not None:
            table = in_precision(table, self.narrow)
        features = Features.read(conformed(table, self.raw_forms) if self.raw_forms else table)
        if not sensitive:
            return features
        groups = read_groups(
            sensitive,
            features.n_rows,
            self._known_group,
            missing_groups=self.missing_groups,
            unknown_groups=self.unknown_groups,
            bands=self.bands,
        )
        return with_groups(features, groups.stratum, groups.strata, self.name_key)

    def _known_group(self, column: str, value: str) -> str:
        """A group that the model does not know would silently lose its correction, so it is an error."""
        known = self.groups[self.sensitive_names.index(column)]
        matches = matching(value, known)
        if len(matches) != 1:
            raise InputError(
                f"The model reads {column!r} and knows the groups {listing(filter(None, known))}, but not "
                f"{repr(value) if value else 'a missing one'}."
            )
        return matches[0]

    @property
    def needed_columns(self) -> list[str]:
        """The columns of X that predictions depend on."""
        read = self.scorer.columns
        sensitive = set()
        if self.has_names:
            sensitive = set(map(self.name_key, self.sensitive_names))
        if read is None:
            return [
                name for name in self.columns if self.use_sensitive or self.name_key(name) not in sensitive
            ]
        ours = {name for name in read if self.name_key(name) not in sensitive}
        return [name for name in self.columns if name in ours or name in self.scorer.passed_on]

    def _training_columns(self, table: Any) -> Any:
        if not (self.has_names and isinstance(table, pd.DataFrame)):
            if table.shape[1] != len(self.columns):
                raise InputError(
                    f"X has {table.shape[1]} features, but Seldonian{self.target.estimator_kind.title()} "
                    f"is expecting {len(self.columns)} features as input."
                )
            if not self.has_names:
                return np.asarray(table)
            table = pd.DataFrame(table, columns=list(self.columns)).infer_objects()
        needed = self.needed_columns
        # A pipeline may pick by a label that is not text, so a column keeps its label where it can.
        found = table[find_columns(needed, list(table.columns), "X")]
        return found.set_axis(
            [a if str(a) == b else b for a, b in zip(found.columns, needed, strict=True)], axis=1
        )

    def _sensitive_columns(self, table: Any, given: Any) -> dict[str, Any]:
        if given is None and not isinstance(table, pd.DataFrame):
            raise InputError("This model was trained with use_sensitive=True: pass sensitive_features=.")
        columns = dict(table.items()) if given is None else sensitive_columns(given)
        names = list(self.sensitive_names)
        by_name = isinstance(as_pandas(given) if are_named(names) else given, pd.DataFrame | dict)
        if given is not None and len(columns) == len(names) and not by_name:
            return dict(zip(names, columns.values(), strict=True))
        found = find_columns(names, list(columns), "sensitive_features (or X), which this model reads,")
        return {name: columns[label] for name, label in zip(names, found, strict=True)}


_FIRST_ROWS, _MOST_ROWS = 12, 100  # that are scored alone
_COMMON_VALUES, _ROWS_OF_A_VALUE = 5, 3
_NOT_FIXED = (
    "The estimator decided the same rows differently when asked again in other batches. Its "
    "predictions are random or depend on other rows, so no certificate could describe them."
)


def require_fixed_outputs(model: Model, rows: Sample, tested: np.ndarray) -> None:
    """The promise is about a fixed function of one row, and a user's estimator need not be one."""
    # Rows are grouped by output, the batches least like the one that was tested.
    is_high = model.target.as_binary(tested) > 0
    for batch in (np.flatnonzero(is_high)[::-1], np.flatnonzero(~is_high)[::-1]):
        if len(batch):
            again = model.outputs(rows.take(batch).inputs(model.use_sensitive))
            if not np.allclose(again, tested[batch], **model.target.tolerance(tested)):
                raise InputError(_NOT_FIXED)


def require_lone_scores(model: Model, tested: Features) -> None:
    """Large batches hide a step that numbers the categories that it sees, or fills gaps from them."""
    together = model.score(tested)
    for row in _varied_rows(tested):
        # Twice, since some estimators cannot take one row.
        alone = model.score(tested.take(np.array([row, row])))
        if not np.allclose(alone, together[row], **model.target.tolerance(together)):
            raise InputError(_NOT_FIXED)


def _varied_rows(features: Features) -> np.ndarray:
    """A few with each column's gaps and with each of its common values, the commoner values first."""
    is_chosen = np.arange(features.n_rows) < _FIRST_ROWS
    wanted = [(0, np.flatnonzero(np.isnan(column.values))) for column in features.columns]
    for column in features.columns:
        values, counts = np.unique(column.values, return_counts=True)
        for rank, at in enumerate(np.argsort(-counts, kind="stable")[:_COMMON_VALUES]):
            if counts[at] >= _ROWS_OF_A_VALUE:
                wanted.append((rank, np.flatnonzero(column.values == values[at])))
    for _, rows in sorted(wanted, key=lambda each: each[0]):
        lacking = min(_ROWS_OF_A_VALUE - is_chosen[rows].sum(), _MOST_ROWS - is_chosen.sum())
        is_chosen[rows[~is_chosen[rows]][: max(lacking, 0)]] = True
    return np.flatnonzero(is_chosen)
