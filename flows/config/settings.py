"""Every key of the command line, declared once. Hydra's defaults, the schema, the quoting, `--help` and the
reference follow from these. The library's options join them from their own declarations.

`--help` reads this file, so it imports only the standard library.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

import fair_seldonian.conf
from fair_seldonian.declarations import (
    AUDIT,
    BOUND,
    CLASSIFIER,
    COMMANDS,
    MONITOR,
    OPTIONS,
    PLAN,
    REGRESSOR,
    STUDY,
    Option,
)

CONF = Path(fair_seldonian.conf.__file__).parent
MAX_SAMPLE_ROWS = 100_000_000
Value = bool | int | float | str  # from the data, where 1 and true keep their types
Group = Value | dict[str, Value]

_TRAINING = ("train", "study", "plan")
_TESTING = (*_TRAINING, "audit")
_ROLES = (*_TESTING, "monitor")
_READING = (*_ROLES, "predict")
_LOADING = ("predict", "verify", "monitor")
_WRITING = ("train", "study", "audit", "monitor", "compare", "replay", "schedule")
_REPORTING = ("study", "compare")
Panel = Literal[
    "solution_rate", "useful_rate", "violation_rate", "accuracy", "bounds", "predicted_bound", "actual_bound", "true_g",
    "frontier", "test_accuracy", "test_violation_rate", "test_g",
    "PR", "TPR", "FPR", "PPV", "ACC", "MEAN", "ME", "MAE", "MSE",
]  # fmt: skip
_TAKERS: dict[str, Collection[str]] = {
    CLASSIFIER: _TRAINING,
    REGRESSOR: _TRAINING,
    PLAN: ["plan"],
    STUDY: ["study"],
}
_TAKERS |= {AUDIT: ["audit"], MONITOR: ["monitor"], BOUND: [], COMMANDS: _ROLES}


@dataclass(frozen=True)
class Setting:
    key: str
    type: Any  # None for a group, which is chosen as a file in conf/
    default: Any
    commands: Collection[str]  # whose help lists it
    example: str  # what follows `key=` there, if there is no default to show
    help: str
    limits: dict[str, Any] = field(default_factory=dict)  # for pydantic's Field


def _key(key: str, type: Any, default: Any, commands: Collection[str], help: str, **limits: Any) -> Setting:
    key, _, example = key.partition("=")
    return Setting(key, type, default, commands, example, help, limits)


def _group(key: str, commands: Collection[str], help: str) -> Setting:
    names = ", ".join(sorted(each.stem for each in (CONF / key.partition("=")[0]).glob("*.yaml")))
    return _key(key, None, None, commands, f"One of {names}. {help}")


# fmt: off
_OWN = [
    _group("data=adult", _TESTING, "A built-in table."),
    _key("data.path=FILE", Path | None, None, (*_READING, "replay"),
         "Your own table: CSV, TSV, Parquet or xlsx. A monitor also takes a folder, whose new files are each a batch."),
    _key("data.source={_target_:FUNCTION}", Any, None, _TESTING,
         "Or a function that returns a DataFrame. Further keys are its arguments, and can be swept."),
    _key("data.label=COLUMN", str | None, None, _ROLES, "The true outcome. Decisions or scores may need none."),
    _key("data.sensitive=COLUMN", str | list[str] | None, None, _ROLES, "The groups. Or several, as [sex,race]."),
    _key("data.control=COLUMN", str | list[str] | None, None, _ROLES,
         "Compare the groups only within each value of this, such as a job. Or of several, as [job,site]."),
    _key("data.weight=COLUMN", str | None, None, _TESTING, "Survey weights. The promise is about their population."),
    _key("data.prediction=COLUMN", str | None, None, ("audit", "monitor"),
         "The decisions, or with threshold the scores. An audit cuts a data.score alone at its median."),
    _key("data.drop=[COLUMN,...]", list[str], [], _TRAINING, "Columns to leave out."),
    _key("data.drop_missing", bool, False, _ROLES, "Leave rows out of whatever needs a value that they lack."),
    _key("data.cluster=COLUMN", Literal[False] | str | None, None, _ROLES,
         "Whose each row is, if people have several. With false, no column is a person."),
    _key("data.count=COLUMN", Literal[False] | str | None, None, _ROLES,
         "How many people each row stands for. With false, no column is a count."),
    _key("data.unlabeled=FILE", Path | None, None, (*_TRAINING, "replay"),
         "More rows, with no labels, for constraints that need none."),
    _key("data.sibling=NAME", str | None, None, ("study",),
         "Another file in the folder of data.path, to read instead. A sweep skips a job that lacks it."),
    _key("data.columns=[NAME,...]", list[str] | None, None, _READING, "The columns' names, if there is no header."),
    _key("data.sheet=NAME", str | None, None, _READING, "The workbook's sheet."),
    _key("data.separator=MARK", str | None, None, _READING, "Between cells, if it is not detected."),
    _key("data.decimal=MARK", str | None, None, _READING, "Point or comma, if it is not detected."),
    _key("data.encoding=NAME", str | None, None, _READING, "The text's encoding, if it is not detected."),
    *(_key(f"data.{name}=VALUE", Any, None, (), "For synthetic data, as in make_synthetic.")
      for name in ("rows", "features", "group_share", "base_rates", "noise", "seed")),

    _group("constraint=NAME", _ROLES, "Adult brings demographic parity 0.05. For your own rows, choose one."),
    _key("constraint.epsilon=0.1", float | None, None, _ROLES, "The tolerance."),
    _key("constraint.ratio=0.8", float | None, None, _ROLES, "In its place, for disparate_impact."),
    _key("constraint.groups=[A,B]", list[Group] | None, None, _ROLES,
         "The groups to compare, if not all. One of several columns is like {sex:Female,race:Black}."),
    _key("constraint.reference=A", Group | None, None, _ROLES, "Compare each group with this one, not every pair."),
    _key("constraint.intersect", bool | Literal["both"], False, _ROLES,
         "With true, the combinations of several sensitive columns in place of each by itself. Or both."),
    _key("constraint.min_share=0.02", float | None, None, _ROLES, "Leave out groups with a smaller share of the rows."),
    _key("constraint.expression=FORMULA", str | None, None, _ROLES,
         "Or any formula, such as 'abs(TPR(Female) - TPR(Male)) <= 0.05'. Join several with a semicolon."),
    _key("constraint.all_of=[...]", Any, None, (), "In a config file: a list of builders and formulas under one delta."),

    _group("algorithm=tight", _TESTING, "The baselines fairlearn and unconstrained have no test, and are for studies."),
    _group("estimator=logistic", _TRAINING,
           "Any parameter can be set, as in estimator.max_depth=4. For a trained model: prefit=true "
           "estimator._target_=joblib.load estimator.filename=FILE."),
    _key("task", Literal["classification", "regression"], "classification", _ROLES,
         "Or regression, for a numeric label. That needs data.range."),
    _key("alpha", float, 0.05, ("monitor",), "The largest chance of ever raising a false alarm.", gt=0, lt=1),
    _key("choose=ROW", int | None, None, ("train",), "Another certified row of alternatives.csv, as the same attempt.",
         ge=0),
    _key("reasons=4", int | None, None, ("predict",), "Also name the columns that most lowered each row's score."),
    _key("cut_offs", bool, False, ("predict",), "Also give each row's cut-off, on the scale of your own score."),

    _key("study.sizes", Any, [1000, 2000, 4000, 8000, 16000], ("study",),
         "Up to 100 sample sizes, or without replacement also fractions. Or auto, to search for the rows needed."),
    _key("study.replace", bool, True, ("study",), "With false, the rows not drawn give the true g too."),
    _key("study.test=FILE", Path | dict[str, Any] | None, None, ("study", "replay"),
         "Another table or source, on which to score every returned model too."),
    _key("study.max_size", int, 256_000, ("study",), "Where auto gives up."),
    _key("study.trials", int, 50, ("study",), "Trials at each size.", ge=1, le=10_000_000),
    _key("study.first_trial", int, 0, ("study",), "Other numbers give other samples.", ge=0, le=2**62),
    _key("study.chunk_size=N", int | None, None, ("study",), "Trials in each task. By default it suits the size.", ge=1),
    _key("study.objective",
         Literal["nsf_rate", "solution_rate", "useful_rate", "violation_rate", "accuracy", "cost", "mse"],
         "nsf_rate", ("study",), "What a sweeper tunes: a rate of summary.csv, or accuracy, cost or mse."),
    _group("experiment=NAME", ("study",), "A whole set of settings, or a sweep."),
    _key("report.rank_by", Literal["rows_needed", "solution_rate", "accuracy"], "rows_needed", _REPORTING,
         "Or solution_rate, or accuracy, which stands for the cost or the MSE where those judge a model."),
    _key("report.x=KEY", str | None, None, _REPORTING, "A swept number to draw against, in place of n."),
    _key("report.panels=[NAME,...]", list[Panel] | None, None, _REPORTING,
         f"Some of {', '.join(get_args(Panel))}.", min_length=1),
    _key("report.title=TEXT", str | None, None, _REPORTING, "The figure's. It may be empty."),
    _key("report.titles={PANEL:TEXT}", dict[Panel, str] | None, None, _REPORTING, "The panels'."),
    _key("report.xlabel=TEXT", str | None, None, _REPORTING, "For the x axis."),
    _key("report.ylabels={PANEL:TEXT}", dict[Panel, str] | None, None, _REPORTING, "For the y axes."),
    _key("report.names={OLD:NEW}", dict[str, str] | None, None, _REPORTING,
         "For algorithms, swept keys, tables, constraints and groups, in the figure and the LaTeX."),
    _key("report.order=[NAME,...]", list[str], [], _REPORTING, "The algorithms, tables or constraints to put first."),
    _key("report.width", float, 7.2, _REPORTING, "In inches. A journal's column is about 3.3.", ge=2, le=30),
    _key("report.height=INCHES", float | None, None, _REPORTING, "By default it suits the panels.", ge=1, le=100),
    _key("report.notes", bool, True, _REPORTING, "Whether the figure has its notes under it."),
    _group("executor=local", ("study",), "Where the trials run."),
    _key("executor.workers=N", int | None, None, ("study", "replay"), "Local processes. By default one for each core.",
         ge=1, le=1024),
    _key("executor.address=tcp://HOST:8786", str | None, None, ("study",), "The Dask scheduler."),

    _key("plan.shares={A:0.3,B:0.7}", dict[str, float] | None, None, ("plan",),
         "Each group's share of the rows. Without it, the data is a pilot."),
    _key("plan.base_rate", float | dict[str, float], 0.5, ("plan",),
         "With shares: the share of positive labels, or one for each group."),
    _key("plan.accuracy=0.85", float | None, None, ("plan",),
         "With shares: the accuracy expected. By default halfway from the majority class to 1."),
    _key("plan.rmse=NUMBER", float | None, None, ("plan",),
         "With shares: a regressor's expected error. By default a sixth of the range."),
    _key("schedule.cron=LINE", str | None, None, ("schedule",), "When to run."),
    _key("schedule.timezone", str, "UTC", ("schedule",), "That of the cron line."),
    _key("schedule.interval=SECONDS", float | None, None, ("schedule",), "Or the time between runs.", ge=1, le=1e9),
    _key("ui.mlflow_port=5000", int | None, None, ("ui",), "A free one if that is taken, or with 0.", ge=0, le=65535),
    _key("ui.prefect_port=4200", int | None, None, ("ui", "schedule"), "Likewise for Prefect.", ge=0, le=65535),

    _key("certificate=FILE", Path | None, None, ("verify",), "The certificate.json to check."),
    _key("model=FOLDER", Path | None, None, _LOADING, "A model that train wrote. It brings a monitor's constraints."),
    _key("run=ID", str | None, None, ("replay",), "The MLflow run of a train, a study, one size of it, or a sweep."),
    _key("runs=[A,B,...]", list[str], [], ("compare",), "Studies' folders, or MLflow run ids."),
    _key("trusted=[NAME,...]", list[str], [], (*_LOADING, "replay"),
         "The types from outside scikit-learn that a model may hold, or your classes that a record may run."),
    _key("allow_other_version", bool, False, _LOADING, "Load a model under another scikit-learn, if it scores alike."),
    _key("out=PATH", Path | None, None, (*_WRITING, "predict"),
         "The results' folder, or for predict the file. By default a new one in home. The same continues a monitor."),
    _key("home", Path, "outputs", (*_WRITING, "ui", "clear-cache"), "Where MLflow, Prefect and the cache keep their state.",
         validate_default=True),
]
# fmt: on

# Where the command line takes a library's option in a narrower form.
_NARROWED: dict[str, dict[str, Any]] = {
    "data.positive": {"type": Value | None},
    "data.score": {"type": str | None},
    "data.unknown_groups": {"type": list[str] | None},
    "data.unlabeled_rows": {"limits": {"ge": 0, "le": MAX_SAMPLE_ROWS}},
    "data.bands": {"type": dict[str, list[float]] | None},
    "measures": {"type": list[str | dict[str, Any]] | None},
    "target_shares": {"type": dict[Value, float | dict[Value, float]] | None},
    "positive_class": {"type": Value | None},
    "adjust_on": {"type": list[str] | None},
    "delta": {"limits": {"gt": 0, "lt": 1}},
    "seed": {"limits": {"ge": 0}},
}


def _from_library(option: Option) -> Setting:
    key, commands = option.command_line_key, {each for taker in option.taken_by for each in _TAKERS[taker]}
    setting = Setting(key, option.type, option.default, commands, option.example, option.help)
    return replace(setting, **_NARROWED.get(key, {}))


SETTINGS = {each.key: each for each in _OWN}
SETTINGS |= {
    each.key: each
    for each in map(_from_library, OPTIONS.values())
    if each.key.removesuffix(".name") not in SETTINGS
}


def settings_in(section: str) -> dict[str, Setting]:
    """By the last part of the key. "" is the top."""
    parts = ((key.rpartition("."), each) for key, each in SETTINGS.items() if each.type is not None)
    return {name: each for (own, _, name), each in parts if own == section}


def hydra_defaults() -> dict[str, Any]:
    """conf/config.yaml starts from these. A group's file gives its `name`."""
    tree: dict[str, Any] = {each: {"name": None} for each in ("data", "constraint", "algorithm", "executor")}
    for key, each in SETTINGS.items():
        section, _, name = key.rpartition(".")
        if each.type is not None:
            (tree.setdefault(section, {}) if section else tree)[name] = each.default
    return tree | {"estimator": {}}
