"""All that a monitor remembers, and the file that holds it. It has counts and digests, and no row.

With a few groups it grows by about a kilobyte a batch, and by 8 bytes an id.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from ..certificate.evidence import read_group
from ..certificate.record import FORMAT_VERSION, CertificateRecord, check_format
from ..certificate.serialization import read_catalogue
from ..constraints.own_measures import defined, own_measures
from ..constraints.resolution import requests_in
from ..data.labels import SeveralClasses
from ..data.sensitive import unknown_wordings
from ..declarations import KEEP
from ..errors import InputError
from ..files import write_text
from ..guarantee.means import Group
from ..migrations.monitors import lift_monitor
from ..models.model import Model
from ..options import Options
from ..spelling import is_worded_as
from .drift import Profile
from .repeats import MarkIndex, Marks
from .terms import Scope, Terms, plain, stored_fields

STATE_FILE = "monitor.json"


@dataclass(frozen=True)
class Batch:
    name: str | None
    time: str  # when it was counted
    source: str | None  # the digest of its file, if that is too varied to recur by chance
    marks: Marks
    rows: int
    notes: list[str]
    group_rows: list[int] = field(default_factory=list)  # of the groups seen so far
    rates: list[float | None] = field(default_factory=list)  # of the scope's measures
    too_few: list[int] = field(default_factory=list)  # those of them that had too few rows to give evidence
    excess: float | None = None  # g on its rows
    log_evidence: float = 0  # after it
    drift: dict[str, float] = field(default_factory=dict)  # of the features
    stamp: int | None = None  # when its file was written
    has_ids: bool = False  # its people are among the state's
    dates: dict[str, list[int]] = field(default_factory=dict)  # a mean and a spread in days, by column


@dataclass(frozen=True)
class Breach:
    comparison: int
    batch: int  # at which it was found
    since: int  # the earliest at which it may have begun
    until: int  # the last at which it was found again


@dataclass(frozen=True)
class State:
    terms: Terms
    scope: Scope | None = None
    # Negative and positive, or several, once a batch has shown them.
    classes: list[Any] = field(default_factory=list)
    seen: list[dict[str, str]] = field(default_factory=list)  # groups, in the order of their coming
    first_seen: list[int] = field(default_factory=list)  # 0 for those known from the start
    reference: dict[str, Profile] = field(default_factory=dict)
    # By hypothesis and stake. The second is a CUSUM since its comparison was last found broken.
    log_wealth: list[list[float]] = field(default_factory=list)
    runs: list[list[float]] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)
    breaches: list[Breach] = field(default_factory=list)  # the first raised the alarm
    # These three are for the state's file alone: with them, anyone can test whether an id or a name was seen.
    salt: str = field(default="", repr=False)
    people: dict[str, str] = field(default_factory=dict, repr=False)  # packed digests, by the column of ids
    unnamed: dict[str, str] = field(default_factory=dict, repr=False)  # rare groups' aliases, by digest
    knows_wordings: bool = True  # that mean no group, such as "Unknown"
    # A cache, which is not stored.
    index: MarkIndex = field(default_factory=MarkIndex, repr=False, compare=False)

    @property
    def groups(self) -> list[Group]:
        return list(map(read_group, self.seen))

    @property
    def group_rows(self) -> np.ndarray:
        """By batch and group."""
        return np.array(
            [each.group_rows + [0] * (len(self.seen) - len(each.group_rows)) for each in self.batches]
        )

    @property
    def unknown_groups(self) -> list[str]:
        """The wordings that mean no group. One that it knows as a group stays one."""
        if not self.knows_wordings:
            return []
        wordings = list(unknown_wordings(self.terms.unknown_groups))
        names = [name for group in self.seen for name in group.values()]
        return list(compress(wordings, ~is_worded_as(wordings, names)))

    @property
    def known_classes(self) -> Sequence[Any]:
        """Beside two classes, any more are other kinds of decision."""
        are_several = len(self.classes) > 2 and (self.scope is None or self.scope.catalogue.n_classes > 2)
        return SeveralClasses(self.classes) if are_several else self.classes

    @property
    def knowledge(self) -> dict[str, Any]:
        """What `read_sample` is to know of the earlier batches."""
        return {
            "known_classes": self.known_classes,
            "is_later_batch": bool(self.batches),
            "knows_groups": bool(self.scope),
        }

    def with_code(self, measures: Any) -> "State":
        """Of the user's measures, which no file holds. Each must give the values that it gave before."""
        code, scope = own_measures(measures), self.scope
        watched = {each.name: each for each in scope.catalogue.own} if scope else {}
        checked = []
        for each in (each for each in code if each.name in watched):
            classes: Sequence[Any] = () if self.terms.y_range else (0, 1)
            if isinstance(self.known_classes, SeveralClasses):
                classes = self.known_classes
            own = defined(each, classes, self.terms.options.specification.target.range)
            theirs = watched[each.name]
            if replace(own, author=theirs.author, values=theirs.values) != theirs:
                raise InputError(
                    f"{each.name} is not the measure that the monitor watches: its values or range differ."
                )
            checked.append(own)
        return replace(
            self, terms=replace(self.terms, code=code), scope=scope and replace(scope, code=tuple(checked))
        )

    @property
    def reading_options(self) -> Options:
        """For its next batch."""
        return replace(self.terms.options, unknown_groups=self.unknown_groups)

    def continues(self, earlier: "State") -> bool:
        own, theirs = (
            [(batch.marks["whole"][:1], batch.group_rows, batch.rates) for batch in each.batches]
            for each in (self, earlier)
        )
        return not theirs or (own[: len(theirs)] == theirs and not self.terms.differences(earlier.terms))


