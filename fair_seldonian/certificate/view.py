"""What a reader who is no statistician needs of a certificate, worked out from its record and its counts."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..constraints.formulas import constraint_text
from ..data.outputs import MEDIAN, CutOff
from ..errors import DAMAGE, InputError
from ..findings import Finding, sentences
from ..guarantee.measures import split_name
from ..guarantee.verdicts import MET, UNDECIDED, VIOLATED
from ..spelling import count, listing, quote
from .coverage import GroupTable, comparisons_not_made, group_rows, uncovered_people
from .evidence import Evidence, read_group
from .plain_words import RATIO, by_rule, common_form, in_words, rules_in_words
from .record import CertificateRecord, Circumstances, RowsToDecide, SeveralLabels, Subject
from .serialization import read_evidence
from .wording import chance_text, headline, is_given, population_text, promise


class CertificateView:
    def __init__(self, record: CertificateRecord) -> None:
        self.record = record
        self.circumstances: Circumstances = record

    @cached_property
    def evidence(self) -> Evidence:
        try:
            return read_evidence(self.record)
        except DAMAGE as error:
            raise InputError(f"The certificate is damaged: its evidence cannot be read ({error}).") from None

    @cached_property
    def model(self) -> int:
        """The one that it reports on."""
        procedure = self.evidence.procedure
        if not self.record.passed:
            return procedure.fallback
        if len(procedure.preference) == 1:
            return procedure.preference[0]
        if self.record.certified_models is not None:
            return self.record.returned_model or 0
        return self.evidence.test().model

    @cached_property
    def verdicts(self) -> list[str]:
        """Where they are not on record, the counts may give them."""
        if self.record.verdicts is not None:
            return list(self.record.verdicts)
        if self.record.own_inequality and not self.record.passed:
            return []
        try:
            return self.evidence.verdicts(self.record.passed, self.model)
        except ValueError:  # a test needs the rows, and left no transcript
            return []

    @property
    def is_descriptive(self) -> bool:
        return self.record.evidence.descriptive

    @cached_property
    def table(self) -> GroupTable:
        return group_rows(self.evidence, self.model, map(read_group, self.record.untested_groups))

    @cached_property
    def gaps(self) -> list[str]:
        """People in the data of whom the promise says nothing, in some respect."""
        dropped = [each for each in self.record.notes if _is_about_dropped_rows(each)]
        return [*sentences(dropped), *uncovered_people(self.table)]

    @property
    def not_covered(self) -> list[str]:
        return self.gaps + comparisons_not_made(self.table)

    @property
    def rules(self) -> list[str]:
        return rules_in_words(self.evidence.claim.comparisons, self.record.evidence.controls)

    @property
    def tests_ratios(self) -> bool:
        """Of selection rates, in a form that is recognised."""
        rules = by_rule(self.evidence.claim.comparisons)
        return any(
            (each[0].form, split_name(each[0].estimands[0].name)[0]) == (RATIO, "PR") for each in rules
        )

    @property
    def has_rates(self) -> bool:
        return any(row.selected is not None or row.withheld for rows in self.table.values() for row in rows)

    @property
    def is_about_the_median(self) -> bool:
        return self.is_descriptive or self.evidence.above_median is not None

    @property
    def _cut_off(self) -> CutOff | None:
        stated = self.record.subject.cut_off if self.record.subject else None
        return None if stated is None else CutOff(stated.threshold, stated.low_is_positive)

    @property
    def selected(self) -> str:
        """What the table counts."""
        if not self.is_about_the_median:
            return "Selected"
        return str((self._cut_off or CutOff(MEDIAN)).description).capitalize()

    @property
    def outcome(self) -> str:
        record, subject = self.record, self.record.subject or Subject(file=None, label=None)
        label = None if subject.label == "y" and not subject.file else subject.label
        if record.labels is None:
            of = f" of {quote(label)}" if label else ""
            where = f", in the column {quote(subject.outputs)}" if subject.outputs else ""
            return f"Predictions{of}{where}."
        column = subject.outputs or label
        where = f" in the column {quote(column)}" if column else ""
        if isinstance(record.labels, SeveralLabels):
            return (
                f"One of the classes {listing(record.labels.classes)}{where}. Each is taken against the rest."
            )
        positive = quote(record.labels.positive)
        if self._cut_off:
            side = self._cut_off.description
            return f"A score{where} that is {side} is taken as the favourable outcome, and called {positive}."
        text = f"{positive}{where} is taken as the favourable outcome."
        threshold = record.operating_point and record.operating_point.threshold
        if threshold is not None and is_given(record):
            return f"{text} The given rule decides so at a score of {threshold:.15g} or more."
        return text

    @property
    def finding(self) -> str | None:
        """A few words for the headline of a test that was not passed."""
        if self.record.passed or not self.verdicts:
            return None
        if self.is_descriptive:
            return "descriptive only"
        if self.record.evidence.windows:
            return "a cut-off for each group could not be placed"
        if VIOLATED in self.verdicts:
            return "shown unfair" if self.record.is_audit else "the closest model is shown unfair"
        return "too few rows to tell"

    @property
    def reported(self) -> str:
        """The model that the figures are of, after No Solution Found."""
        if self.record.evidence.windows:
            return "the model before any adjustment"
        return "the model that came closest"

    @property
    def heading(self) -> str:
        """The headline with all that qualifies it."""
        record, text = self.record, headline(self.record)
        if not record.passed:
            return f"{text}: {self.finding}" if self.finding else text
        has_but = ", but " in text  # which stands for a warning already
        if len(record.all_warnings) > has_but and not record.own_inequality:
            text += ", with other warnings" if has_but else ", with warnings"
        if self.gaps:
            text += f", {'and' if has_but else 'but'} not for everyone"
        return text

    @property
    def has_every_figure(self) -> bool:
        """Whether each comparison can be worked out from the tested rows."""
        reported = self.evidence.stats.only([self.model])
        return bool(np.isfinite(reported.values_of(self.evidence.claim.comparisons)).all())

    @property
    def statement(self) -> str:
        """The promise without its headline. What was shown unfair needs no weaker sentence after it."""
        said = list(self._finding_in_full())
        if not (self.record.is_audit and (VIOLATED in self.verdicts or self.is_descriptive)):
            said.append(promise(self.record))
        if self.record.population:
            said.append(population_text(self.record))
        return " ".join(said)

    def _finding_in_full(self) -> Iterator[str]:
        if self.finding is None:
            return
        if self.is_descriptive:
            yield "Descriptive only: the scores are cut at their own median, so nothing is tested."
            return
        counts = Counter(self.verdicts)
        parts = ", ".join(f"{counts[each]:,} {each}" for each in (VIOLATED, MET, UNDECIDED) if counts[each])
        yield f"{self.finding.capitalize()}: of {count(len(self.verdicts), 'comparison')}, {parts}."
        if counts[VIOLATED]:
            once = ", in one attempt" if self.record.attempts > 1 else ""
            yield f"The chance of wrongly calling any violated is at most {chance_text(self.record)}{once}."
        elif not counts[UNDECIDED]:
            yield "The test as a whole asks for more, as its reasons say."
        elif self.record.is_audit and self.record.rows_to_decide:  # in training, the advice says it
            yield self._rows_to_decide(self.record.rows_to_decide.overall)

    def _rows_to_decide(self, needed: int | None) -> str:
        if not self.has_every_figure:
            return "Some figure cannot be worked out from these rows, so no number of rows can be foreseen."
        if needed is None:
            return "It is too close to call: at the rates seen, it would take over a billion rows."
        return (
            f"If the rates stay as seen, roughly {needed:,} fresh {'people' if self.record.people else 'rows'} would "
            f"decide it, where these are {self.record.rows.safety:,}. If they are nearer the limit, it takes far more."
        )

    @cached_property
    def ranked(self) -> list[dict[str, Any]]:
        """The comparisons: the violated first, then the undecided, and within each the furthest over the limit."""
        table = self.comparisons()
        forms = map(common_form, self.evidence.claim.comparisons)
        table["seen"] = [
            form.seen(seen) if form else "" for form, seen in zip(forms, table["seen"], strict=True)
        ]
        table["rank"] = table["verdict"].map([VIOLATED, UNDECIDED, MET].index)
        return table.sort_values(["rank", "excess"], ascending=[True, False], na_position="first").to_dict(
            "records"
        )

    def groups(self) -> pd.DataFrame:
        rows = [
            asdict(row) | {"covered": row.covered, "by": ", ".join(grouping), "why_not": row.why_not or ""}
            for grouping, own in self.table.items()
            for row in own
        ]
        columns = ["group", "rows", "selected", "rate", "impact_ratio", "covered", "by", "why_not"]
        columns += [name for name in ("withheld", "within", "decision") if any(row[name] for row in rows)]
        table = pd.DataFrame(rows, columns=columns).astype({"selected": "Int64"})
        if self.record.population and self.record.population.rates:  # then the counts do not give the rate
            return table.rename(columns={"rows": "tested_rows", "selected": "tested_selected"})
        return table

    def comparisons(self) -> pd.DataFrame:
        return comparison_table(self.evidence, self.model, self.verdicts, self.record.rows_to_decide)


def comparison_table(
    evidence: Evidence, model: int, verdicts: list[str], needed: RowsToDecide | None
) -> pd.DataFrame:
    comparisons, reported = evidence.claim.comparisons, evidence.stats.only([model])
    forms = dict(enumerate(map(common_form, comparisons)))
    figures = {at: form.figure for at, form in forms.items() if form}
    seen = np.full(len(comparisons), np.nan)
    seen[list(figures)] = reported.values_of(list(figures.values()))
    table = {
        "comparison": list(map(constraint_text, comparisons)),
        "verdict": verdicts or UNDECIDED,
        "words": list(map(in_words, comparisons)),
        "seen": seen,
        "excess": reported.values_of(comparisons),
        "rows_to_decide": needed and needed.comparisons,
    }
    return pd.DataFrame(table).replace(math.inf, math.nan).astype({"rows_to_decide": "Int64"})


def _is_about_dropped_rows(note: Finding) -> bool:
    if note.code == "in_unlabelled_rows":
        note = Finding(**note.figures["note"])
    return note.code == "rows_dropped"
