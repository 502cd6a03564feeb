"""Every option, declared once.

The estimators, `audit`, `plan` and `Monitor` take their parameters and those parameters' docs from these declarations,
and so do the command line's keys, its help and the reference page. To add an option, add a field to `Options`, and read
it where it is needed. It then also tells attempts and cached results apart, and a certificate records and shows it.
Put it after `random_state`: the classifier takes those up to there by position. Where it would have no effect, refuse
it: for a kind of model in `ModelSpecification.check`, and for a study's baselines in `Options.__post_init__`.
"""

import inspect
import math
import re
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, wraps
from numbers import Integral, Real
from typing import Any, Literal, TypeVar, cast

import numpy as np
from pandas.api.types import is_list_like
from pydantic import TypeAdapter

from .constraints.resolution import requests_in, tables_wanted
from .data.outputs import CutOff
from .data.reader import Columns, read_sample
from .data.sample import Sample
from .data.sensitive import KEEP, REFUSE, unknown_wordings
from .errors import InputError
from .guarantee.groups import LABELLED, UNLABELLED
from .guarantee.inequalities import Bound, Supplied, bound_for
from .guarantee.measures import PREDICTION_MEASURES
from .guarantee.split import SamplingFrame
from .selection.restrictions import USUAL_MAX_SHIFT
from .selection.specification import (
    ClassifierSpecification,
    ModelSpecification,
    RegressorSpecification,
    describe_own,
)
from .selection.variant import PUBLISHED_INFLATION, Variant
from .variants import variant_named

SMALLEST_DELTA = 1e-6  # below it the exact test's allowance for rounding would use up delta
CLASSIFICATION, REGRESSION = "classification", "regression"
BASELINES = ("unconstrained", "fairlearn")  # for studies: they have no safety test

# Who takes an option.
CLASSIFIER, REGRESSOR, AUDIT, PLAN, MONITOR, STUDY = (
    "classifier",
    "regressor",
    "audit",
    "plan",
    "monitor",
    "study",
)
_TRAINING = (CLASSIFIER, REGRESSOR, PLAN)
_TESTING = (*_TRAINING, AUDIT)
_DECIDING = (CLASSIFIER, PLAN, AUDIT, MONITOR)

_Check = Callable[[str, Any], object]  # from the option's name and value. It raises InputError.
_Decorated = TypeVar("_Decorated", bound=Callable[..., Any])


@dataclass(frozen=True)
class Option:
    help: str
    taken_by: Collection[str]
    key: str | None = None  # on the command line, if that is not its name
    example: str = "VALUE"  # what follows `key=` in --help, if the default is None
    check: _Check | None = None
    is_about_rows: bool = False  # it only says how they are read, so their digest stands for it
    # These come from the field.
    name: str = ""
    type: Any = None
    default: Any = None

    @property
    def command_line_key(self) -> str:
        return self.key or self.name

    @property
    def type_text(self) -> str:
        if self.type is Any:
            return "object"
        text = getattr(self.type, "__name__", "") if isinstance(self.type, type) else str(self.type)
        text = re.sub(r"(typing|collections\.abc)\.", "", text).replace("NoneType", "None")
        text = re.sub(r"^Union\[(.*)\]$", lambda union: union[1].replace(", ", " | "), text)
        return re.sub(r"Literal\[(.*?)\]", lambda literal: literal[1].replace(", ", " | "), text).replace(
            " | ", " or "
        )


def _option(default: Any, help: str, taken_by: Collection[str], **more: Any) -> Any:
    return field(default=default, metadata={"option": Option(help, taken_by, **more)})


def _must(holds: Callable[[Any], object], wanted: str) -> _Check:
    def check(name: str, value: Any) -> None:
        if not holds(value):
            raise InputError(f"{name} must {wanted}, not {value!r}.")

    return check


