"""The scorers that hold a user's estimator."""

import copy
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from ..data.encoder import Encoder
from ..data.features import Feature, Features, with_values
from ..errors import InputError, estimator_faults
from ..findings import Finding, finding
from ..spelling import estimator_text, value_text
from .adjustments import Adjustment, KindShift, Shift
from .column_forms import Forms, forms_of
from .probes import make_probes, probe_scores
from .responses import decides_positive, gives_chances, log_chances, positive_score, predictions_of
from .scorers import (
    AdjustedScorer,
    LeastSquaresScorer,
    LogisticScorer,
    MultinomialScorer,
    PredictionColumnScorer,
    ScoreColumnScorer,
    Scorer,
    ShiftedScorer,
    Stored,
    recentred,
)

ESTIMATOR_FILE = "estimator.skops"
_LOSSY = (
    "skops cannot store all of this estimator, such as pandas objects in it: read back, it no longer worked."
)


@dataclass(frozen=True, kw_only=True)
class EstimatorScorer(Scorer):
    """It holds a user's estimator, stores it, and shows that it still scores alike.

    These fields are set once it is sealed or loaded.
    """

    file_names = (ESTIMATOR_FILE,)
    is_row_by_row = False
    held: ClassVar[tuple[str, ...]]  # the fields that go into the file

    probes: dict[str, Any] | None = None
    scikit_learn: str | None = None
    content: bytes | None = None
    why_unstorable: str | None = None
    raw_kinds: dict[str, str] | None = None  # how to read a file's columns for it: numbers, texts or codes
    raw_forms: Forms | None = None

    @property
    def given_options(self) -> dict[str, Any]:
        return {"estimator": getattr(self, self.held[0]), "prefit": bool(self.passed_on)}

    @property
    def origin(self) -> float:
        """From which its bases are compared: six digits of a number far from 0 say nothing."""
        return 0.0

    @property
    def version_change(self) -> dict[str, str] | None:
        if self.scikit_learn is None or self.scikit_learn == _installed():
            return None
        return {"certified": self.scikit_learn, "loaded": _installed()}

    def sealed_on(self, features: Features, raw: Features | None) -> Self:
        """`raw` holds the columns that the estimator gets as they were given, if it does."""
        from .skops_file import dump_estimators, read_back  # slow to import

        def scores_alike(columns: dict[Any, pd.Series]) -> bool:
            try:
                return self._agree(self.scores(features.with_given(columns)), tested)
            except InputError:
                return False

        tested, content = self.scores(features), None
        own = replace(self, raw_forms=forms_of(raw, features, scores_alike) if raw else None)
        try:
            content = dump_estimators([getattr(self, name) for name in self.held])
            if not self._agree(self._with_estimators(read_back(content)).scores(features), tested):
                raise InputError("It gave other scores.")
        except InputError as error:  # it can still decide in this process
            return replace(own, why_unstorable=f"{_LOSSY} {error}" if content else str(error))
        return replace(
            own,
            raw_kinds={each.name: _kind(each) for each in raw.columns if not each.is_date} if raw else None,
            probes=make_probes(self.scores, self.encoder, raw or features, raw is not None),
            scikit_learn=_installed(),
            content=content,
        )

    def seal(self) -> dict[str, Any]:
        """Its part of the definition."""
        sealed = {"scikit_learn": self.scikit_learn or _installed(), "probes": self.probes}
        digest = self.content and _sha256(self.content)
        optional = {"raw_kinds": self.raw_kinds, "raw_forms": self.raw_forms, "estimator_sha256": digest}
        return sealed | {name: each for name, each in optional.items() if each}

    def files(self) -> dict[str, bytes]:
        if self.content is None:
            raise InputError(self.why_unstorable)
        return {ESTIMATOR_FILE: self.content}

    def refilled(self, stored: Stored) -> Self:
        """With the estimators of the stored file, if they are the certified ones."""
        from .skops_file import load_estimators

        definition, content = stored.definition, stored.read(ESTIMATOR_FILE)
        if definition["estimator_sha256"] != _sha256(content):
            raise InputError(f"{ESTIMATOR_FILE} is not the estimator that its certificate describes.")
        recorded, probes = definition["scikit_learn"], definition["probes"]
        if recorded != _installed() and not (stored.allow_other_version and probes):
            if probes:
                instead = ", or set allow_other_version to load it if it scores its probe rows as before"
            else:
                instead = ": it has no probe rows to check another version with"
            raise InputError(
                f"it was certified under scikit-learn {recorded}, and {_installed()} may decide differently. "
                f"Install scikit-learn=={recorded}{instead}."
            )
        scorer = replace(
            self._with_estimators(load_estimators(content, stored.trusted)),
            probes=probes,
            scikit_learn=recorded,
            content=content,
            raw_kinds=definition.get("raw_kinds"),
            raw_forms=definition.get("raw_forms"),
        )
        with estimator_faults("score its probe rows"):
            if probes is not None and not self._agree(probe_scores(scorer.scores, probes), probes["scores"]):
                raise InputError("it no longer scores its probe rows as it did when it was certified.")
        return scorer

    def _agree(self, scores: Any, others: Any) -> bool:
        own, theirs = (np.array([np.subtract(base, self.origin), tilt]) for base, tilt in (scores, others))
        return bool(np.allclose(own, theirs, rtol=1e-6, atol=1e-9))

    def _with_estimators(self, estimators: list[Any]) -> Self:
        return replace(self, **dict(zip(self.held, estimators, strict=True)))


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


