"""Recognises the common forms of comparison: a ratio, a gap, or a limit on one group."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ..constraints.text import group_name
from ..guarantee.expression import Constant, Expression, Measure, Operation, apply
from .glossary import MEASURES, name_of

FOUR_FIFTHS = 0.8


@dataclass(frozen=True)
class Form:
    """Its texts have places for the measure's name, the limit and the groups."""

    rule: str
    one: str
    orders: int = 0  # in which a pair of groups is compared; 0 if it is about one group


RATIO = Form(
    "each group's {name} must be at least {limit} of each other's",
    "the {name} of {0} must be at least {limit} of that of {1}",
    2,
)
GAP = Form(
    "the groups may differ in {name} by at most {limit}",
    "{0} and {1} may differ in {name} by at most {limit}",
    1,
)
_CAP = Form("each group's {name} must be at most {limit}", "the {name} of {0} must be at most {limit}")
_FLOOR = Form("each group's {name} must be at least {limit}", "the {name} of {0} must be at least {limit}")
_SIZE = Form(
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
class Reading:
    """A comparison of a common form."""

    form: Form
    limit: float
    measures: tuple[Measure, ...]
    figure: Expression  # that the limit is on

    def amount(self, value: float) -> str:
        if self.form is RATIO or self.measures[0].name in MEASURES:
            return f"{100 * value:.6g}" + (" percentage points" if self.form is GAP else "%")
        return f"{value:,.15g}"

    def seen(self, value: float) -> str:
        return self.amount(float(f"{value:.4g}"))

    def filled(self, text: str) -> str:
        groups = (f"[{name}]" if ", " in (name := group_name(each.group)) else name for each in self.measures)
        return text.format(*groups, name=name_of(self.measures[0].name), limit=self.amount(self.limit))

    @property
    def title(self) -> str | None:
        key = self.form, self.measures[0].name
        return (
            "The four-fifths rule" if (*key, self.limit) == (RATIO, "PR", FOUR_FIFTHS) else _TITLES.get(key)
        )


def reading_of(comparison: Expression) -> Reading | None:
    match comparison:
        case Operation("-", (Operation("*", (Constant(limit), Measure() as b)), Measure() as a)) | Operation(
            "-", (Constant(limit), Operation("/", (Measure() as a, Measure() as b)))
        ) if a.name == b.name and a.low >= 0:
            return Reading(RATIO, limit, (a, b), apply("/", a, b))
        case Operation(
            "-",
            (Operation("abs", (Operation("-", (Measure() as a, Measure() as b)),)) as gap, Constant(limit)),
        ) if a.name == b.name:
            return Reading(GAP, limit, (a, b), gap)
        case Operation("-", (Operation("abs", (Measure() as a,)), Constant(limit))):
            return Reading(_SIZE, limit, (a,), a)
        case Operation("-", (Measure() as a, Constant(limit))):
            return Reading(_CAP, limit, (a,), a)
        case Operation("-", (Constant(limit), Measure() as a)):
            return Reading(_FLOOR, limit, (a,), a)
    return None


def by_rule(comparisons: Iterable[Expression]) -> list[list[Reading]]:
    """Those of one form, measure and limit together."""
    alike: dict[tuple[Form, str, float], list[Reading]] = defaultdict(list)
    for reading in filter(None, map(reading_of, dict.fromkeys(comparisons))):
        alike[reading.form, reading.measures[0].name, reading.limit].append(reading)
    return list(alike.values())
