"""Constraints in words. They are read off the trees that were tested, so they can say no more than those do."""

from collections import defaultdict

from ..constraints.text import constraint_text
from ..guarantee.cuts import Family, only_family
from ..guarantee.expression import Expression, leaves
from .coverage import by_family
from .glossary import meaning_of, name_of
from .readings import GAP, Reading, by_rule, reading_of

_MOST_FORMULAS = 3


def in_words(comparison: Expression) -> str:
    reading = reading_of(comparison)
    return constraint_text(comparison) if reading is None else reading.filled(reading.form.one)


def rules_in_words(comparisons: list[Expression]) -> list[str]:
    """A sentence or two for all the comparisons of one form, measure and limit."""
    sentences = list(map(_rule, by_rule(comparisons)))
    formulas = [each for each in dict.fromkeys(comparisons) if reading_of(each) is None]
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
        families[only_family(reading.measures) or None].append(reading)
    scopes = list(map(_scope, families.items()))
    if all(scopes) and (len(readings) > 1 or first.form is GAP):
        text = f"{first.filled(first.form.rule)}, {'; '.join(map(str, scopes))}"
    else:  # not every pair: "each other's" would say too much
        text = "; ".join(each.filled(each.form.one) for each in readings[:_MOST_FORMULAS])
        if len(readings) > _MOST_FORMULAS:
            text += f"; and {len(readings) - _MOST_FORMULAS:,} more such comparisons"
    text = f"{first.title or name_of(name).capitalize()}: {text}."
    return text if name in ("PR", "MEAN") else f"{text} The {name_of(name)} is, {meaning_of(name)}."


def _scope(of_family: tuple[Family | None, list[Reading]]) -> str | None:
    """None unless its groups are compared in every pair."""
    family, readings = of_family
    pairs = {tuple(each.group for each in reading.measures) for reading in readings}
    n, orders = len({group for pair in pairs for group in pair}), readings[0].form.orders
    distinct = {pair if orders == 2 else frozenset(pair) for pair in pairs if len(set(pair)) == 2}
    if family is None or (orders and (n < 2 or len(distinct) < orders * n * (n - 1) // 2)):
        return None
    return f"{by_family(family)} ({n} group{'s' * (n > 1)})"