_WORD_BINS = 256


@dataclass(frozen=True)
class FittedClassifierScorer(EstimatorScorer):
    """A classifier that was fitted here, with a second model of the group that gives the tilt."""

    marker, held = "reads_raw_columns", ("estimator", "group_model")
    # The fields that its definition holds as they are. One of an earlier format may lack those with defaults.
    plain_fields = ("reads_raw_columns", "reads_texts", "cut_off", "positive", "constants", "tilt_reads")

    encoder: Encoder
    estimator: Any
    reads_raw_columns: bool
    group_model: Any
    costs: np.ndarray  # [group pattern, label, ...]
    reads_texts: bool = False  # its one raw column, as a Series
    cut_off: float = 0.5
    positive: int = 1  # the positive label's position in the estimator's `classes_`
    constants: Mapping[str, Any] = field(default_factory=dict)  # that it gets in place of raw columns
    # The columns that the tilt reads. A model of format 1 or 2 has None: its tilt reads them all, and the score too.
    tilt_reads: Sequence[str] | None = None

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        matrix = self.encoder.matrix(features)
        chance = self.chance(features, matrix)
        negative, positive = self.tilts_by_label(features, matrix)
        at = chance if self.tilt_reads is None else self.cut_off
        return chance - self.cut_off, (1 - at) * negative + at * positive

    def tilt(self, features: Features) -> np.ndarray:
        """As for a row at the cut-off."""
        negative, positive = self.tilts_by_label(features, self.encoder.matrix(features))
        return (1 - self.cut_off) * negative + self.cut_off * positive

    @property
    def tilt_columns(self) -> list[str]:
        encoded = {part.name for part in self.encoder.parts}
        return [name for name in self.tilt_reads or () if name in encoded or self.reads_texts]

    def tilts_by_label(self, features: Features, matrix: np.ndarray) -> np.ndarray:
        """`[label, row, ...]`. It overwrites the matrix."""
        matrix = self.group_inputs(features, matrix)
        tilts = np.zeros((2, features.n_rows, *self.costs.shape[2:]))
        for label, tilt in enumerate(tilts):
            matrix[:, 0] = label  # the constant column makes room for the label
            shares = self.group_model.predict_proba(matrix)
            for share, pattern in zip(shares.T, self.group_model.classes_, strict=True):
                tilt += np.multiply.outer(share, self.costs[pattern, label])
        return tilts

    def chance(self, features: Features, matrix: np.ndarray) -> np.ndarray:
        score = positive_score(self.estimator, self.inputs(features, matrix), features.n_rows, self.positive)
        return score if gives_chances(self.estimator) else expit(score)

    def inputs(self, features: Features, matrix: np.ndarray) -> Any:
        """What the user's estimator is given."""
        if not self.reads_raw_columns:
            return matrix[:, 1:].copy()
        table = with_values(features.as_given(), self.constants)
        return table.iloc[:, 0] if self.reads_texts else table

    def group_inputs(self, features: Features, matrix: np.ndarray) -> np.ndarray:
        """The encoder leaves free text out, and the group model would then have nothing to go by."""
        if self.tilt_reads is not None:
            matrix[:, np.setdiff1d(range(self.encoder.width), self.encoder.places(self.tilt_reads))] = 0
        if not self.reads_texts or self.tilt_reads == []:
            return matrix
        from sklearn.feature_extraction.text import HashingVectorizer  # which keeps no word

        words = HashingVectorizer(n_features=_WORD_BINS, binary=True, norm=None)
        return np.hstack([matrix, words.transform(map(str, self.inputs(features, matrix))).toarray()])

    def probability(self, score: np.ndarray) -> np.ndarray:
        return recentred(score, self.cut_off)

    @property
    def columns(self) -> list[str] | None:
        return None if self.reads_raw_columns else super().columns

    @property
    def description(self) -> Finding:
        return finding("classifier", estimator=estimator_text(self.estimator), columns=self.columns)

    def sealed(self, features: Features) -> Self:
        return self.sealed_on(features, features if self.reads_raw_columns else None)

    def definition(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in self.plain_fields}
        return {"costs": self.costs.tolist(), **own, **self.seal()}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        own = {name: each for name, each in stored.definition.items() if name in cls.plain_fields}
        costs = np.array(stored.definition["costs"])
        return cls(stored.encoder, None, group_model=None, costs=costs, **own).refilled(stored)


