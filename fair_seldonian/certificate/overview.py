"""What a reader who is no statistician needs of a certificate, worked out from its record and its counts."""

import math
from collections import Counter
from functools import cached_property
from typing import Any

import pandas as pd

from ..errors import InputError
from ..guarantee.cuts import Family
from ..guarantee.safety import Verdict, safety_test
from ..guarantee.verdicts import MET, UNDECIDED, VIOLATED
from ..spelling import quote
from . import coverage
from .evidence import read_counts
from .findings import verdicts
from .groups import GroupRow, group_rows
from .plain_words import in_words, rules_in_words
from .readings import RATIO, by_rule, reading_of
from .trees import read_group
from .wording import promise

Record = dict[str, Any]


def returned_model(record: Record) -> int | None:
    return next(
        (each for each in record["evidence"]["preference"] if each in record["certified_models"]), None
    )


class Overview:
    def __init__(self, record: Record) -> None:
        self.record = record
        try:
            self.evidence = read_counts(record)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"The certificate is damaged: its evidence cannot be read ({error}).") from None

    @cached_property
    def model(self) -> int:
        """The one that it reports on."""
        record, evidence = self.record, self.evidence
        if not record["passed"] or len(evidence.procedure.preference) == 1:
            return evidence.procedure.fallback
        if "certified_models" in record:
            return returned_model(record) or 0
        return safety_test(evidence.claim, evidence.procedure, evidence.tally).model

    @cached_property
    def verdicts(self) -> list[str]:
        if "verdicts" in self.record:
            return self.record["verdicts"]
        if self.record.get("own_inequality") and not self.record["passed"]:
            return []
        try:  # format 1 has none, but its counts give them
            return verdicts(self.evidence, Verdict(self.record["passed"], self.model, math.nan, ()))
        except ValueError:  # a test needs the rows, and left no transcript
            return []

    @cached_property
    def table(self) -> dict[Family, list[GroupRow]]:
        untested = map(read_group, self.record.get("untested_groups", ()))
        return group_rows(self.evidence, self.model, untested)

    @cached_property
    def gaps(self) -> list[str]:
        return coverage.gaps(self.table, self.record["notes"])

    @property
    def not_covered(self) -> list[str]:
        return self.gaps + coverage.limits(self.table)

    @property
    def rules(self) -> list[str]:
        return rules_in_words(self.evidence.claim.comparisons)

    @property
    def tests_ratios(self) -> bool:
        """Of selection rates, in a form that is recognised."""
        return any(
            (each[0].form, each[0].measures[0].name) == (RATIO, "PR")
            for each in by_rule(self.evidence.claim.comparisons)
        )

    @property
    def has_rates(self) -> bool:
        return any(row.selected is not None or row.withheld for rows in self.table.values() for row in rows)

    @property
    def is_about_the_median(self) -> bool:
        return self.evidence.claim.is_descriptive or self.evidence.above_median is not None

    @property
    def selected(self) -> str:
        """What the table counts."""
        cut_off = self.record.get("subject", {}).get("cut_off") or "above the median"
        return cut_off.capitalize() if self.is_about_the_median else "Selected"

    @property
    def outcome(self) -> str:
        record, subject = self.record, self.record.get("subject", {})
        label = None if subject.get("label") == "y" and not subject.get("file") else subject.get("label")
        column = subject.get("outputs") or label
        if record["labels"] is None:
            where = f", in the column {quote(str(column))}" if subject.get("outputs") else ""
            return f"Predictions{f' of {quote(label)}' if label else ''}{where}."
        positive, where = (
            quote(record["labels"]["positive"]),
            f" in the column {quote(column)}" if column else "",
        )
        if subject.get("cut_off"):
            return f"A score{where} that is {subject['cut_off']} is taken as the favourable outcome, and called {positive}."
        is_scored = self.evidence.trace is not None and self.evidence.trace.is_given
        cut_off = record.get("operating_point", {}).get("threshold") if is_scored else None
        given = "" if cut_off is None else f" The given rule decides so at a score of {cut_off:.15g} or more."
        return f"{positive}{where} is taken as the favourable outcome.{given}"

    @property
    def finding(self) -> str | None:
        """A few words for the headline of a test that was not passed."""
        if self.record["passed"] or not self.verdicts:
            return None
        if self.evidence.claim.is_descriptive:
            return "descriptive only"
        if VIOLATED in self.verdicts:
            return "shown unfair" if self.evidence.is_audit else "the closest model is shown unfair"
        return "too few rows to tell"

    @property
    def finding_in_full(self) -> str:
        if self.finding is None:
            return ""
        if self.evidence.claim.is_descriptive:
            return "Descriptive only: the scores are cut at their own median, so nothing is tested."
        counts, total = Counter(self.verdicts), len(self.verdicts)
        parts = ", ".join(f"{counts[each]:,} {each}" for each in (VIOLATED, MET, UNDECIDED) if counts[each])
        text = f"{self.finding.capitalize()}: of {total:,} comparison{'s' * (total > 1)}, {parts}."
        if counts[VIOLATED]:
            chance = f"{'about ' * self.record['approximate']}{100 * self.record['delta']:.6g}%"
            once = ", in one attempt" * (self.record["attempts"] > 1)
            return f"{text} The chance of wrongly calling any violated is at most {chance}{once}."
        if not counts[UNDECIDED]:
            return f"{text} The test as a whole asks for more, as its reasons say."
        return f"{text} {self._rows_to_decide}".rstrip()

    @property
    def _rows_to_decide(self) -> str:
        """In training, the advice says what would do."""
        if not (self.evidence.is_audit and "verdicts" in self.record and "rows_to_decide" in self.record):
            return ""
        if not math.isfinite(self.evidence.tally.value(self.evidence.claim.expression)[0]):
            return "Some figure cannot be worked out from these rows, so no number of rows can be foreseen."
        if (needed := self.record["rows_to_decide"]["overall"]) is None:
            return "It is too close to call: at the rates seen, it would take over a billion rows."
        unit = "people" if "people" in self.record else "rows"
        return (
            f"If the rates stay as seen, roughly {needed:,} fresh {unit} would decide it, where these are "
            f"{self.record['rows']['safety']:,}. If they are nearer the limit, it takes far more."
        )

    @cached_property
    def ranked(self) -> list[Record]:
        """The comparisons: the violated first, then the undecided, and within each the furthest over the limit."""
        table = self.comparisons()
        table["seen"] = [
            reading.seen(seen) if (reading := reading_of(each)) and not math.isnan(seen) else ""
            for each, seen in zip(self.evidence.claim.comparisons, table["seen"], strict=True)
        ]
        table["rank"] = table["verdict"].map([VIOLATED, UNDECIDED, MET].index)
        return table.sort_values(["rank", "excess"], ascending=[True, False], na_position="first").to_dict(
            "records"
        )

    @property
    def statement(self) -> str:
        """The promise without its headline. What was shown unfair needs no weaker sentence after it."""
        is_said = self.evidence.is_audit and (VIOLATED in self.verdicts or self.evidence.claim.is_descriptive)
        return " ".join(
            filter(None, [self.finding_in_full, "" if is_said else promise(self.record).partition(". ")[2]])
        )

    def groups(self) -> pd.DataFrame:
        rows = [
            (
                row.group,
                row.rows,
                row.selected,
                row.rate,
                row.impact_ratio,
                row.covered,
                ", ".join(family),
                row.why_not or "",
            )
            for family, own in self.table.items()
            for row in own
        ]
        columns = ["group", "rows", "selected", "rate", "impact_ratio", "covered", "by", "why_not"]
        table = pd.DataFrame(rows, columns=columns).astype({"selected": "Int64"})
        withheld = [row.withheld for own in self.table.values() for row in own]
        return table.assign(withheld=withheld) if any(withheld) else table

    def comparisons(self) -> pd.DataFrame:
        comparisons, reported = self.evidence.claim.comparisons, self.evidence.tally.only([self.model])
        readings = map(reading_of, comparisons)
        figures = (float(reported.value(each.figure)[0]) if each else math.nan for each in readings)
        table = {
            "comparison": self.record["constraints"],
            "verdict": self.verdicts or UNDECIDED,
            "words": list(map(in_words, comparisons)),
            "seen": list(figures),
            "excess": [float(reported.value(each)[0]) for each in comparisons],
            "rows_to_decide": self.record.get("rows_to_decide", {}).get("comparisons"),
        }
        return pd.DataFrame(table).replace(math.inf, math.nan).astype({"rows_to_decide": "Int64"})
