"""The one way in for rows.

`fit`, `audit`, `plan` and a monitor all read theirs through `read_sample`, from arrays, frames and files, so a guard
that stands here holds for them all.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..declarations import KEEP
from ..errors import InputError
from ..findings import Finding, finding
from ..guarantee.groups import SOURCE, GroupCounts
from ..guarantee.reweighting import Reweighting
from ..guarantee.split import SamplingFrame, digest_of
from ..spelling import fold, listing, matching, spelling_key
from .bands import bands_by_column
from .features import Feature, Features, as_pandas, check_alignment
from .independence import (
    person_codes,
    person_keys,
    read_counts,
    refuse_counts,
    refuse_repeated_people,
    refuse_repeats,
    row_hashes,
)
from .labels import adverse_name, refuse_backwards, without_gaps
from .outputs import LoggedOutputs, Outputs
from .population import read_shift, read_weights
from .sample import Sample
from .sensitive import Groups, read_groups, sensitive_columns, unknown_wordings
from .targets import ReadLabels
from .unlabelled import with_unlabelled

if TYPE_CHECKING:
    from ..options import Options


@dataclass(frozen=True)
class Columns:
    """Rows as they were given, by role, and matched by position. A role that nothing has is None."""

    X: Any = None
    y: Any = None
    sensitive_features: Any = None
    y_pred: Any = None  # for an audit or a monitor
    unlabeled: Any = None  # a second table
    cluster: Any = None  # whose each row is; False says that no column is a person
    count: Any = None  # how many people each row stands for; False says that no column is a count
    control_features: Any = None  # within whose combinations the groups are compared
    sample_weight: Any = None
    written_decisions: Any = None  # as a file has them, before they were put in the labels' values
    others: Sequence[Feature] = ()  # the table's columns with no role, which may yet be ids or counts
    notes: Sequence[Finding] = ()  # on how a file was read


def read_sample(
    given: Columns,
    options: "Options",
    *,
    known_classes: Sequence[Any] | None = None,
    is_later_batch: bool = False,
    knows_groups: bool = False,
    candidates: Callable[[SamplingFrame], np.ndarray] | None = None,
) -> Sample:
    """A monitor gives `known_classes`, since one of its batches may lack a class. Once it `knows_groups`, any will do.

    Names set the groups' order, so for training only the `candidates` choose among spellings.
    """
    logged = None
    if options.is_audit:
        logged = options.specification.logged_outputs(given.y_pred, options, known_classes)
    sample, groups = _with_roles(given, options, logged, known_classes, knows_groups)
    sample = replace(sample, reweighting=_reweighting(given, options, sample))
    if logged is None:
        outputs = options.specification.outputs(sample)
    else:
        outputs = logged.read(sample)
        if len(outputs.values) != len(sample):
            raise InputError(f"y_pred has {len(outputs.values):,} rows but y_true has {len(sample):,}.")
    if outputs is not None:
        sample = replace(sample, outputs=outputs.values)
    options.check_measures(given, sample)
    sample, remarks = _one_row_each(sample, given, outputs)
    if outputs is not None and outputs.direction and len(known := sample.labelled_rows):
        rising = pd.Series(outputs.direction * sample.outputs[known], name=outputs.name)
        refuse_backwards(rising, sample.labels[known], sample.stratum[known], sample.classes[1])
    digests = _digests(sample, outputs.direction if outputs else 0)
    notes = groups.notes
    if candidates is not None and groups.merged:
        sample, notes = _respelled(
            sample, groups, candidates(replace(sample.sampling_frame, digests=digests))
        )
    sample = replace(
        sample,
        table=sample.group_counts,
        notes=(*given.notes, *sample.notes, *notes, *remarks),
        adverse=_taken_on_trust(sample, outputs, options.pos_label),
        shuffle_digests=digests,
    )
    if logged is not None:
        return logged.as_tested(replace(sample, outputs_name=logged.column), is_later_batch=is_later_batch)
    return sample


def _with_roles(
    given: Columns,
    options: "Options",
    logged: LoggedOutputs | None,
    known_classes: Sequence[Any] | None,
    knows_groups: bool,
) -> tuple[Sample, Groups]:
    """The features, labels, groups and people of one table or two."""
    cluster, count = _column_or_none(given.cluster), _column_or_none(given.count)
    if count is not None and (cluster is not None or given.unlabeled is not None):
        raise InputError(
            "With count, each row stands for several people, so it takes no cluster and no unlabeled."
        )
    sensitive, controls = sensitive_columns(given.sensitive_features), _controls(given)
    if SOURCE in sensitive | controls:
        raise InputError(f"A sensitive column cannot be named {SOURCE!r}. Rename it.")
    if both := [name for name in controls if matching(name, sensitive)]:
        raise InputError(f"{listing(both)} cannot be both a sensitive column and a control.")
    if controls and given.unlabeled is not None:
        raise InputError(
            "control_features (data.control) cannot be combined with unlabeled (data.unlabeled)."
        )
    labels, is_known = _read_labels(given, options, logged, known_classes)
    n_rows = len(logged) if logged is not None and given.y is None else len(is_known)
    features = _read_features(given, n_rows)
    check_alignment(_by_name(given))

    ids = [] if cluster is None else [person_keys(cluster, features.n_rows)]
    if given.unlabeled is not None:
        if not is_known.all():
            raise InputError("Beside unlabeled, every row of the first table needs its label.")
        features, sensitive = with_unlabelled(
            features, sensitive, given.unlabeled, options.missing_groups, has_ids=bool(ids)
        )
        if ids:
            ids.append(person_keys(given.unlabeled[2], features.n_rows - len(ids[0])))
    if isinstance(name := getattr(as_pandas(cluster), "name", None), str):
        features = features.with_ids([name])

    bands = bands_by_column(options.bands, [*sensitive, *controls])
    features = _with_categories(features, [name for name in controls if not bands.get(name)])
    groups = read_groups(
        sensitive | controls,
        features.n_rows,
        missing_groups=options.missing_groups,
        unknown_groups=unknown_wordings(options.unknown_groups),
        controls=tuple(controls),
        bands=bands,
        may_be_quantities=knows_groups,
    )
    options.specification.check_target(labels.target)
    is_labelled = np.pad(is_known, (0, features.n_rows - len(is_known)))
    values = np.full(features.n_rows, labels.target.lowest)
    values[is_labelled] = labels.values
    sample = Sample(
        features,
        values,
        labels.target,
        groups.stratum,
        groups.strata,
        GroupCounts(groups.strata, np.bincount(groups.stratum)),
        labels.name,
        is_labelled=None if is_labelled.all() else is_labelled,
        has_label_gaps=not is_known.all(),
        notes=tuple(labels.notes),
        merged_spellings=tuple(groups.merged),
        written=groups.written,
        bands=bands,
    )
    if ids:
        sample = replace(sample, person=person_codes(*ids), ids=pd.unique(np.concatenate(ids)))
    if given.unlabeled is not None and given.cluster is None:
        refuse_repeats(features, sample.stratum, len(labels.values))
    return sample, groups


def _controls(given: Columns) -> dict[str, Any]:
    return sensitive_columns(given.control_features, "control_features", "control")


def _with_categories(features: Features, names: list[str]) -> Features:
    """A job's number is a code, and no quantity."""

    def coded(feature: Feature) -> Feature:
        if feature.levels is not None or not matching(feature.name, names):
            return feature
        codes, levels = pd.factorize(feature.values, sort=True)
        return replace(feature, values=codes, levels=levels.astype(object), is_coded=True)

    return replace(features, columns=tuple(map(coded, features.columns))) if names else features


