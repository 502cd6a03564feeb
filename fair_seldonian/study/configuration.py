"""What one job of a study ran, what makes two jobs the same, and the labels that tell jobs apart."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import Field

from ..declarations import BASELINES, CLASSIFICATION
from ..errors import InputError
from ..options import Options, default_inequality
from ..variants import VARIANTS

# The rows behind a study's accuracy, cost and usefulness.
HELD_OUT = "held-out rows"
WHOLE_TABLE = "whole table"
UNDRAWN = "rows not drawn"  # without replacement, where they give the true g too
OWN_TEST = "own test"
# A built-in baseline gets the whole sample and has no test, so these do not reach it.
UNREAD_BY_BASELINES = (
    "delta",
    "algorithm.inequality",
    "algorithm.candidate_ratio",
    "algorithm.inflation",
    "algorithm.safety_test",
)
_SPEAKS_FOR_ITSELF = {"algorithm.inequality", "constraint", "data", "estimator", "experiment"}
_MORE_TRIALS = ("seed", "study", "executor")  # these choose which trials run, not what a trial does
_PROTOCOL = ("study.replace", "study.test")  # but for these
_OF_THE_ALGORITHM = ("inequality", "candidate_ratio", "inflation", "selector", "safety_test")
_CONFIG_KEYS = {"variant": "algorithm.name"} | {key: f"algorithm.{key}" for key in _OF_THE_ALGORITHM}


@dataclass(frozen=True)
class Quality:
    """The figure by which a study judges the returned models."""

    column: str
    title: str
    heading: str  # of a narrow column, with the unit of `scale`
    sign: int = 1  # times this, less is better
    scale: int = 100  # tables give it for this many rows
    is_share: bool = False
    has_label_units: bool = False  # so it may be of any size


ACCURACY = Quality("accuracy", "Accuracy", "Accuracy (%)", sign=-1, is_share=True)
COST = Quality("cost", "Cost", "Cost, 100 rows")
CHANGED = Quality("changed", "Decisions changed", "Changed (%)", is_share=True)
MSE = Quality("mse", "MSE", "MSE", scale=1, has_label_units=True)


@dataclass(frozen=True)
class Configuration:
    label: str
    algorithm: str  # a variant's name, or a preset's
    settings: dict[str, str]  # its MLflow parameters
    data: str
    constraint: str  # a few words
    majority_accuracy: float | None = None
    swept: dict[str, str] = field(default_factory=dict)  # as typed, without `algorithm`
    code: str = ""  # digests of the library and of the user's modules
    own_code: str = ""
    # The objective, and the costs of the model that trials are held against. None for plain accuracy.
    reference_model: Annotated[dict[str, Any] | None, Field(alias="yardstick")] = None
    scored_on: str = HELD_OUT
    set_aside_from: int | None = None  # the size from which a part of the table is no trial's population
    constraints: list[str] = field(default_factory=list)  # each one's text, if there are several
    test: str = ""  # the name of study.test
    test_digest: str = ""

    def __post_init__(self) -> None:
        """For one that is read from a file."""
        needed = {"cost", "blind_cost", "is_given"}
        if self.quality != MSE:
            needed |= {"fp", "fn"}
        lacks_costs = self.reference_model is not None and not needed <= set(self.reference_model)
        hides_a_column = bool({"algorithm", "n", "trial"} & set(self.swept))
        if lacks_costs or hides_a_column or self.seed < 0 or not 0 < self.delta < 1:
            raise ValueError(f"{self.label} cannot be a job.")

    @property
    def seed(self) -> int:
        return int(self.settings.get("seed", 0))

    @property
    def delta(self) -> float:
        return float(self.settings.get("delta", 0.05))

    @property
    def has_safety_test(self) -> bool:
        return self.settings.get("variant", self.algorithm) not in BASELINES

    @property
    def has_own_test(self) -> bool:
        return "safety_test" in self.settings

    def marked(self, name: str) -> str:
        """A name for it, as it is shown."""
        if "selector" in self.settings and self.algorithm in (*VARIANTS, *BASELINES):  # it is not that one
            name += " (own selector)"
        return f"{name} ({OWN_TEST})" if self.has_own_test else name

    @property
    def is_approximate(self) -> bool:
        return self.has_safety_test and not self.has_own_test and self.settings.get("inequality") == "t_test"

    @property
    def has_diagnostic_bound(self) -> bool:
        return self.settings.get("variant") == "tight" and not self.has_own_test

    @property
    def quality(self) -> Quality:
        if self.reference_model is None:
            return ACCURACY
        if self.reference_model.get("loss") == MSE.column:
            return MSE
        if self.majority_accuracy is None:  # the table has no labels
            return CHANGED
        return COST

    @property
    def tolerance(self) -> float | None:
        """Of a constraint that is one builder."""
        found = re.match(r"\w+\(\w+=([^,)]+)", self.problem[1])
        if not found or self.settings.get("constraint.name", "default") == "default":
            return None
        return float(found[1])

    @property
    def problem(self) -> tuple[str, str]:
        """The table and the constraints."""
        return self.settings.get("data_digest", self.data), self.settings.get("constraints", self.constraint)

    @property
    def method(self) -> dict[str, str]:
        """The settings that say what is done with the problem."""
        ignored = {*_MORE_TRIALS, "data", "data_rows", "data_digest", "constraint", "constraints"}
        if not self.has_safety_test and "selector" not in self.settings:
            ignored |= {key.rpartition(".")[2] for key in UNREAD_BY_BASELINES}
        method = {key: value for key, value in self.settings.items() if section_of(key) not in ignored}
        # An object's fingerprint may be its address. Its arguments are settings too, so it is not needed.
        for key in method.keys() & {"estimator", "inequality", "selector", "safety_test"}:
            method[key] = re.sub(r" #[0-9a-f]+$", "", method[key])
        return method

    @property
    def identity(self) -> str:
        """Equal for jobs whose trials are draws of the same experiment, given the same library."""
        return json.dumps(
            [self.problem, self.method, self.own_code, self.scored_on, self.test_digest], sort_keys=True
        )


def agreed(values: Sequence[Any]) -> Any:
    """The value that they all have, or None."""
    return values[0] if values and values.count(values[0]) == len(values) else None


def shared_settings(jobs: Sequence[Configuration]) -> dict[str, str]:
    """Those of the first that all the others have too. What a configuration consists of is always kept."""
    first = jobs[0]
    needed = {*first.method, "delta", "variant"}
    return {
        key: value
        for key, value in first.settings.items()
        if key in needed or all(job.settings.get(key) == value for job in jobs)
    }


def section_of(key: str) -> str:
    return key.partition(".")[0]


def only_adds_trials(key: str) -> bool:
    return section_of(key) in _MORE_TRIALS and not key.startswith(_PROTOCOL)


def swept_value(text: str | None) -> bool | int | float | str | None:
    """A number, a truth value or null as such, and anything else as it was typed."""
    try:
        value = json.loads(text or "null")
    except ValueError:
        return text
    if value is None or (isinstance(value, int | float) and abs(value) < 2**63):
        return value
    return text


def swept_number(text: str | None) -> float:
    """NaN for anything else."""
    value = swept_value(text)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return math.nan


def numeric_keys(sweep: Iterable[Mapping[str, str]]) -> dict[str, set[float]]:
    """The swept keys that could be a figure's x axis, with their values."""
    numbers: dict[str, set[float]] = {}
    for swept in sweep:
        for key, text in swept.items():
            is_quantity = not only_adds_trials(key) and not key.endswith((".seed", ".random_state"))
            number = swept_number(text)
            if is_quantity and not math.isnan(number):
                numbers.setdefault(key, set()).add(number)
    return {key: values for key, values in numbers.items() if len(values) > 1}