@dataclass(frozen=True)
class EstimatorInputs:
    """How the estimator is asked."""

    columns: Sequence[str]  # of X, in its order
    names: Sequence[str] | None  # by which it knows them, if those are spelled otherwise
    categorical: Sequence[str]  # those that it takes with the dtype `category`, which a file cannot hold
    positive: int  # the positive label's position in its `classes_`
    reads_texts: bool = False  # its one column, as a Series
    group_copies: Sequence[str] = ()  # those that are a sensitive column under another name
    constants: Mapping[str, Any] = field(default_factory=dict)  # that a model fitted here gets in their place

    def to_dict(self) -> dict[str, Any]:
        return {
            name: each
            for name, each in vars(self).items()
            if each or name not in ("group_copies", "constants")
        }

    def inputs(self, features: Features) -> Any:
        table = with_values(features.as_whole(), self.constants)
        if not isinstance(table, pd.DataFrame):
            return table
        labels = {str(label): label for label in table.columns}
        if list(labels) != list(self.columns):
            table = table[[labels[name] for name in self.columns]]
        if self.categorical:
            table = table.astype({labels[name]: "category" for name in self.categorical})
        if self.reads_texts:
            return table.iloc[:, 0]
        if self.names is None:
            return table
        return table.set_axis(list(self.names), axis=1)

    def read(self, features: Features) -> Features:
        """The columns that it is given, under X's names."""
        raw = Features.read(replace(self, names=None, reads_texts=False, constants={}).inputs(features))
        return raw.with_codes([column.name for column in features.columns if column.is_coded])


@dataclass(frozen=True)
class AskedScorer(EstimatorScorer):
    """It holds one estimator, and knows how to ask it."""

    held = ("estimator",)

    estimator: Any
    asked: EstimatorInputs | None  # None if it gets the encoded columns

    def reads_groups(self, sensitive: Iterable[str]) -> bool:
        return bool(self.asked and self.asked.group_copies) or super().reads_groups(sensitive)

    def sealed(self, features: Features) -> Self:
        with estimator_faults("be copied"):  # the user may go on to train theirs again
            own = replace(self, estimator=copy.deepcopy(self.estimator))
        return own.sealed_on(features, self.asked.read(features) if self.asked else None)