def for_model(
    model: Model, record: CertificateRecord, alpha: Any, options: Options, constraints: Any = None
) -> State:
    """Before its first batch. It watches what was certified, unless other `constraints` are given."""
    is_certified = constraints is None
    certified = read_catalogue([], [each.to_dict() for each in record.evidence.own_measures])
    own = {
        "constraints": requests_in(record.constraints, certified.own) if is_certified else constraints,
        "bands": options.bands or model.bands,
        "costs": record.costs or options.costs,
        "y_range": record.range and record.range.labels,
        "pos_label": plain(model.target.positive),
        "missing_groups": KEEP if model.missing_groups == KEEP else options.missing_groups,
    }
    terms = Terms.of(replace(options, **own, task=""), alpha, record.digests.model)
    classes = list(map(plain, model.classes))
    if not is_certified:
        return State(terms, classes=classes)
    scope, tested = Scope.certified(record)
    pairs = zip(scope.columns, model.groups, strict=False)
    trained = [((column, value),) for column, values in pairs for value in values if value]
    seen: list[Any] = list(map(dict, dict.fromkeys([*tested, *trained, *scope.named])))
    return State(terms, scope, classes, seen, [0] * len(seen)).with_code(options.measures)


def state_path(path: str | Path) -> Path:
    return Path(path) / STATE_FILE if Path(path).is_dir() else Path(path)


def locked(path: Path) -> Any:
    """To hold from reading a state until its successor is written. It comes free if its holder dies."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"))


def write_state(state: State, path: Path) -> None:
    content = json.loads(json.dumps(state, default=stored_fields))
    stored = {
        "format_version": FORMAT_VERSION,
        "kind": "monitor",
        "digest": _digest(content),
        "state": content,
    }
    write_text(path, json.dumps(stored, allow_nan=False, separators=(",", ":")) + "\n", durably=True)


def read_state(path: Path) -> State:
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"The monitor {path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not a monitor's file, or is damaged: it is not JSON.") from None
    if not isinstance(stored, dict) or stored.get("kind") != "monitor":
        raise InputError(f"{path} is not a monitor's file.")
    check_format("The monitor's", stored.get("format_version"))
    if stored.get("digest") != _digest(content := stored.get("state", {})):
        raise InputError(
            f"The monitor {path} is damaged or was edited: its digest does not match. Restore a copy."
        )
    content = lift_monitor(content, stored["format_version"])
    parts: dict[str, Any] = {
        "terms": Terms(**content["terms"]),
        "scope": content["scope"] and Scope(**content["scope"]),
        "batches": [Batch(**each) for each in content["batches"]],
        "breaches": [Breach(**each) for each in content["breaches"]],
    }
    return State(**content | parts)


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
