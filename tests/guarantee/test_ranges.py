"""Measures with signed, wide and offset ranges, against a plain evaluation on the rows themselves."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fair_seldonian import parse_constraint
from fair_seldonian.guarantee.blocks import Blocks
from fair_seldonian.guarantee.expression import Constant, Estimand, with_estimands
from fair_seldonian.guarantee.groups import Strata
from fair_seldonian.guarantee.hypotheses import hypotheses_of
from fair_seldonian.guarantee.hypothesis_test import LOWER, UPPER, needed_sides
from fair_seldonian.guarantee.inequalities import Hoeffding
from fair_seldonian.guarantee.intervals import enclose, possible_range
from fair_seldonian.guarantee.linear import Part, linear_form, taken_apart
from fair_seldonian.guarantee.measures import Ranges
from fair_seldonian.guarantee.rows import DecisionRows, PredictionRows
from fair_seldonian.guarantee.statistics import SufficientStatistics, question

A, B = (("g", "a"),), (("g", "b"),)
STRATA = Strata(("g",), (("a",), ("b",), ("c",)))
SCALES = [(0, 4, 0, 4), (-3, 2, -1, 0.5), (-9, -2, -8, -3), (-2e6, 5e6, 0, 1e6), (1000, 1001, 1000, 1001)]
FUNCTIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": math.pow}
FUNCTIONS |= {"abs": abs, "neg": operator.neg, "min": min, "max": max}


def value(tree, truth):
    """None where it is undefined. In fractions, since a wide range would swallow a small constant."""

    def walk(node):
        if isinstance(node, Constant | Estimand):
            return Fraction(repr(node.value) if isinstance(node, Constant) else truth(node))
        result = FUNCTIONS[node.operator](*map(walk, node.operands))
        return result if math.isfinite(result) else 1 / 0

    try:
        return float(walk(tree))
    except (ZeroDivisionError, ValueError, OverflowError):
        return None


def sample(scale, seed, smallest=50):
    """The statistics of sets of 1, 2 and 3 times `smallest` rows, and each measure worked out by hand.

    A pair is of costs. A regressor's sums are exact from 50 rows up.
    """
    random, stratum = np.random.default_rng(seed), np.repeat([0, 1, 2], smallest * np.arange(1, 4))
    n = len(stratum)
    if len(scale) == 2:
        y, decided = random.random((2, n)) < 0.5
        rows = DecisionRows(stratum, y.astype(int), decided[None])
        by_name = {
            "COST": scale[0] * (decided & ~y) + scale[1] * (~decided & y),
            "FP": decided & ~y,
            "PR": decided,
        }
    else:
        y, predicted = random.uniform(*scale[:2], n), random.uniform(*scale[2:], n)
        rows = PredictionRows(stratum, y, [predicted], Ranges(*scale))
        by_name = {
            "MEAN": predicted,
            "ME": predicted - y,
            "MAE": abs(predicted - y),
            "MSE": (predicted - y) ** 2,
        }
    return SufficientStatistics.of(STRATA, rows), lambda each: float(
        by_name[each.name][STRATA.members(each.group)[stratum]].mean()
    )


def measures_for(scale):
    if len(scale) == 2:
        named = [("COST", A), ("COST", B), ("COST", ()), ("FP", A), ("PR", A), ("PR", B)]
    else:
        named = [("ME", A), ("ME", B), ("ME", ()), ("MEAN", A), ("MEAN", B), ("MAE", A), ("MSE", B)]
    return [Estimand(name, group, scale if name not in ("FP", "PR") else ()) for name, group in named]


def tree_of(text, scale):
    return with_estimands(
        parse_constraint(text).parts[0], lambda each: Estimand(each.name, each.group, scale)
    )


@st.composite
def problems(draw, trees):
    scale = draw(st.sampled_from([*SCALES, (5.0, 1.0), (0.3, 2e4)]))
    return draw(trees(measures_for(scale))), *sample(scale, draw(st.integers(0, 999)))


@pytest.mark.parametrize("scale", [*SCALES, (5.0, 1.0), (2.0, 2.0)], ids=str)
def test_each_measure_and_its_mirror_against_a_direct_mean(scale):
    stats, truth = sample(scale, 0)
    for measure in measures_for(scale):
        assert stats.measured(measure)[0] == pytest.approx(truth(measure))
        (values,) = stats.rows.values(STRATA, measure.mean)
        assert 1 - stats.rows.values(STRATA, measure.mean.mirrored)[0] == pytest.approx(values)
        assert stats.variance(measure.mean)[0] == pytest.approx(values.var(ddof=1))


@pytest.mark.parametrize("smallest", [5, 10, 49])
@pytest.mark.parametrize("scale", SCALES, ids=str)
def test_rounded_sums_move_a_mean_by_under_one_row_and_never_lower_a_bound(scale, smallest):
    for seed in range(10):
        stats, truth = sample(scale, seed, smallest)
        assert stats.is_coarse
        for measure in measures_for(scale):
            (values,) = stats.rows.values(STRATA, measure.mean)
            one_row = float(measure.high - measure.low) / len(values)
            assert abs(stats.measured(measure)[0] - truth(measure)) <= one_row
            exact = values.mean() + math.sqrt(math.log(20) / (2 * len(values)))
            assert stats.upper(measure.mean, Hoeffding(), 0.05)[0] >= min(exact, 1) - 1e-12


@pytest.mark.parametrize("scale", SCALES, ids=str)
def test_a_range_is_reached_at_the_corners_and_never_passed(scale):
    errors = np.subtract.outer(np.linspace(*scale[2:], 5), np.linspace(*scale[:2], 5))
    assert possible_range(Estimand("ME", (), scale)) == (errors.min(), errors.max())
    assert possible_range(Estimand("MAE", (), scale)) == (0, abs(errors).max())
    assert possible_range(Estimand("MSE", (), scale)) == (0, (errors**2).max())


@pytest.mark.parametrize(("label", "prediction"), [(4.001, 1.0), (-1e-9, 1.0), (1.0, 3.001), (1.0, np.nan)])
def test_the_statistics_refuse_a_value_outside_its_range(label, prediction):
    rows = PredictionRows(np.zeros(1, int), np.array([label]), [np.array([prediction])], Ranges(0, 4, 0, 3))
    with pytest.raises(ValueError, match="outside its declared range"):
        SufficientStatistics.of(STRATA, rows)


@pytest.mark.slow
@settings(max_examples=600)
@given(data=st.data())
def test_the_sides_that_a_hypothesis_needs_enclose_its_value(trees, data):
    tree, stats, truth = data.draw(problems(trees))
    reach, sides = data.draw(st.sampled_from([1e-9, 0.01, 0.3])), needed_sides(tree)

    def interval(measure):
        middle = stats.estimate(measure.mean)[0]
        low, high = max(middle - reach, 0), min(middle + reach, 1)
        return low if (measure, LOWER) in sides else 0.0, high if (measure, UPPER) in sides else 1.0

    (low, high), found = enclose(tree, interval), value(tree, truth)
    assert (
        (low, high) == (-np.inf, np.inf)
        if found is None
        else low - 1e-9 * abs(found) <= found <= high + 1e-9 * abs(found)
    )


@pytest.mark.slow
@settings(max_examples=1000)
@given(data=st.data())
def test_hypotheses_forms_and_blocks_keep_the_value(trees, data):
    tree, stats, truth = data.draw(problems(trees))
    whole, parts = value(tree, truth), [value(hypothesis, truth) for hypothesis in hypotheses_of(tree)]
    assert None in parts if whole is None else max(parts) == pytest.approx(whole)
    for hypothesis, part in zip(hypotheses_of(tree), parts, strict=True):
        if part is None or (form := linear_form(hypothesis)) is None:
            continue
        assert not form.divisor or truth(form.divisor) >= 0
        forms = [form, form.merged]
        if nests := form.nests:
            share = Fraction(stats.rows_of(nests[0][0].group), stats.n_rows)
            forms.append(taken_apart(form, nests, (Part(share),)).merged)
            assert forms[-1].has_disjoint_sets
        expected = pytest.approx(
            part * (truth(form.divisor) if form.divisor else 1), abs=1e-9 * (1 + Blocks(form).width)
        )
        for each in forms:
            assert Blocks(each).estimate(stats) == expected
        blocks = Blocks(forms[-1])
        if blocks.form.terms and blocks.form.has_disjoint_sets:
            values = blocks.values(stats)
            assert blocks.top - 1 - 1e-9 <= values.min() and values.max() <= blocks.top
            if not (blocks.sizes(stats) % blocks.count(stats)).any():  # equal runs weigh every row alike
                assert (values.mean() - 1e-12) * blocks.width == expected


@pytest.mark.parametrize(
    "text",
    [
        "(ME(g=a) - ME(g=b))^2 <= {}",
        "{} >= 3 * (MEAN(g=a) * MEAN(g=a)) / 2 - 0.1",
        "-(abs(ME(g=a)) - MAE(g=b))^2 >= -{}",
        "(ME(g=a) - ME(g=b))^2 >= {}",
        "min(MAE(g=a), MAE(g=b)) / max(MAE(g=a), MAE(g=b)) >= {}",
        "max(MSE(g=a), MSE(g=b), MSE(g=c)) / min(MSE(g=a), MSE(g=b), MSE(g=c)) <= 1 + {}",
        "min(MEAN(g=a), MEAN(g=b)) / max(MEAN(g=a), MEAN(g=b)) >= {}",
        "min(MAE(g=a), MAE(g=b)) / max(MAE(g=a), MAE(g=b)) <= {}",
        "abs(ME(g=a)) * MEAN(g=b) <= {}",
    ],
)
@pytest.mark.parametrize("scale", SCALES[:3], ids=str)
def test_other_wordings_keep_the_sign(text, scale):
    for seed in range(30):
        tree, (_, truth) = tree_of(text.format(0.04 * seed), scale), sample(scale, seed)
        worst = max(value(hypothesis, truth) for hypothesis in hypotheses_of(tree, reworded=True))
        assert (worst <= 0) == (value(tree, truth) <= 0)


@pytest.mark.parametrize("limit", [2, 0.01, 0.3, 1e-7, 0])
def test_a_root_is_rounded_to_the_safe_side(limit):
    for hypothesis in hypotheses_of(tree_of(f"ME^2 <= {limit}", SCALES[0]), reworded=True):
        assert Fraction(repr(hypothesis.root)) ** 2 <= Fraction(repr(limit))
        assert hypothesis.root == pytest.approx(math.sqrt(limit), rel=1e-15)


def test_a_divisor_that_can_be_negative_is_not_multiplied_out():
    assert linear_form(tree_of("MAE(g=a) / ME(g=b) <= 1", SCALES[0])) is None
    assert linear_form(tree_of("MEAN(g=a) / MEAN(g=b) <= 1", SCALES[1])) is None
    assert linear_form(tree_of("MEAN(g=a) / MEAN(g=b) <= 1", SCALES[0])).divisor.group == B


def test_hypotheses_that_differ_in_a_late_digit_do_not_share_a_bet():
    forms = (linear_form(tree_of(f"MEAN <= {limit}", (-1e10, 0, -1e10, 0))) for limit in (-1, -2))
    assert len({question(form.terms, form.constant, 0.05) for form in forms}) == 2


def test_a_limit_too_small_for_a_root_is_left_as_it_is():
    tree = tree_of("ME^2 <= 4.4e-323", SCALES[0])
    assert hypotheses_of(tree, reworded=True) == [tree]