def check_axis(x: str | None, sweep: Iterable[Mapping[str, str]]) -> None:
    choices = ["n", *numeric_keys(sweep)]
    if x is not None and x not in choices:
        raise InputError(f"report.x={x} is not a number that varies here. Choose from: {', '.join(choices)}.")


def label_of(algorithm: str, swept: Mapping[str, str]) -> str:
    parts = [algorithm]
    for key, value in swept.items():
        if key in _SPEAKS_FOR_ITSELF and value != "null":
            parts.append(value)
        elif key.startswith("data.") and key.endswith(".seed"):  # `seed` alone is the trials'
            parts.append(f"{key}={value}")
        else:
            parts.append(f"{key.rpartition('.')[2]}={value}")
    return ", ".join(parts)


def relabelled(configurations: Sequence[Configuration]) -> list[Configuration]:
    """Labels for those of separate studies, as if one sweep had run them.

    They keep the keys that were swept and still differ, and gain those that tell the rest apart.
    """
    values = [_values(each) for each in configurations]
    swept = dict.fromkeys(key for each in configurations for key in each.swept)
    chosen = [key for key in swept if len({each[key] for each in values if key in each}) > 1]
    for key in dict.fromkeys(key for each in values for key in each):
        if key not in chosen and _tells_more(key, chosen, configurations, values):
            chosen.append(key)
    labelled = []
    for each, own in zip(configurations, values, strict=True):
        unusual = [key for key in _unusual(each, own) if any(other.get(key) != own[key] for other in values)]
        named = {key: own[key] for key in (*chosen, *unusual) if key in own}
        labelled.append(replace(each, label=label_of(each.algorithm, named), swept=named))
    return labelled


