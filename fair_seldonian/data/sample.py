"""Rows with their roles, matched by position.

`fit`, `audit`, `plan` and a monitor all read theirs through `read_sample`, from arrays and from files, so a guard
that stands there holds for them all.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..guarantee.cuts import Census
from ..guarantee.rows import Rows, Strata, ValueRows
from ..guarantee.safety import Claim
from ..guarantee.sources import LABEL_MISSING, LABELLED, SOURCE, UNLABELLED, applicant_strata
from ..guarantee.split import Roster, digest_of
from ..guarantee.tally import Tally
from ..spelling import fold, listing, spelling_key
from .counts import read_counts, refuse_counts
from .favourable import adverse_name, refuse_backwards
from .features import Feature, Features
from .frames import as_pandas
from .identifiers import with_ids_marked
from .labels import read_labels, without_gaps
from .people import person_codes, person_keys, refuse_repeated_people, refuse_repeats, row_hashes
from .sensitive import KEEP, REFUSE, read_groups, sensitive_columns, unknown_wordings, with_copies_marked
from .targets import read_targets
from .unlabelled import Unlabelled


class Outputs(NamedTuple):
    """The decisions, scores or predictions of a rule that was made elsewhere."""

    values: np.ndarray
    name: str
    direction: int = 0  # 1 or -1 if its high or its low values are said to speak for the positive label
    are_labels: bool = False  # so the positive label is one of its values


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
    # None if the table has no unlabelled rows. Theirs is the lowest label.
    is_labelled: np.ndarray | None = None
    person: np.ndarray | None = None  # a code for each row, if people may have several
    y_range: tuple[float, float] | None = None
    ids: np.ndarray | None = None  # by a person's code, the id as text. Never stored.
    outputs: np.ndarray | None = None  # of a rule that was made elsewhere: decisions, scores or predictions
    has_label_gaps: bool = False  # its rows with no label are of the one table, and not of a second
    # A column whose name speaks against taking 1 as favourable, as was done unasked.
    adverse: str | None = None
    origin: np.ndarray | None = None  # in a table of counts, the row that each of these people came from
    shuffle_digests: tuple[int, int] = (0, 0)  # its roster's; rows that are taken from it have none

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
            outputs=None if self.outputs is None else self.outputs[rows],
            origin=None if self.origin is None else self.origin[rows],
            shuffle_digests=(0, 0),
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
        labelled = len(self) if self.has_label_gaps else len(self.labelled_rows)
        return Roster(labelled, len(self) - labelled, self.person, self.shuffle_digests)

    @cached_property
    def counted(self) -> tuple[np.ndarray, Strata]:
        """Each row's stratum and the strata, as the safety test counts them: by table too, if there are two."""
        if self.is_labelled is None:
            return self.stratum, self.strata
        combined = 2 * self.stratum + self.is_labelled
        present = np.bincount(combined) > 0
        sources = (LABEL_MISSING if self.has_label_gaps else UNLABELLED, LABELLED)
        values = ((*self.strata.values[at // 2], sources[at % 2]) for at in np.flatnonzero(present))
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

    @property
    def is_sorted(self) -> bool:
        """By label and group. If their sizes were fixed too, only the features tell one sample from another."""
        changes = (self.stratum[1:] != self.stratum[:-1]) | (self.labels[1:] != self.labels[:-1])
        return int(changes.sum()) < 4 * len(self.strata.values)

    def inputs(self, use_sensitive: bool) -> Features:
        """What a model may read."""
        if use_sensitive:
            return with_groups(self.features, self.stratum, self.strata)
        return self.features.without(self.strata.columns)

    def learnable(self, use_sensitive: bool) -> Features:
        """The inputs, with the columns marked that these rows show to be ids or copies of a group."""
        features = with_ids_marked(self.inputs(use_sensitive), self.stratum, self.strata.columns)
        return features if use_sensitive else with_copies_marked(features, self.stratum, self.strata)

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
    classes: tuple[Any, ...] | None = None,
    known_classes: Sequence[Any] | None = None,
    y_range: tuple[float, float] | None = None,
    unlabeled: Any = None,
    cluster: Any = None,
    count: Any = None,
    missing_groups: str = REFUSE,
    unknown_groups: Any = None,
    missing_labels: str = REFUSE,
    outputs: Callable[[Sample], Outputs | None] = lambda _: None,
    others: Sequence[Feature] = (),
    candidates: Callable[[Roster], np.ndarray] | None = None,
    notes: Iterable[str] = (),
    n_rows: int = 0,
) -> Sample:
    """X is None for an audit, which with no y has `n_rows`. y may be None if `classes` names the decisions.

    With `y_range` it is a regression, whose `classes` are none. `outputs` reads those of a given rule, and `others`
    are the table's columns that have no role. `cluster` and `count` are columns, or False to say that there is none.

    Names set the groups' order, so for training only a roster's `candidates` choose among spellings.
    """
    asks_about_people, asks_about_counts = cluster is None, count is None
    cluster, count = (None if each is False else each for each in (cluster, count))
    if count is not None and (cluster is not None or unlabeled is not None):
        raise InputError(
            "With count, each row stands for several people, so it takes no cluster and no unlabeled."
        )
    columns = sensitive_columns(sensitive_features)
    if SOURCE in columns:
        raise InputError(f"A sensitive column cannot be named {SOURCE!r}. Rename it.")
    given = {"X": X, "y": y, "cluster": cluster, "count": count}
    given |= {f"sensitive_features {name!r}": each for name, each in columns.items()}

    if y is None and classes is not None and unlabeled is not None:
        raise InputError("With no labels, every row is unlabelled: give them all as one table.")
    labels = _Labels.read(y, pos_label, classes, known_classes, y_range, missing_labels)
    features = _read_features(X, len(labels.is_known) or n_rows, count, has_labels=y is not None)
    check_alignment(given)
    ids = [] if cluster is None else [person_keys(cluster, features.n_rows)]
    if unlabeled is not None:
        if not labels.is_known.all():
            raise InputError("Beside unlabeled, every row of the first table needs its label.")
        more = Unlabelled.read(unlabeled, has_ids=cluster is not None)
        check_alignment(more.named_parts)
        features, columns = more.below(features, columns, missing_groups)
        ids += [] if cluster is None else [person_keys(more.ids, len(more.table))]
    if isinstance(name := getattr(as_pandas(cluster), "name", None), str):
        features = features.with_id(name)

    gaps: dict[str, Any] = {
        "missing_groups": missing_groups,
        "unknown_groups": unknown_wordings(unknown_groups),
    }
    groups = read_groups(columns, features.n_rows, **gaps)
    is_labelled = np.pad(labels.is_known, (0, features.n_rows - len(labels.is_known)))
    values = (
        np.full(features.n_rows, float(y_range[0])) if y_range else np.zeros(features.n_rows, dtype=np.int8)
    )
    values[is_labelled] = labels.values
    sample = Sample(
        features,
        values,
        labels.classes,
        groups.stratum,
        groups.strata,
        Census(groups.strata, np.bincount(groups.stratum)),
        labels.name,
        merged_spellings=tuple(groups.merged),
        is_labelled=None if is_labelled.all() else is_labelled,
        person=person_codes(*ids) if ids else None,
        y_range=y_range,
        ids=pd.unique(np.concatenate(ids)) if ids else None,
        has_label_gaps=not labels.is_known.all(),
    )
    if unlabeled is not None and asks_about_people:
        refuse_repeats(features, sample.stratum, len(labels.values))

    rule = outputs(sample)
    sample = replace(sample, outputs=rule and rule.values)
    outcomes = [values] if rule is None else [values, rule.values]
    taken = set(map(fold, [*columns, *([rule.name] if rule else [])]))
    seen = [
        each
        for each in (*features.columns, *others, *named_indexes(given.values()))
        if fold(each.name) not in taken and len(each.values) == len(sample)
    ]
    outcome, remarks = row_hashes(outcomes), list[str]()
    if asks_about_counts:
        refuse_counts(seen, sample.stratum, outcome)
    if asks_about_people:
        remarks = refuse_repeated_people(seen, sample.stratum, outcome, np.where(is_labelled, values, np.nan))

    rows: Any = slice(None)
    if count is not None:
        rows = np.repeat(np.arange(len(sample)), read_counts(count, len(sample)))
        remarks.append(
            f"Each of the table's {len(sample):,} rows stands for as many people as its count says."
        )
        sample = replace(sample.take(rows), origin=rows)
    if rule is not None and rule.direction and len(known := sample.labelled_rows):
        rising = pd.Series(rule.direction * rule.values[rows][known], name=rule.name)
        refuse_backwards(rising, sample.labels[known], sample.stratum[known], sample.classes[1])
    digests = _digests(sample, rule.direction if rule else 0)

    if candidates is not None and groups.merged:
        spelled_by = np.arange(features.n_rows)[rows][candidates(replace(sample.roster, digests=digests))]
        groups = read_groups(columns, features.n_rows, spelled_by=spelled_by, **gaps)
        sample = replace(sample, stratum=groups.stratum[rows], strata=groups.strata).take(
            np.arange(len(sample))
        )
    return replace(
        sample,
        table=sample.census,
        notes=(*notes, *labels.notes, *groups.notes, *remarks),
        adverse=_taken_on_trust(sample, rule, pos_label),
        shuffle_digests=digests,
    )


def _taken_on_trust(sample: Sample, rule: Outputs | None, pos_label: Any) -> str | None:
    """A column with an adverse name whose 1 or high side is positive, though the user has not said so."""
    rising = rule.name if rule and rule.direction >= 0 else None
    if sample.y_range is not None:
        return None
    if pos_label is None:
        return adverse_name([sample.label_name, rising])
    # A word such as "approved" only names one side of a score, and with no labels nothing shows which.
    says_which = (
        spelling_key(pos_label) in ("0", "1") or adverse_name([pos_label]) or (rule and rule.are_labels)
    )
    return None if says_which or len(sample.labelled_rows) else adverse_name([rising])


def _digests(sample: Sample, direction: int) -> tuple[int, int]:
    """The labelled table has one of its own, so that unlabelled rows which are not used change nothing."""
    columns = [sample.stratum, sample.labels]
    if sample.outputs is not None:
        columns.append(-sample.outputs if direction < 0 else sample.outputs)
    elif sample.is_sorted:
        columns += [
            each.values if each.levels is None else each.values + 1 for each in sample.inputs(False).columns
        ]
    if sample.has_label_gaps and sample.is_labelled is not None:
        columns.append(sample.is_labelled)
    own = digest_of(*(each[: sample.roster.labelled or None] for each in columns))
    return own, digest_of(*columns) if sample.roster.labelled and sample.roster.unlabelled else own


class _Labels(NamedTuple):
    values: np.ndarray  # of the rows that have one
    is_known: np.ndarray  # by row of the first table; empty if it has no labels
    classes: tuple[Any, ...]
    name: str
    notes: list[str]

    @classmethod
    def read(
        cls, y: Any, pos_label: Any, classes: Any, known_classes: Any, y_range: Any, missing_labels: str
    ) -> "_Labels":
        if y is None and classes is not None:
            return cls(np.zeros(0, dtype=np.int8), np.zeros(0, dtype=bool), classes, "", [])
        y, is_known = without_gaps(y) if missing_labels == KEEP else (y, None)
        if y_range is None:
            values, classes, name, notes = read_labels(y, pos_label, known_classes)
        else:
            (values, name), classes, notes = read_targets(y, y_range), (), []
        if is_known is None or is_known.all():
            return cls(values, np.ones(len(values), dtype=bool), classes, name, notes)
        gaps = (
            f"{len(is_known) - len(values):,} of {len(is_known):,} rows have no label. A measure that reads none "
            "is about every row; any other, and the accuracy, only about those whose label is known."
        )
        return cls(values, is_known, classes, name, [*notes, gaps])


def _read_features(X: Any, n_rows: int, count: Any, *, has_labels: bool) -> Features:
    features = Features((), n_rows) if X is None else Features.read(X)
    if (name := getattr(as_pandas(count), "name", None)) is not None:
        features = replace(features.without([str(name)]), whole=None)
    if X is not None and not features.columns:
        raise InputError(
            f"X has 0 feature(s) (shape=({features.n_rows}, 0)) while a minimum of 1 is required."
        )
    if has_labels and features.n_rows != n_rows:
        raise InputError(f"X has {features.n_rows:,} rows but y has {n_rows:,}.")
    if not features.n_rows:
        raise InputError("There are no rows: found 0 sample(s).")
    return features


def named_indexes(inputs: Iterable[Any]) -> list[Feature]:
    """A person's id is often the index."""
    levels = {
        str(name): each.index.get_level_values(at)
        for each in inputs
        if isinstance(each, pd.Series | pd.DataFrame)
        for at, name in enumerate(each.index.names)
        if name is not None
    }
    coded = {name: pd.factorize(level) for name, level in levels.items()}
    return [Feature(name, codes, np.asarray(values)) for name, (codes, values) in coded.items()]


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
