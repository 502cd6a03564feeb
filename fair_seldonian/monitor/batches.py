"""Adds one batch to a monitor's state. A batch that is refused changes nothing."""

import secrets
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ..constraints.resolution import refuse_without_labels
from ..data.features import Feature
from ..data.sample import Sample
from ..errors import InputError
from ..findings import sentences
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..guarantee.sequential import advanced
from ..spelling import fold
from ..stages import check_constraints, make_claim, refuse_idle_costs
from .breaches import with_breaches
from .dates import row_dates
from .drift import drifts, profiles
from .figures import figures, statistics_of
from .identities import first_sights, refuse_slipped, with_names_of, with_suspected_ids, without_rare_names
from .repeats import RowKeys
from .state import Batch, State
from .terms import Scope, plain


class AlreadyCounted(InputError):
    pass


@dataclass(frozen=True)
class NewBatch:
    sample: Sample
    features: tuple[Feature, ...] = ()
    others: np.ndarray | None = None  # a hash of each row's other columns
    places: np.ndarray | None = None  # and of its index
    name: str | None = None
    source: str | None = None  # the digest of its file
    stamp: int | None = None  # and when that was written
    dropped: tuple[Feature, ...] = ()  # columns that are no features, but may show who a row is
    may_have_ids: bool = True  # unless cluster is False

    def by_person(self) -> "NewBatch":
        """In a table of counts, with each row's columns repeated as its outputs are."""
        if (rows := self.sample.origin) is None:
            return self
        others = None if self.others is None else self.others[rows]
        features = tuple(each.take(rows) for each in self.features)
        return replace(self, features=features, others=others, places=None, dropped=(), may_have_ids=False)


def with_batch(stored: State, incoming: NewBatch) -> State:
    state = replace(stored, salt=stored.salt or secrets.token_hex(16))
    incoming = incoming.by_person()
    sample = incoming.sample
    if not len(sample.labelled_rows):
        refuse_without_labels(state.terms.options.constraints)
    state = with_names_of(state, sample)
    if state.scope is not None:
        sample = state.scope.respelled(sample, state.groups)
    refuse_slipped(state, sample)
    seed = state.terms.seed + len(state.batches) + 1
    scope = state.scope or _first_scope(state, sample.take(sample.tested_order(seed)))
    # Not in later batches, which may be right in every row by chance.
    if state.scope is None and scope.reads_labels:
        sample.refuse_labels_as_outputs()
    if sample.has_label_gaps and scope.reads_labels:
        raise InputError(
            f"The label is missing in {len(sample) - len(sample.labelled_rows):,} of {len(sample):,} "
            "rows, and a constraint reads it. Watch that constraint on the rows that have a label, and any that "
            "reads none in a monitor of its own, on every row."
        )
    sensitive = set(map(fold, scope.columns))
    features = tuple(each for each in incoming.features if fold(each.name) not in sensitive)
    incoming = replace(incoming, sample=sample, features=features)

    state = replace(state, index=state.index.of([batch.marks for batch in state.batches]))
    keys = RowKeys(sample, scope, state.index, features, incoming.others, incoming.places)
    state, fresh, remarks = _fresh_rows(state, keys, incoming)
    order = sample.tested_order(seed, fresh) if len(fresh) else fresh
    marks = keys.marks(np.sort(order))
    if len(order) < FEWEST_PEOPLE:
        remarks.append(f"It has fewer than {FEWEST_PEOPLE} new rows, so it adds no evidence.")
    batch = Batch(
        name=incoming.name,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        source=incoming.source if marks["whole"] else None,  # any other file could be found by trying
        marks=marks,
        rows=len(order),
        notes=[*sentences(sample.notes), *remarks],
        stamp=incoming.stamp,
        has_ids=sample.ids is not None,
    )
    return without_rare_names(_counted(state, scope, incoming, order, batch), stored)


