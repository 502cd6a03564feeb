"""The certificate: the outcome of one safety test, passed or not."""

import copy
import json
import math
import re
from typing import Any

import pandas as pd

from ..errors import InputError
from . import wording
from .overview import Overview
from .summary import summary

FORMAT_VERSION = 3  # of certificates and saved models alike
_REQUIRED = (
    "kind passed predicted_bound actual_bound delta variant inequality approximate seed attempts rows labels "
    "constraints measures groups comparisons spending accuracy model notes warnings reasons advice digests "
    "versions evidence"
)


class Certificate:
    def __init__(self, record: dict[str, Any]) -> None:
        self._record = record

    @property
    def format_version(self) -> int:
        return self._record["format_version"]

    @property
    def passed(self) -> bool:
        return self._record["passed"] is True

    @property
    def actual_bound(self) -> float:
        """The safety rows' bound on g; infinite where a measure is unknown. Under `tight` it is only a diagnostic."""
        return _bound(self._record["actual_bound"])

    @property
    def predicted_bound(self) -> float | None:
        """The same figure as the candidate rows foretold it; None for an audit."""
        return None if self._record["kind"] == "audit" else _bound(self._record["predicted_bound"])

    @property
    def version_change(self) -> str | None:
        """A warning, if the model was loaded under another scikit-learn than it was certified under."""
        return wording.version_change(self._record)

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's `rows`, selection `rate` and `impact_ratio`, and whether it is `covered`."""
        return Overview(self._record).groups()

    @property
    def comparisons(self) -> pd.DataFrame:
        """Each `comparison` and its `verdict`: met, violated or undecided. Only `passed` certifies."""
        return Overview(self._record).comparisons()

    def explain(self) -> str:
        return summary(Overview(self._record))

    def to_html(self) -> str:
        """One self-contained page."""
        from ..report.certificate_page import certificate_page  # Matplotlib is slow to import

        return certificate_page(self)[0]

    def promise(self) -> str:
        return wording.promise(self._record)

    def assumptions(self) -> list[str]:
        return wording.assumptions(self._record)

    def all_warnings(self) -> list[str]:
        return wording.warnings(self._record)

    def with_attempts(self, attempts: int) -> "Certificate":
        return Certificate(self._record | {"attempts": attempts})

    def about_file(self, name: str) -> "Certificate":
        return Certificate(self._record | {"subject": self._record["subject"] | {"file": name}})

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, so an infinite bound is None."""
        return copy.deepcopy(self._record)

    def to_json(self) -> str:
        text = json.dumps(self._record, indent=1, allow_nan=False)
        # Lists of counts go on one line each. Only the layout has real line breaks, never a string.
        return re.sub(r"\[\n[\d\s,]+\]", lambda counts: re.sub(r"\s+", "", counts[0]), text) + "\n"

    @classmethod
    def from_json(cls, text: str) -> "Certificate":
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The certificate is damaged: it is not JSON ({error}).") from None
        if not isinstance(record, dict) or "format_version" not in record:
            raise InputError("This is not a certificate: it has no format_version.")
        check_format("The certificate's", record["format_version"])
        missing = [key for key in _REQUIRED.split() if key not in record]
        if missing:
            raise InputError(f"The certificate is damaged: it lacks {', '.join(missing)}.")
        return cls(record)

    def __repr__(self) -> str:
        bound = f"actual bound {self.actual_bound:.4g} ({wording.bound_kind(self._record)})"
        return f"<Certificate: {wording.verdict(self._record)}, {bound}>"


def check_format(whose: str, version: object) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{whose} format version is {version!r}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Fair-Seldonian."
        )


def _bound(stored: float | None) -> float:
    return math.inf if stored is None else stored
