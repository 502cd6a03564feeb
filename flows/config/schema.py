"""The composed Hydra configuration, typed and checked."""

import difflib
import os
import uuid
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from fair_seldonian.constraints.builders import MEASURES_BY_BUILDER, is_for_regression
from fair_seldonian.data.builtin import SYNTHETIC_RANGE
from fair_seldonian.data.outputs import MEDIAN
from fair_seldonian.errors import InputError
from fair_seldonian.options import AUDIT, BASELINES, OPTIONS, REGRESSION, Options
from fair_seldonian.study.rows_needed import SMALLEST_SIZE
from fair_seldonian.tables.source import DataSource
from fair_seldonian.variants import VARIANTS

from .constraint import ConstraintConfig
from .option_keys import fields_of
from .own_code import named_packages
from .parts import AS_REGRESSORS, build_estimator, build_part

MAX_SAMPLE_ROWS = 100_000_000
MAX_TRIALS = 10_000_000
_ADULT_EPSILON, _SYNTHETIC_EPSILON = 0.05, 0.2
_BASELINES_MAX_SIZE = 16_000

Port = Annotated[int, Field(ge=0, le=65535)]
_Sizes = Annotated[list[Annotated[int, Field(ge=2, le=MAX_SAMPLE_ROWS)]], Field(min_length=1, max_length=100)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


_Scalar = bool | int | float | str
_DataOptions: Any = fields_of("data")
_AlgorithmOptions: Any = fields_of("algorithm")
_StudyOptions: Any = fields_of("study")
_TopOptions: Any = fields_of("")


class DataConfig(DataSource, _DataOptions):
    range: Annotated[list[FiniteFloat], Field(min_length=2, max_length=2)] | None = None
    positive: _Scalar | None = None
    score: str | None = None
    unknown_groups: list[str] | None = None
    unlabeled_rows: Annotated[int, Field(ge=0, le=MAX_SAMPLE_ROWS)] | None = None

    @field_validator("unknown_groups", mode="before")
    @classmethod
    def _one_word_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str | int | float) else value


class AlgorithmConfig(_Section, _AlgorithmOptions):
    name: str = OPTIONS["variant"].default
    inequality: str | dict[str, Any] | None = None
    selector: dict[str, Any] | None = None

    @field_validator("name", mode="before")
    @classmethod
    def _a_variant(cls, name: object) -> object:
        if name not in (known := (*VARIANTS, *BASELINES)):
            raise ValueError(
                f"it says whose safety test to use, and must be one of {', '.join(known)}. "
                "An algorithm's file needs a line such as `name: tight`; its label is the file's name"
            )
        return name


class ExecutorConfig(_Section):
    name: Literal["local", "dask"] = "local"
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    address: str | None = None

    @model_validator(mode="after")
    def _options_fit_the_executor(self) -> Self:
        if self.name == "dask" and not self.address:
            raise ValueError("executor=dask needs its scheduler, as in executor.address=tcp://HOST:8786")
        if self.name == "dask" and self.workers is not None:
            raise ValueError("executor.workers is for executor=local; a cluster brings its own workers")
        if self.name == "local" and self.address is not None:
            raise ValueError("executor.address needs executor=dask")
        return self


class StudyConfig(_Section, _StudyOptions):
    sizes: _Sizes | Literal["auto"] = [1000, 2000, 4000, 8000, 16000]
    max_size: int = Field(default=256_000, ge=SMALLEST_SIZE, le=MAX_SAMPLE_ROWS)
    trials: int = Field(default=50, ge=1, le=MAX_TRIALS)
    first_trial: int = Field(default=0, ge=0, le=2**62)
    chunk_size: Annotated[int, Field(ge=1)] | None = None
    objective: Literal[
        "nsf_rate", "solution_rate", "useful_rate", "violation_rate", "accuracy", "cost", "mse"
    ] = "nsf_rate"

    @field_validator("sizes", mode="before")
    @classmethod
    def _one_size_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, int | float) else value

    @field_validator("sizes")
    @classmethod
    def _ascending_and_distinct(cls, sizes: list[int] | str) -> list[int] | str:
        return sizes if isinstance(sizes, str) else sorted(set(sizes))

    @property
    def trial_numbers(self) -> range:
        return range(self.first_trial, self.first_trial + self.trials)


class ReportConfig(_Section):
    x: str | None = None


class PlanConfig(_Section):
    shares: dict[str, float] | None = None
    base_rate: float | dict[str, float] = 0.5
    accuracy: float | None = None
    rmse: float | None = None


