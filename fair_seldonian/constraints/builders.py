"""The common fairness definitions. Each covers every pair of its groups."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from numbers import Real
from typing import Literal, TypeVar

from ..errors import InputError
from ..guarantee.expression import Constant, Estimand, Expression, apply
from ..guarantee.groups import Grouping
from ..guarantee.means import Group
from ..guarantee.measures import PREDICTION_MEASURES
from ..spelling import value_text
from .formulas import group_text

Groups = Iterable[object] | None
Intersect = bool | Literal["both"]
BOTH = "both"  # each sensitive column by itself, and their combinations too

MEASURES_BY_BUILDER = {
    "demographic_parity": ("PR",),
    "equal_opportunity": ("TPR",),
    "predictive_equality": ("FPR",),
    "equalized_odds": ("TPR", "FPR"),
    "predictive_parity": ("PPV",),
    "error_rate_parity": ("ERR",),
    "error_rate": ("ERR",),
    "disparate_impact": ("PR",),
    "mean_prediction_parity": ("MEAN",),
    "mean_error_parity": ("ME",),
    "mae_parity": ("MAE",),
    "mse_parity": ("MSE",),
    "bounded_mean_error": ("ME",),
    "bounded_mae": ("MAE",),
    "bounded_mse": ("MSE",),
}
ON_EACH_GROUP = ("error_rate", "bounded_mean_error", "bounded_mae", "bounded_mse")  # these compare no groups
_SIGNED = ("ME",)


def is_for_regression(builder: str) -> bool:
    return MEASURES_BY_BUILDER[builder][0] in PREDICTION_MEASURES


@dataclass(frozen=True)
class Definition:
    """A builder's result. It learns its groups only when it meets data, and never keeps them."""

    name: str
    tolerance: float
    groups: tuple[Group, ...] | None
    reference: Group | None
    intersect: Intersect
    min_share: float = 0.0

    def __repr__(self) -> str:
        arguments = [f"{'ratio' if self.name == 'disparate_impact' else 'epsilon'}={self.tolerance}"]
        if self.groups is not None:
            arguments.append(f"groups=[{'; '.join(map(group_text, self.groups))}]")
        if self.reference is not None:
            arguments.append(f"reference=({group_text(self.reference)})")
        if self.intersect:
            arguments.append(f"intersect={BOTH if self.intersect == BOTH else True!r}")
        if self.min_share:
            arguments.append(f"min_share={self.min_share}")
        return f"{self.name}({', '.join(arguments)})"

    @property
    def compares_groups(self) -> bool:
        return self.name not in ON_EACH_GROUP

    def groupings(self, columns: tuple[str, ...]) -> list[Grouping]:
        singles: list[Grouping] = [(column,) for column in columns]
        together = [tuple(sorted(columns))]
        if self.intersect == BOTH:
            return list(dict.fromkeys([*singles, *together]))
        return together if self.intersect else singles

    def comparisons(self, groups: list[Group], reference: Group | None) -> list[Expression]:
        tolerance = Constant(self.tolerance)
        if not self.compares_groups:
            (name,) = MEASURES_BY_BUILDER[self.name]
            measures = (Estimand(name, group) for group in groups)
            return [
                apply("-", apply("abs", each) if name in _SIGNED else each, tolerance) for each in measures
            ]
        if reference is None:
            pairs = list(combinations(groups, 2))
        else:
            pairs = [(group, reference) for group in groups if group != reference]
        measured = [
            (Estimand(name, a), Estimand(name, b))
            for name in MEASURES_BY_BUILDER[self.name]
            for a, b in pairs
        ]
        if self.name == "disparate_impact":
            both_ways = [way for a, b in measured for way in ((a, b), (b, a))]
            return [apply("-", apply("*", tolerance, b), a) for a, b in both_ways]
        return [apply("-", apply("abs", apply("-", a, b)), tolerance) for a, b in measured]


def _group(group: object) -> Group:
    if isinstance(group, Mapping):
        return tuple((str(column), value_text(value)) for column, value in group.items())
    if isinstance(group, tuple | list):
        return tuple((None, value_text(value)) for value in group)
    return ((None, value_text(group)),)


