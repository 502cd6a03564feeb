"""What scorers that hold a user's estimator share: storing it, and showing that it still scores alike."""

import hashlib
from dataclasses import dataclass, replace
from importlib import import_module
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..data.encoder import Encoder
from ..data.features import Feature, Features
from ..errors import InputError, estimator_faults
from .probes import make_probes, probe_scores
from .raw_forms import Forms, forms_of
from .scorer import Stored

ESTIMATOR_FILE = "estimator.skops"
_LOSSY = (
    "skops cannot store all of this estimator, such as pandas objects in it: read back, it no longer worked."
)


@dataclass(frozen=True, kw_only=True)
class Holding:
    """Its fields are set once it is sealed or loaded."""

    file_names: ClassVar[tuple[str, ...]] = (ESTIMATOR_FILE,)
    is_row_by_row: ClassVar[bool] = False
    held: ClassVar[tuple[str, ...]]  # the fields that go into the file

    probes: dict[str, Any] | None = None
    scikit_learn: str | None = None
    content: bytes | None = None
    binds_content: bool = False  # format 1 did not
    why_unstorable: str | None = None
    raw_kinds: dict[str, str] | None = None  # how to read a file's columns for it: numbers, texts or codes
    raw_forms: Forms | None = None

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    @property
    def origin(self) -> float:
        """From which its bases are compared: six digits of a number far from 0 say nothing."""
        return 0.0

    @property
    def version_change(self) -> dict[str, str] | None:
        if self.scikit_learn is None or self.scikit_learn == _installed():
            return None
        return {"certified": self.scikit_learn, "loaded": _installed()}

    def sealed_on(self, encoder: Encoder, features: Features, raw: Features | None) -> Self:
        """`raw` holds the columns that the estimator gets as they were given, if it does."""
        from .skops_file import read_back  # slow to import

        def scores_alike(columns: dict[Any, pd.Series]) -> bool:
            try:
                return self._agree(self.scores(features.with_given(columns)), tested)
            except InputError:
                return False

        tested, content = self.scores(features), None
        own = replace(self, raw_forms=forms_of(raw, features, scores_alike) if raw else None)
        try:
            content = self._dumped()
            if not self._agree(self._holding(read_back(content)).scores(features), tested):
                raise InputError("It gave other scores.")
        except InputError as error:  # it can still decide in this process
            return replace(own, why_unstorable=f"{_LOSSY} {error}" if content else str(error))
        return replace(
            own,
            raw_kinds={each.name: _kind(each) for each in raw.columns if not each.is_date} if raw else None,
            probes=make_probes(self.scores, encoder, raw or features, raw is not None),
            scikit_learn=_installed(),
            content=content,
            binds_content=True,
        )

    def seal(self) -> dict[str, Any]:
        """Its part of the definition."""
        return {
            "scikit_learn": self.scikit_learn or _installed(),
            "probes": self.probes,
            **({"raw_kinds": self.raw_kinds} if self.raw_kinds else {}),
            **({"raw_forms": self.raw_forms} if self.raw_forms else {}),
            **({"estimator_sha256": _sha256(self.files()[ESTIMATOR_FILE])} if self.binds_content else {}),
        }

    def files(self) -> dict[str, bytes]:
        if self.why_unstorable is not None:
            raise InputError(self.why_unstorable)
        # A classifier that the first release pickled was never sealed.
        return {ESTIMATOR_FILE: self.content or self._dumped()}

    def refilled(self, stored: Stored) -> Self:
        """With the estimators of the stored file, if they are the certified ones."""
        from .skops_file import load_estimators

        definition, content = stored.definition, stored.read(ESTIMATOR_FILE)
        binds_content = stored.format_version > 1 or "estimator_sha256" in definition
        if binds_content and definition["estimator_sha256"] != _sha256(content):
            raise InputError(f"{ESTIMATOR_FILE} is not the estimator that its certificate describes.")
        recorded, probes = definition["scikit_learn"], definition["probes"]
        if recorded != _installed() and not (stored.allow_other_version and probes):
            instead = (
                ", or set allow_other_version to load it if it scores its probe rows as before"
                if probes
                else ": it has no probe rows to check another version with"
            )
            raise InputError(
                f"it was certified under scikit-learn {recorded}, and {_installed()} may decide differently. "
                f"Install scikit-learn=={recorded}{instead}."
            )
        scorer = replace(
            self._holding(load_estimators(content, stored.trusted)),
            probes=probes,
            scikit_learn=recorded,
            content=content,
            binds_content=binds_content,
            raw_kinds=definition.get("raw_kinds"),
            raw_forms=definition.get("raw_forms"),
        )
        with estimator_faults("score its probe rows"):
            if probes is not None and not self._agree(probe_scores(scorer.scores, probes), probes["scores"]):
                raise InputError("it no longer scores its probe rows as it did when it was certified.")
        return scorer

    def _agree(self, scores: Any, others: Any) -> bool:
        start = np.array([[self.origin], [0]])
        return bool(np.allclose(np.subtract(scores, start), np.subtract(others, start), rtol=1e-6, atol=1e-9))

    def _holding(self, estimators: list[Any]) -> Self:
        return replace(self, **dict(zip(self.held, estimators, strict=True)))

    def _dumped(self) -> bytes:
        from .skops_file import dump_estimators

        return dump_estimators([getattr(self, name) for name in self.held])


def _kind(feature: Feature) -> str:
    if feature.levels is None or all(isinstance(level, Real | np.bool_) for level in feature.levels):
        # Read as floats, whole numbers this large would merge.
        is_huge = feature.levels is None and (np.abs(feature.values) >= 2**53).any()
        return "codes" if feature.is_coded or is_huge else "numbers"
    return "texts"


def _installed() -> str:
    return import_module("sklearn").__version__


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
