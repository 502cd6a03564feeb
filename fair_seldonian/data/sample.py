"""Checked rows: features, labels and groups, matched by position."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..guarantee.cuts import Census
from ..guarantee.rows import Rows, Strata, ValueRows
from ..guarantee.safety import Claim
from ..guarantee.sources import LABELLED, SOURCE, UNLABELLED, applicant_strata
from ..guarantee.split import Roster
from ..guarantee.tally import Tally
from ..spelling import fold, listing
from .features import Feature, Features
from .frames import as_pandas
from .labels import read_labels
from .people import person_codes, person_keys, refuse_repeats
from .sensitive import REFUSE, read_groups, sensitive_columns
from .targets import read_targets
from .unlabelled import Unlabelled


@dataclass(frozen=True)
class Sample:
    features: Features
    labels: np.ndarray  # 0 and 1, or numbers in `y_range`
    classes: tuple[Any, ...]  # negative, positive; none for a regression
    stratum: np.ndarray
    strata: Strata  # only those that occur in these rows
    table: Census  # of the table that the rows were taken from
    label_name: str
    notes: tuple[str, ...] = ()
    merged_spellings: tuple[frozenset[str], ...] = ()  # of the groups
    is_labelled: np.ndarray | None = (
        None  # None if the table has no unlabelled rows. Theirs is the lowest label.
    )
    person: np.ndarray | None = None  # a code for each row, if people may have several
    y_range: tuple[float, float] | None = None
    ids: np.ndarray | None = None  # by a person's code, the id as text. Never stored.

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Sample":
        rows = rows.astype(np.intp)
        stratum = self.stratum[rows]
        present = np.bincount(stratum, minlength=len(self.strata.values)) > 0
        values = tuple(value for value, occurs in zip(self.strata.values, present, strict=True) if occurs)
        return replace(
            self,
            features=self.features.take(rows),
            labels=self.labels[rows],
            stratum=(np.cumsum(present) - 1)[stratum],
            strata=Strata(self.strata.columns, values),
            is_labelled=None if self.is_labelled is None else self.is_labelled[rows],
            person=None if self.person is None else self.person[rows],
        )

    @property
    def census(self) -> Census:
        return Census(self.strata, np.bincount(self.stratum, minlength=len(self.strata.values)))

    @property
    def labelled_rows(self) -> np.ndarray:
        return np.arange(len(self)) if self.is_labelled is None else np.flatnonzero(self.is_labelled)

    @cached_property
    def applicant_rows(self) -> np.ndarray:
        """Those that a selection rate is about: the unlabelled ones, if there are any."""
        return np.flatnonzero(applicant_strata(self.counted[1])[self.counted[0]])

    @cached_property
    def roster(self) -> Roster:
        labelled = len(self) if self.is_labelled is None else int(self.is_labelled.sum())
        return Roster(labelled, len(self) - labelled, self.person)

    @cached_property
    def counted(self) -> tuple[np.ndarray, Strata]:
        """Each row's stratum and the strata, as the safety test counts them: by table too, if there are two."""
        if self.is_labelled is None:
            return self.stratum, self.strata
        combined = 2 * self.stratum + self.is_labelled
        present = np.bincount(combined) > 0
        values = (
            (*self.strata.values[at // 2], (UNLABELLED, LABELLED)[at % 2]) for at in np.flatnonzero(present)
        )
        return (np.cumsum(present) - 1)[combined], Strata((*self.strata.columns, SOURCE), tuple(values))

    def tally(self, outputs: Any, claim: Claim) -> Tally:
        """What the safety test may see of these rows, given `outputs[model][row]`."""
        stratum, strata = self.counted
        if self.y_range is None:
            decisions = np.fromiter(outputs, (outputs[0].dtype, (len(self),)), len(outputs))
            return Tally.of(strata, Rows(stratum, self.labels, decisions))
        return Tally.of(strata, ValueRows(stratum, self.labels, outputs, claim.ranges, claim.statistics))

    def any_tally(self, claim: Claim) -> Tally:
        """For the numbers of rows: as if a model gave the labels."""
        return self.tally([self.labels > 0 if self.y_range is None else self.labels], claim)

    def inputs(self, use_sensitive: bool) -> Features:
        """What a model may read."""
        if use_sensitive:
            return with_groups(self.features, self.stratum, self.strata)
        return self.features.without(self.strata.columns)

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
        return digest.hexdigest()


def with_groups(
    features: Features, stratum: np.ndarray, strata: Strata, name_key: Callable[[str], str] = fold
) -> Features:
    """The features, and after them the sensitive columns as categories."""

    def column(name: str, values: list[str]) -> Feature:
        # The brackets keep a numeric code from being read as a quantity.
        return Feature(name, stratum, np.array([f"[{value}]" for value in values], dtype=object))

    extra = [column(name, [row[at] for row in strata.values]) for at, name in enumerate(strata.columns)]
    if len(extra) > 1:
        extra.append(column(" & ".join(strata.columns), [" & ".join(row) for row in strata.values]))
    return features.joined(extra, name_key)


def read_sample(
    X: Any,
    y: Any,
    sensitive_features: Any,
    *,
    pos_label: Any = None,
    notes: Iterable[str] = (),
    candidates: Callable[[Roster], np.ndarray] | None = None,
    unlabeled: Any = None,
    cluster: Any = None,
    classes: tuple[Any, ...] | None = None,
    y_range: tuple[float, float] | None = None,
    missing_groups: str = REFUSE,
    n_rows: int = 0,
    known_classes: Sequence[Any] | None = None,
) -> Sample:
    """X is None for an audit, which with no y has `n_rows`. y may be None if `classes` names the decisions.

    With `y_range` it is a regression, whose `classes` are none.

    Names set the groups' order, so for training only a roster's `candidates` choose among spellings.
    """
    labels, label_name, label_notes = np.zeros(0, dtype=np.int8), "", list[str]()
    if y_range is not None and (y is not None or classes is None):
        (labels, label_name), classes = read_targets(y, y_range), ()
    elif y is not None or classes is None:
        labels, classes, label_name, label_notes = read_labels(y, pos_label, known_classes)
    elif unlabeled is not None:
        raise InputError("With no labels, every row is unlabelled: give them all as one table.")
    columns = sensitive_columns(sensitive_features)
    if SOURCE in columns:
        raise InputError(f"A sensitive column cannot be named {SOURCE!r}. Rename it.")
    features = Features((), len(labels) or n_rows) if X is None else Features.read(X)
    if X is not None and not features.columns:
        raise InputError(
            f"X has 0 feature(s) (shape=({features.n_rows}, 0)) while a minimum of 1 is required."
        )
    if y is not None and features.n_rows != len(labels):
        raise InputError(f"X has {features.n_rows:,} rows but y has {len(labels):,}.")
    if not features.n_rows:
        raise InputError("There are no rows: found 0 sample(s).")
    check_alignment(
        {"X": X, "y": y, "cluster": cluster}
        | {f"sensitive_features {name!r}": each for name, each in columns.items()}
    )
    ids = [] if cluster is None else [person_keys(cluster, features.n_rows)]
    if unlabeled is not None:
        more = Unlabelled.read(unlabeled, has_ids=cluster is not None)
        check_alignment(more.named_parts)
        features, columns = more.below(features, columns, missing_groups)
        ids += [] if cluster is None else [person_keys(more.ids, len(more.table))]
    if isinstance(name := getattr(as_pandas(cluster), "name", None), str):
        features = features.with_id(name)
    roster = Roster(len(labels), features.n_rows - len(labels), person_codes(*ids) if ids else None)
    groups = read_groups(
        columns,
        features.n_rows,
        spelled_by=candidates(roster) if candidates else None,
        missing_groups=missing_groups,
    )
    if unlabeled is not None and cluster is None:
        refuse_repeats(features, groups.stratum, len(labels))
    return Sample(
        features,
        np.pad(labels, (0, roster.unlabelled))
        if y_range is None
        else np.r_[labels, np.full(roster.unlabelled, y_range[0])],
        classes,
        groups.stratum,
        groups.strata,
        Census(groups.strata, np.bincount(groups.stratum)),
        label_name,
        (*notes, *label_notes, *groups.notes),
        tuple(groups.merged),
        np.arange(features.n_rows) < roster.labelled if roster.unlabelled else None,
        roster.person,
        y_range,
        pd.unique(np.concatenate(ids)) if ids else None,
    )


def check_alignment(inputs: Mapping[str, Any]) -> None:
    """Rows match by position, so indexes with the same rows in another order are surely a mistake."""
    indexes = [
        (name, each.index) for name, each in inputs.items() if isinstance(each, pd.Series | pd.DataFrame)
    ]
    for (first_name, first), (second_name, second) in combinations(indexes, 2):
        if len(first) == len(second) and not first.equals(second) and first.isin(second).all():
            raise InputError(
                f"The index of {second_name} is a permutation of the index of {first_name} (they start "
                f"{listing(second[:3])} and {listing(first[:3])}), but rows are matched by position. "
                "Align them with .loc or .reindex, or pass .to_numpy() if the order is right."
            )