class ScheduleConfig(_Section):
    cron: str | None = None
    timezone: str = "UTC"
    interval: Annotated[float, Field(ge=1, le=1e9)] | None = None


class UiConfig(_Section):
    mlflow_port: Port | None = None
    prefect_port: Port | None = None


class Config(_Section, _TopOptions):
    data: DataConfig = DataConfig(name="adult")
    constraint: ConstraintConfig = ConstraintConfig()
    algorithm: AlgorithmConfig = AlgorithmConfig()
    estimator: dict[str, Any] = {}
    executor: ExecutorConfig = ExecutorConfig()
    study: StudyConfig = StudyConfig()
    report: ReportConfig = ReportConfig()
    plan: PlanConfig = PlanConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    ui: UiConfig = UiConfig()
    task: Literal["classification", "regression"] = "classification"
    delta: float = Field(default=OPTIONS["delta"].default, gt=0, lt=1)
    alpha: float = Field(default=0.05, gt=0, lt=1)
    seed: int = Field(default=OPTIONS["random_state"].default, ge=0)
    positive_class: _Scalar | None = None
    choose: Annotated[int, Field(ge=0)] | None = None
    reasons: int | None = None
    cut_offs: bool = False
    out: Path | None = None
    home: Path = Field(default=Path("outputs"), validate_default=True)
    model: Path | None = None
    certificate: Path | None = None
    run: str | None = None
    runs: list[str] = []
    trusted: list[str] = []
    allow_other_version: bool = False

    @field_validator("trusted", "runs", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("out", "home", "model", "certificate", mode="before")
    @classmethod
    def _a_path(cls, value: object) -> object:
        if value == "":
            raise ValueError("the path is empty")
        return os.path.expanduser(str(value)) if isinstance(value, str | int | float) else value

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return Path(os.path.abspath(home))

    @model_validator(mode="after")
    def _adult_brings_its_constraint(self) -> Self:
        if not self.constraint.chosen and self.data.name == "adult" and self.task != REGRESSION:
            epsilon = _ADULT_EPSILON if self.constraint.epsilon is None else self.constraint.epsilon
            self.constraint = self.constraint.model_copy(
                update={"name": "demographic_parity", "epsilon": epsilon}
            )
        return self

    @model_validator(mode="after")
    def _built_in_parts_follow_the_task(self) -> Self:
        if self.study.objective in (("accuracy", "cost") if self.task == REGRESSION else ("mse",)):
            raise ValueError(f"study.objective={self.study.objective} is not a figure of task={self.task}")
        if self.task != REGRESSION:
            return self
        if self.data.name == "adult" and self.data.range is None and self.plan.shares is None:
            raise ValueError(
                "task=regression needs a table: give data.path and data.range, or try data=synthetic"
            )
        if self.data.name == "synthetic":
            self.data = self.data.model_copy(update={"range": self.data.range or list(SYNTHETIC_RANGE)})
            if not self.constraint.chosen:
                epsilon = _SYNTHETIC_EPSILON if self.constraint.epsilon is None else self.constraint.epsilon
                self.constraint = self.constraint.model_copy(
                    update={"name": "mean_error_parity", "epsilon": epsilon}
                )
        if (target := self.estimator.get("_target_")) in AS_REGRESSORS:
            self.estimator = self.estimator | {"_target_": AS_REGRESSORS[str(target)]}
        return self

    def refuse(self, command: str, why: str, *keys: str) -> None:
        """Keys that the command would otherwise drop without a word."""
        defaults = {option.command_line_key: option.default for option in OPTIONS.values()}

        def is_given(key: str) -> bool:
            value = attrgetter(key)(self)
            if key in defaults:
                return bool(value != defaults[key])
            return value is not None and value is not False

        if given := list(filter(is_given, keys)):
            raise InputError(f"{command} takes no {' and no '.join(given)}: {why}")

    def refuse_training_keys(self, command: str, why: str) -> None:
        """A config that also serves `train` may say how its model was found, which changes no audit."""
        shared = (
            "constraints",
            "estimator",
            "selector",
            "score_column",
            "use_sensitive",
            "candidate_ratio",
            "inflation",
        )
        keys = [
            option.command_line_key
            for name, option in OPTIONS.items()
            if AUDIT not in option.taken_by and name not in shared
        ]
        self.refuse(command, why, *keys, "choose", "reasons", "cut_offs", "data.unlabeled")

    def options(self, *, is_audit: bool = False) -> Options:
        given = {name: attrgetter(each.command_line_key)(self) for name, each in OPTIONS.items()}
        given["constraints"] = self.constraint.build()
        given["inequality"] = build_part("algorithm.inequality", self.algorithm.inequality)
        given["estimator"] = build_estimator(self.estimator, self.task)
        given["selector"] = build_part("algorithm.selector", self.algorithm.selector)
        return Options(**given, task=self.task, is_audit=is_audit)

    def with_scores_as_outputs(self) -> Self:
        """For an audit or a monitor, which take train's key for a column of scores too. Their default is the median."""
        data = self.data
        if data.score is None:
            return self
        if data.prediction not in (None, data.score):
            raise InputError(
                "data.score and data.prediction each name the column of outputs. Give only one of them."
            )
        threshold = MEDIAN if self.threshold is None and data.range is None else self.threshold
        data = data.model_copy(update={"prediction": data.score, "score": None})
        return self.model_copy(update={"threshold": threshold, "data": data})

    def require_constraint(self) -> None:
        """The framework's example formula is nobody's definition of fairness, so it is never assumed of their rows."""
        if not self.constraint.chosen and self.data.name != "synthetic":
            builders = [
                name for name in MEASURES_BY_BUILDER if is_for_regression(name) == (self.task == REGRESSION)
            ]
            raise InputError(
                f"Choose a constraint, as in constraint={builders[0]}. The builders are {', '.join(builders)}. "
                "Or write a formula as constraint.expression; constraint=default is the framework's example."
            )

    @property
    def is_baseline(self) -> bool:
        """A built-in one: a user's selector may read any setting."""
        return self.algorithm.name in BASELINES and self.algorithm.selector is None

    @property
    def may_be_unfit(self) -> bool:
        """For a constraint that other algorithms take."""
        return self.is_baseline or (
            self.algorithm.name in VARIANTS and VARIANTS[self.algorithm.name].is_choosy
        )

    @property
    def largest_size(self) -> int:
        """A baseline may never be useful, and can be slow, so the search gives up on it sooner."""
        if not isinstance(self.study.sizes, str):
            return max(self.study.sizes)
        return min(self.study.max_size, _BASELINES_MAX_SIZE) if self.is_baseline else self.study.max_size

    @property
    def own_packages(self) -> tuple[str, ...]:
        """Those that its `_target_`s name, from outside scikit-learn."""
        return tuple(sorted(set(named_packages([self.estimator, self.algorithm.model_dump()]))))

    def with_absolute_paths(self) -> Self:
        """It then means the same in any working folder."""
        files = {"path": self.data.path, "unlabeled": self.data.unlabeled}
        data = self.data.model_copy(update={key: path and path.absolute() for key, path in files.items()})
        return self.model_copy(update={"data": data, "out": self.out and self.out.absolute()})

    @property
    def data_name(self) -> str:
        return str(self.data.name) if self.data.path is None else self.data.path.name


def fresh_name(prefix: str) -> str:
    return f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"


def parse_config(values: object) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise InputError(_in_plain_words(error, values)) from error


def unknown_setting(key: str) -> str:
    """The message, with the key that was probably meant: one of that name in another section, or one spelt alike."""
    known = ["experiment"]
    for name, value in Config().model_dump().items():
        known += [name, *(f"{name}.{inner}" for inner in (value if isinstance(value, dict) else ()))]
    name = key.rpartition(".")[2]
    close = [each for each in known if each.rpartition(".")[2] == name]
    if "." in key and len(close) > 1:  # the section is then the better clue
        close = []
    close = close or difflib.get_close_matches(key, known, n=1)
    return f"Unknown setting {key}." + (f" Did you mean {close[0]}?" if close else "")


def _in_plain_words(error: ValidationError, values: object) -> str:
    """One line for each bad key; pydantic reports one for each member of a union type."""
    lines: dict[str, str] = {}
    for problem in error.errors():
        path, value = [], values
        for step in problem["loc"]:
            if not (isinstance(value, dict) and step in value):
                break
            path.append(str(step))
            value = value[step]
        key = ".".join(path)
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if problem["type"] == "extra_forbidden" and len(path) == len(problem["loc"]):
            lines[key] = unknown_setting(key)
        elif problem["type"] == "extra_forbidden":
            lines[key] = f"Unknown setting {problem['loc'][-1]} in {key}."
        else:
            lines.setdefault(key, f"{reason}." if isinstance(value, dict) else f"{key}={value}: {reason}.")
    return "\n".join(lines.values())
