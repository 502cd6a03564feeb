"""A monitor's state in words and figures. None of it may read as a promise that the constraints hold."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..certificate.groups import covered_by
from ..certificate.plain_words import in_words, rules_in_words
from ..constraints.text import constraint_text, group_name, infix
from ..guarantee.cuts import family_of
from ..guarantee.expression import measures_in
from ..guarantee.means import Group
from ..spelling import quote, value_text, wrapped
from .drift import distance
from .scope import Scope
from .state import Breach, State

GROUP_DRIFT, FEATURE_DRIFT = "group_drift", "feature_drift"
_MOST_NAMED = 6
_NOTICEABLE_DRIFT = 0.1


@dataclass(frozen=True)
class Account:
    state: State

    def batch_name(self, number: int) -> str:
        batch = self.state.batches[number - 1]
        return f"batch {number:,} ({batch.name or 'counted on ' + batch.time[:10]})"

    @property
    def headline(self) -> str:
        state, count = self.state, len(self.state.batches)
        if state.breaches:
            return f"Alarm, raised at {self.batch_name(state.breaches[0].batch)}"
        return f"No alarm after {count:,} batch{'es' * (count > 1)}" if count else "No batch yet"

    @property
    def meaning(self) -> str:
        chance = (
            "If every constraint held in every batch's population, the chance of ever raising the alarm is at most "
            f"{100 * self.state.terms.alpha:.6g}%."
        )
        if self.state.breaches:
            return f"{chance} It stays raised: once the cause is mended, start a new monitor."
        return f"That does not show that the constraints hold: a small or recent change may not be found yet. {chance}"

    def breach(self, breach: Breach) -> str:
        assert self.state.scope is not None
        comparison = self.state.scope.comparisons[breach.comparison]
        words, formula = in_words(comparison), constraint_text(comparison)
        rates = dict(zip(self.state.scope.measures, self.state.batches[breach.batch - 1].rates, strict=True))
        seen = ", ".join(
            f"{infix(each)} = {rates[each]}" for each in measures_in(comparison) if rates[each] is not None
        )
        return (
            f"{words}{f' ({formula})' * (words != formula)}. It began about {self.batch_name(breach.since)}, "
            f"and was found at batch {breach.batch:,}{f', where {seen}' * bool(seen)}."
        )

    @property
    def breaches(self) -> list[str]:
        more = len(self.state.breaches) - _MOST_NAMED
        return [
            *map(self.breach, self.state.breaches[:_MOST_NAMED]),
            *[f"{more:,} more comparisons."] * (more > 0),
        ]

    @property
    def rules(self) -> list[str]:
        scope = self.state.scope
        return (
            rules_in_words(scope.comparisons)
            if scope
            else list(map(str, self.state.terms.settings.constraints))
        )

    @property
    def outcome(self) -> str | None:
        terms, classes = self.state.terms, self.state.classes
        positive = classes[1] if classes else 1 if terms.pos_label is None else terms.pos_label
        cut = "" if terms.threshold is None else f": a score that is {terms.cut_off}"
        return (
            None
            if terms.y_range
            else f"{quote(value_text(positive))} is taken as the favourable outcome{cut}."
        )

    @property
    def evidence(self) -> str:
        reached, line = evidence_text(self.state.batches[-1].log_evidence), 1 / self.state.terms.alpha
        return f"{reached}, where {line:,.4g} raises the alarm. It grows while batches are over a limit."

    def new_groups(self, since: int = 1) -> list[str]:
        pairs = zip(self.state.groups, self.state.first_seen, strict=True)
        new = [f"{group_name(group)} (from batch {number:,})" for group, number in pairs if number >= since]
        advice = (
            "certify the model for it, or monitor a log" if self.state.terms.model else "start a new monitor"
        )
        return [f"New, and so in no comparison: {_some(new)}. To watch a new group, {advice}."] * bool(new)

    @property
    def not_watched(self) -> list[str]:
        state, scope = self.state, self.state.scope
        if scope is None or not state.batches:
            return []
        last, compared = state.batches[-1], set(map(family_of, scope.named))
        covered = covered_by(scope.comparisons, scope.small)
        known = (group for group, number in zip(state.groups, state.first_seen, strict=True) if not number)
        left_out = [
            group_name(group) for group in known if group not in covered and family_of(group) in compared
        ]
        idle = [column for column in scope.columns if not any(column in family for family in compared)]
        hidden = [
            infix(measure)
            for at, (measure, rate) in enumerate(zip(scope.measures, last.rates, strict=True))
            if rate is None and at not in last.too_few
        ]
        gaps = {column: int(self._shares(column)[-1, -1]) for column in scope.columns}
        return [
            *self.new_groups(),
            *[f"Left out of the constraints, or of some: {_some(left_out)}."] * bool(left_out),
            *(f"Nobody is compared by {column}." for column in idle),
            *(
                f"In the last batch, {rows:,} of {last.rows:,} rows have no {name} recorded."
                for name, rows in gaps.items()
                if rows
            ),
            *self._too_small(scope),
            *[f"Not shown for the last batch, as it would give a few people away: {_some(hidden)}."]
            * bool(hidden),
        ]

    def _too_small(self, scope: Scope) -> list[str]:
        batches, small = self.state.batches, []
        for at, measure in enumerate(scope.measures):
            if times := sum(at in each.too_few for each in batches):
                small.append(f"{infix(measure)} in {times:,} of {len(batches):,} batches")
        return [
            f"A batch with under {scope.watched.fewest_rows} rows for a measure gives no evidence about it: {_some(small)}. "
            "If that is often, give larger batches."
        ] * bool(small)

    @property
    def drift(self) -> str | None:
        if len(self.state.batches) < 2:
            return None
        last = self.history().iloc[-1]
        moved = (
            last[last.index.str.startswith((GROUP_DRIFT, FEATURE_DRIFT))]
            .dropna()
            .sort_values(ascending=False)
        )
        named = [
            f"{name.partition(':')[2]} {value:.0%}"
            for name, value in moved.items()
            if value >= _NOTICEABLE_DRIFT
        ]
        what = _some(named) if named else f"no column has moved by {_NOTICEABLE_DRIFT:.0%} or more"
        return f"From the first batch to the last, over all groups: {what}. This only describes."

    def _shares(self, column: str) -> np.ndarray:
        """Rows by batch and group of that column. The last are those with none recorded."""
        own = [at for at, group in enumerate(self.state.groups) if family_of(group) == (column,)]
        rows = self._group_rows[:, own]
        return np.c_[rows, [batch.rows for batch in self.state.batches] - rows.sum(axis=1)]

    @property
    def _group_rows(self) -> np.ndarray:
        width = len(self.state.seen)
        return np.array(
            [each.group_rows + [0] * (width - len(each.group_rows)) for each in self.state.batches], dtype=int
        )

    def history(self) -> pd.DataFrame:
        state, batches = self.state, self.state.batches
        alarm = state.breaches[0].batch if state.breaches else math.inf
        table: dict[str, object] = {
            "batch": range(1, len(batches) + 1),
            "name": [each.name or "" for each in batches],
            "time": [each.time for each in batches],
            "rows": [each.rows for each in batches],
            "alarm": np.arange(1, len(batches) + 1) >= alarm,
            "log10_evidence": [round(each.log_evidence / math.log(10), 4) for each in batches],
            "g": np.array([each.excess for each in batches], dtype=float),
        }
        if state.scope is not None and batches:
            rates = np.array([each.rates for each in batches], dtype=float)
            table |= dict(zip(map(infix, state.scope.measures), rates.T, strict=True))
            shares = np.round(self._group_rows.T / [each.rows or math.nan for each in batches], 4)
            table |= dict(zip(map(share_column, state.groups), shares, strict=True))
            for column in state.scope.columns:
                rows = self._shares(column)
                table[f"{GROUP_DRIFT}:{column}"] = [distance(each, rows[0]) for each in rows]
            for name in state.reference:
                table[f"{FEATURE_DRIFT}:{name}"] = [each.drift.get(name, math.nan) for each in batches]
        return pd.DataFrame(table)

    def explain(self) -> str:
        state = self.state
        lines = [wrapped(f"{self.headline}. {self.meaning}")]
        lines += [wrapped(text, "Broken: ") for text in self.breaches]
        lines += [wrapped(text, "Watched: ") for text in self.rules]
        if state.scope is None or not state.batches:
            return "\n".join(lines)
        last, names = state.batches[-1], list(map(infix, state.scope.measures))
        width, shown = max(map(len, names)), list(zip(names, last.rates, strict=True))[: 4 * _MOST_NAMED]
        lines += [wrapped(text, "Not watched: ") for text in self.not_watched]
        lines += [wrapped(text, "Outcome: ") for text in filter(None, [self.outcome])]
        lines += [
            wrapped(self.evidence, "Evidence: "),
            f"In {self.batch_name(len(state.batches))}, of {last.rows:,} rows:",
        ]
        lines += [
            f"  {name:<{width}}  {'unknown' if rate is None else format(rate, '.4g')}" for name, rate in shown
        ]
        lines += [f"  and {len(names) - len(shown):,} more"] * (len(names) > len(shown))
        lines += [wrapped(text, "Drift: ") for text in filter(None, [self.drift])]
        return "\n".join([*lines, *(wrapped(text, "Note: ") for text in last.notes)])


def share_column(group: Group) -> str:
    return f"share:{group_name(group)}"


def evidence_text(log_evidence: float) -> str:
    if log_evidence > math.log(1e9):
        return "over a billion"
    return f"{float(f'{math.exp(log_evidence):.3g}'):,.9g}"


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return "; ".join(names[:_MOST_NAMED]) + f"; and {more:,} more" * (more > 0)
