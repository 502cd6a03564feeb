"""Adds one batch to a monitor's state. A batch that is refused changes nothing."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ..constraints.binding import refuse_without_labels
from ..data.features import Features
from ..data.identifiers import with_ids_marked
from ..data.logs import Log
from ..data.sample import Sample
from ..data.targets import ABOUT_PREDICTIONS, numbers_within
from ..errors import InputError
from ..guarantee.expression import worst_of
from ..guarantee.measures import Ranges
from ..guarantee.rows import Rows, ValueRows
from ..guarantee.tally import FEWEST_VALUES, Tally
from ..guarantee.watching import advanced, is_alarming
from ..stages import check_constraints, make_claim, refuse_idle_costs
from .drift import drifts, profiles
from .repeats import Marks, RowKeys
from .scope import Scope
from .state import Batch, Breach, State
from .terms import plain


class AlreadyCounted(InputError):
    pass


@dataclass(frozen=True)
class Arrival:
    log: Log
    features: Features | None = None
    others: np.ndarray | None = None  # a hash of each row's other columns
    places: np.ndarray | None = None  # and of its index
    name: str | None = None
    source: str | None = None


def with_batch(state: State, arrival: Arrival) -> State:
    number, log = len(state.batches) + 1, arrival.log
    if not len(log.dataset.labelled_rows):
        refuse_without_labels(state.terms.settings.constraints)
    seed = state.terms.seed + number
    scope = state.scope or _first_scope(state, log.dataset.take(log.tested_order(seed)))
    log = replace(log, dataset=scope.respelled(log.dataset, state.groups))
    marks, fresh, notes = _fresh_rows(state, scope, log, arrival)
    order = log.tested_order(seed, fresh)
    tally = _tally(scope, log, order)

    gains = scope.watched.gains(tally) * bool(marks["whole"])  # with no marks, it could be counted again
    log_wealth = advanced(np.array(state.log_wealth) if state.batches else None, gains, number)
    new = [
        group
        for group in scope.groups_in(tally.strata)
        if tally.rows_of(group) and dict(group) not in state.seen
    ]
    # The drift of one or two rows would say which bins they are in.
    columns = arrival.features.take(order).columns if arrival.features and len(order) >= FEWEST_VALUES else ()
    reference = state.reference or profiles(_marked(arrival.features, log.dataset, order))
    batch = Batch(
        arrival.name,
        datetime.now(UTC).isoformat(timespec="seconds"),
        arrival.source,
        marks,
        len(order),
        [tally.rows_of(group) for group in (*state.groups, *new)],
        [_rough(tally.measured(measure)[0]) for measure in scope.measures],
        _rough(tally.value(worst_of(scope.comparisons))[0]),
        scope.watched.evidence(log_wealth),
        drifts(columns, reference),
        [*log.dataset.notes, *notes],
    )
    before = np.array(state.runs) if state.batches else np.zeros(gains.shape)
    state = replace(
        state,
        scope=scope,
        classes=state.classes or list(map(plain, log.seen_classes)),
        seen=[*state.seen, *(dict[Any, str](group) for group in new)],
        first_seen=[*state.first_seen, *[number if state.scope else 0] * len(new)],
        reference=reference,
        log_wealth=log_wealth.tolist(),
        runs=np.round(np.maximum(before + gains, 0), 2).tolist(),
        run_starts=np.where(before > 0, state.run_starts or 0, number).tolist(),
        batches=[*state.batches, batch],
    )
    return replace(state, breaches=[*state.breaches, *_new_breaches(state, scope)])


def _first_scope(state: State, dataset: Sample) -> Scope:
    settings = state.terms.settings
    check_constraints(dataset, settings)
    claim = make_claim(dataset, settings)
    if state.terms.model is None:
        refuse_idle_costs(claim, settings, "A monitor")
    return Scope.of(claim, dataset.strata.columns)


def _fresh_rows(
    state: State, scope: Scope, log: Log, arrival: Arrival
) -> tuple[Marks, np.ndarray, list[str]]:
    keys = RowKeys(log, scope.reads_labels, arrival.others, arrival.places)
    marks, earlier = keys.marks, [batch.marks for batch in state.batches]
    counted = keys.counted_in(earlier)
    numbers = np.unique(counted[counted > 0]).tolist()
    where = f"batch {numbers[0]:,}" + f" to batch {numbers[-1]:,}" * (len(numbers) > 1) if numbers else ""
    if counted.all():
        raise AlreadyCounted(f"These rows were already counted, in {where}, and are not counted again.")
    notes = [f"{np.count_nonzero(counted):,} of its rows were in {where}, and are not counted again."] * bool(
        numbers
    )
    twin = next((at for at, each in enumerate(earlier, start=1) if each["counts"] == marks["counts"]), None)
    if not marks["whole"]:
        notes.append(f"It has fewer than {FEWEST_VALUES} rows, so it adds no evidence.")
    elif twin:
        notes.append(
            f"It has the counts of batch {twin:,}. That can be chance; if it is those rows in another order, they "
            "were counted twice."
        )
    return marks, np.flatnonzero(counted == 0), notes


def _tally(scope: Scope, log: Log, order: np.ndarray) -> Tally:
    dataset, outputs = log.dataset, log.outputs[None, order]
    if dataset.y_range is None:
        return Tally.of(dataset.strata, Rows(dataset.stratum[order], dataset.labels[order], outputs))
    ranges, names = Ranges(*scope.measures[0].scale), {each.name for each in scope.measures}
    # A model may clip to less than the label's range.
    numbers_within(log.outputs, ranges[2:], "The model's prediction", ABOUT_PREDICTIONS)
    return Tally.of(
        dataset.strata, ValueRows(dataset.stratum[order], dataset.labels[order], list(outputs), ranges, names)
    )


def _marked(features: Features | None, dataset: Sample, order: np.ndarray) -> Any:
    if features is None:
        return ()
    others = features.without(dataset.strata.columns).take(np.sort(order))
    return with_ids_marked(others, dataset.stratum[np.sort(order)], dataset.strata.columns).columns


def _new_breaches(state: State, scope: Scope) -> list[Breach]:
    """The comparison that gives the most evidence at the alarm, and then any that would have raised it alone."""
    alpha, number = state.terms.alpha, len(state.batches)
    if not is_alarming(state.batches[-1].log_evidence, alpha):
        return []
    parts, found = scope.watched.parts(np.array(state.log_wealth)), []
    named = {breach.comparison for breach in state.breaches}
    for piece in np.argsort(-parts, kind="stable").tolist():
        owner = int(scope.watched.owners[piece])
        if owner not in named and (not named or is_alarming(parts[piece], alpha)):
            named.add(owner)
            found.append(Breach(owner, number, state.run_starts[piece][int(np.argmax(state.runs[piece]))]))
    return found


def _rough(value: float) -> float | None:
    return float(f"{value:.4g}") if math.isfinite(value) else None
