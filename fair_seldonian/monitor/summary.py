"""A monitor's state in words and figures. None of it may read as a promise that the constraints hold."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..certificate.coverage import covered_by
from ..certificate.plain_words import in_words, rules_in_words
from ..constraints.formulas import constraint_text, group_name, infix
from ..data.labels import SeveralClasses
from ..guarantee.expression import estimands_in
from ..guarantee.groups import grouping_of
from ..guarantee.means import Group
from ..spelling import listing, quote, value_text, wrapped
from .dates import Timeline, timeline
from .drift import distance
from .state import Breach, State

GROUP_DRIFT, FEATURE_DRIFT = "group_drift", "feature_drift"
_MOST_NAMED = 6
_NOTICEABLE_DRIFT = 0.1


@dataclass(frozen=True)
class MonitorSummary:
    state: State

    def batch_name(self, number: int) -> str:
        batch = self.state.batches[number - 1]
        return f"batch {number:,} ({batch.name or 'counted on ' + batch.time[:10]})"

    @property
    def headline(self) -> str:
        state, count = self.state, len(self.state.batches)
        if state.breaches:
            return f"Alarm, raised at {self.batch_name(state.breaches[0].batch)}"
        if not count:
            return "No batch yet"
        return f"No alarm after {count:,} {'batch' if count == 1 else 'batches'}"

    @property
    def meaning(self) -> str:
        chance = (
            "If every constraint held in every batch's population, the chance of ever raising the alarm is at most "
            f"{100 * self.state.terms.alpha:.6g}%."
        )
        if self.state.breaches:
            return f"{chance} It stays raised: once the cause is mended, start a new monitor."
        return f"That does not show that the constraints hold: a small or recent change may not be found yet. {chance}"

    def _in_full(self, breach: Breach) -> str:
        assert self.state.scope is not None
        comparison = self.state.scope.comparisons[breach.comparison]
        words, formula = in_words(comparison), constraint_text(comparison)
        rates = dict(zip(self.state.scope.measures, self.state.batches[breach.batch - 1].rates, strict=True))
        seen = ", ".join(
            f"{infix(each)} = {rates[each]}" for each in estimands_in(comparison) if rates[each] is not None
        )
        if words != formula:
            words += f" ({formula})"
        began, found = f"in {self.batch_name(breach.batch)}", "It was found there"
        if breach.since < breach.batch:
            began = f"between {self.batch_name(breach.since)} and {self.batch_name(breach.batch)}"
            found = f"It was found at batch {breach.batch:,}"
        if seen:
            found += f", with {seen}"
        return f"{words}. It probably began {began}. {found}"

    @property
    def breaches(self) -> list[str]:
        return list(self.by_comparison.values())

    @cached_property
    def by_comparison(self) -> dict[int, str]:
        """A text for each broken comparison, with every time that it was found. The later ones are brief."""
        texts: dict[int, str] = {}
        for each in self.state.breaches:
            assert self.state.scope is not None
            if each.comparison in texts:
                texts[each.comparison] += f" Found again at {self.batch_name(each.batch)}"
            elif len(texts) < _MOST_NAMED:
                texts[each.comparison] = self._in_full(each)
            else:
                formula = constraint_text(self.state.scope.comparisons[each.comparison])
                texts[each.comparison] = f"{formula}. Found at {self.batch_name(each.batch)}"
            if each.until > each.batch:
                texts[each.comparison] += f", and also by later batches, up to {self.batch_name(each.until)}"
            texts[each.comparison] += "."
        return texts

    @cached_property
    def timeline(self) -> Timeline | None:
        return timeline(self.state.batches)

    @property
    def latest(self) -> int:
        """The number of the batch that shows where things stand."""
        return list(self.timeline.days)[-1] if self.timeline and self.late else len(self.state.batches)

    @property
    def late(self) -> str | None:
        order = list(self.timeline.days) if self.timeline else []
        is_late = order > np.minimum.accumulate(order[::-1])[::-1]
        if not is_late.any():
            return None
        names = _some([self.batch_name(each) for each in np.array(order)[is_late]])
        return f"{names}. Batches are numbered, and their evidence added, in the order of counting."

    @property
    def rules(self) -> list[str]:
        if self.state.scope is None:
            return list(map(str, self.state.terms.options.constraints))
        return rules_in_words(self.state.scope.comparisons, self.state.scope.controls)

    @property
    def outcome(self) -> str | None:
        terms = self.state.terms
        if terms.y_range:
            return None
        if isinstance(classes := self.state.known_classes, SeveralClasses):
            return f"One of the classes {listing(classes)}. Each is taken against the rest."
        positive = 1 if terms.pos_label is None else terms.pos_label
        if self.state.classes:
            positive = self.state.classes[1]
        text = f"{quote(value_text(positive))} is taken as the favourable outcome"
        if terms.options.cut_off is not None:
            text += f": a score that is {terms.options.cut_off.description}"
        return f"{text}."

    @property
    def evidence(self) -> str:
        reached = [each.log_evidence for each in self.state.batches]
        line = f"{1 / self.state.terms.alpha:,.4g}"
        if self.state.breaches:  # it falls after any fair batch, a late one too, which is no recovery
            return f"{evidence_text(max(reached))} at its highest, where {line} raises the alarm."
        return f"{evidence_text(reached[-1])}, where {line} raises the alarm. It grows while batches are over a limit."

    def new_groups(self, since: int = 1) -> list[str]:
        pairs = zip(self.state.groups, self.state.first_seen, strict=True)
        first = {group: number for group, number in pairs if number >= since}
        new = [
            f"{group_name(group)} (from batch {number:,})"
            for group, number in first.items()
            if len(group) == 1 or not any((each,) in first for each in group)
        ]
        if not new:
            return []
        advice = "start a new monitor"
        if self.state.terms.model:
            advice = "certify the model for it, or monitor a log"
        return [f"New, and so in no comparison: {_some(new)}. To watch a new group, {advice}."]

    @property
    def not_watched(self) -> list[str]:
        state, scope = self.state, self.state.scope
        if scope is None or not state.batches:
            return []
        last, compared = state.batches[-1], set(map(grouping_of, scope.named))
        covered = covered_by(scope.comparisons, scope.small)
        known = (group for group, number in zip(state.groups, state.first_seen, strict=True) if not number)
        left_out = [
            group_name(group) for group in known if group not in covered and grouping_of(group) in compared
        ]
        lines = self.new_groups()
        if left_out:
            lines.append(f"Left out of the constraints, or of some: {_some(left_out)}.")
        for column in scope.columns:
            if not any(column in grouping for grouping in compared):
                lines.append(f"Nobody is compared by {column}.")
        for column in scope.columns:
            if rows := int(self._shares(column)[-1, -1]):
                lines.append(f"In the last batch, {rows:,} of {last.rows:,} rows have no {column} recorded.")
        small = [
            f"{infix(measure)} in {times:,} of {len(state.batches):,} batches"
            for at, measure in enumerate(scope.measures)
            if (times := sum(at in each.too_few for each in state.batches))
        ]
        if small:
            lines.append(
                f"A batch with under {scope.watched.fewest_rows} rows for a measure gives no evidence about it: "
                f"{_some(small)}. If that is often, give larger batches."
            )
        hidden = [
            infix(measure)
            for at, (measure, rate) in enumerate(zip(scope.measures, last.rates, strict=True))
            if rate is None and at not in last.too_few
        ]
        if hidden:
            lines.append(
                f"Not shown for the last batch, as it would give a few people away: {_some(hidden)}."
            )
        return lines

    @property
    def drift(self) -> str | None:
        if len(self.state.batches) < 2:
            return None
        last = self.history().iloc[self.latest - 1]
        drifts = last[last.index.str.startswith((GROUP_DRIFT, FEATURE_DRIFT))].dropna()
        moved = [
            f"{name.partition(':')[2]} {value:.0%}"
            for name, value in drifts.sort_values(ascending=False).items()
            if value >= _NOTICEABLE_DRIFT
        ]
        what = _some(moved) or f"no column has moved by {_NOTICEABLE_DRIFT:.0%} or more"
        return f"From the first batch to the latest, over all groups: {what}. This only describes."

    def _shares(self, column: str) -> np.ndarray:
        """Rows by batch and group of that column. The last are those with none recorded."""
        own = [at for at, group in enumerate(self.state.groups) if grouping_of(group) == (column,)]
        rows = self.state.group_rows[:, own]
        return np.c_[rows, [batch.rows for batch in self.state.batches] - rows.sum(axis=1)]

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
            shares = np.round(state.group_rows.T / [each.rows or math.nan for each in batches], 4)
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
        last, names = state.batches[self.latest - 1], list(map(infix, state.scope.measures))
        width, shown = max(map(len, names)), list(zip(names, last.rates, strict=True))[: 4 * _MOST_NAMED]
        lines += [wrapped(text, "Not watched: ") for text in self.not_watched]
        facts = {"Outcome: ": self.outcome, "Came late: ": self.late, "Evidence: ": self.evidence}
        lines += [wrapped(text, heading) for heading, text in facts.items() if text]
        lines.append(f"In {self.batch_name(self.latest)}, of {last.rows:,} rows:")
        lines += [
            f"  {name:<{width}}  {'unknown' if rate is None else format(rate, '.4g')}" for name, rate in shown
        ]
        if more := len(names) - len(shown):
            lines.append(f"  and {more:,} more")
        if drift := self.drift:
            lines.append(wrapped(drift, "Drift: "))
        return "\n".join([*lines, *(wrapped(text, "Note: ") for text in state.batches[-1].notes)])


def share_column(group: Group) -> str:
    return f"share:{group_name(group)}"


def evidence_text(log_evidence: float) -> str:
    if log_evidence > math.log(1e9):
        return "over a billion"
    return f"{float(f'{math.exp(log_evidence):.3g}'):,.9g}"


def _some(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], f"and {len(names) - _MOST_NAMED:,} more"]
    return "; ".join(names)
