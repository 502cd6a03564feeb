"""Constraints in words. They are read off the trees that were tested, so they can say no more than those do."""

from collections import defaultdict
from dataclasses import dataclass

from ..constraints.text import constraint_text, group_name
from ..guarantee.cuts import Family, family_of
from ..guarantee.expression import Constant, Expression, Measure, Operation, apply, leaves
from ..guarantee.sources import without_source
from .coverage import by_family
from .glossary import MEASURES, meaning_of, name_of
from .groups import FOUR_FIFTHS

_MOST_FORMULAS = 3


@dataclass(frozen=True)
class _Form:
    """Its texts have places for the measure's name, the limit and the groups."""

    rule: str
    one: str
    orders: int = 0  # in which a pair of groups is compared; 0 if it is about one group


_RATIO = _Form(
    "each group's {name} must be at least {limit} of each other's",
    "the {name} of {0} must be at least {limit} of that of {1}",
    2,
)
_GAP = _Form(
    "the groups may differ in {name} by at most {limit}",
    "{0} and {1} may differ in {name} by at most {limit}",
    1,
)
_CAP = _Form("each group's {name} must be at most {limit}", "the {name} of {0} must be at most {limit}")
_FLOOR = _Form("each group's {name} must be at least {limit}", "the {name} of {0} must be at least {limit}")
_SIZE = _Form(
    "each group's {name} must be within {limit} of 0", "the {name} of {0} must be within {limit} of 0"
)
_TITLES = {
    (_RATIO, "PR"): "Disparate impact",
    (_GAP, "PR"): "Demographic parity",
    (_GAP, "TPR"): "Equal opportunity",
    (_GAP, "FPR"): "Predictive equality",
    (_GAP, "PPV"): "Predictive parity",
}


@dataclass(frozen=True)
class Reading:
    """A comparison of a common form."""

    form: _Form
    limit: float
    measures: tuple[Measure, ...]
    figure: Expression  # that the limit is on

    def amount(self, value: float) -> str:
        if self.form is _RATIO or self.measures[0].name in MEASURES:
            return f"{100 * value:.6g}" + (" percentage points" if self.form is _GAP else "%")
        return f"{value:,.15g}"

    def filled(self, text: str) -> str:
        groups = (f"[{name}]" if ", " in (name := group_name(each.group)) else name for each in self.measures)
        return text.format(*groups, name=name_of(self.measures[0].name), limit=self.amount(self.limit))

    @property
    def title(self) -> str | None:
        key = self.form, self.measures[0].name
        return (
            "The four-fifths rule" if (*key, self.limit) == (_RATIO, "PR", FOUR_FIFTHS) else _TITLES.get(key)
        )


def reading_of(comparison: Expression) -> Reading | None:
    match comparison:
        case Operation("-", (Operation("*", (Constant(limit), Measure() as b)), Measure() as a)) | Operation(
            "-", (Constant(limit), Operation("/", (Measure() as a, Measure() as b)))
        ) if a.name == b.name and a.low >= 0:
            return Reading(_RATIO, limit, (a, b), apply("/", a, b))
        case Operation(
            "-",
            (Operation("abs", (Operation("-", (Measure() as a, Measure() as b)),)) as gap, Constant(limit)),
        ) if a.name == b.name:
            return Reading(_GAP, limit, (a, b), gap)
        case Operation("-", (Operation("abs", (Measure() as a,)), Constant(limit))):
            return Reading(_SIZE, limit, (a,), a)
        case Operation("-", (Measure() as a, Constant(limit))):
            return Reading(_CAP, limit, (a,), a)
        case Operation("-", (Constant(limit), Measure() as a)):
            return Reading(_FLOOR, limit, (a,), a)
    return None


def in_words(comparison: Expression) -> str:
    reading = reading_of(comparison)
    return constraint_text(comparison) if reading is None else reading.filled(reading.form.one)


def rules_in_words(comparisons: list[Expression]) -> list[str]:
    """A sentence or two for all the comparisons of one form, measure and limit."""
    alike: dict[tuple[_Form, str, float], list[Reading]] = defaultdict(list)
    formulas = []
    for comparison in dict.fromkeys(comparisons):
        if (reading := reading_of(comparison)) is None:
            formulas.append(comparison)
        else:
            alike[reading.form, reading.measures[0].name, reading.limit].append(reading)
    sentences = list(map(_rule, alike.values()))
    if formulas:
        names = dict.fromkeys(name_of(each.name) for formula in formulas for each in leaves(formula))
        what = "A formula" if len(formulas) == 1 else f"{len(formulas):,} formulas"
        sentences.append(
            f"{what} about the {' and the '.join(names) or 'constants'}, listed under the constraints."
        )
    return sentences


def _rule(readings: list[Reading]) -> str:
    first, name = readings[0], readings[0].measures[0].name
    families: dict[Family | None, list[Reading]] = defaultdict(list)
    for reading in readings:
        own = {family_of(without_source(each.group)) for each in reading.measures}
        families[(len(own) == 1 and own.pop()) or None].append(reading)
    scopes = list(map(_scope, families.items()))
    if all(scopes) and (len(readings) > 1 or first.form is _GAP):
        text = f"{first.filled(first.form.rule)}, {'; '.join(map(str, scopes))}"
    else:  # not every pair: "each other's" would say too much
        text = "; ".join(each.filled(each.form.one) for each in readings[:_MOST_FORMULAS])
        if len(readings) > _MOST_FORMULAS:
            text += f"; and {len(readings) - _MOST_FORMULAS:,} more such comparisons"
    text = f"{first.title or name_of(name).capitalize()}: {text}."
    return text if name == "PR" else f"{text} The {name_of(name)} is, {meaning_of(name)}."


def _scope(of_family: tuple[Family | None, list[Reading]]) -> str | None:
    """None unless its groups are compared in every pair."""
    family, readings = of_family
    pairs = {tuple(each.group for each in reading.measures) for reading in readings}
    n, orders = len({group for pair in pairs for group in pair}), readings[0].form.orders
    distinct = {pair if orders == 2 else frozenset(pair) for pair in pairs if len(set(pair)) == 2}
    if family is None or (orders and (n < 2 or len(distinct) < orders * n * (n - 1) // 2)):
        return None
    return f"{by_family(family)} ({n} group{'s' * (n > 1)})"