def _values(configuration: Configuration) -> dict[str, str]:
    """By config key, the plainest first."""
    settings = configuration.settings
    method = configuration.method
    estimator = method.pop("estimator", "logistic")
    for key in ("algorithm", "task", "y_range"):  # the last two go with the data and the constraint
        method.pop(key, None)
    values = {
        "data": configuration.data,
        "constraint": settings.get("constraint.name", configuration.constraint),
        "estimator": estimator.partition("(")[0],
        **{key: value for key, value in settings.items() if key.startswith(("data.", "constraint."))},
        **{_CONFIG_KEYS.get(key, key): value for key, value in method.items()},
        "constraint.text": configuration.problem[1],
        "data.digest": configuration.problem[0][:8],
        "algorithm.own_code": configuration.own_code[:8],
        "scored_on": configuration.scored_on,
        "study.test": configuration.test or "null",
        "test_digest": configuration.test_digest[:8],
        "code": configuration.code[:8],
    }
    if "use_sensitive" in values:
        values["use_sensitive"] = values["use_sensitive"].lower()
    return {key: value for key, value in values.items() if value} | configuration.swept


def _unusual(configuration: Configuration, own: dict[str, str]) -> list[str]:
    """The algorithm's options that are not as its variant has them. A preset's name stands for its own."""
    variant = VARIANTS.get(configuration.algorithm)
    if variant is None:
        return []
    task = configuration.settings.get("task", CLASSIFICATION)
    usual = {
        "algorithm.inequality": default_inequality(variant, task),
        "algorithm.candidate_ratio": Options.candidate_ratio,
        "algorithm.inflation": Options.inflation,
    }
    return [key for key, value in usual.items() if key in own and own[key] != str(value)]


def _tells_more(
    key: str, chosen: list[str], configurations: Sequence[Configuration], values: list[dict[str, str]]
) -> bool:
    """Whether two differ in it that agree in all that the label says so far of the same section.

    So `base` and `tight` need no word on their inequalities, and two tables none on their label columns.
    """
    section = section_of(key)
    alike: dict[tuple[str | None, ...], list[tuple[str | None, str | None]]] = {}
    for job, own in zip(configurations, values, strict=True):
        if key in UNREAD_BY_BASELINES and key not in own:
            continue
        said = [own.get(each) for each in chosen if section_of(each) == section]
        implied = {"algorithm": job.algorithm, "code": job.identity, "test_digest": job.test}
        implied["measures"] = job.problem[0]  # one's fingerprint goes with the table
        said.append(implied.get(section))
        # A file under another name may be the same table, and other options the same constraint.
        table, constraints = job.problem
        meant = {"data": table, "constraint": constraints}.get(section, own.get(key))
        alike.setdefault(tuple(said), []).append((own.get(key), meant))
    for group in alike.values():
        written, meanings = zip(*group, strict=True)
        if len(set(written)) > 1 and len(set(meanings)) > 1:
            return True
    return False
