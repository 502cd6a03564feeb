"""Rows with their roles, checked once, however they came."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding
from ..guarantee.groups import (
    LABEL_MISSING,
    LABELLED,
    SOURCE,
    UNLABELLED,
    GroupCounts,
    Strata,
    applicant_strata,
)
from ..guarantee.reweighting import Reweighting
from ..guarantee.rows import rows_for
from ..guarantee.safety import Claim
from ..guarantee.split import SamplingFrame, Split, digest_of, sample_seed, shuffled_order
from ..guarantee.statistics import SufficientStatistics
from ..spelling import fold, listing
from .bands import Bands
from .features import Feature, Features, group_level
from .identifiers import with_ids_marked
from .independence import FEWEST_ROWS
from .sensitive import with_copies_marked
from .targets import Target


@dataclass(frozen=True)
class Sample:
    """Made by `read_sample`. Its arrays are by row, and rows with labels come first."""

    features: Features
    labels: np.ndarray  # a row with none has the target's lowest
    target: Target
    stratum: np.ndarray
    strata: Strata  # of the sensitive and control columns: only those that occur in these rows
    table: GroupCounts  # of the table that the rows were taken from
    label_name: str  # empty if no labels were given
    is_labelled: np.ndarray | None = None  # None if all rows are
    has_label_gaps: bool = False  # its rows with no label are of the one table, and not of a second
    person: np.ndarray | None = None  # a code for each row, if people may have several
    ids: np.ndarray | None = None  # by a person's code, the id as text. Never stored.
    origin: np.ndarray | None = None  # in a table of counts, the row that each of these people came from
    # Of a rule that was made elsewhere, or else None: its decisions or predictions, or the scores to be adjusted.
    outputs: Any = None
    outputs_name: str | None = None
    scores: np.ndarray | None = None  # that those decisions were cut from
    # The classes, if the values named both, and any other kinds of decision.
    decision_kinds: tuple[Any, ...] = ()
    reweighting: Reweighting | None = None  # if the promise is about another population than these rows'
    bands: Bands = field(default_factory=dict)  # at which sensitive or control columns were cut
    notes: tuple[Finding, ...] = ()
    merged_spellings: tuple[frozenset[str], ...] = ()  # of the groups
    # By column, the shared texts behind its values, where `features` does not have them: a file's, and the groups'.
    written: dict[str, dict[str, Any]] = field(default_factory=dict)
    # A column whose name speaks against taking 1 as favourable, as was done unasked.
    adverse: str | None = None
    shuffle_digests: tuple[int, int] = (0, 0)  # its sampling frame's; rows that are taken from it have none

    _BY_ROW: ClassVar = ("labels", "is_labelled", "person", "origin", "outputs", "scores", "reweighting")

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Sample":
        rows = rows.astype(np.intp)
        stratum = self.stratum[rows]
        present = np.bincount(stratum, minlength=len(self.strata.values)) > 0
        by_row = {name: getattr(self, name) for name in self._BY_ROW}
        return replace(
            self,
            features=self.features.take(rows),
            stratum=(np.cumsum(present) - 1)[stratum],
            strata=replace(self.strata, values=tuple(compress(self.strata.values, present))),
            shuffle_digests=(0, 0),
            **{name: values[rows] for name, values in by_row.items() if values is not None},
        )

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.target.classes

    @cached_property
    def groups(self) -> tuple[np.ndarray, Strata]:
        """Each row's stratum and the strata, of the sensitive columns alone. To a model, a control is any column."""
        if not self.strata.controls:
            return self.stratum, self.strata
        place, strata = self.strata.merged(self.strata.sensitive)
        return place[self.stratum], strata

    def group_frame(self) -> pd.DataFrame:
        stratum, strata = self.groups
        table = pd.DataFrame(list(strata.values), columns=list(strata.columns))
        return table.take(stratum).reset_index(drop=True)

    @cached_property
    def weights(self) -> np.ndarray | None:
        """For selection. They sum to the number of plain rows that would say as much, which is Kish's."""
        if self.reweighting is None:
            return None
        factors = self.reweighting.factors()
        if not factors.any():
            return np.ones(len(self))
        factors = factors / factors.max()
        return factors * factors.sum() / (factors @ factors)

    @property
    def effective_size(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    @property
    def group_counts(self) -> GroupCounts:
        return GroupCounts(self.strata, np.bincount(self.stratum, self.weights, len(self.strata.values)))

    @property
    def labelled_rows(self) -> np.ndarray:
        if self.is_labelled is None:
            return np.arange(len(self))
        return np.flatnonzero(self.is_labelled)

    @cached_property
    def applicant_rows(self) -> np.ndarray:
        """Those that a selection rate is about: the unlabelled ones, if there are any."""
        stratum, strata = self.counted
        return np.flatnonzero(applicant_strata(strata)[stratum])

    @cached_property
    def sampling_frame(self) -> SamplingFrame:
        labelled = len(self) if self.has_label_gaps else len(self.labelled_rows)
        return SamplingFrame(
            labelled, len(self) - labelled, self.person, self.shuffle_digests, self.reweighting
        )

    def tested_order(self, seed: int, rows: np.ndarray | None = None) -> np.ndarray:
        """For a test of `outputs`: one of each person's rows, in a shuffle that is their own."""
        if rows is None:
            rows = np.arange(len(self))
        seed = self._own_seed(seed, rows)
        if self.person is not None:
            rows = rows[SamplingFrame(len(rows), 0, self.person[rows]).independent_rows(seed)[0]]
        return rows[shuffled_order(len(rows), seed)]

    def audited(self, seed: int) -> Split:
        """Its candidate rows choose no model. They are any that the weights' cap is taken from."""
        order = self.tested_order(seed)
        aside = 0 if self.reweighting is None else self.reweighting.set_aside(len(order))
        split = Split(order[:aside], order[aside:])
        return split.thinned(self.reweighting, self._own_seed(seed, order)) if self.reweighting else split

    def _own_seed(self, seed: int, rows: np.ndarray) -> int:
        return sample_seed(seed, digest_of(self.labels[rows], self.stratum[rows], self.outputs[rows]))

    @cached_property
    def counted(self) -> tuple[np.ndarray, Strata]:
        """Each row's stratum and the strata, as the safety test counts them: by table too, if there are two."""
        if self.is_labelled is None:
            return self.stratum, self.strata
        combined = 2 * self.stratum + self.is_labelled
        present = np.bincount(combined) > 0
        sources = (LABEL_MISSING if self.has_label_gaps else UNLABELLED, LABELLED)
        values = ((*self.strata.values[at // 2], sources[at % 2]) for at in np.flatnonzero(present))
        strata = Strata((*self.strata.columns, SOURCE), tuple(values), self.strata.controls)
        return (np.cumsum(present) - 1)[combined], strata

    def statistics(self, outputs: Any, claim: Claim) -> SufficientStatistics:
        """What the safety test may see of these rows, given `outputs[model][row]`."""
        stratum, strata = self.counted
        return SufficientStatistics.of(strata, rows_for(claim.estimands, stratum, self.labels, outputs))

    def expected_statistics(
        self, outputs: np.ndarray, claim: Claim, weights: Any = None
    ) -> SufficientStatistics:
        """Of one model, whose decisions may be chances. They describe it, and no test takes them."""
        stratum, strata = self.counted
        sums = self.target.expected_sums(stratum, self.labels, outputs, claim, weights)
        return SufficientStatistics(strata, sums, sides=claim.sides)

    def row_counts(self, claim: Claim) -> SufficientStatistics:
        """For the numbers of rows: the statistics of a model that gives the labels."""
        return self.statistics([self.target.tested_by(claim.estimands).outputs(self.labels)], claim)

    @property
    def is_sorted(self) -> bool:
        """By label and group. If their sizes were fixed too, only the features tell one sample from another."""
        changes = (self.stratum[1:] != self.stratum[:-1]) | (self.labels[1:] != self.labels[:-1])
        return int(changes.sum()) < 4 * len(self.strata.values)

    def inputs(self, use_sensitive: bool) -> Features:
        """What a model may read."""
        if use_sensitive:
            return with_groups(self.features, *self.groups)
        return self.features.without(self.strata.sensitive)

    def learnable(self, use_sensitive: bool) -> Features:
        """The inputs, with the columns marked that these rows show to be ids or copies of a group."""
        features = with_ids_marked(self.inputs(use_sensitive), self.groups[0], self.strata.columns)
        if use_sensitive:
            return features
        return with_copies_marked(features, *self.groups)

    def label_copies(self, use_sensitive: bool = False) -> list[str]:
        """The inputs that only repeat the label. With them, every measure that reads it looks perfect."""
        rows, features = self.labelled_rows, self.inputs(use_sensitive)
        labels = self.labels[rows]
        if len(rows) < FEWEST_ROWS or not labels.any():
            return []
        if len(rows) < len(self):
            features = features.take(rows)
        return [each.name for each in features.columns if self.target.is_copy(each, labels)]

    def refuse_label_copies(self) -> None:
        """For a constraint that reads the labels."""
        for name in self.label_copies():
            raise InputError(
                f"The feature {name!r} is a copy of the label {self.label_name!r}, which new rows will not have, so the "
                "constraint would not hold for them. Leave it out of X (data.drop)."
            )

    def refuse_labels_as_outputs(self) -> None:
        """Likewise. Equal values under two names may be a perfect rule."""
        if self.outputs_name == self.label_name and np.array_equal(self.outputs, self.labels):
            raise InputError(
                f"The column {self.label_name!r} is given as both the labels and the outputs, so whatever reads the labels "
                "would look perfect. Give the true outcomes, or no labels and a constraint such as demographic_parity."
            )

    def refuse_outputs_as_controls(self) -> None:
        """Within such strata, any rule is even-handed."""
        if not self.strata.controls or self.outputs is None or len(self) < FEWEST_ROWS:
            return
        stratum = self.strata.merged(self.strata.controls)[0][self.stratum]
        kinds = pd.Series(self.outputs).groupby(stratum).nunique()
        if kinds.max() == 1 and (self.outputs != self.outputs[0]).any():
            raise InputError(
                f"Within each stratum of {listing(self.strata.controls)} every row has the same outcome, so no rule could "
                "fail there. Control for what was known before the decision, and not for the decision itself."
            )

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the rows in order, with the names and classes that give them meaning."""
        digest = hashlib.sha256(repr((self.strata, [str(each) for each in self.classes])).encode())
        for column in (Feature("", self.labels), Feature("", self.stratum), *self.features.columns):
            digest.update(
                repr((column.name, None if column.levels is None else column.levels.tolist())).encode()
            )
            digest.update(np.ascontiguousarray(column.values).data)
            digest.update(b"coded" * column.is_coded)
        for name in ("is_labelled", "person"):
            if (values := getattr(self, name)) is not None:
                digest.update(name.encode() + values.tobytes())
        # With two classes, the labels' codes show which is positive.
        if len(self.classes) > 2 and self.target.positive is not None:
            digest.update(repr(self.target.positive).encode())
        if self.strata.controls:
            digest.update(repr(self.strata.controls).encode())
        if (reweighting := self.reweighting) is not None:
            digest.update(repr(reweighting[:0]).encode() + reweighting.values.tobytes())
        return digest.hexdigest()


def with_groups(
    features: Features, stratum: np.ndarray, strata: Strata, name_key: Callable[[str], str] = fold
) -> Features:
    """The features, and after them the sensitive columns as categories."""

    def column(name: str, values: list[str]) -> Feature:
        return Feature(name, stratum, np.array(list(map(group_level, values)), dtype=object))

    extra = [column(name, [row[at] for row in strata.values]) for at, name in enumerate(strata.columns)]
    if len(extra) > 1:
        extra.append(column(" & ".join(strata.columns), [" & ".join(row) for row in strata.values]))
    return features.joined(extra, name_key)