def _define(
    name: str, tolerance: float, groups: Groups, reference: object, intersect: Intersect, min_share: float
) -> Definition:
    is_number = isinstance(tolerance, Real) and not isinstance(tolerance, bool) and math.isfinite(tolerance)
    if is_for_regression(name):
        if not (is_number and tolerance >= 0):
            raise InputError(f"{name}: epsilon must be a number, 0 or more, not {tolerance!r}.")
    elif not (is_number and 0 <= tolerance <= 1):
        what = "ratio" if name == "disparate_impact" else "epsilon"
        raise InputError(f"{name}: {what} must be a number from 0 to 1, not {tolerance!r}.")
    if isinstance(groups, str | Mapping) or not isinstance(groups, Iterable | None):
        raise InputError(f"{name}: groups must be a list, such as ['Female', 'Male'], not {groups!r}.")
    chosen = None if groups is None else tuple(map(_group, groups))
    if chosen == ():
        raise InputError(f"{name}: groups is empty. Leave it out to cover every group.")
    if isinstance(intersect, str) and intersect != BOTH:
        raise InputError(f"{name}: intersect must be True, False or 'both', not {intersect!r}.")
    if not (isinstance(min_share, Real) and 0 <= min_share < 1):
        raise InputError(
            f"{name}: min_share must be a share from 0 to below 1, such as 0.02, not {min_share!r}."
        )
    against = None if reference is None else _group(reference)
    return Definition(name, float(tolerance), chosen, against, intersect, float(min_share))


_SHARED_PARAMETERS = {
    "groups": """groups : list, optional
    The groups to cover. Each is a value of a sensitive column, a tuple of values, or a dict by column.
    By default, every group of each sensitive column.""",
    "reference": """reference : object, optional
    A group, written as in `groups`, that each other one is compared with. By default, every pair is compared.""",
    "intersect": """intersect : bool or "both", default=False
    True covers the combinations of the sensitive columns instead of each column. "both" covers the two.""",
    "min_share": """min_share : float, default=0.0
    Groups with less than this share of the rows are left out, and the certificate names them.""",
}
_RETURNS = """
Returns
-------
Definition
    For the `constraints` of an estimator, `audit`, `plan` or `Monitor`."""
_GAP_OF_RATES = "The largest gap allowed, from 0 to 1."
_GAP_OF_AMOUNTS = "The largest gap allowed, in the label's unit."
_Builder = TypeVar("_Builder", bound=Callable[..., Definition])


def _with_parameters(tolerance: str) -> Callable[[_Builder], _Builder]:
    """Puts a builder's parameters and result in place of the line `{parameters}`. `tolerance` describes the first."""

    def documented(builder: _Builder) -> _Builder:
        first, *others = inspect.signature(builder).parameters.values()
        default = "" if first.default is first.empty else f", default={first.default}"
        lines = ["Parameters", "----------", f"{first.name} : float{default}", f"    {tolerance}"]
        lines += [*(_SHARED_PARAMETERS[each.name] for each in others), _RETURNS]
        if builder.__doc__ is not None:  # it is None under python -OO
            builder.__doc__ = inspect.cleandoc(builder.__doc__).replace("{parameters}", "\n".join(lines))
        return builder

    return documented


