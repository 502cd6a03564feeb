"""The composed settings, typed and checked."""

import difflib
import os
import re
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    create_model,
    field_validator,
    model_validator,
)

import fair_seldonian
from fair_seldonian.constraints.builders import MEASURES_BY_BUILDER, ON_EACH_GROUP, is_for_regression
from fair_seldonian.data.builtin import SYNTHETIC_RANGE
from fair_seldonian.data.outputs import MEDIAN
from fair_seldonian.declarations import AUDIT, BASELINES, OPTIONS, REGRESSION
from fair_seldonian.errors import InputError
from fair_seldonian.options import Options
from fair_seldonian.report.settings import ReportSettings
from fair_seldonian.study.rows_needed import SMALLEST_SIZE
from fair_seldonian.tables.source import DataSource
from fair_seldonian.variants import VARIANTS

from .code import packages_of
from .parts import AS_REGRESSORS, BY_NAME, build_estimator, build_part, refuse_secrets, targets_in
from .settings import MAX_SAMPLE_ROWS, SETTINGS, settings_in

BUILDER_OPTIONS = ("epsilon", "ratio", "groups", "reference", "intersect", "min_share")
# What a built-in table is held to, if no constraint is chosen.
_USUAL_CONSTRAINTS = {
    ("adult", "classification"): ("demographic_parity", 0.05),
    ("synthetic", REGRESSION): ("mean_error_parity", 0.2),
}
_BASELINES_MAX_SIZE = 16_000
# A config that also serves `train` may say how its model was found, which changes no audit.
_HARMLESS_IN_AUDITS = (
    "constraints",
    "bands",
    "estimator",
    "selector",
    "score_column",
    "use_sensitive",
    "candidate_ratio",
    "inflation",
)

