"""Every option, declared once.

The estimators, `audit`, `plan` and `Monitor` take their parameters and those parameters' docs from these declarations,
and so do the command line's keys, its help and the reference page. To add an option, add a field to `Declared`, and read
it where it is needed. It then also tells attempts and cached results apart, and a certificate records and shows it.
Put it after `random_state`: the classifier takes those up to there by position. Where it would have no effect, refuse
it: for a kind of model in `ModelSpecification.check`, and for a study's baselines in `Options.__post_init__`.

`--help` reads this file, so it imports only the standard library.
"""

import inspect
import math
import re
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import wraps
from numbers import Integral, Real
from typing import Any, Final, Literal, TypeVar, cast

from .errors import InputError

SMALLEST_DELTA = 1e-6  # below it the exact test's allowance for rounding would use up delta
CLASSIFICATION, REGRESSION = "classification", "regression"
# What to do with a row whose group or label is missing.
REFUSE: Final = "error"
KEEP: Final = "keep"
PUBLISHED_INFLATION, USUAL_MAX_SHIFT = 2.0, 5.0
BASELINES = ("unconstrained", "fairlearn")  # for studies: they have no safety test

# Who takes an option.
CLASSIFIER, REGRESSOR, AUDIT, PLAN, MONITOR, STUDY, BOUND, COMMANDS = (
    "classifier",
    "regressor",
    "audit",
    "plan",
    "monitor",
    "study",
    "predicted bound",
    "command line",  # alone, wherever it names columns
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


def _is_bool(value: Any) -> bool:
    return type(value).__name__ == "bool"  # Python's or NumPy's


def _are_names(names: Any) -> bool:
    is_a_list = isinstance(names, Iterable) and not isinstance(names, str | bytes)
    return is_a_list and all(isinstance(each, str | Integral) for each in names)


_BOOLEAN = _must(
    lambda value: _is_bool(value) or (isinstance(value, Integral) and value in (0, 1)), "be True or False"
)
_GAP_RULE = _must(lambda rule: isinstance(rule, str) and rule in (REFUSE, KEEP), f"be {REFUSE!r} or {KEEP!r}")


@dataclass(frozen=True)
class Declared:
    """The fields of `Options`."""

    constraints: Any = _option(
        None,
        "A builder's result such as demographic_parity(0.1), a formula, or a list of those under one delta. "
        "By default it is the published framework's example, which is nobody's definition of fairness.",
        (CLASSIFIER, REGRESSOR),
        key="constraint",
    )
    delta: float = _option(
        0.05,
        "The largest chance of certifying what breaks any constraint.",
        (*_TESTING, BOUND),
        check=_check_delta,
    )
    variant: str = _option(
        "tight",
        "The algorithm: tight, base, mod, const, bound, opt or affine.",
        (*_TESTING, BOUND),
        key="algorithm.name",
    )
    inequality: Any = _option(
        None,
        "exact, hedged, hoeffding, empirical_bernstein, betting, t_test, or an object with upper(values, delta). "
        "By default tight takes exact, or hedged for a regression, and the other variants hoeffding.",
        (*_TESTING, BOUND),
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
        (*_DECIDING, BOUND),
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
        (*_TRAINING, BOUND),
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
        (*_DECIDING, BOUND),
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
        check=_must(_is_bool, "be True or False"),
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
            lambda names: names is None or _are_names(names),
            "be a list of columns' names",
        ),
    )
    y_range: tuple[float, float] | None = _option(
        None,
        "For a regression: the lowest and highest that any label could be, known before the rows are seen.",
        (REGRESSOR, PLAN, AUDIT, MONITOR, BOUND),
        key="data.range",
        example="[LOW,HIGH]",
    )
    missing_groups: Literal["error", "keep"] = _option(
        REFUSE,
        "With keep, rows with no group are counted, and compared in the other sensitive columns.",
        (*_TESTING, MONITOR, BOUND),
        check=_GAP_RULE,
        is_about_rows=True,
    )
    unknown_groups: Sequence[Any] | None = _option(
        None,
        "The words that mean no group. By default Unknown, Not stated and the like; an empty list for none.",
        (*_TESTING, MONITOR, BOUND),
        key="data.unknown_groups",
        example="[A,B]",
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
    measures: Sequence[Any] | None = _option(
        None,
        "Your own Measure objects, which formulas may then name. On the command line, where each is defined.",
        (*_TESTING, MONITOR),
        example="[MODULE.NAME,...]",
    )
    max_weight: float | None = _option(
        None,
        "The largest survey weight that the population has. By default the largest among rows that are not tested.",
        _TESTING,
        example="NUMBER",
        check=_must(
            lambda value: value is None or (isinstance(value, Real) and 0 < float(value) < math.inf),
            "be a positive number",
        ),
        is_about_rows=True,
    )
    target_shares: Mapping[Any, Any] | None = _option(
        None,
        "The shares that one sensitive or control column's groups will have. The promise is then about that population.",
        _TESTING,
        example="{A:0.15,B:0.85}",
        is_about_rows=True,
    )
    bands: Mapping[str, Sequence[float]] | None = _option(
        None,
        "The edges at which to cut a numeric sensitive or control column. With none, each number is a group.",
        (COMMANDS,),
        key="data.bands",
        example="{age:[40,62]}",
        is_about_rows=True,
    )
    selector: Any = _option(
        None,
        "Your own candidate selection, in place of the built-in search.",
        (STUDY,),
        key="algorithm.selector",
        example="{_target_:CLASS}",
    )
    safety_test: Any = _option(
        None,
        "Your own safety test, in place of the variant's. Nothing here vouches for it.",
        (STUDY,),
        key="algorithm.safety_test",
        example="{_target_:CLASS}",
    )
    unlabeled_rows: int | None = _option(
        None,
        "How many unlabelled rows each trial draws too.",
        (STUDY,),
        key="data.unlabeled_rows",
        example="N",
    )


OPTIONS = {
    each.name: replace(each.metadata["option"], name=each.name, type=each.type, default=each.default)
    for each in fields(Declared)
}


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
