"""What a reader should know before trusting a passed test. Nothing here affects a verdict."""

import hashlib
import inspect
import sys
from contextlib import suppress

import numpy as np

from ..data.features import Feature
from ..data.identifiers import rows_by_value, with_ids_marked
from ..data.logs import Log
from ..data.people import row_hashes
from ..data.sample import Sample
from ..guarantee.cells import DECIDED_POSITIVE, rows_in
from ..guarantee.expression import measures_in
from ..guarantee.inequalities.supplied import Supplied
from ..guarantee.measures import reads_labels
from ..guarantee.rows import Strata
from ..guarantee.safety import Claim
from ..guarantee.sources import sensitive_strata
from ..models.responses import frozen_parts, is_fitted
from ..selection.objective import RATE_TOLERANCE
from ..selection.recipe import Recipe
from ..spelling import listing
from .evidence import Evidence
from .findings import accuracy
from .outcomes import Outcomes
from .regression import about_the_error
from .trace import Trace

READS_THE_GROUP = "The model reads the sensitive column(s) when it decides."
_NEARLY_ALL = 0.98
_MANY_REPEATS = 0.05  # of the distinct rows
_MANY_REPEATED_IDS = 0.01  # of the ids
_FEWEST_ROWS = 100  # below which copies and repeats can be chance
_SAMPLED_ROWS = 1000
_CLEARLY = 3  # standard errors


def about_the_evidence(evidence: Evidence, model: int) -> list[str]:
    """Warnings that `verify` demands word for word, of stored certificates too."""
    return [
        f"No constraint mentions the sensitive column {column!r}, so the promise does not cover it."
        for column, values in unmentioned(evidence.claim, evidence.tally.strata).items()
        if values is None
    ] + _about_usefulness(evidence, model)


def about_the_groups(claim: Claim, strata: Strata) -> list[str]:
    left_out = unmentioned(claim, strata)
    return [
        f"In {column}, no constraint mentions {listing(values)}."
        for column, values in left_out.items()
        if values
    ]


def unmentioned(claim: Claim, strata: Strata) -> dict[str, list[str] | None]:
    """Each sensitive column's groups that no constraint mentions, or None for the whole column."""
    named = {condition for measure in measures_in(claim.expression) for condition in measure.group}
    found: dict[str, list[str] | None] = {}
    for column in sensitive_strata(strata).columns:
        values = strata.recorded(column)
        left_out = [value for value in values if (column, value) not in named]
        found[column] = None if len(left_out) == len(values) else left_out
    return found


def about_the_labels(log: Log, claim: Claim) -> tuple[list[str], list[str]]:
    """A note, or if a constraint reads them a warning, where an audit's outputs were given as its labels too."""
    dataset = log.dataset
    if (
        dataset.is_labelled is not None
        or len(dataset) < _FEWEST_ROWS
        or (dataset.labels != log.outputs).any()
    ):
        return [], []
    text = (
        "The labels equal the outputs in every row, so whatever reads them looks perfect. If the true outcomes "
        "are not known, give no labels."
    )
    return (
        ([], [text])
        if any(reads_labels(each.name) for each in measures_in(claim.expression))
        else ([text], [])
    )


def about_the_scores(log: Log) -> list[str]:
    """Where the labels show that the cut-off gives the positive decision to the wrong side."""
    labels, decided = log.dataset.labels, log.outputs
    if log.cut_off is None or log.dataset.is_labelled is not None or len(labels) < _FEWEST_ROWS:
        return []
    is_backwards = np.corrcoef(labels, decided)[0, 1] * np.sqrt(len(labels)) < -_CLEARLY
    return [
        f"The scores look backwards: rows whose score is {log.cut_off} have the positive label less often than the "
        "others. If so, every rate here is of the wrong outcome: check low_is_positive."
    ] * bool(is_backwards)


def about_the_rows(dataset: Sample, use_sensitive: bool, columns_read: list[str] | None) -> list[str]:
    if len(dataset) < _FEWEST_ROWS:
        return []
    labelled = dataset.labelled_rows
    originals = {
        f"the label {dataset.label_name!r}, which new rows will not have": (
            labelled,
            dataset.labels[labelled],
        )
    }
    for at, name in enumerate(() if use_sensitive else dataset.strata.columns):
        groups = np.unique([row[at] for row in dataset.strata.values], return_inverse=True)[1]
        every = np.arange(len(dataset)), groups[dataset.stratum]
        originals[f"the sensitive column {name!r}, so the model reads the group"] = every
    found = [
        f"The feature {feature.name!r} is a copy of {what}."
        for feature in dataset.inputs(use_sensitive).columns
        if columns_read is None or feature.name in columns_read
        for what, (rows, codes) in originals.items()
        if len(rows) >= _FEWEST_ROWS
        and _is_copy(feature.values[rows[:_FEWEST_ROWS]], codes[:_FEWEST_ROWS])
        and _is_copy(feature.values[rows], codes)
        and codes.any()
    ]
    if repeats := _unlikely_repeats([*dataset.features.columns, Feature("", dataset.labels)]):
        found.append(
            f"{repeats:,} of the {len(dataset):,} rows repeat another row exactly. If they are copies, as from a "
            "join or oversampling, the rows are not independent and the promise is void."
        )
    marked = with_ids_marked(dataset.features, dataset.stratum, dataset.strata.columns).columns
    return found + list(filter(None, (_repeated_people(each) for each in marked if each.is_id)))


