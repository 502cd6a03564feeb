"""Adds one batch to a monitor's state. A batch that is refused changes nothing."""

import secrets
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ..constraints.binding import refuse_without_labels
from ..data.features import Feature
from ..data.label_copies import refuse_labels_as_outputs
from ..data.logs import Log
from ..data.sample import Sample
from ..errors import InputError
from ..guarantee.pools import FEWEST_PEOPLE
from ..guarantee.watching import advanced, is_alarming
from ..spelling import fold
from ..stages import check_constraints, make_claim, refuse_idle_costs
from .drift import drifts, profiles
from .figures import figures, tally_of
from .names import refuse_slipped, with_names_of, without_rare_names
from .people import first_sights, with_strangers
from .repeats import RowKeys
from .scope import Scope
from .state import Batch, Breach, State
from .terms import plain


class AlreadyCounted(InputError):
    pass


@dataclass(frozen=True)
class Arrival:
    log: Log
    features: tuple[Feature, ...] = ()
    others: np.ndarray | None = None  # a hash of each row's other columns
    places: np.ndarray | None = None  # and of its index
    name: str | None = None
    source: str | None = None  # the digest of its file
    stamp: int | None = None  # and when that was written
    dropped: tuple[Feature, ...] = ()  # columns that are no features, but may show who a row is
    may_have_ids: bool = True  # unless cluster is False

    def by_person(self) -> "Arrival":
        """In a table of counts, with each row's columns repeated as its outputs are."""
        if (rows := self.log.dataset.origin) is None:
            return self
        others = None if self.others is None else self.others[rows]
        features = tuple(each.take(rows) for each in self.features)
        return replace(self, features=features, others=others, places=None, dropped=(), may_have_ids=False)


def with_batch(stored: State, arrival: Arrival) -> State:
    state, arrival = replace(stored, salt=stored.salt or secrets.token_hex(16)), arrival.by_person()
    log = arrival.log
    if not len(log.dataset.labelled_rows):
        refuse_without_labels(state.terms.settings.constraints)
    state = with_names_of(state, log.dataset)
    if state.scope is not None:
        log = replace(log, dataset=state.scope.respelled(log.dataset, state.groups))
    refuse_slipped(state, log.dataset)
    seed = state.terms.seed + len(state.batches) + 1
    scope = state.scope or _first_scope(state, log.dataset.take(log.tested_order(seed)))
    # Not in later batches, which may be right in every row by chance.
    if state.scope is None and scope.reads_labels:
        refuse_labels_as_outputs(log)
    if log.dataset.has_label_gaps and scope.reads_labels:
        raise InputError(
            f"The label is missing in {len(log.dataset) - len(log.dataset.labelled_rows):,} of {len(log.dataset):,} "
            "rows, and a constraint reads it. Watch that constraint on the rows that have a label, and any that "
            "reads none in a monitor of its own, on every row."
        )
    sensitive = set(map(fold, scope.columns))
    features = tuple(each for each in arrival.features if fold(each.name) not in sensitive)
    arrival = replace(arrival, log=log, features=features)

    keys = RowKeys(
        log,
        scope,
        [batch.marks for batch in state.batches],
        features,
        arrival.others,
        arrival.places,
    )
    state, fresh, remarks = _fresh_rows(state, keys, arrival)
    order = log.tested_order(seed, fresh) if len(fresh) else fresh
    marks = keys.marks(np.sort(order))
    if len(order) < FEWEST_PEOPLE:
        remarks.append(f"It has fewer than {FEWEST_PEOPLE} new rows, so it adds no evidence.")
    batch = Batch(
        name=arrival.name,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        source=arrival.source if marks["whole"] else None,  # any other file could be found by trying
        marks=marks,
        rows=len(order),
        notes=[*log.dataset.notes, *remarks],
        stamp=arrival.stamp,
        has_ids=log.dataset.ids is not None,
    )
    return without_rare_names(_counted(state, scope, arrival, order, batch), stored)