@dataclass(frozen=True)
class TrainedScorer(AskedScorer, AdjustedScorer):
    """A classifier that was trained elsewhere. It gets the user's columns as they are."""

    marker = "wiring"

    asked: EstimatorInputs
    cut_off: float | None  # None leaves the decision to its `predict`
    adjustment: Adjustment

    def own_rule(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        question = self.estimator, self.asked.inputs(features), features.n_rows, self.asked.positive
        score = positive_score(*question)
        if self.cut_off is None:
            return score, decides_positive(*question)
        return score, score >= self.cut_off

    @property
    def passed_on(self) -> tuple[str, ...]:
        return tuple(self.asked.columns)

    @property
    def description(self) -> Finding:
        estimator = estimator_text(self.estimator)
        return finding("trained_classifier", estimator=estimator, cut_off=self.cut_off, columns=self.columns)

    def definition(self) -> dict[str, Any]:
        asked = {name: value for name, value in self.asked.to_dict().items() if value is not False}
        own = {"wiring": asked, "cut_off": self.cut_off, "adjustment": self.adjustment.to_dict()}
        return own | self.seal()

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        definition = stored.definition
        adjustment = Adjustment.from_dict(stored.encoder, definition["adjustment"])
        asked = EstimatorInputs(**definition["wiring"])
        return cls(None, asked, definition["cut_off"], adjustment).refilled(stored)


@dataclass(frozen=True)
class RegressorScorer(AskedScorer, ShiftedScorer):
    """A regressor that was fitted here or trained elsewhere."""

    marker = "regressor"
    shift_type: ClassVar[type[Shift | KindShift]] = Shift

    is_given: bool
    shift: Any  # of that type

    @property
    def origin(self) -> float:
        return self.shift.y_range[0]

    def inputs(self, features: Features) -> Any:
        if self.asked:
            return self.asked.inputs(features)
        return self.encoder.matrix(features)[:, 1:]

    def scores(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        return self.shift.scores(features, self.answers(features))

    def answers(self, features: Features) -> np.ndarray:
        return predictions_of(self.estimator, self.inputs(features), features.n_rows)

    @property
    def passed_on(self) -> tuple[str, ...]:
        return tuple(self.asked.columns) if self.asked and self.is_given else ()

    @property
    def columns(self) -> list[str] | None:
        if self.asked and not self.is_given:
            return None
        return super().columns

    @property
    def description(self) -> Finding:
        code = "trained_regressor" if self.is_given else "regressor"
        return finding(code, estimator=estimator_text(self.estimator), columns=self.columns)

    def definition(self) -> dict[str, Any]:
        own = {"wiring": self.asked and self.asked.to_dict(), "is_given": self.is_given}
        return {self.marker: own, "shift": self.shift.to_dict(), **self.seal()}

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        own = dict(stored.definition[cls.marker])
        wiring, shift = (
            own.pop("wiring"),
            cls.shift_type.from_dict(stored.encoder, stored.definition["shift"]),
        )
        return cls(None, wiring and EstimatorInputs(**wiring), shift=shift, **own).refilled(stored)


@dataclass(frozen=True)
class MulticlassScorer(RegressorScorer):
    """A classifier of several classes is held as a regressor is. It predicts the logarithm of each one's chance."""

    marker, shift_type = "multiclass", KindShift

    classes: Sequence[Any] = ()  # as the estimator knows them

    @property
    def origin(self) -> float:
        return 0.0

    def answers(self, features: Features) -> np.ndarray:
        return log_chances(self.estimator, self.inputs(features), features.n_rows, self.classes)

    @property
    def description(self) -> Finding:
        figures = {"estimator": estimator_text(self.estimator), "columns": self.columns}
        return finding("multiclass", is_given=self.is_given, **figures)

    def definition(self) -> dict[str, Any]:
        definition = super().definition()
        definition[self.marker]["classes"] = list(map(value_text, self.classes))
        return definition


# Every scorer that a saved model may hold. A new one is registered here.
SCORERS: tuple[type[Scorer], ...] = (
    LogisticScorer,
    FittedClassifierScorer,
    ScoreColumnScorer,
    TrainedScorer,
    LeastSquaresScorer,
    RegressorScorer,
    PredictionColumnScorer,
    MultinomialScorer,
    MulticlassScorer,
)