_Size = Annotated[int, Field(ge=2, le=MAX_SAMPLE_ROWS)] | Annotated[float, Field(gt=0, lt=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @field_validator(
        "trusted",
        "runs",
        "unknown_groups",
        "adjust_on",
        "measures",
        "panels",
        "order",
        mode="before",
        check_fields=False,
    )
    @classmethod
    def _one_name_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str | int | float) else value


def _declared(section: str) -> Any:
    """A base with that section's settings as its fields."""
    fields: dict[str, Any] = {
        name: (each.type, Field(each.default, **each.limits)) for name, each in settings_in(section).items()
    }
    return create_model(f"{section.title()}Settings", __base__=_Section, **fields)


_Top: Any = _declared("")
_Data: Any = _declared("data")
_Constraint: Any = _declared("constraint")
_Algorithm: Any = _declared("algorithm")
_Executor: Any = _declared("executor")
_Study: Any = _declared("study")
_Report: Any = _declared("report")
_Plan: Any = _declared("plan")
_Schedule: Any = _declared("schedule")
_Ui: Any = _declared("ui")


class DataConfig(DataSource, _Data):
    range: Annotated[list[FiniteFloat], Field(min_length=2, max_length=2)] | None = None


class ConstraintConfig(_Constraint):
    """One builder with its options, an expression, or a list of those."""

    name: str | None = None
    all_of: list["ConstraintConfig"] | None = None

    @field_validator("name")
    @classmethod
    def _a_builder(cls, name: str | None) -> str | None:
        if name not in (None, "default", *MEASURES_BY_BUILDER):
            raise ValueError(f"it should be default or one of {', '.join(MEASURES_BY_BUILDER)}")
        return name

    @field_validator("all_of", mode="before")
    @classmethod
    def _text_is_an_expression(cls, items: object) -> object:
        if not isinstance(items, list):
            return items
        return [{"expression": item} if isinstance(item, str) else item for item in items]

    @property
    def chosen(self) -> bool:
        return not (self.name is None and self.expression is None and self.all_of is None)

    @property
    def title(self) -> str:
        """A few words for run names and figure titles."""
        if self.expression is not None:
            return self.expression if len(self.expression) <= 60 else f"{self.expression[:57]}..."
        if self.all_of is not None:
            return f"{len(self.all_of)} constraints"
        if self.name in (None, "default"):
            return "default constraint"
        tolerance = self.ratio if self.name == "disparate_impact" else self.epsilon
        return f"{self.name}".replace("_", " ") + ("" if tolerance is None else f" {tolerance:g}")

    def build(self) -> Any:
        """None stands for the default string. An expression replaces whatever else is selected."""
        if self.expression is not None:
            return self.expression
        options = {
            key: value
            for key in BUILDER_OPTIONS
            if (value := getattr(self, key)) is not None and (key != "intersect" or value)
        }
        if self.all_of is not None:
            return self._build_list(self.all_of, options)
        if self.name is None or self.name == "default":
            if options:
                raise InputError(
                    f"constraint.{next(iter(options))} is an option of the builders, and none is "
                    "selected. Add one, for example constraint=demographic_parity."
                )
            return None
        tolerance, other = ("ratio", "epsilon") if self.name == "disparate_impact" else ("epsilon", "ratio")
        if other in options:
            raise InputError(f"{self.name} takes constraint.{tolerance}, not constraint.{other}.")
        if self.name in ON_EACH_GROUP and "reference" in options:
            raise InputError(f"{self.name} compares no groups, so it takes no constraint.reference.")
        if is_for_regression(self.name) and tolerance not in options:
            raise InputError(
                f"{self.name} needs constraint.epsilon, which is in the label's units and so has no default."
            )
        return getattr(fair_seldonian, self.name)(**options)

    def _build_list(self, items: list["ConstraintConfig"], options: dict[str, Any]) -> list[Any]:
        if self.name is not None or options:
            clash = "name" if self.name is not None else next(iter(options))
            raise InputError(
                f"constraint.{clash} cannot be set beside constraint.all_of: "
                f"put it in an item, as in constraint.all_of.0.{clash}."
            )
        if not items:
            raise InputError("constraint.all_of is empty.")
        for item in items:
            if item.all_of is not None or (item.name in (None, "default")) == (item.expression is None):
                raise InputError(
                    "Each item of constraint.all_of is either an expression or a builder's name "
                    "with its options, such as {name: demographic_parity, epsilon: 0.05}."
                )
        return [item.build() for item in items]


class AlgorithmConfig(_Algorithm):
    name: str = OPTIONS["variant"].default
    inequality: str | dict[str, Any] | None = None
    selector: dict[str, Any] | None = None
    safety_test: dict[str, Any] | None = None

    @field_validator("name", mode="before")
    @classmethod
    def _a_variant(cls, name: object) -> object:
        if name not in (known := (*VARIANTS, *BASELINES)):
            raise ValueError(
                f"it says whose safety test to use, and must be one of {', '.join(known)}. "
                "An algorithm's file needs a line such as `name: tight`; its label is the file's name"
            )
        return name


class ExecutorConfig(_Executor):
    name: Literal["local", "dask"] = "local"

    @model_validator(mode="after")
    def _options_fit_the_executor(self) -> Self:
        if self.name == "dask" and not self.address:
            raise ValueError("executor=dask needs its scheduler, as in executor.address=tcp://HOST:8786")
        if self.name == "dask" and self.workers is not None:
            raise ValueError("executor.workers is for executor=local; a cluster brings its own workers")
        if self.name == "local" and self.address is not None:
            raise ValueError("executor.address needs executor=dask")
        return self


class StudyConfig(_Study):
    sizes: Annotated[list[_Size], Field(min_length=1, max_length=100)] | Literal["auto"] = SETTINGS[
        "study.sizes"
    ].default
    max_size: int = Field(SETTINGS["study.max_size"].default, ge=SMALLEST_SIZE, le=MAX_SAMPLE_ROWS)

    @field_validator("sizes", mode="wrap")
    @classmethod
    def _ascending_and_distinct(cls, value: object, check: Any) -> object:
        sizes = check([value] if isinstance(value, int | float) else value)
        return sizes if isinstance(sizes, str) else sorted(set(sizes))

    @field_validator("test", mode="before")
    @classmethod
    def _a_file_or_a_source(cls, value: object) -> object:
        if value == "" or (isinstance(value, dict) and not isinstance(value.get("_target_"), str)):
            raise ValueError(
                "study.test should be a file, or a source such as {_target_: mine.rows, year: 2}"
            )
        return os.path.expanduser(str(value)) if isinstance(value, str | int | float) else value

    @model_validator(mode="after")
    def _fractions_are_drawn_without_replacement(self) -> Self:
        if self.replace and not isinstance(self.sizes, str) and min(self.sizes) < 1:
            raise ValueError("study.sizes takes fractions of the table only with study.replace=false")
        return self

    @property
    def trial_numbers(self) -> range:
        return range(self.first_trial, self.first_trial + self.trials)


class ReportConfig(_Report):
    @property
    def settings(self) -> ReportSettings:
        return ReportSettings(**self.model_dump())


class Config(_Top):
    data: DataConfig = DataConfig(name="adult")
    constraint: ConstraintConfig = ConstraintConfig()
    algorithm: AlgorithmConfig = AlgorithmConfig()
    estimator: dict[str, Any] = Field({})
    executor: ExecutorConfig = ExecutorConfig()
    study: StudyConfig = StudyConfig()
    report: ReportConfig = ReportConfig()
    plan: _Plan = _Plan()
    schedule: _Schedule = _Schedule()
    ui: _Ui = _Ui()

    @field_validator("out", "home", "model", "certificate", mode="before")
    @classmethod
    def _a_path(cls, value: object) -> object:
        if value == "":
            raise ValueError("the path is empty")
        return os.path.expanduser(str(value)) if isinstance(value, str | int | float) else value

    @field_validator("measures")
    @classmethod
    def _a_name_is_an_object(cls, measures: list[Any] | None) -> list[Any] | None:
        """So that all the code which settings name is under a `_target_`."""
        return measures and [
            {"_target_": BY_NAME, "path": each} if isinstance(each, str) else each for each in measures
        ]

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return Path(os.path.abspath(home))

    @model_validator(mode="after")
    def _sources_hold_no_secret(self) -> Self:
        refuse_secrets("data.source", self.data.source)
        refuse_secrets("study.test", self.study.test)
        return self

    @model_validator(mode="after")
    def _built_in_parts_follow_the_task(self) -> Self:
        if self.study.objective in (("accuracy", "cost") if self.task == REGRESSION else ("mse",)):
            raise ValueError(f"study.objective={self.study.objective} is not a figure of task={self.task}")
        if not self.constraint.chosen and (usual := _USUAL_CONSTRAINTS.get((str(self.data.name), self.task))):
            epsilon = usual[1] if self.constraint.epsilon is None else self.constraint.epsilon
            self.constraint = self.constraint.model_copy(update={"name": usual[0], "epsilon": epsilon})
        if self.task != REGRESSION:
            return self
        if self.data.name == "adult" and self.data.range is None and self.plan.shares is None:
            raise ValueError(
                "task=regression needs a table: give data.path and data.range, or try data=synthetic"
            )
        if self.data.name == "synthetic":
            self.data = self.data.model_copy(update={"range": self.data.range or list(SYNTHETIC_RANGE)})
        if (target := self.estimator.get("_target_")) in AS_REGRESSORS:
            self.estimator = self.estimator | {"_target_": AS_REGRESSORS[str(target)]}
        return self

    def refuse(self, command: str, why: str, *keys: str) -> None:
        """Keys that the command would otherwise drop without a word."""
        if given := [key for key in keys if attrgetter(key)(self) != SETTINGS[key].default]:
            raise InputError(f"{command} takes no {' and no '.join(given)}: {why}")

    def refuse_training_keys(self, command: str, why: str) -> None:
        unread = (each for each in OPTIONS.values() if AUDIT not in each.taken_by)
        keys = (each.command_line_key for each in unread if each.name not in _HARMLESS_IN_AUDITS)
        self.refuse(command, why, *keys, "choose", "reasons", "cut_offs", "data.unlabeled")

    def options(self, *, is_audit: bool = False) -> Options:
        given = {name: attrgetter(each.command_line_key)(self) for name, each in OPTIONS.items()}
        given["constraints"] = self.constraint.build()
        given["inequality"] = build_part("algorithm.inequality", self.algorithm.inequality)
        given["estimator"] = build_estimator(self.estimator, self.task)
        given["selector"] = build_part("algorithm.selector", self.algorithm.selector)
        given["safety_test"] = build_part("algorithm.safety_test", self.algorithm.safety_test)
        given["measures"] = self.own_measures()
        return Options(**given, task=self.task, is_audit=is_audit)

    def own_measures(self) -> list[Any] | None:
        return self.measures and [build_part("measures", each) for each in self.measures]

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
    def largest_searched(self) -> int:
        """A baseline may never be useful, and can be slow, so the search gives up on it sooner."""
        return min(self.study.max_size, _BASELINES_MAX_SIZE) if self.is_baseline else self.study.max_size

    @property
    def targets(self) -> list[Any]:
        return list(targets_in([self.estimator, self.algorithm.model_dump(), self.measures]))

    @property
    def own_packages(self) -> tuple[str, ...]:
        """Those that its `_target_`s name, from outside scikit-learn."""
        return packages_of(self.targets)

    @property
    def source_targets(self) -> list[Any]:
        """The code that only makes rows. Results depend on those rows, and no worker needs it."""
        return list(targets_in([self.data.source, self.study.test]))

    @property
    def names_code(self) -> bool:
        return bool(self.own_packages or self.source_targets)

    @property
    def test_data(self) -> DataSource | None:
        return self.study.test and self.data.beside(self.study.test)

    def with_absolute_paths(self) -> Self:
        """It then means the same in any working folder."""
        files = {"path": self.data.path, "unlabeled": self.data.unlabeled}
        data = self.data.model_copy(update={key: path and path.absolute() for key, path in files.items()})
        study = self.study
        if isinstance(study.test, Path):
            study = study.model_copy(update={"test": study.test.absolute()})
        return self.model_copy(update={"data": data, "study": study, "out": self.out and self.out.absolute()})

    @property
    def data_name(self) -> str:
        return self.data.short_name

    @property
    def constraint_title(self) -> str:
        """With the strata and the population in which it is to hold."""
        data, shares = self.data, self.target_shares
        words = [self.constraint.title]
        if data.control:
            words.append(f"within {' and '.join(data.control_names)}")
        if data.weight:
            words.append(f"weighted by {data.weight}")
        if shares:
            words.append("shifted to " + re.sub(r"['{}]", "", str(shares)))
        return " ".join(words)

    @property
    def has_estimator(self) -> bool:
        return any(value is not None for value in self.estimator.values())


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
        reason = reason.replace(
            "a valid dictionary", "names with their values, in quotes and braces: 'key={a:1,b:2}'"
        )
        if problem["type"] == "extra_forbidden" and len(path) == len(problem["loc"]):
            lines[key] = unknown_setting(key)
        elif problem["type"] == "extra_forbidden":
            lines[key] = f"Unknown setting {problem['loc'][-1]} in {key}."
        else:
            lines.setdefault(key, f"{reason}." if isinstance(value, dict) else f"{key}={value}: {reason}.")
    return "\n".join(lines.values())
