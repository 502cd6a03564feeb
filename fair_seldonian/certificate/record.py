"""What a certificate holds, and certificate.json has: facts and coded findings, and no sentence."""

import json
import re
import reprlib
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..errors import DAMAGE, InputError
from ..findings import Finding, finding
from ..guarantee.groups import Strata
from ..migrations.certificates import lift_certificate

FORMAT_VERSION = 3  # of certificates, models and monitors alike

Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
GroupRecord = dict[str, str]  # a value for each of some columns


class _Part(BaseModel):
    """A field at its default is left out of the file."""

    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, allow_inf_nan=False, populate_by_name=True
    )

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True)


class CutOffRecord(_Part):
    threshold: float | Literal["median"]
    low_is_positive: bool


class Subject(_Part):
    file: str | None
    label: str | None
    outputs: str | None = None  # the column that was audited
    cut_off: CutOffRecord | None = None


class RowCounts(_Part):
    total: Count
    candidate: Count
    safety: Count
    unused: Count = 0


class Labels(_Part):
    negative: str
    positive: str

    @property
    def classes(self) -> list[str]:
        return [self.negative, self.positive]


class SeveralLabels(_Part):
    classes: Annotated[list[str], Field(min_length=3)]
    positive: str | None  # the one that a measure with no class is about


class PopulationRecord(_Part):
    """What the rows were thinned to a plain sample of: by the weights in `column`, or to its groups' `shares`."""

    column: str
    rows: Positive  # before the thinning
    shares: dict[str, Annotated[float, Field(gt=0)]] | None = None
    max_weight: Annotated[float, Field(gt=0)] | None = None  # if the user gave one
    cap: Annotated[float, Field(gt=0)] | None = None  # over the mean weight, since it may be one person's
    rates: dict[str, list[float]] = {}  # of an audit's groups, by class: over all its rows, weighted


class Digests(_Part):
    data: Digest
    model: Digest | None
    decisions: Digest | None = None


class OperatingPointRecord(_Part):
    """At most one is set."""

    threshold: float | None = None
    costs: dict[Literal["FP", "FN"], float] | None = None
    selection_rate: float | None = None


class VersionChange(_Part):
    """Of scikit-learn."""

    certified: str
    loaded: str


class Circumstances(_Part):
    """What is known as soon as the test has run."""

    format_version: Literal[3]
    issued_in_format: int = Field(default=FORMAT_VERSION, ge=1, le=FORMAT_VERSION)  # for the migrations
    kind: Literal["train", "audit"]
    passed: bool
    issued: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")] | None
    subject: Subject | None
    delta: float = Field(gt=0, lt=1)
    variant: str
    inequality: str
    own_inequality: bool
    approximate: bool
    seed: Count
    split_by_seed_alone: bool = False  # and not by the rows too
    inflation: Annotated[float, Field(ge=0)] | None = None
    operating_point: OperatingPointRecord | None = None
    options: dict[Annotated[str, Field(pattern=r"^\w+$")], Any] = {}  # any others that were set
    attempts: Positive
    rows: RowCounts
    people: Positive | None = None
    labels: Labels | SeveralLabels | None
    population: PopulationRecord | None = None
    untested_groups: list[GroupRecord] = []  # of the data, with no tested row
    model: Finding | None
    adjustment: list[Finding] = []  # of a certified model
    notes: list[Finding]
    warnings: list[Finding]
    digests: Digests
    versions: dict[str, str]
    version_change: VersionChange | None = None

    @property
    def is_audit(self) -> bool:
        return self.kind == "audit"

    @property
    def all_warnings(self) -> list[Finding]:
        """With those that follow from its other fields."""
        warnings = list(self.warnings)
        if self.own_inequality:
            warnings.append(finding("own_inequality", inequality=self.inequality))
        if self.approximate:
            warnings.append(finding("approximate_test"))
        if self.attempts > 1:
            overall = min(1.0, self.attempts * self.delta)
            warnings.append(finding("several_attempts", attempts=self.attempts, overall=overall))
        if self.version_change:
            warnings.append(finding("version_change", **self.version_change.to_dict()))
        return warnings


class MeasureFigures(_Part):
    name: str
    kind: str
    group: str
    events: int | None  # of a rate
    rows: int
    rate: float | None
    table: str | None = None
    range: Pair | None = None  # these two are of any other measure
    deviation: float | None = None