def _reweighting(given: Columns, options: "Options", sample: Sample) -> Reweighting | None:
    roles = {
        "sample_weight (data.weight)": given.sample_weight,
        "target_shares": options.target_shares,
        "unlabeled (data.unlabeled)": given.unlabeled,
    }
    if given.sample_weight is not None:
        roles["count (data.count)"] = _column_or_none(given.count)
    elif options.max_weight is not None:
        raise InputError("max_weight is the largest survey weight, so it needs sample_weight (data.weight).")
    if len(named := [name for name, each in roles.items() if each is not None]) > 1:
        raise InputError(f"{named[0]} cannot be combined with {named[1]}: that is not proved.")
    if given.sample_weight is not None:
        return read_weights(given.sample_weight, len(sample), options.max_weight)
    if options.target_shares is not None:
        return read_shift(options.target_shares, sample.stratum, sample.strata)
    return None


def _column_or_none(given: Any) -> Any:
    return None if given is False else given


def _by_name(given: Columns) -> dict[str, Any]:
    """As a message calls them."""
    if given.y_pred is not None:
        named = {"y_true": given.y, "y_pred": given.y_pred}
    else:
        named = {"X": given.X, "y": given.y}
    sensitive = sensitive_columns(given.sensitive_features)
    named |= {"cluster": given.cluster, "count": given.count, "sample_weight": given.sample_weight}
    named |= {f"control_features {name!r}": each for name, each in _controls(given).items()}
    return named | {f"sensitive_features {name!r}": each for name, each in sensitive.items()}