def _counted(state: State, scope: Scope, arrival: Arrival, order: np.ndarray, batch: Batch) -> State:
    number, log = len(state.batches) + 1, arrival.log
    tally = tally_of(scope, log, order)
    gains = scope.watched.gains(tally)
    # The drift of so few rows would show their values.
    features = [each.take(order) for each in arrival.features if len(order) >= FEWEST_PEOPLE]

    log_wealth = advanced(np.array(state.log_wealth) if state.batches else None, gains, number)
    new = [
        group
        for group in scope.groups_in(tally.strata)
        if tally.rows_of(group) and dict(group) not in state.seen
    ]
    reference = state.reference or profiles(features, log.dataset.stratum[order])
    rates, excess = figures(scope, tally)
    batch = replace(
        batch,
        group_rows=[tally.rows_of(group) for group in (*state.groups, *new)],
        rates=rates,
        too_few=scope.too_few(tally),
        excess=excess,
        log_evidence=scope.watched.evidence(log_wealth),
        drift=drifts(features, reference),
    )
    before = np.array(state.runs) if state.batches else np.zeros(gains.shape)
    state = replace(
        state,
        scope=scope,
        classes=[*state.classes, *map(plain, log.seen_classes[len(state.classes) :])],
        seen=[*state.seen, *(dict[Any, str](group) for group in new)],
        first_seen=[*state.first_seen, *[number if state.scope else 0] * len(new)],
        reference=reference,
        log_wealth=log_wealth.tolist(),
        runs=np.round(np.maximum(before + gains, 0), 2).tolist(),
        run_starts=np.where(before > 0, state.run_starts or 0, number).tolist(),
        batches=[*state.batches, _with_any_twin_noted(batch, state.batches)],
    )
    return replace(state, breaches=[*state.breaches, *_new_breaches(state, scope)])


def _first_scope(state: State, dataset: Sample) -> Scope:
    settings = state.terms.settings
    check_constraints(dataset, settings)
    claim = make_claim(dataset, settings)
    if state.terms.model is None:
        refuse_idle_costs(claim, settings, "A monitor")
    return Scope.of(claim, dataset.strata.columns)


def _fresh_rows(state: State, keys: RowKeys, arrival: Arrival) -> tuple[State, np.ndarray, list[str]]:
    """The state with the batch's people, the rows that are to be counted, and notes on the rest."""
    dataset, people, notes = arrival.log.dataset, state.people, []
    is_new, numbers = np.ones(len(dataset), dtype=bool), list(range(1, len(state.batches) + 1))
    if dataset.ids is not None:
        is_new, people = first_sights(people, state.salt, dataset)
        # Ids tell who came in those batches, however the rows are arranged.
        numbers = [each for each in numbers if not state.batches[each - 1].has_ids]
        if not is_new.any():
            numbers = keys.equal_batches() or numbers
    counted = keys.counted_in(numbers)

    namesakes = [
        at for at, each in enumerate(state.batches, start=1) if arrival.name and each.name == arrival.name
    ]
    rows = keys.continued([state.batches[at - 1].marks for at in namesakes]) if namesakes else 0
    # With ids they must be the same people, but for the last, whose id may have been cut short.
    if rows and (namesakes[-1] in numbers or not is_new[: rows - 1].any()):
        counted[:rows] = np.where(counted[:rows], counted[:rows], namesakes[-1])

    if counted.any():
        first, last = counted[counted > 0].min(), counted.max()
        where = f"batch {first:,}" if first == last else f"batch {first:,} to batch {last:,}"
        if counted.all():
            raise AlreadyCounted(f"These rows were already counted, in {where}, and are not counted again.")
        notes.append(f"{np.count_nonzero(counted):,} of its rows were in {where}, and are not counted again.")
    if returning := np.count_nonzero(~is_new & (counted == 0)):
        notes.append(f"{returning:,} of its rows are of people who were counted before, and are left out.")
    fresh = np.flatnonzero(is_new & (counted == 0))
    if dataset.ids is None and arrival.may_have_ids:
        columns = [each.take(fresh) for each in (*arrival.features, *arrival.dropped)]
        people = with_strangers(people, state.salt, columns, dataset.stratum[fresh])
        keys.refuse_scattered(fresh)
    return replace(state, people=people), fresh, notes


def _with_any_twin_noted(batch: Batch, earlier: list[Batch]) -> Batch:
    for number, each in enumerate(earlier, start=1):
        if each.marks["whole"] and (each.group_rows, each.rates) == (batch.group_rows, batch.rates):
            note = (
                f"It has the counts of batch {number:,}. That can be chance; if it is those rows in another order, "
                "they were counted twice."
            )
            return batch if batch.has_ids else replace(batch, notes=[*batch.notes, note])
    return batch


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