@_with_parameters(_GAP_OF_RATES)
def demographic_parity(
    epsilon: float = 0.1,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """The groups' rates of positive decisions (PR) differ by at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.demographic_parity(0.05)
    demographic_parity(epsilon=0.05)
    >>> fs.audit(y, X.x0 > 0, sensitive_features=group, constraints=fs.demographic_parity(0.05)).passed
    False
    """
    return _define("demographic_parity", epsilon, groups, reference, intersect, min_share)


@_with_parameters(_GAP_OF_RATES)
def equal_opportunity(
    epsilon: float = 0.1,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """The groups' true positive rates (TPR) differ by at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.equal_opportunity(0.05, ["Female", "Male"])
    equal_opportunity(epsilon=0.05, groups=[Female; Male])
    """
    return _define("equal_opportunity", epsilon, groups, reference, intersect, min_share)


@_with_parameters(_GAP_OF_RATES)
def predictive_equality(
    epsilon: float = 0.1,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """The groups' false positive rates (FPR) differ by at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.predictive_equality(0.05, reference="White")
    predictive_equality(epsilon=0.05, reference=(White))
    """
    return _define("predictive_equality", epsilon, groups, reference, intersect, min_share)


@_with_parameters(_GAP_OF_RATES)
def equalized_odds(
    epsilon: float = 0.1,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """The groups' TPRs differ by at most `epsilon`, and so do their FPRs.

    {parameters}

    Examples
    --------
    >>> fs.equalized_odds(0.1, intersect="both", min_share=0.02)
    equalized_odds(epsilon=0.1, intersect='both', min_share=0.02)
    """
    return _define("equalized_odds", epsilon, groups, reference, intersect, min_share)


@_with_parameters(_GAP_OF_RATES)
def predictive_parity(
    epsilon: float = 0.1,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """The groups' precisions (PPV) differ by at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.predictive_parity(0.1, min_share=0.05)
    predictive_parity(epsilon=0.1, min_share=0.05)
    """
    return _define("predictive_parity", epsilon, groups, reference, intersect, min_share)


@_with_parameters(_GAP_OF_RATES)
def error_rate_parity(
    epsilon: float = 0.1,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """The groups' error rates (ERR) differ by at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.error_rate_parity(0.05, intersect=True)
    error_rate_parity(epsilon=0.05, intersect=True)
    """
    return _define("error_rate_parity", epsilon, groups, reference, intersect, min_share)


@_with_parameters("The largest error rate allowed, from 0 to 1.")
def error_rate(
    epsilon: float = 0.1, groups: Groups = None, *, intersect: Intersect = False, min_share: float = 0.0
) -> Definition:
    """Each group's error rate (ERR) is at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.error_rate(0.2, [{"sex": "Female", "race": "Black"}])
    error_rate(epsilon=0.2, groups=[sex=Female, race=Black])
    """
    return _define("error_rate", epsilon, groups, None, intersect, min_share)


@_with_parameters("The smallest ratio allowed, from 0 to 1. The default is the four-fifths rule.")
def disparate_impact(
    ratio: float = 0.8,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """Each group's rate of positive decisions (PR) is at least `ratio` times each other's.

    {parameters}

    Examples
    --------
    >>> fs.disparate_impact(0.8, reference={"sex": "Male"})
    disparate_impact(ratio=0.8, reference=(sex=Male))
    """
    return _define("disparate_impact", ratio, groups, reference, intersect, min_share)


@_with_parameters(_GAP_OF_AMOUNTS)
def mean_prediction_parity(
    epsilon: float,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """The groups' mean predictions (MEAN) differ by at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.mean_prediction_parity(5000)
    mean_prediction_parity(epsilon=5000.0)
    """
    return _define("mean_prediction_parity", epsilon, groups, reference, intersect, min_share)


@_with_parameters(_GAP_OF_AMOUNTS)
def mean_error_parity(
    epsilon: float,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """The groups' mean errors (ME), of prediction minus label, differ by at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.mean_error_parity(0.05, ["Female", "Male"])
    mean_error_parity(epsilon=0.05, groups=[Female; Male])
    """
    return _define("mean_error_parity", epsilon, groups, reference, intersect, min_share)


@_with_parameters(_GAP_OF_AMOUNTS)
def mae_parity(
    epsilon: float,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """The groups' mean absolute errors (MAE) differ by at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.mae_parity(0.1, reference="Male")
    mae_parity(epsilon=0.1, reference=(Male))
    """
    return _define("mae_parity", epsilon, groups, reference, intersect, min_share)


@_with_parameters("The largest gap allowed, in the square of the label's unit.")
def mse_parity(
    epsilon: float,
    groups: Groups = None,
    *,
    reference: object = None,
    intersect: Intersect = False,
    min_share: float = 0.0,
) -> Definition:
    """The groups' mean squared errors (MSE) differ by at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.mse_parity(0.25, min_share=0.05)
    mse_parity(epsilon=0.25, min_share=0.05)
    """
    return _define("mse_parity", epsilon, groups, reference, intersect, min_share)


@_with_parameters("The largest mean error allowed, above or below 0, in the label's unit.")
def bounded_mean_error(
    epsilon: float, groups: Groups = None, *, intersect: Intersect = False, min_share: float = 0.0
) -> Definition:
    """Each group's mean error (ME) is within `epsilon` of 0.

    {parameters}

    Examples
    --------
    >>> fs.bounded_mean_error(0.1)
    bounded_mean_error(epsilon=0.1)
    """
    return _define("bounded_mean_error", epsilon, groups, None, intersect, min_share)


@_with_parameters("The largest mean absolute error allowed, in the label's unit.")
def bounded_mae(
    epsilon: float, groups: Groups = None, *, intersect: Intersect = False, min_share: float = 0.0
) -> Definition:
    """Each group's mean absolute error (MAE) is at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.bounded_mae(0.5, ["Female"])
    bounded_mae(epsilon=0.5, groups=[Female])
    """
    return _define("bounded_mae", epsilon, groups, None, intersect, min_share)


@_with_parameters("The largest mean squared error allowed, in the square of the label's unit.")
def bounded_mse(
    epsilon: float, groups: Groups = None, *, intersect: Intersect = False, min_share: float = 0.0
) -> Definition:
    """Each group's mean squared error (MSE) is at most `epsilon`.

    {parameters}

    Examples
    --------
    >>> fs.bounded_mse(0.5, intersect=True)
    bounded_mse(epsilon=0.5, intersect=True)
    """
    return _define("bounded_mse", epsilon, groups, None, intersect, min_share)