def _read_labels(
    given: Columns, options: "Options", logged: LoggedOutputs | None, known_classes: Sequence[Any] | None
) -> tuple[ReadLabels, np.ndarray]:
    """And which rows of the first table have one. That is empty if no labels were given."""
    y = given.y
    if y is None and (logged is not None or options.specification.is_given):
        if given.unlabeled is not None:
            raise InputError("With no labels, every row is unlabelled: give them all as one table.")
        target = (options.specification if logged is None else logged).target_without_labels()
        return ReadLabels(np.zeros(0, dtype=np.int8), target, "", []), np.zeros(0, dtype=bool)
    y, is_known = without_gaps(y) if options.missing_labels == KEEP else (y, None)
    labels = options.specification.target.read(y, options.pos_label, known_classes)
    if is_known is None:
        return labels, np.ones(len(labels.values), dtype=bool)
    if missing := len(is_known) - len(labels.values):
        labels.notes.append(finding("labels_missing", count=missing, rows=len(is_known)))
    return labels, is_known


def _read_features(given: Columns, n_rows: int) -> Features:
    features = Features((), n_rows)
    if given.X is not None:
        features = Features.read(given.X)
        names = (getattr(as_pandas(each), "name", None) for each in (given.count, given.sample_weight))
        if taken := [str(name) for name in names if name is not None]:
            rest = features.without(taken)
            features = Features(rest.columns, rest.n_rows, rest.as_given())
        if not features.columns:
            raise InputError(
                f"X has 0 feature(s) (shape=({features.n_rows}, 0)) while a minimum of 1 is required."
            )
    if given.y is not None and features.n_rows != n_rows:
        raise InputError(f"X has {features.n_rows:,} rows but y has {n_rows:,}.")
    if not features.n_rows:
        raise InputError("There are no rows: found 0 sample(s).")
    return features


def _one_row_each(sample: Sample, given: Columns, outputs: Outputs | None) -> tuple[Sample, list[Finding]]:
    """With a row for each person of a table of counts. Refuses people or counts that the user has not named."""
    outcomes, named = [sample.labels], list(sample.strata.columns)
    if outputs is not None:
        outcomes.append(outputs.values)
        named.append(outputs.name)
    taken = set(map(fold, named))
    every = (*sample.features.columns, *given.others, *_named_indexes(_by_name(given).values()))
    seen = [each for each in every if fold(each.name) not in taken and len(each.values) == len(sample)]
    outcome, notes = row_hashes(outcomes), list[Finding]()
    if given.count is None:
        refuse_counts(seen, sample.stratum, outcome)
    if given.cluster is None:
        labels = np.full(len(sample), np.nan)
        labels[sample.labelled_rows] = sample.labels[sample.labelled_rows]
        notes = refuse_repeated_people(seen, sample.stratum, outcome, labels)
    if _column_or_none(given.count) is None:
        return sample, notes
    rows = np.repeat(np.arange(len(sample)), read_counts(given.count, len(sample)))
    return replace(sample.take(rows), origin=rows), [*notes, finding("table_of_counts", rows=len(sample))]


def _respelled(sample: Sample, groups: Groups, candidates: np.ndarray) -> tuple[Sample, list[Finding]]:
    lines = np.arange(len(sample)) if sample.origin is None else sample.origin
    groups = groups.read_again(spelled_by=lines[candidates])
    sample = replace(sample, stratum=groups.stratum[lines], strata=groups.strata)
    return sample.take(np.arange(len(sample))), groups.notes


def _taken_on_trust(sample: Sample, outputs: Outputs | None, pos_label: Any) -> str | None:
    """A column with an adverse name whose 1 or high side is positive, though the user has not said so."""
    if len(sample.classes) != 2:
        return None
    rising = outputs.name if outputs and outputs.direction >= 0 else None
    if pos_label is None:
        return adverse_name([sample.label_name, rising])
    # A word such as "approved" only names one side of a score, and with no labels nothing shows which.
    says_which = spelling_key(pos_label) in ("0", "1") or adverse_name([pos_label])
    if says_which or (outputs and outputs.are_labels) or len(sample.labelled_rows):
        return None
    return adverse_name([rising])


def _digests(sample: Sample, direction: int) -> tuple[int, int]:
    """The labelled table has one of its own, so that unlabelled rows which are not used change nothing."""
    columns, frame = [sample.stratum, sample.labels], sample.sampling_frame
    if sample.outputs is not None:
        columns.append(-sample.outputs if direction < 0 else sample.outputs)
    elif sample.is_sorted:
        columns += [
            each.values if each.levels is None else each.values + 1 for each in sample.inputs(False).columns
        ]
    if sample.has_label_gaps and sample.is_labelled is not None:
        columns.append(sample.is_labelled)
    own = digest_of(*(each[: frame.labelled or None] for each in columns))
    if frame.labelled and frame.unlabelled:
        return own, digest_of(*columns)
    return own, own


def _named_indexes(inputs: Iterable[Any]) -> list[Feature]:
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