class GroupFigures(_Part):
    group: str
    rows: int
    tn: int | None
    fp: int | None
    fn: int | None
    tp: int | None
    table: str | None = None


class Accuracy(_Part):
    model: float | None
    unconstrained: float | None
    majority: float | None


class SquaredErrors(_Part):
    model: float | None
    unconstrained: float | None
    constant: float | None


class DeclaredRanges(_Part):
    labels: Pair
    predictions: Pair


class BesideUnconstrained(_Part):
    model: float
    unconstrained: float
    blind: float | None = None  # of the best rule that reads nothing


class LabelledOutcomes(_Part):
    rows: Literal["safety", "candidate"]
    count: int
    accuracy: BesideUnconstrained
    cost: BesideUnconstrained


class DecisionOutcomes(_Part):
    selection_rate: BesideUnconstrained | None
    changed: float | None
    labelled: LabelledOutcomes | None


class PredictionOutcomes(_Part):
    shift: float


class Changes(_Part):
    group: str
    rows: int
    to_positive: int
    to_negative: int


class BandChanges(_Part):
    """The ends are on the user's own score, where there is one."""

    low: float | None
    high: float | None
    rows: int
    to_positive: int
    to_negative: int


class Tested(_Part):
    text: str
    estimate: float | None
    passed: bool
    share: float
    method: Finding


class Spent(_Part):
    share: float
    on: Finding


class RowsToDecide(_Part):
    overall: int | None
    comparisons: list[int | None]


class SequenceRecord(_Part):
    hypotheses: list[int] = Field(alias="pieces")
    order: list[int]
    share: float
    errors: list[float] = []


class ExclusionRecord(_Part):
    columns: list[str]
    min_share: float
    left_out: list[GroupRecord]


class CostsRecord(_Part):
    fp: float
    fn: float
    selection_rate: float | None


class ErrorsRecord(_Part):
    """Mean squared errors on the labelled rows."""

    models: list[float]
    constant: float


class PathRecord(_Part):
    """What is kept of the path besides its statistics, to say what each model costs and changes. Lists are by model."""

    multipliers: list[float]
    offsets: list[float]
    # Of decisions. By stratum or pool: the rows that a model decides positive, and the unconstrained one negative.
    # With several classes, all those that the two decide differently.
    gained: list[list[Count]] | None = None
    # The same by band of the score, lowest first, with those that it decides the other way round.
    gained_by_band: list[list[Count]] | None = None
    lost_by_band: list[list[Count]] | None = None
    band_rows: list[Count] | None = None
    band_edges: list[float] | None = None
    # Of the labelled candidate rows, if no safety row has a label.
    candidate_cells: list[list[Count]] | None = None
    learned_from_candidates: bool = False  # so those counts are not cross-validated
    costs: CostsRecord | None = Field(default=None, alias="objective")
    # Of predictions: their mean distance from the unconstrained model's.
    shifts: list[float] | None = None
    spread: float | None = None  # and the mean distance of those from their mean
    is_given: bool  # the unconstrained model is the user's own rule
    reads_groups: bool

    BY_MODEL: ClassVar = (
        "multipliers",
        "offsets",
        "gained",
        "gained_by_band",
        "lost_by_band",
        "candidate_cells",
        "shifts",
    )

    def only(self, models: list[int]) -> Self:
        lists = {name: getattr(self, name) for name in self.BY_MODEL}
        return self.model_copy(
            update={name: each and [each[at] for at in models] for name, each in lists.items()}
        )


class OwnMeasureRecord(_Part):
    """With `cells`, its value for each label and decision."""

    name: str
    low: float
    high: float
    author: str
    reads_labels: bool
    picks_rows: bool
    fingerprint: str
    cells: list[float | None] = []


class TranscriptRecord(_Part):
    """By what was tested, and then by model. Rounds are base64 of little-endian float32s.

    A bet depends on the rows' order, which no counts show. So it keeps a summary of each round up to the one that won:
    the stake, the number of blocks, their total and scatter, and the gain and peak in log wealth. Where one bound is
    all that came of the rows it keeps that, which is never used below what the sums give.
    """

    bounds: dict[str, dict[str, float]] = {}
    rounds: dict[str, dict[str, str]] = {}
    columns: list[str] | None = None


