"""What a reader who is no statistician needs of a certificate, worked out from its record and its counts."""

import math
from collections import Counter
from functools import cached_property
from typing import Any

import pandas as pd

from ..errors import InputError
from ..guarantee.cuts import Family
from ..guarantee.inequalities import Inequality
from ..guarantee.safety import Verdict, safety_test
from ..guarantee.verdicts import MET, UNDECIDED, VIOLATED
from ..spelling import quote
from . import coverage
from .evidence import read_evidence
from .findings import verdicts
from .groups import GroupRow, group_rows
from .plain_words import in_words, reading_of, rules_in_words
from .trees import read_group

Record = dict[str, Any]


def returned_model(record: Record) -> int | None:
    return next(
        (each for each in record["evidence"]["preference"] if each in record["certified_models"]), None
    )


class Overview:
    def __init__(self, record: Record) -> None:
        self.record = record
        stand_in = (
            {"inequality": Inequality.HOEFFDING} if record.get("own_inequality") else {}
        )  # never applied
        try:
            self.evidence = read_evidence(record | stand_in)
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
        # Format 1 has none, but its counts give them. A later test may need a transcript that it does not have.
        if not self.record["passed"] and self.evidence.claim.edition > 1:
            return [UNDECIDED] * len(self.record["constraints"])
        return verdicts(self.evidence, Verdict(self.record["passed"], self.model, math.nan, ()))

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
    def has_rates(self) -> bool:
        return any(row.selected is not None for rows in self.table.values() for row in rows)

    @property
    def is_about_the_median(self) -> bool:
        return self.evidence.claim.is_descriptive or self.evidence.above_median is not None

    @property
    def outcome(self) -> str:
        record, subject = self.record, self.record.get("subject", {})
        column = subject.get("outputs") or subject.get("label")
        if record["labels"] is None:
            of = f" of {quote(subject['label'])}" if subject.get("label") else ""
            return f"Predictions{of}" + (
                f", in the column {quote(column)}." if subject.get("outputs") else "."
            )
        where = f", from the column {quote(column)}," if column else ""
        return f"{quote(record['labels']['positive'])}{where} is taken as the favourable outcome."

    @property
    def finding(self) -> str | None:
        """A few words for the headline of a test that was not passed."""
        if self.record["passed"]:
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
            return "Descriptive only: the shares above the median are counted, and nothing is tested."
        counts, needed = Counter(self.verdicts), self.record.get("rows_to_decide", {}).get("overall")
        parts = ", ".join(f"{counts[each]:,} {each}" for each in (VIOLATED, MET, UNDECIDED) if counts[each])
        text = f"{self.finding.capitalize()}: of {len(self.verdicts):,} comparison{'s' * (len(self.verdicts) > 1)}, {parts}."
        if counts[VIOLATED]:
            about = "about " * self.record["approximate"]
            return f"{text} The chance of wrongly calling any violated is at most {about}{100 * self.record['delta']:.6g}%."
        if not self.evidence.is_audit or "rows_to_decide" not in self.record:
            return text
        if not math.isfinite(self.evidence.tally.value(self.evidence.claim.expression)[0]):
            return f"{text} Some figure cannot be worked out from these rows, so no number of rows can be foreseen."
        if needed is None:
            return f"{text} The rates seen are so near the limit that even a billion rows may not decide it."
        unit = "people" if "people" in self.record else "rows"
        return (
            f"{text} At the rates seen, roughly {needed:,} fresh {unit} would decide it; "
            f"these are {self.record['rows']['safety']:,}."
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
        return pd.DataFrame(rows, columns=columns).astype({"selected": "Int64"})

    def comparisons(self) -> pd.DataFrame:
        comparisons, reported = self.evidence.claim.comparisons, self.evidence.tally.only([self.model])
        readings = map(reading_of, comparisons)
        figures = (float(reported.value(each.figure)[0]) if each else math.nan for each in readings)
        table = {
            "comparison": self.record["constraints"],
            "verdict": self.verdicts,
            "words": list(map(in_words, comparisons)),
            "seen": list(figures),
            "excess": [float(reported.value(each)[0]) for each in comparisons],
            "rows_to_decide": self.record.get("rows_to_decide", {}).get("comparisons"),
        }
        return pd.DataFrame(table).replace(math.inf, math.nan).astype({"rows_to_decide": "Int64"})
