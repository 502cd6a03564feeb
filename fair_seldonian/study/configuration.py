"""What one job of a study ran, and what makes two jobs the same."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError
from ..settings import BASELINES

# A built-in baseline gets the whole sample and has no test, so these do not reach it.
UNREAD_BY_BASELINES = ("delta", "algorithm.inequality", "algorithm.candidate_ratio", "algorithm.inflation")
_SPEAKS_FOR_ITSELF = {"algorithm.inequality", "constraint", "data", "estimator", "experiment"}
_MORE_TRIALS = ("seed", "study", "executor")  # these choose which trials run, not what a trial does
# The rows behind a study's accuracy, cost and usefulness. Formats 1 and 2 took the whole table.
HELD_OUT, WHOLE_TABLE = "held-out rows", "whole table"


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
    # Its objective and the rule that it is held against, unless accuracy.
    yardstick: dict[str, Any] | None = None
    scored_on: str = HELD_OUT
    set_aside_from: int | None = None  # the size from which a part of the table is no trial's population

    def __post_init__(self) -> None:
        """For one that is read from a file."""
        prices = () if self.loss == "mse" else ("fp", "fn")
        lacks_costs = self.yardstick is not None and not set(self.yardstick) >= {
            *prices,
            "cost",
            "blind_cost",
            "is_given",
        }
        if (
            lacks_costs
            or self.seed < 0
            or not 0 < self.delta < 1
            or {"algorithm", "n", "trial"} & set(self.swept)
        ):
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
    def is_approximate(self) -> bool:
        return self.has_safety_test and self.settings.get("inequality") == "t_test"

    @property
    def loss(self) -> str | None:
        """The column that takes accuracy's place, where less is better."""
        if self.yardstick is None:
            return None
        if self.yardstick.get("loss") == "mse":
            return "mse"
        return "changed" if self.majority_accuracy is None else "cost"

    @property
    def tolerance(self) -> float | None:
        """Of a constraint that is one builder."""
        found = re.match(r"\w+\(\w+=([^,)]+)", self.problem[1])
        return (
            float(found[1])
            if found and self.settings.get("constraint.name", "default") != "default"
            else None
        )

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
        # An object's fingerprint may be its address. Its arguments are settings too, so it is not needed.
        return {
            key: re.sub(r" #[0-9a-f]+$", "", value)
            if key in ("estimator", "inequality", "selector")
            else value
            for key, value in self.settings.items()
            if key.partition(".")[0] not in ignored
        }

    @property
    def identity(self) -> str:
        """Equal for jobs whose trials are draws of the same experiment, given the same library."""
        return json.dumps([self.problem, self.method, self.own_code, self.scored_on], sort_keys=True)


def label_of(algorithm: str, swept: Mapping[str, str]) -> str:
    parts = [algorithm]
    for key, value in swept.items():
        name = key if key == "data.seed" else key.rpartition(".")[2]
        parts.append(value if key in _SPEAKS_FOR_ITSELF and value != "null" else f"{name}={value}")
    return ", ".join(parts)


def only_adds_trials(key: str) -> bool:
    return key.partition(".")[0] in _MORE_TRIALS


def swept_value(text: str | None) -> bool | int | float | str | None:
    """A number, a truth value or null as such, and anything else as it was typed."""
    try:
        value = json.loads(text or "null")
    except ValueError:
        return text
    is_plain = value is None or (isinstance(value, int | float) and abs(value) < 2**63)
    return value if is_plain else text


def swept_number(text: str | None) -> float:
    """NaN for anything else."""
    value = swept_value(text)
    return float(value) if isinstance(value, int | float) and not isinstance(value, bool) else math.nan


def numeric_keys(sweep: Iterable[Mapping[str, str]]) -> list[str]:
    """The swept keys that could be a figure's x axis."""
    numbers: dict[str, set[float]] = {}
    for swept in sweep:
        for key, text in swept.items():
            is_quantity = not only_adds_trials(key) and not key.endswith((".seed", ".random_state"))
            if is_quantity and not math.isnan(number := swept_number(text)):
                numbers.setdefault(key, set()).add(number)
    return [key for key, values in numbers.items() if len(values) > 1]


def check_axis(x: str | None, sweep: Iterable[Mapping[str, str]]) -> None:
    if x not in (None, *(choices := ["n", *numeric_keys(sweep)])):
        raise InputError(f"report.x={x} is not a number that varies here. Choose from: {', '.join(choices)}.")