class EvidenceRecord(_Part):
    """All that is needed to run the safety test again."""

    edition: int
    constraints: list[Any]  # trees
    classes: list[str] = []  # if there are several, or a measure names one
    own_measures: list[OwnMeasureRecord] = []
    complete: list[list[GroupRecord]]
    exclusions: list[ExclusionRecord] = Field(default=[], alias="cuts")
    descriptive: bool = False
    sequences: list[SequenceRecord] = Field(alias="chains")
    windows: list[Annotated[list[Count], Field(min_length=2, max_length=2)]] = []
    preference: list[int]
    fallback: int
    unconstrained: int | None
    vetoed: list[int] = []
    doubted: list[int] = []
    columns: list[str]
    controls: list[str] = []  # those of the columns within which groups are compared
    strata: list[list[str]]
    sizes: list[Count] | None = None
    # With pools, each list of counts is by pool, and otherwise by stratum.
    withheld: list[Count] | None = None
    pools: list[list[Count]] | None = None
    # Of decisions.
    cells: list[str] | None = None
    counts: list[list[list[Count]]] | None = None
    # Of predictions. Sums are kept for the claim's groups alone, since a stratum may be one person.
    models: int | None = None
    rounded: bool | None = None
    sums: list[dict[str, Any]] | None = None
    errors: ErrorsRecord | None = None
    above_median: list[Count] | None = None
    path: PathRecord | None = None
    transcript: TranscriptRecord | None = None
    listed_events: dict[str, Any] | None = Field(default=None, alias="sequence")  # only migrations read this

    @property
    def sensitive(self) -> list[str]:
        return list(Strata(tuple(self.columns), (), tuple(self.controls)).sensitive)


class CertificateRecord(Circumstances):
    """With the evidence, and the figures that follow from it. An infinite bound is None."""

    predicted_bound: float | None
    actual_bound: float | None
    constraints: list[str]
    tested_on: list[str | None] | None = None
    costs: dict[Literal["FP", "FN"], float] | None = None
    range: DeclaredRanges | None = None
    verdicts: list[Literal["met", "violated", "undecided"]] | None
    rows_to_decide: RowsToDecide | None = None
    reasons: list[Finding]
    advice: list[Finding]
    measures: list[MeasureFigures]
    groups: list[GroupFigures]
    accuracy: Accuracy
    mse: SquaredErrors | None = None
    certified_models: list[int] | None = None
    outcomes: DecisionOutcomes | PredictionOutcomes | None = None
    changes: list[Changes] | None = None
    changes_by_band: list[BandChanges] | None = None
    comparisons: list[Tested]
    spending: list[Spent]
    evidence: EvidenceRecord

    @property
    def returned_model(self) -> int | None:
        """Its place on the path."""
        return next(
            (each for each in self.evidence.preference if each in (self.certified_models or ())), None
        )

    def to_json(self) -> str:
        text = json.dumps(self.to_dict(), indent=1, allow_nan=False)
        # Lists of counts go on one line each. Only the layout has real line breaks, never a string.
        return re.sub(r"\[\n[\d\s,]+\]", lambda counts: re.sub(r"\s+", "", counts[0]), text) + "\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            stored = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The certificate is damaged: it is not JSON ({error}).") from None
        if not isinstance(stored, dict) or "format_version" not in stored:
            raise InputError("This is not a certificate: it has no format_version.")
        check_format("The certificate's", stored["format_version"])
        try:
            return cls.model_validate(lift_certificate(stored))
        except ValidationError as error:
            raise InputError(f"The certificate is damaged: {_first_problems(error)}.") from None
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(f"The certificate is damaged: {error!r}.") from None


def _first_problems(error: ValidationError) -> str:
    problems = error.errors()
    # The keys come from the file, so their control characters are spelled out.
    places = [repr(".".join(map(str, each["loc"])))[1:-1] for each in problems]
    if missing := [place for place, each in zip(places, problems, strict=True) if each["type"] == "missing"]:
        return f"it lacks {', '.join(missing[:30])}"
    return f"{places[0]} is stated as {reprlib.repr(problems[0]['input'])} ({problems[0]['msg']})"


def check_format(whose: str, version: object) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{whose} format version is {version!r}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Fair-Seldonian."
        )