def _repeated_people(feature: Feature) -> str | None:
    rows = rows_by_value(feature)[1]
    # A placeholder such as "guest" is one value with many rows, and says nothing.
    if (rows > 1).sum() <= max(1, _MANY_REPEATED_IDS * len(rows)):
        return None
    return (
        f"The column {feature.name!r} looks like an id, and its {len(rows):,} values repeat over {rows.sum():,} rows. "
        "If these are the same people more than once, the rows are not independent and the promise is void. "
        "Give the column as cluster (data.cluster), and one row of each person is used."
    )


def _is_copy(values: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the values are the codes under other names."""
    if codes.dtype == float:  # a regression's labels, perhaps in another unit
        is_varied = np.isfinite(values).all() and values.min() < values.max() and codes.min() < codes.max()
        return bool(is_varied and abs(np.corrcoef(values / np.abs(values).max(), codes)[0, 1]) > 1 - 1e-6)
    names = np.zeros(codes.max() + 1, dtype=values.dtype)
    names[codes] = values
    return bool((names[codes] == values).all()) and len(np.unique(values)) == len(np.unique(codes))


def _unlikely_repeats(columns: list[Feature]) -> int:
    """How many rows repeat an earlier one, or 0 if chance could explain them."""
    if len(columns) <= 3:
        return 0
    hashes = row_hashes([column.values for column in columns])
    _, distinct, copies = np.unique(hashes, return_index=True, return_counts=True)
    are_common = len(distinct) >= _FEWEST_ROWS and (copies > 1).mean() >= _MANY_REPEATS
    if are_common and any(_tells_rows_apart(column.values[distinct[:_SAMPLED_ROWS]]) for column in columns):
        return len(hashes) - len(distinct)
    return 0


def _tells_rows_apart(values: np.ndarray) -> bool:
    """Rows of coarse columns repeat by chance, but not once one column is nearly unique."""
    return len(np.unique(values)) > 0.9 * len(values)


def _about_usefulness(evidence: Evidence, model: int) -> list[str]:
    if not evidence.tally.has_cells:
        return about_the_error(evidence.errors, model)
    tally, trace, right = evidence.tally, evidence.trace, accuracy(evidence, model)
    assert trace is None or isinstance(trace, Trace)
    positive = rows_in(DECIDED_POSITIVE, tally.counts)[model] / tally.n_rows
    same = max(positive, 1 - positive)
    wanted = trace and trace.objective.selection_rate
    if trace and wanted:
        return _about_the_rate(Outcomes(evidence, trace), model, wanted)
    if same >= _NEARLY_ALL:
        return [
            f"The model is nearly constant: it gives {same:.1%} of the safety rows the same decision. "
            "A constant model meets most fairness constraints, and is of no use."
        ]
    if right["model"] is None:
        return []
    if trace and not trace.objective.is_accuracy:
        cost = Outcomes(evidence, trace).findings(model)["outcomes"]["labelled"]["cost"]
        is_useless = cost["model"] >= cost["blind"]
        return [
            f"The model costs no less than giving every row the same decision ({cost['blind']:.3g} a row)."
        ] * is_useless
    if right["model"] <= right["majority"]:
        return [
            f"The model is no more accurate than always giving the commoner label ({right['majority']:.1%})."
        ]
    return []


def _about_the_rate(outcomes: Outcomes, model: int, wanted: float) -> list[str]:
    rate = float(outcomes.selection_rate()[model])
    is_off = abs(rate - wanted) > RATE_TOLERANCE + 2 * (wanted * (1 - wanted) / outcomes.rows()) ** 0.5
    return [
        f"The selection rate is {rate:.1%}, not {wanted:.1%}: the candidate rows are few, or many tie."
    ] * is_off


def about_the_inequality(claim: Claim) -> tuple[list[str], list[str]]:
    """For a user's own: a note that tells it from others of its name, and a warning if it is plainly wrong."""
    own = claim.inequality
    if not isinstance(own, Supplied):
        return [], []
    state = getattr(own.given, "__dict__", {})
    facts = [
        f"{key}={value!r}"
        for key, value in state.items()
        if isinstance(value, bool | int | float) and key[0] != "_"
    ]
    with suppress(OSError, TypeError, KeyError):  # a notebook's class has no file
        source = inspect.getsource(sys.modules[type(own.given).__module__])
        facts.append(f"a source file with the SHA-256 {hashlib.sha256(source.encode()).hexdigest()}")
    refuted = f"{own.name} is NOT valid: on 100 equal values it is lower than any valid bound can be."
    notes = [f"The inequality {own.name} had {', '.join(facts)}."] if facts else []
    return notes, [refuted] if own.is_refuted(claim.delta) else []


def about_the_estimator(recipe: Recipe) -> list[str]:
    if recipe.estimator is None or recipe.is_trained:
        return []
    if frozen_parts(recipe.estimator):
        return [
            "The estimator holds a part that was fitted beforehand. If it saw these rows, the promise is void."
        ]
    return [
        "The estimator is already fitted, but a copy of it was trained again on the candidate rows. "
        "To certify it as it is, set prefit=True."
    ] * is_fitted(recipe.estimator)
