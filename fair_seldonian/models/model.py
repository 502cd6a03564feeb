"""One model of a path, with what it needs to read new rows."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.features import Features, as_table, find_columns
from ..data.frames import as_pandas
from ..data.precision import in_precision
from ..data.sample import check_alignment, with_groups
from ..data.sensitive import KEEP, REFUSE, are_named, read_groups, sensitive_columns
from ..errors import InputError
from ..guarantee.rows import UNKNOWN
from ..spelling import fold, format_1_key, listing, matching
from .raw_forms import Forms, conformed
from .scorer import Scorer, outputs_of, tilted

_BATCH_CELLS = 50_000_000  # of the encoded matrix


def choices_digest(multipliers: Any, offsets: Any, certified: Iterable[int]) -> str:
    models = sorted({(float(multipliers[at]), float(offsets[at])) for at in certified})
    return hashlib.sha256(repr(models).encode()).hexdigest()


@dataclass(frozen=True)
class Model:
    scorer: Scorer
    multiplier: float
    classes: tuple[Any, ...]  # negative, positive; none for a regressor
    columns: tuple[str, ...]  # of X in training, in order
    has_names: bool
    sensitive_names: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]  # each sensitive column's values in training
    use_sensitive: bool
    format_version: int = 1
    offset: float = 0.0  # which keeps a selection rate
    reference: dict[str, list[Any]] | None = None  # what `reasons` compares each column with
    choices: str | None = None  # the digest of the models that were certified with it
    narrow: dict[str, str] | None = None  # the columns that were tested with fewer digits than a float64
    clip: tuple[float, float] | None = None  # a regressor's range of predictions
    unknown_groups: tuple[str, ...] = ()  # the wordings that it takes for no group, if it reads the groups

    @property
    def raw_forms(self) -> Forms:
        return getattr(self.scorer, "raw_forms", None) or {}

    @property
    def missing_groups(self) -> str:
        return KEEP if any(UNKNOWN in each for each in self.groups) else REFUSE

    def score(self, inputs: Features) -> np.ndarray:
        """Positive exactly where the decision is the positive label. A regressor's is yet to be clipped."""
        return tilted(*self.scorer.scores(inputs), self.multiplier, self.offset)

    def outputs(self, inputs: Features) -> np.ndarray:
        return outputs_of(self.score(inputs), self.clip)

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
        if self.narrow is not None:  # format 1 kept no record of the precision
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
        )
        return with_groups(features, groups.stratum, groups.strata, self._name_key)

    def _name_key(self, name: str) -> str:
        """By the rule that decided, in training, which columns of X were sensitive ones."""
        return format_1_key(name) if self.format_version == 1 else fold(name)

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
        sensitive = {self._name_key(name) for name in self.sensitive_names} if self.has_names else set()
        if read is None:
            return [
                name for name in self.columns if self.use_sensitive or self._name_key(name) not in sensitive
            ]
        ours = {name for name in read if self._name_key(name) not in sensitive}
        return [name for name in self.columns if name in ours or name in self.scorer.passed_on]

    def _training_columns(self, table: Any) -> Any:
        if not (self.has_names and isinstance(table, pd.DataFrame)):
            if table.shape[1] != len(self.columns):
                raise InputError(
                    f"X has {table.shape[1]} features, but Seldonian{'Regressor' if self.clip else 'Classifier'} "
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
