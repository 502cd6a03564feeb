"""Constraints in words. They are read off the trees that were tested, so they can say no more than those do."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ..constraints.formulas import constraint_text, group_name
from ..guarantee.expression import Constant, Estimand, Expression, Operation, apply, leaves
from ..guarantee.groups import Grouping, only_grouping
from ..guarantee.measures import split_name
from ..spelling import count

FOUR_FIFTHS = 0.8


@dataclass(frozen=True)
class Phrasing:
    """Its texts have places for the measure's name, the limit and the groups."""

    rule: str
    one: str
    orders: int = 0  # in which a pair of groups is compared; 0 if it is about one group


RATIO = Phrasing(
    "each group's {name} must be at least {limit} of each other's",
    "the {name} of {0} must be at least {limit} of that of {1}",
    2,
)
GAP = Phrasing(
    "the groups may differ in {name} by at most {limit}",
    "{0} and {1} may differ in {name} by at most {limit}",
    1,
)
_CAP = Phrasing("each group's {name} must be at most {limit}", "the {name} of {0} must be at most {limit}")
_FLOOR = Phrasing(
    "each group's {name} must be at least {limit}", "the {name} of {0} must be at least {limit}"
)
_SIZE = Phrasing(
    "each group's {name} must be within {limit} of 0", "the {name} of {0} must be within {limit} of 0"
)
_TITLES = {
    (RATIO, "PR"): "Disparate impact",
    (GAP, "PR"): "Demographic parity",
    (GAP, "TPR"): "Equal opportunity",
    (GAP, "FPR"): "Predictive equality",
    (GAP, "PPV"): "Predictive parity",
}


@dataclass(frozen=True)
class CommonForm:
    """A comparison of a common form."""

    form: Phrasing
    limit: float
    estimands: tuple[Estimand, ...]
    figure: Expression  # that the limit is on

    def amount(self, value: float) -> str:
        if self.form is RATIO or self.estimands[0].measure.is_rate:
            return f"{100 * value:.6g}" + (" percentage points" if self.form is GAP else "%")
        return f"{value:,.15g}"

    def seen(self, value: float) -> str:
        if math.isnan(value):
            return ""
        return self.amount(float(f"{value:.4g}"))

    def filled(self, text: str) -> str:
        groups = (
            f"[{name}]" if ", " in (name := group_name(each.group)) else name for each in self.estimands
        )
        return text.format(*groups, name=self.estimands[0].measure.title, limit=self.amount(self.limit))

    @property
    def title(self) -> str | None:
        key = self.form, self.estimands[0].name
        return (
            "The four-fifths rule" if (*key, self.limit) == (RATIO, "PR", FOUR_FIFTHS) else _TITLES.get(key)
        )


def common_form(comparison: Expression) -> CommonForm | None:
    match comparison:
        case Operation(
            "-", (Operation("*", (Constant(limit), Estimand() as b)), Estimand() as a)
        ) | Operation("-", (Constant(limit), Operation("/", (Estimand() as a, Estimand() as b)))) if (
            a.name == b.name and a.low >= 0
        ):
            return CommonForm(RATIO, limit, (a, b), apply("/", a, b))
        case Operation(
            "-",
            (Operation("abs", (Operation("-", (Estimand() as a, Estimand() as b)),)) as gap, Constant(limit)),
        ) if a.name == b.name:
            return CommonForm(GAP, limit, (a, b), gap)
        case Operation("-", (Operation("abs", (Estimand() as a,)), Constant(limit))):
            return CommonForm(_SIZE, limit, (a,), a)
        case Operation("-", (Estimand() as a, Constant(limit))):
            return CommonForm(_CAP, limit, (a,), a)
        case Operation("-", (Constant(limit), Estimand() as a)):
            return CommonForm(_FLOOR, limit, (a,), a)
    return None


def by_rule(comparisons: Iterable[Expression]) -> list[list[CommonForm]]:
    """Those of one form, measure and limit together."""
    alike: dict[tuple[Phrasing, str, float], list[CommonForm]] = defaultdict(list)
    for common in filter(None, map(common_form, dict.fromkeys(comparisons))):
        alike[common.form, common.estimands[0].name, common.limit].append(common)
    return list(alike.values())


_MOST_FORMULAS = 3


def by_grouping(grouping: Grouping) -> str:
    return f"by {grouping[0]}" if len(grouping) == 1 else f"by {' and '.join(grouping)} together"


def in_words(comparison: Expression) -> str:
    common = common_form(comparison)
    return constraint_text(comparison) if common is None else common.filled(common.form.one)


def rules_in_words(comparisons: list[Expression], controls: Collection[str] = ()) -> list[str]:
    """A sentence or two for all the comparisons of one form, measure and limit."""
    sentences = [_rule(each, controls) for each in by_rule(comparisons)]
    formulas = [each for each in dict.fromkeys(comparisons) if common_form(each) is None]
    if formulas:
        names = dict.fromkeys(each.measure.title for formula in formulas for each in leaves(formula))
        what = "A formula" if len(formulas) == 1 else f"{len(formulas):,} formulas"
        sentences.append(
            f"{what} about the {' and the '.join(names) or 'constants'}, listed under the constraints."
        )
    return sentences


def _rule(alike: list[CommonForm], controls: Collection[str]) -> str:
    first, measure = alike[0], alike[0].estimands[0].measure
    groupings: dict[Grouping | None, list[CommonForm]] = defaultdict(list)
    for common in alike:
        groupings[only_grouping(common.estimands) or None].append(common)
    scopes = [_scope(*each, controls) for each in groupings.items()]
    if all(scopes) and (len(alike) > 1 or first.form is GAP):
        text = f"{first.filled(first.form.rule)}, {'; '.join(map(str, scopes))}"
    else:  # not every pair: "each other's" would say too much
        text = "; ".join(each.filled(each.form.one) for each in alike[:_MOST_FORMULAS])
        if len(alike) > _MOST_FORMULAS:
            text += f"; and {len(alike) - _MOST_FORMULAS:,} more such comparisons"
    text = f"{first.title or capitalised(measure.title)}: {text}."
    return (
        text
        if split_name(measure.name)[0] in ("PR", "MEAN")
        else f"{text} The {measure.title} is, {measure.meaning}."
    )


def capitalised(text: str) -> str:
    """The rest stays as it is, since it may hold a user's name for something."""
    return text[:1].upper() + text[1:]


def _scope(grouping: Grouping | None, alike: list[CommonForm], controls: Collection[str]) -> str | None:
    """None unless its groups are compared in every pair, within each stratum that is compared at all."""
    by_stratum, orders = defaultdict(set), alike[0].form.orders
    for common in alike:
        pair = tuple(each.group for each in common.estimands)
        by_stratum[frozenset(each for group in pair for each in group if each[0] in controls)].add(pair)
    own = tuple(column for column in grouping or () if column not in controls)
    for stratum, pairs in by_stratum.items():
        n = len({group for pair in pairs for group in pair})
        distinct = {pair if orders == 2 else frozenset(pair) for pair in pairs if len(set(pair)) == 2}
        is_partial = orders and (n < 2 or len(distinct) < orders * n * (n - 1) // 2)
        if not own or is_partial or len(stratum) != len(controls):
            return None
    if controls:
        strata = "1 stratum" if len(by_stratum) == 1 else f"{len(by_stratum):,} strata"
        return f"{by_grouping(own)}, within each {' and '.join(controls)} ({strata}) and never across"
    return f"{by_grouping(own)} ({count(n, 'group')})"