def _counted(state: State, scope: Scope, incoming: NewBatch, order: np.ndarray, batch: Batch) -> State:
    number, sample = len(state.batches) + 1, incoming.sample
    stats = statistics_of(scope, sample, order)
    gains = scope.watched.gains(stats)
    # The drift of so few rows would show their values.
    features = [each.take(order) for each in incoming.features if len(order) >= FEWEST_PEOPLE]

    log_wealth = advanced(np.array(state.log_wealth) if state.batches else None, gains, number)
    new = [
        group
        for group in scope.groups_in(stats.strata)
        if stats.rows_of(group) and dict(group) not in state.seen
    ]
    reference = state.reference or profiles(features, sample.stratum[order])
    rates, excess = figures(scope, stats)
    batch = replace(
        batch,
        group_rows=[stats.rows_of(group) for group in (*state.groups, *new)],
        rates=rates,
        too_few=scope.too_few(stats),
        excess=excess,
        log_evidence=scope.watched.evidence(log_wealth),
        drift=drifts(features, reference),
        dates=row_dates((*incoming.features, *incoming.dropped), order),
    )
    state = replace(
        state,
        scope=scope,
        classes=[*state.classes, *map(plain, sample.decision_kinds[len(state.classes) :])],
        seen=[*state.seen, *(dict[Any, str](group) for group in new)],
        first_seen=[*state.first_seen, *[number if state.scope else 0] * len(new)],
        reference=reference,
        log_wealth=log_wealth.tolist(),
        runs=np.round(np.maximum(np.array(state.runs or 0) + gains, 0), 2).tolist(),
        batches=[*state.batches, _with_equal_counts_noted(batch, state.batches)],
    )
    return with_breaches(state, scope)


def _first_scope(state: State, sample: Sample) -> Scope:
    options = state.terms.options
    check_constraints(sample, options)
    claim = make_claim(sample, options)
    if state.terms.model is None:
        refuse_idle_costs(claim, options, "A monitor")
    return Scope.of(claim, sample.strata)


def _fresh_rows(state: State, keys: RowKeys, incoming: NewBatch) -> tuple[State, np.ndarray, list[str]]:
    """The state with the batch's people, the rows that are to be counted, and notes on the rest."""
    sample, people, notes = incoming.sample, state.people, []
    is_new, numbers = np.ones(len(sample), dtype=bool), list(range(1, len(state.batches) + 1))
    if sample.ids is not None:
        is_new, people = first_sights(people, state.salt, sample)
        # Ids tell who came in those batches, however the rows are arranged.
        numbers = [each for each in numbers if not state.batches[each - 1].has_ids]
        if not is_new.any():
            numbers = keys.equal_batches() or numbers
    counted = keys.counted_in(numbers)

    same_name = [
        at for at, each in enumerate(state.batches, start=1) if incoming.name and each.name == incoming.name
    ]
    if same_name:
        rows = keys.continued([state.batches[at - 1].marks for at in same_name])
        # With ids they must be the same people, but for the last, whose id may have been cut short.
        if rows and (same_name[-1] in numbers or not is_new[: rows - 1].any()):
            counted[:rows] = np.where(counted[:rows], counted[:rows], same_name[-1])

    if counted.any():
        first, last = counted[counted > 0].min(), counted.max()
        where = f"batch {first:,}"
        if last > first:
            where += f" to batch {last:,}"
        if counted.all():
            raise AlreadyCounted(f"These rows were already counted, in {where}, and are not counted again.")
        notes.append(f"{np.count_nonzero(counted):,} of its rows were in {where}, and are not counted again.")
    if returning := np.count_nonzero(~is_new & (counted == 0)):
        notes.append(f"{returning:,} of its rows are of people who were counted before, and are left out.")
    fresh = np.flatnonzero(is_new & (counted == 0))
    if sample.ids is None and incoming.may_have_ids:
        columns = [each.take(fresh) for each in (*incoming.features, *incoming.dropped)]
        people = with_suspected_ids(people, state.salt, columns, sample.stratum[fresh])
        keys.refuse_scattered(fresh)
    return replace(state, people=people), fresh, notes


def _with_equal_counts_noted(batch: Batch, earlier: list[Batch]) -> Batch:
    if batch.has_ids:
        return batch
    for number, each in enumerate(earlier, start=1):
        if each.marks["whole"] and (each.group_rows, each.rates) == (batch.group_rows, batch.rates):
            note = (
                f"It has the counts of batch {number:,}. That can be chance; if it is those rows in another order, "
                "they were counted twice."
            )
            return replace(batch, notes=[*batch.notes, note])
    return batch
