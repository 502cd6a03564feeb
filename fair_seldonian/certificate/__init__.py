"""The certificate: the outcome of one safety test, passed or not."""

import math
from functools import cached_property
from typing import Any

import pandas as pd

from ..findings import sentences
from .draft import Draft
from .record import CertificateRecord
from .summary import summary
from .verification import as_shown, discrepancies
from .view import CertificateView
from .wording import bound_kind, verdict_text


class Certificate:
    """The outcome of one safety test, passed or not.

    `fit` and `audit` make one, and `from_json` reads one.

    Parameters
    ----------
    source : CertificateRecord or Draft
        The typed record, or what it is worked out from when first needed.

    Examples
    --------
    >>> table = fs.make_synthetic(rows=4000)
    >>> certificate = fs.audit(
    ...     None, table.x1 > 0, sensitive_features=table.group, constraints=fs.demographic_parity(0.2)
    ... )
    >>> certificate.passed
    True
    >>> certificate.comparisons.verdict.tolist()
    ['met']
    """

    def __init__(self, source: CertificateRecord | Draft) -> None:
        if not isinstance(source, CertificateRecord | Draft):
            raise TypeError("To read a certificate, give its text to Certificate.from_json.")
        self._source = CertificateView(source) if isinstance(source, CertificateRecord) else source

    @property
    def record(self) -> CertificateRecord:
        """Its facts and coded findings, typed. `to_dict` has the same."""
        return self._source.record

    @property
    def passed(self) -> bool:
        """The verdict. Nothing else certifies."""
        return self._source.circumstances.passed

    @property
    def actual_bound(self) -> float:
        """The safety rows' bound on g; infinite where a measure is unknown. Under `tight` it is only a diagnostic."""
        return _bound(self.record.actual_bound)

    @property
    def predicted_bound(self) -> float | None:
        """The same figure as the candidate rows foretold it; None for an audit."""
        if self.record.is_audit:
            return None
        return _bound(self.record.predicted_bound)

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's `rows`, selection `rate` and `impact_ratio`, and whether it is `covered`.

        With control features each is `within` a stratum, and with several classes it has a row for each `decision`.
        """
        return self._view.groups()

    @property
    def comparisons(self) -> pd.DataFrame:
        """Each `comparison` and its `verdict`: met, violated or undecided."""
        return self._source.comparisons()

    @property
    def warnings(self) -> list[str]:
        """What weakens the promise or the model's use."""
        return sentences(self._source.circumstances.all_warnings)

    @property
    def notes(self) -> list[str]:
        """How the rows were read, and what the model reads."""
        return sentences(self._source.circumstances.notes)

    @property
    def reasons(self) -> list[str]:
        """Why the test was not passed."""
        return sentences(self._view.record.reasons)

    @property
    def advice(self) -> list[str]:
        """What might give a solution after No Solution Found."""
        return sentences(self.record.advice)

    @property
    def version_change(self) -> str | None:
        """A warning, if the model was loaded under another scikit-learn than it was certified under."""
        warnings = self._source.circumstances.all_warnings
        return next((str(each) for each in warnings if each.code == "version_change"), None)

    def explain(self) -> str:
        """Say what was tested and what came of it.

        Returns
        -------
        str
            Text for a terminal.

        Examples
        --------
        >>> print(certificate.explain()[:48])
        Certified. The decisions passed the safety test.
        """
        return summary(self._view)

    def verify(self) -> list[str]:
        """Run the safety test again from the certificate's own counts.

        This cannot show that the counts are true.

        Returns
        -------
        list of str
            What does not follow from the counts. It is empty if the certificate holds.

        Examples
        --------
        >>> certificate.verify()
        []
        """
        return discrepancies(self.record)

    def to_html(self) -> str:
        """Make the page for an auditor.

        Returns
        -------
        str
            One page that loads nothing.

        Examples
        --------
        >>> "Certified" in certificate.to_html()
        True
        """
        from ..report.certificate_page import certificate_page  # Matplotlib is slow to import

        return certificate_page(self)[0]

    def to_dict(self) -> dict[str, Any]:
        """Give the whole record as plain values.

        Returns
        -------
        dict
            Ready for JSON, so an infinite bound is None. Each note or warning is a `code` with its `figures`.

        Examples
        --------
        >>> certificate.to_dict()["delta"]
        0.05
        """
        return self.record.to_dict()

    def to_json(self) -> str:
        """Give the whole record as certificate.json has it.

        Returns
        -------
        str
            The text that `from_json` reads.

        Examples
        --------
        >>> certificate.to_json().splitlines()[1]
        ' "format_version": 3,'
        """
        return self.record.to_json()

    @classmethod
    def from_json(cls, text: str) -> "Certificate":
        """Read a certificate of any release so far.

        Parameters
        ----------
        text : str
            The content of a certificate.json.

        Returns
        -------
        Certificate
            It is not verified yet.

        Examples
        --------
        >>> fs.Certificate.from_json(certificate.to_json()).passed
        True
        """
        return cls(CertificateRecord.from_json(text))

    @cached_property
    def _view(self) -> CertificateView:
        return CertificateView(as_shown(self.record))

    def __reduce__(self) -> tuple[Any, ...]:
        return Certificate, (self.record,)

    def __repr__(self) -> str:
        bound = f"actual bound {self.actual_bound:.4g} ({bound_kind(self.record)})"
        return f"<Certificate: {verdict_text(self.record)}, {bound}>"


def _bound(stored: float | None) -> float:
    return math.inf if stored is None else stored
