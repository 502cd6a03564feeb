"""What a reader should know before trusting a passed test. Nothing here affects a verdict."""

import hashlib
import inspect
import sys
from contextlib import suppress

from ..data.label_copies import label_copies
from ..data.logs import Log
from ..data.people import FEWEST_ROWS
from ..data.sample import Sample
from ..guarantee.cells import DECIDED_POSITIVE, rows_in
from ..guarantee.expression import measures_in
from ..guarantee.inequalities.supplied import Supplied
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
    if dataset.is_labelled is not None or len(dataset) < FEWEST_ROWS or (dataset.labels != log.outputs).any():
        return [], []
    text = (
        "The labels equal the outputs in every row, so whatever reads them looks perfect. If the true outcomes "
        "are not known, give no labels."
    )
    return ([], [text]) if claim.reads_labels else ([text], [])


def about_the_rows(dataset: Sample, use_sensitive: bool, columns_read: list[str] | None) -> list[str]:
    return [
        f"The feature {name!r} is a copy of the label {dataset.label_name!r}, which new rows will not have."
        for name in label_copies(dataset, dataset.inputs(use_sensitive))
        if columns_read is None or name in columns_read
    ]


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
