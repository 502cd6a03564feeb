"""Intervals, pieces and linear forms against a plain evaluation of the tree."""

import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fair_seldonian import parse_constraint
from fair_seldonian.constraints.resolution import DEFAULT_CONSTRAINT
from fair_seldonian.guarantee.expression import Constant, Estimand
from fair_seldonian.guarantee.hypotheses import hypotheses_of
from fair_seldonian.guarantee.hypothesis_test import LOWER, UPPER, needed_sides
from fair_seldonian.guarantee.intervals import enclose
from fair_seldonian.guarantee.linear import linear_form

A, B = (("g", "a"),), (("g", "b"),)
MEASURES = [Estimand("PR", A), Estimand("TP", A), Estimand("FP", A), Estimand("PR", B), Estimand("TPR", B)]
FUNCTIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
    "abs": abs,
    "neg": operator.neg,
    "min": min,
    "max": max,
}
proportions = st.sampled_from([0.0, 1.0, 0.5]) | st.floats(0.001, 1)


def value(tree, point):
    """None where it is undefined."""

    def walk(node):
        if isinstance(node, Constant | Estimand):
            return node.value if isinstance(node, Constant) else point[node]
        return FUNCTIONS[node.operator](*map(walk, node.operands))

    try:
        return walk(tree)
    except (ZeroDivisionError, ValueError, OverflowError):
        return None


def tree_of(text):
    return parse_constraint(text).parts[0]


@pytest.mark.slow
@settings(max_examples=500)
@given(data=st.data())
def test_any_point_inside_the_leaves_lies_inside_the_interval(trees, data):
    tree = data.draw(trees(MEASURES))
    drawn = {measure: sorted(data.draw(st.tuples(*[proportions] * 3))) for measure in MEASURES}
    low, high = enclose(tree, lambda measure: drawn[measure][::2])
    for at in range(3):
        found = value(tree, {measure: drawn[measure][at] for measure in MEASURES})
        if found is None:
            assert (low, high) == (-np.inf, np.inf)
        else:
            slack = 1e-9 * max(1, abs(found))
            assert low - slack <= found <= high + slack


@pytest.mark.parametrize("text", ["0 * PR(a)", "-abs(PR(a))", "min(PR(a), -1)", "PR(a)^0 - 2", "1^PR(a) - 2"])
def test_no_operator_absorbs_an_unknown(text):
    assert enclose(tree_of(text), lambda _: (np.nan, np.nan)) == (-np.inf, np.inf)


def test_an_even_power_across_zero():
    assert enclose(tree_of("(PR(a) - 0.5)^2"), lambda _: (0.25, 1.0)) == (0, np.nextafter(0.25, 1))


@pytest.mark.slow
@settings(max_examples=500)
@given(data=st.data())
def test_pieces_and_their_linear_forms_keep_the_value(trees, data):
    tree = data.draw(trees(MEASURES))
    random = np.random.default_rng(data.draw(st.integers(0, 999)))
    cells = {group: random.dirichlet(np.ones(4)) for group in (A, B)}

    def rate_value(rate):
        return float(cells[rate.group][list(rate.event)].sum() / cells[rate.group][list(rate.rows)].sum())

    point = {measure: rate_value(measure.mean) for measure in MEASURES}
    whole, parts = value(tree, point), [value(hypothesis, point) for hypothesis in hypotheses_of(tree)]
    assert None in parts if whole is None else max(parts) == pytest.approx(whole)
    for hypothesis, part in zip(hypotheses_of(tree), parts, strict=True):
        form = linear_form(hypothesis, 0.25)
        if form is not None:
            total = form.constant + sum(weight * rate_value(rate) for rate, weight in form.terms)
            assert total / (rate_value(form.divisor.mean) if form.divisor else 1) == pytest.approx(
                part - 0.25, abs=1e-9
            )


def test_the_default_constraint_opens_into_two_differences():
    forms = [linear_form(hypothesis) for hypothesis in hypotheses_of(tree_of(DEFAULT_CONSTRAINT))]
    weights = [{rate.group[0][1]: weight for rate, weight in form.terms} for form in forms]
    assert weights == [{"1": 0.75, "0": -1}, {"0": 1, "1": -1.25}]


@pytest.mark.parametrize(
    ("text", "is_two_binomials"),
    [
        ("TP(g=a) + FP(g=a) - PR(g=b)", True),
        ("TPR(g=a) - FPR(g=a)", True),
        ("PPV(g=a) - NPV(g=a)", True),
        ("PR(g=a) / PR(g=b) - 0.8", True),
        ("TP(g=a) + PR(g=a)", False),
        ("TP(g=a) + PR(g=a) - PR(g=b)", False),
        ("PR(g=a) - PR(h=b)", False),
        ("PR(g=a) - PR", False),
        ("TPR(g=a) - PPV(g=a)", False),
    ],
)
def test_which_pieces_are_two_independent_binomials(text, is_two_binomials):
    assert linear_form(tree_of(text)).is_two_binomials is is_two_binomials


def test_a_leaf_needs_one_side_only_where_the_piece_is_monotone():
    def sides(text):
        return {(measure.name, side) for measure, side in needed_sides(tree_of(text))}

    assert sides("PR * TP - FP^2") == {("PR", UPPER), ("TP", UPPER), ("FP", LOWER)}
    assert sides("(PR - TP)^2") == {(kind, side) for kind in ("PR", "TP") for side in (UPPER, LOWER)}