def _is_proportion(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 1


def _check_delta(name: str, delta: Any) -> None:
    _must(_is_proportion, "lie strictly between 0 and 1")(name, delta)
    if delta < SMALLEST_DELTA:
        raise InputError(f"delta is {delta!r}; the least that can be computed reliably is {SMALLEST_DELTA}.")


def _check_seed(_: str, seed: Any) -> None:
    if not isinstance(seed, Integral) or isinstance(seed, bool) or int(seed) < 0:
        raise InputError(
            f"The seed (random_state) must be a whole number, 0 or more, not {seed!r}: the certificate records it."
        )


_BOOLEAN = _must(
    lambda value: isinstance(value, bool | np.bool_ | Integral) and value in (0, 1), "be True or False"
)
_GAP_RULE = _must(lambda rule: isinstance(rule, str) and rule in (REFUSE, KEEP), f"be {REFUSE!r} or {KEEP!r}")


@dataclass(frozen=True)
class Options:
    """Checked when it is made."""

    constraints: Any = _option(
        None,
        "A builder's result such as demographic_parity(0.1), a formula, or a list of those under one delta. "
        "By default it is the published framework's example, which is nobody's definition of fairness.",
        (CLASSIFIER, REGRESSOR),
        key="constraint",
        check=lambda _, value: requests_in(value),
    )
    delta: float = _option(
        0.05, "The largest chance of certifying what breaks any constraint.", _TESTING, check=_check_delta
    )
    variant: str = _option(
        "tight",
        "The algorithm: tight, base, mod, const, bound, opt or affine.",
        _TESTING,
        key="algorithm.name",
    )
    inequality: Any = _option(
        None,
        "exact, hedged, hoeffding, empirical_bernstein, betting, t_test, or an object with upper(values, delta). "
        "By default tight takes exact, or hedged for a regression, and the other variants hoeffding.",
        _TESTING,
        key="algorithm.inequality",
        example="NAME",
    )
    candidate_ratio: float | Literal["auto"] = _option(
        0.4,
        "The share of the rows that choose the model, or auto. The others test it.",
        _TRAINING,
        key="algorithm.candidate_ratio",
        check=_must(
            lambda value: value == "auto" or _is_proportion(value),
            "lie strictly between 0 and 1, or be 'auto'",
        ),
    )
    estimator: Any = _option(
        None,
        "Any scikit-learn estimator, pipeline or search, in place of the built-in linear model. It is cloned, unless "
        "prefit is on.",
        _TRAINING,
    )
    use_sensitive: bool = _option(
        False, "Whether the model may read the sensitive columns.", _TRAINING, check=_BOOLEAN
    )
    pos_label: Any = _option(
        None,
        "The positive label, taken as the favourable decision. By default 1 or True.",
        _DECIDING,
        key="data.positive",
        is_about_rows=True,
    )
    random_state: int = _option(
        0,
        "With the rows, it decides their order. In training it also decides their split, and is any unset "
        "random_state of the estimator.",
        (CLASSIFIER, REGRESSOR, AUDIT, MONITOR),
        key="seed",
        check=_check_seed,
    )
    inflation: float = _option(
        PUBLISHED_INFLATION,
        "The factor on the widths that a published variant predicts. tight has none.",
        _TRAINING,
        key="algorithm.inflation",
        check=_must(
            lambda value: isinstance(value, Real) and 0 <= float(value) < math.inf, "be a number, 0 or more"
        ),
    )
    prefit: bool = _option(
        False,
        "Whether the estimator is trained already, on other rows, and is only adjusted.",
        _TRAINING,
        check=_BOOLEAN,
    )
    score_column: str | int | None = _option(
        None,
        "The column that holds the scores or predictions of a model that you have. Labels are then optional.",
        _TRAINING,
        key="data.score",
        example="COLUMN",
    )
    threshold: float | Literal["median"] | None = _option(
        None,
        "The cut-off: a score at or above it is the positive decision. An audit also takes median, and then only "
        "describes.",
        _DECIDING,
        example="NUMBER",
    )
    costs: Mapping[str, float] | None = _option(
        None,
        "The costs of a false positive (FP) and a false negative (FN). They define COST, and in training set the "
        "cut-off.",
        _DECIDING,
        example="{FP:5,FN:1}",
    )
    selection_rate: float | None = _option(
        None,
        "The share of positive decisions to keep, in place of a threshold or costs.",
        (CLASSIFIER, PLAN),
        example="SHARE",
    )
    low_is_positive: bool = _option(
        False,
        "Whether a score below the cut-off is the positive decision, as with a risk.",
        _DECIDING,
        check=_must(lambda value: isinstance(value, bool | np.bool_), "be True or False"),
    )
    positive_class: Any = _option(
        None,
        "Which of a trained model's classes is the positive label, if they are not the labels.",
        (CLASSIFIER, PLAN),
    )
    max_shift: float | None = _option(
        USUAL_MAX_SHIFT,
        "The largest factor by which an adjustment of your own model or score moves the odds at a row's cut-off. None "
        "for no limit.",
        _TRAINING,
        check=_must(
            lambda value: (
                value is None or (isinstance(value, Real) and value is not True and float(value) >= 1)
            ),
            "be a factor of 1 or more, or None",
        ),
    )
    adjust_on: Sequence[Any] | None = _option(
        None,
        "The columns that the adjustment may read. By default those that the model reads, or all beside a column of "
        "scores. An empty list allows only one cut-off for all.",
        _TRAINING,
        example="[A,B]",
        check=_must(
            lambda names: (
                names is None
                or (is_list_like(names) and all(isinstance(each, str | Integral) for each in names))
            ),
            "be a list of columns' names",
        ),
    )
    y_range: tuple[float, float] | None = _option(
        None,
        "For a regression: the lowest and highest that any label could be, known before the rows are seen.",
        (REGRESSOR, PLAN, AUDIT, MONITOR),
        key="data.range",
        example="[LOW,HIGH]",
    )
    missing_groups: Literal["error", "keep"] = _option(
        REFUSE,
        "With keep, rows with no group are counted, and compared in the other sensitive columns.",
        (*_TESTING, MONITOR),
        check=_GAP_RULE,
        is_about_rows=True,
    )
    unknown_groups: Sequence[Any] | None = _option(
        None,
        "The words that mean no group. By default Unknown, Not stated and the like; an empty list for none.",
        (*_TESTING, MONITOR),
        key="data.unknown_groups",
        example="[A,B]",
        check=lambda _, value: unknown_wordings(value),
        is_about_rows=True,
    )
    missing_labels: Literal["error", "keep"] = _option(
        REFUSE,
        "With keep, a constraint that reads no label also uses the rows that have none.",
        _TESTING,
        key="data.missing_labels",
        check=_GAP_RULE,
        is_about_rows=True,
    )
    selector: Any = _option(
        None,
        "Your own candidate selection, in place of the built-in search.",
        (STUDY,),
        key="algorithm.selector",
        example="{_target_:CLASS}",
    )
    unlabeled_rows: int | None = _option(
        None,
        "How many unlabelled rows each trial draws too.",
        (STUDY,),
        key="data.unlabeled_rows",
        example="N",
    )
    # These two follow from what was called.
    task: str = ""  # if empty, the range and the constraints say
    is_audit: bool = False  # the outputs are given and are tested as they are, as by a monitor too

    def __post_init__(self) -> None:
        for option in OPTIONS.values():
            if option.check is not None:
                option.check(option.name, getattr(self, option.name))
        if self.max_shift == math.inf:
            object.__setattr__(self, "max_shift", None)
        if self.adjust_on is not None:  # as a record holds them, whose order does not matter
            names = {str(each) if isinstance(each, str) else int(each) for each in self.adjust_on}
            object.__setattr__(self, "adjust_on", sorted(names, key=repr))
        if not self.task:
            object.__setattr__(self, "task", _task_of(self.constraints, self.y_range))
        if not self.has_safety_test and self.inflation != PUBLISHED_INFLATION:
            raise InputError(
                f"inflation has no effect on {self.variant}, which has no safety test to predict."
            )
        self.chosen_variant  # noqa: B018  (choosing it checks it)
        if self.inequality is not None:  # kept, so that copies for other seeds share what it has worked out
            object.__setattr__(self, "inequality", bound_for(self.inequality))
        self.specification.check()
        self.cut_off  # noqa: B018

    @property
    def specification(self) -> ModelSpecification:
        """All that differs between a classifier and a regressor."""
        return _SPECIFICATIONS[self.task](self)

    @property
    def seed(self) -> int:
        return int(self.random_state)

    @property
    def cut_off(self) -> CutOff | None:
        """That makes an audit's scores into decisions."""
        if not self.is_audit:
            return None
        return self.specification.cut_off

    @property
    def has_safety_test(self) -> bool:
        return self.variant not in BASELINES

    @property
    def chosen_variant(self) -> Variant:
        """A baseline is judged by a claim too, and borrows `base`'s."""
        return variant_named(self.variant if self.has_safety_test else "base").inflated(float(self.inflation))

    @property
    def chosen_inequality(self) -> Bound:
        return self.inequality or bound_for(default_inequality(self.chosen_variant, self.task))

    def read(self, X: Any, y: Any, sensitive_features: Any, **roles: Any) -> Sample:
        """These rows, as the options say to read them. `roles` are those of `Columns`."""
        return read_sample(Columns(X, y, sensitive_features, **roles), self)

    def tested_tables(self, frame: SamplingFrame) -> list[str]:
        """Those that give safety rows."""
        if not frame.unlabelled:
            return [LABELLED]
        return sorted(tables_wanted(self.constraints)) or [UNLABELLED]

    @cached_property
    def rule_key(self) -> str:
        """Equal where the user's rule and operating point are."""
        return repr(
            (self.task, self.specification.describe(), self.specification.is_given or self.specification.loss)
        )

    def describe_rows(self) -> dict[str, Any]:
        """The options that say how rows are read."""
        return {name: getattr(self, name) for name, each in OPTIONS.items() if each.is_about_rows}

    def describe_split(self) -> dict[str, Any]:
        ratio = self.candidate_ratio
        return {"candidate_ratio": ratio if isinstance(ratio, str) else float(ratio), "seed": self.seed}

    def describe(self) -> dict[str, Any]:
        """Flat and complete: on the same rows, options that describe alike give the same result.

        Attempts are stored by it, so an option that is not always here appears only once it is set.
        """
        inequality = self.chosen_inequality
        described = {
            "constraints": "; ".join(map(str, requests_in(self.constraints))),
            "delta": float(self.delta),
            "variant": self.variant,
            "inequality": describe_own(inequality.given)
            if isinstance(inequality, Supplied)
            else inequality.name,
            "use_sensitive": bool(self.use_sensitive),
            **self.describe_split(),
            **self.specification.describe(),
        }
        if self.inflation != PUBLISHED_INFLATION:
            described["inflation"] = float(self.inflation)
        if self.selector is not None:
            described["selector"] = describe_own(self.selector)
        return described | self.others()

    def others(self) -> dict[str, Any]:
        """Those that are set and that `describe` has no form for, each as its declared type."""
        known = {*_DESCRIBED, *self.specification.described_options}
        return {
            name: TypeAdapter(option.type).validate_python(getattr(self, name))
            for name, option in OPTIONS.items()
            if name not in known and not option.is_about_rows and getattr(self, name) != option.default
        }


OPTIONS = {
    each.name: replace(each.metadata["option"], name=each.name, type=each.type, default=each.default)
    for each in fields(Options)
    if "option" in each.metadata
}
_DESCRIBED = (
    *("constraints", "delta", "variant", "inequality", "use_sensitive"),
    *("candidate_ratio", "random_state", "inflation", "selector"),
)
_SPECIFICATIONS = {CLASSIFICATION: ClassifierSpecification, REGRESSION: RegressorSpecification}


def _task_of(constraints: Any, y_range: Any) -> str:
    """A regressor's measure with no range is then told to give one."""
    names = {name for each in tables_wanted(constraints).values() for name in each}
    if y_range is not None or (names and names <= set(PREDICTION_MEASURES)):
        return REGRESSION
    return CLASSIFICATION


def default_inequality(variant: Variant, task: str) -> str:
    if bound_for(variant.default_inequality).is_binomial:
        return _SPECIFICATIONS[task].usual_inequality
    return variant.default_inequality


def candidate_share(candidate_ratio: float | str, n_rows: int) -> float:
    """`auto` reads the number of rows alone. `tight` needs few candidates, since the safety rows place its model."""
    if isinstance(candidate_ratio, str):
        return min(0.4, max(0.2, 400 / n_rows))
    return float(candidate_ratio)


def options_of(taker: str) -> list[Option]:
    return [each for each in OPTIONS.values() if taker in each.taken_by]


def takes_options(taker: str, positional: int = 0) -> Callable[[_Decorated], _Decorated]:
    """Puts the options in place of a function's `**options`. The first few may also be given by position.

    The function is given them all by name, with their defaults.
    """

    def decorate(function: _Decorated) -> _Decorated:
        own = inspect.signature(function)
        parameters = [each for each in own.parameters.values() if each.kind != each.VAR_KEYWORD]
        for at, option in enumerate(options_of(taker)):
            kind = (
                inspect.Parameter.POSITIONAL_OR_KEYWORD if at < positional else inspect.Parameter.KEYWORD_ONLY
            )
            parameters.append(
                inspect.Parameter(option.name, kind, default=option.default, annotation=option.type)
            )
        signature = own.replace(parameters=parameters)

        @wraps(function)
        def with_options(*arguments: Any, **keywords: Any) -> Any:
            try:
                bound = signature.bind(*arguments, **keywords)
            except TypeError as error:
                raise TypeError(f"{function.__qualname__}() {error}") from None
            bound.apply_defaults()
            return function(**bound.arguments)

        with_options.__signature__ = signature  # type: ignore[attr-defined]
        with_options.__doc__ = with_option_docs(function.__doc__, taker)
        return cast(_Decorated, with_options)

    return decorate


def with_option_docs(docstring: str | None, taker: str) -> str | None:
    """With the options' numpydoc entries in place of the line `{options}`."""
    if docstring is None:  # as under python -OO
        return None
    lines = []
    for option in options_of(taker):
        lines.append(f"{option.name} : {option.type_text}, default={option.default!r}")
        lines += textwrap.wrap(option.help, 100, initial_indent="    ", subsequent_indent="    ")
    return inspect.cleandoc(docstring).replace("{options}", "\n".join(lines))
